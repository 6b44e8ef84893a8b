"""The `Backend` that user sessions use on a server, and the messages that it exchanges with the `Hub`.

The database is the source of truth, so most messages only tell the receiver to reread the database.
"""

import contextlib
import itertools
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from enum import StrEnum, auto
from typing import override

from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.server.limits import Limits
from loa_tui.server.network import compute_rate_limit_key
from loa_tui.session.backend import Backend, ChangeNotification, Topic
from loa_tui.storage.models import Player


class MessageType(StrEnum):
    """The type of a message between a user session's `Backend` and the server's `Hub` or SSH relay.

    Each message consists of a type and one value. Notifications of database changes use a `Topic` as their type
    instead.
    """

    # Backend to hub
    LOGIN = auto()
    """The value is the ID of the connection's player."""
    SHOW_GAME = auto()
    """The value is the ID of the displayed game, or 0 for none."""
    WATCH_GAME = auto()
    REQUEST_SEARCH_SLOT = auto()
    """Requests permission to run an engine search. The value is a request ID, also sent in `SLOT_GRANTED` and
    `RELEASE_SLOT`.
    """
    REQUEST_HINT_SLOT = auto()
    RELEASE_SLOT = auto()
    FAILED_WRITE = auto()
    """The value is a serialized game update that failed to commit."""
    DEVICE_LINKED = auto()
    """The device has been linked to a member, so its other connections must be closed."""
    PENDING_INPUT_QUERY = auto()
    """Asks whether a player has unhandled input. The value is the player's ID."""
    # Player process to SSH relay
    INPUT_HANDLED = auto()
    """Acknowledges terminal input. The value is the index of the last `INPUT_TIMESTAMP` whose input has been handled.
    """
    HEARTBEAT = auto()
    """Resets the idle timeout of a player who is waiting for a move."""
    LOGOUT = auto()
    """The session has ended. The value is 1 if all its writes were committed."""
    PID = auto()
    # SSH relay to player process
    INPUT_TIMESTAMP = auto()
    """The value is the JSON-encoded arrival timestamp of the next input on the process's terminal."""
    # Hub to backend
    PENDING_INPUT_REPLY = auto()
    """The reply to `PENDING_INPUT_QUERY`: 1 if there is unhandled input."""
    SLOT_GRANTED = auto()
    """The value is the ID of the request that may now search."""
    PRESENCE_RECORDED = auto()
    """The value is 1 while the database's list of connected players is up to date."""


type Message = tuple[MessageType | Topic, int | str]
_MESSAGE_TYPES: dict[str, MessageType | Topic] = {
    message_type.value: message_type for message_type in (*MessageType, *Topic)
}


def encode_message(message: Message) -> bytes:
    """Serialize `message` as one line for the IPC socket."""
    return "{} {}\n".format(*message).encode()


def decode_message(line: bytes) -> Message:
    """Return the message serialized in `line`. This is the inverse of `encode_message`."""
    message_type, value = line.decode().split(maxsplit=1)
    return _MESSAGE_TYPES[message_type], value if message_type in (
        MessageType.FAILED_WRITE,
        MessageType.INPUT_TIMESTAMP,
    ) else int(value)


_SEARCH_NICENESS = 10
# Several heartbeats per idle timeout leave a waiting player most of that timeout once the opponent moves.
_HEARTBEATS_PER_IDLE_TIMEOUT = 5
_MAX_HEARTBEAT_SECONDS = 30.0
_HUB_TIMEOUT_SECONDS = 1.0


class ServerBackend(Backend):
    """The `Backend` of one client connection to a server.

    It sends messages to the hub through the thread-safe callback `send_message`. The hub's messages are passed to
    `on_message`.
    """

    is_remote = True
    search_thread_count = 1
    # Shorter than the server's grace period between SIGTERM and SIGKILL.
    shutdown_timeout_seconds = 1.0

    def __init__(self, limits: Limits, send_message: Callable[[Message], object], address: str) -> None:
        self.address, self.rate_limit_key = address, compute_rate_limit_key(address)
        self.heartbeat_seconds = min(limits.idle_seconds / _HEARTBEATS_PER_IDLE_TIMEOUT, _MAX_HEARTBEAT_SECONDS)
        self.max_search_seconds, self.claim_seconds = limits.think_seconds, limits.claim_seconds
        self.first_move_seconds, self.max_open_tournaments = limits.first_move_seconds, limits.tournaments
        self._send_message = send_message
        self._is_presence_recorded = True
        self._request_ids = itertools.count(1)
        self._slot_events: dict[int, threading.Event] = {}
        self._pending_input_replies: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._subscriber: Callable[[ChangeNotification], object] = lambda notification: None

    def on_message(self, message: Message) -> None:
        message_type, value = message[0], int(message[1])
        if isinstance(message_type, Topic):
            with contextlib.suppress(RuntimeError):  # The front end has ended.
                self._subscriber(ChangeNotification(message_type, value))
        elif message_type is MessageType.PRESENCE_RECORDED:
            self._is_presence_recorded = bool(value)
        elif message_type is MessageType.PENDING_INPUT_REPLY:
            self._pending_input_replies.put(bool(value))
        elif slot_event := self._slot_events.get(value):
            slot_event.set()

    @override
    def on_login(self, player: Player) -> None:
        self._send_message((MessageType.LOGIN, player.id))

    @override
    def notify_device_linked(self) -> None:
        self._send_message((MessageType.DEVICE_LINKED, 1))

    @override
    def send_heartbeat(self) -> None:
        self._send_message((MessageType.HEARTBEAT, 1))

    @override
    def is_connection_state_stored(self) -> bool:
        return self._is_presence_recorded

    @override
    def has_pending_input(self, player_id: int) -> bool:
        replies = self._pending_input_replies = queue.SimpleQueue()  # Drops late replies to earlier queries.
        self._send_message((MessageType.PENDING_INPUT_QUERY, player_id))
        try:
            return replies.get(timeout=_HUB_TIMEOUT_SECONDS)
        except queue.Empty:
            return True

    @override
    def forward_failed_write(self, update_json: str) -> None:
        self._send_message((MessageType.FAILED_WRITE, update_json))

    @override
    def on_logout(self, all_saved: bool) -> None:
        self._send_message((MessageType.LOGOUT, int(all_saved)))

    @override
    def set_viewed_game(self, game_id: int, is_spectator: bool = False) -> None:
        self._send_message((MessageType.WATCH_GAME if is_spectator else MessageType.SHOW_GAME, game_id))

    @override
    def publish_change(self, notification: ChangeNotification) -> None:
        self._send_message(notification)

    @override
    def subscribe_to_changes(self, callback: Callable[[ChangeNotification], object]) -> None:
        self._subscriber = callback

    @override
    def acquire_search_slot(self, search_limits: SearchLimits, is_quick: bool = False) -> AbstractContextManager[None]:
        return self._acquire_search_slot_from_hub(MessageType.REQUEST_SEARCH_SLOT, search_limits, is_quick)

    @override
    def acquire_hint_slot(self, search_limits: SearchLimits) -> AbstractContextManager[None]:
        return self._acquire_search_slot_from_hub(MessageType.REQUEST_HINT_SLOT, search_limits, is_quick=False)

    @contextlib.contextmanager
    def _acquire_search_slot_from_hub(
        self, request_type: MessageType, search_limits: SearchLimits, is_quick: bool
    ) -> Iterator[None]:
        """Send the hub a `request_type` request for permission to run an engine search, and block until the hub grants
        it.

        The permission is released when the context manager exits. Cancelling `search_limits` ends the wait. `is_quick`
        marks a search of about 1 ms, which needs no permission if the engine kernel is compiled.
        """
        if sys.platform == "linux" and threading.current_thread() is not threading.main_thread():
            # Linux priorities are per thread, so input handling keeps priority over every search.
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _SEARCH_NICENESS)
        if is_quick and COMPILED:
            yield  # A 1 ms search bypasses the queue of multi-second ones.
            return
        request_id = next(self._request_ids)
        slot_event = self._slot_events[request_id] = threading.Event()
        self._send_message((request_type, request_id))
        try:
            while not (slot_event.wait(0.05) or search_limits.cancelled):
                pass
            yield
        finally:
            del self._slot_events[request_id]
            self._send_message((MessageType.RELEASE_SLOT, request_id))
