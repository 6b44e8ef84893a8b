cimport cython
from loa_tui.engine.kernel.bits cimport EMPTY, ONE, Bits, hash_pair
from loa_tui.engine.kernel.limits cimport SearchLimits
from loa_tui.engine.kernel.constants cimport MAX_MOVES, MAX_PLY, ONGOING

cdef class Board:
    cdef Bits[MAX_PLY] own, enemy
    cdef int[MAX_PLY] reserves
    cdef int[::1] moves
    cdef int ply
    cpdef void set_position(self, Bits own, Bits enemy, int reserves)
    cdef int generate_moves(self) noexcept nogil
    cdef int generate_moves_to(self, Bits targets) noexcept nogil
    cdef int count_moves(self) noexcept nogil
    cdef void do_move(self, int move) noexcept nogil
    cdef int get_result(self) noexcept nogil
    cdef bint can_win_in_one_move(self) noexcept nogil
    cdef bint is_threatened(self) noexcept nogil
    cdef Bits get_tactical_targets(self) noexcept nogil
    cdef Bits compute_key(self) noexcept nogil
    cdef int generate_moves_starting_with(self, int move) noexcept nogil
    cdef bint swap_move_to_front(self, int move, int move_count) noexcept nogil
    cpdef long long run_perft(self, int depth, SearchLimits search_limits)
    @cython.locals(total=cython.longlong)
    cdef long long _count_leaves(self, int depth, SearchLimits search_limits) noexcept nogil

cdef class Evaluation:
    cdef int evaluate_position(self, Bits own, Bits enemy, int reserves, int ply) noexcept nogil
    cdef void update_accumulator(self, Bits own, Bits enemy, int ply) noexcept nogil
    cdef void prepare_policy(self, Bits own, Bits enemy) noexcept nogil
    cdef int get_policy_score(self, int move) noexcept nogil
