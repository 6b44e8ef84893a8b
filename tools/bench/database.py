"""Benchmarks of indexing and lookup speed, in the WTHOR and PGN formats.

The generated game collection is as large as the WTHOR database.
"""

import os
import random
import struct
import subprocess
import time
from functools import partial
from pathlib import Path

from loa_tui.analysis.game_index import catalog
from loa_tui.analysis.study.collection import Column
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.kernel.constants import PASS
from loa_tui.rules.bitboard import SQUARE_NAMES
from loa_tui.rules.variants import REVERSI
from tests.support.program import LOA_COMMAND
from tests.support.terminal import Terminal
from tools.bench.report import measure_elapsed_seconds, report_metric

GAME_COUNT, FILE_COUNT, PLAYER_COUNT, EVENT_COUNT = 130_000, 50, 4000, 300
FIRST_YEAR = 1977


def generate_random_games(game_count: int, seed: int) -> list[tuple[list[int], int]]:
    """Return `game_count` random Reversi games, each as its move squares and Black's final disc count."""
    rng, start = random.Random(seed), REVERSI.create_position()
    board, games = get_adapter(start).build_board(start), []
    for _ in range(game_count):
        board.set_position(start.black, start.white, 0)
        moves = []
        while legal_moves := board.list_legal_moves():
            board.advance_root(move := rng.choice(legal_moves))
            moves.append(move)
        games.append(([move for move in moves if move != PASS], board.get_root_position()[len(moves) % 2].bit_count()))
    return games


def write_wthor_files(directory: Path, file_count: int, games_per_file: int) -> None:
    """Write WTHOR player and event lists to `directory`, and `file_count` files of `games_per_file` random games."""
    for suffix, size, count, name_prefix in (("JOU", 20, PLAYER_COUNT, "Player"), ("TRN", 26, EVENT_COUNT, "Open")):
        names = (f"{name_prefix}{index} Name{index % 97}".encode().ljust(size, b"\0") for index in range(count))
        (directory / f"WTHOR.{suffix}").write_bytes(bytes(16) + b"".join(names))
    for year in range(FIRST_YEAR, FIRST_YEAR + file_count):
        rng, data = random.Random(year), struct.pack("<4BIHHBB2x", 20, 26, 1, 1, games_per_file, 0, year, 8, 0)
        for squares, discs in generate_random_games(games_per_file, year):
            moves = bytes(10 * (square // 8 + 1) + square % 8 + 1 for square in squares)
            data += struct.pack(
                "<HHHBx60s", rng.randrange(EVENT_COUNT), *rng.sample(range(PLAYER_COUNT), 2), discs, moves
            )
        (directory / f"WTH_{year}.wtb").write_bytes(data)


def write_pgn_files(directory: Path, file_count: int, games_per_file: int) -> None:
    """Write `file_count` PGN files of `games_per_file` random games to `directory`, with one line per move pair."""
    for year in range(FIRST_YEAR, FIRST_YEAR + file_count):
        rng, games = random.Random(year), []
        for squares, discs in generate_random_games(games_per_file, year):
            black, white = (f"Player{index} Name{index % 97}" for index in rng.sample(range(PLAYER_COUNT), 2))
            tags = {"Event": f"Open{rng.randrange(EVENT_COUNT)}", "Date": year, "Black": black, "White": white}
            header = [f'[{name} "{value}"]' for name, value in (tags | {"Result": f"{discs}-{64 - discs}"}).items()]
            names = [SQUARE_NAMES[square].upper() for square in squares]
            pairs = [f"{offset // 2 + 1}. {' '.join(names[offset : offset + 2])}" for offset in range(0, len(names), 2)]
            games.append("\n".join([*header, *pairs, "", ""]))
        (directory / f"WTH_{year}.pgn").write_text("".join(games))


def run_benchmark(directory: Path) -> None:
    for format_name, write_games in (("WTHOR", write_wthor_files), ("PGN", write_pgn_files)):
        (games_directory := directory / format_name).mkdir()
        write_games(games_directory, FILE_COUNT, GAME_COUNT // FILE_COUNT)
        _measure_indexing_cost(format_name, games_directory)
    _measure_lookup_latency(directory / "WTHOR")


def _measure_indexing_cost(format_name: str, games_directory: Path) -> None:
    start_time = time.perf_counter()
    with subprocess.Popen(
        [*LOA_COMMAND, "study", "--plain", games_directory], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout
        output = process.stdout.read().decode()
        usage = os.wait4(process.pid, 0)[2]
    assert f"There are {GAME_COUNT:,} games" in output, output
    report_metric(f"{format_name}, making the index", time.perf_counter() - start_time, "s", max_value=60)
    report_metric(f"{format_name}, the most memory meanwhile", usage.ru_maxrss / 1024, "MB", max_value=300)
    report_metric(
        f"{format_name}, the index",
        catalog.build_index_metadata([str(games_directory)]).index_path.stat().st_size / 2**20,
        "MB",
    )


def _measure_lookup_latency(directory: Path) -> None:
    with Terminal([*LOA_COMMAND, "study", str(directory)]) as terminal:
        report_metric(
            "the program starts on its table again",
            terminal.measure_time_to_output(f"{GAME_COUNT:,} games".encode()),
            "s",
            max_value=1,
        )
    games = catalog.open_index(catalog.build_index_metadata([str(directory)])).to_collection()
    lookups = (partial(games.get_move_stats, position) for position in games.get_tree(0).game.history.positions)
    report_metric(
        "the slowest look at what was played", 1000 * max(map(measure_elapsed_seconds, lookups)), "ms", max_value=50
    )
    searches = (
        partial(games.search_game_indexes, name, column) for name in ("player123 name26", "name1") for column in Column
    )
    report_metric(
        "the slowest search for a name, sorted", 1000 * max(map(measure_elapsed_seconds, searches)), "ms", max_value=50
    )
