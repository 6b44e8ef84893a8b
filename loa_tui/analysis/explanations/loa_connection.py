"""Detectors of Lines of Action moves that miss a forced win, or that give the opponent a forced win.

A side wins by connecting all of its pieces.
"""

from loa_tui.analysis.explanations.context import Explanation, MistakeTheme, MoveContext, play_line
from loa_tui.analysis.explanations.loa_features import is_group_splitting_capture, replace_side_to_move
from loa_tui.engine import analyzer
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.rules import Position, Side

# Longest forced connection, in moves, that is verified by exhaustive search. Longer ones rely on the analysis alone.
_MAX_PROOF_MOVE_COUNT = 3 if COMPILED else 2
_PROOF_NODE_LIMIT = 400_000
UNSTOPPABLE_THREAT_MOVE_COUNT = 2
"""Length in moves of a forced win that consists of one unstoppable threat and the winning move."""


def count_moves_to_connect(position: Position, analysis: Analysis | None, side: Side) -> int | None:
    """Return the number of moves in which `side` forces a connection of its pieces from `position`.

    Return None unless `analysis` is exact and its principal variation ends in a win for `side`.
    """
    if not (analysis and analysis.exact and (outcome := play_line(position, analysis.line).get_outcome())):
        return None
    if outcome.winner is not side or (analysis.score > 0) != (position.turn is side):
        return None
    return (len(analysis.line) + 1) // 2


def describe_best_defence(context: MoveContext) -> str:
    """Return a clause describing how `context.best_move` prevents or delays the opponent's win."""
    if context.analysis.is_lost:
        return f"{context.best_move_text} holds out longer, though nothing saves the game"
    if _is_principal_variation_a_loss(context):
        return f"{context.best_move_text} holds out longer"
    return f"{context.best_move_text} {_describe_defensive_effect(context) or 'would have stopped that'}"


def _is_principal_variation_a_loss(context: MoveContext) -> bool:
    """Return whether playing the principal variation of `context.analysis` ends the game with a win for the opponent.

    The score of the analysis is ignored.
    """
    outcome = play_line(context.position, context.analysis.line).get_outcome()
    return bool(outcome and outcome.winner is context.opponent)


def _describe_defensive_effect(context: MoveContext) -> str:
    """Return a verb phrase for how `context.best_move` prevents `context.reply`, or "" if no reason is found."""
    if not context.position.HAS_MOVING_PIECES:
        return context.describe_reply_prevention("")
    if is_group_splitting_capture(context.position, context.best_move):
        return f"splits {context.opponent_name}'s group first"
    if context.reply and context.reply.from_square == context.best_move.to_square:
        return "takes that piece first"
    if not context.reply or context.reply in context.replies_to_best_move:
        return ""
    was_legal = context.reply in replace_side_to_move(context.position, context.opponent).legal_moves()
    return "stops that move" if was_legal else "does not open the way for that move"


def _explain_conceded_forced_connection(context: MoveContext, move_count: int, remedy: str) -> Explanation:
    opponent = context.opponent_name
    if move_count == UNSTOPPABLE_THREAT_MOVE_COUNT:
        effect = f"lets {opponent} play {context.reply_text}, with a threat to join next move that cannot be stopped"
    else:
        effect = (
            f"overlooks how close {opponent} is to joining: {context.reply_text} now forces a win in {move_count} moves"
        )
    return Explanation(f"{context.move_text} {effect}", remedy, MistakeTheme.THREATS, mentions_reply=True)


def _explain_missed_forced_connection(context: MoveContext, move_count: int) -> Explanation:
    if move_count == UNSTOPPABLE_THREAT_MOVE_COUNT:
        remedy = f"threatens to join next move, and {context.opponent_name} has no way to stop it"
        return context.explain_missed_opportunity("a forced win", remedy, MistakeTheme.FINISHING)
    remedy = (
        f"joins in {move_count} moves, whatever {context.opponent_name} does. "
        "With pieces this close, look for a finish first"
    )
    return context.explain_missed_opportunity("a forced win", remedy, MistakeTheme.FINISHING)


def detect_conceded_forced_connection(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` lets the opponent force a win within `_MAX_PROOF_MOVE_COUNT` moves.

    An exhaustive search must confirm that the opponent cannot win as quickly after the best move.
    """
    move_count, search_limits = (
        count_moves_to_connect(context.position_after, context.reply_analysis, context.opponent),
        SearchLimits(_PROOF_NODE_LIMIT),
    )
    if (
        not (move_count and 1 < move_count <= _MAX_PROOF_MOVE_COUNT)
        or analyzer.find_win_distance(context.position_after_best_move, move_count, search_limits)
        or search_limits.should_stop
    ):
        return None
    return _explain_conceded_forced_connection(context, move_count, describe_best_defence(context))


def detect_missed_forced_connection(context: MoveContext) -> Explanation | None:
    """Detect that `context.best_move` forces a win within `_MAX_PROOF_MOVE_COUNT` moves.

    An exhaustive search must confirm that the played move does not win as quickly.
    """
    move_count, search_limits = (
        count_moves_to_connect(context.position, context.analysis, context.mover),
        SearchLimits(_PROOF_NODE_LIMIT),
    )
    if not (move_count and 1 < move_count <= _MAX_PROOF_MOVE_COUNT):
        return None
    if analyzer.is_forced_win(context.position, context.move, move_count, search_limits) or search_limits.should_stop:
        return None
    return _explain_missed_forced_connection(context, move_count)


def detect_conceded_deep_forced_connection(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` gives the opponent a forced win that takes more than `_MAX_PROOF_MOVE_COUNT` moves.

    Return None if the analysis shows that the position was already lost before `context.move`.
    """
    move_count = count_moves_to_connect(context.position_after, context.reply_analysis, context.opponent)
    if (
        not move_count
        or move_count <= _MAX_PROOF_MOVE_COUNT
        or context.analysis.is_lost
        or _is_principal_variation_a_loss(context)
    ):
        return None
    return _explain_conceded_forced_connection(
        context, move_count, f"{context.best_move_text} {_describe_defensive_effect(context) or 'keeps the game going'}"
    )


def detect_missed_deep_forced_connection(context: MoveContext) -> Explanation | None:
    """Detect that the player missed a forced win that takes more than `_MAX_PROOF_MOVE_COUNT` moves.

    Return None if the analysis shows that the played move also wins.
    """
    move_count = count_moves_to_connect(context.position, context.analysis, context.mover)
    if (
        not move_count
        or move_count <= _MAX_PROOF_MOVE_COUNT
        or (context.reply_analysis and context.reply_analysis.is_lost)
    ):
        return None
    if (
        outcome := play_line(context.position_after, context.refutation).get_outcome()
    ) and outcome.winner is context.mover:
        return None
    return _explain_missed_forced_connection(context, move_count)
