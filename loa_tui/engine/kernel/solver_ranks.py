"""Move-ordering heuristics of the endgame solver, which favour moves that are likely to cause a cheap cutoff.

Each function takes the bitboards after the move: `own` for the mover, and `enemy` for the side that replies. The
weights were fitted to minimize the solver's node count in self-play endgames.
"""

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython

if not cython.compiled:
    from loa_tui.engine.kernel.bits import (
        ALL,
        CORNERS,
        EDGE,
        NOT_A,
        NOT_H,
        Bits,
        dilate_mask,
        get_isolated_squares,
        popcount,
    )
    from loa_tui.engine.kernel.flips import get_legal_mask


def count_anchored_discs(discs: Bits) -> int:
    """Return the number of `discs` in unbroken runs along an edge from a corner, at most three squares from it."""
    row_discs = discs & EDGE & NOT_A & NOT_H
    column_discs = discs & ~(NOT_A & NOT_H)
    anchored = discs & CORNERS
    for _ in range(3):
        anchored |= (anchored << 1 | anchored >> 1) & row_discs | (anchored << 8 | anchored >> 8) & column_discs
    return popcount(anchored)


def compute_rank_without_score(own: Bits, enemy: Bits, odd: Bits) -> int:
    """Return a move's ordering score. `odd` has the squares that were empty in odd quadrants before the move."""
    empty = ~(own | enemy) & ALL
    replies = get_legal_mask(enemy, own)
    reply_count = popcount(replies)
    return (
        54 * count_anchored_discs(own)
        + 14 * popcount(own & odd)
        - (160 + 13 * reply_count) * reply_count
        - 70 * popcount(replies & EDGE)
        - 135 * popcount(replies & CORNERS)
        - 112 * popcount(replies & get_isolated_squares(empty))
        - 36 * popcount(dilate_mask(own) & empty)
        - 29 * popcount(own)
    )


def compute_rank_beside_score(own: Bits, enemy: Bits) -> int:
    """Return the part of a move's ordering score that is added to the weighted score of a shallow search."""
    reply_count = popcount(get_legal_mask(enemy, own))
    return (
        75 * count_anchored_discs(own)
        + 78 * popcount(own & EDGE)
        - (184 + 22 * reply_count) * reply_count
        - 131 * popcount(dilate_mask(own) & ~(own | enemy))
        - 61 * popcount(own)
    )
