"""The border around the board.

The border shows the coordinates. It can also show the number of pieces on a row, column or diagonal, as a label at each
end of that line.
"""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import NamedTuple, override

from rich.segment import Segment
from textual.geometry import Size
from textual.strip import Strip

from loa_tui.rules.bitboard import FILE_NAMES, LINE_DELTAS
from loa_tui.tui.board.renderer import ARROWS, Renderer, compute_cell_width, get_style
from loa_tui.tui.board.square_state import Orientation
from loa_tui.tui.palette import GOLD, PALE
from loa_tui.tui.textual_patches.rendering import UnstyledWidget

# The top border, the bottom border and the column labels.
_EXTRA_ROWS = 3


class Edge(StrEnum):
    TOP = auto()
    BOTTOM = auto()
    LEFT = auto()
    RIGHT = auto()


class BorderState(NamedTuple):
    """The state that the board's border displays.

    `line_labels` holds piece count labels keyed by screen (column, row). Each coordinate is from -1 to 8, where -1 and
    8 are on the border.
    """

    orientation: Orientation
    renderer: Renderer
    line_labels: dict[tuple[int, int], str]
    slim: bool = False
    """Whether row labels are drawn inside the border, where the piece count of a line may replace them."""


def get_border_widths(cell_height: int, slim: bool) -> tuple[int, int]:
    """Return (row label width, side border width) in columns, for squares that are `cell_height` lines high.

    If `slim` is true, row labels are drawn inside the border and take no width.
    """
    if slim:
        return 0, 2
    return (1, 2) if cell_height == 1 else (3, 3)


def compute_board_size(cell_height: int, slim: bool = False) -> Size:
    """Return the size in terminal cells, including the border, of a board whose squares are `cell_height` lines high.

    If `slim` is true, row labels are drawn inside the border and take no width.
    """
    label_width, border_width = get_border_widths(cell_height, slim)
    return Size(label_width + 2 * border_width + 8 * compute_cell_width(cell_height), 8 * cell_height + _EXTRA_ROWS)


def build_line_piece_count_labels(
    orientation: Orientation, square: int, counts: Mapping[str, int]
) -> dict[tuple[int, int], str]:
    """Return border labels that show the piece count of the row, column and diagonals through `square`.

    `counts` maps the name of each of those board lines to its piece count. Each label includes a direction arrow. The
    keys of the result are the screen (column, row) positions, under `orientation`, at which each line meets the border.
    """
    labels = {}
    for line, count in counts.items():
        for sign in (1, -1):
            dx, dy = orientation.to_screen_step(sign * LINE_DELTAS[line][0], sign * LINE_DELTAS[line][1])
            column, row = orientation.get_cell(square)
            while 0 <= column < 8 and 0 <= row < 8:
                column, row = column + dx, row + dy
            arrow = ARROWS[dx, dy]
            labels[column, row] = f"{arrow}{count}" if dx < 0 else f"{count}{arrow}"
    return labels


class BoardBorder(UnstyledWidget):
    """One edge of the board's border."""

    def __init__(self, edge: Edge, state: BorderState) -> None:
        super().__init__(classes=edge)
        self.edge = edge
        self.state = state

    def set_state(self, state: BorderState) -> None:
        if state != self.state:
            self.state = state
            self.request_repaint()

    @override
    def render_line(self, y: int) -> Strip:
        orientation, renderer, labels, slim = self.state
        label_width, border_width = get_border_widths(renderer.height, slim)
        palette = renderer.palette
        border_style, label_style = get_style(GOLD, palette.frame, True), get_style(palette.label, palette.background)
        if self.edge in (Edge.LEFT, Edge.RIGHT):
            row, line = divmod(y, renderer.height)
            is_middle_line = line == (renderer.height - 1) // 2
            count = labels.get((-1 if self.edge is Edge.LEFT else 8, row), "") if is_middle_line else ""
            if self.edge is Edge.RIGHT:
                return Strip([Segment(count.rjust(border_width), border_style)])
            row_label = str(orientation.get_square(0, row) // 8 + 1) if is_middle_line else ""
            if slim:
                return Strip(
                    [
                        Segment(
                            (count or row_label).ljust(border_width),
                            border_style if count else get_style(PALE, palette.frame),
                        )
                    ]
                )
            return Strip(
                [
                    Segment(row_label.rjust(label_width - 1).ljust(label_width), label_style),
                    Segment(count.ljust(border_width), border_style),
                ]
            )
        if y:
            column_labels = "".join(
                FILE_NAMES[orientation.get_square(column, 0) % 8].center(renderer.width) for column in range(8)
            )
            return Strip(
                [Segment(" " * (label_width + border_width) + column_labels + " " * border_width, label_style)]
            )
        row = -1 if self.edge is Edge.TOP else 8
        counts = "".join(
            _centre_piece_count_label(labels.get((column, row), ""), renderer.width) for column in range(8)
        )
        counts = labels.get((-1, row), "").ljust(border_width) + counts + labels.get((8, row), "").rjust(border_width)
        return Strip([Segment(" " * label_width, label_style), Segment(counts, border_style)])


def _centre_piece_count_label(text: str, width: int) -> str:
    """Pad `text`, a digit with an arrow before or after it, to `width` cells so that the digit is centred."""
    indent = width // 2 if text[:1].isdigit() else width // 2 - 1
    return (" " * indent + text).ljust(width)
