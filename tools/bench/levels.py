"""Benchmark of the engine's time per move at each difficulty level, with the compiled and interpreted kernels."""

import random
import statistics
from contextlib import chdir, closing
from functools import partial
from pathlib import Path

from loa_tui.engine import move_selection
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import VARIANTS, History
from loa_tui.rules.levels import NUMBERED_LEVELS
from tests.support.program import create_interpreted_copy
from tools.bench.report import measure_elapsed_seconds, report_metric
from tools.engine.openings import generate_opening
from tools.engine.players import UgiPlayer, build_engine_command


def generate_histories(variant_key: str, game_count: int) -> list[History]:
    """Play `game_count` seeded self-play games of the variant `variant_key` at the Medium level.

    Return the game history that precedes each engine move.
    """
    rng, histories = random.Random(1), []
    for seed in range(game_count):
        history = generate_opening(VARIANTS[variant_key], rng, held_out=True)
        while not history.outcome:
            histories.append(history)
            history = history.play(move_selection.choose_move(history, "medium", seed, SearchLimits()))
    return histories


def measure_move_times(variant_key: str, level: str, histories: list[History]) -> list[float]:
    with closing(UgiPlayer(build_engine_command(variant_key), options={"level": level})) as engine:
        engine.start_game(1)
        return [measure_elapsed_seconds(partial(engine.choose_move, history)) for history in histories]


def run_benchmark(directory: Path) -> None:
    create_interpreted_copy(directory)
    for variant_key in ("loa", "reversi", "rollover"):
        histories = generate_histories(variant_key, 4)
        slowest = {level: max(measure_move_times(variant_key, level, histories)) for level in NUMBERED_LEVELS}
        report_metric(f"{variant_key}, levels 1 to 20, slowest", 1000 * max(slowest.values()), "ms", max_value=300)
        for level in ("easy", "medium", "hard"):
            report_metric(
                f"{variant_key}, {level}, slowest",
                1000 * max(measure_move_times(variant_key, level, histories)),
                "ms",
                max_value=300,
            )
            with chdir(directory):
                interpreted_times = measure_move_times(variant_key, level, histories[:: len(histories) // 15])
            report_metric(
                f"{variant_key}, {level}, interpreted, median", statistics.median(interpreted_times), "s", max_value=2
            )
            report_metric(
                f"{variant_key}, {level}, interpreted, slowest",
                max(interpreted_times),
                "s",
                max_value=3 if level == "hard" else None,
            )
