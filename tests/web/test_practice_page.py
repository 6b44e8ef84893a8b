"""Tests of the course and the puzzles on the page."""

import json
from contextlib import closing

import pytest

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning.puzzles import PuzzleKind, load_puzzles
from loa_tui.presenters.browser_session import BrowserSession, BrowserStores
from loa_tui.session.backend import Backend
from loa_tui.web.tab import TabSession
from tests.support.helpers import run_cli
from tests.support.lessons import TUTORIALS

LESSON = TUTORIALS[0]


@pytest.fixture
def open_tab(user):
    """Yield a function that opens a URL path in a new `TabSession`, and returns that session and its response.

    All tabs have the same browser fingerprint.
    """
    with closing(BrowserStores("http://localhost")) as stores:

        def open_path(path, is_registered=False):
            browser = BrowserSession(stores, Backend(), "browser:ann", lambda: None)
            if is_registered:
                browser.get_or_register_user()
            tab = TabSession(browser)
            return tab, tab.handle_request({"cmd": "open", "value": path})

        yield open_path


def submit_lesson_step_answer(tab, view, step_index):
    return tab.handle_request({"cmd": "move", "value": LESSON.steps[step_index].answers[0], "path": view["path"]})


@pytest.mark.parametrize("is_registered", [False, True])
def test_bookmark_restores_lesson_progress_of_anonymous_browser(open_tab, is_registered):
    bookmark = submit_lesson_step_answer(*open_tab("/learn/loa/2"), 1)["bookmark"]
    assert open_tab("".join(bookmark), is_registered)[1]["path"] == "/learn/loa/3"


@pytest.mark.parametrize("query", ["", "?step=2", "?step=99", "?step=x"])
def test_stored_step_overrides_older_bookmark(open_tab, query):
    submit_lesson_step_answer(*open_tab("/learn/loa/3", is_registered=True), 2)
    assert open_tab(f"/learn/loa{query}")[1]["path"] == "/learn/loa/4"


def test_finishing_lesson_clears_bookmark(open_tab):
    step_count = len(LESSON.steps)
    assert submit_lesson_step_answer(*open_tab(f"/learn/loa/{step_count}"), step_count - 1)["bookmark"] == [
        "/learn/loa",
        "",
    ]


def run_tasks(tab, view):
    while task := tab.background_task:
        view = tab.on_task_done(task, task.run(SearchLimits()))
    return view


def run_command(tab, view, command, value=""):
    params = {"cmd": command, "value": value, "path": view["path"], "token": view["token"]}
    return run_tasks(tab, tab.handle_request(params))


def test_first_step_says_how_to_move(open_tab):
    assert "Tap it, and then its new square." in open_tab("/learn/loa")[1]["message"]


def test_every_listed_link_opens(open_tab):
    links = [
        component["href"]
        for path in ("/learn", "/puzzles")
        for component in open_tab(path)[1]["components"]
        if component.get("href", "").count("/") == 2
    ]
    assert {"/learn/walls", "/puzzles/walls", "/puzzles/reversi"} <= set(links)
    assert all(open_tab(link)[1]["board"]["moves"] for link in links)


def test_opening_exercise_registers_nobody(open_tab):
    open_tab("/puzzles/walls")
    open_tab("/learn/walls")
    assert json.loads(run_cli("club", "members", "--json")[1]) == []


def test_solved_puzzle_counts_for_anonymous_browser(open_tab):
    tab, view = open_tab("/puzzles/walls/walls-1")
    assert "Solved!" in run_command(tab, view, "move", load_puzzles(PuzzleKind.WALLS)[0].solution)["message"]
    assert "1 of " in json.dumps(open_tab("/puzzles")[1])


def test_reconnection_returns_to_same_puzzle(open_tab):
    view = open_tab("/puzzles/walls")[1]
    assert all(open_tab(view["path"])[1]["board"] == view["board"] for _ in range(5))


def test_reconnection_continues_game_step(open_tab):
    tab, view = open_tab("/learn/centre/99")
    view = run_command(tab, view, "move", get_first_move(view))
    assert "?moves=" in view["path"]
    assert open_tab(view["path"])[1]["board"] == view["board"]


def get_first_move(view):
    return next(iter(view["board"]["moves"]))


def test_double_tap_skips_one_puzzle(open_tab):
    tab, view = open_tab("/puzzles/walls")
    assert run_command(tab, view, "next")["path"] == run_command(tab, view, "next")["path"] != view["path"]


def test_puzzles_after_lesson_have_reopenable_path(open_tab):
    view = run_command(*open_tab("/learn/walls/99"), "next")
    assert view["path"].startswith("/puzzles/walls/walls-")
