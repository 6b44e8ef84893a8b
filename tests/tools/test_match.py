import random
import shlex
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest

from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import Side
from loa_tui.rules.variants import LOA, REVERSI
from tests.support.helpers import only_unix
from tools.engine import match
from tools.engine.match import MatchResult, SequentialTest, play_match
from tools.engine.openings import generate_balanced_opening, generate_opening, is_held_out
from tools.engine.players import SubprocessPlayer, TimeUsage, UgiPlayer, create_player
from tools.engine.result_log import GameResult
from tools.release import commits


def test_independent_games_give_wilson_confidence_interval():
    low, high = MatchResult([(1, 1), (1, 0), (0, 1), (0, 0)] * 25).compute_confidence_interval()
    assert (low, high) == pytest.approx((0.431, 0.569), abs=0.001)
    assert MatchResult([(1, 1)] * 50).compute_confidence_interval()[0] == pytest.approx(0.929, abs=0.001)


def test_match_result_reports_first_players_score():
    assert play_match("reversi", "hard", "random", 4, 1, False, 1).pairs == [(1, 1), (1, 1)]
    assert play_match("reversi", "random", "hard", 2, 1, False, 1).pairs == [(0, 0)]


@only_unix
def test_nboard_player_completes_timed_match():
    engine = f"nboard:depth=2@{sys.executable} -m loa_tui engine --protocol nboard"
    result = play_match("reversi", engine, "random", 2, 1, False, 1)
    assert result.pairs == [(1, 1)]
    assert result.compute_mean_move_ms(0)[0] > 0


@only_unix
def test_edax_player_gets_one_set_game_and_then_every_move(tmp_path):
    script_path, log_path = tmp_path / "edax.py", tmp_path / "commands.log"
    script_path.write_text(
        "import sys\n"
        "from loa_tui.protocols.nboard import NboardProtocol, write_stdout_line\n"
        "with open(sys.argv[1], 'w') as log:\n"
        "    print(*sys.argv[2:], file=log)\n"
        "    lines = (line for line in sys.stdin if log.write(line))\n"
        "    NboardProtocol(write_stdout_line, 'easy').process_lines(lines)\n"
    )
    command = shlex.join([sys.executable, str(script_path), str(log_path)])
    result = play_match("reversi", f"edax:seconds=5@{command}", "hard", 2, 1, False, 1)
    options, *lines = log_path.read_text().splitlines()
    assert all(option in options for option in ("-game-time 5", "-n-tasks 1", "-ponder off", "-book-usage off"))
    assert lines[0] == "set depth 60"
    assert sum(line.startswith("set game") for line in lines) == len(result.games) == 2
    assert "move PA" in lines


@pytest.mark.parametrize("spec", ["edax@edax", "edax:seconds=5", "edax:seconds=fast@edax"])
def test_invalid_edax_spec_is_rejected(spec):
    with pytest.raises(SystemExit, match="edax:seconds=N@COMMAND"):
        create_player(spec, "reversi")


def test_cpu_time_of_subprocess_excludes_sleep():
    script = (
        "import time\n"
        "input(), time.sleep(0.3)\n"
        "while time.process_time() < 0.2: pass\n"
        "print('done', flush=True), input()"
    )
    usage = TimeUsage()
    with closing(SubprocessPlayer([sys.executable, "-c", script])) as player, usage.measure_move(player):
        player.send_request("go", "done")
    assert 0 < usage.cpu_seconds < usage.wall_seconds - 0.2


def test_equal_cpu_movetime_scales_by_ratio_of_cpu_time_per_move():
    usages = TimeUsage(20, 9, 2), TimeUsage(10, 9, 1.5)
    games = [GameResult(0, side, 1, 200, usages) for side in Side]
    assert MatchResult.from_games(games).compute_equal_cpu_movetime_ms(50) == 300
    assert MatchResult.from_games(games[:1]).compute_equal_cpu_movetime_ms(50) == 50


def test_equal_cpu_match_sets_first_players_movetime(monkeypatch):
    monkeypatch.setattr(MatchResult, "compute_equal_cpu_movetime_ms", lambda result, ms: ms + len(result.pairs))
    limits, choose_move = set(), UgiPlayer.choose_move
    monkeypatch.setattr(UgiPlayer, "choose_move", lambda *args: limits.add(args[0].limits) or choose_move(*args))
    result = play_match("reversi", "easy", "random", 4, 1, False, 1, equal_cpu_ms=3)
    assert [game.movetime_ms for game in result.games] == [3, 3, 4, 4]
    assert limits == {"movetime 3", "movetime 4"}


def test_resumed_match_plays_only_missing_games(tmp_path):
    path = tmp_path / "results.jsonl"
    play = partial(play_match, "reversi", "grabber", "random", 6, 1, False, 1, results_path=path)
    expected = play()
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:4]))
    resumed = play()
    assert resumed.pairs == expected.pairs
    assert resumed.games[:3] == expected.games[:3]
    assert len(path.read_text().splitlines()) == 7


def test_results_file_of_another_match_is_rejected(tmp_path):
    path = tmp_path / "results.jsonl"
    play_match("reversi", "grabber", "random", 2, 1, False, 1, results_path=path)
    saved_text = path.read_text()
    with pytest.raises(ValueError, match="'seed': 2"):
        play_match("reversi", "grabber", "random", 2, 2, False, 1, results_path=path)
    assert path.read_text() == saved_text


def test_zero_games_prints_score_of_results_file(tmp_path, run_tool):
    args = ("grabber", "random", "--game", "reversi", "--results", tmp_path / "results.jsonl", "--games")
    _, expected = run_tool(match, *args, 4)
    assert run_tool(match, *args, 0)[1] == expected
    assert "ms of CPU time" in expected


def test_opening_is_from_held_out_set_only_if_requested():
    rng = random.Random(1)
    assert [is_held_out(generate_opening(LOA, rng, held_out).position) for held_out in (True, False) * 5] == [
        True,
        False,
    ] * 5


def test_balanced_openings_score_nearer_zero_than_unbalanced():
    def measure_opening_imbalance(generate):
        rng = random.Random(1)
        starts = [generate(REVERSI, rng, False) for _ in range(6)]
        return sum(
            abs(Engine(start.start, 256).search_position(start, SearchLimits(nodes=2000)).score) for start in starts
        )

    assert measure_opening_imbalance(generate_balanced_opening) < measure_opening_imbalance(generate_opening) / 2


@pytest.mark.parametrize(("score", "expected"), [(0.5, False), (0.6, True)])
def test_sprt_error_rate_is_at_most_ten_percent(score, expected):
    test, rng, decisions = SequentialTest(0.5, 0.6), random.Random(1), []
    for _ in range(40):
        result = MatchResult([])
        while test.decide_hypothesis(result) is None:
            result.pairs += [(float(rng.random() < score), float(rng.random() < score)) for _ in range(10)]
        decisions.append(test.decide_hypothesis(result))
    assert decisions.count(expected) >= 36


def test_sprt_stops_match_early_if_one_player_is_much_stronger():
    result = play_match("reversi", "medium", "random", 400, 1, False, 1, test=SequentialTest(0.5, 0.6))
    assert len(result.pairs) == SequentialTest.MIN_PAIRS


@only_unix
def test_error_for_unknown_commit_includes_its_name():
    with pytest.raises(LookupError, match="no-such-commit"):
        commits.extract_source("no-such-commit")


def test_engine_installed_from_commit_ignores_pythonpath(tmp_path, monkeypatch):
    monkeypatch.setattr(commits, "_get_commit_directory", lambda commit: tmp_path)
    (tmp_path / "ready").touch()
    (tmp_path / "loa_tui").mkdir()
    (tmp_path / "loa_tui" / "__init__.py").write_text("raise SystemExit('the impostor')")
    command = [sys.executable, *commits.install_commit("any")[1:], "--version"]
    result = subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_match_command_accepts_param_overrides(run_tool):
    _, output = run_tool(match, "expert:nodes=50,futility_margin=0", "random", "--game", "reversi", "--games", 2)
    assert "against random: 100.0% " in output.splitlines()[0]
