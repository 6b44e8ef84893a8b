"""Widgets that display a board diagram and a description beside a list, a table or scrollable text."""

from typing import override

from textual.containers import VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from loa_tui.analysis.move_roles import MentionedMoves
from loa_tui.rules import Position
from loa_tui.rules.variants import LOA
from loa_tui.tui import layout
from loa_tui.tui.app_base import get_app
from loa_tui.tui.board.diagram import Diagram, compute_diagram_size
from loa_tui.tui.text import Label
from loa_tui.tui.widgets.body import Body
lazy from loa_tui.tui.keys import Action, KeyBinding, add_vi_key_aliases
lazy from loa_tui.tui.widgets.body import ActionRequested


class PreviewLayout(Body):
    """Layout of a main widget and a preview, which consists of a board diagram and a description.

    The preview is next to the main widget, or below the main widget in a tall, narrow window. Small windows hide the
    preview.
    """

    max_cell_height = 3
    """The maximum height of a diagram square, in lines."""

    def __init__(self, main: Widget, max_width: int = layout.MAX_MENU_WIDTH) -> None:
        self._diagram, self._description_label = Diagram(), Label(id="description")
        self._aside = Widget(self._diagram, self._description_label, id="aside")
        super().__init__(main, self._aside)
        main.add_class("main")
        self._max_width, self._cell_height = max_width, 1
        self.main_size = Size()
        """The approximate size of the main widget, available before layout."""
        self._preview_state: tuple[Position, MentionedMoves] = LOA.create_position(), ()

    @property
    def diagram_height(self) -> int:
        """The diagram's height in rows."""
        renderer = get_app(self).get_renderer(self._preview_state[0], self._cell_height)
        return compute_diagram_size(self._cell_height, renderer.PIXELS).height

    @override
    def fit_to_window(self, window_size: Size) -> layout.Layout:
        menu_layout = layout.compute_menu_layout(window_size, self._max_width, self.max_cell_height)
        self._cell_height = menu_layout.cell_height
        stacked = layout.STACKED in menu_layout.css_classes
        self._aside.styles.width = "100%" if stacked else compute_diagram_size(menu_layout.cell_height).width
        self.main_size = layout.compute_list_size(window_size, menu_layout)
        self.refresh_appearance()
        return menu_layout

    @override
    def refresh_appearance(self) -> None:
        position, annotated_moves = self._preview_state
        self._diagram.set_position(position, get_app(self).get_renderer(position, self._cell_height), annotated_moves)

    def set_preview(self, position: Position | None, description: str, annotated_moves: MentionedMoves = ()) -> None:
        """Display a diagram of `position` with `annotated_moves` drawn on it, and the text `description`.

        If `position` is None, the Lines of Action start position is displayed.
        """
        self._preview_state = position or LOA.create_position(), annotated_moves
        self._description_label.set_content(Content(description))
        self.refresh_appearance()


MARGINS = 3
"""The total width of the horizontal padding and the scrollbar."""


class TextView(PreviewLayout):
    """Scrollable column of text.

    If `wide` is true, the view is sized by `compute_menu_layout` instead of `compute_text_layout`. If `preview` is
    true, a board diagram is shown too.
    """

    def __init__(self, wide: bool = False, preview: bool = False) -> None:
        self._text = Label(id="text")
        self._scroller = VerticalScroll(self._text)
        super().__init__(self._scroller)
        self._wide = wide
        self.resize_callback: Action | None = None
        """Callback for when `text_width` is first known, and whenever it changes."""
        if not preview:
            self._aside.display = False

    @override
    def fit_to_window(self, window_size: Size) -> layout.Layout:
        return super().fit_to_window(window_size) if self._wide else layout.compute_text_layout()

    @property
    def text_width(self) -> int:
        """The width available to a line of text, excluding the scrollbar."""
        return max(self._scroller.size.width - MARGINS, 1)

    def on_resize(self) -> None:
        if self.resize_callback:
            self.post_message(ActionRequested(self.resize_callback))

    def on_mount(self) -> None:
        self._scroller.focus()

    def set_content(self, content: Content) -> None:
        self._text.set_content(content, layout=True)

    @override
    def get_bindings(self) -> list[KeyBinding]:
        scroller = self._scroller
        scroll_actions = add_vi_key_aliases({"down": scroller.scroll_down, "up": scroller.scroll_up})
        return [KeyBinding(scroll_actions | {"space": scroller.scroll_page_down}, "scroll", "scroll", name="↑↓")]
