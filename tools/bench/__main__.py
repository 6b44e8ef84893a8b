"""Run benchmarks, and exit with status 1 if a metric misses its target."""

import argparse
import compileall
import importlib
import os
import sys
import tempfile
import warnings
from pathlib import Path

from tools.bench import report

BENCHMARK_NAMES = (
    "perft",
    "levels",
    "search",
    "endgame",
    "screen",
    "pictures",
    "release",
    "review",
    "study",
    "database",
    "store",
    "records",
    "server",
    "page",
    "browsers",
    "overload",
    "tournaments",
)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARK_NAMES)} (default: all)")
    names = parser.parse_args(argv).names or BENCHMARK_NAMES
    if unknown := set(names) - set(BENCHMARK_NAMES):
        parser.error(f"unknown benchmark name {unknown.pop()!r}")
    warnings.filterwarnings("ignore", module="asyncssh")
    # Precompile bytecode, as installation does for the package and its dependencies.
    compileall.compile_dir("loa_tui", quiet=1)
    for name in names:
        print(name)
        with tempfile.TemporaryDirectory() as directory:
            os.environ["LOA_HOME"] = f"{directory}/home"
            try:
                importlib.import_module(f"tools.bench.{name}").run_benchmark(Path(directory))
            except report.BenchmarkSkippedError as reason:
                print(f"  skipped: {reason}")
    return int(bool(report.missed_targets))


if __name__ == "__main__":
    sys.exit(main())
