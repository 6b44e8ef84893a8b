"""The home screen, and the groups of tabbed screens that it opens.

The other screens are imported lazily to reduce startup time.
"""

from collections.abc import Callable
from functools import partial
from typing import override

from textual.events import Paste

from loa_tui.game.setup import GameSetup
from loa_tui.presenters import experience, navigation
from loa_tui.presenters.saved_games import ContinueView, GreetingKind, HomePresenter, HomeRow, HomeView
from loa_tui.rules import VARIANTS, Variant, levels
from loa_tui.rules.levels import AUTO
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from loa_tui.tui.base_screen import BaseScreen, Tabs, build_tab_screen
from loa_tui.tui.keys import KeyBinding
from loa_tui.tui.text import Label, format_heading
from loa_tui.tui.widgets.menu import Menu, Row, get_choice_at_cyclic_offset, insert_blank_rows
lazy from loa_tui.presenters import profile
lazy from loa_tui.presenters.course import is_lesson_in_progress
lazy from loa_tui.tui.dialogs import ChoiceDialog
lazy from loa_tui.tui.screens import saved_games
lazy from loa_tui.tui.screens.collection import OpenRecordScreen
lazy from loa_tui.tui.screens.course import LessonListScreen, PuzzleListScreen
lazy from loa_tui.tui.screens.drills import DrillListScreen
lazy from loa_tui.tui.screens.lobby import LobbyScreen
lazy from loa_tui.tui.screens.members import MemberListScreen, SshKeysScreen, StandingsScreen
lazy from loa_tui.tui.screens.new_game import NewGameScreen
lazy from loa_tui.tui.screens.practice import build_lesson_screen
lazy from loa_tui.tui.screens.settings import SettingsScreen
lazy from loa_tui.tui.screens.statistics import LeaderboardScreen, StatisticsScreen
lazy from loa_tui.tui.screens.study_menu import StudyListScreen
lazy from loa_tui.tui.screens.tournament import TournamentListScreen


def get_learning_tabs(user: UserSession) -> Tabs:
    return {"Lessons": LessonListScreen, "Puzzles": PuzzleListScreen, "Drills": DrillListScreen}


def get_study_tabs(user: UserSession) -> Tabs:
    return {"Study": StudyListScreen}


def get_club_tabs(user: UserSession) -> Tabs:
    """Map each tab title of the Club section to a function that creates the tab's screen.

    The SSH keys tab is omitted if `user` is a guest.
    """
    tabs: Tabs = {
        "Lobby": LobbyScreen,
        "Tournaments": TournamentListScreen,
        "Standings": StandingsScreen,
        "Members": MemberListScreen,
    }
    return tabs if user.player.is_guest else {**tabs, "Your keys": SshKeysScreen}


def get_profile_tabs(user: UserSession) -> Tabs:
    return {
        "Record": StatisticsScreen,
        "Saved games": saved_games.SavedGamesScreen,
        "Leaderboard": LeaderboardScreen,
        "Settings": SettingsScreen,
    }


_LOGO = """\
█   ▀█▀ █▄ █ █▀▀ ▄▀▀   ▄▀▄ █▀▀   ▄▀▄ ▄▀▀ ▀█▀ ▀█▀ ▄▀▄ █▄ █
█    █  █ ▀█ █▀   ▀▄   █ █ █▀    █▀█ █    █   █  █ █ █ ▀█
▀▀▀ ▀▀▀ ▀  ▀ ▀▀▀ ▀▀     ▀  ▀     ▀ ▀  ▀▀  ▀  ▀▀▀  ▀  ▀  ▀"""
_ASCII_LOGO = "\nL I N E S   O F   A C T I O N\n-----------------------------"
# Height of the logo minus the height of a title, in rows.
_LOGO_EXTRA_HEIGHT = 3
_LABEL_WIDTH = 14
_AUTO_DESCRIPTION = "The level climbs as you do."
_SETUP_DESCRIPTION = "Your level and colour, the coach, a clock, or a friend at this keyboard."
_LEARN_DESCRIPTION = "The rules of each game, how to win it, a puzzle a day, and openings to drill."
_STUDY_DESCRIPTION = "An analysis board, a position editor, and games from files."
_CLUB_DESCRIPTION = "Play or watch the other people here."
_PROFILE_DESCRIPTION = "Your rating, saved games, the Daily's leaderboard, and settings."
_GREETING_STYLES = {GreetingKind.SAVE_ERROR: "$warning", GreetingKind.CLUB_NEWS: "$accent"}


class HomeScreen(BaseScreen):
    ALLOWS_AUTO_NAVIGATION = True
    STAYS_OPEN_BELOW_GAME_SCREEN = True

    def __init__(self) -> None:
        super().__init__()
        self.body = self.menu = Menu(self._build_rows, label_width=_LABEL_WIDTH)
        self.menu.has_inline_descriptions, self.menu.max_cell_height = False, 3  # The logo uses that space.
        self.banner = self._logo = Label(id="logo")
        self._variant = LOA
        self._presenter = HomePresenter(self.user)
        self._view: HomeView | None = None

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        return [
            KeyBinding({"n": self._open_new_game_form}, help="set up a game"),
            KeyBinding({"t": self._open_tutorial}, "tutorial", "lessons"),
            KeyBinding(
                {"e": self._ask_experience},
                help="say how much you have played",
                enabled=bool(self._view and self._view.asks_experience),
            ),
        ]

    @override
    def get_exit_bindings(self) -> list[KeyBinding]:
        _, help_, quit_ = super().get_exit_bindings()
        return [KeyBinding({"escape": self.go_back}), help_, quit_._replace(always_visible=True)]

    @override
    def go_back(self) -> None:
        self.show_message("This is the home screen. Press q to quit.", "$muted")

    @override
    def update_view(self) -> None:
        previous_game = self._view and self._view.continued_game
        self._presenter.reset_selection()
        self.menu.reload_rows()
        if self._view and self._view.continued_game not in (None, previous_game):
            self.menu.options.highlighted = 0  # Enter resumes the game that was just left.
        self._show_logo_and_greeting()

    def _show_logo_and_greeting(self) -> None:
        self._logo.set_content(format_heading(_ASCII_LOGO if self.app_base.only_ascii else _LOGO))
        self.show_title("Lines of Action")
        if not (view := self._view):
            return
        question = f"{experience.QUESTION} Press e. " if view.asks_experience else ""
        if view.greeting_kind is GreetingKind.NEW_PLAYER:
            self.show_message(f"New here? Press t to learn. {question}{view.greeting}", "$accent")
        else:
            prefix = question if view.greeting_kind in (GreetingKind.PLAYER, GreetingKind.GUEST) else ""
            self.show_message(prefix + view.greeting, _GREETING_STYLES.get(view.greeting_kind, "$muted"))

    @override
    def handle_notification(self, notification: ChangeNotification) -> None:
        if notification.topic is not Topic.GAME and self.is_active:
            self._reload_after_external_change()

    def _reload_after_external_change(self) -> None:
        self.menu.reload_rows(is_external_change=True)
        self._show_logo_and_greeting()

    @override
    def handle_save_status_changed(self) -> None:
        self._reload_after_external_change()

    def _build_rows(self) -> list[Row]:
        user, start = self.user, self._variant.create_position()
        self._view = view = self._presenter.load_view()
        daily_row = self._build_game_row(view.daily_row)
        if view.daily_result_id:
            daily_row.description += " Enter plays it again as practice, and r shows your result."
            show_result = partial(self._open_game, view.daily_result_id)
            daily_row.bindings = [KeyBinding({"r": show_result}, "result", "today's result")]

        def build_section_row(label: str, value: str, tabs: Callable[[UserSession], Tabs], description: str) -> Row:
            return Row(
                label, value, lambda: self.app.push_screen(build_tab_screen(tabs(user))), None, description, start
            )

        rows = [
            *([self._build_continue_game_row(view.continued_game)] if view.continued_game else []),
            self._build_start_game_row(),
            *(self._build_game_row(row, is_pinned=True) for row in view.live_game_rows),
            Row(
                "Set up a game", "level, clock, two players", self._open_new_game_form, None, _SETUP_DESCRIPTION, start
            ),
            *(self._build_game_row(row, is_pinned=True) for row in view.previous_daily_rows),
            daily_row,
            build_section_row("Learn", "lessons and puzzles", get_learning_tabs, _LEARN_DESCRIPTION),
            build_section_row("Study", "analysis and records", get_study_tabs, _STUDY_DESCRIPTION),
            *(
                [build_section_row("Club", view.club_status, get_club_tabs, _CLUB_DESCRIPTION)]
                if view.club_status
                else []
            ),
            build_section_row("You", "games and settings", get_profile_tabs, _PROFILE_DESCRIPTION),
        ]
        return insert_blank_rows(rows, self.menu.main_size.height - _LOGO_EXTRA_HEIGHT)

    def _build_start_game_row(self) -> Row:
        user, variant, level = self.user, self._variant, self.user.settings.opponent_level

        def step_engine_level(step: int) -> None:
            user.set_opponent_level(profile.compute_adjacent_engine_level(user, variant, level, step))
            self.menu.reload_rows()

        level_keys = {
            "plus": partial(step_engine_level, 1),
            "equals_sign": partial(step_engine_level, 1),
            "minus": partial(step_engine_level, -1),
        }
        return Row(
            "Play",
            f"{variant.title}, {levels.format_level_name(user.resolve_opponent_level(variant, level))}",
            partial(self._start_game, variant),
            self._cycle_variant,
            f"{variant.goal} {_AUTO_DESCRIPTION if level == AUTO else ''}",
            variant.create_position(),
            [KeyBinding(level_keys, "level", "a level up or down", name="+-")],
        )

    def _build_game_row(self, row: HomeRow, is_pinned: bool = False) -> Row:
        """Return the menu row that opens the game described by `row`.

        If `is_pinned` is true, the row's `item_id` includes the game ID, which identifies the row when the menu is
        rebuilt.
        """
        return Row(
            row.label,
            row.value,
            partial(self._open_game, row.game_id),
            description=row.description,
            position=row.position,
            item_id=(row.label, row.game_id) if is_pinned else None,
            removed_message="that game no longer waits for you",
        )

    def _build_continue_game_row(self, view: ContinueView) -> Row:
        row = self._build_game_row(view.row, is_pinned=view.is_live)
        row.on_select = lambda: self.app_base.open_game(self._presenter.open_selected_unfinished_game())
        row.on_step = self._presenter.move_unfinished_game_selection if view.game_count > 1 else None
        if view.row.game_id:

            def confirm_game_deletion() -> None:
                saved_games.confirm_game_deletion(self, view.entry)

            row.bindings = [
                KeyBinding({"x": confirm_game_deletion, "delete": confirm_game_deletion}, "delete", "delete")
            ]
        return row

    def _open_game(self, game_id: int | None) -> None:
        """Open the stored game `game_id`, or today's daily challenge game if `game_id` is None."""
        user = self.user
        self.app_base.open_game(navigation.open_game(user, game_id) if game_id else navigation.open_daily(user))

    def _start_game(self, variant: Variant) -> None:
        self.app_base.open_game(navigation.start_game(self.user, GameSetup(variant, self.user.settings.opponent_level)))

    def _cycle_variant(self, step: int) -> None:
        self._variant = get_choice_at_cyclic_offset(list(VARIANTS.values()), self._variant, step)

    def _open_new_game_form(self) -> None:
        self.app.push_screen(NewGameScreen(GameSetup(self._variant, self.user.settings.opponent_level)))

    def _ask_experience(self) -> None:
        answers = {
            f"{label}: {experience.format_starting_level(value)}": value for value, label in experience.LABELS.items()
        }

        def store_answer(text: str) -> None:
            experience.answer_question(self.user, answers[text])
            self.update_view()

        self.app.push_screen(ChoiceDialog(self, experience.QUESTION, list(answers), store_answer))

    def _open_tutorial(self) -> None:
        is_new_player = self._view and self._view.greeting_kind is GreetingKind.NEW_PLAYER
        if is_new_player or is_lesson_in_progress(self.user, LOA.key):
            self.app.push_screen(build_lesson_screen(self.user, LOA.key))
        else:
            self.app.push_screen(build_tab_screen(get_learning_tabs(self.user)))

    def on_paste(self, event: Paste) -> None:
        self.app.push_screen(OpenRecordScreen(event.text))
