"""Descriptions of the best move's benefit, for hints, good moves and solved puzzles."""

from loa_tui.analysis.explanations import loa_features, reversi_features
from loa_tui.analysis.explanations.context import list_immediate_wins
from loa_tui.analysis.explanations.loa_connection import UNSTOPPABLE_THREAT_MOVE_COUNT, count_moves_to_connect
from loa_tui.engine import analyzer
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import Move, Position
from loa_tui.rules.bitboard import SQUARE_NAMES
from loa_tui.text import pluralize


def describe_best_move(position: Position, analysis: Analysis) -> str:
    """Return a verb phrase, such as "takes a corner", that describes the benefit of `analysis.move` in `position`."""
    return describe_visible_benefit(position, analysis) or "is the best that the search found"


def describe_visible_benefit(position: Position, analysis: Analysis) -> str:
    """Return a verb phrase, such as "wins the game", for the immediate effect of `analysis.move` in `position`.

    Return "" if the move has no notable effect.
    """
    if analysis.move in list_immediate_wins(position):
        return f"joins all of {position.turn.display_name}'s pieces" if position.HAS_MOVING_PIECES else "wins the game"
    if len(position.legal_moves()) == 1:
        return "is the only move"
    if position.play_unchecked(analysis.move).get_outcome():
        return ""
    return (
        _describe_loa_move(position, analysis)
        if position.HAS_MOVING_PIECES
        else _describe_reversi_move(position, analysis.move)
    )


def _describe_loa_move(position: Position, analysis: Analysis) -> str:
    effect, opponent = _describe_loa_move_effect(position, analysis.move), position.turn.opponent.display_name
    if not (move_count := count_moves_to_connect(position, analysis, position.turn)):
        return effect
    if move_count == UNSTOPPABLE_THREAT_MOVE_COUNT:
        return f"threatens to join next move, and {opponent} has no way to stop it"
    if effect:
        return (
            f"{effect}; from there {position.turn.display_name} joins in {move_count} moves, whatever {opponent} does"
        )
    return f"forces a win in {move_count} moves"


def _describe_loa_move_effect(position: Position, move: Move) -> str:
    mover, opponent, position_after = position.turn, position.turn.opponent, position.play_unchecked(move)
    if analyzer.find_win_distance(
        loa_features.replace_side_to_move(position, opponent), 1, SearchLimits()
    ) and not analyzer.find_win_distance(position_after, 1, SearchLimits()):
        return f"stops {opponent.display_name} from joining next move"
    if loa_features.is_group_splitting_capture(position, move):
        return f"takes a piece, and splits {opponent.display_name}'s group apart"
    if (
        loa_features.is_capture(position, move)
        and loa_features.compute_edge_distance(move.to_square) >= loa_features.MIN_CENTRE_EDGE_DISTANCE
    ):
        return f"takes a piece in the middle, where {opponent.display_name} wants to gather"
    if loa_features.is_safe_non_edge_capture(position, move):
        return f"takes a piece, and {opponent.display_name} cannot take back"
    still_attacked = loa_features.find_attacked_squares(position_after, mover)
    rescued = loa_features.find_attacked_non_edge_squares(position, mover) - still_attacked
    if rescued := rescued - ({move.from_square} if move.to_square in still_attacked else set()):
        attacker = loa_features.find_attacking_move(position, min(rescued)).from_square
        return f"saves the piece on {SQUARE_NAMES[min(rescued)]} from the attacker on {SQUARE_NAMES[attacker]}"
    if walled_squares := loa_features.find_trapped_edge_squares(
        position_after, opponent
    ) - loa_features.find_trapped_edge_squares(position, opponent):
        return f"leaves {opponent.display_name}'s piece on {SQUARE_NAMES[min(walled_squares)]} no move off the edge"
    if loa_features.count_groups(position_after, mover) < loa_features.count_groups(position, mover):
        return (
            f"links pieces up, leaving {pluralize(loa_features.count_groups(position_after, mover), 'group')} to join"
        )
    if threatened_squares := loa_features.find_attacked_non_edge_squares(
        position_after, opponent
    ) - loa_features.find_attacked_squares(position, opponent):
        return (
            "threatens to take the piece on "
            f"{SQUARE_NAMES[max(threatened_squares, key=loa_features.compute_edge_distance)]}"
        )
    if loa_features.compute_edge_distance(move.to_square) > loa_features.compute_edge_distance(move.from_square):
        return "brings a piece towards the middle"
    return (
        "brings a piece closer to the others"
        if loa_features.compute_mean_distance_reduction(position, move) > 0
        else ""
    )


def _describe_reversi_move(position: Position, move: Move) -> str:
    opponent, position_after = position.turn.opponent.display_name, position.play_unchecked(move)
    alternatives = [
        position.play_unchecked(other) for other in position.legal_moves() if other != move and not other.magic
    ]
    if move.to_square in reversi_features.CORNERS:
        return "takes a corner, the safest square there is"
    if reversi_features.is_corner_flip_by_magic_disc(position, move):
        return "flips a corner, which only magic can do"
    if move.magic:
        return (
            f"flips {pluralize(reversi_features.compute_magic_flip_mask(position, move).bit_count(), 'extra disc')} "
            "by magic"
        )
    if (
        not reversi_features.has_magic_discs_left(position)
        and (stable_disc_gain := reversi_features.count_stable_discs_gained(position, move)) > 1
    ):
        return f"builds out from a corner, and gains {stable_disc_gain} edge discs that can never be flipped back"
    if not (mobility := reversi_features.count_playable_squares(position_after)):
        return f"makes {opponent} pass"
    if reversi_features.find_corners_playable_after_any_reply(position, move) - reversi_features.get_playable_squares(
        position
    ):
        return f"wins a corner next move, whatever {opponent} does"
    if _count_playable_corners(position_after) < min(map(_count_playable_corners, alternatives), default=0):
        return f"is the only way to keep {opponent} out of a corner"
    if not reversi_features.find_newly_playable_squares(position, move):
        return f"gives {opponent} no new square to play on"
    if alternatives and mobility < min(map(reversi_features.count_playable_squares, alternatives)):
        return f"leaves {opponent} the fewest moves to choose from"
    if alternatives and reversi_features.count_frontier_discs(position_after, position.turn) < min(
        reversi_features.count_frontier_discs(alternative, position.turn) for alternative in alternatives
    ):
        return f"is the quietest move, and exposes the fewest discs to {opponent}"
    return ""


def _count_playable_corners(position: Position) -> int:
    return len(reversi_features.get_playable_squares(position) & reversi_features.CORNERS)
