"""The controller of one game review. A front end sends it commands, runs its `task`, and renders its view models."""

from collections.abc import Callable
from queue import SimpleQueue
from typing import NamedTuple, Self

from loa_tui.analysis import judgment, openings, reports
from loa_tui.analysis.judgment import Judgment
from loa_tui.analysis.move_roles import MentionedMoves, MoveRole
from loa_tui.analysis.recurring_mistakes import RecentGames
from loa_tui.analysis.review import Review, ReviewStage, ReviewUpdate
from loa_tui.analysis.review_summary import EvalSeries, build_eval_series, build_summary
from loa_tui.analysis.study.live_analysis import MultiPvResult
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import messages, saved_games
from loa_tui.game.setup import GameSetup
from loa_tui.lessons.course import Lesson
from loa_tui.presenters import navigation
from loa_tui.presenters.game import BackgroundTask, GameController
from loa_tui.rules import BLACK, PASS, Game, History, LoaError, Position, Side
from loa_tui.rules.game_tree import GameTree
from loa_tui.rules.history import Numbering
from loa_tui.rules.opening_names import find_opening_name
from loa_tui.rules.symmetry import Symmetry, transform_history
from loa_tui.session.user_session import UserSession
lazy from loa_tui.analysis.study.study import Study
lazy from loa_tui.learning.puzzles import mistakes

# A `ply` identifies a position: 0 is the start, and the move at index `ply - 1` leads to position `ply`.

REFUTATION_LABEL = "What follows"
_STAGES_BEFORE_ADVICE = (ReviewStage.FIRST_PASS, ReviewStage.ENDGAME)
_WITHDRAWN_MARK_TEXT = "A longer search has withdrawn its mark."


class HeaderView(NamedTuple):
    """View model of the reviewed game's metadata, which is available before any analysis."""

    title_parts: tuple[str, ...]
    players_text: str
    move_count_text: str


class ProgressView(NamedTuple):
    """View model of the progress of a review's background analysis."""

    activity: str | None
    """The label of the current analysis phase, such as "Analysing", or None if no position awaits analysis."""
    is_running: bool
    has_pending_work: bool
    """Whether a position or a recent game remains to be analyzed."""
    can_deepen: bool
    is_verifying: bool
    """Whether every move has a verdict and the advice is ready, so that only longer searches remain."""


class ChartView(NamedTuple):
    """The evaluation chart. Its `title` reports the progress while the analysis is unfinished."""

    title: str
    series: EvalSeries
    move_numbers: tuple[tuple[int, int], ...]
    """Pairs of a ply and the number of the move played there, for each ply at which that number changes."""
    blunder_plies: tuple[int, ...]


class MoveView(NamedTuple):
    """The review of the move that led to the position at `ply`.

    The optional fields keep their defaults until the move has been analyzed.
    """

    ply: int
    heading: str
    """The move's number, side, notation and glyph."""
    comment: str
    """`heading` with the verdict and the explanation."""
    board_comment: str
    """`comment`, followed in Reversi by the number of empty squares."""
    description: str
    """The text below `heading`: the reason for the annotation glyph, such as "??", or else `comment` and the
    evaluation.
    """
    position: Position
    """The position to draw: the one before the move if there are `arrows`, or else the one after it."""
    verdict: str | None = None
    short_verdict: str | None = None
    """A substitute for a `verdict` that is too wide, such as "blunder" or "chance missed"."""
    explanation: str | None = None
    """The reason for the verdict, worded to follow `heading`."""
    piece_count_text: str | None = None
    """In Lines of Action, the piece count that sets the distance of the reply or the best move."""
    detailed_comment: str | None = None
    """The text for the "Why?" button: the start of the explanation, followed by `piece_count_text`."""
    arrows: MentionedMoves = ()
    notations: tuple[tuple[MoveRole, str], ...] = ()
    """The role of each of `arrows`, and its notation in the texts."""


class SideSummary(NamedTuple):
    accuracy: int
    """From 0 to 100."""
    counts_text: str


class AdviceView(NamedTuple):
    """View model that recommends a strategy `lesson` to the player.

    The lesson covers the category of mistake that lost the player the most in recent games. `position` is the lesson's
    first position.
    """

    lesson: Lesson
    text: str
    position: Position


class OpeningView(NamedTuple):
    """The name of the game's opening, and the move at which each side deviated from the opening book."""

    label: str
    description: str
    """The book deviations, or the name if there are none."""
    full_text: str
    """The name and the book deviations."""
    position: Position
    ply: int
    """The ply at which to open the analysis board."""


class SummaryView(NamedTuple):
    sides: tuple[SideSummary, ...]
    """Indexed by `Side`."""
    critical_plies: tuple[int, ...]
    good_move_plies: tuple[int, ...]
    mistake_plies: tuple[int, ...]
    """The moves that `ReviewController.create_mistake_exercise` covers."""
    opening: OpeningView | None
    advice: AdviceView | None
    """None until the search of the player's recent games has ended."""


class ReviewController:
    """Controller that schedules the background analysis of one game, and builds view models of the results.

    It schedules one task for each `ReviewStage`. Before verification, one more analyzes the player's recent games, to
    find recurring mistakes. Any method call may replace `self.task`, the task that the front end must run.
    """

    def __init__(self, review: Review, source: Game | GameTree, can_save: bool = True) -> None:
        self.review = review
        """The analyses. Only presenters may access them."""
        self.game = review.game
        self.task: BackgroundTask | None = None
        """The task to run, or None if the analysis is finished or stopped. The front end must cancel any earlier task.
        """
        self.progress_callback: Callable[[], object] = lambda: None
        """Called on the search thread whenever `apply_queued_analyses` has a new result."""
        self._source, self._can_save = source, can_save
        self._recent_games = RecentGames(review)
        self._results: SimpleQueue[ReviewUpdate] = SimpleQueue()
        self._move_view_cache: dict[int, MoveView] = {}
        self._provisional_judgments: dict[int, Judgment] = {}
        """The judgment of each ply just before the results of the verification were applied."""
        self._schedule_next_task()

    @classmethod
    def from_game(
        cls, user: UserSession, source: Game | GameTree, numbering: Numbering | None = None, can_save: bool = True
    ) -> Self:
        """Start a review of the game `source`. Raise `LoaError` if the fair-play rules forbid `user` to review that
        game.

        `numbering` is the move numbering style, and defaults to the user's setting. If `can_save` is false, no analysis
        is written to the database.
        """
        game = source if isinstance(source, Game) else source.game
        return cls(Review(user, game, numbering=numbering), source, can_save)

    @classmethod
    def from_finished_game(cls, user: UserSession, game_id: int, numbering: Numbering, can_save: bool) -> Self:
        """Start a review of the stored game `game_id`. Raise `LoaError` if that game is not over, or `user` may not
        review it.

        `numbering` is the move numbering style. If `can_save` is false, no analysis is written to the database.
        """
        if not (stored_game := saved_games.get_game(user, game_id)).is_over:
            raise LoaError("the review opens once this game is over")
        return cls.from_game(user, stored_game.game, numbering, can_save)

    # Scheduling

    def _schedule_next_task(self) -> None:
        run: Callable[[SearchLimits], None] | None = None
        stage = self.review.pending_stage
        if stage not in _STAGES_BEFORE_ADVICE and not self._recent_games.is_complete:
            run = self._recent_games.analyze_recent_games
        elif stage:
            run = self._analyze_positions_into_queue
        self.task = BackgroundTask(run, lambda _: self._save_analysis_results()) if run else None

    def _analyze_positions_into_queue(self, search_limits: SearchLimits) -> None:
        for update in self.review.analyze_positions(search_limits):
            self._results.put(update)
            self.progress_callback()

    def apply_queued_analyses(self) -> None:
        """Copy the analyses queued by the search thread into `self.review`, so that the next views include them."""
        while not self._results.empty():
            update = self._results.get()
            if update.stage is ReviewStage.VERIFICATION and update.analyses:
                plies = range(1, len(self.game.history.positions))
                self._provisional_judgments = {ply: self.review.get_judgment(ply) for ply in plies}
            self.review.apply_update(update)
            if update.analyses:
                self._move_view_cache.clear()

    def _save_analysis_results(self) -> None:
        self.apply_queued_analyses()
        if self._can_save:
            self.review.save_analyses()
            self._recent_games.save_mistake_costs()

    def complete_task(self, task: BackgroundTask, result: object) -> None:
        """Pass `result` to `task.on_done`, and schedule the next background task. Do nothing if `task` is not
        `self.task`.
        """
        if task is self.task:
            task.on_done(result)
            self._schedule_next_task()

    # Commands

    def stop_analysis(self) -> None:
        """Stop the background analysis by setting `self.task` to None, and save the analyses that are complete."""
        if self.task:
            self.task = None
            self._save_analysis_results()

    def toggle_analysis(self) -> None:
        """Stop the analysis if it is running, or else resume it.

        Raise `LoaError` on resuming if the fair-play rules now forbid the review.
        """
        if self.task:
            self.stop_analysis()
        elif self.build_progress_view().has_pending_work:
            saved_games.check_review_allowed(self.review.user, self.game)
            self.apply_queued_analyses()
            self._schedule_next_task()

    def deepen_analysis(self) -> None:
        """Schedule a longer search of every position.

        Raise `LoaError` if the search time is already at its maximum, or if the fair-play rules now forbid the review.
        """
        self.apply_queued_analyses()
        self.review.request_deeper_analysis()
        self.stop_analysis()
        self._schedule_next_task()

    def open_study(self, ply: int) -> Study:
        """Return the user's study of the reviewed game, with the position at `ply` as the study's current node."""
        study = Study.from_game(self.review.user, self._source)
        study.node = study.add_line(study.tree.root, self.game.history.moves[:ply])
        return study

    def create_mistake_exercise(self) -> mistakes.MistakeExercise:
        """Return an exercise in which the user retries the positions of their mistakes and blunders in the reviewed
        game.

        Raise `LoaError` if the user made no mistake or blunder.
        """
        if not (plies := build_summary(self.review).mistakes):
            raise LoaError("this game has no mistake of yours to try again")
        return mistakes.MistakeExercise(self.review.user, mistakes.list_mistakes_at_review_plies(self.review, plies))

    def start_game_from_ply(self, ply: int) -> GameController:
        """Start a game against the engine from the position at `ply`, in which the user is to move."""
        user, history = self.review.user, self.game.history.get_prefix(ply)
        setup = GameSetup(self.game.variant, self.game.level or user.settings.opponent_level, history.position.turn)
        return navigation.start_game_from_existing_moves(user, self.review.build_game_from_history(history), setup)

    # Queries, which change nothing

    def build_progress_view(self) -> ProgressView:
        review = self.review
        activity = stage.value if (stage := review.pending_stage) else None
        has_pending_work = bool(activity) or not self._recent_games.is_complete
        can_deepen = not has_pending_work and review.next_deep_analysis_seconds is not None
        is_verifying = stage is ReviewStage.VERIFICATION and self._recent_games.is_complete
        return ProgressView(activity, self.task is not None, has_pending_work, can_deepen, is_verifying)

    @property
    def orientation(self) -> Side:
        """The side (Black or White) from whose perspective the board is displayed."""
        return next(iter(self.review.advised_sides), BLACK)

    @property
    def learner_side(self) -> Side | None:
        """The side whose moves the summary lists, or None if it lists both sides' moves."""
        return self.review.learner_side

    def build_chart(self) -> ChartView:
        review, history, progress = self.review, self.game.history, self.build_progress_view()
        if progress.activity:
            title = f"{progress.activity if progress.is_running else 'Stopped at'} {review.progress:.0%}"
        else:
            title = "Who was ahead" if history.start.HAS_MOVING_PIECES else "Who was ahead, in discs"
        is_numbered_per_ply = review.numbering.is_numbered_per_ply(history.start)
        move_numbers = tuple(
            (ply, review.get_move_number(ply + 1))
            for ply, (position, move) in enumerate(history.iter_plies())
            if (move != PASS if is_numbered_per_ply else position.turn is BLACK)
        )
        blunder_plies = (
            ply for ply in review.list_serious_mistake_plies() if review.get_judgment(ply) is Judgment.BLUNDER
        )
        return ChartView(title, build_eval_series(review), move_numbers, tuple(blunder_plies))

    def build_summary(self) -> SummaryView | None:
        """Return the review's summary view model, or None until every position has a shallow analysis."""
        if not self.review.is_complete:
            return None
        summary = build_summary(self.review)
        return SummaryView(
            tuple(SideSummary(summary.accuracy[side], summary.counts[side]) for side in Side),
            tuple(summary.critical_plies),
            tuple(summary.good_move_plies),
            tuple(summary.mistakes),
            _build_opening_view(self.review),
            self._build_lesson_advice_view(),
        )

    def _build_lesson_advice_view(self) -> AdviceView | None:
        is_searching = self.task and not self._recent_games.is_complete
        if is_searching or not (mistake := self._recent_games.find_recurring_mistake()):
            return None
        lesson = mistake.lesson
        return AdviceView(lesson, mistake.sentence, lesson.first_position)

    def build_move_view(self, ply: int) -> MoveView:
        """Return the review of the move that led to `ply`, which must be at least 1."""
        if ply not in self._move_view_cache:
            is_withdrawn = bool(self._provisional_judgments.get(ply)) and not self.review.get_judgment(ply)
            self._move_view_cache[ply] = _build_move_view(self.review, ply, is_withdrawn)
        return self._move_view_cache[ply]

    def list_revised_plies(self) -> list[int]:
        """Return the plies whose judgment the verification changed, to or from a mistake or a blunder."""
        return [
            ply
            for ply, provisional in self._provisional_judgments.items()
            if (verified := self.review.get_judgment(ply)) is not provisional
            and (verified.is_serious or provisional.is_serious)
        ]

    def get_history_with_refutation(self, ply: int) -> History | None:
        """Return the game up to `ply` and the line that refutes its last move, or None if that move is no fault."""
        return self.review.get_history_with_refutation(ply) if self.review.get_judgment(ply) else None

    def format_summary_lines(self) -> list[str]:
        """Return the summary of the game review as lines of text."""
        return reports.format_summary_lines(self.review, self._recent_games.find_recurring_mistake())

    def format_move_lines(self) -> list[str]:
        """Return the review's move list as text, with one line per move."""
        return reports.format_move_lines(self.review)

    def format_variation_lines(self, ply: int) -> list[str]:
        """Return up to two lines of text about the move that led to `ply`: the opponent's refutation of that move, and
        the best variation that could have been played instead.
        """
        variations = (
            (REFUTATION_LABEL, self.review.get_history_with_refutation(ply), ply),
            ("The best line", self.review.get_history_with_best_line(ply), ply - 1),
        )
        return [format_variation(label, line, start_ply) for label, line, start_ply in variations if line]


def format_variation(label: str, history: History, start_ply: int) -> str:
    """Return a sentence with `label` and the moves of `history` from `start_ply`."""
    plies = list(history.iter_plies())[start_ply:]
    return f"{label}: {', '.join(position.format_move(move) for position, move in plies)}."


def build_game_header(game: Game) -> HeaderView:
    """Return the `HeaderView` of `game`, without starting a review."""
    return HeaderView(
        tuple(messages.list_game_title_parts(game)),
        messages.format_participants_label(game),
        messages.format_move_count(game.history),
    )


def _build_move_view(review: Review, ply: int, is_mark_withdrawn: bool) -> MoveView:
    history, comment = review.history.get_prefix(ply), review.format_comment(ply)
    comment = f"{comment} {_WITHDRAWN_MARK_TEXT}" if is_mark_withdrawn else comment
    shows_empty_count = not (history.start.HAS_MOVING_PIECES or history.outcome)
    view = MoveView(
        ply,
        review.format_move_heading(ply),
        comment,
        f"{comment} {reports.format_empty_square_count(history.position)}" if shows_empty_count else comment,
        f"{comment} {reports.format_evaluation(review, ply)}",
        history.position,
    )
    if not (assessment := review.get_assessment(ply)):
        return view
    view, chance = view._replace(verdict=review.format_move_verdict(ply) or None), review.get_chance(ply)
    if not (assessment.glyph or chance):
        return view
    context, piece_count_text = assessment.context, judgment.format_line_piece_count_sentence(assessment) or None
    description = assessment.explanation.sentence or judgment.format_good_move_explanation(assessment)
    arrows = ((MoveRole.BETTER, context.move),) if assessment.is_best else assessment.mentioned_moves
    return view._replace(
        description=description or review.format_move_explanation(ply),
        position=context.position if arrows else view.position,
        short_verdict=f"chance {chance.result}" if chance else judgment.get_glyph_name(assessment),
        explanation=review.format_move_explanation(ply),
        piece_count_text=piece_count_text,
        detailed_comment=piece_count_text and judgment.format_explanation_with_piece_count(assessment),
        arrows=arrows,
        notations=tuple(
            (role, (context.position_after if role is MoveRole.PUNISHING else context.position).format_move(move))
            for role, move in arrows
        ),
    )


def _build_opening_view(review: Review) -> OpeningView | None:
    history, deviations = review.history, openings.list_book_deviations(review)
    name, full_text = find_opening_name(history), " ".join(openings.describe_opening(review))
    if not deviations:
        return OpeningView(name, full_text, full_text, history.position, len(history.moves)) if name else None
    ply = deviations[0].ply
    description = " ".join(openings.format_book_deviation(review, deviation) for deviation in deviations)
    label = name or f"left the book at {review.get_move_number(ply)}"
    return OpeningView(label, description, full_text, history.positions[ply], ply - 1)


class StudyReview:
    """Adapter that looks up the review results in `controller` for the current node of `study`.

    Nodes are matched to the reviewed game by their move sequence, so editing the study's tree is safe.
    """

    def __init__(self, controller: ReviewController, study: Study) -> None:
        self.controller, self.study = controller, study
        self._review = controller.review

    @property
    def ply(self) -> int | None:
        """The ply of the current node in the reviewed game, or None if the node is in a variation."""
        ply = self.study.node.ply
        return ply if self.study.history.moves == self._review.history.moves[:ply] else None

    def build_move_view(self) -> MoveView | None:
        """Return the review of the move that led to the current node, or None at the root or in a variation."""
        return self.controller.build_move_view(ply) if (ply := self.ply) else None

    def get_analysis_result(self) -> MultiPvResult | None:
        """Return the review's analysis of the study's current node, or None if that node has no analysis."""
        analysis = None if self.ply is None else self._review.analyses.get(self.ply)
        return MultiPvResult(self.study.node.position, (analysis,)) if analysis else None

    def get_glyphs_by_ply(self) -> dict[int, str]:
        """Return the annotation glyphs, such as "??", keyed by ply.

        Only the plies before the study's main line diverges from the reviewed game are included.
        """
        glyphs, main_line = {}, self.study.tree.root.get_last_node().get_path()[1:]
        for node, move in zip(main_line, self._review.history.moves, strict=False):
            if node.move != move:
                break
            if (assessment := self._review.get_assessment(node.ply)) and assessment.glyph:
                glyphs[node.ply] = assessment.glyph
        return glyphs

    def go_to_adjacent_serious_mistake(self, direction: int) -> None:
        """Go to the next (`direction` 1) or previous (-1) mistake or blunder. Raise `LoaError` if there is none."""
        current_ply = self.ply or 0
        plies = [
            ply for ply in self._review.list_serious_mistake_plies()[::direction] if (ply - current_ply) * direction > 0
        ]
        if not plies:
            message = f"there is no {'later' if direction > 0 else 'earlier'} mistake or blunder"
            raise LoaError(f"{message} yet" if self.controller.task else message)
        self._go_to_variation_ply(self._review.history.get_prefix(plies[0]), plies[0])

    def add_and_open_best_variation(self) -> None:
        """Add the engine's best alternative to the current move as a variation, and go to that variation's first move.

        Raise `LoaError` if the current move has not been analyzed yet.
        """
        ply = self.ply or 0
        self._go_to_variation_ply(self._review.get_history_with_best_line(ply), max(ply, 1))

    def add_and_open_refutation(self) -> None:
        """Add the engine's best reply to the current move to the study, and go to that reply.

        Raise `LoaError` if the current move has not been analyzed yet.
        """
        ply = self.ply or 0
        self._go_to_variation_ply(self._review.get_history_with_refutation(ply), ply + 1)

    def _go_to_variation_ply(self, line: History | None, ply: int) -> None:
        if not line:
            raise LoaError("this move has not been analysed yet")
        game_moves = self._review.history.moves
        # Truncate a line that continues the game, since it would extend the main line.
        if line.moves[: len(game_moves)] == game_moves:
            line = line.get_prefix(max(ply, len(game_moves)))
        self.study.node = self.study.add_line(self.study.tree.root, line.moves).get_path()[ply]

    def transform(self, symmetry: Symmetry) -> StudyReview:
        """Return a new `StudyReview` whose study and analyses are copies rotated or reflected by `symmetry`."""
        study = Study.from_game(self._review.user, self.study.tree.transform(symmetry))
        study.node = study.add_line(study.tree.root, transform_history(self.study.history, symmetry).moves)
        review = self._review.apply_symmetry(symmetry)
        return StudyReview(ReviewController(review, review.game), study)
