"""The controller and view model of a sequence of exercises: a lesson's steps, puzzles, drills or past mistakes."""

from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from loa_tui.game.setup import GameSetup
from loa_tui.learning import puzzles
from loa_tui.learning.puzzles import KINDS_BY_THEME, Exercise, MoveFeedback, Puzzle, mistakes
from loa_tui.learning.puzzles.exercise import PuzzleExercise
from loa_tui.learning.tutor import GameStepExercise, StepExercise, compute_resume_step_index, create_step_exercise
from loa_tui.lessons import course
from loa_tui.lessons.course import FrontEnd, LessonKind, StepKind
from loa_tui.presenters.game import BackgroundTask
from loa_tui.rules import VARIANTS, WHITE, Game, History, LoaError, Move, Side, Variant
from loa_tui.rules.bitboard import SQUARES_BY_NAME
from loa_tui.rules.levels import AUTO
from loa_tui.session.user_session import UserSession
from loa_tui.storage import StoreError
from loa_tui.text import quote_input

MISTAKES_SELECTOR = "mistakes"
"""The argument of `open_puzzles` that selects the player's own mistakes that are due."""
_JOIN_LENGTHS = ("1", "2", "3", "4")


class PracticeStatus(Enum):
    OPEN = auto()
    THINKING = auto()
    """A move is being evaluated."""
    WRONG = auto()
    """A move was rejected, and the board is unchanged."""
    REFUTED = auto()
    """A move was rejected, and the board shows its refutation until `PracticeController.retry_exercise`."""
    SOLVED = auto()


@dataclass(frozen=True)
class StepView:
    """The part of a `PracticeView` that only a lesson's step has."""

    lesson_id: str
    number: int
    step_count: int
    title: str
    text: str


@dataclass(frozen=True)
class PracticeView:
    """An immutable snapshot of the current exercise."""

    status: PracticeStatus
    variant: Variant
    title: str
    subtitle: str
    history: History
    side: Side
    task: str
    """What the player must do, or "" once it is solved."""
    message: str
    """The response to the last move or hint, or ""."""
    last_moves_text: str
    arrow: Move | None
    """The move to draw on the board."""
    hinted_square: int | None
    """The square of the piece that a first hint is about."""
    marked_squares: frozenset[int]
    shows_groups: bool
    continue_label: str
    """What `PracticeController.advance_exercise` does once the exercise is solved, in lower case."""
    can_skip: bool
    is_game_in_progress: bool
    """Whether a step's game against the computer is under way."""
    step: StepView | None
    puzzle: Puzzle | None

    @property
    def can_move(self) -> bool:
        return self.status in (PracticeStatus.OPEN, PracticeStatus.WRONG)


class PracticeController:
    """Applies the player's commands to `exercise`, and then to the exercises that follow it.

    After a command, run `task` if there is one, pass its result to `complete_task`, and call `build_view`.
    """

    def __init__(self, exercise: Exercise) -> None:
        self.exercise = exercise
        """The current exercise. Only presenters may access it."""
        self.retry_exercise()

    def retry_exercise(self) -> None:
        """Clear the last feedback and hint, and discard any task."""
        self.task: BackgroundTask | None = None
        self._feedback = MoveFeedback(self.exercise.history)
        self._pending_history: History | None = None
        self._hint: tuple[str, Move, bool] | None = None
        """The hint's text, its move, and whether the text names that move."""

    def complete_task(self, task: BackgroundTask, result: object) -> None:
        """Call `task.on_done` with `result`, unless a later command has replaced `task`."""
        if task is self.task:
            self.task = None
            task.on_done(result)

    def set_user(self, user: UserSession) -> None:
        """Store all further progress for `user`."""
        self.exercise.user = user

    def check_move_allowed(self) -> None:
        """Raise `LoaError` with the reason if the player may not move, or ask for a hint."""
        if self.exercise.is_solved:
            raise LoaError("this one is solved")
        if self._pending_history and self.task:
            raise LoaError("wait for the answer to your move")
        self.exercise.check_fair_play()

    def submit_move(self, move: Move) -> None:
        """Evaluate `move`, at once or in `task`. Raise `LoaError` if it is illegal or not allowed."""
        self.check_move_allowed()
        next_history = self.exercise.history.play(move)
        self.retry_exercise()
        if feedback := self.exercise.find_immediate_feedback(move):
            self._apply_feedback(feedback)
        else:
            self._pending_history = next_history
            self.task = BackgroundTask(partial(self.exercise.evaluate_move, move), self._apply_feedback, True)

    def _apply_feedback(self, feedback: MoveFeedback) -> None:
        self._feedback, self._pending_history = feedback, None
        self.exercise.apply_feedback(feedback)

    def request_hint(self) -> None:
        """Find a hint in `task`. The second hint in a position names the move."""
        self.check_move_allowed()
        self.retry_exercise()
        self.task = BackgroundTask(self.exercise.find_correct_move, self._show_hint)

    def _show_hint(self, move: Move) -> None:
        text, names_move = self.exercise.reveal_hint(move)
        self._hint = text, move, names_move

    def restart_exercise(self) -> None:
        """Return to the exercise's first position. In a lesson's first position, return to the lesson's first step."""
        exercise = self.exercise
        if isinstance(exercise, StepExercise) and exercise.history == exercise.initial_history:
            self.exercise = create_step_exercise(exercise.user, exercise.lesson, 0, exercise.front_end)
        self.exercise.restart()
        self.retry_exercise()

    def restore_game_moves(self, moves: list[str]) -> None:
        """Continue a step that is played out from its position after `moves`, unless they end on no turn to move.

        Raise `LoaError` if a move is illegal.
        """
        history = self.exercise.history
        for move in moves:
            history = history.play(move)
        is_game = isinstance(self.exercise, GameStepExercise)
        if is_game and history.position.turn is self.exercise.side and not history.outcome:
            self._apply_feedback(MoveFeedback(history))

    def list_game_moves(self) -> list[str]:
        """Return the moves that have been played in the exercise, as `restore_game_moves` takes them."""
        return list(map(str, self.exercise.history.moves[len(self.exercise.initial_history.moves) :]))

    def advance_exercise(self) -> bool:
        """Go to the next exercise. Return False, and change nothing, if there is none."""
        if next_exercise := puzzles.create_next_exercise(self.exercise):
            self.exercise = next_exercise
            self.retry_exercise()
        return next_exercise is not None

    def find_next_game_setup(self) -> GameSetup | None:
        """Return the game to start when `advance_exercise` returns False, which only a tutorial has."""
        return GameSetup(self.exercise.variant, AUTO) if isinstance(self.exercise, StepExercise) else None

    def get_solved_game(self) -> Game:
        """Return the exercise's moves for the analysis board. Raise `LoaError` if it is not solved."""
        if not self.exercise.is_solved:
            raise LoaError("solve it first")
        return self.exercise.game

    def _get_status(self) -> PracticeStatus:
        if self._pending_history and self.task:
            return PracticeStatus.THINKING
        if self._feedback.refutation:
            return PracticeStatus.REFUTED if self._feedback.refutation_history else PracticeStatus.WRONG
        return PracticeStatus.SOLVED if self.exercise.is_solved else PracticeStatus.OPEN

    def build_view(self) -> PracticeView:
        exercise, feedback, status = self.exercise, self._feedback, self._get_status()
        step = exercise if isinstance(exercise, StepExercise) else None
        history = (self.task and self._pending_history) or feedback.refutation_history or exercise.history
        hint_text, hint_move, names_move = self._hint or ("", None, False)
        is_awaiting_move = status in (PracticeStatus.OPEN, PracticeStatus.WRONG)
        is_initial = is_awaiting_move and exercise.history == exercise.initial_history
        example_move = step.answers[0] if step and step.step.kind is StepKind.EXAMPLE and is_initial else None
        has_hinted_piece = hint_move and not (names_move or step) and exercise.history.position.HAS_MOVING_PIECES
        solved_texts = (exercise.solved_text, feedback.praise, exercise.result_text) if exercise.is_solved else ()
        return PracticeView(
            status=status,
            variant=exercise.variant,
            title=exercise.title,
            subtitle=_format_step_subtitle(step) if step else exercise.variant.title,
            history=history,
            side=exercise.side,
            task="" if exercise.is_solved else exercise.format_task(),
            message=feedback.refutation or hint_text or " ".join(filter(None, solved_texts)),
            last_moves_text=exercise.describe_last_moves(),
            arrow=hint_move if names_move else example_move,
            hinted_square=hint_move.from_square if hint_move and has_hinted_piece else None,
            marked_squares=frozenset(
                SQUARES_BY_NAME[name] for name in (step.step.marks if step and is_initial else ())
            ),
            shows_groups=bool(step and step.step.groups),
            continue_label=_get_continue_label(step) if step else "next",
            can_skip=not (exercise.is_solved or (step and step.step.kind is not StepKind.GAME)),
            is_game_in_progress=isinstance(step, GameStepExercise)
            and history != step.initial_history
            and not history.outcome,
            step=_build_step_view(step) if step else None,
            puzzle=exercise.puzzle if isinstance(exercise, PuzzleExercise) else None,
        )


def _format_step_subtitle(exercise: StepExercise) -> str:
    side_text = ", as White" if exercise.side is WHITE else ""
    return f"step {exercise.step_index + 1} of {exercise.lesson.step_count}{side_text}"


def _get_continue_label(exercise: StepExercise) -> str:
    if not exercise.is_last_step:
        return "go on"
    return "play a game" if exercise.lesson.kind is LessonKind.TUTORIAL else "try its puzzles"


def _build_step_view(exercise: StepExercise) -> StepView:
    lesson, step = exercise.lesson, exercise.step
    return StepView(lesson.id, exercise.step_index + 1, lesson.step_count, step.title, step.text)


def open_lesson(
    user: UserSession, lesson_id: str, front_end: FrontEnd, step_number: int | None = None
) -> PracticeController:
    """Open the lesson `lesson_id` at the 1-based `step_number`, or if that is None, where `user` left it.

    A number outside the lesson selects the nearest step. Raise `LoaError` if there is no such lesson.
    """
    lesson, step_index = course.get_lesson(lesson_id), 0
    if step_number is not None:
        step_index = min(max(step_number, 1), lesson.step_count) - 1
    else:
        with suppress(StoreError):
            step_index = compute_resume_step_index(lesson, user.get_completed_item_keys())
    return PracticeController(create_step_exercise(user, lesson, step_index, front_end))


def open_puzzles(user: UserSession, selector: str, first_puzzle_id: str | None = None) -> PracticeController:
    """Open the puzzles that `selector` names, beginning with the one whose `Puzzle.id` is `first_puzzle_id`, if given.

    `selector` is a variant's key, for today's puzzle and then more at the strength of `user`; a lesson's ID, for its
    theme; "1" to "4", for joins of that length; or `MISTAKES_SELECTOR`. Raise `LoaError` for any other value.
    """
    if selector == MISTAKES_SELECTOR:
        if not (due_mistakes := mistakes.list_due_mistakes(user)):
            raise LoaError("no mistake is due today; a review lets you try that game's again")
        return PracticeController(mistakes.MistakeExercise(user, due_mistakes))
    if selector in _JOIN_LENGTHS:
        exercise = puzzles.create_exercise(user, puzzles.select_connect_puzzle(user, int(selector)))
    elif selector in VARIANTS:
        exercise = puzzles.create_adaptive_exercise(user, VARIANTS[selector])
    elif lesson := course.find_lesson(selector):
        exercise = puzzles.create_themed_exercise(user, KINDS_BY_THEME[lesson.theme])
    else:
        raise LoaError(f"there are no puzzles on {quote_input(selector)}; a theme is a lesson's name, such as walls")
    if first_puzzle_id and first_puzzle_id != exercise.puzzle.id:
        selected_exercise, exercise = exercise, puzzles.create_exercise(user, puzzles.get_puzzle(first_puzzle_id))
        exercise.selection = selected_exercise.selection
    return PracticeController(exercise)
