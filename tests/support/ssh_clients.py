"""Helpers that connect to a `ServerProcess` through OpenSSH or asyncssh."""

import json
import shutil
import subprocess

import pytest

from tests.support.helpers import run_cli
from tests.support.polling import async_wait_until, wait_until
from tests.support.server_process import ServerProcess
from tests.support.terminal import Terminal

needs_ssh = pytest.mark.skipif(not shutil.which("ssh"), reason="needs the OpenSSH client")


def start_server_with_limits(data_directory, *limits):
    return ServerProcess(data_directory, *(argument for limit in limits for argument in ("--limit", limit)))


def click_menu_row(terminal, label, expected_text):
    """Click the home screen row that contains `label`, and wait for `expected_text`."""
    terminal.wait_for_text(label)
    y, line = next((y, line) for y, line in enumerate(terminal.text.splitlines(), 1) if label in line)
    terminal.send_keys(f"\x1b[<0;{line.index(label) + 1};{y}M\x1b[<0;{line.index(label) + 1};{y}m")
    terminal.wait_for_text(expected_text)


def open_plain_mode_terminal(server, name, key):
    ssh, *rest = server.build_ssh_command(name, key)
    return Terminal([ssh, "-t", *rest, "plain"], size=(200, 60))


def send_line(terminal, line, expected_text):
    terminal.send_keys(f"{line}\r")
    terminal.wait_for_text(expected_text)


def run_ssh_command(server, name, key, remote_command, **options):
    return subprocess.run(
        [*server.build_ssh_command(name, key), remote_command], capture_output=True, text=True, input="", **options
    )


def add_ssh_members(get_key_path, *names):
    for name in names:
        assert run_cli("club", "add", name, f"{get_key_path(name)}.pub")[0] == 0


def wait_until_members_connected(*names):
    """Wait until the database lists the members `names` as connected.

    On a slow disk, the server may record a connection only after that client has shown its first prompt.
    """
    wait_until(lambda: set(names) <= {player["name"] for player in json.loads(run_cli("club", "who", "--json")[1])})


def start_plain_mode_game(ann, bob, challenge_options, first_move="b1b3", second_move="a2c2"):
    """Start a live game between the plain mode terminals `ann` and `bob`, and play `first_move` and `second_move`."""
    for terminal in (ann, bob):
        terminal.wait_for_text("to move")
        terminal.screen.reset()
    wait_until_members_connected("ann", "bob")
    ann.send_keys(f"challenge bob black {challenge_options}\r")
    bob.wait_for_text("ann offers you a game")
    send_line(bob, "accept ann", "You play White")
    ann.wait_for_text("ann v bob")
    for mover, opponent, move in ((ann, bob, first_move), (bob, ann, second_move)):
        mover.send_keys(f"{move}\r")
        opponent.wait_for_text(f"moved {move[:2]} to {move[2:]}" if move[2:] else f"played {move}")


class SshClient:
    @classmethod
    async def open_session(cls, server, name="ann", key=None, expected_output=b"quit", **terminal_options):
        self = cls()
        self.connection, self.output = await server.connect_ssh(name, key), b""
        options = {"term_type": "xterm-256color", "term_size": (80, 24), "stderr": subprocess.STDOUT} | terminal_options
        self.process = await self.connection.create_process(encoding=None, **options)
        await self.wait_for_output(expected_output)
        return self

    async def wait_for_output(self, expected_output):
        async def read_output():
            data = await self.process.stdout.read(65536)
            assert data, f"the channel closed before {expected_output!r}, after {self.output[-300:]!r}"
            self.output += data

        await async_wait_until(
            lambda: expected_output in self.output,
            between_polls=read_output,
            describe_failure=lambda: f"still waiting for {expected_output!r} after {self.output[-300:]!r}",
        )

    async def send_keys(self, keys, expected_output):
        self.output = b""
        self.process.stdin.write(keys if isinstance(keys, bytes) else keys.encode())
        await self.wait_for_output(expected_output)
