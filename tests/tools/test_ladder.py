import json

import pytest

from loa_tui.engine.skill import SKILL_LEVELS, HeuristicLevel
from loa_tui.rules import VARIANTS, levels
from loa_tui.rules.levels import NUMBERED_LEVELS
from tests.support.helpers import only_compiled
from tools.engine import ladder

RESULTS = json.loads(ladder.RESULTS_FILE.read_text())


def test_recorded_ladder_scores_are_in_expected_range():
    for match in ladder.iter_matches():
        assert match.expected_range[0] <= ladder.compute_score(RESULTS[match.key]) <= match.expected_range[1], match.key


def test_ladder_results_of_heuristic_levels_are_current():
    """Check that the engine match results in ladder.json were recorded with the current settings of each
    `HeuristicLevel`.

    Each `NodeLimitedLevel` also depends on the network weights, and is checked in test_calibrate.py.
    """
    for match in ladder.iter_matches():
        skills = SKILL_LEVELS[VARIANTS[match.variant_key].position_class.FAMILY]
        names = [name for name in (match.first, match.second) if name in NUMBERED_LEVELS]
        if all(isinstance(skills[int(name) - 1], HeuristicLevel) for name in names):
            assert RESULTS[match.key]["fingerprint"] == match.fingerprint, "run `python -m tools.engine.ladder --keep`"


def test_rating_fit_converts_score_to_elo_difference():
    results = {match.key: {"won": 3, "drawn": 0, "lost": 1} for match in ladder.iter_matches()}
    ratings = ladder.fit_ratings("loa", results)
    assert ratings["13"] - ratings["12"] == pytest.approx(191, abs=2)


def test_results_of_a_pair_of_ladder_games_are_deterministic():
    match = ladder.LadderMatch("reversi", "3", "2", 2)
    first_run, second_run = ([ladder.play_game_pair(match, index) for index in range(6)] for _ in range(2))
    assert first_run == second_run
    assert {points for pair in first_run for points in pair} >= {0, 1}


@only_compiled
def test_ladder_writes_fitted_ratings(run_tool, monkeypatch, tmp_path):
    monkeypatch.setattr(ladder, "iter_matches", lambda: [ladder.LadderMatch("reversi", "medium", "1", 2, (0.9, 1))])
    monkeypatch.setattr(ladder, "RESULTS_FILE", tmp_path / "ladder.json")
    monkeypatch.setattr(levels, "RATINGS_FILE", tmp_path / "ratings.json")
    assert run_tool(ladder) == (0, "ok   reversi: medium against 1: 100.0% of 2\n")
    ratings = json.loads(levels.RATINGS_FILE.read_text())["reversi"]
    assert ratings["1"] < ratings["medium"] == ladder.ANCHOR_RATING
