cimport cython
from loa_tui.engine.kernel.bits cimport Bits, hash_to_slot

cdef Bits QUADRANT_MASK
cdef int SLOT_BITS, MAX_WEIGHT, DECAY_BITS

@cython.final
cdef class CorrectionHistory:
    cdef short[::1] errors
    cdef int[4] slots
    @cython.locals(total=int, quadrant=int)
    cdef int get_correction(self, Bits own, Bits enemy, int side) noexcept nogil
    @cython.locals(bonus=int, quadrant=int)
    cdef void update_correction(self, Bits own, Bits enemy, int side, int error, int depth) noexcept nogil
    @cython.locals(quadrant=int, corner=int, pieces=Bits)
    cdef void _compute_slots(self, Bits own, Bits enemy, int side) noexcept nogil
