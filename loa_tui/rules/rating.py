"""Player ratings, and their Glicko-2 update. `placement` estimates a rating while it is provisional."""

import math
from collections.abc import Sequence
from typing import NamedTuple

PLACEMENT_GAME_COUNT = 10
"""The number of games for which a rating is provisional."""
MIN_RATING = 0
# Rating points for each unit of Glicko-2's own scale, on which a lead of 1 is odds of e to 1.
_SCALE = 400 / math.log(10)
_DEFAULT_VOLATILITY = 0.06
_TAU = 0.5
_TOLERANCE = 1e-6
_MAX_DEVIATION = 350.0


class Rating(NamedTuple):
    """A rating `value`, its standard `deviation`, and the number of `games` that it is based on."""

    value: float
    deviation: float
    games: int = 0
    volatility: float = _DEFAULT_VOLATILITY

    @property
    def is_provisional(self) -> bool:
        """Whether the rating is based on fewer than `PLACEMENT_GAME_COUNT` games."""
        return self.games < PLACEMENT_GAME_COUNT


class RatedResult(NamedTuple):
    """The result of one rated game: the `points` scored (1, 0.5 or 0) against a player rated `opponent_rating`.

    `deviation` is the standard deviation of the opponent's rating, which is 0 for a computer opponent.
    """

    opponent_rating: float
    points: float
    deviation: float = 0.0


def compute_expected_score(rating_difference: float) -> float:
    """Return the expected score, from 0 to 1, of a player rated `rating_difference` above the opponent."""
    return 1 / (1 + math.exp(-rating_difference / _SCALE))


def increase_deviation_for_inactivity(rating: Rating, days: float) -> Rating:
    """Return `rating` with its deviation increased for `days` without games. A day is one Glicko-2 rating period."""
    deviation = math.hypot(rating.deviation, _SCALE * rating.volatility * math.sqrt(max(days, 0)))
    return rating._replace(deviation=min(deviation, max(rating.deviation, _MAX_DEVIATION)))


def apply_glicko2_update(rating: Rating, results: Sequence[RatedResult]) -> Rating:
    """Return `rating` updated by Mark Glickman's Glicko-2 for one rating period with `results`."""
    information = score_residual = 0.0
    for result in results:
        weight = 1 / math.sqrt(1 + 3 * (result.deviation / _SCALE / math.pi) ** 2)
        expected_score = compute_expected_score(weight * (rating.value - result.opponent_rating))
        information += (
            weight**2 * expected_score * compute_expected_score(weight * (result.opponent_rating - rating.value))
        )
        score_residual += weight * (result.points - expected_score)
    variance = (rating.deviation / _SCALE) ** 2
    volatility = _solve_volatility(rating.volatility, variance + 1 / information, score_residual / information)
    variance = 1 / (1 / (variance + volatility**2) + information)
    return Rating(
        rating.value + _SCALE * variance * score_residual,
        _SCALE * math.sqrt(variance),
        rating.games + len(results),
        volatility,
    )


def _solve_volatility(previous_volatility: float, variance: float, improvement: float) -> float:
    """Return the new volatility (step 5 of Glicko-2), found by bisection near `previous_volatility`.

    `improvement` is the rating change that the results alone suggest (the paper's delta). `variance` is the variance of
    that estimate plus the squared rating deviation. Both are on the Glicko-2 scale.
    """
    start = 2 * math.log(previous_volatility)

    def evaluate_objective(log_volatility_squared: float) -> float:
        volatility_squared = math.exp(log_volatility_squared)
        likelihood_term = (
            volatility_squared
            * (improvement**2 - variance - volatility_squared)
            / (2 * (variance + volatility_squared) ** 2)
        )
        return likelihood_term - (log_volatility_squared - start) / _TAU**2

    low, high = start - 1, start + 1
    while high - low > _TOLERANCE:
        middle = (low + high) / 2
        low, high = (middle, high) if evaluate_objective(middle) > 0 else (low, middle)
    return math.exp(low / 2)
