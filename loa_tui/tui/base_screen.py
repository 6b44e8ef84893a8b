"""The base class of all screens, and the worker that runs their slow tasks in a thread."""

import asyncio
import time
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import override

from textual.app import ComposeResult
from textual.events import Resize
from textual.geometry import Size
from textual.widget import Widget

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import LoaError, Variant
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from loa_tui.text import format_sentence
from loa_tui.tui import layout
from loa_tui.tui.app_base import AppBase, get_app
from loa_tui.tui.keys import Action, KeyBinding, find_action
from loa_tui.tui.text import MessageLine, style_text
from loa_tui.tui.textual_patches.rendering import BlankContainer, DirectPaintScreen
from loa_tui.tui.widgets.bars import KeyBar, TitleBar
from loa_tui.tui.widgets.body import ActionRequested, Body
lazy from loa_tui.presenters.game import GameController

_CANCEL_CHECK_SECONDS = 0.05


class BackgroundWorker:
    """Runs one task at a time in a worker thread, and delivers its result on the screen's thread."""

    def __init__(self, screen: Widget) -> None:
        self._screen = screen
        self._search_limits: SearchLimits | None = None

    @property
    def is_busy(self) -> bool:
        return self._search_limits is not None

    def run_task[Answer](
        self, task: Callable[[SearchLimits], Answer], on_done: Callable[[Answer], object], min_seconds: float = 0
    ) -> None:
        """Cancel any running task, run `task` in a thread, and pass the result to `on_done` unless `task` is cancelled.

        `on_done` is called no sooner than `min_seconds` from now. A `LoaError` raised by `task` or `on_done` is shown
        on the screen that owns this worker.
        """
        self.cancel_task()
        search_limits, deadline = SearchLimits(), time.monotonic() + min_seconds
        self._search_limits = search_limits

        def run_in_thread() -> None:
            deliver: Action
            try:
                deliver = partial(on_done, task(search_limits))
            except LoaError as error:
                deliver = partial(_raise_error, error)
            while not search_limits.cancelled and (remaining_seconds := deadline - time.monotonic()) > 0:
                time.sleep(min(remaining_seconds, _CANCEL_CHECK_SECONDS))
            self._screen.post_message(
                ActionRequested(partial(self._deliver_result_unless_cancelled, search_limits, deliver))
            )

        self._screen.run_worker(run_in_thread, thread=True, description="search")

    def cancel_task(self) -> None:
        """Cancel the running task and discard its result."""
        if self._search_limits:
            self._search_limits.cancel()
        self._search_limits = None

    def _deliver_result_unless_cancelled(self, search_limits: SearchLimits, deliver: Action) -> None:
        if search_limits is self._search_limits:
            self._search_limits = None
            deliver()


def _raise_error(error: LoaError) -> None:
    raise error


type Tabs = Mapping[str, Callable[[], BaseScreen]]
"""Screen factories of one section, keyed by tab title."""


def build_tab_screen(tabs: Tabs, title: str | None = None) -> BaseScreen:
    """Create the screen for the tab named `title`, or for the first tab by default.

    `tabs` maps each tab's title to its screen factory. The Tab key switches to the next tab.
    """
    title = title or next(iter(tabs))
    screen = tabs[title]()
    if len(tabs) > 1:
        screen.tabs, screen.tab = tabs, title
    return screen


class BaseScreen(DirectPaintScreen):
    """Base class of all screens, with a title bar, a body, a message line and a key bar.

    A subclass sets `body`, fills it in `update_view`, and declares its keys in `get_screen_bindings`.
    """

    AUTO_FOCUS = ""
    STAYS_OPEN_BELOW_GAME_SCREEN = False
    """Whether a game opens above this screen instead of replacing it."""
    ALLOWS_AUTO_NAVIGATION = False
    """Whether a live game opens automatically above this screen when an opponent accepts the user's challenge."""
    DEPENDS_ON_LOBBY = False
    """Whether each lobby notification calls `update_view` while this is the top screen."""
    IS_TRANSPARENT = False
    """Whether the screen below is visible around this screen's `#box`."""
    IS_AUXILIARY = False
    """Whether this is a dialog or help screen, so that `allows_auto_navigation` of the screen below applies instead."""
    AWAITS_ANSWER = False
    """Whether this screen prompts for input. A live game that starts during the prompt opens after this screen closes.
    """
    body: Body
    banner: Widget | None = None
    """An optional widget above the body, such as a logo."""
    variant: Variant | None = None
    """The variant whose rules the help screen lists first."""
    game_controller: GameController | None = None
    """The controller of the game that is played or spectated on this screen."""
    tabs: Tabs = {}
    tab = ""
    """This screen's key in `tabs`, or "" if it was not opened as a tab."""

    def __init__(self) -> None:
        super().__init__()
        self.ready = asyncio.Event()
        self.background_worker = BackgroundWorker(self)
        self.title_bar = TitleBar(self.open_tab)
        self.message = MessageLine(id="message")
        self.key_bar = KeyBar()

    @property
    def app_base(self) -> AppBase:
        return get_app(self)

    @property
    def user(self) -> UserSession:
        return self.app_base.user

    # Hooks for subclasses

    def get_screen_bindings(self) -> list[KeyBinding]:
        """Return this screen's key bindings, most important first, excluding the `body` and exit bindings."""
        return []

    def update_view(self) -> None:
        """Update the widgets from the current state."""

    def handle_screen_mount(self) -> None:
        """Run one-time setup after the screen is mounted."""

    def handle_screen_resume(self) -> None:
        """Update the widgets when this screen becomes the top screen."""
        self.update_view()

    def handle_window_resize(self) -> None:
        """Update any text that depends on the window size."""

    def go_back(self) -> None:
        """Handle the Escape key. The default implementation closes the screen."""
        self.app_base.close_screen()

    def handle_screen_close(self) -> None:
        """Release resources when this screen is closed. This hook is not called when the app exits."""

    def handle_notification(self, notification: ChangeNotification) -> None:
        """Handle `notification`, which reports a change made by another player, the admin or the server."""
        if self.DEPENDS_ON_LOBBY and notification.topic is Topic.LOBBY and self.is_active:
            self.update_view()

    def handle_save_status_changed(self) -> None:
        """Update the screen when database writes start to fail, or succeed again."""

    def allows_auto_navigation(self) -> bool:
        """Return whether the app may switch from this screen to a new game when the user's challenge is accepted."""
        return self.ALLOWS_AUTO_NAVIGATION

    def get_displayed_tournament_id(self) -> int | None:
        """Return the ID of the tournament whose status this screen displays, or None if there is no such tournament."""
        return None

    # Keys

    def get_bindings(self) -> list[KeyBinding]:
        """Return all current key bindings, in the order of the key bar and the help screen."""
        return [
            *self._get_tab_bindings(),
            *self.body.get_bindings(),
            *self.get_screen_bindings(),
            *self.get_exit_bindings(),
        ]

    def _get_tab_bindings(self) -> list[KeyBinding]:
        if not (titles := list(self.tabs)):
            return []
        index = titles.index(self.tab)
        next_title, previous_title = titles[(index + 1) % len(titles)], titles[index - 1]
        actions = {"tab": partial(self.open_tab, next_title), "shift+tab": partial(self.open_tab, previous_title)}
        return [KeyBinding(actions, next_title.lower(), "the next of the tabs at the top")]

    def open_tab(self, title: str) -> None:
        if title != self.tab and self.app.screen is self:
            self.app.switch_screen(build_tab_screen(self.tabs, title))

    def get_exit_bindings(self) -> list[KeyBinding]:
        return [
            KeyBinding({"escape": self.go_back}, "back", "go back", always_visible=True),
            KeyBinding({"question_mark": self.show_help}, "help", always_visible=True),
            KeyBinding({"q": self.app.exit}, "quit", "quit"),
        ]

    def dispatch_key_press(self, key: str) -> bool:
        """Run the action bound to the Textual key name `key`, and return whether an action was bound.

        Enabled bindings take precedence over disabled bindings, and the screen's bindings over the bindings of `body`.
        """
        # An East Asian input method types full-width characters, which stand for their ASCII forms.
        key = unicodedata.normalize("NFKC", key).removeprefix("fullwidth_")
        with self._catch_and_show_errors():
            self.body.on_before_key_press(key)
        bindings = [
            *self._get_tab_bindings(),
            *self.body.get_priority_bindings(),
            *self.get_screen_bindings(),
            *self.body.get_bindings(),
            *self.get_exit_bindings(),
        ]
        if action := find_action(bindings, key):
            self.perform_action(action)
        return action is not None

    def should_buffer_keys_after(self, key: str) -> bool:
        """Return whether the focused widget may close this screen when handling the key press `key`.

        After True is returned, the app buffers later key presses until this screen calls `release_buffered_keys`.
        """
        return False

    def perform_action(self, action: Action) -> None:
        """Run `action`, display any `LoaError` that it raises, and update the key bar."""
        with self._catch_and_show_errors():
            action()
        self.key_bar.set_bindings(self.get_bindings())

    @contextmanager
    def _catch_and_show_errors(self) -> Iterator[None]:
        try:
            yield
        except LoaError as error:
            self.show_error(error)

    def on_action_requested(self, request: ActionRequested) -> None:
        request.stop()
        self.perform_action(request.action)

    def show_help(self) -> None:
        self.app_base.show_help(self.variant, self.get_bindings(), self.message.get_text_if_truncated())

    # Messages

    def show_title(self, title: str, note: str = "") -> None:
        self.title_bar.set_title(self.tab or title, note, list(self.tabs))

    def show_message(self, text: str, style: str = "") -> None:
        self.message.set_content(style_text(text, style))

    def show_error(self, error: LoaError) -> None:
        self.show_message(format_sentence(error), "$warning")

    def copy_text(self, text: str, description: str) -> None:
        self.app.copy_to_clipboard(text)
        self.show_message(f"Copied the {description}, if your terminal lets programs use the clipboard.")

    # Textual integration

    @override
    def compose(self) -> ComposeResult:
        banners = [self.banner] if self.banner else []
        self._container = BlankContainer(self.title_bar, *banners, self.body, self.message, id="container")
        self._apply_layout(self.app.size)
        yield self._container
        yield self.key_bar

    def _apply_layout(self, window_size: Size) -> None:
        screen_layout = self.body.fit_to_window(window_size)
        self._container.styles.max_width, self._container.styles.max_height = screen_layout.max_size
        self.message.styles.offset = 0, screen_layout.message_row
        self.update_classes(
            {css_class: css_class in screen_layout.css_classes for css_class in layout.LAYOUT_CLASSES}, animate=False
        )

    def refresh_appearance(self) -> None:
        """Apply a changed theme or board rendering mode."""
        self._apply_layout(self.app.size)
        self.body.refresh_appearance()
        for widget in self.query("*"):
            widget.refresh()

    def on_resize(self, event: Resize) -> None:
        self._apply_layout(event.size)
        self.perform_action(self.handle_window_resize)

    def on_mount(self) -> None:
        self._apply_layout(self.app.size)  # Terminal responses may have arrived since the screen was composed.
        self.perform_action(self.update_view)
        self.perform_action(self.handle_screen_mount)
        self.ready.set()

    def on_screen_resume(self) -> None:
        self.perform_action(self.handle_screen_resume)
        self.app_base.open_deferred_game()

    def on_unmount(self) -> None:
        self.background_worker.cancel_task()
        self.ready.set()
