"""Main content widgets of screens (`Body` and `BoardLayout`), and the `ActionRequested` message."""

from dataclasses import dataclass
from functools import partial
from typing import override

from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.widget import Widget

from loa_tui.tui import layout
from loa_tui.tui.app_base import get_app
from loa_tui.tui.board.move_input import MoveInput
from loa_tui.tui.board.square_input import EditorInput
from loa_tui.tui.keys import Action, KeyBinding
from loa_tui.tui.textual_patches.rendering import BlankContainer


@dataclass
class ActionRequested(Message):
    """Message that asks the screen to call `action`, in the same way as the action of a key binding.

    Click handlers and background threads post this message.
    """

    action: Action


class Body(BlankContainer):
    """Base class of a screen's main content widget, such as a board or a menu."""

    def get_bindings(self) -> list[KeyBinding]:
        """Return the key bindings that this widget adds to its screen."""
        return []

    def on_before_key_press(self, key: str) -> None:
        """Handle `key` before its action is looked up. Called for every key press."""

    def get_priority_bindings(self) -> list[KeyBinding]:
        """Return the key bindings that continue a partly typed move. They override the screen's bindings."""
        return []

    def refresh_appearance(self) -> None:
        """Update this widget after the theme or the board rendering mode changes."""

    def fit_to_window(self, window_size: Size) -> layout.Layout:
        """Resize the child widgets for `window_size`, and return the screen's layout."""
        return layout.compute_text_layout()


_LEFT_BUTTON = 1


class BoardLayout(Body):
    """Screen body that shows the board of `board_input`, with a panel of `panel_widgets` to its right or below it."""

    def __init__(self, board_input: MoveInput | EditorInput, *panel_widgets: Widget) -> None:
        super().__init__(board_input.board, BlankContainer(*panel_widgets, id="panel"))
        self._board_input, self._board = board_input, board_input.board

    @override
    def get_bindings(self) -> list[KeyBinding]:
        return self._board_input.get_bindings()

    @override
    def get_priority_bindings(self) -> list[KeyBinding]:
        return self._board_input.parser.get_suffix_bindings()

    @override
    def on_before_key_press(self, key: str) -> None:
        self._board.skip_game_over_animation()
        self._board_input.parser.on_before_key_press(key)

    @override
    def fit_to_window(self, window_size: Size) -> layout.Layout:
        app, board = get_app(self), self._board
        settings = app.user.settings
        board_layout = layout.compute_board_layout(window_size, settings.piece_size)
        board.slim = board_layout.slim
        board.renderer = app.get_renderer(board.position, board_layout.cell_height)
        board.animated, board.show_legal = settings.animation, settings.marks
        self.styles.height = "1fr" if layout.STACKED in board_layout.css_classes else board.styles.height
        return board_layout

    def on_mouse_move(self, event: events.MouseMove) -> None:
        self._board.hover = self._board.find_square_at(event.screen_offset)

    def on_leave(self) -> None:
        self._board.hover = self._board.find_square_at(self.app.mouse_position)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._board.skip_game_over_animation()
        if event.button == _LEFT_BUTTON:
            self.post_message(
                ActionRequested(
                    partial(self._board_input.handle_mouse_down, self._board.find_square_at(event.screen_offset))
                )
            )

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.post_message(
            ActionRequested(partial(self._board_input.handle_mouse_up, self._board.find_square_at(event.screen_offset)))
        )
