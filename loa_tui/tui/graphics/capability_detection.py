"""Detection of the terminal's graphics protocols, cell size and background brightness."""

import os
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from enum import StrEnum, auto
from typing import NamedTuple
lazy import fcntl
lazy import termios

from textual.geometry import Size

from loa_tui.tui import terminal_queries


class CellSize(NamedTuple):
    """The size of a terminal character cell in pixels. A browser-based terminal may have fractional sizes."""

    width: float
    height: float


# Cell sizes outside this range, whether from the terminal or an SSH client, are ignored.
MIN_CELL_SIZE = Size(4, 8)
MAX_CELL_SIZE = Size(32, 64)
# Used if the user forces images and the terminal reports no cell size.
_DEFAULT_CELL_SIZE = CellSize(10, 20)
_DEFAULT_SIXEL_COLOURS = 256
_MIN_SIXEL_COLOURS = 16
_SIXEL_ATTRIBUTE = "4"
# xterm.js reports no name, and is identified by its device attributes.
_XTERM_JS_ATTRIBUTES = "62;4;9;22"
_MULTIPLEXERS = ("tmux", "screen", "zellij")
_MULTIPLEXER_VARIABLES = ("TMUX", "STY", "ZELLIJ")
# These terminals would echo some of the queries, and support no images.
_SIMPLE_TERMINALS = ("linux", "vt1", "vt2", "ansi", "cons")
_RGB = re.compile(r"rgba?:([\da-f]{2})[\da-f]*/([\da-f]{2})[\da-f]*/([\da-f]{2})", re.IGNORECASE)


class GraphicsProtocol(StrEnum):
    """A protocol for transmitting images to a terminal."""

    SIXEL = auto()
    KITTY = auto()


class GraphicsMode(NamedTuple):
    """The graphics protocol and the character cell size that are used to send images to the terminal."""

    protocol: GraphicsProtocol
    cell: CellSize


class TerminalCapabilities:
    """The terminal capabilities detected so far from query responses. `apply_response` runs in the input thread."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._term = environment.get("TERM", "")
        self._multiplexed = self._term.startswith(_MULTIPLEXERS) or any(map(environment.get, _MULTIPLEXER_VARIABLES))
        self.is_light = False
        """Whether the terminal's default background is light."""
        self.sixel_colours = _DEFAULT_SIXEL_COLOURS
        self.is_xterm = False
        self._rounds_cells = False
        self._reported_area_size: Size | None = None
        self._protocols: set[GraphicsProtocol] = set()
        self._is_detection_complete = False
        self._reported_cell_size: Size | None = None

    def build_queries(self) -> str:
        """Return the escape sequences that query the terminal's capabilities at startup. Responses may arrive at any
        later time.
        """
        # On Windows, Textual uses another input reader, which would parse the responses as keys.
        if self._term.startswith(_SIMPLE_TERMINALS) or os.name != "posix":
            return ""
        # A multiplexer would interpret the kitty query as a window title.
        return (
            terminal_queries.CAPABILITIES_QUERY
            + ("" if self._multiplexed else terminal_queries.KITTY_QUERY)
            + terminal_queries.ATTRIBUTES_QUERY
        )

    def build_resize_query(self) -> str:
        """Return the escape sequence that queries the cell size, if the terminal supports that query.

        The query is sent after each resize, because a change of font size also causes a resize.
        """
        return terminal_queries.CELL_SIZE_QUERY if self._reported_cell_size else ""

    def apply_response(self, response: re.Match[str]) -> bool:
        """Update the capabilities from `response`, and return whether the screen needs repainting."""
        if response["cell_width"]:
            previous_size, self._reported_cell_size = (
                self._reported_cell_size,
                Size(int(response["cell_width"]), int(response["cell_height"])),
            )
            return self._is_detection_complete and previous_size != self._reported_cell_size
        if response["area_width"]:
            self._reported_area_size = Size(int(response["area_width"]), int(response["area_height"]))
            return self._is_detection_complete and self._rounds_cells
        if self._is_detection_complete:
            return False
        if response["kitty"] == "i=31;OK":
            self._protocols.add(GraphicsProtocol.KITTY)
        elif response["name"]:
            self._multiplexed |= response["name"].lower().startswith(_MULTIPLEXERS)
            self.is_xterm = response["name"].startswith("XTerm(")
        elif colours := re.fullmatch(r"0;(\d+)", response["colours"] or ""):
            self.sixel_colours = int(colours[1])
        elif rgb := _RGB.match(response["background"] or ""):
            self.is_light = sum(int(channel, 16) for channel in rgb.groups()) > 3 * 128
        elif response["attributes"] is not None:
            # The first parameter is the terminal model, not an attribute.
            if _SIXEL_ATTRIBUTE in response["attributes"].split(";")[1:] and self.sixel_colours >= _MIN_SIXEL_COLOURS:
                self._protocols.add(GraphicsProtocol.SIXEL)
            self._rounds_cells = response["attributes"] == _XTERM_JS_ATTRIBUTES
            self._is_detection_complete = True
        return self._is_detection_complete and bool(self._protocols or self.is_light)

    def select_graphics_mode(self, setting: str, window_size: Size) -> GraphicsMode | None:
        """Return the protocol and cell size with which to send images, or None if the board must be drawn as text.

        `setting` is the value of the user's `pictures` setting, and `window_size` is in terminal cells.
        """
        if setting in tuple(GraphicsProtocol):
            return GraphicsMode(GraphicsProtocol(setting), self._find_cell_size(window_size) or _DEFAULT_CELL_SIZE)
        # A multiplexer reports its own capabilities, not those of the outer terminal.
        if (
            setting == "off"
            or self._multiplexed
            or not (self._is_detection_complete and self._protocols and (cell := self._find_cell_size(window_size)))
        ):
            return None
        # Most terminals that support both protocols have supported sixel for longer.
        return GraphicsMode(
            GraphicsProtocol.SIXEL if GraphicsProtocol.SIXEL in self._protocols else GraphicsProtocol.KITTY, cell
        )

    def _find_cell_size(self, window_size: Size) -> CellSize | None:
        """Return the cell size in pixels for a window of `window_size` cells, or None if it is unknown.

        The terminal's query response takes priority over the TTY's pixel size, which may include a window border.
        """
        cell = next(filter(_is_valid_cell_size, (self._reported_cell_size, _read_tty_cell_size())), None)
        if cell and self._rounds_cells and self._reported_area_size and window_size.area:
            return CellSize(*map(_estimate_cell_length, cell, self._reported_area_size, window_size, strict=False))
        return CellSize(*cell) if cell else None


def _estimate_cell_length(reported_length: int, total_pixels: int, cell_count: int) -> float:
    """Estimate the fractional width or height of a terminal cell in pixels.

    `reported_length` is the rounded cell length that the terminal reports. The window is `total_pixels` pixels and
    `cell_count` cells long in the same direction. Return `(total_pixels - 0.5) / cell_count`, unless `reported_length`
    is exact or differs from this estimate by a pixel or more. In those cases, return `reported_length`.
    """
    min_length = (total_pixels - 0.5) / cell_count
    # Immediately after a resize, `total_pixels` still refers to the old window.
    return (
        min_length
        if total_pixels != reported_length * cell_count and abs(min_length - reported_length) < 1
        else reported_length
    )


def _is_valid_cell_size(cell: Size | None) -> bool:
    return cell is not None and all(map(int.__le__, (*MIN_CELL_SIZE, *cell), (*cell, *MAX_CELL_SIZE), strict=False))


def _read_tty_cell_size() -> Size | None:
    with suppress(ImportError, OSError, ZeroDivisionError):
        rows, columns, width, height = struct.unpack("4H", fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8)))
        return Size(width // columns, height // rows)
    return None
