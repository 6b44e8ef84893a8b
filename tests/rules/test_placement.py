import math
import random
from itertools import product

import pytest

from loa_tui.rules import VARIANTS, levels, placement
from loa_tui.rules.placement import EXPERIENCES, PlacementGame
from loa_tui.rules.rating import compute_expected_score
from loa_tui.rules.variants import LOA, REVERSI


def replay_results(variant, experience, results):
    """Return the placement games and the final rating for `results`, a sequence of (level or `AUTO`, points)."""
    games, value = [], placement.compute_placement_rating(variant, experience, []).value
    for requested_level, points in results:
        is_auto = requested_level == levels.AUTO
        level = levels.find_level_nearest_to_rating(variant, value) if is_auto else requested_level
        games.append(PlacementGame(level, levels.get_level_ratings(variant)[level], points, value))
        value = placement.compute_placement_rating(variant, experience, games).value
    return games, value


def find_auto_level(variant, experience, results):
    return int(levels.find_level_nearest_to_rating(variant, replay_results(variant, experience, results)[1]))


def compute_probability(games, player_rating):
    return math.prod(
        compute_expected_score((player_rating - game.opponent_rating) * (1 if game.points else -1)) for game in games
    )


@pytest.mark.parametrize("variant", [LOA, REVERSI], ids=lambda variant: variant.key)
@pytest.mark.parametrize(
    ("strength", "experience"), [(2, "new"), (9, "club"), (16, "strong"), (2, None), (9, None), (16, None)]
)
def test_fifth_game_is_within_two_levels(variant, strength, experience):
    """Sum over all results of four games. `tools.engine.placement` runs the same check with real games."""
    player_rating, probability = levels.get_level_ratings(variant)[str(strength)], 0
    for all_points in product((0, 1), repeat=4):
        games, value = replay_results(variant, experience, [(levels.AUTO, points) for points in all_points])
        if abs(int(levels.find_level_nearest_to_rating(variant, value)) - strength) <= 2:
            probability += compute_probability(games, player_rating)
    assert probability >= 0.9


@pytest.mark.parametrize("variant", [LOA, REVERSI], ids=lambda variant: variant.key)
@pytest.mark.parametrize("strength", [2, 9, 16])
def test_tenth_game_is_within_two_levels(variant, strength):
    rng, level_ratings, placed_count = random.Random(strength), levels.get_level_ratings(variant), 0
    for _ in range(30):
        games, value = replay_results(variant, None, [])
        for _ in range(9):
            level = levels.find_level_nearest_to_rating(variant, value)
            has_won = rng.random() < compute_expected_score(level_ratings[str(strength)] - level_ratings[level])
            games.append(PlacementGame(level, level_ratings[level], has_won, value))
            value = placement.compute_placement_rating(variant, None, games).value
        placed_count += abs(int(levels.find_level_nearest_to_rating(variant, value)) - strength) <= 2
    assert placed_count >= 24


def test_rating_never_moves_against_result():
    rng = random.Random(1)
    for _ in range(40):
        variant, experience = rng.choice(list(VARIANTS.values())), rng.choice((None, *EXPERIENCES))
        results = [(rng.choice(levels.ALL_LEVELS), rng.choice((0, 0.5, 1))) for _ in range(rng.randrange(1, 6))]
        level = rng.choice(levels.ALL_LEVELS)
        after_loss, initial, after_win = (
            replay_results(variant, experience, results + latest)[1] for latest in ([(level, 0)], [], [(level, 1)])
        )
        assert after_loss <= initial <= after_win


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
@pytest.mark.parametrize("experience", [None, *EXPERIENCES])
@pytest.mark.parametrize("earlier_points", [(0,), (1,), (1, 1), (1, 0, 1)], ids=str)
def test_loss_to_far_higher_level_costs_little(variant, experience, earlier_points):
    results = [(levels.AUTO, points) for points in earlier_points]
    initial = replay_results(variant, experience, results)[1]
    far_levels = [level for level, value in levels.get_level_ratings(variant).items() if value >= initial + 400]
    for level in far_levels[:3]:
        assert initial - replay_results(variant, experience, [*results, (level, 0)])[1] <= 100


def test_later_choice_of_level_raises_next_estimate():
    win = (levels.AUTO, 1)
    assert find_auto_level(LOA, None, [win, ("12", 0), win]) > find_auto_level(LOA, None, [win, win])


def test_stated_experience_outweighs_choice_of_level():
    assert find_auto_level(LOA, "new", [("expert", 0)]) <= 2


def test_mistaken_choice_is_corrected_in_two_losses():
    assert find_auto_level(LOA, None, [("expert", 0), (levels.AUTO, 0), (levels.AUTO, 0)]) <= 2


def test_medium_is_not_a_choice():
    assert find_auto_level(LOA, None, [("medium", 0)]) == 1


def test_rematch_is_not_a_choice():
    games, _ = replay_results(LOA, "club", [(levels.AUTO, 0), ("10", 0)])
    level_10_rating = levels.get_level_ratings(LOA)["10"]
    as_offered = [games[0], games[1]._replace(rating_before=level_10_rating, points=0.5)]
    as_rematch = [games[0], games[1]._replace(points=0.5)]
    assert games[1].rating_before < level_10_rating - 200
    assert placement.compute_placement_rating(LOA, "club", as_rematch) == placement.compute_placement_rating(
        LOA, "club", as_offered
    )
