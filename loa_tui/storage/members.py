"""The repository of club members and of the single-use codes that link a new device to a member.

Linking a device can also transfer data from the device's previous account to the member.
"""

import hashlib
import re
import secrets
import time

from loa_tui.rules import LoaError
from loa_tui.rules.tournament import PairingSystem, Tournament
from loa_tui.storage.database import Database
from loa_tui.storage.devices import DeviceRepository
from loa_tui.storage.errors import OrphanedAccountError
from loa_tui.storage.games import GameRepository
from loa_tui.storage.member_models import DeviceAuthorization, Member, RevocationReason, is_link_code
from loa_tui.storage.models import Player
from loa_tui.storage.players import PlayerRepository
from loa_tui.storage.standings import StandingsRepository
from loa_tui.storage.tournaments import TournamentRepository
from loa_tui.text import quote_input

LINK_CODE_TTL_MINUTES = 10
"""The lifetime of a link code issued by a member."""
ADMIN_LINK_CODE_TTL_MINUTES = 60
"""The lifetime of a link code issued by the admin, who must first send it to the member."""

_GUESS_WINDOW_SECONDS = 600
_MAX_GUESSES_PER_ADDRESS = 5
_SELECT_PLAYER_DATA = """SELECT 1 FROM games WHERE (black_player = :player OR white_player = :player)
        AND (moves != '' OR result NOT NULL OR ranked OR black_player != white_player)
    UNION ALL SELECT 1 FROM ratings WHERE player = :player
    UNION ALL SELECT 1 FROM entrants WHERE player = :player
    UNION ALL SELECT 1 FROM studies WHERE player = :player AND NOT deleted LIMIT 1"""
# A player with a device that the admin authorized or revoked is never selected.
_SELECT_INACTIVE_BROWSER_USERS = """SELECT id FROM players AS who
    WHERE last_seen < :since AND id NOT IN (SELECT player FROM connections) AND id NOT IN (SELECT player FROM entrants)
        AND id NOT IN (SELECT player FROM progress)
        AND (SELECT min(kind = 'browser' AND added < :since
                AND NOT admitted AND coalesce(gone, 'unlinked') = 'unlinked')
            FROM devices WHERE player = who.id)
        AND NOT EXISTS (SELECT 1 FROM games WHERE (black_player = who.id OR white_player = who.id)
            AND (result NOT NULL OR black_player != white_player))"""
_TRANSFER_STATEMENTS = (
    # An invitation that one of the two has accepted from the other becomes open again.
    """UPDATE invitations SET friend = NULL
        WHERE begun IS NULL AND sender IN (:source, :target) AND friend IN (:source, :target)""",
    "UPDATE invitations SET sender = :target WHERE sender = :source AND begun IS NULL",
    "UPDATE invitations SET friend = :target WHERE friend = :source AND begun IS NULL",
    "DELETE FROM offers WHERE sender IN (:source, :target) AND receiver IN (:source, :target)",
    """DELETE FROM offers WHERE sender = :source AND EXISTS (SELECT 1 FROM offers AS other
        WHERE (other.sender, other.receiver, other.game, other.clock)
            IS (:target, offers.receiver, offers.game, offers.clock))""",
    """DELETE FROM offers WHERE receiver = :source AND EXISTS (SELECT 1 FROM offers AS other
        WHERE (other.sender, other.receiver, other.game, other.clock)
            IS (offers.sender, :target, offers.game, offers.clock))""",
    "UPDATE offers SET sender = :target, rematch_of = NULL WHERE sender = :source",
    "UPDATE offers SET receiver = :target, rematch_of = NULL WHERE receiver = :source",
    "UPDATE tournaments SET maker = :target, revision = revision + 1 WHERE maker = :source",
)


def _hash_link_code(code: str) -> str:
    return hashlib.sha256(re.sub(r"\D", "", code).encode()).hexdigest()


class MemberRepository:
    """The repository of club members, who are the players that have or once had a device.

    A removed member keeps their name and games, but can't log in.
    """

    def __init__(self, database: Database, players: PlayerRepository) -> None:
        self._database = database
        self._players = players
        self._devices = DeviceRepository(database)

    def list_all(self) -> list[Member]:
        """Return the members who have not been removed, sorted by name."""
        sql = """SELECT id, CAST(name AS TEXT), id IN (SELECT player FROM connections),
                CASE WHEN last_seen BETWEEN 0 AND 1e11 THEN last_seen ELSE 0 END
            FROM players WHERE NOT removed AND id IN (SELECT player FROM devices) ORDER BY folded_name"""
        return [
            Member(player_id, name, bool(is_connected), last_seen)
            for player_id, name, is_connected, last_seen in self._database.fetch_all(sql)
        ]

    def is_member(self, player: Player) -> bool:
        """Return whether a device has ever been linked to `player`. This is False for guests and the local player."""
        return bool(self._database.fetch_one("SELECT 1 FROM devices WHERE player = ?", [player.id]))

    def is_removed(self, player: Player) -> bool:
        """Return whether the admin has removed `player`."""
        return bool(self._database.fetch_one("SELECT 1 FROM players WHERE id = ? AND removed", [player.id]))

    def set_member_removed(self, player: Player, removed: bool) -> None:
        """Remove `player` from the club if `removed` is true, or else reinstate them.

        Removal revokes their devices, and deletes their challenges, invitations and link code.
        """
        with self._database.begin_transaction():
            self._database.execute("UPDATE players SET removed = ? WHERE id = ?", [removed, player.id])
            if removed:
                while devices := self._devices.list_for_player(player.id):
                    self._devices.revoke_device(devices[0], RevocationReason.REMOVED)
                self._database.execute("DELETE FROM offers WHERE ? IN (sender, receiver)", [player.id])
                self._database.execute("DELETE FROM invitations WHERE ? IN (sender, friend)", [player.id])
                self._database.execute("DELETE FROM link_codes WHERE player = ?", [player.id])

    def delete_inactive_browser_users(self, inactive_seconds: float) -> None:
        """Delete the players who have only used a browser, and have been offline for `inactive_seconds`.

        A player is kept if they have a finished game, a game against another user, a tournament entry, or progress in
        the course.
        """
        with self._database.begin_transaction():
            for (player_id,) in self._database.fetch_all(
                _SELECT_INACTIVE_BROWSER_USERS, {"since": time.time() - inactive_seconds}
            ):
                self._database.execute("DELETE FROM games WHERE black_player = ? OR white_player = ?", [player_id] * 2)
                self._database.execute("DELETE FROM players WHERE id = ?", [player_id])

    def list_key_fingerprints(self, player: Player) -> list[str]:
        """Return the fingerprints of the active SSH keys of `player`, oldest first."""
        return [device.fingerprint for device in self._devices.list_for_player(player.id) if device.kind == "key"]

    def get_device_authorization(self, fingerprint: str) -> DeviceAuthorization:
        """Return the stored authorization of the device `fingerprint`, which a private server checks at login."""
        has_pending_code = bool(self._database.fetch_one("SELECT 1 FROM link_codes WHERE expires > ?", [time.time()]))
        if not (device := self._devices.find_by_fingerprint(fingerprint)):
            return DeviceAuthorization([], admitted=False, has_pending_code=has_pending_code)
        if device.revocation_reason:
            return DeviceAuthorization(
                [], admitted=False, has_pending_code=has_pending_code, revocation_reason=device.revocation_reason
            )
        chain = self._devices.list_authorization_chain(device)
        root, awaits_approval = chain[-1], any(ancestor.is_unconfirmed for ancestor in chain)
        return DeviceAuthorization(
            [root.listed_key] if root.listed_key else [],
            root.admitted,
            has_pending_code,
            awaits_approval=awaits_approval,
        )

    def raise_if_device_revoked(self, fingerprint: str) -> None:
        """Raise `LoaError` if the admin has revoked `fingerprint` and has not authorized it again."""
        device = self._devices.find_by_fingerprint(fingerprint)
        if device and device.revocation_reason and device.revocation_reason is not RevocationReason.UNLINKED:
            raise LoaError(device.revocation_reason.description)

    def admit_member(self, name: str, fingerprint: str) -> Player:
        """Authorize the device `fingerprint` for the member `name`, and return that member.

        The member is added or reinstated if necessary.
        """
        with self._database.begin_transaction():
            self._devices.delete_device_if_ownerless(fingerprint)
            owner, player = self._players.find_by_key(fingerprint), self._players.find_by_name(name)
            if owner and owner != player:
                raise LoaError(f"the key {fingerprint} is {owner.name}'s already")
            if player and not self.is_member(player):
                raise LoaError(f"the name {quote_input(name)} is taken, by a player who is not a member")
            player = player or self._players.register_player(fingerprint, name)
            self._players.add_ssh_key(player, fingerprint, admitted=True)
            self.set_member_removed(player, False)
            return player

    def add_member_without_device(self, name: str) -> None:
        """Add a member called `name` who has no linked device yet. If that member exists but was removed, undo the
        removal.
        """
        with self._database.begin_transaction():
            if (player := self._players.find_by_name(name)) and self.is_member(player):
                self.set_member_removed(player, False)
                return
            # Membership requires a device row, so add a random fingerprint and unlink it.
            player = self.admit_member(name, f"none:{secrets.token_hex(16)}")
            self._devices.unlink_device(*self._devices.list_for_player(player.id))

    def unlink_device(self, player: Player, fingerprint: str) -> None:
        """Unlink the device `fingerprint` of `player`. Raise `LoaError` if it is not theirs or is their only device."""
        with self._database.begin_transaction():
            devices = {device.fingerprint: device for device in self._devices.list_for_player(player.id)}
            if not (unlinked_device := devices.pop(fingerprint, None)):
                raise LoaError("that is not one of your keys")
            if not devices:
                raise LoaError("that is your only key")
            self._devices.unlink_device(unlinked_device)

    def issue_link_code(self, player: Player, by_admin: bool = False, issuer_fingerprint: str | None = None) -> str:
        """Create and return a single-use code that links a new device to `player`.

        The code's hash replaces that of any earlier code of `player`. The admin is recorded as the code's issuer if
        `by_admin` is true. Otherwise the issuer is the device `issuer_fingerprint`, which defaults to the player's
        oldest device.
        """
        with self._database.begin_transaction():
            fingerprints = [
                device.fingerprint
                for device in self._devices.list_for_player(player.id)
                if issuer_fingerprint in (None, device.fingerprint)
            ]
            if self.is_removed(player) or not (self.is_member(player) if by_admin else fingerprints):
                raise LoaError("only a member, who has a key, can have a code")
            code = "-".join(f"{secrets.randbelow(10_000):04}" for _ in range(3))
            expires_at = time.time() + 60 * (ADMIN_LINK_CODE_TTL_MINUTES if by_admin else LINK_CODE_TTL_MINUTES)
            sql = "INSERT OR REPLACE INTO link_codes VALUES (?, ?, ?, ?, ?)"
            self._database.execute(
                sql, [player.id, _hash_link_code(code), expires_at, by_admin, None if by_admin else fingerprints[0]]
            )
            return code

    def link_device(
        self, fingerprint: str, code: str, abandon_account: bool = False, rate_limit_key: str = ""
    ) -> Player:
        """Link the device `fingerprint` to the member who issued the link code `code`, and return that member.

        If `fingerprint` was the only device of another player, that player's invitations, challenges and tournament
        entries are transferred to the member. If that player also has games or studies, raise `OrphanedAccountError`,
        unless `abandon_account` is set, which leaves the games and studies under the old account. Wrong codes are
        rate-limited by `rate_limit_key`, which represents the client's IP address.
        """
        if not is_link_code(code):
            raise LoaError("a code is twelve digits, like 1234-5678-9012")
        with self._database.begin_transaction():
            self.raise_if_device_revoked(fingerprint)
            self._check_link_code_rate_limit(rate_limit_key)
            sql = "SELECT player, by_host, made_on FROM link_codes WHERE digest = ? AND expires > ?"
            row = self._database.fetch_one(sql, [_hash_link_code(code), time.time()])
            if row and (member := self._players.find_by_id(row["player"])):
                previous_owner = self._players.find_by_key(fingerprint)
                # An admin's code reauthorizes a device that the member already owns.
                if previous_owner and not (previous_owner.id == member.id and row["by_host"]):
                    self._detach_device_from_previous_owner(previous_owner, fingerprint, member, abandon_account)
                self._devices.add_device(
                    member.id, fingerprint, admitted=bool(row["by_host"]), linked_by=row["made_on"]
                )
                self._database.execute("DELETE FROM link_codes WHERE player = ?", [member.id])
                return member
            self._record_wrong_link_code(rate_limit_key, code)
        raise LoaError("that code is wrong, used or out of date")

    def _check_link_code_rate_limit(self, rate_limit_key: str) -> None:
        # A correct code does not reset the count, because anybody can issue one for their own account.
        sql = "SELECT 1 FROM link_guesses WHERE address = ? AND at > ?"
        if (
            len(self._database.fetch_all(sql, [rate_limit_key, time.time() - _GUESS_WINDOW_SECONDS]))
            >= _MAX_GUESSES_PER_ADDRESS
        ):
            raise LoaError(
                f"too many wrong codes have come from your address; wait {_GUESS_WINDOW_SECONDS // 60} minutes"
            )

    def _record_wrong_link_code(self, rate_limit_key: str, code: str) -> None:
        """Record a failed attempt with the link code `code`, for the rate limit of the client address `rate_limit_key`.

        Repeated attempts with the same code count as one, because a client that uses the code as its SSH user name
        resends the code at every login.
        """
        self._database.execute("DELETE FROM link_guesses WHERE at <= ?", [time.time() - _GUESS_WINDOW_SECONDS])
        sql = "INSERT OR REPLACE INTO link_guesses VALUES (?, ?, ?)"
        self._database.execute(sql, [rate_limit_key, _hash_link_code(code), time.time()])

    def _detach_device_from_previous_owner(
        self, player: Player, fingerprint: str, member: Player, abandon_account: bool
    ) -> None:
        if player.id == member.id:
            raise LoaError("this key is yours already; type the code on the other device")
        if len(self._devices.list_for_player(player.id)) > 1:
            self.unlink_device(player, fingerprint)
            return
        _transfer_challenges_and_tournament_entries(self._database, player, member)
        if self._database.fetch_one(_SELECT_PLAYER_DATA, {"player": player.id}):
            if abandon_account:
                # Otherwise `players.key` would resolve to this player again if the device were ever unlinked.
                self._database.execute("UPDATE players SET key = 'left:' || id WHERE id = ?", [player.id])
                return
            raise OrphanedAccountError(
                f"this is the only key of {player.name}, who has games, studies or tournaments that would be lost"
            )
        self._database.execute("DELETE FROM games WHERE black_player = ? OR white_player = ?", [player.id] * 2)
        # Revoked devices must stay recorded after the player is deleted.
        self._database.execute(
            "UPDATE devices SET player = ? WHERE player = ? AND gone NOT NULL", [member.id, player.id]
        )
        self._database.execute("DELETE FROM players WHERE id = ?", [player.id])


def _transfer_challenges_and_tournament_entries(database: Database, source: Player, target: Player) -> None:
    """Transfer the open invitations, challenges and tournament entries of the player `source` to the player `target`.

    Any that would be duplicates are withdrawn. This function must be called inside a transaction.
    """
    for sql in _TRANSFER_STATEMENTS:
        database.execute(sql, {"source": source.id, "target": target.id})
    tournaments = TournamentRepository(database)
    for tournament in tournaments.list_open_tournaments():
        player_ids = {entrant.player_id for entrant in tournaments.list_entrants(tournament.id)}
        if {source.id, target.id} <= player_ids:
            _withdraw_tournament_entry(database, tournament, source)
        elif source.id in player_ids:
            _transfer_tournament_entry(database, tournament, source, target)


def _transfer_tournament_entry(database: Database, tournament: Tournament, source: Player, target: Player) -> None:
    """Reassign the entry, pairings and unfinished games of the player `source` in `tournament` to the player `target`.

    Finished games are not modified, so they still show the name of `source`.
    """
    # After the first pairing the seeding is fixed, because a round robin's schedule follows it.
    rating = (
        None
        if tournament.round
        else StandingsRepository(database).get_rating(target.id, tournament.plan.game_config.variant.key)
    )
    values = {"tournament": tournament.id, "source": source.id, "target": target.id, "name": target.name}
    sql = """UPDATE entrants SET player = :target, rating = coalesce(round(:rating), rating)
        WHERE tournament = :tournament AND player = :source"""
    database.execute(sql, values | {"rating": rating})
    for side in ("black", "white"):
        sql = f"UPDATE pairings SET {side} = :target WHERE tournament = :tournament AND {side} = :source"
        database.execute(sql, values)
        sql = f"""UPDATE games SET {side}_player = :target, {side}_name = :name, revision = revision + 1
            WHERE tournament = :tournament AND {side}_player = :source AND result IS NULL"""
        database.execute(sql, values)
    database.execute("UPDATE tournaments SET revision = revision + 1 WHERE id = :tournament", values)


def _withdraw_tournament_entry(database: Database, tournament: Tournament, player: Player) -> None:
    """Withdraw `player` from `tournament`, and forfeit their unstarted games.

    Their entrant row is deleted, unless they have been paired or the tournament is a round robin.
    """
    TournamentRepository(database).withdraw_entrant(tournament, player.id)
    if tournament.plan.system is not PairingSystem.ROUND_ROBIN:
        sql = """DELETE FROM entrants WHERE tournament = :tournament AND player = :player
            AND NOT EXISTS (SELECT 1 FROM pairings WHERE tournament = :tournament AND :player IN (black, white))"""
        database.execute(sql, {"tournament": tournament.id, "player": player.id})
    GameRepository(database).forfeit_unstarted_games(player.id, tournament.id)
