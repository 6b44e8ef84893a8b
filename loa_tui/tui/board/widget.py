"""The board widget and its 64 focusable cells."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, override

from textual.app import ComposeResult
from textual.geometry import Offset
from textual.reactive import var
from textual.strip import Strip
from textual.timer import Timer
from textual.widget import Widget

from loa_tui.analysis.move_roles import MentionedMoves
from loa_tui.rules import PASS, History, MagicDiscType, Move, Position
from loa_tui.rules.bitboard import SQUARES_BY_NAME, iter_set_bits
from loa_tui.rules.position import NO_SQUARE
from loa_tui.tui.board import animation, square_state
from loa_tui.tui.board.border import (
    BoardBorder,
    BorderState,
    Edge,
    build_line_piece_count_labels,
    compute_board_size,
    get_border_widths,
)
from loa_tui.tui.board.diagram import BoardImageSpec, ImageWidget
from loa_tui.tui.board.renderer import Renderer
from loa_tui.tui.board.square_state import (
    LastMove,
    Orientation,
    SquareState,
    ValueLabel,
    apply_overrides,
    build_base_square_states,
)
from loa_tui.tui.textual_patches.rendering import BlankContainer, UnstyledWidget


class Cell(UnstyledWidget, ImageWidget, can_focus=True):
    """One of the 64 cells of the `Board` widget, which assigns each cell a square and a `SquareState` to display."""

    FOCUS_ON_CLICK = False

    def __init__(self, renderer: Renderer) -> None:
        super().__init__()
        self.square = 0
        self.state = SquareState(dark=False)
        self._renderer = renderer

    def set_state(self, square: int, state: SquareState, renderer: Renderer) -> None:
        self.square = square
        if state != self.state or renderer is not self._renderer:
            self.state, self._renderer = state, renderer
            self.request_repaint()

    @override
    def render_line(self, y: int) -> Strip:
        lines = self._renderer.render_square(self.state)
        return lines[min(y, len(lines) - 1)]

    @property
    @override
    def image_spec(self) -> BoardImageSpec | None:
        return BoardImageSpec((self.state,), self._renderer.palette) if self._renderer.PIXELS else None


@lru_cache(8)
def _list_non_pass_moves(position: Position) -> tuple[Move, ...]:
    return tuple(move for move in position.legal_moves() if move != PASS)


class LineQuery(NamedTuple):
    """A request to show how far the selected piece can move toward `to_square`, or in all directions if `to_square` is
    None.
    """

    to_square: int | None = None


class Board(BlankContainer):
    """Widget that displays any position with highlights. The cursor is the focused cell.

    Screens set reactives such as `position` and `selected_square`. Textual computes `legal_squares`,
    `line_piece_counts` and `_render_state` from them, and only cells whose state changed are repainted.
    """

    position: var[Position] = var(None, init=False)  # type: ignore[arg-type]
    renderer: var[Renderer] = var(None, init=False)  # type: ignore[arg-type]
    slim: var[bool] = var(False, init=False)
    """Whether row labels are drawn inside the border, to save width."""
    movable: var[bool] = var(False, init=False)
    """Whether the user currently controls the side to move."""
    selected_square: var[int | None] = var(None, init=False)
    """The square of the selected piece."""
    magic: var[MagicDiscType] = var(MagicDiscType.NONE, init=False)
    """The selected disc type."""
    last_move: var[LastMove | None] = var(None, init=False)
    hint: var[Move | None] = var(None, init=False)
    secondary_hints: var[tuple[Move, ...]] = var((), init=False)
    annotated_moves: var[MentionedMoves] = var((), init=False)
    """The moves that the displayed comment refers to."""
    values: var[dict[int, ValueLabel]] = var(dict, init=False)
    """The evaluation label of a move to each square."""
    threatened_squares: var[frozenset[int]] = var(frozenset(), init=False)
    """The squares that the coach marks as threatened."""
    premove: var[Move | None] = var(None, init=False)
    """The move queued for the user's next turn. Its target is `NO_SQUARE` while only its piece is selected."""
    line_query: var[LineQuery | None] = var(None, init=False)
    hover: var[int | None] = var(None, init=False)
    """The square under the mouse, until a key moves the cursor."""
    result_highlights: var[animation.ResultHighlights] = var(dict, init=False)
    disc_counts: var[tuple[int, int] | None] = var(None, init=False)
    """Black's and White's running totals during the final disc count."""
    is_counting_discs: var[bool] = var(False, init=False)
    """Whether the final disc count is pending or in progress."""
    show_legal: var[bool] = var(True, init=False)
    show_groups: var[bool] = var(False, init=False)
    show_cursor: var[bool] = var(True, init=False)
    flipped: var[bool] = var(False, init=False)
    _frame: var[animation.AnimationFrame | None] = var(None, init=False)
    _focused_index: var[int] = var(0, init=False)

    legal_squares: var[frozenset[int]] = var(frozenset(), init=False)
    line_piece_counts: var[dict[str, int]] = var(dict, init=False)
    _render_state: var[tuple[tuple[SquareState, ...], BorderState] | None] = var(None, init=False)

    def __init__(self, position: Position, renderer: Renderer) -> None:
        super().__init__()
        self.cells = [Cell(renderer) for _ in range(64)]
        """The cells in screen order, from the top left."""
        self._borders = [
            BoardBorder(edge, BorderState(Orientation(position.FIRST_ROW_ON_TOP), renderer, {})) for edge in Edge
        ]
        self.animated = False
        """Whether moves and the end of a game are animated."""
        self._history: History | None = None
        self._animated_final_history: History | None = None
        self._timer: Timer | None = None
        self.set_reactive(Board.position, position)
        self.renderer = renderer
        self.reset_cursor()

    @override
    def compose(self) -> ComposeResult:
        yield from self._borders
        yield from self.cells

    def on_mount(self) -> None:
        self.watch(self.screen, "focused", self._record_focused_cell_index, init=False)
        self.move_cursor(self.cursor)

    def set_history(
        self, history: History, movable: bool, result_highlights: animation.ResultHighlights | None = None
    ) -> None:
        """Display the last position of `history`, and highlight its last move.

        `movable` is whether the user controls the side to move. `result_highlights` maps sides to their game-over
        highlights.
        """
        if history != self._history:
            previous_history, self._history = self._history, history
            self.position, self.last_move, self.result_highlights = (
                history.position,
                LastMove.from_history(history),
                result_highlights or {},
            )
            frames = (
                list(animation.generate_move_frames(previous_history, history))
                if previous_history and self.animated
                else []
            )
            if frames and self.result_highlights and history != self._animated_final_history:
                self._animated_final_history = history
                frames = animation.remove_result_highlight(frames) + list(
                    animation.generate_game_over_frames(history, self.result_highlights)
                )
            self._show_next_animation_frame(iter(frames))
        self.movable = movable and not history.outcome

    def skip_game_over_animation(self) -> None:
        """Stop any running animation and show the final position, if the game is over."""
        if self._frame and self.result_highlights:
            self._show_next_animation_frame(iter(()))

    def _show_next_animation_frame(self, frames: Iterator[animation.AnimationFrame]) -> None:
        if self._timer:
            self._timer.stop()
        self._frame = next(frames, None)
        self.disc_counts = self._frame.disc_counts if self._frame else None
        self._timer = (
            self.set_timer(animation.FRAME_SECONDS, lambda: self._show_next_animation_frame(frames))
            if self._frame
            else None
        )
        self.is_counting_discs = bool(self._frame and self.result_highlights and not self.position.HAS_MOVING_PIECES)

    @property
    def orientation(self) -> Orientation:
        return Orientation(self.position.FIRST_ROW_ON_TOP, self.flipped)

    @property
    def legal_moves(self) -> tuple[Move, ...]:
        """The moves that the user can currently play."""
        return _list_non_pass_moves(self.position) if self.movable else ()

    def find_square_at(self, point: Offset) -> int | None:
        """Return the square at screen offset `point`, or None if it is off the board."""
        x, y = point - self.cells[0].region.offset
        column, row = x // self.renderer.width, y // self.renderer.height
        return self.orientation.get_square(column, row) if 0 <= column < 8 and 0 <= row < 8 else None

    # Cursor

    @property
    def cursor(self) -> int:
        """The square of the focused cell, or of the last focused cell while the focus is elsewhere."""
        row, column = divmod(self._focused_index, 8)
        return self.orientation.get_square(column, row)

    def _record_focused_cell_index(self, focused: Widget | None) -> None:
        if isinstance(focused, Cell):
            self._focused_index, self.hover = self.cells.index(focused), None

    def move_cursor(self, square: int) -> None:
        column, row = self.orientation.get_cell(square)
        if self.is_attached:
            self.screen.set_focus(self.cells[8 * row + column], scroll_visible=False)
        else:
            self._focused_index = 8 * row + column

    def move_cursor_by_offset(self, dx: int, dy: int) -> None:
        """Move the cursor by (`dx`, `dy`) screen cells, clamped to the board."""
        column, row = self.orientation.get_cell(self.cursor)
        self.move_cursor(self.orientation.get_square(min(max(column + dx, 0), 7), min(max(row + dy, 0), 7)))

    def reset_cursor(self) -> None:
        """Move the cursor to the first piece of the side to move in Lines of Action, or to d4 in Reversi variants."""
        piece_squares = iter_set_bits(
            self.position.get_pieces(self.position.turn) if self.position.HAS_MOVING_PIECES else 0
        )
        self.move_cursor(next(piece_squares, SQUARES_BY_NAME["d4"]))

    def move_cursor_to_next_candidate_square(self, step: int) -> None:
        """Move the cursor to the next legal target square if `step` is 1, or to the previous such square if `step` is
        -1.

        If there are no target squares because no piece is selected, cycle through the movable pieces instead.
        """
        squares = self.legal_squares or {move.from_square for move in self.legal_moves}
        candidates = (self.cells[(self._focused_index + step * distance) % 64].square for distance in range(1, 65))
        self.move_cursor(next((square for square in candidates if square in squares), self.cursor))

    def flip_orientation(self) -> None:
        """Rotate the board by 180 degrees, keeping the cursor on its square."""
        square, self.flipped = self.cursor, not self.flipped
        self.move_cursor(square)

    # Watchers and computed reactives

    def watch_position(self) -> None:
        self.selected_square, self.magic, self.hint = None, MagicDiscType.NONE, None
        self.secondary_hints, self.annotated_moves, self.values = (), (), {}

    def watch_selected_square(self) -> None:
        self.line_query = None

    def watch_movable(self, movable: bool) -> None:
        if not movable:
            self.selected_square = None

    def watch_renderer(self) -> None:
        self._resize_board_and_borders()

    def watch_slim(self) -> None:
        self._resize_board_and_borders()

    def _resize_board_and_borders(self) -> None:
        self.styles.width, self.styles.height = compute_board_size(self.renderer.height, self.slim)
        label_width, border_width = get_border_widths(self.renderer.height, self.slim)
        for border in self._borders:
            border.styles.width = {Edge.LEFT: label_width + border_width, Edge.RIGHT: border_width}.get(border.edge)

    def compute_legal_squares(self) -> frozenset[int]:
        selection = (NO_SQUARE if self.selected_square is None else self.selected_square, self.magic)
        return frozenset(move.to_square for move in self.legal_moves if (move.from_square, move.magic) == selection)

    def compute_line_piece_counts(self) -> dict[str, int]:
        return {} if self.selected_square is None else self.position.count_line_pieces(self.selected_square)

    def _compute__render_state(self) -> tuple[tuple[SquareState, ...], BorderState]:
        line_labels = (
            {}
            if self.selected_square is None
            else build_line_piece_count_labels(self.orientation, self.selected_square, self.line_piece_counts)
        )
        return self._build_square_states(), BorderState(self.orientation, self.renderer, line_labels, self.slim)

    def _watch__render_state(self, render_state: tuple[tuple[SquareState, ...], BorderState]) -> None:
        states, border_state = render_state
        for index, cell in enumerate(self.cells):
            square = border_state.orientation.get_square(index % 8, index // 8)
            cell.set_state(square, states[square], border_state.renderer)
        for border in self._borders:
            border.set_state(border_state)

    def _build_square_states(self) -> tuple[SquareState, ...]:
        position, cursor, selected = self.position, self.cursor, self.selected_square
        states = list(build_base_square_states(position, self.last_move, self.show_groups))
        apply_overrides(states, animation.build_result_highlight_overrides(position, self.result_highlights))
        if self._frame:
            apply_overrides(states, self._frame.overrides)
        elif self.show_legal:
            legal_squares, previewed_square = self.legal_squares, cursor if self.hover is None else self.hover
            apply_overrides(states, square_state.build_legal_target_overrides(position, legal_squares, self.magic))
            if previewed_square in legal_squares:
                apply_overrides(
                    states,
                    square_state.build_move_preview_overrides(
                        position, Move(NO_SQUARE if selected is None else selected, previewed_square, self.magic)
                    ),
                )
        if not self._frame:
            apply_overrides(states, square_state.build_threat_overrides(position, self.threatened_squares))
            apply_overrides(states, square_state.build_secondary_hint_overrides(self.secondary_hints, self.orientation))
            apply_overrides(states, {square: {"value": value} for square, value in self.values.items()})
        if self.hint:
            apply_overrides(states, square_state.build_hint_overrides(self.hint, self.orientation))
        apply_overrides(states, square_state.build_annotation_overrides(self.annotated_moves, self.orientation))
        if self.premove:
            apply_overrides(
                states, square_state.build_premove_overrides(position, self.premove, position.turn.opponent)
            )
        if selected is not None:
            apply_overrides(states, {selected: {"selected": True}})
            if self.line_query:
                apply_overrides(
                    states, square_state.build_line_piece_count_overrides(position, selected, self.line_query.to_square)
                )
        if self.show_cursor:
            apply_overrides(states, {cursor: {"cursor": True}})
            if self.hover is not None and self.hover != cursor:
                apply_overrides(states, {self.hover: {"hover": True}})
        return tuple(states)
