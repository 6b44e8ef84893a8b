"""Tournament screens: pairings, crosstable, live standings, the list, and the creation form."""

from functools import partial
from typing import override

from textual.content import Content

from loa_tui.presenters import navigation, tournament
from loa_tui.presenters.tournament import (
    NO_GAMES_TEXT,
    NO_PLAYERS_TEXT,
    PairingView,
    StandingView,
    TournamentAction,
    TournamentController,
    TournamentForm,
    TournamentSummary,
)
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.text import align_columns, format_sentence
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.dialogs import ConfirmDialog
from loa_tui.tui.keys import Action, KeyBinding, build_left_right_key_actions
from loa_tui.tui.text import fit_text_to_width, format_heading, format_muted_text, join_lines
from loa_tui.tui.widgets.menu import Form, Menu, Row, build_choice_row
from loa_tui.tui.widgets.preview import TextView

_MAX_GAME_COUNT = 300
_MAX_ROW_COUNT = 100
# Columns that do not scroll: row number, player and points.
_FIXED_COLUMNS = 3
# Throttles updates. Otherwise each change would make every waiting player's process redraw the list.
_POLL_SECONDS = 1.0
_LINK_SECONDS = 20


def _open_game(screen: BaseScreen, game_id: int) -> None:
    screen.app_base.open_game(navigation.open_game(screen.user, game_id))


class PairingsScreen(BaseScreen):
    """List of a tournament's games, latest round first. `player_id`, if given, selects one player's games."""

    ALLOWS_AUTO_NAVIGATION = DEPENDS_ON_LOBBY = True
    STAYS_OPEN_BELOW_GAME_SCREEN = True

    def __init__(self, tournament_id: int, player_id: int | None) -> None:
        super().__init__()
        self.tournament_id, self._controller = tournament_id, TournamentController(self.user, tournament_id)
        self._player_id = player_id
        self.body = self.menu = Menu(self._build_rows, "open", 29, self._show_board_preview_for_row)

    @override
    def update_view(self) -> None:
        self._controller.refresh_state()
        self.show_title(self._controller.summary.name, self._controller.format_game_list_title(self._player_id))
        self.menu.reload_rows()

    def _build_rows(self) -> list[Row]:
        rows = []
        for title, pairings in reversed(self._controller.list_rounds(_MAX_GAME_COUNT, self._player_id)):
            rows += [] if self._player_id else [Row(title)]
            rows += [self._build_pairing_row(title, pairing) for pairing in pairings]
        return rows or [Row(NO_GAMES_TEXT)]

    def _build_pairing_row(self, round_title: str, pairing: PairingView) -> Row:
        row = Row(f"  {pairing.players}", pairing.result, position=self._controller.load_preview_position(None))
        if game_id := pairing.game_id:
            row.item_id, row.on_select = game_id, partial(_open_game, self, game_id)
            row.description = f"{round_title}. Game {game_id}."
            row.bindings = [KeyBinding({"w": partial(self._open_review, game_id)}, "review", "review")]
        return row

    def _open_review(self, game_id: int) -> None:
        self.app_base.open_review(navigation.get_reviewable_game(self.user, game_id))

    def _show_board_preview_for_row(self, row: Row) -> None:
        game_id = row.item_id if isinstance(row.item_id, int) else None
        self.menu.set_preview(self._controller.load_preview_position(game_id), row.description)


class CrosstableScreen(BaseScreen):
    """Tournament crosstable. The left and right arrow keys scroll it if it is wider than the window."""

    ALLOWS_AUTO_NAVIGATION = DEPENDS_ON_LOBBY = True

    def __init__(self, tournament_id: int) -> None:
        super().__init__()
        self.tournament_id, self._controller = tournament_id, TournamentController(self.user, tournament_id)
        self.body = self._text_view = TextView(wide=True)
        self._text_view.resize_callback = self.update_view
        self._column_offset, self._is_truncated = 0, False

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        actions, can_scroll = (
            build_left_right_key_actions(self._scroll_columns),
            self._is_truncated or self._column_offset,
        )
        return [KeyBinding(actions, "more", "the other columns", enabled=bool(can_scroll), name="←→")]

    def _scroll_columns(self, step: int) -> None:
        if step < 0 or self._is_truncated:
            self._column_offset = max(self._column_offset + step, 0)
        self.update_view()

    @override
    def update_view(self) -> None:
        self._controller.refresh_state()
        self.show_title(self._controller.summary.name, "crosstable")
        (table, legend), width = self._controller.build_crosstable(), self._text_view.text_width
        self._column_offset = min(self._column_offset, len(table[0]) - _FIXED_COLUMNS - 1)
        header, *rows = align_columns(
            [row[:_FIXED_COLUMNS] + row[_FIXED_COLUMNS + self._column_offset :] for row in table]
        )
        self._is_truncated = max(map(len, (header, *rows))) > width
        visible_lines = [
            fit_text_to_width(format_muted_text(header), width),
            *(fit_text_to_width(row, width) for row in rows),
        ]
        self._text_view.set_content(join_lines(*visible_lines, "", *map(format_muted_text, legend)))


class TournamentScreen(BaseScreen):
    """Tournament standings, with one row per player.

    The Enter key opens the selected player's current game as a spectator, or lists that player's games if there is no
    current game.
    """

    ALLOWS_AUTO_NAVIGATION = DEPENDS_ON_LOBBY = True
    STAYS_OPEN_BELOW_GAME_SCREEN = True

    def __init__(self, tournament_id: int) -> None:
        super().__init__()
        self.tournament_id, self._controller = tournament_id, TournamentController(self.user, tournament_id)
        self._view = self._controller.build_view(_MAX_ROW_COUNT)
        self.variant = self._view.summary.variant
        self.body = self.menu = Menu(self._build_rows, "open", 22, self._show_board_preview_for_row)
        self._join_description = "Others can join in the Club" + (
            ", or by the link that y gives." if self._view.url else "."
        )
        self._has_pending_change = False
        self._status_message = Content()

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        def bind(key: str, action: Action, label: str, help_text: str, is_enabled: bool) -> KeyBinding:
            is_listed = is_enabled or key in "JcgL"
            # Pressing J while it is disabled reports the reason.
            return KeyBinding({key: action}, label, help_text, is_enabled, is_listed, run_when_disabled=key == "J")

        def build_action_binding(key: str, action: TournamentAction, label: str, help_text: str) -> KeyBinding:
            return bind(
                key, partial(self._confirm_and_perform_action, action), label, help_text, action in view.actions
            )

        view = self._view
        return [
            build_action_binding("J", TournamentAction.JOIN, "join", "join, or play on"),
            build_action_binding("s", TournamentAction.START, "start", "start it now"),
            bind("c", self._open_crosstable, "crosstable", "the crosstable", view.has_pairings),
            bind("g", partial(self._open_pairings, None), "games", "every game", view.has_pairings),
            bind("y", self._copy_tournament_url, "link", "copy its link", bool(view.url)),
            build_action_binding("L", TournamentAction.LEAVE, "leave", "leave it"),
            build_action_binding("X", TournamentAction.CANCEL, "", "cancel it"),
        ]

    @override
    def handle_screen_mount(self) -> None:
        self.set_interval(
            _POLL_SECONDS, lambda: self.perform_action(self._refresh_tournament_view) if self.is_active else None
        )

    @override
    def handle_notification(self, notification: ChangeNotification) -> None:
        self._has_pending_change = self._has_pending_change or notification.topic is not Topic.GAME

    @override
    def get_displayed_tournament_id(self) -> int:
        return self.tournament_id

    @override
    def update_view(self) -> None:
        self._controller.refresh_state()
        self._view = self._controller.build_view(_MAX_ROW_COUNT)
        self._has_pending_change, self._status_message = False, Content()
        self.show_title(self._view.summary.name, self._view.summary.config_text)
        self.menu.reload_rows()
        self._show_tournament_status()

    def _refresh_tournament_view(self) -> None:
        if self._has_pending_change and self._controller.refresh_state():
            self.update_view()
        elif not self._view.summary.is_over:
            self._show_board_preview_for_row(self.menu.selected_row)
            self._show_tournament_status()

    def _show_tournament_status(self) -> None:
        """Show the tournament's status in the message widget, unless that widget currently shows another message, such
        as an error.
        """
        status = format_heading(str(self._controller.build_status()))
        message = Content.assemble(status, " ", self._view.player_status or "")
        if self.message.content.is_same(self._status_message) or not self._status_message:
            self.message.set_content(message)
            self._status_message = message

    def _build_rows(self) -> list[Row]:
        view, summary = self._view, self._view.summary
        rows = [Row(format_sentence(text)) for text in (summary.status_text, summary.start_time) if text]
        if action_row := self._find_primary_action_row():
            rows += [Row(), action_row]
        rows += [Row(), Row(view.standings_title)]
        rows += [self._build_player_row(standing) for standing in view.standings] or [Row(NO_PLAYERS_TEXT)]
        for row in rows:
            row.position = self._controller.load_preview_position(None)
        return rows

    def _find_primary_action_row(self) -> Row | None:
        """Return the menu row of the first available action, or None if no action is available.

        The actions are tried in this order: open the user's games, join the tournament, start the tournament.
        """
        if len(games := self._view.own_games) > 1:
            return Row("Your games", "", partial(self._open_pairings, self.user.player.id), item_id="own")
        if games:
            return Row("Go to your game", "", partial(_open_game, self, games[0].game_id), item_id="own")
        for action in (TournamentAction.JOIN, TournamentAction.START):
            if action_view := self._view.actions.get(action):
                return Row(
                    action_view.label,
                    "",
                    partial(self._confirm_and_perform_action, action),
                    None,
                    self._join_description,
                )
        return None

    def _build_player_row(self, standing: StandingView) -> Row:
        row = Row(f"  {standing.label}", str(standing.rating), description=self._join_description)
        row.item_id, row.on_select = standing.player_id, partial(self._open_pairings, standing.player_id)
        if self._view.has_pairings:
            row.label, row.value = f"{standing.rank:>3} {standing.label}", f"{standing.points_text:<4}"
            row.description = "Enter lists their games."
            if len(standing.open_games) == 1:
                game_id, opponent_name = standing.open_games[0]
                row.value, row.on_select = f"{row.value} v {opponent_name}", partial(_open_game, self, game_id)
                row.description = f"Enter goes to their game against {opponent_name}."
            row.description += f"\n{self._view.tie_break_name} {standing.tie_break_text}."
        return row

    def _show_board_preview_for_row(self, row: Row) -> None:
        player_id = self.user.player.id if row.item_id == "own" else row.item_id
        game_id = next((entry.preview_game_id for entry in self._view.standings if entry.player_id == player_id), None)
        self.menu.set_preview(self._controller.load_preview_position(game_id), row.description)

    def _copy_tournament_url(self) -> None:
        if url := self._view.url:
            self.app.copy_to_clipboard(url)
            self.notify(url, title="Copied, if your terminal allows", markup=False, timeout=_LINK_SECONDS)

    def _open_crosstable(self) -> None:
        self.app.push_screen(CrosstableScreen(self.tournament_id))

    def _open_pairings(self, player_id: int | None) -> None:
        self.app.push_screen(PairingsScreen(self.tournament_id, player_id))

    def _confirm_and_perform_action(self, action: TournamentAction) -> None:
        """Perform the tournament action `action`, after a confirmation dialog if the action requires confirmation."""
        if (action_view := self._view.actions.get(action)) and action_view.confirmation:
            self.app.push_screen(
                ConfirmDialog(self, action_view.confirmation, partial(self._perform_action_and_update_view, action))
            )
        else:
            self._perform_action_and_update_view(action)

    def _perform_action_and_update_view(self, action: TournamentAction) -> None:
        self._controller.perform_action(action)
        self.update_view()


class TournamentListScreen(BaseScreen):
    ALLOWS_AUTO_NAVIGATION = True
    STAYS_OPEN_BELOW_GAME_SCREEN = True

    def __init__(self) -> None:
        super().__init__()
        self.body = self.menu = Menu(self._build_rows, "open", label_width=27)

    @override
    def update_view(self) -> None:
        self.show_title("Tournaments")
        self.menu.reload_rows()

    @override
    def handle_notification(self, notification: ChangeNotification) -> None:
        if notification.topic is Topic.LOBBY and self.is_active:
            self.menu.reload_rows(is_external_change=True)

    def _build_rows(self) -> list[Row]:
        create_row = Row(
            "Make a tournament…",
            on_select=lambda: self.app.push_screen(NewTournamentScreen()),
            description="A Swiss, a round robin or an arena. It runs by itself.",
        )
        open_rows = map(self._build_tournament_row, tournament.list_open_tournament_summaries(self.user))
        ended_rows = list(map(self._build_tournament_row, tournament.list_ended_tournament_summaries(self.user)))
        return [*open_rows, create_row, *([Row(), Row("Earlier"), *ended_rows] if ended_rows else [])]

    def _build_tournament_row(self, summary: TournamentSummary) -> Row:
        player_status = TournamentController(self.user, summary.id).describe_player_status()
        lines = f"{summary.config_text}.", summary.start_time and f"{summary.start_time}.", player_status
        return Row(
            summary.name,
            summary.status_text,
            lambda: self.app.push_screen(TournamentScreen(summary.id)),
            description="\n".join(filter(None, lines)),
            position=summary.variant.create_position(),
            item_id=summary.id,
        )


class NewTournamentScreen(BaseScreen):
    ALLOWS_AUTO_NAVIGATION = True

    def __init__(self) -> None:
        super().__init__()
        self._form = TournamentForm()
        self.body = self.menu = Form(
            self._build_form_fields, lambda: self._form.variant.create_position(), "make it", self._create_tournament
        )

    @override
    def update_view(self) -> None:
        self.show_title("Make a tournament")
        self.menu.reload_rows()

    def _build_form_fields(self) -> list[Row]:
        return [
            build_choice_row(label, choices, value, partial(self._form.set_value, name), description)
            for name, label, choices, value, description in self._form.list_fields()
        ]

    def _create_tournament(self) -> None:
        self.app.switch_screen(TournamentScreen(self._form.create_tournament(self.user)))
