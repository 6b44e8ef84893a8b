"""Settings screen."""

from functools import partial
from typing import override

from loa_tui.presenters import experience
from loa_tui.session.settings import CHOICES, SERVER_ONLY_SETTINGS
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.dialogs import InputDialog
from loa_tui.tui.widgets.menu import Menu, Row, get_choice_at_cyclic_offset

_SETTINGS = {
    "theme": ("Board theme", "Classic is wood for Lines of Action, and felt for Reversi."),
    "appearance": ("Background", "Auto is light on a terminal that says it is light, and otherwise dark."),
    "pictures": ("Pictures", "Real pixels for the board. Auto draws them where the terminal says that it can."),
    "piece_size": ("Piece size", "The largest that pieces may grow. They shrink to fit the window."),
    "animation": ("Animation", "Pieces slide, discs turn over, and a game's end lights up."),
    "marks": ("Legal-move marks", "Dots on the squares that you may move to, and the discs that would flip."),
    "ascii": ("ASCII only", "For a font or terminal that lacks block characters."),
    "expert_seconds": ("Expert thinks", "For each move. A server may allow less."),
    "book": (
        "Expert's book",
        "Expert opens at once, with one of the book's good moves. Off, it thinks from the start.",
    ),
    "warn": ("Warn of threats", "Says when your opponent could join next move. Never in a ranked or live game."),
    "experience": ("Experience", experience.DESCRIPTION),
    "bell": ("Bell", "Rings when it is your move against a person, or an offer comes."),
    "phrases": ("Phrases", "Shows what other players say, such as good game."),
}


def _format_setting_value(value: object) -> str:
    if value is None:
        return "Not set"
    if isinstance(value, bool):
        return "On" if value else "Off"
    return f"{value} s" if isinstance(value, int) else str(value).capitalize()


class SettingsScreen(BaseScreen):
    def __init__(self) -> None:
        super().__init__()
        self.body = self.menu = Menu(self._build_rows, "change")

    @override
    def update_view(self) -> None:
        self.show_title("Settings")
        self.menu.reload_rows()

    def _build_rows(self) -> list[Row]:
        rows = [Row("Name", self.user.player.name, self._prompt_for_player_name, None, "Shown on the leaderboard.")]
        for name, (label, description) in _SETTINGS.items():
            if name in SERVER_ONLY_SETTINGS and not self.user.backend.is_remote:
                continue
            value = _format_setting_value(getattr(self.user.settings, name))
            rows.append(Row(label, value, None, partial(self._cycle_setting_value, name), description))
        return rows

    def _cycle_setting_value(self, name: str, step: int) -> None:
        value = getattr(self.user.settings, name)
        choices = (None, *CHOICES[name]) if value is None else CHOICES[name]
        self.user.update_settings(**{name: get_choice_at_cyclic_offset(choices, value, step)})
        self.app_base.refresh_appearance()

    def _prompt_for_player_name(self) -> None:
        self.app.push_screen(InputDialog("Your name:", self.user.player.name, self.user.rename_player))
