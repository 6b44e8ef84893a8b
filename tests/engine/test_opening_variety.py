"""Tests of the random choice of opening moves."""

import random
from collections import Counter

import pytest

from loa_tui.engine.adapter import Analysis
from loa_tui.engine.opening_variety import choose_varied_line, is_varied_ply
from loa_tui.rules import History
from tests.support.helpers import build_history, only_compiled
from tools.engine import check_variety


def count_choices(history, scores, exact=False):
    lines = [Analysis((history.position.parse_move(move),), score, exact) for move, score in scores.items()]
    return Counter(str(choose_varied_line(history, lines, seed).move) for seed in range(400))


def test_better_move_is_chosen_more_often():
    counts = count_choices(build_history("reversi", "f5"), {"d6": 0, "f6": -100, "f4": -400})
    assert counts["d6"] > counts["f6"] > counts["f4"] > 0


def test_much_worse_move_is_never_chosen():
    assert count_choices(build_history("reversi", "f5"), {"d6": 0, "f4": -900}).keys() == {"d6"}


def test_proven_best_move_is_always_chosen():
    assert count_choices(build_history("reversi", "f5"), {"d6": 200, "f6": 199}, exact=True).keys() == {"d6"}


def test_symmetric_moves_are_all_chosen():
    assert count_choices(build_history("reversi"), {"f5": 0}).keys() == {"c4", "d3", "e6", "f5"}


def test_symmetric_moves_count_as_one_candidate():
    counts = count_choices(build_history("loa"), {"b1-b3": 0, "g1-g3": 0, "b8-b6": 0, "c1-c3": 0})
    assert 160 < sum(counts[move] for move in ("c1c3", "f1f3", "c8c6", "f8f6")) < 240


def test_custom_start_position_is_not_varied():
    history = build_history("reversi", "f5")
    assert is_varied_ply(history)
    assert not is_varied_ply(History.from_moves(history.position))


@only_compiled
@pytest.mark.parametrize(("variant_key", "first_move"), [("reversi", "f5"), ("loa", "b1-b3")])
@pytest.mark.parametrize("level", ["1", "9", "hard", "17", "expert"])
def test_level_reaches_five_opening_positions(variant_key, first_move, level):
    first_ply = build_history(variant_key, first_move)
    assert check_variety.count_opening_positions(first_ply, level, 0.01, random.Random(1)) >= 5
