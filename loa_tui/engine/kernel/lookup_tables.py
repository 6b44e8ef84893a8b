"""Initial values of the kernel's C arrays.

This module is not compiled, because Cython cannot initialize an array from `[value] * length`.
"""

import math
from array import array

from loa_tui.rules.bitboard import BB_LINES, RAYS


def build_filled_list(length: int, value: int) -> list[int]:
    return [value] * length


def copy_aligned(values: array[int]) -> memoryview:
    """Return a copy of `values` aligned to a 64-byte cache line, so that no vector load crosses two lines."""
    buffer = array(values.typecode, bytes(len(values) * values.itemsize + 64))
    start = -buffer.buffer_info()[0] % 64 // values.itemsize
    copy = memoryview(buffer)[start : start + len(values)]
    copy[:] = memoryview(values)
    return copy


def _to_mask(squares: tuple[int, ...]) -> int:
    return sum(1 << square for square in squares)


# [square * 4 + line]: the whole line, its part toward h8, and its part toward a1.
LINE = [squares for lines in BB_LINES for squares in lines.values()]
UPWARD = [line & -(2 << index // 4) for index, line in enumerate(LINE)]
DOWNWARD = [line & (1 << index // 4) - 1 for index, line in enumerate(LINE)]

# [square]: the four lines through it, excluding the square itself.
PSEUDO_ATTACKS = [sum(line ^ 1 << square for line in lines.values()) for square, lines in enumerate(BB_LINES)]

# [((square * 4 + line) * 2 + direction) * 9 + distance]: the destination, and the squares before it.
_RAYS = [ray for rays in RAYS for ray_pair in rays.values() for ray in ray_pair]
DESTINATION = [_to_mask(ray[distance - 1 : distance]) for ray in _RAYS for distance in range(9)]
BETWEEN = [_to_mask(ray[: distance - 1]) for ray in _RAYS for distance in range(9)]

# [move]: the row or column that a magic disc flips.
FORCED = [0] * 64 + [lines[line] for line in ("row", "column") for lines in BB_LINES]

# [square]: the adjacent squares.
NEIGHBOURS = [sum(_to_mask(ray[:1]) for ray_pair in rays.values() for ray in ray_pair) for rays in RAYS]

# [square]: its index on a board 15 wide, where the difference of two indexes identifies their offset.
PADDED_INDEX = [square % 8 + 15 * (square // 8) for square in range(64)]

# [square]: its quadrant.
QUADRANT = [0x0F0F0F0F << (square & 4) + (square & 32) for square in range(64)]


def _count_flips_in_direction(index: int, own: int, step: int) -> int:
    ends = (
        distance for distance in range(1, 8) if 0 <= index + step * distance < 8 and own >> index + step * distance & 1
    )
    return next(ends, 1) - 1


# [index * 256 + own]: the flip count on a line whose only empty square is `index`, given the mover's discs.
LAST_FLIPS = [
    _count_flips_in_direction(index, own, 1) + _count_flips_in_direction(index, own, -1)
    for index in range(8)
    for own in range(256)
]
# [square]: its two diagonals.
RISING, FALLING = LINE[2::4], LINE[3::4]

# Four bits read as four digits in base 3.
TERNARY = [int(f"{bits:b}", 3) for bits in range(16)]

# 16 times the natural logarithm.
LOG = [int(16 * math.log(max(value, 1))) for value in range(257)]
