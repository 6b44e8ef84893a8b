"""Line-based input and output, and thread helpers for blocking reads and engine searches."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TextIO

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import LoaError
from loa_tui.session.input_timestamps import InputTimestampQueue
from loa_tui.session.retry_queue import RETRY_INTERVAL_SECONDS
from loa_tui.text import format_sentence, strip_control_chars


@contextmanager
def run_periodically(
    task: Callable[[], object], interval_seconds: float, wake_event: threading.Event
) -> Iterator[None]:
    """Run `task` in a thread every `interval_seconds`, and when `wake_event` is set, until the block exits."""
    stop_event = threading.Event()

    def run_task_loop() -> None:
        while True:
            wake_event.wait(interval_seconds)
            wake_event.clear()
            if stop_event.is_set():
                return
            task()

    thread = threading.Thread(target=run_task_loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        wake_event.set()
        thread.join()


def run_interruptible[Answer](search: Callable[[SearchLimits], Answer]) -> Answer:
    """Run `search` in a worker thread and return its result.

    Compiled search code running in the main thread would delay signal handlers, such as the one for Ctrl-C.
    """
    search_limits = SearchLimits()
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(search, search_limits).result()
        finally:
            search_limits.cancel()


_MAX_INPUT_LENGTH = 10_000
_MAX_REPEAT_LINE_COUNT = 100


class QuitInterrupt(Exception):  # noqa: N818 (control flow, like KeyboardInterrupt)
    """Raised when the user types `quit` or the input ends."""


class PairingInterrupt(Exception):  # noqa: N818 (control flow, like KeyboardInterrupt)
    """Raised to exit a nested REPL when the user is paired in a tournament."""


class Console:
    def __init__(
        self, input_stream: TextIO, output_stream: TextIO, input_timestamps: InputTimestampQueue | None = None
    ) -> None:
        self._input_timestamps = input_timestamps or InputTimestampQueue()
        self._input_timestamps.acknowledge_all_input()  # Earlier lines, such as the user's name, were read elsewhere.
        self._timestamp_index = 0
        self._input_stream = input_stream
        self._output_stream = output_stream
        self._recent_output: deque[str] = deque(maxlen=_MAX_REPEAT_LINE_COUNT)
        """Lines printed since the last command, for `repeat`."""
        self._deferred_output: tuple[str, ...] = ()
        self._is_interrupt_requested = self._is_interrupt_due = False
        self.raw_args: list[str] = []
        """Tokens of the last input line, with their original case."""
        self.periodic_task: Callable[[], object] = lambda: None
        """Callback run before each read, and every `task_interval_seconds` while the read blocks."""
        self.task_interval_seconds = RETRY_INTERVAL_SECONDS
        self.wake_event = threading.Event()
        """Event that any thread can set to run `periodic_task` immediately."""

    @property
    def has_unread_input(self) -> bool:
        """Whether the server has received input for this session that this process has not read yet."""
        return self._input_timestamps.find_unread_input_size() is not None

    def request_interrupt(self) -> None:
        """Make `read_commands` raise `PairingInterrupt` after handling the next input line.

        The exception is deferred because a blocking read can't be cancelled.
        """
        self._is_interrupt_requested = True

    def cancel_interrupt(self) -> None:
        """Revoke `request_interrupt`, so that `read_commands` no longer raises `PairingInterrupt`."""
        self._is_interrupt_requested = self._is_interrupt_due = False

    def defer_printing_until_enter(self, prompt: str, *texts: str) -> None:
        """Print `prompt`, and store `texts` to be printed when the user presses Enter or types `more`.

        If the input is not a terminal, print `texts` immediately and omit `prompt`.
        """
        if self._input_stream.isatty():
            self._deferred_output = texts
            self.print_lines(prompt)
        else:
            self.print_lines(*texts)

    def ring_bell(self) -> None:
        print("\a", end="", file=self._output_stream, flush=True)

    def print_lines(self, *texts: str) -> None:
        for line in (line for text in texts for line in text.splitlines()):
            print(strip_control_chars(line), file=self._output_stream, flush=True)
            self._recent_output.append(line)

    def read_commands(self, dispatch_command: Callable[[list[str]], bool | None]) -> None:
        """Read input lines and pass each line's lowercase tokens to `dispatch_command`, until `dispatch_command`
        returns True.

        Print any `LoaError` that `dispatch_command` raises. Raise `QuitInterrupt` on `quit` or end of input, and
        `PairingInterrupt` after `request_interrupt`.
        """
        while not self._is_interrupt_due:
            self._input_timestamps.acknowledge_input(self._timestamp_index)
            self.periodic_task()
            if self._input_stream.isatty():
                print("> ", end="", file=self._output_stream, flush=True)
            with run_periodically(self.periodic_task, self.task_interval_seconds, self.wake_event):
                line = self._input_stream.readline(_MAX_INPUT_LENGTH)
            self._timestamp_index = self._input_timestamps.mark_input_read(1)
            self.raw_args = line.lstrip("\ufeff").split()
            args = [token.lower() for token in self.raw_args]
            if not line or args in (["quit"], ["q"], ["exit"]):
                raise QuitInterrupt
            self._is_interrupt_due = self._is_interrupt_requested
            if args == ["repeat"]:
                previous_output, self._recent_output = self._recent_output, deque(maxlen=_MAX_REPEAT_LINE_COUNT)
                self.print_lines(*previous_output)
                continue
            self._recent_output.clear()
            if self._deferred_output and args in ([], ["more"]):
                self.print_lines(*self._deferred_output)
                self._deferred_output = ()
                continue
            try:
                if args and dispatch_command(args):
                    return
            except LoaError as error:
                self.print_lines(format_sentence(error))
        raise PairingInterrupt
