"""Command-line entry point of the soak test, which prints statistics and any problems found."""

import argparse
import asyncio
import itertools
import json
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import tools.soak
from tests.support.program import LOA_COMMAND
from tools.soak import checks
from tools.soak.clients import connect_browser, connect_ssh
from tools.soak.heavy_client import LIMITS, PLY_COUNT, HeavyClient, LoadCounter
from tools.soak.journal import CLOCK, Journal
from tools.soak.players import Connector, SimulatedPlayer, SoakContext
from tools.soak.server import FAULTS, Server
from tools.soak.store_reader import StoreReader

ENTRANT_COUNT, ROUND_COUNT = 7, 3
FAULT_INTERVAL_RANGE = (2, 7)
VOID_PROBABILITY = 0.2
"""Probability that the admin voids a finished game after a fault."""
WAIT_TIMEOUT_SECONDS = 120
CONNECTORS: dict[str, Connector] = {"ssh": connect_ssh, "web": connect_browser}


def create_simulated_players(context: SoakContext, pair_count: int) -> list[SimulatedPlayer]:
    """Return `pair_count` pairs of opponents, followed by `ENTRANT_COUNT` tournament players, all sharing `context`.

    The pairs cycle through every combination of SSH and browser clients.
    """
    players = []
    combinations = itertools.cycle(itertools.product(CONNECTORS, repeat=2))
    for index, (first_kind, second_kind) in zip(range(pair_count), combinations, strict=False):
        first_name, second_name = f"a{index}{first_kind}", f"b{index}{second_kind}"
        players.append(SimulatedPlayer(context, first_name, CONNECTORS[first_kind], second_name))
        players.append(SimulatedPlayer(context, second_name, CONNECTORS[second_kind], first_name))
    for index, kind in zip(range(ENTRANT_COUNT), itertools.cycle(CONNECTORS), strict=False):
        players.append(SimulatedPlayer(context, f"t{index}{kind}", CONNECTORS[kind], None))
    return players


async def wait_until(predicate: Callable[[], object]) -> None:
    """Wait until `predicate` is true, for at most `WAIT_TIMEOUT_SECONDS`.

    A timeout raises no error, because `print_statistics_and_list_problems` reports unfinished games and tournaments.
    """
    with suppress(TimeoutError):
        async with asyncio.timeout(WAIT_TIMEOUT_SECONDS):
            while not predicate():
                await asyncio.sleep(0.1)


async def ensure_tournament_running(context: SoakContext) -> None:
    """Create a tournament if none is pending or running.

    Otherwise start the pending tournament if `ENTRANT_COUNT` players have joined it.
    """
    server, store = context.server, context.store
    if not store.tournament_stages:
        options = f"--system swiss --game reversi --clock {CLOCK} --rounds {ROUND_COUNT} --break 2".split()
        await server.run_club_command("tournament", "new", "Soak", *options)
    elif len(entries := store.waiting_entries) == ENTRANT_COUNT:
        tournament_id, _ = min(entries)
        await server.run_club_command("tournament", "start", tournament_id)
        context.journal.tournament_ids.append(tournament_id)


async def inject_faults(context: SoakContext, heavy_client: HeavyClient, duration_seconds: float) -> Counter[str]:
    """Inject server faults at random intervals for `duration_seconds`, and return the count of each kind of fault.

    The load generator `heavy_client` is stopped whenever a fault kills the server, and is restarted afterwards.
    """
    server, journal, rng, fault_counts = context.server, context.journal, random.Random(context.seed), Counter[str]()
    end_time = time.monotonic() + duration_seconds
    while time.monotonic() < end_time:
        await asyncio.gather(ensure_tournament_running(context), asyncio.sleep(rng.uniform(*FAULT_INTERVAL_RANGE)))
        # Each fault comes once before any comes again.
        fault = min(rng.sample(FAULTS, len(FAULTS)), key=fault_counts.__getitem__)
        fault_counts[fault] += 1
        await server.inject_fault(fault, rng, on_kill=heavy_client.stop)
        heavy_client.start(server.server_process.page_url)
        games = json.loads(await server.run_club_command("games", "--all", "--json"))
        finished_ids = [game["id"] for game in games if game["result"] and not game["void"]]
        if rng.random() < VOID_PROBABILITY and finished_ids:
            journal.voided_game_ids.add(game_id := rng.choice(finished_ids))
            await server.run_club_command("void", game_id)
    return fault_counts


async def run_players_under_faults(
    context: SoakContext, heavy_client: HeavyClient, pair_count: int, minutes: float
) -> Counter[str]:
    """Run `pair_count` pairs of players, the tournament players and `heavy_client`, and inject faults for `minutes`.

    Then wait for every game and tournament to end. Return how often each fault was injected.
    """
    store = context.store
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(store.poll_forever())]
        tasks += [group.create_task(player.play_forever()) for player in create_simulated_players(context, pair_count)]
        await ensure_tournament_running(context)
        await wait_until(lambda: len(store.waiting_entries) == ENTRANT_COUNT)
        heavy_client.start(context.server.server_process.page_url)
        fault_counts = await inject_faults(context, heavy_client, 60 * minutes)
        context.is_starting_games = False
        await asyncio.sleep(FAULT_INTERVAL_RANGE[0])  # An accepted challenge may not have created its game yet.
        await wait_until(lambda: not store.open_games and "running" not in store.tournament_stages.values())
        for task in tasks:
            task.cancel()
    return fault_counts


async def print_statistics_and_list_problems(context: SoakContext, heavy_client: HeavyClient) -> list[str]:
    """Print statistics of the games played, and return a message for each problem found in the server's results."""
    server, journal = context.server, context.journal
    games = json.loads(await server.run_club_command("games", "--all", "--json"))
    stored_games = context.store.read_all_games()
    problems = list(checks.iter_game_problems(journal, games, stored_games))
    problems += checks.iter_standings_problems(json.loads(await server.run_club_command("standings", "--json")), games)
    for tournament_id in journal.tournament_ids:
        tournament = json.loads(await server.run_club_command("tournament", "show", tournament_id, "--json"))
        problems += checks.iter_tournament_problems(tournament, games, ROUND_COUNT)
    if "Traceback" in (log := server.server_process.log_path.read_text()):
        problems.append(f"the server's log has a traceback:\n{log[log.index('Traceback') :][:3000]}")
    client_counts = Counter(" v ".join(sorted(name[-3:] for name in game.names)) for game in stored_games.values())
    heavy_counts = {count.name.lower(): heavy_client.counts[count] for count in LoadCounter}
    coverage = {"tournaments": len(journal.tournament_ids), "heavy board views": heavy_counts["board_views"]}
    coverage |= {f"{kinds} games": client_counts[kinds] for kinds in ("ssh v ssh", "ssh v web", "web v web")}
    problems += [
        f"the run proves too little: its count of {name} is 0" for name, count in coverage.items() if not count
    ]
    tournament_game_count = sum(game.is_tournament_game for game in stored_games.values())
    print(f"{len(games)} games: {dict(Counter(game['reason'] for game in games))}, {dict(client_counts)}")
    print(f"{len(journal.tournament_ids)} tournaments with {tournament_game_count} of the games")
    print(f"{sum(map(len, journal.entries.values()))} actions, and {len(journal.voided_game_ids)} games voided")
    print(f"the heavy client, with {LIMITS.browsers_per_address} tabs on {PLY_COUNT} plies: {heavy_counts}")
    print(
        f"the most lag charged to a player in one game: {checks.compute_max_lag_seconds(journal, stored_games):.1f} s"
    )
    return problems


async def run_soak_test(args: argparse.Namespace, data_directory: Path) -> list[str]:
    with ExitStack() as stack:
        server, heavy_client = Server([args.program] if args.program else LOA_COMMAND, data_directory), HeavyClient()
        stack.callback(server.kill)
        stack.callback(heavy_client.stop)
        context = SoakContext(args.seed, server, StoreReader(data_directory), Journal())
        await heavy_client.create_long_game(server.server_process)
        fault_counts = await run_players_under_faults(context, heavy_client, args.pairs, args.minutes)
    print(f"{fault_counts.total()} faults: {dict(fault_counts)}")
    return await print_statistics_and_list_problems(context, heavy_client)


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.soak", description=tools.soak.__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="for how long to inject faults")
    parser.add_argument("--pairs", type=int, default=6, choices=range(4, 33), metavar="4-32")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--program", metavar="PATH", help="another release's `loa`, from 1.2 on, to test instead")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as data_directory:
        problems = asyncio.run(run_soak_test(args, Path(data_directory)))
    print("\n".join(problems) or "No fault and no other user decided a result, and all standings follow the games.")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
