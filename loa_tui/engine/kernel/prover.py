"""Exhaustive search for forced wins. The search has no forward pruning, so it proves or disproves a win within its
depth limit.
"""

from array import array

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel.board import Board
from loa_tui.engine.kernel.limits import SearchLimits

if not cython.compiled:
    from loa_tui.engine.kernel.constants import MAX_MOVES, MAX_PLY, NO_MOVE, ONGOING, WIN


class Prover:
    """Forced-win search on `board`. Results are invalid once `search_limits.should_stop` is set."""

    def __init__(self, board: Board, search_limits: SearchLimits) -> None:
        self.board = board
        self.search_limits = search_limits
        self.killers = array("i", [NO_MOVE]) * MAX_PLY

    def prove_win(self, max_moves: int) -> bool:
        """Return whether the side to move can force a win in at most `max_moves` of its own moves."""
        with cython.nogil:
            return self._is_forced_win(max_moves)

    def prove_loss(self, max_moves: int) -> bool:
        """Return whether the side to move loses by force within `max_moves` enemy moves."""
        with cython.nogil:
            return self._is_forced_loss(max_moves)

    def _is_forced_win(self, max_moves: int) -> bool:
        result = self.board.get_result()
        if result != ONGOING:
            return result == WIN
        if self.board.can_win_in_one_move():
            return True
        return (
            max_moves > 1 and not self.search_limits.increment_node_count() and self._search_moves(max_moves - 1, True)
        )

    def _is_forced_loss(self, max_moves: int) -> bool:
        result = self.board.get_result()
        if result != ONGOING:
            return result == -WIN
        return max_moves > 0 and not self.board.can_win_in_one_move() and not self._search_moves(max_moves, False)

    def _search_moves(self, max_moves: int, is_attacking: bool) -> bool:
        """Return whether the side to move has a move that forces a win, or, if `is_attacking` is false, avoids a forced
        loss.

        `max_moves` is the maximum number of further moves that the winning side may play. Moves are ordered with the
        killer heuristic.
        """
        ply = self.board.ply
        first = ply * MAX_MOVES
        for index in range(first, first + self.board.generate_moves_starting_with(self.killers[ply])):
            self.board.do_move(self.board.moves[index])
            is_cutoff = self._is_forced_loss(max_moves) if is_attacking else not self._is_forced_win(max_moves)
            self.board.ply = ply
            if is_cutoff:
                self.killers[ply] = self.board.moves[index]
                return True
        return False
