from loa_tui.engine.kernel.bits cimport get_time, has_avx2

cdef long long CLOCK_MASK

cdef class SearchLimits:
    cdef readonly long long nodes, max_nodes
    cdef readonly double start_time, seconds
    cdef readonly bint should_stop, cancelled
    cdef bint increment_node_count(self) noexcept nogil
