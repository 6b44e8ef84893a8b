"""Selection of a puzzle by its number, by the date, or by the player's rating."""

import random
from datetime import date

from loa_tui.learning.puzzles.collection import (
    KINDS_BY_THEME,
    Puzzle,
    PuzzleKind,
    get_puzzle,
    list_connect_puzzles,
    list_puzzles,
    load_puzzles,
)
from loa_tui.learning.puzzles.exercise import (
    Exercise,
    MoveFeedback,
    PuzzleExercise,
    PuzzleSelection,
    get_puzzle_strength,
)
from loa_tui.learning.puzzles.kinds import ConnectExercise, DefenceExercise, EndgameExercise, MiddlegameExercise
from loa_tui.rules import Variant, daily
from loa_tui.session.user_session import UserSession

# The daily puzzle is the same for all players, so the easiest and hardest are excluded.
_DAILY_DIFFICULTY_RANGE = (0.05, 0.5)
_CANDIDATE_COUNT = 6
_EXERCISES: dict[PuzzleKind, type[PuzzleExercise]] = {
    PuzzleKind.CONNECT: ConnectExercise,
    PuzzleKind.DEFENCE: DefenceExercise,
    PuzzleKind.REVERSI: EndgameExercise,
    PuzzleKind.PARITY: EndgameExercise,
    PuzzleKind.ROLLOVER: EndgameExercise,
}


def create_exercise(user: UserSession, puzzle: Puzzle) -> PuzzleExercise:
    """Return a new exercise of the class that matches `puzzle.kind`."""
    return _EXERCISES.get(puzzle.kind, MiddlegameExercise)(user, puzzle)


def select_connect_puzzle(user: UserSession, move_count: int | None = None, after_number: int = 0) -> Puzzle:
    """Return the next connect-in-N-moves puzzle for `user` whose number exceeds `after_number`, wrapping around at the
    end.

    Puzzles that `user` has solved are skipped if an unsolved puzzle remains. If `move_count` is not None, only puzzles
    whose solution has `move_count` moves are considered.
    """
    return select_next_puzzle(
        user, [puzzle for puzzle in list_connect_puzzles() if move_count in (None, puzzle.move_count)], after_number
    )


def select_next_puzzle(user: UserSession, puzzles: list[Puzzle], after_number: int = 0) -> Puzzle:
    """Return the first of `puzzles` whose number exceeds `after_number`, wrapping around at the end.

    Puzzles that `user` has not solved are preferred.
    """
    solved_positions = user.get_completed_item_keys()
    return min(
        puzzles, key=lambda puzzle: (puzzle.position in solved_positions, puzzle.number <= after_number, puzzle.number)
    )


def get_daily_puzzle(variant: Variant, day: date) -> Puzzle:
    """Return the puzzle of `variant` for the date `day`.

    Every player gets the same puzzle, and no puzzle repeats until all eligible puzzles have been used.
    """
    min_difficulty, max_difficulty = _DAILY_DIFFICULTY_RANGE
    candidates = [puzzle for puzzle in list_puzzles(variant) if min_difficulty <= puzzle.difficulty <= max_difficulty]
    rng = random.Random(variant.key)
    return sorted(candidates, key=lambda _: rng.random())[day.toordinal() % len(candidates)]


def create_adaptive_exercise(
    user: UserSession, variant: Variant, previous_puzzle: Puzzle | None = None
) -> PuzzleExercise:
    """Return an exercise for today's puzzle of `variant`, or for a puzzle near `user`'s rating if today's is solved.

    If `previous_puzzle` is given, the puzzle is always chosen by rating, and is never `previous_puzzle`.
    """
    daily_puzzle = get_daily_puzzle(variant, daily.get_today())
    if previous_puzzle or daily_puzzle.position in user.get_completed_item_keys():
        exercise = create_exercise(user, _select_puzzle_by_strength(user, list_puzzles(variant), previous_puzzle))
    else:
        exercise = create_exercise(user, daily_puzzle)
        exercise.is_daily_puzzle = True
    exercise.selection = PuzzleSelection.BY_STRENGTH
    return exercise


def create_themed_exercise(
    user: UserSession, kind: PuzzleKind, previous_puzzle: Puzzle | None = None
) -> PuzzleExercise:
    """Return an exercise for a puzzle of `kind` near the rating of `user`, other than `previous_puzzle`."""
    exercise = create_exercise(user, _select_puzzle_by_strength(user, load_puzzles(kind), previous_puzzle))
    exercise.selection = PuzzleSelection.BY_THEME
    return exercise


def _select_puzzle_by_strength(user: UserSession, puzzles: list[Puzzle], previous_puzzle: Puzzle | None) -> Puzzle:
    solved_positions, strength = user.get_completed_item_keys(), get_puzzle_strength(user, puzzles[0].kind.variant)
    # Choose randomly among the nearest, so that skipping does not alternate between two puzzles.
    nearest = sorted(
        (puzzle for puzzle in puzzles if puzzle != previous_puzzle),
        key=lambda puzzle: (puzzle.position in solved_positions, abs(puzzle.difficulty - strength)),
    )[:_CANDIDATE_COUNT]
    return random.choice([puzzle for puzzle in nearest if puzzle.position not in solved_positions] or nearest)


def create_next_exercise(exercise: Exercise) -> Exercise | None:
    """Return the exercise to offer after `exercise`, such as the next puzzle, or None if none is left."""
    user = exercise.user
    if not isinstance(exercise, PuzzleExercise):
        return exercise.create_next_exercise()
    puzzle = exercise.puzzle
    if exercise.selection is PuzzleSelection.BY_THEME:
        return create_themed_exercise(user, puzzle.kind, puzzle)
    if exercise.selection is PuzzleSelection.BY_STRENGTH:
        return create_adaptive_exercise(user, exercise.variant, puzzle)
    if puzzle.kind is PuzzleKind.CONNECT:
        return create_exercise(user, select_connect_puzzle(user, puzzle.move_count, puzzle.number))
    return create_exercise(user, select_next_puzzle(user, load_puzzles(puzzle.kind), puzzle.number))


__all__ = [
    "KINDS_BY_THEME",
    "ConnectExercise",
    "Exercise",
    "MoveFeedback",
    "Puzzle",
    "PuzzleKind",
    "create_adaptive_exercise",
    "create_exercise",
    "create_next_exercise",
    "create_themed_exercise",
    "get_daily_puzzle",
    "get_puzzle",
    "list_connect_puzzles",
    "list_puzzles",
    "load_puzzles",
    "select_connect_puzzle",
    "select_next_puzzle",
]
