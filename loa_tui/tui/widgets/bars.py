"""The title bar, the key bar and the clickable key list.

The key bar replaces Textual's `Footer`, which rebuilds itself on every cursor move.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, override

from textual.content import Content
from textual.events import Click
from textual.reactive import reactive
from textual.widget import Widget

from loa_tui.tui.keys import KeyBinding
from loa_tui.tui.layout import AT_BOARD
from loa_tui.tui.text import Label, format_heading, style_text
from loa_tui.tui.textual_patches.rendering import DirectPaintWidget
from loa_tui.tui.widgets.body import ActionRequested
lazy from loa_tui.tui.text import fit_text_to_width, join_lines

_GAP = "  "


class _KeyBarEntry(NamedTuple):
    display_name: str
    label: str
    key: str
    always_visible: bool

    @property
    def width(self) -> int:
        return len(f"{self.display_name} {self.label}{_GAP}")


class KeyBar(DirectPaintWidget):
    """Footer that lists the enabled key bindings that have a label. Clicking an entry simulates a press of its key."""

    _entries: tuple[_KeyBarEntry, ...] = ()

    def set_bindings(self, bindings: Iterable[KeyBinding]) -> None:
        enabled_bindings = (binding for binding in bindings if binding.label and binding.enabled)
        entries = tuple(
            _KeyBarEntry(binding.display_name, binding.label, next(iter(binding.actions)), binding.always_visible)
            for binding in enabled_bindings
        )
        if entries != self._entries:
            self._entries = entries
            self.request_repaint()

    def _list_visible_entries(self) -> list[_KeyBarEntry]:
        """Return the entries that fit in the bar's width.

        Entries are dropped from the end of the list, except those whose `always_visible` flag is set.
        """
        entries = list(self._entries)
        optional_entries = [entry for entry in entries if not entry.always_visible]
        while optional_entries and sum(entry.width for entry in entries) - len(_GAP) > self.size.width:
            entries.remove(optional_entries.pop())
        return entries

    @override
    def render(self) -> Content:
        return Content(_GAP).join(
            Content.assemble(format_heading(entry.display_name), " ", entry.label)
            for entry in self._list_visible_entries()
        )

    def on_click(self, event: Click) -> None:
        right = self.gutter.left
        for entry in self._list_visible_entries():
            right += entry.width
            if event.x < right - 1:
                self.app.simulate_key(entry.key)
                return


class KeyList(Widget):
    _rows: reactive[Sequence[tuple[str, str, str]]] = reactive(())

    def set_bindings(self, bindings: Sequence[KeyBinding]) -> None:
        self._rows = [
            (binding.display_name, binding.help, next(iter(binding.actions)))
            for binding in bindings
            if binding.enabled and binding.help
        ]

    @override
    def render(self) -> Content:
        return join_lines(
            *(
                fit_text_to_width(Content.assemble(format_heading(display_name), " ", help), self.size.width)
                for display_name, help, _ in self._rows
            )
        )

    def on_click(self, event: Click) -> None:
        if event.y < len(self._rows):
            self.app.simulate_key(self._rows[event.y][2])


def render_tabs(names: Sequence[str], selected_name: str) -> Content:
    """Render the tab titles `names` in one row, with `selected_name` highlighted."""
    return Content().join(
        style_text(f" {name} ", "bold reverse $accent" if name == selected_name else "$muted") for name in names
    )


class TitleBar(Label):
    """The top row of a screen, which shows either a title or a row of tabs, followed by a short note.

    If the tabs do not fit in the bar's width, only the title is shown.
    """

    def __init__(self, open_tab: Callable[[str], object]) -> None:
        super().__init__(id="title")
        self._open_tab = open_tab
        self._title = self._note = ""
        self._tabs: Sequence[str] = ()

    def set_title(self, title: str, note: str, tabs: Sequence[str]) -> None:
        self._title, self._note, self._tabs = title, f"  {note}" if note else "", tabs
        name = render_tabs(tabs, title) if self._shows_tabs else format_heading(title)
        line = Content.assemble(name, self._note)
        # Above a board the title has one line, so trailing parts that do not fit are dropped.
        ends = [part.start() for part in re.finditer(", | · ", line.plain)]
        while ends and self.size.width and line.cell_length > self.size.width and self.screen.has_class(AT_BOARD):
            line = line[: ends.pop()]
        self.set_content(line, layout=True)

    @property
    def _shows_tabs(self) -> bool:
        return bool(self._tabs) and len(render_tabs(self._tabs, "")) + len(self._note) <= self.size.width

    def on_resize(self) -> None:
        self.set_title(self._title, self._note.strip(), self._tabs)

    def on_click(self, event: Click) -> None:
        right = self.gutter.left
        for name in self._tabs if self._shows_tabs else ():
            right += len(f" {name} ")
            if event.x < right:
                self.post_message(ActionRequested(partial(self._open_tab, name)))
                return
