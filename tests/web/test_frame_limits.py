"""Tests that every kind of WebSocket frame counts towards a connection's rate limit."""

import asyncio
import itertools
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loa_tui.server.http.transport_limits import FrameLimiter
from tests.support.websocket_client import derive_cookie

CONTINUATION, TEXT, FINAL_CONTINUATION, PING, PONG = 0x00, 0x01, 0x80, 0x89, 0x8A


def build_frame(first_byte, payload=b"", is_masked=True):
    size = len(payload)
    short_size, extension_size = (size, 0) if size < 126 else (126, 2) if size < 1 << 16 else (127, 8)
    extension = size.to_bytes(extension_size) if extension_size else b""
    return bytes([first_byte, short_size | is_masked << 7]) + extension + bytes(4 * is_masked) + payload


async def open_raw_websocket(server, early_data=b""):
    """Send `server` a WebSocket handshake followed by `early_data`. Return the reader, writer and response headers."""
    url = urlsplit(server.page_url)
    reader, writer = await asyncio.open_connection(url.hostname, url.port)
    writer.write(
        f"GET /socket HTTP/1.1\r\nHost: {url.netloc}\r\nOrigin: {server.page_url}\r\nCookie: {derive_cookie('ann')}\r\n"
        "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n".encode()
        + early_data
    )
    return reader, writer, await reader.readuntil(b"\r\n\r\n")


@pytest.mark.parametrize("first_byte", [PING, PONG, CONTINUATION])
async def test_exceeding_frame_rate_limit_closes_connection(server, first_byte):
    reader, writer, _ = await open_raw_websocket(server)
    writer.write(build_frame(TEXT, b"{") + 150 * build_frame(first_byte))
    await asyncio.wait_for(reader.readuntil(b"too much too quickly"), 30)
    writer.close()


async def test_frames_within_rate_limit_are_handled(server):
    reader, writer, _ = await open_raw_websocket(server)
    writer.write(build_frame(TEXT, b'{"cmd": "open", '))
    writer.write(build_frame(PING, b"hello") + build_frame(FINAL_CONTINUATION, b'"value": "/you"}'))
    response = await asyncio.wait_for(reader.readuntil(b'"path":"/you"'), 30)
    assert build_frame(PONG, b"hello", is_masked=False) in response
    writer.close()


async def test_frames_before_handshake_are_rejected(server):
    _, writer, headers = await open_raw_websocket(server, build_frame(PING))
    assert headers.startswith(b"HTTP/1.1 400")
    writer.close()


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 125, 126, 300, 1 << 16]), st.booleans()), max_size=8),
    st.sampled_from([1, 2, 3, 7, 100, 1 << 20]),
)
def test_frame_count_is_independent_of_read_size(frames, read_size):
    class CountingRateLimiter:
        count = 0

        def consume_tokens(self):
            self.count += 1
            return True

    limiter = FrameLimiter(rate := CountingRateLimiter())
    stream = b"".join(build_frame(TEXT, bytes(size), is_masked) for size, is_masked in frames)
    assert all(
        limiter.try_consume_frame_tokens(bytes(chunk)) for chunk in itertools.batched(stream, read_size, strict=False)
    )
    assert rate.count == len(frames)
