"""Procedurally generated images of board squares and pieces, an antialiased drawing layer, and an image cache.

All images are shaded for a light source at the top left.
"""

import random
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, wraps
from typing import Any, cast

from PIL import Image, ImageChops, ImageColor, ImageDraw, ImageFilter, ImageFont

from loa_tui.rules import BLACK, Side
from loa_tui.tui.palette import Surface


class SizedLruCache[Key: Hashable, Value]:
    """LRU cache whose total size, as measured by `get_size`, is at most `max_size` bytes."""

    def __init__(self, max_size: int, get_size: Callable[[Value], int]) -> None:
        self.max_size = max_size
        self.total_size = 0
        self._get_size = get_size
        self._values: dict[Key, Value] = {}

    def get_or_create(self, key: Key, factory: Callable[[], Value]) -> Value:
        if key in self._values:
            value = self._values.pop(key)
        else:
            value = factory()
            self.total_size += self._get_size(value)
        self._values[key] = value
        while self.total_size > self.max_size:
            self.total_size -= self._get_size(self._values.pop(next(iter(self._values))))
        return value


type PixelSize = tuple[int, int]
type Box = tuple[float, float, float, float]


# Pillow stores four bytes per pixel.
CACHE: SizedLruCache[Any, Image.Image] = SizedLruCache(3 << 19, lambda image: 4 * image.width * image.height)
# Shapes are drawn at this scale and downsampled, for antialiasing.
OVERSAMPLING = 3
_MAX_OVERSAMPLED_DIAMETER = 200

# Colours from the brightest point of a piece outward.
_ONYX = ("#5b606c", "#2c2f37", "#16171c", "#0a0a0d", "#030304")
_MARBLE = ("#ffffff", "#faf8f3", "#ece8e0", "#cbc5bb", "#8f8980")
_BLACK_FACE = ("#41444b", "#2a2c31", "#1b1c20", "#121316", "#0b0b0d")
_WHITE_FACE = ("#ffffff", "#fbfaf7", "#f1efea", "#e4e1da", "#d3d0c8")
_VEIN = "#7d838f"
_GOLD_VEIN = "#c2a878"
_BOUNCED_LIGHT = "#8a7a6a"


def cache_image[Painter: Callable[..., Image.Image]](paint: Painter) -> Painter:
    """Decorate `paint` to store its results in `CACHE`. Callers must not modify the returned image."""

    @wraps(paint)
    def get_cached_image(*arguments: Any) -> Image.Image:
        return CACHE.get_or_create((paint, arguments), lambda: paint(*arguments))

    return cast(Painter, get_cached_image)


def _generate_noise_image(size: PixelSize, knots: PixelSize, rng: random.Random) -> Image.Image:
    """Return a smooth greyscale noise image of `size` pixels.

    The image is interpolated from a grid of random values from `rng`. `knots` is the (width, height) of that grid.
    """
    width, height = max(knots[0], 1), max(knots[1], 1)
    return Image.frombytes("L", (width, height), rng.randbytes(width * height)).resize(size, Image.Resampling.BICUBIC)


def _map_grey_levels_to_colours(grey: Image.Image, colours: Sequence[Sequence[float]]) -> Image.Image:
    """Return `grey` as an RGB image, with each of its 256 levels mapped through `colours`."""
    indexed = grey.copy()
    indexed.putpalette([min(max(round(channel), 0), 255) for colour in colours for channel in colour])
    return indexed.convert("RGB")


def _build_gradient_colours(stops: Sequence[str]) -> list[list[float]]:
    """Return 256 colours interpolated linearly between the evenly spaced colours `stops`."""
    colours = [ImageColor.getrgb(stop) for stop in stops]
    positions = (divmod(value * (len(stops) - 1) / 256, 1) for value in range(256))
    return [
        [a + (b - a) * fraction for a, b in zip(*colours[int(index) : int(index) + 2], strict=True)]
        for index, fraction in positions
    ]


@cache_image
def paint_square_texture(kind: Surface, colour: str, size: PixelSize, grain: int) -> Image.Image:
    """Return an image of `size` pixels of an empty square with the texture `kind` and the base `colour`.

    `grain` seeds the random texture. The image has few shades, to reduce its encoded size.
    """
    (width, height), rng, rgb = size, random.Random(f"{colour} {grain}"), ImageColor.getrgb(colour)
    if kind is Surface.WOOD:
        figure, fibres = (
            _generate_noise_image(size, (2, 5), rng),
            _generate_noise_image(size, (3, min(height * 2 // 3, 70)), rng),
        )
        grey, shades, contrast = Image.blend(figure, fibres, 0.6), 6, 0.16
    elif kind is Surface.FELT:
        grey, shades, contrast = _generate_noise_image(size, (width // 4, height // 3), rng), 2, 0.05
    else:
        grey, shades, contrast = _generate_noise_image(size, (4, 6), rng), 5, 0.09
    levels = ((value * shades // 256 + 0.5) / shades - 0.5 for value in range(256))
    return _map_grey_levels_to_colours(
        grey, [[channel * (1 + contrast * level) for channel in rgb] for level in levels]
    )


def build_ellipse_mask(size: int, box: Box, blur: float = 0, opacity: float = 1) -> Image.Image:
    """Return a mask of `size` by `size` pixels that contains an ellipse with `opacity` from 0 to 1.

    The ellipse's bounding `box` and the Gaussian `blur` radius are fractions of `size`.
    """
    mask = Image.new("L", (size, size))
    ImageDraw.Draw(mask).ellipse([edge * size for edge in box], fill=round(255 * opacity))
    return mask.filter(ImageFilter.GaussianBlur(blur * size)) if blur else mask


def _paint_radial_gradient(size: int, stops: Sequence[str]) -> Image.Image:
    """Return an image of `size` by `size` pixels with a radial gradient through the colours `stops`.

    The gradient's centre is above and to the left of the image's centre.
    """
    return _map_grey_levels_to_colours(
        Image.radial_gradient("L").resize((size, size), box=(44, 56, 256, 256)), _build_gradient_colours(stops)
    )


def _build_marble_vein_mask(size: int, rng: random.Random, thinness: int, opacity: float) -> Image.Image:
    """Return a mask of `size` by `size` pixels with marble veins, which are the contour lines of a noisy gradient.

    `rng` supplies the noise. A higher `thinness` gives narrower veins, and `opacity` is from 0 to 1.
    """
    dimensions = (size, size)
    slope = Image.linear_gradient("L").rotate(rng.choice((25, 50, 115, 150))).resize(dimensions, box=(48, 48, 208, 208))
    for knots, weight in ((3, 0.17), (7, 0.06), (20, 0.025)):
        slope = Image.blend(slope, _generate_noise_image(dimensions, (knots, knots), rng), weight)
    heights = [rng.randrange(low, low + 25) for low in (70, 115, 155)]
    lines = slope.point(
        [max(255 - thinness * min(abs(value - height) for height in heights), 0) for value in range(256)]
    )
    # Noise varies each vein's opacity along its length.
    return ImageChops.multiply(
        lines, _generate_noise_image(dimensions, (3, 3), rng).point(lambda value: (90 + value * 0.65) * opacity)
    )


def _apply_alpha_mask_and_resize(face: Image.Image, outline: Image.Image, diameter: int) -> Image.Image:
    face.putalpha(outline)
    return face.resize((diameter, diameter), Image.Resampling.LANCZOS)


@cache_image
def paint_stone(side: Side, diameter: int, grain: int) -> Image.Image:
    """Return an image of a domed piece of `side`, `diameter` pixels wide.

    Black pieces look like onyx. White pieces look like marble, and `grain` seeds their random veins.
    """
    size = max(min(OVERSAMPLING * diameter, _MAX_OVERSAMPLED_DIAMETER), diameter)
    face = _paint_radial_gradient(size, _ONYX if side is BLACK else _MARBLE)
    if side is BLACK:
        # Light reflected from the board onto the far edge.
        edge = ImageChops.subtract(
            build_ellipse_mask(size, (0.06, 0.06, 0.97, 0.97)), build_ellipse_mask(size, (-0.06, -0.1, 0.93, 0.89))
        )
        face.paste(
            _BOUNCED_LIGHT, mask=edge.filter(ImageFilter.GaussianBlur(size * 0.035)).point(lambda value: value * 0.5)
        )
        face.paste("#ffffff", mask=build_ellipse_mask(size, (0.2, 0.14, 0.5, 0.36), 0.05, 0.3))
    else:
        rng = random.Random(grain)
        face.paste(_GOLD_VEIN, mask=_build_marble_vein_mask(size, rng, 18, 0.3))
        veins = _build_marble_vein_mask(size, rng, 55, 0.8)
        # A blurred copy softens the edges of the veins.
        face.paste(_VEIN, mask=ImageChops.lighter(veins, veins.filter(ImageFilter.GaussianBlur(size * 0.03))))
        face.paste("#ffffff", mask=build_ellipse_mask(size, (0.16, 0.12, 0.52, 0.4), 0.06, 0.75))
    face.paste("#ffffff", mask=build_ellipse_mask(size, (0.27, 0.19, 0.39, 0.28), 0.014, 0.95))
    return _apply_alpha_mask_and_resize(face, build_ellipse_mask(size, (0, 0, 0.995, 0.995)), diameter)


@cache_image
def paint_disc(side: Side, diameter: int) -> Image.Image:
    """Return an image of a flat disc in the colour of `side`, `diameter` pixels wide.

    The disc's lower edge has the opposite colour.
    """
    size = max(min(OVERSAMPLING * diameter, _MAX_OVERSAMPLED_DIAMETER), diameter)
    top = (0.01, 0, 0.99, 0.94)
    face = Image.new("RGB", (size, size), "#b9b7b0" if side is BLACK else "#26272b")
    face.paste(
        _paint_radial_gradient(size, _BLACK_FACE if side is BLACK else _WHITE_FACE), mask=build_ellipse_mask(size, top)
    )
    lit_rim = ImageChops.subtract(
        build_ellipse_mask(size, (0.04, 0.03, 0.96, 0.91)), build_ellipse_mask(size, (0.07, 0.08, 1.02, 0.98), 0.015)
    )
    face.paste("#ffffff", mask=lit_rim.point(lambda value: value * 0.35))
    shaded_rim = ImageChops.subtract(
        build_ellipse_mask(size, top), build_ellipse_mask(size, (-0.02, -0.04, 0.95, 0.89), 0.02)
    )
    face.paste("#000000", mask=shaded_rim.point(lambda value: value * 0.22))
    return _apply_alpha_mask_and_resize(
        face,
        ImageChops.lighter(build_ellipse_mask(size, top), build_ellipse_mask(size, (0.01, 0.05, 0.99, 0.995))),
        diameter,
    )


_MAX_OVERSAMPLED_SIZE = 130


def to_rgba(colour: str, opacity: float = 1) -> tuple[int, ...]:
    return (*ImageColor.getrgb(colour)[:3], round(255 * opacity))


@lru_cache(4)
def get_font(height: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(height)


class ShapeLayer:
    """A transparent, oversampled drawing layer for a tile.

    Coordinates are relative to the tile's centre, and their unit is the length of the tile's shorter side.
    """

    def __init__(self, size: PixelSize) -> None:
        self.scale = OVERSAMPLING if max(size) <= _MAX_OVERSAMPLED_SIZE else 2
        self.image = Image.new("RGBA", (size[0] * self.scale, size[1] * self.scale))
        self._draw = ImageDraw.Draw(self.image)
        self._unit = min(self.image.size)
        self.half_width, self.half_height = (length / self._unit / 2 for length in self.image.size)

    def _to_pixels(self, x: float, y: float) -> tuple[float, float]:
        return (x + self.half_width) * self._unit, (y + self.half_height) * self._unit

    def draw_circle(
        self, radius: float, colour: tuple[int, ...], stroke: float = 0, x: float = 0, y: float = 0
    ) -> None:
        box = (self._to_pixels(x - radius, y - radius), self._to_pixels(x + radius, y + radius))
        if stroke:
            self._draw.ellipse(box, outline=colour, width=max(round(stroke * self._unit), self.scale))
        else:
            self._draw.ellipse(box, fill=colour)

    def draw_polygon(self, points: list[tuple[float, float]], colour: tuple[int, ...]) -> None:
        self._draw.polygon([self._to_pixels(*point) for point in points], fill=colour)

    def draw_line(self, points: list[tuple[float, float]], stroke: float, colour: tuple[int, ...]) -> None:
        self._draw.line([self._to_pixels(*point) for point in points], colour, round(stroke * self._unit), "curve")

    def draw_border(self, stroke: float, colour: tuple[int, ...]) -> None:
        box, width = (0, 0, self.image.width - 1, self.image.height - 1), max(round(stroke * self._unit), self.scale)
        self._draw.rounded_rectangle(box, 0.14 * self._unit, outline=colour, width=width)

    def draw_star(self, x_radius: float, y_radius: float, colour: tuple[int, ...], x: float = 0, y: float = 0) -> None:
        """Draw a four-pointed star centred on (`x`, `y`)."""
        waist = 0.26 * min(x_radius, y_radius)
        points = [
            (0, -y_radius),
            (waist, -waist),
            (x_radius, 0),
            (waist, waist),
            (0, y_radius),
            (-waist, waist),
            (-x_radius, 0),
        ]
        self.draw_polygon([(x + dx, y + dy) for dx, dy in [*points, (-waist, -waist)]], colour)

    def draw_text(self, text: str, height: float, colour: tuple[int, ...], x: float = 0, y: float = 0) -> None:
        text_font, weight = get_font(max(round(height * self._unit), 1)), round(0.012 * self._unit)
        self._draw.text(
            self._to_pixels(x, y), text, colour, text_font, anchor="mm", stroke_width=weight, stroke_fill=colour
        )
