"""Data forwarding between an SSH channel and its child process.

An interactive session's process is attached through a pty, and a non-interactive command's through sockets.
"""

import asyncio
import contextlib
import fcntl
import logging
import os
import re
import signal
import socket
import struct
import termios
import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Protocol, override

import asyncssh

from loa_tui.rules import LoaError
from loa_tui.server.backend import MessageType
from loa_tui.server.hub import Hub, HubClient
from loa_tui.server.ssh import commands
from loa_tui.server.ssh.fork_server import ForkServerClient
from loa_tui.server.ssh.input_filter import InputFilter, InputLimitError
from loa_tui.server.ssh.ipc import IpcChannel
from loa_tui.session.input_timestamps import InputTimestampQueue
from loa_tui.tui.terminal_queries import has_truecolour, is_vt100_family_terminal

_FORWARDED_VARIABLES = ("COLORTERM", "NO_COLOR", "LANG", "LC_ALL", "LC_CTYPE")
_SAFE_VALUE_PATTERN = re.compile(r"[\w.@+-]{1,64}", re.ASCII)


def build_player_process_environment(term: str, client_environment: Mapping[str, str]) -> dict[str, str]:
    """Return the terminal and locale environment variables for the child process of an SSH session.

    `term` is the client's terminal type. Only the variables named in `_FORWARDED_VARIABLES` are copied from
    `client_environment`. A value that does not match `_SAFE_VALUE_PATTERN` is omitted.
    """
    requested = {name: client_environment.get(name, "") for name in _FORWARDED_VARIABLES} | {"TERM": term}
    environment = {"TERM": "xterm"} | {
        name: value for name, value in requested.items() if _SAFE_VALUE_PATTERN.fullmatch(value)
    }
    if is_vt100_family_terminal(environment["TERM"]):
        return {"TERM": environment["TERM"], "NO_COLOR": "1", "LC_ALL": "C"}
    if has_truecolour(environment["TERM"]):
        return {"COLORTERM": "truecolor"} | environment
    return environment


_CHUNK_BYTES = 32 * 1024
_BACKPRESSURE_POLL_SECONDS = 0.02


async def relay_command(
    channel: asyncssh.SSHServerChannel[bytes], fork_server: ForkServerClient, request: Mapping[str, object]
) -> None:
    """Run the command described by `request` in a child process of `fork_server`, and write its output to `channel`.

    Reading pauses while the write buffer of `channel` is full. If this coroutine is cancelled, the child process exits
    at its next write.
    """
    line_end = b"\r\n" if channel.get_terminal_type() else b"\n"
    with contextlib.ExitStack() as parent_sockets:
        readers = []
        with contextlib.ExitStack() as child_sockets:
            descriptors = []
            for _ in ("output", "errors"):
                parent_socket, child_socket = socket.socketpair()
                descriptors.append(child_sockets.enter_context(child_socket).fileno())
                parent_sockets.enter_context(parent_socket).setblocking(False)
                readers.append(parent_socket)
            await fork_server.spawn_child(request, *descriptors)

        async def forward_stream(source: socket.socket, datatype: int | None) -> bool:
            has_data = False
            while data := await asyncio.get_running_loop().sock_recv(source, _CHUNK_BYTES):
                has_data = True
                channel.write(data.replace(b"\n", line_end), datatype)
                while channel.get_write_buffer_size() > _CHUNK_BYTES:
                    await asyncio.sleep(_BACKPRESSURE_POLL_SECONDS)
            return has_data

        stdout_socket, stderr_socket = readers
        stderr_task = asyncio.create_task(forward_stream(stderr_socket, asyncssh.EXTENDED_DATA_STDERR))
        parent_sockets.callback(stderr_task.cancel)
        await forward_stream(stdout_socket, None)
        channel.exit(int(await stderr_task))


log = logging.getLogger("loa")
_ESCAPE_TIMEOUT_SECONDS = 0.03
_GRACE_SECONDS = 2.0
_DRAIN_TIMEOUT_SECONDS = 5.0
# The maximum pixel size in `struct winsize`. The player process limits the cell size separately.
_MAX_PIXEL_COUNT = 0xFFFF
_ALTERNATE_SCREEN_PREFIX = b"\x1b[?1049"
# Sent if the process left the terminal modified: disables mouse, paste and key modes, and restores the main screen and
# the cursor.
_TERMINAL_RESET_SEQUENCE = (
    "\x1b[?1000l\x1b[?1003l\x1b[?1015l\x1b[?1006l\x1b[?2004l\x1b[?1004l\x1b[<u\x1b[?1049l\x1b[?7h\x1b[?25h\x1b[0m"
)


class AuthenticatedConnection(Protocol):
    """The interface that a `Relay` needs from its SSH connection."""

    id: int
    address: str
    username: str
    fingerprint: str | None
    allows_pty: bool
    is_link_attempt: bool

    def acquire_connection_slot(self) -> str:
        """Count this connection against the connection limits. Return "" on success, or a rejection message if a limit
        is reached.
        """

    def limit_channel_packet_rate(self, channel: asyncssh.SSHServerChannel[bytes]) -> None:
        """Apply this connection's packet rate limit to the packets that `channel` receives."""

    def track_task(self, task: asyncio.Task[None]) -> None:
        """Make the server wait for `task` at shutdown."""

    def close(self) -> None:
        """Release the connection slot, and close the connection."""

    def abort(self) -> None:
        """Close the connection immediately, discarding buffered data."""


class Relay(asyncssh.SSHServerSession[bytes]):
    """An SSH session, which starts a child process and forwards data between it and the channel."""

    def __init__(self, connection: AuthenticatedConnection, hub: Hub, fork_server: ForkServerClient) -> None:
        self._connection = connection
        self._hub, self._limits = hub, hub.limits
        self._fork_server = fork_server
        self._filter = InputFilter(self._limits)
        self._loop = asyncio.get_running_loop()
        self._pty_fd: int | None = None
        self._pid: int | None = None
        self._input_buffer = b""
        self._ipc_channel: IpcChannel | None = None
        self._client: HubClient | None = None
        self._input_timestamps = InputTimestampQueue()
        self._last_active_at = time.monotonic()
        self._rejection_message = ""
        self._command: commands.Command | None = None
        self._is_plain_mode = self._is_kicked = False
        self._is_alternate_screen = False
        self._exit_message: str | None = None
        self._escape_timer: asyncio.TimerHandle | None = None
        self._idle_timer: asyncio.TimerHandle | None = None
        self._deferred_termination: asyncio.TimerHandle | None = None
        self.task: asyncio.Task[None] | None = None

    @override
    def connection_made(self, chan: asyncssh.SSHServerChannel[bytes]) -> None:
        self._channel = chan
        self._connection.limit_channel_packet_rate(chan)

    @override
    def shell_requested(self) -> bool:
        if not self._connection.allows_pty:
            self._rejection_message = "The host's list gives this key no terminal, and the game needs one."
        elif not self._channel.get_terminal_type():
            self._rejection_message = "The game needs a terminal. Connect with: ssh -t"
        return True

    @override
    def exec_requested(self, line: str) -> bool:
        try:
            command = commands.parse_command(line)
        except LoaError as error:
            self._rejection_message = str(error)
            return True
        if command.name == commands.PLAIN_COMMAND:
            self._is_plain_mode = True
            return self.shell_requested()
        if self._connection.is_link_attempt:
            self._rejection_message = "Connect with the code and no command first."
        self._command = command
        return True

    @override
    def session_started(self) -> None:
        if rejection := self._rejection_message or self._connection.acquire_connection_slot():
            log.info("connection %d refused: %s", self._connection.id, rejection)
            self._channel.write_stderr(f"{rejection}\r\n".encode())
            self._channel.exit(1)
        else:
            self.task = self._loop.create_task(
                self._run_non_interactive_command() if self._command else self._run_interactive_session()
            )
            self._connection.track_task(self.task)

    async def _run_non_interactive_command(self) -> None:
        try:
            async with asyncio.timeout(self._limits.idle_seconds):
                await relay_command(
                    self._channel,
                    self._fork_server,
                    {"command": self._command, "fingerprint": self._connection.fingerprint},
                )
        except (OSError, LoaError, asyncio.CancelledError) as error:
            log.info("connection %d did not get all of its answer: %r", self._connection.id, error)
            self._connection.abort()
        else:
            self._loop.call_later(self._limits.login_seconds, self._connection.abort)

    async def _run_interactive_session(self) -> None:
        has_failed, all_saved = False, False
        try:
            ipc_socket = await self._start_player_process()
            self._idle_timer = self._loop.call_later(self._limits.idle_seconds, self._enforce_idle_timeout)
            all_saved = await self._dispatch_ipc_messages(ipc_socket)
            has_failed = self._pid is None
        except (OSError, LoaError) as error:
            log.error("fault: connection %d could not be started: %s", self._connection.id, error)
            has_failed = True
        finally:
            self._pid = None
            while self._forward_pty_output():
                pass
            self._close_pty()
            if self._idle_timer:
                self._idle_timer.cancel()
            if has_failed:
                self._close_channel("Sorry, the server could not start your game. Please try later.")
            else:
                advice = "Your games are saved: connect again to go on." if all_saved else "Connect again to go on."
                self._close_channel(
                    self._exit_message if self._is_kicked else self._exit_message and f"{self._exit_message} {advice}"
                )

    async def _dispatch_ipc_messages(self, ipc_socket: socket.socket) -> bool:
        """Dispatch messages from `ipc_socket` until the player process exits.

        Return whether the process reported that all its database writes were committed.
        """
        connection_id, ipc_channel, all_saved = self._connection.id, IpcChannel(), False
        await ipc_channel.open(ipc_socket)
        self._ipc_channel = ipc_channel
        self._client = HubClient(
            ipc_channel.send_message,
            self.kick_player,
            self._connection.fingerprint,
            self._input_timestamps.find_oldest_arrival_time,
        )
        self._hub.add_client(connection_id, self._client)
        try:
            async for message in ipc_channel.receive_messages():
                match message:
                    case MessageType.PID, int(pid):
                        self._on_process_started(pid)
                    case MessageType.INPUT_HANDLED, int(index):
                        self._on_input_handled(index)
                    case MessageType.HEARTBEAT, _:
                        self._reset_idle_timeout()
                    case MessageType.LOGOUT, 0:
                        log.error("fault: connection %d ended with changes that could not be saved", connection_id)
                    case MessageType.LOGOUT, _:
                        all_saved = True
                    case _:
                        self._hub.handle_message(connection_id, message)
        finally:
            self._hub.remove_client(connection_id)
        return all_saved

    async def _start_player_process(self) -> socket.socket:
        self._pty_fd, child_pty_fd = os.openpty()
        try:
            os.set_blocking(self._pty_fd, False)
            self._resize_pty(*self._channel.get_terminal_size())
            self._loop.add_reader(self._pty_fd, self._forward_pty_output)
            self._write_to_pty()
            parent_socket, child_socket = socket.socketpair()
            with child_socket:
                await self._fork_server.spawn_child(self._build_spawn_request(), child_pty_fd, child_socket.fileno())
            return parent_socket
        finally:
            os.close(child_pty_fd)

    def _build_spawn_request(self) -> Mapping[str, object]:
        try:
            client_environment = dict(self._channel.get_environment())
        except ValueError:
            client_environment = {}
        return {
            "connection_id": self._connection.id,
            "address": self._connection.address,
            "fingerprint": self._connection.fingerprint,
            "client_version": self._channel.get_extra_info("client_version", "")[:64],
            "plain": self._is_line_mode,
            "is_link_attempt": self._connection.is_link_attempt,
            "username": self._connection.username[:64],
            "environment": build_player_process_environment(
                self._channel.get_terminal_type() or "", client_environment
            ),
            "limits": asdict(self._limits),
        }

    @property
    def _is_line_mode(self) -> bool:
        """Whether the child process runs the line-based text interface instead of the full-screen TUI."""
        return (
            self._is_plain_mode
            or build_player_process_environment(self._channel.get_terminal_type() or "", {})["TERM"] == "dumb"
        )

    def _on_input_handled(self, index: int) -> None:
        self._input_timestamps.acknowledge_input(index)
        if self._deferred_termination and self._input_timestamps.find_oldest_arrival_time() is None:
            self._terminate_player_process()

    def _on_process_started(self, pid: int) -> None:
        self._pid = pid
        if self._exit_message is not None:
            self._terminate_player_process()

    def _forward_pty_output(self) -> bool:
        """Read once from the pty and write the data to the SSH channel. Return whether any data was read."""
        if self._pty_fd is None:
            return False
        try:
            data = os.read(self._pty_fd, 65536)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data:
            self._loop.remove_reader(self._pty_fd)
        elif self._channel.get_write_buffer_size() > self._limits.unread_bytes:
            self.disconnect("Your terminal has stopped reading.")
        elif not self._channel.is_closing():
            self._channel.write(data)
            if (switch_offset := data.rfind(_ALTERNATE_SCREEN_PREFIX)) >= 0:
                self._is_alternate_screen = not data.startswith(b"l", switch_offset + len(_ALTERNATE_SCREEN_PREFIX))
        return bool(data)

    @override
    def data_received(self, data: bytes, datatype: asyncssh.DataType) -> None:
        if self._exit_message is not None or not self.task or self._command:
            return
        self._reset_idle_timeout()
        if self._escape_timer:
            self._escape_timer.cancel()
        try:
            self._forward_timestamped_input(self._filter.filter_input(data))
        except InputLimitError as error:
            self.disconnect(str(error))
        if self._filter.has_partial_sequence:
            self._escape_timer = self._loop.call_later(
                _ESCAPE_TIMEOUT_SECONDS,
                lambda: self._forward_timestamped_input(self._filter.discard_partial_sequence()),
            )

    def _forward_timestamped_input(self, keys: bytes) -> None:
        """Write the input bytes `keys` to the child process's pty, after sending their arrival time over the IPC
        channel.
        """
        size = keys.count(b"\r") + keys.count(b"\n") if self._is_line_mode else len(keys)
        if size and self._ipc_channel:
            self._ipc_channel.send_input_timestamp(self._input_timestamps.create_timestamp(size))
        self._write_to_pty(keys)

    def _write_to_pty(self, keys: bytes = b"") -> None:
        self._input_buffer += keys
        if len(self._input_buffer) > 8 * self._limits.paste_bytes:
            self.disconnect("That is more input than the game can keep up with.")
        elif self._pty_fd is not None:
            try:
                self._input_buffer = self._input_buffer[os.write(self._pty_fd, self._input_buffer) :]
            except OSError as error:
                self._input_buffer = self._input_buffer if isinstance(error, BlockingIOError) else b""
            if self._input_buffer:
                self._loop.add_writer(self._pty_fd, self._write_to_pty)
            else:
                self._loop.remove_writer(self._pty_fd)

    @override
    def terminal_size_changed(self, width: int, height: int, pixwidth: int, pixheight: int) -> None:
        try:
            self._filter.check_resize_rate()
            self._resize_pty(width, height, pixwidth, pixheight)
        except InputLimitError as error:
            self.disconnect(str(error))

    def _resize_pty(self, width: int, height: int, pixel_width: int, pixel_height: int) -> None:
        """Resize the pty to `width` by `height` cells, clamped to the `columns` and `rows` limits.

        `pixel_width` and `pixel_height` are scaled to match, so that each cell keeps its size in pixels.
        """
        if self._pty_fd is not None:
            columns, rows = min(width or 80, self._limits.columns), min(height or 24, self._limits.rows)
            pixels = (pixel_width // (width or 80) * columns, pixel_height // (height or 24) * rows)
            size = struct.pack("4H", rows, columns, *(pixels if max(pixels) <= _MAX_PIXEL_COUNT else (0, 0)))
            fcntl.ioctl(self._pty_fd, termios.TIOCSWINSZ, size)

    def _reset_idle_timeout(self) -> None:
        self._last_active_at = time.monotonic()

    def _enforce_idle_timeout(self) -> None:
        remaining_seconds = self._limits.idle_seconds - (time.monotonic() - self._last_active_at)
        if remaining_seconds > 0:
            self._idle_timer = self._loop.call_later(remaining_seconds, self._enforce_idle_timeout)
        else:
            self.disconnect(f"No key was pressed for {self._limits.idle_seconds} seconds.")

    @override
    def eof_received(self) -> bool:
        if self._is_plain_mode:
            # Piped input is still to be read. Two Ctrl-Ds signal EOF even after a partial line.
            self._write_to_pty(b"\x04\x04")
        elif not self._command:
            self.disconnect("")
        return True

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self.disconnect("")
        self._connection.close()

    def kick_player(self, reason: str) -> None:
        """Disconnect the client and display `reason`. Unlike `disconnect`, this method does not tell the user to
        reconnect.
        """
        self._is_kicked = True
        self.disconnect(reason)

    def disconnect(self, reason: str) -> None:
        """Terminate the child process, and then display `reason` unless it is empty."""
        if self._exit_message is None:
            self._exit_message, self._input_buffer = reason, b""
            if reason:
                log.info("connection %d dismissed: %s", self._connection.id, reason)
            if self._command and self.task:
                self._loop.call_soon(self.task.cancel)
            is_playing = self._client and self._client.game_id and not self._client.is_spectator
            if is_playing and not reason and self._input_timestamps.find_oldest_arrival_time() is not None:
                # The client has disconnected, and its unhandled input may be a move.
                self._deferred_termination = self._loop.call_later(
                    _DRAIN_TIMEOUT_SECONDS, self._terminate_player_process
                )
            else:
                self._terminate_player_process()

    def _terminate_player_process(self) -> None:
        if self._deferred_termination:
            self._deferred_termination.cancel()
            self._deferred_termination = None
        self._send_signal_to_player_process(signal.SIGTERM)
        self._loop.call_later(_GRACE_SECONDS, self._send_signal_to_player_process, signal.SIGKILL)

    def _send_signal_to_player_process(self, signal_number: int) -> None:
        if self._pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, signal_number)

    def _close_pty(self) -> None:
        if self._pty_fd is not None:
            self._loop.remove_reader(self._pty_fd)
            self._loop.remove_writer(self._pty_fd)
            os.close(self._pty_fd)
            self._pty_fd = None

    def _close_channel(self, exit_message: str | None) -> None:
        self._exit_message = exit_message or ""
        if not self._channel.is_closing():
            if self._is_alternate_screen:
                self._channel.write(_TERMINAL_RESET_SEQUENCE.encode())
            self._channel.write(f"{exit_message}\r\n".encode() if exit_message else b"")
            self._channel.exit(1 if exit_message else 0)
        # A client that never reads the exit message must not keep its slot.
        self._loop.call_later(_GRACE_SECONDS, self._connection.abort)
