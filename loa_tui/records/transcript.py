"""Reversi transcripts: the concatenated square names of a game's moves, such as f5d6c3."""

from loa_tui.records import replay, text_parser
from loa_tui.records.parsed_game import RecordError
from loa_tui.rules import PASS, Game
from loa_tui.rules.variants import REVERSI


def is_variant_inferable(game: Game) -> bool:
    """Return whether a parser can infer the variant of `game` from its concatenated moves alone.

    A Force Rollover game is indistinguishable from Reversi until it has a move with a magic disc, such as "f5=R".
    """
    return game.variant is REVERSI or any(move.magic for move in game.history.moves)


def format_game(game: Game) -> str:
    """Return `game` as a one-line transcript without passes, prefixed by its start position if that is non-standard.

    Raise `RecordError` for Lines of Action.
    """
    if game.history.start.HAS_MOVING_PIECES:
        raise RecordError(f"a transcript holds only Reversi, not {game.variant.title}; use pgn or text")
    return _format_transcript_line(game, include_start=not game.has_standard_start)


def format_unambiguous_transcript_line(game: Game, previous_line: str) -> str:
    """Format `game` as one line of concatenated moves, to be written after `previous_line` in a multi-game record.

    `previous_line` is "" for the first game. The line is prefixed with the start position if that position is
    non-standard, or if the moves alone would parse as another variant or as a continuation of `previous_line`.
    """
    line = format_game(game)
    if not game.has_standard_start:
        return line
    is_unambiguous = (
        bool(game.history.moves)
        and is_variant_inferable(game)
        and _is_parsed_as_separate_game(game, line, previous_line)
    )
    return line if is_unambiguous else _format_transcript_line(game, include_start=True)


def _format_transcript_line(game: Game, include_start: bool) -> str:
    moves = "".join(str(move) for move in game.history.moves if move != PASS)
    return f"{game.history.start} {moves}".rstrip() + "\n" if include_start else f"{moves}\n"


def _is_parsed_as_separate_game(game: Game, line: str, previous_line: str) -> bool:
    previous_has_start = " " in previous_line
    if not previous_line or (not previous_has_start and replay.is_conclusive_opening_transcript(line.strip())):
        return True
    results = [
        result
        for parsed_game in text_parser.parse_games(previous_line + line)
        for result in replay.replay_games(parsed_game, None)
    ]
    return [result.history for result in results if isinstance(result, Game)][1:] == [game.history]
