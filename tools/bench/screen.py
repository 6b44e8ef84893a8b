"""Benchmarks of the TUI's latency, output size and memory usage on an 80x24 pseudo-terminal.

They use truecolour, because that colour mode produces the most output.
"""

import statistics
import sys
import time
from itertools import cycle, islice
from pathlib import Path

from loa_tui.session.user_session import UserSession
from tests.support.program import LOA_COMMAND
from tests.support.terminal import DEFAULT_SIZE, DOWN, LEFT, RIGHT, UP, Terminal
from tools.bench.report import read_memory_megabytes, report_metric

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("help")
Empty().run()
"""
# A 4x4 loop from the initial cursor square, which is never on the top or right edge.
CURSOR_LOOP_KEYS = [RIGHT] * 3 + [UP] * 3 + [LEFT] * 3 + [DOWN] * 3


def measure_first_frame_time(command: list[str], **env: str) -> float:
    with Terminal(command, DEFAULT_SIZE, None, **env) as terminal:
        return terminal.measure_time_to_output(b"help")


def measure_keystroke_latency_and_bytes(terminal: Terminal, keys: list[str], press_count: int) -> tuple[float, float]:
    """Send `press_count` keystrokes to `terminal`, cycling through `keys`.

    Return the median latency in milliseconds and the median output size in bytes, per keystroke.
    """
    latencies, sizes = [], []
    for index, key in enumerate(islice(cycle(keys), press_count)):
        # Vary the delay, to avoid synchronizing with the app's timers.
        time.sleep(index % 7 * 0.003)
        start = time.perf_counter()
        terminal.send_keys(key)
        size, end = terminal.read_output(5), time.perf_counter()
        while byte_count := terminal.read_output(0.04):
            size, end = size + byte_count, time.perf_counter()
        latencies.append(1000 * (end - start))
        sizes.append(size)
    return statistics.median(latencies), statistics.median(sizes)


def start_app(*args: str) -> Terminal:
    terminal = Terminal([*LOA_COMMAND, *args], COLORTERM="truecolor")
    terminal.measure_time_to_output(b"help")
    return terminal


def run_benchmark(directory: Path) -> None:
    commands = {
        "empty": [sys.executable, "-c", EMPTY_APP],
        "the home screen": LOA_COMMAND,
        "a new game": [*LOA_COMMAND, "play"],
    }
    rounds = [{name: measure_first_frame_time(command) for name, command in commands.items()} for _ in range(15)]
    median_seconds = {name: statistics.median(times[name] for times in rounds) for name in commands}
    report_metric(
        "first frame of an empty Textual app", 1000 * (empty_app_seconds := median_seconds.pop("empty")), "ms"
    )
    for name, seconds in median_seconds.items():
        report_metric(f"first frame of {name}, beside that", seconds / empty_app_seconds, "times", max_value=1.4)

    UserSession.open_local().update_settings(expert_seconds=30, book=False)
    for variant_key, cursor_keys in (
        ("loa", CURSOR_LOOP_KEYS),
        ("reversi", [LEFT, DOWN, *CURSOR_LOOP_KEYS[:-1], UP, DOWN, RIGHT]),
        ("rollover", CURSOR_LOOP_KEYS),
    ):
        with start_app("play", "--game", variant_key) as terminal:
            terminal.drain_output()
            latency, size = measure_keystroke_latency_and_bytes(terminal, cursor_keys, 120)
            report_metric(f"{variant_key}, an arrow key", latency, "ms", max_value=10)
            report_metric(f"{variant_key}, an arrow key", size, "bytes", max_value=1000)
            report_metric(f"{variant_key}, two idle seconds", terminal.drain_output(2), "bytes", max_value=0)
        with start_app("play", "--game", variant_key, "--level", "expert", "--as", "white") as terminal:
            terminal.drain_output()
            report_metric(
                f"{variant_key}, an arrow key while Expert thinks",
                measure_keystroke_latency_and_bytes(terminal, cursor_keys, 120)[0],
                "ms",
                max_value=2 * latency,
            )
            assert "thinking" in terminal.text

    with start_app("play", "--level", "hard") as terminal:
        terminal.send_keys("b1b3")
        terminal.wait_for_text("White moved")
        terminal.drain_output()
        memory: list[float] = []
        for _ in range(2):
            for key in islice(cycle(CURSOR_LOOP_KEYS), 2000 if memory else 200):
                terminal.send_keys(key)
                terminal.read_output(0.05)
            terminal.drain_output()
            memory.append(read_memory_megabytes(terminal.process.pid))
        report_metric("resident, in a game against Hard", memory[1], "MB", max_value=100)
        report_metric("growth over 2,000 keys", memory[1] - memory[0], "MB", max_value=2)
