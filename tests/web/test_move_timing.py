"""Tests that a move sent over a WebSocket is timed by its arrival at the server.

The server runs in this process, so that a test can block its database thread.
"""

import asyncio
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

from loa_tui.club import db_worker
from loa_tui.rules import BLACK, WHITE, Termination
from loa_tui.server.http.listener import HttpListener
from loa_tui.server.http.request_validation import Site
from loa_tui.server.http.workers import SchedulingClass, Sender
from loa_tui.server.hub import Hub
from loa_tui.server.limits import Limits
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.deadlines import backdate_turn_start, load_live_game, sleep_past_deadline
from tests.support.helpers import execute_sql, run_cli
from tests.support.polling import async_wait_until
from tests.support.websocket_client import WebSocketClient
from tests.web.test_linking import create_member
from tests.web.test_playing import start_live_game


@pytest.fixture
async def server(data_directory):
    site = Site("127.0.0.1", 0, None, False)
    with closing(Hub(data_directory, Limits())) as hub:
        listener = HttpListener(site, hub, None)
        await listener.open()
        hub.database_worker.set_clocks_running(True)
        yield SimpleNamespace(page_url=site.base_url, workers=listener._workers, hub=hub)
        await listener.close()


@pytest.fixture
async def player_tabs(server, open_tab):
    """Black's and White's tabs in a live game. Black is to move, with five minutes on the clock."""
    black, white = await start_live_game(server, open_tab, "b1b3 a2c2", clock="5+0")
    await black.wait_for_view(lambda view: view["board"]["moves"])
    return black, white


@contextmanager
def block_database_thread(server):
    is_blocked, is_released = threading.Event(), threading.Event()
    server.workers.run_in_database_thread(lambda: (is_blocked.set(), is_released.wait()))
    assert is_blocked.wait(30)
    try:
        yield
    finally:
        is_released.set()


async def send_move(tab, move="g1g3"):
    await tab.send_request("move", move, token=tab.view["token"])


async def test_queued_move_is_timed_by_its_arrival_at_server(server, player_tabs, open_tab, data_directory):
    black, white = player_tabs
    second_black = await open_tab(server, "ann", black.view["path"])
    deadline = backdate_turn_start(data_directory)
    with block_database_thread(server):
        await black.send_request("refresh")
        sent_at = time.time()
        await send_move(black)
        await sleep_past_deadline(deadline)
        for other_tab in (second_black, white):
            await other_tab.send_request("refresh")
    await white.wait_for_view("g1 to g3")
    game = load_live_game(data_directory)
    assert not game.outcome
    assert 0 < game.time_left[BLACK] <= deadline - sent_at


async def test_queued_move_is_played_after_socket_closes(server, player_tabs, data_directory):
    black, white = player_tabs
    deadline = backdate_turn_start(data_directory)
    with block_database_thread(server):
        await send_move(black)
        await black.socket.close()
        await sleep_past_deadline(deadline)
    await white.wait_for_view("g1 to g3")


async def test_move_on_new_connection_is_timed_by_its_arrival(server, player_tabs, http_session, data_directory):
    black, white = player_tabs
    deadline = backdate_turn_start(data_directory)
    with block_database_thread(server):
        reconnected = await WebSocketClient.connect(http_session, server.page_url, "ann")
        await reconnected.send_request("open", black.view["path"])
        await reconnected.send_request("move", "g1g3", token=black.view["token"])
        await sleep_past_deadline(deadline)
    await white.wait_for_view("g1 to g3")


async def test_move_after_deadline_loses_even_if_earlier_request_is_queued(server, player_tabs, data_directory):
    black, white = player_tabs
    deadline = backdate_turn_start(data_directory)
    with block_database_thread(server):
        await black.send_request("refresh")
        await sleep_past_deadline(deadline)
        await send_move(black)
        await asyncio.sleep(0.1)
    await white.wait_for_view("ran out of time")
    game = load_live_game(data_directory)
    assert (game.outcome, len(game.history.moves)) == ((WHITE, Termination.TIME), 2)


async def test_pending_input_defers_loss_on_time_only_up_to_limit(server, player_tabs, data_directory, monkeypatch):
    monkeypatch.setattr(db_worker, "MAX_TIMEOUT_DEFERRAL_SECONDS", 0.2)
    backdate_turn_start(data_directory)
    with block_database_thread(server):
        await player_tabs[0].send_request("refresh")
        await async_wait_until(lambda: load_live_game(data_directory).outcome == (WHITE, Termination.TIME))


async def test_pending_input_from_opponent_does_not_defer_loss_on_time(server, player_tabs, data_directory):
    backdate_turn_start(data_directory)
    with block_database_thread(server):
        await player_tabs[1].send_request("refresh")
        await async_wait_until(lambda: load_live_game(data_directory).outcome == (WHITE, Termination.TIME))


async def test_queued_first_move_prevents_an_abort(server, open_tab, data_directory):
    black, white = await start_live_game(server, open_tab, clock="5+0")
    deadline = backdate_turn_start(data_directory, Limits.first_move_seconds + 1)
    with block_database_thread(server):
        await send_move(black)
        await sleep_past_deadline(deadline)
    await white.wait_for_view("g1 to g3")


async def test_clock_starts_when_opponents_move_is_delivered(server, player_tabs, user, data_directory):
    black, _ = player_tabs
    stored_game = user.store.games.find_by_id(1)
    with block_database_thread(server):
        # As if both moves had been made over SSH.
        history = stored_game.game.history.play("g1g3").play("h7f7")
        committed_at = user.store.games.save_game(
            stored_game, replace(stored_game.game, history=history)
        ).game.clock_updated_at
        server.hub.handle_message(0, ChangeNotification(Topic.GAME, stored_game.id))
        await asyncio.sleep(0.5)
    await black.wait_for_view("h7 to f7")
    assert load_live_game(data_directory).clock_updated_at >= committed_at + 0.5


async def test_win_claim_fails_if_opponents_move_is_queued(server, open_tab, data_directory):
    black, white = await start_live_game(server, open_tab, "b1b3 a2c2")
    await black.wait_for_view(lambda view: view["board"]["moves"])
    execute_sql(data_directory / STORE_FILE_NAME, f"UPDATE games SET claim_from = {time.time()}")
    with block_database_thread(server):
        await white.send_request("action", "claim")
        await async_wait_until(lambda: server.hub._list_pending_inputs())
        await send_move(black)
        await async_wait_until(lambda: len({pending.player_id for pending in server.hub._list_pending_inputs()}) == 2)
    await white.wait_for_view("g1 to g3")
    assert not load_live_game(data_directory).outcome


async def test_database_calls_are_scheduled_fairly_between_addresses(server):
    order = []
    heavy_calls = [
        (Sender("heavy", str(index)), lane)
        for index in range(40)
        for lane in (SchedulingClass.MOVE, SchedulingClass.REQUEST)
    ]
    with block_database_thread(server):
        calls = [
            server.workers.run_in_database_thread(partial(order.append, sender.address_key), sender, lane)
            for sender, lane in [*heavy_calls, (Sender("light", "cookie"), SchedulingClass.REQUEST)]
        ]
    await asyncio.gather(*calls)
    assert order.index("light") == 1


async def test_queued_request_is_ignored_after_tab_links_to_another_member(server, open_tab):
    member = await create_member(server, open_tab, "bob")
    phone = await create_member(server, open_tab, "ann")
    with block_database_thread(server):
        await phone.send_request("link", code=member.copyable_text)
        await phone.send_request("rename", name="eve")
        await asyncio.sleep(0.1)
    assert await phone.wait_for_view(lambda view: "restart" in view) == {"restart": True}
    with pytest.raises(ConnectionError):
        await phone.receive_view()
    assert "eve" not in run_cli("club", "members")[1]
