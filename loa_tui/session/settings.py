"""A player's settings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from loa_tui.rules.history import Numbering
from loa_tui.rules.levels import ALL_LEVELS, AUTO
from loa_tui.rules.placement import EXPERIENCES

CHOICES: dict[str, tuple[Any, ...]] = {
    "theme": ("classic", "wood", "felt", "slate", "rose"),
    "piece_size": ("fit", "small", "medium", "large"),
    "animation": (True, False),
    "ascii": (False, True),
    "expert_seconds": (1, 2, 5, 10, 30),
    "warn": (False, True),
    "level": ALL_LEVELS,
    "pictures": ("auto", "off", "sixel", "kitty"),
    "appearance": ("auto", "dark", "light"),
    "marks": (True, False),
    "auto_level": (True, False),
    "bell": (True, False),
    "phrases": (True, False),
    "book": (True, False),
    "numbers": tuple(numbering.value for numbering in Numbering),
    "experience": EXPERIENCES,
}
"""The valid values of each setting."""
SERVER_ONLY_SETTINGS = ("bell", "phrases")
"""The settings that have no effect in a local session."""


@dataclass(frozen=True)
class Settings:
    """A player's preferences. The field names are the stored JSON keys. `piece_size` is the maximum piece size."""

    theme: str = "classic"
    piece_size: str = "fit"
    animation: bool = True
    ascii: bool = False
    expert_seconds: int = 2
    warn: bool = False
    """Whether to warn when the opponent threatens to connect."""
    level: str = "medium"
    """The engine difficulty level that the player last chose."""
    pictures: str = "auto"
    """The terminal graphics protocol for drawing boards: "auto", "off", "sixel" or "kitty"."""
    appearance: str = "auto"
    """The terminal's background: "auto", "dark" or "light"."""
    marks: bool = True
    """Whether the board marks the legal moves."""
    auto_level: bool = True
    """Whether the engine difficulty level is chosen from the player's rating, instead of from `level`."""
    bell: bool = True
    """On a server, whether the terminal rings when it is the player's move or a challenge arrives."""
    phrases: bool = True
    """On a server, whether other players' predefined chat phrases are shown."""
    book: bool = True
    """Whether the Expert difficulty level plays from the opening book."""
    numbers: str = Numbering.PAIRS.value
    """The `Numbering` value for Reversi moves in plain mode and CLI output. The TUI and the web page number every ply.
    """
    experience: str | None = None
    """The player's stated experience, which selects the starting rating in each variant that has no rated game."""

    @property
    def numbering(self) -> Numbering:
        """The `numbers` setting, converted to the `Numbering` enum."""
        return Numbering(self.numbers)

    @property
    def opponent_level(self) -> str:
        """The default engine difficulty level for new games, or `AUTO` to select the level from the player's rating."""
        return AUTO if self.auto_level else self.level

    def copy_with_changes(self, changes: Mapping[str, Any]) -> Settings:
        """Return a copy of the settings with `changes`, a mapping from field name to value, applied.

        Unknown field names and invalid values are ignored, because a later release may have stored them.
        """
        valid_changes = {name: value for name, value in changes.items() if value in CHOICES.get(name, ())}
        if "level" in valid_changes:
            valid_changes.setdefault("auto_level", False)
        return replace(self, **valid_changes)
