"""Functions that verify the review's explanations of captures and piece placement in Lines of Action."""

import re
from dataclasses import replace

from loa_tui.rules.bitboard import SQUARES_BY_NAME
from tests.support.board_facts import (
    compute_chebyshev_distance,
    compute_connected_group_size,
    compute_edge_distance,
    compute_total_distance_reduction,
    count_groups,
    find_attacked_squares,
    get_coordinates,
    get_empty_squares,
    get_move_destination_squares,
    get_piece_squares_of_side,
    is_capture,
    is_piece_loss_forced,
    is_splitting_capture,
    is_trapped_on_edge,
    list_child_positions,
    list_moves,
    list_safe_captures,
)
from tests.support.claims import register_claim


def parse_square_set(text):
    return {text} if isinstance(text, int) else {SQUARES_BY_NAME[name] for name in re.findall("[a-h][1-8]", text)}


def can_recapture(position, square):
    """Return whether the opponent can capture on `square` after every legal move to `square` in `position`."""
    captures = [move for move in position.legal_moves() if move.to_square == square]
    return all(
        square in get_move_destination_squares(position.play_unchecked(move), position.turn.opponent)
        for move in captures
    )


def find_capture_threats(position, move):
    """Return the captures that the piece moved by `move` could make on its next turn, keyed by target square.

    Captures on edge squares are excluded.
    """
    null_move_position = replace(position.play_unchecked(move), turn=position.turn)
    next_moves = (
        candidate for candidate in null_move_position.legal_moves() if candidate.from_square == move.to_square
    )
    return {
        candidate.to_square: candidate
        for candidate in next_moves
        if is_capture(null_move_position, candidate) and compute_edge_distance(candidate.to_square)
    }


def compute_move_path_and_line_squares(move):
    """Return two sets: the squares that `move` passes over, and all squares of its row, column or diagonal."""
    length = compute_chebyshev_distance(move.from_square, move.to_square)
    (x, y), (target_x, target_y) = get_coordinates(move.from_square), get_coordinates(move.to_square)
    step_x, step_y = (target_x - x) // length, (target_y - y) // length
    coordinates = {step: (x + step * step_x, y + step * step_y) for step in range(-7, 8)}
    line = {step: 8 * row + column for step, (column, row) in coordinates.items() if 0 <= column < 8 and 0 <= row < 8}
    return {line[step] for step in range(1, length)}, set(line.values())


def is_move_distance_illegal(position, move):
    return len(compute_move_path_and_line_squares(move)[1] - get_empty_squares(position)) != compute_chebyshev_distance(
        move.from_square, move.to_square
    )


def is_move_path_blocked(position, move, blocking_side):
    return bool(compute_move_path_and_line_squares(move)[0] & get_piece_squares_of_side(position, blocking_side))


@register_claim("M lets E take a piece with R, which splits I's group. B keeps the group safe from being split")
def verify_conceded_group_split_explanation(entry):
    assert is_splitting_capture(entry.after_move, entry.reply)
    assert not any(is_splitting_capture(entry.after_best, move) for move in entry.after_best.legal_moves())


@register_claim(
    "M (puts the piece where E can take it,|takes a piece, but E takes back) with R. "
    "B (captures safely|goes to a safe square|takes a piece first|goes to a square that another piece guards)"
)
def verify_moved_piece_capture_explanation(entry, phrase, alternative):
    assert is_capture(entry.after_move, entry.reply)
    assert entry.reply.to_square == entry.move.to_square
    assert is_capture(entry.position, entry.move) == phrase.startswith("takes")
    assert "safe" not in alternative or entry.best.to_square not in get_move_destination_squares(
        entry.after_best, entry.opponent
    )
    assert not alternative.startswith(("captures", "takes")) or is_capture(entry.position, entry.best)
    assert not alternative.endswith("guards") or can_recapture(entry.after_best, entry.best.to_square)


@register_claim(
    "M (?:leaves the piece on (@) in danger: E can|exposes the piece on (@): E can now) take it with R. "
    "B (keeps it safe|moves it to safety|takes the attacker first|saves it, by changing how far the attacker must move|"
    "saves it, by standing in the attacker's way|may lose it too, but takes a piece first|"
    "(?:moves it to a guarded square|gets it guarded), so I could take back)"
)
def verify_capturable_piece_explanation(entry, left, exposed, alternative):
    square = entry.reply.to_square
    assert is_capture(entry.after_move, entry.reply)
    assert square == (left if exposed is None else exposed)
    assert entry.position.get_side_at(square) is entry.mover
    assert (square in find_attacked_squares(entry.position, entry.mover)) == (exposed is None)
    stands_on = entry.best.to_square if entry.best.from_square == square else square
    if alternative.startswith("may"):
        assert is_capture(entry.position, entry.best)
        assert not is_capture(entry.position, entry.move)
    elif "guarded" in alternative:
        assert can_recapture(entry.after_best, stands_on)
        assert entry.reply in list_safe_captures(entry.after_move)
    else:
        assert stands_on not in find_attacked_squares(entry.after_best, entry.mover)
    assert not alternative.startswith("moves") or entry.best.from_square == square
    assert not alternative.startswith("gets") or entry.best.from_square != square
    assert not alternative.startswith("takes") or entry.best.to_square == entry.reply.from_square
    assert "changing" not in alternative or is_move_distance_illegal(entry.after_best, entry.reply)
    assert "standing" not in alternative or is_move_path_blocked(entry.after_best, entry.reply, entry.mover)


@register_claim("M leaves the piece on (@) under attack from (@). B (moves it to safety|saves it)")
def verify_ignored_attack_explanation(entry, square, attacker, alternative):
    assert square in find_attacked_squares(entry.position, entry.mover) & find_attacked_squares(
        entry.after_move, entry.mover
    )
    assert any((move.from_square, move.to_square) == (attacker, square) for move in entry.after_move.legal_moves())
    assert (entry.best.from_square == square) == alternative.startswith("moves")
    assert (entry.best.to_square if entry.best.from_square == square else square) not in find_attacked_squares(
        entry.after_best, entry.mover
    )


@register_claim("M lets E attack (.*) with R, and win a piece. B allows no such attack")
def verify_forced_piece_loss_explanation(entry, names):
    assert parse_square_set(names) <= find_attacked_squares(entry.after_reply, entry.mover)
    assert is_piece_loss_forced(entry.after_reply)
    assert not any(map(is_piece_loss_forced, list_child_positions(entry.after_best)))


@register_claim("M lets E play R, which threatens to take the piece on (@). B leaves E no good attack")
def verify_conceded_attack_explanation(entry, square):
    assert square in find_attacked_squares(entry.after_reply, entry.mover) - find_attacked_squares(
        entry.after_move, entry.mover
    )
    assert not any(map(compute_edge_distance, find_attacked_squares(entry.after_best.play(entry.line[1]), entry.mover)))


@register_claim("M takes a stray piece, so E has one fewer to bring in. B leaves that problem to E")
def verify_isolated_piece_capture_explanation(entry):
    biggest = entry.position.list_groups(entry.opponent)[0].bit_count()
    assert is_capture(entry.position, entry.move)
    assert compute_connected_group_size(entry.position, entry.move.to_square) < biggest
    assert (
        not is_capture(entry.position, entry.best)
        or compute_connected_group_size(entry.position, entry.best.to_square) == biggest
    )


@register_claim(
    "M (takes the right piece|goes to the right square), but from the wrong place. "
    "B brings in a piece that was further from the rest"
)
def verify_wrong_origin_square_explanation(entry, phrase):
    assert entry.move.to_square == entry.best.to_square
    assert is_capture(entry.position, entry.move) == phrase.startswith("takes")
    assert compute_total_distance_reduction(entry.position, entry.best) > compute_total_distance_reduction(
        entry.position, entry.move
    )


@register_claim("M misses a strong capture: B splits E's group apart")
def verify_missed_group_split_explanation(entry):
    assert is_splitting_capture(entry.position, entry.best)
    assert not is_splitting_capture(entry.position, entry.move)


@register_claim(
    "M misses a (better )?capture: "
    "B takes a piece(?:( in the middle, where E wants to gather)|, and E cannot take back)"
)
def verify_missed_capture_explanation(entry, better, in_the_middle):
    assert is_capture(entry.position, entry.best)
    assert is_capture(entry.position, entry.move) == bool(better)
    assert (
        compute_edge_distance(entry.best.to_square) >= 2
        if in_the_middle
        else entry.best in list_safe_captures(entry.position)
    )
    assert not better or compute_edge_distance(entry.move.to_square) < compute_edge_distance(entry.best.to_square)


@register_claim("M misses a double attack: B threatens (.*) at once, and E must lose a piece")
def verify_missed_fork_explanation(entry, names):
    assert parse_square_set(names) == find_capture_threats(entry.position, entry.best).keys()
    assert is_piece_loss_forced(entry.after_best)
    assert not is_piece_loss_forced(entry.after_move)


@register_claim(
    "M misses an attack: B threatens to take (@), (which holds E's group together|so E has less time to join up)"
)
def verify_missed_attack_explanation(entry, square, phrase):
    assert not find_capture_threats(entry.position, entry.move)
    assert square in find_capture_threats(entry.position, entry.best)
    assert not phrase.startswith("which") or is_splitting_capture(
        replace(entry.after_best, turn=entry.mover), find_capture_threats(entry.position, entry.best)[square]
    )


@register_claim("M lets E play R, which leaves (@) no move off the edge. B keeps that piece from being shut in")
def verify_conceded_edge_trap_explanation(entry, square):
    assert is_trapped_on_edge(entry.after_reply, square, entry.mover)
    assert not any(is_trapped_on_edge(after, square, entry.mover) for after in list_child_positions(entry.after_best))


@register_claim("M misses a block: B leaves E's piece on (@) no move off the edge")
def verify_missed_edge_trap_explanation(entry, square):
    assert is_trapped_on_edge(entry.after_best, square, entry.opponent)
    assert not is_trapped_on_edge(entry.after_move, square, entry.opponent)


GAIN_PATTERN = (
    "R, which (takes a piece|links E's pieces up|brings a piece into the middle|brings E's pieces closer together)"
)


def verify_reply_benefit_explanation(entry, gain):
    assert entry.reply not in entry.after_best.legal_moves()
    assert entry.after_best.get_side_at(entry.reply.from_square) is entry.opponent
    assert {
        "piece": is_capture(entry.after_move, entry.reply),
        "up": count_groups(entry.after_reply, entry.opponent) < count_groups(entry.after_move, entry.opponent),
        "middle": compute_edge_distance(entry.reply.to_square) >= 2 > compute_edge_distance(entry.reply.from_square),
        "together": compute_total_distance_reduction(entry.after_move, entry.reply) > 0,
    }[gain.split()[-1]]


@register_claim(
    f"M (?:changes how far (@) can move|gets out of the way), so E can play {GAIN_PATTERN}. B does not allow that move"
)
def verify_newly_legal_reply_explanation(entry, piece, gain):
    verify_reply_benefit_explanation(entry, gain)
    assert entry.reply not in list_moves(entry.position, entry.opponent)
    if piece is None:
        assert entry.move.from_square in compute_move_path_and_line_squares(entry.reply)[0]
    else:
        assert piece == entry.reply.from_square
        assert is_move_distance_illegal(entry.position, entry.reply)


@register_claim(
    f"M lets E play {GAIN_PATTERN}. B (stops that, by changing how far the piece must move|blocks its path)"
)
def verify_preventable_reply_explanation(entry, gain, phrase):
    verify_reply_benefit_explanation(entry, gain)
    assert (
        is_move_distance_illegal(entry.after_best, entry.reply)
        if phrase.startswith("stops")
        else is_move_path_blocked(entry.after_best, entry.reply, entry.mover)
    )


@register_claim("M lets E have a good square in the middle, with R. B gets there first")
def verify_conceded_centre_square_explanation(entry):
    assert entry.reply.to_square == entry.best.to_square
    assert compute_edge_distance(entry.best.to_square) >= 2
    assert entry.best.to_square not in get_move_destination_squares(entry.after_best, entry.opponent)


@register_claim("M breaks up a group, so I now has # groups to join. B leaves only #")
def verify_own_group_split_explanation(entry, after, alternative):
    assert (
        count_groups(entry.after_move, entry.mover)
        == after
        > count_groups(entry.position, entry.mover)
        >= alternative
        == count_groups(entry.after_best, entry.mover)
    )


@register_claim("M misses a link: B leaves I only # groups to join, not #")
def verify_missed_group_merge_explanation(entry, alternative, after):
    assert (
        count_groups(entry.after_move, entry.mover)
        == after
        > alternative
        == count_groups(entry.after_best, entry.mover)
        < count_groups(entry.position, entry.mover)
    )


@register_claim("M moves a piece further from the others, which makes joining harder. B brings one closer")
def verify_move_away_from_group_explanation(entry):
    assert (
        compute_total_distance_reduction(entry.position, entry.move)
        < 0
        < compute_total_distance_reduction(entry.position, entry.best)
    )


@register_claim(
    "M moves a piece that was already in play, while (@) is left behind on the edge. B brings that piece in"
)
def verify_unmoved_edge_piece_explanation(entry, square):
    assert compute_edge_distance(entry.move.from_square)
    assert not compute_edge_distance(square)
    assert entry.best.from_square == square
    assert compute_edge_distance(entry.best.to_square)
    assert compute_total_distance_reduction(entry.position, entry.best) > 0


@register_claim(
    "M leaves the piece on (@) where it is, and joining needs every piece. B brings it closer to the others"
)
def verify_missed_move_towards_group_explanation(entry, square):
    assert entry.move.from_square != square == entry.best.from_square
    assert compute_total_distance_reduction(entry.position, entry.best) > max(
        compute_total_distance_reduction(entry.position, entry.move), 0
    )


@register_claim(
    "M leaves the piece (on|near) the edge. B brings a piece into the middle, where pieces join most easily"
)
def verify_missed_centre_move_explanation(entry, location):
    assert compute_edge_distance(entry.move.to_square) == ("on", "near").index(location)
    assert compute_edge_distance(entry.best.to_square) >= 2
    assert compute_edge_distance(entry.best.to_square) > compute_edge_distance(entry.best.from_square)


@register_claim("M leaves the piece on the edge, where it is easily shut in. B brings a piece off the edge")
def verify_move_ending_on_edge_explanation(entry):
    assert (
        compute_edge_distance(entry.move.to_square)
        == compute_edge_distance(entry.best.from_square)
        == 0
        < compute_edge_distance(entry.best.to_square)
    )


@register_claim(
    "M moves a piece out of the middle, where pieces join most easily. B (stays there|moves another piece instead)"
)
def verify_move_out_of_centre_explanation(entry, phrase):
    assert compute_edge_distance(entry.move.from_square) >= 2 > compute_edge_distance(entry.move.to_square)
    assert not compute_edge_distance(entry.best.from_square) >= 2 > compute_edge_distance(entry.best.to_square)
    assert (entry.best.from_square == entry.move.from_square) == phrase.startswith("stays")
