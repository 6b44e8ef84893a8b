"""Load generator for the soak test: a web client that sends as much traffic as the server's default rate limits allow.

Every simulated browser tab opens a very long game. The client runs in a separate process, so that it does not delay the
simulated players, and connects from its own loopback address.
"""

import asyncio
import itertools
import multiprocessing
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from enum import IntEnum
from functools import partial
from multiprocessing.process import BaseProcess
from multiprocessing.sharedctypes import RawArray
from typing import Any

import aiohttp

from loa_tui.server.limits import BURST_SECONDS, Limits
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.long_games import generate_capture_free_history
from tests.support.server_process import ServerProcess
from tests.support.websocket_client import WebSocketClient

PLY_COUNT = 3000
LIMITS = Limits()
_NAME = "heavy"
_SOURCE_ADDRESS = "127.0.0.2"
# A little under each limit, so that timer jitter does not exceed it.
_RATE_FRACTION = 0.95
# The server closes a tab that has more than a burst of unanswered requests.
_MAX_PENDING_COUNT = int(_RATE_FRACTION * BURST_SECONDS * LIMITS.wishes_a_second)
_HTTP_WORKER_COUNT = 8
_RECONNECT_SECONDS = 1.0


class LoadCounter(IntEnum):
    CONNECTIONS = 0
    REQUESTS = 1
    PINGS = 2
    BOARD_VIEWS = 3
    HTTP_REQUESTS = 4


class HeavyClient:
    def __init__(self) -> None:
        self.counts = RawArray("q", len(LoadCounter))
        """The event counters, indexed by `LoadCounter`, in memory shared with the load generator process."""
        self._path = ""
        self._process: BaseProcess | None = None

    async def create_long_game(self, server_process: ServerProcess) -> None:
        """Create a two-player local game of `PLY_COUNT` plies on `server_process`.

        Its moves are written directly to the database, since playing them would take minutes.
        """
        async with _create_http_session() as session:
            tab = await WebSocketClient.connect(session, server_process.page_url, _NAME)
            await tab.open_path("/new?game=loa&level=none&side=black&n=1")
            self._path = (await tab.play_move())["path"]
        moves = " ".join(map(str, generate_capture_free_history(PLY_COUNT).moves))
        # Plain SQL, because opening a `Store` would migrate the database of an older release's server.
        with (
            closing(sqlite3.connect(server_process.data_directory / STORE_FILE_NAME, timeout=30)) as connection,
            connection,
        ):
            sql = "UPDATE games SET moves = ?, revision = revision + 1 WHERE id = ?"
            connection.execute(sql, [moves, self._path.removeprefix("/game/")])

    def start(self, page_url: str) -> None:
        """Start the load generator process against `page_url`, unless it is already running.

        Raise `RuntimeError` if the process has exited unexpectedly.
        """
        if not self._process:
            arguments = page_url, self._path, self.counts
            self._process = multiprocessing.get_context("spawn").Process(
                target=_run_load_generator, args=arguments, daemon=True
            )
            self._process.start()
        elif not self._process.is_alive():
            raise RuntimeError(f"the heavy client has exited with status {self._process.exitcode}")

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._process = None


def _create_http_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, local_addr=(_SOURCE_ADDRESS, 0)))


def _run_load_generator(page_url: str, path: str, counts: Any) -> None:
    asyncio.run(_LoadGenerator(page_url, path, counts).run())


async def _send_repeatedly_at_rate(send: Callable[[], Awaitable[object]], limit_per_second: float) -> None:
    """Call `send` in an infinite loop, at just under `limit_per_second` calls per second.

    Calls that are missed because of a delay are skipped, so there are no bursts.
    """
    loop = asyncio.get_running_loop()
    send_time = loop.time()
    while True:
        await send()
        send_time = max(send_time + 1 / (_RATE_FRACTION * limit_per_second), loop.time())
        await asyncio.sleep(send_time - loop.time())


class _LoadGenerator:
    def __init__(self, page_url: str, path: str, counts: Any) -> None:
        self._page_url, self._path, self._counts = page_url, path, counts

    async def run(self) -> None:
        """Generate load until this process is killed or its parent process exits."""
        async with _create_http_session() as session:
            workers = [partial(self._send_tab_requests, session)] * LIMITS.browsers_per_address
            workers += [partial(self._request_static_files, session)] * _HTTP_WORKER_COUNT
            tasks = asyncio.gather(*map(_restart_worker_forever, workers))
            parent = multiprocessing.parent_process()
            assert parent, "the load must run in a child process"
            asyncio.get_running_loop().add_reader(parent.sentinel, tasks.cancel)
            await tasks

    async def _request_static_files(self, session: aiohttp.ClientSession) -> None:
        async def request_file() -> None:
            async with session.get(f"{self._page_url}/static/board.js") as response:
                await response.read()
                self._counts[LoadCounter.HTTP_REQUESTS] += response.ok

        await _send_repeatedly_at_rate(request_file, LIMITS.requests_a_second / _HTTP_WORKER_COUNT)

    async def _send_tab_requests(self, session: aiohttp.ClientSession) -> None:
        """Open a WebSocket in `session`, and send frames at just under the server's rate limit until it disconnects.

        Each frame is a page request, unless `_MAX_PENDING_COUNT` requests are unanswered. In that case it is a ping.
        """
        tab = await WebSocketClient.connect(session, self._page_url, _NAME)
        # The move names no position, so it changes nothing, but it is queued as a move.
        requests = itertools.cycle(
            [("open", self._path), ("seek", "earlier"), ("move", "b1b3"), ("refresh", ""), ("open", "/")]
        )
        pending_count = 0

        async def send_frame() -> None:
            nonlocal pending_count
            if pending_count < _MAX_PENDING_COUNT:
                pending_count += 1
                await tab.send_request(*next(requests))
                self._counts[LoadCounter.REQUESTS] += 1
            else:
                await tab.socket.ping()
                self._counts[LoadCounter.PINGS] += 1

        async with tab.socket, asyncio.TaskGroup() as group:
            self._counts[LoadCounter.CONNECTIONS] += 1
            group.create_task(_send_repeatedly_at_rate(send_frame, LIMITS.wishes_a_second))
            while view := await tab.receive_view():
                pending_count -= "replyTo" in view
                self._counts[LoadCounter.BOARD_VIEWS] += "board" in view


async def _restart_worker_forever(worker: Callable[[], Awaitable[None]]) -> None:
    while True:
        with suppress(OSError, aiohttp.ClientError):
            await worker()
        await asyncio.sleep(_RECONNECT_SECONDS)
