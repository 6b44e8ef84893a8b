"""Classification of a player's reply to the opponent's mistake or blunder as a chance that was taken or missed."""

from enum import StrEnum
from typing import NamedTuple

from loa_tui.analysis import explanations, judgment
from loa_tui.analysis.judgment import MoveAssessment
from loa_tui.rules import PASS

# A reply that loses more than this fraction of the win probability that the opponent lost misses the chance.
_MAX_RETURNED_FRACTION = 0.5


class ChanceResult(StrEnum):
    TAKEN = "taken"
    MISSED = "missed"


class Chance(NamedTuple):
    """The opponent's mistake or blunder `error`, and the player's `reply` to it."""

    error: MoveAssessment
    reply: MoveAssessment

    @property
    def result(self) -> ChanceResult:
        is_missed = self.reply.judgment.is_serious or self.reply.loss > _MAX_RETURNED_FRACTION * self.error.loss
        return ChanceResult.MISSED if is_missed else ChanceResult.TAKEN

    def format_explanation(self) -> str:
        """Return a sentence that names `error`, and the explanation of `reply`.

        If `reply` has a glyph, its explanation comes first, so that a truncated message keeps it.
        """
        error_context, context = self.error.context, self.reply.context
        error_text = (
            f"{error_context.mover_name}'s {error_context.move_text} was {self.error.judgment.name_with_article}."
        )
        if self.reply.glyph:
            return f"{judgment.format_explanation(self.reply)} {error_text}"
        if self.result is ChanceResult.MISSED:
            reply_text = f"{context.best_move_text} was the best answer."
        else:
            benefit = self.reply.is_best and explanations.describe_visible_benefit(context.position, context.analysis)
            reply_text = f"{context.move_text} {benefit or 'keeps the gain'}."
        return f"{error_text} {reply_text}"


def find_chance(previous: MoveAssessment | None, reply: MoveAssessment | None) -> Chance | None:
    """Return the chance that `previous` gave to `reply`, the next move.

    Return None if either is None, if `previous` is neither a mistake nor a blunder, or if `reply` is a pass.
    """
    if previous and reply and previous.judgment.is_serious and reply.context.move != PASS:
        return Chance(previous, reply)
    return None
