"""Server-side enforcement of clocks and move timeouts.

Game clocks run only while the server keeps renewing a lease in the database. See `storage/server_clock.py`.
"""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from loa_tui.rules.time_control import MAX_MINUTES
from loa_tui.session.backend import ChangeNotification
from loa_tui.storage import Store, StoredGame, StoreError
from loa_tui.storage.club_models import DisconnectCommand
from loa_tui.storage.game_deadlines import RECONNECT_GRACE_SECONDS, DeferPredicate, never_defer_timeout
from loa_tui.tournament.runner import TournamentRunner

_logger = logging.getLogger("loa")
# Grace period added to the first-move timeout that is displayed to players.
_GRACE_SECONDS = 1.0
_MAX_STALL_WARNING_SECONDS = 60


class _Lease(NamedTuple):
    """The duration and renewal interval of the clock lease.

    The lease is an expiry time in the database, and game clocks run only until that time. They stop if the server does
    not renew the lease for `duration_seconds`. If the server is unresponsive for a shorter time, they keep running.
    """

    duration_seconds: float
    renewal_interval_seconds: float


_BUSY_LEASE = _Lease(1.0, 0.3)
# With nobody online and no timeout imminent, a longer lease reduces disk writes.
_IDLE_LEASE = _Lease(10.0, 5.0)


class MoveTimeouts(NamedTuple):
    """Move time limits, in seconds.

    `first_move_seconds` applies to each player's first move. `stall_seconds` applies to each move in a game without a
    clock.
    """

    first_move_seconds: float = 60
    stall_seconds: float = 900


class ClockMonitor:
    """A periodic task that keeps game clocks running, enforces move timeouts, and advances tournaments.

    `on_event` receives each game that timed out, each tournament notification, and an empty `DisconnectCommand`
    whenever clients must reload the lobby. `should_defer(player_id, deadline)` returns True to postpone a player's
    timeout, for example while their move is being saved. No other class ends a game between two users by timeout.
    """

    def __init__(
        self,
        store: Store,
        move_timeouts: MoveTimeouts,
        on_event: Callable[[StoredGame | DisconnectCommand | ChangeNotification], object],
        should_defer: DeferPredicate = never_defer_timeout,
    ) -> None:
        self._store, self._move_timeouts, self._on_event, self._should_defer = (
            store,
            move_timeouts,
            on_event,
            should_defer,
        )
        self._tournament_runner = TournamentRunner(store, on_event)
        self._is_running = False
        self._lease, self._renewed_at = _BUSY_LEASE, time.monotonic()
        self._outage_error: StoreError | None = None
        """The error that stopped the clocks, set once clients have been notified of the outage."""

    def start(self) -> None:
        """Start the game clocks. Call this method when the server begins to accept connections."""
        self._store.timeouts.recover_clocks_after_restart(_BUSY_LEASE.duration_seconds)
        self._tournament_runner.reconnect_deadline = self._store.server_clock.get_time() + RECONNECT_GRACE_SECONDS
        self._is_running, self._renewed_at = True, time.monotonic()

    def stop(self) -> None:
        """Stop the game clocks if they are running. Call this method when the server stops accepting input."""
        if self._is_running:
            self._is_running = False
            self._store.server_clock.renew_lease(_BUSY_LEASE.duration_seconds)
            self._store.server_clock.end_lease()

    def run_tick(self) -> None:
        """Renew the lease that allows game clocks to run, enforce timeouts, and advance tournaments.

        Call this method several times a second.
        """
        if not self._is_running:
            return
        timeouts = self._store.timeouts
        lease = (
            _BUSY_LEASE
            if self._store.lobby.has_connections() or timeouts.has_deadline_within(60 * MAX_MINUTES)
            else _IDLE_LEASE
        )
        renewal_time = self._renewed_at + min(lease.renewal_interval_seconds, self._lease.renewal_interval_seconds)
        if time.monotonic() >= renewal_time or self._store.server_clock.compute_outage_seconds() is not None:
            self._renew_lease(lease)
            self._enforce_move_timeouts()
            if self._store.lobby.delete_expired_challenges():
                self._on_event(DisconnectCommand())
        for stored_game in timeouts.finish_timed_out_games(self._should_defer):
            _logger.info("game %d was lost on time", stored_game.id)
            self._on_event(stored_game)
        if not self._store.server_clock.is_paused:
            self._tournament_runner.run_tick()

    def on_store_error(self, error: StoreError) -> None:
        """Handle the database write failure `error` by logging an outage and telling clients to reload the lobby.

        Each outage is reported once, and only after the last successful write of the clock lease is older than the
        lease's `duration_seconds`.
        """
        if not self._outage_error and time.monotonic() > self._renewed_at + self._lease.duration_seconds:
            self._outage_error = error
            _logger.error("fault: %s; no time counts until that is mended", error.message_with_path)
            self._on_event(DisconnectCommand())

    def _renew_lease(self, lease: _Lease) -> None:
        outage_seconds = self._store.server_clock.renew_lease(lease.duration_seconds)
        self._lease, self._renewed_at = lease, time.monotonic()
        if outage_seconds or self._outage_error:
            # Repeat the cause, because a full disk may have prevented the first log entry.
            cause = self._outage_error or "the server was frozen or overloaded, or the system's clock was set"
            _logger.warning("the clocks run again, after standing for %.1f seconds: %s", abs(outage_seconds), cause)
            self._outage_error = None
            self._on_event(DisconnectCommand())

    def _enforce_move_timeouts(self) -> None:
        timeouts, (first_move_seconds, stall_seconds) = self._store.timeouts, self._move_timeouts
        if timeouts.resume_reconnected_games():
            self._on_event(DisconnectCommand())
        for stored_game in timeouts.abort_unstarted_games(first_move_seconds + _GRACE_SECONDS, self._should_defer):
            _logger.info(
                "game %d was %s, for want of a first move",
                stored_game.id,
                "forfeited" if stored_game.tournament_ref else "aborted",
            )
            self._on_event(stored_game)
        if timeouts.warn_players_near_move_timeout(stall_seconds, min(stall_seconds / 2, _MAX_STALL_WARNING_SECONDS)):
            self._on_event(DisconnectCommand())
