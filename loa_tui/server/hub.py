"""State shared by SSH and HTTP connections: notification routing, presence and search slots."""

import asyncio
import itertools
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from loa_tui.club.clock_monitor import MoveTimeouts
from loa_tui.club.db_worker import ServerDbWorker
from loa_tui.server.backend import Message, MessageType, ServerBackend
from loa_tui.server.limits import Limits
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.input_timestamps import PendingInput
from loa_tui.storage.club_models import DisconnectCommand
from loa_tui.storage.models import StoredGame


class SearchQueue:
    """A FIFO queue of engine search requests, of which the first `slot_count` may run.

    `on_granted` is called with a request's connection ID and request ID when that request may start.
    """

    def __init__(self, slot_count: int, on_granted: Callable[[int, int], None]) -> None:
        self._slot_count = slot_count
        self._on_granted = on_granted
        self.requests: list[tuple[int, int]] = []
        """Pairs of connection ID and request ID, oldest first."""

    def request_slot(self, connection_id: int, request_id: int) -> None:
        self._set_requests_and_grant_slots([*self.requests, (connection_id, request_id)])

    def release_slot(self, connection_id: int, request_id: int) -> None:
        self._set_requests_and_grant_slots(
            [request for request in self.requests if request != (connection_id, request_id)]
        )

    def remove_connection(self, connection_id: int) -> None:
        self._set_requests_and_grant_slots([request for request in self.requests if request[0] != connection_id])

    def _set_requests_and_grant_slots(self, requests: list[tuple[int, int]]) -> None:
        granted_requests, self.requests = self.requests[: self._slot_count], requests
        for request in requests[: self._slot_count]:
            if request not in granted_requests:
                self._on_granted(*request)


log = logging.getLogger("loa")
# Lobby changes are debounced, because each notification makes every client reread the lobby.
_LOBBY_DEBOUNCE_SECONDS = 0.2


@dataclass
class HubClient:
    """The hub's state for one connection.

    The `disconnect` callback closes the connection. Its argument is the reason to display to the user.
    """

    send_message: Callable[[Message], object]
    disconnect: Callable[[str], object]
    fingerprint: str | None = None
    find_oldest_pending_input_time: Callable[[], float | None] = lambda: None
    """A thread-safe callback that returns when the oldest unhandled input was received, or None."""
    player_id: int = 0
    game_id: int = 0
    """The ID of the displayed game, or 0."""
    is_spectator: bool = False


class Hub:
    """The message router between connections. It runs in the event loop, and never blocks on the database."""

    def __init__(self, data_directory: Path, limits: Limits) -> None:
        self.limits = limits
        self.connection_ids = itertools.count(1)
        """The ID generator that all listeners share."""
        self._loop = asyncio.get_running_loop()
        self._clients: dict[int, HubClient] = {}
        # Hints are interactive, so they have a separate queue from Expert's multi-second searches.
        self._search_queues = {
            message_type: SearchQueue(limits.searches, self._grant_search_slot)
            for message_type in (MessageType.REQUEST_SEARCH_SLOT, MessageType.REQUEST_HINT_SLOT)
        }
        self._lobby_timer: asyncio.TimerHandle | None = None
        self._is_presence_recorded = True
        on_presence_changed, on_event = (
            partial(self._call_in_event_loop, self._on_presence_write_status_changed),
            partial(self._call_in_event_loop, self._on_worker_event),
        )
        move_timeouts = MoveTimeouts(limits.first_move_seconds, limits.stall_seconds)
        self.database_worker = ServerDbWorker(
            data_directory, on_presence_changed, on_event, self._list_pending_inputs, move_timeouts
        )

    def close(self) -> None:
        self.database_worker.close()

    def add_client(self, connection_id: int, client: HubClient) -> None:
        """Register `client` under `connection_id` until `remove_client` is called.

        The caller must pass the connection's messages to `handle_message`.
        """
        self._clients[connection_id] = client
        client.send_message((MessageType.PRESENCE_RECORDED, int(self._is_presence_recorded)))

    def create_backend(
        self,
        connection_id: int,
        disconnect: Callable[[str], object],
        fingerprint: str | None,
        address: str,
        find_oldest_pending_input_time: Callable[[], float | None] = lambda: None,
    ) -> ServerBackend:
        """Register `connection_id` as a client whose session runs in a thread of this process, and return its backend.

        `disconnect` closes the connection, given the reason to display. `fingerprint` identifies the client's device,
        and `address` is its IP address. `find_oldest_pending_input_time` returns the Unix time at which the client's
        oldest unhandled input arrived, or None.
        """
        backend = ServerBackend(
            self.limits, partial(self._call_in_event_loop, self.handle_message, connection_id), address
        )
        self.add_client(
            connection_id, HubClient(backend.on_message, disconnect, fingerprint, find_oldest_pending_input_time)
        )
        return backend

    def remove_client(self, connection_id: int) -> None:
        del self._clients[connection_id]
        for search_queue in self._search_queues.values():
            search_queue.remove_connection(connection_id)
        self.database_worker.presence.record_logout(connection_id)

    def handle_message(self, connection_id: int, message: Message) -> None:
        if isinstance(message[0], Topic):
            # A closed connection also publishes, when its last writes commit late.
            self._publish_notification(ChangeNotification(Topic(message[0]), int(message[1])), connection_id)
            return
        if not (client := self._clients.get(connection_id)):
            return
        match message:
            case MessageType.LOGIN, int(player_id):
                log.info("connection %d is player %d", connection_id, player_id)
                client.player_id = player_id
                self.database_worker.presence.record_login(connection_id, player_id)
            case MessageType.SHOW_GAME | MessageType.WATCH_GAME as message_type, int(game_id):
                if message_type is MessageType.WATCH_GAME or client.is_spectator:
                    self.database_worker.presence.record_spectated_game(
                        connection_id, game_id if message_type is MessageType.WATCH_GAME else 0, client.fingerprint
                    )
                client.game_id, client.is_spectator = game_id, message_type is MessageType.WATCH_GAME
                if game_id:
                    client.send_message(
                        ChangeNotification(Topic.GAME, game_id)
                    )  # It may have changed since it was loaded.
            case MessageType.DEVICE_LINKED, _:
                for other_client in list(self._clients.values()):
                    if other_client is not client and other_client.fingerprint == client.fingerprint:
                        other_client.disconnect(
                            "This device has been linked in another window. Connect again to go on."
                        )
            case MessageType.PENDING_INPUT_QUERY, int(player_id):
                is_pending = any(pending.player_id == player_id for pending in self._list_pending_inputs())
                client.send_message((MessageType.PENDING_INPUT_REPLY, int(is_pending)))
            case MessageType.FAILED_WRITE, str(update_json):
                self.database_worker.enqueue_failed_write(update_json)
            case MessageType.REQUEST_SEARCH_SLOT | MessageType.REQUEST_HINT_SLOT as message_type, int(request_id):
                self._search_queues[MessageType(message_type)].request_slot(connection_id, request_id)
            case MessageType.RELEASE_SLOT, int(request_id):
                for search_queue in self._search_queues.values():
                    search_queue.release_slot(connection_id, request_id)

    def _list_pending_inputs(self) -> list[PendingInput]:
        """Return the oldest unhandled input of each connection that has any. This method is thread-safe."""
        return [
            PendingInput(client.player_id, client.fingerprint, received_at)
            for client in self._clients.copy().values()
            if (received_at := client.find_oldest_pending_input_time()) is not None
        ]

    def _call_in_event_loop(self, callback: Callable[..., None], *args: object) -> None:
        with suppress(RuntimeError):  # The event loop is closed.
            self._loop.call_soon_threadsafe(callback, *args)

    def _on_worker_event(self, event: StoredGame | DisconnectCommand | ChangeNotification) -> None:
        if isinstance(event, ChangeNotification):
            self._publish_notification(event)
            return
        if isinstance(event, StoredGame):
            self._publish_notification(ChangeNotification(Topic.GAME, event.id))
        elif event.reason:
            for client in list(self._clients.values()):
                if client.player_id == event.player_id or (
                    event.fingerprint and client.fingerprint == event.fingerprint
                ):
                    client.disconnect(event.reason)
        self._publish_notification(ChangeNotification(Topic.LOBBY))

    def _on_presence_write_status_changed(self, is_recorded: bool) -> None:
        if is_recorded != self._is_presence_recorded:
            self._is_presence_recorded = is_recorded
            for client in self._clients.values():
                client.send_message((MessageType.PRESENCE_RECORDED, int(is_recorded)))
        if is_recorded:
            self._publish_notification(ChangeNotification(Topic.LOBBY))

    def _publish_notification(self, notification: ChangeNotification, source_connection_id: int | None = None) -> None:
        if notification.topic is Topic.LOBBY:
            self._lobby_timer = self._lobby_timer or self._loop.call_later(
                _LOBBY_DEBOUNCE_SECONDS, self._broadcast_lobby_change
            )
            return
        for connection_id, client in self._clients.items():
            shows_game = client.game_id == notification.subject_id and connection_id != source_connection_id
            if shows_game if notification.topic is Topic.GAME else client.player_id == notification.subject_id:
                client.send_message(notification)

    def _broadcast_lobby_change(self) -> None:
        self._lobby_timer = None
        for client in self._clients.values():
            client.send_message(ChangeNotification(Topic.LOBBY))

    def _grant_search_slot(self, connection_id: int, request_id: int) -> None:
        self._clients[connection_id].send_message((MessageType.SLOT_GRANTED, request_id))
