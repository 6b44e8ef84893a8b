from loa_tui.engine.kernel.board cimport Board
from loa_tui.engine.kernel.limits cimport SearchLimits
from loa_tui.engine.kernel.constants cimport MAX_MOVES, MAX_PLY, NO_MOVE, ONGOING, WIN

cdef class Prover:
    cdef Board board
    cdef SearchLimits search_limits
    cdef int[::1] killers
    cpdef bint prove_win(self, int max_moves)
    cpdef bint prove_loss(self, int max_moves)
    cdef bint _is_forced_win(self, int max_moves) noexcept nogil
    cdef bint _is_forced_loss(self, int max_moves) noexcept nogil
    cdef bint _search_moves(self, int max_moves, bint is_attacking) noexcept nogil
