"""Analysis board: game tree navigation and editing with live analysis, and optionally a review's assessments."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import override

from textual.content import Content

from loa_tui.analysis import openings
from loa_tui.analysis.study import live_analysis
from loa_tui.analysis.study.collection import GameCollection
from loa_tui.analysis.study.live_analysis import MultiPvResult
from loa_tui.analysis.study.study import Study, find_symmetry_to_f5_opening, find_symmetry_to_next_orientation
from loa_tui.presenters.review import ReviewController, StudyReview
from loa_tui.rules import Game, LoaError, Move
from loa_tui.rules.game_tree import MAX_LINE_PLY_COUNT, GameNode
from loa_tui.rules.position import NO_SQUARE
from loa_tui.rules.symmetry import Symmetry
from loa_tui.text import format_sentence, join_words
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.board.move_input import MoveInput
from loa_tui.tui.board.square_state import ValueLabel
from loa_tui.tui.board.widget import Board
from loa_tui.tui.keys import KeyBinding, add_vi_key_aliases, build_left_right_key_actions
from loa_tui.tui.screens.position_editor import EditorScreen
from loa_tui.tui.screens.review_panel import ReviewPanel, ReviewWorker
from loa_tui.tui.screens.study_edits import StudyEditCommands
from loa_tui.tui.screens.study_panels import Explorer, LiveAnalysis
from loa_tui.tui.text import format_muted_text, style_text
from loa_tui.tui.widgets.analysis_panel import BookLine, EngineLines, MoveStatsTable
from loa_tui.tui.widgets.body import BoardLayout
from loa_tui.tui.widgets.eval_chart import EvalChart, EvalChartData
from loa_tui.tui.widgets.game_panel import DiscChooser, PlayerCards
from loa_tui.tui.widgets.move_list import MoveTreeView

_PLIES_PER_PAGE = 10


class StudyScreen(BaseScreen):
    """Analysis board screen for a study, which is an editable game tree.

    The arrow keys step through the moves. Enter switches the arrow keys to moving the board cursor, and Esc switches
    them back.
    """

    def __init__(
        self,
        study: Study,
        review: ReviewWorker | ReviewController | None = None,
        games: GameCollection | None = None,
        introduction: str = "",
        show_explorer: bool = False,
    ) -> None:
        """Create the analysis board for `study`.

        `review` supplies the move assessments to display: a `ReviewController` whose tasks this screen runs, another
        screen's `ReviewWorker`, or None. `games` is the collection that the opening explorer searches, and
        `show_explorer` is whether the explorer is initially visible. `introduction` is a message shown at the initial
        position.
        """
        super().__init__()
        self._owns_review = isinstance(review, ReviewController)
        review = ReviewWorker(self, review) if isinstance(review, ReviewController) else review
        self.study, self.variant = study, study.tree.game.variant
        self._introduction = introduction
        self._is_cursor_active, self._is_explorer_visible = False, show_explorer
        self._live_analysis_enabled: bool | None = None
        """User's explicit choice for live analysis, or None for the default."""
        self.board = board = Board(study.node.position, self.app_base.get_renderer(study.node.position))
        self._review_panel = ReviewPanel(StudyReview(review.controller, study), review, board) if review else None
        self._move_input, self._edit_commands = MoveInput(board, self), StudyEditCommands(self, study)
        self._live_analysis = LiveAnalysis(self, study.history, self._update_analysis_display)
        self._player_cards, self._chart, self._engine_lines = PlayerCards(board), EvalChart(), EngineLines()
        self._book_line, self._move_list, self._move_stats = (
            BookLine(),
            MoveTreeView(self._go_to_node),
            MoveStatsTable(self.play_move),
        )
        self._book_moves: openings.BookMoves = []
        self._explorer = Explorer(self, study, self._move_stats, games)
        self._chart.display, self._move_list.display, self._move_stats.display = (
            review is not None,
            not show_explorer,
            show_explorer,
        )
        self.set_class(review is not None, "review")
        panel = (
            self._player_cards,
            DiscChooser(self._move_input),
            self._engine_lines,
            self._book_line,
            self._chart,
            self._move_list,
            self._move_stats,
        )
        self.body = BoardLayout(self._move_input, *panel)

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        is_stepping, review_panel = not self.board.show_cursor, self._review_panel
        step_keys = build_left_right_key_actions(self._move_by_ply_offset) | {"h": self._handle_h_key_press}
        variation_keys = add_vi_key_aliases(
            {
                "down": partial(self._go_to_adjacent_branch, 1),
                "up": partial(self._go_to_adjacent_branch, -1),
            }
        )
        jump_offsets = {
            "home": -MAX_LINE_PLY_COUNT,
            "end": MAX_LINE_PLY_COUNT,
            "pageup": -_PLIES_PER_PAGE,
            "pagedown": _PLIES_PER_PAGE,
        }
        variation_label = (
            "variations" if len(self.study.node.siblings) > 1 else "mistakes" if self._is_position_reviewed else ""
        )
        is_searching, can_review = (
            self._live_analysis.is_running,
            not review_panel and self.board.selected_square is None,
        )
        has_discs = not self.board.position.HAS_MOVING_PIECES
        return [
            KeyBinding(step_keys, "step", "step through the moves", enabled=is_stepping, name="←→"),
            KeyBinding(variation_keys, variation_label, "variations, or mistakes", enabled=is_stepping, name="↑↓"),
            KeyBinding(
                {"comma": partial(self._move_by_ply_offset, -1), "full_stop": partial(self._move_by_ply_offset, 1)},
                "" if is_stepping else "step",
                name=", .",
            ),
            KeyBinding(
                {key: partial(self._move_by_ply_offset, plies) for key, plies in jump_offsets.items()},
                help="the start, the end",
                name="Home End",
            ),
            *(review_panel.get_bindings(self.update_view) if review_panel else ()),
            KeyBinding(
                {"i": self._play_best_move},
                "best",
                "play the best move",
                enabled=not self._is_position_reviewed,
                show_in_help=not review_panel,
            ),
            KeyBinding(
                {"enter": self._activate_board_cursor, "space": self._activate_board_cursor},
                "move",
                "make a move by the cursor",
                enabled=is_stepping,
            ),
            KeyBinding(
                {"s": self._toggle_live_analysis},
                "pause" if is_searching else "analyse",
                "pause the analysis, or go on",
            ),
            KeyBinding(
                {"o": self._toggle_explorer}, "moves" if self._is_explorer_visible else "played", "what was played here"
            ),
            KeyBinding(
                {"O": self._cycle_explorer_source},
                help="look that up in other games",
                show_in_help=not self.user.backend.is_remote,
            ),
            *self._edit_commands.get_bindings(),
            # While a piece is selected, the board binds `w`.
            KeyBinding(
                {"w": self._open_review},
                "review",
                "review the main line",
                enabled=can_review,
                show_in_help=not review_panel,
                run_when_disabled=False,
            ),
            KeyBinding(
                {"T": partial(self._transform_study, find_symmetry_to_f5_opening)},
                help="turn it to start with f5",
                show_in_help=has_discs,
            ),
            KeyBinding(
                {"M": partial(self._transform_study, find_symmetry_to_next_orientation)}, help="turn or mirror the game"
            ),
            KeyBinding({"S": self._open_position_editor}, help="set this position up anew"),
        ]

    @property
    def _is_position_reviewed(self) -> bool:
        """Whether a game review is open, and the displayed position is one of the reviewed game's positions."""
        return bool(self._review_panel and self._review_panel.review.ply is not None)

    @override
    def handle_screen_mount(self) -> None:
        if self._review_panel:
            self._review_panel.worker.listeners.append(self._on_review_progress)
            if self._owns_review:
                self._review_panel.worker.restart_background_task_if_changed()
        self.watch(self.board, "selected_square", self._on_board_selection_changed, init=False)
        self.watch(self.board, "magic", self._on_board_selection_changed, init=False)
        if errors := self.study.tree.warnings:
            self.show_message(format_sentence(errors[0]), "$warning")

    def on_screen_suspend(self) -> None:
        self._live_analysis.reset()

    @override
    def on_unmount(self) -> None:
        self._live_analysis.stop()
        if self._review_panel and self._owns_review:
            self._review_panel.worker.stop()
        if self._review_panel:
            with suppress(ValueError):  # The screen may be unmounted before it adds the listener.
                self._review_panel.worker.listeners.remove(self._on_review_progress)

    @override
    def handle_save_status_changed(self) -> None:
        self.update_view()

    # Rendering

    @override
    def update_view(self) -> None:
        study, history = self.study, self.study.history
        self._look_up_book_moves()
        self.board.set_history(history, True)
        is_unsaved = self.user.save_error and study.version
        self.show_title(
            "Review" if self._review_panel else "Study", f"{study.name}{'  NOT SAVED' if is_unsaved else ''}"
        )
        self._player_cards.set_players(
            study.tree.game.names, {} if history.outcome else {history.position.turn: "to move"}
        )
        self._on_board_selection_changed()
        self._update_move_list_and_panels()
        self.message.set_content(self._format_status_message())

    def _on_board_selection_changed(self) -> None:
        self.board.show_cursor = self._is_cursor_active or self.board.selected_square is not None
        # A review already has an analysis of each position in the game.
        is_enabled = (
            not self._is_position_reviewed or self.board.selected_square is not None
            if self._live_analysis_enabled is None
            else self._live_analysis_enabled
        )
        if is_enabled and (self.is_active or not self.ready.is_set()):
            self._live_analysis.analyze_position(self.study.history, all_moves=self.board.selected_square is not None)
        elif not (self._live_analysis.result and self._live_analysis.result.position == self.study.node.position):
            self._live_analysis.reset()
        self._update_analysis_display()

    def _get_analysis_result(self) -> MultiPvResult | None:
        return self._live_analysis.result or (
            self._review_panel.review.get_analysis_result() if self._review_panel else None
        )

    def _update_analysis_display(self) -> None:
        board, result, outcome = self.board, self._get_analysis_result(), self.study.history.outcome
        if result:
            is_paused = self._live_analysis.result and not (self._live_analysis.is_running or result.is_exact)
            self._engine_lines.set_result(result, "paused" if is_paused else "")
        else:
            status_text = "Thinking…" if self._live_analysis.is_running else "Paused. Press s to analyse."
            self._engine_lines.set_result(
                None,
                str(outcome or "") or (self._live_analysis.denial_reason and "Not for now: fair play.") or status_text,
            )
        self._book_line.set_moves(openings.format_book_moves(self.study.node.position, self._book_moves, result))
        board.values = self._build_score_labels_by_square(self._live_analysis.result)
        move_view = self._review_panel.review.build_move_view() if self._review_panel else None
        board.annotated_moves = move_view.arrows if move_view and board.selected_square is None else ()
        shows_arrows = result is self._live_analysis.result and not board.annotated_moves
        if result and shows_arrows and board.position.HAS_MOVING_PIECES and board.selected_square is None:
            best, *others = (line.move for line in result.list_displayed_lines())
            board.hint, board.secondary_hints = best, tuple(others)
        else:
            board.hint, board.secondary_hints = None, ()

    def _build_score_labels_by_square(self, result: MultiPvResult | None) -> dict[int, ValueLabel]:
        if not result:
            return {}
        lines = result.get_variations_by_target_square(
            NO_SQUARE if self.board.selected_square is None else self.board.selected_square, self.board.magic
        )
        best_score = result.lines[0].score
        return {
            square: ValueLabel(live_analysis.format_score(result.position, line), line.exact, line.score == best_score)
            for square, line in lines.items()
            if square != NO_SQUARE
        }

    def _look_up_book_moves(self) -> None:
        self._book_moves = []
        with suppress(LoaError):  # The analysis panel displays the fair-play error.
            self._book_moves = openings.look_up_book_moves(self.user, self.study.history)

    def _on_review_progress(self) -> None:
        self.perform_action(
            self.update_view
            if self._is_position_reviewed and self.board.selected_square is None
            else self._update_move_list_and_panels
        )

    def _update_move_list_and_panels(self) -> None:
        study, review = self.study, self._review_panel.review if self._review_panel else None
        self._move_list.set_tree(
            study.tree.root, study.version, study.node, review.get_glyphs_by_ply() if review else {}
        )
        if review:
            self._chart.chart_data = EvalChartData(review.controller.build_chart(), review.ply, self.board.renderer)
        if self._is_explorer_visible:
            self._explorer.show_move_stats()

    def _format_status_message(self) -> Content:
        node = self.study.node
        if self._live_analysis.denial_reason:
            return style_text(format_sentence(self._live_analysis.denial_reason), "$warning")
        review_comment = self._review_panel.format_comment() if self._review_panel else Content()
        if self._introduction and not node.parent:
            review_comment = Content(self._introduction)
        child_moves = [child.move_text for child in node.children]
        variations_hint = format_muted_text(
            f"Next: {join_words(child_moves, 'or')}. → and then ↓ goes through them." if len(child_moves) > 1 else ""
        )
        node_comment = Content(" ".join(node.combined_comment.split()))
        default_message = self.study.describe_last_moves() or "Type a move, or press Enter to move by the cursor."
        return Content(" ").join(
            part for part in (node_comment, review_comment, variations_hint) if part
        ) or format_muted_text(default_message)

    def _toggle_explorer(self) -> None:
        self._is_explorer_visible = not self._is_explorer_visible
        self._move_list.display, self._move_stats.display = not self._is_explorer_visible, self._is_explorer_visible
        if self._is_explorer_visible:
            self._explorer.ensure_games_loaded()
        self._update_move_list_and_panels()

    def _cycle_explorer_source(self) -> None:
        self._explorer.load_next_game_collection()
        self._is_explorer_visible = False
        self._toggle_explorer()

    # User actions

    def _go_to_node(self, node: GameNode) -> None:
        self.study.node = node
        self.update_view()

    def _move_by_ply_offset(self, ply_offset: int) -> None:
        self.study.move_current_node_by_plies(ply_offset)
        self.update_view()

    def _handle_h_key_press(self) -> None:
        """Handle the `h` key by stepping back one ply.

        If the next key is a digit, the two keys name a square on the h-file, and the step is reverted.
        """
        previous_node = self.study.node
        self._move_by_ply_offset(-1)
        self._move_input.parser.set_column("h", partial(self._go_to_node, previous_node))

    def _go_to_adjacent_branch(self, step: int) -> None:
        if self._review_panel and self._is_position_reviewed and len(self.study.node.siblings) == 1:
            self._review_panel.review.go_to_adjacent_serious_mistake(step)
        else:
            self.study.go_to_sibling_variation(step)
        self.update_view()

    def _activate_board_cursor(self) -> None:
        self.check_move_allowed()
        self._is_cursor_active = True
        self.update_view()
        self.show_message("The arrows move the cursor, until Esc. To step meanwhile, press , or .", "$muted")

    def check_move_allowed(self) -> None:
        if self.study.history.outcome:
            raise LoaError("the game is over here; step back to try another move")

    def play_move(self, move: Move) -> None:
        self.study.play_move(move)
        self.update_view()

    def _play_best_move(self) -> None:
        self.check_move_allowed()
        if not (result := self._get_analysis_result()):
            raise LoaError(self._live_analysis.denial_reason or "this position has not been analysed yet")
        self.play_move(result.lines[0].move)

    def _toggle_live_analysis(self) -> None:
        self._live_analysis_enabled = not self._live_analysis.is_running
        if self._live_analysis_enabled:
            self._live_analysis.reset()
        else:
            self._live_analysis.stop()
        self.update_view()

    def _transform_study(self, select_symmetry: Callable[[Game], Symmetry]) -> None:
        """Rotate or mirror the study by the board symmetry that `select_symmetry` returns for the study's game.

        If a review is displayed, replace this screen with a new `StudyScreen` for transformed copies of the study and
        the review.
        """
        study = self.study
        symmetry = select_symmetry(study.tree.game)
        if not self._review_panel:
            study.apply_symmetry(symmetry)
            self.update_view()
            return
        review = self._review_panel.review.transform(symmetry)
        self.app.switch_screen(StudyScreen(review.study, review.controller, self._explorer.games))

    def _open_review(self) -> None:
        self.app_base.open_review(self.study.tree.game)

    def _open_position_editor(self) -> None:
        self.app.push_screen(
            EditorScreen(self.study.tree.game.variant, self.study.node.position, partial(build_study_screen, self))
        )

    @override
    def go_back(self) -> None:
        """Handle Esc by deactivating the board cursor, if the cursor is active.

        Otherwise return from a variation to the main line of the reviewed game or, if there is no such variation, close
        the screen.
        """
        if self._is_cursor_active:
            self._is_cursor_active = False
        elif self._review_panel and not self.study.node.is_mainline:
            self.study.return_to_main_line()
        else:
            super().go_back()
            return
        self.update_view()


def build_study_screen(parent_screen: BaseScreen, game: Game) -> StudyScreen:
    """Return an analysis board for a new study of `game`, owned by the user of `parent_screen`.

    Raise `LoaError` if the fair-play rules forbid analyzing `game`.
    """
    return StudyScreen(Study.from_game(parent_screen.user, game))
