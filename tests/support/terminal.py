"""A pseudo-terminal that runs a program and emulates its screen, for tests and benchmarks."""

import contextlib
import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self
lazy import fcntl
lazy import termios

import pyte

from tests.support.polling import DEFAULT_TIMEOUT, wait_until

DEFAULT_SIZE = (80, 24)
LEFT, RIGHT, UP, DOWN = "\x1b[D", "\x1b[C", "\x1b[A", "\x1b[B"
# pyte would print parts of these sequences: the keyboard protocol reset, and the kitty graphics query.
_UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[<u|\x1b_G[^\x1b]*\x1b\\")


_open_terminals: set[Terminal] = set()


def reset_signal_handlers() -> None:
    """Restore the default signal handlers in a child process.

    A child of `nohup` or of a background job would otherwise inherit ignored signals.
    """
    for signal_number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_DFL)


def _set_controlling_terminal_and_reset_signals() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    reset_signal_handlers()


class Terminal:
    def __init__(self, command: list[str], size: tuple[int, int] = DEFAULT_SIZE, cwd: Path | None = None, **env: str):
        self.fd, self.slave = os.openpty()
        self.set_size(*size)
        self.screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.screen)
        self.output, self._rendered_size = bytearray(), 0
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in ("NO_COLOR", "COLORTERM", "COLUMNS", "LINES", "TMUX", "STY", "ZELLIJ")
        }
        self.started_at = time.perf_counter()
        self.process = subprocess.Popen(
            command,
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            cwd=cwd,
            env=inherited | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"} | env,
            start_new_session=True,
            preexec_fn=_set_controlling_terminal_and_reset_signals,
        )

    def __enter__(self) -> Self:
        _open_terminals.add(self)
        return self

    def __exit__(self, *error: object) -> None:
        _open_terminals.discard(self)
        self.process.kill()
        self.process.wait()
        os.close(self.fd)
        os.close(self.slave)

    def send_keys(self, keys: str) -> None:
        self.send_bytes(keys.encode())

    def send_bytes(self, data: bytes) -> None:
        os.write(self.fd, data)

    def resize(self, columns: int, rows: int) -> None:
        self.update_screen()
        self.screen.resize(rows, columns)
        self.set_size(columns, rows)

    def set_size(self, columns: int, rows: int) -> None:
        termios.tcsetwinsize(self.fd, (rows, columns))

    def read_output(self, timeout: float) -> int:
        """Wait up to `timeout` seconds for output, append it to `output`, and return the number of bytes read."""
        if not select.select([self.fd], [], [], timeout)[0]:
            return 0
        data = os.read(self.fd, 1 << 16)
        self.output += data
        return len(data)

    def drain_output(self, idle_seconds: float = 0.3) -> int:
        total = 0
        while count := self.read_output(idle_seconds):
            total += count
        return total

    def update_screen(self) -> None:
        """Render the output that has been read but not yet rendered."""
        self._rendered_size += self._render_bytes(bytes(self.output[self._rendered_size :]))

    def _render_bytes(self, data: bytes) -> int:
        """Pass the output bytes `data` to the terminal emulator, and return the length of `data`."""
        self._stream.feed(_UNKNOWN_TO_PYTE.sub(b"", data))
        return len(data)

    @property
    def text(self) -> str:
        self.update_screen()
        # pyte's own `display` is far slower, and this is read after every few bytes.
        columns, rows = range(self.screen.columns), self.screen.buffer
        return "\n".join("".join([rows[y][x].data for x in columns]) for y in range(self.screen.lines))

    def wait_for_text(self, text: str, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.read_until(lambda: text in self.text, timeout, repr(text))

    def read_until(
        self, predicate: Callable[[], object], timeout: float = DEFAULT_TIMEOUT, description: str = "predicate"
    ) -> None:
        """Read the process's output until `predicate` returns true.

        If `timeout` expires first, raise an error whose message includes `description` and the screen's text.
        """
        wait_until(
            predicate,
            timeout,
            between_polls=self._read_output_of_all_terminals,
            describe_failure=lambda: f"still waiting for {description} on:\n{self.text}",
        )

    def _read_output_of_all_terminals(self) -> None:
        # An ssh client stops forwarding input while its output is unread.
        for terminal in _open_terminals - {self}:
            terminal.drain_output(0)
        self.read_output(0.02)

    def measure_time_to_output(self, data: bytes) -> float:
        """Wait until the raw output contains `data`, and return the seconds since the process started.

        The output is not rendered to the emulated screen, so rendering time is not measured.
        """
        self.read_until(lambda: data in self.output, description=repr(data))
        return time.perf_counter() - self.started_at

    def wait_for_exit(self, timeout: float = DEFAULT_TIMEOUT) -> int:
        """Read output until the process exits, and return its exit status."""
        self.read_until(lambda: self.process.poll() is not None, timeout, "the process to exit")
        with contextlib.suppress(OSError):
            self.drain_output(0.02)
        return self.process.returncode
