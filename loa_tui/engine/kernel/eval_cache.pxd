cimport cython
from loa_tui.engine.kernel.bits cimport ONE, Bits, hash_pair
from loa_tui.engine.kernel.board cimport Evaluation
from loa_tui.engine.kernel.constants cimport MAX_PLY
from loa_tui.engine.kernel.transposition cimport TranspositionTable

cdef Bits compute_key(Bits own, Bits enemy, int reserves) noexcept nogil

@cython.final
cdef class CachedEvaluation:
    cdef Evaluation evaluation
    cdef TranspositionTable tt
    cdef Bits[MAX_PLY] own, enemy
    cdef void prefetch_position(self, Bits own, Bits enemy, int reserves) noexcept nogil
    @cython.locals(key=Bits)
    cdef int evaluate_position(self, Bits own, Bits enemy, int reserves, int ply) noexcept nogil
