"""The exercises that a lesson's steps become, and the player's stored progress through a lesson."""

import secrets
from collections.abc import Container
from typing import override

from loa_tui.analysis import explanations, judgment
from loa_tui.engine import move_selection
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning import coach
from loa_tui.learning.puzzles import KINDS_BY_THEME, Exercise, MoveFeedback, create_themed_exercise
from loa_tui.lessons.course import FrontEnd, Lesson, LessonKind, StepKind
from loa_tui.rules import PASS, History, Move
from loa_tui.session.user_session import UserSession
from loa_tui.text import pluralize

# A guess in an annotated game is accepted if it loses no more win probability than this.
_MAX_GUESS_LOSS = 0.04


def _build_step_progress_key(lesson: Lesson, step_index: int) -> str:
    return f"{lesson.key} step {step_index + 1}"


def _build_unfinished_lesson_key(lesson: Lesson) -> str:
    return f"{lesson.key} in progress"


def compute_resume_step_index(lesson: Lesson, progress: Container[str]) -> int:
    """Return the index of the first step of `lesson` after the last answered step, or 0 if the lesson is finished.

    `progress` holds the keys of the lessons and steps that the player has completed.
    """
    if lesson.key in progress and _build_unfinished_lesson_key(lesson) not in progress:
        return 0
    answered_indexes = (
        step_index
        for step_index in range(lesson.step_count - 1)
        if _build_step_progress_key(lesson, step_index) in progress
    )
    return max(answered_indexes, default=-1) + 1


class StepExercise(Exercise):
    """The step at `step_index` of `lesson`, with the text for `front_end`. One correct move solves it."""

    def __init__(self, user: UserSession, lesson: Lesson, step_index: int, front_end: FrontEnd) -> None:
        super().__init__(user, lesson.variant, lesson.build_step_history(step_index))
        self.lesson, self.step_index, self.front_end = lesson, step_index, front_end
        self.step = lesson.steps[step_index].resolve_text(front_end)
        self.answers = [self.history.position.parse_move(answer) for answer in self.step.answers]

    @property
    def is_last_step(self) -> bool:
        return self.step_index == self.lesson.step_count - 1

    @property
    @override
    def title(self) -> str:
        return f"{self.variant.title} tutorial" if self.lesson.kind is LessonKind.TUTORIAL else self.lesson.title

    @property
    @override
    def solved_text(self) -> str:
        return ""

    @override
    def format_task(self) -> str:
        return self.step.task

    @override
    def check_fair_play(self) -> None:
        """Do nothing. The step's own text needs no engine, and `find_immediate_feedback` avoids a blocked search."""

    @override
    def create_next_exercise(self) -> Exercise | None:
        """Return the next step, or after the last one a puzzle on the lesson's theme. A tutorial ends with None."""
        if not self.is_last_step:
            return create_step_exercise(self.user, self.lesson, self.step_index + 1, self.front_end)
        if self.lesson.kind is LessonKind.TUTORIAL:
            return None
        return create_themed_exercise(self.user, KINDS_BY_THEME[self.lesson.theme])

    def _accept_move(self, move: Move) -> MoveFeedback:
        """Return the feedback on the correct `move`. If the lesson continues from here, it plays the first answer."""
        is_continued = not (self.is_last_step or self.lesson.steps[self.step_index + 1].position)
        if move == self.answers[0] or (move in self.answers and not is_continued):
            return MoveFeedback(self.history.play(move), praise=self.step.praise)
        move_text, answer_text = map(self.history.position.format_move, (move, self.answers[0]))
        praise = f"{move_text} is good too. Play goes on with {answer_text}. {self.step.praise}"
        return MoveFeedback(self.history.play(self.answers[0]), praise=praise)

    def _reject_move(self, reason: str, refutation_history: History | None = None) -> MoveFeedback:
        return MoveFeedback(self.history, f"{reason} {self.step.nudge}".strip(), refutation_history)

    @override
    def find_immediate_feedback(self, move: Move) -> MoveFeedback | None:
        position, next_history = self.history.position, self.history.play(move)
        move_text = position.format_move(move)
        if move in self.answers:
            return self._accept_move(move)
        if wrong := next((wrong for wrong in self.step.wrong if wrong.move == str(move)), None):
            return MoveFeedback(self.history, wrong.text, next_history.play(wrong.reply) if wrong.reply else None)
        if next_history.outcome:
            if self.step.kind is StepKind.GUESS and next_history.outcome.winner is self.side:
                return self._accept_move(move)
            return self._reject_move(f"{move_text} would end the game. {next_history.outcome}")
        if self.step.kind is StepKind.EXAMPLE:
            return MoveFeedback(self.history, f"This step shows {position.format_move(self.answers[0])}. Play that.")
        if self.lesson.kind is LessonKind.TUTORIAL:
            if self.step.groups:
                group_count = len(next_history.position.list_groups(position.turn))
                return self._reject_move(f"{move_text} leaves you {pluralize(group_count, 'group')}.")
            if not position.HAS_MOVING_PIECES:
                flip_count = position.compute_captured_mask(move).bit_count()
                return self._reject_move(f"{move_text} is legal, and flips {pluralize(flip_count, 'disc')}.")
        elif not self.user.fair_play.is_any_position_blocked_from_analysis(position, next_history.position):
            return None
        return self._reject_move(f"{move_text} is legal, but not what this step asks.")

    @override
    def evaluate_move(self, move: Move, search_limits: SearchLimits) -> MoveFeedback:
        """Return feedback on `move`, for which `find_immediate_feedback` has none, from a short search."""
        assessment = judgment.assess_move_with_shallow_search(self.history, move, self.user.backend, search_limits)
        context, move_text = assessment.context, self.history.position.format_move(move)
        # A move in a lost endgame has no judgment, but may still lose discs.
        if assessment.judgment or (assessment.discs_lost and context.analysis.exact):
            explanation = explanations.explain_mistake(context)
            reply = context.reply if explanation.mentions_reply else None
            return self._reject_move(
                explanations.format_explanation_without_best_move(context, explanation),
                self.history.play(move).play(reply) if reply else None,
            )
        if self.step.kind is not StepKind.GUESS:
            return self._reject_move(f"{move_text} is playable, but not what this step asks.")
        if assessment.loss <= _MAX_GUESS_LOSS and (assessment.is_best or not context.analysis.exact):
            return self._accept_move(move)
        return self._reject_move(f"{move_text} is playable, but the winner found a better move.")

    @override
    def find_correct_move(self, search_limits: SearchLimits) -> Move:
        self._raise_if_solved()
        return self.answers[0]

    @override
    def format_first_hint(self, move: Move) -> str:
        return self.step.nudge or super().format_first_hint(move)

    @override
    def apply_feedback(self, feedback: MoveFeedback) -> None:
        """Apply `feedback`, and save the player's progress if the step is now solved."""
        super().apply_feedback(feedback)
        if not self.is_solved:
            return
        lesson, in_progress_key = self.lesson, _build_unfinished_lesson_key(self.lesson)
        if self.is_last_step:
            self.user.mark_item_completed(lesson.key)
            self.user.update_progress(lesson.key, [], [in_progress_key])
            return
        # Later steps were answered in an earlier run, and must not determine where this one resumes.
        step_key, *later_keys = (
            _build_step_progress_key(lesson, index) for index in range(self.step_index, lesson.step_count)
        )
        self.user.update_progress(lesson.key, [step_key, in_progress_key], later_keys)

    @override
    def _record_result(self, is_success: bool) -> None:
        """Do nothing. A lesson stores which steps are solved, but not whether at the first attempt."""


class GameStepExercise(StepExercise):
    """A step that the player solves by winning its position against the computer."""

    @property
    @override
    def is_solved(self) -> bool:
        return self.history.outcome is not None

    @override
    def check_fair_play(self) -> None:
        self.user.fair_play.check_positions_not_blocked_from_analysis(self.history.position)

    @override
    def find_immediate_feedback(self, move: Move) -> MoveFeedback | None:
        return None

    @override
    def evaluate_move(self, move: Move, search_limits: SearchLimits) -> MoveFeedback:
        """Return the history after `move` and the computer's reply. A game that is not won restarts the step."""
        history, seed = self.history.play(move), secrets.randbits(32)
        assert self.step.level, f"step {self.step_index + 1} of {self.lesson.id} has no level"
        with self.user.backend.acquire_search_slot(search_limits, is_quick=True):
            while not history.outcome and (history.position.turn is not self.side or history.legal_moves() == [PASS]):
                history = history.play(move_selection.choose_move(history, self.step.level, seed, SearchLimits()))
        if not history.outcome:
            return MoveFeedback(history)
        if history.outcome.winner is self.side:
            return MoveFeedback(history, praise=self.step.praise)
        return MoveFeedback(self.initial_history, f"{history.outcome} {self.step.nudge}", history)

    @override
    def find_correct_move(self, search_limits: SearchLimits) -> Move:
        self._raise_if_solved()
        return coach.find_hint(self.history, self.user.backend, search_limits).move

    @override
    def format_first_hint(self, move: Move) -> str:
        return Exercise.format_first_hint(self, move)


def create_step_exercise(user: UserSession, lesson: Lesson, step_index: int, front_end: FrontEnd) -> StepExercise:
    """Return the exercise for the step at `step_index` of `lesson`, with the text for `front_end`."""
    exercise_class = GameStepExercise if lesson.steps[step_index].kind is StepKind.GAME else StepExercise
    return exercise_class(user, lesson, step_index, front_end)
