"""Tests of the coach on the game page."""

from types import SimpleNamespace

import pytest

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import new_games
from loa_tui.game.setup import GameSetup
from loa_tui.presenters.browser_session import BrowserGameController
from loa_tui.rules.variants import LOA
from loa_tui.web.pages.game import GamePage
from tests.support.helpers import THREATENED
from tests.support.websocket_client import iter_components

NEW_GAME_PATH = "/new?game=loa&level=1&side=white&n=1"


def find_button(view, label):
    return next(component for component in iter_components(view) if component.get("label") == label)


@pytest.fixture
def threatened_page(user):
    session = new_games.start_game(user, GameSetup(LOA, None, coach=True), LOA.create_position(THREATENED))
    browser = SimpleNamespace(user=user, fingerprint="ann")
    return GamePage(browser, BrowserGameController(browser, session), "/")


def run_page_command(page, command, value):
    page.run_command({"cmd": command, "value": value, "token": page.build_view()["token"]})
    while task := page.background_task:
        page.on_task_done(task, task.run(SearchLimits()))
    page.poll_events()
    return page.build_view()


def test_page_rings_threatened_squares(threatened_page):
    view = threatened_page.build_view()
    assert "f6" in view["board"]["marked"]
    assert "threatens to join with d4-f6" in view["message"]
    assert not run_page_command(threatened_page, "action", "coach")["board"]["marked"]


def test_page_draws_coach_warning_until_answered(threatened_page):
    first_view = threatened_page.build_view()
    view = run_page_command(threatened_page, "move", "b5b6")
    assert {arrow["role"]: arrow["move"] for arrow in view["board"]["arrows"]} == {
        "played": "b5b6",
        "punishing": "d4f6",
    }
    assert run_page_command(threatened_page, "coach", "no")["board"] == first_view["board"]


async def test_coach_chosen_at_setup_lasts_into_rematch(server, open_tab):
    tab = await open_tab(server, "ann", "/setup")
    await tab.run_action("start", game="reversi", level="none", side="black", coach="on")
    assert find_button(tab.view, "Coach")["pressed"]
    for disc_count in (5, 6):
        await tab.play_move()
        await tab.wait_for_view(lambda view: view["board"]["moves"])
        assert 64 - tab.view["board"]["cells"].count(".") == disc_count
    await tab.run_action("action", "resign")
    assert (await tab.run_action("action", "rematch"))["path"].endswith("coach=on")
    assert find_button(tab.view, "Coach")["pressed"]


async def test_coach_called_before_first_move_survives_reload(server, open_tab):
    tab = await open_tab(server, "ann", NEW_GAME_PATH)
    first_view = await tab.wait_for_view(lambda view: view["board"]["moves"])
    assert "unrated" in find_button(first_view, "Coach")["confirm"]
    reloaded = await open_tab(server, "ann", (await tab.run_action("action", "coach"))["path"])
    view = await reloaded.wait_for_view(lambda view: view["board"]["moves"])
    assert view["board"]["cells"] == first_view["board"]["cells"]
    assert "confirm" not in find_button(view, "Coach")
    assert (await reloaded.run_action("action", "coach"))["path"] == NEW_GAME_PATH


async def test_coach_can_be_called_during_stored_game(server, open_tab):
    tab = await open_tab(server, "ann", NEW_GAME_PATH)
    await tab.play_move()
    assert (await tab.run_action("action", "coach"))["path"] == "/game/1"
    assert find_button(tab.view, "Coach")["pressed"]


async def test_ranked_daily_offers_no_coach(server, open_tab):
    tab = await open_tab(server, "ann", "/daily")
    assert "Coach" not in tab.button_labels
    await tab.play_move()
    assert "Coach" not in tab.button_labels


async def test_unknown_coach_setting_is_reported(server, open_tab):
    tab = await open_tab(server, "ann", f"{NEW_GAME_PATH}&coach=maybe")
    assert "not a choice of coach" in str(tab.view)
