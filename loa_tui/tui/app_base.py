"""The app interface that screens depend on. The implementation in `app.py` imports the screens."""

import os
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import cast

from textual.dom import DOMNode
from textual.theme import Theme

from loa_tui.rules import Game, Position, Variant
from loa_tui.session.user_session import UserSession
from loa_tui.tui import palette
from loa_tui.tui.board.renderer import Renderer
from loa_tui.tui.board.text_renderers import AsciiRenderer, DottedAsciiRenderer, GlyphRenderer, PixelRenderer
from loa_tui.tui.graphics.capability_detection import GraphicsMode, TerminalCapabilities
from loa_tui.tui.keys import KeyBinding
from loa_tui.tui.terminal_queries import is_vt100_family_terminal
from loa_tui.tui.textual_patches.rendering import CachedStyleApp, RewritingApp
lazy from loa_tui.presenters.game import GameController


class AppBase(RewritingApp, CachedStyleApp):
    """Base class of the app: the user session, board rendering options and screen navigation."""

    def __init__(self, user: UserSession, only_ascii: bool, pictures: str | None) -> None:
        # By convention an empty NO_COLOR is ignored, but Textual treats any value as set.
        if not os.environ.get("NO_COLOR"):
            os.environ.pop("NO_COLOR", None)
        super().__init__()
        self.user = user
        self.terminal = TerminalCapabilities(os.environ)
        self.colourless = self.no_color and is_vt100_family_terminal(os.environ.get("TERM", ""))
        """Whether the terminal supports no colour codes, not even the shades of grey used when NO_COLOR is set."""
        self._forced_ascii = only_ascii
        self._pictures_override = pictures

    @property
    def graphics_mode(self) -> GraphicsMode | None:
        """The mode for drawing boards as images, or None if they are drawn as text."""
        if self.only_ascii or self.no_color or self.is_headless:
            return None
        mode = self.terminal.select_graphics_mode(self._pictures_override or self.user.settings.pictures, self.size)
        return mode if mode and _has_pillow() else None

    @property
    def preferred_theme(self) -> Theme:
        appearance = self.user.settings.appearance
        is_light = self.terminal.is_light if appearance == "auto" else appearance == "light"
        if is_light and palette.is_16_colour_system(self.colour_system):
            return palette.LIGHT_THEME_16_COLOURS
        return palette.LIGHT_THEME if is_light else palette.DARK_THEME

    @property
    def only_ascii(self) -> bool:
        return self._forced_ascii or self.user.settings.ascii

    @property
    def colour_system(self) -> str | None:
        """Rich's name for the terminal's colour system, or None for no colour."""
        return None if self.no_color else self.console.color_system

    def get_renderer(self, position: Position, cell_height: int = 1) -> Renderer:
        """Return the renderer for the variant of `position`, for board squares `cell_height` text rows high."""
        pixels = self.graphics_mode is not None
        board_palette = palette.build_palette(
            self.user.settings.theme, position, self.colour_system, self.preferred_theme, pixels
        )
        renderer_class = AsciiRenderer if self.only_ascii else PixelRenderer if pixels else GlyphRenderer
        if self.colourless:
            renderer_class = DottedAsciiRenderer
        return _get_cached_renderer(renderer_class, board_palette, cell_height)

    def refresh_appearance(self) -> None:
        """Repaint all screens after a change to the settings or the detected terminal capabilities."""
        raise NotImplementedError

    def release_buffered_keys(self) -> None:
        """Stop buffering key events, and dispatch the buffered events.

        Buffering starts when a screen's `should_buffer_keys_after` method returns True.
        """
        raise NotImplementedError

    def open_game(self, controller: GameController) -> None:
        """Close every screen above the home screen or the lobby, and push the game screen for `controller`."""
        raise NotImplementedError

    def open_deferred_game(self) -> None:
        """Open the game screen that was deferred because a dialog was open, if there is one.

        This applies to a game against another user, which can start at any time.
        """
        raise NotImplementedError

    def open_review(self, game: Game) -> None:
        """Push the review screen for `game`."""
        raise NotImplementedError

    def close_screen(self) -> None:
        """Close the top screen and return to the previous screen."""
        raise NotImplementedError

    def show_help(self, variant: Variant | None, bindings: Sequence[KeyBinding], message: str) -> None:
        """Push the help screen, which shows `message`, `bindings` and each variant's rules, starting with `variant`."""
        raise NotImplementedError


@cache
def _has_pillow() -> bool:
    """Return whether Pillow is installed. Without Pillow, which has no wheel for some platforms, boards are drawn as
    text.
    """
    return find_spec("PIL") is not None


@lru_cache(8)
def _get_cached_renderer(renderer_class: type[Renderer], board_palette: palette.Palette, cell_height: int) -> Renderer:
    """Return the shared `renderer_class` instance for `board_palette` and `cell_height`.

    Reusing the instance preserves its render cache, and avoids repainting unchanged cells.
    """
    return renderer_class(board_palette, cell_height)


def get_app(node: DOMNode) -> AppBase:
    """Return the app that contains `node`."""
    return cast(AppBase, node.app)
