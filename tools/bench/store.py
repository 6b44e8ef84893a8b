"""Benchmark of the time to open each screen that queries the database, with 100,000 stored games and with none."""

import asyncio
import random
import statistics
import time
from datetime import timedelta
from pathlib import Path

from loa_tui.game import new_games
from loa_tui.game.setup import GameSetup
from loa_tui.rules import daily
from loa_tui.rules.variants import LOA
from loa_tui.session.user_session import UserSession, get_or_create_local_player
from loa_tui.storage import Store
from tests.support.program import LOA_COMMAND
from tests.support.server_process import ServerProcess
from tests.support.terminal import UP, Terminal
from tools.bench.report import report_metric
from tools.bench.server import SshLoadClient

PLAYER_COUNT, DAY_COUNT, GAME_COUNT = 100, 500, 100_000
MEMBER_COUNT, OPEN_GAME_COUNT = 1000, 2000
LOCAL_SAMPLE_COUNT, CLUB_SAMPLE_COUNT = 9, 7
_ESCAPE = "\x1b[27u"
# This screen has no target: it aggregates one player's 50,500 games, far more than is realistic.
STATISTICS_SCREEN = "the player's record"
SCREENS = (
    ("the home screen", "", b"quit"),
    (STATISTICS_SCREEN, f"{UP}\r", b"Leaderboard"),
    ("the saved games", "\t", b"leaderboard"),
    ("a leaderboard of 100", "\t", b"play this day"),
)
"""Each screen's name, the keys that open it from the previous screen, and output that identifies it."""


def populate_local_store(data_directory: Path) -> None:
    """Insert `GAME_COUNT` games into the database in `data_directory`.

    Each of `PLAYER_COUNT` players gets one ranked daily challenge game for each of the last `DAY_COUNT` days. The
    remaining games are games of the local player against the engine.
    """
    store = Store(data_directory)
    user = UserSession(store, get_or_create_local_player(store))
    session = new_games.start_game(user, GameSetup(LOA, "medium"))
    session.play_move(session.history.legal_moves()[0])
    session.resign()
    row = dict(store.database.fetch_all("SELECT * FROM games")[0]) | {"id": None}
    with store.database.begin_transaction():
        players = [
            user.player.id,
            *(store.players.register_player(f"key{index}", f"player{index}").id for index in range(1, PLAYER_COUNT)),
        ]
        rows = [
            row
            | {"black_player": player, "ranked": 1, "daily": str(daily.get_today() - timedelta(day)), "score": player}
            for day in range(DAY_COUNT)
            for player in players
        ]
        rows += [row | {"updated": index} for index in range(GAME_COUNT - len(rows) - 1)]
        store.database.connection.executemany(f"INSERT INTO games VALUES (:{', :'.join(row)})", rows)
    store.close()


def measure_local_screen_times(data_directory: Path) -> list[float]:
    """Return the seconds that each of `SCREENS` takes to appear, using the database in `data_directory`."""
    with Terminal(LOA_COMMAND, LOA_HOME=str(data_directory)) as terminal:
        times = []
        for _, keys, expected_output in SCREENS:
            terminal.send_keys(keys)
            times.append(terminal.measure_time_to_output(expected_output))
            terminal.drain_output(0.2)
            terminal.output.clear()
            terminal.started_at = time.perf_counter()
        return times


def report_local_screen_times(directory: Path) -> None:
    populate_local_store(directory / "full")
    rounds = [
        (measure_local_screen_times(directory / "empty"), measure_local_screen_times(directory / "full"))
        for _ in range(LOCAL_SAMPLE_COUNT)
    ]
    for screen_index, (name, _, _) in enumerate(SCREENS):
        extra_seconds = statistics.median(full[screen_index] - empty[screen_index] for empty, full in rounds)
        report_metric(
            f"{name}, extra time with {GAME_COUNT:,} games",
            1000 * extra_seconds,
            "ms",
            max_value=None if name == STATISTICS_SCREEN else 100,
        )


def populate_club(store: Store, player_id: int) -> None:
    """Insert rated members, finished games between them, and unfinished correspondence games into `store`.

    The existing player `player_id` becomes one of the `MEMBER_COUNT` members.
    """
    rng, execute_many = random.Random(0), store.database.connection.executemany
    with store.database.begin_transaction():
        members = [
            player_id,
            *(store.players.register_player(f"key{index}", f"member{index}").id for index in range(1, MEMBER_COUNT)),
        ]
        sql = """INSERT INTO games (revision, game, start, options, black_name, black_player, white_name, white_player,
            seed, ranked, assisted, moves, result, reason, clock, played_on, updated)
            VALUES (0, 'loa', ?, '{}', 'one', ?, 'other', ?, 0, 0, 0, 'b1b3', ?, 'resigned', '3d', '2026-01-01', ?)"""
        execute_many(
            sql,
            (
                (LOA.start_notation, *rng.sample(members, 2), "black" if index >= OPEN_GAME_COUNT else None, index)
                for index in range(GAME_COUNT)
            ),
        )
        sql = "INSERT INTO club_ratings VALUES (?, 'loa', ?, 80, 0.06, 0, 200, 100)"
        execute_many(sql, ((member, rng.gauss(1500, 200)) for member in members))


async def measure_club_screen_times(server: ServerProcess, client: SshLoadClient) -> list[float]:
    async def measure_key_latency(keys: str, expected_output: bytes) -> float:
        await asyncio.sleep(0.3)
        offset, start = len(client.output), time.perf_counter()
        client.process.stdin.write(keys.encode())
        await client.wait_for_output(expected_output, offset)
        return 1000 * (time.perf_counter() - start)

    await client.open_home_screen(server)
    # The club is the second-to-last menu row.
    client.process.stdin.write(b"\x1b[F\x1b[A")
    times = []
    for _ in range(CLUB_SAMPLE_COUNT):
        lobby = await measure_key_latency("\r", b"Offer a game to anyone")
        await measure_key_latency("\t", b"Make a tournament")
        times.append((lobby, await measure_key_latency("\t", b"Rank")))
        await measure_key_latency(_ESCAPE, b"The Daily")
    client.connection.abort()
    return [statistics.median(samples) for samples in zip(*times, strict=True)]


def report_club_screen_times(directory: Path) -> None:
    screen_times = []
    for is_large in (False, True):
        with ServerProcess(directory / f"club-{is_large}") as server:
            client = SshLoadClient(0, Store(server.data_directory))
            if is_large:
                populate_club(client.store, client.player.id)
            screen_times.append(asyncio.run(measure_club_screen_times(server, client)))
    for screen, empty, large in zip(("the lobby", "the standings"), *screen_times, strict=True):
        report_metric(f"{screen}, empty", empty, "ms")
        report_metric(
            f"{screen}, with {MEMBER_COUNT:,} members and {GAME_COUNT:,} games", large, "ms", max_value=empty + 100
        )


def run_benchmark(directory: Path) -> None:
    report_local_screen_times(directory)
    report_club_screen_times(directory)
