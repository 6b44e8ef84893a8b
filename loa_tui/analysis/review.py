"""Game review: a shallow search of every position, then exact endgame solves and the verification of the marks."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from loa_tui.analysis import cache, judgment
from loa_tui.analysis.chances import Chance, find_chance
from loa_tui.analysis.deep_analyzer import DeepAnalyzer
from loa_tui.analysis.judgment import Judgment, MoveAssessment
from loa_tui.analysis.propagation import propagate_reply_analysis
from loa_tui.analysis.verification import MarkVerifier, select_deeper_analysis
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.game.saved_games import check_review_allowed
from loa_tui.rules import BLACK, WHITE, Game, History, LoaError, Move, Side
from loa_tui.rules.game_tree import GameTree
from loa_tui.rules.history import Numbering
from loa_tui.rules.symmetry import Symmetry
from loa_tui.session.user_session import UserSession

NODES_PER_POSITION = judgment.SHALLOW_NODE_LIMIT
"""Node limit of the first pass. A node limit, unlike a time limit, makes a review deterministic."""
NODES_PER_REVIEW = 5_600_000
"""Node budget of a whole review. Verification gets what the first pass and the endgame solves leave."""
# Budget multiplier by game family. Reversi's node rate is higher than its adapter's `relative_speed` implies.
_BUDGET_FACTORS = {"loa": 1, "reversi": 1.2}
# Verification gets at least this fraction of `NODES_PER_REVIEW`, however long the game is.
_MIN_VERIFICATION_FRACTION = 0.25
# The cost of a first-pass search with its auxiliary searches, as a multiple of its node limit. A search that
# proves its result usually ends early, and is not counted.
_FIRST_PASS_COST_FACTOR = 1.3
DEEP_ANALYSIS_SECONDS = (0.5, 2.0, 8.0)
"""Search time per position for each successive request for deeper analysis."""
_MAX_SERVER_SECONDS = DEEP_ANALYSIS_SECONDS[0]
_MAX_LINE_LENGTH = 9


class ReviewStage(Enum):
    """The stages of a review, in the order in which they run. Each value is the label of its progress display."""

    FIRST_PASS = "Analysing"
    """A shallow search of every position."""
    ENDGAME = "Checking the ending"
    """An exact solve of every small Reversi endgame."""
    VERIFICATION = "Checking the marks"
    """Longer searches of the positions on which a judgment depends most."""
    TIMED_SEARCH = "Looking deeper"
    """A search of `Review.seconds` for every position without an exact score."""


class ReviewUpdate(NamedTuple):
    """A result of one of the searches of `stage`, for `Review.apply_update`."""

    stage: ReviewStage
    analyses: Mapping[int, Analysis]
    """The new analyses by ply."""
    verification_progress: float | None = None
    """The completed fraction of an unfinished verification, or None in any other update."""


class Review:
    """A game with the engine's analysis of each position.

    `analyze_positions` runs the searches of `pending_stage` on any thread, and `apply_update` stores their results.
    `run_pending_stages` does both until no stage is pending.

    In all methods, `ply` identifies a position: 0 is the start position, and the move at index `ply - 1` leads to
    position `ply`.
    """

    def __init__(
        self, user: UserSession, game: Game, seconds: float | None = None, numbering: Numbering | None = None
    ) -> None:
        """Create a review of `game` for `user`, and load any cached analyses of `game`.

        `seconds` is an optional time limit per position for deep analysis. `numbering` is the move numbering style, and
        defaults to the setting of `user`.
        """
        check_review_allowed(user, game)
        self.numbering = numbering or user.settings.numbering
        self.user = user
        self.game = game
        self.history = game.history
        self.adapter = get_adapter(game.history.start)
        self._saved_review = cache.load_review(user, game.history)
        self.analyses = dict(self._saved_review.analyses)
        self.position_count = len(game.history.moves) + (not game.history.outcome)
        """Number of positions to analyze."""
        self.is_verified = self._saved_review.is_verified and self.is_complete
        """Whether `ReviewStage.VERIFICATION` has finished."""
        self.seconds = seconds
        self._pending_plies = {
            ReviewStage.ENDGAME: set(filter(self._is_solvable, self._list_unproven_plies())),
            ReviewStage.TIMED_SEARCH: set(self._list_unproven_plies() if seconds else ()),
        }
        self._verification_progress = 0.0
        self._assessment_cache: dict[int, tuple[Analysis, Analysis | None, MoveAssessment]] = {}

    def apply_symmetry(self, symmetry: Symmetry) -> Review:
        """Return a review of the game transformed by `symmetry`, with the existing analyses transformed too."""
        transformed_review = Review(
            self.user, GameTree(self.game).transform(symmetry).game, self.seconds, self.numbering
        )
        transformed_review.analyses = {ply: analysis.transform(symmetry) for ply, analysis in self.analyses.items()}
        transformed_review.is_verified = self.is_verified
        transformed_review._pending_plies = {stage: set(plies) for stage, plies in self._pending_plies.items()}
        return transformed_review

    @property
    def is_complete(self) -> bool:
        """Whether every position has at least a shallow analysis."""
        return len(self.analyses) == self.position_count

    @property
    def pending_stage(self) -> ReviewStage | None:
        """The first stage that has not finished, or None. The interpreted kernel is too slow for verification."""
        if not self.is_complete:
            return ReviewStage.FIRST_PASS
        if self._pending_plies[ReviewStage.ENDGAME]:
            return ReviewStage.ENDGAME
        if COMPILED and not self.is_verified:
            return ReviewStage.VERIFICATION
        return ReviewStage.TIMED_SEARCH if self._pending_plies[ReviewStage.TIMED_SEARCH] else None

    @property
    def progress(self) -> float:
        """The completed fraction of `pending_stage`, from 0 to 1."""
        if (stage := self.pending_stage) is ReviewStage.FIRST_PASS:
            return len(self.analyses) / self.position_count
        if stage in self._pending_plies:
            return 1 - len(self._pending_plies[stage]) / self.position_count
        return self._verification_progress if stage else 1

    @property
    def advised_sides(self) -> list[Side]:
        """The sides for which the review summary shows advice.

        These are the sides that `user` played. If `user` did not play in the game, they are all sides played by a
        human.
        """
        player_sides = [side for side in Side if self.game.players[side].player == self.user.player.id]
        return player_sides or [side for side in Side if not self.game.players[side].level]

    @property
    def learner_side(self) -> Side | None:
        """The only element of `advised_sides`, or None if the review addresses both sides or neither."""
        sides = self.advised_sides
        return sides[0] if len(sides) == 1 else None

    def _list_unproven_plies(self) -> list[int]:
        return [ply for ply in range(self.position_count) if not (ply in self.analyses and self.analyses[ply].exact)]

    def _is_solvable(self, ply: int) -> bool:
        return self.adapter.should_solve_in_review(self.history.positions[ply])

    @property
    def next_deep_analysis_seconds(self) -> float | None:
        """The seconds per position that the next `request_deeper_analysis` call would use.

        The value is None if the search time is already at its maximum.
        """
        max_seconds = _MAX_SERVER_SECONDS if self.user.backend.is_remote else DEEP_ANALYSIS_SECONDS[-1]
        return next(
            (seconds for seconds in DEEP_ANALYSIS_SECONDS if (self.seconds or 0) < seconds <= max_seconds), None
        )

    def request_deeper_analysis(self) -> None:
        """Schedule a longer search of every position without an exact score.

        Raise `LoaError` if the search time is already at its maximum.
        """
        if not (seconds := self.next_deep_analysis_seconds):
            raise LoaError("the review has looked as deep as it can")
        check_review_allowed(self.user, self.game)
        self.seconds = seconds
        self._pending_plies[ReviewStage.TIMED_SEARCH] = set(self._list_unproven_plies())

    def analyze_positions(self, search_limits: SearchLimits) -> Iterator[ReviewUpdate]:
        """Run the searches of `pending_stage`, and yield an update after each. Stop when `search_limits` is cancelled.

        Safe to call from any thread, since the review is not modified: the caller passes the updates to `apply_update`,
        and then calls `save_analyses`.
        """
        analyses = dict(self.analyses)
        match stage := self.pending_stage:
            case None:
                return
            case ReviewStage.FIRST_PASS:
                updates = self._run_first_pass(search_limits)
            case ReviewStage.VERIFICATION:
                updates = self._run_verification(search_limits)
            case _:
                updates = self._run_deep_searches(stage, search_limits)
        for update in updates:
            analyses |= update.analyses
            for ply in update.analyses:
                self._precompute_assessment(ply, analyses)
            yield update

    def _run_first_pass(self, search_limits: SearchLimits) -> Iterator[ReviewUpdate]:
        for ply in sorted(set(range(self.position_count)) - self.analyses.keys(), reverse=True):
            with self.user.backend.acquire_search_slot(search_limits):
                if search_limits.cancelled:
                    return
                analysis = judgment.run_shallow_analysis(
                    self.history.get_prefix(ply), self._find_move_played_from_ply(ply), NODES_PER_POSITION
                )
            yield ReviewUpdate(ReviewStage.FIRST_PASS, {ply: analysis})

    def _run_verification(self, search_limits: SearchLimits) -> Iterator[ReviewUpdate]:
        """Yield the progress of the verification, and all of its analyses in the last update.

        A mark therefore changes at most once, and a verification that is cancelled and repeated has the same result.
        """
        verifier = MarkVerifier(self.game, self.analyses, NODES_PER_POSITION, self._compute_verification_budget())
        for progress in verifier.iter_progress(self.user.backend, search_limits):
            yield ReviewUpdate(ReviewStage.VERIFICATION, {}, progress)
        if not search_limits.cancelled:
            yield ReviewUpdate(ReviewStage.VERIFICATION, verifier.analyses)

    def _compute_verification_budget(self) -> int:
        """Return the nodes that remain of `NODES_PER_REVIEW` after the estimated cost of the earlier stages."""
        solved_positions = (self.history.positions[ply] for ply in range(self.position_count) if self._is_solvable(ply))
        spent_nodes = _FIRST_PASS_COST_FACTOR * NODES_PER_POSITION * len(self._list_unproven_plies())
        spent_nodes += sum(map(self.adapter.estimate_solve_nodes, solved_positions)) / self.adapter.relative_speed
        total_nodes = NODES_PER_REVIEW * _BUDGET_FACTORS[self.history.start.FAMILY]
        return round(max(total_nodes - spent_nodes, _MIN_VERIFICATION_FRACTION * total_nodes))

    def _run_deep_searches(self, stage: ReviewStage, search_limits: SearchLimits) -> Iterator[ReviewUpdate]:
        analyses = dict(self.analyses)
        deep_analyzer = DeepAnalyzer(self.history.start, NODES_PER_POSITION, self.user.backend, search_limits)
        for ply in sorted(self._pending_plies[stage], reverse=True):
            history, played_move = self.history.get_prefix(ply), self._find_move_played_from_ply(ply)
            if not analyses[ply].exact:
                analysis = deep_analyzer.analyze_position(history, played_move, self.seconds or 0)
                if search_limits.cancelled:
                    return
                analyses[ply] = select_deeper_analysis(analysis or analyses[ply], analyses[ply])
            if played_move and (reply_analysis := analyses.get(ply + 1)):
                analyses[ply] = propagate_reply_analysis(history.position, played_move, analyses[ply], reply_analysis)
            yield ReviewUpdate(stage, {ply: analyses[ply]})

    def apply_update(self, update: ReviewUpdate) -> None:
        """Store the analyses and the progress in `update`, which `analyze_positions` yielded."""
        self.analyses |= update.analyses
        if update.stage in self._pending_plies:
            self._pending_plies[update.stage] -= update.analyses.keys()
        elif update.stage is ReviewStage.VERIFICATION:
            self._verification_progress = update.verification_progress or 0
            self.is_verified |= update.verification_progress is None

    def run_pending_stages(self, progress_callback: Callable[[], object] = lambda: None) -> None:
        """Finish the review on the calling thread, and call `progress_callback` after each search."""
        while self.pending_stage:
            for update in self.analyze_positions(SearchLimits()):
                self.apply_update(update)
                progress_callback()

    def _find_move_played_from_ply(self, ply: int) -> Move | None:
        return self.history.moves[ply] if ply < len(self.history.moves) else None

    def _precompute_assessment(self, ply: int, analyses: dict[int, Analysis]) -> None:
        """Assess the move played from the position `ply`, using `analyses`, so that the UI thread finds the result
        cached.
        """
        if played_move := self._find_move_played_from_ply(ply):
            judgment.assess_move(self.history.get_prefix(ply), played_move, analyses[ply], analyses.get(ply + 1))

    def save_analyses(self) -> None:
        """Write `self.analyses` to the cache in the database, if it has changed since it was last loaded or saved."""
        if (current_review := cache.CachedReview(dict(self.analyses), self.is_verified)) != self._saved_review:
            cache.save_review(self.user, self.history, current_review)
            self._saved_review = current_review

    def get_black_win_probability(self, ply: int) -> float | None:
        """Return Black's win probability at `ply`, counting a draw as 0.5. Return None if that position is not analyzed
        yet.
        """
        if ply == len(self.history.moves) and (outcome := self.history.outcome):
            return {BLACK: 1.0, None: 0.5, WHITE: 0.0}[outcome.winner]
        if not (analysis := self.analyses.get(ply)):
            return None
        position = self.history.positions[ply]
        mover_probability = judgment.compute_win_probability(position, analysis.score, analysis.exact)
        return mover_probability if position.turn is BLACK else 1 - mover_probability

    def is_preset_move(self, ply: int) -> bool:
        """Return whether the move that led to `ply` is part of a random or predefined opening."""
        return 0 < ply <= self.game.given_ply_count

    def get_assessment(self, ply: int) -> MoveAssessment | None:
        """Return the assessment of the move that led to `ply`.

        Return None if the move is not analyzed yet, or is part of a random or predefined opening.
        """
        if ply - 1 not in self.analyses or self.is_preset_move(ply) or ply > len(self.history.moves):
            return None
        analysis, reply_analysis = self.analyses[ply - 1], self.analyses.get(ply)
        if not reply_analysis and ply < self.position_count:
            return None
        if self._assessment_cache.get(ply, ())[:2] != (analysis, reply_analysis):
            assessment = judgment.assess_move(
                self.history.get_prefix(ply - 1), self.history.moves[ply - 1], analysis, reply_analysis
            )
            self._assessment_cache[ply] = (analysis, reply_analysis, assessment)
        return self._assessment_cache[ply][-1]

    def get_assessments(self) -> dict[int, MoveAssessment]:
        """Return the available assessments, keyed by ply."""
        return {
            ply: assessment for ply in range(1, len(self.history.positions)) if (assessment := self.get_assessment(ply))
        }

    def get_judgment(self, ply: int) -> Judgment:
        """Return the judgment of the move that led to `ply`, or `Judgment.NONE` if it has no assessment."""
        assessment = self.get_assessment(ply)
        return assessment.judgment if assessment else Judgment.NONE

    def get_chance(self, ply: int) -> Chance | None:
        """Return the chance that `learner_side` took or missed with the move that led to `ply`, or None."""
        if ply < 1 or self.history.positions[ply - 1].turn is not self.learner_side:
            return None
        return find_chance(self.get_assessment(ply - 1), self.get_assessment(ply))

    def list_serious_mistake_plies(self) -> list[int]:
        """Return the ply of each position that follows a mistake or a blunder."""
        return [ply for ply in range(1, len(self.history.positions)) if self.get_judgment(ply).is_serious]

    def format_verdict(self, history: History, analysis: Analysis | None) -> str:
        """Return the outcome of `history` as text if the game is over, and otherwise a sentence about the score in
        `analysis`.

        Return "" if the game is not over and `analysis` is None.
        """
        if history.outcome:
            return str(history.outcome)
        return f"{self.adapter.format_score_description(analysis, history.position.turn)}." if analysis else ""

    def get_history_with_best_line(self, ply: int) -> History | None:
        """Return the game's moves up to `ply - 1`, followed by the principal variation of that position.

        Return None if that position is not analyzed yet.
        """
        assessment = self.get_assessment(ply)
        analysis = assessment.context.analysis if assessment else self.analyses.get(max(ply - 1, 0))
        return self._build_history_with_variation(max(ply - 1, 0), analysis.line) if analysis else None

    def get_history_with_refutation(self, ply: int) -> History | None:
        """Return the game's moves up to `ply`, followed by the principal variation of that position.

        Return None if that position has no principal variation.
        """
        assessment, analysis = self.get_assessment(ply), self.analyses.get(ply)
        line = assessment.context.refutation if assessment else analysis.line if analysis else ()
        return self._build_history_with_variation(ply, line) if line else None

    def _build_history_with_variation(self, ply: int, line: tuple[Move, ...]) -> History:
        history = self.history.get_prefix(ply)
        for move in line[:_MAX_LINE_LENGTH]:
            history = history if history.outcome else history.play(move)
        return history

    def get_move_number(self, ply: int) -> int:
        """Return the display number of the move that led to `ply`."""
        return self.numbering.get_move_number(self.history, ply - 1)

    def format_move_heading(self, ply: int) -> str:
        """Return the number, side, notation and glyph of the move that led to `ply`."""
        position, move, assessment = (
            self.history.positions[ply - 1],
            self.history.moves[ply - 1],
            self.get_assessment(ply),
        )
        move_text = position.format_move(move) + (assessment.glyph if assessment else "")
        return f"{self.get_move_number(ply)}. {position.turn.display_name}: {move_text}"

    def format_good_move_explanation(self, ply: int) -> str:
        """Return text that explains why the move that led to `ply` was the only good move. Return "" for any other
        move.
        """
        assessment = self.get_assessment(ply)
        return judgment.format_good_move_explanation(assessment) if assessment else ""

    def format_move_verdict(self, ply: int) -> str:
        """Return the verdict on the move that led to `ply`, such as "mistake, chance missed", or "" if it has none."""
        assessment, chance = self.get_assessment(ply), self.get_chance(ply)
        parts = (judgment.format_verdict(assessment) if assessment else "", f"chance {chance.result}" if chance else "")
        return ", ".join(filter(None, parts))

    def format_move_explanation(self, ply: int) -> str:
        """Return the reason for the verdict on the move that led to `ply`, or "" if it has none."""
        if chance := self.get_chance(ply):
            return chance.format_explanation()
        assessment = self.get_assessment(ply)
        return judgment.format_explanation(assessment) if assessment else ""

    def format_comment(self, ply: int) -> str:
        """Return the comment on the move that led to `ply`: its number, notation, verdict and any explanation."""
        if not ply:
            return "The start."
        if not self.get_assessment(ply):
            return f"{self.format_move_heading(ply)}{' (given, not chosen)' if self.is_preset_move(ply) else ''}."
        verdict_suffix = f" ({verdict})" if (verdict := self.format_move_verdict(ply)) else ""
        return f"{self.format_move_heading(ply)}{verdict_suffix}. {self.format_move_explanation(ply)}".rstrip()

    def build_game_from_history(self, history: History) -> Game:
        """Return a copy of the reviewed game, with its moves replaced by `history`.

        The copy has no declared outcome, such as a resignation, and is not marked as a daily challenge game.
        """
        return replace(self.game, history=history, declared_outcome=None, daily=None)
