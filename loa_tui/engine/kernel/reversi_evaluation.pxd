cimport cython
from loa_tui.engine.kernel.bits cimport ALL, CORNERS, ONE, Bits, popcount, dilate_mask, get_isolated_squares, rotate_board
from loa_tui.engine.kernel.board cimport Evaluation
from loa_tui.engine.kernel.constants cimport DISC, MOVE_LINES, GLOBAL_FEATURES
from loa_tui.engine.kernel.flips cimport get_legal_mask
from loa_tui.engine.kernel.patterns cimport PatternCodes
from loa_tui.engine.kernel.simd cimport compute_four_rotation_output

cdef Bits[64] QUADRANT
cdef int OUTPUT_SHIFT, MAX_DISC_DIFFERENCE, POLICY_STEP

cdef class ReversiEvaluation(Evaluation):
    cdef PatternCodes patterns
    cdef Bits corner_adjacent
    cdef signed char[::1] rows
    cdef short[::1] output, bias
    cdef int[128] indexes
    @cython.locals(first_pattern=int, side=int, line=int, total=int)
    cdef int evaluate_position(self, Bits own, Bits enemy, int reserves, int ply) noexcept nogil
    cdef void update_accumulator(self, Bits own, Bits enemy, int ply) noexcept nogil
    cdef void prepare_policy(self, Bits own, Bits enemy) noexcept nogil
    cdef int get_policy_score(self, int move) noexcept nogil
    @cython.locals(index=int)
    cpdef tuple extract_features(self, Bits own, Bits enemy, int reserves)
    @cython.locals(corner=int)
    cdef void _compute_global_features(self, Bits discs, Bits moves, Bits replies, int reserves) noexcept nogil
