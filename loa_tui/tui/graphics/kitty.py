"""The kitty graphics protocol. Each image is transmitted once, and then placed by ID."""

import base64
import io
import itertools
from typing import override

from textual.geometry import Region, Size

from loa_tui.tui.board.diagram import BoardImageSpec, PlotImageSpec
from loa_tui.tui.graphics import tiles
from loa_tui.tui.graphics.canvas import Canvas, ImageRegion
from loa_tui.tui.graphics.capability_detection import CellSize

MAX_IMAGE_COUNT = 400
"""The maximum number of images stored in the terminal."""
_COLOURS_PER_ROW = 2
_MAX_COLOURS = 256
# The protocol's maximum payload size per command.
_CHUNK_SIZE = 4096
_MAX_SCREEN_WIDTH = 10_000


def _format_graphics_command(control_data: str, payload: str = "") -> str:
    """Return the kitty graphics escape sequence with `control_data` and `payload`.

    The sequence includes `q=2` to suppress the terminal's response, which would be parsed as key input.
    """
    return f"\x1b_G{control_data},q=2{';' if payload else ''}{payload}\x1b\\"


def _compute_placement_id(region: Region) -> int:
    """Return the kitty placement ID of the image at the screen area `region`.

    Images need an ID for deletion, because WezTerm cannot delete by z-index.
    """
    return 1 + region.y * _MAX_SCREEN_WIDTH + region.x


class KittyCanvas(Canvas):
    """A canvas that displays images with the kitty graphics protocol.

    Writing text over a kitty image does not erase the image, so this class sends explicit delete commands.
    """

    def __init__(self, cell: CellSize) -> None:
        super().__init__(cell)
        self._sent_image_ids: dict[tuple[BoardImageSpec | PlotImageSpec, Size], int] = {}
        """The IDs of the images stored in the terminal, least recently used first."""
        self._placed_image_ids: dict[Region, int] = {}
        """The ID of the image at each screen region."""
        self._id_counter = itertools.count(1)

    @override
    def _draw_image(self, region: Region, image_region: ImageRegion) -> str:
        output = [self._remove_images([region], False)] if region in self._placed_image_ids else []
        key = (image_region.spec, image_region.size)
        if (image_id := self._sent_image_ids.pop(key, None)) is None:
            image_id = next(self._id_counter)
            output += (self._evict_least_recently_used_image(), self._transmit_image(image_id, *key))
        self._sent_image_ids[key] = self._placed_image_ids[region] = image_id
        control_data = f"a=p,i={image_id},p={_compute_placement_id(region)},c={region.width},r={region.height},z=1,C=1"
        if image_region.crop.size != image_region.size:
            left, top, right, bottom = self._to_pixel_box(image_region.crop)
            control_data += f",x={left},y={top},w={right - left},h={bottom - top}"
        return "".join(output) + _format_graphics_command(control_data)

    def _transmit_image(self, image_id: int, spec: BoardImageSpec | PlotImageSpec, size: Size) -> str:
        image, file = tiles.paint_image(spec, self._to_pixel_box(size.region)[2:]), io.BytesIO()
        tiles.quantize_image(image, min(_COLOURS_PER_ROW * image.height, _MAX_COLOURS)).save(file, "PNG")
        text, output = base64.b64encode(file.getvalue()).decode(), []
        for start in range(0, len(text), _CHUNK_SIZE):
            more = f"m={int(start + _CHUNK_SIZE < len(text))}"
            output.append(
                _format_graphics_command(
                    more if start else f"a=t,f=100,i={image_id},{more}", text[start : start + _CHUNK_SIZE]
                )
            )
        return "".join(output)

    def _evict_least_recently_used_image(self) -> str:
        """Return the command that deletes the least recently used off-screen image.

        Return "" if the terminal stores fewer than `MAX_IMAGE_COUNT` images.
        """
        if len(self._sent_image_ids) < MAX_IMAGE_COUNT:
            return ""
        in_use = {(image_region.spec, image_region.size) for image_region in self._displayed.values()}
        oldest = next(key for key in self._sent_image_ids if key not in in_use)
        return _format_graphics_command(f"a=d,d=I,i={self._sent_image_ids.pop(oldest)}")

    @override
    def _remove_images(self, regions: list[Region], whole_screen: bool) -> str:
        return "".join(
            _format_graphics_command(
                f"a=d,d=i,i={self._placed_image_ids.pop(region)},p={_compute_placement_id(region)}"
            )
            for region in regions
        )

    @override
    def clear_images(self) -> str:
        delete_commands = "".join(
            _format_graphics_command(f"a=d,d=I,i={image_id}") for image_id in self._sent_image_ids.values()
        )
        self._displayed, self._sent_image_ids, self._placed_image_ids = {}, {}, {}
        return _format_graphics_command("a=d,d=A") + delete_commands
