"""The repository of players: names, settings, and lesson and puzzle progress."""

import json
import re
import secrets
import time
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace

from loa_tui.rules import LoaError
from loa_tui.rules.game import NAMED_LEVELS
from loa_tui.rules.time_control import SECONDS_PER_DAY
from loa_tui.storage.database import Database
from loa_tui.storage.devices import DeviceRepository
from loa_tui.storage.models import GUEST_PREFIX, Player
from loa_tui.text import quote_input, strip_control_chars

LOCAL_PLAYER_KEY = "local"
"""The `Player.key` of the local player, who needs no SSH key."""
MAX_NAME_LENGTH = 16
# A former name stays reserved, to prevent impersonation of a member who has just been renamed.
_NAME_RESERVATION_DAYS = 30
_SERVER_NAME_PATTERN = r"(?a)[^\W_][\w.-]*"
# The interface displays these in place of a name.
_PLACEHOLDER_NAMES = ("you", "black", "white")


def _casefold_name(name: str) -> str:
    return name.casefold()


def _find_name_reservation_reason(name: str) -> str | None:
    """Return a phrase for error messages that says why `name` is reserved, or None if `name` is not reserved.

    `name` is compared after Unicode NFKC normalization and case folding.
    """
    normalized_name = _casefold_name(unicodedata.normalize("NFKC", name))
    if normalized_name in _PLACEHOLDER_NAMES:
        return "the sides and for whoever is at the screen"
    if normalized_name in NAMED_LEVELS or re.fullmatch(r"guest(-\d*)?|level \d+", normalized_name):
        return "the computer or for guests"
    return None


class PlayerRepository:
    """The repository of all players, including guests and the local player."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find_by_key(self, key: str) -> Player | None:
        """Return the player whose device fingerprint or `Player.key` equals `key`, or None.

        A device that the admin has revoked still matches.
        """
        owner_sql = "(SELECT player FROM devices WHERE fingerprint = ? AND gone IS NOT 'unlinked')"
        return self._fetch_player(f"id = {owner_sql}", key) or self._fetch_player("key = ?", key)

    def find_by_name(self, name: str) -> Player | None:
        """Return the player with `name`, ignoring case, or None.

        A guest matches only their generated name, such as "guest-7".
        """
        return self._fetch_player("folded_name = ?", _casefold_name(strip_control_chars(name)))

    def find_by_id(self, player_id: int) -> Player | None:
        """Return the player with `player_id`, or None."""
        return self._fetch_player("id = ?", player_id)

    def _fetch_player(self, condition: str, value: object) -> Player | None:
        sql = f"SELECT id, CAST(key AS TEXT), CAST(name AS TEXT) FROM players WHERE {condition}"
        row = self._database.fetch_one(sql, [value])
        return Player(*row) if row else None

    def register_player(self, key: str, name: str) -> Player:
        """Return the player who owns `key`, or create one named `name`.

        Raise `LoaError` if `name` is invalid or taken.
        """
        with self._database.begin_transaction():
            if existing_player := self.find_by_key(key):
                return existing_player
            self.check_name_available(name, key)
            player = self._insert_player(key, name)
            if key != LOCAL_PLAYER_KEY:
                self.add_ssh_key(player, key)
            return player

    def add_ssh_key(self, player: Player, fingerprint: str, admitted: bool = False) -> None:
        """Add the SSH key `fingerprint` as a device of `player`. `admitted` is whether the admin authorized the key."""
        DeviceRepository(self._database).add_device(player.id, fingerprint, admitted)

    def add_guest(self, requested_name: str = "") -> Player:
        """Create and return a guest with a generated name such as "guest-7".

        If `requested_name` is a valid name, such as "ann", the guest is displayed as "ann (guest-7)".
        """
        with self._database.begin_transaction():
            guest = self._insert_player(key := GUEST_PREFIX + secrets.token_hex(16), key)
            guest = self._set_name(guest, f"guest-{guest.id}")
            if (
                len(requested_name) <= MAX_NAME_LENGTH
                and re.fullmatch(_SERVER_NAME_PATTERN, requested_name)
                and not _find_name_reservation_reason(requested_name)
            ):
                guest = replace(guest, name=f"{requested_name} ({guest.name})")
                self._database.execute("UPDATE players SET name = ? WHERE id = ?", [guest.name, guest.id])
            return guest

    def rename_player(self, player: Player, name: str) -> Player:
        """Rename `player` to `name`, and return the updated player. Raise `LoaError` if `name` is invalid or taken."""
        if player.is_guest:
            raise LoaError("a guest can't take a name; connect with an SSH key to have one")
        with self._database.begin_transaction():
            self.check_name_available(name, player.key, player.id)
            if player.key != LOCAL_PLAYER_KEY:
                sql = "INSERT OR REPLACE INTO names_given_up SELECT folded_name, id, ? FROM players WHERE id = ?"
                self._database.execute(sql, [time.time(), player.id])
            return self._set_name(player, name)

    def release_reserved_name(self, name: str) -> None:
        """Cancel the reservation of the former player name `name`, so that another player can use that name
        immediately.
        """
        self._database.execute(
            "DELETE FROM names_given_up WHERE folded_name = ?", [_casefold_name(strip_control_chars(name))]
        )

    def _insert_player(self, key: str, name: str) -> Player:
        sql = "INSERT INTO players (key, name, folded_name) VALUES (?, ?, ?)"
        return Player(self._database.insert_row(sql, [key, name, _casefold_name(name)]), key, name)

    def _set_name(self, player: Player, name: str) -> Player:
        sql = "UPDATE players SET name = ?, folded_name = ? WHERE id = ?"
        self._database.execute(sql, [name, _casefold_name(name), player.id])
        # Tournament standings show the name, and are reloaded only when the revision changes.
        sql = """UPDATE tournaments SET revision = revision + 1
            WHERE id IN (SELECT tournament FROM entrants WHERE player = ?)"""
        self._database.execute(sql, [player.id])
        return replace(player, name=name)

    def check_name_available(self, name: str, key: str, player_id: int = 0) -> None:
        """Raise `LoaError` if `name` is invalid, reserved, or in use by a player other than `player_id`.

        `key` is the `Player.key` of the player who requests the name. `name` may contain spaces and non-ASCII letters
        only if `key` is `LOCAL_PLAYER_KEY`.
        """
        # On a server, non-ASCII homoglyphs would allow impersonation.
        pattern = r"\w([\w.' -]*[\w.])?" if key == LOCAL_PLAYER_KEY else _SERVER_NAME_PATTERN
        if len(name) > MAX_NAME_LENGTH or not re.fullmatch(pattern, name):
            raise LoaError(
                f"a name has 1 to {MAX_NAME_LENGTH} letters from a to z, digits, dots, dashes or underscores"
            )
        if purpose := _find_name_reservation_reason(name):
            raise LoaError(f"the name {quote_input(name)} is kept for {purpose}")
        if self._database.fetch_one(
            "SELECT 1 FROM players WHERE folded_name = ? AND id != ?", [_casefold_name(name), player_id]
        ):
            raise LoaError(f"the name {quote_input(name)} is taken")
        sql = "SELECT 1 FROM names_given_up WHERE folded_name = ? AND player != ? AND at > ?"
        if self._database.fetch_one(
            sql, [_casefold_name(name), player_id, time.time() - _NAME_RESERVATION_DAYS * SECONDS_PER_DAY]
        ):
            raise LoaError(f"the name {quote_input(name)} was given up less than {_NAME_RESERVATION_DAYS} days ago")

    def load_settings(self, player: Player) -> dict[str, object]:
        """Return the stored settings of `player`, or an empty dict if the stored value is corrupt."""
        return self.load_settings_by_id(player.id)

    def load_settings_by_id(self, player_id: int) -> dict[str, object]:
        """Return the stored settings of `player_id`, or an empty dict if there are none or they are corrupt."""
        row = self._database.fetch_one("SELECT CAST(settings AS TEXT) FROM players WHERE id = ?", [player_id])
        try:
            settings = json.loads(row[0]) if row else {}
        except ValueError, RecursionError:
            return {}
        return settings if isinstance(settings, dict) else {}

    def update_settings(self, player: Player, changes: Mapping[str, object]) -> None:
        """Merge `changes` into the stored settings of `player`."""
        with self._database.begin_transaction():
            settings = json.dumps(self.load_settings(player) | dict(changes))
            self._database.execute("UPDATE players SET settings = ? WHERE id = ?", [settings, player.id])

    def get_completed_item_keys(self, player: Player) -> set[str]:
        """Return the keys of the lessons and puzzles that `player` has completed."""
        return {row[0] for row in self._database.fetch_all("SELECT item FROM progress WHERE player = ?", [player.id])}

    def mark_item_completed(self, player: Player, item: str) -> None:
        """Record that `player` has completed the lesson or puzzle `item`."""
        self._database.execute("INSERT OR IGNORE INTO progress VALUES (?, ?)", [player.id, item])

    def update_progress(self, player: Player, added_items: Iterable[str], removed_items: Iterable[str]) -> None:
        """Update the keys of the lessons and puzzles that `player` has completed, in one transaction.

        The keys `added_items` are inserted, and the keys `removed_items` are deleted.
        """
        with self._database.begin_transaction():
            for item in added_items:
                self.mark_item_completed(player, item)
            for item in removed_items:
                self._database.execute("DELETE FROM progress WHERE player = ? AND item = ?", [player.id, item])
