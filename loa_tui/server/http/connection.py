"""The WebSocket connection of one browser tab, which passes requests to a `TabSession` and sends back its views."""

import asyncio
import json
import logging
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from aiohttp import WSMsgType, web

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.presenters.game import BackgroundTask
from loa_tui.server.http.transport_limits import limit_frame_rate
from loa_tui.server.http.workers import SchedulingClass, Sender, WorkerPool
from loa_tui.server.limits import BURST_SECONDS, Limits, RateLimiter
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.input_timestamps import InputTimestampQueue
from loa_tui.session.retry_queue import RETRY_INTERVAL_SECONDS
from loa_tui.text import strip_control_chars
from loa_tui.web.components import Component
from loa_tui.web.tab import TabSession

log = logging.getLogger("loa")
# The minimum delay before the engine's move, so that the player sees their own move first.
_MIN_REPLY_DELAY_SECONDS = 0.4
# The page caches these view keys, so they are sent only when they change.
_CACHED_VIEW_KEYS = ("components", "actions")
_CLOSE_TIMEOUT_SECONDS = 1.0
_PING_SECONDS = 20
# How many times a closed tab's failed writes are retried.
_MAX_SAVE_RETRY_COUNT = 600
_MOVE_COMMANDS = ("move", "action")
_SCHEDULING_CLASSES: dict[Callable[[TabSession], Component | None], SchedulingClass] = {
    TabSession.on_game_changed: SchedulingClass.MOVE,
    TabSession.on_lobby_changed: SchedulingClass.BACKGROUND,
}
_FLOOD_MESSAGE = "This page has sent too much too quickly."


class _Request(NamedTuple):
    params: dict[str, str]
    timestamp_index: int

    @property
    def scheduling_class(self) -> SchedulingClass:
        return SchedulingClass.MOVE if self.params.get("cmd") in _MOVE_COMMANDS else SchedulingClass.REQUEST


def create_websocket_response(limits: Limits) -> web.WebSocketResponse:
    # Compression would more than double each socket's memory.
    return web.WebSocketResponse(heartbeat=_PING_SECONDS, compress=False, max_msg_size=limits.wish_bytes)


def _parse_request(text: str) -> dict[str, str] | None:
    """Parse `text` as a JSON object of strings, and strip control characters from its values.

    Return None if `text` is not such an object, or has no "cmd" key.
    """
    with suppress(ValueError, RecursionError):
        params = json.loads(text)
        if isinstance(params, dict) and "cmd" in params and all(isinstance(value, str) for value in params.values()):
            return {name: strip_control_chars(value) for name, value in params.items()}
    return None


class WebSocketConnection:
    """The WebSocket connection of one browser tab.

    Call `accept_handshake` before `serve_tab`. `on_notification` and `disconnect` may be called at any time.
    """

    def __init__(
        self, connection_id: int, socket: web.WebSocketResponse, sender: Sender, workers: WorkerPool, limits: Limits
    ) -> None:
        self.id, self.sender = connection_id, sender
        self.input_timestamps = InputTimestampQueue()
        self._socket, self._workers, self._limits = socket, workers, limits
        self._max_burst_size = BURST_SECONDS * limits.wishes_a_second
        self._requests: deque[_Request] = deque()
        """The queue of unanswered requests. The first request is the one being handled."""
        self._has_requests = asyncio.Event()
        self._has_peer_closed = False
        self._game_notifications = InputTimestampQueue()
        """The arrival timestamps of the game change notifications that the tab has not yet displayed."""
        self._tab: TabSession | None = None
        self._send_queue: asyncio.Queue[str] = asyncio.Queue()
        self._unread_bytes = 0
        self._last_view: Component = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._scheduled_polls: set[Callable[[TabSession], Component | None]] = set()
        """The `TabSession` update methods that are queued but not started. A method that is already queued is not
        queued again.
        """
        self._background_task: BackgroundTask | None = None
        self._search_limits = SearchLimits()
        self._closed_event = asyncio.Event()
        self._close_message: Component = {}

    async def accept_handshake(self, request: web.Request, transport: asyncio.Transport) -> None:
        """Complete the WebSocket handshake of `request`, and limit the frame rate on `transport`.

        Incoming requests are timestamped and queued from now on, even before `serve_tab` is called.
        """
        rate_limiter = RateLimiter(self._limits.wishes_a_second, self._max_burst_size)
        limit_frame_rate(request, transport, rate_limiter, partial(self.disconnect, _FLOOD_MESSAGE))
        await self._socket.prepare(request)
        self._spawn_task(self._receive_requests())

    def find_oldest_pending_input_time(self) -> float | None:
        """Return the Unix time at which the oldest unhandled request or game notification arrived, or None.

        This method is thread-safe.
        """
        times = self.input_timestamps.find_oldest_arrival_time(), self._game_notifications.find_oldest_arrival_time()
        return min(filter(None, times), default=None)

    def disconnect(self, reason: str) -> None:
        """Close the connection. The page displays `reason`, and does not reconnect automatically."""
        log.info("connection %d sent away: %s", self.id, reason)
        self._close_message = self._close_message or {"goodbye": reason}
        self._closed_event.set()

    def suspend(self) -> None:
        """Close the connection. The page keeps its view and any typed text, and reconnects for its next request."""
        self._close_message = self._close_message or {"suspend": True}
        self._closed_event.set()

    def request_close(self) -> None:
        """Close the connection without sending a reason. The web client then reconnects automatically."""
        self._closed_event.set()

    def on_notification(self, notification: ChangeNotification) -> None:
        self._schedule_tab_poll(
            {Topic.GAME: TabSession.on_game_changed, Topic.PAIRED: TabSession.on_tournament_paired}.get(
                notification.topic, TabSession.on_lobby_changed
            )
        )

    async def serve_tab(self, tab: TabSession) -> None:
        """Pass requests to `tab` and send its views, until either side closes the connection."""
        self._tab = tab
        self._spawn_task(self._process_request_queue())
        self._spawn_task(self._send_queued_views())
        await self._closed_event.wait()

    async def close(self) -> None:
        self._closed_event.set()
        self._search_limits.cancel()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        with suppress(ConnectionError, TimeoutError):
            async with asyncio.timeout(_CLOSE_TIMEOUT_SECONDS):
                if self._close_message:
                    await self._socket.send_json(self._close_message)
                await self._socket.close()

    async def close_tab_and_retry_pending_writes(self, shutdown_event: asyncio.Event) -> None:
        """Close the tab session, and retry its failed database writes until they commit.

        Stop after `_MAX_SAVE_RETRY_COUNT` retries, or when `shutdown_event` is set. A client that disconnected during a
        database outage can't be warned of unsaved moves, so the server retries on its behalf.
        """
        if not (tab := self._tab):
            return
        await self._workers.run_in_database_thread(tab.close, self.sender)
        for _ in range(_MAX_SAVE_RETRY_COUNT):
            if tab.has_pending_writes:
                await self._workers.run_in_database_thread(tab.retry_pending_writes, self.sender)
            if not tab.has_pending_writes or shutdown_event.is_set():
                break
            with suppress(TimeoutError):
                await asyncio.wait_for(shutdown_event.wait(), RETRY_INTERVAL_SECONDS)
        if tab.has_pending_writes:
            log.error("fault: connection %d has ended with changes that could not be saved", self.id)

    def _spawn_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(self._close_connection_if_task_failed)

    def _close_connection_if_task_failed(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            if not isinstance(error, ConnectionError):
                log.error("fault in connection %d", self.id, exc_info=error)
            self.request_close()

    async def _receive_requests(self) -> None:
        """Timestamp and queue each incoming request. If the client disconnects, its queued moves are still handled."""
        with suppress(ConnectionError):
            async for message in self._socket:
                if message.type is WSMsgType.ERROR:
                    break
                if message.type is not WSMsgType.TEXT or (params := _parse_request(message.data)) is None:
                    return self.disconnect("The server could not read what this page sent.")
                if len(self._requests) >= self._max_burst_size:
                    return self.disconnect(_FLOOD_MESSAGE)
                self._requests.append(_Request(params, self.input_timestamps.create_timestamp().index))
                self._has_requests.set()
        self._has_peer_closed = True
        return self._close_if_disconnected_without_queued_moves()

    def _close_if_disconnected_without_queued_moves(self) -> None:
        if self._has_peer_closed and all(
            request.scheduling_class is not SchedulingClass.MOVE for request in self._requests
        ):
            self.request_close()

    async def _process_request_queue(self) -> None:
        while True:
            await self._has_requests.wait()
            request = self._requests[0]
            await self._run_tab_action(
                partial(TabSession.handle_request, params=request.params), request.scheduling_class
            )
            self.input_timestamps.acknowledge_input(self._requests.popleft().timestamp_index)
            if not self._requests:
                self._has_requests.clear()
            self._close_if_disconnected_without_queued_moves()

    async def _send_queued_views(self) -> None:
        with suppress(ConnectionError):  # `_receive_requests` closes the connection once its moves are saved.
            while True:
                text = await self._send_queue.get()
                await self._socket.send_str(text)
                self._unread_bytes -= len(text)

    def _schedule_tab_poll(self, poll: Callable[[TabSession], Component | None]) -> None:
        if self._tab and poll not in self._scheduled_polls and not self._closed_event.is_set():
            self._scheduled_polls.add(poll)
            self._spawn_task(self._run_tab_poll(poll))

    async def _run_tab_poll(self, poll: Callable[[TabSession], Component | None]) -> None:
        def poll_tab(tab: TabSession) -> Component | None:
            self._scheduled_polls.discard(
                poll
            )  # Only now, so that notifications received while it was queued coalesce.
            return poll(tab)

        if poll is TabSession.retry_pending_writes:
            await asyncio.sleep(RETRY_INTERVAL_SECONDS)
        input_timestamp = self._game_notifications.create_timestamp() if poll is TabSession.on_game_changed else None
        await self._run_tab_action(poll_tab, _SCHEDULING_CLASSES.get(poll, SchedulingClass.REQUEST))
        if input_timestamp:
            self._game_notifications.acknowledge_input(input_timestamp.index)

    async def _run_tab_action(
        self, action: Callable[[TabSession], Component | None], scheduling_class: SchedulingClass
    ) -> None:
        """Call `action(tab_session)` in the database thread, and send the view that it returns to the browser.

        `scheduling_class` sets the call's priority. If the session's `background_task` has changed, cancel the previous
        task and start the new one.
        """
        if not (tab := self._tab):
            return

        def run_action() -> tuple[Component | None, BackgroundTask | None]:
            if tab.is_relinked or self._closed_event.is_set():
                return None, None
            tab.game_notified_at = self._game_notifications.find_oldest_arrival_time()
            return action(tab), tab.background_task

        view, task = await self._workers.run_in_database_thread(run_action, self.sender, scheduling_class)
        if tab.is_relinked:
            self._close_message = self._close_message or {"restart": True}
            self._closed_event.set()
            return
        if view:
            self._enqueue_view(view)
        if task is not self._background_task:
            self._search_limits.cancel()
            self._background_task, self._search_limits = task, SearchLimits()
            if task:
                self._spawn_task(self._run_background_task(task, self._search_limits))
        if tab.has_pending_writes:
            self._schedule_tab_poll(TabSession.retry_pending_writes)

    def _enqueue_view(self, view: Component) -> None:
        if view == self._last_view:
            return
        changed_fields = {
            name: value
            for name, value in view.items()
            if name not in _CACHED_VIEW_KEYS or value != self._last_view.get(name)
        }
        text, self._last_view = json.dumps(changed_fields, separators=(",", ":"), ensure_ascii=False), view
        self._unread_bytes += len(text)
        self._send_queue.put_nowait(text)
        if self._unread_bytes > self._limits.unread_bytes:
            self.request_close()

    async def _run_background_task(self, task: BackgroundTask, search_limits: SearchLimits) -> None:
        search = self._workers.run_search(
            self.sender.address_key, lambda: None if search_limits.cancelled else task.run(search_limits)
        )
        result, _ = await asyncio.gather(search, asyncio.sleep(_MIN_REPLY_DELAY_SECONDS if task.is_engine_move else 0))
        if not search_limits.cancelled:
            await self._run_tab_action(
                partial(TabSession.on_task_done, task=task, result=result),
                SchedulingClass.MOVE if task.is_engine_move else SchedulingClass.REQUEST,
            )
