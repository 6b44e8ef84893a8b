"""The server's database worker, which runs queued writes, clock ticks and admin commands in one thread."""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from loa_tui.club.clock_monitor import ClockMonitor, MoveTimeouts
from loa_tui.game import persistence
from loa_tui.rules import LoaError
from loa_tui.session.backend import ChangeNotification
from loa_tui.session.input_timestamps import MAX_TIMEOUT_DEFERRAL_SECONDS, PendingInput
from loa_tui.storage import AccessMode, Store, StoredGame, StoreError
from loa_tui.storage.club_models import DisconnectCommand
from loa_tui.storage.errors import DatabaseUnavailableError
from loa_tui.tournament.lifecycle import reactivate_paused_entries_on_login

_logger = logging.getLogger("loa")
_RETRY_SECONDS = 0.25
_TICK_SECONDS = 0.1
_BUSY_TIMEOUT_SECONDS = 0.25


class WriteQueue:
    """A FIFO queue of database writes. A failed write is retried until it succeeds, and later writes wait for it."""

    def __init__(
        self,
        on_idle: Callable[[], object],
        on_sync_status: Callable[[bool], object],
        on_store_error: Callable[[StoreError], object],
    ) -> None:
        """Create a queue whose callbacks all run in its thread.

        `on_idle` is called every `_TICK_SECONDS` while the queue is empty, and whenever it has been drained.
        `on_sync_status` receives False when a write first fails, and True when the queue has been drained.
        `on_store_error` receives the error of every failed attempt.
        """
        self._on_idle, self._on_sync_status, self._on_store_error = on_idle, on_sync_status, on_store_error
        self._writes: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run_write_loop, daemon=True)

    @property
    def is_empty(self) -> bool:
        """Whether no write is queued. A write that is currently running is not counted."""
        return self._writes.empty()

    def start(self) -> None:
        """Start the background thread."""
        self._thread.start()

    def enqueue_write(self, write: Callable[[], None]) -> None:
        """Queue the callable `write` to run after all earlier writes. This method is thread-safe."""
        self._writes.put(write)

    def close(self) -> None:
        """Run the queued writes, and join the thread. If a write fails, discard that write and all later writes."""
        self._closing.set()
        self._writes.put(None)
        self._thread.join()

    def _run_write_loop(self) -> None:
        while True:
            with suppress(queue.Empty):
                if not ((write := self._writes.get(timeout=_TICK_SECONDS)) and self._write_with_retry(write)):
                    return
                if self.is_empty:
                    self._on_sync_status(True)
            # Queued writes take priority, because one may be a move that was made before its deadline.
            if self.is_empty:
                self._on_idle()

    def _write_with_retry(self, write: Callable[[], None]) -> bool:
        """Call `write` until it succeeds, and return True. Return False if it fails while the queue is closing."""
        has_failed = False
        while True:
            try:
                write()
                return True
            except StoreError as error:
                if not has_failed:
                    _logger.error("fault: %s; trying again", error.message_with_path)
                    self._on_sync_status(False)
                has_failed = True
                self._on_store_error(error)
            if self._closing.wait(_RETRY_SECONDS):
                return False


class PresenceRecorder:
    """Recorder of which players are connected, and of the games that they spectate.

    Failed writes are retried through `write_queue`, because if a player is wrongly recorded as offline, their opponent
    can claim a win by abandonment.
    """

    def __init__(self, store: Store, write_queue: WriteQueue) -> None:
        self._store, self._write_queue = store, write_queue

    def record_login(self, connection_id: int, player_id: int) -> None:
        """Enqueue a write that records `player_id` as online on `connection_id`.

        First enqueue `reactivate_paused_entries_on_login`, which reactivates the player's paused tournament entries.
        """
        self._write_queue.enqueue_write(partial(reactivate_paused_entries_on_login, self._store, player_id))
        self._write_queue.enqueue_write(partial(self._store.lobby.add_connection, connection_id, player_id))

    def record_spectated_game(self, connection_id: int, game_id: int, fingerprint: str | None) -> None:
        """Enqueue a write that marks `connection_id` as a spectator of `game_id`, or of no game if `game_id` is 0.

        Connections with the same device `fingerprint` count as one spectator. Only a hash of `fingerprint` is stored,
        salted per process.
        """
        viewer_id = hash(fingerprint) if fingerprint else None
        self._write_queue.enqueue_write(
            partial(self._store.lobby.set_spectated_game, connection_id, game_id, viewer_id)
        )

    def record_logout(self, connection_id: int) -> None:
        """Enqueue a write that removes the closed connection `connection_id`."""
        self._write_queue.enqueue_write(partial(self._store.lobby.remove_connection, connection_id))


class ServerDbWorker:
    """Owner of the server's database connection, which a `WriteQueue` and a `ClockMonitor` share in one thread.

    `on_sync_status` receives False when a write fails, and True when all writes are saved. `on_event` receives each
    changed game, admin command and notification. `list_pending_inputs` returns the client input that has arrived but is
    not yet handled. These three callbacks are called in the worker thread.
    """

    def __init__(
        self,
        directory: Path,
        on_sync_status: Callable[[bool], object],
        on_event: Callable[[StoredGame | DisconnectCommand | ChangeNotification], object],
        list_pending_inputs: Callable[[], list[PendingInput]],
        move_timeouts: MoveTimeouts | None = None,
    ) -> None:
        self._store = Store(directory, access=AccessMode.SERVE)
        self._clock_monitor = ClockMonitor(
            self._store, move_timeouts or MoveTimeouts(), on_event, self._may_have_unsaved_move
        )
        try:
            self._store.server_clock.end_lease()
            self._store.lobby.reset_connections_at_startup()
            self._store.messages.clear_queues()
        except StoreError:
            self._store.close()
            raise
        self._store.database.set_busy_timeout(_BUSY_TIMEOUT_SECONDS)
        self._on_event, self._list_pending_inputs = on_event, list_pending_inputs
        self._write_queue = WriteQueue(self._run_tick, on_sync_status, self._clock_monitor.on_store_error)
        self.presence = PresenceRecorder(self._store, self._write_queue)
        self._write_queue.start()

    def set_clocks_running(self, is_running: bool) -> None:
        """Enqueue a task that starts the game clocks if `is_running` is true, and otherwise stops them.

        Call this method when the server starts or stops accepting connections.
        """
        self._write_queue.enqueue_write(self._clock_monitor.start if is_running else self._clock_monitor.stop)

    def enqueue_failed_write(self, update_json: str) -> None:
        """Enqueue a write of `update_json`, a JSON-encoded game update that a user session failed to commit.

        No player in any game loses by a move timeout until this update is saved.
        """
        self._write_queue.enqueue_write(partial(self._save_forwarded_game_update, update_json))

    def close(self) -> None:
        """Stop the thread and the clocks, and close the database.

        Writes that still fail are discarded. The next server start clears any stale presence rows.
        """
        self._write_queue.close()
        with suppress(StoreError):
            self._clock_monitor.stop()
        self._store.close()

    def _save_forwarded_game_update(self, update_json: str) -> None:
        try:
            self._on_event(persistence.save_serialized_update(self._store.games, update_json))
        except DatabaseUnavailableError:
            raise
        except LoaError as error:
            _logger.info("a change that was handed over no longer fits its game: %s", error)

    def _run_tick(self) -> None:
        try:
            self._clock_monitor.run_tick()
            for command in self._store.messages.pop_disconnect_commands():
                self._on_event(command)
        except StoreError as error:  # The next tick retries.
            self._clock_monitor.on_store_error(error)

    def _may_have_unsaved_move(self, player_id: int | None, deadline: float) -> bool:
        """Return whether the server may have received a move from `player_id` by `deadline`, and not yet saved it."""
        is_deferral_expired = self._store.server_clock.get_time() > deadline + MAX_TIMEOUT_DEFERRAL_SECONDS
        has_pending_input = not is_deferral_expired and any(
            pending.received_at <= deadline and self._find_sender_id(pending) == player_id
            for pending in self._list_pending_inputs()
        )
        # The order matters: a move whose write failed is queued before its input is acknowledged.
        return has_pending_input or not self._write_queue.is_empty

    def _find_sender_id(self, pending: PendingInput) -> int:
        if pending.player_id or not pending.fingerprint:
            return pending.player_id
        player = self._store.players.find_by_key(pending.fingerprint)
        return player.id if player else 0
