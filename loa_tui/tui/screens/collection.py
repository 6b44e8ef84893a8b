"""Screens for opening a record and for searching, sorting and selecting the games of a collection."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import override

from textual.events import Paste

from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.analysis.study.collection import Column, GameCollection
from loa_tui.analysis.study.study import Study
from loa_tui.presenters import navigation
from loa_tui.rules import Game, History, LoaError, Position
from loa_tui.rules.game_tree import GameTree
from loa_tui.session.user_session import UserSession
from loa_tui.text import format_sentence, pluralize
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.dialogs import InputDialog, NoticeDialog
from loa_tui.tui.keys import KeyBinding, build_left_right_key_actions
from loa_tui.tui.screens.review_summary import ReviewSummaryScreen
from loa_tui.tui.screens.study import StudyScreen
from loa_tui.tui.screens.study_panels import build_game_load_progress_callback
from loa_tui.tui.widgets.menu import Menu, Row, get_choice_at_cyclic_offset
from loa_tui.tui.widgets.table import Table, TableColumn

_COLUMN_WIDTHS = {Column.NUMBER: 6, Column.SCORE: 7, Column.DATE: 10}
# Minimum table width at which each column is shown. The sort column is always shown.
_MIN_TABLE_WIDTHS = {Column.DATE: 60, Column.EVENT: 80, Column.OPENING: 100}
_MAX_TABLE_WIDTH = 110
_ERRORS_PER_PAGE = 4
_SEARCH_PROMPT = "Words from the players, event, date, score or opening. For one colour, write white:ann."


class CollectionScreen(BaseScreen):
    def __init__(self, games: GameCollection, opens_study: bool, errors: Sequence[str] = ()) -> None:
        """Create a table of `games`. `errors` are the messages for the records that could not be loaded.

        Enter opens the selected game on the analysis board if `opens_study` is true, and in the review summary
        otherwise.
        """
        super().__init__()
        self.games, self._opens_study = games, opens_study
        self._errors = [format_sentence(error) for error in errors]
        self._search_query, self._sort_column, self._is_descending = "", Column.NUMBER, False
        self.matching_indexes = games.search_game_indexes()
        self.body = self.table = Table(
            self._get_row_cells,
            partial(self._open_selected_game, opens_study),
            self._sort_by_column,
            self._get_row_preview,
            _MAX_TABLE_WIDTH,
        )

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        has_games, (primary_label, secondary_label) = (
            bool(self.matching_indexes),
            ("study", "review") if self._opens_study else ("review", "study"),
        )
        return [
            KeyBinding(
                {"enter": partial(self._open_selected_game, self._opens_study)},
                primary_label,
                f"{primary_label} this game",
                enabled=has_games,
            ),
            KeyBinding({"slash": self._prompt_for_search}, "search", "search", name="/"),
            KeyBinding(
                build_left_right_key_actions(self._cycle_sort_column), "sort", "sort by another column", name="←→"
            ),
            KeyBinding(
                {"o": self._open_opening_explorer}, "openings", "what was played, from the start", enabled=has_games
            ),
            KeyBinding(
                {"w" if self._opens_study else "s": partial(self._open_selected_game, not self._opens_study)},
                secondary_label,
                f"{secondary_label} it",
                enabled=has_games,
            ),
            KeyBinding(
                {"r": lambda: self._sort_by_column(self._columns.index(self._sort_column))}, help="reverse the order"
            ),
            KeyBinding(
                {"p": self._show_next_load_error_page},
                "problems",
                "what could not be read",
                enabled=bool(self._errors),
                run_when_disabled=False,
            ),
        ]

    @property
    def _columns(self) -> list[Column]:
        available_width = self.table.main_size.width
        return [
            column
            for column in Column
            if _MIN_TABLE_WIDTHS.get(column, 0) <= available_width or column is self._sort_column
        ]

    def _get_row_cells(self, row_index: int) -> list[str]:
        cells = self.games.get_row_cells(self.matching_indexes[row_index])
        return [cells[column] for column in self._columns]

    def _get_row_preview(self, row_index: int) -> tuple[Position, str]:
        return self.games.get_preview(self.matching_indexes[row_index])

    @override
    def update_view(self, from_top: bool = False) -> None:
        arrow, total_text = (
            "↓" if self._is_descending else "↑",
            f"{self.games.game_count:,} game{'' if self.games.game_count == 1 else 's'}",
        )
        headings = [
            TableColumn(column + arrow if column is self._sort_column else column, _COLUMN_WIDTHS.get(column, 0))
            for column in self._columns
        ]
        self.table.set_rows(headings, self._columns.index(self._sort_column), len(self.matching_indexes), from_top)
        self.show_title(
            self.games.name,
            f"{len(self.matching_indexes):,} of {total_text} have “{self._search_query}”"
            if self._search_query
            else total_text,
        )
        if self._errors and not self._search_query:
            remaining_text = f" And {len(self._errors) - 1} more: press p." if self._errors[1:] else ""
            self.show_message(self._errors[0] + remaining_text, "$warning")
        else:
            self.show_message("" if self.matching_indexes else "No game is here. Esc goes back.", "$muted")

    @override
    def handle_window_resize(self) -> None:
        self.update_view()

    def _update_search_results(self) -> None:
        self.matching_indexes = self.games.search_game_indexes(
            self._search_query, self._sort_column, self._is_descending
        )
        self.update_view(from_top=True)

    def _sort_by_column(self, column_index: int) -> None:
        column = self._columns[column_index]
        self._sort_column, self._is_descending = column, column is self._sort_column and not self._is_descending
        self._update_search_results()

    def _cycle_sort_column(self, step: int) -> None:
        self._sort_column, self._is_descending = (
            get_choice_at_cyclic_offset(list(Column), self._sort_column, step),
            False,
        )
        self._update_search_results()

    def _prompt_for_search(self) -> None:
        def apply_search_query(text: str) -> None:
            self._search_query = text.strip()
            self._update_search_results()

        self.app.push_screen(InputDialog(_SEARCH_PROMPT, self._search_query, apply_search_query))

    @override
    def go_back(self) -> None:
        if self._search_query:
            self._search_query = ""
            self._update_search_results()
        else:
            super().go_back()

    def _get_selected_game_tree(self) -> GameTree:
        if not self.matching_indexes:
            raise LoaError("there is no game here to open")
        return self.games.get_tree(self.matching_indexes[self.table.selected_index])

    def _open_selected_game(self, opens_study: bool) -> None:
        tree = self._get_selected_game_tree()
        screen = (
            StudyScreen(Study.from_game(self.user, tree), games=self.games)
            if opens_study
            else ReviewSummaryScreen(tree, self.games)
        )
        self.app.push_screen(screen)

    def _open_opening_explorer(self) -> None:
        """Open the opening explorer on the games that match the search query."""
        game, games = (
            self._get_selected_game_tree().game,
            self.games.filter_games(self._search_query) if self._search_query else self.games,
        )
        study = Study.from_game(self.user, Game(game.variant, History.from_moves(game.history.start)))
        self.app.push_screen(StudyScreen(study, games=games, show_explorer=True))

    def _show_next_load_error_page(self) -> None:
        """Open a dialog with the next `_ERRORS_PER_PAGE` record loading errors, wrapping around."""
        page_errors, self._errors = (
            self._errors[:_ERRORS_PER_PAGE],
            self._errors[_ERRORS_PER_PAGE:] + self._errors[:_ERRORS_PER_PAGE],
        )
        self.app.push_screen(NoticeDialog(pluralize(len(self._errors), "problem"), "\n".join(page_errors)))


def build_screen_for_games(user: UserSession, loaded_games: LoadedGames) -> BaseScreen:
    """Return a study or review screen if `loaded_games` has a single game, otherwise a `CollectionScreen`."""
    if loaded_games.needs_game_list:
        return CollectionScreen(loaded_games.to_collection(), loaded_games.is_for_study, loaded_games.problems)
    # A position without moves cannot be reviewed.
    opens_study = loaded_games.is_for_study or not (
        loaded_games.games[0].history.moves or loaded_games.games[0].has_standard_start
    )
    return (
        StudyScreen(Study.from_game(user, loaded_games.trees[0]))
        if opens_study
        else ReviewSummaryScreen(loaded_games.trees[0])
    )


class OpenRecordScreen(BaseScreen):
    def __init__(self, pasted_text: str = "", opens_study: bool = False) -> None:
        super().__init__()
        self.body = self.menu = Menu(self._build_rows)
        self._pasted_text, self._opens_study = pasted_text, opens_study

    @override
    def handle_screen_mount(self) -> None:
        if self._pasted_text:
            self._load_and_open_record(self, self._pasted_text)

    @override
    def update_view(self) -> None:
        self.show_title("Open a record")
        self.menu.reload_rows()

    def _build_rows(self) -> list[Row]:
        description = "PGN, SGF, GGF, JSON, CSV, WTHOR, a link, a position or a list of moves."
        prompt_for_file = partial(self._prompt_for_record, "The path of a file, or of a folder of them:", is_path=True)
        prompt_for_moves = partial(self._prompt_for_record, "The moves, like b1-b3 h2-f2, or f5 d6:", is_path=False)
        # A remote user must not access the server's file system.
        rows = (
            []
            if self.user.backend.is_remote
            else [Row("Open a file or a folder…", on_select=prompt_for_file, description=description)]
        )
        rows.append(Row("Type the moves…", on_select=prompt_for_moves, description=description))
        return [
            *rows,
            Row(),
            Row(f"Or paste a record here{'' if self.user.backend.is_remote else ', or drop its file'}."),
        ]

    def on_paste(self, event: Paste) -> None:
        self.perform_action(partial(self._load_and_open_record, self, event.text))

    def _prompt_for_record(self, prompt: str, is_path: bool) -> None:
        dialog: InputDialog = InputDialog(
            prompt, "", lambda text: self._load_and_open_record(dialog, text, is_path), stays_open=True
        )
        self.app.push_screen(dialog)

    def _load_and_open_record(self, source_screen: BaseScreen, text: str, is_path: bool = False) -> None:
        """Open the game record, file path or game URL in `text`. A record or file is parsed in a worker thread.

        If `is_path` is true, `text` is never parsed as a record. Progress and errors are shown on `source_screen`,
        which stays open after an error so that the user can correct the input.
        """
        if controller := navigation.open_game_link(self.user, text):
            if isinstance(source_screen, InputDialog):
                source_screen.close_dialog()
            self.app_base.open_game(controller)
            return
        load_games = navigation.create_record_loader(
            self.user, text, is_path, build_game_load_progress_callback(source_screen)
        )

        def show_games(loaded_games: LoadedGames) -> None:
            screen = build_screen_for_games(self.user, replace(loaded_games, is_for_study=self._opens_study))
            source_screen.show_message("")
            if isinstance(source_screen, InputDialog):
                source_screen.close_dialog()
            self.app.push_screen(screen)

        source_screen.show_message("Reading…")
        source_screen.background_worker.run_task(load_games, show_games)
