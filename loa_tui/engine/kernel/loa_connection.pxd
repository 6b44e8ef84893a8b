cimport cython
from loa_tui.engine.kernel.bits cimport EMPTY, Bits, popcount, dilate_mask, get_isolated_squares, get_lsb_index, pack_neighbours
from loa_tui.engine.kernel.constants cimport (
    ARRIVAL_OFFSET, ATTACKED_OFFSET, BRIDGE_OFFSET, CONNECTION_ROWS, MAX_ATTACKED, MAX_CONNECTION_FEATURES,
    MAX_STRAGGLERS, SIDE_OFFSET, STRAGGLER_OFFSET, WIDTH,
)
from loa_tui.engine.kernel.attacks cimport compute_attacks
from loa_tui.engine.kernel.loa cimport ConnectivityCache, get_piece_attacks

cdef Bits[64] NEIGHBOURS
cdef Bits[256] LINE

@cython.locals(max_count=int)
cdef int count_max_bridged_stragglers(Bits bridges, Bits stragglers) noexcept nogil

@cython.final
cdef class ConnectionFeatures:
    cdef int[MAX_CONNECTION_FEATURES + WIDTH] indexes
    cdef ConnectivityCache connectivity
    cdef int feature_count
    cdef Bits[2] attacks
    cdef void compute_features(self, Bits own, Bits enemy) noexcept nogil
    @cython.locals(index=int)
    cpdef list list_features(self, Bits own, Bits enemy)
    @cython.locals(offset=int, straggler_count=int, connectable_count=int, blocked_count=int, max_connected=int,
                   destinations=Bits, remaining=Bits,
                   connected_count=int, progress=int, row=int, bridged_count=int, _=int)
    cdef void _add_side_features(self, int side, Bits own, Bits enemy, Bits main, Bits enemy_main) noexcept nogil
    cdef void _add_feature(self, int row) noexcept nogil
