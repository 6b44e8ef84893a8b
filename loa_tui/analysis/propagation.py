"""Backward propagation of search results along the moves of a game, by minimax."""

from collections.abc import Mapping
from dataclasses import replace

from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.rules import History, Move, Position


def propagate_analyses(history: History, analyses: Mapping[int, Analysis]) -> dict[int, Analysis]:
    """Return `analyses`, keyed by ply of `history`, with each one corrected by that of the next position."""
    propagated = dict(analyses)
    for ply in sorted(analyses, reverse=True):
        if reply_analysis := propagated.get(ply + 1):
            propagated[ply] = propagate_reply_analysis(
                history.positions[ply], history.moves[ply], analyses[ply], reply_analysis
            )
    return propagated


def propagate_reply_analysis(position: Position, move: Move, analysis: Analysis, reply_analysis: Analysis) -> Analysis:
    """Return `analysis` of `position`, corrected by `reply_analysis`, which is of the position after `move`.

    If `move` scores higher than the best move, it becomes the best move. If it is the best move and scores lower than
    expected, the score falls, but not below that of the second-best move. `analysis` is returned unchanged if it is
    exact, or if it searched `move` deeper than `reply_analysis` did.
    """
    if analysis.exact or not (reply_analysis.exact or reply_analysis.depth + 1 >= analysis.depth):
        return analysis
    line, score, depth = (move, *reply_analysis.line), -reply_analysis.score, analysis.depth
    if position.HAS_MOVING_PIECES and reply_analysis.is_lost:
        # A forced connection's score decreases by one per ply.
        return Analysis(line, score - 1, True, depth)
    second_best_score = analysis.second_best_score
    if move != analysis.move:
        if score <= analysis.score:
            return analysis
        return Analysis(line, score, False, depth, capture_line=_find_capture_line(position, move, analysis))
    if score >= analysis.score:
        # The other moves may also have been underestimated, so the lead over them is not increased.
        raised_score = None if second_best_score is None else second_best_score + score - analysis.score
        return replace(analysis, line=line, score=score, second_best_score=raised_score)
    if second_best_score is None:
        return replace(analysis, line=line, score=score) if len(position.legal_moves()) == 1 else analysis
    return replace(analysis, line=line, score=max(score, second_best_score))


def _find_capture_line(position: Position, best_move: Move, analysis: Analysis) -> Analysis | None:
    """Return the `Analysis.capture_line` of `position` once `best_move` has replaced the best move of `analysis`."""
    material_moves = get_adapter(position).list_material_gain_moves(position)
    if best_move in material_moves:
        return None
    return analysis if analysis.move in material_moves else analysis.capture_line
