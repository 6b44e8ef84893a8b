"""A pseudo-terminal that responds to capability queries and decodes sixel and kitty images."""

import base64
import fcntl
import io
import re
import struct
import termios
from itertools import product
from typing import Any, override

import pyte
from PIL import Image

from tests.support.terminal import Terminal

CELL_SIZE = (10, 20)
_VERSION_QUERY, _BACKGROUND_QUERY, _CELL_SIZE_QUERY, _KITTY_QUERY, _ATTRIBUTES_QUERY = (
    b"\x1b[>q",
    b"\x1b]11;?",
    b"\x1b[16t",
    b",a=q,",
    b"\x1b[c",
)
_AREA_QUERY = b"\x1b[14t"
_TEXT_ONLY = {_BACKGROUND_QUERY: b"\x1b]11;rgb:1010/1010/1010\x1b\\", _ATTRIBUTES_QUERY: b"\x1b[?62;22c"}
_SIXEL = _TEXT_ONLY | {_ATTRIBUTES_QUERY: b"\x1b[?63;1;2;4;6;9;15;16;22;28c", _CELL_SIZE_QUERY: b"\x1b[6;20;10t"}
RESPONSES = {
    "silent": {},
    "text": _TEXT_ONLY,
    "light": _TEXT_ONLY | {_BACKGROUND_QUERY: b"\x1b]11;rgb:ffff/ffff/dddd\x07"},
    "sixel": _SIXEL | {_VERSION_QUERY: b"\x1bP>|XTerm(379)\x1b\\"},
    "kitty": _TEXT_ONLY | {_KITTY_QUERY: b"\x1b_Gi=31;OK\x1b\\"},
    "tmux": _SIXEL | {_VERSION_QUERY: b"\x1bP>|tmux 3.4\x1b\\"},
    "xterm.js": {
        _ATTRIBUTES_QUERY: b"\x1b[?62;4;9;22c",
        _AREA_QUERY: b"\x1b[4;360;600t",
        _CELL_SIZE_QUERY: b"\x1b[6;15;8t",
    },
    "liar": _SIXEL | {_CELL_SIZE_QUERY: b"\x1b[6;60000;60000t"},
}
"""The response to each query, for each terminal type."""
_QUERY_PATTERN = re.compile(
    b"|".join(
        map(
            re.escape,
            (_VERSION_QUERY, _BACKGROUND_QUERY, _AREA_QUERY, _CELL_SIZE_QUERY, _KITTY_QUERY, _ATTRIBUTES_QUERY),
        )
    )
)
_IMAGE_PATTERN = re.compile(rb"\x1b(?:P(?P<sixel>[\d;]*q[^\x1b]*)|_G(?P<kitty>[^\x1b]*))\x1b\\")
_INCOMPLETE_SEQUENCE_PATTERN = re.compile(rb"\x1b([P_][^\x1b]*\x1b?)?\Z")
_SIXEL_TOKEN_PATTERN = re.compile(rb"#(\d+)(?:;2;(\d+);(\d+);(\d+))?|(?:!(\d+))?([?-~])|([$-])")


def decode_sixel(body: bytes) -> Image.Image:
    """Return the image in the sixel sequence `body`. Pixels that `body` does not set are transparent."""
    header = re.match(rb'[\d;]*q"1;1;(\d+);(\d+)', body)
    assert header, f"the sixel sequence has no raster attributes: {body[:40]!r}"
    image = Image.new("RGBA", (int(header[1]), int(header[2])))
    pixels, palette, x, top, colour = image.load(), {}, 0, 0, None
    assert pixels is not None
    for colour_index, *percents, repeat, bits, line_control in _SIXEL_TOKEN_PATTERN.findall(body, header.end()):
        if colour_index and percents[0]:
            palette[colour_index] = (*(round(2.55 * int(part)) for part in percents), 255)
        elif colour_index:
            colour = palette[colour_index]
        elif line_control:
            x, top = 0, top + (6 if line_control == b"-" else 0)
        else:
            assert colour, "the sixel sequence has pixel data before it selects a colour"
            rows = [top + bit for bit in range(6) if (bits[0] - ord("?")) >> bit & 1]
            left, x = x, x + int(repeat or 1)
            for pixel in product(range(left, x), rows):
                pixels[pixel] = colour
    return image


class _Screen(pyte.Screen):
    """A pyte screen that tracks each cell covered by a sixel image, until that cell is overwritten or erased."""

    def __init__(self, columns: int, rows: int) -> None:
        self.sixel: dict[tuple[int, int], Image.Image] = {}
        super().__init__(columns, rows)

    def _erase_sixel_cells(self, length: int) -> None:
        for x in range(self.cursor.x, self.cursor.x + length):
            self.sixel.pop((x, self.cursor.y), None)

    @override
    def draw(self, data: str) -> None:
        self._erase_sixel_cells(len(data))
        super().draw(data)

    @override
    def erase_characters(self, count: int | None = None) -> None:
        self._erase_sixel_cells(count or 1)
        super().erase_characters(count)

    @override
    def erase_in_display(self, how: int = 0, *args: Any, **keywords: Any) -> None:
        self.sixel.clear()
        super().erase_in_display(how, *args, **keywords)


class GraphicsTerminal(Terminal):
    """Emulated terminal with graphics support. `kind` is the key in `RESPONSES` of its answers to capability queries.

    If `delay_responses` is set, it answers queries only when `send_responses` is called.
    """

    def __init__(self, command: list[str], kind: str, delay_responses: bool = False, **options: Any) -> None:
        self._responses, self._delay_responses, self._query_offset, self._pending_responses = (
            RESPONSES[kind],
            delay_responses,
            0,
            b"",
        )
        self._cell_size = (0, 0) if kind == "liar" else CELL_SIZE
        super().__init__(command, **options)
        self.screen: _Screen = _Screen(self.screen.columns, self.screen.lines)
        self._stream = pyte.ByteStream(self.screen)
        self.images: list[Image.Image] = []
        """Every sixel image received."""
        self.kitty_images: dict[str, Image.Image] = {}
        """The stored kitty images, by image ID."""
        self._placements: list[tuple[dict[str, str], int, int]] = []
        self._partial_upload: tuple[str, str] = ("", "")

    @override
    def set_size(self, columns: int, rows: int) -> None:
        size = struct.pack("4H", rows, columns, columns * self._cell_size[0], rows * self._cell_size[1])
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, size)

    @override
    def read_output(self, timeout: float) -> int:
        count = super().read_output(timeout)
        for query in _QUERY_PATTERN.finditer(self.output, max(self._query_offset, len(self.output) - count - 8)):
            self._pending_responses, self._query_offset = (
                self._pending_responses + self._responses.get(bytes(query[0]), b""),
                query.end(),
            )
        if not self._delay_responses:
            self.send_responses()
        return count

    def send_responses(self) -> None:
        responses, self._pending_responses = self._pending_responses, b""
        if responses:
            self.send_bytes(responses)

    @override
    def _render_bytes(self, data: bytes) -> int:
        complete_data = (
            data[: match.start()]
            if (match := _INCOMPLETE_SEQUENCE_PATTERN.search(data, data.rfind(b"\x1b\\") + 1))
            else data
        )
        offset = 0
        for image_match in _IMAGE_PATTERN.finditer(complete_data):
            super()._render_bytes(complete_data[offset : image_match.start()])
            offset = image_match.end()
            if image_match["sixel"]:
                self.images.append(image := decode_sixel(image_match["sixel"]))
                self.screen.sixel |= _split_image_into_cells(image, self.screen.cursor.x, self.screen.cursor.y)
            else:
                self._handle_kitty_command(image_match["kitty"].decode())
        super()._render_bytes(complete_data[offset:])
        return len(complete_data)

    def _handle_kitty_command(self, command: str) -> None:
        header, _, payload = command.partition(";")
        keys = dict(pair.split("=") for pair in header.split(","))
        action = keys.get("a", "t")
        if action == "t":
            self._partial_upload = (
                (keys["i"], payload) if "i" in keys else (self._partial_upload[0], self._partial_upload[1] + payload)
            )
            if keys["m"] == "0":
                self.kitty_images[self._partial_upload[0]] = Image.open(
                    io.BytesIO(base64.b64decode(self._partial_upload[1]))
                ).convert("RGBA")
        elif action == "p":
            self._placements.append((keys, self.screen.cursor.x, self.screen.cursor.y))
        elif action == "d":
            # Delete all placements, all placements of one image, or one placement. WezTerm supports no other mode.
            matched_keys = {"A": "", "I": "i", "i": "ip"}[keys["d"]]
            self._placements = [
                placement
                for placement in self._placements
                if any(placement[0][key] != keys[key] for key in matched_keys)
            ]
            if keys["d"] == "I":
                del self.kitty_images[keys["i"]]

    @property
    def image_cells(self) -> dict[tuple[int, int], Image.Image]:
        """A dict that maps the (column, line) of each terminal cell covered by an image to that cell's part of the
        image.
        """
        self.update_screen()
        cells = dict(self.screen.sixel)
        for keys, column, line in self._placements:
            image = self.kitty_images[keys["i"]]
            x, y, width, height = (
                int(keys.get(key, default)) for key, default in zip("xywh", (0, 0, *image.size), strict=True)
            )
            cells |= _split_image_into_cells(image.crop((x, y, x + width, y + height)), column, line)
        return cells


def _split_image_into_cells(image: Image.Image, column: int, line: int) -> dict[tuple[int, int], Image.Image]:
    width, height = CELL_SIZE
    return {
        (column + x // width, line + y // height): image.crop((x, y, x + width, y + height))
        for x in range(0, image.width, width)
        for y in range(0, image.height, height)
    }
