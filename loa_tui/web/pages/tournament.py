"""The tournament page, with live standings and games."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import override

from loa_tui.presenters.browser_session import BrowserSession
from loa_tui.presenters.tournament import (
    NO_PLAYERS_TEXT,
    BrowserTournamentController,
    PairingView,
    TournamentAction,
    TournamentSummary,
    TournamentView,
)
from loa_tui.web import components
from loa_tui.web.components import Component
from loa_tui.web.page import Page, Params
from loa_tui.web.pages.account import build_name_form

# The initial number of rows, and the number that "Show more" adds.
_ROW_PAGE_SIZE = 20


def build_tournament_links(summaries: Iterable[TournamentSummary]) -> list[Component]:
    """Return a link to the page of each tournament in `summaries`, with its description and any start time."""
    links = []
    for summary in summaries:
        name, path, note, start = summary.name, f"/tournament/{summary.id}", summary.description, summary.start_time
        links.append(
            components.build_link_with_timestamp(name, path, f"{note} {start.label}", start.timestamp)
            if start
            else components.build_link(name, path, note)
        )
    return links


class TournamentPage(Page):
    allows_auto_navigation = True

    def __init__(self, browser: BrowserSession, tournament_id: int) -> None:
        super().__init__(browser)
        self.path, self.tournament_id = f"/tournament/{tournament_id}", tournament_id
        self._controller, self._row_limit = BrowserTournamentController(browser, tournament_id), _ROW_PAGE_SIZE
        self.title = self._controller.summary.name

    @override
    def refresh_state(self) -> bool:
        return self._controller.refresh_state()

    @override
    def get_handlers(self) -> Mapping[str, Callable[[Params], object]]:
        return {
            "join": lambda params: self._controller.join_with_name(params.get("name", "")),
            "leave": lambda params: self._controller.perform_action(TournamentAction.LEAVE),
            "more": self._show_more_rows,
        }

    def _show_more_rows(self, params: Params) -> None:
        self._row_limit += _ROW_PAGE_SIZE

    @override
    def build_components(self) -> list[Component]:
        view = self._controller.build_view(self._row_limit)
        return [
            *self._iter_status_components(view),
            *self._iter_standings_and_pairing_components(view),
            *_iter_footer_components(view),
        ]

    def _iter_status_components(self, view: TournamentView) -> Iterator[Component]:
        yield components.build_paragraph(view.summary.description, is_muted=True)
        if view.summary.start_time:
            yield components.build_paragraph_with_local_time(*view.summary.start_time)
        yield components.build_countdown(*view.status)
        if view.player_status:
            yield components.build_paragraph(view.player_status)
        for game_id, opponent_name in view.own_games:
            yield components.build_link(f"Your game against {opponent_name}", f"/game/{game_id}", is_primary=True)
        if join := view.actions.get(TournamentAction.JOIN):
            yield build_name_form(self.browser, components.build_button(join.label, "join", is_primary=True))

    def _iter_standings_and_pairing_components(self, view: TournamentView) -> Iterator[Component]:
        yield components.build_heading(view.standings_title)
        if not view.has_pairings:
            yield components.build_paragraph(", ".join(row.label for row in view.standings) or NO_PLAYERS_TEXT)
            return
        yield components.build_table(
            ["Rank", "Player", "Points", view.tie_break_heading],
            [(row.rank, row.label, row.points_text, row.tie_break_text) for row in view.standings],
        )
        yield from components.build_section("Playing now", list(map(_build_pairing_link, view.ongoing_pairings)))
        if view.summary.is_over:
            (headings, *rows), legend = self._controller.build_crosstable()
            yield components.build_heading("Crosstable")
            yield components.build_table(["Line", *headings[1:]], rows[: self._row_limit], is_wide=True)
            yield from (components.build_paragraph(sentence, is_muted=True) for sentence in legend)
        for title, pairings in reversed(self._controller.list_rounds(self._row_limit, include_ongoing=False)):
            yield from components.build_section(title, list(map(_build_pairing_link, pairings)))


def _iter_footer_components(view: TournamentView) -> Iterator[Component]:
    if view.is_truncated:
        yield components.build_button("Show more", "more")
    if view.url and not view.summary.is_over:
        yield components.build_heading("Bring others")
        yield components.build_copy_box("link", view.url, is_shareable=True)
    if leave := view.actions.get(TournamentAction.LEAVE):
        yield components.build_button(leave.label, "leave", confirmation=leave.confirmation or "")


def _build_pairing_link(pairing: PairingView) -> Component:
    if not pairing.game_id:
        return components.build_paragraph(str(pairing), is_muted=True)
    return components.build_link(pairing.players, f"/game/{pairing.game_id}", pairing.result)
