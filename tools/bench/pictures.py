"""Benchmarks of the latency, output size and memory use of pixel graphics.

They run on an emulated 80x24 terminal whose cells are 10x20 pixels.
"""

import random
import statistics
import time
from itertools import product
from pathlib import Path

from tests.support.graphics_terminal import GraphicsTerminal
from tests.support.program import LOA_COMMAND
from tests.support.server_process import ServerProcess
from tools.bench.report import read_process_tree_pss_megabytes, report_metric
from tools.bench.screen import CURSOR_LOOP_KEYS, measure_keystroke_latency_and_bytes

MAX_BYTES = {"sixel": 8000, "kitty": 600}
MAX_LATENCY_MS = {"sixel": 8, "kitty": None}
SSH_PLAYER_COUNT = 10
KEY_PRESS_COUNT = 120
IDLE_SECONDS = 2


def measure_first_frame_time(graphics_mode: str) -> float:
    with GraphicsTerminal([*LOA_COMMAND, "play"], graphics_mode) as terminal:
        return terminal.measure_time_to_output(b"help")


def measure_arrow_key_cost(graphics_mode: str, variant_key: str) -> None:
    with GraphicsTerminal(
        [*LOA_COMMAND, "play", "--game", variant_key], graphics_mode, COLORTERM="truecolor"
    ) as terminal:
        terminal.measure_time_to_output(b"help")
        terminal.drain_output()
        assert len(terminal.image_cells) == 64 * 5 * 2
        report_metric(
            f"{graphics_mode}, {variant_key}, all up to the first board",
            len(terminal.output) / 1000,
            "KB",
            max_value=100,
        )
        latency, size = measure_keystroke_latency_and_bytes(terminal, CURSOR_LOOP_KEYS, len(CURSOR_LOOP_KEYS))
        report_metric(f"{graphics_mode}, {variant_key}, an arrow key onto a square for the first time", latency, "ms")
        latency, size = measure_keystroke_latency_and_bytes(terminal, CURSOR_LOOP_KEYS, KEY_PRESS_COUNT)
        report_metric(
            f"{graphics_mode}, {variant_key}, an arrow key", latency, "ms", max_value=MAX_LATENCY_MS[graphics_mode]
        )
        report_metric(
            f"{graphics_mode}, {variant_key}, an arrow key", size, "bytes", max_value=MAX_BYTES[graphics_mode]
        )
        report_metric(
            f"{graphics_mode}, {variant_key}, {IDLE_SECONDS} idle seconds",
            terminal.drain_output(IDLE_SECONDS),
            "bytes",
            max_value=0,
        )


def measure_ssh_memory(directory: Path, graphics_mode: str, size: tuple[int, int]) -> None:
    """Report the server's memory use per SSH player, when each player's terminal uses `graphics_mode`.

    `size` is the terminal size as (columns, rows), and `directory` is the server's data directory. The players move
    randomly, so that many distinct images are rendered.
    """
    with ServerProcess(directory, "--limit", "per-address=128") as server:
        time.sleep(1)
        idle_megabytes, rng, terminals = read_process_tree_pss_megabytes(server.process.pid), random.Random(1), []
        for _ in range(SSH_PLAYER_COUNT):
            terminals.append(
                terminal := GraphicsTerminal(server.build_ssh_command("guest", None), graphics_mode, size=size)
            )
            terminal.measure_time_to_output(b"\x1bP0;1;0q" if graphics_mode == "sixel" else b"help")
            terminal.send_keys("\r")
        for _ in range(KEY_PRESS_COUNT):
            for terminal in terminals:
                terminal.send_keys(rng.choice([*CURSOR_LOOP_KEYS, *["\t"] * 6, *["\t\r"] * 6]))
                terminal.drain_output(0.01)
        player_megabytes, max_value = (
            (read_process_tree_pss_megabytes(server.process.pid) - idle_megabytes) / SSH_PLAYER_COUNT,
            28 if (graphics_mode, size) == ("sixel", (80, 24)) else None,
        )
        report_metric(
            f"an SSH player on a {graphics_mode} terminal at {size[0]}x{size[1]}, PSS",
            player_megabytes,
            "MB",
            max_value=max_value,
        )
        for terminal in terminals:
            terminal.__exit__()


def run_benchmark(directory: Path) -> None:
    rounds = [
        {
            graphics_mode: measure_first_frame_time(graphics_mode)
            for graphics_mode in ("text", "silent", "sixel", "kitty")
        }
        for _ in range(15)
    ]
    for graphics_mode, max_value in (("silent", 50), ("sixel", None), ("kitty", None)):
        extra_seconds = statistics.median(times[graphics_mode] - times["text"] for times in rounds)
        report_metric(
            f"first frame on a {graphics_mode} terminal, after one with only text",
            1000 * extra_seconds,
            "ms",
            max_value=max_value,
        )
    for graphics_mode in MAX_BYTES:
        for variant_key in ("loa", "reversi"):
            measure_arrow_key_cost(graphics_mode, variant_key)
    for graphics_mode, size in product(("text", "sixel"), ((80, 24), (160, 48))):
        measure_ssh_memory(directory / f"{graphics_mode}{size[0]}", graphics_mode, size)
