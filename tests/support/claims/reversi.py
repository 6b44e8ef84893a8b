"""Functions that verify the review's explanations of corners, edges, magic discs and mobility in Reversi."""

from loa_tui.rules import PASS, Side
from tests.support.board_facts import (
    CORNERS,
    compute_chebyshev_distance,
    compute_edge_distance,
    count_edge_flips,
    count_frontier_discs,
    count_new_stable_discs,
    find_extra_magic_disc_flips,
    find_stable_edge_discs,
    get_coordinates,
    get_empty_squares,
    get_flipped_squares,
    get_move_destination_squares,
    get_piece_squares_of_side,
    is_adjacent_to_empty_corner,
    is_corner_loss_forced,
    list_child_positions,
)
from tests.support.claims import register_claim

CORNER_PATTERN = "the (top|bottom) (left|right) corner"
TAKES_FIRST = "takes that square first"


def parse_corner_square(row, column):
    return 56 * (row == "bottom") + 7 * (column == "right")


def assert_phrase_matches_best_move_square(entry, phrase):
    assert (entry.best.to_square == entry.reply.to_square) == (phrase == TAKES_FIRST)


def are_magic_discs_exhausted(position):
    return not any(map(position.count_magic_discs, Side))


@register_claim(
    "M (lets E|ignores E's threat to) take the corner (@), the safest square there is. "
    "B (takes it first|keeps E out of it)"
)
def verify_conceded_corner_explanation(entry, allows, corner, phrase):
    assert (corner in get_move_destination_squares(entry.position, entry.opponent)) == allows.startswith("ignores")
    assert corner in CORNERS & get_move_destination_squares(entry.after_move, entry.opponent)
    assert corner == entry.reply.to_square
    assert corner not in get_move_destination_squares(entry.after_best, entry.opponent)
    assert (entry.best.to_square == corner) == phrase.startswith("takes")


@register_claim(
    f"M is next to {CORNER_PATTERN}, and after R E cannot be kept out of it. "
    f"B (keeps that corner safe for now|{TAKES_FIRST})"
)
def verify_corner_loss_after_adjacent_move_explanation(entry, row, column, phrase):
    assert compute_chebyshev_distance(parse_corner_square(row, column), entry.move.to_square) == 1
    verify_forced_corner_loss_explanation(entry, row, column, phrase)


@register_claim(
    f"M lets E play R, and then take {CORNER_PATTERN} by force. B (keeps that corner safe for now|{TAKES_FIRST})"
)
def verify_forced_corner_loss_explanation(entry, row, column, phrase):
    corner = parse_corner_square(row, column)
    assert is_corner_loss_forced(entry.after_reply, corner)
    assert corner not in get_move_destination_squares(entry.after_best, entry.opponent)
    assert not any(is_corner_loss_forced(after, corner) for after in list_child_positions(entry.after_best))
    assert_phrase_matches_best_move_square(entry, phrase)


@register_claim("M that could have waited, since E cannot stop it. B saves that good move for when moves run short")
def verify_premature_corner_move_explanation(entry):
    assert entry.move.to_square in CORNERS
    assert is_corner_loss_forced(entry.after_best, entry.move.to_square)


@register_claim("M there was no hurry, since E cannot play there. B saves that good move for when moves run short")
def verify_uncontested_corner_move_explanation(entry):
    assert entry.move.to_square in CORNERS - get_move_destination_squares(entry.after_best, entry.opponent)
    assert entry.move.to_square in get_move_destination_squares(entry.after_best.play(entry.line[1]), entry.mover)


@register_claim("M misses a corner: B takes one of the safest squares there are")
def verify_missed_corner_move_explanation(entry):
    assert entry.best.to_square in CORNERS
    assert entry.move.to_square not in CORNERS


@register_claim(f"M misses a corner: B makes sure of {CORNER_PATTERN} on the next move, whatever E does")
def verify_missed_forced_corner_explanation(entry, row, column):
    assert is_corner_loss_forced(entry.after_best, parse_corner_square(row, column))
    assert not any(is_corner_loss_forced(entry.after_move, corner) for corner in CORNERS)


@register_claim("M is next to an empty corner, and can give E a way into it later. B avoids those risky squares")
def verify_move_next_to_corner_explanation(entry):
    assert is_adjacent_to_empty_corner(entry.position, entry.move.to_square)
    assert not is_adjacent_to_empty_corner(entry.position, entry.best.to_square)


@register_claim(
    f"M lets E play R, and gain # edge discs that can never be flipped back. "
    f"B (does not give so many away|{TAKES_FIRST})"
)
def verify_conceded_stable_discs_explanation(entry, count, phrase):
    assert are_magic_discs_exhausted(entry.position)
    assert count_new_stable_discs(entry.after_move, entry.reply) == count
    assert all(count_new_stable_discs(entry.after_best, move) < count for move in entry.after_best.legal_moves())
    assert_phrase_matches_best_move_square(entry, phrase)


@register_claim("M misses safe discs: B gains # on the edge beside a corner, where they can never be flipped")
def verify_missed_stable_discs_explanation(entry, count):
    assert are_magic_discs_exhausted(entry.position)
    assert (
        count_new_stable_discs(entry.position, entry.best) == count > count_new_stable_discs(entry.position, entry.move)
    )


@register_claim(
    "M puts a disc on the edge where E can flip it from a corner, and keep it for good. B does not give that disc away"
)
def verify_permanently_flipped_disc_explanation(entry):
    assert are_magic_discs_exhausted(entry.position)
    assert any(
        entry.move.to_square in find_stable_edge_discs(after, entry.opponent)
        for after in list_child_positions(entry.after_move)
    )
    assert not any(
        entry.best.to_square in find_stable_edge_discs(after, entry.opponent)
        for after in list_child_positions(entry.after_best)
    )


@register_claim(
    "M lets E flip # discs? on the edge with R, and edges are hard to win back. "
    f"B (puts fewer at risk|puts none at risk|{TAKES_FIRST})"
)
def verify_lost_edge_discs_explanation(entry, count, phrase):
    max_count = max((count_edge_flips(entry.after_best, move) for move in entry.after_best.legal_moves()), default=0)
    assert count_edge_flips(entry.after_move, entry.reply) == count > max_count
    assert not ("none" in phrase and max_count)
    assert_phrase_matches_best_move_square(entry, phrase)


@register_claim("M misses a chance on the edge: B flips # discs? on the edge, where discs are hard to win back")
def verify_missed_edge_discs_explanation(entry, count):
    assert count_edge_flips(entry.position, entry.best) == count > count_edge_flips(entry.position, entry.move) == 0


@register_claim(
    f"M lets E have the edge square R, where a disc is hard to flip. B (keeps E off that square|{TAKES_FIRST})"
)
def verify_conceded_edge_square_explanation(entry, phrase):
    assert not compute_edge_distance(entry.reply.to_square)
    assert entry.reply.to_square not in get_move_destination_squares(entry.after_best, entry.opponent)
    assert_phrase_matches_best_move_square(entry, phrase)


@register_claim("M misses a free turn: B makes E pass, so I moves twice")
def verify_missed_forced_pass_explanation(entry):
    assert entry.after_best.legal_moves() == [PASS] != entry.after_move.legal_moves()


@register_claim(
    "M lets E play R, which leaves I (?:only # moves? to choose from|no move at all). "
    f"B (?:leaves I at least # moves|({TAKES_FIRST}))"
)
def verify_low_mobility_after_reply_explanation(entry, left, min_count, first):
    assert len(get_move_destination_squares(entry.after_reply, entry.mover)) == (left or 0)
    assert all(
        len(get_move_destination_squares(after, entry.mover)) >= (min_count or (left or 0) + 1)
        for after in list_child_positions(entry.after_best)
    )
    assert_phrase_matches_best_move_square(entry, first)


@register_claim("M leaves I only # moves? after R, and with few to choose from a bad one is soon forced. B leaves #")
def verify_lower_mobility_than_best_line_explanation(entry, left, best_count):
    assert (
        len(get_move_destination_squares(entry.after_reply, entry.mover))
        == left
        < best_count
        == len(get_move_destination_squares(entry.after_best.play(entry.line[1]), entry.mover))
    )


@register_claim("M could have waited, since E cannot play there. B was urgent: it takes the square that E wants next")
def verify_non_urgent_move_explanation(entry):
    assert entry.move.to_square not in get_move_destination_squares(entry.after_best, entry.opponent)
    assert entry.reply.to_square == entry.best.to_square


@register_claim("M lets E have R, a square that both sides want. B gets there first")
def verify_contested_square_explanation(entry):
    assert entry.reply.to_square == entry.best.to_square


@register_claim("M gives E # moves to choose from. B leaves only #, so E runs out of good ones sooner")
def verify_higher_opponent_mobility_explanation(entry, after, alternative):
    assert (
        len(get_move_destination_squares(entry.after_move, entry.opponent))
        == after
        > alternative
        == len(get_move_destination_squares(entry.after_best, entry.opponent))
    )


@register_claim(
    "M leaves E # safe moves, away from the empty corners. "
    "B leaves (?:only #|none), and pushes E towards giving a corner away"
)
def verify_opponent_safe_move_count_explanation(entry, after, alternative):
    def count_safe_moves(position):
        return sum(
            not is_adjacent_to_empty_corner(position, square)
            for square in get_move_destination_squares(position, entry.opponent)
        )

    assert (
        count_safe_moves(entry.after_move)
        == after
        > (alternative or 0)
        == count_safe_moves(entry.after_best)
        < len(get_move_destination_squares(entry.after_best, entry.opponent))
    )


@register_claim("M opens # new squares for E to play on. B opens (?:only #|none), so E runs out of good moves sooner")
def verify_opponent_newly_playable_squares_explanation(entry, played, better):
    before = get_move_destination_squares(entry.position, entry.opponent)
    assert (
        len(get_move_destination_squares(entry.after_move, entry.opponent) - before)
        == played
        > (better or 0)
        == len(get_move_destination_squares(entry.after_best, entry.opponent) - before)
    )


@register_claim(
    "M flips # discs, and before the endgame that mostly gives E more to flip back. B is quieter, and flips only #"
)
def verify_excess_flips_explanation(entry, played, better):
    assert (
        len(get_flipped_squares(entry.position, entry.move))
        == played
        > better
        == len(get_flipped_squares(entry.position, entry.best))
    )
    assert count_frontier_discs(entry.after_move, entry.mover) > count_frontier_discs(entry.after_best, entry.mover)


@register_claim(
    "M flips discs in # directions, which gives E more targets. "
    "B flips in only one, and before the endgame fewer flips are safer"
)
def verify_multidirectional_flip_explanation(entry, direction_count):
    def count_flip_directions(move):
        return sum(
            compute_chebyshev_distance(move.to_square, disc) == 1 for disc in get_flipped_squares(entry.position, move)
        )

    assert count_flip_directions(entry.move) == direction_count > count_flip_directions(entry.best) == 1
    assert len(get_flipped_squares(entry.position, entry.move)) > len(get_flipped_squares(entry.position, entry.best))


@register_claim(
    "M flips discs that touch # empty squares, from which E may flip them back. "
    "B flips ones that touch (?:only #|none), and so are harder to get at"
)
def verify_flips_next_to_empty_squares_explanation(entry, played, better):
    def count_adjacent_empty_squares(move):
        return sum(
            any(
                compute_chebyshev_distance(empty_square, disc) == 1
                for disc in get_flipped_squares(entry.position, move)
            )
            for empty_square in get_empty_squares(entry.position.play(move))
        )

    assert (
        count_adjacent_empty_squares(entry.move) == played > (better or 0) == count_adjacent_empty_squares(entry.best)
    )


@register_claim(
    "M lines I's discs up beside E's, so E can cut through the middle with R. B goes across E's line instead"
)
def verify_parallel_opening_explanation(entry):
    def are_discs_collinear(position, side, axis):
        return len({get_coordinates(disc)[axis] for disc in get_piece_squares_of_side(position, side)}) == 1

    [axis] = [axis for axis in (0, 1) if all(are_discs_collinear(entry.after_move, side, axis) for side in Side)]
    assert compute_chebyshev_distance(*get_piece_squares_of_side(entry.after_reply, entry.mover)) == 2
    assert not are_discs_collinear(entry.after_best, entry.mover, axis)


@register_claim(
    "M leaves more of I's discs beside empty squares, where E can get at them. B is quieter, and exposes # fewer"
)
def verify_more_frontier_discs_explanation(entry, fewer):
    assert (
        count_frontier_discs(entry.after_move, entry.mover) - count_frontier_discs(entry.after_best, entry.mover)
        == fewer
        > 0
    )


@register_claim(
    "M (heads for the outside too early, where a disc stays exposed|"
    "goes to the edge too soon: edges pay off later, but now the disc is a target). "
    "B stays in the middle, where it will soon be sheltered by others"
)
def verify_early_move_outside_centre_explanation(entry, phrase):
    assert phrase.startswith("goes") == (not compute_edge_distance(entry.move.to_square))
    assert compute_edge_distance(entry.best.to_square) >= 2 > compute_edge_distance(entry.move.to_square)


@register_claim(
    "M (?:spends a magic disc for only # extra discs?|flips a corner, but E still has magic and may flip it back). "
    "B with an ordinary disc saves the magic for later"
)
def verify_wasted_magic_disc_explanation(entry, count):
    assert entry.after_best.count_magic_discs(entry.mover) == entry.after_move.count_magic_discs(entry.mover) + 1
    if count is None:
        assert CORNERS & find_extra_magic_disc_flips(entry.position, entry.move)
        assert entry.position.count_magic_discs(entry.opponent)
    else:
        assert len(find_extra_magic_disc_flips(entry.position, entry.move)) == count


@register_claim("M misses a strong magic move: B flips (?:a corner, which only magic can do|# extra discs)")
def verify_missed_magic_disc_move_explanation(entry, count):
    if count is None:
        assert CORNERS & find_extra_magic_disc_flips(entry.position, entry.best) - get_flipped_squares(
            entry.position, entry.move
        )
    else:
        assert (
            len(find_extra_magic_disc_flips(entry.position, entry.best))
            == count
            > len(find_extra_magic_disc_flips(entry.position, entry.move))
        )


@register_claim("M walks into E's magic disc R, which flips a corner. B leaves no corner open to magic")
def verify_conceded_magic_corner_flip_explanation(entry):
    assert CORNERS & find_extra_magic_disc_flips(entry.after_move, entry.reply)
    assert not any(
        CORNERS & find_extra_magic_disc_flips(entry.after_best, move) for move in entry.after_best.legal_moves()
    )


@register_claim(
    "M walks into E's magic disc R, which flips # extra discs. "
    "B (?:lets a magic disc flip at most # extra|gives a magic disc nothing extra to flip)"
)
def verify_conceded_extra_magic_flips_explanation(entry, count, max_count):
    assert len(find_extra_magic_disc_flips(entry.after_move, entry.reply)) == count > (max_count or 0)
    assert all(
        len(find_extra_magic_disc_flips(entry.after_best, move)) <= (max_count or 0)
        for move in entry.after_best.legal_moves()
    )
