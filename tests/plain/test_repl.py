"""In-process tests of the plain-mode REPL."""

import io
import re

import pytest

from loa_tui.club import lobby
from loa_tui.learning.puzzles import list_connect_puzzles
from loa_tui.plain import help
from loa_tui.plain.console import Console, QuitInterrupt
from loa_tui.plain.game import GameRepl
from loa_tui.presenters.game import GameController
from loa_tui.rules import BLACK
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.variants import LOA
from tests.support.helpers import SHORTEST_GAME, play_moves, run_cli, start_game
from tests.support.lessons import TUTORIALS


class ScriptedInput(io.StringIO):
    """A fake input stream that consumes `steps`, a sequence of strings and callables, in order.

    Each `readline` call runs the callables that precede the next string, and then returns that string as a line.
    """

    def __init__(self, *steps):
        super().__init__()
        self.steps = list(steps)

    def readline(self, limit=-1):
        while self.steps and callable(self.steps[0]):
            self.steps.pop(0)()
        return f"{self.steps.pop(0)}\n" if self.steps else ""


def run_repl_script(session, *steps, is_terminal=False):
    output, input_stream = io.StringIO(), ScriptedInput(*steps)
    input_stream.isatty = lambda: is_terminal
    repl = GameRepl(Console(input_stream, output), session.user, GameController(session))
    with pytest.raises(QuitInterrupt):
        repl.run()
    return repl.controller.session, output.getvalue()


@pytest.mark.parametrize(
    ("command", "expected_options"),
    [
        ("new", {"mover_wins": True}),
        ("new scrambled hard", {"mover_wins": True}),
        ("new both-draw", {"mover_wins": False}),
        ("new reversi", {}),
    ],
)
def test_new_command_keeps_mover_wins_option(user, command, expected_options):
    first = start_game(user, LOA, "easy", start=LOA.create_position(None, {"mover_wins": True}))
    session, _ = run_repl_script(first, command)
    assert session is not first
    assert session.history.start.get_options() == expected_options


def test_opponent_events_are_printed(live_game_sessions):
    black, white, _ = live_game_sessions

    def play_reply():
        white.sync_with_store()
        play_moves(white, "d6")

    _, output = run_repl_script(black, "f5", play_reply, "", white.offer_draw, "", white.resign, "")
    expected_lines = [
        "White played d6, flipping d5. Opening: Perpendicular Opening.",
        "Black to move.",
        "cy offers a draw. Type draw to accept, or move to decline.",
        "Black wins: White resigned.",
    ]
    assert [
        line for line in output.partition("White to move.")[2].splitlines() if line in expected_lines
    ] == expected_lines


def test_repeat_command_prints_last_output(live_game_sessions):
    _, output = run_repl_script(live_game_sessions[0], "score", "repeat", "repeat")
    assert output.splitlines()[-3:] == ["Black has 2 discs, and White 2 discs."] * 3


def test_resign_before_first_move_suggests_abort_command(live_game_sessions):
    black = live_game_sessions[0]
    lobby.create_challenge(black.user, LOA, None, BLACK, TimeControl(5, 3))
    session = lobby.accept_challenge(live_game_sessions[1].user, lobby.list_challenges(live_game_sessions[1].user)[0])
    _, output = run_repl_script(session, "resign")
    assert "type abort" in output
    assert not session.game.outcome


def test_help_is_split_into_topics(user):
    session = start_game(user, LOA, None)
    output = run_repl_script(session, "help")[1]
    assert "help and one of position, game, new, learn, you or all" in output
    assert "puzzle" not in output
    assert "puzzle reversi" in run_repl_script(session, "help learn")[1]
    assert "row 4" in run_repl_script(session, "help all")[1]
    assert run_repl_script(session, "help redo")[1].splitlines()[-1].startswith("redo, draw:")
    assert "no help on" in run_repl_script(session, "help club")[1]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("column c", "Column c, 3 pieces: c1 black, c2 white, c8 black."),
        ("groups", "White's groups: h2, h3, h4, h5, h6 and h7; a3, a4, a5, a6 and a7; c2."),
        ("last", "White moved a2 to c2."),
        ("list", "1. b1-b3 a2-c2"),
        ("undo", "Undone. Black moved b1 to b3."),
        ("draw", "Draw: both players agreed."),
        ("warn", "Warnings are on."),
        ("coach", "The coach is at your side."),
        ("set warn on", "warn is now on."),
        ("review", "The review opens once this game is over; to move, type just the move."),
    ],
)
def test_command_prints_expected_line(user, command, expected):
    play_moves(session := start_game(user, LOA, None), "b1b3 a2c2")
    assert expected in run_repl_script(session, command)[1].splitlines()


@pytest.mark.parametrize(("typo", "expected"), [("udno", "undo"), ("hlep", "help"), ("colum 3", "column")])
def test_typo_suggests_closest_command(user, typo, expected):
    assert f"did you mean {expected}?" in run_repl_script(start_game(user, LOA, None), typo)[1]


def test_input_unlike_any_command_gets_no_suggestion(user):
    assert "did you mean" not in run_repl_script(start_game(user, LOA, None), "b1-b4", "pass", "xyzzy", "row")[1]


@pytest.mark.parametrize("command", ["", "more"])
def test_review_on_terminal_prints_move_list_only_on_request(user, command):
    play_moves(session := start_game(user, LOA, None), SHORTEST_GAME)
    summary = run_repl_script(session, "review", is_terminal=True)[1]
    assert "accuracy" in summary
    assert "Every move:" not in summary
    assert "5. Black: e1-e5" in run_repl_script(session, "review", command, is_terminal=True)[1]
    assert "Every move:" in run_repl_script(session, "review")[1]


def test_basic_help_lists_position_query_commands():
    assert any(line.startswith("pieces, row 4: ") for line in help.format_help([], LOA, False))


def test_puzzle_can_be_studied_only_after_it_is_solved(user):
    solution = list_connect_puzzles()[0].solution
    output = run_repl_script(
        start_game(user, LOA, None), "study puzzle", "puzzle 1", solution, "study puzzle", "end", "list"
    )[1]
    assert output.index("Solve a puzzle first") < output.index("Your puzzle rating: 664") < output.index("Study: ")


def test_lesson_resumes_at_saved_step_unless_restarted(user):
    output = run_repl_script(
        start_game(user, LOA, None), "tutorial", TUTORIALS[0].steps[0].answers[0], "stop", "tutorial", "restart"
    )[1]
    assert re.findall(r"Step (\d) of", output) == ["1", "2", "2", "1"]


def test_diagonal_command_lists_both_diagonals_of_square():
    output = run_cli("play", "--two-player", text="diagonal b3\ndiagonal a1\ndiagonal\nsideways b3\n")[1]
    assert "Rising diagonal a2 to g8, 2 pieces: a2 white, g8 black." in output
    assert "Falling diagonal a4 to d1, 2 pieces: a4 white, d1 black." in output
    assert "Rising diagonal a1 to h8 is empty.\nA diagonal is named by a square" in output
    assert "sidewaysb3" not in output


def test_exiting_study_mentions_saving_only_after_edit():
    assert run_cli("study", text="board\n")[1].endswith("Goodbye.\n")
    assert run_cli("study", text="b1b3\n")[1].endswith("Goodbye. Your progress is saved.\n")
