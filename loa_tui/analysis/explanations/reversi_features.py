"""Positional features of Reversi."""

from itertools import takewhile

from loa_tui.analysis.explanations.loa_features import replace_side_to_move
from loa_tui.rules import PASS, MagicDiscType, Move, Position, Side, bitboard
from loa_tui.rules.bitboard import BB_ALL, BB_NOT_FILE_A, BB_NOT_FILE_H, iter_set_bits

CORNERS = bitboard.CORNERS
"""The four corner squares."""
EDGE = bitboard.BB_EDGE
"""Bitboard of the edge squares."""


def dilate_mask(mask: int) -> int:
    """Return the bitboard `mask` with all adjacent squares added."""
    row_dilated_mask = mask | (mask << 1 & BB_NOT_FILE_A) | (mask >> 1 & BB_NOT_FILE_H)
    return (row_dilated_mask | row_dilated_mask << 8 | row_dilated_mask >> 8) & BB_ALL


def compute_empty_square_mask(position: Position) -> int:
    """Return the bitboard of the empty squares in `position`."""
    return ~(position.black | position.white) & BB_ALL


def count_playable_squares(position: Position) -> int:
    """Return the number of squares on which the side to move can play."""
    return len(get_playable_squares(position))


def count_frontier_discs(position: Position, side: Side) -> int:
    """Return the number of `side`'s discs that are adjacent to an empty square."""
    return (position.get_pieces(side) & dilate_mask(compute_empty_square_mask(position))).bit_count()


def count_flip_directions(position: Position, move: Move) -> int:
    return (position.compute_captured_mask(move) & dilate_mask(1 << move.to_square)).bit_count()


def count_empty_squares_next_to_flips(position: Position, move: Move) -> int:
    """Return the number of empty squares adjacent to the discs that `move` flips."""
    return (
        dilate_mask(position.compute_captured_mask(move)) & compute_empty_square_mask(position.play_unchecked(move))
    ).bit_count()


def compute_empty_region_mask(position: Position, square: int) -> int:
    """Return the bitboard of the connected empty region that contains `square`."""
    region_mask = 1 << square
    while (dilated_mask := dilate_mask(region_mask) & compute_empty_square_mask(position)) != region_mask:
        region_mask = dilated_mask
    return region_mask


def count_edge_flips(position: Position, move: Move) -> int:
    """Return the number of edge discs that `move` flips."""
    return (position.compute_captured_mask(move) & EDGE).bit_count()


def compute_magic_flip_mask(position: Position, move: Move) -> int:
    """Return a bitboard of discs that `move` flips in `position`, but an ordinary disc on its square would not."""
    return position.compute_captured_mask(move) & ~position.compute_captured_mask(
        move._replace(magic=MagicDiscType.NONE)
    )


def is_corner_flip_by_magic_disc(position: Position, move: Move) -> bool:
    """Return whether `move` flips a corner disc that an ordinary disc on the same square would not flip."""
    return not CORNERS.isdisjoint(iter_set_bits(compute_magic_flip_mask(position, move)))


def compute_final_disc_margin(position: Position, side: Side) -> int:
    """Return the disc count of `side` minus the opponent's disc count in the terminal `position`.

    Empty squares are added to the winner's count.
    """
    disc_count, opponent_disc_count = (
        position.get_pieces(side).bit_count(),
        position.get_pieces(side.opponent).bit_count(),
    )
    if disc_count == opponent_disc_count:
        return 0
    return 64 - 2 * opponent_disc_count if disc_count > opponent_disc_count else 2 * disc_count - 64


def get_playable_squares(position: Position) -> set[int]:
    """Return the squares on which the side to move can play."""
    return {move.to_square for move in position.legal_moves() if move != PASS}


def find_corners_playable_after_any_reply(position: Position, move: Move) -> set[int]:
    """Return the corners that the mover can take after every reply to `move`."""
    position_after = position.play_unchecked(move)
    corners = set(CORNERS) if position_after.legal_moves() else set()
    for reply in position_after.legal_moves():
        if not (corners := corners & get_playable_squares(position_after.play_unchecked(reply))):
            break
    return corners


def find_newly_playable_squares(position: Position, move: Move) -> set[int]:
    """Return the squares that the opponent can play on after `move`, but could not play on in `position`."""
    return get_playable_squares(position.play_unchecked(move)) - get_playable_squares(
        replace_side_to_move(position, position.turn.opponent)
    )


def format_corner_name(corner: int) -> str:
    """Return a name such as "the top left corner" for the square `corner`.

    Coordinates such as "a1" are avoided because a reader would mistake them for a move.
    """
    return f"the {'top' if corner < 8 else 'bottom'} {'right' if corner % 8 else 'left'} corner"


def compute_empty_corner_neighbour_mask(position: Position) -> int:
    """Return the bitboard of the squares adjacent to an empty corner."""
    corners = sum(1 << corner for corner in CORNERS) & compute_empty_square_mask(position)
    return dilate_mask(corners) & ~corners


def count_moves_not_adjacent_to_empty_corner(position: Position) -> int:
    """Return the number of playable squares that are not adjacent to an empty corner."""
    return sum(
        not compute_empty_corner_neighbour_mask(position) >> square & 1 for square in get_playable_squares(position)
    )


def find_stable_edge_squares(position: Position, side: Side) -> set[int]:
    """Return the squares of `side`'s discs that form an unbroken run along an edge from a corner.

    No ordinary move can flip these discs, although a magic disc can.
    """
    stable_squares = set[int]()
    for corner in CORNERS:
        for direction in (1 if corner % 8 == 0 else -1, 8 if corner < 8 else -8):
            edge = (corner + step * direction for step in range(8))
            stable_squares.update(takewhile(lambda square: position.get_side_at(square) is side, edge))
    return stable_squares


def count_stable_discs_gained(position: Position, move: Move) -> int:
    """Return the number of stable (unflippable) edge discs that the mover gains by playing `move` in `position`."""
    return len(
        find_stable_edge_squares(position.play_unchecked(move), position.turn)
        - find_stable_edge_squares(position, position.turn)
    )


def has_magic_discs_left(position: Position) -> bool:
    """Return whether either side has an unplayed magic disc in `position`. A magic disc can flip otherwise stable
    discs.
    """
    return any(map(position.count_magic_discs, Side))
