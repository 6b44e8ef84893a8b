"""Menus and forms, with a diagram and a description of the selected row."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, zip_longest
from typing import override

from textual.content import Content
from textual.events import Click
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from loa_tui.analysis.move_roles import MentionedMoves
from loa_tui.rules import LoaError, Position
from loa_tui.text import format_sentence
from loa_tui.tui.keys import Action, KeyBinding, add_vi_key_aliases, build_left_right_key_actions
from loa_tui.tui.layout import LARGE
from loa_tui.tui.text import fit_text_to_width, wrap_text
from loa_tui.tui.widgets.body import ActionRequested
from loa_tui.tui.widgets.preview import PreviewLayout

_LABEL_WIDTH = 18
_FIELD_WIDTH = 14
_MIN_LABEL_WIDTH = 15
# The width of the gaps around a label, and of the "‹" and "›" around a value.
_ROW_EXTRAS = 6
_INDENT = "  "


@dataclass
class Row:
    """A menu row. A row that has neither an `on_select` nor an `on_step` callback is a heading or a spacer."""

    label: str = ""
    value: str = ""
    on_select: Action | None = None
    on_step: Callable[[int], object] | None = None
    """Callback that changes the value, given -1 or 1."""
    description: str = ""
    position: Position | None = None
    bindings: Sequence[KeyBinding] = ()
    """Additional key bindings that are active while this row is selected."""
    annotated_moves: MentionedMoves = ()
    """The moves to draw on `position`."""
    item_id: Hashable = None
    """The identifier of the row's item, if its label is not unique across reloads."""
    removed_message: str = "that is no longer there"

    @property
    def identity(self) -> Hashable:
        return self.label if self.item_id is None else self.item_id

    @property
    def is_selectable(self) -> bool:
        return bool(self.on_select or self.on_step)


def get_choice_at_cyclic_offset[Value](choices: Sequence[Value], current: Value, step: int) -> Value:
    """Return the element of `choices` at offset `step` from `current`, wrapping around."""
    return choices[(choices.index(current) + step) % len(choices)]


def build_choice_row[Value](
    label: str, choices: Mapping[Value, str], current: Value, on_change: Callable[[Value], object], description: str
) -> Row:
    """Return a menu row that cycles through the keys of `choices`, and calls `on_change` with each newly selected key.

    `choices` maps each selectable value to its display name. `current` is the value that the row displays.
    """
    return Row(
        label,
        choices[current],
        on_step=lambda step: on_change(get_choice_at_cyclic_offset(list(choices), current, step)),
        description=description,
    )


class _MenuOptionList(OptionList):
    clicked_step = 0
    """-1 if the last click was within one cell of a value's "‹", 1 if within one cell of its "›", else 0."""

    def on_click(self, event: Click) -> None:
        nearby_text = self.render_line(event.y).crop(max(event.x - 1, 0), event.x + 2).text
        self.clicked_step = ("›" in nearby_text) - ("‹" in nearby_text)


class Menu(PreviewLayout):
    """Selectable list of the rows that the callback `get_rows` returns on each reload.

    `verb` is the label of the Enter key in the key bar, such as "Open".
    """

    has_inline_descriptions = True
    """Whether each row's description is shown below it, if a large window has space."""
    max_cell_height = 4

    def __init__(
        self,
        get_rows: Callable[[], list[Row]],
        verb: str = "choose",
        label_width: int = _LABEL_WIDTH,
        on_describe: Callable[[Row], object] | None = None,
    ) -> None:
        """Create the menu. `label_width` is the preferred width of the label column, in cells.

        `on_describe` is an optional callback that receives the selected row and displays its description. If the
        callback is given, the menu's preview omits the description.
        """
        self._describe_callback = on_describe
        self.options = _MenuOptionList(markup=False)
        super().__init__(self.options)
        self.rows: list[Row] = []
        self._get_rows, self._verb, self._label_width = get_rows, verb, label_width
        self._descriptions_inlined = False
        self._prompts: list[tuple[str, bool]] = []

    @property
    def selected_row(self) -> Row:
        """The selected row, or an empty row if there is none."""
        return Row() if self.options.highlighted is None else self.rows[self.options.highlighted]

    def on_mount(self) -> None:
        self.options.focus()

    def on_resize(self) -> None:
        self.post_message(ActionRequested(partial(self.reload_rows, is_external_change=True)))

    def reload_rows(self, is_external_change: bool = False) -> None:
        """Rebuild the rows, keeping the same item selected even if its index has changed.

        `is_external_change` is True if something other than this user's input changed the data. If such a change
        removed the selected item, a placeholder row replaces the item, so that the next key press cannot act on a
        different item.
        """
        selected_row, selected_index = self.selected_row, self.options.highlighted or 0
        self.rows = self._expand_rows_to_fill_height(self._get_rows())
        if (
            is_external_change
            and selected_row.item_id is not None
            and all(row.identity != selected_row.identity for row in self.rows)
        ):
            self.rows.insert(selected_index, _build_removed_item_placeholder_row(selected_row))
        width = self._compute_label_width()
        prompts = [(_format_row_text(row, width, self.main_size.width), row.is_selectable) for row in self.rows]
        if prompts != self._prompts:
            self._prompts = prompts
            self.options.set_options(
                Option(Content(prompt), disabled=not is_selectable) for prompt, is_selectable in prompts
            )
        self.options.highlighted = min(
            self._list_selectable_indexes(),
            key=lambda index: (self.rows[index].identity != selected_row.identity, abs(index - selected_index)),
            default=None,
        )
        self._update_selected_row_preview()

    def _compute_label_width(self) -> int:
        """Return the width of the label column in cells.

        The column is narrowed if doing so lets the rows' values fit on one line.
        """
        value_rows = [row for row in self.rows if row.value] or [Row()]
        width = self.main_size.width - _ROW_EXTRAS - max(len(row.value) for row in value_rows)
        if width < _MIN_LABEL_WIDTH:
            width = min(max(len(row.label) for row in value_rows), self.main_size.width // 2)
        return min(self._label_width, max(width, 1))

    def _expand_rows_to_fill_height(self, rows: list[Row]) -> list[Row]:
        """Return `rows` with each row's description inserted below that row, or `rows` unchanged if the result would
        not fit.
        """
        self._descriptions_inlined, (width, height) = False, self.main_size
        if (
            self._describe_callback
            or not (self.has_inline_descriptions and self.screen.has_class(LARGE))
            or len(rows) > height
        ):
            return rows
        groups = [[row, *_build_description_rows(row, width)] for row in rows if row.label]
        with_gaps = [row for group in groups for row in (Row(), *group)][1:]
        for expanded_rows in (with_gaps, list(chain(*groups))):
            if len(expanded_rows) <= height:
                self._descriptions_inlined = True
                return expanded_rows
        return rows

    def _update_selected_row_preview(self) -> None:
        row = self.selected_row
        self.set_preview(
            row.position,
            "" if self._describe_callback or self._descriptions_inlined else row.description,
            row.annotated_moves,
        )
        if self._describe_callback:
            self._describe_callback(row)

    @override
    def get_bindings(self) -> list[KeyBinding]:
        row, options = self.selected_row, self.options
        up, down = options.action_cursor_up, options.action_cursor_down
        moves = {"down": down, "up": up, "tab": down, "shift+tab": up}
        jumps = {"home": options.action_first, "end": options.action_last}
        pages = {
            "pageup": partial(self._move_selection_by_page, -1),
            "pagedown": partial(self._move_selection_by_page, 1),
        }
        return [
            KeyBinding(
                add_vi_key_aliases(moves) | jumps | pages,
                "move",
                "choose a row",
                enabled=options.highlighted is not None,
                name="↑↓",
            ),
            KeyBinding(
                build_left_right_key_actions(self._step_selected_row_value),
                "change",
                "change its value",
                enabled=bool(row.on_step),
                name="←→",
            ),
            KeyBinding(
                {"enter": self._activate_selected_row, "space": self._activate_selected_row},
                self._verb,
                self._verb,
                enabled=bool(row.on_select),
            ),
            *row.bindings,
        ]

    def on_option_list_option_highlighted(self) -> None:
        self.post_message(ActionRequested(self._update_selected_row_preview))

    def on_option_list_option_selected(self) -> None:
        self.post_message(ActionRequested(self.handle_row_click))

    def handle_row_click(self) -> None:
        """Change the selected row's value if its "‹" or "›" was clicked, and otherwise activate the row."""
        if self.selected_row.on_step and self.options.clicked_step:
            self._step_selected_row_value(self.options.clicked_step)
        else:
            self._activate_selected_row()

    def _move_selection_by_page(self, step: int) -> None:
        """Move the selection by `step` pages.

        `OptionList`'s own paging is not used because it raises an exception before the first layout, or in a very small
        window.
        """
        target_index = (self.options.highlighted or 0) + step * max(self.options.size.height, 1)
        self.options.highlighted = min(
            self._list_selectable_indexes(), key=lambda index: abs(index - target_index), default=None
        )

    def _list_selectable_indexes(self) -> list[int]:
        return [index for index, row in enumerate(self.rows) if row.is_selectable]

    def _step_selected_row_value(self, step: int) -> None:
        if self.selected_row.on_step:
            try:
                self.selected_row.on_step(step)
            finally:
                self.reload_rows()

    def _activate_selected_row(self) -> None:
        if self.selected_row.on_select:
            self.selected_row.on_select()
        else:
            self._step_selected_row_value(1)


class Form(Menu):
    """A menu in which each row is a setting for a new game.

    Pressing Enter on any row calls `on_submit`. Clicking a setting changes its value.
    """

    def __init__(
        self, get_fields: Callable[[], list[Row]], get_position: Callable[[], Position], verb: str, on_submit: Action
    ) -> None:
        def build_rows() -> list[Row]:
            *field_rows, submit_row = (
                replace(row, on_select=on_submit, position=get_position())
                for row in (*get_fields(), Row(verb.capitalize()))
            )
            return [*field_rows, Row(), submit_row]

        super().__init__(build_rows, verb, _FIELD_WIDTH)

    @override
    def handle_row_click(self) -> None:
        if self.selected_row.on_step:
            self._step_selected_row_value(self.options.clicked_step or 1)
        else:
            self._activate_selected_row()

    @override
    def _expand_rows_to_fill_height(self, rows: list[Row]) -> list[Row]:
        expanded_rows = super()._expand_rows_to_fill_height(rows)
        return expanded_rows if self._descriptions_inlined else insert_blank_rows(rows, self.main_size.height)


def insert_blank_rows(rows: list[Row], height: int) -> list[Row]:
    """Return `rows` with blank rows between them if the result fits in `height`, else unchanged."""
    with_gaps = [line for row in rows if row.label for line in (Row(), row)][1:]
    return with_gaps if len(with_gaps) <= height else rows


def _build_description_rows(row: Row, width: int) -> list[Row]:
    description = " ".join(row.description.split())
    return [Row(_INDENT + line) for line in wrap_text(description, width - len(_INDENT) - 1)] if description else []


def _build_removed_item_placeholder_row(row: Row) -> Row:
    def raise_item_removed_error() -> None:
        raise LoaError(row.removed_message)

    bindings = [
        binding._replace(actions=dict.fromkeys(binding.actions, raise_item_removed_error), label="", show_in_help=False)
        for binding in row.bindings
    ]
    return Row(
        row.label,
        "gone",
        raise_item_removed_error,
        None,
        format_sentence(row.removed_message),
        None,
        bindings,
        (),
        row.item_id,
        row.removed_message,
    )


def _format_row_text(row: Row, label_width: int, width: int) -> str:
    """Return the text of `row` for a menu that is `width` cells wide, with a label column of `label_width` cells.

    A label or value that exceeds its column is wrapped.
    """
    if not row.value:
        return "\n".join(f" {line}" for line in wrap_text(row.label, width - 1))
    value_width = width - label_width - (_ROW_EXTRAS if row.on_step else _ROW_EXTRAS - len(" ›"))
    values, (start, comma, rest) = wrap_text(row.value, value_width), row.value.rpartition(", ")
    if values[1:] and comma and max(len(start) + 1, len(rest)) <= value_width:
        values = [f"{start},", rest]
    values = [f"{'‹' if row.on_step and not index else ' '} {line}" for index, line in enumerate(values)]
    values[-1] += " ›" if row.on_step else ""
    lines = zip_longest(wrap_text(row.label, label_width), values, fillvalue="")
    return "\n".join(f" {fit_text_to_width(label, label_width).plain} {value}" for label, value in lines)
