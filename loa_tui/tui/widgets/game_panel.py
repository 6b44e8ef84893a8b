"""Widgets of the game panel: player cards, the result, and Force Rollover's disc selector."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, override

from textual.content import Content
from textual.events import Click
from textual.geometry import Size
from textual.reactive import reactive
from textual.widget import Widget

from loa_tui.presenters.game_view import ResultView
from loa_tui.rules import MagicDiscType, Position, Side
from loa_tui.rules.reversi import MAGIC_DISC_COUNT
from loa_tui.text import pluralize
from loa_tui.tui.board.move_input import MoveInput
from loa_tui.tui.board.widget import Board
from loa_tui.tui.layout import NARROW
from loa_tui.tui.palette import Palette, ResultHighlight
from loa_tui.tui.text import (
    fit_text_to_width,
    format_heading,
    format_muted_text,
    format_titled_divider,
    join_lines,
    style_text,
)
from loa_tui.tui.textual_patches.rendering import DirectPaintWidget
from loa_tui.tui.widgets.body import ActionRequested


def render_piece_icon(side: Side, palette: Palette) -> Content:
    """Render a piece of `side` with the board colour of `palette` as background, so that a black piece is visible."""
    return style_text(
        f" {'●◉'[side]} ", f"{palette.get_side_colour(side)} on {palette.light if palette.discs else palette.dark}"
    )


def _render_remaining_magic_discs(position: Position, side: Side) -> Content:
    remaining_count = position.count_magic_discs(side)
    if remaining_count is None:
        return Content()
    return Content.assemble(
        style_text("✦" * remaining_count, "bold $magic"),
        style_text("✧" * (MAGIC_DISC_COUNT - remaining_count), "$faint"),
    )


class ClockDisplay(NamedTuple):
    """The display state of one side's clock."""

    text: str
    running: bool
    low: bool

    def to_content(self) -> Content:
        colour = "$error" if self.low else "$accent" if self.running else "$muted"
        return style_text(f" {self.text} ", f"bold reverse {colour}" if self.running else colour)


class PlayerCards(DirectPaintWidget):
    """A widget that shows each player's name, piece counts, clock and status text, such as "to move"."""

    def __init__(self, board: Board) -> None:
        super().__init__()
        self._board = board
        self._names: Sequence[str] = ("", "")
        self._notes: Mapping[Side, str] = {}
        self._clocks: Mapping[Side, ClockDisplay] = {}

    def on_mount(self) -> None:
        for name in ("position", "disc_counts", "renderer"):
            self.watch(self._board, name, self.request_repaint, init=False)

    def set_players(self, names: Sequence[str], notes: Mapping[Side, str]) -> None:
        if (names, notes) != (self._names, self._notes):
            self._names, self._notes = names, notes
            self.request_repaint()

    def set_clocks(self, clocks: Mapping[Side, ClockDisplay]) -> None:
        if clocks != self._clocks:
            self._clocks = clocks
            self.request_repaint()

    def _render_status_note_and_clock(self, side: Side) -> Content:
        """Render the status note (such as "to move") and the clock of `side`. The note is omitted while that clock is
        running.
        """
        clock, note = self._clocks.get(side), format_heading(self._notes.get(side, ""))
        if not clock:
            return note
        return clock.to_content() if clock.running else Content.assemble(note, clock.to_content())

    @override
    def render(self) -> Content:
        render_card = self._render_compact_player_card if self.screen.has_class(NARROW) else self._render_player_card
        return join_lines(*(row for side in Side for row in render_card(side, self._board.position)))

    def _format_piece_count_summary(self, side: Side, position: Position) -> str:
        disc_counts = self._board.disc_counts
        return pluralize(disc_counts[side], "disc") if disc_counts else position.tally(side)

    def _render_player_card(self, side: Side, position: Position) -> list[Content]:
        piece, note = render_piece_icon(side, self._board.renderer.palette), self._render_status_note_and_clock(side)
        name = Content.assemble(style_text(side.display_name, "bold"), " ", self._names[side])
        name_width = self.size.width - len(piece) - len(note) - 2
        tally = format_muted_text(self._format_piece_count_summary(side, position))
        if magic := _render_remaining_magic_discs(position, side):
            tally = Content.assemble(tally, format_muted_text(", magic "), magic)
        return [
            Content(" ").join([piece, fit_text_to_width(name, name_width), note]),
            tally.pad_left(len(piece) + 1),
        ]

    def _render_compact_player_card(self, side: Side, position: Position) -> list[Content]:
        """Render `side` for a narrow panel: its name, its clock or status note, its piece counts, and a blank row."""
        rows = [
            Content.assemble(
                render_piece_icon(side, self._board.renderer.palette), style_text(f" {side.display_name}", "bold")
            )
        ]
        if clock := self._clocks.get(side):
            rows.append(clock.to_content())
        elif note := self._notes.get(side):
            rows.append(format_heading(note))
        if position.HAS_MOVING_PIECES:
            rows.append(format_muted_text(pluralize(position.get_pieces(side).bit_count(), "piece")))
            rows.append(format_muted_text(pluralize(len(position.list_groups(side)), "group")))
        else:
            rows.append(
                Content.assemble(
                    format_muted_text(self._format_piece_count_summary(side, position)),
                    _render_remaining_magic_discs(position, side),
                )
            )
        return [*rows, Content()]


_BANNERS = {
    ResultHighlight.WIN: ("★", "bold reverse $accent"),
    ResultHighlight.LOSS: ("", "bold #ffffff on #875f5f"),
    ResultHighlight.DRAW: ("=", "bold #080808 on #87afd7"),
}


class ResultPanel(Widget):
    """Panel with a finished game's result, score, rating, suggested next action and shareable summary.

    Its height is 0 until `set_result` is called.
    """

    _parts: reactive[tuple[ResultHighlight, ResultView | None, str]] = reactive(
        (ResultHighlight.WIN, None, ""), layout=True
    )

    def set_result(self, highlight: ResultHighlight, result: ResultView | None, next_step: str) -> None:
        self._parts = (highlight, result, next_step)

    def _render_rows(self, width: int) -> list[Content]:
        highlight, result, next_step = self._parts
        if not result:
            return []
        banner, share_text = " · ".join(filter(None, (result.headline, result.score))), result.share_text
        ornament, style = _BANNERS[highlight]
        text = f"{ornament} {banner} {ornament}"
        rows = [style_text(text.center(width), style), *format_muted_text(result.score_breakdown or "").wrap(width)]
        for paragraph in filter(None, (Content(result.rating_change or ""), format_heading(next_step))):
            rows += paragraph.wrap(width)
        if share_text:
            rows += [format_titled_divider("To share, y copies", width), *Content(share_text).wrap(width)]
        return [*rows, Content()]

    @override
    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._render_rows(max(width, 1)))

    @override
    def render(self) -> Content:
        return join_lines(*self._render_rows(max(self.size.width, 1)))


_KEY = "m "
_DISC_LABELS = {MagicDiscType.NONE: " ordinary ", MagicDiscType.ROW: " row ", MagicDiscType.COLUMN: " column "}


class DiscChooser(Widget):
    """Clickable selector of the disc type. Hidden in variants without magic discs."""

    def __init__(self, move_input: MoveInput) -> None:
        super().__init__()
        self._move_input = move_input
        self._update_visibility_from_position()

    def on_mount(self) -> None:
        self.watch(self._move_input.board, "magic", self._update_visibility_from_position, init=False)
        self.watch(self._move_input.board, "position", self._update_visibility_from_position, init=False)

    def _update_visibility_from_position(self) -> None:
        position = self._move_input.board.position
        self.display = position.count_magic_discs(position.turn) is not None and not position.get_outcome()
        self.refresh()

    @override
    def render(self) -> Content:
        selected_disc = self._move_input.board.magic
        if self.screen.has_class(NARROW):
            return style_text(_DISC_LABELS[selected_disc], "bold reverse $accent")
        labels = (
            style_text(label, "bold reverse $accent" if disc is selected_disc else "$muted")
            for disc, label in _DISC_LABELS.items()
        )
        return Content.assemble(format_heading(_KEY), *labels)

    def on_click(self, event: Click) -> None:
        if self.screen.has_class(NARROW):
            self.post_message(ActionRequested(self._move_input.select_next_disc_type))
            return
        right = len(_KEY)
        for disc, label in _DISC_LABELS.items():
            right += len(label)
            if event.x < right:
                self.post_message(ActionRequested(partial(self._move_input.select_disc_type, disc)))
                return
