"""The fork server, a preloaded process that forks a child for each SSH session, and `ForkServerClient` to use it.

The fork server holds no host key, database connection or client socket. The main server process starts it with one end
of a socket pair, and sends a JSON request and two file descriptors for each child.
"""

import asyncio
import gc
import json
import logging
import os
import signal
import socket
import struct
import sys
from collections.abc import Mapping

from loa_tui.rules import LoaError
from loa_tui.session.processes import build_module_command
lazy from loa_tui.engine import weights
lazy from loa_tui.engine.adapters import ADAPTERS
lazy from loa_tui.server.ssh import commands, player_process
lazy from loa_tui.tui import warmup

REQUEST_HEADER = struct.Struct("!I")


def _preload_modules() -> None:
    """Import modules, load weights and render a warm-up game, so that children share that memory copy-on-write."""
    for family in ADAPTERS:
        weights.load_bundled_weights(family)
    warmup.preload_modules()
    warmup.run_warmup_game()
    # The garbage collector writes to every object that it scans, which would make children copy those pages.
    gc.collect()
    gc.freeze()


def main(descriptor: int) -> None:
    """Fork a child for each request on the socket `descriptor`, until the server closes it."""
    # Ignore signals: the server requests shutdown by closing the socket.
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD):
        signal.signal(signal_number, signal.SIG_IGN)
    # These lazy imports are loaded before the first fork, so that the children share them.
    run_command, run_player = commands.run_command_process, player_process.run_player_process
    server = socket.socket(fileno=descriptor)
    # Garbage collection stays enabled during preloading. Otherwise heap fragmentation costs each child 2 MB.
    _preload_modules()
    server.sendall(b"ready")
    while True:
        header, descriptors, _, _ = socket.recv_fds(server, REQUEST_HEADER.size, 2)
        if not header:
            return
        request = json.loads(server.recv(REQUEST_HEADER.unpack(header)[0], socket.MSG_WAITALL))
        try:
            if len(descriptors) == 2 and not os.fork():
                server.close()
                (run_command if "command" in request else run_player)(request, *descriptors)
        except OSError as error:
            print(f"a player's process could not be started: {error}", file=sys.stderr, flush=True)
        for received_fd in descriptors:
            os.close(received_fd)


if __name__ == "__main__":
    main(int(sys.argv[1]))


log = logging.getLogger("loa")
_TERMINAL_VARIABLE_PREFIXES = (
    "TEXTUAL",
    "TERM",
    "COLORTERM",
    "NO_COLOR",
    "FORCE_COLOR",
    "COLUMNS",
    "LINES",
    "SSH_",
    "LC_",
)


class ForkServerClient:
    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._socket: socket.socket | None = None
        self._lock = asyncio.Lock()

    async def start_server(self) -> socket.socket:
        """Start the fork server unless it is running, and return its socket. Raise `LoaError` if it fails to start."""
        async with self._lock:
            if self._process and self._socket and self._process.returncode is None:
                return self._socket
            if self._socket:
                log.error("fault: the fork server exited, and is being restarted")
                self._socket.close()
            parent_socket, child_socket = socket.socketpair()
            inherited_environment = {
                name: value for name, value in os.environ.items() if not name.startswith(_TERMINAL_VARIABLE_PREFIXES)
            }
            command, environment = build_module_command("loa_tui.server.ssh.fork_server", inherited_environment)
            # Otherwise glibc allocates a separate arena for each of a child's threads.
            environment["MALLOC_ARENA_MAX"] = "1"
            with child_socket:
                self._process = await asyncio.create_subprocess_exec(
                    *command,
                    str(child_socket.fileno()),
                    stdin=asyncio.subprocess.DEVNULL,
                    pass_fds=[child_socket.fileno()],
                    env=environment,
                )
            self._socket = parent_socket
            parent_socket.setblocking(False)
            if not await asyncio.get_running_loop().sock_recv(parent_socket, 16):
                raise LoaError("the fork server did not start; the log has the reason")
            return parent_socket

    async def spawn_child(self, request: Mapping[str, object], first_fd: int, second_fd: int) -> None:
        """Ask the fork server to fork a child process that runs the session or command described by `request`.

        For an interactive session, `first_fd` is the pty and `second_fd` is the IPC socket. For a command, `first_fd`
        is stdout and `second_fd` is stderr.
        """
        server_socket, body = await self.start_server(), json.dumps(request).encode()
        socket.send_fds(server_socket, [REQUEST_HEADER.pack(len(body)) + body], [first_fd, second_fd])

    async def stop_server(self) -> None:
        if self._process and self._socket:
            self._socket.close()
            await self._process.wait()
