"""Functions that build the JSON descriptions of the web page's UI components.

`static/components.js` renders the components, and `static/types.d.ts` declares their types.
"""

from collections.abc import Iterable, Mapping, Sequence

from loa_tui.analysis.move_roles import MentionedMoves
from loa_tui.rules import BLACK, PASS, WHITE, History, Move, Position, Side
from loa_tui.rules.bitboard import LINE_DELTAS, SQUARE_NAMES, iter_set_bits

type Component = dict[str, object]


def _build_component(component_type: str, **properties: object) -> Component:
    return {"type": component_type} | {name: value for name, value in properties.items() if value}


def build_heading(text: str) -> Component:
    return _build_component("heading", text=text)


def build_paragraph(text: str, lead: str = "", is_muted: bool = False) -> Component:
    """Return a paragraph of `text`, preceded by `lead` in bold. `is_muted` selects the secondary text colour."""
    return _build_component("text", text=text, lead=lead, muted=is_muted)


def build_countdown(text: str, seconds: float | None) -> Component:
    """Return a status line of `text`, followed by a timer that counts down from `seconds`. Omit the timer if `seconds`
    is None.
    """
    return _build_component("countdown", text=text) | ({} if seconds is None else {"seconds": round(seconds)})


def build_paragraph_with_local_time(text: str, timestamp: float) -> Component:
    """Return a paragraph of `text`, followed by the Unix time `timestamp` in the reader's time zone."""
    return _build_component("text", text=text) | {"timestamp": round(timestamp)}


def build_link_with_timestamp(label: str, path: str, note: str, timestamp: float) -> Component:
    """Return a link to `path` whose subtitle is `note`, followed by `timestamp` in the reader's time zone."""
    return build_link(label, path, note) | {"timestamp": round(timestamp)}


def build_link(label: str, path: str, note: str = "", key: str = "", is_primary: bool = False) -> Component:
    """Return a button with `label` and the subtitle `note` that navigates to `path`. `key` is its keyboard shortcut."""
    return _build_component("button", label=label, href=path, note=note, key=key, primary=is_primary)


def build_button(
    label: str,
    command: str,
    value: object = "",
    note: str = "",
    key: str = "",
    is_primary: bool = False,
    confirmation: str = "",
) -> Component:
    """Return a button with `label` and the subtitle `note` that sends the request `command` with `value`.

    `key` is its keyboard shortcut. If `confirmation` is not empty, a dialog asks that question before sending.
    """
    return _build_component(
        "button",
        label=label,
        cmd=command,
        value=str(value),
        note=note,
        key=key,
        primary=is_primary,
        confirm=confirmation,
    )


def build_button_row(*buttons: Component) -> Component:
    """Return a component that lays out `buttons` horizontally."""
    return _build_component("row", components=buttons)


def build_select_field(name: str, label: str, options: Mapping[str, str], value: str = "") -> Component:
    """Return a select field called `name`. `options` maps values to labels, and `value` is the selected one."""
    pairs = [[key] if key == option_label else [key, option_label] for key, option_label in options.items()]
    return _build_component("select", name=name, label=label, options=pairs, value=value)


def build_text_input(name: str, label: str, value: str = "", is_numeric: bool = False) -> Component:
    """Return a text field called `name`. `is_numeric` requests a numeric on-screen keyboard."""
    return _build_component("input", name=name, label=label, value=value, numeric=is_numeric)


def build_form(*children: Component) -> Component:
    """Return a form component that contains the components `children`.

    Each button in the form submits the values of all the form's fields.
    """
    return _build_component("form", components=children)


def build_table(columns: Sequence[str], rows: Iterable[Sequence[object]], is_wide: bool = False) -> Component:
    """Return a table of `rows`. With `is_wide`, cells do not wrap and the table scrolls horizontally."""
    return _build_component(
        "table", wide=is_wide, columns=columns, rows=[[str(cell) for cell in cells] for cells in rows]
    )


def build_copy_box(label: str, text: str, is_shareable: bool = False) -> Component:
    """Return a component that displays `text` with a Copy button.

    If `is_shareable` is true, browsers that support the Web Share API also display a Share button.
    """
    return _build_component("copy", label=label, text=text, share=is_shareable)


def build_image(url: str, label: str) -> Component:
    return _build_component("image", src=url, label=label)


def build_section(title: str, children: Sequence[Component]) -> list[Component]:
    """Return `children` under the heading `title`, or an empty list if `children` is empty."""
    return [build_heading(title), *children] if children else []


_CELL_SYMBOLS = {BLACK: "b", WHITE: "w", None: "."}


def build_board(
    history: History,
    can_move: bool = False,
    orientation: Side = BLACK,
    arrow: Move | None = None,
    marked_squares: Iterable[int] = (),
) -> Component:
    """Return the board component for the last position of `history`, seen from the side `orientation`.

    `arrow` is a move to draw as a hint, and each of `marked_squares` gets a ring. With `can_move`, the component lists
    each legal move and its captures, since the browser client does not implement the rules.
    """
    position = history.position
    moves = [move for move in position.legal_moves() if move != PASS] if can_move else []
    last_move = next((move for move in reversed(history.moves) if move != PASS), None)
    is_rotated = orientation is WHITE and position.HAS_MOVING_PIECES
    return {
        "family": position.FAMILY,
        "cells": "".join(_CELL_SYMBOLS[position.get_side_at(square)] for square in range(64)),
        "turn": _CELL_SYMBOLS[position.turn],
        "orientation": {"right": is_rotated, "top": is_rotated != position.FIRST_ROW_ON_TOP},
        "last": str(last_move or ""),
        "hint": str(arrow or ""),
        "marked": _format_square_names(sorted(marked_squares)),
        "moves": {
            str(move): _format_square_names(iter_set_bits(position.compute_captured_mask(move))) for move in moves
        },
        "counts": _map_squares_to_line_piece_counts(position) if moves and position.HAS_MOVING_PIECES else {},
    }


def build_move_arrows(mentioned_moves: MentionedMoves) -> list[Component]:
    """Return a dict that describes one board arrow for each (`MoveRole`, move) pair in `mentioned_moves`.

    The `MoveRole` determines the arrow's colour and symbol.
    """
    return [{"role": role.value, "symbol": role.symbol, "move": str(move)} for role, move in mentioned_moves]


def get_piece_group_numbers(position: Position, side: Side) -> dict[str, int]:
    """Map the square name of each piece of `side` in `position` to the 1-based number of its connected group."""
    groups = enumerate(position.list_groups(side), 1)
    return {SQUARE_NAMES[square]: group_number for group_number, group in groups for square in iter_set_bits(group)}


def _map_squares_to_line_piece_counts(position: Position) -> dict[str, str]:
    """Map the square name of each piece of the side to move in `position` to a string of four digits.

    The digits are the numbers of pieces on its row, column, rising diagonal and falling diagonal.
    """
    counts = {
        SQUARE_NAMES[square]: position.count_line_pieces(square)
        for square in iter_set_bits(position.get_pieces(position.turn))
    }
    return {name: "".join(str(lines[line]) for line in LINE_DELTAS) for name, lines in counts.items()}


def _format_square_names(squares: Iterable[int]) -> str:
    return "".join(SQUARE_NAMES[square] for square in squares)
