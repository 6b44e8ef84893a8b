"""Detection of what the opponent could achieve with one move, if the side to move passed."""

from functools import lru_cache
from typing import NamedTuple

from loa_tui.analysis.explanations import MistakeTheme, loa_features, reversi_features
from loa_tui.analysis.explanations.context import list_immediate_wins
from loa_tui.analysis.judgment import MoveAssessment
from loa_tui.rules import Move, Position
from loa_tui.rules.bitboard import CORNERS, iter_set_bits


class Threats(NamedTuple):
    """The opponent's one-move threats in a position."""

    winning_moves: tuple[Move, ...]
    attacked_squares: frozenset[int] = frozenset()
    """In Lines of Action, the non-edge pieces that the opponent could capture."""
    playable_corners: frozenset[int] = frozenset()
    """In Reversi, the empty corners that the opponent could take."""
    flippable_corners: frozenset[int] = frozenset()
    """In Force Rollover, the corner discs that the opponent could flip with a magic disc."""

    @property
    def squares(self) -> frozenset[int]:
        """The target square of every threat."""
        winning_squares = {move.to_square for move in self.winning_moves}
        return self.attacked_squares | self.playable_corners | self.flippable_corners | winning_squares


@lru_cache(64)
def find_threats(position: Position) -> Threats:
    """Return the threats against the side to move in `position`."""
    null_move_position = loa_features.replace_side_to_move(position, position.turn.opponent)
    winning_moves = tuple(list_immediate_wins(null_move_position))
    if position.HAS_MOVING_PIECES:
        return Threats(winning_moves, frozenset(loa_features.find_attacked_non_edge_squares(position, position.turn)))
    flipped_squares = (
        square
        for move in null_move_position.legal_moves()
        if move.magic
        for square in iter_set_bits(null_move_position.compute_captured_mask(move))
    )
    return Threats(
        # With one empty square, the side to move has no choice to be warned about.
        winning_moves if position.count_empty_squares() > 1 else (),
        playable_corners=frozenset(reversi_features.get_playable_squares(null_move_position) & CORNERS),
        flippable_corners=frozenset(flipped_squares) & CORNERS,
    )


def cites_unreported_attack(assessment: MoveAssessment) -> bool:
    """Return whether `assessment.explanation` cites an existing attack that `find_threats` does not report.

    Such an attack is on an edge piece in Lines of Action. An average position has two, and few of them matter. A
    capture that begins a forced win is not counted, since its explanation is about the win.
    """
    context, explanation = assessment.context, assessment.explanation
    position = context.position
    if not (position.HAS_MOVING_PIECES and context.reply and explanation.mentions_reply):
        return False
    unreported_squares = loa_features.find_attacked_squares(position, context.mover) - find_threats(position).squares
    return explanation.theme not in (
        MistakeTheme.THREATS,
        MistakeTheme.FINISHING,
    ) and context.reply.to_square in unreported_squares - {context.move.from_square}
