"""Tests that a review lists the learner's moves, and the opponent's errors as chances."""

from dataclasses import replace

import pytest

from loa_tui.analysis import reports, review
from loa_tui.analysis.review import Review
from loa_tui.analysis.review_summary import build_summary
from loa_tui.game.new_games import build_game_players
from loa_tui.presenters.review import ReviewController
from loa_tui.rules import BLACK, VARIANTS, WHITE, Game, Side
from loa_tui.rules.variants import LOA
from tests.support.helpers import THREATENED, build_history, build_random_history
from tests.support.reviews import run_pending_stage


def review_as_side(user, game, side):
    return run_pending_stage(Review(user, replace(game, players=build_game_players(user.player, "1", side))))


def review_reply_to_blunder(user, reply, side=WHITE):
    return review_as_side(user, Game(LOA, build_history("loa", f"b5b6 {reply}", THREATENED)), side)


def test_punished_blunder_is_a_chance_taken(user):
    game_review = review_reply_to_blunder(user, "d4f6")
    summary = build_summary(game_review)
    assert (summary.critical_plies, summary.counts[BLACK]) == ([2], "gave 1 chance, 1 taken")
    assert all(text in game_review.format_comment(2) for text in ("chance taken).", "Black's b5-b6 was a blunder."))
    assert [entry["chance"] for entry in reports.as_json(game_review)["review"]] == [None, "taken"]


def test_unpunished_blunder_is_a_chance_missed(user):
    game_review = review_reply_to_blunder(user, "g3h3")
    assert build_summary(game_review).counts[BLACK] == "gave 1 chance, 1 missed"
    assert reports.format_summary_lines(game_review)[0] == "Turning points: White's move 1."
    assert "chance missed). It misses a win" in game_review.format_comment(2)
    assert game_review.format_comment(2).endswith("Black's b5-b6 was a blunder.")


def test_chance_taken_is_drawn_on_position_before_it(user):
    game_review = review_reply_to_blunder(user, "d4f6")
    view = ReviewController(game_review, game_review.game).build_move_view(2)
    assert (view.position, [str(move) for _, move in view.arrows]) == (game_review.history.positions[1], ["d4f6"])


def test_blunder_without_reply_is_no_chance(user):
    summary = build_summary(review_reply_to_blunder(user, ""))
    assert (summary.critical_plies, summary.counts[BLACK]) == ([], "gave no chances")


def test_own_blunder_is_no_chance(user):
    game_review = review_reply_to_blunder(user, "d4f6", BLACK)
    assert build_summary(game_review).critical_plies == [1]
    assert "chance" not in game_review.format_comment(1) + game_review.format_comment(2)


def test_review_without_learner_lists_both_sides(user):
    game_review = run_pending_stage(Review(user, Game(LOA, build_history("loa", "b5b6 g3h3", THREATENED))))
    assert build_summary(game_review).critical_plies == [1, 2]
    assert not game_review.get_chance(2)


@pytest.mark.parametrize("side", Side)
@pytest.mark.parametrize("variant_key", ["loa", "reversi"])
def test_critical_moves_are_the_learners(user, monkeypatch, variant_key, side):
    monkeypatch.setattr(review, "NODES_PER_POSITION", 300)
    history = build_random_history(variant_key, 1, 24)
    summary = build_summary(review_as_side(user, Game(VARIANTS[variant_key], history), side))
    assert {history.positions[ply - 1].turn for ply in summary.critical_plies} == {side}
    assert not set(summary.critical_plies) & set(summary.good_move_plies)
