"""Transposition table entry, packed into one word. The compiled build uses tt_entry.pxd instead.

    bits 0-15   score + 0x8000
    bits 16-31  best move + 1
    bits 32-39  search depth
    bits 40-47  BOUND_LOWER, BOUND_UPPER or BOUND_EXACT
    bits 48-55  table generation

The solver stores a lower and an upper bound in the score field, and its confidence level in the bound field.
"""

from loa_tui.engine.kernel.bits import Bits


def pack_entry(move: int, score: int, depth: int, bound: int) -> Bits:
    return bound << 40 | depth << 32 | (move + 1) << 16 | (score + 0x8000)


def get_score(entry: Bits) -> int:
    return (entry & 0xFFFF) - 0x8000


def get_move(entry: Bits) -> int:
    """Return the best move stored in `entry`, or `NO_MOVE` if `entry` is empty."""
    return (entry >> 16 & 0xFFFF) - 1


def get_depth(entry: Bits) -> int:
    return entry >> 32 & 255


def get_bound(entry: Bits) -> int:
    return entry >> 40 & 255


def get_generation(entry: Bits) -> int:
    return entry >> 48 & 255
