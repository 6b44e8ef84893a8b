"""End-to-end tests of the program on a pseudo-terminal."""

import os
import re
import signal
import sys
import termios

import pyte
import pytest

from tests.support.program import LOA_COMMAND
from tests.support.terminal import Terminal
from tools.release.check_kills import run_sigkill_recovery_trials

NO_LOCALE = {"LC_ALL": "", "LC_CTYPE": "", "LANG": ""}
UTF8_MODE = ["-X", "utf8"]  # The default from Python 3.15.
CRASHING = """
from loa_tui import cli
from loa_tui.tui.board.widget import Board
Board.move_cursor_to_next_candidate_square = lambda *_: 1 / 0
exit(cli.main(["play"]))
"""


@pytest.mark.parametrize(
    ("exit_trigger", "status"),
    [("q", 0), ("\x03", 0), ("\t", 1), (signal.SIGTERM, 143), (signal.SIGHUP, 129), (signal.SIGINT, 130)],
)
def test_terminal_is_restored_on_exit(exit_trigger, status):
    with Terminal([sys.executable, "-c", CRASHING]) as terminal:
        terminal.wait_for_text("to move")
        terminal.send_keys(exit_trigger) if isinstance(exit_trigger, str) else terminal.process.send_signal(
            exit_trigger
        )
        assert terminal.wait_for_exit() == status
        modes = termios.tcgetattr(terminal.slave)[3]
    assert modes & termios.ECHO
    assert modes & termios.ICANON
    for mode, expected_suffix in ((b"1049", b"l"), (b"1000", b"l"), (b"25", b"h")):
        assert terminal.output.rpartition(b"\x1b[?" + mode)[2].startswith(expected_suffix)


def test_app_exits_when_terminal_closes_without_sighup():
    with Terminal(["sh", "-c", 'trap : HUP; "$@"; exit $?', "sh", *LOA_COMMAND, "play"]) as terminal:
        terminal.wait_for_text("to move")
        with open(os.devnull) as null_file:
            os.dup2(null_file.fileno(), terminal.fd)
        assert terminal.process.wait(30) == 129


def test_suspended_app_resumes_after_shell_fg_command():
    script = 'set -m; sh -c \'"$@"; exit $?\' sh "$@"; echo "stopped with $?"; '
    script += 'read -r line; fg >/dev/null; echo "ended with $?"'
    with Terminal(["bash", "-c", script, "bash", *LOA_COMMAND, "play", "--two-player"]) as terminal:
        terminal.wait_for_text("to move")
        terminal.send_keys("b1b3\x1a")
        terminal.wait_for_text("stopped with 148")
        assert terminal.output.rpartition(b"\x1b[?1049")[2].startswith(b"l")
        offset = len(terminal.output)
        terminal.send_keys("\n")
        terminal.read_until(lambda: b"to move" in terminal.output[offset:])
        terminal.send_keys("h2f2")
        terminal.wait_for_text("White moved h2")
        terminal.send_keys("q")
        terminal.wait_for_text("ended with 0")


def test_app_keeps_running_after_ctrl_z_without_job_control():
    with Terminal([*LOA_COMMAND, "play"]) as terminal:
        terminal.wait_for_text("to move")
        terminal.send_keys("\x1a")
        terminal.read_until(lambda: terminal.output.count(b"\x1b[?1049h") == 2)
        terminal.send_keys("b1b3")
        terminal.wait_for_text("White moved")


@pytest.mark.parametrize(("value", "coloured"), [("", True), ("1", False)])
def test_no_color_variable_disables_colour_only_if_nonempty(value, coloured):
    with Terminal([*LOA_COMMAND, "play"], NO_COLOR=value, COLORTERM="truecolor") as terminal:
        terminal.wait_for_text("to move")
        colours = re.findall(rb"8;2;(\d+);(\d+);(\d+)", terminal.output)
        assert any(red != blue for red, _, blue in colours) == coloured


@pytest.mark.parametrize("args", [[], ["play"]])
def test_first_rendered_frame_has_same_text_as_idle_screen(args):
    with Terminal([*LOA_COMMAND, *args]) as terminal:
        terminal.measure_time_to_output(b"help")
        terminal.drain_output()
        final_text = terminal.text
        first_frame = bytes(terminal.output).partition(b"help")[0]
    screen = pyte.Screen(80, 24)
    pyte.ByteStream(screen).feed(first_frame)
    assert screen.display[:-1] == final_text.splitlines()[:-1]


def test_invalid_utf8_input_is_ignored():
    with Terminal([*LOA_COMMAND, "play"]) as terminal:
        terminal.wait_for_text("to move")
        terminal.send_bytes(b"\xff\xfeb1b3")
        terminal.wait_for_text("White moved")


@pytest.mark.parametrize("variant_key", ["loa", "reversi"])
def test_played_moves_persist_after_sigkill(data_directory, variant_key):
    assert run_sigkill_recovery_trials(6, 1, data_directory, [variant_key])[0] > 0


@pytest.mark.parametrize(
    ("python_args", "env", "expects_unicode"),
    [
        ([], {}, True),
        ([], {"NO_COLOR": "1"}, True),
        ([], {"TERM": "vt100"}, True),
        ([], {"LC_ALL": "C"}, False),
        ([], NO_LOCALE | {"LANG": "C"}, False),
        (UTF8_MODE, {}, True),
        (UTF8_MODE, NO_LOCALE | {"LANG": "C.UTF-8"}, True),
        (UTF8_MODE, NO_LOCALE | {"LC_CTYPE": "C.UTF-8"}, True),
        (UTF8_MODE, {"LC_ALL": "C"}, False),
        (UTF8_MODE, NO_LOCALE | {"LANG": "C"}, False),
    ],
)
def test_non_utf8_locale_selects_ascii(python_args, env, expects_unicode):
    with Terminal([sys.executable, *python_args, *LOA_COMMAND[1:], "play"], **env) as terminal:
        terminal.wait_for_text("to move")
        terminal.send_keys("b1")
        terminal.wait_for_text("can reach")
        assert terminal.output.isascii() != expects_unicode


def test_dumb_terminal_selects_plain_mode():
    with Terminal([*LOA_COMMAND, "play"], TERM="dumb") as terminal:
        terminal.send_keys("b1-b3\n\x04")
        assert terminal.wait_for_exit() == 0
        assert b"White moved" in terminal.output
        assert b"\x1b" not in terminal.output


def test_engine_replies_without_compiled_kernel(interpreted_package_directory):
    with Terminal([*LOA_COMMAND, "play", "--level", "hard"], cwd=interpreted_package_directory) as terminal:
        terminal.wait_for_text("to move")
        terminal.send_keys("b1b3")
        terminal.wait_for_text("White moved")
