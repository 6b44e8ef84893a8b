cimport cython
from loa_tui.engine.kernel.bits cimport ALL, ONE, Bits, popcount, hash_pair
from loa_tui.engine.kernel.board cimport Board, Evaluation
from loa_tui.engine.kernel.limits cimport SearchLimits
from loa_tui.engine.kernel.eval_cache cimport CachedEvaluation
from loa_tui.engine.kernel.constants cimport (
    BOUND_LOWER, BOUND_UPPER, BOUND_EXACT, MAX_MOVES, MAX_PLY, NO_MOVE, ONGOING, PASS, WIN_IN_MAX_PLY, WIN
)
from loa_tui.engine.kernel.corrections cimport CorrectionHistory
from loa_tui.engine.kernel.tt_entry cimport get_bound, get_depth, pack_entry, get_move, get_score
from loa_tui.engine.kernel.move_picker cimport MovePicker
from loa_tui.engine.kernel.transposition cimport TranspositionTable
from loa_tui.engine.kernel.search_params cimport SearchParams

cdef int[257] LOG
cdef int HISTORY_PLIES, LAST_PLY, ASPIRATION_DEPTH, PROBCUT_DEPTH, FUTILITY_DEPTH, HALF_FULL, POLICY_PRUNE_BASE_DEPTH
cdef int PV_EXTRA_MOVES
cdef int CORRECTION_SHIFT, REDUCTION_DEPTH, HALF_PLY, ROUNDING, HISTORY_SHIFT

cdef int adjust_win_score_by_ply(int score, int ply) noexcept nogil
cdef int scale_to_range(Bits bits, int limit) noexcept nogil

@cython.final
cdef class Search:
    cdef readonly Board board
    cdef readonly Evaluation evaluation
    cdef readonly TranspositionTable tt
    cdef SearchParams params
    cdef SearchLimits search_limits
    cdef CachedEvaluation cached_eval
    cdef CorrectionHistory correction_history
    cdef MovePicker move_picker
    cdef int[MAX_PLY] static_eval, cut_node
    cdef Bits[64 + MAX_PLY] keys
    cdef Bits seed
    cdef int noise, first_key_index, excluded_count
    cdef int[MAX_MOVES] excluded
    cdef bint stopped
    cdef readonly int best_move, score, depth

    cpdef bint search_next_depth(self)
    @cython.locals(delta=int, alpha=int, beta=int)
    cdef bint _search_with_aspiration_window(self) noexcept nogil
    @cython.locals(tt_move=int, score=int, is_null_window=bint, tt_entry=Bits, estimate=int)
    cdef int _search_node(self, int depth, int alpha, int beta) noexcept nogil
    @cython.locals(move_limit=int, first_ranked=int, policy_gap=int, max_policy_gap=int, best_score=int, bound=int,
                   reduction=int, score=int,
                   is_null_window=int, improving=int)
    cdef int _search_moves(self, int depth, int alpha, int beta, int tt_move, bint is_threatened) noexcept nogil
    @cython.locals(side=int)
    cdef void _update_correction(self, int error, int bound, int depth) noexcept nogil
    @cython.locals(repetitions=int)
    cdef int _get_terminal_score(self, int ply) noexcept nogil
    @cython.locals(excluded_index=int, index=int)
    cdef int _remove_excluded_moves(self, int move_count) noexcept nogil
    @cython.locals(reduction=int)
    cdef int _get_late_move_reduction(self, int depth, int index, int move, int half_plies, int policy_gap) noexcept nogil
    cdef int _try_futility_pruning(self, int depth, int beta, int estimate) noexcept nogil
    cdef int _try_probcut(self, int depth, int beta, int estimate) noexcept nogil
    @cython.locals(best_score=int, targets=Bits)
    cdef int _search_quiescence(self, int depth, int alpha, int beta) noexcept nogil
    cdef int _scale_margin(self, int margin) noexcept nogil
    cdef int _evaluate_position(self) noexcept nogil
