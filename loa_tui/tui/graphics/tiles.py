"""Rendering of board squares, diagrams and charts as images.

Markers that differ in colour also differ in shape, so that colour is never the only distinction.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

from PIL import Image, ImageColor, ImageDraw, ImageFilter

from loa_tui.analysis.move_roles import MoveRole
from loa_tui.rules import BLACK, MagicDiscType, Side
from loa_tui.rules.bitboard import SQUARE_NAMES
from loa_tui.tui.board.diagram import BoardImageSpec, PlotImageSpec
from loa_tui.tui.board.renderer import format_piece_group_label
from loa_tui.tui.board.square_state import (
    Arrow,
    FlipPreview,
    HintEndpoint,
    LastMoveRole,
    LegalTarget,
    LineHighlight,
    Orientation,
    SquareState,
)
from loa_tui.tui.graphics import materials
from loa_tui.tui.graphics.materials import PixelSize, ShapeLayer, cache_image, get_font, to_rgba
from loa_tui.tui.palette import CHART_BACKGROUND, GOLD, Palette

# Lengths are fractions of the square's shorter side.
_PIECE = 0.82
_SELECTED_PIECE = 0.9
_RING = 0.455
_DOT = 0.125
_STROKE = 0.06
_ARROW_SHAFT, _ARROW_HEAD, _ARROW_HEAD_LENGTH = 0.085, 0.26, 0.42
# A disc's relative width in mid-flip, and in a flip preview.
_EDGE_ON = 0.35
_TILTED = 0.62
_CORNERS = (0.27 - 0.27j, -0.27 - 0.27j, 0.27 + 0.27j, -0.27 + 0.27j)

_CURSOR = "#2f7bff"
_LEGAL = "#1f6b35"
_SECONDARY_HINT = "#2f5fb0"
_CAPTURE = "#e0372c"
_HINT = "#12b5a5"
_PREMOVE = "#6a5cff"
_MAGIC = "#c15cff"
_MAGIC_LIGHT = "#f3dcff"
_LAST = "#ffe14d"
_SELECTED = "#ffa51f"
_PIP = "#ff5f2e"
_BADGE = "#20242b"
_ROLE_COLOURS = {MoveRole.PLAYED: "#ffc61f", MoveRole.BETTER: "#0aa5c2", MoveRole.PUNISHING: _CAPTURE}
_ROLE_WIDTHS = {MoveRole.PLAYED: 1.1, MoveRole.BETTER: 0.9, MoveRole.PUNISHING: 0.7}
_ROLE_STROKES = {
    MoveRole.BETTER: [[(-0.48, 0.02), (-0.12, 0.38), (0.48, -0.36)]],
    MoveRole.PUNISHING: [[(-0.4, -0.4), (0.4, 0.4)], [(-0.4, 0.4), (0.4, -0.4)]],
}


def paint_squares(spec: BoardImageSpec, size: PixelSize) -> Image.Image:
    """Paint the single square or the whole board of `spec` at `size` pixels, without coordinates."""
    states, palette = spec.states, spec.palette
    column_count = math.isqrt(len(states))
    if column_count == 1:
        return _TilePainter(states[0], palette, size).paint_tile()
    image = Image.new("RGB", size)
    xs, ys = ([length * step // column_count for step in range(column_count + 1)] for length in size)
    for index, state in enumerate(states):
        row, column = divmod(index, column_count)
        tile = _TilePainter(state, palette, (xs[column + 1] - xs[column], ys[row + 1] - ys[row]))
        image.paste(tile.paint_tile(), (xs[column], ys[row]))
    return image


@cache_image
def _build_blurred_ellipse_mask(
    size: PixelSize, radii: tuple[float, float], offset: tuple[float, float], blur: float
) -> Image.Image:
    """Return a mask of `size` pixels that contains a blurred ellipse, for a piece's shadow or highlight.

    The ellipse's `radii`, its `offset` from the centre of the mask and the `blur` radius are in pixels.
    """
    mask, x, y = Image.new("L", size), size[0] / 2 + offset[0], size[1] / 2 + offset[1]
    ImageDraw.Draw(mask).ellipse((x - radii[0], y - radii[1], x + radii[0] - 1, y + radii[1] - 1), fill=255)
    return mask.filter(ImageFilter.GaussianBlur(blur))


class _TilePainter:
    """A painter that draws the image of one board square in layers, starting with the background."""

    def __init__(self, state: SquareState, palette: Palette, size: PixelSize) -> None:
        self._state, self._palette, self._size, self._unit = state, palette, size, min(size)
        colour = palette.dark if state.dark and not palette.discs else palette.light
        self._image = materials.paint_square_texture(palette.surface, colour, size, state.grain).copy()

    def paint_tile(self) -> Image.Image:
        state = self._state
        self._draw_background()
        if state.cursor or state.hover:
            # The border is drawn first, so that it does not cover the piece.
            with self._open_shape_layer() as layer:
                if state.cursor:
                    layer.draw_border(_STROKE + 0.025, to_rgba("#ffffff", 0.9))
                    layer.draw_border(_STROKE, to_rgba(_CURSOR))
                else:
                    layer.draw_border(_STROKE / 2, to_rgba("#ffffff", 0.7))
        if state.side is not None:
            self._draw_piece(state.side)
        if state.ghost is not None:
            self._draw_translucent_piece(state.ghost)
        # Most squares have no marks, so the shape layer is skipped.
        if state != SquareState(
            state.dark,
            state.side,
            state.grain,
            state.cursor,
            state.hover,
            result_highlight=state.result_highlight,
            dim=state.dim,
        ):
            with self._open_shape_layer() as layer:
                self._draw_move_markers(layer)
                self._draw_hint_markers(layer)
                self._draw_annotations(layer)
                self._draw_square_label(layer)
        return self._image

    @contextmanager
    def _open_shape_layer(self) -> Iterator[ShapeLayer]:
        yield (layer := ShapeLayer(self._size))
        marks = layer.image.reduce(layer.scale)
        self._image.paste(marks, mask=marks)

    def _apply_tint(self, colour: str, opacity: float, mask: Image.Image | None = None) -> None:
        mask = mask.point(lambda value: value * opacity) if mask else Image.new("L", self._size, round(255 * opacity))
        self._image.paste(colour, mask=mask)

    def _draw_radial_highlight(self, colour: str, radius: float, opacity: float) -> None:
        pixels = radius * self._unit
        self._apply_tint(
            colour, opacity, _build_blurred_ellipse_mask(self._size, (pixels, pixels), (0, 0), 0.05 * self._unit)
        )

    def _draw_background(self) -> None:
        state, palette, (width, height) = self._state, self._palette, self._size
        if state.selected:
            self._apply_tint(_SELECTED, 0.6)
        elif state.premove:
            self._apply_tint(_PREMOVE, 0.45)
        elif state.line_highlight is LineHighlight.COUNTED:
            self._apply_tint("#ffffff", 0.4)
        elif state.group:
            self._apply_tint(palette.get_group_colour(state.side, state.group), 0.8)
        elif state.last and not palette.discs:
            self._apply_tint(_LAST, 0.3 if state.last is LastMoveRole.ORIGIN else 0.45)
        line_width = max(self._unit // 60, 1)
        if palette.discs:
            grid = tuple(round(channel * 0.6) for channel in ImageColor.getrgb(palette.light))
            self._image.paste(grid, (0, 0, width, line_width))
            self._image.paste(grid, (0, 0, line_width, height))
        if state.result_highlight:
            self._apply_tint(palette.get_result_highlight_colour(state.result_highlight), 0.35)
            self._draw_radial_highlight(palette.get_result_highlight_colour(state.result_highlight), 0.52, 1)
        elif (
            state.magic and (state.side is not None or state.ghost is not None)
        ) or state.preview is FlipPreview.FORCE:
            self._draw_radial_highlight(_MAGIC, 0.5, 1)

    def _get_piece_sprite(self, side: Side, scale: float) -> Image.Image:
        diameter = max(round(scale * self._unit), 2)
        # Match the parity of the tile's width, so that the sprite is centred exactly.
        diameter -= (self._size[0] - diameter) % 2
        if self._palette.discs:
            return materials.paint_disc(side, diameter)
        return materials.paint_stone(side, diameter, 0 if side is BLACK else self._state.grain)

    def _paste_sprite(self, sprite: Image.Image, opacity: float = 1, x: float = 0, y: float = 0) -> None:
        left, top = (
            (tile_length - sprite_length) // 2
            for tile_length, sprite_length in zip(self._size, sprite.size, strict=True)
        )
        mask = sprite.getchannel("A").point(lambda value: value * opacity)
        self._image.paste(sprite, (left + round(x * self._unit), top + round(y * self._unit)), mask)

    def _draw_piece(self, side: Side) -> None:
        state = self._state
        scale = (_SELECTED_PIECE if state.selected else _PIECE) / (1 + state.fade_step / 2)
        sprite = self._get_piece_sprite(side, scale)
        if state.is_mid_flip or state.preview:
            width = max(round(sprite.width * (_EDGE_ON if state.is_mid_flip else _TILTED)), 1)
            sprite = sprite.resize((width, sprite.height), Image.Resampling.LANCZOS)
        opacity = 0.35 if state.dim else 1 / (1 + state.fade_step / 3)
        shadow_offset = (0.07 if state.selected else 0.04) * self._unit
        shadow = _build_blurred_ellipse_mask(
            self._size, (sprite.width / 2, sprite.height / 2), (0.7 * shadow_offset, shadow_offset), 0.8 * shadow_offset
        )
        self._apply_tint("#140a00", 0.55 * opacity, shadow)
        if state.preview:
            # The opposite face is partly visible.
            opposite_sprite = self._get_piece_sprite(side.opponent, scale).resize(sprite.size, Image.Resampling.LANCZOS)
            self._paste_sprite(opposite_sprite, x=0.08)
        self._paste_sprite(sprite, opacity, x=-0.05 if state.preview else 0, y=-0.02 if state.selected else -0.01)
        if state.last is LastMoveRole.CAPTURE:
            # The captured piece is shown in the corner until the next move.
            right, down = (length / self._unit / 2 - 0.17 for length in self._size)
            self._paste_sprite(self._get_piece_sprite(side.opponent, 0.32), x=right, y=-down)

    def _draw_translucent_piece(self, side: Side) -> None:
        """Draw a translucent piece of `side`, as a move preview."""
        self._paste_sprite(self._get_piece_sprite(side, _PIECE), 0.7 if self._state.magic else 0.55)

    def _draw_move_markers(self, layer: ShapeLayer) -> None:
        state = self._state
        if state.magic:
            # The star is elongated along the line that the disc forces.
            long, short = (0.2, 0.11) if state.side is None and state.ghost is None else (0.38, 0.17)
            x_radius, y_radius = (long, short) if state.magic is MagicDiscType.ROW else (short, long)
            layer.draw_star(1.25 * x_radius, 1.25 * y_radius, to_rgba(_MAGIC))
            layer.draw_star(0.8 * x_radius, 0.8 * y_radius, to_rgba(_MAGIC_LIGHT))
        elif state.legal is LegalTarget.CAPTURE:
            layer.draw_circle(_RING + 0.02, to_rgba(_CAPTURE), _STROKE + 0.01)
        elif state.legal and state.ghost is None:
            layer.draw_circle(_DOT, to_rgba("#000000", 0.38) if self._palette.discs else to_rgba(_LEGAL, 0.85))
        elif state.last is LastMoveRole.ORIGIN:
            layer.draw_circle(0.2, to_rgba("#000000", 0.25), _STROKE / 2)
        elif state.last is LastMoveRole.TARGET and self._palette.discs and not state.preview:
            layer.draw_circle(0.09, to_rgba(_PIP), y=-0.03)
        elif state.last is LastMoveRole.FLIPPED and not (state.preview or state.is_mid_flip):
            layer.draw_circle(0.045, to_rgba("#8a8a8a"), y=-0.03)
        if state.last is LastMoveRole.CAPTURE:
            layer.draw_circle(0.17, to_rgba(_CAPTURE), _STROKE * 0.7, layer.half_width - 0.17, 0.17 - layer.half_height)
        if state.preview is FlipPreview.FORCE:
            layer.draw_star(0.15, 0.15, to_rgba(_MAGIC_LIGHT), 0.3, -0.3)

    def _draw_hint_markers(self, layer: ShapeLayer) -> None:
        state = self._state
        for arrow in state.other_arrows:
            layer.draw_polygon(
                _build_arrow_outline(arrow, 2 * layer.half_width, 2 * layer.half_height, 0.7),
                to_rgba(_SECONDARY_HINT, 0.6),
            )
        if state.arrow:
            layer.draw_polygon(
                _build_arrow_outline(state.arrow, 2 * layer.half_width, 2 * layer.half_height), to_rgba(_HINT, 0.88)
            )
        elif state.hint is HintEndpoint.TO:
            # A disc placement has no origin, so its arrow points down at the square.
            if not state.magic:  # A magic disc has a star, and an arrow would suggest a column.
                layer.draw_circle(_RING - 0.04, to_rgba(_BADGE, 0.45))
                layer.draw_polygon(_build_arrow_outline(Arrow((0, -1), (0, 0)), 0, 0.9, 0.7, 0.2), to_rgba(_LAST))
            layer.draw_circle(_RING - 0.04, to_rgba(_LAST), _STROKE)

    def _draw_annotations(self, layer: ShapeLayer) -> None:
        """Draw annotation arrows and badges on `layer`. Later arrows are narrower, so overlapping ones stay visible."""
        state = self._state
        for annotation in state.annotations:
            if annotation.arrow:
                size = (2 * layer.half_width, 2 * layer.half_height)
                outline = _build_arrow_outline(annotation.arrow, *size, _ROLE_WIDTHS[annotation.role], overshoot=0)
                layer.draw_polygon(outline, to_rgba(_ROLE_COLOURS[annotation.role], 0.92))
        targets = [annotation for annotation in state.annotations if annotation.is_target]
        if len(targets) == 1 and not targets[0].arrow and state.side is None:
            _draw_role_badge(layer, targets[0].role, 0.36, 0, 0)
            return
        tails = [
            complex(*annotation.arrow.tail) / abs(complex(*annotation.arrow.tail))
            for annotation in targets
            if annotation.arrow
        ]
        # The badges use the corners furthest from the arrow shafts.
        corners = sorted(_CORNERS, key=lambda corner: -min((abs(corner - tail) for tail in tails), default=0))
        for annotation, corner in zip(targets, corners, strict=False):
            _draw_role_badge(layer, annotation.role, 0.22, corner.real, corner.imag)

    def _draw_square_label(self, layer: ShapeLayer) -> None:
        state = self._state
        if state.line_highlight is LineHighlight.BLOCKS:
            layer.draw_circle(_RING + 0.02, to_rgba(_CAPTURE), _STROKE + 0.01)
        if state.line_piece_count:
            colour = (
                _LEGAL
                if state.line_highlight is LineHighlight.REACHED
                else _CAPTURE
                if state.line_highlight is LineHighlight.BLOCKS
                else _BADGE
            )
            layer.draw_circle(0.29, to_rgba("#ffffff"))
            layer.draw_circle(0.255, to_rgba(colour))
            layer.draw_text(str(state.line_piece_count), 0.42, to_rgba("#ffffff"))
        elif state.value:
            text, exact, best = state.value
            background = _BADGE if exact else _LAST if best else "#ffffff"
            corners = [(-0.44, -0.25), (0.44, -0.25), (0.44, 0.25), (-0.44, 0.25)]
            layer.draw_polygon(corners, to_rgba(background, 1 if exact or best else 0.8))
            layer.draw_text(
                text, 0.42 if len(text) < 4 else 0.32, to_rgba(_BADGE if not exact else _LAST if best else "#ffffff")
            )
        elif state.group and state.side is not None:
            layer.draw_text(
                format_piece_group_label(state), 0.48, to_rgba("#ffffff" if state.side is BLACK else _BADGE)
            )


def _draw_role_badge(layer: ShapeLayer, role: MoveRole, radius: float, x: float, y: float) -> None:
    """Draw the round icon of the move role `role` on `layer`, with `radius` and the centre (`x`, `y`).

    The check mark and the cross are drawn as lines, because the default font has no check mark.
    """
    layer.draw_circle(radius, to_rgba(_BADGE), x=x, y=y)
    layer.draw_circle(0.88 * radius, to_rgba(_ROLE_COLOURS[role]), x=x, y=y)
    if role is MoveRole.PLAYED:
        layer.draw_text(role.symbol, 1.5 * radius, to_rgba(_BADGE), x, y)
    for stroke in _ROLE_STROKES.get(role, ()):
        points = [(x + dx * radius, y + dy * radius) for dx, dy in stroke]
        layer.draw_line(points, 0.24 * radius, to_rgba("#ffffff"))


def _build_arrow_outline(
    arrow: Arrow, width: float, height: float, scale: float = 1, overshoot: float = 0.1
) -> list[tuple[float, float]]:
    """Return the polygon vertices of `arrow`, for squares of `width` by `height`.

    `scale` multiplies the arrow's thickness and head size. The tip extends `overshoot` beyond the centre of the target
    square.
    """
    tail, head = (complex(dx * width, dy * height) for dx, dy in arrow)
    direction = (head - tail) / abs(head - tail)
    tail, head = tail + (0.28 if width else 0.62) * direction, head + overshoot * direction
    neck, normal = head - scale * _ARROW_HEAD_LENGTH * direction, scale * direction * 1j
    one_side = [(tail, _ARROW_SHAFT), (neck, _ARROW_SHAFT), (neck, _ARROW_HEAD)]
    points = [
        *(anchor + half_width * normal for anchor, half_width in one_side),
        head,
        *(anchor - half_width * normal for anchor, half_width in one_side[::-1]),
    ]
    return [(point.real, point.imag) for point in points]


# The coordinate font size, as a fraction of the image height, and its bounds in pixels.
_FONT_SIZE_RATIO = 0.065
_MIN_FONT_SIZE, _MAX_FONT_SIZE = 10, 18
_PLOT_OVERSAMPLING = 3


def paint_image(spec: BoardImageSpec | PlotImageSpec, size: PixelSize) -> Image.Image:
    """Paint the square, diagram or chart of `spec` at `size` pixels."""
    if isinstance(spec, PlotImageSpec):
        return _paint_evaluation_chart(spec, size)
    return _paint_diagram(spec, spec.orientation, size) if spec.orientation else paint_squares(spec, size)


def quantize_image(image: Image.Image, max_colours: int) -> Image.Image:
    """Quantize `image` to at most `max_colours`, without dithering, which would greatly increase the encoded size."""
    return image.quantize(max_colours, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)


def _paint_diagram(spec: BoardImageSpec, orientation: Orientation, size: PixelSize) -> Image.Image:
    """Paint the board `spec` at `size` pixels, with the row and column labels for `orientation`.

    The labels are part of the image because its squares are not aligned to the terminal's text lines.
    """
    palette = spec.palette
    margin = min(max(round(_FONT_SIZE_RATIO * size[1]), _MIN_FONT_SIZE), _MAX_FONT_SIZE) + 2
    board_size = max(min(size) - margin, 8)
    image = Image.new("RGB", size, palette.background)
    image.paste(paint_squares(spec, (board_size, board_size)), (margin, 0))
    draw, label_font = ImageDraw.Draw(image), get_font(margin - 2)
    for index in range(8):
        middle, name = (index + 0.5) * board_size / 8, SQUARE_NAMES[orientation.get_square(index, index)]
        draw.text((margin / 2 - 1, middle), name[1], palette.label, label_font, anchor="mm")
        draw.text((margin + middle, board_size + margin / 2 - 1), name[0], palette.label, label_font, anchor="mm")
    return image


def _paint_evaluation_chart(plot: PlotImageSpec, size: PixelSize) -> Image.Image:
    """Return an area chart of the evaluations in `plot`, as an image of `size` pixels.

    The area between the curve and the horizontal axis is filled with the colour of the side that has the advantage.
    """
    width, height = (_PLOT_OVERSAMPLING * length for length in size)
    zero_y, step = height // 2, width / max(len(plot.leads) - 1, 1)
    area = Image.new("L", (width, height))
    for is_known, run in groupby(enumerate(plot.leads), lambda point: point[1] is not None):
        curve = [(ply * step, zero_y * (1 - (lead or 0))) for ply, lead in run]
        if is_known:
            ImageDraw.Draw(area).polygon([(curve[0][0], zero_y), *curve, (curve[-1][0], zero_y)], 255)
    side_colours = Image.new("RGB", area.size, plot.palette.marble)
    side_colours.paste(plot.palette.onyx, (0, 0, width, zero_y))
    image = Image.composite(side_colours, Image.new("RGB", area.size, CHART_BACKGROUND), area).reduce(
        _PLOT_OVERSAMPLING
    )
    ImageDraw.Draw(image).line((0, size[1] // 2, size[0], size[1] // 2), GOLD)
    return image
