"""Server start-up, signal handling and shutdown."""

import asyncio
import contextlib
import gc
import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol
lazy import resource

from loa_tui.club.devices import DeviceRegistry
from loa_tui.rules import LoaError
from loa_tui.server.hub import Hub
from loa_tui.server.limits import CONNECTIONS_PER_CLIENT, Limits, PendingConnectionPool
from loa_tui.server.network import ACCEPT_FILE_COUNT
from loa_tui.storage.files import PRIVATE_DIRECTORY_MODE, SERVER_LOCK_FILE_NAME, get_data_directory, try_lock_file
lazy from loa_tui.server.access_control import AccessControl, AuthorizedKeys

_LOCK_ATTEMPT_COUNT = 10
_LOCK_RETRY_SECONDS = 0.05


@contextlib.contextmanager
def acquire_server_lock(data_directory: Path) -> Iterator[None]:
    """Hold the exclusive server lock of `data_directory`, or raise `LoaError` if it can't be acquired.

    The lock prevents two servers from sharing a database, since neither would notify the other's clients of moves.
    """
    try:
        data_directory.mkdir(mode=PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        lock_file = (data_directory / SERVER_LOCK_FILE_NAME).open("w")
    except OSError as error:
        raise LoaError(f"can't use the directory {data_directory}: {error.strerror}") from None
    with lock_file:
        # Retry, because commands that probe for a running server also hold the lock briefly.
        for _ in range(_LOCK_ATTEMPT_COUNT):
            if try_lock_file(lock_file):
                break
            time.sleep(_LOCK_RETRY_SECONDS)
        else:
            raise LoaError(f"another server is already using {data_directory}")
        yield


log = logging.getLogger("loa")
_BASE_FILE_COUNT = 64


class Listener(Protocol):
    """A network endpoint that connects clients to the hub."""

    max_file_count: int
    """The maximum number of file descriptors that the listener needs for logged-in connections."""
    pending_pools: list[PendingConnectionPool]
    """The pools of the listener's connections that are not logged in. Each such connection needs one file descriptor.
    """

    async def open(self) -> list[str]:
        """Start listening, and return the start-up lines to print. The first line tells players how to connect."""

    async def close(self) -> None:
        """Disconnect all clients and stop listening. It is called even if `open` failed."""


type ListenerFactory = Callable[[Hub, "AccessControl | None"], Listener]
"""A function that creates a listener from the hub and the `AccessControl`, which is None on a public server."""


def run_server(listener_factories: Sequence[ListenerFactory], authorized_keys: str | None, limits: Limits) -> int:
    """Run a listener from each of `listener_factories` until SIGINT or SIGTERM, and return the exit status.

    If `authorized_keys` names a keys file, only authorized devices may log in. `limits` apply to every listener.
    """
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    log.setLevel(logging.INFO)
    create_access_control = _create_access_control_factory(authorized_keys)
    with acquire_server_lock(directory := get_data_directory()):
        asyncio.run(_run_server_on_data_directory(directory, listener_factories, create_access_control, limits))
    return 0


def _create_access_control_factory(authorized_keys: str | None) -> Callable[[DeviceRegistry], AccessControl | None]:
    """Return a factory that builds an `AccessControl` from a `DeviceRegistry` and the keys file at the path
    `authorized_keys`.

    If `authorized_keys` is None, the factory returns None. The file is parsed before this function returns, so that an
    invalid file is reported before the database is opened.
    """
    if authorized_keys is None:
        return lambda device_registry: None
    keys = AuthorizedKeys(authorized_keys)
    return lambda device_registry: AccessControl(keys, device_registry)


async def _run_server_on_data_directory(
    data_directory: Path,
    listener_factories: Sequence[ListenerFactory],
    create_access_control: Callable[[DeviceRegistry], AccessControl | None],
    limits: Limits,
) -> None:
    with (
        contextlib.closing(Hub(data_directory, limits)) as hub,
        contextlib.closing(DeviceRegistry(data_directory)) as device_registry,
    ):
        access_control = create_access_control(device_registry)
        for line in device_registry.list_unverified_key_warnings():
            log.warning("%s", line)
        await _run_listeners_until_stopped(
            hub, access_control, [create_listener(hub, access_control) for create_listener in listener_factories]
        )


async def _run_listeners_until_stopped(
    hub: Hub, access_control: AccessControl | None, listeners: list[Listener]
) -> None:
    stop_event = asyncio.Event()
    if sys.platform != "win32":  # On Windows, Ctrl-C cancels this task.
        _install_signal_handlers(stop_event, access_control)
        _adjust_open_file_limit_and_pool_capacities(listeners)
    monitor_task = asyncio.create_task(access_control.monitor_connections()) if access_control else None
    try:
        startup_lines = [await listener.open() for listener in listeners]
        # Garbage collection pauses all input handling, so exclude these long-lived objects from it.
        gc.freeze()
        hub.database_worker.set_clocks_running(True)
        ordered_lines = [lines[0] for lines in startup_lines] + [line for lines in startup_lines for line in lines[1:]]
        print(*dict.fromkeys(ordered_lines), sep="\n", flush=True)
        await stop_event.wait()
        log.info("stopping")
    finally:
        hub.database_worker.set_clocks_running(False)
        if monitor_task:
            monitor_task.cancel()
        await asyncio.gather(*(listener.close() for listener in listeners))


def _install_signal_handlers(stop_event: asyncio.Event, access_control: AccessControl | None) -> None:
    def reload_authorized_keys() -> None:
        log.info("reloading")
        if access_control:
            access_control.authorized_keys.request_reload()

    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGTERM, stop_event.set)
    loop.add_signal_handler(signal.SIGINT, stop_event.set)
    loop.add_signal_handler(signal.SIGHUP, reload_authorized_keys)


def _adjust_open_file_limit_and_pool_capacities(listeners: list[Listener]) -> None:
    """Increase the open file limit to the number of file descriptors that `listeners` need.

    If the hard limit is too low, reduce the capacities of the listeners' pending connection pools proportionally.
    """
    pools = [pool for listener in listeners for pool in listener.pending_pools]
    overhead_count = _BASE_FILE_COUNT + ACCEPT_FILE_COUNT * len(listeners)
    connection_count = sum(listener.max_file_count for listener in listeners) + sum(pool.capacity for pool in pools)
    required_count = overhead_count + connection_count
    if (allowed_count := _increase_open_file_limit(required_count)) < required_count:
        log.warning(
            "the limits on connections may need %d open files, but the system allows %d", required_count, allowed_count
        )
        for pool in pools:
            scaled_capacity = pool.capacity * (allowed_count - overhead_count) // connection_count
            pool.capacity = max(scaled_capacity, CONNECTIONS_PER_CLIENT)


def _increase_open_file_limit(required_count: int) -> int:
    """Increase the soft `RLIMIT_NOFILE` to `required_count`, or as far as the hard limit allows.

    Return the resulting limit on open files, capped at `required_count`.
    """
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft_limit == resource.RLIM_INFINITY or soft_limit >= required_count:
        return required_count
    new_limit = required_count if hard_limit == resource.RLIM_INFINITY else min(required_count, hard_limit)
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (new_limit, hard_limit))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
