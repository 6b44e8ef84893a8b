import re

import pytest

from loa_tui.engine.adapters import ReversiAdapter
from loa_tui.protocols import driver, ugi
from loa_tui.protocols.ugi import UgiProtocol
from loa_tui.rules import VARIANTS
from tests.support.helpers import BOTH_CONNECT, CONNECT_IN_ONE, SHORTEST_GAME, build_history, run_cli
from tests.support.polling import wait_until


def send_commands(*lines, variant_key="loa"):
    responses = []
    UgiProtocol(VARIANTS[variant_key], responses.append).process_lines(lines)
    return responses


def test_handshake_lists_options():
    responses = send_commands("ugi", "isready")
    assert responses[0].startswith("id name loa-tui")
    assert [line.split()[2] for line in responses if line.startswith("option")] == [
        "level",
        "seed",
        "hash",
        "multipv",
        "threads",
        "moverwins",
        "daily",
        "book",
    ]
    assert responses[-2:] == ["ugiok", "readyok"]


def test_query_reports_game_state():
    queries = ("query p1turn", "query gameover", "query result")
    assert send_commands(*queries) == ["response true", "response false", "response none"]
    assert send_commands(f"position startpos moves {SHORTEST_GAME}", *queries) == [
        "response false",
        "response true",
        "response p1win",
    ]
    double_connection_commands = (f"position fen {BOTH_CONNECT} moves b4d4", "query result")
    assert send_commands(
        *double_connection_commands, "setoption name moverwins value true", *double_connection_commands
    ) == ["response draw", "response p1win"]


@pytest.mark.parametrize("variant_key", VARIANTS)
@pytest.mark.parametrize(
    "limit", ["", "depth 3", "nodes 1", "movetime 0", "p1time 300 p2time 300 p1inc 0 p2inc 0", "p1time -5 p2time 9"]
)
def test_go_command_returns_legal_move_for_every_limit_type(variant_key, limit):
    *_, info, best = send_commands(f"go {limit}", variant_key=variant_key)
    line = re.fullmatch(r"info depth \d+ score cp -?\d+ nodes \d+ time \d+ pv (.+)", info)[1]
    assert best == f"bestmove {build_history(variant_key, line).moves[0]}"


def test_infinite_search_runs_until_stop():
    responses = send_commands(f"position fen {CONNECT_IN_ONE}", "go infinite", "isready", "position startpos", "stop")
    responses = [line for line in responses if not line.startswith("info depth")]
    assert responses == ["readyok", "info string a search is running; send stop first", "bestmove d1d3"]


def list_bestmove_responses(responses):
    return [line for line in responses if line.startswith("bestmove")]


@pytest.mark.parametrize(
    "queued_command", ["position startpos", "uginewgame", "setoption name hash value 1", "ugi", "dance"]
)
def test_stop_command_bypasses_queued_commands(queued_command):
    status, output, errors = run_cli("engine", text=f"go depth 64\n{queued_command}\nisready\nstop\n")
    responses = [line.split()[0] for line in output.splitlines() if line.startswith(("readyok", "bestmove"))]
    assert (status, errors, responses) == (0, "", ["readyok", "bestmove"])


def test_stop_cancels_queued_searches():
    lines = (
        "go depth 64",
        f"position fen {CONNECT_IN_ONE}",
        "go infinite",
        "position startpos moves b1b3",
        "go depth 64",
    )
    output = run_cli("engine", text="\n".join([*lines, "query p1turn", "stop", "go depth 3"]))[1].splitlines()
    first, second, third, _ = (line.split()[1] for line in list_bestmove_responses(output))
    assert build_history("loa", first)
    assert second == "d1d3"
    assert build_history("loa", f"b1b3 {third}")
    assert "response false" in output
    assert output[-2].startswith("info depth 3")


def test_quit_waits_for_running_search_only_until_timeout(monkeypatch):
    assert send_commands("go perft 3", "position startpos", "quit") == ["nodes 44952"]
    monkeypatch.setattr("loa_tui.protocols.driver._QUIT_TIMEOUT_SECONDS", 0)
    assert send_commands("go depth 64", "position startpos", "quit")[-1].startswith("bestmove")


def test_quit_command_cancels_only_the_last_search():
    responses = send_commands("go depth 5", "position startpos moves b1b3", "go depth 64", "quit")
    first, _ = list_bestmove_responses(responses)
    assert responses[responses.index(first) - 1].startswith("info depth 5")


def test_perft_counts_leaf_nodes():
    assert send_commands("go perft 0", "go perft 2") == ["nodes 1", "nodes 1244"]


def test_go_command_returns_forced_pass():
    assert send_commands("position fen lL5L/LL6/8/8/8/8/6LL/6Ll b", "go depth 2")[-1] == "bestmove pass"


def test_seed_makes_moves_reproducible():
    def get_responses(seed):
        return send_commands(
            "setoption name level value easy", f"setoption name seed value {seed}", "go", "uginewgame", "go"
        )

    assert all(len(set(get_responses(seed))) == 1 for seed in range(1, 5))
    assert len({get_responses(seed)[0] for seed in range(1, 9)}) > 1


@pytest.mark.parametrize(
    ("line", "expected_error"),
    [
        ("dance", "not a command"),
        ("go depth x", "whole number"),
        ("go depth", "whole number"),
        ("go sideways", "does not know"),
        ("go solve", "can't be solved"),
        ("go perft 500", "no deeper"),
        ("setoption name level value genius", "easy, medium"),
        ("setoption name hash value 0", "whole number"),
        ("setoption name daily value tomorrow", "not a date"),
        ("setoption name colour value red", "no option"),
        ("query weather", "query takes"),
    ],
)
def test_invalid_command_leaves_state_unchanged(line, expected_error):
    [error, *rest] = send_commands("position startpos moves c1c3", line, "query p1turn", "go perft 2")
    assert error.startswith("info string")
    assert expected_error in error
    assert rest == send_commands("position startpos moves c1c3", "query p1turn", "go perft 2")


@pytest.mark.parametrize("recovery", ["position startpos", "uginewgame"])
@pytest.mark.parametrize(
    ("line", "expected_error"),
    [
        ("position", "write: position"),
        ("position fen 8/8 w", "8 rows"),
        ("position startpos moves b1b3 b8b6", "move 2, 'b8b6'"),
        ("position startpos moves zz", "not a move"),
    ],
)
def test_go_command_fails_until_rejected_position_is_replaced(line, expected_error, recovery):
    commands = ["go depth 1", "query p1turn", recovery, "go perft 1"]
    error, go_response, query_response, node_count = send_commands("position startpos moves c1c3", line, *commands)
    assert expected_error in error
    assert go_response == query_response
    assert go_response.startswith("info string there is no position")
    assert node_count == "nodes 36"


@pytest.mark.parametrize("line", ["position startpos", "uginewgame"])
def test_position_sent_during_infinite_search_fails_next_search(line):
    responses = send_commands(f"position fen {CONNECT_IN_ONE}", "go infinite", line, "stop", "go depth 1")
    assert list_bestmove_responses(responses) == ["bestmove d1d3"]
    assert responses[-1].startswith("info string there is no position")


def test_invalid_utf8_does_not_crash_engine():
    status, output, errors = run_cli("engine", text=b"\xff\xfe\r\nisready\r\ngo infinite\nquit\n")
    assert (status, errors) == (0, "")
    assert "not a command" in output
    assert "readyok" in output


def test_stop_command_interrupts_endgame_solver(monkeypatch):
    monkeypatch.setattr(ReversiAdapter, "estimate_solve_nodes", lambda adapter, position: 0)
    responses = []
    engine = UgiProtocol(VARIANTS["reversi"], responses.append)
    engine.handle_line("go solve")
    wait_until(lambda: engine.queue.search_limits.nodes >= 1000)
    engine.handle_line("stop")
    assert responses[0] == "info string stopped before it was solved"
    assert responses[1].startswith("bestmove")
    assert engine.queue.search_limits.nodes < 50_000_000


def test_engine_sends_fallback_move_after_memory_error(monkeypatch):
    def raise_memory_error(*args, **kwargs):
        raise MemoryError

    responses = []
    engine = ugi.UgiProtocol(VARIANTS["reversi"], responses.append)
    with monkeypatch.context() as scoped_patch:
        scoped_patch.setattr(driver, "Engine", raise_memory_error)
        engine.process_lines(["uginewgame", "go depth 2"])
    assert [line.split()[0] for line in responses] == ["info", "info", "bestmove"]
    assert "not enough memory" in responses[1]
    engine.process_lines(["go depth 2"])
    assert responses[-2].startswith("info depth 2")
