import re

import pytest

from loa_tui.protocols import driver
from loa_tui.protocols.nboard import NboardProtocol
from loa_tui.rules import PASS, History
from tests.protocols.test_gtp import find_history_before_forced_pass
from tests.support.helpers import WIPE_OUT, build_history, build_random_history, run_cli


def send_commands(*lines, level="expert"):
    responses = []
    engine = NboardProtocol(responses.append, level)
    # Let every search finish, regardless of machine speed.
    engine.queue.wait_for_searches_with_timeout = engine.queue.wait_for_searches
    engine.process_lines(lines)
    return responses


def format_set_game_command(history, tags=""):
    cells, turn = str(history.start).replace("X", "*").split()
    moves = "".join(
        f"{'BW'[position.turn]}[{'PA' if move == PASS else str(move).upper()}]"
        for position, move in history.iter_plies()
    )
    return (
        f"set game (;GM[Othello]PC[NBoard]PB[Some One]RE[?]{tags}TY[8]BO[8 {cells} {turn.replace('X', '*')}]{moves};)"
    )


def parse_response_arguments(prefix, responses):
    return [line.split()[1:] for line in responses if line.startswith(f"{prefix} ")]


def test_go_command_leaves_position_unchanged():
    lines = ["nboard 2", "set depth 2", "set contempt 0", "move F5/0.5/1.2", "go", "go", "learn"]
    status, output, errors = run_cli("engine", "--protocol", "nboard", text="\n".join(lines))
    responses = [line for line in output.splitlines() if not line.startswith("nodestats")]
    assert (status, errors, responses[0], responses[-1]) == (0, "", "set myname loa-tui-depth2", "learned")
    assert [bool(re.fullmatch(r"=== (D6|F4|F6)/-?\d+\.\d\d/[\d.]+", line)) for line in responses[1:-1]] == [True, True]


def test_engine_name_includes_level():
    responses = send_commands("set depth 20", "go", level="4")
    assert responses[0] == "set myname loa-tui-4"
    assert re.fullmatch(r"=== (D3|C4|F5|E6)//[\d.]+", responses[-1])


def test_ping_command_stops_searches_before_pong_is_sent():
    responses = send_commands("set depth 50", "hint 2", "go", "ping 7")
    assert responses[-1] == "pong 7"
    assert len(parse_response_arguments("===", responses)) == 1


def test_hints_are_sent_for_each_depth():
    hints = parse_response_arguments("search", send_commands("set depth 3", "move f5", "hint 2"))
    assert [depth for *_, depth in hints] == ["1", "1", "2", "2", "3", "3"]
    for line, _, game_count, _ in hints:
        assert build_history("reversi", "f5 " + line.replace("-", " ")).moves
        assert game_count == "0"
    assert float(hints[-2][1]) >= float(hints[-1][1])


def compute_exact_disc_difference(history):
    if outcome := history.outcome:
        mover_score, opponent_score = (
            history.position.compute_score(side, outcome, 0).points
            for side in (history.position.turn, history.position.turn.opponent)
        )
        return mover_score - opponent_score
    return max(-compute_exact_disc_difference(history.play(move)) for move in history.legal_moves())


def test_endgame_hints_are_exact():
    endgame = History.from_moves(build_random_history("reversi", 2).get_prefix(54).with_forced_passes().position)
    exact_scores = {
        line.split("-")[0].lower(): float(score)
        for line, score, _, depth in parse_response_arguments(
            "search", send_commands("set depth 1", format_set_game_command(endgame), "hint 64")
        )
        if depth == "100%"
    }
    assert exact_scores == {
        str(move): -compute_exact_disc_difference(endgame.play(move)) for move in endgame.legal_moves()
    }


def test_analyze_command_reports_every_score_from_blacks_perspective():
    responses = dict(
        parse_response_arguments(
            "analysis",
            send_commands("set depth 2", format_set_game_command(build_history("reversi", WIPE_OUT)), "analyze"),
        )
    )
    assert list(responses) == list(map(str, range(9, -1, -1)))
    assert responses["9"] == responses["8"] == "64.00"


def test_go_command_returns_forced_pass():
    history = find_history_before_forced_pass()
    first, second = parse_response_arguments(
        "===", send_commands("set depth 1", format_set_game_command(history), "go", "move PA", "go")
    )
    assert first[0].startswith("PA/")
    assert history.start.parse_move(second[0][:2]) in history.with_forced_passes().legal_moves()


@pytest.mark.parametrize(
    ("line", "expected_error"),
    [
        ("move A1", "a1"),
        ("move PA", "pass"),
        ("move", "not a"),
        ("set game nonsense", "GGF"),
        ("set game (;GM[Othello]BO[10 - *];)", "size"),
        ("set game (;GM[Othello]BO[8 -- *];)", "64"),
        (format_set_game_command(build_history("reversi", "d3")).replace(";)", "W[A1];)"), "move 2 of the game"),
        (format_set_game_command(build_history("reversi", "d3")).replace(";)", "B[C3];)"), "White's move"),
    ],
)
def test_searches_fail_after_rejected_position_until_set_game(line, expected_error):
    commands = ["go", "hint 1", "analyze", "move D6", "go"]
    _, status, *rest = send_commands(
        "set depth 1", "move F5", line, *commands, format_set_game_command(build_history("reversi", "d3")), "go"
    )
    assert status.startswith("status ")
    assert expected_error in status
    assert all(response.startswith("status there is no position") for response in rest[: len(commands)])
    assert [move[:2] in ("C3", "E3", "C5") for [move] in parse_response_arguments("===", rest)] == [True]


@pytest.mark.parametrize("line", ["set depth deep", "hint 0", "ping"])
def test_invalid_number_leaves_state_unchanged(line):
    _, status, *rest = send_commands("set depth 1", "move F5", line, "hint 9")
    assert re.match("status .* whole number", status)
    assert sorted(line[:2] for line, *_ in parse_response_arguments("search", rest)) == ["D6", "F4", "F6"]


def test_go_command_in_finished_game_reports_game_over():
    (response,) = send_commands(
        "dance", "set", "set colour red", format_set_game_command(build_history("reversi", WIPE_OUT)), "go"
    )
    assert response.startswith("status the game is over")


@pytest.mark.parametrize(
    ("tags", "moves", "min_seconds", "max_seconds"),
    [
        ("TI[2:40]", [], 10, 30),
        ("TI[1:00:00]TB[16//02:00]", [], 1, 3),
        ("TI[2:40]", ["move F5//144", "move D6/-1.5/0.1"], 1, 3),
        ("TI[2:40]", ["move F5//0.1", "move D6//144"], 10, 30),
        ("TI[0]", [], None, None),
    ],
)
def test_search_time_depends_on_clock_of_side_to_move(monkeypatch, tags, moves, min_seconds, max_seconds):
    time_limits = []

    def record_time_limit(self, history, limits, search_limits, report):
        time_limits.append(limits.seconds)
        return history.legal_moves()[0]

    monkeypatch.setattr(driver.EngineDriver, "choose_move", record_time_limit)
    send_commands(format_set_game_command(build_history("reversi"), tags), *moves, "go")
    assert time_limits == [None] if min_seconds is None else min_seconds < time_limits[0] < max_seconds
