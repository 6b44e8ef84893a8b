"""Review summary screen: each side's accuracy, the critical moves, and suggested practice."""

from functools import partial
from typing import NamedTuple, override

from textual.content import Content
from textual.geometry import Size

from loa_tui.analysis.study.collection import GameCollection
from loa_tui.lessons.course import Lesson
from loa_tui.presenters.review import MoveView, ReviewController, SummaryView, build_game_header
from loa_tui.rules import Game, Side
from loa_tui.rules.game_tree import GameTree
from loa_tui.rules.history import Numbering
from loa_tui.text import pluralize
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.board.renderer import Renderer
from loa_tui.tui.keys import KeyBinding, add_vi_key_aliases
from loa_tui.tui.layout import LARGE, NARROW, SHORT, STACKED, Layout, compute_list_size
from loa_tui.tui.screens.practice import build_exercise_screen, build_lesson_screen, build_puzzle_screen
from loa_tui.tui.screens.review_panel import ReviewWorker, format_arrow_legend, highlight_move_notations
from loa_tui.tui.screens.study import StudyScreen
from loa_tui.tui.text import Label, fit_text_to_width, format_heading, format_muted_text, join_lines, style_text
from loa_tui.tui.textual_patches.rendering import BlankContainer
from loa_tui.tui.widgets.eval_chart import EvalChart, EvalChartData
from loa_tui.tui.widgets.game_panel import render_piece_icon
from loa_tui.tui.widgets.menu import Menu, Row

_NAME_WIDTH = 16
_LABEL_WIDTH = 22
_MENU_ROWS = 9
_SHORT_MENU_ROWS = 5
_MAX_SIZE = Size(200, 60)
# Columns used by the padding and by the gaps around a label.
_ROW_PADDING = 5
_MIN_COMMENT_WIDTH = 50


class _MoveRowId(NamedTuple):
    """The identity of a move's row, which outlasts a change of the move's glyph."""

    ply: int
    is_in_full_list: bool = False


class _MoveMenu(Menu):
    """Menu that expands to fill a large window, leaving space for the chart."""

    max_cell_height = 3

    @override
    def fit_to_window(self, window_size: Size) -> Layout:
        layout = super().fit_to_window(window_size)._replace(max_size=_MAX_SIZE)
        self.main_size = compute_list_size(window_size, layout)
        return layout


class ReviewSummaryScreen(BaseScreen):
    def __init__(self, source: Game | GameTree, games: GameCollection | None = None) -> None:
        """Create the review summary of the game `source`. `games` is the collection that contains `source`, if any."""
        super().__init__()
        self.controller = ReviewController.from_game(self.user, source, Numbering.SINGLE)
        self.variant, self._games = self.controller.game.variant, games
        self._header = build_game_header(self.controller.game)
        self._review_worker = ReviewWorker(self, self.controller)
        self._sides_label, self._chart = Label(id="sides"), EvalChart()
        self.banner = BlankContainer(self._sides_label, self._chart, id="overview")
        self.body = self.menu = _MoveMenu(self._build_menu_rows, "open", _LABEL_WIDTH, self._show_row_details)
        self._summary: SummaryView | None = None
        self._expanded_move: MoveView | None = None

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        board_keys = add_vi_key_aliases(
            {"right": partial(self._open_analysis_board, 1), "left": partial(self._open_analysis_board, 0)}
        )
        has_details = bool((move := self._selected_move) and move.detailed_comment)
        return [
            KeyBinding(board_keys, "board", "step through the game", name="→"),
            KeyBinding(
                {"w": self._toggle_comment_details},
                "why",
                "the count behind a reason",
                enabled=has_details,
                run_when_disabled=False,
            ),
            *self._review_worker.get_bindings(self.update_view),
        ]

    @override
    def handle_screen_mount(self) -> None:
        self._review_worker.listeners.append(self._on_review_progress)
        self._review_worker.restart_background_task_if_changed()
        self.handle_window_resize()

    @override
    def on_unmount(self) -> None:
        self._review_worker.stop()

    def _on_review_progress(self) -> None:
        if self.is_active:
            self.update_view()

    @property
    def _renderer(self) -> Renderer:
        return self.app_base.get_renderer(self.controller.game.history.start)

    @property
    def _selected_move(self) -> MoveView | None:
        """The review of the selected row's move, or None if the row is not a move."""
        row_id = self.menu.selected_row.item_id
        return self.controller.build_move_view(row_id.ply) if isinstance(row_id, _MoveRowId) else None

    @override
    def update_view(self) -> None:
        was_waiting, self._summary = self._summary is None, self.controller.build_summary()
        self.show_title("Review", " · ".join(self._header.title_parts))
        self._sides_label.set_content(join_lines(*map(self._format_side_accuracy, Side)), layout=True)
        self.menu.reload_rows()
        if was_waiting and self._summary:
            self.menu.options.highlighted = 0
            self.menu.reload_rows()

    @override
    def handle_window_resize(self) -> None:
        """Set the menu's height for the current layout. The chart fills the remaining rows."""
        if self.has_class(SHORT):
            self.menu.styles.height = _SHORT_MENU_ROWS
        elif self.has_class(STACKED):
            self.menu.styles.height = _MENU_ROWS + self.menu.diagram_height
        else:
            self.menu.styles.height = (
                _MENU_ROWS if self.has_class(NARROW) else max(self.menu.diagram_height, _MENU_ROWS)
            )
        self.update_view()

    @override
    def refresh_appearance(self) -> None:
        super().refresh_appearance()
        self.handle_window_resize()

    def _format_side_accuracy(self, side: Side) -> Content:
        game = self.controller.game
        width = min(max(len(game.get_player_name(player_side)) for player_side in Side), _NAME_WIDTH)
        parts = [
            render_piece_icon(side, self._renderer.palette),
            style_text(fit_text_to_width(game.get_player_name(side), width).plain, "bold"),
        ]
        if self._summary:
            accuracy, counts_text = self._summary.sides[side]
            counts = "" if self.has_class(SHORT) and self.has_class(NARROW) else f": {counts_text}"
            parts += [format_heading(f"{accuracy:>3}%"), format_muted_text(f"accurate{counts}")]
        return Content(" ").join(parts)

    def _build_menu_rows(self) -> list[Row]:
        game, history = self.controller.game, self.controller.game.history
        description = f"{game.outcome or 'The game is not finished.'} Go over it on the analysis board."
        open_start = partial(self._open_analysis_board, 0)
        all_moves_row = Row("Every move", self._header.move_count_text, open_start, None, description, history.position)
        if not (summary := self._summary):
            return [all_moves_row]
        rows = list(map(self._build_move_row, self._list_leading_row_ids(summary)))
        rows += [Row()] if rows else []
        if advice := summary.advice:
            description = f"{advice.text} Enter opens the lesson."
            open_lesson = partial(self._open_lesson, advice.lesson)
            rows.append(Row("To work on", advice.lesson.title, open_lesson, None, description, advice.position))
            description = f"{advice.lesson.advice} Practise that in puzzles at your strength."
            open_puzzles = partial(self._open_puzzles, advice.lesson)
            rows.append(Row("  Its puzzles", "", open_puzzles, None, description, advice.position))
        if plies := summary.mistake_plies:
            description = (
                "Find a better move in place of each mistake and blunder. Those that you miss come back on later days."
            )
            count_text, position = pluralize(len(plies), "position"), history.positions[plies[0] - 1]
            rows.append(Row("Try again", count_text, self._open_mistake_exercise, None, description, position))
        if opening := summary.opening:
            open_board = partial(self._open_analysis_board, opening.ply)
            rows.append(Row("Opening", opening.label, open_board, None, opening.description, opening.position))
        if not self.has_class(LARGE):
            return [*rows, all_moves_row]
        row_ids = (_MoveRowId(ply, is_in_full_list=True) for ply in range(1, len(history.positions)))
        return [*rows, all_moves_row, *map(self._build_move_row, row_ids)]

    def _list_leading_row_ids(self, summary: SummaryView) -> list[_MoveRowId]:
        """Return the move rows at the top of the menu: those of `summary`, and the selected one if it would be lost."""
        row_ids = [_MoveRowId(ply) for ply in (*summary.critical_plies, *summary.good_move_plies)]
        selected_id = self.menu.selected_row.item_id
        if (
            isinstance(selected_id, _MoveRowId)
            and selected_id not in row_ids
            and not (selected_id.is_in_full_list and self.has_class(LARGE))
        ):
            row_ids.insert(self.menu.options.highlighted or 0, selected_id)
        return row_ids

    def _build_move_row(self, row_id: _MoveRowId) -> Row:
        ply, indent = row_id.ply, "  " if row_id.is_in_full_list else ""
        move = self.controller.build_move_view(ply)
        row = Row(indent + move.heading, self._format_move_assessment(move), partial(self._open_analysis_board, ply))
        row.description, row.position, row.annotated_moves = move.description, move.position, move.arrows
        row.item_id = row_id
        return row

    def _format_move_assessment(self, move: MoveView) -> str:
        """Return the review's classification of `move`, such as "blunder", followed by its explanation if the menu is
        wide enough.

        If the classification does not fit, return `move.short_verdict` instead.
        """
        verdict, available_width = move.verdict or "", self.menu.main_size.width - _LABEL_WIDTH - _ROW_PADDING
        if move.explanation and available_width >= _MIN_COMMENT_WIDTH:
            return f"{verdict}. {move.explanation}"
        return verdict if len(verdict) <= available_width else move.short_verdict or ""

    def _show_row_details(self, row: Row) -> None:
        move, palette = self._selected_move, self._renderer.palette
        self._chart.chart_data = EvalChartData(
            self.controller.build_chart(), move.ply if move else None, self._renderer
        )
        if not move:
            self.message.set_content(Content(row.description))
            return
        text = move.detailed_comment if move == self._expanded_move else None
        content = highlight_move_notations(text or row.description, move, palette)
        self.message.set_content(
            join_lines(content, format_arrow_legend(move, palette)) if self.has_class(LARGE) else content
        )

    def _toggle_comment_details(self) -> None:
        self._expanded_move = None if self._expanded_move == self._selected_move else self._selected_move
        self._show_row_details(self.menu.selected_row)

    def _open_analysis_board(self, ply: int) -> None:
        self.app.push_screen(StudyScreen(self.controller.open_study(ply), self._review_worker, self._games))

    def _open_lesson(self, lesson: Lesson) -> None:
        self.app.push_screen(build_lesson_screen(self.user, lesson.id))

    def _open_puzzles(self, lesson: Lesson) -> None:
        self.app.push_screen(build_puzzle_screen(self.user, lesson.theme))

    def _open_mistake_exercise(self) -> None:
        self.app.push_screen(build_exercise_screen(self.controller.create_mistake_exercise()))
