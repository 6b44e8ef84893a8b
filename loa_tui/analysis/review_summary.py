"""Review summary (accuracy, critical moves and the recurring mistake) and the series for the evaluation graph."""

import math
from collections import Counter
from typing import NamedTuple

from loa_tui.analysis import judgment, recurring_mistakes
from loa_tui.analysis.chances import ChanceResult
from loa_tui.analysis.explanations import reversi_features
from loa_tui.analysis.judgment import Judgment, MoveAssessment, compute_win_probability
from loa_tui.analysis.recurring_mistakes import RecurringMistake
from loa_tui.analysis.review import Review
from loa_tui.engine.kernel.constants import DISC
from loa_tui.rules import BLACK, Side
from loa_tui.text import join_words, pluralize

CRITICAL_PLY_COUNT = 3
"""Maximum number of critical moves in a summary."""
GOOD_MOVE_COUNT = 2
"""Maximum number of good moves in a summary."""
# The loss in win probability at which a move's accuracy falls to 1/e.
_ACCURACY_SCALE = 0.12
# Minimum weight of a move, which applies when the game is nearly decided.
_MIN_WEIGHT = 0.15


class ReviewSummary(NamedTuple):
    """Summary of the engine's analysis of a game.

    Moves are identified by 1-based ply numbers, so the first move of the game is ply 1.
    """

    accuracy: dict[Side, int]
    """Each side's accuracy, from 0 to 100."""
    counts: dict[Side, str]
    """Each side's counts of judgments and good moves as text, with the discs lost in Reversi.

    For the opponent of `Review.learner_side`, the counts are of the chances that were taken and missed.
    """
    critical_plies: list[int]
    """Plies of the most important faults and chances taken, in game order. None is by the learner's opponent."""
    good_move_plies: list[int]
    recurring_mistake: RecurringMistake | None
    """The mistake category that lost most win probability in this game alone. `RecentGames` covers several games."""
    mistakes: list[int]
    """Plies of the mistakes and blunders by `Review.advised_sides`, for use as exercises."""


def build_summary(review: Review) -> ReviewSummary:
    """Return the summary of the moves analyzed so far in `review`.

    Good moves are listed only for `review.advised_sides`, and only if they are not among the critical moves.
    """
    assessments = review.get_assessments()
    assessments_by_side = {
        side: [assessment for assessment in assessments.values() if assessment.context.mover is side] for side in Side
    }
    advised_assessments = {
        ply: assessment for ply, assessment in assessments.items() if assessment.context.mover in review.advised_sides
    }
    critical_plies = _select_critical_plies(review)
    good_plies = sorted(
        (ply for ply in advised_assessments if advised_assessments[ply].good_move_margin and ply not in critical_plies),
        key=lambda ply: -advised_assessments[ply].good_move_margin,
    )
    return ReviewSummary(
        {side: _compute_weighted_mean_accuracy(assessments_by_side[side]) for side in Side},
        {
            side: (
                _format_chance_counts(review)
                if side.opponent is review.learner_side
                else _format_judgment_counts(assessments_by_side[side])
            )
            + _format_total_disc_margin_loss(review, side)
            for side in Side
        },
        critical_plies,
        sorted(good_plies[:GOOD_MOVE_COUNT]),
        recurring_mistakes.find_costliest_mistake(recurring_mistakes.list_mistake_costs(advised_assessments.values())),
        [ply for ply in advised_assessments if advised_assessments[ply].judgment.is_serious],
    )


def _select_critical_plies(review: Review) -> list[int]:
    """Return up to `CRITICAL_PLY_COUNT` plies of `review.learner_side`, or of both sides if it is None, in game order.

    Mistakes and blunders are selected first, then chances taken with the best move, and then inaccuracies. Within
    each category, the greatest change in win probability comes first.
    """
    mistakes, taken_chances, inaccuracies = categories = [dict[int, float]() for _ in range(3)]
    for ply, assessment in review.get_assessments().items():
        if assessment.context.opponent is review.learner_side:
            continue
        if assessment.judgment:
            (mistakes if assessment.judgment.is_serious else inaccuracies)[ply] = assessment.loss
        elif assessment.is_best and (chance := review.get_chance(ply)):
            taken_chances[ply] = chance.error.loss
    plies = [ply for losses in categories for ply in sorted(losses, key=losses.__getitem__, reverse=True)]
    return sorted(plies[:CRITICAL_PLY_COUNT])


def _format_chance_counts(review: Review) -> str:
    """Return text such as "gave 3 chances, 2 taken and 1 missed", about the opponent of `review.learner_side`."""
    counts = Counter(chance.result for ply in review.get_assessments() if (chance := review.get_chance(ply)))
    if not counts:
        return "gave no chances"
    results_text = join_words([f"{counts[result]} {result}" for result in ChanceResult if counts[result]])
    return f"gave {pluralize(counts.total(), 'chance')}, {results_text}"


def _compute_weighted_mean_accuracy(assessments: list[MoveAssessment]) -> int:
    """Return the weighted mean accuracy, from 0 to 100, of the unforced moves in `assessments`.

    A move has less weight if the win probability before the move is close to 0 or 1.
    """
    total = total_weight = 0.0
    for assessment in assessments:
        if len(assessment.context.position.legal_moves()) > 1:
            win_probability = compute_win_probability(assessment.context.position, assessment.context.analysis.score)
            weight = max(4 * win_probability * (1 - win_probability), assessment.loss, _MIN_WEIGHT)
            total += weight * math.exp(-assessment.loss / _ACCURACY_SCALE)
            total_weight += weight
    return round(100 * total / total_weight) if total_weight else 100


def _format_judgment_counts(assessments: list[MoveAssessment]) -> str:
    judgment_counts = Counter(assessment.judgment for assessment in assessments)
    counts = [
        pluralize(judgment_counts[move_judgment], move_judgment)
        for move_judgment in (Judgment.BLUNDER, Judgment.MISTAKE)
        if judgment_counts[move_judgment]
    ]
    if inaccuracy_count := judgment_counts[Judgment.INACCURACY]:
        counts.append(f"{inaccuracy_count} {Judgment.INACCURACY if inaccuracy_count == 1 else 'inaccuracies'}")
    if good_move_count := sum(bool(assessment.good_move_margin) for assessment in assessments):
        counts.append(pluralize(good_move_count, judgment.GOOD_MOVE_LABEL))
    return ", ".join(counts) or "no mistakes"


def compute_total_disc_margin_loss(review: Review, side: Side) -> int:
    """Return the total evaluation loss, in discs, of the moves that `side` played in the Reversi `review`."""
    return sum(
        assessment.discs_lost for assessment in review.get_assessments().values() if assessment.context.mover is side
    )


def _format_total_disc_margin_loss(review: Review, side: Side) -> str:
    return (
        ""
        if review.history.start.HAS_MOVING_PIECES
        else f"; {pluralize(compute_total_disc_margin_loss(review, side), 'disc')} lost"
    )


_DISC_SCALES = (8, 16, 24, 32, 48, 64)


class EvalSeries(NamedTuple):
    """Black's advantage at each ply, with the axis labels of the evaluation graph."""

    values: tuple[float | None, ...]
    """Advantage from -1 to 1, or None for a ply that is not analyzed yet."""
    max_label: str
    zero_label: str


def build_eval_series(review: Review) -> EvalSeries:
    """Return the evaluation series of `review`: win probability in Lines of Action, and disc margin in Reversi."""
    plies = range(len(review.history.positions))
    if review.history.start.HAS_MOVING_PIECES:
        probabilities = map(review.get_black_win_probability, plies)
        return EvalSeries(
            tuple(None if probability is None else 2 * probability - 1 for probability in probabilities), "100%", "50%"
        )
    disc_margins = [_compute_black_disc_margin(review, ply) for ply in plies]
    max_margin = max(abs(margin or 0) for margin in disc_margins)
    scale = next((scale for scale in _DISC_SCALES if max_margin <= scale), _DISC_SCALES[-1])
    return EvalSeries(
        tuple(None if margin is None else min(max(margin / scale, -1), 1) for margin in disc_margins), f"+{scale}", "0"
    )


def _compute_black_disc_margin(review: Review, ply: int) -> float | None:
    position = review.history.positions[ply]
    if ply == review.position_count:
        return reversi_features.compute_final_disc_margin(position, BLACK)
    if not (analysis := review.analyses.get(ply)):
        return None
    return analysis.score / DISC * (1 if position.turn is BLACK else -1)
