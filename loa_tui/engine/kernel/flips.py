"""Functions that compute the bitboards of legal moves and of flipped discs in Reversi.

The compiled build uses the vectorized versions in flips.pxd instead.
"""

from loa_tui.engine.kernel.bits import ALL, NOT_A, NOT_H, Bits, get_msb_index
from loa_tui.engine.kernel.lookup_tables import DOWNWARD, UPWARD


def _get_run_ends(own: Bits, runs: Bits, step: int) -> Bits:
    """Return a bitboard of the squares from which a new disc would enclose opponent discs along one board axis.

    `own` is the bitboard of the mover's discs, and `runs` is the bitboard of the opponent's discs that may be enclosed.
    `step` is the bit shift between adjacent squares on the axis. The result may include occupied squares.
    """
    up, down, ends = own << step & runs, own >> step & runs, 0
    while up or down:
        ends |= up << step | down >> step
        up, down = up << step & runs, down >> step & runs
    return ends


def get_legal_mask(own: Bits, enemy: Bits) -> Bits:
    """Return a bitboard of the legal target squares for the side to move.

    `own` and `enemy` are bitboards of the mover's discs and the opponent's discs.
    """
    inner = enemy & NOT_A & NOT_H
    ends = _get_run_ends(own, inner, 1) | _get_run_ends(own, inner, 7) | _get_run_ends(own, inner, 9)
    return (ends | _get_run_ends(own, enemy, 8)) & ~(own | enemy) & ALL


def get_flips(square: int, own: Bits, enemy: Bits) -> Bits:
    """Return a bitboard of the discs that a move on `square` flips.

    `own` and `enemy` are bitboards of the mover's discs and the opponent's discs.
    """
    flips = 0
    for line in range(4 * square, 4 * square + 4):
        stop = UPWARD[line] & ~enemy
        if stop := stop & -stop & own:
            flips |= (stop - 1) & UPWARD[line]
        stop = 1 << get_msb_index(DOWNWARD[line] & ~enemy | 1) & own & DOWNWARD[line]
        flips |= -(stop << 1) & DOWNWARD[line]
    return flips
