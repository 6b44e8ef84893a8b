"""Exercise classes for the bundled puzzles: connection, defence, exact endgame and middlegame."""

from typing import override

from loa_tui.analysis import explanations, judgment
from loa_tui.analysis.explanations import reversi_features
from loa_tui.engine import analyzer
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.constants import DISC
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning.puzzles.exercise import MoveFeedback, PuzzleExercise
from loa_tui.learning.puzzles.goals import GOALS, Goal
from loa_tui.rules import PASS, History, LoaError, Move
from loa_tui.text import pluralize


class ConnectExercise(PuzzleExercise):
    """Puzzle in which the player must connect in a fixed number of moves, while the opponent delays as long as
    possible.
    """

    @property
    def moves_left(self) -> int:
        """The number of moves that the player has left to connect all of their pieces."""
        return self.puzzle.move_count - len(self.history.moves) // 2

    @property
    @override
    def is_solved(self) -> bool:
        return self.history.outcome is not None

    @override
    def format_task(self) -> str:
        return f"{self.history.start.turn.display_name} to play and join in {pluralize(self.moves_left, 'move')}."

    @override
    def evaluate_move(self, move: Move, search_limits: SearchLimits) -> MoveFeedback:
        """Return feedback on `move`, which is correct if it still forces a connection within `moves_left` moves."""
        history, moves_left = self.history, self.moves_left
        next_history = history.play(move)
        move_text = history.position.format_move(move)
        with self.user.backend.acquire_search_slot(search_limits, is_quick=True):
            if analyzer.is_forced_win(history.position, move, moves_left, search_limits):
                if not next_history.outcome:
                    next_history = next_history.play(
                        analyzer.find_longest_defence(next_history.position, moves_left - 1, search_limits)
                    )
                return MoveFeedback(next_history)
            if next_history.outcome:
                return MoveFeedback(history, f"Not {move_text}. {next_history.outcome}", next_history)
            if moves_left == 1:
                groups_text = pluralize(len(next_history.position.list_groups(history.position.turn)), "group")
                return MoveFeedback(history, f"Not {move_text}: that leaves {groups_text}.", next_history)
            reply = analyzer.find_longest_defence(next_history.position, moves_left - 1, search_limits)
            reply_text = f"{next_history.position.turn.display_name} answers {next_history.position.format_move(reply)}"
            return MoveFeedback(history, f"Not {move_text}: {reply_text}, and holds out.", next_history.play(reply))

    @override
    def find_correct_move(self, search_limits: SearchLimits) -> Move:
        """Return a move that forces a connection within `moves_left`."""
        history = self.history
        self._raise_if_solved()
        if not history.moves:
            return history.start.parse_move(self.puzzle.solution)
        return (analyzer.list_winning_moves(history.position, self.moves_left, search_limits) or history.legal_moves())[
            0
        ]


class DefenceExercise(PuzzleExercise):
    """One-move Lines of Action puzzle in which every move except the solution gives the opponent a forced win."""

    @override
    def format_task(self) -> str:
        side, move_count = self.history.start.turn, self.puzzle.move_count
        deadline_text = "next move" if move_count == 1 else f"within {move_count} moves"
        return (
            f"{side.opponent.display_name} is about to join {deadline_text}. Find {side.display_name}'s only defence."
        )

    @override
    def evaluate_move(self, move: Move, search_limits: SearchLimits) -> MoveFeedback:
        position, refutation_history = self.history.position, self.history.play(move)
        move_text, opponent = position.format_move(move), position.turn.opponent
        if str(move) == self.puzzle.solution:
            benefit = (
                explanations.describe_best_move(position, Analysis((move,), 0, False))
                if self.puzzle.move_count == 1
                else ""
            )
            return MoveFeedback(
                refutation_history, praise=f"{move_text} {benefit or f'leaves {opponent.display_name} no forced join'}."
            )
        if refutation_history.outcome:
            return MoveFeedback(self.history, f"Not {move_text}. {refutation_history.outcome}", refutation_history)
        with self.user.backend.acquire_search_slot(search_limits, is_quick=True):
            for line_move in analyzer.find_winning_line(
                refutation_history.position, self.puzzle.move_count, search_limits
            ):
                refutation_history = refutation_history.play(line_move)
        line = " ".join(
            line_position.format_move(line_move)
            for line_position, line_move in list(refutation_history.iter_plies())[1:]
        )
        return MoveFeedback(
            self.history, f"Not {move_text}: {opponent.display_name} joins with {line}.", refutation_history
        )

    @override
    def find_correct_move(self, search_limits: SearchLimits) -> Move:
        self._raise_if_solved()
        return self.history.start.parse_move(self.puzzle.solution)


_HASH_KILOBYTES = 1024


class EndgameExercise(PuzzleExercise):
    """Reversi or Force Rollover endgame puzzle against an opponent that plays optimally.

    Any move after which the player still has a forced win is accepted.
    """

    @property
    @override
    def is_solved(self) -> bool:
        return self.history.outcome is not None

    @override
    def format_task(self) -> str:
        empty_count_text = pluralize(
            reversi_features.compute_empty_square_mask(self.history.position).bit_count(), "square"
        )
        return f"{self.history.start.turn.display_name} to play and win, with {empty_count_text} left."

    @override
    def evaluate_move(self, move: Move, search_limits: SearchLimits) -> MoveFeedback:
        side, next_history = self.history.start.turn, self.history.play(move)
        with self.user.backend.acquire_search_slot(search_limits, is_quick=True):
            reply_analysis = None if next_history.outcome else _solve_position_exactly(next_history, search_limits)
            disc_margin = (
                -reply_analysis.score // DISC
                if reply_analysis
                else reversi_features.compute_final_disc_margin(next_history.position, side)
            )
            if disc_margin <= 0:
                return self._build_refutation_feedback(next_history, reply_analysis, disc_margin)
            while not next_history.outcome and (
                next_history.position.turn is not side or next_history.legal_moves() == [PASS]
            ):
                next_history = next_history.play(_solve_position_exactly(next_history, search_limits).move)
        return MoveFeedback(
            next_history,
            praise=f"{side.display_name} wins by {pluralize(disc_margin, 'disc')}." if next_history.outcome else "",
        )

    def _build_refutation_feedback(
        self, next_history: History, reply_analysis: Analysis | None, disc_margin: int
    ) -> MoveFeedback:
        opponent, result = (
            next_history.position.turn.display_name,
            f"wins by {pluralize(-disc_margin, 'disc')}" if disc_margin else "draws",
        )
        reply_text = (
            ""
            if not reply_analysis
            else "passes, and "
            if reply_analysis.move == PASS
            else f"answers {reply_analysis.move}, and "
        )
        refutation_history = next_history.play(reply_analysis.move) if reply_analysis else next_history
        return MoveFeedback(
            self.history, f"Not {next_history.moves[-1]}: {opponent} {reply_text}{result}.", refutation_history
        )

    @override
    def find_correct_move(self, search_limits: SearchLimits) -> Move:
        self._raise_if_solved()
        return _solve_position_exactly(self.history, search_limits).move


def _solve_position_exactly(history: History, search_limits: SearchLimits) -> Analysis:
    if not (solution := Engine(history.start, _HASH_KILOBYTES).solve_position(history, search_limits)):
        raise LoaError("stopped thinking")
    return solution


class MiddlegameExercise(PuzzleExercise):
    """One-move puzzle with one of the `GOALS`. Only `puzzle.solution` is accepted."""

    @property
    def _goal(self) -> Goal:
        return GOALS[self.puzzle.kind, self.puzzle.move_count]

    @override
    def format_task(self) -> str:
        return self._goal.format_task(self.history.start)

    @override
    def evaluate_move(self, move: Move, search_limits: SearchLimits) -> MoveFeedback:
        history, next_history = self.history, self.history.play(move)
        if str(move) == self.puzzle.solution:
            benefit = self._goal.describe_move(history.position, move)
            return MoveFeedback(next_history, praise=f"{history.position.format_move(move)} {benefit}.")
        assessment = judgment.assess_move_with_shallow_search(history, move, self.user.backend, search_limits)
        reply = assessment.context.reply if assessment.explanation.mentions_reply else None
        return MoveFeedback(
            history,
            explanations.format_explanation_without_best_move(assessment.context, assessment.explanation),
            next_history.play(reply) if reply else next_history,
        )

    @override
    def find_correct_move(self, search_limits: SearchLimits) -> Move:
        self._raise_if_solved()
        return self.history.start.parse_move(self.puzzle.solution)
