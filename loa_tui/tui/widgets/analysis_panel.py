"""Widgets of the analysis panel: the evaluation bar and best lines, book moves, and move statistics."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import override

from textual.content import Content
from textual.events import Click
from textual.reactive import reactive
from textual.widget import Widget

from loa_tui.analysis.study import live_analysis
from loa_tui.analysis.study.collection import MoveStats
from loa_tui.analysis.study.live_analysis import MultiPvResult
from loa_tui.rules import Move, Position
from loa_tui.tui.layout import NARROW
from loa_tui.tui.text import (
    fit_text_to_width,
    format_heading,
    format_muted_text,
    format_titled_divider,
    join_lines,
    style_text,
    truncate_words,
)
from loa_tui.tui.textual_patches.rendering import DirectPaintWidget
from loa_tui.tui.widgets.body import ActionRequested

_EIGHTHS = " ▏▎▍▌▋▊▉"
_BLACK_ON_WHITE = "#585858 on #e4e4e4"
_VALUE_WIDTH = 4


def _render_eval_bar(black_fraction: float, width: int) -> Content:
    """Render an evaluation bar that is `width` cells wide.

    The left part is black and the rest is white. `black_fraction`, from 0 to 1, is the black part's share of the width.
    """
    full_cells, eighths = divmod(round(8 * black_fraction * width), 8)
    return style_text(("█" * full_cells + _EIGHTHS[eighths]).ljust(width)[:width], _BLACK_ON_WHITE)


class EngineLines(DirectPaintWidget):
    _state: tuple[MultiPvResult | None, str] = (None, "")

    def set_result(self, result: MultiPvResult | None, status: str) -> None:
        """Display `result` with `status` in the title, or only `status` if `result` is None."""
        if (result, status) != self._state:
            self._state = (result, status)
            self.request_repaint()

    @override
    def render(self) -> Content:
        (result, status), width = self._state, self.size.width
        if not result:
            return (
                format_muted_text(status)
                if self.screen.has_class(NARROW)
                else join_lines(format_titled_divider("Analysis", width), format_muted_text(status))
            )
        position = result.position
        rows = [
            fit_text_to_width(
                Content.assemble(
                    (format_heading if line is result.lines[0] else Content)(
                        f"{live_analysis.format_score(position, line):>{_VALUE_WIDTH}}"
                    ),
                    " ",
                    truncate_words(live_analysis.format_principal_variation(position, line), width - _VALUE_WIDTH - 1),
                ),
                width,
            )
            for line in result.list_displayed_lines()
        ]
        if self.screen.has_class(NARROW):
            return join_lines(_render_eval_bar(result.black_win_probability, width), *rows)
        if len(rows) == 1:
            rows.append(format_heading(result.format_verdict()))
        depth = "exact" if result.is_exact else "book" if result.is_from_book else f"depth {result.depth}"
        title = ", ".join(filter(None, (position.turn.display_name, depth, status)))
        return join_lines(
            format_titled_divider(title, width), _render_eval_bar(result.black_win_probability, width), *rows
        )


class BookLine(Widget):
    """One-line widget that lists the opening book moves, best first, truncated to the widget's width.

    The widget is hidden if the position is not in the opening book.
    """

    _entries: reactive[tuple[tuple[str, str], ...]] = reactive(())

    def set_moves(self, entries: tuple[tuple[str, str], ...]) -> None:
        """Display `entries`, which are pairs of a move's notation and its score text, which may be empty."""
        self._entries, self.display = entries, bool(entries)

    @override
    def render(self) -> Content:
        line = format_muted_text("Book")
        for move, value in self._entries:
            entry = Content.assemble(" ", move, format_muted_text(f" {value} " if value else " "))
            if len(line) + len(entry) - 1 > self.size.width:
                break
            line += entry
        return line.rstrip()


_HEADER_ROW_COUNT = 2
_MIN_ABBREVIATED_COUNT = 10_000


def _format_game_count(game_count: int) -> str:
    return f"{game_count:>5}" if game_count < _MIN_ABBREVIATED_COUNT else f"{game_count / 1000:>4.0f}k"


class MoveStatsTable(Widget):
    """Table with one row per move, showing how many games contain the move and their results for the side to move.

    Clicking a row plays its move.
    """

    _state: reactive[tuple[Position | None, Sequence[MoveStats], str, str]] = reactive((None, (), "", ""))

    def __init__(self, on_move: Callable[[Move], object]) -> None:
        super().__init__()
        self._move_callback = on_move

    def set_stats(self, position: Position, move_stats: Sequence[MoveStats], empty_text: str, source: str = "") -> None:
        self._state = (position, move_stats, empty_text, source)

    def on_click(self, event: Click) -> None:
        if 0 <= (index := event.y - _HEADER_ROW_COUNT) < len(self._state[1]):
            self.post_message(ActionRequested(partial(self._move_callback, self._state[1][index].move)))

    @override
    def render(self) -> Content:
        (position, move_stats, empty_text, source), width = self._state, self.size.width
        if not (position and move_stats):
            return join_lines(format_titled_divider("Played here", width), format_muted_text(empty_text))
        rows = [
            fit_text_to_width(f"{position.format_move(move):<6}{''.join(map(_format_game_count, counts))}", width)
            for move, *counts in move_stats
        ]
        title = fit_text_to_width(format_titled_divider(f"Played here in {source}", width), width)
        return join_lines(title, fit_text_to_width(format_muted_text(f"{'':<6}Games  Won Drew Lost"), width), *rows)
