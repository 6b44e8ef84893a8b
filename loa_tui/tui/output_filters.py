"""Output filters for terminals without Unicode or full colour support.

The filters are applied after rendering, so they affect all output, including borders, bars and player names.
"""

import unicodedata
from functools import lru_cache
from typing import override

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter

_CHARACTERS_BY_SUBSTITUTE = {
    "-": "─━—–·↔▔",
    "|": "│┃▏▕↕",
    "+": "╭╮╰╯┌┐└┘┏┓┗┛✓",
    "=": "╔╗╚╝",
    "/": "╱↗↙",
    "\\": "╲↖↘",
    "<": "←‹",
    ">": "→›▸",
    "^": "↑",
    "v": "↓",
    "x": "×",
    "*": "✦◆•★",
    "~": "±",
    '"': "“”",
    "o": "◇",
    "X": "●",
    "O": "○◉",
    ".": "…✧∘░",
    "_": "▁▂▃",
    "#": "▄▅▆▇█▀▌▐▎▊▍▋▉",
}
_ASCII_SUBSTITUTES = {fancy: plain for plain, fancies in _CHARACTERS_BY_SUBSTITUTE.items() for fancy in fancies}


@lru_cache(1024)
def _convert_character_to_ascii(character: str) -> str:
    """Return an ASCII substitute for `character` with the same cell width, so that the layout is unchanged."""
    base = _ASCII_SUBSTITUTES.get(character) or unicodedata.normalize("NFKD", character)[0]
    return (base if base.isascii() else "?") * cell_len(character)


class AsciiFilter(LineFilter):
    @override
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            segment
            if segment.text.isascii()
            else Segment("".join(map(_convert_character_to_ascii, segment.text)), segment.style)
            for segment in segments
        ]


class NoColourFilter(LineFilter):
    """Output filter that removes all colours, for terminals that do not support colour escape sequences.

    Textual's own NO_COLOR handling is not sufficient, because it converts colours to shades of grey.
    """

    @override
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return list(Segment.remove_color(segments))


class NoBoldFilter(LineFilter):
    """Filter that removes bold, for light 16-colour terminals, where bold black is displayed as grey."""

    @override
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return list(Segment.apply_style(segments, post_style=Style(bold=False)))
