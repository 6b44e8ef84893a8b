"""Reading and writing of game records: PGN, SGF, GGF, JSON, CSV, WTHOR, transcripts and plain text."""

import json
from collections.abc import Callable, Container, Iterator
from datetime import date
from functools import partial
from itertools import islice

from loa_tui.records import (
    csv_format,
    ggf,
    json_format,
    line_formats,
    pgn,
    reader,
    replay,
    sgf,
    text_format,
    text_parser,
    transcript,
)
from loa_tui.records.decoding import decode_record, load_record, normalize_text
from loa_tui.records.parsed_game import ParsedGame, RecordError, TruncationError
from loa_tui.rules import Game, LoaError, Variant
from loa_tui.rules.game_tree import GameTree

__all__ = [
    "WRITERS",
    "RecordError",
    "RecordWriter",
    "TruncationError",
    "count_dropped_annotations",
    "decode_record",
    "load_record",
    "normalize_text",
    "read",
    "read_position",
    "read_trees",
    "resolve_output_format",
    "write_tree",
]

WRITERS: dict[str, Callable[[Game], str]] = {
    "pgn": pgn.format_game,
    "sgf": sgf.format_game,
    "ggf": ggf.format_game,
    "text": text_format.format_game,
    "transcript": transcript.format_game,
    "csv": csv_format.format_game,
}
"""The function that formats a game, by format name."""
PGN_WITHOUT_PASSES = "pgn without passes"
"""The `write_tree` format name for PGN with passes omitted, as in WTHOR exports."""
_TREE_WRITERS: dict[str, Callable[[GameTree], str]] = {
    "pgn": pgn.format_tree,
    PGN_WITHOUT_PASSES: partial(pgn.format_tree, include_passes=False),
    "csv": csv_format.format_tree,
    "sgf": sgf.format_tree,
    "json": lambda tree: json.dumps(json_format.tree_to_dict(tree)) + "\n",
}


def read(
    text: str, variant: Variant | None = None, restricted_daily_dates: Container[date] = ()
) -> Iterator[Game | RecordError]:
    """Yield each game in `text`, or a `RecordError` for each invalid game. At least one item is yielded.

    `variant` is the variant to assume, or None to infer the variant from the record. A daily challenge game is rejected
    if its date is in `restricted_daily_dates` or in the future. The moves of such a rejected game are not validated,
    since validation would reveal the engine's replies.
    """
    return (result for result, _ in _iter_replayed_games(text, variant, restricted_daily_dates))


def read_trees(
    text: str, variant: Variant | None = None, restricted_daily_dates: Container[date] = ()
) -> Iterator[GameTree | RecordError]:
    """Yield a `GameTree` for each game in `text`, or a `RecordError` for each invalid game.

    A tree includes the game's tags, comments, NAGs and variations. `variant` is the variant to assume, or None to infer
    the variant from the record. A daily challenge game is rejected if its date is in `restricted_daily_dates` or in the
    future.
    """
    for result, parsed_game in _iter_replayed_games(text, variant, restricted_daily_dates):
        yield result if isinstance(result, RecordError) else reader.build_annotated_tree(result, parsed_game)


def read_position(text: str, variant: Variant | None = None) -> Game:
    """Parse the board position in `text`, and return a game that starts there, with any moves that follow in `text`.

    Raise `LoaError` unless `text` has exactly one valid position. If `variant` is given, the position must be of that
    variant.
    """
    text = text.replace("\r\n", "\n").replace("\r", "\n").strip()
    parsed_games = list(islice(text_parser.parse_games(text, variant), 2))
    if line_formats.is_url_list(text) and parsed_games:
        return _replay_exactly_one_game(parsed_games, variant)
    if not any("fen" in parsed_game.tags for parsed_game in parsed_games):
        # Treat the whole text as a start position, so that the position parser reports the specific error.
        parsed_games = [ParsedGame({"fen": " ".join(text.split()) or " "})]
    return _replay_exactly_one_game(parsed_games, variant)


def _replay_exactly_one_game(parsed_games: list[ParsedGame], variant: Variant | None) -> Game:
    results = [game for parsed_game in parsed_games for game in islice(replay.replay_games(parsed_game, variant), 2)]
    if isinstance(results[0], LoaError):
        raise results[0]
    if len(results) > 1:
        raise RecordError("there is more here than one position and its moves")
    return results[0]


def _iter_replayed_games(
    text: str, variant: Variant | None, restricted_daily_dates: Container[date]
) -> Iterator[tuple[Game | RecordError, ParsedGame]]:
    return reader.iter_games(
        text, variant, lambda parsed_game: replay.replay_games(parsed_game, variant, restricted_daily_dates)
    )


def write_tree(tree: GameTree, to: str) -> str:
    """Return `tree` in the format `to`, a key of `WRITERS` or "json", with the annotations that the format supports."""
    return _TREE_WRITERS[to](tree) if to in _TREE_WRITERS else WRITERS[to](tree.game)


class RecordWriter:
    """A formatter for a sequence of games in `record_format`. It adds the separators that a multi-game record needs."""

    def __init__(self, record_format: str) -> None:
        self._record_format = record_format
        self._previous_text = ""

    def format_tree(self, tree: GameTree) -> str:
        """Format `tree` as the next game of the record, including any separator from the previous game.

        Raise `RecordError` if the record format does not support the variant of `tree`.
        """
        if self._record_format == "transcript":
            text = transcript.format_unambiguous_transcript_line(tree.game, self._previous_text)
        else:
            text = write_tree(tree, self._record_format)
        if self._previous_text and self._record_format == "csv":
            text = text.removeprefix(csv_format.HEADER)
        elif self._previous_text and self._record_format not in ("ggf", "transcript"):
            text = f"\n{text}"
        self._previous_text = text
        return text


def count_dropped_annotations(tree: GameTree, record_format: str) -> dict[str, int]:
    """Return the number of annotations in `tree` that `record_format` does not support, by annotation type."""
    if record_format in _TREE_WRITERS and record_format != "csv":
        return {}
    tag_count = sum(record_format != "csv" or name not in csv_format.TAG_COLUMNS for name in tree.tags)
    return ({"tag": tag_count} if tag_count else {}) | tree.count_annotations()


def resolve_output_format(record_format: str, no_passes: bool) -> str:
    """Return the format name for the `--to` value `record_format` and the `--no-passes` flag `no_passes`.

    Raise `RecordError` if `no_passes` is set for a format other than PGN.
    """
    if no_passes and record_format != "pgn":
        raise RecordError(f"--no-passes is for pgn, not {record_format}")
    return PGN_WITHOUT_PASSES if no_passes else record_format
