"""The sixel graphics protocol, which encodes pixels in bands of six rows, one colour at a time."""

import re
from functools import partial
from typing import override

from PIL import Image
from textual.geometry import Region

from loa_tui.tui.graphics import tiles
from loa_tui.tui.graphics.canvas import ERASE_SCREEN, Canvas, ImageRegion, format_cursor_move
from loa_tui.tui.graphics.capability_detection import CellSize
from loa_tui.tui.graphics.materials import SizedLruCache

CACHE_BYTES = 1 << 20
# Encoded size grows with the colour count. Small tiles need few colours to avoid banding.
_COLOURS_PER_ROW = 0.5
_MIN_COLOURS = 16
_MAX_COLOURS = 64
# In pixels. xterm does not display larger images.
_MAX_IMAGE_SIZE = 1000
_BAND_HEIGHT = 6
_RUN = re.compile(rb"(.)\1{3,}")
# A six-bit value is encoded as the character at that offset from "?".
_AS_CHARACTERS = bytes((value + ord("?")) % 256 for value in range(256))


def encode_sixel(image: Image.Image, max_colours: int) -> str:
    """Return `image` as a sixel escape sequence with at most `max_colours` colours.

    The image's height is padded to a multiple of six rows with transparent pixels.
    """
    indexed = tiles.quantize_image(image, max_colours)
    (width, height), palette = indexed.size, indexed.getpalette() or []
    band_count = -(-height // _BAND_HEIGHT)
    pixels = indexed.tobytes().ljust(band_count * _BAND_HEIGHT * width, b"\xff")
    # Plane k has row k of every band, so that one shift puts them all in their bit.
    planes = [
        b"".join(pixels[row * width : (row + 1) * width] for row in range(k, band_count * _BAND_HEIGHT, _BAND_HEIGHT))
        for k in range(_BAND_HEIGHT)
    ]
    header = [b'\x1bP0;1;0q"1;1;%d;%d' % (width, height)]
    lines: list[list[bytes]] = [[] for _ in range(band_count)]
    for colour in sorted(set(pixels) - {0xFF}):
        header.append(
            b"#%d;2;%d;%d;%d" % (colour, *(round(channel / 2.55) for channel in palette[3 * colour : 3 * colour + 3]))
        )
        is_colour = bytes(colour) + b"\x01" + bytes(255 - colour)
        bits = sum(int.from_bytes(plane.translate(is_colour)) << k for k, plane in enumerate(planes))
        characters = bits.to_bytes(band_count * width).translate(_AS_CHARACTERS)
        for band, line in enumerate(lines):
            if used := characters[band * width : (band + 1) * width].rstrip(b"?"):
                line.append(b"#%d%s" % (colour, _RUN.sub(_encode_repeated_sixel_run, used)))
    return (b"".join(header) + b"-".join(map(b"$".join, lines)) + b"\x1b\\").decode()


def _encode_repeated_sixel_run(run: re.Match[bytes]) -> bytes:
    return b"!%d%s" % (len(run[0]), run[1])


class SixelCanvas(Canvas):
    """Canvas that draws sixel images. Text overwrites a sixel image, so images need no explicit removal."""

    def __init__(self, cell: CellSize, max_colours: int) -> None:
        super().__init__(cell)
        self._max_colours = min(max_colours, _MAX_COLOURS)
        self._encoded: SizedLruCache[ImageRegion, str] = SizedLruCache(CACHE_BYTES, len)
        self._last_was_whole_board = False

    @override
    def _draw_image(self, region: Region, image_region: ImageRegion) -> str:
        self._last_was_whole_board = False
        max_columns, output = int(_MAX_IMAGE_SIZE / self.cell.width), []
        for left in range(0, region.width, max_columns):
            x, y, width, height = image_region.crop
            strip = image_region._replace(crop=Region(x + left, y, min(max_columns, width - left), height))
            output.append(format_cursor_move(region.x + left, region.y) if left else "")
            output.append(self._encoded.get_or_create(strip, partial(self._encode_region, strip)))
        return "".join(output)

    def _encode_region(self, image_region: ImageRegion) -> str:
        image = self._paint_region(image_region)
        return encode_sixel(image, min(max(int(image.height * _COLOURS_PER_ROW), _MIN_COLOURS), self._max_colours))

    def _paint_region(self, image_region: ImageRegion) -> Image.Image:
        return tiles.paint_image(image_region.spec, self._to_pixel_box(image_region.size.region)[2:]).crop(
            self._to_pixel_box(image_region.crop)
        )

    @override
    def redraw_images(self) -> str:
        return "".join(
            format_cursor_move(*region.offset) + self._draw_image(region, image_region)
            for region, image_region in self._displayed.items()
        )

    @override
    def draw_board_as_single_image(self) -> str:
        squares = [region for region, image_region in self._displayed.items() if image_region.is_square]
        if self._last_was_whole_board or not squares:
            return ""
        board = Region.from_union(squares)
        if board.area != sum(square.area for square in squares):
            return ""  # The merged image would cover a dialog.
        if max(size := self._to_pixel_box(board.reset_offset)[2:]) > _MAX_IMAGE_SIZE:
            return ""
        image = Image.new("RGB", size)
        for square in squares:
            image.paste(
                self._paint_region(self._displayed[square]), self._to_pixel_box(square.translate(-board.offset))[:2]
            )
        self._last_was_whole_board = True
        return format_cursor_move(*board.offset) + encode_sixel(image, self._max_colours)

    @override
    def _remove_images(self, regions: list[Region], whole_screen: bool) -> str:
        # Some terminals keep an image under new text until the screen is erased.
        return self.clear_images() if whole_screen else ""

    @override
    def clear_images(self) -> str:
        self._displayed = {}
        return ERASE_SCREEN
