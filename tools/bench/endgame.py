"""Benchmark of the exact endgame solver on the FFO (French Othello Federation) test positions.

It measures the speed relative to release 1.1 and to Edax, and the speedup from using two threads. The environment
variable EDAX_COMMAND has the command that starts Edax. If it is not set, that comparison is skipped.
"""

import os
import shlex
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from loa_tui.rules import History
from loa_tui.rules.variants import REVERSI
from tools.bench.report import BenchmarkSkippedError, get_shared_data_path, report_metric
from tools.engine.players import EDAX_HASH_MEGABYTES, EdaxPlayer, Player, TimeUsage, UgiPlayer, create_player

# Release 1.1, which the target of 0.75 is relative to.
BASELINE_COMMIT = "ec391fe"


def request_solution(engine: Player, position: str) -> tuple[str, int]:
    """Return the best move and the exact disc difference that `engine` computes for `position`."""
    if isinstance(engine, EdaxPlayer):
        _, move, score, _ = engine.send_request("go", "===")[-1].split()
        return move.lower(), round(float(score))
    assert isinstance(engine, UgiPlayer)
    *_, info, best = engine.send_request(f"position fen {position}\ngo solve", "bestmove")
    return best.split()[1], int(info.split("score discs ")[1].split()[0])


def measure_solve_time(create_engine: Callable[[], Player], line: str) -> TimeUsage:
    """Solve the problem `line` of an OBF file with a new engine, check the solution, and return the time used."""
    position, *moves = (part.strip() for part in line.strip().rstrip(";").split(";"))
    scores, usage = {move[:2].lower(): int(move[3:]) for move in moves}, TimeUsage()
    with closing(create_engine()) as engine:
        engine.start_game(1)
        if isinstance(engine, EdaxPlayer):
            engine.send_history(History.from_moves(REVERSI.create_position(position)))
        with usage.measure_move(engine):
            move, disc_difference = request_solution(engine, position)
    assert disc_difference == scores[move] == max(scores.values()), line
    return usage


def measure_solve_times(engine_factories: list[Callable[[], Player]], lines: list[str]) -> list[list[TimeUsage]]:
    """Return each engine's time for each of the problems `lines`.

    The engines are interleaved, so that changes in machine load affect all of them equally.
    """
    rows = [[measure_solve_time(create_engine, line) for create_engine in engine_factories] for line in lines]
    return list(map(list, zip(*rows, strict=True)))


def compare_with_release(lines: list[str]) -> None:
    specs = ("expert", f"expert@{BASELINE_COMMIT}", "expert:threads=2")
    one_thread_seconds, release_seconds, two_thread_seconds = (
        sum(usage.wall_seconds for usage in usages)
        for usages in measure_solve_times([partial(create_player, spec, REVERSI.key) for spec in specs], lines)
    )
    report_metric("FFO 40 to 49, all exact", one_thread_seconds, "s")
    report_metric(
        f"the same against {BASELINE_COMMIT}'s {release_seconds:.1f} s",
        one_thread_seconds / release_seconds,
        "times",
        max_value=0.75,
    )
    report_metric("two threads against one", one_thread_seconds / two_thread_seconds, "times as fast", min_value=1.5)


def compare_with_edax(lines: list[str]) -> None:
    if not (command := shlex.split(os.environ.get("EDAX_COMMAND", ""))):
        raise BenchmarkSkippedError("the comparison with Edax, because EDAX_COMMAND is not set")
    create_engine = partial(create_player, f"expert:hash={EDAX_HASH_MEGABYTES}", REVERSI.key)
    cpu_seconds, edax_cpu_seconds = (
        sum(usage.cpu_seconds for usage in usages)
        for usages in measure_solve_times([create_engine, partial(EdaxPlayer, command, None)], lines)
    )
    report_metric(
        f"{cpu_seconds:.1f} s of CPU time against Edax's {edax_cpu_seconds:.1f} s, with {EDAX_HASH_MEGABYTES} MB each",
        cpu_seconds / edax_cpu_seconds,
        "times",
        max_value=0.85,
    )


def run_benchmark(directory: Path) -> None:
    lines = get_shared_data_path("public/fforum-40-59.obf").read_text().splitlines()[:10]
    compare_with_release(lines)
    compare_with_edax(lines)
