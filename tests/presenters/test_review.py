"""Tests of the review controller's task scheduling and view models."""

import pytest

from loa_tui.analysis import review as review_module
from loa_tui.analysis.move_roles import MoveRole
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.presenters.review import ReviewController, StudyReview
from loa_tui.rules import Game, LoaError
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.fair_play import FairPlay
from tests.analysis.test_judgment import load_game, requires_compiled, save_lost_game
from tests.support.helpers import SHORTEST_GAME, THREATENED, build_history, build_random_history
from tools.review.seeded_games import run_review

BLUNDER_GAME = Game(LOA, build_history("loa", "b5b6 d4f6", THREATENED))
SHORT_GAME = Game(LOA, build_history("loa", SHORTEST_GAME))


def run_next_task(controller):
    task = controller.task
    controller.complete_task(task, task.run(SearchLimits()))


def run_all_tasks(controller):
    while controller.task:
        run_next_task(controller)
    return controller


def build_reversi_endgame():
    history = build_random_history("reversi", 1)
    moves = history.moves[-10:]
    return Game(REVERSI, type(history).from_moves(history.positions[-11], moves))


@pytest.mark.parametrize("game", [SHORT_GAME, build_reversi_endgame()], ids=["loa", "reversi"])
def test_review_tasks_give_same_results_as_direct_analysis(user, game):
    expected = run_review(game).analyses
    assert run_all_tasks(ReviewController.from_game(user, game)).review.analyses == expected


@requires_compiled
def test_summary_is_available_before_deep_analysis(user):
    controller = ReviewController.from_game(user, SHORT_GAME)
    assert controller.build_summary() is None
    run_next_task(controller)
    assert controller.build_summary().critical_plies
    assert controller.build_progress_view().activity == "Checking the marks"
    assert run_all_tasks(controller).build_chart().title == "Who was ahead"


@requires_compiled
def test_advice_appears_only_after_recent_games_are_analysed(user):
    history = load_game("reviewed/lost.txt").history
    save_lost_game(user, history.get_prefix(18))
    controller = ReviewController.from_game(user, save_lost_game(user, history.get_prefix(20)))
    run_next_task(controller)
    assert controller.build_summary().advice is None
    run_next_task(controller)
    assert "of your last 2 games" in controller.build_summary().advice.text
    assert controller.build_progress_view().is_verifying


def test_views_change_only_when_results_are_polled(user):
    controller = ReviewController.from_game(user, BLUNDER_GAME)
    controller.task.run(SearchLimits())
    assert controller.build_move_view(1).verdict is None
    controller.apply_queued_analyses()
    move = controller.build_move_view(1)
    assert move.verdict == "blunder"
    assert dict(move.notations) == {MoveRole.PLAYED: "b5-b6", MoveRole.BETTER: "f8-g7", MoveRole.PUNISHING: "d4-f6"}
    assert move.position == BLUNDER_GAME.history.start


def test_stopped_review_saves_partial_results(user):
    controller, search_limits = ReviewController.from_game(user, SHORT_GAME), SearchLimits()
    task, controller.progress_callback = controller.task, search_limits.cancel
    task.run(search_limits)
    controller.toggle_analysis()
    controller.complete_task(task, None)
    assert controller.task is None
    assert controller.build_chart().title == "Stopped at 11%"
    assert ReviewController.from_game(user, SHORT_GAME).build_chart().title == "Analysing 11%"
    controller.toggle_analysis()
    assert run_all_tasks(controller).build_summary()


@pytest.mark.parametrize("can_save", [True, False])
def test_review_is_cached_only_if_saving_is_enabled(user, can_save):
    run_all_tasks(ReviewController.from_game(user, BLUNDER_GAME, can_save=can_save))
    assert bool(ReviewController.from_game(user, BLUNDER_GAME).build_summary()) is can_save


def test_requesting_deeper_analysis_schedules_a_task(user, monkeypatch):
    monkeypatch.setattr(review_module, "DEEP_ANALYSIS_SECONDS", (0.01,))
    controller = run_all_tasks(ReviewController.from_game(user, Game(LOA, build_history("loa", "b1b3"))))
    assert controller.build_progress_view().can_deepen
    controller.deepen_analysis()
    assert controller.build_progress_view()[:2] == ("Looking deeper", True)
    assert not run_all_tasks(controller).build_progress_view().can_deepen


@pytest.mark.parametrize("command", [ReviewController.toggle_analysis, ReviewController.deepen_analysis])
def test_restarting_analysis_checks_fair_play(user, monkeypatch, command):
    def raise_fair_play_error(self, game):
        raise LoaError("finish your game first")

    controller = ReviewController.from_game(user, SHORT_GAME)
    controller.stop_analysis()
    monkeypatch.setattr(FairPlay, "check_review_allowed", raise_fair_play_error)
    with pytest.raises(LoaError, match="finish your game"):
        command(controller)
    assert controller.task is None


def test_study_variation_has_no_move_view(user):
    controller = run_all_tasks(ReviewController.from_game(user, BLUNDER_GAME))
    review = StudyReview(controller, controller.open_study(0))
    review.go_to_adjacent_serious_mistake(1)
    assert review.build_move_view().ply == 1
    review.add_and_open_best_variation()
    assert list(map(str, review.study.history.moves)) == ["f8g7"]
    assert review.build_move_view() is None
    assert review.get_glyphs_by_ply()[1] == "??"
