"""Aggregate queries over finished games, and ratings against the computer.

Each rated game has a row in `ratings`, which remains if the game is deleted.
"""

import time
from contextlib import suppress
from datetime import date, timedelta

from loa_tui.rules import VARIANTS, Variant, daily, levels, placement, rating
from loa_tui.rules.levels import ALL_LEVELS
from loa_tui.rules.loa import MAX_SCORE
from loa_tui.rules.rating import RatedResult, Rating
from loa_tui.rules.time_control import SECONDS_PER_DAY
from loa_tui.storage.database import Database
from loa_tui.storage.models import LeaderboardRow, RatingChange, ResultCounts, StoredGame
from loa_tui.storage.players import PlayerRepository

# A corrupt score is excluded, so that it does not affect the others.
_VALID_SCORE = f"typeof(score) = 'integer' AND score BETWEEN 0 AND {MAX_SCORE}"
# One day's finished ranked attempts. `occurrence` numbers those with the same moves, in the order of finishing.
_DAILY_ATTEMPTS = f"""SELECT black_player, score, updated,
        row_number() OVER (PARTITION BY moves ORDER BY updated, id) AS occurrence
    FROM games WHERE ranked AND daily = :day AND {_VALID_SCORE}"""


class ResultRepository:
    """The repository of leaderboards and statistics, computed from finished games."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_leaderboard(self, day: date) -> list[LeaderboardRow]:
        """Return the leaderboard of the daily challenge of `day`, best score first.

        Equal scores share a rank. A game is omitted if another game with the same moves finished earlier.
        """
        sql = f"""SELECT rank() OVER (ORDER BY score DESC), CAST(name AS TEXT), score, players.id
            FROM ({_DAILY_ATTEMPTS}) JOIN players ON players.id = black_player
            WHERE occurrence = 1 ORDER BY score DESC, updated"""
        return [LeaderboardRow(*row) for row in self._database.fetch_all(sql, {"day": str(day)})]

    def has_duplicate_daily_attempt(self, player_id: int, day: date) -> bool:
        """Return whether `player_id` played the same moves in the daily challenge of `day` as a player who finished
        earlier.

        Such a duplicate game is omitted from the leaderboard.
        """
        sql = f"SELECT 1 FROM ({_DAILY_ATTEMPTS}) WHERE black_player = :player AND occurrence > 1"
        return bool(self._database.fetch_one(sql, {"day": str(day), "player": player_id}))

    def has_unfinished_ranked_attempts(self, day: date) -> bool:
        """Return whether any player has an unfinished ranked (leaderboard) game in the daily challenge of `day`."""
        sql = "SELECT 1 FROM games WHERE ranked AND daily = ? AND score IS NULL LIMIT 1"
        return bool(self._database.fetch_one(sql, [str(day)]))

    def list_daily_scores(self, player_id: int, max_count: int) -> list[tuple[date, int]]:
        """Return up to `max_count` (date, score) pairs of `player_id` from the daily challenge leaderboards, newest
        first.
        """
        sql = f"""SELECT daily, score FROM games INDEXED BY one_ranked_attempt
            WHERE ranked AND black_player = ? AND {_VALID_SCORE} ORDER BY daily DESC LIMIT ?"""
        scores = []
        for day, score in self._database.fetch_all(sql, [player_id, max_count]):
            with suppress(TypeError, ValueError):  # The date is corrupt.
                scores.append((date.fromisoformat(day), score))
        return scores

    def compute_daily_streak_length(self, player_id: int) -> int:
        """Return the number of consecutive days, ending today or yesterday, on which `player_id` has a ranked daily
        challenge score.
        """
        days = {day for day, _ in self.list_daily_scores(player_id, -1)}
        last_day = daily.get_today() if daily.get_today() in days else daily.get_today() - timedelta(1)
        return next(length for length in range(len(days) + 1) if last_day - timedelta(length) not in days)

    def get_beaten_engine_levels(self, player_id: int, variant: Variant) -> set[str]:
        """Return the engine difficulty levels that `player_id` has beaten in `variant`.

        A win counts only if the game began at the standard start position and its `assisted` flag is false. A win in a
        rated game counts even if the game has since been deleted.
        """
        condition = "game = :game AND start = :start AND NOT (assisted OR stopped_short) AND (ranked OR daily IS NULL)"
        sql = f"""SELECT white_level FROM games WHERE black_player = :player AND result = 'black' AND {condition}
            UNION SELECT black_level FROM games WHERE white_player = :player AND result = 'white' AND {condition}
            UNION SELECT level FROM ratings WHERE player = :player AND game = :game AND points = 1"""
        rows = self._database.fetch_all(
            sql, {"player": player_id, "game": variant.key, "start": variant.start_notation}
        )
        return {level for (level,) in rows if level in ALL_LEVELS}

    def list_result_counts(self, player_id: int) -> list[ResultCounts]:
        """Return the win, draw and loss counts and the best score of `player_id`, per variant and engine difficulty
        level.

        A game that was replayed by undoing moves after it finished is counted only once, with its original result. The
        best score excludes assisted games, games with a custom start position, and unranked daily challenge games.
        """
        standard_starts = {
            f"start{index}": variant.key + variant.start_notation for index, variant in enumerate(VARIANTS.values())
        }
        finished_games_sql = """(
            SELECT *, 'black' AS side, white_level AS level FROM games WHERE black_player = :player
            UNION ALL SELECT *, 'white', black_level FROM games WHERE white_player = :player
        ) WHERE result IS NOT NULL AND NOT void AND black_player IS NOT white_player"""
        sql = f"""SELECT game, level, sum(result = side), sum(result = 'draw'), sum(result NOT IN (side, 'draw')),
                max(CASE WHEN NOT assisted AND (ranked OR daily IS NULL) AND {_VALID_SCORE}
                    AND game || start IN (:{", :".join(standard_starts)}) THEN score END)
            FROM {finished_games_sql}
                AND (NOT assisted OR seed = 0 OR id IN (SELECT min(id) FROM {finished_games_sql} GROUP BY seed))
            GROUP BY game, level"""
        return [ResultCounts(*row) for row in self._database.fetch_all(sql, standard_starts | {"player": player_id})]


_POINTS = {"win": 1.0, "draw": 0.5, "loss": 0.0}
# A corrupt row is excluded, so that it does not affect the others.
_VALID_RATING = """before BETWEEN -1e4 AND 1e4 AND after BETWEEN -1e4 AND 1e4 AND opponent BETWEEN -1e4 AND 1e4
    AND points IN (0, 0.5, 1) AND deviation BETWEEN 1 AND 1e4 AND volatility BETWEEN 1e-4 AND 10
    AND at BETWEEN 0 AND 1e11"""
_FROM_PLAYER_RATINGS = f"FROM ratings WHERE player = ? AND game = ? AND {_VALID_RATING}"


class RatingRepository:
    """The repository of ratings against the computer, with their history, for each player and variant."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_rating(self, player_id: int, variant: Variant) -> Rating:
        """Return the current rating of `player_id` against the computer in `variant`.

        A player with no rated games has the starting rating for their `experience` setting.
        """
        sql = f"SELECT after, deviation, count(*), volatility, at, max(id) {_FROM_PLAYER_RATINGS}"
        [(value, deviation, game_count, volatility, rated_at, _)] = self._database.fetch_all(
            sql, [player_id, variant.key]
        )
        if not game_count:
            return placement.compute_placement_rating(variant, self._get_experience(player_id, variant), [])
        return rating.increase_deviation_for_inactivity(
            Rating(value, deviation, game_count, volatility), (time.time() - rated_at) // SECONDS_PER_DAY
        )

    def list_rating_changes(self, player_id: int, variant: Variant) -> list[RatingChange]:
        """Return the rating change from each rated game of `player_id` in `variant`, oldest first."""
        rows = self._database.fetch_all(
            f"SELECT before, after {_FROM_PLAYER_RATINGS} ORDER BY id", [player_id, variant.key]
        )
        return [RatingChange(*row) for row in rows]

    def find_rating_change(self, stored_game: StoredGame, player_id: int) -> RatingChange | None:
        """Return the change that `stored_game` made to the rating of `player_id`, or None if it has not been rated."""
        sql = f"""SELECT before, after,
            id = (SELECT min(id) FROM ratings WHERE player = this.player AND game = this.game)
            FROM ratings AS this WHERE player = ? AND seed = ? AND game_id = ? AND {_VALID_RATING}"""
        row = self._database.fetch_one(sql, [player_id, stored_game.game.seed, stored_game.id])
        return RatingChange(*row) if row else None

    def is_game_already_rated(self, stored_game: StoredGame) -> bool:
        """Return whether a player of `stored_game` already has a rating entry for a game with the same random seed.

        The seed identifies a game even after it is copied or saved under a new ID.
        """
        sql = "SELECT 1 FROM ratings WHERE player IN (?, ?) AND seed = ?"
        return bool(
            self._database.fetch_one(
                sql, [*(game_player.player for game_player in stored_game.game.players), stored_game.game.seed]
            )
        )

    def rate_game(self, stored_game: StoredGame) -> None:
        """Update the human player's rating against the computer, if `stored_game` is finished and rated.

        Call this method in the transaction that stores the game's result.
        """
        game, side = stored_game.game, stored_game.game.human_side
        if not (stored_game.is_rated and game.outcome and game.level and side is not None):
            return
        if (player_id := game.players[side].player) is None:
            return
        old_rating = self.get_rating(player_id, game.variant)
        result = RatedResult(
            levels.get_level_ratings(game.variant)[game.level], _POINTS[game.outcome.get_result_for(side)]
        )
        experience = self._get_experience(player_id, game.variant)
        if old_rating.is_provisional:
            latest_game = placement.PlacementGame(game.level, result.opponent_rating, result.points, old_rating.value)
            new_rating = placement.compute_placement_rating(
                game.variant, experience, [*self._list_placement_games(player_id, game.variant), latest_game]
            )
        else:
            new_rating = rating.apply_glicko2_update(old_rating, [result])
        values = [
            player_id,
            game.variant.key,
            game.seed,
            stored_game.id,
            game.level,
            result.opponent_rating,
            result.points,
        ]
        values += [
            old_rating.value,
            max(new_rating.value, rating.MIN_RATING),
            new_rating.deviation,
            new_rating.volatility,
            time.time(),
            experience,
        ]
        self._database.execute(f"INSERT INTO ratings VALUES (NULL{', ?' * len(values)})", values)

    def _list_placement_games(self, player_id: int, variant: Variant) -> list[placement.PlacementGame]:
        sql = f"SELECT CAST(level AS TEXT), opponent, points, before {_FROM_PLAYER_RATINGS} ORDER BY id"
        return [placement.PlacementGame(*row) for row in self._database.fetch_all(sql, [player_id, variant.key])]

    def _get_experience(self, player_id: int, variant: Variant) -> str | None:
        """Return the `experience` setting of `player_id` at their first rated game of `variant`, or the current setting
        if they have no such game. Return None if that value is absent or invalid.
        """
        sql = f"SELECT CAST(experience AS TEXT) {_FROM_PLAYER_RATINGS} ORDER BY id LIMIT 1"
        row = self._database.fetch_one(sql, [player_id, variant.key])
        value = row[0] if row else PlayerRepository(self._database).load_settings_by_id(player_id).get("experience")
        return next((experience for experience in placement.EXPERIENCES if experience == value), None)
