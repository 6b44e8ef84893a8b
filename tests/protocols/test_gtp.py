import pytest

from loa_tui.protocols import driver
from loa_tui.protocols.gtp import GtpProtocol
from loa_tui.rules import PASS
from tests.support.helpers import WIPE_OUT, build_history, build_random_history, run_cli


def send_commands(*lines, level="3"):
    responses = []
    GtpProtocol(responses.append, level).process_lines(lines)
    assert all(response.endswith("\n") and "\n\n" not in response for response in responses)
    return [response.strip() for response in responses]


def build_play_commands(history):
    return [f"play {position.turn.display_name} {move}" for position, move in history.iter_plies() if move != PASS]


def find_history_before_forced_pass():
    game = next(game for seed in range(100) if PASS in (game := build_random_history("reversi", seed)).moves)
    return game.get_prefix(game.moves.index(PASS))


def test_quarry_gui_startup_commands_succeed():
    lines = "protocol_version,name,list_games,set_game Othello,boardsize 8,clear_board,list_commands,genmove black"
    status, output, errors = run_cli("engine", "--protocol", "gtp", "--level", "5", text=lines.replace(",", "\r\n"))
    *responses, commands, move, rest = output.split("\n\n")
    assert (status, errors, rest) == (0, "", "")
    assert responses == ["= 2", "= loa-tui", "= Othello", "= ", "= ", "= "]
    assert {"list_games", "set_game", "time_left"} <= set(commands.split())
    assert move in ("= D3", "= C4", "= F5", "= E6")


def test_parser_accepts_gtp_line_syntax():
    assert send_commands("# nothing", "", "7\tknown_command undo # yes", "8 dance", "9", "quit", "name") == [
        "=7 true", "?8 unknown command", "?9 unknown command", "=",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("line", "expected_error"),
    [
        ("play white a1", "illegal move"),
        ("play black c3", "illegal move"),
        ("play white pass", "illegal move"),
        ("play white z9", "syntax error"),
        ("play red d6", "syntax error"),
        ("play white", "syntax error"),
        ("genmove", "syntax error"),
        ("boardsize 10", "unacceptable size"),
        ("boardsize big", "syntax error"),
        ("set_game Go", "unsupported game"),
        ("komi much", "syntax error"),
        ("time_settings 60 -1 0", "syntax error"),
        ("final_score", "cannot score"),
        ("loa-level 99", "is not a level"),
        ("loa-hint 0", "syntax error"),
    ],
)
def test_invalid_command_leaves_state_unchanged(line, expected_error):
    _, before, error, after, first_undo, second_undo = send_commands(
        "play b f5", "showboard", line, "showboard", "undo", "undo"
    )
    assert error.startswith("? ")
    assert expected_error in error
    assert (after, first_undo, second_undo) == (before, "=", "? cannot undo")


@pytest.mark.parametrize("komi", ["0", "6.5", "-3", "+.5", "1e9"])
def test_komi_is_ignored(komi):
    responses = send_commands(f"komi {komi}", *build_play_commands(build_history("reversi", WIPE_OUT)), "final_score")
    assert (responses[0], responses[-1]) == ("=", "= B+64")


@pytest.mark.parametrize("command", ["genmove", "reg_genmove"])
def test_genmove_fails_after_rejected_play_command(command):
    _, error, _, move = send_commands("play b a1", f"{command} w", "play b f5", f"{command} w")
    assert error == "? it is Black's move, because the last play command was rejected"
    assert move in ("= D6", "= F4", "= F6")


def test_showboard_prints_row_one_at_top():
    assert send_commands("play b D3", "showboard")[1].splitlines()[4:7] == [
        "3 . . . X . . . .", "4 . . . X X . . .", "5 . . . X O . . .",
    ]  # fmt: skip


@pytest.mark.parametrize("pass_command", [None, "play {} pass", "genmove {}"])
def test_gtp_client_may_omit_forced_pass(pass_command):
    history = find_history_before_forced_pass()
    side, opponent = history.position.turn.display_name, history.position.turn.opponent.display_name
    *responses, move = send_commands(
        *build_play_commands(history), *([pass_command.format(side)] if pass_command else []), f"genmove {opponent}"
    )
    assert set(responses) <= {"=", "= pass"}
    assert history.start.parse_move(move[2:]) in history.with_forced_passes().legal_moves()


def test_genmove_changes_board_only_for_side_to_move():
    start, out_of_turn, _, unchanged, _, changed = send_commands(
        "showboard", "genmove w", "reg_genmove b", "showboard", "genmove b", "showboard"
    )
    assert out_of_turn == "= pass"
    assert start == unchanged != changed


def test_finished_game_has_final_score():
    responses = send_commands(
        *build_play_commands(build_history("reversi", WIPE_OUT)),
        "genmove w",
        "play b pass",
        "final_score",
        "loa-hint 1",
    )
    assert responses[-4:] == ["= pass", "=", "= B+64", "? the game is over"]


def test_endgame_hints_are_exact():
    endgame = build_random_history("reversi", 1).get_prefix(52).with_forced_passes()
    lines = [line.split() for line in send_commands(*build_play_commands(endgame), "loa-hint 99")[-1][2:].splitlines()]
    assert sorted(line[2].lower() for line in lines) == sorted(map(str, endgame.legal_moves()))
    assert {line[1] for line in lines} == {"exact"}


@pytest.mark.parametrize(
    ("lines", "min_seconds", "max_seconds"),
    [
        (["time_settings 160 0 0"], 10, 30),
        (["time_settings 160 0 0", "time_left black 16 0"], 1, 3),
        (["time_settings 160 0 0", "time_left white 16 0"], 10, 30),
        (["time_settings 0 10 1"], 3, 9),
        (["time_settings 160 30 5", "time_left black 4 2"], 1, 3.9),
        (["time_settings 0 1 0"], None, None),
    ],
)
def test_search_time_depends_on_clock_of_side_to_move(monkeypatch, lines, min_seconds, max_seconds):
    time_limits = []

    def record_time_limit(self, history, limits, search_limits, report):
        time_limits.append(limits.seconds)
        return history.legal_moves()[0]

    monkeypatch.setattr(driver.EngineDriver, "choose_move", record_time_limit)
    send_commands(*lines, "genmove black", level="expert")
    assert time_limits == [None] if min_seconds is None else min_seconds < time_limits[0] < max_seconds


@pytest.mark.parametrize("protocol", ["gtp", "nboard"])
def test_non_reversi_variant_is_rejected(protocol):
    status, _, errors = run_cli("engine", "--protocol", protocol, "--game", "loa")
    assert status
    assert "plays only Reversi" in errors
