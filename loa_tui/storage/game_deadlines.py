"""Timeouts in live games: loss on time, missed first moves, stalling, and clock recovery after a restart."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from loa_tui.rules import Outcome, Termination
from loa_tui.rules.time_control import SECONDS_PER_DAY
from loa_tui.storage.database import Database
from loa_tui.storage.errors import CorruptGameError
from loa_tui.storage.game_rows import IS_CORRESPONDENCE_SQL, PLY_COUNT_SQL
from loa_tui.storage.games import GameRepository
from loa_tui.storage.models import StoredGame
from loa_tui.storage.server_clock import (
    GAMES_WITH_DEADLINE_SQL,
    GAMES_WITHOUT_DEADLINE_SQL,
    WAITING_THRESHOLD_SECONDS,
    ServerClock,
)
from loa_tui.storage.tournaments import PairingRepository

RECONNECT_GRACE_SECONDS = 60
"""The maximum seconds for which a real-time game's clocks stay suspended after a server restart, until its players
reconnect.
"""
_SELECT_WITH_DEADLINE = "SELECT id FROM {} WHERE {}".format(*GAMES_WITH_DEADLINE_SQL)
_SELECT_WITHOUT_DEADLINE = "SELECT id FROM {} WHERE {}".format(*GAMES_WITHOUT_DEADLINE_SQL)
_CONNECTED_PLAYERS = "(SELECT player FROM connections)"
type DeferPredicate = Callable[[int | None, float], bool]
"""A function that takes the ID of the player to move and their deadline, and returns whether to defer their timeout."""


def never_defer_timeout(player_id: int | None, deadline: float) -> bool:
    return False


def _get_player_to_move_id(stored_game: StoredGame) -> int | None:
    return stored_game.game.players[stored_game.game.history.position.turn].player


class TimeoutRepository:
    """The repository that handles timeouts in games between two users. Its methods write nothing unless a timeout has
    expired.
    """

    def __init__(self, database: Database, games: GameRepository) -> None:
        self._database = database
        self._games = games
        self._clock = ServerClock(database)

    def _run_callback_for_due_games[CallbackResult](
        self, due_sql: str, callback: Callable[[int, float], CallbackResult | None]
    ) -> list[CallbackResult]:
        """Call `callback(game_id, now)` for each game ID that the query `due_sql` selects, all in one transaction.

        Return the truthy results of `callback`. Both `now` and the `:now` parameter of `due_sql` are the server clock's
        time.
        """
        if not self._database.fetch_one(due_sql, {"now": self._clock.get_time()}):
            return []
        # Query again under the lock, so that a move committed in the meantime counts.
        with self._database.begin_transaction():
            now = self._clock.get_time()
            results = [callback(game_id, now) for (game_id,) in self._database.fetch_all(due_sql, {"now": now})]
        return [result for result in results if result]

    def _find_game_unless_corrupt(self, game_id: int) -> StoredGame | None:
        with suppress(CorruptGameError):
            return self._games.find_by_id(game_id)
        return None

    def finish_timed_out_games(self, should_defer: DeferPredicate = never_defer_timeout) -> list[StoredGame]:
        """End each game whose player to move has run out of time, and return the ended games.

        A game is skipped if `should_defer(player_id, deadline)` returns True for its player to move. That call is made
        while the write lock is held.
        """
        return self._run_callback_for_due_games(
            f"{_SELECT_WITH_DEADLINE} AND deadline <= :now", partial(self._finish_timed_out_game, should_defer)
        )

    def _finish_timed_out_game(self, should_defer: DeferPredicate, game_id: int, now: float) -> StoredGame | None:
        stored_game = self._find_game_unless_corrupt(game_id)
        deadline = stored_game.game.deadline if stored_game else None
        if not stored_game or deadline is None or deadline > now:
            self._database.execute("UPDATE games SET deadline = ? WHERE id = ?", [deadline, game_id])
            return None
        if should_defer(_get_player_to_move_id(stored_game), deadline):
            return None
        game = stored_game.game.with_clocks_at(now)
        return self._games.save_game(
            stored_game, replace(game, declared_outcome=Outcome(game.history.position.turn.opponent, Termination.TIME))
        )

    def abort_unstarted_games(
        self, timeout_seconds: float, should_defer: DeferPredicate = never_defer_timeout
    ) -> list[StoredGame]:
        """Abort each timed game in which a player has not made their first move in time, and return those games.

        The limit is `timeout_seconds`, or the days per move in a correspondence game. A tournament game is forfeited
        instead of aborted. A game is skipped if `should_defer(player_id, deadline)` returns True for its player to
        move.
        """
        timeout_sql = f"""CASE WHEN {IS_CORRESPONDENCE_SQL} THEN CAST(clock AS INTEGER) * {SECONDS_PER_DAY}
            ELSE {timeout_seconds:f} END"""
        due_sql = f"{_SELECT_WITHOUT_DEADLINE} AND clock NOT NULL AND turn_began + {timeout_sql} <= :now"
        return self._run_callback_for_due_games(
            due_sql, partial(self._abort_unstarted_game, timeout_seconds, should_defer)
        )

    def _abort_unstarted_game(
        self, timeout_seconds: float, should_defer: DeferPredicate, game_id: int, now: float
    ) -> StoredGame | None:
        stored_game = self._find_game_unless_corrupt(game_id)
        if not stored_game or stored_game.game.both_players_have_moved:
            # The row is corrupt. Exclude it from the query until its next move.
            self._database.execute("UPDATE games SET turn_began = NULL WHERE id = ?", [game_id])
            return None
        allowed_seconds = (
            stored_game.game.time_control.seconds
            if stored_game.game.time_control and stored_game.game.is_correspondence
            else timeout_seconds
        )
        if should_defer(
            _get_player_to_move_id(stored_game), (stored_game.game.clock_updated_at or 0) + allowed_seconds
        ):
            return None
        if stored_game.tournament_ref:
            waiting_side = stored_game.game.history.position.turn.opponent
            was_present = PairingRepository(self._database).has_connected_since_pairing(
                stored_game.game.players[waiting_side].player, game_id
            )
            self._games.forfeit_game(
                stored_game, waiting_side if was_present or stored_game.game.history.moves else None
            )
        else:
            self._games.abort_game(stored_game, _get_player_to_move_id(stored_game), is_timeout=True)
        return stored_game

    def warn_players_near_move_timeout(self, timeout_seconds: float, warning_seconds: float) -> list[int]:
        """Record an inactivity warning in each untimed game whose player to move is connected but close to the move
        timeout.

        A game is warned once the current turn has lasted `timeout_seconds - warning_seconds`. The opponent may claim
        the win `warning_seconds` after the warning. Return the IDs of the newly warned games.
        """

        def set_win_claim_start_time(game_id: int, now: float) -> int:
            self._database.execute("UPDATE games SET claim_from = ? WHERE id = ?", [now + warning_seconds, game_id])
            return game_id

        mover_sql = f"CASE WHEN {PLY_COUNT_SQL} % 2 THEN white_player ELSE black_player END"
        is_late_sql = f"claim_from IS NULL AND turn_began <= :now - {timeout_seconds - warning_seconds:f}"
        due_sql = f"""{_SELECT_WITHOUT_DEADLINE} AND clock IS NULL AND {is_late_sql}
            AND {PLY_COUNT_SQL} >= 2 AND {mover_sql} IN {_CONNECTED_PLAYERS}"""
        return self._run_callback_for_due_games(due_sql, set_win_claim_start_time)

    def compute_seconds_since_win_claimable(self, game_id: int) -> float:
        """Return the seconds since the move timeout expired in the untimed game `game_id`.

        After that timeout, the opponent of the player to move can claim the win. Return 0 if the player to move has not
        been warned, or if the timeout has not expired.
        """
        row = self._database.fetch_one("SELECT CAST(claim_from AS REAL) FROM games WHERE id = ?", [game_id])
        return max(self._clock.get_time() - row[0], 0) if row and row[0] else 0

    def postpone_turn_start(self, stored_game: StoredGame, seconds: float) -> None:
        """Delay the start time and the deadline of the current turn in `stored_game` by `seconds`.

        Do nothing if the game's database row has changed since `stored_game` was read.
        """
        sql = """UPDATE games SET turn_began = turn_began + :seconds, deadline = deadline + :seconds,
            revision = revision + 1 WHERE id = :id AND revision = :revision"""
        self._database.execute(sql, {"seconds": seconds, "id": stored_game.id, "revision": stored_game.revision})

    def has_deadline_within(self, seconds: float) -> bool:
        """Return whether any game has a clock deadline at most `seconds` after the server clock's current time."""
        return bool(
            self._database.fetch_one(f"{_SELECT_WITH_DEADLINE} AND deadline <= ?", [self._clock.get_time() + seconds])
        )

    def recover_clocks_after_restart(self, lease_seconds: float | None = None) -> None:
        """Resume the server clock after a server restart, and suspend the clocks of timed, non-correspondence games.

        The server clock gets a lease of `lease_seconds`, which never expires if `lease_seconds` is None. A game's clock
        resumes when its players reconnect, or after `RECONNECT_GRACE_SECONDS`.
        """
        with self._database.begin_transaction():
            self._clock.end_lease()
            self._clock.renew_lease(lease_seconds)
            real_time_condition = f"AND clock NOT NULL AND NOT {IS_CORRESPONDENCE_SQL} AND :now"
            due_sql = f"""{_SELECT_WITH_DEADLINE} {real_time_condition}
                UNION ALL {_SELECT_WITHOUT_DEADLINE} {real_time_condition}"""
            self._run_callback_for_due_games(due_sql, self._suspend_clock_for_reconnect)

    def _suspend_clock_for_reconnect(self, game_id: int, now: float) -> None:
        if stored_game := self._find_game_unless_corrupt(game_id):
            game = replace(stored_game.game.with_clocks_at(now), clock_updated_at=now + RECONNECT_GRACE_SECONDS)
            sql = """UPDATE games SET black_time = ?, white_time = ?, turn_began = ?, deadline = ?,
                revision = revision + 1 WHERE id = ?"""
            self._database.execute(
                sql, [*(game.time_left or (None, None)), game.clock_updated_at, game.deadline, game_id]
            )

    def suspend_clock_until(self, game_id: int, timestamp: float) -> None:
        """Suspend the clock of the new game `game_id` until `timestamp`, or until both of its players are connected."""
        self._database.execute("UPDATE games SET turn_began = max(turn_began, ?) WHERE id = ?", [timestamp, game_id])

    def resume_reconnected_games(self) -> list[int]:
        """Start the suspended clocks of games whose players are both connected, and return those games' IDs."""

        def resume_clock(game_id: int, now: float) -> int:
            sql = """UPDATE games SET deadline = deadline - (turn_began - :now), turn_began = :now,
                revision = revision + 1 WHERE id = :number"""
            self._database.execute(sql, {"now": now, "number": game_id})
            return game_id

        due_sql = f"""SELECT id FROM games INDEXED BY open_by_black
            WHERE result IS NULL AND black_player IN {_CONNECTED_PLAYERS}
            AND turn_began > :now + {WAITING_THRESHOLD_SECONDS} AND +white_player IN {_CONNECTED_PLAYERS}"""
        return self._run_callback_for_due_games(due_sql, resume_clock)
