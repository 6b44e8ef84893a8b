"""Tests of the command line and plain mode over real pipes."""

import json
import re
import subprocess

import pytest

from loa_tui import cli
from loa_tui.game import saved_games
from loa_tui.learning.puzzles import list_connect_puzzles
from loa_tui.rules import VARIANTS
from loa_tui.rules.variants import LOA
from tests.support import program
from tests.support.helpers import (
    CASES_DIRECTORY,
    CONNECT_IN_ONE,
    NO_SUCH_FILE,
    SAMPLE_GAMES,
    SHORTEST_GAME,
    build_history,
    build_random_history,
    only_unix,
    play_until_game_over,
    run_cli,
    start_game,
)
from tests.support.lessons import TUTORIALS


@pytest.mark.parametrize(
    ("command_line", "expected_error"),
    [
        ("play --game chess", "chess"),
        ("play --level easy --two-player", "not allowed"),
        ("play --position 8/8", "8 rows"),
        ("play --game reversi --mover-wins", "no mover-wins rule"),
        ("--sideways", "--sideways"),
        ("resume", "no unfinished game"),
        ("daily --date 2999-01-01", "in the future"),
        ("scores --date 2026-13-01", "not a date"),
        ("export", "no saved games"),
        ("export 7", "no saved game 7"),
        ("export x", "whole number"),
        ("convert nowhere.pgn --to pgn", NO_SUCH_FILE),
        ("review nowhere.pgn", NO_SUCH_FILE),
        ("serve --web --limit speed=1", "no limit 'speed'"),
        pytest.param("serve --authorized-keys nowhere", "no public keys", marks=only_unix),
    ],
)
def test_bad_input_prints_one_error_line(command_line, expected_error):
    status, output, errors = run_cli(*command_line.split())
    assert status
    assert not output
    assert errors.count("\n") == 1
    assert expected_error in errors


def test_play_rejects_finished_position():
    assert "already over" in run_cli("play", "--position", "8/8/8/8/8/8/8/Ll6 w")[2]


@pytest.mark.parametrize(
    "command",
    [
        "",
        "play",
        "resume",
        "daily",
        "games",
        "scores",
        "export",
        "convert",
        "review",
        "backup",
        "restore",
        "serve",
        "engine",
    ],
)
def test_help_prints_usage(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([*command.split(), "--help"])
    assert capsys.readouterr().out.startswith(f"usage: loa {command}".strip())


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_game_played_over_pipe_is_saved(variant_key):
    history = (
        build_history("loa", SHORTEST_GAME) if variant_key == "loa" else build_random_history(variant_key, 2, 2000)
    )
    input_text = "\n".join(position.format_move(move) for position, move in history.iter_plies() if str(move) != "pass")
    status, output, errors = run_cli("play", "--plain", "--two-player", "--game", variant_key, text=input_text)
    assert (status, errors) == (0, "")
    assert str(history.outcome) in output
    assert output.isascii()
    assert "\x1b" not in output
    [stored_game] = json.loads(run_cli("games", "--json")[1])
    assert (stored_game["id"], stored_game["game"], stored_game["start"]) == (
        1,
        variant_key,
        VARIANTS[variant_key].start_notation,
    )
    assert (stored_game["moves"], stored_game["result"]) == (
        [str(move) for move in history.moves],
        history.outcome.result,
    )


def test_game_against_engine_completes_over_pipe():
    process = subprocess.Popen(
        [*program.LOA_COMMAND, "play", "--plain", "--level", "hard"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
    )
    output_lines = []
    for line in process.stdout:
        output_lines.append(line)
        if line == "Black to move.\n":
            process.stdin.write("moves\n")
        elif line.startswith("Moves: "):
            process.stdin.write(line.split()[1].strip(",.") + "\n")
        elif line.startswith("Type new"):
            process.stdin.close()
    assert process.wait() == 0
    assert any(line.startswith("White moved") for line in output_lines)
    assert any(line.startswith("Score ") for line in output_lines)


def test_plain_mode_saves_game_at_end_of_input():
    output = run_cli("play", text=b"board\npieces\nb1\nb1-b4\n\xff\x1b[2J\nhint\nB1 b3\nundo\nredo\n")[1]
    for expected in (
        "1 . B B B B B B .",
        "Black, 12 pieces, 2 groups: b1, b8,",
        "Row 6. Column 2. Rising diagonal 2. Falling diagonal 2. Moves: b1-b3, b1-d3 and b1-h1.",
        "2 pieces stand on this column, so it moves exactly 2.",
        "Hint: ",
        "Undone.",
        "The game is saved.",
    ):
        assert expected in output
    assert "\x1b" not in output
    assert "1. b1-b3" in run_cli("resume", text="list")[1]
    assert "1. b1-b3" in run_cli("export", "--to", "text")[1]


def test_position_option_accepts_leading_dashes():
    position = str(build_history("reversi", "f5").position)
    assert "White to move" in run_cli("play", "--game", "reversi", "--position", position, "--two-player")[1]


def test_leaderboard_lists_only_scores_of_daily_games(user):
    assert (
        "Score 149: 100 for the win, plus 49 for moves" in run_cli("play", "--position", CONNECT_IN_ONE, text="d1d3")[1]
    )
    assert json.loads(run_cli("scores", "--json")[1]) == []
    output = run_cli("daily", text="undo\nhint\ngroups\nresign\nscores")[1]
    assert output.count("in the ranked Daily") == 3
    assert "(you)" in output
    assert json.loads(run_cli("scores", "--json")[1]) == [{"rank": 1, "name": "ann", "score": 0}]
    assert [game["score"] for game in json.loads(run_cli("games", "--json")[1])] == [0, 149]


def test_exercises_in_plain_mode_record_progress(user):
    lines = [
        line
        for lesson in TUTORIALS
        for line in (f"tutorial {lesson.variant.key}", *(step.answers[0] for step in lesson.steps))
    ]
    output = run_cli(text="\n".join([*lines, "puzzle 1", list_connect_puzzles()[0].solution]))[1]
    assert "Solved!" in output
    assert "Press m" not in output
    assert user.get_completed_item_keys() >= {*(lesson.key for lesson in TUTORIALS), list_connect_puzzles()[0].position}


def test_plain_review_prints_summary(user, tmp_path):
    (record := tmp_path / "game.txt").write_text(SHORTEST_GAME)
    status, output, _ = run_cli("review", str(record))
    assert status == 0
    assert "Black joins in 1" in output
    assert "Turning points: " in output


def test_plain_review_resumes_play_from_selected_game(user, tmp_path):
    (record := tmp_path / "games.txt").write_text(f"1. b1-b3\n\n1. {SHORTEST_GAME}")
    output = run_cli("review", str(record), text="play 1\n2\nplay 9\nplay 5\ne1 to e5")[1]
    assert "2. unnamed players, 9 moves. Black wins" in output
    assert output.count("Reviewing") == 1
    assert "Black has no such move" in output
    assert "Assisted" in output
    assert saved_games.get_game(user).game.history == build_history("loa", SHORTEST_GAME)


def test_resume_opens_game_by_id(user):
    start_game(user, VARIANTS["reversi"], None), start_game(user, LOA, None)
    assert run_cli("resume", "1")[1].startswith("Reversi")


def test_export_round_trips_through_convert(user):
    game = play_until_game_over(start_game(user, LOA, "easy")).game
    [converted] = json.loads(run_cli("convert", "-", "--to", "json", text=run_cli("export", "1", "--to", "sgf")[1])[1])
    assert (converted["moves"], converted["black"], converted["white"]) == (
        [str(move) for move in game.history.moves],
        "ann",
        "Easy",
    )
    assert "GGF holds only" in run_cli("export", "--to", "ggf")[2]
    [sample] = json.loads(run_cli("convert", str(CASES_DIRECTORY / "records/loa-notepad-utf16.txt"), "--to", "json")[1])
    assert sample["moves"] == SAMPLE_GAMES["loa"]["moves"]


def test_serve_fails_without_fork(monkeypatch, capsys):
    monkeypatch.delattr("os.fork", raising=False)
    assert cli.main(["serve"]) == 1
    assert "can't host" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command_line", "expected_status", "expected_error"),
    [
        ("play >&-", 1, "output is closed"),
        ("games >&-", 1, "output is closed"),
        ("engine <&-", 0, ""),
        ("games 2>&-", 0, ""),
    ],
)
@only_unix
def test_closed_standard_stream_prints_no_traceback(command_line, expected_status, expected_error):
    result = subprocess.run(
        ["sh", "-c", f'"$@" {command_line}', "sh", *program.LOA_COMMAND], capture_output=True, text=True, input=""
    )
    assert result.returncode == expected_status
    assert expected_error in result.stderr
    assert "Traceback" not in result.stderr


def test_help_lists_every_subcommand_under_a_heading():
    output, error = run_cli("--help")[1], run_cli("nonsense")[2]
    commands = re.findall(r"\w+", error.partition("choose from")[2].partition(")")[0])
    assert len(commands) > 15
    assert sorted(commands) == sorted(re.findall(r"^  ([a-z]+) ", output, re.MULTILINE))
    assert output.index("\nplay:\n") < output.index("\nstudy:\n")
