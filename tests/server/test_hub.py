"""Tests of the server's connection hub, using in-process clients that have no terminal or socket."""

import asyncio
from contextlib import closing

import pytest

from loa_tui.club import live_games, lobby
from loa_tui.club.admin import ClubAdmin
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import new_games, saved_games
from loa_tui.rules import LoaError
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.variants import REVERSI
from loa_tui.server.backend import MessageType
from loa_tui.server.hub import Hub
from loa_tui.server.limits import ConnectionLimiter, Limits
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from tests.support.helpers import lock_store, play_moves
from tests.support.polling import async_wait_until


@pytest.fixture
async def hub(data_directory):
    with closing(Hub(data_directory, Limits(searches=1))) as hub:
        yield hub


def connect_hub_member(hub, name):
    """Log member `name` in to `hub`. Return the session, and a list of its notifications and disconnect reasons."""
    events = []
    backend = hub.create_backend(next(hub.connection_ids), events.append, name, "127.0.0.1")
    backend.subscribe_to_changes(events.append)
    return UserSession.open_on_server(backend, name, name, prompt_name=None), events


async def test_move_notifies_only_subscribed_clients(hub):
    (bob, bob_events), (cy, cy_events), (dee, dee_events), (_, eve_events) = (
        connect_hub_member(hub, name) for name in ("bob", "cy", "dee", "eve")
    )
    await async_wait_until(lambda: len(lobby.list_online_players(bob)) == 4)
    game_id = new_games.create_live_game(bob.store, bob.player, cy.player, GameConfig(REVERSI, TimeControl(5, 3))).id
    notification = ChangeNotification(Topic.GAME, game_id)
    for user in (bob, dee):
        live_games.subscribe_to_game(saved_games.open_game(user, game_id))
    await async_wait_until(lambda: notification in dee_events)
    play_moves(saved_games.open_game(bob, game_id), "f5")
    await async_wait_until(lambda: ChangeNotification(Topic.OWN_GAMES, cy.player.id) in cy_events)
    assert [events.count(notification) for events in (bob_events, cy_events, dee_events)] == [1, 0, 2]
    assert set(eve_events) <= {ChangeNotification(Topic.LOBBY)}
    await async_wait_until(lambda: bob.store.lobby.get_spectators(game_id).names == ("dee",))


async def test_kicked_client_is_disconnected(hub):
    bob, events = connect_hub_member(hub, "bob")
    await async_wait_until(lambda: lobby.list_online_players(bob))
    ClubAdmin(bob.store, is_server_running=True).kick_player("bob")
    await async_wait_until(lambda: "The host has disconnected you." in events)
    hub.remove_client(1)
    await async_wait_until(lambda: not lobby.list_online_players(bob))


async def test_clients_are_notified_when_online_status_write_fails(hub, user, data_directory):
    backend = hub.create_backend(1, print, None, "127.0.0.1")
    with lock_store(data_directory):
        backend.on_login(user.player)
        await async_wait_until(lambda: not backend.is_connection_state_stored())
    await async_wait_until(backend.is_connection_state_stored)
    assert user.store.lobby.list_connected_players() == [user.player]


async def test_only_slow_searches_wait_for_search_slot(hub, monkeypatch):
    monkeypatch.setattr("loa_tui.server.backend.COMPILED", True)
    backends, order = [hub.create_backend(index, print, None, "127.0.0.1") for index in range(3)], []

    def run_search(index, quick=False):
        with backends[index].acquire_search_slot(SearchLimits(), quick):
            order.append(index)

    first_slot = backends[0].acquire_search_slot(SearchLimits())
    await asyncio.to_thread(first_slot.__enter__)
    queued_search = asyncio.create_task(asyncio.to_thread(run_search, 1))
    await asyncio.to_thread(run_search, 2, quick=True)
    await async_wait_until(lambda: len(hub._search_queues[MessageType.REQUEST_SEARCH_SLOT].requests) == 2)
    hint_slot = backends[2].acquire_hint_slot(SearchLimits())
    await asyncio.wait_for(asyncio.to_thread(hint_slot.__enter__), 30)
    hint_slot.__exit__(None, None, None)
    assert order == [2]
    first_slot.__exit__(None, None, None)
    await asyncio.wait_for(queued_search, 30)
    assert order == [2, 1]


def test_connection_limiter_rejects_connections_over_either_limit():
    limiter = ConnectionLimiter(3, 2)
    assert [limiter.acquire_slot(connection_id, "near") for connection_id in (1, 2)] == ["", ""]
    assert "only 2 connections" in limiter.acquire_slot(3, "near")
    assert limiter.acquire_slot(4, "far") == ""
    assert "full" in limiter.acquire_slot(5, "farther")


def test_create_live_game_rejects_ineligible_players(user, connect_member):
    store, bob, guest = user.store, connect_member("bob").player, user.store.players.add_guest()
    assert not new_games.create_live_game(store, bob, guest, GameConfig(REVERSI)).is_rated
    with pytest.raises(LoaError, match="slow game"):
        new_games.create_live_game(store, guest, bob, GameConfig(REVERSI, TimeControl(0, 0, 3)))
    with pytest.raises(LoaError, match="yourself"):
        new_games.create_live_game(store, bob, bob, GameConfig(REVERSI))
