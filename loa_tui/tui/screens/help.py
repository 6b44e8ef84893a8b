"""Help screen with key bindings and rules."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import override

from textual.content import Content
from textual.events import Click
from textual.style import Style

from loa_tui import lessons
from loa_tui.rules import Variant
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.keys import KeyBinding
from loa_tui.tui.layout import MAX_TEXT_WIDTH
from loa_tui.tui.text import fit_text_to_width, format_heading, join_lines, join_paragraphs, style_text, wrap_text
from loa_tui.tui.widgets.preview import MARGINS, TextView

_GAP = 2
_MIN_COLUMN_WIDTH = 34


class HelpScreen(BaseScreen):
    """Screen that lists the key bindings of the previous screen and the game rules.

    If the previous screen's status message was truncated, the full message is shown first.
    """

    IS_AUXILIARY = True

    def __init__(self, variant: Variant | None, keys: Sequence[KeyBinding], message: str) -> None:
        super().__init__()
        self.body = self._text_view = TextView()
        self.variant, self._full_message = variant, message
        self._listed_bindings = sorted(
            (key for key in keys if key.help and key.show_in_help), key=lambda key: key.is_post_game
        )

    @override
    def get_exit_bindings(self) -> list[KeyBinding]:
        back, _, quit_ = super().get_exit_bindings()
        return [back, KeyBinding({"question_mark": self.go_back}), quit_]

    @override
    def update_view(self) -> None:
        keys = _format_key_binding_lines(self._listed_bindings, min(self.app.size.width, MAX_TEXT_WIDTH) - MARGINS)
        chapters = map(_format_rules_chapter, lessons.list_chapters(self.variant))
        self._text_view.set_content(join_paragraphs(self._full_message, join_lines(*keys), *chapters))
        self.show_title("Keys and rules")

    @override
    def handle_window_resize(self) -> None:
        self.update_view()

    def on_click(self, event: Click) -> None:
        """Close the help screen, and simulate a press of the key whose binding is listed in the clicked row."""
        if (key := event.style.meta.get("press")) and self.app.screen is self:
            self.go_back()
            self.app.simulate_key(key)


def _format_key_binding_lines(bindings: Sequence[KeyBinding], width: int) -> list[Content]:
    """Return the help lines for `bindings`, in two columns if both fit in `width` terminal cells without wrapping."""
    half = (len(bindings) + 1) // 2
    left, right = _format_binding_column(bindings[:half], width), _format_binding_column(bindings[half:], width)
    left_width = max(max(map(len, left), default=0) + _GAP, _MIN_COLUMN_WIDTH)
    if len(left) + len(right) > len(bindings) or left_width + max(map(len, right), default=0) > width:
        return _format_binding_column(bindings, width)
    return [
        fit_text_to_width(first, left_width) + second for first, second in zip_longest(left, right, fillvalue=Content())
    ]


def _format_binding_column(bindings: Sequence[KeyBinding], width: int) -> list[Content]:
    key_width, column = max((len(binding.display_name) for binding in bindings), default=0) + _GAP, []
    for binding in bindings:
        click_style = Style.from_meta({"press": next(iter(binding.actions))})
        for name, text in zip_longest(
            [binding.display_name], wrap_text(_format_key_binding_description(binding), width - key_width), fillvalue=""
        ):
            column.append((fit_text_to_width(format_heading(name), key_width) + text).stylize(click_style))
    return column


def _format_key_binding_description(binding: KeyBinding) -> str:
    return f"afterwards: {binding.help}" if binding.is_post_game else binding.help


def _format_rules_chapter(chapter: lessons.Chapter) -> Content:
    rendered_paragraphs = (
        Content.assemble(style_text(lead, "bold"), " ", style_text(text, "$prose")) for lead, text in chapter.paragraphs
    )
    return join_lines(format_heading(chapter.title), *rendered_paragraphs)
