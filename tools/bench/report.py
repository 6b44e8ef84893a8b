"""Reporting of metrics against their targets, and measurement of time and process memory."""

import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from tools.engine.players import SHARED_DIRECTORY

missed_targets: list[str] = []


class BenchmarkSkippedError(Exception):
    """A benchmark's prerequisite is missing."""


def get_shared_data_path(name: str) -> Path:
    """Return the path of the shared data file `name`. Raise `BenchmarkSkippedError` if it does not exist."""
    if not (SHARED_DIRECTORY / name).exists():
        raise BenchmarkSkippedError(f"{SHARED_DIRECTORY / name} does not exist")
    return SHARED_DIRECTORY / name


def report_metric(
    name: str, value: float, unit: str, min_value: float | None = None, max_value: float | None = None
) -> None:
    """Print the metric `name` with its `value`, `unit` and target.

    Append `name` to `missed_targets` if `value` is below `min_value` or above `max_value`.
    """
    is_target_met = (min_value is None or value >= min_value) and (max_value is None or value <= max_value)
    target = (
        f"(at least {min_value:g})"
        if min_value is not None
        else f"(at most {max_value:g})"
        if max_value is not None
        else ""
    )
    missed_targets.extend([] if is_target_met else [name])
    verdict, decimal_count = "MISS" if not is_target_met else "ok" if target else "", 2 if abs(value) < 100 else 0
    print(f"  {verdict:<4} {name}: {value:,.{decimal_count}f} {unit} {target}", flush=True)


def measure_elapsed_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def read_memory_megabytes(pid: int, field_name: str = "Rss") -> float:
    """Return the `field_name` entry of /proc/`pid`/smaps_rollup in megabytes."""
    [kilobytes] = re.findall(rf"^{field_name}: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
    return int(kilobytes) / 1024


def read_process_tree_pss_megabytes(pid: int) -> float:
    """Return the total proportional set size (PSS) of process `pid` and its descendants, in megabytes."""
    return sum(read_memory_megabytes(tree_pid, "Pss") for tree_pid in (pid, *list_descendant_pids(pid)))


def compute_p95(values: list[float]) -> float:
    return statistics.quantiles(values, n=20)[-1]


def list_descendant_pids(pid: int) -> list[int]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
        except OSError:
            continue
    tree_pids = [pid]
    for tree_pid in tree_pids:
        tree_pids += [child for child, parent in parents.items() if parent == tree_pid]
    return tree_pids[1:]
