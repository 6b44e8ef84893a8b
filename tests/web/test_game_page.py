"""Tests of the game page's state after page reloads and repeated taps."""

from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import execute_sql

NEW_GAME_PATH = "/new?game=reversi&level=1&side=black&n=1"


async def test_hint_is_still_shown_after_page_reload(server, open_tab):
    tab = await open_tab(server, "ann", NEW_GAME_PATH)
    await tab.run_action("action", "hint")
    hinted_view = await tab.wait_for_view(lambda view: view["board"]["hint"])
    reloaded = await open_tab(server, "ann", hinted_view["path"])
    assert reloaded.view["board"]["hint"] == hinted_view["board"]["hint"]
    await reloaded.play_move()
    assert "Unrated" in str(await reloaded.run_action("action", "resign"))


async def test_hint_is_private_to_its_browser(server, open_tab):
    tab = await open_tab(server, "ann", NEW_GAME_PATH)
    await tab.run_action("action", "hint")
    await tab.wait_for_view(lambda view: view["board"]["hint"])
    assert not (await open_tab(server, "bob", NEW_GAME_PATH)).view["board"]["hint"]


async def test_practice_daily_game_reloads_without_being_stored(server, open_tab, data_directory):
    tab = await open_tab(server, "ann", "/daily")
    await tab.play_move()
    await tab.run_action("action", "resign")
    practice_path = (await tab.run_action("action", "rematch"))["path"]
    reloaded = await open_tab(server, "ann", practice_path)
    assert "practice" in reloaded.view["heading"]
    assert execute_sql(data_directory / STORE_FILE_NAME, "SELECT count(*) FROM games") == [(1,)]
    assert (await reloaded.play_move())["path"] == "/game/2"
