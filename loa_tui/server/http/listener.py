"""The HTTP listener, which serves the web client's static files and accepts WebSocket connections."""

import asyncio
import gzip
import logging
import re
import secrets
import zlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager
from functools import partial
from importlib import resources
from pathlib import PurePath

from aiohttp import web
from aiohttp.http import HttpProcessingError

from loa_tui.presenters.browser_session import BrowserSession, BrowserStores, compute_browser_fingerprint
from loa_tui.rules import LoaError
from loa_tui.rules.time_control import SECONDS_PER_DAY
from loa_tui.server.http.connection import WebSocketConnection, create_websocket_response
from loa_tui.server.http.request_validation import Site
from loa_tui.server.http.transport_limits import SocketTracker
from loa_tui.server.http.workers import Sender, WorkerPool
from loa_tui.server.hub import Hub
from loa_tui.server.limits import BURST_SECONDS, ConnectionLimiter, PendingConnectionPool, RateLimiter
from loa_tui.server.network import (
    compute_rate_limit_key,
    create_listen_options,
    increase_listen_backlog,
    translate_listen_errors,
)
from loa_tui.storage.errors import StoreError
from loa_tui.text import format_sentence
from loa_tui.web import routes
from loa_tui.web.tab import TabSession
lazy from loa_tui.server.access_control import AccessControl, AuthorizedConnection

_TEXT_CONTENT_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/manifest+json",
}
_IMAGE_CONTENT_TYPES = {".webp": "image/webp", ".png": "image/png"}


class StaticFile:
    """A static file cached in memory, with its ETag. A text file also has a gzip-compressed copy."""

    def __init__(self, content: bytes, suffix: str) -> None:
        self._content, self._etag = content, f'W/"{zlib.crc32(content):x}"'
        self._gzip_content = gzip.compress(content) if suffix in _TEXT_CONTENT_TYPES else None
        self._content_type = (
            f"{_TEXT_CONTENT_TYPES[suffix]}; charset=utf-8"
            if suffix in _TEXT_CONTENT_TYPES
            else _IMAGE_CONTENT_TYPES[suffix]
        )

    def build_response(self, request: web.Request) -> web.Response:
        """Return the HTTP response that serves this file for `request`.

        The `no-cache` directive makes browsers revalidate the file, so that they load a new version immediately after a
        server upgrade.
        """
        headers = {"ETag": self._etag, "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
        if request.headers.get("If-None-Match") == self._etag:
            return web.Response(status=304, headers=headers)
        headers["Content-Type"] = self._content_type
        if self._gzip_content and "gzip" in request.headers.get("Accept-Encoding", ""):
            return web.Response(body=self._gzip_content, headers=headers | {"Content-Encoding": "gzip"})
        return web.Response(body=self._content, headers=headers)


def load_static_files() -> dict[str, StaticFile]:
    """Return the web client's static files, keyed by file name.

    Requested names are looked up in this mapping and never on disk, which prevents path traversal.
    """
    files = ((file, PurePath(file.name).suffix) for file in (resources.files("loa_tui.web") / "static").iterdir())
    return {
        file.name: StaticFile(file.read_bytes(), suffix)
        for file, suffix in files
        if suffix in _TEXT_CONTENT_TYPES | _IMAGE_CONTENT_TYPES
    }


log = logging.getLogger("loa")
COOKIE_NAME = "loa"
_SECRET_BYTES = 32
_SECRET_PATTERN = re.compile(r"[0-9a-f]{64}")
# Each page load or WebSocket handshake renews the cookie. Browsers allow at most 400 days.
_HTTPS_COOKIE_SECONDS = 400 * SECONDS_PER_DAY
_HTTP_COOKIE_SECONDS = 30 * SECONDS_PER_DAY
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Server": "loa-tui",
}
_SECONDS_PER_HOUR = 3600
_CLEANUP_INTERVAL_SECONDS = 600


class HttpListener:
    """The `main.Listener` implementation that serves browsers over HTTP and WebSockets."""

    def __init__(self, site: Site, hub: Hub, access_control: AccessControl | None) -> None:
        self._site, self._hub, self._access_control, limits = site, hub, access_control, hub.limits
        self.max_file_count = limits.browsers
        self._socket_tracker = SocketTracker(limits, site)
        self._unauthorized_tabs = PendingConnectionPool(limits.browsers, limits.browsers_per_address)
        self.pending_pools = (
            [self._socket_tracker.pool, self._unauthorized_tabs] if access_control else [self._socket_tracker.pool]
        )
        self._static_files = load_static_files()
        self._workers = WorkerPool(limits)
        self._connection_limiter = ConnectionLimiter(limits.browsers, limits.browsers_per_address)
        self._request_limiter = RateLimiter(limits.requests_a_second, BURST_SECONDS * limits.requests_a_second)
        self._signup_limiter = RateLimiter(limits.new_players_an_hour / _SECONDS_PER_HOUR, limits.new_players_an_hour)
        """The per-address rate limit on new accounts. It is accessed only in the database thread."""
        self._connections: dict[WebSocketConnection, asyncio.Task[object] | None] = {}
        self._shutdown_event = asyncio.Event()
        self._exit_stack = AsyncExitStack()

    async def open(self) -> list[str]:
        site, exit_stack = self._site, self._exit_stack
        exit_stack.callback(self._workers.close)
        runner = web.AppRunner(self._build_application(), access_log=None, shutdown_timeout=1)
        await runner.setup()
        exit_stack.push_async_callback(runner.cleanup)
        assert runner.server
        with translate_listen_errors(site.host, site.port):
            listener = await asyncio.get_running_loop().create_server(
                partial(self._socket_tracker.create_protocol, runner.server),
                start_serving=False,
                **create_listen_options(site.host, site.port),
            )
            exit_stack.callback(listener.close)
            site.port = listener.sockets[0].getsockname()[1]
            self._stores = await self._workers.run_in_database_thread(partial(BrowserStores, site.base_url))
            exit_stack.push_async_callback(self._workers.run_in_database_thread, self._stores.close)
            await listener.start_serving()
            increase_listen_backlog(listener.sockets)
        exit_stack.callback(asyncio.create_task(self._prune_limiters_and_inactive_users_periodically()).cancel)
        return site.format_startup_lines()

    async def close(self) -> None:
        self._shutdown_event.set()
        for connection in self._connections:
            connection.request_close()
        await asyncio.gather(*filter(None, self._connections.values()), return_exceptions=True)
        await self._exit_stack.aclose()

    async def _prune_limiters_and_inactive_users_periodically(self) -> None:
        while True:
            self._request_limiter.prune_idle_keys()
            await self._workers.run_in_database_thread(self._signup_limiter.prune_idle_keys)
            await self._workers.run_in_database_thread(self._stores.delete_inactive_users)
            await asyncio.sleep(_CLEANUP_INTERVAL_SECONDS)

    def _build_application(self) -> web.Application:
        @web.middleware
        async def validate_request(
            request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
        ) -> web.StreamResponse:
            if not self._site.is_allowed_host(request):
                raise web.HTTPMisdirectedRequest(text="This server does not go by that name. Its host can add --url.")
            if not self._request_limiter.consume_tokens(compute_rate_limit_key(self._site.get_client_address(request))):
                raise web.HTTPTooManyRequests(text="Too many requests from this address. Please wait a moment.")
            self._site.check_scheme(request)
            return await handler(request)

        async def add_security_headers(request: web.Request, response: web.StreamResponse) -> None:
            response.headers.update(_SECURITY_HEADERS)

        # Malformed requests are client errors, and must not flood the log.
        logging.getLogger("aiohttp.server").addFilter(_is_log_record_of_server_error)
        application = web.Application(middlewares=[validate_request])
        application.on_response_prepare.append(add_security_headers)
        application.add_routes(
            [
                web.get("/socket", self._serve_websocket),
                web.get("/static/{name}", self._serve_static_file),
                web.get("/{path:.*}", self._serve_page),
            ]
        )
        return application

    async def _serve_static_file(self, request: web.Request) -> web.Response:
        if not (file := self._static_files.get(request.match_info["name"])):
            raise web.HTTPNotFound
        return file.build_response(request)

    async def _serve_page(self, request: web.Request) -> web.Response:
        """Respond to `request` with index.html, and set the cookie that identifies the browser.

        The status is 404 if the path matches no route. The database is not accessed.
        """
        response = self._static_files["index.html"].build_response(request)
        if response.body and not routes.has_route(request.path):
            response.set_status(web.HTTPNotFound.status_code)  # The page displays the error.
        response.headers["Cache-Control"] = "private, no-cache"
        self._set_identity_cookie(request, response, _find_cookie_secret(request) or secrets.token_hex(_SECRET_BYTES))
        return response

    def _set_identity_cookie(self, request: web.Request, response: web.StreamResponse, secret: str) -> None:
        is_secure = self._site.is_secure(request)
        max_age = _HTTPS_COOKIE_SECONDS if is_secure else _HTTP_COOKIE_SECONDS
        response.set_cookie(COOKIE_NAME, secret, max_age=max_age, httponly=True, samesite="Lax", secure=is_secure)

    async def _serve_websocket(self, request: web.Request) -> web.StreamResponse:
        if not self._site.is_same_origin(request):
            raise web.HTTPForbidden(text="Only this server's own page may connect.")
        if self._shutdown_event.is_set() or not (transport := request.transport):
            raise web.HTTPServiceUnavailable
        hub, address = self._hub, self._site.get_client_address(request)
        socket = create_websocket_response(hub.limits)
        if secret := _find_cookie_secret(request):
            self._set_identity_cookie(
                request, socket, secret
            )  # A tab may reconnect for months without loading the page.
        sender = Sender(compute_rate_limit_key(address), compute_browser_fingerprint(secret) if secret else "")
        connection = WebSocketConnection(next(hub.connection_ids), socket, sender, self._workers, hub.limits)
        await connection.accept_handshake(request, transport)
        log.info("connection %d from %s, a browser", connection.id, address)
        self._connections[connection] = asyncio.current_task()
        try:
            if secret:
                await self._run_tab_session(
                    connection, transport, sender.fingerprint, address, request.headers.get("User-Agent", "")
                )
            else:
                connection.disconnect("The game knows you by a cookie. Please allow this site one, and try again.")
        finally:
            self._socket_tracker.track_closing_transport(transport)
            await connection.close()
            self._connection_limiter.slots.pop(connection.id, None)
            await connection.close_tab_and_retry_pending_writes(self._shutdown_event)
            del self._connections[connection]
            log.info("connection %d closed", connection.id)
        return socket

    async def _run_tab_session(
        self,
        connection: WebSocketConnection,
        transport: asyncio.Transport,
        fingerprint: str,
        address: str,
        user_agent: str,
    ) -> None:
        # Register with the hub first, so that a revocation during authorization is not missed.
        backend = self._hub.create_backend(
            connection.id, connection.disconnect, fingerprint, address, connection.find_oldest_pending_input_time
        )
        backend.input_timestamps = connection.input_timestamps
        address_key = compute_rate_limit_key(address)
        cleanup = ExitStack()
        try:
            is_locked = (
                not await self._access_control.is_browser_authorized(fingerprint, address)
                if self._access_control
                else False
            )
            if is_locked:
                cleanup.enter_context(self._apply_unauthorized_tab_limits(connection, transport, address_key))
            elif rejection := self._connection_limiter.acquire_slot(connection.id, address_key):
                connection.disconnect(rejection)
                return
            else:
                self._socket_tracker.untrack_transport(transport)
                backend.subscribe_to_changes(connection.on_notification)
                if access_control := self._access_control:
                    access_control.connections[connection.id] = AuthorizedConnection(
                        fingerprint, address, connection.disconnect
                    )
                    cleanup.callback(access_control.connections.pop, connection.id, None)
            check_signup_allowed = partial(self._check_signup_allowed, address_key)
            tab = await self._workers.run_in_database_thread(
                lambda: TabSession(
                    BrowserSession(self._stores, backend, fingerprint, check_signup_allowed, is_locked, user_agent)
                ),
                connection.sender,
            )
            await connection.serve_tab(tab)
        except StoreError as error:  # The page reconnects.
            log.error("fault: %s", error.message_with_path)
        except LoaError as error:
            connection.disconnect(format_sentence(error))
        finally:
            cleanup.close()
            self._hub.remove_client(connection.id)

    @contextmanager
    def _apply_unauthorized_tab_limits(
        self, connection: WebSocketConnection, transport: asyncio.Transport, address_key: str
    ) -> Iterator[None]:
        """Count `connection` as unauthenticated while the `with` block runs.

        The WebSocket `connection` is suspended if its login timeout expires, or if it is evicted by the limit on
        unauthenticated connections. `address_key` is the client IP address key that this limit uses.
        """

        def suspend_tab() -> None:
            connection.suspend()
            self._socket_tracker.track_closing_transport(transport)

        timer = asyncio.get_running_loop().call_later(self._socket_tracker.untrack_transport(transport), suspend_tab)
        self._unauthorized_tabs.add(connection, address_key, suspend_tab)
        try:
            yield
        finally:
            timer.cancel()
            self._unauthorized_tabs.discard(connection)

    def _check_signup_allowed(self, address_key: str) -> None:
        if not self._signup_limiter.consume_tokens(address_key):
            raise LoaError("too many new players have come from this address; please try again later")


def _find_cookie_secret(request: web.Request) -> str | None:
    secret = request.cookies.get(COOKIE_NAME, "")
    return secret if _SECRET_PATTERN.fullmatch(secret) else None


def _is_log_record_of_server_error(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
