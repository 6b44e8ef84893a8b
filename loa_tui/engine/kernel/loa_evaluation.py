"""Evaluation of Lines of Action positions with a quantized, incrementally updated neural network and lookup tables.

The inputs are the 49 windows of 2x2 squares, each in one of 81 states, from both sides' perspectives. They encode
adjacency, quads and walls. A line's pattern determines every move along it, so the tables encode mobility. The second
layer also receives the features of `loa_connection`, and a row for each line's pattern. The output reads the second
and third layers.
"""

from array import array

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables
from loa_tui.engine.kernel.board import Evaluation
from loa_tui.engine.kernel.loa import ConnectivityCache
from loa_tui.engine.kernel.loa_connection import ConnectionFeatures
from loa_tui.engine.kernel.loa_policy import LoaPolicy
from loa_tui.engine.kernel.patterns import PatternTable

if not cython.compiled:
    from loa_tui.engine.kernel.bits import NOT_H, Bits, get_lsb_index, popcount
    from loa_tui.engine.kernel.constants import CONNECTION_ROWS, MAX_PLY, NEURONS
    from loa_tui.engine.kernel.simd import (
        apply_accumulator_deltas,
        compute_relu_output,
        compute_second_layer,
        compute_third_layer_output,
    )

TERNARY = lookup_tables.TERNARY


def get_window_code(pieces: Bits, corner: int) -> int:
    return TERNARY[(pieces >> corner & 3) | (pieces >> corner + 6 & 12)]


class LoaEvaluation(Evaluation):
    """A fixed-point neural network that evaluates Lines of Action positions.

    Activations, weights and the score are in units of 1/256. The score is the log-odds of a win.
    """

    def __init__(self, weights: dict[str, memoryview], lines: PatternTable) -> None:
        self.windows = weights["windows"]
        self.hidden = weights["hidden"]
        groupings = ConnectivityCache()
        self.connection = ConnectionFeatures(groupings)
        # CONNECTION_ROWS rows for the connection features, and then a row for each entry of the line tables.
        self.feature_rows = weights["feature_rows"]
        self.third = weights["third"]
        self.output = weights["output"]
        self.lines = lines
        self.policy = LoaPolicy(weights, groupings)
        # Two accumulators per ply, indexed like `PatternCodes.codes`, initialized for the empty board.
        self.accumulators = lookup_tables.copy_aligned(array("h", weights["empty"]) * (2 * (MAX_PLY + 1)))
        self.first = lookup_tables.build_filled_list(MAX_PLY + 1, 0)
        self.second = lookup_tables.build_filled_list(MAX_PLY + 1, 0)
        self.first_changes = lookup_tables.build_filled_list(98, 0)
        self.second_changes = lookup_tables.build_filled_list(98, 0)
        self.neurons = lookup_tables.build_filled_list(NEURONS, 0)

    def evaluate_position(self, own: Bits, enemy: Bits, reserves: int, ply: int) -> int:
        mover = ply & 1
        self._update_window_accumulators(enemy if mover else own, own if mover else enemy, ply)
        compute_second_layer(self.accumulators, 2 * ply + 2 + mover, 2 * ply + 3 - mover, self.hidden, self.neurons)
        self.connection.compute_features(own, enemy)
        row_count = self.lines.write_indexes(
            own, enemy, ply, CONNECTION_ROWS, self.connection.indexes, self.connection.feature_count
        )
        total = compute_relu_output(
            self.neurons, self.feature_rows, self.connection.indexes, row_count, self.output, self.neurons
        )
        total = total + compute_third_layer_output(self.neurons, self.third, self.output) >> 8
        total += self.lines.sum_values(own, enemy, ply)
        return max(-5000, min(total, 5000))

    def update_accumulator(self, own: Bits, enemy: Bits, ply: int) -> None:
        self._update_window_accumulators(enemy if ply & 1 else own, own if ply & 1 else enemy, ply)
        self.lines.update_codes(own, enemy, ply)

    def prepare_policy(self, own: Bits, enemy: Bits) -> None:
        self.policy.set_position(own, enemy)

    def get_policy_score(self, move: int) -> int:
        return self.policy.score_move(move)

    def _update_window_accumulators(self, first: Bits, second: Bits, ply: int) -> None:
        """Incrementally update the neural network's accumulators for the position at search depth `ply`.

        `first` is the bitboard of the side to move at the search root, and `second` is the other side's bitboard. The
        update starts from the cached accumulators of `ply` or of `ply - 1`, whichever has fewer changed squares.
        """
        corners = (first ^ self.first[ply + 1]) | (second ^ self.second[ply + 1])
        if not corners:
            return
        base = ply + 1
        from_parent = (first ^ self.first[ply]) | (second ^ self.second[ply])
        if popcount(from_parent) < popcount(corners):
            base = ply
            corners = from_parent
        old_first = self.first[base]
        old_second = self.second[base]
        corners |= corners >> 1
        corners = (corners | corners >> 8) & NOT_H >> 8
        change_count = 0
        while corners:
            corner = get_lsb_index(corners)
            row = (corner - (corner >> 3)) * 81
            self._record_window_change(
                change_count, row, get_window_code(first, corner), get_window_code(second, corner)
            )
            self._record_window_change(
                change_count + 1, row, get_window_code(old_first, corner), get_window_code(old_second, corner)
            )
            change_count += 2
            corners &= corners - 1
        apply_accumulator_deltas(
            self.accumulators, 2 * ply + 2, 2 * base, self.windows, self.first_changes, change_count
        )
        apply_accumulator_deltas(
            self.accumulators, 2 * ply + 3, 2 * base + 1, self.windows, self.second_changes, change_count
        )
        self.first[ply + 1] = first
        self.second[ply + 1] = second

    def _record_window_change(self, index: int, row: int, first: int, second: int) -> None:
        self.first_changes[index] = row + first + 2 * second
        self.second_changes[index] = row + second + 2 * first
