"""Benchmark of a member's move latency while another client at the same IP address puts maximum load on the server."""

import asyncio
import statistics
import time
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from functools import partial
from multiprocessing import Process
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp

from loa_tui.presenters.browser_session import compute_browser_fingerprint
from loa_tui.storage import Store
from tests.support.long_games import generate_capture_free_history, store_long_game
from tests.support.server_process import ServerProcess
from tests.support.websocket_client import WebSocketClient, derive_cookie
from tools.bench.browsers import start_browser_game
from tools.bench.report import report_metric

PLY_COUNT, TAB_COUNT, MOVE_COUNT = 3000, 40, 20
WARMUP_SECONDS, MOVE_DELAY_SECONDS = 3, 0.2
# The highest request rate that the default `wishes-a-second` limit allows.
REQUEST_INTERVAL_SECONDS = 0.05
LOAD_PLAYER_NAME = "load"
_PINGS = 10_000 * bytes([0x89, 0x80, 0, 0, 0, 0])


async def open_long_game_repeatedly(base_url: str, game_id: int) -> None:
    async def reopen_game_forever(session: aiohttp.ClientSession) -> None:
        tab = await WebSocketClient.connect(session, base_url, LOAD_PLAYER_NAME)
        while True:
            await asyncio.gather(tab.open_path(f"/game/{game_id}"), asyncio.sleep(REQUEST_INTERVAL_SECONDS))

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(reopen_game_forever(session) for _ in range(TAB_COUNT)))


async def send_pings_forever(base_url: str) -> None:
    """Send WebSocket pings to `base_url` at full speed, reconnecting whenever the server disconnects."""
    url = urlsplit(base_url)
    handshake = (
        f"GET /socket HTTP/1.1\r\nHost: {url.netloc}\r\nOrigin: {base_url}\r\n"
        f"Cookie: {derive_cookie(LOAD_PLAYER_NAME)}\r\n"
        "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    )

    async def write_pings(writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError):
            while True:
                writer.write(_PINGS)
                await writer.drain()
                await asyncio.sleep(0)

    while True:
        reader, writer = await asyncio.open_connection(url.hostname, url.port)
        writer.write(handshake.encode())
        await reader.readuntil(b"\r\n\r\n")
        send_task = asyncio.create_task(write_pings(writer))
        with suppress(ConnectionError):
            while (data := await reader.read(1 << 20)) and b"goodbye" not in data:
                pass
        send_task.cancel()
        writer.transport.abort()


def run_load_generator(load: Callable[[], Coroutine[None, None, None]]) -> None:
    asyncio.run(load())


async def measure_move_latency(
    base_url: str, name: str, load: Callable[[], Coroutine[None, None, None]] | None
) -> None:
    """Report the latency of `MOVE_COUNT` moves on the server at `base_url`, in metrics prefixed with `name`.

    Each side's clock starts at 6 seconds. If `load` is not None, that coroutine function generates server load from
    another process during the measurement.
    """
    async with aiohttp.ClientSession() as session:
        tabs = black, white = await start_browser_game(session, base_url, name, time_control="0.1+0")
        moves, latencies = list(map(str, generate_capture_free_history(MOVE_COUNT + 2).moves)), []
        await black.play_move(moves[0])
        load_process = Process(target=run_load_generator, args=[load or partial(asyncio.sleep, 0)])
        load_process.start()
        try:
            await asyncio.sleep(WARMUP_SECONDS)
            await white.play_move(moves[1])
            for ply, move in enumerate(moves[2:]):
                mover = tabs[ply % 2]
                await mover.wait_for_view(lambda view: view["board"]["moves"] or "out of time" in view["message"])
                if not mover.view["board"]["moves"]:
                    break
                await asyncio.sleep(MOVE_DELAY_SECONDS)
                sent_at = time.perf_counter()
                await mover.run_action("move", move, token=mover.view["token"])
                latencies.append(time.perf_counter() - sent_at)
        finally:
            load_process.terminate()
            load_process.join()
        view = await black.run_action("refresh")
    report_metric(f"{name}: games lost on time", "out of time" in view["message"], "", max_value=0)
    if latencies:
        report_metric(
            f"{name}: {len(latencies)} moves answered, median", 1000 * statistics.median(latencies), "ms", max_value=100
        )
        report_metric(f"{name}: slowest", 1000 * max(latencies), "ms")


def run_benchmark(directory: Path) -> None:
    with closing(Store(directory / "home")) as store:
        load_player = store.players.register_player(
            compute_browser_fingerprint(derive_cookie(LOAD_PLAYER_NAME).removeprefix("loa=")), LOAD_PLAYER_NAME
        )
        game_id = store_long_game(store, load_player.id, PLY_COUNT)
    with ServerProcess(directory / "home", "--web", "0", "--no-ssh") as server:
        loads = {
            "no load": None,
            f"{PLY_COUNT:,} plies in {TAB_COUNT} tabs": partial(open_long_game_repeatedly, server.page_url, game_id),
            "pings": partial(send_pings_forever, server.page_url),
        }
        for name, load in loads.items():
            asyncio.run(measure_move_latency(server.page_url, name, load))
