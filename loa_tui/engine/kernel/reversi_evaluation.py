"""Learned evaluation for Reversi: a quantized network applied to each of the board's four rotations.

Each pattern of discs or legal moves selects a table row. Each rotation's rows are summed with those of the global
features. The sums are squared, which models interactions between patterns, and multiplied by output weights that depend
on the disc count.
"""

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables
from loa_tui.engine.kernel.board import Evaluation
from loa_tui.engine.kernel.patterns import PatternCodes

if not cython.compiled:
    from loa_tui.engine.kernel.bits import (
        ALL,
        CORNERS,
        ONE,
        Bits,
        dilate_mask,
        get_isolated_squares,
        popcount,
        rotate_board,
    )
    from loa_tui.engine.kernel.constants import DISC, GLOBAL_FEATURES, MOVE_LINES
    from loa_tui.engine.kernel.flips import get_legal_mask
    from loa_tui.engine.kernel.simd import compute_four_rotation_output

QUADRANT = lookup_tables.QUADRANT
# Right shift that converts the network's output to hundredths of a disc.
OUTPUT_SHIFT = 10
# Clamp on the evaluation. A real 64-0 result must score higher, even after correction and noise.
MAX_DISC_DIFFERENCE = 60
# Policy penalty for a square next to an empty corner, or for a magic disc. A corner gains twice this.
POLICY_STEP = 188


class ReversiEvaluation(Evaluation):
    """Reversi evaluation network.

    Its weight table has 256 rows for each whole-board feature, then 256 for each board row of the legal-move masks, and
    then one for each arrangement of discs in each pattern.
    """

    def __init__(self, weights: dict[str, memoryview], patterns: PatternCodes) -> None:
        self.patterns = patterns
        self.rows = weights["rows"]
        # Both are indexed by the disc count.
        self.output = weights["output"]
        self.bias = weights["bias"]
        # Active rows: the global features, then groups of four with one row per rotation.
        self.indexes = lookup_tables.build_filled_list(128, 0)

    def evaluate_position(self, own: Bits, enemy: Bits, reserves: int, ply: int) -> int:
        first_pattern = GLOBAL_FEATURES + 4 * MOVE_LINES
        end = self.patterns.write_indexes(
            own, enemy, ply, (GLOBAL_FEATURES + MOVE_LINES) * 256, self.indexes, first_pattern
        )
        moves = get_legal_mask(own, enemy)
        replies = get_legal_mask(enemy, own)
        self._compute_global_features(own | enemy, moves, replies, reserves)
        for side in range(4):
            for line in range(MOVE_LINES // 2):
                self.indexes[GLOBAL_FEATURES + 8 * line + side] = (GLOBAL_FEATURES + 2 * line) * 256 + (
                    moves >> 8 * line & 255
                )
                self.indexes[GLOBAL_FEATURES + 8 * line + 4 + side] = (GLOBAL_FEATURES + 2 * line + 1) * 256 + (
                    replies >> 8 * line & 255
                )
            moves = rotate_board(moves)
            replies = rotate_board(replies)
        discs = popcount(own | enemy)
        total = (
            compute_four_rotation_output(self.rows, self.indexes, GLOBAL_FEATURES, end, self.output, discs)
            >> OUTPUT_SHIFT
        )
        return max(-MAX_DISC_DIFFERENCE * DISC, min(total + self.bias[discs], MAX_DISC_DIFFERENCE * DISC))

    def update_accumulator(self, own: Bits, enemy: Bits, ply: int) -> None:
        self.patterns.update_codes(own, enemy, ply)

    def prepare_policy(self, own: Bits, enemy: Bits) -> None:
        self.corner_adjacent = dilate_mask(CORNERS & ~(own | enemy))

    def get_policy_score(self, move: int) -> int:
        square = ONE << (move & 63)
        square_score = 2 * POLICY_STEP if square & CORNERS else -POLICY_STEP if square & self.corner_adjacent else 0
        return square_score - POLICY_STEP * (move >= 64)

    def extract_features(self, own: Bits, enemy: Bits, reserves: int) -> tuple[Bits, Bits, list[int]]:
        """Return the network's inputs for a position, for use in training.

        The result is a tuple of the legal-move bitboard of `own`, the legal-move bitboard of `enemy`, and a list with
        the weight table index of each whole-board feature.
        """
        moves = get_legal_mask(own, enemy)
        replies = get_legal_mask(enemy, own)
        self._compute_global_features(own | enemy, moves, replies, reserves)
        return moves, replies, [self.indexes[index] for index in range(GLOBAL_FEATURES)]

    def _compute_global_features(self, discs: Bits, moves: Bits, replies: Bits, reserves: int) -> None:
        empty = ~discs & ALL
        self.indexes[0] = popcount(discs)
        # Mobility.
        self.indexes[1] = 256 + min(popcount(moves), 15) * 16 + min(popcount(replies), 15)
        # Parity: which side can play in isolated empty squares, and in quadrants with an odd number of empty squares.
        holes = get_isolated_squares(empty)
        only_own = min(popcount(holes & moves & ~replies), 4)
        only_enemy = min(popcount(holes & replies & ~moves), 4)
        self.indexes[2] = 2 * 256 + 25 * only_own + 5 * only_enemy + min(popcount(holes & moves & replies), 4)
        self.indexes[3] = 3 * 256
        for corner in range(4):
            quadrant = empty & QUADRANT[(corner & 1) * 7 + (corner >> 1) * 56]
            self.indexes[3] += (popcount(quadrant) & 1) * (
                25 * (quadrant & moves != 0) + 5 * (quadrant & replies != 0) + 1
            )
        # Each side's magic disc count, by game phase.
        self.indexes[4] = 4 * 256 + (popcount(discs) >> 2) * 4 + (reserves & 3)
        self.indexes[5] = 5 * 256 + (popcount(discs) >> 2) * 4 + (reserves >> 2)
