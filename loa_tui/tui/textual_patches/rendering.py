"""Rendering optimizations for Textual, and a hook for rewriting its output.

Parsed styles are cached per process, so forked user processes share them.
"""

import asyncio
from collections.abc import Iterable, Iterator
from typing import Any, cast, override

from rich.console import Console, RenderableType
from textual import events, on
from textual._compositor import ChopsUpdate, CompositorUpdate, LayoutUpdate
from textual.app import App
from textual.color import Color
from textual.css.model import RuleSet
from textual.css.stylesheet import Stylesheet
from textual.css.tokenize import tokenize_values
from textual.css.tokenizer import Token
from textual.geometry import Region, Size
from textual.reactive import Reactive, reactive
from textual.screen import Screen
from textual.strip import Strip
from textual.theme import Theme
from textual.widget import Widget
from textual.widgets._toast import Toast

_NO_BACKGROUND = Color(0, 0, 0)


type PositionedStrips = Iterable[tuple[int, int, Strip]]
"""Text strips as (x, y, strip)."""


class _RawUpdate(CompositorUpdate):
    def __init__(self, sequences: str) -> None:
        self._sequences = sequences

    @override
    def render_segments(self, console: Console) -> str:
        return self._sequences


class _DirectPaintUpdate(CompositorUpdate):
    """A screen update built without the compositor."""

    def __init__(self, text: PositionedStrips) -> None:
        self.text = text

    @override
    def render_segments(self, console: Console) -> str:
        return "".join(f"\x1b[{y + 1};{x + 1}H{strip.render(console)}" for x, y, strip in self.text)


_Update = LayoutUpdate | ChopsUpdate | _DirectPaintUpdate


def _iter_update_strips(update: _Update) -> PositionedStrips:
    if isinstance(update, _DirectPaintUpdate):
        yield from update.text
        return
    if isinstance(update, LayoutUpdate):
        for y, strips in enumerate(update.strips, update.region.y):
            yield update.region.x, y, Strip.join(strips)
        return
    for y, left, right in update.spans:
        for end, (x, strip) in zip(update.chop_ends[y], update.chops[y].items(), strict=False):
            if strip is not None and x < right and end > left:
                yield x, y, strip.crop(0, min(end, right) - x)


class RewritingApp(App[None]):
    """App that can write directly to the terminal, and rewrite each screen update before it is sent."""

    def rewrite_update(self, text: PositionedStrips, whole_screen: bool) -> str | None:
        """Return the escape sequences to send instead of the screen update `text`, or None to send `text` unchanged.

        `whole_screen` is true if `text` covers the entire screen.
        """
        return None

    def write_to_terminal(self, sequences: str) -> None:
        if sequences and self._driver and not self.is_headless:
            self._driver.write(sequences)
            self._driver.flush()

    @override
    def _display(self, screen: Screen[Any], renderable: RenderableType | None) -> None:
        # During a batch, Textual drops the update.
        if isinstance(renderable, _Update) and not self._batch_count and self.is_running:
            sequences = self.rewrite_update(_iter_update_strips(renderable), isinstance(renderable, LayoutUpdate))
            if sequences is not None:
                renderable = cast(RenderableType, _RawUpdate(sequences))
        super()._display(screen, renderable)


def iter_visible_widgets(screen: Screen[Any]) -> Iterator[tuple[Widget, Region, Region]]:
    """Return an iterator of (widget, region, clipping region) tuples for the visible widgets of `screen`.

    This function is much faster than reading `Widget.region` on each widget.
    """
    return ((widget, region, clip) for widget, (region, clip) in screen._compositor.visible_widgets.items())


def is_toast(widget: Widget) -> bool:
    return isinstance(widget, Toast)


class DirectPaintScreen(Screen[None]):
    """Screen on which a focus change repaints only the two affected widgets."""

    # By default a focus change repaints the whole screen, and every cursor move is a focus change.
    focused: Reactive[Widget | None] = reactive(None, repaint=False, init=False)

    def __init__(self) -> None:
        super().__init__()
        self._paint_queue: dict[DirectPaintWidget, None] = {}

    @override
    def set_focus(self, widget: Widget | None, scroll_visible: bool = True, from_app_focus: bool = False) -> None:
        """Focus `widget`.

        When the focus moves between two `UnstyledWidget` instances, such as board cells, skip Textual's focus messages,
        which nothing handles. Otherwise pass `scroll_visible` and `from_app_focus` to Textual.
        """
        if isinstance(widget, UnstyledWidget) and isinstance(self.focused, UnstyledWidget):
            self.focused.set_reactive(Widget.has_focus, False)
            widget.set_reactive(Widget.has_focus, True)
            self.focused = widget
        else:
            super().set_focus(widget, scroll_visible, from_app_focus)

    @override
    def _compositor_refresh(self) -> None:
        """Refresh the screen, unless `App.batch_update` is active.

        During a batch update, Textual would discard the frame but still record that frame as sent.
        """
        if not self.app._batch_count:
            super()._compositor_refresh()

    def schedule_paint(self, widget: DirectPaintWidget) -> None:
        """Paint `widget` on the next iteration of the event loop."""
        if not self._paint_queue:
            asyncio.get_running_loop().call_soon(self._flush_paint_queue)
        self._paint_queue[widget] = None

    def _flush_paint_queue(self) -> None:
        widgets, self._paint_queue = [widget for widget in self._paint_queue if widget.is_attached], {}
        if self._can_paint_directly():
            self.app._display(self, cast(RenderableType, _DirectPaintUpdate(list(self._render_widget_strips(widgets)))))
        elif self.is_attached:
            for widget in widgets:
                widget.refresh()

    def _can_paint_directly(self) -> bool:
        """Return whether no other screen overlaps this screen, and the compositor's layout is up to date."""
        if not self.is_attached or self._layout_required:
            return False
        return self.app.screen_stack[-1:] == [self] and not (self.app._notifications or self.app._batch_count)

    def _render_widget_strips(self, widgets: Iterable[DirectPaintWidget]) -> PositionedStrips:
        for widget in widgets:
            region, clip = self._compositor.visible_widgets.get(widget, (Region(), Region()))
            if (visible_region := region.intersection(clip)).area:
                for y, line in enumerate(
                    widget.render_lines(visible_region.translate(-region.offset)), visible_region.y
                ):
                    yield visible_region.x, y, line

    @property
    @override
    def is_current(self) -> bool:
        """Whether the screen is visible.

        Textual's implementation is also true for a screen hidden by an opaque screen, which causes needless repaints.
        """
        return super().is_current and (self.app.screen is self or self.app.screen.styles.background.a < 1)

    @on(events.ScreenResume)
    def skip_style_refresh(self, event: events.ScreenResume) -> None:
        """Prevent the `ScreenResume` message `event` from restyling every widget.

        Restyling is necessary only if a registered theme has been modified, which this app never does.
        """
        event.refresh_styles = False


class BlankContainer(Widget):
    """Container whose own rendering is skipped, because its children cover it completely."""

    BLANK = True

    @override
    def render_lines(self, crop: Region) -> list[Strip]:
        """Render `crop` and apply the line filters, which Textual skips for blank widgets."""
        return _apply_line_filters(self, super().render_lines(crop))


class DirectPaintWidget(Widget):
    """Widget that repaints without Textual's compositor. Its size must be constant, and only toast notifications may
    overlap it.
    """

    def request_repaint(self) -> None:
        """Schedule a repaint that bypasses Textual's compositor, because `refresh` costs more than rendering this
        widget.
        """
        if self.is_mounted and self.is_attached:
            self._invalidate_line_cache()
            cast(DirectPaintScreen, self.screen).schedule_paint(self)

    def _invalidate_line_cache(self) -> None:
        self._layout_cache.clear()
        self._set_dirty()


class UnstyledWidget(DirectPaintWidget):
    """Widget without borders or padding, which draws its own focus indicator."""

    @override
    def _size_updated(self, size: Size, virtual_size: Size, container_size: Size, layout: bool = True) -> bool:
        """Record the widget's new `size`, `virtual_size` and `container_size`.

        `layout` is ignored, to avoid the second screen layout that Textual would request.
        """
        return super()._size_updated(size, virtual_size, container_size, layout=False)

    @override
    def _invalidate_line_cache(self) -> None:
        """Do nothing, because this widget caches no lines."""

    @override
    def watch_has_focus(self, _has_focus: bool) -> None:
        """Do nothing when the focus changes. Textual's default watcher would reapply every stylesheet rule."""

    @override
    def render_lines(self, crop: Region) -> list[Strip]:
        """Render `crop`, skipping Textual's processing of borders, padding, tints and links."""
        lines = [self.render_line(y) for y in crop.line_range]
        if crop.x or any(line.cell_length != crop.width for line in lines):
            lines = [line.crop_extend(crop.x, crop.right, None) for line in lines]
        return _apply_line_filters(self, lines)


def _apply_line_filters(widget: Widget, lines: list[Strip]) -> list[Strip]:
    for line_filter in widget.get_line_filters():
        lines = [line.apply_filter(line_filter, _NO_BACKGROUND) for line in lines]
    return lines


_variables: dict[str, dict[str, str]] = {}
_tokens: dict[frozenset[tuple[str, str]], dict[str, list[Token]]] = {}
_rules: dict[tuple[object, ...], list[RuleSet]] = {}
_sheets: dict[tuple[object, ...], tuple[list[RuleSet], dict[str, list[RuleSet]]]] = {}


class _SharedStylesheet(Stylesheet):
    """Stylesheet with a process-wide parse cache.

    Textual's own cache is per app, and is cleared on each theme change.
    """

    def __init__(self, *, variables: dict[str, str]) -> None:
        super().__init__()
        self.set_variables(variables)

    @override
    def set_variables(self, variables: dict[str, str]) -> None:
        super().set_variables(variables)
        self._theme = frozenset(variables.items())

    @property
    @override
    def _variable_tokens(self) -> dict[str, list[Token]]:
        if self._theme not in _tokens:
            _tokens[self._theme] = tokenize_values(self._variables)
        return _tokens[self._theme]

    @override
    def parse(self) -> None:
        key = (self._theme, *self.source.items())
        if key not in _sheets:
            super().parse()
            _sheets[key] = self._rules, self.rules_map
        self._rules, self._rules_map = _sheets[key]
        self._require_parse = False

    @override
    def _parse_rules(self, css: str, *args: Any, **options: Any) -> list[RuleSet]:
        key = (self._theme, css, *args, *options.items())
        if key not in _rules:
            _rules[key] = super()._parse_rules(css, *args, **options)
        return _rules[key]


class CachedStyleApp(App[None]):
    """App that caches the CSS variables of each theme. Registered themes must therefore never be modified."""

    @override
    def get_css_variables(self) -> dict[str, str]:
        if self.theme not in _variables:
            _variables[self.theme] = super().get_css_variables()
        self.theme_variables = _variables[self.theme]
        return self.theme_variables

    def set_initial_theme(self, theme: Theme) -> None:
        """Set the app's theme to `theme` before the first frame is rendered.

        Assigning to `App.theme` instead would parse and apply the stylesheet twice.
        """
        self.set_reactive(App.theme, theme.name)
        self.stylesheet = _SharedStylesheet(variables=self.get_css_variables())
