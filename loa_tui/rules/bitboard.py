"""Sides, squares and bitboards. A square is an index from 0 (a1) to 63 (h8), and a bitboard has one bit per square."""

from collections.abc import Iterator
from enum import IntEnum

from loa_tui.text import join_words

FILE_NAMES = "abcdefgh"
SQUARE_NAMES = tuple(f"{column}{row}" for row in range(1, 9) for column in FILE_NAMES)
SQUARES_BY_NAME = {name: square for square, name in enumerate(SQUARE_NAMES)}
BB_ALL = (1 << 64) - 1
BB_EDGE = 0xFF818181818181FF
CORNERS = frozenset((0, 7, 56, 63))
BB_NOT_FILE_A = 0xFEFEFEFEFEFEFEFE
BB_NOT_FILE_H = 0x7F7F7F7F7F7F7F7F

LINE_DELTAS = {"row": (1, 0), "column": (0, 1), "rising": (1, 1), "falling": (1, -1)}
"""The (file, rank) delta of one step along each of the four lines through a square."""


class Side(IntEnum):
    """A player's colour. Black moves first."""

    BLACK = 0
    WHITE = 1

    @property
    def opponent(self) -> Side:
        return BLACK if self else WHITE

    @property
    def display_name(self) -> str:
        """The capitalized name: "Black" or "White"."""
        return "White" if self else "Black"


BLACK, WHITE = Side


def iter_set_bits(bitboard: int) -> Iterator[int]:
    """Yield the index of each set bit in `bitboard`, in ascending order."""
    while bitboard:
        yield (bitboard & -bitboard).bit_length() - 1
        bitboard &= bitboard - 1


def format_squares(bitboard: int) -> str:
    """Return the sorted square names in `bitboard` as a phrase, such as "a1, b2 and c3"."""
    return join_words(sorted(SQUARE_NAMES[square] for square in iter_set_bits(bitboard)))


def build_ray(square: int, file_delta: int, rank_delta: int) -> tuple[int, ...]:
    """Return the squares from `square` (exclusive) to the edge, in steps of (`file_delta`, `rank_delta`)."""
    column, row = square % 8, square // 8
    coordinates = ((column + file_delta * distance, row + rank_delta * distance) for distance in range(1, 8))
    return tuple(y * 8 + x for x, y in coordinates if 0 <= x < 8 and 0 <= y < 8)


RAYS = tuple(
    {line: (build_ray(s, x, y), build_ray(s, -x, -y)) for line, (x, y) in LINE_DELTAS.items()} for s in range(64)
)
"""`RAYS[square][line]` is the pair of opposite rays from `square` along `line`, each nearest square first."""
BB_LINES = tuple(
    {line: sum(1 << s for s in (square, *ahead, *behind)) for line, (ahead, behind) in rays.items()}
    for square, rays in enumerate(RAYS)
)
"""`BB_LINES[square][line]` is the bitboard of the whole `line` through `square`."""
