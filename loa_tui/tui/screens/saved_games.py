"""Paginated list of the user's saved games."""

from functools import partial
from typing import override

from loa_tui.game.setup import GameSetup
from loa_tui.presenters import navigation, saved_games
from loa_tui.presenters.saved_games import GameEntry, GameList
from loa_tui.rules.variants import LOA
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.dialogs import ConfirmDialog
from loa_tui.tui.keys import KeyBinding
from loa_tui.tui.widgets.menu import Menu, Row
lazy from loa_tui.tui.screens.review_summary import ReviewSummaryScreen
lazy from loa_tui.tui.screens.study import build_study_screen

_PAGE_SIZE = 50
_EMPTY_DESCRIPTION = "Every move is saved as you play, and your games are listed here, newest first."


def confirm_game_deletion(screen: BaseScreen, entry: GameEntry) -> None:
    """Open a dialog above `screen` that deletes the saved game `entry` if the user confirms.

    Raise `LoaError` if deleting the game is not allowed.
    """

    def delete_game() -> None:
        screen.show_message(saved_games.delete_game(screen.user, entry.id), "$muted")

    entry.check_game_deletable()
    screen.app.push_screen(ConfirmDialog(screen, entry.delete_prompt, delete_game))


class SavedGamesScreen(BaseScreen):
    def __init__(self) -> None:
        super().__init__()
        self.body = self.menu = Menu(self._build_rows, "open", label_width=29)
        self._games = GameList(_PAGE_SIZE)

    @override
    def update_view(self) -> None:
        self.show_title("Saved games")
        self.menu.reload_rows()

    def _build_rows(self) -> list[Row]:
        view = self._games.build_view(self.user)
        rows = list(map(self._build_game_row, view.entries))
        if view.has_newer:
            rows.insert(0, Row("Newer games…", on_select=partial(self._move_to_adjacent_page, -1)))
        if view.has_older:
            rows.append(Row("Older games…", on_select=partial(self._move_to_adjacent_page, 1)))
        return rows or [Row("Start your first game", "", self._start_game, None, _EMPTY_DESCRIPTION)]

    def _start_game(self) -> None:
        self.app_base.open_game(navigation.start_game(self.user, GameSetup(LOA, self.user.settings.opponent_level)))

    def _build_game_row(self, entry: GameEntry) -> Row:
        delete_game = partial(confirm_game_deletion, self, entry)
        bindings = [KeyBinding({"x": delete_game, "delete": delete_game}, "delete", "delete")]
        if entry.position:
            bindings.append(KeyBinding({"w": partial(self._open_review, entry.id)}, "review", "review"))
            bindings.append(KeyBinding({"s": partial(self._open_study, entry.id)}, "study", "study"))
        open_game = partial(self._open_game, entry.id)
        return Row(
            entry.title, entry.status, open_game, None, entry.description, entry.position, bindings, (), entry.id
        )

    def _move_to_adjacent_page(self, step: int) -> None:
        self._games.shift_page_offset(step)
        self.menu.options.highlighted = None
        self.update_view()

    def _open_game(self, game_id: int) -> None:
        self.app_base.open_game(navigation.open_game(self.user, game_id))

    def _open_study(self, game_id: int) -> None:
        self.app.push_screen(build_study_screen(self, navigation.get_reviewable_game(self.user, game_id)))

    def _open_review(self, game_id: int) -> None:
        self.app.push_screen(ReviewSummaryScreen(navigation.get_reviewable_game(self.user, game_id)))
