cimport cython
from loa_tui.engine.kernel.bits cimport NOT_H, Bits, popcount, get_lsb_index
from loa_tui.engine.kernel.board cimport Evaluation
from loa_tui.engine.kernel.constants cimport CONNECTION_ROWS, MAX_PLY, NEURONS
from loa_tui.engine.kernel.loa_policy cimport LoaPolicy
from loa_tui.engine.kernel.loa_connection cimport ConnectionFeatures
from loa_tui.engine.kernel.patterns cimport PatternTable
from loa_tui.engine.kernel.simd cimport (
    apply_accumulator_deltas, compute_relu_output, compute_second_layer, compute_third_layer_output
)

cdef int[16] TERNARY
cdef int get_window_code(Bits pieces, int corner) noexcept nogil

cdef class LoaEvaluation(Evaluation):
    cdef short[::1] windows, hidden, feature_rows, third, output, accumulators
    cdef ConnectionFeatures connection
    cdef PatternTable lines
    cdef LoaPolicy policy
    cdef Bits[MAX_PLY + 1] first, second
    cdef int[98] first_changes, second_changes
    cdef short[NEURONS] neurons
    @cython.locals(total=int, row_count=int)
    cdef int evaluate_position(self, Bits own, Bits enemy, int reserves, int ply) noexcept nogil
    cdef void update_accumulator(self, Bits own, Bits enemy, int ply) noexcept nogil
    cdef void prepare_policy(self, Bits own, Bits enemy) noexcept nogil
    cdef int get_policy_score(self, int move) noexcept nogil
    @cython.locals(base=int, change_count=int)
    cdef void _update_window_accumulators(self, Bits first, Bits second, int ply) noexcept nogil
    cdef void _record_window_change(self, int index, int row, int first, int second) noexcept nogil
