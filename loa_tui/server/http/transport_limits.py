"""Transport-level limits on the number of HTTP connections that are not logged in, and on the WebSocket frame rate.

aiohttp reports only whole messages, so frames are counted in the byte stream.
"""

import asyncio
from collections.abc import Callable
from typing import cast, override

from aiohttp import web

from loa_tui.server.http.request_validation import Site
from loa_tui.server.limits import CONNECTIONS_PER_CLIENT, Limits, PendingConnectionPool, RateLimiter
from loa_tui.server.network import compute_rate_limit_key

_CLOSE_TIMEOUT_SECONDS = 2


class SocketTracker:
    """A registry of the HTTP connections that are not logged in.

    Each connection is kept in a `PendingConnectionPool`, and is aborted after `limits.login_seconds` unless
    `untrack_transport` is called first.
    """

    def __init__(self, limits: Limits, site: Site) -> None:
        self.pool = PendingConnectionPool(
            limits.browsers + CONNECTIONS_PER_CLIENT, CONNECTIONS_PER_CLIENT * limits.browsers_per_address
        )
        self._site = site
        self._login_seconds = limits.login_seconds
        self._timers: dict[asyncio.Transport, asyncio.TimerHandle] = {}

    def create_protocol(self, create_http_protocol: Callable[[], asyncio.Protocol]) -> asyncio.Protocol:
        """Return the protocol for a new connection, which wraps the result of `create_http_protocol`."""
        return _TrackedProtocol(self, create_http_protocol())

    def track_transport(self, transport: asyncio.Transport, timeout_seconds: float | None = None) -> None:
        """Add `transport` to the pool of connections that are not logged in, and start a timer that aborts the
        connection.

        The timer expires after `timeout_seconds`, which defaults to the login timeout.
        """
        self.untrack_transport(transport)
        peer = str((transport.get_extra_info("peername") or ["?"])[0])
        self.pool.add(transport, compute_rate_limit_key(peer), transport.abort, self._site.is_trusted_proxy(peer))
        loop = asyncio.get_running_loop()
        self._timers[transport] = loop.call_later(timeout_seconds or self._login_seconds, transport.abort)

    def track_closing_transport(self, transport: asyncio.Transport) -> None:
        """Abort the closing `transport` after `_CLOSE_TIMEOUT_SECONDS`.

        Otherwise a peer that does not read could keep it open indefinitely.
        """
        if transport.get_protocol():  # asyncio clears it once the connection is lost.
            self.track_transport(transport, _CLOSE_TIMEOUT_SECONDS)

    def untrack_transport(self, transport: asyncio.Transport) -> float:
        """Remove `transport` from the pool of connections that are not logged in, and cancel its abort timer.

        Return the seconds that remained on the timer, or 0 if `transport` had no timer.
        """
        self.pool.discard(transport)
        if not (timer := self._timers.pop(transport, None)):
            return 0
        timer.cancel()
        return timer.when() - asyncio.get_running_loop().time()


def set_received_data_filter(transport: asyncio.Transport, accept_data: Callable[[bytes], bool]) -> None:
    """Install `accept_data` as a filter on `transport`. Received data for which it returns False is discarded."""
    cast(_TrackedProtocol, transport.get_protocol()).accept_data = accept_data


class _TrackedProtocol(asyncio.Protocol):
    """A wrapper that forwards every event to `protocol`, and reports connects and disconnects to `tracker`."""

    def __init__(self, tracker: SocketTracker, protocol: asyncio.Protocol) -> None:
        self._tracker, self._protocol = tracker, protocol
        self.accept_data: Callable[[bytes], bool] = lambda data: True

    @override
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._tracker.track_transport(self._transport)
        self._protocol.connection_made(transport)

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._tracker.untrack_transport(self._transport)
        self._protocol.connection_lost(exc)

    @override
    def data_received(self, data: bytes) -> None:
        if self.accept_data(data):
            self._protocol.data_received(data)

    @override
    def eof_received(self) -> bool | None:
        return self._protocol.eof_received()

    @override
    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    @override
    def resume_writing(self) -> None:
        self._protocol.resume_writing()


# RFC 6455, section 5.2. These are all in a header's second byte.
_MASK_FLAG, _LENGTH_MASK = 0x80, 0x7F
_EXTENDED_LENGTH_SIZES = {126: 2, 127: 8}
_BASE_HEADER_SIZE, _MASK_SIZE = 2, 4


class FrameLimiter:
    """A rate limiter for the frames in a WebSocket byte stream.

    Each frame consumes one token from `rate_limiter`. Continuation, ping and pong frames also count.
    """

    def __init__(self, rate_limiter: RateLimiter) -> None:
        self._rate_limiter = rate_limiter
        self._partial_header = b""
        self._remaining_frame_size = 0
        self._is_exceeded = False

    def try_consume_frame_tokens(self, data: bytes) -> bool:
        """Consume a rate limiter token for each frame that begins in `data`.

        Return False if this call or any earlier call exceeded the rate limit, and otherwise True.
        """
        data, offset = self._partial_header + data, self._remaining_frame_size
        while not self._is_exceeded and offset + _BASE_HEADER_SIZE <= len(data):
            flags, length_offset = data[offset + 1], offset + _BASE_HEADER_SIZE
            length_size = _EXTENDED_LENGTH_SIZES.get(payload_size := flags & _LENGTH_MASK, 0)
            if length_offset + length_size > len(data):
                break
            if length_size:
                payload_size = int.from_bytes(data[length_offset : length_offset + length_size])
            offset = length_offset + length_size + (_MASK_SIZE if flags & _MASK_FLAG else 0) + payload_size
            self._is_exceeded = not self._rate_limiter.consume_tokens()
        if not self._is_exceeded:
            self._partial_header, self._remaining_frame_size = data[offset:], max(offset - len(data), 0)
        return not self._is_exceeded


def limit_frame_rate(
    request: web.Request, transport: asyncio.Transport, rate_limiter: RateLimiter, on_exceeded: Callable[[], object]
) -> None:
    """Stop reading `transport`, and call `on_exceeded`, once its WebSocket frames exceed the rate of `rate_limiter`.

    Call this function before answering the handshake `request`. Raise `HTTPBadRequest` if the client has already sent
    data after `request`: RFC 6455 forbids that, and such data would bypass the limit.
    """
    # aiohttp has no public way to see the bytes that it has buffered for the WebSocket.
    if request.body_exists or request.protocol._message_tail:
        raise web.HTTPBadRequest(text="A WebSocket must send nothing until its handshake has been answered.")
    limiter = FrameLimiter(rate_limiter)

    def accept_data(data: bytes) -> bool:
        if not (is_allowed := limiter.try_consume_frame_tokens(data)):
            transport.pause_reading()
            on_exceeded()
        return is_allowed

    set_received_data_filter(transport, accept_data)
