"""The repository of queued messages: unseen game results, chat phrases, admin announcements and server commands."""

from loa_tui.rules import LoaError, Side
from loa_tui.storage.club_models import DisconnectCommand
from loa_tui.storage.database import Database
from loa_tui.storage.models import StoredGame


def _compute_chat_turn_index(stored_game: StoredGame) -> int:
    """Return the ply count of `stored_game`, plus 1 if the game has ended.

    Chat is rate-limited by this value: each side may send one phrase until the value changes.
    """
    return len(stored_game.game.history.moves) + bool(stored_game.game.outcome)


class MessageRepository:
    """The repository of short-lived messages, which any process may write."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def mark_result_unseen(self, stored_game: StoredGame) -> None:
        """Mark the result of `stored_game` as unseen by both players. Call this method when a game between two users
        ends.
        """
        for game_player in stored_game.game.players:
            sql = "INSERT OR IGNORE INTO unseen_endings SELECT id, ? FROM players WHERE id = ?"
            self._database.execute(sql, [stored_game.id, game_player.player])

    def list_unseen_result_game_ids(self, player_id: int) -> list[int]:
        """Return the IDs of the finished games whose result `player_id` has not seen, oldest first."""
        return [
            row[0]
            for row in self._database.fetch_all("SELECT game_id FROM unseen_endings WHERE player = ?", [player_id])
        ]

    def mark_result_seen(self, player_id: int, game_id: int) -> None:
        """Record that `player_id` has seen the result of the game `game_id`."""
        if game_id in self.list_unseen_result_game_ids(player_id):
            self._database.execute("DELETE FROM unseen_endings WHERE player = ? AND game_id = ?", [player_id, game_id])

    def save_chat_phrase(self, stored_game: StoredGame, side: Side, phrase: str) -> None:
        """Store `phrase` as the latest chat phrase of `side` in `stored_game`.

        Raise `LoaError` if `side` has already sent a phrase since the last move, or since the game ended.
        """
        with self._database.begin_transaction():
            sql = "SELECT 1 FROM phrases WHERE game_id = ? AND side = ? AND stage = ?"
            if self._database.fetch_one(sql, [stored_game.id, side, _compute_chat_turn_index(stored_game)]):
                raise LoaError("you can say one thing a move, and one at the end")
            sql = "INSERT OR REPLACE INTO phrases SELECT id, ?, ?, ? FROM games WHERE id = ?"
            self._database.execute(sql, [side, _compute_chat_turn_index(stored_game), phrase, stored_game.id])

    def get_recent_chat_phrases(self, stored_game: StoredGame) -> dict[Side, tuple[int, str]]:
        """Map each side of `stored_game` to the turn index and the text of its latest chat phrase.

        The turn index is the ply count at which the phrase was sent, plus 1 if the game had ended. Only phrases from
        the current or the previous turn index are returned.
        """
        sql = "SELECT side, stage, phrase FROM phrases WHERE game_id = ? AND stage >= ? AND side IN (0, 1)"
        rows = self._database.fetch_all(sql, [stored_game.id, _compute_chat_turn_index(stored_game) - 1])
        return {Side(side): (stage, phrase) for side, stage, phrase in rows}

    def add_announcement(self, text: str) -> None:
        """Store `text` as an admin announcement to the connected users."""
        with self._database.begin_transaction():
            self._database.execute("INSERT INTO notices (text) VALUES (?)", [text])
            self.enqueue_disconnect_command(DisconnectCommand())

    def list_announcements(self, after_id: int) -> list[tuple[int, str]]:
        """Return the ID and text of each announcement after `after_id`, oldest first."""
        sql = "SELECT id, CAST(text AS TEXT) FROM notices WHERE id > ? ORDER BY id"
        return [(announcement_id, text) for announcement_id, text in self._database.fetch_all(sql, [after_id])]

    def enqueue_disconnect_command(self, command: DisconnectCommand) -> None:
        """Enqueue `command` for the running server, which polls the queue."""
        self._database.execute("INSERT INTO orders VALUES (?, ?, ?)", command)

    def pop_disconnect_commands(self) -> list[DisconnectCommand]:
        """Delete and return all queued `DisconnectCommand` entries. An empty queue causes no database write."""
        if not self._database.fetch_one("SELECT 1 FROM orders"):
            return []
        with self._database.begin_transaction():
            rows = self._database.fetch_all("SELECT CAST(reason AS TEXT), player, fingerprint FROM orders")
            self._database.execute("DELETE FROM orders")
        return [DisconnectCommand(*row) for row in rows]

    def clear_queues(self) -> None:
        """Delete all queued disconnect commands and announcements.

        Call this method at server startup, when their recipients are no longer connected.
        """
        self._database.execute("DELETE FROM orders")
        self._database.execute("DELETE FROM notices")
