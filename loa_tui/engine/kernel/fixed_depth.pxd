from loa_tui.engine.kernel.bits cimport CORNERS, NOT_A, NOT_H, ONE, EDGE, Bits, popcount, dilate_mask
from loa_tui.engine.kernel.board cimport Board, Evaluation
from loa_tui.engine.kernel.limits cimport SearchLimits
from loa_tui.engine.kernel.constants cimport MAX_MOVES, MAX_PLY, NO_MOVE, ONGOING
from loa_tui.engine.kernel.flips cimport get_legal_mask

cdef int TERMINAL_SCORE, PLY_PENALTY
cdef Bits[6] BIT_PLANES
cdef Bits CENTRE

cdef int score_concentration(Bits pieces) noexcept nogil
cdef int score_discs(Bits own, Bits enemy) noexcept nogil

cdef class SimpleLoaEvaluation(Evaluation):
    cdef int evaluate_position(self, Bits own, Bits enemy, int reserves, int ply) noexcept nogil

cdef class SimpleReversiEvaluation(Evaluation):
    cdef int evaluate_position(self, Bits own, Bits enemy, int reserves, int ply) noexcept nogil

cdef class Minimax:
    cdef Board board
    cdef Evaluation evaluation
    cdef SearchLimits search_limits
    cdef int[MAX_PLY] killers
    cpdef int search_move(self, int move, int depth, int alpha)
    cdef int _search_node(self, int depth, int alpha, int beta) noexcept nogil
