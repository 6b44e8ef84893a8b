cimport cython
from loa_tui.engine.kernel.bits cimport (
    ALL, CORNERS, EMPTY, NOT_A, NOT_H, ONE, EDGE, Bits, popcount, dilate_mask, get_isolated_squares, get_lsb_index
)
from loa_tui.engine.kernel.flips cimport get_flips, get_legal_mask
from loa_tui.engine.kernel.reversi cimport get_final_score

cdef Bits[64] QUADRANT, RISING, FALLING
cdef unsigned char[2048] LAST_FLIPS
cdef Bits COLUMN_A, COLUMN_TO_ROW
cdef int NO_SCORE, NO_BOUND, STABILITY_MARGIN

@cython.locals(odd=Bits)
cdef Bits get_odd_quadrants(Bits empty) noexcept nogil
cdef Bits get_unfilled_lines_mask(Bits empty, int step, Bits up_mask, Bits down_mask) noexcept nogil
cdef int count_stable_discs(Bits discs, Bits empty) noexcept nogil
cdef int get_stability_bound(Bits own, Bits enemy, int alpha) noexcept nogil
cdef int count_last_move_flips(Bits own, int square) noexcept nogil
cdef int solve_last_square(Bits own, Bits enemy, int square, int alpha) noexcept nogil
cdef int solve_last_two_squares(Bits own, Bits enemy, int first, int second, int alpha, bint passed) noexcept nogil
cdef int solve_last_three_squares(Bits own, Bits enemy, Bits odd, int alpha, bint passed) noexcept nogil
cdef Bits select_preferred_squares(Bits squares, Bits preferred) noexcept nogil
@cython.locals(safe=Bits)
cdef int solve_last_few_squares(Bits own, Bits enemy, Bits odd, int empty_count, int alpha, bint passed) noexcept nogil
cdef int solve_leaf(Bits own, Bits enemy, int alpha) noexcept nogil
