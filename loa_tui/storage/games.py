"""The repository of stored games.

An update succeeds only if the row's revision is unchanged since the row was read. Each update also computes the game's
result, score and rating change.
"""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import lru_cache

from loa_tui.rules import Game, History, LoaError, Outcome, Side, Termination, daily
from loa_tui.rules.tournament import TournamentRef
from loa_tui.storage.database import Database, SqlParameters
from loa_tui.storage.errors import CorruptGameError, RevisionConflictError
from loa_tui.storage.game_rows import parse_game_row, to_game_row
from loa_tui.storage.messages import MessageRepository
from loa_tui.storage.models import StoredGame
from loa_tui.storage.results import RatingRepository
from loa_tui.storage.server_clock import ServerClock
from loa_tui.storage.standings import StandingsRepository
from loa_tui.storage.tournaments import PairingRepository
lazy from loa_tui.engine.fixed_depth_levels import check_daily_game_valid

# One SELECT for each side's index. A local two-player game has the same player on both sides.
_SELECT_PLAYER_GAMES = """SELECT * FROM games WHERE black_player = :player {0}
    UNION ALL SELECT * FROM games WHERE white_player = :player AND black_player IS NOT :player {0}
    ORDER BY updated DESC LIMIT :max_count OFFSET :offset"""


class GameRepository:
    """The repository of games. Reading a game replays its moves, and raises `CorruptGameError` if that fails."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._ratings = RatingRepository(database)
        self._standings = StandingsRepository(database)
        self._messages = MessageRepository(database)
        self._clock = ServerClock(database)
        self._pairings = PairingRepository(database)

    def add_game(self, game: Game, ranked: bool = False, tournament_ref: TournamentRef | None = None) -> StoredGame:
        """Insert `game` and return it with its ID. `tournament_ref` identifies the game's tournament, if it has one.

        `ranked` marks a daily challenge attempt that counts for the leaderboard. Raise `LoaError` if `ranked` is true
        and `game` is not today's daily challenge with no moves.
        """
        if ranked and (game.daily != daily.get_today() or game.history.moves or game.declared_outcome):
            raise LoaError("a ranked attempt begins on its own day, from the first move")
        _validate_game_moves(game, 0)
        with self._database.begin_transaction():
            if StoredGame(game).is_live:
                game = replace(game, clock_updated_at=self._clock.get_time())
            stored_game = self._mark_game_unrated_if_already_rated(
                StoredGame(game, ranked=ranked, tournament_ref=tournament_ref)
            )
            values = to_game_row(stored_game)
            sql = f"INSERT INTO games ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
            stored_game = replace(stored_game, id=self._database.insert_row(sql, list(values.values())))
            self._ratings.rate_game(stored_game)
        return stored_game

    def save_game(self, stored_game: StoredGame, game: Game, draw_offer: Side | None = None) -> StoredGame:
        """Write `game` and `draw_offer` to the row of `stored_game`, and return a `StoredGame` with the new revision.

        Raise `RevisionConflictError` if the row has changed since `stored_game` was read, or `LoaError` if the update
        is not allowed.
        """
        previous_game = stored_game.game
        if (game.history.start, game.players, game.daily) != (
            previous_game.history.start,
            previous_game.players,
            previous_game.daily,
        ):
            raise LoaError(
                f"game {stored_game.id} can't be saved with a different start position, players or Daily date"
            )
        is_agreed_draw = game.declared_outcome == Outcome(None, Termination.AGREED)
        if (is_agreed_draw or draw_offer is not None) and not game.both_players_have_moved:
            raise LoaError("no draw is offered or agreed until each side has moved")
        previous_ply_count = len(previous_game.history.moves)
        is_extension = game.history.moves[:previous_ply_count] == previous_game.history.moves
        # Validated outside the transaction, which blocks other writers.
        _validate_game_moves(game, previous_ply_count if is_extension and not game.outcome else 0)
        with self._database.begin_transaction():
            row = self._database.fetch_one("SELECT revision, ranked, result FROM games WHERE id = ?", [stored_game.id])
            if not row or row["revision"] != stored_game.revision:
                raise RevisionConflictError("this game was changed in another window")
            ranked = bool(row["ranked"] and game.daily and daily.is_day_open_for_ranking(game.daily))
            if row["result"]:
                raise LoaError("a finished game can't be changed")
            is_agreed_takeback = previous_game.casual and previous_game.takeback_requester is not None
            if (ranked or stored_game.is_live) and (game.assisted or not (is_extension or is_agreed_takeback)):
                raise LoaError("moves in this game can't be taken back")
            is_same_turn = game.history == previous_game.history and not game.declared_outcome
            if stored_game.is_live and is_same_turn:
                game = replace(game, clock_updated_at=previous_game.clock_updated_at, time_left=previous_game.time_left)
            elif stored_game.is_live:
                # The next turn starts at commit time, or later if the clocks are waiting for a player to reconnect.
                game = replace(game, clock_updated_at=max(self._clock.get_time(), previous_game.clock_updated_at or 0))
            updated_game = StoredGame(
                game,
                stored_game.id,
                stored_game.revision + 1,
                ranked,
                draw_offer,
                tournament_ref=stored_game.tournament_ref,
            )
            stored_game = self._mark_game_unrated_if_already_rated(updated_game)
            values = to_game_row(stored_game) | ({} if is_same_turn else {"claim_from": None})
            sql = f"UPDATE games SET {', '.join(f'{name} = ?' for name in values)} WHERE id = ?"
            self._database.execute(sql, [*values.values(), stored_game.id])
            self._ratings.rate_game(stored_game)
            if stored_game.is_live and game.outcome:
                self._standings.rate_game(stored_game)
                self._messages.mark_result_unseen(stored_game)
                self._pairings.record_game_result(stored_game)
        return stored_game

    def _mark_game_unrated_if_already_rated(self, stored_game: StoredGame) -> StoredGame:
        if stored_game.is_rated and not stored_game.is_live and self._ratings.is_game_already_rated(stored_game):
            return replace(stored_game, game=replace(stored_game.game, casual=True))
        return stored_game

    def find_by_id(self, game_id: int) -> StoredGame | None:
        """Return the game with `game_id`, or None if it does not exist. No access check is made."""
        return self._fetch_game("SELECT * FROM games WHERE id = ?", game_id)

    def list_for_player(
        self, player_id: int, max_count: int = -1, offset: int = 0
    ) -> list[StoredGame | CorruptGameError]:
        """Return up to `max_count` games of `player_id`, newest first, after skipping `offset` games.

        A `CorruptGameError` is returned in place of each corrupt game.
        """
        rows = self._database.fetch_all(
            _SELECT_PLAYER_GAMES.format(""), {"player": player_id, "max_count": max_count, "offset": offset}
        )
        return list(map(_try_parse_game_row, rows))

    def list_game_ids_with_revisions(
        self, player_id: int, max_count: int, offset: int, only_resumable: bool
    ) -> list[tuple[int, int]]:
        """Return (game ID, row revision) pairs for the games of `player_id`, newest first, without loading the games.

        `max_count` and `offset` are the query's LIMIT and OFFSET. If `only_resumable` is true, finished games and games
        against other users are excluded.
        """
        condition = "AND result IS NULL AND coalesce(black_player = white_player, 1)" if only_resumable else ""
        return self._fetch_game_ids_with_revisions(condition, player_id, max_count, offset)

    def list_unfinished_game_ids(self, player_id: int) -> list[int]:
        """Return the IDs of all unfinished games of `player_id`, newest first."""
        return [game_id for game_id, _ in self._fetch_game_ids_with_revisions("AND result IS NULL", player_id, -1, 0)]

    def _fetch_game_ids_with_revisions(
        self, condition: str, player_id: int, max_count: int, offset: int
    ) -> list[tuple[int, int]]:
        sql = _SELECT_PLAYER_GAMES.format(condition).replace("SELECT *", "SELECT id, revision, updated")
        rows = self._database.fetch_all(sql, {"player": player_id, "max_count": max_count, "offset": offset})
        return [(row["id"], row["revision"]) for row in rows]

    def iter_for_player(self, player_id: int) -> Iterator[StoredGame | CorruptGameError]:
        """Iterate lazily over the games of `player_id`, newest first."""
        sql = "SELECT id FROM games WHERE black_player = :player OR white_player = :player ORDER BY updated DESC"
        return self._iter_games_by_id_query(sql, {"player": player_id})

    def iter_live_games(self) -> Iterator[StoredGame | CorruptGameError]:
        """Iterate lazily over all games between two users, oldest first."""
        return self._iter_games_by_id_query("SELECT id FROM games WHERE black_player != white_player ORDER BY id", {})

    def iter_for_tournament(self, tournament_id: int) -> Iterator[StoredGame | CorruptGameError]:
        """Iterate lazily over the games of `tournament_id`, in pairing order."""
        return self._iter_games_by_id_query(
            "SELECT game_id FROM pairings WHERE tournament = ? AND game_id NOT NULL ORDER BY id", [tournament_id]
        )

    def _iter_games_by_id_query(self, sql: str, parameters: SqlParameters) -> Iterator[StoredGame | CorruptGameError]:
        """Yield the game for each ID that the query `sql` returns, or a `CorruptGameError` for a corrupt game.

        All IDs are fetched first, so a concurrent write cannot cause a game to be repeated or skipped.
        """
        for (game_id,) in self._database.fetch_all(sql, parameters):
            if row := self._database.fetch_one("SELECT * FROM games WHERE id = ?", [game_id]):
                yield _try_parse_game_row(row)

    def iter_finished_games(self, player_id: int, max_count: int) -> Iterator[StoredGame]:
        """Return an iterator of up to `max_count` finished games of `player_id`, newest first.

        The rows are fetched immediately, and each row is parsed when the iterator reaches it. Corrupt rows are skipped.
        """
        return _parse_games_skipping_corrupt_rows(
            self._database.fetch_all(
                _SELECT_PLAYER_GAMES.format("AND result NOT NULL"),
                {"player": player_id, "max_count": max_count, "offset": 0},
            )
        )

    def list_live_games(self, player_id: int, max_count: int) -> list[StoredGame]:
        """Return up to `max_count` games of `player_id` against other users, newest first. Include finished games."""
        sql = _SELECT_PLAYER_GAMES.format("AND black_player != white_player")
        return self._fetch_games_skipping_corrupt_rows(sql, {"player": player_id, "max_count": max_count, "offset": 0})

    def count_for_player(self, player_id: int, max_count: int) -> int:
        """Return the number of games of `player_id`, capped at `max_count`."""
        return len(
            self._database.fetch_all(
                _SELECT_PLAYER_GAMES.format(""), {"player": player_id, "max_count": max_count, "offset": 0}
            )
        )

    def find_latest_unfinished_game(self, player_id: int) -> StoredGame | None:
        """Return the newest unfinished game of `player_id`, or None. Corrupt games are skipped."""
        sql, offset = _SELECT_PLAYER_GAMES.format("AND result IS NULL"), 0
        while row := self._database.fetch_one(sql, {"player": player_id, "max_count": 1, "offset": offset}):
            with suppress(CorruptGameError):
                return parse_game_row(row)
            offset += 1
        return None

    def find_ranked_attempt(self, player_id: int, day: date) -> StoredGame | None:
        """Return the game of `player_id` that counts for the daily challenge leaderboard of `day`.

        The game may be unfinished. Return None if there is no such game.
        """
        return self._fetch_game(
            "SELECT * FROM games WHERE ranked AND black_player = ? AND daily = ?", player_id, str(day)
        )

    def find_best_ranked_attempt(self, day: date) -> StoredGame | None:
        """Return the highest-scoring finished game on the daily challenge leaderboard of `day`, or None."""
        sql = "SELECT * FROM games WHERE ranked AND daily = ? AND score NOT NULL ORDER BY score DESC, updated LIMIT 1"
        return next(iter(self._fetch_games_skipping_corrupt_rows(sql, [str(day)])), None)

    def find_unfinished_daily(self, player_id: int, day: date) -> StoredGame | None:
        """Return an unfinished game of `player_id` in the daily challenge of `day`, or None if there is none.

        Return the game that counts for the leaderboard if that game is unfinished. Otherwise return the newest
        unfinished practice game.
        """
        sql = """SELECT * FROM games INDEXED BY open_dailies WHERE black_player = ? AND daily = ? AND result IS NULL
            ORDER BY ranked DESC, updated DESC LIMIT 1"""
        return self._fetch_game(sql, player_id, str(day))

    def list_games_blocked_from_analysis(self, player_id: int) -> list[StoredGame]:
        """Return the games of `player_id` that are blocked from analysis.

        These are the player's unfinished games against other users, and their unfinished daily challenge games that can
        still enter a leaderboard.
        """
        sql = """SELECT * FROM games INDEXED BY open_dailies
                WHERE black_player = :player AND result IS NULL AND daily >= :oldest AND ranked
            UNION ALL SELECT * FROM games INDEXED BY open_by_black
                WHERE result IS NULL AND black_player = :player AND white_player != :player
            UNION ALL SELECT * FROM games INDEXED BY open_by_white
                WHERE result IS NULL AND white_player = :player AND black_player != :player"""
        rows = self._database.fetch_all(
            sql, {"player": player_id, "oldest": str(min(daily.list_days_open_for_ranking()))}
        )
        return [stored_game for stored_game in map(_parse_game_cached, rows) if isinstance(stored_game, StoredGame)]

    def list_unfinished_rated_games(self, black_name: str, white_name: str) -> list[StoredGame]:
        """Return the unfinished rated games between the users named `black_name` (playing Black) and `white_name`
        (playing White).
        """
        sql = """SELECT * FROM games INDEXED BY open_between_people
            WHERE result IS NULL AND black_player != white_player
                AND NOT casual AND black_name = ? AND white_name = ?"""
        return self._fetch_games_skipping_corrupt_rows(sql, [black_name, white_name])

    def list_unfinished_unassisted_games(self, player_id: int, max_count: int) -> list[StoredGame]:
        """Return the `max_count` newest unfinished games of `player_id` against the computer that are not marked as
        assisted.

        Daily challenge games that count for the leaderboard are excluded.
        """
        condition = "AND result IS NULL AND NOT assisted AND NOT ranked AND coalesce(black_level, white_level) NOT NULL"
        return self._fetch_games_skipping_corrupt_rows(
            _SELECT_PLAYER_GAMES.format(condition), {"player": player_id, "max_count": max_count, "offset": 0}
        )

    def mark_game_assisted(self, game_id: int) -> None:
        """Mark the game `game_id` as assisted, which means that the player used a feature such as engine analysis.

        The row's revision is not checked. Do nothing if the game is finished, or is a daily challenge game that counts
        for the leaderboard.
        """
        sql = """UPDATE games SET assisted = 1, revision = revision + 1
            WHERE id = ? AND result IS NULL AND NOT ranked AND NOT assisted"""
        self._database.execute(sql, [game_id])

    def find_duplicate_game(self, game: Game) -> StoredGame | None:
        """Return the stored game that is identical to the finished `game`, or None.

        A duplicate arises when a player undoes moves in a finished game and then repeats them.
        """
        values = to_game_row(StoredGame(game))
        columns = ["seed", "game", "start", "options", "daily", "moves", "result", "reason"]
        columns += ["black_player", "black_level", "white_player", "white_level"]
        index_name = "by_white" if values["black_player"] is None else "by_black"
        condition = " AND ".join(f"{name} IS :{name}" for name in columns)
        sql = f"SELECT * FROM games INDEXED BY {index_name} WHERE {condition}"
        return next(iter(self._fetch_games_skipping_corrupt_rows(sql, values)), None)

    def delete_game(self, game_id: int, player_id: int) -> None:
        """Delete the game `game_id` of `player_id`. A corrupt game can always be deleted.

        Raise `LoaError` if `player_id` has no such game, or if it has a `deletion_denial_reason`.
        """
        with self._database.begin_transaction():
            sql = "SELECT * FROM games WHERE id = ? AND ? IN (black_player, white_player)"
            if not (row := self._database.fetch_one(sql, [game_id, player_id])):
                raise LoaError(f"you have no saved game {game_id}")
            with suppress(CorruptGameError):
                if reason := parse_game_row(row).deletion_denial_reason:
                    raise LoaError(reason)
            self._database.execute("DELETE FROM games WHERE id = ?", [game_id])

    def abort_game(self, stored_game: StoredGame, player_id: int | None = None, is_timeout: bool = False) -> None:
        """Delete `stored_game`, a game between two users.

        If an invitation started the game, make that invitation valid again for 24 hours. `player_id` is the player who
        aborted the game or, if `is_timeout` is true, who did not make a first move in time. Raise
        `RevisionConflictError` if the game is over or both sides have moved.
        """
        with self._database.begin_transaction():
            if (latest_game := self.find_by_id(stored_game.id)) and (
                latest_game.game.both_players_have_moved or latest_game.is_over
            ):
                raise RevisionConflictError("the game has gone on, and can no longer be aborted")
            self._database.execute("DELETE FROM games WHERE id = ?", [stored_game.id])
            sql = """UPDATE invitations SET aborted_game = begun, aborted_friend = friend, begun = NULL, friend = NULL,
                aborted_by = ?, is_abort_timeout = ?, is_abort_reported = 0, made = ? WHERE begun = ?"""
            self._database.execute(sql, [player_id, is_timeout, time.time(), stored_game.id])

    def forfeit_unstarted_games(self, player_id: int, tournament_id: int) -> None:
        """Forfeit each unfinished game of `player_id` in the tournament `tournament_id` in which a side has not moved
        yet.
        """
        for stored_game in self.list_games_blocked_from_analysis(player_id):
            if (
                stored_game.tournament_ref
                and stored_game.tournament_ref.tournament == tournament_id
                and not stored_game.game.both_players_have_moved
            ):
                self.forfeit_game(
                    stored_game, next(side for side in Side if stored_game.game.players[side].player != player_id)
                )

    def forfeit_game(self, stored_game: StoredGame, winner: Side | None) -> None:
        """End the unstarted tournament game `stored_game` as a win by forfeit for `winner`.

        If `winner` is None, both players lose and the game is void.
        """
        with self._database.begin_transaction():
            if winner is None:
                self._pairings.record_double_forfeit(stored_game)
                self._mark_game_void(stored_game.id)
                self._messages.mark_result_unseen(stored_game)
            else:
                self.save_game(
                    stored_game, replace(stored_game.game, declared_outcome=Outcome(winner, Termination.FORFEIT))
                )

    def _mark_game_void(self, game_id: int) -> None:
        sql = """UPDATE games SET void = 1, result = coalesce(result, 'void'), revision = revision + 1,
            turn_began = NULL, deadline = NULL, draw_offer = NULL, takeback_asked = NULL WHERE id = ?"""
        self._database.execute(sql, [game_id])

    def void_game(self, game_id: int) -> None:
        """Void the game `game_id` between two users, and revert its effect on ratings and tournament standings.

        An unfinished game is ended, even if its row is corrupt. Raise `LoaError` if there is no such game, or it is
        already void.
        """
        with self._database.begin_transaction():
            sql = "SELECT * FROM games WHERE id = ? AND black_player != white_player"
            if not (row := self._database.fetch_one(sql, [game_id])):
                raise LoaError(f"there is no game {game_id} between people")
            if row["void"]:
                raise LoaError(f"game {game_id} is void already")
            self._mark_game_void(game_id)
            self._standings.remove_game_result(game_id)
            self._pairings.void_result(game_id)
            with suppress(CorruptGameError):
                self._messages.mark_result_unseen(parse_game_row(row))

    def delete_game_if_unchanged(self, stored_game: StoredGame) -> None:
        """Delete the single-user game `stored_game`, unless its row has changed since the row was read."""
        black, white = (game_player.player for game_player in stored_game.game.players)
        if stored_game.id and (owner_id := black or white):
            with self._database.begin_transaction():
                if self._database.fetch_one(
                    "SELECT 1 FROM games WHERE id = ? AND revision = ?", [stored_game.id, stored_game.revision]
                ):
                    self.delete_game(stored_game.id, owner_id)

    def _fetch_games_skipping_corrupt_rows(self, sql: str, parameters: SqlParameters) -> list[StoredGame]:
        return list(_parse_games_skipping_corrupt_rows(self._database.fetch_all(sql, parameters)))

    def _fetch_game(self, sql: str, *parameters: object) -> StoredGame | None:
        row = self._database.fetch_one(sql, parameters)
        return parse_game_row(row) if row else None


def _try_parse_game_row(row: sqlite3.Row) -> StoredGame | CorruptGameError:
    try:
        return parse_game_row(row)
    except CorruptGameError as error:
        return error


# Each fair play check lists the player's protected games. The cache key is the whole row, so an entry is never stale.
_parse_game_cached = lru_cache(maxsize=64)(_try_parse_game_row)


def _parse_games_skipping_corrupt_rows(rows: Iterable[sqlite3.Row]) -> Iterator[StoredGame]:
    """Yield the game in each of `rows`, skipping corrupt rows."""
    for row in rows:
        with suppress(CorruptGameError):
            yield parse_game_row(row)


def _validate_game_moves(game: Game, start_ply: int) -> None:
    """Raise `LoaError` if `game` is finished and replaying its moves does not give its final position.

    For a daily challenge game, also raise `LoaError` if a computer move at or after `start_ply` is not the move that
    the engine plays.
    """
    if game.outcome and History.from_moves(game.history.start, map(str, game.history.moves)) != game.history:
        raise LoaError(f"the moves don't lead to this position: {game.history.position}")
    if game.daily and (game.history.moves[start_ply:] or game.declared_outcome):
        check_daily_game_valid(game, start_ply)
