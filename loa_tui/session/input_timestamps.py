"""Arrival timestamps of the input that a server has received from a player and has not handled yet."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

MAX_TIMEOUT_DEFERRAL_SECONDS = 60
"""The maximum time by which a player's unhandled input defers their loss on time, so a hung client can't stall a game.
"""


class PendingInput(NamedTuple):
    """The arrival time of the oldest input that one connection has received and not yet handled.

    `player_id` is 0 until the connection's player has been loaded. `fingerprint` identifies the connection's key, if it
    has one. `received_at` is a Unix timestamp.
    """

    player_id: int
    fingerprint: str | None
    received_at: float


@dataclass
class InputTimestamp:
    """The arrival time of one request or one packet of keystrokes.

    `index` is its sequence number in the connection, starting at 1. `received_at` is a Unix timestamp.
    """

    index: int
    received_at: float
    unread_size: int
    """The amount of the input that the front end has not read yet, in bytes, or in lines in plain mode."""


class InputTimestampQueue:
    """A thread-safe queue of the arrival times of one connection's unhandled input, oldest first.

    The callback `poll` runs before the queue is read, so that it can add timestamps sent by another process. The
    callback `on_acknowledged` receives the `index` argument of each `acknowledge_input` call that removes a timestamp.
    """

    def __init__(
        self, poll: Callable[[], object] = lambda: None, on_acknowledged: Callable[[int], object] = lambda index: None
    ) -> None:
        self._poll, self._on_acknowledged = poll, on_acknowledged
        self._timestamps: deque[InputTimestamp] = deque()
        self._last_index = 0
        self._lock = threading.Lock()

    def create_timestamp(self, size: int = 1) -> InputTimestamp:
        """Enqueue and return an `InputTimestamp` for input that has just arrived.

        `size` is the length of the input in bytes, or in lines in plain mode.
        """
        with self._lock:
            self._last_index += 1
            self._timestamps.append(timestamp := InputTimestamp(self._last_index, time.time(), size))
            return timestamp

    def add_timestamp(self, timestamp: InputTimestamp) -> None:
        """Enqueue `timestamp`, which another process created."""
        with self._lock:
            self._last_index = timestamp.index
            self._timestamps.append(timestamp)

    def find_oldest_arrival_time(self) -> float | None:
        """Return the Unix time at which the oldest unhandled input arrived, or None if the queue is empty.

        Input is handled in arrival order, so the oldest input is the one that is being handled.
        """
        self._poll()
        with self._lock:
            return self._timestamps[0].received_at if self._timestamps else None

    def find_unread_input_size(self) -> int | None:
        """Return the number of unread bytes (lines in plain mode) of the oldest input that is not completely read.

        Return None if all input has been read.
        """
        self._poll()
        with self._lock:
            return next((timestamp.unread_size for timestamp in self._timestamps if timestamp.unread_size), None)

    def mark_input_read(self, size: int) -> int:
        """Record that the front end has read `size` more bytes (lines in plain mode) of the oldest unread input.

        Return the sequence number of that input if it is now completely read, and otherwise 0.
        """
        self._poll()
        with self._lock:
            if not (timestamp := next((timestamp for timestamp in self._timestamps if timestamp.unread_size), None)):
                return 0
            timestamp.unread_size = max(timestamp.unread_size - size, 0)
            return 0 if timestamp.unread_size else timestamp.index

    def acknowledge_input(self, index: int) -> None:
        """Remove the timestamps up to and including `index`, because their input has been handled."""
        with self._lock:
            if not self._timestamps or self._timestamps[0].index > index:
                return
            while self._timestamps and self._timestamps[0].index <= index:
                self._timestamps.popleft()
        self._on_acknowledged(index)

    def acknowledge_all_input(self) -> None:
        """Remove every timestamp. Any unread input is then treated as arriving at the time when it is handled."""
        self._poll()
        self.acknowledge_input(self._last_index)
