"""Benchmarks of the server under the load of a 256-player Swiss tournament and of a 200-player arena tournament.

A third benchmark measures the time to compute Swiss pairings for ten players. The simulated browser clients share CPU
cores with the server.
"""

import asyncio
import os
import random
import statistics
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from itertools import combinations
from pathlib import Path

import aiohttp

from loa_tui.club import admin
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.tournament import PairingResult, PairingSystem, TournamentConfig
from loa_tui.rules.variants import LOA
from loa_tui.storage import Store
from loa_tui.tournament import lifecycle, state, swiss_look_ahead
from tests.support.server_process import ServerProcess
from tests.support.websocket_client import View, WebSocketClient
from tools.bench.browsers import LIMITS, MOVE_DELAY_RANGE, start_browser_game
from tools.bench.report import compute_p95, report_metric

SWISS_PLAYER_COUNT, ROUND_COUNT, BREAK_SECONDS = 256, 6, 5
ARENA_PLAYER_COUNT, ARENA_SECONDS = 200, 90
# Much shorter than human games, so that pairing and scoring run more often than in a real arena.
GAME_PLY_RANGE = (2, 8)
BACKGROUND_GAME_COUNT, SECONDS_PER_MOVE = 5, 0.5
LOOK_AHEAD_FIELD_COUNT = 500
GAME_CONFIG = GameConfig(LOA, TimeControl(15, 10))


async def register_entrants(
    session: aiohttp.ClientSession, base_url: str, tournament_id: int, player_count: int
) -> list[WebSocketClient]:
    tabs = [await WebSocketClient.connect(session, base_url, f"player {index}") for index in range(player_count)]
    for tab in tabs:
        await tab.open_path(f"/tournament/{tournament_id}")
        await tab.run_action("join")
    return tabs


async def wait_for_position_change(tab: WebSocketClient, previous_position: str) -> None:
    await tab.wait_for_view(lambda view: view["token"] != previous_position)


async def play_background_game(
    tabs: tuple[WebSocketClient, WebSocketClient], rng: random.Random, latencies: list[tuple[float, float]]
) -> None:
    """Play a game of random moves between the two WebSocket clients in `tabs`.

    Append each move's send time and delivery latency, in seconds, to `latencies`.
    """
    mover, other = tabs
    while moves := mover.view["board"]["moves"]:
        await asyncio.sleep(rng.uniform(0, 2 * SECONDS_PER_MOVE))
        send_time, position_key = time.perf_counter(), mover.view["token"]
        await mover.send_request("move", rng.choice(list(moves)), token=position_key)
        await wait_for_position_change(other, position_key)
        latencies.append((send_time, time.perf_counter() - send_time))
        await wait_for_position_change(mover, position_key)
        mover, other = other, mover


async def record_board_open_times(tab: WebSocketClient, open_times: dict[str, float]) -> None:
    while True:
        if (path := (await tab.receive_view())["path"]).startswith("/game/"):
            open_times.setdefault(f"{id(tab)} {path}", time.perf_counter())


async def measure_swiss_round_latency(server: ServerProcess, session: aiohttp.ClientSession, store: Store) -> None:
    tournament_id, _ = admin.create_tournament(
        TournamentConfig("Swiss", PairingSystem.SWISS, GAME_CONFIG, ROUND_COUNT, break_seconds=BREAK_SECONDS)
    )
    tabs, rng = await register_entrants(session, server.page_url, tournament_id, SWISS_PLAYER_COUNT), random.Random(1)
    open_times: dict[str, float] = {}
    latencies: list[tuple[float, float]] = []
    busy_intervals, pairing_times, opening_times = [], [], []
    background_games = [
        await start_browser_game(session, server.page_url, str(index)) for index in range(BACKGROUND_GAME_COUNT)
    ]
    tasks = [asyncio.create_task(record_board_open_times(tab, open_times)) for tab in tabs]
    tasks += [
        asyncio.create_task(play_background_game(pair, random.Random(index), latencies))
        for index, pair in enumerate(background_games)
    ]
    await asyncio.sleep(BREAK_SECONDS)
    admin.start_tournament(tournament_id)
    for round_number in range(1, ROUND_COUNT + 1):
        while (tournament_row := store.tournaments.get_by_id(tournament_id)).due is None:
            await asyncio.sleep(0.01)
        due_time = time.perf_counter() + tournament_row.due - time.time()
        while store.tournaments.get_by_id(tournament_id).round < round_number:
            await asyncio.sleep(0.01)
        pairing_time = time.perf_counter()
        while len(open_times) < round_number * SWISS_PLAYER_COUNT:
            await asyncio.sleep(0.01)
        pairing_times.append(pairing_time - due_time)
        opening_times.append(max(open_times.values()) - pairing_time)
        busy_intervals.append((due_time, time.perf_counter()))
        with store.database.begin_transaction():
            for pairing in state.load_tournament_state(store, tournament_id).ongoing_pairings:
                assert pairing.game is not None, f"{pairing} is in play but has no game"
                lifecycle.override_result(
                    store,
                    pairing.game,
                    rng.choice([PairingResult.BLACK, PairingResult.WHITE] * 4 + [PairingResult.DRAW]),
                )
    for task in tasks:
        task.cancel()
    report_metric(
        f"a Swiss of {SWISS_PLAYER_COUNT}, the slowest of {ROUND_COUNT} rounds to be paired",
        max(pairing_times),
        "s",
        max_value=2,
    )
    report_metric("then until its last board is open", max(opening_times), "s", max_value=3)
    busy_latencies = [
        1000 * latency
        for send_time, latency in latencies
        if any(first <= send_time <= last for first, last in busy_intervals)
    ]
    report_metric("moves of other games meanwhile", len(busy_latencies), "", min_value=1)
    if busy_latencies:
        report_metric("their p95", compute_p95(busy_latencies), "ms", max_value=100)
        report_metric("the slowest of them", max(busy_latencies), "ms")


async def play_arena_games(
    tab: WebSocketClient, tournament_id: int, rng: random.Random, send_times: dict[str, float], latencies: list[float]
) -> None:
    """Play games in the arena tournament `tournament_id` through the WebSocket client `tab`, until cancelled.

    The client plays random moves, resigns at random, and opens the standings page between games. `send_times` is shared
    by all clients, and maps each game's URL path to the time at which its last move was sent. The latency of each
    received move is appended to `latencies`, in milliseconds.
    """
    action_task, last_view_key = None, None

    async def play_turn(view: View) -> None:
        await asyncio.sleep(rng.uniform(*MOVE_DELAY_RANGE))
        if "Resign" in tab.button_labels and rng.random() < 2 / sum(GAME_PLY_RANGE):
            await tab.send_request("action", "resign")
        else:
            send_times[view["path"]] = time.perf_counter()
            await tab.send_request("move", rng.choice(list(view["board"]["moves"])), token=view["token"])

    try:
        while True:
            view = await tab.receive_view()
            if "Standings" in tab.button_labels and "board" in view and last_view_key != view["path"]:
                await tab.send_request("open", f"/tournament/{tournament_id}")
                last_view_key = view["path"]
            elif view.get("board", {}).get("moves") and last_view_key != (view["path"], view["token"]):
                last_view_key, action_task = (
                    (view["path"], view["token"]),
                    asyncio.create_task(play_turn(view)),
                )
                if view["path"] in send_times:
                    latencies.append(1000 * (time.perf_counter() - send_times.pop(view["path"])))
    finally:
        if action_task:
            action_task.cancel()


async def measure_arena_move_latency(server: ServerProcess, session: aiohttp.ClientSession, store: Store) -> None:
    tournament_id, _ = admin.create_tournament(TournamentConfig("Arena", PairingSystem.ARENA, GAME_CONFIG))
    tabs = await register_entrants(session, server.page_url, tournament_id, ARENA_PLAYER_COUNT)
    send_times: dict[str, float] = {}
    latencies: list[float] = []
    tasks = [
        asyncio.create_task(play_arena_games(tab, tournament_id, random.Random(index), send_times, latencies))
        for index, tab in enumerate(tabs)
    ]
    admin.start_tournament(tournament_id)
    failed, _ = await asyncio.wait(tasks, timeout=ARENA_SECONDS)
    for task in tasks:
        task.cancel()
    report_metric(f"an arena of {ARENA_PLAYER_COUNT}, players whose connection failed", len(failed), "", max_value=0)
    report_metric(
        f"games paired in {ARENA_SECONDS} s", len(state.load_tournament_state(store, tournament_id).pairings), ""
    )
    report_metric(f"{len(latencies):,} moves to the opponent, p95", compute_p95(latencies), "ms", max_value=100)


async def run_tournament_scenario(
    server: ServerProcess, scenario: Callable[[ServerProcess, aiohttp.ClientSession, Store], Awaitable[None]]
) -> None:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        with closing(Store(server.data_directory)) as store:
            await scenario(server, session, store)


def measure_pairing_look_ahead_time() -> None:
    """Report the CPU time of the Swiss pairing search in the `swiss_look_ahead` module for ten players.

    The earlier rounds' pairings are random. The search is slowest with late entrants and many remaining rounds.
    """
    rng, vertices = random.Random(1), range(swiss_look_ahead.MAX_VERTEX_COUNT)
    matchings, all_edges = list(swiss_look_ahead.generate_perfect_matchings(vertices)), list(combinations(vertices, 2))
    cpu_times = []
    for _ in range(LOOK_AHEAD_FIELD_COUNT):
        joiners = set(rng.sample(vertices, rng.randrange(4)))
        played = {edge for matching in rng.sample(matchings, rng.randrange(12)) for edge in matching}
        unplayed = [edge for edge in all_edges if edge not in played or joiners & set(edge)]
        candidates, start_time = rng.sample(matchings, len(matchings)), time.process_time()
        swiss_look_ahead.select_matching_with_fewest_future_repeats(candidates, unplayed, rng.randint(1, 12))
        cpu_times.append(time.process_time() - start_time)
    report_metric(
        f"look-ahead for ten players, the median of {len(cpu_times)} fields", statistics.median(cpu_times), "s"
    )
    report_metric("the slowest of them", max(cpu_times), "s", max_value=2)


def run_benchmark(directory: Path) -> None:
    measure_pairing_look_ahead_time()
    for scenario in (measure_swiss_round_latency, measure_arena_move_latency):
        os.environ["LOA_HOME"] = str(data_directory := directory / scenario.__name__)
        with ServerProcess(data_directory, "--web", "0", *(f"--limit={limit}" for limit in LIMITS)) as server:
            asyncio.run(run_tournament_scenario(server, scenario))
