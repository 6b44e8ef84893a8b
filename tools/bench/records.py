"""Benchmarks of the conversion speed of Reversi games, and of the peak memory used for large records of each format."""

import json
import math
import struct
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
lazy import resource

from tests.support.program import LOA_COMMAND
from tools.bench.report import get_shared_data_path, measure_elapsed_seconds, report_metric

MAX_MEMORY_BYTES = 1 << 30
MAX_MEMORY_RATIO = 10
# Conversion of a file of many games is stopped after this time, well after its memory use has stabilized.
TIMEOUT_SECONDS = 10
MOVES = ["f5", "d6", "c3", "d3", "c4", "f4", "f6", "f3", "e6", "e7"]


def build_repeated_record_factory(
    prefix: str, repeated: str, suffix: str = "", encoding: str = "utf-8"
) -> Callable[[int], bytes]:
    return lambda size: (prefix + repeated * (size // len(repeated.encode(encoding))) + suffix).encode(encoding)


def build_wthor_file(size: int) -> bytes:
    moves = bytes(10 * int(move[1]) + ord(move[0]) - ord("a") + 1 for move in MOVES)
    game_count = size // 68
    return (
        struct.pack("<4BIHH4x", 20, 25, 1, 1, game_count, 0, 2025) + struct.pack("<6xBB60s", 33, 33, moves) * game_count
    )


BIG_RECORDS = {
    "SGF, one game with variations": build_repeated_record_factory("(;GM[2];B[f5]", "(;W[d6];B[c3])", ")"),
    "SGF, one game of properties": build_repeated_record_factory("(;GM[2];B[f5]", "XX[a]", ")"),
    "SGF, one comment": build_repeated_record_factory("(;GM[2];B[f5]C[", "a b\n", "])"),
    "SGF, many games in Shift-JIS": build_repeated_record_factory(
        "", "(;GM[2]CA[Shift_JIS]PB[表];B[f5])", encoding="shift_jis"
    ),
    "GGF, many games": build_repeated_record_factory("", "(;GM[Othello]B[f5]W[d6];)\n"),
    "PGN, many games": build_repeated_record_factory("", '[Black "Zoë 😀"]\n1. f5 d6 *\n\n'),
    "PGN, many games on a line": build_repeated_record_factory("", '[Event "a"] 1. f5 d6 * '),
    "PGN, one game with variations": build_repeated_record_factory('[Event "a"]\n1. f5 ', "(1. d3 c3) ", "*"),
    "PGN, one comment": build_repeated_record_factory('[Event "a"]\n1. f5 {', "ab\n", "} *"),
    "PGN, tags": lambda size: "".join(f'[T{index} ""]\n' for index in range(size // 14)).encode(),
    "text, many short transcripts": build_repeated_record_factory("", "f5d6c3\n"),
    "text, many transcripts on a line": build_repeated_record_factory("", "f5d6c3d3 "),
    "text, one game": build_repeated_record_factory("", "f5 "),
    "text, one word": build_repeated_record_factory("", "f5"),
    "text, prose in Windows-1252": build_repeated_record_factory("", "été\n", encoding="cp1252"),
    "text, many positions": build_repeated_record_factory("", f"{'-' * 27}OX------XO{'-' * 27} X; F5:+0;\n"),
    "text, rows of a diagram": build_repeated_record_factory("", "- - X O - - - -\n"),
    "JSON, many games": build_repeated_record_factory("[", '{"moves":["f5","d6"]},', '{"moves":["f5"]}]'),
    "JSON, one game of empty lists": build_repeated_record_factory('{"moves":["f5"],"nodes":[', "[],", "[]]}"),
    "CSV, many games": build_repeated_record_factory("black,white,moves\n", "Zoë,Bob,f5d6c3\n"),
    "WTHOR, many games": build_wthor_file,
}


def measure_peak_memory(path: Path, timeout_seconds: float = math.inf) -> tuple[float, str]:
    """Run `loa convert` on `path` for at most `timeout_seconds`.

    Return the process's peak resident memory in megabytes, and text that says whether it succeeded, failed or timed
    out.
    """
    start, error_path = time.monotonic(), path.with_suffix(".errors")
    with error_path.open("w") as log:
        process = subprocess.Popen(
            [*LOA_COMMAND, "convert", str(path), "--to", "pgn"], stdout=subprocess.DEVNULL, stderr=log
        )
    resource.prlimit(process.pid, resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    peak = 0.0
    # Poll /proc, because the peak that wait4 reports includes this process's memory from before the fork.
    while process.poll() is None and time.monotonic() - start < timeout_seconds:
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            peak = int(line.split()[1]) * 1024 / 1e6 if line.startswith("VmHWM") else peak
        time.sleep(0.002)
    status = process.poll()
    process.kill()
    process.wait()
    assert "Traceback" not in error_path.read_text(), error_path.read_text()
    return (
        peak,
        "still reading" if status is None else f"{'refused' if status else 'read'} in {time.monotonic() - start:.1f} s",
    )


def measure_conversion_memory(directory: Path) -> None:
    (path := directory / "record").write_text("f5")
    base_megabytes, _ = measure_peak_memory(path)
    for name, generate_record in BIG_RECORDS.items():
        for megabytes in (3, 30):
            path.write_bytes(generate_record(megabytes * 1_000_000))
            peak, status_text = measure_peak_memory(path, TIMEOUT_SECONDS if "many" in name else math.inf)
            report_metric(
                f"{name}, {megabytes} MB, {status_text}",
                (peak - base_megabytes) / megabytes,
                "times",
                max_value=MAX_MEMORY_RATIO,
            )


def measure_invalid_record_rejection_time(directory: Path) -> None:
    for name, line in {
        "one word": "word\n",
        "one letter": "a\n",
        "a square": "a1\n",
        "prose": "room a1, été\n",
    }.items():
        (path := directory / "record").write_bytes(
            build_repeated_record_factory("", line, encoding="cp1252")(30_000_000)
        )
        run_conversion = partial(
            subprocess.run, [*LOA_COMMAND, "convert", str(path), "--to", "pgn"], capture_output=True
        )
        report_metric(f"Refusing 30 MB of lines of {name}", measure_elapsed_seconds(run_conversion), "s", max_value=3)


def run_convert_command_and_check_game_count(text: str, expected_game_count: int) -> None:
    result = subprocess.run(
        [*LOA_COMMAND, "convert", "-", "--to", "json"], input=text, capture_output=True, text=True, check=True
    )
    assert len(json.loads(result.stdout)) == expected_game_count


def run_benchmark(directory: Path) -> None:
    measure_invalid_record_rejection_time(directory)
    measure_conversion_memory(directory)
    text = get_shared_data_path("public/wthor-2021.pgn").read_text() + "\n"
    report_metric(
        "320 games",
        small_seconds := measure_elapsed_seconds(lambda: run_convert_command_and_check_game_count(text, 320)),
        "s",
    )
    report_metric(
        "3,200 games",
        large_seconds := measure_elapsed_seconds(lambda: run_convert_command_and_check_game_count(text * 10, 3200)),
        "s",
        max_value=10,
    )
    report_metric("one beside the other", large_seconds / small_seconds, "times", max_value=12)
