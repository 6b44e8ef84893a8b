"""Command output that the local CLI and SSH commands share: listings, records, QR codes and progress."""

import io
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

lazy import segno

from loa_tui import records
from loa_tui.club import membership
from loa_tui.game import messages
from loa_tui.game.saved_games import build_game_tree
from loa_tui.records import json_format
from loa_tui.records.parsed_game import MAX_PLY_COUNT, TOO_MANY_MOVES_MESSAGE
from loa_tui.rules import LoaError
from loa_tui.rules.game_tree import GameTree
from loa_tui.session.user_session import UserSession
from loa_tui.storage.club_models import StandingsRow
from loa_tui.storage.errors import CorruptGameError
from loa_tui.storage.models import Player, StoredGame
from loa_tui.text import join_words, pluralize, strip_control_chars
from loa_tui.tournament import formatting
from loa_tui.tournament.state import TournamentState


def print_text(text: str) -> None:
    """Write `text` to standard output as UTF-8, regardless of the locale."""
    sys.stdout.buffer.write(text.encode(errors="replace"))


def print_json(objects: Iterable[dict[str, object]]) -> None:
    """Write `objects` as a JSON array with one object per line, streaming them in constant memory."""
    separator = "[\n"
    for json_object in objects:
        print_text(separator + json.dumps(json_object))
        separator = ",\n"
    print_text("[]\n" if separator == "[\n" else "\n]\n")


def print_lines(lines: Iterable[str]) -> None:
    """Write `lines` to standard output, with control characters removed."""
    print_text("".join(f"{strip_control_chars(line)}\n" for line in lines))


def print_connected_players(players: list[Player], as_json: bool) -> None:
    """Print the names of `players`, as JSON if `as_json` is set."""
    if as_json:
        print_json({"name": player.name, "guest": player.is_guest} for player in players)
    else:
        print_lines([player.name for player in players] or ["Nobody is connected."])


def print_standings(rows: list[StandingsRow], as_json: bool) -> None:
    """Print the club leaderboard `rows`, as JSON if `as_json` is set."""
    if as_json:
        fields = ("game", "rank", "name", "rating", "games", "points")
        print_json({name: getattr(row, name) for name in fields} for row in rows)
    else:
        print_lines(membership.format_standings(rows))


def print_tournaments(states: list[TournamentState], as_json: bool) -> None:
    """Print a summary of each tournament in `states`, as JSON if `as_json` is set."""
    if as_json:
        print_json(map(formatting.build_tournament_summary_json, states))
    else:
        print_lines(map(formatting.format_tournament_list_row, states) if states else ["There are no tournaments."])


def print_record(tree: GameTree, record_format: str) -> None:
    """Print `tree` in `record_format`, and warn of any annotations that the format does not support."""
    print_text(records.RecordWriter(record_format).format_tree(tree))
    _warn_of_dropped_annotations(records.count_dropped_annotations(tree, record_format), record_format)
    _warn_if_game_too_long(tree)


def _warn_if_game_too_long(tree: GameTree, prefix: str = "") -> None:
    if len(tree.game.history.moves) > MAX_PLY_COUNT:
        print_warning(f"{prefix}the record is whole, but this program could not read it back: {TOO_MANY_MOVES_MESSAGE}")


def print_warning(text: object) -> None:
    print(f"loa: {strip_control_chars(str(text))}", file=sys.stderr)


class ErrorReporter:
    """Prints non-fatal errors to standard error, and tracks the exit status."""

    def __init__(self) -> None:
        self.exit_status = 0

    def report_error(self, error: object) -> None:
        print_warning(error)
        self.exit_status = 1

    def skip_corrupt_games(self, games: Iterable[StoredGame | CorruptGameError]) -> Iterator[StoredGame]:
        """Yield the readable games in `games`, and report each corrupt one."""
        for game in games:
            if isinstance(game, StoredGame):
                yield game
            else:
                self.report_error(game)


def _stored_game_to_dict(stored_game: StoredGame) -> dict[str, object]:
    game = stored_game.game
    extra_fields = {"level": game.level, "ranked": stored_game.ranked, "assisted": game.assisted}
    extra_fields |= {
        "clock": str(game.time_control) if game.time_control else None,
        "rated": stored_game.is_rated,
        "void": stored_game.void,
    }
    return {"id": stored_game.id} | json_format.game_to_dict(game) | extra_fields


def print_games(user: UserSession, as_json: bool) -> int:
    """Print the stored games of `user`, newest first, as JSON if `as_json` is set. Return the exit status."""
    reporter = ErrorReporter()
    stored_games = reporter.skip_corrupt_games(user.iterate_games())
    if as_json:
        print_json(map(_stored_game_to_dict, stored_games))
        return reporter.exit_status
    stored_game = None
    for stored_game in stored_games:
        print_lines([messages.format_game_list_row(stored_game, user.settings.numbering)])
    if not stored_game and not reporter.exit_status:
        print_text(
            "No saved games yet.\n" if user.backend.is_remote else "No saved games yet. Start one with `loa play`.\n"
        )
    return reporter.exit_status


def print_stored_games(
    games: Iterable[StoredGame | CorruptGameError],
    record_format: str,
    extra_tags: Mapping[int, dict[str, str]] | None = None,
) -> int:
    """Print `games` in `record_format`, and return the exit status, which is 1 if any game could not be printed.

    `extra_tags` maps a game ID to additional tags for that game's record.
    """
    reporter, tags = ErrorReporter(), extra_tags or {}
    trees = (
        (stored_game.id, build_game_tree(stored_game, tags.get(stored_game.id)))
        for stored_game in reporter.skip_corrupt_games(games)
    )
    return print_records(trees, record_format, reporter)


def print_records(trees: Iterable[tuple[int, GameTree]], record_format: str, reporter: ErrorReporter) -> int:
    def iter_trees_with_length_warnings() -> Iterator[tuple[int, GameTree]]:
        for game_number, tree in trees:
            _warn_if_game_too_long(tree, f"game {game_number}: ")
            yield game_number, tree

    if record_format == "json":
        print_json(json_format.tree_to_dict(tree) for _, tree in iter_trees_with_length_warnings())
        return reporter.exit_status
    writer, dropped_counts = records.RecordWriter(record_format), Counter[str]()
    for game_number, tree in iter_trees_with_length_warnings():
        try:
            print_text(writer.format_tree(tree))
            dropped_counts.update(records.count_dropped_annotations(tree, record_format))
        except LoaError as error:
            reporter.report_error(f"game {game_number}: {error}")
    _warn_of_dropped_annotations(dropped_counts, record_format)
    return reporter.exit_status


def _warn_of_dropped_annotations(dropped_counts: Mapping[str, int], record_format: str) -> None:
    if dropped_counts:
        summary = join_words(pluralize(count, kind) for kind, count in dropped_counts.items())
        print_warning(f"left out {summary}, which {record_format} can't hold; pgn, sgf and json can")


# ISO/IEC 18004 requires this margin on every side.
_QUIET_ZONE_MODULES = 4


def format_qr_text(url: str) -> str:
    """Return a QR code for `url` as lines of Unicode half-block characters.

    The blocks are the light parts of the code, so the text must be displayed white on black.
    """
    text = io.StringIO()
    segno.make_qr(url, error="l").terminal(text, border=_QUIET_ZONE_MODULES, compact=True)
    return text.getvalue().rstrip("\n")


def build_qr_data_uri(url: str) -> str:
    """Return a QR code for `url` as an SVG `data:` URI."""
    return segno.make_qr(url).svg_data_uri(border=_QUIET_ZONE_MODULES, light="white", omitsize=True)


_PROGRESS_WIDTH = 40
_GAMES_PER_REPORT = 100


def show_progress(text: str) -> None:
    """Overwrite the progress line on standard error with `text`, or clear the line if `text` is empty.

    Do nothing if standard error is not a terminal.
    """
    if sys.stderr and sys.stderr.isatty():
        print(f"\r{text:<{_PROGRESS_WIDTH}}\r", end="", file=sys.stderr, flush=True)


@contextmanager
def report_read_progress() -> Iterator[Callable[[int], None]]:
    """Yield a callback that displays the number of games read so far, and clear the progress line on exit."""
    is_shown = False

    def report_game_count(game_count: int) -> None:
        nonlocal is_shown
        if game_count % _GAMES_PER_REPORT == 0:
            is_shown = True
            show_progress(f"Reading: {game_count:,} games")

    try:
        yield report_game_count
    finally:
        if is_shown:
            show_progress("")
