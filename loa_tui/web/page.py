"""The base class of pages, and request parameter parsing."""

from collections.abc import Callable, Mapping

from loa_tui.presenters.browser_session import BrowserSession
from loa_tui.presenters.game import BackgroundTask, GameController
from loa_tui.rules import LoaError
from loa_tui.session.user_session import UserSession
from loa_tui.text import quote_input
from loa_tui.web.components import Component

type Params = Mapping[str, str]
"""The parameters of a request or a URL query. They are untrusted client input."""


def parse_choice[Option](params: Params, name: str, options: Mapping[str, Option]) -> Option:
    """Return the value in `options` for the key `params[name]`. Raise `LoaError` if `options` has no such key."""
    if (value := params.get(name, "")) not in options:
        raise LoaError(f"{quote_input(value)} is not a choice of {name}")
    return options[value]


class Page:
    """Base class of a web page that is open in one browser tab. It holds the page's state, handles commands and builds
    the view.
    """

    path = "/"
    """The URL path that reopens the page in its current state."""
    title = ""
    allows_auto_navigation = False
    """Whether the tab may navigate from this page to a game that has just started."""
    depends_on_lobby = False
    """Whether the view must be rebuilt on each lobby notification."""
    is_auxiliary = False
    """Whether the header's button returns to the previous page instead of the home page."""
    stays_in_history = True
    """Whether navigating to `next_path` pushes a browser history entry instead of replacing this one."""
    game_controller: GameController | None = None
    notified_at: float | None = None
    """During `refresh_state`, the Unix time at which the server was notified of a change to the displayed game."""
    tournament_id: int | None = None
    """The tournament whose status the page displays, so that its notices need no toast."""

    def __init__(self, browser: BrowserSession) -> None:
        self.browser = browser
        self.next_path = ""
        """A handler sets this to navigate to another page."""

    @property
    def user(self) -> UserSession:
        return self.browser.user

    @property
    def background_task(self) -> BackgroundTask | None:
        """The task whose result the page is waiting for, or None."""
        return None

    def on_task_done(self, task: BackgroundTask, result: object) -> None:
        """Pass `result` to the completion callback of the background task `task`."""
        task.on_done(result)

    def get_handlers(self) -> Mapping[str, Callable[[Params], object]]:
        """Return the page's request handlers by command name."""
        return {}

    def run_command(self, params: Params) -> None:
        """Run the handler of the command `params["cmd"]`. Raise `LoaError` if the page has no such handler."""
        if not (handler := self.get_handlers().get(command := params.get("cmd", ""))):
            if command == "move":  # An aborted game's path shows its invitation.
                raise LoaError("the game ended before that move arrived")
            raise LoaError(f"{quote_input(command)} can't be done on this page")
        handler(params)

    def refresh_state(self) -> bool:
        """Reload state that other clients may have changed, and return whether the view must be rebuilt."""
        return self.depends_on_lobby

    def poll_events(self) -> bool:
        """Process the events that the last command produced, and return whether there were any.

        This method is called before `build_view`.
        """
        return False

    def build_view(self) -> Component:
        """Return the JSON-serializable description of this page that the browser renders.

        A page with a board overrides this method. Other pages override `build_components`.
        """
        return {"components": self.build_components(), "actions": []}

    def build_components(self) -> list[Component]:
        return []

    def on_leave(self) -> None:
        """Release the page's resources when the tab navigates to another page or closes."""
