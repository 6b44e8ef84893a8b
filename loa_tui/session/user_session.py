"""The user session: identity, settings, progress and pending writes, and the constructors that open its database."""

import getpass
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from loa_tui.rules import LoaError, Variant, levels
from loa_tui.rules.levels import AUTO
from loa_tui.rules.rating import Rating
from loa_tui.session import auth
from loa_tui.session.backend import Backend, ChangeNotification, Topic
from loa_tui.session.fair_play import FairPlay
from loa_tui.session.retry_queue import OpenGame, WriteRetryQueue
from loa_tui.session.settings import Settings
from loa_tui.storage import AccessMode, CorruptGameError, Player, Store, StoredGame, StoreError, get_data_directory
from loa_tui.storage.database import DEFAULT_BUSY_TIMEOUT
from loa_tui.storage.files import STORE_FILE_NAME
from loa_tui.storage.players import LOCAL_PLAYER_KEY

# The busy timeout, in seconds, while an interactive session opens the database.
_STARTUP_BUSY_TIMEOUT = 2.0


def _get_os_login_name() -> str:
    try:
        return getpass.getuser()
    except OSError, KeyError:
        return ""


def get_or_create_local_player(store: Store) -> Player:
    """Return the local player in `store`, registering one if needed under the OS login name or else a random name."""
    if player := store.players.find_by_key(LOCAL_PLAYER_KEY):
        return player
    try:
        return store.players.register_player(LOCAL_PLAYER_KEY, _get_os_login_name())
    except StoreError:
        raise
    except LoaError:
        return store.players.register_player(LOCAL_PLAYER_KEY, f"player-{secrets.randbelow(10_000)}")


@contextmanager
def _close_store_on_error(store: Store) -> Iterator[Store]:
    try:
        yield store
    except BaseException:
        store.close()
        raise


class UserSession:
    """One user's identity, settings and database connection, from login to exit. Every front end uses an instance.

    A non-empty `store_error` is the reason why the on-disk store could not be opened. In that case `store` is an
    in-memory fallback, and `directory` is the data directory in which opening may be retried at exit, or None.
    `server_store` is the server's on-disk store, which the fair play checks read when `store` is in memory.
    """

    def __init__(
        self,
        store: Store,
        player: Player,
        backend: Backend | None = None,
        store_error: str = "",
        directory: Path | None = None,
        *,
        server_store: Store | None = None,
    ) -> None:
        self.store = store
        self._server_store = server_store or store
        self.player = player
        self.backend = backend or Backend()
        self.store_error = store_error
        """The reason why the on-disk store could not be opened, or "" if it is open."""
        self.directory = directory
        self.key_fingerprint: str | None = None
        """On a server, the fingerprint of the key that authenticated this connection."""
        self.is_relinked = False
        """Whether `key_fingerprint` has been linked to another member since login, in which case this session must end.
        """
        self.settings = Settings().copy_with_changes(store.players.load_settings(player))
        self.retry_queue = WriteRetryQueue(store.database)
        self.latest_game: OpenGame | None = None
        """The game that was last opened or changed."""
        is_store_unreadable = bool(store_error) and (not directory or os.path.lexists(directory / STORE_FILE_NAME))
        can_rank = not (player.is_guest or store_error)
        self.fair_play = FairPlay(
            store,
            player.id,
            self.retry_queue,
            self.list_unsaved_games,
            can_rank=can_rank,
            is_store_unreadable=is_store_unreadable,
            server_store=self._server_store,
        )
        self._changed_settings: dict[str, object] = {}
        self._auto_levels: dict[Variant, str] = {}

    def close(self) -> None:
        """Close the stores. Pending writes are not retried, so the caller must flush them first."""
        self.store.close()
        if self._server_store is not self.store:
            self._server_store.close()

    def format_store_error(self, error: StoreError) -> str:
        """Return the message of `error`, with the database file's path in a local session and without the path on a
        server.
        """
        return str(error) if self.backend.is_remote else error.message_with_path

    @property
    def save_error(self) -> str:
        """The reason why changes are not being saved, or "" if they are."""
        return self.store_error or (self.format_store_error(self.retry_queue.error) if self.retry_queue.error else "")

    def retry_pending_writes(self) -> None:
        """Retry pending writes, check that the database file still exists, and in a local session truncate the WAL."""
        self.retry_queue.retry_writes()
        try:
            if self.backend.is_remote:
                # Truncating the WAL would make each user's process block the others.
                self.store.database.check_file_identity()
            else:
                self.store.database.truncate_wal()
        except StoreError as error:
            if self.latest_game:
                self.latest_game.enqueue_retry(error)

    def list_unsaved_games(self) -> list[StoredGame]:
        """Return the current state of each game that has a pending write, oldest first."""
        return [game.stored_game for game in self.retry_queue.pending_games]

    def update_settings(self, **changes: object) -> None:
        """Apply `changes` to `settings` immediately, and save them. If the write fails, queue it for retry."""
        self.settings = self.settings.copy_with_changes(changes)
        self._changed_settings |= changes
        if "level" in changes:
            self._changed_settings["auto_level"] = self.settings.auto_level

        def write_settings() -> None:
            self.store.players.update_settings(self.player, self._changed_settings)
            self._changed_settings = {}

        self.retry_queue.write_with_retry("your settings", write_settings)

    def set_opponent_level(self, level: str) -> None:
        """Set the default engine difficulty level for new games to `level`, which may be `AUTO`."""
        if level == AUTO:
            self.update_settings(auto_level=True)
        else:
            self.update_settings(level=level)

    def get_rating(self, variant: Variant) -> Rating:
        """Return the player's rating against the computer in `variant`."""
        return self.store.ratings.get_rating(self.player.id, variant)

    def resolve_opponent_level(self, variant: Variant, requested_level: str = AUTO) -> str:
        """Return the engine difficulty level for a new game of `variant`.

        The result is `requested_level`, unless that is `AUTO`, which selects the level nearest to the player's rating
        in `variant`. Raise `LoaError` if `requested_level` is not a level.
        """
        if requested_level != AUTO:
            levels.check_level_exists(requested_level)
            return requested_level
        with suppress(StoreError):  # If the read fails, reuse the last result.
            self._auto_levels[variant] = levels.find_level_nearest_to_rating(variant, self.get_rating(variant).value)
        return self._auto_levels.get(variant, levels.NUMBERED_LEVELS[0])

    def get_completed_item_keys(self) -> set[str]:
        """Return the keys of the lessons and puzzles that the player has completed."""
        return self.store.players.get_completed_item_keys(self.player)

    def mark_item_completed(self, item: str) -> None:
        """Store that the player completed the lesson or puzzle `item`. If the write fails, queue it for retry."""
        self.retry_queue.write_with_retry(
            f"your progress ({item})", partial(self.store.players.mark_item_completed, self.player, item)
        )

    def update_progress(self, lesson_key: str, added_items: list[str], removed_items: list[str]) -> None:
        """Add `added_items` to the player's stored lesson progress, and remove `removed_items`.

        A failed write is queued for retry, and replaces any queued write with the same `lesson_key`.
        """
        self.retry_queue.write_with_retry(
            f"your step ({lesson_key})",
            partial(self.store.players.update_progress, self.player, added_items, removed_items),
        )

    def rename_player(self, name: str) -> None:
        """Rename the player to `name`. Raise `LoaError` if `name` is invalid or taken."""
        self.player = self.store.players.rename_player(self.player, name.strip())
        self.backend.publish_change(ChangeNotification(Topic.LOBBY))

    @classmethod
    def open_local(cls, is_interactive: bool = False) -> UserSession:
        """Open the local player's session, falling back to an in-memory database if the on-disk store is unusable.

        `is_interactive` shortens SQLite's busy timeout. If it is true, the caller must call `retry_pending_writes`
        periodically.
        """
        try:
            with _close_store_on_error(
                Store(get_data_directory(), _STARTUP_BUSY_TIMEOUT if is_interactive else DEFAULT_BUSY_TIMEOUT)
            ) as store:
                user = cls(store, get_or_create_local_player(store))
        except StoreError as error:
            user = cls.from_store_error(error)
        if is_interactive:
            user.retry_queue.enable_interactive_mode()
        return user

    @classmethod
    def from_store_error(cls, error: StoreError) -> UserSession:
        """Return a local session with an in-memory database, after opening the on-disk store failed with `error`."""
        store = Store(None)
        return cls(
            store,
            get_or_create_local_player(store),
            store_error=error.message_with_path,
            directory=get_data_directory(),
        )

    @classmethod
    def open_in_memory(cls, backend: Backend | None = None, store_error: str = "") -> UserSession:
        """Open a guest session on `backend` whose data is kept in an in-memory database.

        `store_error` is the message that explains why the on-disk store can't be used, or "" if there was no error.
        """
        store, server_store = Store(None), None
        if backend and backend.is_remote:
            with suppress(StoreError):  # A database that is not writable is usually still readable.
                server_store = auth.open_server_store(AccessMode.READ)
        return cls(store, store.players.add_guest(), backend, store_error, server_store=server_store)

    @classmethod
    def open_on_server(
        cls, backend: Backend, key: str | None, name: str, prompt_name: Callable[[LoaError], str], by_code: bool = False
    ) -> UserSession:
        """Open the session of the member who owns the SSH key `key`, or of a guest if `key` is None.

        `name` is the name to register a new member under, or a one-time code that links `key` to an existing member.
        Each time that `name` is rejected, `prompt_name` is called with the error and returns a replacement. If
        `by_code` is true, raise `LoaError` unless `name` is a valid code. Raise `StoreError` if the database is
        unusable.
        """
        with _close_store_on_error(auth.open_server_store()) as store:
            user = cls(store, auth.log_in(store, backend, key, name, prompt_name, by_code), backend)
        user.key_fingerprint = key
        backend.on_login(user.player)
        return user

    @classmethod
    def open_read_only(cls, backend: Backend | None = None, key: str | None = LOCAL_PLAYER_KEY) -> UserSession:
        """Open a read-only session for the player with the authentication key `key`.

        The server's database is opened if `backend` is given, and otherwise the local database. If no player has `key`,
        the session's player is a placeholder with ID 0.
        """
        store = (
            auth.open_server_store(AccessMode.READ) if backend else Store(get_data_directory(), access=AccessMode.READ)
        )
        with _close_store_on_error(store):
            player = store.players.find_by_key(key or "") or Player(
                0, key or "", "" if backend else _get_os_login_name()
            )
            return cls(store, auth.check_login_allowed(store, player, key) if backend else player, backend)

    @classmethod
    def open_read_only_with_fallback(cls) -> UserSession:
        """Open the local player's read-only session, or an in-memory one if the database can't be read."""
        try:
            return cls.open_read_only()
        except StoreError as error:
            return cls.from_store_error(error)

    def count_changed_rows(self) -> int:
        """Return the number of rows inserted, updated or deleted through this session's SQLite connection."""
        return self.store.database.connection.total_changes

    def iterate_games(self) -> Iterator[StoredGame | CorruptGameError]:
        """Iterate over the player's stored games, newest first, yielding a `CorruptGameError` for each unreadable game.

        A game that is updated during the iteration is still yielded exactly once.
        """
        return self.store.games.iter_for_player(self.player.id)

    @property
    def is_new_player(self) -> bool:
        """Whether the player has no games, completed lessons or completed puzzles."""
        return not (
            self.list_unsaved_games()
            or self.store.games.list_for_player(self.player.id, 1, 0)
            or self.get_completed_item_keys()
        )
