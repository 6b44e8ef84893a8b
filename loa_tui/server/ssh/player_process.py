"""A player's process, forked by the fork server: it attaches a pty, logs the user in and runs the front end."""

import contextlib
import fcntl
import os
import random
import signal
import socket
import sys
import termios
import time
import traceback
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NoReturn, TextIO

from loa_tui import plain
from loa_tui.club import devices
from loa_tui.rules import LoaError
from loa_tui.server.limits import Limits
from loa_tui.server.ssh.ipc import create_ipc_backend
from loa_tui.session.backend import Backend
from loa_tui.session.user_session import UserSession
from loa_tui.storage.errors import StoreError
from loa_tui.text import format_sentence
from loa_tui.tui import app

_MAX_NAME_ATTEMPT_COUNT = 10
_ORPHAN_GRACE_SECONDS = 3
# Out of 1,000. When memory runs out, Linux then kills a player's process and spares the server.
_OOM_SCORE = 500


def run_player_process(request: dict[str, Any], pty_fd: int, ipc_fd: int) -> NoReturn:
    """Run the session in `request` on the terminal `pty_fd`, with `ipc_fd` connected to the server, and exit."""
    log = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    status = 1
    try:
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text(str(_OOM_SCORE))
        _attach_controlling_terminal(pty_fd, request["environment"], log)
        backend = create_ipc_backend(
            socket.socket(fileno=ipc_fd), Limits(**request["limits"]), request["address"], _terminate_orphaned_process
        )
        status = _run_user_session(request, backend, log)
    except EOFError, KeyboardInterrupt, SystemExit:
        status = 0
    except BaseException:
        traceback.print_exc(file=log)
    finally:
        with contextlib.suppress(BaseException):
            if status == 1:
                print(f"fault: connection {request['connection_id']} crashed", file=log)
                print("Sorry, something went wrong here. Please connect again.")
            sys.stdout.flush()
        os._exit(status)


def _terminate_orphaned_process() -> None:
    """Send this process SIGTERM after the server has exited, and force an exit after a grace period."""
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_ORPHAN_GRACE_SECONDS)
    os._exit(0)


def _attach_controlling_terminal(pty_fd: int, environment: dict[str, str], log: TextIO) -> None:
    os.setsid()
    fcntl.ioctl(pty_fd, termios.TIOCSCTTY, 0)
    for standard_fd in (0, 1, 2):
        os.dup2(pty_fd, standard_fd)
    os.close(pty_fd)
    # No key may suspend the process or make it dump core.
    modes = termios.tcgetattr(0)
    modes[6][termios.VSUSP] = modes[6][termios.VQUIT] = bytes([os.fpathconf(0, "PC_VDISABLE")])
    # Disable VLNEXT: an escaped newline is timestamped but ends no line, so the next line would get its timestamp.
    modes[6][termios.VLNEXT] = modes[6][termios.VQUIT]
    termios.tcsetattr(0, termios.TCSANOW, modes)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for signal_number in (signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD):
        signal.signal(signal_number, signal.SIG_DFL)
    os.environ.update(environment)
    random.seed()
    sys.stdin = sys.__stdin__ = open(0, encoding="utf-8", errors="replace", closefd=False)  # type: ignore[misc]  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", 1, "utf-8", "replace", closefd=False)  # type: ignore[misc]  # noqa: SIM115
    # Textual renders to `sys.__stderr__`. Anything written to `sys.stderr` goes to the server log.
    sys.__stderr__ = open(2, "w", 1, "utf-8", "replace", closefd=False)  # type: ignore[misc]  # noqa: SIM115
    sys.stderr = log


def _run_user_session(request: dict[str, Any], backend: Backend, log: TextIO) -> int:
    try:
        # The key identifies the player. The SSH username is only a requested name, or a link code.
        user = UserSession.open_on_server(
            backend,
            request["fingerprint"],
            request["username"],
            partial(_prompt_for_player_name, count(1)),
            request["is_link_attempt"],
        )
    except StoreError as error:
        print(f"fault: {error.message_with_path}", file=log)
        if request["is_link_attempt"]:
            print("Your code can't be checked just now. Please try again.")
            return 0
        user = UserSession.open_in_memory(backend, store_error=str(error))
    except LoaError as error:
        print(format_sentence(error))
        return 0
    with contextlib.closing(user):
        devices.record_login(user, devices.describe_ssh_client(request["client_version"]))
        if request["is_link_attempt"]:
            # The key's owner is known only now, so it must reconnect for that owner's key restrictions to apply.
            print(f"This key is now {user.player.name}'s. Connect again to play.")
            return 0
        status = _run_front_end(user, request, log)
    return _run_user_session(request | {"username": ""}, backend, log) if user.is_relinked else status


def _run_front_end(user: UserSession, request: dict[str, Any], log: TextIO) -> int:
    environment = request["environment"]
    if request["plain"]:
        return plain.run_repl(user, None)
    # Many clients send no locale at all, and nearly all of those can show UTF-8.
    locale = next((environment[name] for name in ("LC_ALL", "LC_CTYPE", "LANG") if environment.get(name)), "utf8")
    return app.run_app(user, None, only_ascii="utf8" not in locale.lower().replace("-", ""), error_stream=log)


def _prompt_for_player_name(attempt_counter: Iterator[int], error: LoaError) -> str:
    if next(attempt_counter) > _MAX_NAME_ATTEMPT_COUNT:
        print("Please connect again when you have thought of one.")
        raise EOFError
    print(f"Welcome! {format_sentence(error)}")
    return input("Choose a name, or type a code: ").strip()
