"""Rule-based explanations of mistakes and best moves.

A detector is a function that recognizes one type of mistake. It takes a `MoveContext`, and returns an `Explanation`, or
None if the played move is not that type of mistake. A detector verifies its explanation against the game rules and the
engine's principal variation. It does not report a drawback that the best move also has.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from loa_tui.analysis.explanations import (
    loa_captures,
    loa_connection,
    loa_features,
    loa_placement,
    reversi_corners,
    reversi_endgame,
    reversi_mobility,
)
from loa_tui.analysis.explanations.best_move import describe_best_move, describe_visible_benefit
from loa_tui.analysis.explanations.context import (
    Explanation,
    MistakeTheme,
    MoveContext,
    is_immediate_loss,
    list_immediate_wins,
)
from loa_tui.analysis.explanations.reversi_endgame import compute_exact_disc_loss
from loa_tui.rules import PASS
from loa_tui.rules.bitboard import CORNERS, SQUARE_NAMES
from loa_tui.text import pluralize

LOA_DETECTORS: tuple[Callable[[MoveContext], Explanation | None], ...] = (
    loa_connection.detect_missed_forced_connection,
    loa_connection.detect_conceded_forced_connection,
    loa_captures.detect_conceded_group_split,
    loa_captures.detect_moved_piece_capture,
    loa_captures.detect_hanging_piece,
    loa_captures.detect_missed_group_split,
    loa_captures.detect_missed_capture,
    loa_captures.detect_isolated_piece_capture,
    loa_captures.detect_forced_piece_loss,
    loa_captures.detect_missed_fork,
    loa_placement.detect_conceded_edge_trap,
    loa_placement.detect_own_group_split,
    loa_captures.detect_wrong_piece_moved,
    loa_placement.detect_move_away_from_group,
    loa_placement.detect_newly_legal_reply,
    loa_placement.detect_missed_edge_trap,
    loa_placement.detect_conceded_centre_square,
    loa_placement.detect_move_out_of_centre,
    loa_placement.detect_missed_centre_move,
    loa_placement.detect_preventable_reply,
    loa_placement.detect_unmoved_edge_piece,
    loa_placement.detect_missed_group_merge,
    loa_placement.detect_move_ending_on_edge,
    loa_captures.detect_missed_group_split_threat,
    loa_connection.detect_missed_deep_forced_connection,
    loa_connection.detect_conceded_deep_forced_connection,
    loa_captures.detect_missed_attack,
    loa_captures.detect_conceded_attack,
    loa_placement.detect_missed_move_towards_group,
    loa_captures.detect_ignored_attack,
)
"""Lines of Action detectors in priority order. Neither the played move nor the best move may be a pass."""


def format_line_piece_count_sentence(context: MoveContext, explanation: Explanation) -> str:
    """Return a sentence stating how many pieces are on the row, column or diagonal along which a move travels.

    In Lines of Action, that count is the distance of the move. The move described is `context.reply` if
    `explanation.mentions_reply` is true, and otherwise `context.best_move`. Return "" if that move is a pass.
    """
    position, move = (
        (context.position_after, context.reply)
        if explanation.mentions_reply and context.reply
        else (context.position, context.best_move)
    )
    if move == PASS:
        return ""
    count, line = loa_features.count_line_pieces(position, move), loa_features.format_board_line_name(move)
    previous_count = loa_features.count_line_pieces(context.position, move)
    if previous_count == count:
        count_text = f"There {'is' if count == 1 else 'are'} {pluralize(count, 'piece')} on {line}"
    else:
        count_text = f"The count on {line} goes from {previous_count} to {count}"
    return (
        f"{count_text}, so the piece on {SQUARE_NAMES[move.from_square]} "
        f"moves exactly {pluralize(count, 'square')} along it."
    )


_REVERSI_COMMON_DETECTORS: tuple[Callable[[MoveContext], Explanation | None], ...] = (
    reversi_corners.detect_conceded_magic_disc_move,
    reversi_corners.detect_conceded_corner,
    reversi_corners.detect_wasted_magic_disc,
    reversi_corners.detect_premature_corner_move,
    reversi_corners.detect_missed_corner_move,
    reversi_corners.detect_forced_corner_loss,
    reversi_corners.detect_missed_magic_disc_move,
    reversi_mobility.detect_missed_forced_pass,
    reversi_corners.detect_conceded_stable_discs,
    reversi_corners.detect_missed_stable_discs,
    reversi_corners.detect_move_next_to_opponent_corner,
    reversi_mobility.detect_low_mobility,
)
REVERSI_DETECTORS = (
    *_REVERSI_COMMON_DETECTORS,
    reversi_corners.detect_move_next_to_corner,
    reversi_corners.detect_lost_edge_discs,
    reversi_mobility.detect_opponent_mobility_gain,
    reversi_mobility.detect_excess_flips,
    reversi_mobility.detect_extra_safe_opponent_moves,
    reversi_mobility.detect_opponent_newly_playable_squares,
    reversi_mobility.detect_larger_frontier,
    reversi_corners.detect_conceded_edge_square,
    reversi_corners.detect_missed_edge_discs,
    reversi_mobility.detect_early_move_outside_centre,
    reversi_mobility.detect_reply_on_best_move_square,
    reversi_mobility.detect_multidirectional_flip,
    reversi_mobility.detect_at_least_one_excess_flip,
    reversi_mobility.detect_flips_next_to_empty_squares,
    reversi_mobility.detect_parallel_opening,
    reversi_mobility.detect_reduced_mobility,
)
"""Reversi detectors in priority order. Neither the played move nor the best move may be a pass."""
_SOLVED_ENDGAME_DETECTORS = (
    *_REVERSI_COMMON_DETECTORS,
    reversi_endgame.detect_region_parity_loss,
    reversi_mobility.detect_extra_safe_opponent_moves,
    reversi_corners.detect_lost_edge_discs,
    reversi_endgame.detect_final_edge_disc_loss,
    reversi_mobility.detect_opponent_mobility_gain,
    reversi_endgame.detect_reply_with_excess_flips,
    reversi_mobility.detect_opponent_newly_playable_squares,
    reversi_corners.detect_move_next_to_corner,
    reversi_corners.detect_missed_edge_discs,
    reversi_mobility.detect_reply_on_best_move_square,
    reversi_mobility.detect_reduced_mobility,
)
_CORNER_MOVE_DETECTORS = (*_REVERSI_COMMON_DETECTORS, reversi_corners.detect_uncontested_corner_move)


def select_reversi_detectors(context: MoveContext) -> tuple[Callable[[MoveContext], Explanation | None], ...]:
    """Return the functions that check the Reversi move `context.move` for each type of mistake, in priority order.

    There are three lists: one for a move on a corner, one for a move that the endgame solver has proved to lose discs,
    and one for all other moves.
    """
    if context.move.to_square in CORNERS:
        return _CORNER_MOVE_DETECTORS
    return _SOLVED_ENDGAME_DETECTORS if compute_exact_disc_loss(context) else REVERSI_DETECTORS


__all__ = [
    "Explanation",
    "MistakeTheme",
    "MoveContext",
    "add_refutation",
    "build_context_preferring_immediate_wins",
    "describe_best_move",
    "describe_visible_benefit",
    "explain_mistake",
    "format_explanation_without_best_move",
    "is_win_in_one_oversight",
]

# Hint text by theme. It replaces an explanation that only names the missed best move, when that move must stay hidden.
_THEME_HINTS = {
    MistakeTheme.FINISHING: "Look for a way to join.",
    MistakeTheme.CUTTING: "Look for a way to split a group.",
    MistakeTheme.CAPTURING: "Look at what you could take or attack.",
    MistakeTheme.WALLS: "Look for a piece to block.",
    MistakeTheme.STRAGGLERS: "Look for a way to link your pieces.",
    MistakeTheme.CORNERS: "Look at the corners.",
    MistakeTheme.ENDGAME: "Look for a move that ends the game.",
    MistakeTheme.KEEPING_MAGIC: "Look at what a magic disc would do.",
}


def is_win_in_one_oversight(context: MoveContext) -> bool:
    """Return whether `context.move` misses an immediate win, or gives the opponent an avoidable immediate win."""
    if winning_moves := list_immediate_wins(context.position):
        return context.move not in winning_moves
    position = context.position
    return is_immediate_loss(position, context.move) and not all(
        is_immediate_loss(position, move) for move in position.legal_moves()
    )


def build_context_preferring_immediate_wins(context: MoveContext) -> MoveContext:
    """Return a copy of `context` whose best move and best reply account for wins in one move.

    If either side can win in one move, a winning move becomes that side's best move. Otherwise, if `context.best_move`
    loses immediately, it is replaced by a legal move that does not, if one exists. The engine's own choice is not
    sufficient, because the search chooses arbitrarily between moves with equal scores.
    """
    analysis, reply_analysis, position = context.analysis, context.reply_analysis, context.position
    if (winning_moves := list_immediate_wins(position)) and context.best_move not in winning_moves:
        analysis = replace(analysis, line=(winning_moves[0],))
    elif not winning_moves and is_immediate_loss(position, context.best_move):
        safe_moves = [move for move in position.legal_moves() if not is_immediate_loss(position, move)]
        analysis = replace(analysis, line=(safe_moves[0],)) if safe_moves else analysis
    if (
        reply_analysis
        and (replies := list_immediate_wins(context.position_after))
        and reply_analysis.move not in replies
    ):
        reply_analysis = replace(reply_analysis, line=(replies[0],))
    return MoveContext(position, context.move, analysis, reply_analysis)


def explain_mistake(context: MoveContext) -> Explanation:
    """Return the explanation of why `context.move` is a mistake.

    If no detector matches, the explanation only names the best move.
    """
    if explanation := _explain_game_ending_mistake(context):
        return explanation
    is_loa = context.position.HAS_MOVING_PIECES
    explanation = _run_detectors_until_first_match(
        context, LOA_DETECTORS if is_loa else select_reversi_detectors(context)
    )
    if not is_loa and reversi_endgame.compute_exact_disc_loss(context):
        return reversi_endgame.explain_solved_endgame(context, explanation)
    if not (explanation or is_loa) and context.move.to_square in CORNERS:
        return Explanation("", f"Even a corner is not always right: {context.best_move_text} was best")
    return explanation or Explanation("", f"{context.best_move_text} was best")


def add_refutation(context: MoveContext, explanation: Explanation) -> Explanation:
    """Return `explanation`, which only names the best move, with the opponent's best reply to `context.move` added.

    A front end then draws that reply on the board. If the opponent must pass, the text says so instead.
    """
    if not context.refutation:
        return explanation
    if not context.reply:
        return context.explain_move_effect(
            f"makes {context.opponent_name} pass, so {context.mover_name} must move again",
            "was best",
            MistakeTheme.NONE,
        )
    return context.explain_opponent_refutation(
        f"allows the strong reply {context.reply_text}", "was best", MistakeTheme.NONE
    )


def _run_detectors_until_first_match(
    context: MoveContext, detectors: Iterable[Callable[[MoveContext], Explanation | None]]
) -> Explanation | None:
    if PASS in (context.move, context.best_move):
        return None
    return next(filter(None, (detector(context) for detector in detectors)), None)


def _explain_game_ending_mistake(context: MoveContext) -> Explanation | None:
    """Return an explanation if `context.move` is a mistake that decides the game within one move, and otherwise None.

    Such a move misses an immediate win, ends the game in an avoidable draw or loss, or gives the opponent an avoidable
    win on the next move.
    """
    is_loa, opponent, winning_moves = (
        context.position.HAS_MOVING_PIECES,
        context.opponent_name,
        list_immediate_wins(context.position),
    )
    outcome, replies = context.position_after.get_outcome(), list_immediate_wins(context.position_after)
    if context.move in winning_moves:
        return None
    is_avoidable = bool(winning_moves) or not is_immediate_loss(context.position, context.best_move)
    if replies and is_avoidable:
        effect = f"lets {opponent} {_describe_winning_reply_effect(context)} with {context.reply_text}, and win"
    elif outcome and outcome.winner is context.opponent and is_avoidable:
        effect = (
            f"leaves all of {opponent}'s pieces joined, so {opponent} wins"
            if is_loa
            else f"ends the game with {opponent} ahead"
        )
    elif outcome and outcome.winner is None and is_loa and not context.position_after_best_move.get_outcome():
        return context.explain_move_effect(
            "joins both sides at once, which is only a draw", "plays on for a win", MistakeTheme.CAPTURING
        )
    else:
        effect = ""
    if winning_moves:
        theme = MistakeTheme.FINISHING if is_loa else MistakeTheme.ENDGAME
        if not effect:
            return context.explain_missed_opportunity(
                "a win",
                f"joins all of {context.mover_name}'s pieces at once" if is_loa else "wins at once",
                theme,
            )
        return context.explain_move_effect(effect, "would have won first", theme)._replace(mentions_reply=bool(replies))
    if not effect:
        return None
    theme = MistakeTheme.ENDGAME if not is_loa else MistakeTheme.CAPTURING if outcome else MistakeTheme.THREATS
    return Explanation(
        f"{context.move_text} {effect}",
        loa_connection.describe_best_defence(context),
        theme,
        mentions_reply=bool(replies),
    )


def _describe_winning_reply_effect(context: MoveContext) -> str:
    if context.position.HAS_MOVING_PIECES:
        return "join"
    is_wipeout = context.reply and not context.position_after.play_unchecked(context.reply).get_pieces(context.mover)
    return f"flip all of {context.mover_name}'s discs" if is_wipeout else "end the game ahead"


def format_explanation_without_best_move(context: MoveContext, explanation: Explanation) -> str:
    """Return the text of `explanation` for `context.move`, omitting or replacing any part that names the best move."""
    if explanation.consequence:
        return f"{explanation.consequence}."
    if explanation.theme in _THEME_HINTS:
        return f"{context.move_text} misses a chance. {_THEME_HINTS[explanation.theme]}"
    return f"{context.move_text} is not the best. There is a much stronger move."
