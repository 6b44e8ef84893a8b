cimport cython
from loa_tui.engine.kernel.bits cimport EDGE, EMPTY, ONE, Bits, popcount, dilate_mask, get_lsb_index, pack_neighbours
from loa_tui.engine.kernel.constants cimport (
    ATTACK_LINES, ATTACK_MAP_COUNT, ATTACK_ORIGINS, ATTACKS, COUNT_MINUS_ONE, COUNT_PLUS_ONE, COUNT_UNCHANGED,
    GOAL_ORIGINS, NEURONS, ORIGIN_FEATURE_COUNT, POLICY_FEATURE_ROWS, TARGET_FEATURE_COUNT, THREAT_LINES, THREATS,
)
from loa_tui.engine.kernel.attacks cimport compute_attack_maps
from loa_tui.engine.kernel.loa cimport ConnectivityCache, get_approach_lines
from loa_tui.engine.kernel.simd cimport compute_relu_output, sum_rows

cdef Bits[64] NEIGHBOURS, PSEUDO_ATTACKS
cdef Bits[256] LINE
cdef int[64] PADDED_INDEX
cdef int CAPTURE, ORIGIN, TARGET, COUNTS, OWN_CONNECTION, ENEMY_CONNECTION
cdef int OFFSET_BIAS, MAX_PIECES, ORIGIN_ATTACKS, TARGET_ATTACKS, TARGET_LINES

cdef int get_bit(Bits squares, int square) noexcept nogil
@cython.locals(piece_count=int, columns=int, rows=int)
cdef int get_centroid(Bits pieces) noexcept nogil

@cython.final
cdef class LoaPolicy:
    cdef ConnectivityCache connectivity
    cdef short[::1] rows, output
    cdef int[ORIGIN_FEATURE_COUNT] origin_features
    cdef int[TARGET_FEATURE_COUNT] target_features
    cdef short[NEURONS] origin_sums, activations
    cdef Bits[ATTACK_MAP_COUNT] maps
    cdef int target_attacks_row, target_lines_row
    cdef Bits own, enemy, main, adjacent, near, own_lines, straggler_adjacent, enemy_main, enemy_lines, enemy_adjacent
    cdef int from_own_centre, from_enemy_centre, origin, own_row, own_start, enemy_row, enemy_start
    @cython.locals(counts=int)
    cpdef void set_position(self, Bits own, Bits enemy) noexcept nogil
    cdef int score_move(self, int move) noexcept nogil
    @cython.locals(map_type=int, attack_count=int, threat_count=int)
    cdef void _update_attack_maps(self) noexcept nogil
    @cython.locals(row=int, map_type=int)
    cdef void _encode_origin_attacks(self, int origin) noexcept nogil
    @cython.locals(row=int)
    cdef void _encode_target_attacks(self, int target) noexcept nogil
    cdef void _encode_origin(self, int origin) noexcept nogil
    cdef void _encode_target(self, int target) noexcept nogil
    cdef void _encode_square(self, int *rows, int first, int square, Bits own, int capture) noexcept nogil
