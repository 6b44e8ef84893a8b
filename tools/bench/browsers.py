"""Load benchmark in which 1,000 simulated browsers play timed games against each other.

The simulated browsers and the server share the same CPU cores.
"""

import asyncio
import random
import resource
import time
from pathlib import Path

import aiohttp

from tests.support.server_process import ServerProcess
from tests.support.websocket_client import WebSocketClient
from tools.bench.report import compute_p95, read_memory_megabytes, report_metric

BROWSER_COUNT = 1000
DURATION_SECONDS = 60
MOVE_DELAY_RANGE = (4, 14)
LIMITS = ("browsers-per-address=2000", "new-players-an-hour=2000", "first-move-seconds=600")


async def start_browser_game(
    session: aiohttp.ClientSession, base_url: str, name: str, time_control: str = "15+10"
) -> tuple[WebSocketClient, WebSocketClient]:
    """Connect two new clients to `base_url`, start a rated game with `time_control`, and return (Black's client,
    White's client).

    The clients use the HTTP `session`. Their cookies are derived from `name`, which must be unique for each game.
    """
    black, white = [await WebSocketClient.connect(session, base_url, f"{side} {name}") for side in ("black", "white")]
    await black.open_path("/friend")
    await black.run_action("invite", game="loa", clock=time_control, side="black", stakes="rated")
    await white.open_path(black.copyable_text.removeprefix(base_url))
    await black.open_path((await white.run_action("accept"))["path"])
    return black, white


async def play_random_moves_until_cancelled(
    tabs: tuple[WebSocketClient, WebSocketClient],
    rng: random.Random,
    start: asyncio.Event,
    latencies: list[float],
    sizes: list[int],
) -> None:
    """Wait for the event `start`, then play moves chosen with `rng` between the two WebSocket clients `tabs`.

    For each move, append to `latencies` the seconds until the opponent receives that move. Append to `sizes` the size
    of each message that contains a new position. Run until the task is cancelled.
    """
    turn_queue = asyncio.Queue[tuple[WebSocketClient, float]]()

    async def receive_views_and_enqueue_turns(tab: WebSocketClient) -> None:
        while True:
            position_key = tab.view["token"]
            if (await tab.receive_view())["token"] != position_key:
                sizes.append(tab.last_message_size)
                if tab.view["board"]["moves"]:
                    turn_queue.put_nowait((tab, time.perf_counter()))

    async with asyncio.TaskGroup() as group:
        for tab in tabs:
            group.create_task(receive_views_and_enqueue_turns(tab))
        await start.wait()
        mover, delay_seconds = tabs[0], rng.uniform(0, MOVE_DELAY_RANGE[1])
        while True:
            await asyncio.sleep(delay_seconds)
            send_time = time.perf_counter()
            await mover.send_request("move", rng.choice(list(mover.view["board"]["moves"])), token=mover.view["token"])
            mover, receive_time = await turn_queue.get()
            latencies.append(receive_time - send_time)
            delay_seconds = rng.uniform(*MOVE_DELAY_RANGE)


async def measure_browser_load(server: ServerProcess) -> None:
    latencies: list[float] = []
    sizes: list[int] = []
    start, games = asyncio.Event(), []
    idle_megabytes = read_memory_megabytes(server.process.pid)
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        for pair_index in range(BROWSER_COUNT // 2):
            tabs = await start_browser_game(session, server.page_url, str(pair_index))
            games.append(
                asyncio.create_task(
                    play_random_moves_until_cancelled(tabs, random.Random(pair_index), start, latencies, sizes)
                )
            )
        start.set()
        failed, _ = await asyncio.wait(games, timeout=DURATION_SECONDS)
        loaded_megabytes = read_memory_megabytes(server.process.pid)
        for game in games:
            game.cancel()
        await asyncio.gather(*games, return_exceptions=True)
    report_metric("games whose connection failed", len(failed), "", max_value=0)
    p95_latency = compute_p95(latencies)
    report_metric(f"{len(latencies):,} moves to the opponent, p95", 1000 * p95_latency, "ms", max_value=100)
    report_metric("the biggest view", max(sizes) / 1000, "KB", max_value=2)
    report_metric("memory for each", (loaded_megabytes - idle_megabytes) / BROWSER_COUNT, "MB", max_value=0.5)


def run_benchmark(directory: Path) -> None:
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * BROWSER_COUNT, hard_limit), hard_limit))
    with ServerProcess(
        directory / "home", "--web", "0", *(argument for limit in LIMITS for argument in ("--limit", limit))
    ) as server:
        asyncio.run(measure_browser_load(server))
