"""IPC between a player process and the server: a socket with one message per line."""

import asyncio
import contextlib
import json
import os
import select
import socket
import threading
from collections.abc import AsyncIterator, Callable
from dataclasses import astuple

from loa_tui.server.backend import Message, MessageType, ServerBackend, decode_message, encode_message
from loa_tui.server.limits import Limits
from loa_tui.session.input_timestamps import InputTimestamp, InputTimestampQueue

_MAX_BUFFER_BYTES = 64 * 1024
# A forwarded game update contains the game's move list twice.
_MAX_LINE_BYTES = 1 << 20


def create_ipc_backend(
    server_socket: socket.socket, limits: Limits, address: str, on_server_exit: Callable[[], object]
) -> ServerBackend:
    """Return a backend that exchanges messages with the hub through `server_socket`.

    `on_server_exit` is called in a background thread when the server closes the socket.
    """
    send_lock, receive_lock, unparsed = threading.Lock(), threading.Lock(), bytearray()

    def send_message(message: Message) -> None:
        with send_lock, contextlib.suppress(OSError):
            server_socket.sendall(encode_message(message))

    def dispatch_available_messages() -> bool:
        """Dispatch every message waiting on `server_socket`, and return False if it has closed. This is thread-safe."""
        with receive_lock:
            try:
                while data := server_socket.recv(_MAX_BUFFER_BYTES, socket.MSG_DONTWAIT):
                    *lines, unparsed[:] = (bytes(unparsed) + data).split(b"\n")
                    for message_type, value in map(decode_message, lines):
                        if message_type is MessageType.INPUT_TIMESTAMP:
                            input_timestamps.add_timestamp(InputTimestamp(*json.loads(str(value))))
                        else:
                            backend.on_message((message_type, value))
            except OSError as error:
                return isinstance(error, BlockingIOError)
            return False

    def run_receive_loop() -> None:
        poll = select.poll()
        poll.register(server_socket, select.POLLIN)
        while dispatch_available_messages():
            poll.poll()
        on_server_exit()

    backend = ServerBackend(limits, send_message, address)
    backend.input_timestamps = input_timestamps = InputTimestampQueue(
        dispatch_available_messages, lambda index: send_message((MessageType.INPUT_HANDLED, index))
    )
    send_message((MessageType.PID, os.getpid()))
    threading.Thread(target=run_receive_loop, daemon=True).start()
    return backend


class IpcChannel:
    """The server's end of a player process's IPC socket."""

    async def open(self, ipc_socket: socket.socket) -> None:
        self._reader, self._writer = await asyncio.open_connection(sock=ipc_socket, limit=_MAX_LINE_BYTES)

    def send_message(self, message: Message) -> None:
        if not self._writer.is_closing() and self._writer.transport.get_write_buffer_size() < _MAX_BUFFER_BYTES:
            self._writer.write(encode_message(message))

    def send_input_timestamp(self, input_timestamp: InputTimestamp) -> None:
        """Send `input_timestamp` to the player process. Call this before writing the timestamped input to the pty."""
        self.send_message((MessageType.INPUT_TIMESTAMP, json.dumps(astuple(input_timestamp))))

    async def receive_messages(self) -> AsyncIterator[Message]:
        """Yield the messages that the player process sends.

        Stop when that process exits, the connection is reset, or an incomplete line is received.
        """
        with contextlib.suppress(ConnectionError), contextlib.closing(self._writer):
            while (line := await self._reader.readline()).endswith(b"\n"):
                yield decode_message(line)
