"""Terminal input: decoding of keys and query responses, job control, and hangup detection."""

import asyncio
import codecs
import os
import re
import select
import signal
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any, override

from textual._xterm_parser import XTermParser
from textual.app import App
from textual.dom import DOMNode
from textual.driver import Driver
from textual.events import Callback
from textual.message import Message
from textual.screen import Screen
lazy from textual.drivers.linux_driver import LinuxDriver

from loa_tui.session.input_timestamps import InputTimestampQueue
from loa_tui.tui.terminal_queries import ResponseParser

_SIGHUP_EXIT_STATUS = 129
_CLEANUP_TIMEOUT_SECONDS = 15
# The input thread's polling interval while a partial escape sequence is buffered.
_BUFFER_POLL_SECONDS = 0.02
_READ_SIZE = 4096
_BUBBLING_TIMEOUT_SECONDS = 0.5

type ResponseCallback = Callable[[re.Match[str]], object]


class InputDecoder:
    """Decodes terminal bytes into Textual events. Query responses, which Textual would misread, go to `on_response`."""

    def __init__(self, on_response: ResponseCallback) -> None:
        self._on_response = on_response
        self._response_parser, self._parser = ResponseParser(), XTermParser()
        # Textual's reader would crash on an invalid UTF-8 byte, such as é from a Latin-1 terminal.
        self._decoder = codecs.getincrementaldecoder("utf-8")("ignore")

    @property
    def has_buffered_input(self) -> bool:
        """Whether the decoder holds an incomplete escape sequence, and is waiting for more bytes or for a timeout."""
        return self._response_parser.has_buffered_input or self._parser._timeout_time is not None

    def feed_bytes(self, data: bytes) -> Iterable[Message]:
        keys, responses = self._response_parser.feed_text(self._decoder.decode(data), time.monotonic())
        for response in responses:
            self._on_response(response)
        return self._parse_key_events(keys)

    def flush_expired_input(self) -> Iterable[Message]:
        return [
            *self._parse_key_events(self._response_parser.flush_expired_input(time.monotonic())),
            *self._parser.tick(),
        ]

    def _parse_key_events(self, keys: str) -> Iterable[Message]:
        # The parser treats an empty string as the end of input.
        return self._parser.feed(keys) if keys else ()


def build_blocking_driver(on_response: ResponseCallback, input_timestamps: InputTimestampQueue) -> type[Driver]:
    """Build a POSIX driver class whose input thread blocks until there is input, instead of polling like Textual's.

    Responses to terminal queries are passed to `on_response`.

    `input_timestamps` holds the arrival time and size of each input
    packet that a server received. The driver reads one packet at a time, and the app removes the packet's entry from
    `input_timestamps` after handling its events.
    """

    class BlockingDriver(LinuxDriver):
        _wakeup_pipe: tuple[int, int] | None = None
        """The pipe that signals the input thread to exit."""

        @override
        def start_application_mode(self) -> None:
            if not self._wakeup_pipe:
                self._wakeup_pipe = os.pipe()
                input_timestamps.acknowledge_all_input()  # Input before now may have been read as lines, or flushed.
            elif self._key_thread and self._key_thread.is_alive():
                # On SIGCONT Textual starts another reader, and two would reorder the input.
                os.write(self._wakeup_pipe[1], b"!")
                self._key_thread.join()
            super().start_application_mode()  # type: ignore[no-untyped-call]

        @override
        def disable_input(self) -> None:
            if self._wakeup_pipe and self._key_thread and self._key_thread.is_alive():
                os.write(self._wakeup_pipe[1], b"!")
            super().disable_input()

        def suspend_job(self) -> None:
            """Suspend the whole process group.

            Textual suspends only this process, so a parent such as `make` would keep running and block the shell.
            """
            self.suspend_application_mode()
            previous_handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            os.killpg(0, signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, previous_handler)
            # Without a job-control shell the process did not stop, so no SIGCONT restarted the reader.
            if not (self._key_thread and self._key_thread.is_alive()):
                self.resume_application_mode()

        @override
        def run_input_thread(self) -> None:
            assert self._wakeup_pipe
            decoder, wakeup_fd = InputDecoder(on_response), self._wakeup_pipe[0]
            sources = [self.fileno, wakeup_fd]
            while True:
                ready, _, _ = select.select(
                    sources, [], [], _BUFFER_POLL_SECONDS if decoder.has_buffered_input else None
                )
                if wakeup_fd in ready:
                    os.read(wakeup_fd, 1)
                    return
                if not ready:
                    events = decoder.flush_expired_input()
                elif data := _read_terminal_input(self.fileno, input_timestamps.find_unread_input_size() or _READ_SIZE):
                    events = decoder.feed_bytes(data)
                    if index := input_timestamps.mark_input_read(len(data)):
                        events = [*events, Callback(partial(input_timestamps.acknowledge_input, index))]
                else:
                    sources.remove(self.fileno)
                    continue
                for event in events:
                    self.process_message(event)

    return BlockingDriver


async def wait_for_event_bubbling(widget: DOMNode) -> None:
    """Wait until the events in the queue of `widget` have been handled by it and its ancestors below the screen."""
    with suppress(TimeoutError):  # A widget that is removed meanwhile never calls back.
        async with asyncio.timeout(_BUBBLING_TIMEOUT_SECONDS):
            for node in takewhile(lambda node: not isinstance(node, Screen), widget.ancestors_with_self):
                if node.call_later((is_drained := asyncio.Event()).set):
                    await is_drained.wait()


def suspend_app(app: App[Any]) -> None:
    """Restore the terminal and suspend the job of `app`, as for Ctrl-Z. Return when the job is continued."""
    if suspend_job := getattr(app._driver, "suspend_job", None):
        suspend_job()


def _read_terminal_input(fd: int, max_size: int) -> bytes:
    """Read up to `max_size` bytes from `fd`. Return no bytes if the terminal has closed."""
    try:
        return os.read(fd, max_size)
    except OSError:
        return b""


def exit_on_hangup(cleanup: Callable[[], object]) -> None:
    """Start a thread that waits for a terminal hangup, schedules `cleanup` on the event loop, and exits the process.

    A process started by `make` receives no SIGHUP, and would otherwise wait for input indefinitely. The process exits
    with `os._exit`, because Textual cannot shut down after its terminal has closed.
    """
    loop = asyncio.get_running_loop()

    def cleanup_and_exit() -> None:
        try:
            cleanup()
        finally:
            os._exit(_SIGHUP_EXIT_STATUS)

    def wait_for_hangup() -> None:
        poll = select.poll()
        poll.register(0, 0)
        if poll.poll()[0][1] & select.POLLHUP:
            # Textual's writer thread would fail on its next write, and then block the event loop.
            null_fd = os.open(os.devnull, os.O_WRONLY)
            for output in (1, 2):
                os.dup2(null_fd, output)
            with suppress(RuntimeError):  # The event loop has closed, and cleanup is already running.
                loop.call_soon_threadsafe(cleanup_and_exit)
            time.sleep(_CLEANUP_TIMEOUT_SECONDS)
            os._exit(_SIGHUP_EXIT_STATUS)

    if hasattr(select, "poll"):
        threading.Thread(target=wait_for_hangup, daemon=True).start()
