"""Tests of resuming and deleting saved games, in the TUI's home screen and on the web pages."""

from contextlib import closing

import pytest

from loa_tui.game import daily_attempts
from loa_tui.presenters.browser_session import BrowserSession, BrowserStores
from loa_tui.presenters.saved_games import HomePresenter
from loa_tui.session.backend import Backend
from loa_tui.web.tab import TabSession
from tests.support.app_driver import run_app
from tests.support.lessons import open_lesson, solve_exercise
from tests.support.long_games import store_long_game
from tests.support.websocket_client import iter_components


@pytest.fixture
def browser(user):
    """A member's browser session. The `user` fixture creates the database."""
    with closing(BrowserStores("http://localhost")) as stores:
        browser = BrowserSession(stores, Backend(), "browser:ann", lambda: None)
        browser.get_or_register_user()
        yield browser


def store_unfinished_games(user, game_count):
    """Store `game_count` unfinished games, and return their IDs, newest first."""
    return [store_long_game(user.store, user.player.id, 2) for _ in range(game_count)][::-1]


def list_stored_game_ids(user):
    return [stored_game.id for stored_game in user.iterate_games()]


def send_request(tab, view, command, value=""):
    return tab.handle_request({"cmd": command, "value": str(value), "path": view["path"]})


def open_tab(browser, path):
    tab = TabSession(browser)
    return tab, tab.handle_request({"cmd": "open", "value": path})


def list_continue_game_link_paths(view):
    return [item["href"] for item in iter_components(view) if item.get("label") == "Continue"]


def get_delete_button(view, game_id):
    return next(item for item in iter_components(view) if item.get("label") == f"Delete game {game_id}")


def test_home_page_links_to_every_unfinished_game(browser):
    paths = [f"/game/{game_id}" for game_id in store_unfinished_games(browser.user, 7)]
    tab, view = open_tab(browser, "/")
    assert list_continue_game_link_paths(view) == paths[:5]
    assert list_continue_game_link_paths(send_request(tab, view, "more")) == paths


@pytest.mark.parametrize("path", ["/", "/you"])
def test_delete_button_deletes_game_after_confirmation(browser, path):
    kept_id, deleted_id = store_unfinished_games(browser.user, 2)
    tab, view = open_tab(browser, path)
    button = get_delete_button(view, deleted_id)
    assert button["confirm"].startswith(f"Delete game {deleted_id}, ")
    assert f"/game/{deleted_id}" not in str(send_request(tab, view, button["cmd"], button["value"]))
    assert list_stored_game_ids(browser.user) == [kept_id]


def test_page_reports_why_a_game_cannot_be_deleted(browser):
    game_id = daily_attempts.open_daily_attempt(browser.user).stored_game.id
    tab, view = open_tab(browser, "/you")
    button = get_delete_button(view, game_id)
    assert "confirm" not in button
    for command in (button["cmd"], "delete"):
        assert send_request(tab, view, command, game_id)["error"] == "A ranked Daily can't be deleted."
    assert list_stored_game_ids(browser.user) == [game_id]


def test_page_deletes_only_own_games(browser, user):
    [game_id] = store_unfinished_games(user, 1)
    tab, view = open_tab(browser, "/you")
    for value in (game_id, "", "x", "9" * 30):
        assert "error" in send_request(tab, view, "delete", value)
    assert list_stored_game_ids(user) == [game_id]


def test_cycling_through_unfinished_games_skips_corrupt_games(user):
    newest_id, corrupt_id, oldest_id = store_unfinished_games(user, 3)
    user.store.database.execute("UPDATE games SET moves = 'x' WHERE id = ?", [corrupt_id])
    presenter, game_ids = HomePresenter(user), []
    for step in (1, 1, -1, -1, 0):
        game_ids.append(presenter.load_view().continued_game.row.game_id)
        presenter.move_unfinished_game_selection(step)
    assert game_ids == [newest_id, oldest_id, newest_id, oldest_id, newest_id]


async def test_home_screen_continues_or_deletes_an_older_game(user):
    newest_id, _, oldest_id = store_unfinished_games(user, 3)
    async with run_app(user) as app:
        await app.press_keys("right")
        await app.wait_for_text("2 of 3")
        await app.press_keys("x", "y")
        assert list_stored_game_ids(user) == [newest_id, oldest_id]
        await app.press_keys("right", "enter")
        assert user.latest_game.stored_game.id == oldest_id


async def test_tutorial_shortcut_resumes_at_saved_step(user):
    solve_exercise(open_lesson(user, "loa"))
    async with run_app(user) as app:
        await app.press_keys("t")
        assert app.screen.view.step.number == 2
