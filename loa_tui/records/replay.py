"""Validation of parsed games by replaying their moves.

Move legality is also used to infer a game's variant, and to find where each game ends in a list of several games.
"""

import re
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import chain, islice
from typing import NamedTuple

from loa_tui.engine.fixed_depth_levels import check_daily_game_valid
from loa_tui.records import move_syntax, pgn_tags, positions, tokenizer
from loa_tui.records.parsed_game import (
    MAX_PLY_COUNT,
    MAX_TEXT_LENGTH,
    TEXT_TOO_LONG_MESSAGE,
    TOO_MANY_MOVES_MESSAGE,
    MoveToken,
    ParsedGame,
    RecordError,
    RecordMoveError,
)
from loa_tui.rules import (
    PASS,
    Game,
    GamePlayer,
    History,
    IllegalMove,
    LoaError,
    Outcome,
    Position,
    Side,
    Variant,
    daily,
)
from loa_tui.rules.history import HistoryBuilder
from loa_tui.rules.variants import LOA, REVERSI, ROLLOVER, SCRAMBLED
from loa_tui.text import quote_input, strip_control_chars

# A first move starts on the edge in Lines of Action, and is in the centre in Reversi.
_FIRST_LOA_MOVE = re.compile(r"l|[a-h][18]|[ah][1-8]|\w+-\w+$")
_FIRST_DISC = re.compile(r"(d3|c4|f5|e6)")
_SQUARE = re.compile(r"[a-h][1-8]")
# A shorter sequence can be legal by coincidence in another variant, or from the start position.
_MIN_CONCLUSIVE_PLY_COUNT = 4
_MAX_NON_BOARD_LENGTH = 32
# The 60 moves of Force Rollover, of which only the last may be a magic disc, and a pass after each.
_LOOKAHEAD_WORD_COUNT = 120
MAX_BACKTRACK_GAME_COUNT = 2
"""The maximum number of games before an invalid game that backtracking may split at different moves."""
# Backtracking limits: the `move_groups` entries removed from one game, and the alternative games replayed per error.
_MAX_BACKTRACK_GROUP_COUNT = 16
_MAX_BACKTRACK_REPLAY_COUNT = 16


class ReplayedGame(NamedTuple):
    """The result of replaying one game, whose moves are the slice `ParsedGame.move_groups[start:end]`.

    `result` is the variant and the move history, or the error that stopped the replay.
    """

    start: int
    end: int
    result: tuple[Variant, History] | LoaError
    error_group_index: int
    """The index of the `move_groups` entry that has the illegal move, or `end` if there is no error."""
    variant: Variant | None
    """The variant in which the moves were replayed, or None if it could not be determined."""

    @property
    def is_error(self) -> bool:
        return isinstance(self.result, LoaError)

    @property
    def ply_count(self) -> int:
        """The number of plies in the game, or 0 if it has an error."""
        return 0 if isinstance(self.result, LoaError) else len(self.result[1].moves)


def replay_games(
    parsed_game: ParsedGame, requested_variant: Variant | None, restricted_daily_dates: Container[date] = ()
) -> Iterator[Game | LoaError]:
    """Validate the moves of `parsed_game`, and yield a `Game` or a `LoaError` for each game in it.

    A move list without move numbers can contain several games. `requested_variant` is the variant that the user
    specified, or None to infer it. A daily challenge game whose date is in `restricted_daily_dates` is rejected.
    """
    has_long_text = any(
        len(text) > MAX_TEXT_LENGTH for text in (*parsed_game.tags.values(), *parsed_game.raw_tags.values())
    )
    if parsed_game.error or has_long_text:
        yield RecordError(parsed_game.error or TEXT_TOO_LONG_MESSAGE)
        return
    try:
        if "daily" in parsed_game.tags:
            _check_daily_date_importable(pgn_tags.parse_daily_date(parsed_game.tags["daily"]), restricted_daily_dates)
    except LoaError as error:
        yield error
        return
    for replayed_game in split_into_replayed_games(parsed_game, requested_variant):
        try:
            yield _build_game_from_replay(parsed_game, replayed_game)
        except LoaError as error:
            yield error


def _build_game_from_replay(parsed_game: ParsedGame, replayed_game: ReplayedGame) -> Game:
    if isinstance(replayed_game.result, LoaError):
        raise replayed_game.result
    variant, history = replayed_game.result
    if parsed_game.error_if_unfinished and not history.outcome and replayed_game.end >= len(parsed_game.move_groups):
        raise RecordError(parsed_game.error_if_unfinished)
    return build_game(variant, history, ParsedGame() if replayed_game.start else parsed_game)


def split_into_replayed_games(parsed_game: ParsedGame, requested_variant: Variant | None) -> Iterator[ReplayedGame]:
    """Replay the moves of `parsed_game` to find where each game starts and ends, and yield a `ReplayedGame` for each.

    A game consumes entries of `parsed_game.move_groups` for as long as their moves are legal. If the next game is then
    invalid, earlier game boundaries are tried. The tags of `parsed_game` apply only to the first game.
    `requested_variant` is the variant that the user specified, or None to infer it.
    """
    group_count, follows_one_line_game = len(parsed_game.move_groups), parsed_game.follows_one_line_game
    pending_games = [_replay_next_game(parsed_game, requested_variant, 0, follows_one_line_game)]
    while True:
        if pending_games[-1].is_error and (
            replayed_games := _backtrack_game_boundaries(parsed_game, requested_variant, pending_games)
        ):
            pending_games = replayed_games
            continue
        last = pending_games[-1]
        if last.end >= group_count:
            yield from pending_games
            return
        while len(pending_games) > (0 if last.is_error else MAX_BACKTRACK_GAME_COUNT):
            yield pending_games.pop(0)
        pending_games.append(_replay_next_game(parsed_game, requested_variant, last.end, last.end == last.start + 1))


def _replay_next_game(
    parsed_game: ParsedGame,
    requested_variant: Variant | None,
    start: int,
    follows_one_line_game: bool,
    max_end: int | None = None,
) -> ReplayedGame:
    """Replay the longest legal game that begins at `parsed_game.move_groups[start]`.

    `max_end`, if given, is an exclusive upper bound on the index in `move_groups`. `follows_one_line_game` is whether
    the previous game was a single entry of `move_groups`, which suggests one game per line. `requested_variant` is the
    variant that the user specified, or None to infer it.
    """
    replayed_game = _replay_move_groups(parsed_game, requested_variant, start, follows_one_line_game, max_end)
    game_tokens = chain.from_iterable(parsed_game.move_groups[start : replayed_game.end])
    is_variant_stated = requested_variant or (not start and parsed_game.tags.keys() & {"variant", "fen"})
    if (
        replayed_game.variant is ROLLOVER
        and not is_variant_stated
        and not any("=" in token.text for token in game_tokens)
    ):
        # The variant was inferred from a later game's magic discs.
        return _replay_move_groups(parsed_game, requested_variant, start, follows_one_line_game, replayed_game.end)
    return replayed_game


def _replay_move_groups(
    parsed_game: ParsedGame,
    requested_variant: Variant | None,
    start: int,
    follows_one_line_game: bool,
    max_end: int | None,
) -> ReplayedGame:
    move_groups, header = parsed_game.move_groups or [[]], ParsedGame() if start else parsed_game
    end, variant = start, requested_variant
    try:
        variant, position = _resolve_variant_and_start_position(
            header, _list_tokens_for_variant_inference(move_groups, start, max_end), requested_variant
        )
        history = _play_move_tokens(HistoryBuilder(position), move_groups[start])
        end += 1
        while end < (max_end or len(move_groups)):
            is_first_line = end == start + 1
            if not position.HAS_MOVING_PIECES and _is_start_of_next_transcript(
                move_groups, end, is_first_line, follows_one_line_game, header
            ):
                break
            if not _try_play_move_group(history, move_groups, end, requested_variant, variant):
                break
            end += 1
        return ReplayedGame(start, end, (variant, history.build()), end, variant)
    except LoaError as error:
        error_group_index, end = end, max(end, start + 1)
        while end < len(move_groups) and not _is_start_of_new_game(move_groups, end, requested_variant, variant):
            end += 1
        is_too_long = sum(map(len, move_groups[start:end])) > 2 * MAX_PLY_COUNT
        return ReplayedGame(
            start, end, RecordError(TOO_MANY_MOVES_MESSAGE) if is_too_long else error, error_group_index, variant
        )


def _backtrack_game_boundaries(
    parsed_game: ParsedGame, requested_variant: Variant | None, replayed_games: list[ReplayedGame]
) -> list[ReplayedGame]:
    """Split the moves of `replayed_games` into games at different indexes, to resolve the move error in the last game.

    `replayed_games` are consecutive games of `parsed_game`. `requested_variant` is the variant that the user specified,
    or None. Return the new list of games, or an empty list if no split resolves the error. The last returned game may
    still have an error at a later move. The search is depth-first, and tries the highest split index first.
    """
    error_index, visited_starts = (
        replayed_games[-1].error_group_index,
        {replayed_game.start for replayed_game in replayed_games},
    )

    def search_game_boundaries(replayed_game: ReplayedGame) -> list[ReplayedGame]:
        if replayed_game.start > error_index or (replayed_game.end > error_index and not replayed_game.is_error):
            return [replayed_game]
        min_end = max(replayed_game.start + 1, replayed_game.error_group_index - _MAX_BACKTRACK_GROUP_COUNT)
        for end in reversed(range(min_end, replayed_game.error_group_index + 1)):
            if len(visited_starts) == len(replayed_games) + _MAX_BACKTRACK_REPLAY_COUNT:
                break
            keeps_original_end = end == replayed_game.end
            if end in visited_starts or not (
                keeps_original_end
                or _is_start_of_new_game(parsed_game.move_groups, end, requested_variant, replayed_game.variant)
            ):
                continue
            visited_starts.add(end)
            if following := search_game_boundaries(
                _replay_next_game(parsed_game, requested_variant, end, end == replayed_game.start + 1)
            ):
                if keeps_original_end:
                    return [replayed_game, *following]
                # The first replay has already recorded the warnings.
                shortened = _replay_next_game(
                    replace(parsed_game, warnings=[]), requested_variant, replayed_game.start, False, end
                )
                # A mistyped move is more likely than a game of very few plies.
                if shortened.ply_count >= _MIN_CONCLUSIVE_PLY_COUNT:
                    return [shortened, *following]
        return []

    for index, replayed_game in reversed(list(enumerate(replayed_games))):
        if replacement := search_game_boundaries(replayed_game):
            return [*replayed_games[:index], *replacement]
    return []


def is_legal_reversi_opening(transcript: str) -> bool:
    """Return whether `transcript`, such as "f5d6c3", is two or more concatenated moves that start a Reversi game.

    Only the first eight moves are checked for legality.
    """
    start = (ROLLOVER if "=" in transcript else REVERSI).create_position()
    try:
        return tokenizer.is_opening_transcript(transcript) and bool(
            _play_move_tokens(HistoryBuilder(start), [MoveToken(transcript)], 2 * _MIN_CONCLUSIVE_PLY_COUNT)
        )
    except LoaError:
        return False


def is_conclusive_opening_transcript(word: str) -> bool:
    """Return whether `word` is at least four concatenated moves, such as "f5d6c3d3", that legally start a Reversi game.

    A shorter sequence could be legal by coincidence.
    """
    return len(word) >= 2 * _MIN_CONCLUSIVE_PLY_COUNT and is_legal_reversi_opening(word)


def is_unambiguous_game_boundary(previous_group: list[MoveToken], group: list[MoveToken]) -> bool:
    """Return whether a new game must start between the consecutive token lists `previous_group` and `group`.

    The result is true if each list is a single word of four or more concatenated moves that legally start a Reversi
    game.
    """
    return all(
        len(tokens) == 1 and is_conclusive_opening_transcript(tokens[0].text) for tokens in (group, previous_group)
    )


def is_legal_from_standard_start(moves: list[MoveToken], min_move_count: int = 2) -> bool:
    """Return whether `moves` has at least `min_move_count` entries and is legal from some variant's standard start
    position.

    Only the first eight moves are checked for legality.
    """
    try:
        return (
            len(
                _play_move_tokens(
                    HistoryBuilder(_infer_variant(moves).create_position()), moves, 2 * _MIN_CONCLUSIVE_PLY_COUNT
                ).moves
            )
            >= min_move_count
        )
    except LoaError:
        return False


def has_playable_start(parsed_game: ParsedGame) -> bool:
    """Return whether `parsed_game` has a FEN tag, or has a first move that is legal in some variant."""
    first_tokens = _peek_move_tokens(parsed_game.move_groups, 0, 2)[:2] if parsed_game.move_groups else []
    return "fen" in parsed_game.tags or any(
        _count_legal_plies(variant, first_tokens) for variant in (REVERSI, LOA, SCRAMBLED)
    )


def _is_start_of_next_transcript(
    move_groups: list[list[MoveToken]],
    index: int,
    is_first_line: bool,
    follows_one_line_game: bool,
    parsed_game: ParsedGame,
) -> bool:
    """Return whether `move_groups[index]` starts a new game, in a record that lists one Reversi game per line.

    `move_groups` is a list of token lists, and `parsed_game` holds the current game's tags. `is_first_line` is whether
    the current game has only one token list so far. `follows_one_line_game` is whether the previous game had only one
    token list. The result may be true even if the tokens at `index` could legally continue the current game.
    """
    if not is_first_line or "fen" in parsed_game.tags:
        return is_unambiguous_game_boundary(move_groups[index - 1], move_groups[index])
    if len(move_groups[index]) > 1 or not is_legal_reversi_opening(text := move_groups[index][0].text):
        return False
    following = move_groups[index + 1 : index + 2]
    return (
        follows_one_line_game
        or len(text) >= 2 * _MIN_CONCLUSIVE_PLY_COUNT
        or any(is_legal_reversi_opening(group[0].text) for group in following)
    )


def _list_tokens_for_variant_inference(
    move_groups: list[list[MoveToken]], start: int, max_end: int | None
) -> list[MoveToken]:
    """Return the move tokens from `move_groups[start]` onwards, from which the variant of that game is inferred.

    If `max_end` is given, Force Rollover moves such as "f5=r" in `move_groups[max_end:]` are omitted, because they
    belong to a later game.
    """
    moves = _peek_move_tokens(move_groups, start, _LOOKAHEAD_WORD_COUNT)
    # Only the choice between Reversi and Force Rollover depends on magic discs. Scrambled Eggs needs the lookahead.
    game_token_count = sum(map(len, move_groups[start:max_end])) if max_end else len(moves)
    return [move for index, move in enumerate(moves) if index < game_token_count or "=" not in move.text]


def _resolve_variant_and_start_position(
    parsed_game: ParsedGame, moves: list[MoveToken], requested_variant: Variant | None
) -> tuple[Variant, Position]:
    """Return the variant and the start position of `parsed_game`.

    If the tags are ambiguous, choose the position from which `moves`, the game's first moves, are legal.
    `requested_variant` is the variant that the user specified, or None.
    """
    tags = parsed_game.tags
    options = pgn_tags.parse_rule_options(tags.get("rules", ""))
    known_variant = _reconcile_tagged_and_requested_variant(tags, requested_variant)
    if not (text := tags.get("fen")):
        variant = known_variant or _infer_variant(moves)
        return variant, variant.create_position(None, options)
    if not (
        position_candidates := positions.parse_position(text, known_variant, parsed_game.fen_dialect, parsed_game.turn)
    ):
        # The notation is unrecognized, so let the parser of the most likely variant raise the specific error.
        if not known_variant and "/" not in text:
            known_variant = _infer_variant(moves) if moves and len(text) <= _MAX_NON_BOARD_LENGTH else REVERSI
        return known_variant or LOA, (known_variant or LOA).create_position(text, options)
    starts = [
        (variant, variant.create_position(notation, options)) for variant, notation in position_candidates.candidates
    ]
    consistent_starts = [
        (variant, start)
        for variant, start in starts
        if len(starts) == 1 or _are_moves_legal_from_position(start, moves)
    ]
    if position_candidates.ambiguity_error and len({variant for variant, _ in consistent_starts}) != 1:
        raise RecordError(position_candidates.ambiguity_error)
    variant, start = (consistent_starts or starts)[0]
    if position_candidates.is_turn_guessed and len(consistent_starts) > 1:
        parsed_game.warnings.append(
            f"the position does not say whose move it is; it is taken as {start.turn.display_name}'s"
        )
    return variant, start


def _are_moves_legal_from_position(start: Position, moves: list[MoveToken]) -> bool:
    """Return whether the first eight of `moves` are legal from the position `start`.

    If the only legal move in `start` is a pass, `moves` must begin with an explicit pass.
    """
    try:
        _play_move_tokens(HistoryBuilder(start), moves, 2 * _MIN_CONCLUSIVE_PLY_COUNT)
    except LoaError:
        return False
    return start.legal_moves() != [PASS] or any(move.text in move_syntax.PASS_SPELLINGS for move in moves[:1])


def _check_daily_date_importable(day: date, restricted_daily_dates: Container[date]) -> None:
    """Raise `LoaError` if `day`, the date of a daily challenge record, is in the future or in `restricted_daily_dates`.

    Call this function before validating the record's moves, since validation would reveal the engine's replies for that
    date.
    """
    daily.check_day_not_in_future(day)
    if day in restricted_daily_dates:
        raise RecordError(f"finish your ranked Daily first: until then no record of the Daily for {day} is read")


def _peek_move_tokens(move_groups: list[list[MoveToken]], index: int, max_count: int) -> list[MoveToken]:
    return list(
        islice(chain.from_iterable(move_groups[index : index + max_count]), max(max_count, len(move_groups[index])))
    )


def _try_play_move_group(
    history: HistoryBuilder,
    move_groups: list[list[MoveToken]],
    index: int,
    requested_variant: Variant | None,
    variant: Variant,
) -> bool:
    """Play the moves in `move_groups[index]` on `history`, and return True if all of them are legal.

    Return False, with `history` unchanged, if those moves belong to the next game in the record. Raise `LoaError` for
    any other illegal move. `variant` is the variant of `history`, and `requested_variant` is the variant that the user
    specified, or None.
    """
    ply_count = len(history.moves)
    try:
        _play_move_tokens(history, move_groups[index])
    except LoaError:
        history.truncate(ply_count)
        if history.is_over or _is_start_of_new_game(move_groups, index, requested_variant, variant):
            return False
        raise
    return True


def _is_start_of_new_game(
    move_groups: list[list[MoveToken]], index: int, requested_variant: Variant | None, previous_variant: Variant | None
) -> bool:
    """Return whether the moves that begin at `move_groups[index]` are legal from a standard start position.

    `requested_variant` is the variant that the user specified, or None to infer it. `previous_variant` is the variant
    of the preceding game. If that variant is Lines of Action, a token such as `c4c5` is read as one Lines of Action
    move instead of two Reversi moves.
    """
    opening, first_word = (
        _peek_move_tokens(move_groups, index, 4 * _MIN_CONCLUSIVE_PLY_COUNT)[: 4 * _MIN_CONCLUSIVE_PLY_COUNT],
        move_groups[index][0].text,
    )
    if (
        len(move_groups[index]) == 1
        and not (requested_variant and requested_variant.position_class.HAS_MOVING_PIECES)
        and is_legal_reversi_opening(first_word)
    ):
        return not (
            previous_variant
            and previous_variant.position_class.HAS_MOVING_PIECES
            and tokenizer.is_two_square_word(first_word)
        )
    try:
        start = (requested_variant or _infer_variant(opening)).create_position()
        return (
            len(_play_move_tokens(HistoryBuilder(start), opening, _MIN_CONCLUSIVE_PLY_COUNT).moves)
            == _MIN_CONCLUSIVE_PLY_COUNT
        )
    except LoaError:
        return False


def _reconcile_tagged_and_requested_variant(tags: dict[str, str], requested_variant: Variant | None) -> Variant | None:
    stated_variant = pgn_tags.parse_variant(tags.get("variant", ""))
    # Formats that can't represent Scrambled Eggs or Force Rollover specify only the base variant.
    if (
        stated_variant
        and requested_variant
        and stated_variant is not requested_variant
        and (stated_variant, requested_variant) not in ((LOA, SCRAMBLED), (REVERSI, ROLLOVER))
    ):
        raise RecordError(f"the record says {stated_variant.title}, not {requested_variant.title}")
    return requested_variant or stated_variant


def _infer_variant(moves: list[MoveToken]) -> Variant:
    """Return the most likely variant for the opening `moves`. Raise `RecordError` if `moves` is empty."""
    if not moves:
        raise RecordError("it has no moves, and does not say which game it is")
    moves = [move for move in moves if not move.is_prose] or moves
    if (
        _FIRST_DISC.match(moves[0].text)
        or not _FIRST_LOA_MOVE.match(moves[0].text)
        or _is_square_list_illegal_in_loa(moves)
    ):
        return ROLLOVER if any("=" in move.text for move in moves) else REVERSI
    ply_count = _count_legal_plies(SCRAMBLED, moves)
    return SCRAMBLED if ply_count >= _MIN_CONCLUSIVE_PLY_COUNT and ply_count > _count_legal_plies(LOA, moves) else LOA


def _is_square_list_illegal_in_loa(moves: list[MoveToken]) -> bool:
    return all(len(move.text) == 2 for move in moves) and not _count_legal_plies(LOA, moves)


def _count_legal_plies(variant: Variant, moves: list[MoveToken]) -> int:
    """Return the number of plies at the start of `moves` that are legal in `variant`."""
    history, ply_count = HistoryBuilder(variant.create_position()), 0
    with suppress(LoaError):
        for move in _normalize_move_tokens(history, moves):
            ply_count = len(_play_move_tokens(history, [move]).moves)
    return ply_count


def _normalize_move_tokens(history: HistoryBuilder, tokens: list[MoveToken]) -> Iterator[MoveToken]:
    """Yield exactly one token for each move in `tokens`, in the notation of the variant of `history`.

    A Reversi word such as "f5d6" is split into two moves. The Lines of Action words "b1" and "b3" are joined into one
    move.
    """
    split_word, from_name = move_syntax.SPLITTERS[history.start.FAMILY], ""
    for token in tokens:
        if token.is_prose:
            yield token
        elif history.start.HAS_MOVING_PIECES and not from_name and _SQUARE.fullmatch(token.text):
            from_name = token.text
        else:
            for text in split_word(from_name + token.text):
                yield MoveToken(text, token.side)
            from_name = ""
    if from_name:
        yield MoveToken(from_name)


def _play_move_tokens(
    history: HistoryBuilder, tokens: list[MoveToken], max_move_count: int | None = None
) -> HistoryBuilder:
    """Play the moves in `tokens` on `history`, stopping after `max_move_count` moves if given, and return `history`.

    Forced passes that `tokens` omits are inserted. Raise `RecordMoveError` at the first invalid or illegal move.
    """
    # Error messages use the record's numbering, which may omit passes.
    record_ply_count = len(history.moves)
    for token in islice(_normalize_move_tokens(history, tokens), max_move_count):
        if len(history.moves) >= MAX_PLY_COUNT:
            raise RecordError(TOO_MANY_MOVES_MESSAGE)
        try:
            try:
                _play_move_token(history, token)
            except LoaError:
                if history.is_over and (token.is_prose or token.text in move_syntax.PASS_SPELLINGS):
                    continue
                if history.is_over or history.position.legal_moves() != [PASS]:
                    raise
                history.push(PASS)
                _play_move_token(history, token)
        except LoaError as error:
            move_number, mover = (
                History.from_moves(history.start).get_move_number(record_ply_count),
                history.position.turn.display_name,
            )
            raise RecordMoveError(f"move {move_number} ({mover}), {quote_input(token.text)}: {error}") from None
        record_ply_count += 1
    return history


def _play_move_token(history: HistoryBuilder, token: MoveToken) -> None:
    position = history.position
    if token.is_prose:
        raise RecordError("this could be a move or a remark; put a remark in {braces}")
    if token.side is position.turn.opponent and not history.is_over:
        raise IllegalMove(f"the record gives it to {position.turn.opponent.display_name}, out of turn")
    history.push(move_syntax.parse_move(position, token.text))


def _parse_outcome_leniently(parsed_game: ParsedGame, to_move: Side) -> Outcome | None:
    try:
        return pgn_tags.parse_outcome(parsed_game.tags, to_move)
    except RecordError as error:
        parsed_game.warnings.append(f"{error}. The game is taken as unfinished")
        return None


def build_game(variant: Variant, history: History, parsed_game: ParsedGame) -> Game:
    """Return the game of `variant` with `history`, and with the metadata in the tags of `parsed_game`."""
    tags = parsed_game.tags
    black, white = (strip_control_chars(tags.get(side, "")).strip() for side in ("black", "white"))
    game = Game(
        variant,
        history,
        (GamePlayer("" if black == "?" else black), GamePlayer("" if white == "?" else white)),
        declared_outcome=None if history.outcome else _parse_outcome_leniently(parsed_game, history.position.turn),
        played_on=pgn_tags.normalize_date(tags.get("date", "")),
        time_control=pgn_tags.parse_time_control_tag(tags.get("timecontrol", "")),
    )
    if "daily" in tags:
        players = (game.players[0], replace(game.players[1], level=daily.LEVEL))
        game = replace(game, players=players, daily=pgn_tags.parse_daily_date(tags["daily"]))
        check_daily_game_valid(game)
        points = (tags.get("score") or tags.get("dailypoints", "")).strip()
        return game.with_scoring_rule_matching_points(int(points)) if re.fullmatch(r"[0-9]{1,3}", points) else game
    given_ply_count = pgn_tags.parse_preset_ply_count(tags, game)
    return replace(game, given_ply_count=given_ply_count) if given_ply_count else game
