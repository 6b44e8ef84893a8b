"""Modal dialogs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import override

from textual.app import ComposeResult
from textual.content import Content
from textual.events import Paste
from textual.geometry import Size
from textual.widget import Widget
from textual.widgets import Input

from loa_tui.text import strip_control_chars
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.keys import Action, KeyBinding
from loa_tui.tui.text import Label, format_heading, join_lines, style_text
from loa_tui.tui.widgets.body import Body

_MAX_INPUT_LENGTH = 1000
_KEY_BUFFER_TIMEOUT_SECONDS = 2


class Dialog(BaseScreen):
    """Base class of dialogs. A dialog covers part of another screen, and the rest of that screen stays visible."""

    IS_TRANSPARENT = IS_AUXILIARY = AWAITS_ANSWER = True

    def __init__(self, prompt: Content, *widgets: Widget) -> None:
        super().__init__()
        label = Label()
        label.set_content(prompt)
        self.body = Body(label, *widgets)

    @override
    def compose(self) -> ComposeResult:
        yield Widget(self.body, self.key_bar, id="box")

    @override
    def _apply_layout(self, window_size: Size) -> None:
        """Ignore `window_size`, because the stylesheet determines the dialog's size."""

    @override
    def get_exit_bindings(self) -> list[KeyBinding]:
        return [KeyBinding({"escape": self.close_dialog, "q": self.app.exit})]

    def close_dialog(self) -> None:
        if self.app.screen is self:
            self.app.pop_screen()

    def close_dialog_then_run_action(self, owner: BaseScreen, action: Action) -> None:
        """Close the dialog, and then call `action`. The screen `owner` displays any error that `action` raises."""
        self.close_dialog()
        owner.perform_action(action)


class NoticeDialog(Dialog):
    """Dialog that shows a message until it is dismissed."""

    AWAITS_ANSWER = False

    def __init__(self, title: str, text: str) -> None:
        super().__init__(join_lines(format_heading(title), text))

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        return [KeyBinding({"enter": self.close_dialog, "space": self.close_dialog}, "go on")]


class ConfirmDialog(Dialog):
    """Dialog that asks a yes/no question, and calls `on_confirm` if the user answers yes.

    The screen `owner` displays any error that `on_confirm` raises.
    """

    def __init__(self, owner: BaseScreen, question: str, on_confirm: Action) -> None:
        super().__init__(Content(question))
        self._confirm = partial(self.close_dialog_then_run_action, owner, on_confirm)

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        return [
            KeyBinding(dict.fromkeys(("y", "Y", "enter"), self._confirm), "yes"),
            KeyBinding(dict.fromkeys(("n", "N"), self.close_dialog), "no"),
        ]


class ChoiceDialog(Dialog):
    """A dialog that shows the strings in `choices` as a numbered list, and calls `on_choice` with the selected string.

    `extra_bindings` are additional key bindings. The screen `owner` displays any error that `on_choice` raises.
    """

    def __init__(
        self,
        owner: BaseScreen,
        title: str,
        choices: Sequence[str],
        on_choice: Callable[[str], object],
        *extra_bindings: KeyBinding,
    ) -> None:
        super().__init__(
            join_lines(format_heading(title), *(f"{number}  {text}" for number, text in enumerate(choices, 1)))
        )
        self._close_and_perform, self._extra_bindings = (
            partial(self.close_dialog_then_run_action, owner),
            extra_bindings,
        )
        self._choices = {str(number): partial(on_choice, text) for number, text in enumerate(choices, 1)}

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        bindings = (KeyBinding(self._choices, "choose", name=f"1-{len(self._choices)}"), *self._extra_bindings)
        closing_bindings = [
            binding._replace(
                actions={
                    key_name: partial(self._close_and_perform, action)
                    for key_name, action in binding.actions.items()
                    if action
                }
            )
            for binding in bindings
        ]
        return [*closing_bindings, KeyBinding({"escape": self.close_dialog}, "cancel")]


class _SingleLineInput(Input):
    def on_paste(self, event: Paste) -> None:
        event.prevent_default().stop()
        self.replace(strip_control_chars(event.text.strip()), *self.selection)


class InputDialog(Dialog):
    """Dialog with a single-line text field.

    If `on_submit` raises `LoaError`, the dialog stays open, keeps the entered text and shows the error message.
    """

    def __init__(
        self, prompt: str, initial_text: str, on_submit: Callable[[str], object], stays_open: bool = False
    ) -> None:
        """Show `prompt` and a text field containing `initial_text`, and call `on_submit` with the submitted text.

        If `stays_open` is true, the dialog does not close after submission, and the caller must close it.
        """
        self._input, self._error_label = (
            _SingleLineInput(initial_text, max_length=_MAX_INPUT_LENGTH, compact=True),
            Label(),
        )
        self._input.cursor_blink = False
        super().__init__(Content(prompt), self._input, self._error_label)
        self._submit_callback, self._stays_open = on_submit, stays_open

    @override
    def handle_screen_mount(self) -> None:
        self.set_focus(self._input)

    @override
    def get_exit_bindings(self) -> list[KeyBinding]:
        return [KeyBinding({"enter": None}, "done"), KeyBinding({"escape": self.close_dialog}, "cancel")]

    @override
    def show_message(self, text: str, style: str = "") -> None:
        self._error_label.set_content(style_text(text, style), layout=True)

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        self.app_base.release_buffered_keys()
        if self.app.screen is self:
            self.perform_action(partial(self._pass_text_to_submit_callback, submitted.value))

    def _pass_text_to_submit_callback(self, text: str) -> None:
        self._submit_callback(text)
        if not self._stays_open:
            self.close_dialog()

    @override
    def should_buffer_keys_after(self, key: str) -> bool:
        if key != "enter" or self.focused is not self._input:
            return False
        # Release the keys even if the dialog is closed externally before it handles the press.
        self.app.set_timer(_KEY_BUFFER_TIMEOUT_SECONDS, self.app_base.release_buffered_keys)
        return True
