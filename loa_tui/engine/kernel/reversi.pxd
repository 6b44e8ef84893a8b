from loa_tui.engine.kernel.bits cimport ONE, Bits, popcount, get_lsb_index
from loa_tui.engine.kernel.board cimport Board
from loa_tui.engine.kernel.constants cimport DISC, MAX_MOVES, MAX_PLY, ONGOING, PASS
from loa_tui.engine.kernel.flips cimport get_flips, get_legal_mask

cdef Bits[192] FORCED

cdef Bits get_move_flips(int move, Bits own, Bits enemy) noexcept nogil
cdef bint has_extra_flips(int move, Bits own, Bits enemy) noexcept nogil
cdef int get_next_magic_disc_reserves(int reserves, int move) noexcept nogil
cdef int get_final_score(Bits own, Bits enemy) noexcept nogil

cdef class ReversiBoard(Board):
    cdef Bits[MAX_PLY] legal_masks
    cpdef void set_position(self, Bits own, Bits enemy, int reserves)
    cdef int generate_moves(self) noexcept nogil
    cdef int count_moves(self) noexcept nogil
    cdef void do_move(self, int move) noexcept nogil
    cdef int get_result(self) noexcept nogil
