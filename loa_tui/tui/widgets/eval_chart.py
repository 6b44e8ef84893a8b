"""The evaluation chart of a game."""

from typing import NamedTuple, override

from textual.content import Content
from textual.geometry import Spacing
from textual.reactive import reactive
from textual.widget import Widget

from loa_tui.presenters.review import ChartView
from loa_tui.rules import BLACK, WHITE
from loa_tui.tui.board.diagram import ImageWidget, PlotImageSpec
from loa_tui.tui.board.renderer import Renderer
from loa_tui.tui.palette import CHART_BACKGROUND, GOLD, Palette
from loa_tui.tui.text import format_heading, format_muted_text, format_titled_divider, join_lines, style_text
from loa_tui.tui.widgets.game_panel import render_piece_icon

# Cells filled from the bottom in eighths, and the closest available characters for the top.
_RISING = "▁▁▂▃▄▅▆▇█"
_HANGING = " ▔▔▀▀▀███"
# The width of the piece icon and the padded scale label.
_MARGIN = 9
# The title row and the move number axis.
_TEXT_ROWS = 2
_MIN_CHART_HEIGHT = 4
_LABEL_INTERVAL = 5
_LABEL_WIDTH = 4


class EvalChartData(NamedTuple):
    """The data that `EvalChart` displays."""

    view: ChartView
    ply: int | None
    """The ply to mark on the axis."""
    renderer: Renderer


class EvalChart(Widget, ImageWidget):
    """Chart of the evaluation at each ply. Black's advantage is drawn above the zero line, and White's advantage below
    it.

    The horizontal axis marks blunders and the current ply.
    """

    chart_data: reactive[EvalChartData | None] = reactive(None)

    @property
    def _half_height(self) -> int:
        """The number of rows on each side of the zero line."""
        return (self.size.height - _TEXT_ROWS) // 2

    @property
    @override
    def image_spec(self) -> PlotImageSpec | None:
        if (
            self.chart_data
            and self.chart_data.renderer.PIXELS
            and self.size.height >= _MIN_CHART_HEIGHT
            and self.size.width > _MARGIN
        ):
            return PlotImageSpec(self.chart_data.view.series.values, self.chart_data.renderer.palette)
        return None

    @property
    @override
    def image_margin(self) -> Spacing:
        return Spacing(1, 0, self.size.height - 1 - 2 * self._half_height, _MARGIN)

    @override
    def render(self) -> Content:
        if not (data := self.chart_data):
            return Content()
        if self.size.height < _MIN_CHART_HEIGHT:
            return format_muted_text(data.view.title) if None in data.view.series.values else Content()
        width, half_height, palette = max(self.size.width - _MARGIN, 2), self._half_height, data.renderer.palette
        series = data.view.series
        values = [_interpolate_evaluation(series.values, column / (width - 1)) for column in range(width)]
        rows = [
            Content().join(_render_chart_bar_cell(value * half_height, level, palette) for value in values)
            for level in range(half_height - 1, -half_height - 1, -1)
        ]
        scale = {
            half_height - 1: format_muted_text(f"{series.zero_label:>{_MARGIN - 1}} "),
            0: Content.assemble(render_piece_icon(BLACK, palette), format_muted_text(f"{series.max_label:>5} ")),
            2 * half_height - 1: Content.assemble(
                render_piece_icon(WHITE, palette), format_muted_text(f"{series.max_label:>5} ")
            ),
        }
        labelled = (Content.assemble(scale.get(index, " " * _MARGIN), row) for index, row in enumerate(rows))
        return join_lines(
            format_titled_divider(data.view.title, self.size.width),
            *labelled,
            Content(" " * _MARGIN) + _render_axis(data, width),
        )


def _interpolate_evaluation(values: tuple[float | None, ...], fraction: float) -> float:
    """Interpolate the per-ply `values` linearly at `fraction`, from 0 to 1, of the game's length.

    Return 0 if either of the two adjacent values is None.
    """
    ply, weight = divmod(fraction * (len(values) - 1), 1)
    before, after = values[int(ply)], values[min(int(ply) + 1, len(values) - 1)]
    return 0 if before is None or after is None else before + (after - before) * weight


def _render_chart_bar_cell(bar_height: float, row_offset: int, palette: Palette) -> Content:
    """Render one terminal cell of a vertical bar in the chart.

    `bar_height` is the bar's signed height in rows, measured from the zero line. `row_offset` is the cell's row: 0 is
    just above the zero line, and -1 is just below it.
    """
    eighths = min(max(round(8 * (bar_height - row_offset if row_offset >= 0 else row_offset + 1 - bar_height)), 0), 8)
    if row_offset < 0:
        return style_text(_HANGING[eighths], f"{palette.marble} on {CHART_BACKGROUND}")
    if eighths:
        return style_text(_RISING[eighths], f"{palette.onyx} on {CHART_BACKGROUND}")
    return style_text(" " if row_offset else _RISING[0], f"{GOLD} on {CHART_BACKGROUND}")


def _render_axis(data: EvalChartData, width: int) -> Content:
    """Render the axis of `width` cells: move numbers, a dot per blunder, and an arrow at the current ply."""

    def get_column(ply: int) -> int:
        return round(ply * (width - 1) / max(len(data.view.series.values) - 1, 1))

    marks = dict.fromkeys(map(get_column, data.view.blunder_plies), style_text("•", "$warning"))
    if data.ply is not None:
        marks[get_column(data.ply)] = format_heading("↑")
    for ply, move_number in data.view.move_numbers:
        start = get_column(ply + 1)
        is_clear = marks.keys().isdisjoint(range(start - 1, start + _LABEL_WIDTH))
        if not move_number % _LABEL_INTERVAL and is_clear and start + len(str(move_number)) <= width:
            marks |= {start + offset: format_muted_text(digit) for offset, digit in enumerate(str(move_number))}
    return Content().join(marks.get(x, " ") for x in range(width))
