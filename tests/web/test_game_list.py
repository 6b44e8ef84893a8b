"""Tests that the account page's game list replays the moves of each stored game only once."""

from contextlib import closing
from dataclasses import replace

import pytest

from loa_tui.presenters.browser_session import BrowserSession, BrowserStores
from loa_tui.rules import History
from loa_tui.session.backend import Backend
from loa_tui.web.tab import TabSession
from tests.support.long_games import store_long_game
from tests.support.websocket_client import iter_components


@pytest.fixture
def browser(user):
    """A member's browser session. The `user` fixture creates the database."""
    with closing(BrowserStores("http://localhost")) as stores:
        browser = BrowserSession(stores, Backend(), "browser:ann", lambda: None)
        browser.get_or_register_user()
        yield browser


@pytest.fixture
def replay_calls(monkeypatch):
    """Return a list that records the arguments of each call to `History.from_moves`."""
    calls, replay = [], History.from_moves
    monkeypatch.setattr(History, "from_moves", lambda *arguments: calls.append(arguments) or replay(*arguments))
    return calls


def list_game_paths(view):
    return [component["href"] for component in iter_components(view) if component.get("href", "").startswith("/game/")]


def test_showing_more_games_replays_only_added_games(browser, replay_calls):
    game_ids = [store_long_game(browser.user.store, browser.user.player.id, 2) for _ in range(50)]
    tab, replay_counts = TabSession(browser), []
    for request in ({"cmd": "open", "value": "/you"}, {"cmd": "more"}, {"cmd": "more"}, {"cmd": "refresh"}):
        replay_calls.clear()
        view = tab.handle_request(request)
        replay_counts.append(len(replay_calls))
    assert replay_counts == [20, 20, 10, 0]
    assert sorted(list_game_paths(view)) == sorted(f"/game/{game_id}" for game_id in game_ids)


def test_refreshed_list_shows_external_change_to_game(browser):
    games, tab = browser.user.store.games, TabSession(browser)
    stored_game = games.find_by_id(store_long_game(browser.user.store, browser.user.player.id, 2))
    assert "move 2" in str(tab.handle_request({"cmd": "open", "value": "/you"}))
    games.save_game(stored_game, replace(stored_game.game, history=stored_game.game.history.get_prefix(0)))
    assert "move 1" in str(tab.handle_request({"cmd": "refresh"}))


def test_long_game_is_replayed_once_for_all_tabs(browser, replay_calls):
    game_id = store_long_game(browser.user.store, browser.user.player.id, 301)
    replay_calls.clear()
    for _ in range(3):
        assert "board" in TabSession(browser).handle_request({"cmd": "open", "value": f"/game/{game_id}"})
    assert len(replay_calls) == 1
