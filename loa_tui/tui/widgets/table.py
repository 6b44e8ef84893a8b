"""A virtualized table. Textual's `DataTable` takes half a second to load a few thousand rows."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple, override

from textual.content import Content
from textual.events import Click, MouseScrollDown, MouseScrollUp
from textual.widget import Widget

from loa_tui.rules import Position
from loa_tui.tui.keys import Action, KeyBinding, add_vi_key_aliases
from loa_tui.tui.layout import MAX_MENU_WIDTH
from loa_tui.tui.text import fit_text_to_width, format_heading, format_muted_text, join_lines, style_text
from loa_tui.tui.widgets.body import ActionRequested
from loa_tui.tui.widgets.preview import PreviewLayout

_WHEEL_ROWS = 3


class TableColumn(NamedTuple):
    """The title and width of a table column. Columns whose `width` is 0 share the remaining width of the table."""

    title: str
    width: int = 0


class Table(PreviewLayout):
    """Table that renders only the visible rows, fetching each by index from `get_cells`."""

    def __init__(
        self,
        get_cells: Callable[[int], Sequence[str]],
        on_select: Action,
        on_sort: Callable[[int], object],
        get_preview: Callable[[int], tuple[Position | None, str]],
        max_width: int = MAX_MENU_WIDTH,
    ) -> None:
        """Create the table.

        `get_cells` returns the cell texts for a row index, and `get_preview` returns that row's position and
        description. `on_select` is called when the user activates a row, and `on_sort` when the user selects a column
        to sort by. `max_width` is in cells.
        """
        self._grid, self._get_preview = _TableGrid(get_cells, on_select, on_sort, self._update_preview), get_preview
        super().__init__(self._grid, max_width)

    def _update_preview(self) -> None:
        self._diagram.display = bool(self._grid.row_count)
        self.set_preview(*(self._get_preview(self.selected_index) if self._grid.row_count else (None, "")))

    @property
    def selected_index(self) -> int:
        """The index of the selected row."""
        return self._grid.selected_index

    def set_rows(self, columns: Sequence[TableColumn], sorted_by: int, row_count: int, from_top: bool = False) -> None:
        grid = self._grid
        grid.columns, grid.sorted_by, grid.row_count = columns, sorted_by, row_count
        grid.move_cursor(-grid.selected_index if from_top else 0)

    @override
    def get_bindings(self) -> list[KeyBinding]:
        grid = self._grid
        page_size, row_count = max(grid.size.height - 1, 1), grid.row_count
        steps = {"down": 1, "up": -1, "pagedown": page_size, "pageup": -page_size, "end": row_count, "home": -row_count}
        actions = add_vi_key_aliases({key: partial(grid.move_cursor, step) for key, step in steps.items()})
        return [KeyBinding(actions, "move", "choose a row", enabled=bool(row_count), name="↑↓")]


class _TableGrid(Widget):
    def __init__(
        self,
        get_cells: Callable[[int], Sequence[str]],
        on_select: Action,
        on_sort: Callable[[int], object],
        on_move: Action,
    ) -> None:
        super().__init__(id="table")
        self._get_cells, self._select_callback, self._sort_callback, self._move_callback = (
            get_cells,
            on_select,
            on_sort,
            on_move,
        )
        self.columns: Sequence[TableColumn] = ()
        self.sorted_by = self.row_count = self.selected_index = self._top_index = 0

    def move_cursor(self, row_delta: int) -> None:
        self.selected_index = max(min(self.selected_index + row_delta, self.row_count - 1), 0)
        self.refresh()
        self.post_message(ActionRequested(self._move_callback))

    def _compute_column_widths(self) -> list[int]:
        remaining_width = self.size.width - sum(table_column.width + 1 for table_column in self.columns) - 1
        flexible_width = max(remaining_width // max(sum(not table_column.width for table_column in self.columns), 1), 1)
        return [table_column.width or flexible_width for table_column in self.columns]

    def on_mouse_scroll_down(self, event: MouseScrollDown) -> None:
        self.move_cursor(_WHEEL_ROWS)

    def on_mouse_scroll_up(self, event: MouseScrollUp) -> None:
        self.move_cursor(-_WHEEL_ROWS)

    def on_click(self, event: Click) -> None:
        if not event.y:
            ends = accumulate(width + 1 for width in self._compute_column_widths())
            column = min(sum(end < event.x for end in ends), len(self.columns) - 1)
            self.post_message(ActionRequested(partial(self._sort_callback, column)))
        elif (index := self._top_index + event.y - 1) < self.row_count:
            self.move_cursor(index - self.selected_index)
            self.post_message(ActionRequested(self._select_callback))

    @override
    def render(self) -> Content:
        height, widths = max(self.size.height - 1, 1), self._compute_column_widths()
        self._top_index = max(
            min(self._top_index, self.selected_index, self.row_count - height), self.selected_index - height + 1, 0
        )
        titles = (
            fit_text_to_width(
                (format_heading if column == self.sorted_by else format_muted_text)(table_column.title), width
            )
            for column, (table_column, width) in enumerate(zip(self.columns, widths, strict=True))
        )
        rows = [Content(" ").join(["", *titles])]
        for index in range(self._top_index, min(self._top_index + height, self.row_count)):
            cells = (
                fit_text_to_width(cell, width).plain for cell, width in zip(self._get_cells(index), widths, strict=True)
            )
            rows.append(
                style_text(f" {' '.join(cells)}", "bold reverse $accent" if index == self.selected_index else "")
            )
        return join_lines(*rows)
