"""Tests of how each front end presents a review whose verification withdraws a mark."""

import io
from types import SimpleNamespace

import pytest

from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.plain.console import Console
from loa_tui.plain.review import print_review
from loa_tui.rules import WHITE, Game, Outcome, Termination
from loa_tui.rules.variants import LOA
from loa_tui.web.pages.review import ReviewPage
from tests.support.app_driver import run_app
from tests.support.helpers import THREATENED, build_history, play_moves, start_game
from tests.support.reviews import save_first_pass_with_false_blunder

pytestmark = pytest.mark.skipif(not COMPILED, reason="the interpreted kernel verifies no marks")
MOVES = "b1b3 h2f2 g1g3"
GAME = Game(LOA, build_history("loa", MOVES), declared_outcome=Outcome(WHITE, Termination.RESIGNED))
WITHDRAWN_TEXT = "A longer search has withdrawn its mark."


def open_review_page(user, session):
    return ReviewPage(SimpleNamespace(user=user, is_registered=True), session.stored_game.id)


def run_page_tasks(page):
    while task := page.background_task:
        page.on_task_done(task, task.run(SearchLimits()))
    return page.build_view()


async def test_summary_keeps_selected_move_whose_mark_is_withdrawn(user):
    save_first_pass_with_false_blunder(user, GAME)
    async with run_app(user, LoadedGames.from_game(GAME)) as app:
        await app.wait_for_text("Who was ahead")
        assert app.screen.menu.selected_row.label == "1. Black: b1-b3"
        assert WITHDRAWN_TEXT in app.message
        await app.run_until(lambda: all(worker.is_finished for worker in app.app.workers))


def test_plain_review_prints_first_verdicts_and_then_changes(user):
    save_first_pass_with_false_blunder(user, GAME)
    print_review(Console(io.StringIO(), output := io.StringIO()), user, GAME)
    first_part, _, second_part = output.getvalue().partition("Checked. These marks have changed:\n")
    assert "1. Black: b1-b3?? (blunder)" in first_part
    assert second_part.splitlines()[0].endswith(WITHDRAWN_TEXT)
    assert "Turning points: none." in second_part
    assert "??" not in second_part


def test_plain_review_of_verified_game_prints_one_summary(user):
    for _ in range(2):
        print_review(Console(io.StringIO(), output := io.StringIO()), user, GAME)
    assert "Check" not in output.getvalue()
    assert output.getvalue().count("Turning points") == 1


def test_page_keeps_displayed_move_whose_mark_is_withdrawn(user):
    play_moves(session := start_game(user, LOA, None), MOVES)
    session.resign()
    save_first_pass_with_false_blunder(user, session.game)
    first_view = (page := open_review_page(user, session)).build_view()
    assert "b1-b3??" in first_view["message"]
    assert "Checking the marks" in str(first_view["components"])
    view = run_page_tasks(page)
    assert view["board"]["cells"] == first_view["board"]["cells"]
    assert view["message"].endswith(WITHDRAWN_TEXT)


def test_page_plays_refutation_and_returns_to_mistake(user):
    play_moves(session := start_game(user, LOA, None, start=LOA.create_position(THREATENED)), "b5b6 d4f6")
    first_view = run_page_tasks(page := open_review_page(user, session))
    page.run_command({"cmd": "refute"})
    view = page.build_view()
    assert (view["message"], view["board"]["last"]) == ("1. Black: b5-b6?? What follows: d4-f6.", "d4f6")
    page.run_command({"cmd": "refute"})
    assert page.build_view() == first_view
