"""Tests that a move over SSH is timestamped when the server receives it, even if the player process reads it later."""

import os
import signal
import sys
import time
from contextlib import contextmanager

import pytest

from loa_tui.rules import BLACK, WHITE, Termination
from tests.support.deadlines import PAST_DEADLINE_SECONDS, backdate_turn_start, load_live_game
from tests.support.polling import wait_until
from tests.support.ssh_clients import click_menu_row, needs_ssh, open_plain_mode_terminal, start_plain_mode_game

pytestmark = [needs_ssh, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]


@contextmanager
def suspend_player_processes(server):
    """Suspend the child processes of `server` with SIGSTOP, to simulate overload. The main process keeps running."""
    child_pids = server.list_pids()[1:]
    for pid in child_pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in child_pids:
            os.kill(pid, signal.SIGCONT)


def read_output_past_deadline(terminal, deadline):
    """Read the output of `terminal` until just after the Unix time `deadline`.

    OpenSSH forwards no input while it is blocked on writing unread output.
    """
    while time.time() < deadline + PAST_DEADLINE_SECONDS:
        terminal.drain_output(0.05)


def build_click_escape_sequence(terminal, square):
    """Return the escape sequences of a mouse click on `square`, located by the coordinate labels in `terminal`."""
    lines = terminal.text.splitlines()
    file_labels = next(line for line in lines if line.split()[:8] == list("abcdefgh"))
    x = file_labels.index(square[0]) + 1
    y = next(y for y, line in enumerate(lines, 1) if square[1] in line[: file_labels.index("a")].split())
    return f"\x1b[<0;{x};{y}M\x1b[<0;{x};{y}m"


@pytest.fixture
def black_plain_terminal(server, get_key_path):
    """Black's plain mode terminal in a live game. Black is to move, with five minutes on the clock."""
    with (
        open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann,
        open_plain_mode_terminal(server, "bob", get_key_path("bob")) as bob,
    ):
        start_plain_mode_game(ann, bob, "5+0")
        yield ann


@pytest.fixture(params=["line", "keys", "mouse"])
def black_client(request, server, get_key_path, black_plain_terminal):
    """Yield a tuple of Black's terminal, the input that plays the move g1g3, and an input that does not play a move.

    The fixture is parametrized by input method: a plain mode command, TUI keys or TUI mouse clicks.
    """
    if request.param == "line":
        yield black_plain_terminal, "g1g3\r", "clock\r"
        return
    with server.open_ssh_terminal("ann", get_key_path("ann")) as screen:
        click_menu_row(screen, "Continue", "White moved")
        is_mouse = request.param == "mouse"
        yield (
            screen,
            build_click_escape_sequence(screen, "g1") + build_click_escape_sequence(screen, "g3")
            if is_mouse
            else "g1g3",
            "j",
        )


def test_move_buffered_in_pty_is_timed_by_arrival_at_server(server, black_client, data_directory):
    terminal, move_input, other_input = black_client
    with suspend_player_processes(server):
        deadline = backdate_turn_start(data_directory)
        terminal.send_keys(move_input)
        read_output_past_deadline(terminal, deadline)
        terminal.send_keys(other_input)
        terminal.drain_output(0.1)
    wait_until(lambda: (game := load_live_game(data_directory)).outcome or len(game.history.moves) == 3)
    game = load_live_game(data_directory)
    assert not game.outcome
    assert 0 < game.time_left[BLACK] < 1.5


def test_move_after_deadline_loses_on_time_despite_earlier_keystroke(server, black_client, data_directory):
    terminal, move_input, other_input = black_client
    with suspend_player_processes(server):
        deadline = backdate_turn_start(data_directory)
        terminal.send_keys(other_input)
        read_output_past_deadline(terminal, deadline)
        terminal.send_keys(move_input)
        terminal.drain_output(0.1)
    wait_until(lambda: (game := load_live_game(data_directory)).outcome or len(game.history.moves) == 3)
    game = load_live_game(data_directory)
    assert (game.outcome, len(game.history.moves)) == ((WHITE, Termination.TIME), 2)


def test_move_buffered_in_pty_is_played_after_client_disconnects(server, black_plain_terminal, data_directory):
    with suspend_player_processes(server):
        black_plain_terminal.send_keys("g1g3\r")
        black_plain_terminal.wait_for_text("g1g3")
        black_plain_terminal.send_keys("~.")  # OpenSSH's escape to disconnect.
        wait_until(lambda: "closed" in server.log_path.read_text())
    wait_until(lambda: len(load_live_game(data_directory).history.moves) == 3)
