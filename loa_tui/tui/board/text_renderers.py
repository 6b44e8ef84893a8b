"""Square renderers for Unicode block characters and for `--ascii`.

`tui/output_filters.py` substitutes any non-ASCII character that the ASCII renderers produce.
"""

from enum import Enum, auto
from functools import cache
from typing import override

from loa_tui.rules import BLACK, Side
from loa_tui.tui.board.renderer import Grid, Renderer, format_piece_group_label
from loa_tui.tui.board.square_state import FlipPreview, LastMoveRole, LegalTarget, SquareState
from loa_tui.tui.palette import INK

# A character cell is modelled as 8 by 16 dots, one bit each, from the top left.
_DOTS = [(x, y) for y in range(16) for x in range(8)]
_FULL_MASK = (1 << len(_DOTS)) - 1
# For each character: the glyph, and whether the glyph is the disc (True) or what surrounds it (False).
type Outline = tuple[tuple[tuple[str, bool], ...], ...]


def _parse_piece_outline(top: str, bottom: str) -> Outline:
    """Build a two-row piece outline from the block characters in `top` and `bottom`.

    Unicode's partial blocks fill from the bottom, so `bottom` is drawn with foreground and background swapped.
    """
    return tuple((glyph, True) for glyph in top), tuple((glyph, glyph in " ▝▘") for glyph in bottom)


class Shape(Enum):
    PIECE = auto()
    MARKED = auto()
    """A piece with a full block in its centre, on which a mark is drawn."""
    EDGE_ON = auto()


# At 5 by 2 the computed best fit appears square, so these outlines are fixed.
_SMALL_DISCS = {
    Shape.PIECE: _parse_piece_outline("▗▅▆▅▖", "▝▃▂▃▘"),
    Shape.MARKED: _parse_piece_outline("▗▆█▆▖", "▝▃▂▃▘"),
    Shape.EDGE_ON: _parse_piece_outline("  ▆  ", "  ▂  "),
}
# A piece's radius in dots per line of cell height. It leaves a margin, and the corners for the cursor.
_RADIUS_PER_LINE = 6.3
_ASPECT_RATIO = 1.06
_EDGE_ON_ASPECT_RATIO = 0.3


@cache
def _build_glyph_coverage_masks() -> dict[str, int]:
    shapes = {glyph: (0, 8, 16 - 2 * eighths, 16) for eighths, glyph in enumerate(" ▁▂▃▄▅▆▇█")}
    shapes |= {glyph: (0, eighths, 0, 16) for eighths, glyph in enumerate("▎▍▌▋▊", 2)}
    shapes |= {"▘": (0, 4, 0, 8), "▝": (4, 8, 0, 8), "▖": (0, 4, 8, 16), "▗": (4, 8, 8, 16)}
    return {
        glyph: sum(1 << bit for bit, (x, y) in enumerate(_DOTS) if left <= x < right and top <= y < bottom)
        for glyph, (left, right, top, bottom) in shapes.items()
    }


@cache
def build_piece_outline(width: int, height: int, shape: Shape) -> Outline:
    """Return a grid of Unicode block characters that approximates a piece with the shape `shape`.

    The grid is `width` terminal columns wide and `height` rows high.
    """
    if height == 2:
        return _SMALL_DISCS[shape]
    radius = _RADIUS_PER_LINE * height
    x_radius = radius * (_EDGE_ON_ASPECT_RATIO if shape is Shape.EDGE_ON else _ASPECT_RATIO)

    def find_best_glyph(column: int, row: int) -> tuple[str, bool]:
        disc_mask = sum(
            1 << bit
            for bit, (x, y) in enumerate(_DOTS)
            if ((8 * column + x + 0.5 - 4 * width) / x_radius) ** 2 + ((16 * row + y + 0.5 - 8 * height) / radius) ** 2
            < 1
        )
        candidates = (
            (glyph, is_foreground) for is_foreground in (True, False) for glyph in _build_glyph_coverage_masks()
        )
        return min(
            candidates,
            key=lambda candidate: (
                _build_glyph_coverage_masks()[candidate[0]] ^ disc_mask ^ (0 if candidate[1] else _FULL_MASK)
            ).bit_count(),
        )

    return tuple(tuple(find_best_glyph(column, row) for column in range(width)) for row in range(height))


# At this height a piece fills the cell's width and has no centre line for a mark.
_SMALL_CELL_HEIGHT = 2
# The minimum cell height at which a piece has a specular highlight.
_MIN_HIGHLIGHT_HEIGHT = 4


def _draw_piece_outline(grid: Grid, outline: Outline, colours: list[str], background: str) -> None:
    for row, glyphs, colour in zip(grid, outline, colours, strict=True):
        for column, (glyph, is_foreground) in enumerate(glyphs):
            if (glyph, is_foreground) in (("█", True), (" ", False)):
                row[column] = (" ", colour, colour)
            elif glyph not in " █":
                row[column] = (glyph, colour, background) if is_foreground else (glyph, background, colour)


class GlyphRenderer(Renderer):
    """Renderer that approximates round pieces with block characters."""

    @override
    def _has_space_for_corner_frame(self, state: SquareState) -> bool:
        return self.height != _SMALL_CELL_HEIGHT or state.side is None

    @override
    def _has_grid_lines(self, state: SquareState) -> bool:
        return self.palette.discs and (state.side is None or self.height > _SMALL_CELL_HEIGHT)

    def _find_piece_centre_marker(self, state: SquareState, side: Side) -> tuple[str, str] | None:
        """Return the character to draw at the centre of a piece and that character's colour, or None if there is no
        marker.

        `side` is the piece's owner, and `state` is the display state of its square.
        """
        palette, contrast = self.palette, self.palette.get_side_colour(side.opponent)
        if state.line_piece_count:
            return str(state.line_piece_count), contrast
        if state.group:
            return format_piece_group_label(state), contrast
        if state.magic or (state.preview is FlipPreview.FORCE and self.height == _SMALL_CELL_HEIGHT):
            return "✦", palette.force
        if self.height == _SMALL_CELL_HEIGHT:
            # A frame does not fit, and in greyscale a tint alone is not distinguishable.
            if palette.grey and (state.cursor or state.selected or state.premove):
                return "+", contrast
            return (
                ("×", palette.capture)
                if state.legal is LegalTarget.CAPTURE or state.last is LastMoveRole.CAPTURE
                else None
            )
        if state.preview or not state.last:
            return None
        return {LastMoveRole.CAPTURE: "×", LastMoveRole.FLIPPED: "·"}.get(state.last, "•"), palette.pip

    @override
    def _draw_piece(self, grid: Grid, state: SquareState, side: Side, background: str) -> None:
        palette, middle_row, middle_column = self.palette, (self.height - 1) // 2, self.width // 2
        if state.dim:
            self._draw_dot(grid, palette.get_side_colour(side), background)
            return
        mark = None if state.is_mid_flip else self._find_piece_centre_marker(state, side)
        shape = Shape.EDGE_ON if state.is_mid_flip else Shape.MARKED if mark else Shape.PIECE
        # A disc that would flip is drawn half in each colour.
        row_sides = [side.opponent if state.preview and row < self.height // 2 else side for row in range(self.height)]
        _draw_piece_outline(
            grid,
            build_piece_outline(self.width, self.height, shape),
            [palette.get_side_colour(row_side) for row_side in row_sides],
            background,
        )
        if self.height >= _MIN_HIGHLIGHT_HEIGHT and not (state.preview or state.is_mid_flip or palette.discs):
            if side is BLACK:
                grid[1][middle_column - 1] = ("▖", palette.glint, palette.onyx)
            else:
                grid[self.height // 2][middle_column + 1] = ("╱", palette.vein, palette.marble)
        if mark:
            grid[middle_row][middle_column] = (*mark, palette.get_side_colour(row_sides[middle_row]))

    @override
    def _draw_dot(self, grid: Grid, colour: str, background: str) -> None:
        middle_row, middle_column = (self.height - 1) // 2, self.width // 2
        if self.height % 2:
            grid[middle_row][middle_column] = ("•" if self.height == 1 else "●", colour, background)
        else:
            grid[middle_row][middle_column], grid[middle_row + 1][middle_column] = (
                ("▂", colour, background),
                ("▆", background, colour),
            )


class PixelRenderer(GlyphRenderer):
    """Text renderer for terminals that display the board as images.

    Its output only fills Textual's screen buffer. The user sees the images instead of this text.
    """

    PIXELS = True


_BRACKETS = {
    None: "()",
    LastMoveRole.TARGET: "<>",
    LastMoveRole.CAPTURE: "<>",
    LastMoveRole.ORIGIN: "::",
    LastMoveRole.FLIPPED: "::",
}
# From this cell height, a piece leaves the first row empty as well as the last.
_MIN_TOP_GAP_HEIGHT = 4


class AsciiRenderer(Renderer):
    """Renderer that draws a piece as a coloured rectangle.

    A square's last row is blank, to separate adjacent pieces.
    """

    BOLD = True

    @override
    def _draw_piece(self, grid: Grid, state: SquareState, side: Side, background: str) -> None:
        rows = range(1 if self.height >= _MIN_TOP_GAP_HEIGHT else 0, self.height - 1)
        foreground, piece_colour = self.palette.get_side_colour(side.opponent), self.palette.get_side_colour(side)
        brackets = "~~" if state.preview else _BRACKETS[state.last]
        mark = (
            str(state.line_piece_count)
            if state.line_piece_count
            else format_piece_group_label(state)
            if state.group
            else "."
            if state.dim
            else "XO"[side]
        )
        for row in rows:
            text = (
                brackets[0] + (mark if row == rows[(len(rows) - 1) // 2] else "").center(self.width - 4) + brackets[1]
            )
            grid[row][1:-1] = [(letter, foreground, piece_colour) for letter in text]
            if state.is_mid_flip:
                grid[row] = [(letter, piece_colour, background) for letter in "|".center(self.width)]

    @override
    def _draw_dot(self, grid: Grid, colour: str, background: str) -> None:
        grid[(self.height - 1) // 2][self.width // 2] = ("•", INK, background)

    @override
    def _has_grid_lines(self, state: SquareState) -> bool:
        return self.palette.discs and self.height > 1


class DottedAsciiRenderer(AsciiRenderer):
    """ASCII renderer that marks empty squares with a dot, for terminals without colour."""

    @override
    def _draw_empty_square(self, grid: Grid, state: SquareState, foreground: str, background: str) -> None:
        grid[(self.height - 1) // 2][self.width // 2] = (".", foreground, background)
        super()._draw_empty_square(grid, state, foreground, background)

    @override
    def _has_grid_lines(self, state: SquareState) -> bool:
        return False
