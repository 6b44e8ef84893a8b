"""Parsing of typed square names and magic-disc suffixes, and the position editor's input handling."""

from collections.abc import Callable
from functools import partial

from textual.timer import Timer

from loa_tui.rules import BLACK, WHITE, LoaError, MagicDiscType, Side
from loa_tui.rules.bitboard import FILE_NAMES, SQUARES_BY_NAME
from loa_tui.tui.board.widget import Board
from loa_tui.tui.keys import ARROWS, Action, KeyBinding, add_vi_key_aliases

SUFFIX_TIMEOUT_SECONDS = 0.8
"""The time to wait after a typed square name for the "=" that starts a magic-disc suffix."""
_ROWS = "12345678"
_SUFFIXES = {"r": MagicDiscType.ROW, "R": MagicDiscType.ROW, "c": MagicDiscType.COLUMN, "C": MagicDiscType.COLUMN}


class SquareInputParser:
    """Incremental parser of moves typed one key at a time, such as `c6` or, with a magic-disc suffix, `c6=R`."""

    def __init__(
        self, on_square: Callable[[int], object], set_timer: Callable[[float, Action], Timer], on_cancel: Action
    ) -> None:
        """Create a parser that calls `on_square` with each typed square.

        `set_timer` schedules the timeout for a magic-disc suffix. `on_cancel` is called when Esc cancels a square that
        is waiting for its suffix.
        """
        self._on_square, self._set_timer, self._on_cancel = on_square, set_timer, on_cancel
        self._column = ""
        self._undo_key: Action | None = None
        self._pending_callback: Callable[[MagicDiscType], object] | None = None
        self._timer: Timer | None = None
        self._after_equals = False

    def build_square_binding(self, example: str) -> KeyBinding:
        """Return the key binding for typing square names. The help screen labels the binding with the text `example`.

        The lower-case "h" key is bound by `build_arrow_actions` instead, because it is also the vi key for moving left.
        """
        columns = {
            key: partial(self.set_column, key.lower()) for key in FILE_NAMES.replace("h", "") + FILE_NAMES.upper()
        }
        rows = {row: partial(self._handle_row_key, row) for row in _ROWS}
        return KeyBinding(columns | rows | {"equals_sign": self._handle_equals_key}, help="type a move", name=example)

    def build_arrow_actions(self, move_cursor_by_offset: Callable[[int, int], object]) -> dict[str, Action | None]:
        """Return actions that map the arrow keys and the vi keys to `move_cursor_by_offset(dx, dy)`.

        The vi key "h" also counts as the column letter of a square name.
        """

        def handle_h_key() -> None:
            move_cursor_by_offset(-1, 0)
            self.set_column("h")

        return add_vi_key_aliases(
            {key: partial(move_cursor_by_offset, *direction) for key, direction in ARROWS.items()}
        ) | {"h": handle_h_key}

    def get_suffix_bindings(self) -> list[KeyBinding]:
        """Return the key bindings that override the screen's bindings while the user types a suffix such as "=R".

        The suffix selects a Force Rollover disc type. After "=", the R key completes the suffix instead of resigning
        the game. The Esc key cancels the move.
        """
        suffixes = {key: partial(self._handle_suffix_key, magic) for key, magic in _SUFFIXES.items()}
        return [
            KeyBinding(suffixes, enabled=self._after_equals, run_when_disabled=False),
            KeyBinding(
                {"escape": self._cancel_pending_square},
                enabled=self._pending_callback is not None,
                run_when_disabled=False,
            ),
        ]

    def set_column(self, column: str, undo_key: Action | None = None) -> None:
        """Store `column`, the letter of the square name that the user is typing.

        `undo_key` is a callback that reverts a side effect of the letter key, such as the cursor movement of the vi key
        "h". The callback is called if the next key is a row digit.
        """
        self._column, self._undo_key = column, undo_key

    def wait_for_suffix(self, on_suffix: Callable[[MagicDiscType], object]) -> None:
        """Wait for a typed magic-disc suffix such as "=R", and call `on_suffix` with the disc type that the suffix
        names.

        After any other key or a timeout, call `on_suffix` with `MagicDiscType.NONE`.
        """
        self._pending_callback, self._timer = (
            on_suffix,
            self._set_timer(SUFFIX_TIMEOUT_SECONDS, self.flush_pending_square),
        )

    def flush_pending_square(self) -> None:
        """Stop waiting for a magic-disc suffix, and submit the typed square as an ordinary move.

        Do nothing if no square is pending, or if "=" has already been typed.
        """
        if not self._after_equals and (callback := self._stop_suffix_timer_and_pop_callback()):
            callback(MagicDiscType.NONE)

    def on_before_key_press(self, key: str) -> None:
        """Update the parser's state before the key press `key` is handled.

        If `key` does not continue the move being typed, discard a pending column letter, or submit a pending square as
        an ordinary move. Raise `LoaError` if `key` follows "=" and is neither a magic-disc suffix nor Esc.
        """
        if key not in tuple(_ROWS):
            self._column = ""
        if key == "equals_sign" or (self._after_equals and key in _SUFFIXES):
            return
        if self._after_equals and key != "escape":
            self._after_equals = False
            if self._stop_suffix_timer_and_pop_callback():
                raise LoaError("after = comes R for a magic row, or C for a magic column; no disc was played")
        elif key != "escape":
            self.flush_pending_square()
        self._after_equals = False

    def _handle_row_key(self, row: str) -> None:
        column, self._column = self._column, ""
        if not column:
            raise LoaError(f"type a column first, then a row: c{row}, say")
        if self._undo_key:
            self._undo_key()
        self._on_square(SQUARES_BY_NAME[column + row])

    def _handle_equals_key(self) -> None:
        self._after_equals = True

    def _handle_suffix_key(self, magic: MagicDiscType) -> None:
        self._after_equals = False
        if not (callback := self._stop_suffix_timer_and_pop_callback()):
            raise LoaError("a magic disc is typed in one go, like c6=R, or chosen with m before the square")
        callback(magic)

    def _cancel_pending_square(self) -> None:
        self._stop_suffix_timer_and_pop_callback()
        self._on_cancel()

    def _stop_suffix_timer_and_pop_callback(self) -> Callable[[MagicDiscType], object] | None:
        if self._timer:
            self._timer.stop()
        callback, self._pending_callback, self._timer = self._pending_callback, None, None
        return callback


class EditorInput:
    """Input handler of the position editor. A click or Enter cycles a square's piece, and a drag moves it."""

    def __init__(
        self, board: Board, set_piece: Callable[[int, Side | None], object], cycle_piece: Callable[[int], object]
    ) -> None:
        self.board = board
        self.parser = SquareInputParser(board.move_cursor, board.set_timer, lambda: None)
        self._set_piece, self._cycle_piece = set_piece, cycle_piece
        self._pressed_square: int | None = None

    def get_bindings(self) -> list[KeyBinding]:
        board = self.board
        arrow_actions = self.parser.build_arrow_actions(board.move_cursor_by_offset)
        cycle_actions = dict.fromkeys(("enter", "space"), lambda: self._cycle_piece(board.cursor))
        clear_actions = dict.fromkeys(("minus", "delete", "backspace"), partial(self._set_piece_at_cursor, None))
        return [
            KeyBinding(cycle_actions, "piece", "black, white, empty"),
            KeyBinding(
                {"x": partial(self._set_piece_at_cursor, BLACK), "o": partial(self._set_piece_at_cursor, WHITE)}
                | clear_actions,
                help="put that here",
                name="x o -",
            ),
            KeyBinding(arrow_actions, help="move the cursor; also hjkl", name="Arrows"),
            self.parser.build_square_binding("c4")._replace(help="go to a square"),
            KeyBinding({"v": board.flip_orientation}, help="flip the view"),
        ]

    def _set_piece_at_cursor(self, side: Side | None) -> None:
        self._set_piece(self.board.cursor, side)

    def handle_mouse_down(self, square: int | None) -> None:
        self._pressed_square = square

    def handle_mouse_up(self, square: int | None) -> None:
        pressed, self._pressed_square = self._pressed_square, None
        if pressed is None:
            return
        if square is not None:
            self.board.move_cursor(square)
        if square == pressed:
            self._cycle_piece(pressed)
        elif (side := self.board.position.get_side_at(pressed)) is not None:
            # A piece that is dropped off the board is removed.
            self._set_piece(pressed, None)
            if square is not None:
                self._set_piece(square, side)
