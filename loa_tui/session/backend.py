"""The `Backend` base class, which is used directly for local play, and the change notifications that a backend
delivers.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum
from typing import NamedTuple

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.threads import get_search_thread_count
from loa_tui.session.input_timestamps import InputTimestampQueue
from loa_tui.storage import Player

NO_GAME_ID = 0
"""The `game_id` to pass to `Backend.set_viewed_game` when no game is displayed."""


class Topic(StrEnum):
    """The kind of data that has changed in a server's database."""

    LOBBY = "lobby"
    """Connections, challenges, or any change made by the admin or the clock monitor."""
    GAME = "game"
    OWN_GAMES = "own-games"
    """Any game of one player, whether or not it is displayed."""
    PAIRED = "paired"
    """A new tournament pairing for one player. Unlike a `LOBBY` notification, it is delivered without delay."""


class ChangeNotification(NamedTuple):
    """A pub/sub message that tells subscribers to reload the data of `topic` from the database.

    `subject_id` is a game ID for `Topic.GAME`, and a player ID for `Topic.OWN_GAMES` and `Topic.PAIRED`.
    """

    topic: Topic
    subject_id: int = 0


class Backend:
    """The services that a session gets from its environment: resource limits, search scheduling and notifications.

    This base class is for local play, and has no limits and no subscribers. Servers subclass it.
    """

    is_remote = False
    """True on a server, where the user has a lobby and must not access local files or programs."""
    address: str | None = None
    """The IP address that a remote player connects from."""
    rate_limit_key = ""
    """The key that identifies `address` in rate limits. For an IPv6 address it is the /64 network."""
    max_search_seconds = float("inf")
    """The time limit for one search."""
    search_thread_count = get_search_thread_count()
    """The maximum number of threads for one search."""
    claim_seconds = 120.0
    """The number of seconds for which an opponent must be disconnected before the player can claim the win."""
    first_move_seconds = 60.0
    """The timeout for a first move in a real-time game, after which the game is aborted."""
    max_open_tournaments = 2
    """The maximum number of open tournaments created by one member."""
    shutdown_timeout_seconds = 5.0
    """The SQLite busy timeout for the writes that a session makes when it exits."""
    heartbeat_seconds: float | None = None
    """The interval at which a front end considers calling `send_heartbeat`, or None if there is no idle timeout."""
    input_timestamps: InputTimestampQueue | None = None
    """The arrival timestamps of unhandled input, which determine the time of a move. None in a local session."""

    def acquire_search_slot(self, search_limits: SearchLimits, is_quick: bool = False) -> AbstractContextManager[None]:
        """Return a context manager that blocks until an engine search may run or `search_limits` is cancelled.

        Enter the context manager on the search thread. `is_quick` is true for a search of about 1 ms, which a server
        may run without queueing.
        """
        return nullcontext()

    def acquire_hint_slot(self, search_limits: SearchLimits) -> AbstractContextManager[None]:
        """Return a context manager that blocks until a hint search may run or `search_limits` is cancelled.

        Hint searches have their own queue, so they do not wait for the engine's move searches.
        """
        return nullcontext()

    def on_login(self, player: Player) -> None:
        """Notify the server, if there is one, that `player` has logged in on this connection."""

    def notify_device_linked(self) -> None:
        """Notify the server that this connection's key now belongs to another member's account.

        The server then closes the other connections that use the same key.
        """

    def send_heartbeat(self) -> None:
        """Reset the server's idle timeout for this connection. Call this while the user waits for a move or spectates a
        game.
        """

    def is_connection_state_stored(self) -> bool:
        """Return whether the server has committed every connect and disconnect event to the database."""
        return True

    def find_input_arrival_time(self) -> float | None:
        """Return the Unix time at which the server received the input that is being handled, or None if unknown."""
        return self.input_timestamps.find_oldest_arrival_time() if self.input_timestamps else None

    def has_pending_input(self, player_id: int) -> bool:
        """Return whether the server may have received input from `player_id` that has not been handled yet."""
        return False

    def forward_failed_write(self, update_json: str) -> None:
        """Send `update_json`, a game update that failed to commit, to the server.

        The server commits the update before it checks whether any player has run out of time.
        """

    def on_logout(self, all_saved: bool) -> None:
        """Notify the server, if there is one, that the session has ended. `all_saved` is whether every write was
        committed.
        """

    def set_viewed_game(self, game_id: int, is_spectator: bool = False) -> None:
        """Subscribe to `Topic.GAME` notifications for the game `game_id`, replacing any previous game subscription.

        Pass `NO_GAME_ID` to unsubscribe. `is_spectator` is whether the user is watching the game instead of playing in
        it.
        """

    def publish_change(self, notification: ChangeNotification) -> None:
        """Deliver `notification` to the subscribers whose displayed data it affects."""

    def subscribe_to_changes(self, callback: Callable[[ChangeNotification], object]) -> None:
        """Register `callback`, which is called from another thread with each notification for this user."""
