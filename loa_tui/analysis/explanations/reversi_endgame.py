"""Mistake detectors for solved Reversi endgames.

Each compares the principal variation after the played move with the principal variation after the best move.
"""

from loa_tui.analysis.explanations.context import (
    Explanation,
    MistakeTheme,
    MoveContext,
    list_position_move_pairs,
    play_line,
)
from loa_tui.analysis.explanations.reversi_features import compute_empty_region_mask, compute_final_disc_margin
from loa_tui.engine.kernel.constants import DISC
from loa_tui.rules import PASS, Move, Position, Side
from loa_tui.rules.bitboard import BB_LINES, SQUARES_BY_NAME
from loa_tui.text import pluralize

_PARITY_REGION_SIZES = (2, 4)
# Minimum differences in discs that are reported.
_FLIP_MARGIN = 3
_EDGE_DISC_MARGIN = 4
_EDGES = {
    "top": BB_LINES[SQUARES_BY_NAME["a1"]]["row"],
    "bottom": BB_LINES[SQUARES_BY_NAME["h8"]]["row"],
    "left": BB_LINES[SQUARES_BY_NAME["a1"]]["column"],
    "right": BB_LINES[SQUARES_BY_NAME["h8"]]["column"],
}


def compute_exact_disc_loss(context: MoveContext) -> int | None:
    """Return the mover's final disc margin after the best move minus the final disc margin after `context.move`.

    Return None if that difference is not positive, or if the position before or after the move is not solved exactly.
    """
    if not context.is_proven:
        return None
    final_position, best_final_position = _compute_played_and_best_final_positions(context)
    if not (best_final_position.get_outcome() and final_position.get_outcome()):
        return None
    best_margin, played_margin = (
        compute_final_disc_margin(best_final_position, context.mover),
        compute_final_disc_margin(final_position, context.mover),
    )
    if best_margin * DISC != context.analysis.score or (
        context.reply_analysis and played_margin * DISC != -context.reply_analysis.score
    ):
        return None
    return best_margin - played_margin if best_margin > played_margin else None


def _compute_played_and_best_final_positions(context: MoveContext) -> tuple[Position, Position]:
    """Return the final positions of the principal variations after `context.move` and after `context.best_move`."""
    return play_line(context.position_after, context.refutation), play_line(context.position, context.analysis.line)


def detect_region_parity_loss(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` plays in a region of 2 or 4 empty squares whose last square the opponent then fills.

    In the principal variation after `context.best_move`, the mover must fill the last square of that region.
    """
    region_mask = compute_empty_region_mask(context.position, context.move.to_square)
    if region_mask.bit_count() not in _PARITY_REGION_SIZES or region_mask >> context.best_move.to_square & 1:
        return None
    played_line, best_line = (context.move, *context.refutation), context.analysis.line
    if (
        _find_last_mover_in_region(context.position, played_line, region_mask),
        _find_last_mover_in_region(context.position, best_line, region_mask),
    ) != (context.opponent, context.mover):
        return None
    effect = f"goes first into a pocket of {region_mask.bit_count()} empty squares"
    effect += f", so {context.opponent_name} gets the last flips there"
    return context.explain_move_effect(
        effect, f"plays elsewhere, and {context.mover_name} gets them", MistakeTheme.PARITY
    )


def _find_last_mover_in_region(position: Position, line: tuple[Move, ...], region_mask: int) -> Side | None:
    """Return the side that fills the last square of the bitboard `region_mask` when the moves `line` are played from
    `position`.

    Return None if `line` leaves a square of the region empty.
    """
    movers = [
        line_position.turn
        for line_position, move in list_position_move_pairs(position, line)
        if move != PASS and region_mask >> move.to_square & 1
    ]
    return movers[-1] if len(movers) == region_mask.bit_count() else None


def detect_reply_with_excess_flips(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` lets the opponent flip more discs than `context.best_move` does.

    `context.reply` must flip at least `_FLIP_MARGIN` more discs than the opponent's best reply to `context.best_move`.
    """
    if not context.reply or len(context.analysis.line) < 2 or (reply_to_best := context.analysis.line[1]) == PASS:
        return None
    flip_count, best_flip_count = (
        context.position_after.compute_captured_mask(context.reply).bit_count(),
        context.position_after_best_move.compute_captured_mask(reply_to_best).bit_count(),
    )
    if flip_count < best_flip_count + _FLIP_MARGIN:
        return None
    effect = (
        f"lets {context.opponent_name} flip {flip_count} discs with {context.reply_text}, "
        "and so late in the game they tend to stay"
    )
    return context.explain_opponent_refutation(
        effect, context.describe_reply_prevention("gives fewer away"), MistakeTheme.ENDGAME
    )


def detect_final_edge_disc_loss(context: MoveContext) -> Explanation | None:
    """Detect that after `context.move` the mover finishes with fewer discs on one edge than after the best move.

    The edge must contain the played move or the best move. The difference must be at least `_EDGE_DISC_MARGIN` discs.
    """
    final_position, best_final_position = _compute_played_and_best_final_positions(context)
    for name, edge in _EDGES.items():
        played_disc_count, best_disc_count = (
            (line_position.get_pieces(context.mover) & edge).bit_count()
            for line_position in (final_position, best_final_position)
        )
        if (
            edge & (1 << context.move.to_square | 1 << context.best_move.to_square)
            and best_disc_count >= played_disc_count + _EDGE_DISC_MARGIN
        ):
            effect = (
                f"loses the fight for the {name} edge, "
                f"where {context.mover_name} ends with {pluralize(played_disc_count, 'disc')}"
            )
            return context.explain_move_effect(effect, f"ends with {best_disc_count} there", MistakeTheme.EDGES)
    return None


def explain_solved_endgame(context: MoveContext, explanation: Explanation | None) -> Explanation:
    """Return an explanation of why `context.move` is a mistake in an exactly solved endgame.

    If `explanation` is None, build one that compares the final disc margins after the played move and the best move.
    Otherwise return `explanation`, with a clause appended if the move turns a win or a draw into a worse result.
    """
    played_margin, best_margin = (
        compute_final_disc_margin(final_position, context.mover)
        for final_position in _compute_played_and_best_final_positions(context)
    )
    if not explanation:
        remedy = "keeps the full win" if best_margin > 0 else "loses by less" if best_margin else "keeps the draw"
        return context.explain_move_effect(
            f"turns {_format_disc_margin_as_result(best_margin)} into {_format_disc_margin_as_result(played_margin)}",
            remedy,
            MistakeTheme.ENDGAME,
        )
    if played_margin > 0 or best_margin < 0:
        return explanation
    result = "win" if best_margin else "draw"
    if not explanation.consequence:
        return explanation._replace(remedy=f"{explanation.remedy}. That throws away the {result}")
    return explanation._replace(remedy=f"{explanation.remedy}, which keeps the {result}")


def _format_disc_margin_as_result(disc_margin: int) -> str:
    return (
        f"a {'win' if disc_margin > 0 else 'loss'} by {pluralize(abs(disc_margin), 'disc')}"
        if disc_margin
        else "a draw"
    )
