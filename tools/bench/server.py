"""SSH load benchmark against a local server on loopback.

Each simulated player presses one key per second. Half of the players are in timed games with each other, and ten more
play against the engine's Hard level.
"""

import asyncio
import gc
import random
import re
import time
from contextlib import suppress
from pathlib import Path

import asyncssh

from loa_tui.game.new_games import create_game_from_challenge
from loa_tui.rules import BLACK
from loa_tui.rules.time_control import TimeControl
from loa_tui.storage import Store
from tests.support.server_process import ServerProcess
from tests.support.terminal import LEFT, RIGHT
from tools.bench.report import compute_p95, list_descendant_pids, read_process_tree_pss_megabytes, report_metric

WARMUP_SECONDS, DURATION_SECONDS, COOLDOWN_SECONDS = 2, 30, 8
ENGINE_GAME_COUNT = 10
TIMEOUT_SECONDS = 10
# Range of arrow key pairs before each move. It staggers the games, with 4 to 14 seconds per move.
ARROW_PAIR_RANGE = (1, 6)
TARGET_PLAYER_COUNT = 150
# Games are created before their players connect sequentially, so the first move needs a long timeout.
LIMITS = ("per-address=256", "connections=256", "first-move-seconds=3600")
# Matches cursor movement to a board column, which excludes clock updates further right.
BOARD_OUTPUT_PATTERN = re.compile(rb"\x1b\[\d+;[1-4]?\dH")


class SshLoadClient:
    def __init__(self, index: int, store: Store) -> None:
        self.index, self.store = index, store
        self.key = asyncssh.generate_private_key("ssh-ed25519")
        self.player = store.players.register_player(self.key.get_fingerprint(), f"player{index}")
        store.players.update_settings(self.player, {"level": "hard"})
        self.output, self.output_received = bytearray(), asyncio.Event()
        self.key_latencies: list[float] = []
        self.opponent: SshLoadClient | None = None
        self.plays_moves = False
        self.move_latencies: list[float] = []

    def start_live_game(self, other: SshLoadClient) -> None:
        self.opponent, other.opponent, lobby = other, self, self.store.lobby
        lobby.add_challenge(self.player, None, "loa", BLACK, TimeControl(15, 10))
        create_game_from_challenge(self.store, lobby.list_challenges(other.player)[-1].id, other.player)
        self.plays_moves = other.plays_moves = True

    async def open_home_screen(self, server: ServerProcess) -> None:
        self.connection = await server.connect_ssh(self.player.name, self.key)
        self.process = await self.connection.create_process(
            term_type="xterm-256color", term_size=(80, 24), encoding=None
        )
        self.reader = asyncio.create_task(self.read_output())
        await self.wait_for_output(b"quit")

    async def open_game_screen(self, server: ServerProcess) -> float:
        start = time.perf_counter()
        await self.open_home_screen(server)
        elapsed_seconds = time.perf_counter() - start
        self.process.stdin.write(b"\r")
        await self.wait_for_output(b"to move")
        self.process.stdin.write(LEFT.encode())
        return elapsed_seconds

    async def read_output(self) -> None:
        while data := await self.process.stdout.read(1 << 16):
            self.output += data
            self.output_received.set()

    async def wait_for_output(self, data: bytes, offset: int = 0) -> None:
        while self.output.find(data, offset) < 0:
            self.output_received.clear()
            await asyncio.wait_for(self.output_received.wait(), 30)

    async def wait_for_board_redraw(self, offset: int) -> None:
        while not BOARD_OUTPUT_PATTERN.search(self.output, offset):
            self.output_received.clear()
            await asyncio.wait_for(self.output_received.wait(), 30)

    def generate_next_keystrokes(self, rng: random.Random) -> list[str]:
        """Return the next keystrokes to send: right and left arrow keys, then a random move from `rng` on this player's
        turn.

        A left arrow key follows the move. This keeps the cursor away from the board's right edge, where the next right
        arrow key would cause no repaint.
        """
        stored_game = self.store.games.find_latest_unfinished_game(self.player.id) if self.plays_moves else None
        if stored_game and stored_game.game.players[stored_game.game.history.position.turn].player == self.player.id:
            move = str(rng.choice(stored_game.game.history.legal_moves()))
            return [RIGHT, LEFT] * rng.randint(*ARROW_PAIR_RANGE) + [move[:2], move[2:] + LEFT]
        return [RIGHT, LEFT]

    async def measure_move_latency(self, other: SshLoadClient, move: bytes, offset: int, press_time: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(other.wait_for_output(move, offset), TIMEOUT_SECONDS)
        self.move_latencies.append(1000 * (time.perf_counter() - press_time))

    async def send_keystrokes_periodically(self) -> None:
        rng, start, previous_key = random.Random(self.index), time.perf_counter(), ""
        keys: list[str] = []
        offset = rng.random()
        for second in range(DURATION_SECONDS):
            await asyncio.sleep(start + offset + second - time.perf_counter())
            keys = keys or self.generate_next_keystrokes(rng)
            key, press_time, coroutines = (
                keys.pop(0),
                time.perf_counter(),
                [self.wait_for_board_redraw(len(self.output))],
            )
            if self.opponent and previous_key.isalnum():
                move = f"moved {previous_key} to {key[:2]}".encode()
                coroutines.append(self.measure_move_latency(self.opponent, move, len(self.opponent.output), press_time))
            self.process.stdin.write(key.encode())
            draw_task, *delivery_tasks = map(asyncio.create_task, coroutines)
            # An overloaded server may merge two redraws. Missing output is recorded as `TIMEOUT_SECONDS`.
            with suppress(TimeoutError):
                await asyncio.wait_for(draw_task, TIMEOUT_SECONDS)
            self.key_latencies.append(1000 * (time.perf_counter() - press_time))
            await asyncio.gather(*delivery_tasks)
            previous_key = key


def read_cpu_ticks() -> list[int]:
    """Return the system-wide CPU time counters from /proc/stat, in ticks. The last element is steal time."""
    return [int(ticks) for ticks in Path("/proc/stat").read_text().split()[1:9]]


async def measure_ssh_load(server: ServerProcess, store: Store, player_count: int) -> None:
    def get_target_if_full_load(max_value: float) -> float | None:
        return max_value if player_count == TARGET_PLAYER_COUNT else None

    idle_megabytes, clients = (
        read_process_tree_pss_megabytes(server.process.pid),
        [SshLoadClient(index, store) for index in range(player_count)],
    )
    for client in clients[:ENGINE_GAME_COUNT]:
        client.plays_moves = True
    for index in range(player_count - 2, player_count // 2 - 2, -2):
        clients[index].start_live_game(clients[index + 1])
    first_frame_times = [await client.open_game_screen(server) for client in clients]
    await asyncio.sleep(WARMUP_SECONDS)
    # A garbage collection pause in this process would be measured as server latency.
    gc.disable()
    start_ticks = read_cpu_ticks()
    await asyncio.gather(*(client.send_keystrokes_periodically() for client in clients))
    gc.enable()
    *ticks, steal_ticks = (
        end_count - start_count for start_count, end_count in zip(start_ticks, read_cpu_ticks(), strict=True)
    )
    report_metric(
        f"{player_count} players, time that other machines took from these cores",
        100 * steal_ticks / (sum(ticks) + steal_ticks),
        "%",
    )
    move_latencies = [latency for client in clients for latency in client.move_latencies]
    report_metric(f"{player_count} players, slowest first frame", max(first_frame_times), "s")
    report_metric(
        f"{player_count} players, key latency p95",
        compute_p95([latency for client in clients for latency in client.key_latencies]),
        "ms",
        max_value=get_target_if_full_load(50),
    )
    report_metric(
        f"{player_count} players, {len(move_latencies)} moves to the opponent, p95",
        compute_p95(move_latencies),
        "ms",
        max_value=get_target_if_full_load(100),
    )
    report_metric(
        f"{player_count} players, PSS for each",
        (read_process_tree_pss_megabytes(server.process.pid) - idle_megabytes) / player_count,
        "MB",
        max_value=get_target_if_full_load(24),
    )
    for client in clients:
        client.connection.abort()
    await asyncio.sleep(COOLDOWN_SECONDS)
    report_metric(
        "processes left, besides the helper", len(list_descendant_pids(server.process.pid)) - 1, "", max_value=0
    )
    report_metric(
        "memory not returned", read_process_tree_pss_megabytes(server.process.pid) - idle_megabytes, "MB", max_value=20
    )


def run_benchmark(directory: Path) -> None:
    for player_count in (100, TARGET_PLAYER_COUNT, 250):
        with ServerProcess(directory / str(player_count), *(f"--limit={limit}" for limit in LIMITS)) as server:
            asyncio.run(measure_ssh_load(server, Store(server.data_directory), player_count))
