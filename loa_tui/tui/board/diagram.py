"""A read-only widget that shows a position, and the specifications of the images that `tui/graphics/` renders."""

from functools import lru_cache
from typing import NamedTuple, override

from rich.segment import Segment
from textual.geometry import Size, Spacing
from textual.strip import Strip
from textual.widget import Widget

from loa_tui.analysis.move_roles import MentionedMoves
from loa_tui.rules import Position
from loa_tui.rules.bitboard import FILE_NAMES
from loa_tui.tui.board import square_state
from loa_tui.tui.board.renderer import Renderer, compute_cell_width, get_style
from loa_tui.tui.board.square_state import Orientation, SquareState, apply_overrides, build_base_square_states
from loa_tui.tui.palette import Palette


class BoardImageSpec(NamedTuple):
    """Specification of an image of one square, or of all 64 squares in screen order from the top left.

    If `orientation` is set, the image includes the row and column labels.
    """

    states: tuple[SquareState, ...]
    palette: Palette
    orientation: Orientation | None = None

    @property
    def edge_colour(self) -> str:
        """The approximate colour of the image's edge."""
        if len(self.states) > 1:
            return self.palette.background
        return self.palette.dark if self.states[0].dark and not self.palette.discs else self.palette.light


class PlotImageSpec(NamedTuple):
    """Specification of a chart image. `leads` holds Black's advantage at each ply, from -1 to 1, or None if unknown."""

    leads: tuple[float | None, ...]
    palette: Palette

    @property
    def edge_colour(self) -> str:
        """The approximate colour of the image's edge."""
        return self.palette.background


class ImageWidget:
    """Mixin for a widget whose text may be replaced by an image."""

    @property
    def image_spec(self) -> BoardImageSpec | PlotImageSpec | None:
        raise NotImplementedError

    @property
    def image_margin(self) -> Spacing:
        """The margin around the image, in terminal cells. The widget's text stays visible in this margin."""
        return Spacing()


# The width of a row label and a space.
_MARGIN = 2


def compute_diagram_size(cell_height: int, pixels: bool = True) -> Size:
    """Return the size in terminal cells, including coordinate labels, of a diagram with squares `cell_height` lines
    high.

    If `pixels` is true, return the size of the diagram drawn as an image, which is taller than the diagram drawn as
    text.
    """
    width = compute_cell_width(cell_height)
    return Size(_MARGIN + 8 * width, 4 * width if pixels else 8 * cell_height + 1)


@lru_cache(4)
def _build_square_states(position: Position, annotated_moves: MentionedMoves) -> tuple[SquareState, ...]:
    """Return the 64 square states of `position` in screen order, from the top left."""
    states, orientation = list(build_base_square_states(position)), Orientation(position.FIRST_ROW_ON_TOP)
    apply_overrides(states, square_state.build_annotation_overrides(annotated_moves, orientation))
    return tuple(states[orientation.get_square(index % 8, index // 8)] for index in range(64))


class Diagram(Widget, ImageWidget):
    """A non-focusable widget that shows a position with its coordinates."""

    _state: tuple[Position, Renderer, MentionedMoves] | None = None

    def set_position(self, position: Position, renderer: Renderer, annotated_moves: MentionedMoves = ()) -> None:
        if self._state != (position, renderer, annotated_moves):
            self._state = (position, renderer, annotated_moves)
            self.styles.width, self.styles.height = compute_diagram_size(renderer.height, renderer.PIXELS)
            self.refresh()

    @property
    @override
    def image_spec(self) -> BoardImageSpec | None:
        if not (self._state and self._state[1].PIXELS):
            return None
        position, renderer, annotated_moves = self._state
        return BoardImageSpec(
            _build_square_states(position, annotated_moves), renderer.palette, Orientation(position.FIRST_ROW_ON_TOP)
        )

    @override
    def render_line(self, y: int) -> Strip:
        if not self._state or y > 8 * self._state[1].height:
            return Strip.blank(self.size.width, self.rich_style)
        position, renderer, annotated_moves = self._state
        row, line = divmod(y, renderer.height)
        label_style = get_style(renderer.palette.label, renderer.palette.background)
        if row == 8:
            return Strip(
                [Segment(" " * _MARGIN + "".join(letter.center(renderer.width) for letter in FILE_NAMES), label_style)]
            )
        row_number = Orientation(position.FIRST_ROW_ON_TOP).get_square(0, row) // 8 + 1
        label = str(row_number) if line == (renderer.height - 1) // 2 else ""
        squares = (
            renderer.render_square(state)[line]
            for state in _build_square_states(position, annotated_moves)[8 * row : 8 * row + 8]
        )
        return Strip.join([Strip([Segment(label.ljust(_MARGIN), label_style)]), *squares])
