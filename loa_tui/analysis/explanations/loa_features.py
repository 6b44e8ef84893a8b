"""Positional features of Lines of Action."""

from dataclasses import replace

from loa_tui.rules import PASS, Move, Position, Side
from loa_tui.rules.bitboard import BB_LINES, RAYS, SQUARE_NAMES, iter_set_bits

MIN_CENTRE_EDGE_DISTANCE = 2
"""Minimum `compute_edge_distance` of the 16 central squares."""


def replace_side_to_move(position: Position, side: Side) -> Position:
    """Return a copy of `position` with `side` to move. The copy's legal moves show what `side` threatens."""
    return replace(position, turn=side)


def is_capture(position: Position, move: Move) -> bool:
    return move != PASS and position.get_side_at(move.to_square) is not None


def find_attacked_squares(position: Position, side: Side) -> set[int]:
    """Return the squares of `side`'s pieces in `position` that the opponent could capture on the opponent's turn."""
    attacker = replace_side_to_move(position, side.opponent)
    return {move.to_square for move in attacker.legal_moves() if is_capture(attacker, move)}


def find_attacking_move(position: Position, square: int) -> Move:
    """Return a move that captures the piece on `square` in `position`. Such a move must exist."""
    victim = position.get_side_at(square)
    attacker = position if victim is None else replace_side_to_move(position, victim.opponent)
    return next(move for move in attacker.legal_moves() if move.to_square == square)


def find_attacked_non_edge_squares(position: Position, side: Side) -> set[int]:
    """Return the non-edge squares of `side`'s pieces that the opponent attacks in `position`.

    Edge pieces are excluded because losing an edge piece is rarely a disadvantage.
    """
    return set(filter(compute_edge_distance, find_attacked_squares(position, side)))


def is_safe_non_edge_capture(position: Position, move: Move) -> bool:
    """Return whether `move` captures a non-edge piece in `position` and the opponent cannot recapture."""
    if not (is_capture(position, move) and compute_edge_distance(move.to_square)):
        return False
    return move.to_square not in find_attacked_squares(position.play_unchecked(move), position.turn)


def can_force_material_gain_after_move(position: Position, move: Move) -> bool:
    """Return whether, after `move` and any reply, the mover can capture a non-edge piece without being recaptured."""
    position_after = position.play_unchecked(move)
    reply_positions = (position_after.play_unchecked(reply) for reply in position_after.legal_moves())
    return not position_after.get_outcome() and all(
        any(is_safe_non_edge_capture(reply_position, next_move) for next_move in reply_position.legal_moves())
        for reply_position in reply_positions
    )


def is_group_splitting_capture(position: Position, move: Move) -> bool:
    """Return whether `move` in `position` is a capture that splits a connected group of the opponent's pieces."""
    opponent = position.turn.opponent
    return is_capture(position, move) and count_groups(position.play_unchecked(move), opponent) > count_groups(
        position, opponent
    )


def count_groups(position: Position, side: Side) -> int:
    return len(position.list_groups(side))


def compute_edge_distance(square: int) -> int:
    """Return the distance from `square` to the edge: 0 on the edge, up to 3 for the four central squares."""
    row, column = divmod(square, 8)
    return min(row, column, 7 - row, 7 - column)


def compute_mean_distance_reduction(position: Position, move: Move) -> float:
    """Return how much closer `move` brings the moved piece to the same side's other pieces in `position`.

    The result is the decrease in the mean Chebyshev distance to those pieces, in squares.
    """
    other_squares = [
        square for square in iter_set_bits(position.get_pieces(position.turn)) if square != move.from_square
    ]
    return sum(
        _compute_chebyshev_distance(move.from_square, square) - _compute_chebyshev_distance(move.to_square, square)
        for square in other_squares
    ) / len(other_squares)


def _compute_chebyshev_distance(first_square: int, second_square: int) -> int:
    return max(abs(first_square % 8 - second_square % 8), abs(first_square // 8 - second_square // 8))


def find_trapped_edge_squares(position: Position, side: Side) -> set[int]:
    """Return the squares of `side`'s edge pieces in `position` that have no move off the edge.

    Pieces in the largest connected group of `side` are excluded.
    """
    if position.get_outcome():
        return set()
    mobile_squares = {
        move.from_square
        for move in replace_side_to_move(position, side).legal_moves()
        if move != PASS and compute_edge_distance(move.to_square)
    }
    outside_mask = position.get_pieces(side) & ~position.list_groups(side)[0]
    return {
        square
        for square in iter_set_bits(outside_mask)
        if not compute_edge_distance(square) and square not in mobile_squares
    }


def get_board_line_key(move: Move) -> str:
    """Return the key in `LINES` of the row, column or diagonal that `move` follows."""
    return next(line for line, rays in RAYS[move.from_square].items() if any(move.to_square in ray for ray in rays))


def count_line_pieces(position: Position, move: Move) -> int:
    """Return the number of pieces in `position` on the row, column or diagonal that `move` follows."""
    return position.count_line_pieces(move.from_square)[get_board_line_key(move)]


def format_board_line_name(move: Move) -> str:
    """Return the name of the line that `move` follows, such as "row 4", "column c" or "the diagonal a2-g8"."""
    line, name = get_board_line_key(move), SQUARE_NAMES[move.from_square]
    if line in ("row", "column"):
        return f"row {name[1]}" if line == "row" else f"column {name[0]}"
    first, *_, last = sorted(SQUARE_NAMES[square] for square in iter_set_bits(BB_LINES[move.from_square][line]))
    return f"the diagonal {first}-{last}"
