from loa_tui.engine.kernel.bits cimport (
    ALL, CORNERS, EDGE, NOT_A, NOT_H, Bits, dilate_mask, get_isolated_squares, popcount
)
from loa_tui.engine.kernel.flips cimport get_legal_mask

cdef int count_anchored_discs(Bits discs) noexcept nogil
cdef int compute_rank_without_score(Bits own, Bits enemy, Bits odd) noexcept nogil
cdef int compute_rank_beside_score(Bits own, Bits enemy) noexcept nogil
