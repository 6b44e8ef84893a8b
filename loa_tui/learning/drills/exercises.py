"""Drill exercises: playing one line of an opening repertoire, and spaced repetition of wrongly answered positions."""

import random
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import override

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning.drills.repertoires import Repertoire, resolve_repertoire
from loa_tui.learning.puzzles import Exercise, MoveFeedback
from loa_tui.learning.spaced_repetition import schedule_next_review
from loa_tui.rules import PASS, VARIANTS, History, LoaError, Move, Position, Side, Variant, daily
from loa_tui.rules.symmetry import (
    compute_canonical_position,
    compute_symmetric_moves,
    list_invariant_symmetries,
    transform_history,
    transform_move,
)
from loa_tui.session.user_session import UserSession
from loa_tui.storage.models import DrillMiss
from loa_tui.text import join_words

_MAX_LISTED_ANSWER_COUNT = 3


def format_wrong_move_message(position: Position, move: Move, answers: Sequence[Move], source: str) -> str:
    """Return a message that says that `move` is wrong in `position`, and that lists the correct moves, `answers`.

    `source` names the origin of the correct moves, such as "The book". It is used as the subject of a sentence.
    """
    answers_text = join_words(map(position.format_move, answers[:_MAX_LISTED_ANSWER_COUNT]), "or")
    return f"{source} has {answers_text} here, not {position.format_move(move)}."


def record_missed_position(user: UserSession, repertoire: Repertoire, history: History) -> None:
    """Schedule the last position of `history`, which `user` answered wrongly in `repertoire`, for spaced repetition."""
    key = " ".join(f"{part:x}" for part in compute_canonical_position(history.position))
    moves, answers = (
        " ".join(map(str, move_list)) for move_list in (history.moves, repertoire.list_correct_moves(history))
    )
    _update_missed_position_schedule(
        user, DrillMiss(repertoire.variant.key, key, repertoire.title, str(history.start), moves, answers), False
    )


def _update_missed_position_schedule(user: UserSession, miss: DrillMiss, is_success: bool) -> None:
    repository = user.store.learning
    if rescheduled := schedule_next_review(miss, is_success):
        write = partial(repository.save_missed_drill_position, user.player.id, rescheduled)
    else:
        write = partial(repository.delete_missed_drill_position, user.player.id, miss)
    user.retry_queue.write_with_retry(f"your drill's position {miss.key}", write)


def parse_missed_position(miss: DrillMiss) -> tuple[History, list[Move]]:
    """Return the history and the correct moves stored in `miss`, a drill position that was answered wrongly.

    Raise `LoaError` if `miss` is corrupt.
    """
    if miss.game not in VARIANTS or not miss.answers.split():
        raise LoaError("this position from a drill is damaged")
    history = History.from_moves(VARIANTS[miss.game].create_position(miss.start), miss.moves.split())
    return history, [history.play(answer).moves[-1] for answer in miss.answers.split()]


def list_due_missed_positions(user: UserSession) -> list[DrillMiss]:
    """Return the drill positions that `user` answered wrongly and that are due for spaced repetition today.

    Corrupt entries are omitted, as are positions that are currently blocked from analysis to prevent cheating.
    """
    due_misses = []
    for miss in user.store.learning.list_missed_drill_positions(user.player.id, daily.get_today()):
        with suppress(LoaError):
            if not user.fair_play.describe_game_that_blocks_analysis(parse_missed_position(miss)[0]):
                due_misses.append(miss)
    return due_misses


class DrillReviewExercise(Exercise):
    """Exercise that repeats `missed_positions[index]`, a drill position in which the player made a wrong move.

    The board is shown in a random orientation.
    """

    def __init__(self, user: UserSession, missed_positions: Sequence[DrillMiss], index: int = 0) -> None:
        self.missed_positions, self.index = missed_positions, index
        history, answers = parse_missed_position(missed_positions[index])
        symmetry = random.choice(list_invariant_symmetries(history.start))
        self._correct_moves = [transform_move(move, symmetry) for move in answers]
        super().__init__(user, VARIANTS[missed_positions[index].game], transform_history(history, symmetry))

    @property
    @override
    def title(self) -> str:
        return f"Missed position {self.index + 1} of {len(self.missed_positions)}"

    @property
    @override
    def solved_text(self) -> str:
        return "That is the move."

    @override
    def format_task(self) -> str:
        return f"{self.missed_positions[self.index].title}: what does {self.side.display_name} play here?"

    @override
    def check_fair_play(self) -> None:
        self.user.fair_play.check_analysis_allowed(self.history)

    @override
    def create_next_exercise(self) -> Exercise | None:
        has_more = self.index + 1 < len(self.missed_positions)
        return DrillReviewExercise(self.user, self.missed_positions, self.index + 1) if has_more else None

    @override
    def evaluate_move(self, move: Move, search_limits: SearchLimits) -> MoveFeedback:
        next_history = self.history.play(move)
        if move in self._correct_moves:
            return MoveFeedback(next_history)
        return MoveFeedback(
            self.history,
            format_wrong_move_message(self.history.position, move, self._correct_moves, "The drill"),
            next_history,
        )

    @override
    def find_correct_move(self, search_limits: SearchLimits) -> Move:
        self._raise_if_solved()
        return self._correct_moves[0]

    @override
    def _record_result(self, is_success: bool) -> None:
        _update_missed_position_schedule(self.user, self.missed_positions[self.index], is_success)


class DrillExercise(Exercise):
    """Exercise in which the player plays `side` through one line of `repertoire`, and the program replies.

    After a wrong move, the correct moves are shown and the position is scheduled for spaced repetition.
    """

    def __init__(self, user: UserSession, repertoire: Repertoire, side: Side, round_number: int = 1) -> None:
        self.repertoire, self.round_number, self._side = repertoire, round_number, side
        super().__init__(user, repertoire.variant, self._build_initial_history())
        if self.is_solved:
            raise LoaError(f"there is no move for {side.display_name} to practise in {repertoire.title}")

    def _build_initial_history(self) -> History:
        """Return a history of the moves that the program plays before the player's first turn.

        If the opponent moves first, the history contains the opponent's first move. Otherwise the history is normally
        empty. The exception is a repeated drill (`round_number` > 1) in which all legal first moves are equivalent by
        symmetry. The history then contains a random correct first move and the opponent's reply, to vary the position.
        """
        history = History.from_moves(self.repertoire.start)
        if history.position.turn is not self._side:
            return self._play_opponent_reply(history)
        answers = self.repertoire.list_correct_moves(history)
        if (
            self.round_number > 1
            and answers
            and set(history.legal_moves()) == compute_symmetric_moves(history.position, answers[0])
        ):
            next_history = self._play_opponent_reply(history.play(random.choice(answers)))
            return next_history if next_history.position.turn is self._side else history
        return history

    def _play_opponent_reply(self, history: History) -> History:
        """Return `history` extended by an opponent move, chosen at random by the weights that `repertoire` gives.

        While the player has to pass, the pass and a further opponent move are appended too.
        """
        while replies := self.repertoire.compute_opponent_move_weights(history):
            history = history.play(random.choices(list(replies), list(replies.values()))[0])
            if history.legal_moves() != [PASS]:
                break
            history = history.play(PASS)
        return history

    @property
    @override
    def side(self) -> Side:
        return self._side

    @property
    @override
    def title(self) -> str:
        return f"Drill: {self.repertoire.title}"

    @property
    def _correct_moves(self) -> list[Move]:
        return self.repertoire.list_correct_moves(self.history) if self.history.position.turn is self._side else []

    @property
    @override
    def is_solved(self) -> bool:
        return not self._correct_moves

    @property
    @override
    def solved_text(self) -> str:
        return "That is the line."

    @override
    def format_task(self) -> str:
        if self.repertoire.has_moves_for_position(self.history.position):
            return f"Play {self._side.display_name}'s move in this line."
        return f"Play one of the book's best moves for {self._side.display_name}."

    @property
    @override
    def result_text(self) -> str:
        if not self.is_solved:
            return ""
        return "What you missed comes back tomorrow." if self.has_failed else "You made no slip."

    @override
    def check_fair_play(self) -> None:
        self.user.fair_play.check_analysis_allowed(self.history)

    @override
    def create_next_exercise(self) -> Exercise:
        return DrillExercise(self.user, self.repertoire, self._side, self.round_number + 1)

    @override
    def evaluate_move(self, move: Move, search_limits: SearchLimits) -> MoveFeedback:
        next_history = self.history.play(move)
        if move in self._correct_moves:
            return MoveFeedback(self._play_opponent_reply(next_history))
        source = "This line" if self.repertoire.has_moves_for_position(self.history.position) else "The book"
        return MoveFeedback(
            self.history,
            format_wrong_move_message(self.history.position, move, self._correct_moves, source),
            next_history,
        )

    @override
    def find_correct_move(self, search_limits: SearchLimits) -> Move:
        self._raise_if_solved()
        return self._correct_moves[0]

    @override
    def _record_failure(self) -> None:
        record_missed_position(self.user, self.repertoire, self.history)
        super()._record_failure()

    @override
    def _record_result(self, is_success: bool) -> None:
        if is_success:
            self.user.mark_item_completed(build_drill_progress_key(self.repertoire.title, self._side))


def build_drill_progress_key(title: str, side: Side) -> str:
    """Return the database key that marks the drill `title`, played as `side`, as completed."""
    return f"drill {side.display_name} {title}"


def create_drill_exercise(user: UserSession, name: str, variant: Variant | None, side: Side) -> Exercise:
    """Return an opening drill in which `user` plays `side` in the repertoire `name` of `variant`.

    If neither `name` nor `variant` is given, and `list_due_missed_positions(user)` is not empty, return a
    `DrillReviewExercise` of those positions instead.
    """
    if not (name or variant) and (due_misses := list_due_missed_positions(user)):
        return DrillReviewExercise(user, due_misses)
    return DrillExercise(user, resolve_repertoire(user, name, variant), side)
