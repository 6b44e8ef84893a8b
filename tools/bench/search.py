"""Benchmarks of the engine's search.

They measure nodes per second and search depth, compared with the baseline engine. They also measure memory use, and the
time by which a search exceeds its time limit.
"""

import statistics
import time
from contextlib import chdir, closing
from functools import partial
from pathlib import Path

from loa_tui.rules import History
from tests.support.program import create_interpreted_copy
from tools.bench.levels import generate_histories
from tools.bench.report import get_shared_data_path, measure_elapsed_seconds, read_memory_megabytes, report_metric
from tools.engine.players import UgiPlayer, build_baseline_engine, build_engine_command


def measure_search_speed(name: str, command: list[str], histories: list[History]) -> None:
    depths, speeds = [], []
    with closing(UgiPlayer(command)) as engine:
        for history in histories:
            engine.start_game(1)
            engine.send_line(f"position startpos moves {' '.join(map(str, history.moves))}")
            tokens = engine.send_request("go movetime 1000", "bestmove")[-2].split()
            depth, nodes, elapsed_ms = (int(tokens[tokens.index(token) + 1]) for token in ("depth", "nodes", "time"))
            depths.append(depth)
            speeds.append(nodes / max(elapsed_ms, 1) / 1000)
    report_metric(f"{name}, speed", statistics.median(speeds), "M nodes/s")
    report_metric(f"{name}, depth in one second", statistics.median(depths), "plies")


def measure_time_overrun(
    name: str, variant_key: str, histories: list[History], max_milliseconds: float | None, thread_count: int = 1
) -> None:
    with closing(
        UgiPlayer(build_engine_command(variant_key), "movetime 100", {"threads": str(thread_count)})
    ) as engine:
        engine.start_game(1)
        overrun_seconds = (
            max(measure_elapsed_seconds(partial(engine.choose_move, history)) for history in histories) - 0.1
        )
        stop_latencies = []
        for history in histories:
            engine.send_line(f"position startpos moves {' '.join(map(str, history.moves))}\ngo infinite")
            time.sleep(0.1)
            stop_latencies.append(measure_elapsed_seconds(partial(engine.send_request, "stop", "bestmove")))
    report_metric(f"{name}, worst overshoot of movetime 100", 1000 * overrun_seconds, "ms", max_value=max_milliseconds)
    report_metric(f"{name}, slowest answer to stop", 1000 * max(stop_latencies), "ms", max_value=max_milliseconds)


def run_benchmark(directory: Path) -> None:
    create_interpreted_copy(directory)
    for variant_key in ("loa", "reversi"):
        measure_time_overrun(variant_key, variant_key, generate_histories(variant_key, 2)[::3], 20)
        for threads in (2, 64):
            measure_time_overrun(
                f"{variant_key}, {threads} threads", variant_key, generate_histories(variant_key, 2)[::3], 20, threads
            )
        with chdir(directory):
            measure_time_overrun(
                f"{variant_key}, interpreted", variant_key, generate_histories(variant_key, 2)[::6], None
            )
    for size in (16, 256):
        with closing(UgiPlayer(build_engine_command("loa"))) as engine:
            engine.send_request(f"setoption name hash value {size}\ngo movetime 2000", "bestmove")
            report_metric(
                f"memory beyond a hash of {size} MB",
                read_memory_megabytes(engine.process.pid) - size,
                "MB",
                max_value=40,
            )
    measure_search_speed(
        "Reversi",
        build_engine_command("reversi"),
        [history for history in generate_histories("reversi", 2) if len(history.moves) in (10, 20, 30)],
    )
    opening_histories = [history for history in generate_histories("loa", 3) if len(history.moves) in (4, 10, 16)]
    measure_search_speed("Lines of Action", build_engine_command("loa"), opening_histories)
    get_shared_data_path("baseline")
    measure_search_speed("the baseline", [build_baseline_engine()], opening_histories)
