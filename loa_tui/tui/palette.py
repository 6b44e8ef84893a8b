"""Themes and board palettes.

All colours except truecolour square colours are exact entries of the 256-colour palette, so that they are displayed
unchanged over SSH.
"""

from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Any

from textual.theme import Theme

from loa_tui.analysis.move_roles import MoveRole
from loa_tui.rules import WHITE, Position, Side

GOLD = "#ffd75f"
PALE = "#d0d0d0"
INK = "#080808"
CHART_BACKGROUND = "#6c6c6c"
"""A grey that contrasts with both sides' colours."""
DARK_THEME = Theme(
    name="loa",
    primary=GOLD,
    accent=GOLD,
    foreground="#e4e4e4",
    background="#1c1c1c",
    surface="#303030",
    panel="#303030",
    warning="#ffaf5f",
    error="#ff8787",
    success="#87d787",
    variables={
        "muted": "#a8a8a8",
        "faint": "#767676",
        "prose": "#c6c6c6",
        "magic": "#d787ff",
        "input-selection-background": "#585858",
    },
)
LIGHT_THEME = Theme(
    name="loa-light",
    dark=False,
    primary="#875f00",
    accent="#875f00",
    foreground="#1c1c1c",
    background="#ffffff",
    surface="#eeeeee",
    panel="#eeeeee",
    warning="#af0000",
    error="#d70000",
    success="#005f00",
    variables={
        "muted": "#585858",
        "faint": "#9e9e9e",
        "prose": "#3a3a3a",
        "magic": "#8700af",
        "input-selection-background": "#bcbcbc",
    },
)
# Of the 16 colours, only black, blue, red and magenta are legible on white in every terminal.
LIGHT_THEME_16_COLOURS = Theme(
    name="loa-light-16",
    dark=False,
    primary="#0000aa",
    accent="#0000aa",
    foreground="#000000",
    background="#ffffff",
    surface="#aaaaaa",
    panel="#aaaaaa",
    warning="#aa0000",
    error="#aa0000",
    success="#0000aa",
    variables={
        "muted": "#000000",
        "faint": "#555555",
        "prose": "#000000",
        "magic": "#aa00aa",
        "input-selection-background": "#aaaaaa",
    },
)
THEMES = (DARK_THEME, LIGHT_THEME, LIGHT_THEME_16_COLOURS)


class Surface(StrEnum):
    """The board's surface texture."""

    WOOD = auto()
    FELT = auto()
    STONE = auto()


class ResultHighlight(StrEnum):
    """The game result from the user's perspective, which selects how the pieces are highlighted when the game ends."""

    WIN = auto()
    LOSS = auto()
    DRAW = auto()


@dataclass(frozen=True)
class Palette:
    """The colours of one board. `background` and `label` are the colours of the coordinate labels around the board."""

    light: str
    dark: str
    last: str
    surface: Surface = Surface.WOOD
    discs: bool = False
    """Whether the board has flat discs on uniform squares, instead of stones on chequered squares."""
    grey: bool = False
    """Whether the palette is greyscale, so that marks cannot be distinguished by hue."""
    grid: str = "#875f5f"
    legal: str = "#87af5f"
    dot: str = "#005f00"
    frame: str = "#3a3a3a"
    background: str = "#1c1c1c"
    label: str = "#a8a8a8"
    onyx: str = INK
    marble: str = "#ffffff"
    glint: str = "#626262"
    vein: str = "#d0d0d0"
    pip: str = "#ff5f00"
    cursor: str = "#5f87d7"
    hover: str = "#afafd7"
    selected: str = "#d78700"
    premove: str = "#8787ff"
    capture: str = "#d75f5f"
    hint: str = "#5fd7d7"
    played: str = "#ffd75f"
    flip: str = "#afaf5f"
    force: str = "#af5fd7"
    counted: str = "#d7d7d7"
    groups: tuple[str, ...] = ("#5fafaf", "#d7875f", "#87af5f", "#af87d7", "#d787af", "#8787d7")
    result_highlight_colours: tuple[str, str, str] = ("#ffd700", "#d75f5f", "#87afd7")

    def get_side_colour(self, side: Side) -> str:
        return self.marble if side is WHITE else self.onyx

    def get_group_colour(self, side: Side | None, group_number: int) -> str:
        """Return the colour of the connected group of pieces `group_number` of `side`.

        White's colours start halfway through the colour list, so that the two sides' largest groups have different
        colours.
        """
        offset = len(self.groups) // 2 if side is WHITE else 0
        return self.groups[(offset + group_number) % len(self.groups)]

    def get_move_role_colour(self, role: MoveRole) -> str:
        return {MoveRole.PLAYED: self.played, MoveRole.BETTER: self.hint, MoveRole.PUNISHING: self.capture}[role]

    def get_result_highlight_colour(self, highlight: ResultHighlight) -> str:
        return self.result_highlight_colours[list(ResultHighlight).index(highlight)]


_THEMES = {
    "wood": Palette("#d7af87", "#af875f", "#d7d75f", grid="#af875f"),
    "felt": Palette("#00875f", "#005f5f", "#5faf5f", Surface.FELT, grid="#005f5f", legal="#5faf87", dot="#87d7af"),
    "slate": Palette("#87afaf", "#5f8787", "#afd787", Surface.STONE, grid="#5f8787", legal="#5faf5f"),
    "rose": Palette("#d7afaf", "#af8787", "#d7d787", grid="#af8787"),
}
_TRUECOLOUR: dict[str, dict[str, Any]] = {
    "wood": {"light": "#dcb684", "dark": "#ab7a4b", "last": "#cdc45f", "grid": "#b8945f", "frame": "#43301f"},
    "felt": {"light": "#2e8555", "dark": "#246d46", "last": "#5aa35a", "grid": "#226a42", "frame": "#33261b"},
    "slate": {"light": "#8ea3b5", "dark": "#6d8296", "grid": "#74899c", "frame": "#2e3742"},
    "rose": {"light": "#d9aca2", "dark": "#b07a72", "grid": "#b98884", "frame": "#452f32"},
}
_CLASSIC = {"loa": "wood", "reversi": "felt"}
_GREYS = Palette(
    light="#949494",
    dark="#808080",
    last="#b2b2b2",
    grey=True,
    grid="#767676",
    legal="#b2b2b2",
    dot=INK,
    pip="#808080",
    cursor="#4e4e4e",
    hover="#a8a8a8",
    selected="#4e4e4e",
    premove="#626262",
    capture="#b2b2b2",
    hint="#b2b2b2",
    played="#b2b2b2",
    flip="#b2b2b2",
    force="#b2b2b2",
    counted="#b2b2b2",
    groups=("#a8a8a8", "#6c6c6c"),
    result_highlight_colours=("#c6c6c6", "#4e4e4e", "#b2b2b2"),
)
# Rich's exact values for the 16 colours, so that each maps to the intended index.
_PALETTE_16_COLOURS = Palette(
    light="#00aaaa",
    dark="#555555",
    last="#aa5500",
    grid="#555555",
    legal="#00aa00",
    dot="#000000",
    frame="#000000",
    onyx="#000000",
    glint="#555555",
    vein="#aaaaaa",
    pip="#ff5555",
    cursor="#5555ff",
    hover="#aaaaaa",
    selected="#aa5500",
    premove="#aa00aa",
    capture="#ff5555",
    hint="#ff55ff",
    played="#aa5500",
    flip="#aa5500",
    force="#aa00aa",
    counted="#aaaaaa",
    groups=("#aa5500", "#5555ff", "#aa00aa", "#ff5555", "#aaaaaa"),
    result_highlight_colours=("#ffff55", "#ff5555", "#aaaaaa"),
)


def is_16_colour_system(colour_system: str | None) -> bool:
    return colour_system not in (None, "256", "truecolor")


def build_palette(
    board_theme: str, position: Position, colour_system: str | None, theme: Theme, pixels: bool
) -> Palette:
    """Build the palette for `board_theme` and the variant of `position`.

    `colour_system` is Rich's name for the terminal's colour system, or None for no colour. `pixels` selects the colours
    used in images instead of those used in text.
    """
    name = _CLASSIC[position.FAMILY] if board_theme == "classic" else board_theme
    truecolour_palette = replace(_THEMES[name], **_TRUECOLOUR[name])
    if is_16_colour_system(colour_system):
        base_palette = _PALETTE_16_COLOURS
    else:
        base_palette = (
            truecolour_palette if colour_system == "truecolor" else _THEMES[name] if colour_system else _GREYS
        )
    if pixels:
        # Images always use truecolour, but the border is text.
        base_palette = replace(truecolour_palette, frame=base_palette.frame)
    return replace(
        base_palette,
        discs=not position.HAS_MOVING_PIECES,
        background=str(theme.background),
        label=theme.variables["muted"],
    )
