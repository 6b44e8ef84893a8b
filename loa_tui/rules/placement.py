"""Provisional ratings: a Bayesian estimate from a player's stated experience, their choice of level and their results.

Glicko-2 alone changes a new player's rating by at most the gap between two computer levels per game, so a strong
player's rating would need dozens of games to converge.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from loa_tui.rules import daily, levels
from loa_tui.rules.rating import Rating, compute_expected_score
from loa_tui.rules.variants import Variant


class _Prior(NamedTuple):
    """A two-sided exponential distribution of ratings, whose median is the rating of `level`."""

    level: str
    spread_below: float
    """The mean distance from the median of the ratings below it."""
    spread_above: float
    choice_weight: float = 0.3
    """The probability that a level that the player chooses describes them better than this distribution does."""


_PRIORS = {
    None: _Prior("1", 80, 1350, choice_weight=0.8),
    "new": _Prior("1", 80, 900, choice_weight=0.1),
    "casual": _Prior("4", 300, 600),
    "club": _Prior("10", 500, 500),
    "strong": _Prior("15", 500, 500),
}
EXPERIENCES = tuple(filter(None, _PRIORS))
"""The values of the `experience` setting, weakest first. None stands for a player who has stated none."""
_CHOICE_SPREAD = 500
# An opponent rated this much above the player was not selected by `AUTO`: it is over half the gap between levels.
_MIN_CHOICE_LEAD = 140
# Beginners also try the strongest levels, so a choice counts as at most this far above the starting rating.
_MAX_CHOICE_LEAD = 1600
# A loss has full weight if the player's expected score was at least this, as it is against the next stronger level.
_FULL_WEIGHT_EXPECTED_SCORE = 0.25
# Below that score, the weight falls with this power of it: to a twentieth against a level rated 400 above the player.
_TEMPERING_POWER = 3
# The grid of candidate ratings, as offsets from the weakest level's rating. Each is the centre of a bin of width 10.
_OFFSETS = range(-405, 4200, 10)


class PlacementGame(NamedTuple):
    """A rated game in which a player rated `rating_before` scored `points` (1, 0.5 or 0) against `level`."""

    level: str
    opponent_rating: float
    points: float
    rating_before: float


def get_starting_level(experience: str | None) -> str:
    """Return the numbered level whose rating is the starting rating of a player with `experience`."""
    return _PRIORS[experience].level


def compute_placement_rating(variant: Variant, experience: str | None, games: Sequence[PlacementGame]) -> Rating:
    """Return the rating in `variant` of a player with `experience` after `games`: the median of the posterior.

    Return the starting rating if `games` is empty. A loss never raises a rating, and a win never lowers one, except in
    the first game, whose `rating_before` is not displayed.
    """
    prior, level_ratings = _PRIORS[experience], levels.get_level_ratings(variant)
    starting_rating = level_ratings[prior.level]
    candidates = [level_ratings[levels.NUMBERED_LEVELS[0]] + offset for offset in _OFFSETS]
    weights = _compute_prior_weights(candidates, starting_rating, prior.spread_below, prior.spread_above)
    if (chosen_rating := _find_highest_chosen_rating(games)) is not None:
        choice_weights = _compute_prior_weights(
            candidates, min(chosen_rating, starting_rating + _MAX_CHOICE_LEAD), _CHOICE_SPREAD, _CHOICE_SPREAD
        )
        weights = [
            (1 - prior.choice_weight) * weight + prior.choice_weight * choice_weight
            for weight, choice_weight in zip(weights, choice_weights, strict=True)
        ]
    for game in games:
        weights = [
            weight * _compute_likelihood(game, candidate) for candidate, weight in zip(candidates, weights, strict=True)
        ]
    total = sum(weights)
    value: float = next(
        candidate
        for candidate, cumulative_weight in zip(candidates, accumulate(weights), strict=True)
        if cumulative_weight >= total / 2
    )
    variance = math.sumprod(weights, ((candidate - value) ** 2 for candidate in candidates)) / total
    match games:
        case []:
            value = starting_rating
        case [_, *_, PlacementGame(points=0, rating_before=rating_before)]:
            value = min(value, rating_before)
        case [_, *_, PlacementGame(points=1, rating_before=rating_before)]:
            value = max(value, rating_before)
    return Rating(value, math.sqrt(variance), len(games))


def _compute_prior_weights(
    candidates: Sequence[int], median: float, spread_below: float, spread_above: float
) -> list[float]:
    """Return the probability of each rating in `candidates`, with half of the total on each side of `median`."""
    below = [math.exp((candidate - median) / spread_below) for candidate in candidates if candidate <= median]
    above = [math.exp((median - candidate) / spread_above) for candidate in candidates if candidate > median]
    return [weight / total for side, total in ((below, 2 * sum(below)), (above, 2 * sum(above))) for weight in side]


def _find_highest_chosen_rating(games: Sequence[PlacementGame]) -> float | None:
    """Return the rating of the strongest level that the player chose in `games`, or None if they chose none.

    A level counts as chosen if it is above the one that `AUTO` selected and above every earlier opponent, which
    excludes a rematch. The level of the daily challenge never counts: it is also the default of `loa play`.
    """
    chosen_rating, highest_rating = None, -math.inf
    for game in games:
        if game.level != daily.LEVEL:
            if game.opponent_rating > max(highest_rating, game.rating_before + _MIN_CHOICE_LEAD):
                chosen_rating = game.opponent_rating
            highest_rating = max(highest_rating, game.opponent_rating)
    return chosen_rating


def _compute_likelihood(game: PlacementGame, candidate: float) -> float:
    """Return the likelihood of the result of `game` for a player rated `candidate`.

    The likelihood of a loss is tempered: its exponent falls towards 0 with the player's expected score.
    """
    lead, exponent = candidate - game.opponent_rating, 1.0
    if game.points == 0:
        expected_score = compute_expected_score(game.rating_before - game.opponent_rating)
        exponent = min(expected_score / _FULL_WEIGHT_EXPECTED_SCORE, 1) ** _TEMPERING_POWER
    return math.pow(
        compute_expected_score(lead) ** game.points * compute_expected_score(-lead) ** (1 - game.points), exponent
    )
