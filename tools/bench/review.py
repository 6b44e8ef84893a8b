"""Benchmarks of the time to review an 80-ply game in the TUI, and of the coach's response time."""

import random
import time
from functools import partial
from pathlib import Path

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning import coach
from loa_tui.records import WRITERS
from loa_tui.rules import Game, History
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import Backend
from tools.bench.levels import generate_histories
from tools.bench.report import measure_elapsed_seconds, report_metric
from tools.bench.screen import CURSOR_LOOP_KEYS, measure_keystroke_latency_and_bytes, start_app


def generate_long_history(ply_count: int) -> History:
    """Return an unfinished Lines of Action history of `ply_count` random moves.

    Random positions rarely have a forced win, which would end a search early.
    """
    rng, history = random.Random(1), History.from_moves(LOA.create_position())
    while len(history.moves) < ply_count:
        next_history = history.play(rng.choice(history.legal_moves()))
        history = history if next_history.outcome else next_history
    return history


def measure_review_time(directory: Path, ply_count: int) -> None:
    """Report the times to the first verdicts and to the verified marks in a game of `ply_count` plies.

    Assert that a second review uses the analysis cache. The game's record is written to `directory`.
    """
    (record := directory / "game.pgn").write_text(WRITERS["pgn"](Game(LOA, generate_long_history(ply_count))))
    with start_app("review", str(record)) as terminal:
        seconds = terminal.measure_time_to_output(b"accurate")
        report_metric(f"a verdict on each of {ply_count} plies", seconds, "s", max_value=6)
        terminal.wait_for_text("Who was ahead")
        report_metric("the whole review", time.perf_counter() - terminal.started_at, "s", max_value=10)
    with start_app("review", str(record)) as terminal:
        terminal.drain_output(0.1)
        assert "Who was ahead" in terminal.text, f"the analysis of {record} was not cached"


def measure_key_latency(directory: Path) -> None:
    (record := directory / "other.pgn").write_text(WRITERS["pgn"](Game(LOA, generate_long_history(200))))
    with start_app("review", str(record)) as terminal:
        terminal.send_keys("\r\r")  # Enter move input mode, where arrow keys move the cursor.
        time.sleep(0.5)
        terminal.drain_output(0.05)
        busy_latency = measure_keystroke_latency_and_bytes(terminal, CURSOR_LOOP_KEYS, 30)[0]
        assert "Analysing" in terminal.text, terminal.text
        terminal.wait_for_text("Who was ahead")
        terminal.drain_output()
        report_metric(
            "an arrow key afterwards",
            idle_latency := measure_keystroke_latency_and_bytes(terminal, CURSOR_LOOP_KEYS, 30)[0],
            "ms",
        )
        report_metric("an arrow key meanwhile", busy_latency, "ms", max_value=2 * idle_latency)


def measure_coach_latency(name: str, histories: list[History]) -> None:
    latencies = [
        measure_elapsed_seconds(
            partial(coach.assess_move_for_warning, history, history.legal_moves()[0], Backend(), SearchLimits())
        )
        for history in histories
    ]
    report_metric(f"{name}, the coach's slowest answer", max(latencies), "s", max_value=0.3)


def run_benchmark(directory: Path) -> None:
    measure_review_time(directory, 80)
    measure_key_latency(directory)
    for variant_key in ("loa", "reversi", "rollover"):
        measure_coach_latency(variant_key, generate_histories(variant_key, 3))
