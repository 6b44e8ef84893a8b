"""Text formatting helpers and text widgets. They use `Content`, never markup, because text may be user input."""

from typing import override

from rich.cells import cell_len
from textual.content import Content
from textual.widget import Widget

from loa_tui.tui.layout import NARROW
from loa_tui.tui.textual_patches.rendering import DirectPaintWidget


def style_text(text: str, style: str) -> Content:
    return Content.styled(text, style) if style and text else Content(text)


def format_muted_text(text: str) -> Content:
    return style_text(text, "$muted")


def format_heading(text: str) -> Content:
    return style_text(text, "bold $accent")


def format_value_selector(text: str) -> Content:
    """Return `text` as the heading "‹ text ›". The angle brackets indicate that the ← and → keys change the value."""
    return Content.assemble(format_muted_text("‹ "), format_heading(text), format_muted_text(" ›"))


def join_lines(*parts: Content | str) -> Content:
    return Content("\n").join(Content(part) if isinstance(part, str) else part for part in parts)


def join_paragraphs(*parts: Content | str) -> Content:
    return Content("\n\n").join(Content(part) if isinstance(part, str) else part for part in parts if part)


def fit_text_to_width(text: Content | str, width: int) -> Content:
    return (Content(text) if isinstance(text, str) else text).truncate(max(width, 1), ellipsis=True, pad=True)


def format_titled_divider(title: str, width: int) -> Content:
    """Format `title` followed by a horizontal line, filling `width`."""
    return Content.assemble(format_muted_text(f"{title} "), style_text("─" * (width - len(title) - 1), "$faint"))


def wrap_text(text: str, width: int) -> list[str]:
    """Wrap `text` at word boundaries into lines of at most `width` cells."""
    return [text] if cell_len(text) <= width else [line.plain.rstrip() for line in Content(text).wrap(max(width, 2))]


def truncate_words(text: str, width: int) -> str:
    """Return the leading words of `text` that fit in `width` cells."""
    return wrap_text(text, width)[0]


_MORE = " ? more"


class Label(Widget):
    """Text widget that repaints only when its content changes, so that an idle screen sends no output."""

    content = Content()

    def set_content(self, content: Content, layout: bool = False) -> None:
        """Display `content`. Set `layout` to True to recompute the screen layout, if the label's height depends on its
        text.
        """
        if not content.is_same(self.content):
            self.content = content
            self.refresh(layout=layout)

    @override
    def render(self) -> Content:
        return self.content


class MessageLine(DirectPaintWidget):
    """The status message below a screen's body.

    A truncated message ends with a reference to the help screen, which shows the full text.
    """

    _wide_content = _narrow_content = Content()

    def set_content(self, content: Content, narrow_content: Content | None = None) -> None:
        """Display `content`, or `narrow_content` (if given) while the screen has the `NARROW` layout class."""
        narrow_content = content if narrow_content is None else narrow_content
        if not (content.is_same(self._wide_content) and narrow_content.is_same(self._narrow_content)):
            self._wide_content, self._narrow_content = content, narrow_content
            self.request_repaint()

    @property
    def content(self) -> Content:
        return self._narrow_content if self.screen.has_class(NARROW) else self._wide_content

    def get_text_if_truncated(self) -> str:
        """Return the full message if it does not fit in the widget, else ""."""
        width, height = self.size
        return self.content.plain if width and len(self.content.wrap(width)) > height else ""

    @override
    def render(self) -> Content:
        width, height = self.size
        if not (height and self.get_text_if_truncated()):
            return self.content
        *rows, last = self.content.wrap(width)[:height]
        last = last.rstrip().truncate(max(width - len(_MORE) - 1, 1))
        return join_lines(*rows, Content.assemble(last, "…", format_heading(_MORE)))
