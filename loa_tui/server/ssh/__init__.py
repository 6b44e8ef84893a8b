"""The SSH listener, which runs one process for each connection."""

import os
import socket
import warnings
from functools import partial

from loa_tui.rules import LoaError
from loa_tui.server import main
lazy from loa_tui.server.ssh.listener import SshListener


def is_platform_supported() -> bool:
    """Return whether this platform has `fork`, pseudo-terminals and file descriptor passing."""
    return hasattr(os, "fork") and hasattr(os, "openpty") and hasattr(socket, "send_fds")


def create_listener_factory(host: str, port: int) -> main.ListenerFactory:
    """Return a factory for an SSH listener on `host` and `port`.

    Raise `LoaError` if the platform is unsupported or a dependency is missing.
    """
    if not is_platform_supported():
        raise LoaError(
            "this system can't host over SSH: that needs fork and pseudo-terminals, as Linux has. Try serve --web"
        )
    try:
        # The first use loads the lazy import. asyncssh names ciphers that cryptography has deprecated.
        with warnings.catch_warnings(action="ignore"):
            return partial(SshListener, host, port)
    except ImportError as error:
        raise LoaError(f"this install can't host, because {error.name} is missing. The rest works") from None
