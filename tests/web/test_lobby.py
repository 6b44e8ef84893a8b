"""Tests of the lobby and invitation pages, through a WebSocket client."""

import json

from loa_tui.rules import BLACK
from loa_tui.rules.time_control import TimeControl
from loa_tui.storage import Store
from loa_tui.storage.lobby import CHALLENGE_GRACE_SECONDS
from tests.web.test_playing import GAME_PARAMS, create_invitation, start_live_game


async def create_challenge(server, open_tab):
    ann = await open_tab(server, "ann", "/friend")
    await ann.run_action("challenge", **GAME_PARAMS | {"clock": "5+3", "name": "ann"})
    bob = await open_tab(server, "bob", "/lobby")
    await bob.wait_for_view("Accept ann's offer")
    return ann, bob


async def test_rated_challenge_is_labelled_rated_for_anonymous_browser(server, open_tab):
    _, bob = await create_challenge(server, open_tab)
    assert "5+3, rated" in json.dumps(bob.view)


async def test_challenge_persists_after_sender_reloads_page(server, open_tab):
    ann, bob = await create_challenge(server, open_tab)
    await ann.socket.close()
    await bob.wait_for_view("ann is reconnecting")
    assert "has dropped" in (await bob.run_action("accept", 1))["error"]
    ann = await open_tab(server, "ann", "/lobby")
    await bob.wait_for_view(lambda view: "reconnecting" not in json.dumps(view))
    assert (await bob.run_action("accept", 1, name="bob"))["path"] == "/game/1"
    await ann.wait_for_view("/game/1")
    assert [panel["name"] for panel in ann.view["players"]] == ["bob", "You"]


async def test_challenge_expires_after_grace_period_if_sender_disconnects(server, open_tab, data_directory):
    ann, bob = await create_challenge(server, open_tab)
    await ann.socket.close()
    await bob.wait_for_view("ann is reconnecting")
    store = Store(data_directory)
    store.database.execute("UPDATE offers SET made = made - ?", [CHALLENGE_GRACE_SECONDS])
    store.database.execute("UPDATE players SET last_seen = last_seen - ?", [CHALLENGE_GRACE_SECONDS])
    store.close()
    await bob.wait_for_view("There are none just now")


async def test_rematch_offer_persists_after_page_reload(server, open_tab):
    ann, bob = await start_live_game(server, open_tab, "b1b3 a2c2")
    await ann.run_action("action", "resign")
    await ann.run_action("action", "rematch")
    await bob.wait_for_view("Accept rematch")
    observer = await open_tab(server, "cy", "/lobby")
    for tab in (ann, bob):
        await tab.socket.close()
    await observer.wait_for_view("0 players here")
    ann, bob = [await open_tab(server, name, "/game/1") for name in ("ann", "bob")]
    await observer.wait_for_view("2 players here")
    assert (await bob.run_action("action", "rematch"))["path"] == "/game/2"


async def test_lobby_links_to_page_of_older_challenges(server, open_tab, data_directory):
    store = Store(data_directory)
    with store.database.begin_transaction():
        for index in range(60):
            player = store.players.register_player(f"key{index}", f"member{index}")
            store.lobby.add_challenge(player, None, "loa", BLACK, TimeControl(0, 0, 3))
    store.close()
    tab = await open_tab(server, "ann", "/lobby")
    assert {"Accept member59's offer", "10 older offers"} <= set(tab.button_labels)
    await tab.open_path("/lobby?offers=1")
    assert tab.button_labels[-2:] == ["Accept member0's offer", "Newer offers"]
    assert "is not a number" in json.dumps(await tab.open_path("/lobby?offers=x"))


async def test_third_browser_that_opens_an_accepted_invitation_spectates(server, open_tab):
    ann, path = await create_invitation(server, open_tab)
    await (await open_tab(server, "bob", path)).run_action("accept")
    spectator = await open_tab(server, "cy", path)
    assert spectator.view["path"] == "/game/1"
    for tab in (ann, spectator):
        await tab.wait_for_view("1 watching")
    await spectator.socket.close()
    await ann.wait_for_view(lambda view: "watching" not in json.dumps(view))


async def test_invitation_sender_is_notified_of_aborted_game(server, open_tab):
    ann, path = await create_invitation(server, open_tab)
    bob = await open_tab(server, "bob", path)
    assert (await bob.run_action("accept", name="no spaces or !"))["error"]
    assert bob.view["path"] == path
    await bob.run_action("accept", name="bob")
    await ann.wait_for_view("/game/1")
    await bob.run_action("action", "abort")
    await ann.wait_for_view("bob aborted the game")
    assert (await bob.open_path("/game/1"))["path"] == path
    assert "Try again" in bob.button_labels
    assert (await bob.run_action("accept"))["path"] == "/game/2"
    await ann.wait_for_view("/game/2")
