"""The session of one browser tab, which handles requests and notifications and returns views."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from loa_tui.presenters.browser_session import BrowserSession
from loa_tui.presenters.game import BackgroundTask
from loa_tui.presenters.notifications import Display, Notification, NotificationPresenter
from loa_tui.rules import LoaError
from loa_tui.session.backend import NO_GAME_ID
from loa_tui.text import format_sentence
from loa_tui.web import components, routes
from loa_tui.web.components import Component
from loa_tui.web.page import Page, Params
from loa_tui.web.pages.account import RelinkedError
from loa_tui.web.pages.home import ErrorPage


class TabSession:
    """The server-side state of one browser tab: its current page and its undelivered events.

    Its methods access the database, so they must run in the database thread.
    """

    def __init__(self, browser: BrowserSession) -> None:
        self._browser = browser
        self._page = Page(browser)
        self._is_opened = False
        self._page_paths: set[str] = set()
        """The paths that the current page has had. A game's path changes at its first move."""
        self._shows_error_page = False
        self._navigating_request: Params | None = None
        """The command that led to the current page, without its ID."""
        self._notifier = NotificationPresenter(browser.user)
        self._transient_fields: Component = {}
        """Fields that are sent with the next view only."""
        self._toasts: list[Component] = []
        self.is_relinked = False
        """Whether the browser has been linked to another member. If so, the session must get no further requests."""
        self.game_notified_at: float | None = None
        """The Unix time at which the server was notified of a game change that this tab has not yet displayed."""

    @property
    def background_task(self) -> BackgroundTask | None:
        """The task whose result the current page is waiting for, or None."""
        return self._page.background_task

    @property
    def has_pending_writes(self) -> bool:
        """Whether a database write has failed to commit. Call `retry_pending_writes` until this property is false."""
        return self._browser.user.retry_queue.error is not None

    def handle_request(self, params: Params) -> Component | None:
        """Run the command `params["cmd"]`, and return the new view, whose "replyTo" key repeats `params["id"]`.

        The command runs on the page at `params["path"]`, or on the current page if `params` has no "path". If the
        command linked the browser to another player, set `is_relinked` and return None.
        """
        command = params.get("cmd", "")
        self._transient_fields["replyTo"] = params.get("id", "")
        try:
            if command == "open":
                self._run_action_reporting_errors(self._browser.log_in_if_registered)
                self._transient_fields["playerKey"] = "" if self._browser.is_locked else self._browser.player_key
                self._navigating_request = None
                self._open_page(params.get("value", ""))
                self._poll_lobby_notifications()
            elif command == "refresh":
                self._refresh_page()
            elif not self._run_action_reporting_errors(partial(self._run_page_command, params)):
                self._refresh_page()  # The cause, such as the end of the game, is shown with the error.
        except RelinkedError:
            self.is_relinked = True
            return None
        return self._build_view()

    def on_task_done(self, task: BackgroundTask, result: object) -> Component | None:
        """Apply the `result` of `task` and return the new view, or return None if the page no longer awaits `task`."""
        if task is not self.background_task:
            return None
        self._run_action_reporting_errors(partial(self._page.on_task_done, task, result))
        return self._build_view()

    def on_game_changed(self) -> Component | None:
        """Refresh the page after a game notification. Return the view, or None if it is unchanged."""
        return self._build_view() if self._refresh_page() else None

    def on_lobby_changed(self) -> Component | None:
        """Refresh the page and poll the user's events. Return the view, or None if it is unchanged."""
        if not self._is_opened or self._browser.is_locked:
            return None
        previous_fields = self._build_notification_fields()
        has_changed = self._refresh_page()
        self._poll_lobby_notifications()
        has_changed = has_changed or previous_fields != self._build_notification_fields()
        return self._build_view() if has_changed or self._toasts or self._page.next_path else None

    def on_tournament_paired(self) -> Component | None:
        """Refresh the page after the user is paired in a tournament. Return the view, or None if it is unchanged.

        This method only calls `on_lobby_changed`. It exists because the WebSocket connection schedules
        `on_lobby_changed` at low priority, and a pairing must not be delayed.
        """
        return self.on_lobby_changed()

    def retry_pending_writes(self) -> Component:
        """Retry the writes that failed to commit, and return the view."""
        self._apply_notifications_to_page(self._notifier.retry_pending_writes())
        return self._build_view()

    def close(self) -> None:
        """Leave the current page, and close the browser session."""
        self._run_action_reporting_errors(self._page.on_leave)
        self._browser.close()

    def _run_action_reporting_errors(self, action: Callable[[], object]) -> bool:
        """Call `action`, and return whether it succeeded. If it raises `LoaError`, put the error message in the next
        view.
        """
        try:
            action()
        except LoaError as error:
            self._transient_fields["error"] = format_sentence(error)
            return False
        return True

    def _run_page_command(self, params: Params) -> None:
        """Run the command `params["cmd"]` on the page at `params["path"]`, which is the page that sent the command.

        If the tab now shows a different page, open the page at `params["path"]` temporarily, without displaying it.
        """
        request = {name: value for name, value in params.items() if name != "id"}
        if "path" not in params or params["path"] in self._page_paths:
            self._page.run_command(params)
            self._navigating_request = request if self._page.next_path else None
        elif request != self._navigating_request:  # The second request of a double tap has already had its effect.
            try:
                self._run_command_on_undisplayed_page(params)
            finally:
                self._browser.user.backend.set_viewed_game(NO_GAME_ID)
                self._refresh_page()
                if self._page.game_controller:
                    self._page.game_controller.enter_game()
                self._poll_lobby_notifications()

    def _run_command_on_undisplayed_page(self, params: Params) -> None:
        page = routes.open_page(self._browser, params["path"])
        try:
            page.run_command(params)
            page.poll_events()
        finally:
            page.on_leave()
        if page.background_task and not page.background_task.is_engine_move:
            raise LoaError("that was not finished, because its page is no longer open")
        if page.next_path:
            self._toasts.append(components.build_link("Continue with your earlier choice", page.next_path))

    def _open_page(self, path: str) -> None:
        self._run_action_reporting_errors(self._page.on_leave)
        self._browser.user.backend.set_viewed_game(NO_GAME_ID)
        self._is_opened = True
        try:
            self._page = routes.open_page(self._browser, path)
        except LoaError as error:
            self._page = ErrorPage(self._browser, path, error)
        self._page_paths = {path}

    def _refresh_page(self) -> bool:
        self._page.notified_at = self.game_notified_at
        with suppress(LoaError):
            if not isinstance(self._page, ErrorPage):
                return self._page.refresh_state() or self._shows_error_page
        self._open_page(self._page.path)  # This displays the error, or the page if its cause has gone.
        return True

    def _build_display_state(self) -> Display:
        page = self._page
        is_waiting = page.allows_auto_navigation or bool(page.next_path)
        return Display(page.game_controller, (), page.tournament_id, is_waiting, lists_own_turns=True)

    def _sync_notification_presenter(self) -> None:
        if self._notifier.user is not self._browser.user:
            self._notifier = NotificationPresenter(self._browser.user)
        if self._page.game_controller:
            self._notifier.mark_game_opened(self._page.game_controller)

    def _poll_lobby_notifications(self) -> None:
        if not self._browser.is_locked:
            self._sync_notification_presenter()
            self._apply_notifications_to_page(self._notifier.poll_lobby(self._build_display_state()))

    def _apply_notifications_to_page(self, notifications: Iterable[Notification]) -> None:
        for notification in notifications:
            path, text, title = _find_notification_url_path(notification), notification.text, notification.title
            if path and notification.opens_game:
                self._page.next_path = path
            elif path and text:
                self._toasts.append(components.build_link(title or text, path, text if title else ""))
            elif text:
                self._toasts.append(components.build_paragraph(text, f"{title}:" if title else ""))

    def _build_view(self) -> Component:
        self._run_action_reporting_errors(self._page.poll_events)
        while path := self._page.next_path:
            self._transient_fields["push"] = self._page.stays_in_history
            self._open_page(path)
        self._sync_notification_presenter()
        try:
            view, self._shows_error_page = self._page.build_view(), False
        except LoaError as error:
            view, self._shows_error_page = ErrorPage(self._browser, self._page.path, error).build_view(), True
        self._page_paths.add(self._page.path)
        view.setdefault("heading", self._page.title)
        view |= {"path": self._page.path, **self._transient_fields}
        extras = {"toasts": self._toasts, "auxiliary": self._page.is_auxiliary, **self._build_notification_fields()}
        view |= {name: value for name, value in extras.items() if value}
        self._transient_fields, self._toasts = {}, []
        return view

    def _build_notification_fields(self) -> Component:
        display = self._build_display_state()
        urgent_links = [
            components.build_link((turn.text or "").removesuffix("."), f"/game/{turn.game_id}", is_primary=True)
            for turn in self._notifier.list_real_time_turn_notifications(display)
        ]
        return {"title": self._notifier.format_window_title(display), "urgent": urgent_links}


def _find_notification_url_path(notification: Notification) -> str | None:
    if notification.game_id:
        return f"/game/{notification.game_id}"
    if notification.tournament_id:
        return f"/tournament/{notification.tournament_id}"
    if notification.invitation_code:
        return f"/join/{notification.invitation_code}"
    return "/lobby" if notification.challenge_id else None
