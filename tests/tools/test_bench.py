"""Smoke tests that run each benchmark on a very small workload. The tests do not check the measured speed."""

import asyncio
import re
import sys
from contextlib import closing

import pytest

from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.constants import DISC
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning.puzzles import PuzzleKind, load_puzzles
from loa_tui.records import WRITERS
from loa_tui.rules import History
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.storage import Store
from tests.support.program import LOA_COMMAND
from tools.bench import __main__ as runner
from tools.bench import report
from tools.engine.players import build_engine_command, create_player
lazy from tests.support import chromium
lazy from tests.support.server_process import ServerProcess
lazy from tools.bench import (
    browsers,
    database,
    endgame,
    levels,
    overload,
    page,
    perft,
    pictures,
    records,
    release,
    review,
    screen,
    search,
    server,
    store,
    study,
    tournaments,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks require Linux")


@pytest.fixture(autouse=True)
def missed_targets(monkeypatch):
    monkeypatch.setattr(report, "missed_targets", [])


@pytest.fixture
def patch_module_constants(monkeypatch):
    def patch_module(module, **values):
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)

    return patch_module


@pytest.fixture
def read_metrics(capsys):
    def parse_printed_metrics():
        """Return the value of each metric printed so far, keyed by name."""
        matches = re.findall(r"^  .{4} (.+): (-?[\d,.]+) ", capsys.readouterr().out, re.MULTILINE)
        return {name: float(value.replace(",", "")) for name, value in matches}

    return parse_printed_metrics


@pytest.fixture
def start_history():
    return History.from_moves(LOA.create_position())


@pytest.mark.parametrize(("value", "expected_status"), [(1, 0), (3, 1)])
def test_benchmark_runner_exits_with_1_if_target_is_missed(monkeypatch, value, expected_status):
    monkeypatch.setattr(runner.compileall, "compile_dir", lambda *args, **options: None)
    monkeypatch.setattr(perft, "run_benchmark", lambda directory: report.report_metric("size", value, "", max_value=2))
    assert runner.main(["perft"]) == expected_status


def test_perft_benchmark_verifies_leaf_count():
    assert perft.measure_perft_speed(build_engine_command("reversi"), 4, 244) > 0
    with pytest.raises(AssertionError, match="nodes 244"):
        perft.measure_perft_speed(build_engine_command("reversi"), 4, 245)


def test_levels_benchmark_times_each_position():
    assert len(levels.measure_move_times("reversi", "easy", levels.generate_histories("reversi", 1)[:3])) == 3


def test_search_benchmark_reports_depth(start_history, read_metrics):
    search.measure_time_overrun("loa", "loa", [start_history], None)
    search.measure_search_speed("loa", build_engine_command("loa"), [start_history])
    assert read_metrics()["loa, depth in one second"] >= 1


def test_endgame_benchmark_accepts_exact_solution():
    position = REVERSI.create_position(load_puzzles(PuzzleKind.REVERSI)[0].position)
    lines = Engine(position, 256).solve_moves(History.from_moves(position), SearchLimits())
    scores = "".join(f" {line.move}:{line.score // DISC:+};" for line in lines)
    usage = endgame.measure_solve_time(lambda: create_player("expert", "reversi"), f"{position};{scores}")
    assert usage.wall_seconds > 0


def test_edax_comparison_is_skipped_without_command(monkeypatch):
    monkeypatch.delenv("EDAX_COMMAND", raising=False)
    with pytest.raises(report.BenchmarkSkippedError, match="EDAX_COMMAND"):
        endgame.compare_with_edax([])


def test_screen_benchmark_measures_bytes_per_keystroke():
    with screen.start_app("play") as terminal:
        terminal.drain_output()
        _, byte_count = screen.measure_keystroke_latency_and_bytes(terminal, screen.CURSOR_LOOP_KEYS, 3)
    assert byte_count > 0


def test_graphics_benchmark_measures_bytes_per_keystroke(patch_module_constants, read_metrics):
    patch_module_constants(pictures, KEY_PRESS_COUNT=2, IDLE_SECONDS=0.01, CURSOR_LOOP_KEYS=screen.CURSOR_LOOP_KEYS[:2])
    pictures.measure_arrow_key_cost("sixel", "loa")
    assert read_metrics()["sixel, loa, an arrow key"] > 0


def test_release_benchmark_measures_bytes_per_keystroke(patch_module_constants, tmp_path):
    patch_module_constants(release, KEY_PRESS_COUNT=2)
    _, byte_count = release.measure_arrow_key_cost(LOA_COMMAND, tmp_path / "data", "loa")
    assert byte_count > 0


def test_first_run_benchmark_invokes_make_play(tmp_path):
    (source := tmp_path / "source").mkdir()
    (source / "Makefile").write_text("play:\n\t@touch started; echo Black to move; cat\n")
    release.measure_first_make_play_time(source, tmp_path / "clone")
    assert (tmp_path / "clone" / "started").exists()


def test_review_benchmark_reports_coach_latency(read_metrics):
    review.measure_coach_latency("loa", [review.generate_long_history(4)])
    assert list(read_metrics()) == ["loa, the coach's slowest answer"]


def test_study_benchmark_measures_analysis_latency(tmp_path):
    (path := tmp_path / "game.pgn").write_text(WRITERS["pgn"](study.generate_random_game(LOA, 1)))
    with screen.start_app("study", str(path)) as terminal:
        assert study.measure_first_analysis_latency(terminal, "White") > 0


def test_study_benchmark_compares_conversion_times(patch_module_constants, read_metrics, tmp_path):
    patch_module_constants(study, GAME_COUNT=4, DISTINCT_GAME_COUNT=2, CONVERSION_SAMPLE_COUNT=1)
    study.measure_collection_search_and_conversion(tmp_path, LOA_COMMAND)
    assert read_metrics()["converting to pgn, beside the release"] > 0


def test_database_benchmark_indexes_each_file_format(patch_module_constants, read_metrics, tmp_path):
    patch_module_constants(database, GAME_COUNT=10, FILE_COUNT=2)
    database.run_benchmark(tmp_path)
    metrics = read_metrics()
    assert min(metrics["WTHOR, the index"], metrics["PGN, the index"]) > 0


def test_store_benchmark_times_every_local_screen(patch_module_constants, tmp_path):
    patch_module_constants(store, PLAYER_COUNT=2, DAY_COUNT=2, GAME_COUNT=8)
    store.populate_local_store(tmp_path / "data")
    assert len(store.measure_local_screen_times(tmp_path / "data")) == len(store.SCREENS)


def test_store_benchmark_times_every_club_screen(patch_module_constants, tmp_path):
    patch_module_constants(store, MEMBER_COUNT=4, GAME_COUNT=8, OPEN_GAME_COUNT=0, CLUB_SAMPLE_COUNT=1)
    with ServerProcess(tmp_path / "data") as server_process, closing(Store(tmp_path / "data")) as club_store:
        client = server.SshLoadClient(0, club_store)
        store.populate_club(club_store, client.player.id)
        assert len(asyncio.run(store.measure_club_screen_times(server_process, client))) == 2


def test_records_benchmark_measures_conversion_memory(tmp_path):
    (path := tmp_path / "record").write_bytes(records.BIG_RECORDS["WTHOR, many games"](1000))
    peak_megabytes, status_text = records.measure_peak_memory(path)
    assert peak_megabytes > 0
    assert status_text.startswith("read in")


def test_ssh_benchmark_reports_move_latency(patch_module_constants, read_metrics, tmp_path):
    patch_module_constants(server, WARMUP_SECONDS=0.2, DURATION_SECONDS=2, COOLDOWN_SECONDS=0, ARROW_PAIR_RANGE=(0, 0))
    with ServerProcess(tmp_path / "data") as server_process, closing(Store(tmp_path / "data")) as club_store:
        asyncio.run(server.measure_ssh_load(server_process, club_store, 2))
    assert "2 players, 1 moves to the opponent, p95" in read_metrics()


def test_page_benchmark_measures_bytes_per_move(patch_module_constants, read_metrics, tmp_path):
    if not chromium.PATH:
        pytest.skip("Chromium is not on PATH")
    network = page.NETWORK_CONDITIONS | {"latency": 0, "downloadThroughput": -1}
    patch_module_constants(
        page, NETWORK_CONDITIONS=network, CPU_THROTTLING_RATE=1, SAMPLE_COUNT=1, PAGE_LOAD_MS=100, MOVES=page.MOVES[:1]
    )
    page.run_benchmark(tmp_path)
    assert read_metrics()["the biggest move on the wire, there and back"] > 0


def test_browser_benchmark_runs_without_connection_failures(patch_module_constants, read_metrics, tmp_path):
    patch_module_constants(browsers, BROWSER_COUNT=2, DURATION_SECONDS=1.5, MOVE_DELAY_RANGE=(0.1, 0.1))
    with ServerProcess(tmp_path / "data", "--web", "0", "--no-ssh") as server_process:
        asyncio.run(browsers.measure_browser_load(server_process))
    assert read_metrics()["games whose connection failed"] == 0


def test_overload_benchmark_times_every_move(patch_module_constants, read_metrics, tmp_path):
    patch_module_constants(overload, MOVE_COUNT=2, WARMUP_SECONDS=0, MOVE_DELAY_SECONDS=0)
    with ServerProcess(tmp_path / "data", "--web", "0", "--no-ssh") as server_process:
        asyncio.run(overload.measure_move_latency(server_process.page_url, "idle", None))
    assert "idle: 2 moves answered, median" in read_metrics()


def test_tournament_benchmark_times_pairing_look_ahead(patch_module_constants, read_metrics):
    patch_module_constants(tournaments, LOOK_AHEAD_FIELD_COUNT=2)
    tournaments.measure_pairing_look_ahead_time()
    assert "look-ahead for ten players, the median of 2 fields" in read_metrics()


def test_tournament_benchmark_times_start_of_swiss_round(patch_module_constants, read_metrics, data_directory):
    patch_module_constants(tournaments, SWISS_PLAYER_COUNT=4, ROUND_COUNT=1, BREAK_SECONDS=1, BACKGROUND_GAME_COUNT=1)
    with ServerProcess(data_directory, "--web", "0", "--no-ssh") as server_process:
        asyncio.run(tournaments.run_tournament_scenario(server_process, tournaments.measure_swiss_round_latency))
    assert "then until its last board is open" in read_metrics()
