"""Tests of the backward propagation of search results."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loa_tui.analysis.propagation import propagate_analyses, propagate_reply_analysis
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.kernel.constants import WIN
from tests.support.helpers import build_history, build_random_history

HISTORY = build_history("loa", "b1b3 h2f2")
POSITION, (PLAYED_MOVE, REPLY) = HISTORY.start, HISTORY.moves
OTHER_MOVE = POSITION.parse_move("g1g3")


def propagate_score(analysis, reply_score, is_exact=False, reply_depth=8):
    return propagate_reply_analysis(
        POSITION, PLAYED_MOVE, analysis, Analysis((REPLY,), reply_score, is_exact, reply_depth)
    )


def test_played_move_with_higher_score_becomes_best_move():
    analysis = propagate_score(Analysis((OTHER_MOVE,), 10, False, 8), -300)
    assert (analysis.line, analysis.score, analysis.exact) == ((PLAYED_MOVE, REPLY), 300, False)


def test_played_move_with_lower_score_changes_nothing():
    analysis = Analysis((OTHER_MOVE,), 10, False, 8)
    assert propagate_score(analysis, 300) == analysis


def test_shallower_reply_analysis_changes_nothing():
    analysis = Analysis((OTHER_MOVE,), 10, False, 8)
    assert propagate_score(analysis, -300, reply_depth=6) == analysis


def test_proven_loss_proves_win_one_ply_earlier():
    analysis = propagate_score(Analysis((OTHER_MOVE,), 10, False, 20), 6 - WIN, is_exact=True)
    assert (analysis.move, analysis.score, analysis.exact) == (PLAYED_MOVE, WIN - 7, True)


@pytest.mark.parametrize(("reply_score", "expected_score"), [(-60, 60), (500, 20)])
def test_score_of_refuted_best_move_falls_to_second_best_score(reply_score, expected_score):
    assert propagate_score(Analysis((PLAYED_MOVE,), 100, False, 8, 20), reply_score).score == expected_score


def test_raised_score_does_not_increase_lead_over_second_best_move():
    analysis = propagate_score(Analysis((PLAYED_MOVE,), 100, False, 8, 90), -900)
    assert (analysis.score, analysis.second_best_score) == (900, 890)


@given(st.sampled_from(["loa", "reversi"]), st.integers(0, 99), st.lists(st.integers(-999, 999), min_size=9))
def test_no_played_move_scores_above_best_move_after_propagation(variant_key, seed, scores):
    history = build_random_history(variant_key, seed, 8)
    analyses = {
        ply: Analysis((position.legal_moves()[0],), scores[ply], False, 5)
        for ply, position in enumerate(history.positions)
    }
    propagated = propagate_analyses(history, analyses)
    assert all(propagated[ply].score >= -propagated[ply + 1].score for ply in range(8))
    for ply, analysis in propagated.items():
        assert type(history).from_moves(history.positions[ply], analysis.line).moves == analysis.line
