cimport cython
from loa_tui.engine.kernel.bits cimport ALL, EMPTY, ONE, Bits
from loa_tui.engine.kernel.tt_entry cimport get_generation, get_depth
from loa_tui.engine.kernel.simd cimport prefetch_word

cdef int BUCKET_WORDS, BUSY_SLOTS, EVAL_CACHE_DIVISOR

@cython.final
cdef class TranspositionTable:
    cdef Bits[::1] words, busy, eval_cache
    cdef Bits bucket_count, eval_cache_size
    cdef int generation
    cdef void prefetch_entry(self, Bits key) noexcept nogil
    @cython.locals(slot=int)
    cdef Bits probe_entry(self, Bits key) noexcept nogil
    @cython.locals(slot=int, min_priority=int, priority=int, index=Bits)
    cdef void store_entry(self, Bits key, Bits entry) noexcept nogil
    cdef void prefetch_eval(self, Bits key) noexcept nogil
    cdef int probe_eval(self, Bits key) noexcept nogil
    cdef void store_eval(self, Bits key, int value) noexcept nogil
    cdef bint is_being_searched(self, Bits key) noexcept nogil
    cdef void set_being_searched(self, Bits key, bint busy) noexcept nogil
    cdef Bits _get_bucket_offset(self, Bits key) noexcept nogil
