from loa_tui.engine.kernel.bits cimport Bits
from loa_tui.engine.kernel.board cimport Evaluation

cdef class SamplingEvaluation(Evaluation):
    cdef Evaluation evaluation
    cdef Bits[::1] bitboards
    cdef int interval, countdown, capacity, sample_count
    cdef int evaluate_position(self, Bits own, Bits enemy, int reserves, int ply) noexcept nogil
    cdef void update_accumulator(self, Bits own, Bits enemy, int ply) noexcept nogil
    cdef void prepare_policy(self, Bits own, Bits enemy) noexcept nogil
    cdef int get_policy_score(self, int move) noexcept nogil
