"""Benchmark of move generation speed, which counts the game tree's leaf nodes at a fixed depth (perft)."""

from contextlib import closing
from pathlib import Path

from tools.bench.report import get_shared_data_path, measure_elapsed_seconds, report_metric
from tools.engine.players import UgiPlayer, build_baseline_engine, build_engine_command


def measure_perft_speed(command: list[str], depth: int, leaf_count: int) -> float:
    with closing(UgiPlayer(command)) as engine:
        output_lines: list[str] = []
        elapsed_seconds = measure_elapsed_seconds(
            lambda: output_lines.extend(engine.send_request(f"go perft {depth}", "nodes"))
        )
    assert output_lines == [f"nodes {leaf_count}"], output_lines
    return leaf_count / elapsed_seconds / 1e6


def run_benchmark(directory: Path) -> None:
    report_metric(
        "Reversi perft 11",
        measure_perft_speed(build_engine_command("reversi"), 11, 212258216),
        "M leaves/s",
        min_value=100,
    )
    report_metric(
        "Force Rollover perft 9", measure_perft_speed(build_engine_command("rollover"), 9, 142724932), "M leaves/s"
    )
    report_metric(
        "Lines of Action perft 6",
        loa_speed := measure_perft_speed(build_engine_command("loa"), 6, 1938494632),
        "M leaves/s",
    )
    get_shared_data_path("baseline")
    report_metric(
        "as a share of the baseline's speed",
        loa_speed / measure_perft_speed([build_baseline_engine()], 6, 1938494632),
        "times",
        min_value=0.8,
    )
