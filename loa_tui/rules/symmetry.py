"""The eight board symmetries (rotations and reflections), under which the rules are invariant."""

from dataclasses import replace
from typing import NamedTuple

from loa_tui.rules.bitboard import iter_set_bits
from loa_tui.rules.history import History
from loa_tui.rules.position import NO_SQUARE, MagicDiscType, Move, Position

_TRANSPOSED = [square % 8 * 8 + square // 8 for square in range(64)]
SYMMETRIES = [[square ^ flip for square in order] for order in (range(64), _TRANSPOSED) for flip in (0, 7, 56, 63)]
"""The eight symmetries, each as a table from a square to its image."""
type PiecePlacement = tuple[str, int, int]
"""A key that ignores colours and rule options: the family, the mover's bitboard and the opponent's bitboard."""
type Symmetry = list[int]
"""An element of `SYMMETRIES`."""
_MIRRORED_ROWS = bytes(int(f"{row:08b}"[::-1], 2) for row in range(256))
# Delta swaps that transpose a bitboard: blocks of 4x4, then 2x2, then single squares.
_BLOCK_SWAPS = ((28, 0x0F0F0F0F00000000), (14, 0x3333000033330000), (7, 0x5500550055005500))
_TRANSPOSED_MAGIC = {
    MagicDiscType.NONE: MagicDiscType.NONE,
    MagicDiscType.ROW: MagicDiscType.COLUMN,
    MagicDiscType.COLUMN: MagicDiscType.ROW,
}


class CanonicalPosition(NamedTuple):
    """A position normalized so that all its rotated, reflected and colour-swapped copies are equal.

    `own` is the bitboard of the side to move, and `enemy` is the opponent's. `own_magic` and `enemy_magic` are their
    counts of unplayed magic discs.
    """

    own: int
    enemy: int
    own_magic: int
    enemy_magic: int


def list_symmetric_bitboards(bitboard: int) -> list[int]:
    """Return the image of `bitboard` under each of `SYMMETRIES`, in the same order."""
    return [*_list_reflections(bitboard), *_list_reflections(_transpose_bitboard(bitboard))]


def _list_reflections(bitboard: int) -> list[int]:
    """Return `bitboard` unchanged, flipped horizontally, flipped vertically, and flipped both ways."""
    rows = bitboard.to_bytes(8, "little")
    mirrored = rows.translate(_MIRRORED_ROWS)
    return [bitboard, int.from_bytes(mirrored, "little"), int.from_bytes(rows, "big"), int.from_bytes(mirrored, "big")]


def _transpose_bitboard(bitboard: int) -> int:
    for shift, mask in _BLOCK_SWAPS:
        delta = mask & (bitboard ^ bitboard << shift)
        bitboard ^= delta | delta >> shift
    return bitboard


def _transform_bitboard(bitboard: int, symmetry: Symmetry) -> int:
    return sum(1 << symmetry[square] for square in iter_set_bits(bitboard))


def invert_symmetry(symmetry: Symmetry) -> Symmetry:
    """Return the inverse permutation of `symmetry`."""
    return sorted(range(64), key=symmetry.__getitem__)


def transform_move(move: Move, symmetry: Symmetry) -> Move:
    """Return `move` transformed by `symmetry`.

    If `symmetry` maps rows to columns, a magic disc that flips a row becomes one that flips a column, and vice versa.
    """
    from_square, to_square = (
        NO_SQUARE if square == NO_SQUARE else symmetry[square] for square in (move.from_square, move.to_square)
    )
    preserves_rows = abs(symmetry[1] - symmetry[0]) == 1
    return Move(from_square, to_square, move.magic if preserves_rows else _TRANSPOSED_MAGIC[move.magic])


def transform_position(position: Position, symmetry: Symmetry) -> Position:
    """Return `position` with both bitboards transformed by `symmetry`."""
    return replace(
        position,
        black=_transform_bitboard(position.black, symmetry),
        white=_transform_bitboard(position.white, symmetry),
    )


def transform_history(history: History, symmetry: Symmetry) -> History:
    """Return `history` with every position and move transformed by `symmetry`."""
    positions = tuple(transform_position(position, symmetry) for position in history.positions)
    return History(positions, tuple(transform_move(move, symmetry) for move in history.moves))


def list_invariant_symmetries(position: Position) -> list[Symmetry]:
    """Return the symmetries that map `position` to itself. The first is the identity."""
    return [symmetry for symmetry in SYMMETRIES if transform_position(position, symmetry) == position]


def compute_symmetric_moves(position: Position, move: Move) -> set[Move]:
    """Return `move` and every move that is equivalent to it by a symmetry of `position`."""
    return {transform_move(move, symmetry) for symmetry in list_invariant_symmetries(position)}


def find_canonical_symmetry(start: Position, moves: tuple[Move, ...]) -> Symmetry:
    """Return the board symmetry that gives the smallest sort key when applied to the position `start` and to `moves`.

    Games that are rotations or reflections of each other become identical after each is transformed by its own
    canonical symmetry.
    """

    def get_sort_key(symmetry: Symmetry) -> tuple[int, int, list[Move]]:
        transformed_moves = [transform_move(move, symmetry) for move in moves]
        return _transform_bitboard(start.black, symmetry), _transform_bitboard(start.white, symmetry), transformed_moves

    return min(SYMMETRIES, key=get_sort_key)


def get_piece_placement(position: Position) -> PiecePlacement:
    """Return a lookup key for `position`: (game family, bitboard of the side to move, bitboard of the opponent)."""
    return position.FAMILY, position.get_pieces(position.turn), position.get_pieces(position.turn.opponent)


def compute_symmetric_placements(position: Position) -> set[PiecePlacement]:
    """Return the `PiecePlacement` of `position` under each of the eight symmetries."""
    family, own, enemy = get_piece_placement(position)
    return {
        (family, *pair) for pair in zip(list_symmetric_bitboards(own), list_symmetric_bitboards(enemy), strict=True)
    }


def canonicalize_position(position: Position) -> tuple[CanonicalPosition, Symmetry]:
    """Return the canonical form of `position`, and the symmetry that maps `position` to it.

    Rotated, reflected and colour-swapped copies have the same canonical form.
    """
    mover, opponent = position.turn, position.turn.opponent
    symmetric_pairs = list(
        zip(
            list_symmetric_bitboards(position.get_pieces(mover)),
            list_symmetric_bitboards(position.get_pieces(opponent)),
            strict=True,
        )
    )
    smallest_pair = min(symmetric_pairs)
    canonical = CanonicalPosition(
        *smallest_pair, position.count_magic_discs(mover) or 0, position.count_magic_discs(opponent) or 0
    )
    return canonical, SYMMETRIES[symmetric_pairs.index(smallest_pair)]


def compute_canonical_position(position: Position) -> CanonicalPosition:
    """Return a lookup key for `position` that is independent of move order, orientation and colours."""
    return canonicalize_position(position)[0]
