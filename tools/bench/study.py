"""Benchmarks of analysis board latency in the TUI, and of search speed in an in-memory collection of 5,000 games."""

import os
import random
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

from loa_tui import records
from loa_tui.analysis.study.collection import Column, InMemoryCollection
from loa_tui.rules import Game, History
from loa_tui.rules.game_tree import GameTree
from loa_tui.rules.variants import LOA, REVERSI, Variant
from loa_tui.session.user_session import UserSession
from tests.support.program import LOA_COMMAND
from tests.support.terminal import RIGHT, Terminal
from tools.bench.report import measure_elapsed_seconds, report_metric
from tools.bench.screen import CURSOR_LOOP_KEYS, measure_keystroke_latency_and_bytes, start_app
from tools.release import commits

GAME_COUNT, DISTINCT_GAME_COUNT = 5000, 500
SAMPLE_SECONDS = 3
CONVERSION_SAMPLE_COUNT = 5
# Output separated by less than this interval counts as one repaint.
REPAINT_GAP_SECONDS = 0.012


def generate_random_game(variant: Variant, seed: int) -> Game:
    rng, history = random.Random(seed), History.from_moves(variant.create_position())
    while not history.outcome and len(history.moves) < 60:
        history = history.play(rng.choice(history.legal_moves()))
    return Game(variant, history)


def wait_for_analysis(terminal: Terminal, side: str) -> None:
    """Wait until `terminal` shows the first lines for `side`, whose scores may be the opening book's."""
    terminal.read_until(lambda: any(f"{side}, {source}" in terminal.text for source in ("depth", "book")))


def measure_first_analysis_latency(terminal: Terminal, side: str) -> float:
    """Press the right arrow key in `terminal` to show the next move, and measure the delay until engine analysis
    appears.

    `side` is the name of the side to move in the new position. Return the delay in milliseconds.
    """
    start = time.perf_counter()
    terminal.send_keys(RIGHT)
    wait_for_analysis(terminal, side)
    return 1000 * (time.perf_counter() - start)


def measure_repaint_rate(terminal: Terminal) -> float:
    """Advance the game shown in `terminal` by one move, and return the maximum number of repaints per second that
    follows.

    Repaints are most frequent just after a move, when the search depth increases fastest.
    """
    terminal.send_keys(RIGHT)
    times, end = [], time.perf_counter() + SAMPLE_SECONDS
    while time.perf_counter() < end:
        if terminal.read_output(0.05):
            times.append(time.perf_counter())
            while terminal.read_output(REPAINT_GAP_SECONDS):
                pass
    return max(sum(start <= repaint_time < start + 1 for repaint_time in times) for start in times)


def run_benchmark(directory: Path) -> None:
    UserSession.open_local().update_settings(book=False)
    with start_app("play", "--level", "expert", "--as", "white") as terminal:
        busy_latency = measure_keystroke_latency_and_bytes(terminal, CURSOR_LOOP_KEYS, 20)[0]
    for variant in (LOA, REVERSI):
        (record := directory / "game.pgn").write_text(records.WRITERS["pgn"](generate_random_game(variant, 1)))
        with start_app("study", str(record)) as terminal:
            wait_for_analysis(terminal, "Black")
            report_metric(
                f"{variant.key}, the first lines",
                statistics.median(measure_first_analysis_latency(terminal, side) for side in ("White", "Black") * 8),
                "ms",
                max_value=100,
            )
            report_metric(f"{variant.key}, repaints in a second", measure_repaint_rate(terminal), "", max_value=10)
            if variant is LOA:
                terminal.send_keys("\r")
                terminal.drain_output(0.05)
                report_metric(
                    "an arrow key, beside one while Expert thinks",
                    measure_keystroke_latency_and_bytes(terminal, CURSOR_LOOP_KEYS, 40)[0] / busy_latency,
                    "times",
                    max_value=1.25,
                )
    measure_collection_search_and_conversion(directory, commits.install_commit(commits.FIRST_RELEASE))


def measure_collection_search_and_conversion(directory: Path, release_command: list[str]) -> None:
    """Report search and position lookup times for an in-memory game collection.

    Also report the CPU time of `loa convert` relative to `release_command`, on a file written to `directory`.
    """
    pgn_texts = [records.WRITERS["pgn"](generate_random_game(REVERSI, seed)) for seed in range(DISTINCT_GAME_COUNT)]
    record, text = directory / "games.pgn", "\n".join(pgn_texts * (GAME_COUNT // DISTINCT_GAME_COUNT))
    games = InMemoryCollection("", (tree for tree in records.read_trees(text) if isinstance(tree, GameTree)))
    assert games.game_count == GAME_COUNT, f"only {games.game_count} of {GAME_COUNT} games were parsed"
    searches = (partial(games.search_entries, "reversi 3", column) for column in Column)
    report_metric(
        "the slowest search and sort", 1000 * max(map(measure_elapsed_seconds, searches)), "ms", max_value=100
    )
    lookups = (
        partial(games.get_move_stats, position) for position in generate_random_game(REVERSI, 1).history.positions[::6]
    )
    report_metric(
        "the slowest look at what was played", 1000 * max(map(measure_elapsed_seconds, lookups)), "ms", max_value=100
    )
    record.write_text("\n".join(pgn_texts * 2))
    programs = (LOA_COMMAND, release_command)
    for format_name in ("json", "pgn"):
        pairs = [
            _measure_command_cpu_seconds(
                [[*program, "convert", str(record), "--to", format_name] for program in programs]
            )
            for _ in range(CONVERSION_SAMPLE_COUNT)
        ]
        ratio = statistics.median(current / released for current, released in pairs)
        report_metric(f"converting to {format_name}, beside the release", ratio, "times", max_value=1.2)


def _measure_command_cpu_seconds(commands: list[list[str]]) -> list[float]:
    """Run `commands`, and return the CPU time of each command in seconds.

    The commands run concurrently on one core, so that system load affects all the measurements equally.
    """
    pin_to_one_core = partial(os.sched_setaffinity, 0, {min(os.sched_getaffinity(0))})
    processes = [
        subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=pin_to_one_core) for command in commands
    ]
    cpu_times = []
    for process in processes:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, process.args
        cpu_times.append(usage.ru_utime + usage.ru_stime)
    return cpu_times
