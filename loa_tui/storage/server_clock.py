"""The clock that times all games between two users, and that stops during a server outage.

The server periodically renews a lease in the database. If the lease expires, the clock reports the time of the last
renewal. The next renewal postpones all game deadlines by the duration of the outage.
"""

import time
from collections.abc import Sequence
from typing import Any

from loa_tui.rules import History
from loa_tui.storage.club_models import ClockPauseReason, TurnTiming
from loa_tui.storage.database import Database

GAMES_WITH_DEADLINE_SQL = "games INDEXED BY by_deadline", "deadline NOT NULL"
"""The table and SQL condition that select the games whose clocks have started."""
GAMES_WITHOUT_DEADLINE_SQL = (
    "games INDEXED BY without_deadline",
    "result IS NULL AND deadline IS NULL AND turn_began NOT NULL",
)
"""The table and SQL condition that select unfinished games between two users that are untimed or await a first move."""
WAITING_THRESHOLD_SECONDS = 1.5
"""The minimum seconds by which a turn's start time must be in the future for the game's clock to count as suspended.

A clock is suspended while a player reconnects after a server restart. A smaller offset can result from a normal
`renew_lease` call.
"""
_STATE_COLUMNS = "CAST(last_up AS REAL), CAST(runs_until AS REAL), CAST(paused_at AS REAL)"


def _compute_lease_time_and_pause_reason(
    renewed_at: float, lease_expires_at: float | None
) -> tuple[float, ClockPauseReason | None]:
    now = time.time()
    # `lease_expires_at` is None if no server has ever run. A system clock that is set back counts as an outage.
    if lease_expires_at is None or renewed_at <= now < lease_expires_at:
        return now, None
    return renewed_at, ClockPauseReason.OUTAGE


def _compute_clock_time_and_pause_reason(state: Sequence[Any]) -> tuple[float, ClockPauseReason | None]:
    renewed_at, lease_expires_at, paused_at = state
    return (
        _compute_lease_time_and_pause_reason(renewed_at, lease_expires_at)
        if paused_at is None
        else (paused_at, ClockPauseReason.PAUSED)
    )


class ServerClock:
    """The Unix-time clock that times all games between two users. It runs only while the server keeps calling
    `renew_lease`.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def _fetch_clock_state(self) -> Sequence[Any]:
        return self._database.fetch_one(f"SELECT {_STATE_COLUMNS} FROM server") or (0.0, None, None)

    def get_time(self) -> float:
        """Return the current Unix time if the clock is running, and otherwise the Unix time at which it stopped."""
        return _compute_clock_time_and_pause_reason(self._fetch_clock_state())[0]

    @property
    def is_paused(self) -> bool:
        """Whether the admin has paused the clock."""
        return self._fetch_clock_state()[2] is not None

    def compute_outage_seconds(self) -> float | None:
        """Return the seconds since the last `renew_lease` call if the lease has expired, or None otherwise."""
        renewed_at, lease_expires_at, _ = self._fetch_clock_state()
        return (
            max(time.time() - renewed_at, 0)
            if _compute_lease_time_and_pause_reason(renewed_at, lease_expires_at)[1]
            else None
        )

    def get_turn_timing(self, game_id: int, history: History, stopped_at: float | None = None) -> TurnTiming | None:
        """Return the timing of the current turn in the game `game_id`, or None if the stored moves differ from
        `history`.

        Time after the Unix timestamp `stopped_at` is not counted as used. The turn's start time and the clock's state
        are read in one query, because `renew_lease` in another process can change both in one transaction.
        """
        sql = f"""SELECT {_STATE_COLUMNS}, CAST(turn_began AS REAL), CAST(claim_from AS REAL), moves = ?
            FROM games, server WHERE games.id = ?"""
        if not (row := self._database.fetch_one(sql, [" ".join(map(str, history.moves)), game_id])):
            return None
        *state, turn_started_at, claimable_at, has_same_moves = row
        now, pause_reason = _compute_clock_time_and_pause_reason(state)
        if turn_started_at is None or not has_same_moves:
            return TurnTiming(pause_reason=pause_reason) if pause_reason else None
        if turn_started_at > now + WAITING_THRESHOLD_SECONDS:
            pause_reason = pause_reason or ClockPauseReason.RESTART
        used_seconds = max(min(now, stopped_at or now) - turn_started_at, 0)
        return TurnTiming(used_seconds, pause_reason, None if claimable_at is None else max(claimable_at - now, 0))

    def renew_lease(self, lease_seconds: float | None) -> float:
        """Keep the clock running for the next `lease_seconds`, or indefinitely if `lease_seconds` is None.

        If the previous lease has expired, postpone all deadlines by the time for which the clock was stopped. Return
        that time in seconds, or 0 if the lease had not expired.
        """
        with self._database.begin_transaction():
            renewed_at, lease_expires_at, paused_at = self._fetch_clock_state()
            clock_time, pause_reason = _compute_lease_time_and_pause_reason(renewed_at, lease_expires_at)
            now = time.time() if pause_reason else clock_time
            if pause_reason and paused_at is None:
                self._postpone_game_and_tournament_deadlines(now - clock_time, now)
            self._database.execute(
                "UPDATE server SET last_up = ?, runs_until = ?", [now, lease_seconds and now + lease_seconds]
            )
            return now - clock_time

    def end_lease(self) -> None:
        """Expire the server's lease, so that the clock stops at the time of the last `renew_lease` call."""
        # With an indefinite lease, a turn may have started after the last renewal.
        latest_turn_sql = "(SELECT coalesce(max(turn_began), 0) FROM games WHERE result IS NULL AND turn_began <= :now)"
        with self._database.begin_transaction():
            sql = f"UPDATE server SET last_up = max(last_up, {latest_turn_sql}) WHERE runs_until IS NULL"
            self._database.execute(sql, {"now": time.time()})
            self._database.execute("UPDATE server SET runs_until = last_up")

    def pause(self) -> None:
        """Stop the clock until `resume` is called, whether or not a server is running."""
        with self._database.begin_transaction():
            self._database.execute("UPDATE server SET paused_at = ?", [self.get_time()])

    def resume(self) -> None:
        """Restart the paused clock, and shift all deadlines by the length of the pause."""
        with self._database.begin_transaction():
            paused_at = self.get_time()
            self._database.execute("UPDATE server SET paused_at = NULL")
            self._postpone_game_and_tournament_deadlines((now := self.get_time()) - paused_at, now)

    def _postpone_game_and_tournament_deadlines(self, seconds: float, now: float) -> None:
        for table, condition in (GAMES_WITH_DEADLINE_SQL, GAMES_WITHOUT_DEADLINE_SQL):
            sql = f"""UPDATE {table} SET turn_began = turn_began + :seconds, deadline = deadline + :seconds,
                claim_from = claim_from + :seconds, revision = revision + 1 WHERE {condition}"""
            self._database.execute(sql, {"seconds": seconds})
        self._database.execute(
            "UPDATE tournaments SET due = due + ?, revision = revision + 1 WHERE due NOT NULL", [seconds]
        )
        # Nobody could reconnect while the clock was stopped, so offline time counts from `now`.
        self._database.execute("UPDATE server SET started = ?", [now])
