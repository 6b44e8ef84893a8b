"""Slow reference implementations of board features, built only on the rules, for checking explanations."""

import re
from dataclasses import replace
from functools import cache

from loa_tui.rules import PASS, MagicDiscType
from loa_tui.rules.bitboard import SQUARE_NAMES, SQUARES_BY_NAME

CORNERS = {0, 7, 56, 63}


def replay_moves(position, moves):
    for move in moves:
        position = position.play(move)
    return position


def get_coordinates(square):
    return square % 8, square // 8


def compute_chebyshev_distance(first, second):
    return max(abs(a - b) for a, b in zip(get_coordinates(first), get_coordinates(second), strict=True))


def compute_edge_distance(square):
    return min(*get_coordinates(square), *(7 - coordinate for coordinate in get_coordinates(square)))


def get_piece_squares_of_side(position, side):
    return {square for square in range(64) if position.get_side_at(square) is side}


def list_moves(position, side):
    return [move for move in replace(position, turn=side).legal_moves() if move != PASS]


def get_move_destination_squares(position, side):
    return {move.to_square for move in list_moves(position, side)}


def count_groups(position, side):
    return len(position.list_groups(side))


def compute_connected_group_size(position, square):
    return next(
        group.bit_count() for group in position.list_groups(position.get_side_at(square)) if group >> square & 1
    )


def is_capture(position, move):
    return move != PASS and position.get_side_at(move.to_square) is position.turn.opponent


def is_splitting_capture(position, move):
    opponent = position.turn.opponent
    return is_capture(position, move) and count_groups(position.play_unchecked(move), opponent) > count_groups(
        position, opponent
    )


def compute_total_distance_reduction(position, move):
    others = get_piece_squares_of_side(position, position.turn) - {move.from_square}
    return sum(
        compute_chebyshev_distance(move.from_square, other) - compute_chebyshev_distance(move.to_square, other)
        for other in others
    )


def is_trapped_on_edge(position, square, side):
    if position.get_outcome() or position.get_side_at(square) is not side or compute_edge_distance(square):
        return False
    is_outside_largest_group = not position.list_groups(side)[0] >> square & 1
    return is_outside_largest_group and not any(
        move.from_square == square and compute_edge_distance(move.to_square) for move in list_moves(position, side)
    )


def parse_board_line(position, name):
    if match := re.fullmatch(r"the diagonal (..)-(..)", name):
        ends = SQUARES_BY_NAME[match[1]], SQUARES_BY_NAME[match[2]]
        length = compute_chebyshev_distance(*ends)
        line = {ends[0] + step * (ends[1] - ends[0]) // length for step in range(length + 1)}
    else:
        line = {square for square in range(64) if name[-1] in SQUARE_NAMES[square]}
    return line, sum(position.get_side_at(square) is not None for square in line)


@cache
def can_win_within_moves(position, move_count):
    """Return whether the side to move can force a win within `move_count` of its own moves."""
    children = [position.play_unchecked(move) for move in position.legal_moves()]
    if any((outcome := child.get_outcome()) and outcome.winner is position.turn for child in children):
        return True
    return move_count > 1 and any(
        not child.get_outcome() and is_loss_forced_within_moves(child, move_count - 1) for child in children
    )


def is_loss_forced_within_moves(position, move_count):
    """Return whether the side to move has lost, or loses by force within `move_count` of the opponent's moves."""
    if outcome := position.get_outcome():
        return outcome.winner is position.turn.opponent
    return move_count > 0 and all(
        is_win_forced_within_moves(position.play_unchecked(move), move_count) for move in position.legal_moves()
    )


def is_win_forced_within_moves(position, move_count):
    outcome = position.get_outcome()
    return outcome.winner is position.turn if outcome else can_win_within_moves(position, move_count)


def is_won_by_side(position, side):
    return bool(position.get_outcome()) and position.get_outcome().winner is side


def compute_final_disc_margin(position, side):
    outcome = position.get_outcome()
    return position.compute_score(side, outcome, 0).points - position.compute_score(side.opponent, outcome, 0).points


@cache
def solve_position(position):
    if position.get_outcome():
        return compute_final_disc_margin(position, position.turn)
    return max(-solve_position(position.play_unchecked(move)) for move in position.legal_moves())


def get_empty_squares(position):
    return get_piece_squares_of_side(position, None)


def count_frontier_discs(position, side):
    empty_squares = get_empty_squares(position)
    return sum(
        any(compute_chebyshev_distance(disc, empty_square) == 1 for empty_square in empty_squares)
        for disc in get_piece_squares_of_side(position, side)
    )


def get_flipped_squares(position, move):
    return get_piece_squares_of_side(position, position.turn.opponent) - get_piece_squares_of_side(
        position.play_unchecked(move), position.turn.opponent
    )


def find_extra_magic_disc_flips(position, move):
    return get_flipped_squares(position, move) - get_flipped_squares(position, move._replace(magic=MagicDiscType.NONE))


def list_played_squares(position, line, side):
    """Return the squares on which `side` plays in the move sequence `line`, which starts from `position`."""
    sides = (position.turn if ply % 2 == 0 else position.turn.opponent for ply in range(len(line)))
    return [move.to_square for move, mover in zip(line, sides, strict=True) if mover is side and move != PASS]


def find_attacked_squares(position, side):
    """Return the squares of the pieces of `side` in `position` that the opponent could capture."""
    return get_move_destination_squares(position, side.opponent) & get_piece_squares_of_side(position, side)


def list_safe_captures(position):
    """Return the captures on non-edge squares after which the opponent can't recapture."""
    captures = (
        move for move in position.legal_moves() if is_capture(position, move) and compute_edge_distance(move.to_square)
    )
    return [
        move
        for move in captures
        if move.to_square not in get_move_destination_squares(position.play_unchecked(move), position.turn.opponent)
    ]


def list_child_positions(position):
    return [position.play_unchecked(move) for move in position.legal_moves()]


def is_piece_loss_forced(position):
    """Return whether every move in `position` lets the opponent capture a non-edge piece with no recapture possible."""
    return not position.get_outcome() and all(map(list_safe_captures, list_child_positions(position)))


def is_corner_loss_forced(position, corner):
    """Return whether every move in `position` allows the opponent to take `corner`."""
    children = list_child_positions(position)
    return bool(children) and all(
        corner in get_move_destination_squares(child, position.turn.opponent) for child in children
    )


def is_adjacent_to_empty_corner(position, square):
    return any(compute_chebyshev_distance(corner, square) == 1 for corner in CORNERS & get_empty_squares(position))


def find_stable_edge_discs(position, side):
    """Return the edge squares that are connected to a corner by a contiguous line of `side`'s discs in `position`.

    The line includes both the square and the corner.
    """
    side_squares = get_piece_squares_of_side(position, side)

    def is_connected_by_edge(corner, square):
        between = {
            candidate
            for candidate in range(64)
            if not compute_edge_distance(candidate)
            and compute_chebyshev_distance(corner, candidate) + compute_chebyshev_distance(candidate, square)
            == compute_chebyshev_distance(corner, square)
        }
        return (
            any(a == b for a, b in zip(get_coordinates(corner), get_coordinates(square), strict=True))
            and between <= side_squares
        )

    return {
        square
        for square in side_squares
        if not compute_edge_distance(square) and any(is_connected_by_edge(corner, square) for corner in CORNERS)
    }


def count_new_stable_discs(position, move):
    return len(
        find_stable_edge_discs(position.play_unchecked(move), position.turn)
        - find_stable_edge_discs(position, position.turn)
    )


def count_edge_flips(position, move):
    return sum(not compute_edge_distance(square) for square in get_flipped_squares(position, move))
