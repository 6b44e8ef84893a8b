"""Drawing of terminal images in a Textual application.

Textual would corrupt image escape sequences by processing them as text, so `Canvas` adds them after Textual has
rendered a screen update. `Canvas` also removes from the update any text that an image covers.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from rich.console import Console
from rich.style import Style
from textual.geometry import Region, Size
from textual.strip import Strip

from loa_tui.tui.board.diagram import BoardImageSpec, PlotImageSpec
from loa_tui.tui.graphics.capability_detection import CellSize

ERASE_SCREEN = "\x1b[2J"


class ImageRegion(NamedTuple):
    """A visible rectangle of the image `spec`.

    `size` is the size of the whole image, and `crop` is the visible rectangle within the image. Both are in terminal
    cells.
    """

    spec: BoardImageSpec | PlotImageSpec
    size: Size
    crop: Region

    @property
    def is_square(self) -> bool:
        """Whether the image shows a single board square."""
        return isinstance(self.spec, BoardImageSpec) and len(self.spec.states) == 1


type ImageRegions = Mapping[Region, ImageRegion]
"""The visible image rectangles, keyed by screen region."""


def build_image_regions(
    images: Iterable[tuple[Region, Region, BoardImageSpec | PlotImageSpec]], occluders: list[Region]
) -> dict[Region, ImageRegion]:
    """Return the visible rectangles of `images`, keyed by screen region.

    Each of `images` is (screen region, clipping region, image specification). Any part that a region in `occluders`
    covers is omitted.
    """
    image_regions: dict[Region, ImageRegion] = {}
    for region, clip, spec in images:
        parts = [region.intersection(clip)]
        for occluder in occluders:
            parts = [remainder for part in parts for remainder in _subtract_region(part, occluder)]
        image_regions |= {
            part: ImageRegion(spec, region.size, part.translate(-region.offset)) for part in parts if part.area
        }
    return image_regions


def _subtract_region(region: Region, occluder: Region) -> list[Region]:
    overlap = region.intersection(occluder)
    if not overlap.area:
        return [region]
    return [
        Region.from_corners(region.x, region.y, region.right, overlap.y),
        Region.from_corners(region.x, overlap.y, overlap.x, overlap.bottom),
        Region.from_corners(overlap.right, overlap.y, region.right, overlap.bottom),
        Region.from_corners(region.x, overlap.bottom, region.right, region.bottom),
    ]


def format_cursor_move(x: int, y: int) -> str:
    return f"\x1b[{y + 1};{x + 1}H"


class Canvas(ABC):
    """Base class that tracks the images on one terminal, and builds the escape sequences that update them.

    `cell` is the size of a terminal cell in pixels.
    """

    def __init__(self, cell: CellSize) -> None:
        self.cell = cell
        self._displayed: ImageRegions = {}
        self._last_written = ""

    @abstractmethod
    def _draw_image(self, region: Region, image_region: ImageRegion) -> str:
        """Return the sequences that draw `image_region` at the cursor, replacing any image at `region`."""

    @abstractmethod
    def _remove_images(self, regions: list[Region], whole_screen: bool) -> str:
        """Return the escape sequences that remove the images at `regions`, to be sent before text is written there.

        `whole_screen` is true if that text covers the entire screen.
        """

    @abstractmethod
    def clear_images(self) -> str:
        """Stop tracking all images, and return the escape sequences that remove them. The caller must repaint the
        screen.
        """

    def redraw_images(self) -> str:
        """Return the escape sequences that redraw all displayed images, which the terminal may have discarded."""
        return ""

    def draw_board_as_single_image(self) -> str:
        """Return the escape sequences that redraw the board as one image instead of one image per square.

        Return "" if no redraw is needed or possible. The base implementation always returns "".
        """
        return ""

    def render_update(
        self, text: Iterable[tuple[int, int, Strip]], whole_screen: bool, images: ImageRegions, console: Console
    ) -> str:
        """Return the escape sequences that write `text` and replace the displayed images with `images`.

        `text` is an iterable of (x, y, strip) tuples. `whole_screen` is whether `text` covers the entire screen.
        """
        removed_regions = [region for region in self._displayed if region not in images]
        output = [self._remove_images(removed_regions, whole_screen)] if removed_regions else []
        text_sequences = "".join(
            format_cursor_move(x, y) + strip.render(console) for x, y, strip in _iter_text_outside_regions(images, text)
        )
        # Textual paints a new screen three times, so identical repeats are skipped.
        if not (whole_screen and images and images == self._displayed and text_sequences == self._last_written):
            output.append(text_sequences)
        self._last_written = text_sequences
        for region, image_region in images.items():
            if region not in self._displayed:
                output.append(self._erase_text(region, image_region))
            if image_region != self._displayed.get(region):
                output += (format_cursor_move(region.x, region.y), self._draw_image(region, image_region))
        self._displayed = images
        return "".join(output)

    def _erase_text(self, region: Region, image_region: ImageRegion) -> str:
        """Return the escape sequences that erase the text in `region`.

        Some terminals would otherwise show that text through the image.
        """
        erased = "".join(f"{format_cursor_move(region.x, y)}\x1b[{region.width}X" for y in region.line_range)
        if self.cell.width % 1 or self.cell.height % 1:
            # With fractional cell sizes up to one pixel stays uncovered, and would show as a black line.
            return Style(bgcolor=image_region.spec.edge_colour).render(erased)
        return erased

    def _to_pixel_box(self, cells: Region) -> tuple[int, int, int, int]:
        """Convert the region `cells` from terminal cells to a (left, top, right, bottom) tuple in pixels.

        The offset and the size are rounded down, so that the box does not extend into the following cells.
        """
        width, height = self.cell
        left, top = int(cells.x * width), int(cells.y * height)
        return left, top, left + int(cells.width * width), top + int(cells.height * height)


def _iter_text_outside_regions(
    regions: Iterable[Region], text: Iterable[tuple[int, int, Strip]]
) -> Iterator[tuple[int, int, Strip]]:
    """Yield the (x, y, strip) tuples of `text`, cropped to exclude the screen rectangles `regions`."""
    covered_spans = defaultdict(list)
    for x, y, width, height in regions:
        for line in range(y, y + height):
            covered_spans[line].append((x, x + width))
    for x, y, strip in text:
        start, end = x, x + strip.cell_length
        for left, right in sorted(covered_spans[y]):
            if left < end and right > start:
                if left > start:
                    yield start, y, strip.crop(start - x, left - x)
                start = right
        if start < end:
            yield start, y, strip.crop(start - x, end - x)
