"""Tests of menu interaction, including keeping the selection when another user's action updates the menu."""

import pytest

from loa_tui.club import lobby, membership
from loa_tui.presenters.game import GameController
from loa_tui.rules import BLACK
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.tui.app import LoaApp
from tests.support.app_driver import AppDriver, run_app
from tests.support.helpers import play_moves, start_game, start_live_game


@pytest.fixture
def remote_member(connect_member, monkeypatch):
    monkeypatch.setattr((remote_member := connect_member("bob")).backend, "is_remote", True)
    return remote_member


async def highlight_menu_row(app, text):
    while text not in f"{app.screen.menu.selected_row.label} {app.screen.menu.selected_row.value}":
        await app.press_keys("down")


async def send_change_notification(app, topic=Topic.LOBBY):
    app.app._handle_notification(ChangeNotification(topic))
    await app.wait_for_idle()


@pytest.mark.parametrize("replaced", [False, True])
async def test_removed_challenge_is_replaced_by_placeholder_row(remote_member, connect_member, replaced):
    cy = connect_member("cy")
    lobby.create_challenge(cy, LOA, remote_member.player.id, BLACK, casual=True)
    lobby.create_challenge(cy, REVERSI, remote_member.player.id, BLACK)
    async with run_app(remote_member) as app:
        await app.select_item("Club")
        await highlight_menu_row(app, "to you Lines of Action")
        lobby.create_challenge(cy, LOA, remote_member.player.id, BLACK) if replaced else lobby.cancel_challenge(
            cy, lobby.list_challenges(cy)[0]
        )
        for key in ("enter", "x"):
            await send_change_notification(app)
            await app.press_keys(key)
            assert app.message == "That offer is gone."
        assert (membership.list_active_games(remote_member), len(lobby.list_challenges(remote_member))) == (
            [],
            1 + replaced,
        )
        await app.press_keys("down")
        await send_change_notification(app)
        assert "gone" not in [row.value for row in app.screen.menu.rows]


async def test_same_challenge_stays_selected_after_lobby_update(remote_member, connect_member):
    cy = connect_member("cy")
    for variant in (LOA, REVERSI):
        lobby.create_challenge(cy, variant, None, BLACK)
    lobby.create_challenge(cy, LOA, None, BLACK, lobby.TimeControl(5, 3))
    async with run_app(remote_member) as app:
        await app.select_item("Club")
        await highlight_menu_row(app, "Reversi")
        lobby.cancel_challenge(cy, lobby.list_challenges(cy)[0])
        await send_change_notification(app)
        await app.press_keys("enter")
        assert [live_game.variant_key for live_game in membership.list_active_games(remote_member)] == ["reversi"]


async def test_continue_menu_row_opens_same_game_after_external_update(remote_member, connect_member):
    _, cy = start_live_game(remote_member, connect_member("cy"), "3d", moves="f5")
    displayed_session, dee = start_live_game(remote_member, connect_member("dee"), "3d", moves="f5 d6")
    async with run_app(remote_member) as app:
        play_moves(cy, "d6")
        await send_change_notification(app, Topic.OWN_GAMES)
        assert app.screen.menu.selected_row.item_id == ("Continue", displayed_session.stored_game.id)
        dee.resign()
        await send_change_notification(app)
        await app.press_keys("enter")
        assert app.message == "That game no longer waits for you."


async def click_text(app, text):
    await app.wait_for_paint()
    y, line = next((y, line) for y, line in enumerate(app.text.splitlines()) if text in line)
    await app.pilot.click(offset=(line.index(text), y))
    await app.wait_for_idle()


async def test_click_on_arrow_changes_value_instead_of_activating_row(user):
    async with run_app(user) as app:
        await click_text(app, "›")
        await app.wait_for_text("‹ Scrambled Eggs")
        await click_text(app, "‹")
        await app.wait_for_text("‹ Lines of Action")
        await click_text(app, "Play")
        await app.wait_for_text("to move")


async def test_clicking_help_row_runs_the_action_of_its_key(user):
    async with run_app(user) as app:
        await app.press_keys("?")
        await click_text(app, "set up a game")
        await app.wait_for_text("New game")


async def test_phone_layout_has_message_below_board(user):
    async with run_app(user, start_game(user, LOA, None), size=(44, 40)) as app:
        await app.press_keys("b", "1")
        await app.wait_for_text("b1 can reach")
        lines = app.text.splitlines()
        assert tuple(app.board.size) == (44, 19)
        assert "b1 can reach" in lines[20]
        assert [line[:2].strip() for line in lines[2:18:2]] == ["8", "7", "6", "5", "4", "↖2", "2", "←6"]


async def test_large_window_shows_menu_row_descriptions_inline(user):
    async with run_app(user, size=(160, 48)) as app:
        await app.select_item("Settings")
        await app.wait_for_text("Shown on the leaderboard.")
        assert "Pieces slide" in app.text


async def test_toast_does_not_overlap_board_or_player_cards(user):
    async with LoaApp(user, GameController(start_game(user, LOA, None))).run_test(notifications=True) as pilot:
        app = AppDriver(pilot)
        await app.wait_for_text("to move")
        app.app.notify("Pizza is here", title="The host says")
        await app.wait_for_text("Pizza is here")
        toast = app.screen.query_one("Toast").region
        assert not toast.overlaps(app.board.region)
        assert not toast.overlaps(app.screen.query_one("PlayerCards").region)
