import random

import pytest

from loa_tui.rules import VARIANTS, LoaError, levels, rating
from loa_tui.rules.rating import RatedResult, Rating
from loa_tui.rules.time_control import TimeControl, format_time_left, parse_time_control


def test_glicko2_matches_published_example():
    updated = rating.apply_glicko2_update(
        Rating(1500, 200), [RatedResult(1400, 1, 30), RatedResult(1550, 0, 100), RatedResult(1700, 0, 300)]
    )
    assert updated[:3] == (pytest.approx(1464.06, abs=0.02), pytest.approx(151.52, abs=0.01), 3)
    assert updated.volatility == pytest.approx(0.05999, abs=1e-5)


def test_rating_moves_in_direction_of_game_result():
    rng = random.Random(1)
    for _ in range(60):
        initial, opponent = Rating(rng.uniform(300, 4000), rng.uniform(50, 900), 10), rng.uniform(300, 4000)
        after_loss, after_win = (
            rating.apply_glicko2_update(initial, [RatedResult(opponent, points)]) for points in (0, 1)
        )
        assert after_loss.value <= initial.value <= after_win.value


def test_inactivity_increases_rating_deviation_up_to_limit():
    established = Rating(1500, 60, 30)
    assert (
        rating.increase_deviation_for_inactivity(established, 0)
        == established
        == rating.increase_deviation_for_inactivity(established, -3)
    )
    assert rating.increase_deviation_for_inactivity(established, 100).deviation == pytest.approx(120.3, abs=0.1)
    assert rating.increase_deviation_for_inactivity(established, 100_000) == Rating(1500, 350, 30)


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_engine_levels_are_listed_weakest_first(variant):
    level_ratings = levels.get_level_ratings(variant)
    assert [level for level in level_ratings if level.isdecimal()] == list(levels.NUMBERED_LEVELS)
    assert [level for level in level_ratings if not level.isdecimal()] == ["easy", "medium", "hard", "expert"]
    assert (level_ratings["medium"], list(level_ratings)[-1]) == (1500, "expert")
    assert [levels.find_next_stronger_level(variant, level) for level in ("1", "20", "expert")] == [
        "2",
        "expert",
        "expert",
    ]


@pytest.mark.parametrize(
    ("text", "expected", "expected_text"),
    [("5+3", TimeControl(5, 3), "5+3"), ("0.1+0", TimeControl(0.1, 0), "0.1+0"), ("180", TimeControl(180, 0), "180+0")],
)
def test_valid_time_control_is_parsed(text, expected, expected_text):
    assert (parse_time_control(text), str(expected)) == (expected, expected_text)


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("0+3", "from 0.1 to 180 minutes"),
        ("181+0", "from 0.1 to 180 minutes"),
        ("5+999", "at most 180 seconds"),
        ("3d", "on a server"),
        *((text, "is not a clock") for text in ("", "5+", "-5+3", "nan+1", "5+3+1", "٥+٣", "1e1+0")),
    ],
)
def test_invalid_time_control_is_rejected(text, expected_error):
    with pytest.raises(LoaError, match=expected_error):
        parse_time_control(text)


def test_displayed_time_left_rounds_up_to_seconds():
    assert [format_time_left(seconds) for seconds in (300, 59.2, 0.01, 0, 10_800)] == [
        "5:00",
        "1:00",
        "0:01",
        "0:00",
        "180:00",
    ]
