"""The abstract base class of exercises, the puzzle exercise, and the player's puzzle rating."""

from abc import ABC, abstractmethod
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from typing import NamedTuple, override

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import messages
from loa_tui.learning.puzzles.collection import Puzzle
from loa_tui.rules import Game, History, LoaError, Move, Side, Variant, levels
from loa_tui.rules.bitboard import SQUARE_NAMES
from loa_tui.session.user_session import UserSession
from loa_tui.storage import StoreError

# Strength changes per puzzle. With these values, the strength converges to a solve rate of two in three.
_SOLVE_STRENGTH_DELTA = 0.04
_MISS_STRENGTH_DELTA = -0.08
_MAX_DIFFICULTY_GAP = 0.3
# Initial strength of a player who plays against the highest engine level.
_MAX_INITIAL_STRENGTH = 0.8
# The puzzle rating at strength 0, and its increase up to strength 1.
_MIN_RATING = 600
_RATING_SPAN = 1600


class MoveFeedback(NamedTuple):
    """Result of evaluating the player's move in an exercise.

    After a correct move, `history` includes that move and any reply. After a wrong move, `history` is unchanged and
    `refutation` is the text that explains why the move is wrong.
    """

    history: History
    refutation: str = ""
    refutation_history: History | None = None
    """After a wrong move, the history with that move and its refutation."""
    praise: str = ""
    """After a correct move that ends the exercise, the reason it is correct."""


class Exercise(ABC):
    """Base class for one attempt at a puzzle or drill. `history` holds the accepted moves and their replies."""

    def __init__(self, user: UserSession, variant: Variant, history: History) -> None:
        self.user = user
        self.variant = variant
        self.initial_history = self.history = history
        self.has_failed = False
        """Whether the player has made a wrong move or been shown the solution."""
        self._hinted_history: History | None = None
        self._is_recorded = False

    @property
    @abstractmethod
    def title(self) -> str:
        """The heading, such as "Puzzle 12"."""

    @property
    def is_solved(self) -> bool:
        """Whether the player has completed the task. By default, that takes one correct move."""
        return self.history != self.initial_history

    @abstractmethod
    def format_task(self) -> str:
        """Return a sentence that tells the player what they must still do to solve the unsolved exercise."""

    @property
    def solved_text(self) -> str:
        """The first sentence to display once the exercise is solved. May be empty."""
        return "That is the solution." if self.has_failed else "Solved!"

    @property
    def result_text(self) -> str:
        """A sentence to display once the exercise is solved, such as the new puzzle rating. May be empty."""
        return ""

    @property
    def side(self) -> Side:
        """The colour that the player plays in this exercise."""
        return self.initial_history.position.turn

    def describe_last_moves(self) -> str:
        """Return sentences that describe the last move of `history`, and any pass directly before or after that move.

        Return "" if `history` has no move.
        """
        return messages.format_last_moves(self.history)

    def check_fair_play(self) -> None:
        """Raise `LoaError` if the current position is blocked from analysis, to prevent cheating in an unfinished game.

        Call this before each move and hint.
        """
        self.user.fair_play.check_positions_not_blocked_from_analysis(self.history.position)

    def create_next_exercise(self) -> Exercise | None:
        """Return the next exercise in the same sequence, such as the next round of a drill, or None."""
        return None

    @property
    def game(self) -> Game:
        """A `Game` with the moves of `history`, to open on the analysis board."""
        return Game(self.variant, self.history)

    def find_immediate_feedback(self, move: Move) -> MoveFeedback | None:
        """Return feedback on the legal `move` if that needs no search. Otherwise, call `evaluate_move`."""
        return None

    @abstractmethod
    def evaluate_move(self, move: Move, search_limits: SearchLimits) -> MoveFeedback:
        """Return feedback on the legal `move` without changing state. Safe to call from any thread."""

    @abstractmethod
    def find_correct_move(self, search_limits: SearchLimits) -> Move:
        """Return a correct move in the current position. Safe to call from any thread."""

    @abstractmethod
    def _record_result(self, is_success: bool) -> None:
        """Store `is_success`, which is whether the player solved the exercise at the first attempt."""

    def apply_feedback(self, feedback: MoveFeedback) -> None:
        """Set `self.history` to `feedback.history`.

        Record a failure if the move was wrong, or record the attempt's result if the exercise is now solved.
        """
        self.history = feedback.history
        if feedback.refutation:
            self._record_failure()
        elif self.is_solved:
            self._record_result_once()

    def restart(self) -> None:
        """Reset `self.history` to the starting position, without changing the exercise's recorded result."""
        self.history = self.initial_history

    def reveal_hint(self, move: Move) -> tuple[str, bool]:
        """Return hint text for the correct `move`, and whether that text names the move.

        The first hint in a position names only a piece, row, column or disc type. The second hint names `move`, and
        marks the attempt as failed.
        """
        position = self.history.position
        if self._hinted_history == self.history:
            self._record_failure()
            return f"Try {position.format_move(move)}.", True
        self._hinted_history = self.history
        return f"{self.format_first_hint(move)} Ask again for the move.", False

    def format_first_hint(self, move: Move) -> str:
        """Return a sentence that narrows the search for the correct `move`, without naming it."""
        position = self.history.position
        if position.HAS_MOVING_PIECES:
            return f"Look at the piece on {SQUARE_NAMES[move.from_square]}."
        column, row = SQUARE_NAMES[move.to_square][0], SQUARE_NAMES[move.to_square][1]
        is_single_column = all(SQUARE_NAMES[legal_move.to_square][0] == column for legal_move in position.legal_moves())
        hint_text = (
            "A magic disc does it"
            if move.magic
            else f"Look at row {row}"
            if is_single_column
            else f"Look at column {column}"
        )
        return f"{hint_text}."

    def _record_failure(self) -> None:
        self.has_failed = True
        self._record_result_once()

    def _record_result_once(self) -> None:
        if not self._is_recorded:
            self._is_recorded = True
            self._record_result(not self.has_failed)

    def _raise_if_solved(self) -> None:
        if self.is_solved:
            raise LoaError("this one is solved")


class PuzzleSelection(Enum):
    """How a puzzle was selected, and so how the next one is."""

    IN_ORDER = auto()
    BY_STRENGTH = auto()
    BY_THEME = auto()
    """By the player's strength, among the puzzles of one kind."""


class PuzzleExercise(Exercise):
    """An attempt at a bundled puzzle."""

    def __init__(self, user: UserSession, puzzle: Puzzle) -> None:
        variant = puzzle.kind.variant
        super().__init__(user, variant, History.from_moves(variant.create_position(puzzle.position)))
        self.puzzle = puzzle
        self.is_daily_puzzle = False
        self.selection = PuzzleSelection.IN_ORDER
        self._strengths: tuple[float, float] | None = None
        """The player's strength before and after the first attempt, or None until it ends."""

    @property
    @override
    def result_text(self) -> str:
        if not (self.is_solved and self._strengths):
            return ""
        old_rating, new_rating = map(convert_puzzle_skill_to_rating, self._strengths)
        change = f" ({new_rating - old_rating:+})" if new_rating != old_rating else ""
        reason = "It counts as missed. " if self.has_failed else ""
        return f"{reason}Your puzzle rating: {new_rating}{change}."

    @property
    @override
    def title(self) -> str:
        return "Puzzle of the day" if self.is_daily_puzzle else f"Puzzle {self.puzzle.number}"

    @override
    def apply_feedback(self, feedback: MoveFeedback) -> None:
        """Apply `feedback`, and mark the puzzle as completed if it is now solved."""
        super().apply_feedback(feedback)
        if self.is_solved:
            self.user.mark_item_completed(self.puzzle.position)

    @override
    def _record_result(self, is_success: bool) -> None:
        user, strength = self.user, get_puzzle_strength(self.user, self.variant)
        self._strengths = strength, strength
        # Solving a puzzle far below the player's strength does not change the strength.
        if is_success and self.puzzle.difficulty < strength - _MAX_DIFFICULTY_GAP:
            return
        new_strength = min(max(strength + (_SOLVE_STRENGTH_DELTA if is_success else _MISS_STRENGTH_DELTA), 0), 1)
        self._strengths = strength, new_strength
        write = partial(user.store.learning.save_puzzle_skill_estimate, user.player.id, self.variant.key, new_strength)
        user.retry_queue.write_with_retry("your puzzle strength", write)


def convert_puzzle_skill_to_rating(strength: float) -> int:
    """Convert `strength`, a player's puzzle skill from 0 to 1, to the puzzle rating that is displayed."""
    return round(_MIN_RATING + _RATING_SPAN * strength)


def get_puzzle_strength(user: UserSession, variant: Variant) -> float:
    """Return the puzzle-solving skill of `user` in `variant`, from 0 to 1. This value sets the difficulty of the
    selected puzzles.

    If no value is stored, the skill is estimated from the engine level that `user` plays against.
    """
    with suppress(StoreError):
        if (
            stored_strength := user.store.learning.get_puzzle_skill_estimates(user.player.id).get(variant.key)
        ) is not None:
            return stored_strength
    return _MAX_INITIAL_STRENGTH * (int(user.resolve_opponent_level(variant)) - 1) / (len(levels.NUMBERED_LEVELS) - 1)
