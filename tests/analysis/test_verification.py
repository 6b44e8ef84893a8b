"""Tests of the verification of a review's marks, and of its cached state."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from loa_tui.analysis import cache, judgment, review
from loa_tui.analysis.judgment import Judgment
from loa_tui.analysis.move_roles import MoveRole
from loa_tui.analysis.review import NODES_PER_REVIEW, Review, ReviewStage
from loa_tui.analysis.verification import MarkVerifier
from loa_tui.engine import weights
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import LoaAdapter
from loa_tui.engine.analyzer import PositionAnalyzer
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.rules import VARIANTS, WHITE, Game
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import Backend
from tests.analysis.test_judgment import load_game
from tests.support.helpers import build_history, build_random_history
from tests.support.reviews import run_pending_stage, save_first_pass_with_false_blunder
from tools.review.seeded_games import run_review

pytestmark = pytest.mark.skipif(not COMPILED, reason="the interpreted kernel verifies no marks")
OPENING_GAME = Game(LOA, build_history("loa", "b1b3 h2f2 g1g3"))


class SlotCountingBackend(Backend):
    slot_count = 0

    @contextmanager
    def acquire_search_slot(self, search_limits, is_quick=False):
        self.slot_count += not is_quick
        yield


@pytest.fixture
def deepened_plies(monkeypatch):
    """Return a list to which the ply of each verification search is appended."""
    plies, deepen_position = [], PositionAnalyzer.deepen_position

    def record_ply(self, history, *args):
        plies.append(len(history.moves))
        return deepen_position(self, history, *args)

    monkeypatch.setattr(PositionAnalyzer, "deepen_position", record_ply)
    return plies


def test_expert_is_not_blamed_in_game_that_it_won(monkeypatch):
    monkeypatch.setattr(review, "NODES_PER_POSITION", judgment.SHALLOW_NODE_LIMIT)
    monkeypatch.setattr(review, "NODES_PER_REVIEW", NODES_PER_REVIEW)
    game_review = run_review(load_game("reviewed/blames-the-winner.pgn"))
    blamed_sides = {game_review.get_assessment(ply).context.mover for ply in game_review.list_serious_mistake_plies()}
    assert WHITE not in blamed_sides


def test_reopened_review_verifies_marks_of_saved_first_pass(user):
    save_first_pass_with_false_blunder(user, OPENING_GAME)
    game_review = Review(user, OPENING_GAME)
    assert (game_review.pending_stage, game_review.get_judgment(1)) == (ReviewStage.VERIFICATION, Judgment.BLUNDER)
    game_review.run_pending_stages()
    game_review.save_analyses()
    reopened_review = Review(user, OPENING_GAME)
    assert (reopened_review.pending_stage, reopened_review.get_judgment(1)) == (None, Judgment.NONE)


def test_verification_corrects_wrong_best_move(user):
    game_review = run_pending_stage(Review(user, Game(LOA, build_history("loa", "b1h1 h2f2"))))
    game_review.analyses[0] = replace(game_review.analyses[0], line=game_review.history.moves[:1], depth=1)
    assert game_review.get_assessment(1).is_best
    assert not run_pending_stage(game_review).get_assessment(1).is_best


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_interrupted_verification_has_same_result(user, monkeypatch, variant_key):
    monkeypatch.setattr(review, "NODES_PER_POSITION", 2000)
    monkeypatch.setattr(review, "NODES_PER_REVIEW", 100_000)
    game = Game(VARIANTS[variant_key], build_random_history(variant_key, 1, 10))
    game_review, search_limits = run_pending_stage(Review(user, game)), SearchLimits()
    first_pass_analyses = dict(game_review.analyses)
    for update in game_review.analyze_positions(search_limits):
        game_review.apply_update(update)
        search_limits.cancel()
    assert game_review.progress > 0
    assert (game_review.pending_stage, game_review.analyses) == (ReviewStage.VERIFICATION, first_pass_analyses)
    assert run_pending_stage(game_review).analyses == run_review(game).analyses != first_pass_analyses


def test_move_nearest_to_mistake_threshold_is_searched_first(deepened_plies):
    history = build_history("loa", "b1b3 h2f2 g1g3 a7c7 b8b6")
    scores = [0] * 6
    scores[2] = next(score for score in range(999) if judgment.compute_win_probability(history.start, score) > 0.62)
    analyses = {
        ply: Analysis((max(position.legal_moves()),), scores[ply], False, 20 - 2 * ply)
        for ply, position in enumerate(history.positions)
    }
    next(MarkVerifier(Game(LOA, history), analyses, 100, 10_000).iter_progress(Backend(), SearchLimits()))
    assert deepened_plies == [2]


def test_each_search_waits_for_its_own_slot(user, deepened_plies):
    game_review = run_pending_stage(Review(user, OPENING_GAME))
    user.backend = SlotCountingBackend()
    run_pending_stage(game_review)
    assert user.backend.slot_count == len(deepened_plies) > 1


def test_given_moves_are_not_verified(deepened_plies):
    run_review(replace(OPENING_GAME, given_ply_count=2))
    assert set(deepened_plies) == {2, 3}


def test_cached_review_is_not_used_with_other_weights(user, monkeypatch, tmp_path):
    run_pending_stage(Review(user, OPENING_GAME)).save_analyses()
    assert Review(user, OPENING_GAME).is_complete
    (path := tmp_path / "loa.bin").write_bytes(b"other weights")
    monkeypatch.setattr(weights, "get_weights_path", lambda family: path)
    monkeypatch.setattr(cache, "_compute_weights_checksum", cache._compute_weights_checksum.__wrapped__)
    assert not Review(user, OPENING_GAME).analyses


def test_cached_review_is_not_used_with_other_search_params(user, monkeypatch):
    run_pending_stage(Review(user, OPENING_GAME)).save_analyses()
    monkeypatch.setitem(LoaAdapter.search_params, "futility_margin", 1)
    assert not Review(user, OPENING_GAME).analyses


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_every_serious_mistake_has_reason_or_refutation(monkeypatch, variant_key):
    monkeypatch.setattr(review, "NODES_PER_POSITION", 300)
    monkeypatch.setattr(review, "NODES_PER_REVIEW", 10_000)
    for detector_list_name in ("LOA_DETECTORS", "REVERSI_DETECTORS"):
        monkeypatch.setattr(judgment.explanations, detector_list_name, ())
    monkeypatch.setattr(judgment, "_assess_move_in_context", judgment._assess_move_in_context.__wrapped__)
    game_review = run_review(Game(VARIANTS[variant_key], build_random_history(variant_key, 2, 30)))
    assessments = map(game_review.get_assessment, game_review.list_serious_mistake_plies())
    unexplained = [assessment for assessment in assessments if not assessment.explanation.theme]
    assert unexplained
    for assessment in unexplained:
        assert (MoveRole.PUNISHING, assessment.context.reply) in assessment.mentioned_moves
        assert assessment.context.reply_text in assessment.explanation.sentence
