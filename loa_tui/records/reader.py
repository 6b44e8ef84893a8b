"""Entry point for reading game records. It detects the format, calls that format's parser, and adds game numbers to
errors.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from loa_tui.records import (
    csv_format,
    diagrams,
    ggf,
    json_format,
    line_formats,
    move_syntax,
    pgn_tags,
    replay,
    sgf,
    sgf_syntax,
    text_parser,
)
from loa_tui.records.parsed_game import (
    MAX_ERROR_COUNT,
    MAX_PREAMBLE_LENGTH,
    MAX_PREAMBLE_LINE_COUNT,
    ParsedGame,
    RecordError,
    TruncationError,
)
from loa_tui.rules import Game, LoaError, Variant
from loa_tui.rules.errors import MoveError
from loa_tui.rules.game_tree import GameTree

_EXPECTED_FORMATS_MESSAGE = "expected PGN, SGF, GGF, JSON, CSV, WTHOR, a link, a position or a list of moves"
_NO_GAME_MESSAGE = f"no game was found: {_EXPECTED_FORMATS_MESSAGE}"
_NO_GAME_AT_START_MESSAGE = f"no game was found in the first megabyte, which is the limit: {_EXPECTED_FORMATS_MESSAGE}"
# Text up to this length parses in about a second at worst, so it skips the preamble check.
_MAX_UNCHECKED_LENGTH = 50_000
# A line with a square name, a tag, a FEN or a diagram row.
_CANDIDATE_LINE = re.compile(
    r'^(?=.*?(?:(?<![a-z]{2})[a-h][1-8]|\[\w+ +"|/\w+/\w+/'
    rf"|(?:(?:{diagrams.SQUARE}|[012l])[ \t|│]{{0,4}}+){{6}})).*+\n?",
    re.IGNORECASE | re.MULTILINE,
)
_MAX_REPORTED_ERROR_COUNT = 10


def _parse_record_in_detected_format(text: str, variant: Variant | None) -> Iterator[ParsedGame]:
    if json_format.is_json(text):
        return json_format.parse_games(text)
    if layout := csv_format.detect_table_layout(text, _parse_games_in_csv_cell):
        return csv_format.parse_games(text, layout, _parse_games_in_csv_cell)
    if len(text) > _MAX_UNCHECKED_LENGTH and (errors := _list_preamble_errors(text[:MAX_PREAMBLE_LENGTH])):
        return iter(errors)
    return _parse_mixed_record_text(text, variant)


def _list_preamble_errors(prefix: str) -> list[ParsedGame]:
    """Check that a game starts within `prefix`, which is the beginning of a long input text.

    Return an empty list if one does. Otherwise return the invalid games parsed from `prefix`, followed by a
    `ParsedGame` whose `error` says that no game was found.
    """
    if any(isinstance(part, sgf_syntax.PropertyList) for part in islice(sgf_syntax.split_game_trees(prefix), 2)):
        return []
    candidate_lines = (line[0] for line in _CANDIDATE_LINE.finditer(move_syntax.to_half_width(prefix)))
    invalid_games: list[ParsedGame] = []
    for parsed_game in text_parser.parse_games("".join(islice(candidate_lines, MAX_PREAMBLE_LINE_COUNT))):
        if parsed_game.raw_tags.keys() - {"Title"} or replay.has_playable_start(parsed_game):
            return []
        if len(invalid_games) < _MAX_REPORTED_ERROR_COUNT:
            invalid_games.append(parsed_game)
    return [*invalid_games, ParsedGame(error=_NO_GAME_AT_START_MESSAGE)]


def _parse_games_in_csv_cell(text: str) -> Iterator[ParsedGame]:
    return _parse_mixed_record_text(text, None, is_fragment=True)


def _parse_mixed_record_text(text: str, variant: Variant | None, is_fragment: bool = False) -> Iterator[ParsedGame]:
    for part in sgf_syntax.split_game_trees(text):
        if isinstance(part, sgf_syntax.PropertyList):
            yield (ggf.parse_game if ggf.is_ggf(part) else sgf.parse_game)(part)
        elif len(part) == len(text):
            yield from text_parser.parse_games(text, variant, is_fragment)
        else:
            # Text around an SGF tree is usually prose, so a lone "Variant:" or an unclosed bracket is not a game.
            parsed_games = text_parser.parse_games(part, variant, is_fragment)
            yield from (
                parsed_game for parsed_game in parsed_games if parsed_game.move_groups or "fen" in parsed_game.tags
            )


def iter_games[ReplayResult](
    text: str, variant: Variant | None, replay_games: Callable[[ParsedGame], Iterable[ReplayResult | LoaError]]
) -> Iterator[tuple[ReplayResult | RecordError, ParsedGame]]:
    """Parse the game records in `text`, and yield a (result, `ParsedGame`) pair for each game.

    The result is the output of the callback `replay_games`, which validates a `ParsedGame`. For an invalid game, the
    result is a `RecordError` that includes the game's number. After `MAX_ERROR_COUNT` errors, the next result is a
    `TruncationError`, and iteration stops. `variant` is the game variant to assume, or None to infer it.
    """
    game_number = error_count = 0
    for parsed_game in _parse_record_in_detected_format(text, variant):
        for index, result in enumerate(replay_games(parsed_game)):
            if error_count == MAX_ERROR_COUNT:
                yield (
                    TruncationError(f"stopped reading after {MAX_ERROR_COUNT:,} games that could not be read"),
                    parsed_game,
                )
                return
            game_number += 1
            if not isinstance(result, LoaError):
                # If one parsed game is split into several, its annotations belong to the first.
                yield result, ParsedGame() if index else parsed_game
                continue
            yield (
                RecordError(f"game {game_number}{', ' if isinstance(result, MoveError) else ': '}{result}"),
                parsed_game,
            )
            error_count += 1
    if not game_number:
        yield (
            RecordError(
                line_formats.URL_WITHOUT_MOVES_MESSAGE if line_formats.contains_url(text) else _NO_GAME_MESSAGE
            ),
            ParsedGame(),
        )


def build_annotated_tree(game: Game, parsed_game: ParsedGame) -> GameTree:
    """Return a tree for `game` with the tags, warnings, comments, NAGs and variations of `parsed_game`."""
    tree = GameTree(game, pgn_tags.select_extra_tags(parsed_game.raw_tags, game))
    tree.warnings += parsed_game.warnings
    if parsed_game.annotate:
        parsed_game.annotate(tree)
    return tree
