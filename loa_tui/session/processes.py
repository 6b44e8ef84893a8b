"""Process utilities: running a module as a subprocess, and handling termination signals."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager


def build_module_command(module: str, environment: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Return the command that runs `module`, and `environment` with `PYTHONPATH` set to this process's `sys.path`.

    This lets the subprocess import the package from a checkout that is not installed. The working directory is never
    added to the import path.
    """
    import_path = os.pathsep.join(filter(None, sys.path))
    return [sys.executable, "-P", "-m", module], {**environment, "PYTHONPATH": import_path}


TERMINATION_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT") if hasattr(signal, name)
]
"""The signals that request a graceful shutdown."""


def compute_signal_exit_status(signal_number: int) -> int:
    """Return the exit status that a shell reports for a process terminated by `signal_number`."""
    return 128 + signal_number


@contextmanager
def _override_termination_signal_handlers(callback: Callable[[int], object]) -> Iterator[None]:
    # Only the main thread can install handlers. An ignored signal, as under nohup, stays ignored.
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        signal_number: signal.getsignal(signal_number) for signal_number in TERMINATION_SIGNALS if is_main_thread
    }
    replaced_handlers = {
        signal_number: handler
        for signal_number, handler in previous_handlers.items()
        if handler not in (signal.SIG_IGN, None)
    }
    for signal_number in replaced_handlers:
        signal.signal(signal_number, lambda signal_number, frame: callback(signal_number))
    try:
        yield
    finally:
        for signal_number, handler in replaced_handlers.items():
            signal.signal(signal_number, handler)


@contextmanager
def exit_on_termination_signal() -> Iterator[None]:
    """Raise `SystemExit` on the first termination signal in the `with` block, so that cleanup code runs.

    Later termination signals are ignored, except SIGINT, which always raises `KeyboardInterrupt`.
    """
    has_raised = False

    def handle_signal(signal_number: int) -> None:
        nonlocal has_raised
        if signal_number == signal.SIGINT:
            raise KeyboardInterrupt
        if not has_raised:
            has_raised = True
            raise SystemExit(compute_signal_exit_status(signal_number))

    with _override_termination_signal_handlers(handle_signal):
        yield


@contextmanager
def record_termination_signals() -> Iterator[list[int]]:
    """Yield a list that records the termination signals received in the `with` block. The signals do not interrupt the
    block.
    """
    received_signals: list[int] = []
    with _override_termination_signal_handlers(received_signals.append):
        yield received_signals
