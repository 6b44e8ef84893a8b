"""Continuous multi-PV analysis of the displayed position."""

import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

from loa_tui.analysis import judgment
from loa_tui.analysis.study.book_lines import BookLines
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.analyzer import extend_solved_line
from loa_tui.engine.book import list_book_moves
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.constants import DISC, WIN
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import BLACK, History, MagicDiscType, Move, Position
from loa_tui.rules.symmetry import list_invariant_symmetries, transform_move
from loa_tui.session.backend import Backend

DISPLAYED_LINE_COUNT = 3
IDLE_SECONDS = 30.0
"""Maximum analysis time for one position without user input."""
SERVER_IDLE_SECONDS = 10.0
"""Replacement for `IDLE_SECONDS` on a server."""
SERVER_SLICE_SECONDS = 0.25
"""Maximum search time on a server before the search slot is released and requested again."""
_HASH_KILOBYTES = 16 * 1024
_SERVER_HASH_KILOBYTES = 2 * 1024
_MAX_MULTIPV = 256


class MultiPvResult(NamedTuple):
    """The principal variations of a position, best first."""

    position: Position
    lines: tuple[Analysis, ...]
    is_from_book: bool = False
    """Whether the scores are the opening book's, because it is deeper than the search so far."""

    @property
    def depth(self) -> int:
        """The search depth of the best principal variation, in plies."""
        return self.lines[0].depth

    @property
    def is_exact(self) -> bool:
        """Whether the score of every principal variation is proven, rather than a heuristic estimate."""
        return all(line.exact for line in self.lines)

    @property
    def replaces_book_scores(self) -> bool:
        """Whether the position is in the opening book, and the scores are the search's."""
        return not self.is_from_book and bool(list_book_moves(self.position))

    @property
    def black_win_probability(self) -> float:
        """Black's win probability according to the best variation, from 0 to 1, counting a draw as 0.5."""
        mover_probability = judgment.compute_win_probability(self.position, self.lines[0].score, self.lines[0].exact)
        return mover_probability if self.position.turn is BLACK else 1 - mover_probability

    def list_displayed_lines(self) -> list[Analysis]:
        """Return the best `DISPLAYED_LINE_COUNT` lines, omitting any whose move is symmetric to an earlier line's."""
        symmetries, displayed_lines = list_invariant_symmetries(self.position), list[Analysis]()
        displayed_moves = set[Move]()
        for line in self.lines:
            if len(displayed_lines) < DISPLAYED_LINE_COUNT and line.move not in displayed_moves:
                displayed_lines.append(line)
                displayed_moves |= {transform_move(line.move, symmetry) for symmetry in symmetries}
        return displayed_lines

    def format_verdict(self) -> str:
        """Return a sentence that states the engine's evaluation of the best principal variation."""
        return f"{get_adapter(self.position).format_score_description(self.lines[0], self.position.turn)}."

    def get_variations_by_target_square(self, from_square: int, magic: MagicDiscType) -> dict[int, Analysis]:
        """Return the principal variations whose first move starts at `from_square` and uses the disc type `magic`.

        The result is keyed by the destination square of each variation's first move.
        """
        return {
            line.move.to_square: line
            for line in self.lines
            if (line.move.from_square, line.move.magic) == (from_square, magic)
        }


def format_score(position: Position, line: Analysis) -> str:
    """Return the score of the principal variation `line` for the side to move in `position`, as short text.

    In Reversi the text is a disc margin such as "+4". In Lines of Action the text is a win percentage, or "#3" for a
    forced win in three moves.
    """
    if not position.HAS_MOVING_PIECES:
        return f"{round(line.score / DISC):+}"
    if line.exact and line.score:
        return f"{'#' if line.score > 0 else '-#'}{_count_moves_to_connect(line)}"
    return f"{min(round(100 * judgment.compute_win_probability(position, line.score)), 99)}%"


def describe_score(position: Position, line: Analysis) -> str:
    """Return the score of the principal variation `line` for the side to move in `position`, in words for a screen
    reader.
    """
    if not position.HAS_MOVING_PIECES:
        return f"{format_score(position, line)} discs{', exact' if line.exact else ''}"
    if line.exact and line.score:
        return f"{'joins' if line.score > 0 else 'loses'} in {_count_moves_to_connect(line)}"
    return f"a chance of {format_score(position, line)}"


def _count_moves_to_connect(line: Analysis) -> int:
    return (WIN - abs(line.score) + 1) // 2


def format_principal_variation(position: Position, line: Analysis) -> str:
    """Return the moves of the principal variation `line`, which starts at `position`, in display notation."""
    moves = []
    for move in line.line:
        moves.append(position.format_move(move))
        position = position.play_unchecked(move)
    return " ".join(moves)


class LiveAnalyzer:
    """Analyzer that reuses one engine for successive positions of a variant.

    It does not check that the fair-play rules allow analysis; the caller must.
    """

    def __init__(self, start: Position, backend: Backend) -> None:
        self._start, self._backend = start, backend
        self._engine: Engine | None = None
        self._search_lock = threading.Lock()

    def iter_analysis(
        self, history: History, search_limits: SearchLimits, all_moves: bool = False, seconds: float | None = None
    ) -> Iterator[MultiPvResult]:
        """Search the last position of `history`, and yield a `MultiPvResult` after each completed depth.

        The search ends when it is complete, when `search_limits` is cancelled, or after a timeout. The timeout is
        `IDLE_SECONDS` (`SERVER_IDLE_SECONDS` on a server), or `seconds` if that is shorter. Every legal move is scored
        if `all_moves` is true or the game is Reversi. Results have the opening book's scores until the search has more
        nodes than the book. A lock serializes concurrent calls.
        """
        backend, line_count = (
            self._backend,
            _MAX_MULTIPV if all_moves or not history.start.HAS_MOVING_PIECES else DISPLAYED_LINE_COUNT,
        )
        idle_seconds = SERVER_IDLE_SECONDS if backend.is_remote else IDLE_SECONDS
        deadline, reported_depth = time.monotonic() + min(seconds or idle_seconds, idle_seconds), 0
        book_lines = BookLines(history)
        with self._search_lock:
            hash_kilobytes = _SERVER_HASH_KILOBYTES if backend.is_remote else _HASH_KILOBYTES
            self._engine = self._engine or Engine(self._start, hash_kilobytes, threads=backend.search_thread_count)
            while not search_limits.cancelled and (not reported_depth or time.monotonic() < deadline):
                with backend.acquire_search_slot(search_limits):
                    remaining_seconds = deadline - time.monotonic()
                    search_limits.set_limits(
                        None,
                        search_limits.get_elapsed_seconds()
                        + (min(remaining_seconds, SERVER_SLICE_SECONDS) if backend.is_remote else remaining_seconds),
                    )
                    for lines in self._engine.iterate_multipv(history, search_limits, line_count):
                        result = MultiPvResult(history.position, tuple(lines))
                        # Each slice restarts at depth 1, and the transposition table quickly restores the previous
                        # depth.
                        if not search_limits.cancelled and (result.depth >= reported_depth or result.is_exact):
                            reported_depth = result.depth
                            if book_lines.should_override(lines, search_limits.nodes):
                                result = MultiPvResult(history.position, tuple(book_lines.merge_lines(lines)), True)
                            yield result
                    is_finished = not search_limits.should_stop
                    if is_finished and result.is_exact and not history.start.HAS_MOVING_PIECES:
                        complete_lines = {
                            line: extend_solved_line(self._engine, history, line, search_limits)
                            for line in result.list_displayed_lines()
                        }
                        yield result._replace(lines=tuple(complete_lines.get(line, line) for line in result.lines))
                if is_finished:
                    return
