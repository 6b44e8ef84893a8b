"""Conversion of keys, clicks and drags on a board into moves."""

from functools import partial
from typing import Protocol

from textual.timer import Timer

from loa_tui.rules import IllegalMove, LoaError, MagicDiscType, Move
from loa_tui.rules.bitboard import SQUARE_NAMES
from loa_tui.rules.position import NO_SQUARE
from loa_tui.text import join_words
from loa_tui.tui.board.square_input import SquareInputParser
from loa_tui.tui.board.widget import Board, LineQuery
from loa_tui.tui.keys import Action, KeyBinding


class MoveHandler(Protocol):
    """The interface that a screen implements to receive the moves that the user enters through `MoveInput`."""

    def check_move_allowed(self) -> None:
        """Raise `LoaError` with the reason if the user may not move now."""

    def play_move(self, move: Move) -> None:
        """Play `move`. The caller has already checked that `move` is legal."""

    def show_message(self, text: str, style: str = "") -> None:
        """Display `text` in the message line with `style`."""

    def update_view(self) -> None:
        """Update the widgets from the current state, and restore the default message."""

    def perform_action(self, action: Action) -> None:
        """Run `action`, and display any `LoaError` that it raises."""


class MoveInput:
    """State machine for a partly entered move. The selected square and the premove are stored on the board."""

    def __init__(self, board: Board, handler: MoveHandler, for_learner: bool = False) -> None:
        """Send the moves that the user enters on `board` to `handler`.

        If `for_learner` is true, the key bar at the bottom of the screen also lists the arrow keys and Enter.
        """
        self.board = board
        self.parser = SquareInputParser(
            partial(self.choose_square, typed=True), self._schedule_action, handler.update_view
        )
        self.is_opponent_turn = False
        """Whether the opponent is to move, in which case an entered move is stored as a premove."""
        self.return_to_game: Action | None = None
        """The action that returns to the current position, while an earlier one is displayed."""
        self._handler = handler
        self._for_learner = for_learner
        self._pressed_square: int | None = None
        self._selected_by_press = False

    def _schedule_action(self, delay_seconds: float, action: Action) -> Timer:
        return self.board.set_timer(delay_seconds, partial(self._handler.perform_action, action))

    def get_bindings(self) -> list[KeyBinding]:
        board, position, has_cursor = self.board, self.board.position, self.board.show_cursor
        has_magic = position.count_magic_discs(position.turn) is not None
        has_selection = board.selected_square is not None or bool(board.magic or board.premove)
        arrow_actions = self.parser.build_arrow_actions(board.move_cursor_by_offset)
        choose_actions = {"enter": self.activate_cursor_square, "space": self.activate_cursor_square}
        cycle_actions = {
            "tab": partial(board.move_cursor_to_next_candidate_square, 1),
            "shift+tab": partial(board.move_cursor_to_next_candidate_square, -1),
        }
        learner = self._for_learner
        return [
            KeyBinding(
                {"m": self.select_next_disc_type},
                "magic",
                "choose a magic disc",
                enabled=has_magic and has_cursor,
                show_in_help=has_magic,
            ),
            KeyBinding(
                arrow_actions,
                "move" if learner else "",
                "move the cursor; also hjkl",
                enabled=has_cursor,
                name="Arrows",
            ),
            KeyBinding(choose_actions, "choose" if learner else "", "pick up, or play here", enabled=has_cursor),
            self.parser.build_square_binding(
                "b1b3" if position.HAS_MOVING_PIECES else "f5, c6=R" if has_magic else "f5"
            ),
            KeyBinding(cycle_actions, "" if learner else "next", "next piece or square", enabled=has_cursor),
            KeyBinding({"escape": self.cancel_selection}, enabled=has_selection, run_when_disabled=False),
            KeyBinding(
                {"w": self.show_line_piece_counts},
                "why",
                "why a piece goes so far",
                enabled=board.selected_square is not None,
                show_in_help=position.HAS_MOVING_PIECES,
                run_when_disabled=position.HAS_MOVING_PIECES,
            ),
            KeyBinding({"v": board.flip_orientation}, help="flip the view"),
        ]

    # Mouse input

    def handle_mouse_down(self, square: int | None) -> None:
        """Handle a mouse button press on `square` (None if off the board). A press on one of the user's pieces starts a
        drag.
        """
        self.parser.on_before_key_press("mouse")
        self._pressed_square, self._selected_by_press = square, False
        if square is not None and self.return_to_game:
            # The click was on an earlier position, which may differ from the current one.
            self._pressed_square = None
            self.return_to_game()
            return
        position = self.board.position
        side = position.turn.opponent if self.is_opponent_turn else position.turn
        if (
            square is not None
            and position.HAS_MOVING_PIECES
            and position.get_side_at(square) is side
            and square != self._from_square
        ):
            self._selected_by_press = True
            self.choose_square(square)

    def handle_mouse_up(self, square: int | None) -> None:
        """Handle a mouse button release on `square`.

        The release is a click if the button was pressed on `square`, and otherwise ends a drag and drop.
        """
        pressed, self._pressed_square = self._pressed_square, None
        if square is None or pressed is None:
            return
        if square == pressed and not self._selected_by_press:
            self.choose_square(square)
        elif square != pressed and pressed == self._from_square:
            self.board.move_cursor(square)
            self._submit_move(Move(pressed, square))

    # Move construction

    @property
    def _from_square(self) -> int | None:
        """The square of the piece that is selected for a move or a premove, or None if no piece is selected."""
        premove = self.board.premove
        return premove.from_square if premove and premove.to_square == NO_SQUARE else self.board.selected_square

    def cancel_selection(self) -> None:
        self.board.selected_square, self.board.magic, self.board.premove = None, MagicDiscType.NONE, None
        self._handler.update_view()

    def select_next_disc_type(self) -> None:
        self.select_disc_type(MagicDiscType((self.board.magic + 1) % len(MagicDiscType)))

    def select_disc_type(self, magic: MagicDiscType) -> None:
        """Select the Force Rollover disc type `magic` for the user's next move.

        Raise `LoaError` if the variant has no magic discs, if the user has none left, or if the user is not allowed to
        move.
        """
        board = self.board
        if board.position.count_magic_discs(board.position.turn) is None:
            raise LoaError("only Force Rollover has magic discs")
        if not self.is_opponent_turn:
            self._handler.check_move_allowed()
        if not self._user_has_magic_discs:
            raise LoaError("you have no magic discs left")
        board.magic = magic
        self._handler.update_view()
        line = magic.name.lower()
        if magic and (board.legal_squares or self.is_opponent_turn):
            self._handler.show_message(f"A magic disc: it also flips every enemy disc in its {line}.")
        elif magic:
            self._handler.show_message(f"No square lets a magic {line} force an extra flip just now. Press m again.")

    @property
    def _user_has_magic_discs(self) -> bool:
        position = self.board.position
        return bool(position.count_magic_discs(position.turn.opponent if self.is_opponent_turn else position.turn))

    def activate_cursor_square(self) -> None:
        self.choose_square(self.board.cursor)

    def choose_square(self, square: int, typed: bool = False) -> None:
        """Select or deselect the piece on `square`, or enter a move to `square`.

        `typed` is True if the user typed the square's name, and False for the mouse or the cursor.
        """
        board = self.board
        if self.return_to_game:
            self.return_to_game()
        board.move_cursor(square)
        if not self.is_opponent_turn:
            self._handler.check_move_allowed()
        position, from_square = board.position, self._from_square
        if not position.HAS_MOVING_PIECES:
            self._place_disc_on_square(square, typed)
        elif square == from_square and not typed:  # Typing the square again restarts the move.
            self.cancel_selection()
        elif self.is_opponent_turn and from_square is not None and from_square != square:
            # A premove may target a friendly piece, which could be captured before it is played.
            self._submit_move(Move(from_square, square))
        elif position.get_side_at(square) is (position.turn.opponent if self.is_opponent_turn else position.turn):
            self.select_piece(square)
        else:
            self._submit_move(Move(square if from_square is None else from_square, square))

    def _place_disc_on_square(self, square: int, typed: bool) -> None:
        board = self.board
        if typed and self._user_has_magic_discs and not board.magic:
            self.parser.wait_for_suffix(lambda magic: self._submit_move(Move(NO_SQUARE, square, magic)))
            self._handler.show_message(f"{SQUARE_NAMES[square]}… Type =R or =C now for a magic disc.")
            if not self.is_opponent_turn:
                board.position.play(Move(NO_SQUARE, square))  # Raises immediately if no disc is legal on this square.
        else:
            self._submit_move(Move(NO_SQUARE, square, board.magic))

    def _submit_move(self, move: Move) -> None:
        board = self.board
        if self.is_opponent_turn:
            board.premove = None if move.from_square == move.to_square else move
            self._handler.update_view()
            return
        self._handler.check_move_allowed()
        try:
            board.position.play(move)
        except IllegalMove:
            board.line_query = LineQuery(move.to_square)
            raise
        self._handler.play_move(move)

    def select_piece(self, square: int) -> None:
        board = self.board
        if self.is_opponent_turn:
            board.premove = Move(square, NO_SQUARE)
            self._handler.update_view()
            return
        board.selected_square = square
        if not board.legal_squares:
            board.line_query = LineQuery()
            self._handler.show_message(
                f"{SQUARE_NAMES[square]} can't move: each line is blocked, too short, or ends on its own side."
            )
        elif board.show_legal:
            target_names = sorted(SQUARE_NAMES[target] for target in board.legal_squares)
            self._handler.show_message(f"{SQUARE_NAMES[square]} can reach {join_words(target_names)}.")
        else:
            self._handler.show_message(f"{SQUARE_NAMES[square]} is in your hand.")

    def show_line_piece_counts(self) -> None:
        if self.board.selected_square is None:
            raise LoaError("pick up a piece first, and w says why it goes where it does")
        self.board.line_query = LineQuery()
        self._handler.show_message(
            "Each number counts the pieces on that line: it moves exactly so far, unless it is blocked."
        )

    def handle_turn_start(self) -> None:
        """Clear the premove when the user's turn starts.

        If the premove had an origin square but no target square, select the piece on the origin square.
        """
        board = self.board
        premove, board.premove = board.premove, None
        if (
            premove
            and premove.to_square == NO_SQUARE
            and board.position.get_side_at(premove.from_square) is board.position.turn
        ):
            self.select_piece(premove.from_square)
