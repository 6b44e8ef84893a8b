"""Policy network for Lines of Action, which estimates the probability that a move is best, without playing the move.

Each feature of a move selects one row of the weight table. The features describe the move's origin and destination
squares: their neighbours, their indexes, their offsets from each side's centroid, and their relation to the pieces
outside each side's largest group (its stragglers). Three more encode the attacks on those squares and along their
lines, from bitboards that are computed once per position.
"""

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables
from loa_tui.engine.kernel.loa import ConnectivityCache

if not cython.compiled:
    from loa_tui.engine.kernel.attacks import compute_attack_maps
    from loa_tui.engine.kernel.bits import EDGE, EMPTY, ONE, Bits, dilate_mask, get_lsb_index, pack_neighbours, popcount
    from loa_tui.engine.kernel.constants import (
        ATTACK_LINES,
        ATTACK_MAP_COUNT,
        ATTACK_ORIGINS,
        ATTACKS,
        COUNT_MINUS_ONE,
        COUNT_PLUS_ONE,
        COUNT_UNCHANGED,
        GOAL_ORIGINS,
        NEURONS,
        ORIGIN_FEATURE_COUNT,
        POLICY_FEATURE_ROWS,
        TARGET_FEATURE_COUNT,
        THREAT_LINES,
        THREATS,
    )
    from loa_tui.engine.kernel.loa import get_approach_lines
    from loa_tui.engine.kernel.simd import compute_relu_output, sum_rows

LINE = lookup_tables.LINE
NEIGHBOURS = lookup_tables.NEIGHBOURS
PADDED_INDEX = lookup_tables.PADDED_INDEX
PSEUDO_ATTACKS = lookup_tables.PSEUDO_ATTACKS
# Some features use the upper half of their rows for captures.
CAPTURE = 256
# Feature indexes: five per square of the move, one for the piece counts, and one per side for connection.
ORIGIN = 0
TARGET = 5
COUNTS = 10
OWN_CONNECTION = 11
ENEMY_CONNECTION = 12
# Indexes of the features that are read from the attack maps.
ORIGIN_ATTACKS = 13
TARGET_ATTACKS = 14
TARGET_LINES = 15
# Added to the difference of two padded indexes to make it non-negative.
OFFSET_BIAS = 112
MAX_PIECES = 12


def get_bit(squares: Bits, square: int) -> int:
    return squares >> square & 1


def get_centroid(pieces: Bits) -> int:
    """Return the square nearest to the centre of mass of the bitboard `pieces`.

    The square is returned as its entry in the `PADDED_INDEX` table, which uses a row stride of 15 instead of 8.
    """
    piece_count = max(popcount(pieces), 1)
    columns = 0
    rows = 0
    while pieces:
        columns += get_lsb_index(pieces) & 7
        rows += get_lsb_index(pieces) >> 3
        pieces &= pieces - 1
    return PADDED_INDEX[
        (2 * columns + piece_count) // (2 * piece_count) + 8 * ((2 * rows + piece_count) // (2 * piece_count))
    ]


class LoaPolicy:
    """Move scorer. After `set_position`, `score_move` returns a move's log-odds in units of 1/256."""

    def __init__(self, weights: dict[str, memoryview], connectivity: ConnectivityCache) -> None:
        self.connectivity = connectivity
        self.rows = weights["policy_rows"]
        self.output = weights["policy_output"]
        self.origin_features = lookup_tables.build_filled_list(ORIGIN_FEATURE_COUNT, 0)
        self.origin_sums = lookup_tables.build_filled_list(NEURONS, 0)
        self.target_features = lookup_tables.build_filled_list(TARGET_FEATURE_COUNT, 0)
        self.activations = lookup_tables.build_filled_list(NEURONS, 0)
        self.maps = lookup_tables.build_filled_list(ATTACK_MAP_COUNT, 0)
        self.set_position(0, 0)

    def set_position(self, own: Bits, enemy: Bits) -> None:
        self.own = own
        self.enemy = enemy
        self.from_own_centre = OFFSET_BIAS - get_centroid(own)
        self.from_enemy_centre = OFFSET_BIAS - get_centroid(enemy)
        self.origin = -1
        counts = min(popcount(own), MAX_PIECES) * (MAX_PIECES + 1) + min(popcount(enemy), MAX_PIECES)
        self.origin_features[5] = COUNTS * POLICY_FEATURE_ROWS + counts
        self.main = self.connectivity.get_main_group(own)
        self.adjacent = dilate_mask(self.main)
        self.near = dilate_mask(self.adjacent)
        self.own_row = OWN_CONNECTION * POLICY_FEATURE_ROWS + 64 * min(popcount(own ^ self.main), 7)
        self.own_lines = EMPTY
        stragglers = own ^ self.main
        while stragglers:
            self.own_lines |= PSEUDO_ATTACKS[get_lsb_index(stragglers)]
            stragglers &= stragglers - 1
        self.enemy_main = self.connectivity.get_main_group(enemy)
        self.enemy_lines = get_approach_lines(enemy, own, self.enemy_main)
        self.enemy_adjacent = dilate_mask(self.enemy_main)
        self.enemy_row = ENEMY_CONNECTION * POLICY_FEATURE_ROWS + 64 * min(popcount(enemy ^ self.enemy_main), 7)
        self._update_attack_maps()

    def score_move(self, move: int) -> int:
        # Moves are generated piece by piece, so the origin's sum can usually be reused.
        if move >> 6 != self.origin:
            self._encode_origin(move >> 6)
            sum_rows(self.origin_sums, self.rows, self.origin_features, ORIGIN_FEATURE_COUNT)
        self._encode_target(move & 63)
        total = compute_relu_output(
            self.origin_sums, self.rows, self.target_features, TARGET_FEATURE_COUNT, self.output, self.activations
        )
        return total >> 8

    def list_features(self, moves: list[int]) -> list[int]:
        """Return the weight table row indexes of the features of each move in `moves`, as one flat list.

        `score_move` sums these rows to score a move. The training kernels must reproduce this list.
        """
        rows = []
        for move in moves:
            self._encode_origin(move >> 6)
            self._encode_target(move & 63)
            rows += list(self.origin_features) + list(self.target_features)
        self.origin = -1
        return rows

    def _update_attack_maps(self) -> None:
        """Fill `maps`, so that those at `COUNT_PLUS_ONE` describe a move's destination after the move."""
        compute_attack_maps(self.own, self.enemy, self.adjacent & ~self.own, LINE, self.maps)
        # A capture leaves the piece counts of its destination's lines unchanged.
        for map_type in range(GOAL_ORIGINS + 1):
            self.maps[COUNT_PLUS_ONE + map_type] &= ~self.enemy
            if map_type >= ATTACKS:
                self.maps[COUNT_PLUS_ONE + map_type] |= self.maps[COUNT_UNCHANGED + map_type] & self.enemy
        attack_count = popcount(self.maps[COUNT_UNCHANGED + ATTACKS] & self.enemy & ~EDGE)
        threat_count = popcount(self.maps[COUNT_UNCHANGED + THREATS] & self.own & ~EDGE)
        self.target_lines_row = TARGET_LINES * POLICY_FEATURE_ROWS + 4 * min(threat_count, 3) + min(attack_count, 3)

    def _encode_origin_attacks(self, origin: int) -> None:
        row = get_bit(self.maps[COUNT_MINUS_ONE + ATTACK_LINES], origin)
        row += 2 * get_bit(self.maps[COUNT_MINUS_ONE + THREAT_LINES], origin)
        for map_type in range(GOAL_ORIGINS + 1):
            row += get_bit(self.maps[COUNT_UNCHANGED + map_type], origin) << 2 + map_type
        self.origin_features[6] = ORIGIN_ATTACKS * POLICY_FEATURE_ROWS + 256 * get_bit(EDGE, origin) + row
        row = 256 * get_bit(self.main, origin) + 128 * get_bit(self.maps[COUNT_UNCHANGED + THREATS], origin)
        self.target_attacks_row = TARGET_ATTACKS * POLICY_FEATURE_ROWS + row

    def _encode_target_attacks(self, target: int) -> None:
        row = get_bit(self.maps[COUNT_PLUS_ONE + ATTACKS], target)
        row += 2 * get_bit(self.maps[COUNT_PLUS_ONE + THREATS], target)
        row += 4 * get_bit(self.maps[COUNT_PLUS_ONE + ATTACK_ORIGINS], target)
        row += 8 * get_bit(self.maps[COUNT_PLUS_ONE + GOAL_ORIGINS], target)
        row += 16 * get_bit(self.maps[COUNT_UNCHANGED + THREATS], target)
        row += 32 * get_bit(EDGE, target) + 64 * get_bit(self.enemy, target)
        self.target_features[7] = self.target_attacks_row + row
        row = 16 * get_bit(self.maps[COUNT_UNCHANGED + ATTACK_LINES], target)
        row += 32 * get_bit(self.maps[COUNT_UNCHANGED + THREAT_LINES], target)
        row += 64 * get_bit(self.maps[COUNT_PLUS_ONE + ATTACK_LINES], target)
        row += 128 * get_bit(self.maps[COUNT_PLUS_ONE + THREAT_LINES], target)
        self.target_features[8] = self.target_lines_row + row + CAPTURE * get_bit(self.enemy, target)

    def _encode_origin(self, origin: int) -> None:
        """Compute and store the features that depend only on `origin`, the square that a move starts from."""
        self.origin = origin
        self._encode_square(self.origin_features, ORIGIN, origin, self.own, 0)
        self.straggler_adjacent = dilate_mask(self.own & ~self.main & ~(ONE << origin))
        self.own_start = self.own_row + 32 * get_bit(self.main, origin) + 16 * get_bit(self.own_lines, origin)
        self.enemy_start = (
            self.enemy_row + 32 * get_bit(self.enemy_lines, origin) + 16 * get_bit(self.enemy_adjacent, origin)
        )
        self._encode_origin_attacks(origin)

    def _encode_target(self, target: int) -> None:
        others = self.own & ~(ONE << self.origin)
        self._encode_square(self.target_features, TARGET, target, others, CAPTURE * get_bit(self.enemy, target))
        row = self.own_start + 8 * get_bit(self.own_lines, target) + 4 * get_bit(self.straggler_adjacent, target)
        self.target_features[5] = row + 2 * get_bit(self.adjacent, target) + get_bit(self.near, target)
        row = self.enemy_start + 8 * get_bit(self.enemy_lines, target) + 4 * get_bit(self.enemy_adjacent, target)
        self.target_features[6] = row + 2 * get_bit(self.enemy, target) + get_bit(self.main, self.origin)
        self._encode_target_attacks(target)

    def _encode_square(self, rows: list[int], first: int, square: int, own: Bits, capture: int) -> None:
        """Write the weight table indexes of the five input features of `square` to `rows[0:5]`.

        The features are numbered from `first`. They encode the adjacent pieces of each side, the square's index, and
        the square's offset from each side's centroid. `own` is the bitboard of the side to move. `capture` is an offset
        that is added to three of the indexes.
        """
        rows[0] = first * POLICY_FEATURE_ROWS + pack_neighbours(own & NEIGHBOURS[square], square)
        rows[1] = (first + 1) * POLICY_FEATURE_ROWS + capture + pack_neighbours(self.enemy & NEIGHBOURS[square], square)
        rows[2] = (first + 2) * POLICY_FEATURE_ROWS + capture + square
        rows[3] = (first + 3) * POLICY_FEATURE_ROWS + PADDED_INDEX[square] + self.from_own_centre
        rows[4] = (first + 4) * POLICY_FEATURE_ROWS + capture + PADDED_INDEX[square] + self.from_enemy_centre
