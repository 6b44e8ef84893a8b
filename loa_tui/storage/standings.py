"""Glicko-2 ratings from games between club members. Games against the computer are rated separately."""

import time
from collections import defaultdict
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from loa_tui.rules import VARIANTS, Side, daily, rating
from loa_tui.rules.rating import RatedResult, Rating
from loa_tui.rules.time_control import SECONDS_PER_DAY
from loa_tui.storage.club_models import StandingsRow
from loa_tui.storage.database import Database
from loa_tui.storage.models import RatingChange, StoredGame

INITIAL_RATING = Rating(1500.0, 350.0)
"""A member's rating before their first rated game."""
# A corrupt row is excluded, so that it does not affect the others.
_VALID_RATING = """rating BETWEEN -1e4 AND 1e4 AND deviation BETWEEN 1 AND 1e4 AND volatility BETWEEN 1e-4 AND 10
    AND at BETWEEN 0 AND 1e11 AND games BETWEEN 1 AND 1e9 AND points BETWEEN 0 AND 1e9"""
_VALID_RESULT = """points IN (0, 0.5, 1) AND at BETWEEN 0 AND 1e11
    AND before BETWEEN -1e4 AND 1e4 AND after BETWEEN -1e4 AND 1e4"""


class _RatingState(NamedTuple):
    """A member's rating and total points in one variant, after that member's most recent rated game."""

    rating: Rating = INITIAL_RATING
    updated_at: float = 0.0
    points: float = 0.0

    def compute_rating_at(self, timestamp: float) -> Rating:
        return (
            rating.increase_deviation_for_inactivity(self.rating, (timestamp - self.updated_at) // SECONDS_PER_DAY)
            if self.rating.games
            else self.rating
        )

    def apply_result(self, opponent_state: _RatingState, points: float, timestamp: float) -> _RatingState:
        """Return the rating state after a game that ended at `timestamp`.

        `points` is this member's score in the game, and `opponent_state` is the opponent's rating state before the
        game.
        """
        opponent_rating = opponent_state.compute_rating_at(timestamp)
        new_rating = rating.apply_glicko2_update(
            self.compute_rating_at(timestamp), [RatedResult(opponent_rating.value, points, opponent_rating.deviation)]
        )
        return _RatingState(
            new_rating._replace(value=max(new_rating.value, rating.MIN_RATING)), timestamp, self.points + points
        )


class StandingsRepository:
    """The repository of club ratings: one result row per player and game, and one total row per member and variant."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def list_standings_for_variant(self, variant_key: str, month: str | None = None) -> list[StandingsRow]:
        """Return the standings for `variant_key`, ordered by rating, or by points if `month` (YYYY-MM) is given.

        Tied members share a rank.
        """
        if month:
            return self._list_monthly_standings(variant_key, month)
        sql = f"""SELECT rank() OVER (ORDER BY round(rating) DESC), id, CAST(name AS TEXT), game,
                CAST(round(rating) AS INTEGER), games, points, games < {rating.PLACEMENT_GAME_COUNT}
            FROM club_ratings JOIN players ON id = player WHERE game = ? AND NOT removed AND {_VALID_RATING}
            ORDER BY rating DESC, folded_name"""
        return [StandingsRow(*row) for row in self._database.fetch_all(sql, [variant_key])]

    def _list_monthly_standings(self, variant_key: str, month: str) -> list[StandingsRow]:
        """Return the standings of `variant_key` for `month` (YYYY-MM), ordered by points.

        Each row has the member's rating at the end of that month.
        """
        totals_sql = f"""SELECT player, game, count(*) AS played, total(points) AS won, after, max(id)
            FROM club_results WHERE game = ? AND month = ? AND {_VALID_RESULT} GROUP BY player"""
        sql = f"""SELECT rank() OVER (ORDER BY won DESC), players.id, CAST(name AS TEXT), game,
                CAST(round(after) AS INTEGER), played, won, games < {rating.PLACEMENT_GAME_COUNT}
            FROM ({totals_sql}) JOIN club_ratings USING (player, game) JOIN players ON players.id = player
            WHERE NOT removed ORDER BY won DESC, after DESC, folded_name"""
        return [StandingsRow(*row) for row in self._database.fetch_all(sql, [variant_key, month])]

    def list_all(self, month: str | None = None) -> list[StandingsRow]:
        """Return the concatenated standings of all variants, for `month` or for all time."""
        return [row for variant_key in VARIANTS for row in self.list_standings_for_variant(variant_key, month)]

    def list_for_player(self, player_id: int) -> list[StandingsRow]:
        """Return the all-time standings row of `player_id` in each variant in which they are rated."""
        return [row for row in self.list_all() if row.player == player_id]

    def get_rating(self, player_id: int, variant_key: str) -> float:
        """Return the rating of `player_id` in `variant_key`, or the initial rating if they have no rated games."""
        return self._load_rating_state(player_id, variant_key).rating.value

    def find_rating_change(self, stored_game: StoredGame, player_id: int) -> RatingChange | None:
        """Return the change that `stored_game` made to the rating of `player_id`, or None if it has not been rated."""
        sql = f"SELECT before, after FROM club_results WHERE game_id = ? AND player = ? AND {_VALID_RESULT}"
        row = self._database.fetch_one(sql, [stored_game.id, player_id])
        return RatingChange(*row) if row else None

    def rate_game(self, stored_game: StoredGame) -> None:
        """Update both players' club ratings if `stored_game` is a finished rated live game.

        Call it in the transaction that stores the game's result.
        """
        variant_key, outcome, now = stored_game.game.variant.key, stored_game.game.outcome, time.time()
        if not (stored_game.is_live and stored_game.is_rated and outcome):
            return
        player_ids = [game_player.player or 0 for game_player in stored_game.game.players]
        old_states = [self._load_rating_state(player_id, variant_key) for player_id in player_ids]
        for side in Side:
            points = 0.5 if outcome.winner is None else float(outcome.winner is side)
            new_state = old_states[side].apply_result(old_states[side.opponent], points, now)
            self._save_rating_state(player_ids[side], variant_key, new_state)
            result = [stored_game.id, player_ids[side], variant_key, points, now, daily.get_current_month()]
            sql = "INSERT OR REPLACE INTO club_results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
            self._database.execute(sql, [*result, old_states[side].rating.value, new_state.rating.value])

    def remove_game_result(self, game_id: int) -> None:
        """Delete both players' results for the game `game_id`, and recompute all ratings in that game's variant."""
        with self._database.begin_transaction():
            if not (row := self._database.fetch_one("SELECT game FROM club_results WHERE game_id = ?", [game_id])):
                return
            variant_key = row["game"]
            self._database.execute("DELETE FROM club_results WHERE game_id = ?", [game_id])
            self._database.execute("DELETE FROM club_ratings WHERE game = ?", [variant_key])
            for player_id, state in self._recompute_ratings(variant_key).items():
                self._save_rating_state(player_id, variant_key, state)

    def _recompute_ratings(self, variant_key: str) -> dict[int, _RatingState]:
        states: dict[int, _RatingState] = defaultdict(_RatingState)
        sql = f"SELECT * FROM club_results WHERE game = ? AND {_VALID_RESULT} ORDER BY id"
        for _, rows in groupby(self._database.fetch_all(sql, [variant_key]), key=itemgetter("game_id")):
            if len(game_rows := list(rows)) != len(Side):
                continue
            old_states = [states[row["player"]] for row in game_rows]
            for row, state, opponent_state in zip(game_rows, old_states, reversed(old_states), strict=True):
                new_state = states[row["player"]] = state.apply_result(opponent_state, row["points"], row["at"])
                if (change := (state.rating.value, new_state.rating.value)) != (row["before"], row["after"]):
                    sql = "UPDATE club_results SET before = ?, after = ? WHERE id = ?"
                    self._database.execute(sql, [*change, row["id"]])
        return states

    def _load_rating_state(self, player_id: int, variant_key: str) -> _RatingState:
        sql = f"""SELECT rating, deviation, games, volatility, at, points FROM club_ratings
            WHERE player = ? AND game = ? AND {_VALID_RATING}"""
        row = self._database.fetch_one(sql, [player_id, variant_key])
        return _RatingState(Rating(*row[:4]), row["at"], row["points"]) if row else _RatingState()

    def _save_rating_state(self, player_id: int, variant_key: str, state: _RatingState) -> None:
        sql = """INSERT OR REPLACE INTO club_ratings
            SELECT id, :game, :value, :deviation, :volatility, :at, :games, :points FROM players WHERE id = :player"""
        values = {"player": player_id, "game": variant_key, "points": state.points, "at": state.updated_at}
        self._database.execute(sql, values | state.rating._asdict())

    def get_head_to_head_counts(self, player_id: int, opponent_id: int) -> tuple[int, int, int]:
        """Return the wins, draws and losses of `player_id` against `opponent_id`, including unrated games."""
        sql = """SELECT total(result = side), total(result = 'draw'), total(result NOT IN (side, 'draw')) FROM (
            SELECT result, void, 'black' AS side FROM games WHERE black_player = :player AND +white_player = :other
            UNION ALL SELECT result, void, 'white' FROM games WHERE white_player = :player AND +black_player = :other
        ) WHERE NOT void"""
        [(wins, draws, losses)] = self._database.fetch_all(sql, {"player": player_id, "other": opponent_id})
        return int(wins), int(draws), int(losses)
