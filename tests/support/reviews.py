"""Helpers that run part of a review."""

from loa_tui.analysis.review import Review
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.kernel.limits import SearchLimits


def run_pending_stage(game_review):
    for update in game_review.analyze_positions(SearchLimits()):
        game_review.apply_update(update)
    return game_review


def save_first_pass_with_false_blunder(user, game):
    """Cache an unverified review of the Lines of Action `game`, in which a wrong score makes move 1 a blunder."""
    game_review = run_pending_stage(Review(user, game))
    game_review.analyses[0] = Analysis((game.history.start.parse_move("b1h1"),), 5000, False, 1)
    assert game_review.get_assessment(1).glyph == "??"
    game_review.save_analyses()
