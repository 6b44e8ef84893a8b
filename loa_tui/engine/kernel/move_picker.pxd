cimport cython
from loa_tui.engine.kernel.board cimport Board
from loa_tui.engine.kernel.eval_cache cimport CachedEvaluation
from loa_tui.engine.kernel.constants cimport MAX_MOVES, MAX_PLY, PASS
from loa_tui.engine.kernel.search_params cimport SearchParams
from loa_tui.engine.kernel.simd cimport get_max_value

cdef int POLICY_WEIGHT, MIN_RANK, EVAL_WEIGHT, BONUS_PER_DEPTH_SQUARED, MIN_BONUS, MAX_BONUS

cdef int apply_history_bonus(int value, int bonus) noexcept nogil

@cython.final
cdef class MovePicker:
    cdef Board board
    cdef CachedEvaluation cached_eval
    cdef SearchParams params
    cdef int root_side
    cdef int[MAX_PLY] current_move, max_policy_rank
    cdef int[::1] ranks, history, continuation_history
    cdef int get_history_score(self, int move) noexcept nogil
    @cython.locals(rank=int, continuation=int, offset=int)
    cdef void rank_moves(self, int tried_count, int move_count, bint use_eval, int static_eval) noexcept nogil
    cdef int pick_next_move(self, int start, int end) noexcept nogil
    @cython.locals(slot=int, delta=int)
    cdef void update_history(self, int cutoff_index, int depth) noexcept nogil
    cdef int _get_history_offset(self) noexcept nogil
    cdef int _get_continuation_offset(self) noexcept nogil
