"""Functions that reapply member removals and device revocations after a backup is restored."""

from collections import defaultdict
from typing import NamedTuple

from loa_tui.rules import LoaError
from loa_tui.storage.database import Database
from loa_tui.storage.devices import PLACEHOLDER_PLAYER_KEY, DeviceRepository
from loa_tui.storage.member_models import Device, RevocationReason
from loa_tui.storage.models import Player
from loa_tui.storage.players import PlayerRepository

# No member can take this name, because it has spaces.
_PLACEHOLDER_NAME = "(not in the backup)"


class MemberIdentity(NamedTuple):
    """The attributes by which the same member is recognized in two databases.

    `folded_names` holds the member's current and former names, case-folded.
    """

    player: Player
    folded_names: set[str]
    fingerprints: set[str]
    is_removed: bool


class AccessSnapshot(NamedTuple):
    """A database's members by player ID, and all of its devices by fingerprint, oldest first."""

    members: dict[int, MemberIdentity]
    devices: dict[str, Device]


class Revocations(NamedTuple):
    """The member removals and device revocations that restoring a backup would undo.

    `replaced` is a snapshot of the database that is being replaced, and `backup` is a snapshot of the backup. `members`
    and `devices` are removed or revoked in `replaced`, but could log in with `backup`.
    """

    replaced: AccessSnapshot
    backup: AccessSnapshot
    members: list[MemberIdentity]
    devices: list[Device]


def load_access_snapshot(database: Database) -> AccessSnapshot:
    """Read the members and devices in `database`."""
    devices = {device.fingerprint: device for device in DeviceRepository(database).list_all()}
    names: defaultdict[int, set[str]] = defaultdict(set)
    sql = """SELECT id, CAST(folded_name AS TEXT) FROM players
        UNION SELECT player, CAST(folded_name AS TEXT) FROM names_given_up"""
    for player_id, name in database.fetch_all(sql):
        names[player_id].add(name)
    fingerprints: defaultdict[int, set[str]] = defaultdict(set)
    for device in devices.values():
        fingerprints[device.player_id].add(device.fingerprint)
    sql = "SELECT id, CAST(key AS TEXT), CAST(name AS TEXT), removed FROM players WHERE key != ? ORDER BY folded_name"
    members = {
        player_id: MemberIdentity(
            Player(player_id, key, name), names[player_id], fingerprints[player_id], bool(removed)
        )
        for player_id, key, name, removed in database.fetch_all(sql, [PLACEHOLDER_PLAYER_KEY])
        if player_id in fingerprints
    }
    return AccessSnapshot(members, devices)


def find_matching_member(member: MemberIdentity, snapshot: AccessSnapshot) -> MemberIdentity | None:
    """Return the member in `snapshot` who is the same person as `member`, or None. `member` comes from another
    database.

    Two members match if they share at least two of these attributes: the player ID, a current or former name, any
    device fingerprint, and `Player.key`. One shared attribute is not enough, because player IDs are reused after a
    restore, and names and devices can be reassigned.
    """

    def count_matching_attributes(other: MemberIdentity) -> int:
        return (
            (member.player.id == other.player.id)
            + (not member.folded_names.isdisjoint(other.folded_names))
            + (not member.fingerprints.isdisjoint(other.fingerprints))
            + (member.player.key == other.player.key and member.player.key in member.fingerprints)
        )

    best_match = max(snapshot.members.values(), key=count_matching_attributes, default=None)
    return best_match if best_match and count_matching_attributes(best_match) >= 2 else None


def find_missing_revocations(replaced: AccessSnapshot, backup: AccessSnapshot) -> Revocations:
    """Return the member removals and device revocations that are in the snapshot `replaced`, but not in the snapshot
    `backup`.
    """
    members = [
        member
        for member in replaced.members.values()
        if member.is_removed
        and not ((matching_member := find_matching_member(member, backup)) and matching_member.is_removed)
    ]
    devices = [
        device
        for device in replaced.devices.values()
        if device.revocation_reason
        and _would_restore_reauthorize_device(device, backup.devices.get(device.fingerprint))
    ]
    return Revocations(replaced, backup, members, devices)


def _would_restore_reauthorize_device(device: Device, backup_device: Device | None) -> bool:
    if backup_device and not backup_device.revocation_reason:
        return True
    if device.revocation_reason is not RevocationReason.UNLINKED and (
        not backup_device or backup_device.revocation_reason is RevocationReason.UNLINKED
    ):
        return True
    # An `authorized_keys` entry authorizes a key unless the database records that the entry predates the revocation.
    return (
        device.fingerprint.startswith("SHA256:")
        and bool(device.listed_key)
        and not (backup_device and backup_device.listed_key)
    )


def apply_revocations(database: Database, revocations: Revocations) -> None:
    """Revoke or unlink each of `revocations.devices` in the restored `database`.

    Devices that were added with a link code from a revoked device are revoked too. If a device's owner was removed from
    the club and is absent from the backup, the owner is inserted as a removed player. In the same transaction, the
    caller must remove each of `revocations.members` who is present in the backup.
    """
    devices = DeviceRepository(database)
    # Unlinking comes first, because the devices that an unlinked one had linked stay in use.
    for device in sorted(
        revocations.devices, key=lambda device: device.revocation_reason is not RevocationReason.UNLINKED
    ):
        assert device.revocation_reason
        if not (stored_device := devices.find_by_fingerprint(device.fingerprint)):
            devices.add_device(_get_or_create_owner_id(database, revocations, device), device.fingerprint)
            stored_device = devices.find_by_fingerprint(device.fingerprint)
            assert stored_device
        if device.revocation_reason is not RevocationReason.UNLINKED:
            devices.revoke_device(stored_device, device.revocation_reason)
        elif stored_device.revocation_reason in (None, RevocationReason.UNLINKED):
            devices.unlink_device(stored_device)


def copy_revoked_device_listed_flags(database: Database, revocations: Revocations) -> None:
    """Copy the `devices.listed` column of each revoked device from `revocations.replaced` to the restored `database`.

    `listed` is true if the device's key was in the `authorized_keys` file at the time of revocation. The server then
    rejects the key even though the file still contains it.
    """
    for device in revocations.replaced.devices.values():
        backup_device = revocations.backup.devices.get(device.fingerprint)
        if not device.revocation_reason and backup_device and backup_device.revocation_reason:
            continue  # The device was authorized again after the backup, and the restore undoes that.
        # A key that was active is revoked only through the key that linked it, and its own line overrides that.
        sql = "UPDATE devices SET listed = ? WHERE fingerprint = ? AND gone NOT NULL"
        database.execute(sql, [bool(device.revocation_reason and device.listed_key), device.fingerprint])


def _get_or_create_owner_id(database: Database, revocations: Revocations, device: Device) -> int:
    """Return the player ID under which to insert `device`, a revoked device that the restored `database` lacks.

    Use the device's owner if the backup contains that member. Otherwise, if the admin had removed the owner, insert the
    owner as a removed player. In all other cases, use the placeholder player whose key is `PLACEHOLDER_PLAYER_KEY`.
    """
    if owner := revocations.replaced.members.get(device.player_id):
        if matching_member := find_matching_member(owner, revocations.backup):
            return matching_member.player.id
        if owner.is_removed and (
            player_id := _get_or_create_removed_player_id(database, f"left:{owner.player.key}", owner.player.name)
        ):
            return player_id
    if not (player_id := _get_or_create_removed_player_id(database, PLACEHOLDER_PLAYER_KEY, _PLACEHOLDER_NAME)):
        raise LoaError(f"the backup has a player named {_PLACEHOLDER_NAME}")
    return player_id


def _get_or_create_removed_player_id(database: Database, key: str, name: str) -> int | None:
    """Return the ID of the player with `key`. If `database` has no such player, first insert a removed player named
    `name`.

    Return None if the insert is skipped because another player has `name`.
    """
    sql = "INSERT OR IGNORE INTO players (key, name, folded_name, removed) VALUES (?, ?, ?, 1)"
    database.execute(sql, [key, name, name.casefold()])
    player = PlayerRepository(database).find_by_key(key)
    return player.id if player else None
