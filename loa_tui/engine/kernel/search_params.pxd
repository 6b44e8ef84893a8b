cdef class SearchParams:
    cdef int aspiration_window, futility_margin, probcut_margin, probcut_slope, margin_growth, lmr_scale
    cdef int lmr_first_move, lmr_policy_weight, lmr_cut_node
    cdef int lmp_base, policy_prune_margin, history_weight, continuation_weight, eval_sort_depth, correction_weight
    cdef int correction_limit, qsearch_depth, threat_extension
    cdef bint detect_repetitions
