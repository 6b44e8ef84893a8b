"""Base class and helpers for rendering squares as text."""

from abc import ABC, abstractmethod
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.strip import Strip

from loa_tui.rules import WHITE, MagicDiscType, Side
from loa_tui.tui.board.square_state import (
    AnnotationArrow,
    Arrow,
    FlipPreview,
    HintEndpoint,
    LastMoveRole,
    LegalTarget,
    LineHighlight,
    SquareState,
    ValueLabel,
)
from loa_tui.tui.palette import INK, Palette, ResultHighlight

ARROWS = dict(zip(((x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)), "↖↑↗← →↙↓↘", strict=True))
"""The arrow character for each screen step (dx, dy)."""
_LINE_CACHE_SIZE = 1024
# A background below this brightness needs a light foreground.
_DARK_BRIGHTNESS_THRESHOLD = 0.39


class SquareFrame(NamedTuple):
    """The characters that outline a board square.

    `corners` has the four corner characters. `sides` has the left and right characters, which are used instead if the
    square is one line high.
    """

    corners: str
    sides: str


_SELECTED = SquareFrame("╔╗╚╝", "{}")
_CURSOR = SquareFrame("┏┓┗┛", "[]")
_PREMOVE = SquareFrame("┌┐└┘", "::")
_CROSS = SquareFrame("╲╱╱╲", "××")
_FRAMES: dict[object, SquareFrame] = {
    LegalTarget.CAPTURE: _CROSS,
    LineHighlight.BLOCKS: _CROSS,
    HintEndpoint.TO: SquareFrame("↘↙↗↖", "››"),
    FlipPreview.FORCE: SquareFrame("✦✦✦✦", "✦✦"),
    ResultHighlight.WIN: SquareFrame("✦✦✦✦", "✦✦"),
    ResultHighlight.DRAW: SquareFrame("====", "=="),
}

# Rows of (character, colour, background).
type Grid = list[list[tuple[str, str, str]]]


@lru_cache(512)
def get_style(colour: str, background: str, bold: bool = False, underline: bool = False) -> Style:
    return Style(color=colour, bgcolor=background, bold=bold or None, underline=underline or None)


def compute_cell_width(height: int) -> int:
    """Return the width in columns at which a board cell of `height` lines appears square.

    The width is odd, so that the cell has a centre column.
    """
    return 2 * height + 1


def format_piece_group_label(state: SquareState) -> str:
    """Return the label of the connected group that contains the piece in `state`: a digit for Black, a letter for
    White.
    """
    labels = "ABCDEFGHJKLMNPQR" if state.side is WHITE else "123456789*******"
    return labels[state.group - 1]


def _find_highest_priority_frame(state: SquareState) -> SquareFrame | None:
    if state.selected:
        return _SELECTED
    if state.cursor:
        return _CURSOR
    if state.premove:
        return _PREMOVE
    # A hint arrow already shows the target, so only a disc placement needs a frame.
    highlights = (
        state.legal,
        state.line_highlight,
        None if state.arrow else state.hint,
        state.preview,
        state.result_highlight,
    )
    return next((_FRAMES[highlight] for highlight in highlights if highlight in _FRAMES), None)


def _abbreviate_evaluation_label(value: str) -> str:
    """Shorten the move evaluation text `value` to two characters, so that labels in the smallest cells do not touch."""
    if value.startswith("-"):
        return "--"
    return "#" if value.startswith("#") else value.strip("+%")


def _find_arrow_direction(arrow: Arrow) -> tuple[int, int] | None:
    """Return the direction of `arrow` as a step (dx, dy), or None if `arrow` is not aligned with the square's centre.

    `arrow` is a pair of tail and head coordinates, relative to the centre of the board square that is being drawn.
    """
    (tail_x, tail_y), (head_x, head_y) = arrow
    if tail_x * head_y != tail_y * head_x:
        return None
    step_count = max(abs(head_x - tail_x), abs(head_y - tail_y))
    return (head_x - tail_x) // step_count, (head_y - tail_y) // step_count


def _find_highest_priority_annotation(state: SquareState) -> AnnotationArrow | None:
    """Return the highest-priority annotation of the square `state`, or None if there are no annotations.

    An annotation whose move ends on the square has priority over one whose arrow only crosses the square.
    """
    visible = [
        annotation
        for annotation in state.annotations
        if not annotation.arrow or _find_arrow_direction(annotation.arrow)
    ]
    return max(reversed(visible), key=lambda annotation: annotation.is_target, default=None)


class Renderer(ABC):
    """Base class that renders board squares as text, at a fixed cell size and with a fixed colour palette."""

    BOLD = False
    PIXELS = False
    """Whether this renderer's text is replaced by images where possible."""

    def __init__(self, palette: Palette, height: int) -> None:
        self.palette = palette
        self.height = height
        self.width = compute_cell_width(height)
        self.render_square = lru_cache(_LINE_CACHE_SIZE)(self._render_square)
        """Cached function that renders a `SquareState` as lines of text, top line first."""

    @abstractmethod
    def _draw_piece(self, grid: Grid, state: SquareState, side: Side, background: str) -> None:
        """Draw a piece of `side` on `background` into the character grid `grid`, which has at least two lines."""

    @abstractmethod
    def _draw_dot(self, grid: Grid, colour: str, background: str) -> None:
        """Draw a dot of `colour` in the centre of `grid`."""

    def _has_space_for_corner_frame(self, state: SquareState) -> bool:
        """Return whether the corners of an outline can be drawn on the square `state` without covering its piece."""
        return True

    def _has_grid_lines(self, state: SquareState) -> bool:
        """Return whether a square in `state` has grid lines on its left and bottom edges."""
        return False

    def _render_square(self, state: SquareState) -> tuple[Strip, ...]:
        background = self._get_background_colour(state)
        has_grid_lines = background == self.palette.light and self._has_grid_lines(state)
        foreground = self.palette.marble if Color.parse(background).brightness < _DARK_BRIGHTNESS_THRESHOLD else INK
        grid: Grid = [
            [(" ", self.palette.grid if has_grid_lines else foreground, background)] * self.width
            for _ in range(self.height)
        ]
        if has_grid_lines:
            for row in grid:
                row[0] = ("▏", self.palette.grid, background)
        if state.side is None:
            self._draw_empty_square(grid, state, foreground, background)
        elif self.height == 1 or state.fade_step:
            self._draw_small_piece(grid, state, state.side, background)
        else:
            self._draw_piece(grid, state, state.side, background)
        if (frame := _find_highest_priority_frame(state)) and self._has_space_for_corner_frame(state):
            signs = frame.corners if self.height > 1 else frame.sides * 2
            grid[0][0], grid[0][-1], grid[-1][0], grid[-1][-1] = ((sign, foreground, background) for sign in signs)
        if state.annotations:
            self._draw_annotations(grid, state)
        if state.value and not state.line_piece_count:
            self._draw_evaluation_label(grid, state, state.value, foreground, background)
        if self.height == 1 and state.side is not None and state.line_piece_count:
            grid[0][-1] = (str(state.line_piece_count), foreground, background)
        return (*map(self._build_strip, grid[:-1]), self._build_strip(grid[-1], underline=has_grid_lines))

    def _draw_annotations(self, grid: Grid, state: SquareState) -> None:
        """Draw the markers of the moves in `state.annotations` into the character grid `grid`.

        The target square of a move gets the `MoveRole.symbol` of that move. An occupied square that the move leaves or
        crosses gets a direction arrow.
        """
        signs = [(annotation.role.symbol, annotation.role) for annotation in state.annotations if annotation.is_target]
        for annotation in state.annotations:
            if (
                state.side is not None
                and not annotation.is_target
                and annotation.arrow
                and (direction := _find_arrow_direction(annotation.arrow))
            ):
                signs.append((ARROWS[direction], annotation.role))
        if state.side is None and len(signs) == 1:
            cells = [((self.height - 1) // 2, self.width // 2)]
        else:
            cells = list(dict.fromkeys([(0, -1), (0, 0), (self.height - 1, -1)]))
        for (row, column), (sign, role) in zip(cells, signs, strict=False):
            grid[row][column] = (sign, INK, self.palette.get_move_role_colour(role))

    def _draw_evaluation_label(
        self, grid: Grid, state: SquareState, value: ValueLabel, foreground: str, background: str
    ) -> None:
        """Draw the engine's score for a move, `value`, in the centre of the character grid `grid`.

        An exact score has a dark background. The score of the best move is highlighted in gold.
        """
        if value.exact:
            foreground, background = (
                self.palette.get_result_highlight_colour(ResultHighlight.WIN) if value.best else self.palette.marble,
                self.palette.onyx,
            )
        elif value.best or state.side is not None:
            foreground, background = (
                INK,
                self.palette.get_result_highlight_colour(ResultHighlight.WIN) if value.best else self.palette.counted,
            )
        text = value.text if len(value.text) < self.width else _abbreviate_evaluation_label(value.text)
        left = (self.width - len(text) + 1) // 2
        grid[(self.height - 1) // 2][left : left + len(text)] = [(letter, foreground, background) for letter in text]

    def _build_strip(self, row: list[tuple[str, str, str]], underline: bool = False) -> Strip:
        segments = []
        for (colour, background), run in groupby(row, key=lambda character: character[1:]):
            is_underlined = underline and colour == self.palette.grid
            segments.append(
                Segment("".join(cell[0] for cell in run), get_style(colour, background, self.BOLD, is_underlined))
            )
        return Strip(segments, self.width)

    def _get_background_colour(self, state: SquareState) -> str:
        palette, top_annotation = self.palette, _find_highest_priority_annotation(state)
        tints = (
            (state.selected, palette.selected),
            (state.line_highlight is LineHighlight.BLOCKS, palette.capture),
            (state.cursor, palette.cursor),
            (state.premove, palette.premove),
            (state.legal is LegalTarget.CAPTURE, palette.capture),
            (state.hint, palette.hint),
            (top_annotation, palette.get_move_role_colour(top_annotation.role) if top_annotation else ""),
            (state.hover, palette.hover),
            (state.preview is FlipPreview.FORCE, palette.force),
            (state.preview is FlipPreview.FLIP, palette.flip),
            (state.line_highlight is LineHighlight.COUNTED, palette.counted),
            (state.legal is LegalTarget.LANDING or state.line_highlight is LineHighlight.REACHED, palette.legal),
            (
                state.result_highlight,
                palette.get_result_highlight_colour(state.result_highlight or ResultHighlight.WIN),
            ),
            (state.group, palette.get_group_colour(state.side, state.group)),
            (state.magic and state.side is not None, palette.force),
            (state.last and state.last is not LastMoveRole.FLIPPED, palette.last),
        )
        base_colour = palette.dark if state.dark and not palette.discs else palette.light
        return next((colour for applies, colour in tints if applies), base_colour)

    def _draw_empty_square(self, grid: Grid, state: SquareState, foreground: str, background: str) -> None:
        middle_row, middle_column = (self.height - 1) // 2, self.width // 2
        if state.line_piece_count:
            grid[middle_row][middle_column] = (str(state.line_piece_count), foreground, background)
        elif state.value:
            return
        elif state.arrow and (direction := _find_arrow_direction(state.arrow)):
            self._draw_arrow_line(grid, direction, foreground, background)
        elif top_annotation := _find_highest_priority_annotation(state):
            if (
                not top_annotation.is_target
                and top_annotation.arrow
                and (direction := _find_arrow_direction(top_annotation.arrow))
            ):
                self._draw_arrow_line(grid, direction, foreground, background)
        elif direction := next(filter(None, map(_find_arrow_direction, state.other_arrows)), None):
            grid[middle_row][middle_column] = (ARROWS[direction], foreground, background)
        elif state.magic:
            grid[middle_row][middle_column] = (
                "↔" if state.magic is MagicDiscType.ROW else "↕",
                self.palette.marble,
                background,
            )
        elif state.ghost is not None:
            self._draw_dot(grid, self.palette.get_side_colour(state.ghost), background)
        elif state.legal:
            self._draw_dot(grid, self.palette.dot, background)

    def _draw_arrow_line(self, grid: Grid, direction: tuple[int, int], foreground: str, background: str) -> None:
        """Draw a line of arrows across `grid` in `direction`."""
        dx, dy = direction
        if not dy:
            cells = [((self.height - 1) // 2, column) for column in range(1, self.width, 2)]
        elif not dx:
            cells = [(row, self.width // 2) for row in range(self.height)]
        else:
            cells = [(row, 2 * row + 1 if dx == dy else self.width - 2 * row - 2) for row in range(self.height)]
        for row, column in cells:
            grid[row][column] = (ARROWS[direction], foreground, background)

    def _draw_small_piece(self, grid: Grid, state: SquareState, side: Side, background: str) -> None:
        """Draw a piece of `side` into `grid` as one character. Used at the smallest cell size, and while a captured
        piece fades.
        """
        colour, row, middle_column = self.palette.get_side_colour(side), grid[(self.height - 1) // 2], self.width // 2
        if state.fade_step:
            row[middle_column] = ("●•·"[state.fade_step - 1], colour, background)
            return
        row[middle_column] = ("│" if state.is_mid_flip else "·" if state.dim else "●◉"[side], colour, background)
        if state.group:
            row[-1] = (format_piece_group_label(state), colour, background)
        elif state.arrow and (direction := _find_arrow_direction(state.arrow)):
            row[-1] = (ARROWS[direction], colour, background)
        elif state.preview or state.last in (LastMoveRole.TARGET, LastMoveRole.CAPTURE):
            row[0], row[-1] = ((sign, colour, background) for sign in ("~~" if state.preview else "()"))
