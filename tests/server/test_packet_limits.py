"""Tests that SSH protocol packets other than terminal input count towards a client's rate limit."""

import asyncio

import pytest
from asyncssh.constants import MSG_CHANNEL_WINDOW_ADJUST, MSG_GLOBAL_REQUEST, MSG_IGNORE
from asyncssh.packet import Boolean, String, UInt32

from tests.support.polling import async_wait_until
from tests.support.ssh_clients import SshClient, start_server_with_limits

FLOODS = {
    "keepalives": (1500, MSG_GLOBAL_REQUEST, String("keepalive@openssh.com") + Boolean(False)),
    "ignored packets": (1500, MSG_IGNORE, String("")),
    "large ignored packets": (40, MSG_IGNORE, String(bytes(30_000))),
    "window adjustments": (1500, MSG_CHANNEL_WINDOW_ADJUST, UInt32(0) + UInt32(0)),
}


@pytest.mark.parametrize("flood", FLOODS)
async def test_packet_flood_disconnects_only_its_sender(server, flood):
    member, sender = await SshClient.open_session(server), await SshClient.open_session(server)
    packet_count, packet_type, payload = FLOODS[flood]
    for _ in range(packet_count):
        sender.connection.send_packet(packet_type, payload)
    await asyncio.wait_for(sender.connection.wait_closed(), 30)
    await member.send_keys("?", b"Keys and rules")
    member.connection.abort()


async def test_repeated_key_exchanges_end_the_connection(server):
    connection = await server.connect_ssh("ann", None)
    for _ in range(50):
        if connection.is_closed():
            break
        connection._send_kexinit()
        connection._kexinit_sent = True
        await async_wait_until(lambda: connection._kex_complete or connection.is_closed())
    assert "closed: 'This client has sent" in server.log_path.read_text()


async def test_login_succeeds_at_lowest_keystroke_rate_limit(data_directory):
    with start_server_with_limits(data_directory, "keys-a-second=1") as server:
        client = await SshClient.open_session(server)
        await client.send_keys("?", b"Keys and rules")
        client.connection.abort()
