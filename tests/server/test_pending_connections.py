"""Tests that unauthenticated connections cannot prevent members from connecting."""

import asyncio
import socket
import sys
from collections import Counter
from contextlib import ExitStack
from functools import partial

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from loa_tui.server.limits import CONNECTIONS_PER_CLIENT, PendingConnectionPool
from tests.support import server_process
from tests.support.helpers import only_unix, run_cli
from tests.support.server_process import ServerProcess, derive_client_key
from tests.support.ssh_clients import SshClient
from tests.support.websocket_client import WebSocketClient

needs_loopback_range = pytest.mark.skipif(sys.platform != "linux", reason="needs all of 127.0.0.0/8 on loopback")


def start_private_server(data_directory, *limits, flags=()):
    """Start a server in `data_directory` whose `authorized_keys` file lists only the key of "ann".

    Each of `limits` is a `--limit` value, and `flags` are additional command-line arguments.
    """
    data_directory.mkdir(exist_ok=True)
    (keys_path := data_directory / "members.pub").write_bytes(derive_client_key("ann").export_public_key())
    return ServerProcess(
        data_directory,
        "--web",
        "0",
        "--authorized-keys",
        str(keys_path),
        *flags,
        *(f"--limit={limit}" for limit in limits),
    )


def create_link_code():
    return run_cli("club", "admit", "bob")[1].split()[-1]


async def assert_browser_can_log_in(server, session, **headers):
    tab = await WebSocketClient.connect(session, server.page_url, "bob", **headers)
    await tab.open_path("/")
    assert await tab.run_action("link", code=await asyncio.to_thread(create_link_code)) == {"restart": True}
    tab = await WebSocketClient.connect(session, server.page_url, "bob", **headers)
    await tab.open_path("/you")
    await tab.wait_for_view("You are bob.")
    return tab


def open_idle_sockets(stack, port, count):
    """Open `count` sockets to `port`, each from a different loopback address."""
    for index in range(count):
        source_address = (f"127.1.{index // 250}.{index % 250 + 1}", 0)
        stack.enter_context(socket.create_connection(("127.0.0.1", port), source_address=source_address))


@pytest.fixture
async def http_session():
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as client_session:
        yield client_session


@given(st.integers(1, 20), st.integers(1, 20), st.lists(st.sampled_from("abcde")))
def test_pool_admits_new_connection_without_exceeding_limits(capacity, max_per_address, addresses):
    pool, open_connections = PendingConnectionPool(capacity, max_per_address), {}
    for index, address in enumerate(addresses):
        open_connections[index] = address
        pool.add(index, address, partial(open_connections.pop, index))
        assert index in open_connections
        assert len(open_connections) <= capacity
        assert max(Counter(open_connections.values()).values()) <= max_per_address


def test_flooding_address_evicts_only_its_own_connections():
    pool, evicted = PendingConnectionPool(20, 100), []
    for connection, address in [("member", "a"), *((index, "b") for index in range(50))]:
        pool.add(connection, address, partial(evicted.append, connection))
    assert evicted == list(range(31))


def test_full_pool_evicts_oldest_connections_to_admit_new_client():
    pool, evicted = PendingConnectionPool(20, 100), []
    for connection, address in enumerate([*map(str, range(20)), *["member"] * CONNECTIONS_PER_CLIENT]):
        pool.add(connection, address, partial(evicted.append, connection))
    assert evicted == list(range(CONNECTIONS_PER_CLIENT))


@only_unix
@pytest.mark.parametrize("flags", [[], ["--behind-proxy"]])
async def test_unauthorized_tabs_use_no_connection_slot(data_directory, http_session, flags):
    with start_private_server(
        data_directory, "browsers=2", "browsers-per-address=1", "login-seconds=600", flags=flags
    ) as server:
        strangers = []
        for index in range(20):
            strangers.append(
                await WebSocketClient.connect(
                    http_session, server.page_url, str(index), **{"X-Forwarded-For": f"10.0.0.{index}"}
                )
            )
            assert (await strangers[-1].open_path("/")).get("heading") == "A private club"
        await assert_browser_can_log_in(server, http_session)
        await strangers[0].wait_for_view("suspend")


@only_unix
async def test_only_unauthorized_tabs_time_out(data_directory, http_session):
    with start_private_server(data_directory, "login-seconds=3") as server:
        code = create_link_code()
        link_tab = await WebSocketClient.connect(http_session, server.page_url, "bob")
        await link_tab.open_path("/")
        await link_tab.run_action("link", code=code)
        member = await WebSocketClient.connect(http_session, server.page_url, "bob")
        stranger = await WebSocketClient.connect(http_session, server.page_url, "stranger")
        await stranger.wait_for_view("suspend")
        with pytest.raises(ConnectionError):
            await stranger.receive_view()
        assert (await member.open_path("/you"))["heading"] == "You"


@needs_loopback_range
async def test_idle_sockets_do_not_block_members(data_directory, http_session):
    limits = "browsers=2", "connections=2", "login-seconds=600"
    with start_private_server(data_directory, *limits) as server, ExitStack() as stack:
        for port in (server.port, URL(server.page_url).port):
            open_idle_sockets(stack, port, 50)
        await assert_browser_can_log_in(server, http_session)
        await SshClient.open_session(server, "ann", derive_client_key("ann"), expected_output=b"Playing as ann")


@needs_loopback_range
async def test_idle_sockets_do_not_exhaust_a_low_file_limit(data_directory, http_session, monkeypatch):
    monkeypatch.setattr(server_process, "LOA_COMMAND", ["prlimit", "--nofile=400", *server_process.LOA_COMMAND])
    with start_private_server(data_directory, "login-seconds=600") as server, ExitStack() as stack:
        with server.suspend_processes():  # They all wait in the kernel's queue, and arrive at once.
            for port in (server.port, URL(server.page_url).port):
                open_idle_sockets(stack, port, 420)
        await assert_browser_can_log_in(server, http_session)
        await SshClient.open_session(server, "ann", derive_client_key("ann"), expected_output=b"Playing as ann")
    assert "the system allows 400" in server.log_path.read_text()
    assert "Traceback" not in server.log_path.read_text()


@only_unix
async def test_private_server_closes_an_unfinished_ssh_login(data_directory):
    with start_private_server(data_directory, "login-seconds=1") as server:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(b"SSH-2.0-slow\r\n")
        assert b"Logging in took more than 1 seconds" in await asyncio.wait_for(reader.read(), 30)
        writer.close()


@only_unix
async def test_ssh_link_code_is_accepted_while_server_is_full(data_directory):
    with start_private_server(data_directory, "connections=1") as server:
        await SshClient.open_session(server, "ann", derive_client_key("ann"), expected_output=b"Playing as ann")
        await SshClient.open_session(
            server, create_link_code(), derive_client_key("bob"), expected_output=b"This key is now bob's"
        )
