"""Exercises on mistakes from the player's own games, with spaced repetition of those answered wrongly."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import override

from loa_tui.analysis import explanations, judgment
from loa_tui.analysis.review import Review
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning.puzzles.exercise import Exercise, MoveFeedback
from loa_tui.learning.spaced_repetition import schedule_next_review
from loa_tui.rules import VARIANTS, History, LoaError, Move, daily
from loa_tui.session.user_session import UserSession
from loa_tui.storage.models import Mistake


class MistakeExercise(Exercise):
    """Exercise to find a better move in the position of `mistakes[index]`, a mistake from one of the player's games.

    Any move is accepted that differs from the move played in the game and that the engine does not judge to be bad.
    """

    def __init__(self, user: UserSession, mistakes: Sequence[Mistake], index: int = 0) -> None:
        self.mistakes, self.index = mistakes, index
        history = _parse_mistake_position_as_history(mistakes[index])
        user.fair_play.check_analysis_allowed(history)
        super().__init__(user, VARIANTS[mistakes[index].game], history)
        self._played_move = history.start.parse_move(mistakes[index].move)
        self._best_move = history.start.parse_move(mistakes[index].better)

    @property
    @override
    def title(self) -> str:
        return f"Your mistake {self.index + 1} of {len(self.mistakes)}"

    @override
    def format_task(self) -> str:
        start = self.history.start
        return f"{start.turn.display_name} played {start.format_move(self._played_move)} here. Find a better move."

    @override
    def check_fair_play(self) -> None:
        self.user.fair_play.check_analysis_allowed(self.history)

    @override
    def create_next_exercise(self) -> Exercise | None:
        return (
            MistakeExercise(self.user, self.mistakes, self.index + 1) if self.index + 1 < len(self.mistakes) else None
        )

    @override
    def evaluate_move(self, move: Move, search_limits: SearchLimits) -> MoveFeedback:
        history, position = self.history, self.history.position
        next_history, move_text = history.play(move), position.format_move(move)
        if move == self._best_move:
            benefit = explanations.describe_visible_benefit(position, Analysis((move,), 0, False))
            return MoveFeedback(
                next_history, praise=f"{move_text} is best: it {benefit}." if benefit else f"{move_text} is best."
            )
        assessment = judgment.assess_move_with_exact_solver(history, move, self.user.backend, search_limits)
        if not assessment.judgment and move != self._played_move:
            return MoveFeedback(
                next_history,
                praise=f"{move_text} is about as good as the best, {position.format_move(self._best_move)}.",
            )
        # The full explanation would reveal the best move.
        refutation_history = next_history.play(assessment.context.reply) if assessment.context.reply else next_history
        return MoveFeedback(
            history,
            explanations.format_explanation_without_best_move(assessment.context, assessment.explanation),
            refutation_history,
        )

    @override
    def find_correct_move(self, search_limits: SearchLimits) -> Move:
        self._raise_if_solved()
        return self._best_move

    @override
    def _record_result(self, is_success: bool) -> None:
        mistake, repository = self.mistakes[self.index], self.user.store.learning
        if is_success and not mistake.due:
            return
        if rescheduled := schedule_next_review(mistake, is_success):
            write = partial(repository.save_mistake, self.user.player.id, rescheduled)
        else:
            write = partial(repository.delete_mistake, self.user.player.id, mistake)
        self.user.retry_queue.write_with_retry(f"your mistake at {mistake.position}", write)


def _parse_mistake_position_as_history(mistake: Mistake) -> History:
    """Return the position of `mistake` as a history. Raise `LoaError` if its variant, position or moves are invalid."""
    if mistake.game not in VARIANTS:
        raise LoaError("this mistake is of no game that is played here")
    history = History.from_moves(
        VARIANTS[mistake.game].create_position(mistake.position, {"mover_wins": bool(mistake.mover_wins)})
    )
    history.play(mistake.move)
    history.play(mistake.better)
    return history


def list_mistakes_at_review_plies(review: Review, plies: Sequence[int]) -> list[Mistake]:
    """Return a `Mistake` for the move at each of the one-based `plies` of the game in `review`.

    A move that `review` has not assessed is omitted.
    """
    variant_key, mover_wins = review.game.variant.key, review.history.start.get_options().get("mover_wins", False)
    contexts = (assessment.context for assessment in map(review.get_assessment, plies) if assessment)
    return [
        Mistake(variant_key, str(context.position), mover_wins, str(context.move), str(context.best_move))
        for context in contexts
    ]


def list_due_mistakes(user: UserSession) -> list[Mistake]:
    """Return `user`'s stored mistakes that are due for spaced repetition today.

    Corrupt entries are omitted, as are positions that are currently blocked from analysis to prevent cheating.
    """
    due_mistakes = []
    for mistake in user.store.learning.list_mistakes(user.player.id, daily.get_today()):
        with suppress(LoaError):
            history = _parse_mistake_position_as_history(mistake)
            if not (
                user.fair_play.describe_game_that_blocks_analysis(history)
                or user.fair_play.is_any_position_blocked_from_analysis(history.position)
            ):
                due_mistakes.append(mistake)
    return due_mistakes
