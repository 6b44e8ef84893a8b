"""Move list widgets: a two-column list, and a game tree with variations indented below the moves they replace."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, override

from textual.content import Content
from textual.events import Click
from textual.geometry import Size
from textual.widget import Widget

from loa_tui.rules import BLACK, PASS, WHITE, History, Move, Position, Side
from loa_tui.rules.history import compute_reversi_move_number
from loa_tui.rules.opening_names import find_opening_name
from loa_tui.tui.layout import NARROW
from loa_tui.tui.text import (
    fit_text_to_width,
    format_muted_text,
    format_titled_divider,
    join_lines,
    style_text,
    wrap_text,
)
from loa_tui.tui.textual_patches.rendering import DirectPaintWidget
from loa_tui.tui.widgets.body import ActionRequested
lazy from loa_tui.rules.game_tree import NAG_SYMBOLS, GameNode

NUMBER_WIDTH = 5
_PAIRED_MOVE_WIDTH = 10
_SINGLE_MOVE_WIDTH = 7


def get_move_column_width(position: Position) -> int:
    """Return the column width of one move in the variant of `position`."""
    return _PAIRED_MOVE_WIDTH if position.HAS_MOVING_PIECES else _SINGLE_MOVE_WIDTH


def compute_move_column_offset(position: Position, side: Side) -> int:
    """Return the x offset in cells of the move list column for `side`, in the variant of `position`.

    In Reversi variants White's column is further right, because each of White's moves is preceded by its own move
    number.
    """
    if side is BLACK:
        return NUMBER_WIDTH
    return NUMBER_WIDTH + get_move_column_width(position) + (0 if position.HAS_MOVING_PIECES else NUMBER_WIDTH)


def format_reversi_move_number(position: Position, move: Move) -> str:
    """Return the Reversi move number of `move` in `position` followed by a period, such as "12.", or "" for a pass."""
    return "" if move == PASS else f"{compute_reversi_move_number(position)}."


def render_move_list_title(history: History, width: int) -> Content:
    """Render the list's title in `width` cells: the opening name of `history`, or "Moves"."""
    return fit_text_to_width(format_titled_divider(find_opening_name(history) or "Moves", width), width)


def render_last_move(history: History, size: Size) -> Content:
    """Render the last non-pass move of `history`. The opening name is added below the move if both fit in `size`."""
    move_texts = [position.format_move(move) for position, move in history.iter_plies() if move != PASS]
    if not move_texts:
        return Content()
    last, name = Content.assemble(format_muted_text("Last "), move_texts[-1]), find_opening_name(history)
    return (
        join_lines(last, format_muted_text(name)) if name and len(wrap_text(name, size.width)) < size.height else last
    )


class MoveList(DirectPaintWidget):
    """Two-column move list, scrolled to centre the displayed ply."""

    _state: tuple[History, int] | None = None

    def __init__(self, on_select: Callable[[int], object] | None = None) -> None:
        """Create the list. A click on a move calls `on_select` with the ply after that move."""
        super().__init__()
        self._select_callback = on_select

    def set_history(self, history: History, ply: int) -> None:
        if (state := (history, ply)) != self._state:
            self._state = state
            self.request_repaint()

    def on_click(self, event: Click) -> None:
        if not (self._state and self._select_callback) or self.screen.has_class(NARROW):
            return
        history, ply = self._state
        line = event.y - (self.size.height - self._row_count)
        for side in Side:
            index = _compute_move_index(
                history, _compute_top_row_move_number(history, ply, self._row_count) + line, side
            )
            is_in_column = (
                0 <= event.x - compute_move_column_offset(history.start, side) < get_move_column_width(history.start)
            )
            if line >= 0 and is_in_column and 0 <= index < len(history.moves):
                self.post_message(ActionRequested(partial(self._select_callback, index + 1)))

    @property
    def _row_count(self) -> int:
        """The number of rows available for moves.

        It excludes the title row, which is shown if the widget is tall enough.
        """
        return max(self.size.height - 1, 1)

    @override
    def render(self) -> Content:
        if not self._state:
            return Content()
        history, ply = self._state
        if self.screen.has_class(NARROW):
            return render_last_move(history.get_prefix(ply), self.size)
        rows = _render_move_rows(history, ply, self._row_count)
        return (
            join_lines(render_move_list_title(history.get_prefix(ply), self.size.width), *rows)
            if self.size.height > 1
            else join_lines(*rows)
        )


def _compute_top_row_move_number(history: History, ply: int, height: int) -> int:
    """Return the first visible move number when the move list of `history` is scrolled to centre the ply `ply`.

    `height` is the number of visible rows.
    """
    last = history.get_move_number(len(history.moves) - 1)
    return max(min(history.get_move_number(max(ply - 1, 0)) - height // 2, last - height + 1), 1)


def _compute_move_index(history: History, move_number: int, side: Side) -> int:
    """Return the index in `history.moves` of the move of `side` numbered `move_number`. It may be out of range."""
    return 2 * (move_number - 1) + side - (1 if history.start.turn is WHITE else 0)


def _render_move_rows(history: History, ply: int, height: int) -> list[Content]:
    if not history.moves:
        return [format_muted_text("No moves yet.")]
    first, last = _compute_top_row_move_number(history, ply, height), history.get_move_number(len(history.moves) - 1)
    rows = []
    for move_number in range(first, min(first + height, last + 1)):
        row = format_muted_text(f"{move_number:>3}. ") if history.start.HAS_MOVING_PIECES else Content()
        for side in Side:
            index = _compute_move_index(history, move_number, side)
            move = history.moves[index] if 0 <= index < len(history.moves) else None
            text = history.positions[index].format_move(move) if move else ""
            if not history.start.HAS_MOVING_PIECES:
                row += format_muted_text(
                    f"{format_reversi_move_number(history.positions[index], move) if move else '':>4} "
                )
            style = "bold reverse $accent" if index == ply - 1 and text else ""
            row += fit_text_to_width(style_text(f" {text} ", style), get_move_column_width(history.start))
        rows.append(row)
    return rows


_MAX_INDENT_DEPTH = 4
_COMMENT_MARKER = "…"
_MARK_STYLES = {"??": "$error", "?": "$warning", "!": "$success", "!!": "$success"}


class _Token(NamedTuple):
    """A piece of text in the rendered game tree.

    `column` is the x offset of `text` in terminal cells. If `text` is a move, `node` is the `GameNode` of that move.
    """

    column: int
    text: str
    node: GameNode | None = None


def _format_node_reversi_move_number(node: GameNode) -> str:
    return format_reversi_move_number(node.parent.position, node.move) if node.parent and node.move else ""


class _TreeLayout:
    """A game tree laid out as rows of text tokens, `width` cells wide.

    `marks` maps plies to review symbols such as "?", shown on main-line moves that have no annotation glyph (NAG).
    """

    def __init__(self, root: GameNode, width: int, marks: Mapping[int, str]) -> None:
        self.rows: list[list[_Token]] = []
        self.row_indexes: dict[GameNode, int] = {}
        self._root, self._width, self._marks = root, width, marks
        # Each entry is (node, variation depth, whether it must start a row).
        stack = [(child, 0, True) for child in root.children[:1]]
        while stack:
            node, depth, starts_row = stack.pop()
            if depth:
                self._append_variation_move_tokens(node, depth, starts_row)
            else:
                self._append_main_line_move_tokens(node, starts_row)
            self.row_indexes[node] = len(self.rows) - 1
            variations = node.siblings[1:] if node.siblings[0] is node else []
            stack += [(child, depth, bool(variations)) for child in node.children[:1]]
            stack += [(variation, depth + 1, True) for variation in reversed(variations)]

    def _format_move(self, node: GameNode, review_mark: str = "") -> str:
        nag_symbol = NAG_SYMBOLS.get(node.nags[0], "") if node.nags else ""
        return node.move_text + (nag_symbol or review_mark) + (_COMMENT_MARKER if node.combined_comment else "")

    def _format_move_number(self, node: GameNode, starts_row: bool) -> str:
        """Return the move number text that precedes the move of `node` in a variation, or "" if no number is shown.

        `starts_row` is true if the move is the first on its row.
        """
        if not node.position.HAS_MOVING_PIECES:
            return _format_node_reversi_move_number(node) if starts_row else ""
        if node.position.turn is not BLACK:
            return f"{self._get_move_number(node)}."
        return f"{self._get_move_number(node)}…" if starts_row else ""

    def _get_move_number(self, node: GameNode) -> int:
        return (node.ply - 1 + self._root.position.turn) // 2 + 1

    def _append_main_line_move_tokens(self, node: GameNode, starts_row: bool) -> None:
        mover = node.position.turn.opponent
        column = compute_move_column_offset(node.position, mover)
        if mover is BLACK or starts_row:
            self.rows.append(
                [_Token(0, f"{self._get_move_number(node):>3}." if node.position.HAS_MOVING_PIECES else "")]
            )
        if not node.position.HAS_MOVING_PIECES:
            self.rows[-1].append(_Token(column - NUMBER_WIDTH, f"{_format_node_reversi_move_number(node):>4}"))
        self.rows[-1].append(_Token(column, self._format_move(node, self._marks.get(node.ply, "")), node))

    def _append_variation_move_tokens(self, node: GameNode, depth: int, starts_row: bool) -> None:
        number, indent = self._format_move_number(node, starts_row), min(depth, _MAX_INDENT_DEPTH) * 2
        text, last = self._format_move(node), self.rows[-1][-1]
        column = last.column + len(last.text) + 1
        if starts_row or column + len(number + text) > self._width:
            self.rows.append([_Token(indent - 1, "└" if node.siblings[0] is not node else " ")])
            column = indent
        self.rows[-1] += [_Token(column, number), _Token(column + len(number), text, node)]


class MoveTreeView(Widget):
    """Game tree view, scrolled to centre the current node."""

    def __init__(self, on_select: Callable[[GameNode], object]) -> None:
        """Create the view. A click on a move calls `on_select` with its node."""
        super().__init__()
        self._select_callback = on_select
        self._node: GameNode | None = None
        self._tree: tuple[GameNode, int, Mapping[int, str]] | None = None
        self._cached_layout: tuple[int, _TreeLayout] | None = None

    def set_tree(self, root: GameNode, version: int, node: GameNode, marks: Mapping[int, str]) -> None:
        """Display the game tree `root` with `node` highlighted.

        `version` must change whenever the tree is modified. `marks` maps main-line plies to review symbols such as "?".
        """
        if (root, version, marks) != self._tree:
            self._tree, self._cached_layout = (root, version, marks), None
        elif node is self._node:
            return
        self._node = node
        self.refresh()

    def _list_visible_rows(self) -> list[list[_Token]]:
        if not (self._tree and self._node):
            return []
        if not self._cached_layout or self._cached_layout[0] != self.size.width:
            self._cached_layout = (self.size.width, _TreeLayout(self._tree[0], self.size.width, self._tree[2]))
        layout, height = self._cached_layout[1], max(self.size.height - 1, 1)
        first = max(min(layout.row_indexes.get(self._node, 0) - height // 2, len(layout.rows) - height), 0)
        return layout.rows[first : first + height]

    def on_click(self, event: Click) -> None:
        rows = [] if self.screen.has_class(NARROW) else self._list_visible_rows()
        for token in rows[event.y - 1] if 0 < event.y <= len(rows) else ():
            if token.node and token.column <= event.x <= token.column + len(token.text):
                self.post_message(ActionRequested(partial(self._select_callback, token.node)))

    @override
    def render(self) -> Content:
        if not self._node:
            return Content()
        if self.screen.has_class(NARROW):
            return render_last_move(self._node.build_history(), self.size)
        rows = list(map(self._render_row, self._list_visible_rows())) or [
            format_muted_text("Play a move for either side.")
        ]
        return join_lines(render_move_list_title(self._node.build_history(), self.size.width), *rows)

    def _render_row(self, row: list[_Token]) -> Content:
        content = Content()
        for column, text, node in row:
            mark = text.removeprefix(node.move_text).removesuffix(_COMMENT_MARKER) if node else ""
            style = (
                "$muted" if not node else "bold reverse $accent" if node is self._node else _MARK_STYLES.get(mark, "")
            )
            content += Content.assemble(" " * (column - len(content)), style_text(text, style))
        return content
