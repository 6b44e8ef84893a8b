cimport cython
from loa_tui.engine.kernel.bits cimport ALL, CORNERS, EMPTY, ONE, Bits, popcount, get_lsb_index, hash_pair
from loa_tui.engine.kernel.limits cimport SearchLimits
from loa_tui.engine.kernel.eval_cache cimport CachedEvaluation
from loa_tui.engine.kernel.constants cimport MAX_CONFIDENCE, DISC, MAX_MOVES, MAX_PLY, NO_MOVE, PASS
from loa_tui.engine.kernel.solver_leaves cimport solve_leaf, get_odd_quadrants, get_stability_bound
from loa_tui.engine.kernel.solver_ranks cimport compute_rank_beside_score, compute_rank_without_score
from loa_tui.engine.kernel.tt_entry cimport get_bound, pack_entry, get_move, get_score
from loa_tui.engine.kernel.flips cimport get_flips, get_legal_mask
from loa_tui.engine.kernel.reversi cimport get_final_score, get_move_flips, has_extra_flips, get_next_magic_disc_reserves
from loa_tui.engine.kernel.transposition cimport TranspositionTable

cdef int MIN_SORT_EMPTIES, MIN_TT_EMPTIES, MIN_PROBCUT_EMPTIES, MIN_ETC_EMPTIES, MIN_EVAL_EMPTIES, MIN_SPLIT_EMPTIES
cdef int LOCAL_TABLE_SLOTS, MAGIC_EXTRA_EMPTIES
cdef int EMPTIES_PER_SORT_PLY, MIN_SHALLOW_EMPTIES, MAX_SHALLOW_DEPTH, SORT_WINDOW_DISCS, ALL_NODE_MARGIN
cdef int MIN_MARGIN, MARGIN_PER_CONFIDENCE
cdef int STATIC_SCORE_WEIGHT, SEARCH_SCORE_WEIGHT
cdef int DISC_WEIGHT_WITH_MAGIC
cdef int TT_MOVE_RANK, TRIED_RANK, DEFERRED_RANK, NO_SCORE

cdef int get_lower_bound(Bits entry) noexcept nogil
cdef int get_upper_bound(Bits entry) noexcept nogil

@cython.final
cdef class Solver:
    cdef CachedEvaluation evaluation
    cdef TranspositionTable tt
    cdef SearchLimits search_limits
    cdef int[::1] moves, ranks
    cdef Bits[::1] flips, local_table
    cdef Bits own, enemy
    cdef int reserves, confidence, min_probcut_empties
    cdef bint is_parallel
    cdef readonly int best_move, score

    @cython.locals(estimate=int, alpha=int)
    cpdef bint solve_root(self, int confidence, SearchLimits search_limits, int lower=*, int upper=*)
    @cython.locals(empty_count=int)
    cdef int _solve_node(self, Bits own, Bits enemy, int reserves, int alpha, int ply) noexcept nogil
    @cython.locals(depth=int, best_score=int, first=int, key=Bits, tt_entry=Bits)
    cdef int _solve_with_move_ordering(self, Bits own, Bits enemy, int reserves, int alpha, int ply) noexcept nogil
    @cython.locals(first=int, depth=int, is_split=bint, is_ranked=bint, has_tt_move=bint, tried_count=int,
                   best_index=int, index=int)
    cdef int _search_moves(
        self, Bits own, Bits enemy, int reserves, int alpha, int ply, int end, Bits key, int best_move
    ) noexcept nogil
    cdef Bits _compute_key(self, Bits own, Bits enemy, int reserves) noexcept nogil
    cdef Bits _probe_entry(self, Bits key, int depth) noexcept nogil
    cdef int _get_tt_cutoff(self, Bits entry, int alpha) noexcept nogil
    @cython.locals(confidence=int, lower=int, upper=int)
    cdef void _store_result(self, Bits key, int move, int score, int alpha, int empty_count, int depth) noexcept nogil
    @cython.locals(margin=int, threshold=int, depth=int, high=int, low=int)
    cdef int _try_probcut(self, Bits own, Bits enemy, int reserves, int alpha, int ply) noexcept nogil
    @cython.locals(magic=int)
    cdef int _generate_moves(self, Bits own, Bits enemy, int reserves, Bits squares, int end) noexcept nogil
    cdef int _try_transposition_cutoff(
        self, Bits own, Bits enemy, int reserves, int first, int end, int alpha
    ) noexcept nogil
    @cython.locals(use_eval=bint, rank=int, depth=int, score_weight=int)
    cdef void _rank_moves(
        self, Bits own, Bits enemy, int reserves, int ply, int end, int alpha, int effective_empties
    ) noexcept nogil
    cdef int _run_shallow_search(
        self, Bits own, Bits enemy, int reserves, int depth, int alpha, int beta, int ply
    ) noexcept nogil
