"""The Textual application: screen navigation, dispatch of keys and events, and terminal setup and restoration."""

import asyncio
import contextlib
import gc
import os
import re
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TextIO, override

from rich.console import Console
from textual import events as textual_events
from textual.binding import Binding
from textual.errors import NoWidget
from textual.filter import LineFilter
from textual.widget import Widget

from loa_tui.presenters import lifecycle
from loa_tui.presenters.lifecycle import DrillTarget, PuzzleTarget, StartupTarget
from loa_tui.presenters.notifications import Display, Notification, NotificationKind, NotificationPresenter
from loa_tui.rules import Game, Variant
from loa_tui.session import processes
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.input_timestamps import InputTimestampQueue
from loa_tui.session.retry_queue import RETRY_INTERVAL_SECONDS
from loa_tui.session.user_session import UserSession
from loa_tui.text import strip_control_chars
from loa_tui.tui import palette
from loa_tui.tui.app_base import AppBase
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.image_overlay import ImageOverlay
from loa_tui.tui.keys import KeyBinding
from loa_tui.tui.output_filters import AsciiFilter, NoBoldFilter, NoColourFilter
from loa_tui.tui.terminal_queries import supports_utf8
from loa_tui.tui.textual_patches.input import (
    build_blocking_driver,
    exit_on_hangup,
    suspend_app,
    wait_for_event_bubbling,
)
from loa_tui.tui.textual_patches.rendering import PositionedStrips
lazy from loa_tui.learning.drills.exercises import create_drill_exercise
lazy from loa_tui.presenters import navigation
lazy from loa_tui.presenters.game import GameController
lazy from loa_tui.tui.screens.collection import build_screen_for_games
lazy from loa_tui.tui.screens.game import GameScreen
lazy from loa_tui.tui.screens.help import HelpScreen
lazy from loa_tui.tui.screens.home import HomeScreen
lazy from loa_tui.tui.screens.practice import build_exercise_screen, build_puzzle_screen
lazy from loa_tui.tui.screens.review_summary import ReviewSummaryScreen
lazy from loa_tui.tui.screens.tournament import TournamentScreen

_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"
_TOAST_SECONDS = {
    NotificationKind.TOURNAMENT: 10,
    NotificationKind.PAIRED: 30,
    NotificationKind.STALL_WARNING: 30,
    NotificationKind.INVITATION: 30,
    NotificationKind.ANNOUNCEMENT: 30,
}
_KINDS_LISTED_IN_CLUB = (NotificationKind.GAME_STARTED, NotificationKind.PAIRED, NotificationKind.CHALLENGE)
_ASCII_ONLY = AsciiFilter()
_COLOURLESS = NoColourFilter()
_NO_BOLD = NoBoldFilter()
_GC_DISABLED_SECONDS = 0.3
# Textual's default screen and the first application screen.
_BASE_SCREEN_COUNT = 2
# kitty reports modifier keys as separate key events, which must not interrupt a partly typed move.
_MODIFIER_KEY_PATTERN = re.compile(r"_(shift|control|alt|super|hyper|meta|lock)$")


class LoaApp(AppBase):
    """The terminal application. The first screen shows `startup_target`, or is the home screen if `startup_target` is
    None.
    """

    CSS_PATH = "app.tcss"
    TITLE = "loa"
    # The command palette can write a screenshot to disk, which remote users must not be able to do.
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    BINDINGS = [Binding("ctrl+c", "quit", show=False, priority=True)]

    def __init__(
        self,
        user: UserSession,
        startup_target: StartupTarget = None,
        only_ascii: bool = False,
        pictures: str | None = None,
    ) -> None:
        super().__init__(user, only_ascii, pictures)
        self._overlay = ImageOverlay(self)
        self._startup_target = startup_target
        self._notifier = NotificationPresenter(user)
        self._terminal_title = ""
        self._buffered_keys: list[textual_events.Key] | None = None
        self.animation_level = "none"
        self.set_class(palette.is_16_colour_system(self.colour_system), "sixteen")
        self.set_class(self.colourless, "colourless")
        for theme in palette.THEMES:
            self.register_theme(theme)
        self.set_initial_theme(self.preferred_theme)

    @override
    def get_line_filters(self) -> Sequence[LineFilter]:
        filters = super().get_line_filters()
        if self.colourless:
            filters = [*filters, _COLOURLESS]
        if self.theme == palette.LIGHT_THEME_16_COLOURS.name:
            filters = [*filters, _NO_BOLD]
        return [*filters, _ASCII_ONLY] if self.only_ascii else filters

    def on_mount(self) -> None:
        # The first frame does not wait for the responses. Most arrive while it is being built.
        self.write_to_terminal(self.terminal.build_queries())
        if self.user.backend.is_remote:
            self.write_to_terminal(_SAVE_TITLE)
            self.call_later(self._handle_notification, ChangeNotification(Topic.LOBBY))
        self.user.backend.subscribe_to_changes(partial(self.call_later, self._handle_notification))
        self.push_screen(build_screen_for_target(self.user, self._startup_target))
        if not gc.isenabled():
            self.set_timer(_GC_DISABLED_SECONDS, _freeze_startup_objects_and_enable_gc)
        asyncio.get_running_loop().call_later(RETRY_INTERVAL_SECONDS, self._retry_pending_writes)
        if heartbeat := self.user.backend.heartbeat_seconds:
            self.set_interval(heartbeat, lambda: self._notifier.send_heartbeat(self._build_display_state()))
        if not self.is_headless:
            self._install_exit_handlers()

    def _install_exit_handlers(self) -> None:
        for signal_number in processes.TERMINATION_SIGNALS:
            with contextlib.suppress(NotImplementedError):
                asyncio.get_running_loop().add_signal_handler(
                    signal_number, self.exit, None, processes.compute_signal_exit_status(signal_number)
                )
        exit_on_hangup(self._close_user_session)

    def _close_user_session(self) -> None:
        lifecycle.shut_down_session(self.user, _print_sanitized_text)
        self.user.close()

    @override
    async def on_event(self, event: textual_events.Event) -> None:
        """Dispatch key events to the top screen sequentially and in input order, regardless of focus."""
        if isinstance(event, textual_events.Key) and not event.is_forwarded and (screen := self._top_screen):
            if _MODIFIER_KEY_PATTERN.search(event.key):
                return
            if self._buffered_keys is not None:
                self._buffered_keys.append(event)
                return
            if event.key == "ctrl+z" and not self.user.backend.is_remote:
                self._suspend_process(screen)
                return
            if event.key == "ctrl+l":
                self._overlay.repaint_screen()
                return
            # Typed-ahead keys wait until their target screen is mounted.
            await screen.ready.wait()
            if screen.dispatch_key_press(event.key):
                return
            if screen.should_buffer_keys_after(event.key):
                self._buffered_keys = []
        elif isinstance(event, textual_events.Resize):
            self._overlay.handle_resize(event.size)
        elif isinstance(event, textual_events.AppFocus | textual_events.AppBlur):
            self._overlay.handle_focus_change(isinstance(event, textual_events.AppFocus))
        target = self._find_click_target_in_server_game(event)
        await super().on_event(event)
        if target:
            await wait_for_event_bubbling(target)

    def _find_click_target_in_server_game(self, event: textual_events.Event) -> Widget | None:
        """Return the widget that receives `event`, if `event` is a mouse button press or release during a game on a
        server.

        Return None for any other event, if the top screen does not show a game, or if no server timestamps the user's
        input.
        """
        if not isinstance(event, textual_events.MouseDown | textual_events.MouseUp) or event.is_forwarded:
            return None
        if not (self.user.backend.input_timestamps and self._top_screen and self._top_screen.game_controller):
            return None
        with contextlib.suppress(NoWidget):
            return self.mouse_captured or self.get_widget_at(event.x, event.y)[0]
        return None

    @override
    def release_buffered_keys(self) -> None:
        self.call_later(self._replay_buffered_keys)

    async def _replay_buffered_keys(self) -> None:
        buffered_keys, self._buffered_keys = self._buffered_keys or [], None
        for key in buffered_keys:
            await self.on_event(key)

    # Terminal control

    def handle_terminal_response(self, response: re.Match[str]) -> None:
        """Apply `response`, a reply to a terminal query. Called in the input thread."""
        if self.terminal.apply_response(response):
            self.call_later(self.refresh_appearance)

    def _suspend_process(self, screen: BaseScreen) -> None:
        """Suspend the process (Ctrl-Z), and pause the displayed game's clock until the process resumes.

        An error from pausing the clock is shown on `screen`.
        """
        controller = self._build_display_state().game
        if controller:
            screen.perform_action(controller.suspend_game)
        self._overlay.clear_images()
        suspend_app(self)
        if controller:
            controller.resume_game()
        self.screen.refresh(layout=True)

    @override
    def refresh_appearance(self) -> None:
        self.theme = self.preferred_theme.name
        for screen in self._iter_mounted_screens():
            screen.refresh_appearance()

    @override
    def rewrite_update(self, text: PositionedStrips, whole_screen: bool) -> str | None:
        return self._overlay.rewrite_update(text, whole_screen)

    def on_unmount(self) -> None:
        self._overlay.clear_images()
        if self.user.backend.is_remote:
            self.write_to_terminal(_RESTORE_TITLE)

    # Screens

    @property
    def _top_screen(self) -> BaseScreen | None:
        top = self.screen_stack[-1] if self.screen_stack else None
        return top if isinstance(top, BaseScreen) else None

    def _iter_mounted_screens(self) -> Iterator[BaseScreen]:
        """Iterate over the screens on the stack that have finished mounting."""
        return (screen for screen in self._list_stacked_screens() if screen.ready.is_set())

    def _list_stacked_screens(self) -> list[BaseScreen]:
        return [screen for screen in self.screen_stack if isinstance(screen, BaseScreen)]

    @override
    def open_game(self, controller: GameController) -> None:
        self._notifier.mark_game_opened(controller)
        while self._top_screen and not self._top_screen.STAYS_OPEN_BELOW_GAME_SCREEN:
            self._top_screen.handle_screen_close()
            if len(self.screen_stack) == _BASE_SCREEN_COUNT:
                self.switch_screen(build_screen_for_target(self.user, controller))
                return
            self.pop_screen()
        self.push_screen(build_screen_for_target(self.user, controller))

    def _open_started_live_game(self, game_id: int, tournament_id: int | None) -> None:
        """Open the screen of the newly started game `game_id`.

        If `tournament_id` is given, first push that tournament's standings screen, unless the screen stack already
        contains the standings or a game screen.
        """
        controller = navigation.open_game(self.user, game_id)
        self.clear_notifications()
        if tournament_id and not any(
            screen.game_controller or screen.get_displayed_tournament_id() == tournament_id
            for screen in self._list_stacked_screens()
        ):
            self.push_screen(TournamentScreen(tournament_id))
        self.open_game(controller)

    @override
    def open_review(self, game: Game) -> None:
        self.push_screen(ReviewSummaryScreen(game))

    @override
    def close_screen(self) -> None:
        if self._top_screen:
            self._top_screen.handle_screen_close()
        if len(self.screen_stack) > _BASE_SCREEN_COUNT:
            self.pop_screen()
        else:
            # If a CLI command opened a game directly, the stack has no home screen yet.
            self.switch_screen(build_screen_for_target(self.user, None))

    @override
    def show_help(self, variant: Variant | None, bindings: Sequence[KeyBinding], message: str) -> None:
        self.push_screen(HelpScreen(variant, bindings, message))

    # Notifications

    def _retry_pending_writes(self) -> None:
        """Retry failed database writes, and schedule the next call after `RETRY_INTERVAL_SECONDS`.

        An asyncio timer is used because it costs less CPU time than a Textual timer.
        """
        if self.is_running:
            asyncio.get_running_loop().call_later(RETRY_INTERVAL_SECONDS, self._retry_pending_writes)
            if notifications := self._notifier.retry_pending_writes():
                self.call_later(self._show_notifications, notifications)
            self.open_deferred_game()

    @override
    def open_deferred_game(self) -> None:
        if self._notifier.deferred_game_id:
            self.call_later(self._handle_notification, ChangeNotification(Topic.LOBBY))

    def _build_display_state(self) -> Display:
        if not (screens := self._list_stacked_screens()[::-1]):
            return Display()
        visible_screen = next(screen for screen in screens if not screen.IS_TRANSPARENT)
        return Display(
            visible_screen.game_controller,
            tuple(filter(None, (screen.game_controller for screen in screens if screen is not visible_screen))),
            visible_screen.get_displayed_tournament_id(),
            is_waiting=next(screen for screen in screens if not screen.IS_AUXILIARY).allows_auto_navigation(),
            lists_own_turns=visible_screen.STAYS_OPEN_BELOW_GAME_SCREEN,
            awaits_input=screens[0].AWAITS_ANSWER,
        )

    def _handle_notification(self, change: ChangeNotification) -> None:
        for screen in self._iter_mounted_screens():
            screen.perform_action(partial(screen.handle_notification, change))
        if change.topic in (Topic.LOBBY, Topic.PAIRED):
            self._show_notifications(self._notifier.poll_lobby(self._build_display_state()))
        elif change.topic is Topic.OWN_GAMES:
            self._show_notifications(self._notifier.poll_own_games(self._build_display_state()))
        if (title := self._notifier.format_window_title(self._build_display_state())) != self._terminal_title:
            self._terminal_title = title
            self.write_to_terminal(f"\x1b]2;{title}\x07")

    def _show_notifications(self, notifications: Sequence[Notification]) -> None:
        # Opening a game clears the earlier toasts, so it comes first.
        for notification in sorted(notifications, key=lambda notification: not notification.opens_game):
            kind, screen = notification.kind, self._top_screen
            if notification.opens_game and notification.game_id and screen:
                screen.perform_action(
                    partial(self._open_started_live_game, notification.game_id, notification.tournament_id)
                )
            elif notification.text:
                is_deferred = notification.game_id and notification.game_id == self._notifier.deferred_game_id
                hint = " It opens when you have answered." if is_deferred else " It is under Club."
                self.notify(
                    notification.text + (hint if kind in _KINDS_LISTED_IN_CLUB else ""),
                    title=notification.title or "",
                    severity="warning" if kind is NotificationKind.STALL_WARNING else "information",
                    timeout=_TOAST_SECONDS.get(kind),
                    markup=False,
                )
            if kind is NotificationKind.SAVE_STATUS and screen and screen.ready.is_set():
                screen.perform_action(screen.handle_save_status_changed)
            if notification.rings_bell:
                self.bell()


def build_screen_for_target(user: UserSession, target: StartupTarget) -> BaseScreen:
    """Return the screen for `target`: a game, loaded game records or an exercise. None selects the home screen."""
    if target is None:
        return HomeScreen()
    if isinstance(target, GameController):
        return GameScreen(target)
    if isinstance(target, PuzzleTarget):
        return build_puzzle_screen(user, target.selector)
    if isinstance(target, DrillTarget):
        return build_exercise_screen(create_drill_exercise(user, *target))
    return build_screen_for_games(user, target)


def _freeze_startup_objects_and_enable_gc() -> None:
    """Exclude the objects created at startup from garbage collection with `gc.freeze`, and enable the collector.

    Those objects are in use until the process exits, so scanning them would waste time.
    """
    gc.freeze()
    gc.enable()


def _print_sanitized_text(text: str) -> None:
    """Print `text` without control characters. Call only after the app has restored the terminal."""
    for line in text.split("\n"):
        print(strip_control_chars(line), flush=True)


def run_app(
    user: UserSession,
    startup_target: StartupTarget,
    only_ascii: bool | None,
    error_stream: TextIO | None = None,
    pictures: str | None = None,
) -> int:
    """Run the app for `user`, starting at `startup_target`, and return the exit status.

    `only_ascii` restricts output to ASCII; None detects the need from the locale. A crash is reported to
    `error_stream`, or to the terminal if `error_stream` is None. `pictures`, if given, overrides the user's `pictures`
    setting, which selects the terminal graphics protocol.
    """
    # An interpreted search holds the GIL, so a short switch interval keeps input latency low.
    sys.setswitchinterval(0.0005)
    app = LoaApp(user, startup_target, not supports_utf8() if only_ascii is None else only_ascii, pictures)
    if os.name == "posix":
        app.driver_class = build_blocking_driver(
            app.handle_terminal_response, user.backend.input_timestamps or InputTimestampQueue()
        )
    if error_stream:
        app.error_console = Console(file=error_stream, width=120, color_system=None)
    with processes.exit_on_termination_signal():
        try:
            app.run()
        finally:
            lifecycle.shut_down_session(user, _print_sanitized_text)
    return app.return_code or 0
