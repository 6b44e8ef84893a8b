"""Screens for the club standings, the member list, member profiles and the user's SSH keys."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import override

from loa_tui.presenters import navigation, profile
from loa_tui.presenters.profile import DeviceView, MemberRow
from loa_tui.presenters.saved_games import GameEntry
from loa_tui.rules import VARIANTS
from loa_tui.rules.variants import LOA
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.dialogs import ConfirmDialog, InputDialog, NoticeDialog
from loa_tui.tui.keys import KeyBinding, build_left_right_key_actions
from loa_tui.tui.screens.lobby import ChallengeScreen
from loa_tui.tui.screens.tournament import TournamentScreen
from loa_tui.tui.widgets.menu import Menu, Row, get_choice_at_cyclic_offset
from loa_tui.tui.widgets.table import Table, TableColumn

_NAME_HEADING = TableColumn("Member", 18)
_STANDINGS_HEADINGS = (
    TableColumn("Rank", 4),
    _NAME_HEADING,
    TableColumn("Rating", 6),
    TableColumn("Points", 6),
    TableColumn("Games", 5),
)
_RATING_COLUMN, _POINTS_COLUMN = 2, 3


class _MemberTable(Table):
    """Table of club members that previews the selected member. Enter opens that member's `MemberScreen`."""

    def __init__(self, screen: BaseScreen, on_sort: Callable[[int], None]) -> None:
        super().__init__(
            lambda index: self.members[index].cells,
            self._open_selected_member,
            on_sort,
            lambda index: profile.build_member_preview(screen.user, self.members[index].id),
        )
        self.members: list[MemberRow] = []

    def set_members(self, members: list[MemberRow], columns: Sequence[TableColumn], sort_index: int) -> None:
        self.members = members
        self.set_rows(columns, sort_index, len(members))

    def build_open_member_binding(self) -> KeyBinding:
        actions = {"enter": self._open_selected_member}
        return KeyBinding(actions, "member", "the member's page", enabled=bool(self.members), run_when_disabled=False)

    def _open_selected_member(self) -> None:
        member = self.members[self.selected_index]
        self.app.push_screen(MemberScreen(member.id, member.name))


class StandingsScreen(BaseScreen):
    ALLOWS_AUTO_NAVIGATION = True

    def __init__(self) -> None:
        super().__init__()
        self.body = self._table = _MemberTable(self, self._sort_by_column)
        self._variant, self._is_monthly = LOA, False

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        other_period = "all time" if self._is_monthly else "this month"
        toggle_period = partial(self._sort_by_column, _RATING_COLUMN if self._is_monthly else _POINTS_COLUMN)
        return [
            self._table.build_open_member_binding(),
            KeyBinding(build_left_right_key_actions(self._cycle_variant), "game", "another game", name="←→"),
            KeyBinding({"m": toggle_period}, other_period, other_period),
        ]

    @override
    def update_view(self) -> None:
        view = profile.build_standings_view(self.user, self._variant, self._is_monthly)
        self.show_title("Standings")
        self._table.set_members(view.rows, _STANDINGS_HEADINGS, _POINTS_COLUMN if self._is_monthly else _RATING_COLUMN)
        self.show_message(view.message, "$muted")

    def _cycle_variant(self, step: int) -> None:
        self._variant = get_choice_at_cyclic_offset(list(VARIANTS.values()), self._variant, step)
        self.update_view()

    def _sort_by_column(self, column_index: int) -> None:
        self._is_monthly = column_index == _POINTS_COLUMN
        self.update_view()


class MemberListScreen(BaseScreen):
    ALLOWS_AUTO_NAVIGATION = True

    def __init__(self) -> None:
        super().__init__()
        self.body = self._table = _MemberTable(self, self._sort_by_column)
        self._sorts_by_last_seen = False

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        toggle_order = partial(self._sort_by_column, int(not self._sorts_by_last_seen))
        return [
            self._table.build_open_member_binding(),
            KeyBinding({"s": toggle_order}, "sort", "by name, or by when last here"),
        ]

    @override
    def update_view(self) -> None:
        view = profile.build_member_list_view(self.user, self._sorts_by_last_seen)
        self.show_title("Members")
        self._table.set_members(view.rows, (_NAME_HEADING, TableColumn("Last here", 10)), int(self._sorts_by_last_seen))
        self.show_message(view.message, "$muted")

    def _sort_by_column(self, column_index: int) -> None:
        self._sorts_by_last_seen = bool(column_index)
        self.update_view()


class MemberScreen(BaseScreen):
    """Profile of one member: ratings, tournament ranks, live games, and the head-to-head score with the user."""

    ALLOWS_AUTO_NAVIGATION = True

    def __init__(self, member_id: int, name: str) -> None:
        super().__init__()
        self.body = self.menu = Menu(self._build_rows, label_width=27)
        self._member_id, self._member_name = member_id, name

    @override
    def update_view(self) -> None:
        self.show_title(self._member_name)
        self.menu.reload_rows()

    def _build_rows(self) -> list[Row]:
        view, rows = profile.build_member_view(self.user, self._member_id), []
        if view.can_challenge:
            open_form = ChallengeScreen.build_push_screen_callback(self, self._member_id, self._member_name)
            position, description = profile.build_member_preview(self.user, self._member_id)
            rows = [Row("Offer a game…", "", open_form, None, description, position), Row()]
        rating_rows = [Row(f"  {title}", rating) for title, rating in view.ratings.items()]
        tournament_rows = [
            Row(f"  {summary.name}", rank, partial(self._open_tournament, summary.id), None, f"{summary.config_text}.")
            for summary, rank in view.tournament_results
        ]
        game_rows = list(map(self._build_game_row, view.games))
        return [
            *rows,
            Row("Ratings"),
            *(rating_rows or [Row("  None yet.")]),
            *([Row(), Row("Tournaments"), *tournament_rows] if tournament_rows else []),
            Row(),
            Row("Games"),
            *(game_rows or [Row("  None yet.")]),
        ]

    def _open_tournament(self, tournament_id: int) -> None:
        self.app.push_screen(TournamentScreen(tournament_id))

    def _build_game_row(self, entry: GameEntry) -> Row:
        return Row(
            f"  {entry.players}",
            entry.status,
            lambda: self.app_base.open_game(navigation.open_game(self.user, entry.id)),
            description=f"{entry.title}, {entry.summary}.",
            position=entry.position,
            item_id=entry.id,
        )


class SshKeysScreen(BaseScreen):
    ALLOWS_AUTO_NAVIGATION = True

    def __init__(self) -> None:
        super().__init__()
        self.body = self.menu = Menu(self._build_rows, label_width=27)

    @override
    def update_view(self) -> None:
        self.show_title("Your keys")
        self.menu.reload_rows()

    def _build_rows(self) -> list[Row]:
        return [
            Row(
                "Add another device…",
                on_select=self._show_device_link_code,
                description="The server knows you by your SSH key. "
                "This gives you a code to type on a device with another.",
            ),
            Row(
                "I have a code…",
                on_select=self._prompt_for_device_link_code,
                description="Joins this device to the member who made the code.",
            ),
            Row(),
            *map(self._build_device_row, profile.list_devices(self.user)),
        ]

    def _build_device_row(self, device: DeviceView) -> Row:
        if not (prompt := device.removal_prompt):
            return Row(device.name, device.status)
        remove_device = partial(profile.remove_device, self.user, device.fingerprint)
        return Row(
            device.name,
            device.status,
            lambda: self.app.push_screen(ConfirmDialog(self, prompt, remove_device)),
            description=f"Enter removes it.\n{device.identifier}",
            item_id=device.fingerprint,
        )

    def _show_device_link_code(self) -> None:
        self.app.push_screen(NoticeDialog("Add another device", " ".join(profile.issue_link_code(self.user))))

    def _prompt_for_device_link_code(self) -> None:
        def link_device(code: str) -> None:
            profile.link_ssh_key(self.user, code)
            self.app.exit()

        self.app.push_screen(InputDialog("The code from your other device:", "", link_device, stays_open=True))
