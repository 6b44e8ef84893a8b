"""Assertions that verify review explanations about immediate wins, forced connections and solved endgames."""

from loa_tui.rules import PASS, Side
from tests.support.board_facts import (
    CORNERS,
    compute_chebyshev_distance,
    compute_final_disc_margin,
    count_groups,
    get_coordinates,
    get_empty_squares,
    get_flipped_squares,
    get_piece_squares_of_side,
    is_loss_forced_within_moves,
    is_splitting_capture,
    is_win_forced_within_moves,
    is_won_by_side,
    list_moves,
    list_played_squares,
    solve_position,
)
from tests.support.claims import register_claim

# Beyond these limits, exhaustive search is too slow, and only the displayed lines are checked.
MAX_PROOF_MOVES = 2
MAX_EMPTY_SQUARES = 7
DEFENCE_PATTERN = (
    "B (would have stopped that|keeps the game going|stops that move|does not open the way for that move|"
    "splits E's group first|takes that (?:piece|square) first|"
    "holds out longer(?:, though nothing saves the game)?)"
)


def assert_best_move_avoids_or_delays_loss(entry, defence, move_count):
    assert not is_win_forced_within_moves(entry.after_best, min(move_count, MAX_PROOF_MOVES))
    assert not (is_won_by_side(entry.best_end, entry.opponent) and len(entry.line) <= 2 * move_count)
    # If the principal variation was truncated, "nothing saves the game" can't be verified.
    assert not entry.best_end.get_outcome() or is_won_by_side(entry.best_end, entry.opponent) == defence.startswith(
        "holds out"
    )
    if "that move" in defence:
        assert entry.reply not in entry.after_best.legal_moves()
        assert (entry.reply in list_moves(entry.position, entry.opponent)) == defence.startswith("stops")
    assert not defence.startswith("splits") or is_splitting_capture(entry.position, entry.best)
    assert "that piece" not in defence or entry.best.to_square == entry.reply.from_square
    assert "that square" not in defence or entry.best.to_square == entry.reply.to_square


LOSS_PATTERN = (
    "M (?:lets E (join|flip all of I's discs|end the game ahead) with R, and win|"
    "leaves all of E's pieces joined, so E wins|ends the game with E ahead)"
)


def assert_move_loses_immediately(entry, by_reply):
    assert is_won_by_side(entry.after_reply if by_reply else entry.after_move, entry.opponent)
    assert not (by_reply or "").startswith("flip") or not get_piece_squares_of_side(entry.after_reply, entry.mover)


@register_claim(f"{LOSS_PATTERN}. {DEFENCE_PATTERN}")
def assert_move_loses_immediately_and_best_move_defends(entry, by_reply, defence):
    assert_move_loses_immediately(entry, by_reply)
    assert_best_move_avoids_or_delays_loss(entry, defence, 1)


@register_claim(f"{LOSS_PATTERN}. B would have won first")
def assert_move_loses_immediately_and_best_move_wins(entry, by_reply):
    assert_move_loses_immediately(entry, by_reply)
    assert is_won_by_side(entry.after_best, entry.mover)


@register_claim("M misses a win: B (?:joins all of I's pieces|wins) at once")
def assert_best_move_wins_immediately(entry):
    assert is_won_by_side(entry.after_best, entry.mover)
    assert not is_won_by_side(entry.after_move, entry.mover)


@register_claim("M joins both sides at once, which is only a draw. B plays on for a win")
def assert_move_draws_by_connecting_both_sides(entry):
    assert count_groups(entry.after_move, entry.mover) == count_groups(entry.after_move, entry.opponent) == 1
    assert entry.after_move.get_outcome().winner is None
    assert not entry.after_best.get_outcome()


@register_claim(
    "M (?:lets E play R, with a threat to join next move that cannot be stopped|"
    f"overlooks how close E is to joining: R now forces a win in # moves). {DEFENCE_PATTERN}"
)
def assert_move_lets_opponent_force_connection(entry, move_count, defence):
    move_count = move_count or 2
    assert is_won_by_side(entry.refutation_end, entry.opponent)
    assert (len(entry.refutation) + 1) // 2 == move_count
    assert move_count > MAX_PROOF_MOVES or is_loss_forced_within_moves(entry.after_reply, move_count - 1)
    assert_best_move_avoids_or_delays_loss(entry, defence, move_count)


@register_claim(
    "M misses a forced win: B (?:threatens to join next move, and E has no way to stop it|"
    "joins in # moves, whatever E does. With pieces this close, look for a finish first)"
)
def assert_best_move_forces_connection(entry, move_count):
    move_count = move_count or 2
    assert is_won_by_side(entry.best_end, entry.mover)
    assert (len(entry.line) + 1) // 2 == move_count
    assert move_count > MAX_PROOF_MOVES or is_loss_forced_within_moves(entry.after_best, move_count - 1)
    assert not is_loss_forced_within_moves(entry.after_move, min(move_count, MAX_PROOF_MOVES) - 1)
    assert not (is_won_by_side(entry.refutation_end, entry.mover) and len(entry.refutation) < 2 * move_count - 1)


def compute_exact_disc_margins(entry):
    """Return the mover's final disc margins after the best move and after the played move in `entry`."""
    best, played = (
        compute_final_disc_margin(entry.best_end, entry.mover),
        compute_final_disc_margin(entry.refutation_end, entry.mover),
    )
    if len(get_empty_squares(entry.position)) <= MAX_EMPTY_SQUARES - 2 * any(
        entry.position.count_magic_discs(side) for side in Side
    ):
        assert (
            solve_position(entry.position),
            -solve_position(entry.after_best),
            -solve_position(entry.after_move),
        ) == (
            best,
            best,
            played,
        )
    return best, played


def describe_disc_margin(margin):
    return f"a {'win' if margin > 0 else 'loss'} by {abs(margin)} disc{'s' * (abs(margin) > 1)}" if margin else "a draw"


@register_claim("M turns (.*) into (.*). B (keeps the full win|keeps the draw|loses by less)")
def assert_final_disc_margins_match_explanation(entry, before, after, phrase):
    best, played = compute_exact_disc_margins(entry)
    assert played < best
    assert (before, after) == (describe_disc_margin(best), describe_disc_margin(played))
    assert phrase.endswith("win" if best > 0 else "less" if best else "draw")


@register_claim(
    "M goes first into a pocket of # empty squares, so E gets the last flips there. B plays elsewhere, and I gets them"
)
def assert_move_gives_opponent_last_move_in_region(entry, size):
    region = {entry.move.to_square}
    for _ in range(size):
        region |= {
            empty_square
            for empty_square in get_empty_squares(entry.position)
            if any(compute_chebyshev_distance(empty_square, square) == 1 for square in region)
        }
    assert len(region) == size
    assert entry.best.to_square not in region
    for line, side in (([entry.move, *entry.refutation], entry.opponent), (entry.line, entry.mover)):
        filled = [move.to_square for move in line if move.to_square in region]
        assert set(filled) == region
        assert filled[-1] in list_played_squares(entry.position, line, side)


@register_claim(
    "M loses the fight for the (top|bottom|left|right) edge, where I ends with # discs?. B ends with # there"
)
def assert_final_edge_disc_counts_match_explanation(entry, name, played, better):
    axis, edge_index = {"top": (1, 0), "bottom": (1, 7), "left": (0, 0), "right": (0, 7)}[name]
    compute_exact_disc_margins(entry)
    assert [
        sum(get_coordinates(square)[axis] == edge_index for square in get_piece_squares_of_side(end, entry.mover))
        for end in (entry.refutation_end, entry.best_end)
    ] == [played, better]
    assert played < better


@register_claim(
    "M lets E flip # discs with R, and so late in the game they tend to stay. "
    "B (gives fewer away|takes that square first)"
)
def assert_reply_flip_count_matches_explanation(entry, count, phrase):
    assert (
        len(get_flipped_squares(entry.after_move, entry.reply))
        == count
        > len(get_flipped_squares(entry.after_best, entry.line[1]))
    )
    assert (entry.best.to_square == entry.reply.to_square) == phrase.startswith("takes")


@register_claim("(Even a corner is not always right: )?B was best", specific=False)
def assert_move_takes_corner_if_explanation_says_so(entry, corner):
    assert not corner or entry.move.to_square in CORNERS


@register_claim("M allows the strong reply R. B was best", specific=False)
def assert_reply_is_not_pass(entry):
    assert entry.reply != PASS


@register_claim("M makes E pass, so I must move again. B was best", specific=False)
def assert_opponent_must_pass(entry):
    assert entry.after_move.legal_moves() == [PASS]
