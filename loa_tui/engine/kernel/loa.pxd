cimport cython
from loa_tui.engine.kernel.bits cimport (
    ALL, EMPTY, ONE, EDGE, Bits, popcount, dilate_mask, get_isolated_squares, get_lsb_index, hash_to_slot
)
from loa_tui.engine.kernel.board cimport Board
from loa_tui.engine.kernel.constants cimport MAX_MOVES, MAX_STRAGGLERS, ONGOING, PASS, WIN

cdef Bits[256] LINE
cdef Bits[64] PSEUDO_ATTACKS
cdef Bits[4608] DESTINATION, BETWEEN
cdef int SLOT_BITS

cdef Bits get_piece_attacks(int square, Bits occupied, Bits enemy) noexcept nogil
cdef Bits get_first_group(Bits pieces) noexcept nogil
cdef bint is_connected(Bits pieces) noexcept nogil
cdef Bits get_connecting_squares(Bits own) noexcept nogil
cdef bint can_connect(Bits own, Bits enemy, Bits squares, bint mover_wins) noexcept nogil
@cython.locals(max_weight=int, weight=int)
cdef Bits get_main_group(Bits pieces) noexcept nogil
@cython.locals(lines=Bits)
cdef Bits get_approach_lines(Bits own, Bits enemy, Bits main) noexcept nogil

@cython.final
cdef class ConnectivityCache:
    cdef Bits[::1] main_groups, connecting_squares
    cdef Bits get_main_group(self, Bits pieces) noexcept nogil
    cdef Bits get_connecting_squares(self, Bits pieces) noexcept nogil

cdef class LoaBoard(Board):
    cdef ConnectivityCache connectivity
    cdef bint mover_wins
    cdef int generate_moves(self) noexcept nogil
    cdef int generate_moves_to(self, Bits targets) noexcept nogil
    cdef int count_moves(self) noexcept nogil
    cdef void do_move(self, int move) noexcept nogil
    cdef int get_result(self) noexcept nogil
    cdef bint can_win_in_one_move(self) noexcept nogil
    cdef bint is_threatened(self) noexcept nogil
    cdef Bits get_tactical_targets(self) noexcept nogil
    cdef bint _can_connect(self, Bits own, Bits enemy) noexcept nogil
