"""Benchmarks that compare the working tree with earlier releases.

The TUI's startup time and key latency are compared with those of the latest release. The time that `make play` takes to
show a board is compared with that of the first release.
"""

import shutil
import statistics
from pathlib import Path

from tests.support.program import LOA_COMMAND
from tests.support.terminal import Terminal
from tools.bench.report import BenchmarkSkippedError, measure_elapsed_seconds, report_metric
from tools.bench.screen import CURSOR_LOOP_KEYS, measure_first_frame_time, measure_keystroke_latency_and_bytes
from tools.release import commits
from tools.release.check_install import IGNORE_ARTIFACTS

MAX_RATIO = 1.1
FIRST_FRAME_SAMPLE_COUNT, KEY_SAMPLE_COUNT, KEY_PRESS_COUNT = 25, 5, 48
VARIANT_KEYS = ("loa", "reversi")
FIRST_RUN_TIMEOUT_SECONDS = 600


def measure_arrow_key_cost(command: list[str], data_directory: Path, variant_key: str) -> tuple[float, float]:
    with Terminal(
        [*command, "play", "--game", variant_key], COLORTERM="truecolor", LOA_HOME=str(data_directory)
    ) as terminal:
        terminal.measure_time_to_output(b"help")
        terminal.drain_output()
        return measure_keystroke_latency_and_bytes(terminal, CURSOR_LOOP_KEYS, KEY_PRESS_COUNT)


def report_tui_metrics_relative_to_release(release_command: list[str], directory: Path) -> None:
    """Report the TUI's startup time, key latency and output size as ratios to those of `release_command`.

    The two programs run alternately, so that machine load affects them equally. `directory` holds their data.
    """
    builds = ((LOA_COMMAND, directory / "current"), (release_command, directory / "release"))
    for name, args in (("the home screen", []), ("a new game", ["play"])):
        pairs = [
            [
                measure_first_frame_time([*command, *args], LOA_HOME=str(data_directory))
                for command, data_directory in builds
            ]
            for _ in range(FIRST_FRAME_SAMPLE_COUNT)
        ]
        report_metric(
            f"first frame of {name}",
            statistics.median(current / released for current, released in pairs),
            "times",
            max_value=MAX_RATIO,
        )
    for variant_key in VARIANT_KEYS:
        key_costs = [
            [measure_arrow_key_cost(command, data_directory, variant_key) for command, data_directory in builds]
            for _ in range(KEY_SAMPLE_COUNT)
        ]
        for metric_index, metric_name in enumerate(("time", "bytes")):
            ratio = statistics.median(current[metric_index] / released[metric_index] for current, released in key_costs)
            report_metric(f"{variant_key}, an arrow key's {metric_name}", ratio, "times", max_value=MAX_RATIO)


def measure_first_make_play_time(source: Path, directory: Path) -> float:
    """Return the seconds that `make play` takes to show a board in a fresh copy of the source tree `source`.

    The copy is created at `directory`, without build artifacts.
    """
    shutil.copytree(source, directory, ignore=IGNORE_ARTIFACTS)
    with Terminal(["make", "-C", str(directory), "play", "ARGS=play"]) as terminal:
        return measure_elapsed_seconds(lambda: terminal.wait_for_text("to move", FIRST_RUN_TIMEOUT_SECONDS))


def run_benchmark(directory: Path) -> None:
    try:
        latest_command = commits.install_commit(commits.LATEST_RELEASE)
        first_source = commits.extract_source(commits.FIRST_RELEASE)
    except LookupError as error:
        raise BenchmarkSkippedError(str(error)) from None
    report_tui_metrics_relative_to_release(latest_command, directory)
    release_seconds = measure_first_make_play_time(first_source, directory / "release-clone")
    current_seconds = measure_first_make_play_time(commits.CHECKOUT, directory / "current-clone")
    report_metric("first `make play` of the first release", release_seconds, "s")
    report_metric("first `make play` now", current_seconds, "s")
    report_metric("the ratio of those", current_seconds / release_seconds, "times", max_value=0.5)
