"""Move ordering by policy score, history, continuation history and static evaluation."""

from array import array

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables
from loa_tui.engine.kernel.board import Board
from loa_tui.engine.kernel.eval_cache import CachedEvaluation
from loa_tui.engine.kernel.search_params import SearchParams

if not cython.compiled:
    from loa_tui.engine.kernel.constants import MAX_MOVES, MAX_PLY, PASS
    from loa_tui.engine.kernel.simd import get_max_value

# Ranks are log-odds in units of 1/4096. These are the weights of the policy score and the evaluation.
POLICY_WEIGHT = 16
EVAL_WEIGHT = 64
MIN_RANK = -(1 << 22)
# The history bonus is BONUS_PER_DEPTH_SQUARED * depth ** 2 + MIN_BONUS, capped at MAX_BONUS.
BONUS_PER_DEPTH_SQUARED = 24
MIN_BONUS = 40
MAX_BONUS = 1600


class MovePicker:
    """Move ordering state. Every method operates on the moves at the board's current ply."""

    def __init__(self, board: Board, cached_eval: CachedEvaluation, params: SearchParams) -> None:
        self.board = board
        self.cached_eval = cached_eval
        self.params = params
        self.root_side = 0
        """The side to move at the root."""
        self.current_move = lookup_tables.build_filled_list(MAX_PLY, PASS)
        """The move being searched at each ply."""
        self.ranks = array("i", [0]) * (MAX_PLY * MAX_MOVES)
        self.max_policy_rank = lookup_tables.build_filled_list(MAX_PLY, 0)
        """The highest rank from the policy score alone, at each ply."""
        # Indexed by [side][move], and by [side][previous move's destination][origin, or 64 + destination].
        self.history = array("i", [0]) * (2 * 4096)
        self.continuation_history = array("i", [0]) * (2 * 64 * 128)

    def get_history_score(self, move: int) -> int:
        """Return the history score of `move`, whose magnitude is at most about 16,000."""
        return self.history[self._get_history_offset() + move]

    def rank_moves(self, tried_count: int, move_count: int, use_eval: bool, static_eval: int) -> None:
        """Compute a move ordering score for each of the `move_count` generated moves, and store it in `self.ranks`.

        The score combines the policy network's output and the history heuristic. If `use_eval` is true, the score also
        includes the evaluation after the move minus `static_eval`, the evaluation before the move. That term is omitted
        for the first `tried_count` moves, which have already been searched.
        """
        ply = self.board.ply
        offset = self._get_continuation_offset()
        self.max_policy_rank[ply] = MIN_RANK
        self.cached_eval.evaluation.prepare_policy(self.board.own[ply], self.board.enemy[ply])
        for index in range(ply * MAX_MOVES, ply * MAX_MOVES + move_count):
            move = self.board.moves[index]
            rank = POLICY_WEIGHT * self.cached_eval.evaluation.get_policy_score(move)
            self.max_policy_rank[ply] = max(self.max_policy_rank[ply], rank)
            continuation = (
                self.continuation_history[offset + (move >> 6)] + self.continuation_history[offset + 64 + (move & 63)]
            )
            rank += (
                self.get_history_score(move) * self.params.history_weight
                + continuation * self.params.continuation_weight
                >> 5
            )
            if use_eval and index >= ply * MAX_MOVES + tried_count:
                self.board.do_move(move)
                own, enemy = self.board.own[ply + 1], self.board.enemy[ply + 1]
                child_eval = self.cached_eval.evaluate_position(own, enemy, self.board.reserves[ply + 1], ply + 1)
                rank -= EVAL_WEIGHT * (child_eval + static_eval)
                self.board.ply = ply
            # The low byte holds the inverted index, so that the maximum identifies the first of the best moves.
            self.ranks[index] = rank * MAX_MOVES + (~index & MAX_MOVES - 1)

    def pick_next_move(self, start: int, end: int) -> int:
        """Swap the move with the highest move ordering score in `board.moves[start:end]` to index `start`.

        Return the policy network's highest score for any move in this position, minus the ordering score of the
        selected move. The unit is 1/256 log-odds.
        """
        max_rank = get_max_value(self.ranks, start, end)
        best = (start & -MAX_MOVES) + (~max_rank & MAX_MOVES - 1)
        move = self.board.moves[best]
        self.board.moves[best] = self.board.moves[start]
        self.ranks[best] = self.ranks[start] & -MAX_MOVES | max_rank & MAX_MOVES - 1
        self.board.moves[start] = move
        return self.max_policy_rank[self.board.ply] - (max_rank >> 8) >> 4

    def update_history(self, cutoff_index: int, depth: int) -> None:
        """Update the history heuristic after the move at `cutoff_index` caused a beta cutoff in a search to `depth`.

        That move gets a bonus, and each move searched before it gets an equal penalty.
        """
        bonus = min(BONUS_PER_DEPTH_SQUARED * depth * depth + MIN_BONUS, MAX_BONUS)
        offset = self._get_continuation_offset()
        for index in range(cutoff_index + 1):
            move = self.board.moves[self.board.ply * MAX_MOVES + index]
            delta = bonus if index == cutoff_index else -bonus
            slot = self._get_history_offset() + move
            self.history[slot] = apply_history_bonus(self.history[slot], delta)
            slot = offset + (move >> 6)
            self.continuation_history[slot] = apply_history_bonus(self.continuation_history[slot], delta)
            slot = offset + 64 + (move & 63)
            self.continuation_history[slot] = apply_history_bonus(self.continuation_history[slot], delta)

    def _get_history_offset(self) -> int:
        return ((self.board.ply + self.root_side) & 1) * 4096

    def _get_continuation_offset(self) -> int:
        """Return the start index of the `continuation_history` entries that score replies to the previous move."""
        previous_move = self.current_move[self.board.ply - 1] if self.board.ply else PASS
        return 2 * self._get_history_offset() + 128 * (previous_move & 63)


def apply_history_bonus(value: int, bonus: int) -> int:
    """Return the history score `value` plus `bonus`, damped so that the result stays within ±16,384."""
    return value + bonus - (value * abs(bonus) >> 14)
