"""Tests that each front end leads from a review's advice to its lesson and to its puzzles."""

import pytest

from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.lessons.course import get_lesson
from loa_tui.rules import Game
from loa_tui.rules.variants import LOA
from loa_tui.web.routes import has_route
from tests.presenters.test_review_front_ends import open_review_page, run_page_tasks
from tests.support.app_driver import run_app
from tests.support.helpers import THREATENED, build_history, play_moves, run_cli, start_game
from tests.support.websocket_client import iter_components

MOVES = "b5b6 d4f6"
GAME = Game(LOA, build_history("loa", MOVES, THREATENED))


@pytest.fixture
def finished_session(user):
    play_moves(session := start_game(user, LOA, None, start=LOA.create_position(THREATENED)), MOVES)
    return session


@pytest.mark.parametrize(("row_label", "expected_text"), [("To work on", "step 1 of"), ("Its puzzles", "Puzzle")])
async def test_summary_rows_open_lesson_and_puzzles(user, row_label, expected_text):
    async with run_app(user, LoadedGames.from_game(GAME)) as app:
        await app.wait_for_text("Its puzzles")
        await app.select_item(row_label)
        await app.wait_for_text(expected_text)
        await app.press_keys("escape")
        await app.wait_for_text("accurate")


def test_page_links_to_lesson_and_puzzles(user, finished_session):
    view = run_page_tasks(open_review_page(user, finished_session))
    paths = {component.get("label"): component.get("href") for component in iter_components(view)}
    assert (paths["The lesson"], paths["Its puzzles"]) == ("/learn/threats", "/puzzles/threats")
    assert all(map(has_route, (paths["The lesson"], paths["Its puzzles"])))


def test_plain_review_runs_lesson_and_puzzle(finished_session):
    input_text = "lesson threats\nstop\npuzzle threats\nstop\n"
    status, output, _ = run_cli("review", str(finished_session.stored_game.id), text=input_text)
    _, _, output = output.partition("Type lesson threats, or puzzle threats")
    assert status == 0
    assert get_lesson("threats").advice in output
    assert "Puzzle" in output
