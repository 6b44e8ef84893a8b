"""Insertion of images into the updates that Textual sends to the terminal."""

import asyncio

from textual.geometry import Region, Size

from loa_tui.tui.app_base import AppBase
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.board.diagram import BoardImageSpec, ImageWidget, PlotImageSpec
from loa_tui.tui.graphics.capability_detection import GraphicsMode, GraphicsProtocol
from loa_tui.tui.textual_patches.rendering import PositionedStrips, is_toast, iter_visible_widgets
lazy from loa_tui.tui.graphics.canvas import Canvas, ImageRegions, build_image_regions
lazy from loa_tui.tui.graphics.kitty import KittyCanvas
lazy from loa_tui.tui.graphics.sixel import SixelCanvas

_FULL_BOARD_DELAY_SECONDS = 0.25


class ImageOverlay:
    """Adds the visible widgets' images to each screen update, through a `Canvas`, while graphics are enabled."""

    def __init__(self, app: AppBase) -> None:
        self._app = app
        self._canvas: Canvas | None = None
        self._graphics_mode: GraphicsMode | None = None
        self._blurred = False
        self._full_board_timer: asyncio.TimerHandle | None = None
        self._window_size: Size | None = None

    def rewrite_update(self, text: PositionedStrips, whole_screen: bool) -> str | None:
        """Return the escape sequences that write the screen update `text` and its images, or None if graphics are
        disabled.

        `whole_screen` is true if `text` covers the entire screen.
        """
        clear_sequences = ""
        if (mode := self._app.graphics_mode) != self._graphics_mode:
            clear_sequences = self._reset_canvas()
            self._graphics_mode, self._canvas = mode, self._create_canvas(mode) if mode else None
        if not self._canvas:
            self._app.write_to_terminal(clear_sequences)
            return None
        update = self._canvas.render_update(text, whole_screen, self._collect_image_regions(), self._app.console)
        self._schedule_sending_full_board_image()
        return clear_sequences + update

    def _schedule_sending_full_board_image(self) -> None:
        """Schedule resending the whole board as a single image, if the terminal is an unfocused xterm.

        xterm retains only 16 images, so it cannot restore 64 square images after another window covers it. Only the
        most recent image is certain to be retained. The whole-board image is too large to send on every key press.
        """
        if self._full_board_timer:
            self._full_board_timer.cancel()
        if self._blurred and self._app.terminal.is_xterm:
            self._full_board_timer = asyncio.get_running_loop().call_later(
                _FULL_BOARD_DELAY_SECONDS, self._send_full_board_image
            )

    def _send_full_board_image(self) -> None:
        if self._canvas:
            self._app.write_to_terminal(self._canvas.draw_board_as_single_image())

    def repaint_screen(self) -> None:
        """Repaint the screen and retransmit all images."""
        self._app.write_to_terminal(self._reset_canvas())
        self._app.screen.refresh()

    def handle_focus_change(self, has_focus: bool) -> None:
        """Redraw the images if `has_focus` is true, because a hidden terminal window may have discarded them."""
        if has_focus and self._blurred and self._canvas:
            self._app.write_to_terminal(self._canvas.redraw_images())
        self._blurred = not has_focus
        self._schedule_sending_full_board_image()

    def handle_resize(self, window_size: Size) -> None:
        """Record `window_size` and retransmit all images, which a terminal may move or crop on resize."""
        if self._window_size is not None:
            self._app.write_to_terminal(self._reset_canvas() + self._app.terminal.build_resize_query())
        self._window_size = window_size

    def clear_images(self) -> None:
        if self._canvas:
            self._app.write_to_terminal(self._canvas.clear_images())

    def _reset_canvas(self) -> str:
        if not self._canvas:
            return ""
        self._app.screen.refresh()
        return self._canvas.clear_images()

    def _create_canvas(self, mode: GraphicsMode) -> Canvas:
        if mode.protocol is GraphicsProtocol.KITTY:
            return KittyCanvas(mode.cell)
        return SixelCanvas(mode.cell, self._app.terminal.sixel_colours)

    def _collect_image_regions(self) -> ImageRegions:
        """Return the image regions of all visible screens, excluding the areas under dialogs and toasts."""
        images: list[tuple[Region, Region, BoardImageSpec | PlotImageSpec]] = []
        occluders: list[Region] = []
        for screen in reversed(self._app.screen_stack):
            for widget, region, clip in iter_visible_widgets(screen):
                if isinstance(widget, ImageWidget) and (spec := widget.image_spec):
                    images.append((region.shrink(widget.image_margin), clip, spec))
                elif is_toast(widget) or widget.id == "box":
                    occluders.append(region)
            if not (isinstance(screen, BaseScreen) and screen.IS_TRANSPARENT):
                break
        return build_image_regions(images, occluders)
