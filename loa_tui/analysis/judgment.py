"""Assessment of a move by how much it lowers its player's win probability, and formatting of assessments as review
comments.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from loa_tui.analysis import explanations
from loa_tui.analysis.explanations import Explanation, MoveContext, reversi_features
from loa_tui.analysis.explanations.context import list_immediate_wins
from loa_tui.analysis.move_roles import MentionedMoves, MoveRole
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.analyzer import PositionAnalyzer
from loa_tui.engine.kernel.constants import DISC
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.threads import get_max_thread_count
from loa_tui.rules import History, LoaError, Move, Position
from loa_tui.rules.symmetry import compute_symmetric_moves
from loa_tui.session.backend import Backend
from loa_tui.text import pluralize


class Judgment(StrEnum):
    """Severity of a bad move."""

    NONE = ""
    MISTAKE = "mistake"
    BLUNDER = "blunder"
    INACCURACY = "inaccuracy"

    @property
    def is_serious(self) -> bool:
        """Whether this is `MISTAKE` or `BLUNDER`."""
        return self in (Judgment.MISTAKE, Judgment.BLUNDER)

    @property
    def name_with_article(self) -> str:
        """The judgment's name preceded by an indefinite article, such as "an inaccuracy"."""
        return f"an {self}" if self is Judgment.INACCURACY else f"a {self}"


JUDGMENT_GLYPHS = {Judgment.BLUNDER: "??", Judgment.MISTAKE: "?", Judgment.INACCURACY: "?!", Judgment.NONE: ""}
"""Annotation glyph for each judgment."""
SHALLOW_NODE_LIMIT = 50_000
"""Node limit for each of the two searches that assess a move while the player waits."""
JUDGMENT_THRESHOLDS = {Judgment.BLUNDER: 0.25, Judgment.MISTAKE: 0.13, Judgment.INACCURACY: 0.07}
"""Minimum loss in win probability for each judgment, the most severe first."""
# Minimum score loss, as a fraction of the adapter's `human_score_scale`, at which a lost piece or corner is marked.
_MIN_MATERIAL_LOSS = 0.12
# The multiple of that loss from which it is a mistake. A smaller one is within a search's error, and is an inaccuracy.
_MATERIAL_MISTAKE_FACTOR = 2
# Minimum lead in win probability over the second-best move, for a move to be marked as good.
_MIN_GOOD_MOVE_MARGIN = 0.10
# With fewer empty squares the best move is too easy to be marked as good.
_MIN_GOOD_MOVE_EMPTY_COUNT = 6
# Lower bound on the win probability of a proven win, however small its margin.
_MIN_PROVEN_WIN_PROBABILITY = 0.85


class MoveAssessment(NamedTuple):
    """The engine's assessment of one played move. `explanation` is empty if `judgment` is `Judgment.NONE`."""

    context: MoveContext
    loss: float
    """Decrease in the mover's win probability, from 0 to 1."""
    judgment: Judgment
    explanation: Explanation
    good_move_margin: float = 0.0
    """Lead in win probability over the second-best move if this was the only good move, otherwise 0."""
    discs_lost: int = 0
    """In Reversi, the difference in final disc margin between the best move and this one."""

    @property
    def glyph(self) -> str:
        """The annotation glyph, such as "??" or "!"."""
        return "!" if self.good_move_margin else JUDGMENT_GLYPHS[self.judgment]

    @property
    def is_best(self) -> bool:
        """Whether the played move is the engine's best move, or is equivalent to the best move."""
        return self.context.move == self.context.best_move

    @property
    def is_exact(self) -> bool:
        """Whether `loss`, the decrease in win probability, comes from exact scores rather than heuristic estimates."""
        return self.context.is_proven

    @property
    def mentioned_moves(self) -> MentionedMoves:
        """The moves that the review comment on this move mentions, each paired with its `MoveRole`."""
        context = self.context
        if not self.judgment:
            return ((MoveRole.BETTER, context.move),) if self.good_move_margin else ()
        refutation_moves = (
            ((MoveRole.PUNISHING, context.reply),) if self.explanation.mentions_reply and context.reply else ()
        )
        return ((MoveRole.PLAYED, context.move), (MoveRole.BETTER, context.best_move), *refutation_moves)


def compute_win_probability(position: Position, score: int, is_proven: bool = False) -> float:
    """Convert the engine `score` of `position` to the side to move's win probability, counting a draw as 0.5.

    `is_proven` means that `score` is exact. The result is then at least `_MIN_PROVEN_WIN_PROBABILITY` for a win, and at
    most `1 - _MIN_PROVEN_WIN_PROBABILITY` for a loss.
    """
    estimate = (1 + math.tanh(score / get_adapter(position).human_score_scale / 2)) / 2
    if not (is_proven and score):
        return estimate
    return max(estimate, _MIN_PROVEN_WIN_PROBABILITY) if score > 0 else min(estimate, 1 - _MIN_PROVEN_WIN_PROBABILITY)


def assess_move(history: History, move: Move, analysis: Analysis, reply_analysis: Analysis | None) -> MoveAssessment:
    """Return the assessment of playing `move` in the last position of `history`.

    `analysis` is of the position before `move`. `reply_analysis` is of the position after `move`, or None if `move`
    ends the game.
    """
    outcome = history.play(move).outcome
    points = {None: 0.5, history.position.turn: 1.0}.get(outcome.winner, 0.0) if outcome else None
    return _assess_move_in_context(MoveContext(history.position, move, analysis, reply_analysis), points)


@lru_cache(512)
def _assess_move_in_context(context: MoveContext, points: float | None) -> MoveAssessment:
    """Return the assessment of `context.move`.

    `points` is the mover's result (1, 0.5 or 0) if the move ends the game, and otherwise None. Results are cached so
    that a background thread can compute them before the UI thread needs them.
    """
    if context.move == context.best_move:
        return MoveAssessment(
            context,
            0.0,
            Judgment.NONE,
            Explanation(),
            _compute_margin_over_second_best_move(context) if points is None else 0.0,
        )
    if _is_equivalent_to_best_move(context, points):
        analysis = replace(context.analysis, line=(context.move, *context.refutation), second_best_score=None)
        return MoveAssessment(replace(context, analysis=analysis), 0.0, Judgment.NONE, Explanation())
    loss, discs_lost = _compute_win_probability_loss(context, points), _compute_final_disc_margin_loss(context)
    if context.analysis.is_lost:
        return MoveAssessment(context, loss, Judgment.NONE, Explanation(), discs_lost=discs_lost)
    judgment = _classify_mistake_severity(context, points, loss)
    if material_loss := _find_reply_that_wins_material(context):
        context, explanation = material_loss
        if not judgment.is_serious:
            judgment = _classify_material_loss(context)
        return MoveAssessment(context, loss, judgment, explanation, discs_lost=discs_lost)
    if not judgment:
        return MoveAssessment(context, loss, judgment, Explanation(), discs_lost=discs_lost)
    context = explanations.build_context_preferring_immediate_wins(context)
    # The loss is too small, or the game too decided, to count as lost material.
    explanation = explanations.explain_mistake(context)._replace(loses_material=False)
    if judgment.is_serious and not explanation.theme:
        explanation = explanations.add_refutation(context, explanation)
    return MoveAssessment(context, loss, judgment, explanation, discs_lost=discs_lost)


def _is_equivalent_to_best_move(context: MoveContext, points: float | None) -> bool:
    """Return whether `context.move` is equivalent to `context.best_move`.

    Two moves are equivalent if a board symmetry maps one to the other, if both force a win in the same number of moves,
    or if both have the same exact Reversi score. `points` is the mover's result (1, 0.5 or 0) if `context.move` ends
    the game, and otherwise None.
    """
    if context.move in compute_symmetric_moves(context.position, context.best_move):
        return True
    if not context.position.HAS_MOVING_PIECES:
        return context.is_proven and not _compute_final_disc_margin_loss(context)
    if not context.reply_analysis:
        return points == 1
    # A forced connection's score decreases by one per ply.
    return context.reply_analysis.is_lost and -context.reply_analysis.score - 1 >= context.analysis.score


def _compute_margin_over_second_best_move(context: MoveContext) -> float:
    position, analysis = context.position, context.analysis
    if (
        analysis.second_best_score is None
        or analysis.is_lost
        or position.count_empty_squares() < _MIN_GOOD_MOVE_EMPTY_COUNT
    ):
        return 0.0
    margin = compute_win_probability(position, analysis.score) - compute_win_probability(
        position, analysis.second_best_score
    )
    return margin if margin >= _MIN_GOOD_MOVE_MARGIN else 0.0


def _classify_mistake_severity(context: MoveContext, points: float | None, loss: float) -> Judgment:
    if context.is_proven and _compute_proven_game_points_after_move(context, points) < _convert_score_to_game_points(
        context.analysis.score
    ):
        return Judgment.BLUNDER
    judgment = next((name for name, threshold in JUDGMENT_THRESHOLDS.items() if loss >= threshold), Judgment.NONE)
    if not explanations.is_win_in_one_oversight(context):
        return judgment
    if list_immediate_wins(context.position):
        return judgment if judgment.is_serious else Judgment.MISTAKE
    # Allowing an avoidable win in one is at least an inaccuracy, however small the loss.
    return judgment or Judgment.INACCURACY


def _convert_score_to_game_points(score: int) -> float:
    return 1.0 if score > 0 else 0.0 if score < 0 else 0.5


def _compute_proven_game_points_after_move(context: MoveContext, points: float | None) -> float:
    return _convert_score_to_game_points(-context.reply_analysis.score) if context.reply_analysis else points or 0.0


def get_min_material_loss_score(position: Position) -> int:
    """Return the minimum score loss at which losing a piece or a corner in `position` is marked."""
    return math.ceil(_MIN_MATERIAL_LOSS * get_adapter(position).human_score_scale)


def _classify_material_loss(context: MoveContext) -> Judgment:
    """Return the minimum judgment of `context.move`, whose `reply_analysis` wins a piece or a corner."""
    assert context.reply_analysis
    score_loss = context.analysis.score + context.reply_analysis.score
    is_mistake = score_loss >= _MATERIAL_MISTAKE_FACTOR * get_min_material_loss_score(context.position)
    return Judgment.MISTAKE if is_mistake else Judgment.INACCURACY


def _find_reply_that_wins_material(context: MoveContext) -> tuple[MoveContext, Explanation] | None:
    """Find a reply to `context.move` with which the opponent captures a piece or takes a corner.

    Return a copy of `context` with the analysis of that reply as `reply_analysis`, and an `Explanation` of the mistake.
    Return None if the existing analysis has no such reply, if `context.move` lowers the score only slightly, or if the
    position before or after `context.move` has been solved exactly.
    """
    if not context.reply_analysis or context.analysis.exact or context.reply_analysis.exact:
        return None
    threshold = get_min_material_loss_score(context.position)
    if context.analysis.score + context.reply_analysis.score < threshold:
        return None
    for reply_analysis in (context.reply_analysis.capture_line, context.reply_analysis):
        if reply_analysis and context.analysis.score + reply_analysis.score >= threshold:
            capture_context = replace(context, reply_analysis=reply_analysis)
            if (explanation := explanations.explain_mistake(capture_context)).loses_material:
                return capture_context, explanation
    return None


def _compute_win_probability_loss(context: MoveContext, points: float | None) -> float:
    # Apply the proven-win bound only if both scores are exact, so that finding a proof is not counted as a loss.
    is_proven = context.is_proven
    probability_after = (
        1 - compute_win_probability(context.position_after, context.reply_analysis.score, is_proven)
        if context.reply_analysis
        else points or 0
    )
    return max(compute_win_probability(context.position, context.analysis.score, is_proven) - probability_after, 0)


def _compute_final_disc_margin_loss(context: MoveContext) -> int:
    if context.position.HAS_MOVING_PIECES:
        return 0
    score_after = (
        -context.reply_analysis.score
        if context.reply_analysis
        else reversi_features.compute_final_disc_margin(context.position_after, context.mover) * DISC
    )
    return max(round(context.analysis.score / DISC) - round(score_after / DISC), 0)


def run_shallow_analysis(
    history: History, played_move: Move | None = None, node_limit: int = SHALLOW_NODE_LIMIT
) -> Analysis:
    """Return the analysis of the last position of `history` from a search of `node_limit` nodes.

    `played_move` is the move that was played in that position, if known. Each call uses a new analyzer, so the result
    is deterministic, and warnings shown during a game match the game's later review.
    """
    return PositionAnalyzer(history.start, node_limit).analyze_position(history, played_move)


def assess_move_with_shallow_search(
    history: History, move: Move, backend: Backend, search_limits: SearchLimits
) -> MoveAssessment:
    """Return the assessment of playing `move` in the last position of `history`. This function is thread-safe.

    The positions before and after `move` are each searched for `SHALLOW_NODE_LIMIT` nodes. `backend` limits the number
    of concurrent searches, and `search_limits` is passed to its `acquire_search_slot` method.
    """
    next_history = history.play(move)
    # The two searches are independent, so they run in parallel to reduce latency.
    with (
        backend.acquire_search_slot(search_limits, is_quick=True),
        ThreadPoolExecutor(min(get_max_thread_count(), 2)) as pool,
    ):
        analysis, *reply_analysis = pool.map(
            run_shallow_analysis, [history] if next_history.outcome else [history, next_history]
        )
    return assess_move(history, move, analysis, reply_analysis[0] if reply_analysis else None)


def assess_move_with_exact_solver(
    history: History, move: Move, backend: Backend, search_limits: SearchLimits
) -> MoveAssessment:
    """Return the assessment of `move` after `history` from the exact endgame solver, which can take several seconds.

    If the position is too far from the end of the game to solve, use `assess_move_with_shallow_search` instead. Raise
    `LoaError` if `search_limits` stops the solver.
    """
    if not get_adapter(history.start).should_solve_in_review(history.position):
        return assess_move_with_shallow_search(history, move, backend, search_limits)
    analyzer, next_history = PositionAnalyzer(history.start, SHALLOW_NODE_LIMIT), history.play(move)
    with backend.acquire_search_slot(search_limits):
        reply_analysis = None if next_history.outcome else analyzer.solve_position(next_history, None, search_limits)
        if not (analysis := analyzer.solve_position(history, None, search_limits)) or search_limits.should_stop:
            raise LoaError("stopped thinking")
    return assess_move(history, move, analysis, reply_analysis)


GOOD_MOVE_LABEL = "good move"
"""Name of the glyph "!". The other glyphs are named by their `Judgment`."""


def get_glyph_name(assessment: MoveAssessment) -> str:
    """Return the name of the annotation glyph of `assessment`, such as "blunder" for "??", or "" if it has none."""
    return GOOD_MOVE_LABEL if assessment.good_move_margin else assessment.judgment


def format_verdict(assessment: MoveAssessment) -> str:
    """Return a short summary of `assessment`, such as "blunder, 12 discs lost", or "" if there is nothing to report."""
    context = assessment.context
    if assessment.is_best and not assessment.good_move_margin:
        is_hopeless = context.position.HAS_MOVING_PIECES and context.analysis.is_lost
        return "" if is_hopeless or len(context.position.legal_moves()) == 1 else "the best move"
    loss_text = (
        f"{'' if assessment.is_exact else 'about '}{pluralize(assessment.discs_lost, 'disc')} lost"
        if assessment.discs_lost
        else ""
    )
    return ", ".join(filter(None, (get_glyph_name(assessment), loss_text)))


def format_good_move_explanation(assessment: MoveAssessment) -> str:
    """Return text explaining why the move in `assessment` was the only good move, or "" if it was not."""
    context, second = assessment.context, assessment.context.analysis.second_best_score
    if not assessment.good_move_margin or second is None:
        return ""
    if context.position.HAS_MOVING_PIECES:
        alternatives_text = "Every other move is clearly worse."
    else:
        alternatives_text = (
            f"Any other move loses about {round((context.analysis.score - second) / DISC)} discs or more."
        )
    benefit = explanations.describe_visible_benefit(context.position, context.analysis)
    return f"{context.move_text} {benefit}. {alternatives_text}" if benefit else alternatives_text


def format_explanation(assessment: MoveAssessment) -> str:
    """Return text that explains why the move in `assessment` is bad or good.

    If the text would start with the move's notation, that notation is replaced by the word "It".
    """
    text, name = (
        assessment.explanation.sentence or format_good_move_explanation(assessment),
        f"{assessment.context.move_text} ",
    )
    return f"It {text.removeprefix(name)}" if text.startswith(name) else text


def format_line_piece_count_sentence(assessment: MoveAssessment) -> str:
    """Return a sentence that explains the distance of a Lines of Action move mentioned in `assessment`.

    A piece moves as many squares as there are pieces on its row, column or diagonal, and the sentence states that
    count. Return "" if the game is not Lines of Action, or if the assessed move is not judged bad.
    """
    return (
        explanations.format_line_piece_count_sentence(assessment.context, assessment.explanation)
        if assessment.judgment and assessment.context.position.HAS_MOVING_PIECES
        else ""
    )


def format_explanation_with_piece_count(assessment: MoveAssessment) -> str:
    """Return the first sentence of `assessment.explanation`, followed by
    `format_line_piece_count_sentence(assessment)`.

    The second sentence gives the number of pieces that determines how far a Lines of Action move travels.
    """
    first_sentence, _, _ = assessment.explanation.sentence.partition(". ")
    return f"{first_sentence.removesuffix('.')}. {format_line_piece_count_sentence(assessment)}"
