"""The exact endgame solves and the timed searches of a review."""

from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.analyzer import PositionAnalyzer
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import History, Move, Position
from loa_tui.session.backend import Backend

# A server limits each search's time, so a long solve may be requeued. The transposition table keeps its progress.
_MAX_SOLVE_ATTEMPT_COUNT = 8


class DeepAnalyzer:
    """Analyzer that solves positions or searches them for a given time, on all of the backend's search threads.

    Pass positions in reverse game order, so that each search reuses the transposition table. Cancelling `search_limits`
    stops a timed search or a solve.
    """

    def __init__(self, start: Position, node_limit: int, backend: Backend, search_limits: SearchLimits) -> None:
        self._backend, self._search_limits = backend, search_limits
        self._analyzer = PositionAnalyzer(start, node_limit, backend.search_thread_count)

    def analyze_position(self, history: History, played_move: Move | None, seconds: float) -> Analysis | None:
        """Return a deeper analysis of the last position of `history`, in which `played_move` was played.

        A small endgame is solved exactly. Any other position is searched for `seconds`. Return None if the search is
        cancelled or the solve does not finish.
        """
        if get_adapter(history.start).should_solve_in_review(history.position):
            return self._solve_position(history, played_move)
        with self._backend.acquire_search_slot(self._search_limits):
            if self._search_limits.cancelled:
                return None
            return self._analyzer.analyze_position(history, played_move, self._set_remaining_search_seconds(seconds))

    def _solve_position(self, history: History, played_move: Move | None) -> Analysis | None:
        for _ in range(_MAX_SOLVE_ATTEMPT_COUNT):
            with self._backend.acquire_search_slot(self._search_limits):
                solution = self._analyzer.solve_position(
                    history, played_move, self._set_remaining_search_seconds(float("inf"))
                )
            if solution or self._search_limits.cancelled:
                return solution
        return None

    def _set_remaining_search_seconds(self, seconds: float) -> SearchLimits:
        self._search_limits.set_limits(
            None, self._search_limits.get_elapsed_seconds() + min(seconds, self._backend.max_search_seconds)
        )
        return self._search_limits
