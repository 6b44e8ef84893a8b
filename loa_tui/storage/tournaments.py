"""The repositories of tournaments, entrants and pairings.

A pairing's result is written in the transaction that ends its game, so it is never lost or counted twice.
"""

import sqlite3
import time
from collections.abc import Iterable
from contextlib import suppress

from loa_tui.rules import BLACK, VARIANTS, LoaError, Side, Termination
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import parse_server_time_control
from loa_tui.rules.tournament import (
    Entrant,
    EntrantStatus,
    Pairing,
    PairingResult,
    PairingSystem,
    Tournament,
    TournamentConfig,
    TournamentStatus,
)
from loa_tui.storage.database import Database, SqlParameters
from loa_tui.storage.game_rows import IS_CORRESPONDENCE_SQL
from loa_tui.storage.models import StoredGame
from loa_tui.storage.server_clock import ServerClock

_IS_OPEN = "stage IN ('waiting', 'running')"
_ENTRANT_STATUSES = ", ".join(f"'{status}'" for status in EntrantStatus)


class TournamentRepository:
    """The repository of tournaments and entrants. Methods that modify data must be called inside a transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add_tournament(self, config: TournamentConfig, creator_id: int | None) -> int:
        """Insert a tournament with `config`, created by `creator_id`, and return its ID."""
        variant, clock, casual = config.game_config
        sql = """INSERT INTO tournaments
            (name, system, game, clock, casual, rounds, twice, minutes, break_seconds, starts, maker)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
        format_values = [config.rounds, config.is_double_round_robin, config.minutes, config.break_seconds]
        return self._database.insert_row(
            sql,
            [config.name, config.system, variant.key, str(clock), casual, *format_values, config.starts_at, creator_id],
        )

    def get_by_id(self, tournament_id: int) -> Tournament:
        """Return the tournament with `tournament_id`. Raise `LoaError` if there is none."""
        if not (tournaments := self._fetch_tournaments("id = ?", [tournament_id])):
            raise LoaError(f"there is no tournament {tournament_id}")
        return tournaments[0]

    def list_open_tournaments(self) -> list[Tournament]:
        """Return the waiting and running tournaments, oldest first."""
        return self._fetch_tournaments(f"{_IS_OPEN} ORDER BY id")

    def list_ended_tournaments(self, max_count: int = -1) -> list[Tournament]:
        """Return up to `max_count` finished or cancelled tournaments, newest first, or all if `max_count` is -1."""
        return self._fetch_tournaments(f"NOT {_IS_OPEN} ORDER BY id DESC LIMIT ?", [max_count])

    def list_for_player(self, player_id: int, max_count: int) -> list[Tournament]:
        """Return up to `max_count` tournaments entered by `player_id`, newest first, with unfinished tournaments before
        ended ones.
        """
        condition = "id IN (SELECT tournament FROM entrants WHERE player = ?)"
        return self._fetch_tournaments(f"{condition} ORDER BY {_IS_OPEN} DESC, id DESC LIMIT ?", [player_id, max_count])

    def get_entrant_status_by_open_tournament(self, player_id: int) -> dict[Tournament, EntrantStatus]:
        """Return the entrant status of `player_id` in each unfinished tournament from which they have not withdrawn."""
        sql = f"""SELECT tournaments.*, attendance FROM entrants JOIN tournaments ON tournaments.id = tournament
            WHERE player = ? AND attendance IN ('in', 'paused') AND {_IS_OPEN}"""
        rows = self._database.fetch_all(sql, [player_id])
        return {tournament: EntrantStatus(row["attendance"]) for row in rows if (tournament := _parse_tournament(row))}

    def _fetch_tournaments(self, condition: str, parameters: SqlParameters = ()) -> list[Tournament]:
        return list(
            filter(
                None,
                map(
                    _parse_tournament,
                    self._database.fetch_all(f"SELECT * FROM tournaments WHERE {condition}", parameters),
                ),
            )
        )

    def save_tournament_progress(self, tournament: Tournament) -> None:
        """Store the `stage`, `round`, `due` and `fixed_round_count` fields of `tournament`.

        The first call for a running `tournament` also records the current time as its `started_at`.
        """
        sql = """UPDATE tournaments SET stage = :stage, round = :round, due = :due,
            started_at = coalesce(started_at, CASE :stage WHEN 'running' THEN :now END),
            fixed_round_count = :fixed_round_count, revision = revision + 1 WHERE id = :id"""
        self._database.execute(sql, tournament._asdict() | {"now": time.time()})

    def list_entrants(self, tournament_id: int) -> list[Entrant]:
        """Return the entrants of `tournament_id`, by descending rating and then in order of entry."""
        sql = f"""SELECT player, CAST(name AS TEXT), CAST(rating AS INTEGER),
                CASE WHEN attendance IN ({_ENTRANT_STATUSES}) THEN attendance ELSE 'left' END, missed_round_by_leaving
            FROM entrants JOIN players ON players.id = player WHERE tournament = ? ORDER BY rating DESC, entrants.id"""
        return [
            Entrant(player_id, name, rating, EntrantStatus(status), bool(missed_round))
            for player_id, name, rating, status, missed_round in self._database.fetch_all(sql, [tournament_id])
        ]

    def add_entrant(self, tournament_id: int, player_id: int, rating: float) -> None:
        """Enter `player_id` in `tournament_id` with `rating`, or reactivate their paused or withdrawn entry."""
        sql = """INSERT INTO entrants (tournament, player, rating, attendance) VALUES (?, ?, ?, 'in')
            ON CONFLICT (tournament, player) DO UPDATE SET attendance = 'in', forfeits = 0"""
        self._execute_entrant_update(tournament_id, sql, [tournament_id, player_id, round(rating)])

    def withdraw_entrant(self, tournament: Tournament, player_id: int) -> None:
        """Withdraw `player_id` from `tournament`.

        If no round has been paired, the entrant's row is deleted. Otherwise it is marked as withdrawn.
        """
        statement = "UPDATE entrants SET attendance = 'left'" if tournament.round else "DELETE FROM entrants"
        self._execute_entrant_update(
            tournament.id, f"{statement} WHERE tournament = ? AND player = ?", [tournament.id, player_id]
        )

    def record_round_missed_by_withdrawn_entrants(self, tournament_id: int, round_number: int) -> None:
        """Set the `missed_round_by_leaving` flag of each player who has withdrawn from the tournament `tournament_id`.

        Players who have a bye in the round `round_number` are skipped. The flag is used to compute tie-break scores.
        """
        sql = """UPDATE entrants SET missed_round_by_leaving = 1 WHERE tournament = :id AND attendance = 'left'
            AND player NOT IN (
                SELECT black FROM pairings WHERE tournament = :id AND round = :round AND white IS NULL)"""
        self._execute_entrant_update(tournament_id, sql, {"id": tournament_id, "round": round_number})

    def resume_paused_entries(self, player_id: int, paused_after: float | None) -> None:
        """Reactivate `player_id` in each unfinished tournament in which their entrant status is `PAUSED`.

        If `paused_after` is not None, only tournaments in which the player forfeited a game after that Unix time are
        affected. If no tournament is affected, the database is not written to.
        """
        for tournament, status in self.get_entrant_status_by_open_tournament(player_id).items():
            if status is EntrantStatus.PAUSED and (
                paused_after is None or self._has_forfeited_after(tournament.id, player_id, paused_after)
            ):
                with self._database.begin_transaction():
                    sql = """UPDATE entrants SET attendance = 'in', forfeits = 0
                        WHERE tournament = ? AND player = ? AND attendance = 'paused'"""
                    self._execute_entrant_update(tournament.id, sql, [tournament.id, player_id])

    def _has_forfeited_after(self, tournament_id: int, player_id: int, timestamp: float) -> bool:
        sql = """SELECT 1 FROM pairings
            WHERE tournament = ? AND ? IN (black, white) AND forfeit AND game_id NOT NULL AND ended > ?"""
        return bool(self._database.fetch_one(sql, [tournament_id, player_id, timestamp]))

    def get_entrant_ids_disconnected_after(self, tournament_id: int, timestamp: float) -> set[int]:
        """Return the IDs of the entrants of `tournament_id` who closed a connection after the Unix time `timestamp`."""
        sql = "SELECT player FROM entrants JOIN players ON players.id = player WHERE tournament = ? AND last_seen > ?"
        return {player_id for (player_id,) in self._database.fetch_all(sql, [tournament_id, timestamp])}

    def _execute_entrant_update(self, tournament_id: int, sql: str, parameters: SqlParameters) -> None:
        self._database.execute(sql, parameters)
        self._database.execute("UPDATE tournaments SET revision = revision + 1 WHERE id = ?", [tournament_id])

    def get_ids_of_players_in_real_time_games(self) -> set[int]:
        """Return the IDs of the players who have an unfinished game against another user with a real-time (not
        correspondence) clock.
        """
        sql = f"""SELECT black_player, white_player FROM games INDEXED BY open_between_people
            WHERE result IS NULL AND black_player != white_player AND clock NOT NULL AND NOT {IS_CORRESPONDENCE_SQL}"""
        return {player_id for row in self._database.fetch_all(sql) for player_id in row}


def _parse_tournament(row: sqlite3.Row) -> Tournament | None:
    """Return the tournament in `row`, or None if `row` is corrupt."""
    with suppress(LoaError, ValueError, TypeError, KeyError, OverflowError):
        game_config = GameConfig(VARIANTS[row["game"]], parse_server_time_control(row["clock"]), bool(row["casual"]))
        rounds = row["rounds"] and int(row["rounds"])
        starts, due, started_at = (row[column] and float(row[column]) for column in ("starts", "due", "started_at"))
        format_values = rounds, bool(row["twice"]), float(row["minutes"]), float(row["break_seconds"])
        config = TournamentConfig(str(row["name"]), PairingSystem(row["system"]), game_config, *format_values, starts)
        progress = TournamentStatus(row["stage"]), int(row["round"]), due
        fixed_round_count = row["fixed_round_count"] and int(row["fixed_round_count"])
        return Tournament(
            row["id"], config, *progress, row["maker"], int(row["revision"]), fixed_round_count, started_at
        )
    return None


_RESULTS = ", ".join(f"'{result}'" for result in PairingResult)
_OVERRULED = f"""result IN ('{PairingResult.BLACK}', '{PairingResult.WHITE}', '{PairingResult.DRAW}')
    AND (result IS NOT own_result OR EXISTS (SELECT 1 FROM games WHERE games.id = game_id AND games.void))"""
# `forfeit` and `black_discs` survive an admin override, and apply only while `result` equals `own_result`.
_FORFEIT = f"result = '{PairingResult.NEITHER}' OR result = own_result AND forfeit != 0"
_BLACK_DISCS = "CASE WHEN result = own_result AND black_discs BETWEEN 0 AND 64 THEN black_discs END"
_FORFEITS_TO_PAUSE = f"CASE system WHEN '{PairingSystem.ARENA}' THEN 1 ELSE 2 END"


class PairingRepository:
    """The repository of pairings and their results. Methods that modify the database must be called inside a
    transaction.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def list_pairings_for_tournament(self, tournament_id: int) -> list[Pairing]:
        """Return the pairings of the tournament `tournament_id` in creation order.

        An invalid stored result is returned as `PairingResult.VOID`.
        """
        sql = f"""SELECT CAST(round AS INTEGER), black, white, game_id,
                CASE WHEN result IS NULL OR result IN ({_RESULTS}) THEN result ELSE '{PairingResult.VOID}' END,
                {_FORFEIT}, {_BLACK_DISCS}, CAST(ended AS REAL), {_OVERRULED}
            FROM pairings WHERE tournament = ? ORDER BY id"""
        return [
            pairing._replace(
                result=pairing.result and PairingResult(pairing.result),
                forfeit=bool(pairing.forfeit),
                overruled=bool(pairing.overruled),
            )
            for pairing in map(Pairing._make, self._database.fetch_all(sql, [tournament_id]))
        ]

    def get_result_overrides(self) -> dict[int, PairingResult]:
        """Return the results that the admin has overridden, by game ID."""
        rows = self._database.fetch_all(f"SELECT game_id, result FROM pairings WHERE {_OVERRULED}")
        return {game_id: PairingResult(result) for game_id, result in rows}

    def add_pairings(self, tournament_id: int, pairings: Iterable[Pairing]) -> None:
        """Insert `pairings` for the tournament `tournament_id`, and increment the tournament's revision."""
        for pairing in pairings:
            sql = """INSERT INTO pairings (tournament, round, black, white, game_id, result, own_result, forfeit, made)
                VALUES (:tournament, :round, :black, :white, :game, :result, :result, :forfeit, :made)"""
            self._database.execute(sql, pairing._asdict() | {"tournament": tournament_id, "made": time.time()})
        self._database.execute("UPDATE tournaments SET revision = revision + 1 WHERE id = ?", [tournament_id])

    def list_game_ids_without_result(self, tournament_id: int) -> list[int]:
        """Return the game IDs of the pairings in `tournament_id` that have no result."""
        sql = "SELECT game_id FROM pairings INDEXED BY open_pairings WHERE tournament = ? AND result IS NULL"
        return [game_id for (game_id,) in self._database.fetch_all(sql, [tournament_id])]

    def list_ended_game_ids_without_pairing_result(self, tournament_id: int) -> list[int]:
        """Return the game IDs of the pairings in `tournament_id` that have no result although their game is deleted or
        finished.
        """
        sql = """SELECT game_id FROM pairings INDEXED BY open_pairings LEFT JOIN games ON games.id = game_id
            WHERE pairings.tournament = ? AND pairings.result IS NULL AND (games.id IS NULL OR games.result NOT NULL)"""
        return [game_id for (game_id,) in self._database.fetch_all(sql, [tournament_id])]

    def has_connected_since_pairing(self, player_id: int | None, game_id: int) -> bool:
        """Return whether `player_id` has been connected to the server at any time since the pairing for the game
        `game_id` was created.
        """
        sql = """SELECT 1 FROM players, pairings WHERE players.id = ? AND game_id = ?
            AND (last_seen >= made OR players.id IN (SELECT player FROM connections))"""
        return bool(self._database.fetch_one(sql, [player_id, game_id]))

    def record_game_result(self, stored_game: StoredGame) -> None:
        """Record the outcome of the just-finished `stored_game` in its pairing.

        The outcome counts toward the standings only if the tournament is still running.
        """
        if outcome := stored_game.game.outcome:
            position, is_played_out = stored_game.game.history.position, outcome.termination is Termination.DISCS
            black_discs = position.compute_score(BLACK, outcome, 0).points if is_played_out else None
            self._record_result(
                stored_game,
                PairingResult.from_winner(outcome.winner),
                outcome.termination is Termination.FORFEIT,
                black_discs,
            )

    def record_double_forfeit(self, stored_game: StoredGame) -> None:
        """Record the tournament game `stored_game` as forfeited by both players."""
        self._record_result(stored_game, PairingResult.NEITHER, is_forfeit=True, black_discs=None)

    def _record_result(
        self, stored_game: StoredGame, result: PairingResult, is_forfeit: bool, black_discs: int | None
    ) -> None:
        sql = "UPDATE pairings SET own_result = ?, forfeit = ?, black_discs = ? WHERE game_id = ?"
        self._database.execute(sql, [result, is_forfeit, black_discs, stored_game.id])
        if self._is_tournament_running(stored_game):
            self._set_result(stored_game.id, result)
            for side in Side:
                self._update_consecutive_forfeit_count(
                    stored_game, side, was_present=not is_forfeit or result is PairingResult.from_winner(side)
                )

    def void_result(self, game_id: int) -> None:
        """Set the result of `game_id` to void, if it is a tournament game."""
        self._set_result(game_id, PairingResult.VOID)

    def override_result(self, game_id: int, result: PairingResult) -> int:
        """Set the pairing result of the game `game_id` to `result`, and return the ID of its tournament.

        Raise `LoaError` if the game is in no tournament, or if `result` is `NEITHER` or `VOID` and the game is not
        void.
        """
        sql = """SELECT pairings.tournament, coalesce(void, 1) AS is_void
            FROM pairings LEFT JOIN games ON games.id = game_id WHERE game_id = ?"""
        if not (row := self._database.fetch_one(sql, [game_id])):
            raise LoaError(f"game {game_id} is not a tournament's")
        if result in (PairingResult.NEITHER, PairingResult.VOID) and not row["is_void"]:
            raise LoaError(
                f"game {game_id} is not void, so it can't count as {result}; `loa club void {game_id}` voids it"
            )
        self._set_result(game_id, result)
        return int(row["tournament"])

    def _is_tournament_running(self, stored_game: StoredGame) -> bool:
        """Return whether `stored_game` belongs to a running tournament.

        An arena tournament has a fixed duration. Return False once its end time has passed, regardless of its stored
        status.
        """
        if not stored_game.tournament_ref:
            return False
        sql = "SELECT 1 FROM tournaments WHERE id = ? AND stage = ? AND (system != ? OR due > ?)"
        now = ServerClock(self._database).get_time()
        return bool(
            self._database.fetch_one(
                sql, [stored_game.tournament_ref.tournament, TournamentStatus.RUNNING, PairingSystem.ARENA, now]
            )
        )

    def _set_result(self, game_id: int, result: PairingResult) -> None:
        sql = "UPDATE pairings SET result = ?, ended = coalesce(nullif(ended, 0), ?) WHERE game_id = ?"
        self._database.execute(sql, [result, time.time(), game_id])
        sql = """UPDATE tournaments SET revision = revision + 1
            WHERE id = (SELECT tournament FROM pairings WHERE game_id = ?)"""
        self._database.execute(sql, [game_id])

    def _update_consecutive_forfeit_count(self, stored_game: StoredGame, side: Side, was_present: bool) -> None:
        entrant = {
            "player": stored_game.game.players[side].player,
            "tournament": stored_game.tournament_ref and stored_game.tournament_ref.tournament,
        }
        where = "WHERE tournament = :tournament AND player = :player"
        self._database.execute(
            f"UPDATE entrants SET forfeits = {'0' if was_present else 'forfeits + 1'} {where}", entrant
        )
        if not was_present:
            sql = f"UPDATE entrants SET missed_round_by_leaving = 1 {where} AND attendance = 'left'"
            self._database.execute(sql, entrant)
        sql = f"""UPDATE entrants SET attendance = 'paused' {where} AND attendance = 'in'
            AND forfeits >= (SELECT {_FORFEITS_TO_PAUSE} FROM tournaments WHERE id = :tournament)"""
        self._database.execute(sql, entrant)
