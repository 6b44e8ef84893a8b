"""Text charts, and the game progress chart."""

import math
from collections.abc import Sequence
from typing import override

from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from loa_tui.rules import History, Position, Side
from loa_tui.tui.board.widget import Board
from loa_tui.tui.text import format_heading, format_muted_text, format_titled_divider, join_lines, style_text
from loa_tui.tui.widgets.game_panel import render_piece_icon

_EIGHTHS = " ▁▂▃▄▅▆▇█"


def render_bar_chart(
    heights: Sequence[float], styles: Sequence[str], row_count: int, width: int = 1, gap: int = 0
) -> list[Content]:
    """Return the `row_count` rows of a bar chart, top row first.

    `heights` has each bar's height from 0 to 1, and `styles` has each bar's style. Bars are `width` cells wide and
    `gap` cells apart.
    """
    return [
        Content(" " * gap).join(
            style_text(_EIGHTHS[min(max(round(8 * (height * row_count - row)), 0), 8)] * width, style)
            for height, style in zip(heights, styles, strict=True)
        )
        for row in reversed(range(row_count))
    ]


def render_line_chart(values: Sequence[float], width: int, row_count: int, min_span: float) -> list[Content]:
    """Return `row_count` rows of `width` cells that plot two or more `values`, top row first.

    The y-axis covers a range of at least `min_span`.
    """
    low, high = min(values), max(max(values), min(values) + min_span)
    labels = {0: f"{high:.0f}", row_count - 1: f"{low:.0f}"}
    margin = max(map(len, labels.values()))
    column_count = max(width - margin - 2, 2)

    def compute_plotted_row_index(column: int) -> int:
        position = column * (len(values) - 1) / (column_count - 1)
        index = min(int(position), len(values) - 2)
        value = values[index] + (values[index + 1] - values[index]) * (position - index)
        return round((high - value) / (high - low) * (row_count - 1))

    grid = [[" "] * column_count for _ in range(row_count)]
    for column in range(column_count):
        previous_row, current_row = compute_plotted_row_index(max(column - 1, 0)), compute_plotted_row_index(column)
        for row in range(min(previous_row, current_row), max(previous_row, current_row)):
            grid[row][column] = "│"
        grid[previous_row][column], grid[current_row][column] = (
            "──" if current_row == previous_row else "╯╭" if current_row < previous_row else "╮╰"
        )
    return [
        Content.assemble(
            format_muted_text(f"{labels.get(row, ''):>{margin}}"),
            style_text(" │", "$faint"),
            format_heading("".join(cells)),
        )
        for row, cells in enumerate(grid)
    ]


def render_meter(fraction: float, width: int) -> Content:
    """Render a meter of `width` cells filled to `fraction`, rounded up so that any nonzero value is visible."""
    filled_width = math.ceil(fraction * width)
    return Content.assemble(
        style_text("█" * filled_width, "$accent"), style_text("░" * (width - filled_width), "$faint")
    )


_ROWS_PER_SIDE = 3
# The width of the piece icon on the left and the percentage on the right.
_MARGINS = 9


def _compute_progress_fraction(position: Position, side: Side) -> float:
    """Return the fraction, from 0 to 1, that `ProgressChart` plots for `side` in `position`.

    In Lines of Action, this is the fraction of the pieces of `side` that are in its largest connected group. In
    Reversi, it is the fraction of all discs that belong to `side`.
    """
    if position.HAS_MOVING_PIECES:
        return position.list_groups(side)[0].bit_count() / position.get_pieces(side).bit_count()
    return position.get_pieces(side).bit_count() / (position.black | position.white).bit_count()


class ProgressChart(Widget):
    """Bar chart with one value per ply for each side.

    In Lines of Action the value is the fraction of the side's pieces in its largest connected group, and in Reversi the
    side's fraction of all discs. The chart uses no engine, so viewing it does not mark a game as assisted.
    """

    _history: reactive[History | None] = reactive(None)

    def __init__(self, board: Board) -> None:
        super().__init__()
        self._board = board

    def set_history(self, history: History) -> None:
        self._history = history

    @override
    def render(self) -> Content:
        if not self._history:
            return Content()
        max_columns, positions = max(self.size.width - _MARGINS, 1), self._history.positions
        if len(positions) > max_columns:
            positions = tuple(
                positions[(column + 1) * len(positions) // max_columns - 1] for column in range(max_columns)
            )
        rows = [
            format_titled_divider(
                "Pieces in the biggest group" if positions[0].HAS_MOVING_PIECES else "Share of the discs",
                self.size.width,
            )
        ]
        for side in Side:
            fractions = [_compute_progress_fraction(position, side) for position in positions]
            *upper, lowest = render_bar_chart(fractions, ["$muted"] * len(fractions), _ROWS_PER_SIDE)
            rows += [row.pad_left(4) for row in upper]
            label = render_piece_icon(side, self._board.renderer.palette)
            rows += [Content.assemble(label, " ", lowest, format_muted_text(f" {fractions[-1]:.0%}")), Content()]
        return join_lines(*rows)
