cimport cython
from loa_tui.engine.kernel.bits cimport Bits, popcount, get_lsb_index
from loa_tui.engine.kernel.constants cimport MAX_PLY, WIDTH
from loa_tui.engine.kernel.simd cimport apply_deltas, sum_entries, write_entry_indexes

cdef class PatternCodes:
    cdef short[::1] digits, codes
    cdef int[::1] base_indexes
    cdef int pattern_count
    cdef Bits[MAX_PLY + 1] first, second
    cdef int[128] changes
    @cython.locals(base=int, change_count=int)
    cdef void update_codes(self, Bits own, Bits enemy, int ply) noexcept nogil
    cdef int write_indexes(self, Bits own, Bits enemy, int ply, int offset, int *indexes, int start) noexcept nogil

cdef class PatternTable(PatternCodes):
    cdef short[::1] values
    cdef int sum_values(self, Bits own, Bits enemy, int ply) noexcept nogil
