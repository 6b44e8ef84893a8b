"""A server's configurable limits (see docs/hosting.md), and the connection and rate limiters that enforce them."""

import os
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

from loa_tui.rules import LoaError
from loa_tui.text import join_words, quote_input


@dataclass(frozen=True)
class Limits:
    connections: int = 128
    per_address: int = 8
    login_seconds: int = 30
    prompt_seconds: int = 300
    idle_seconds: int = 1800
    columns: int = 300
    rows: int = 100
    keys_a_second: int = 200
    paste_bytes: int = 32_768
    unread_bytes: int = 1_048_576
    searches: int = max((os.process_cpu_count() or 1) - 1, 1)
    think_seconds: int = 2
    claim_seconds: int = 120
    first_move_seconds: int = 60
    stall_seconds: int = 900
    tournaments: int = 2
    browsers: int = 2000
    browsers_per_address: int = 100
    requests_a_second: int = 400
    wishes_a_second: int = 20
    wish_bytes: int = 2048
    searches_per_address: int = 32
    new_players_an_hour: int = 200

    def apply_overrides(self, overrides: Sequence[str]) -> Limits:
        """Return a copy of these limits with `overrides` applied. Each override is a string such as "per-address=20".

        Raise `LoaError` if a name is unknown, or a value is not a positive integer of at most 9 digits.
        """
        names, limits = [name.replace("_", "-") for name in asdict(self)], self
        for name, _, value in (override.partition("=") for override in overrides):
            if name not in names:
                raise LoaError(f"there is no limit {quote_input(name)}; there are {join_words(names)}")
            if not (value.isdecimal() and len(value) < 10 and int(value)):
                raise LoaError(f"the limit {name} needs a whole number above 0, not {quote_input(value)}")
            limits = replace(limits, **{name.replace("-", "_"): int(value)})
        return limits


class ConnectionLimiter:
    """A limit on one listener's player connections: `max_count` in total, and `max_per_address` per IP address.

    `slots` maps the ID of each counted connection to its address.
    """

    def __init__(self, max_count: int, max_per_address: int) -> None:
        self._max_count, self._max_per_address = max_count, max_per_address
        self.slots: dict[int, str] = {}

    def acquire_slot(self, connection_id: int, address: str) -> str:
        """Register the connection `connection_id` from the IP address `address`, and return "".

        If the total limit or the per-address limit has been reached, register nothing and return an error message.
        """
        if len(self.slots) >= self._max_count:
            return "Sorry, the server is full. Please try again in a while."
        if list(self.slots.values()).count(address) >= self._max_per_address:
            return f"Sorry, one address may have only {self._max_per_address} connections. Please close one first."
        self.slots[connection_id] = address
        return ""


BURST_SECONDS = 5
"""The capacity of each rate limiter's token bucket, as a number of seconds of refill at the permitted rate."""


class RateLimiter:
    """A token bucket per key, with capacity `burst_size`, that refills at `events_per_second`."""

    def __init__(self, events_per_second: float, burst_size: float) -> None:
        self._interval_seconds, self._burst_seconds = 1 / events_per_second, burst_size / events_per_second
        self._refill_times: dict[str, float] = {}
        """The monotonic time at which each key's bucket is full again."""

    def consume_tokens(self, key: str = "", cost: int = 1) -> bool:
        """Take `cost` tokens from the bucket for `key` and return True, or return False if it has too few."""
        now = time.monotonic()
        refill_seconds = max(self._refill_times.get(key, now) - now, 0) + cost * self._interval_seconds
        if refill_seconds > self._burst_seconds + self._interval_seconds / 2:
            return False
        self._refill_times[key] = now + refill_seconds
        return True

    def prune_idle_keys(self) -> None:
        """Delete the keys whose token buckets have refilled completely, to free their memory."""
        now = time.monotonic()
        self._refill_times = {key: refill_time for key, refill_time in self._refill_times.items() if refill_time > now}


CONNECTIONS_PER_CLIENT = 7
"""The maximum number of TCP connections that one browser needs: six for static files, and one for its WebSocket."""


class _PoolEntry(NamedTuple):
    address: str
    evict: Callable[[], object]


class PendingConnectionPool:
    """A bounded set of unauthenticated connections: at most `capacity` in total, and `max_per_address` per IP address.

    A new connection is never rejected, because idle unauthenticated clients could then prevent members from logging in.
    Instead, a full pool evicts the oldest connection from the address that has the most connections. If no address has
    more than `CONNECTIONS_PER_CLIENT` connections, the pool evicts its oldest connection.
    """

    def __init__(self, capacity: int, max_per_address: int) -> None:
        self.capacity = capacity
        self._max_per_address = max_per_address
        self._entries: dict[Hashable, _PoolEntry] = {}
        self._address_counts: Counter[str] = Counter()

    def add(self, connection: Hashable, address: str, evict: Callable[[], object], is_proxy: bool = False) -> None:
        """Add `connection` from the IP address `address`, evicting an older connection if a limit is reached.

        `evict` is the callback that closes `connection` if it is evicted later. If `is_proxy` is true, the per-address
        limit does not apply.
        """
        if self._address_counts[address] >= self._max_per_address and not is_proxy:
            self._evict_oldest_connection(address)
        elif len(self._entries) >= self.capacity:
            [(busiest_address, count)] = self._address_counts.most_common(1)
            self._evict_oldest_connection(busiest_address if count > CONNECTIONS_PER_CLIENT else None)
        self._entries[connection] = _PoolEntry(address, evict)
        self._address_counts[address] += 1

    def discard(self, connection: Hashable) -> None:
        """Remove `connection`, if it is present, without closing it."""
        if entry := self._entries.pop(connection, None):
            self._address_counts[entry.address] -= 1
            if not self._address_counts[entry.address]:
                del self._address_counts[entry.address]

    def _evict_oldest_connection(self, address: str | None) -> None:
        connection, entry = next(item for item in self._entries.items() if address in (None, item[1].address))
        self.discard(connection)
        entry.evict()
