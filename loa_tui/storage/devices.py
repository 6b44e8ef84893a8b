"""The repository of members' devices, and of how each is authorized.

A device is authorized by a line in the authorized keys file, by the admin, by registering on an open server, or by the
device that linked it. Revoking a device also revokes the devices that it authorized, transitively.
"""

import sqlite3
import time
from collections.abc import Collection, Set
from datetime import date

from loa_tui.storage.club_models import DisconnectCommand
from loa_tui.storage.database import Database
from loa_tui.storage.member_models import Device, RevocationReason
from loa_tui.storage.models import BROWSER_PREFIX

_SELECT_DEVICES = """SELECT CAST(fingerprint AS TEXT), player, CAST(kind AS TEXT), CAST(label AS TEXT), admitted,
    CASE WHEN listed THEN fingerprint ELSE inherited_line END, linked_by, unsure, gone,
    CAST(description AS TEXT),
    CASE WHEN date(last_seen_on, '+0 days') > '1' THEN date(last_seen_on, '+0 days') END FROM devices"""
_LABEL_DIGIT_COUNT = 8
PLACEHOLDER_PLAYER_KEY = "placeholder"
"""The `Player.key` of a placeholder player, who owns each revoked device whose member is absent from a restored backup.
"""


def _build_device_from_row(row: sqlite3.Row) -> Device:
    device = Device(*row)
    last_seen_on = date.fromisoformat(row[-1]) if row[-1] else None
    # A corrupt reason still counts as a revocation.
    revocation_reason = (
        None
        if device.revocation_reason is None
        else next(
            (reason for reason in RevocationReason if reason == device.revocation_reason), RevocationReason.REVOKED
        )
    )
    return device._replace(
        admitted=bool(device.admitted),
        is_unconfirmed=bool(device.is_unconfirmed),
        revocation_reason=revocation_reason,
        last_seen_on=last_seen_on,
    )


class DeviceRepository:
    """The repository of members' devices. A revoked device keeps its row, so that its logins can be rejected."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find_by_fingerprint(self, fingerprint: str) -> Device | None:
        """Return the active or revoked device with `fingerprint`, or None if it is unknown."""
        row = self._database.fetch_one(f"{_SELECT_DEVICES} WHERE fingerprint = ?", [fingerprint])
        return _build_device_from_row(row) if row else None

    def list_for_player(self, player_id: int) -> list[Device]:
        """Return the active devices of `player_id`, oldest first."""
        return self._list_active_devices("player = ?", player_id)

    def list_devices_by_name(self, name: str) -> list[Device]:
        """Return the active devices whose fingerprint or label is `name`."""
        return self._list_active_devices("? IN (fingerprint, nullif(label, ''))", name)

    def list_all(self) -> list[Device]:
        """Return every active or revoked device, oldest first."""
        return list(
            map(_build_device_from_row, self._database.fetch_all(f"{_SELECT_DEVICES} ORDER BY added, fingerprint"))
        )

    def list_devices_awaiting_approval(self) -> list[Device]:
        """Return the active devices whose authorization the admin has not confirmed.

        Older releases did not store how a device was authorized, so a schema migration inferred the authorization of
        these devices.
        """
        return self._list_active_devices("unsure")

    def _list_active_devices(self, condition: str, *parameters: object) -> list[Device]:
        sql = f"{_SELECT_DEVICES} WHERE gone IS NULL AND {condition} ORDER BY added, fingerprint"
        return list(map(_build_device_from_row, self._database.fetch_all(sql, parameters)))

    def list_authorization_chain(self, device: Device) -> list[Device]:
        """Return `device`, then the device whose link code authorized it, and so on, following `Device.linked_by`.

        The list ends at a device without `linked_by`, or before a device would repeat.
        """
        chain = {device.fingerprint: device}
        while (
            device.linked_by
            and device.linked_by not in chain
            and (parent := self.find_by_fingerprint(device.linked_by))
        ):
            chain[parent.fingerprint] = device = parent
        return list(chain.values())

    def delete_device_if_ownerless(self, fingerprint: str) -> None:
        """Delete the device `fingerprint` if it belongs to no real member, so that it can be registered again.

        Such a device is assigned to the player with `PLACEHOLDER_PLAYER_KEY`. This happens to a revoked device when a
        backup that lacks its owner is restored.
        """
        sql = "DELETE FROM devices WHERE fingerprint = ? AND player = (SELECT id FROM players WHERE key = ?)"
        self._database.execute(sql, [fingerprint, PLACEHOLDER_PLAYER_KEY])

    def add_device(
        self, player_id: int, fingerprint: str, admitted: bool = False, linked_by: str | None = None
    ) -> None:
        """Add or reactivate the device `fingerprint`, and assign it to `player_id`.

        `admitted` is whether the admin authorized it, and `linked_by` is the fingerprint of the device that linked it.
        A device that is already active keeps any authorization from the authorized keys file.
        """
        sql = """INSERT INTO devices (fingerprint, kind, label, player, added, admitted, linked_by)
            VALUES (:fingerprint, :kind, :label, :player, :now, :admitted, :linked_by)
            ON CONFLICT (fingerprint) DO UPDATE SET player = :player, admitted = :admitted, linked_by = :linked_by,
                added = CASE WHEN gone IS NULL THEN added ELSE :now END, listed = listed AND gone IS NULL,
                inherited_line = NULL, gone = NULL, unsure = 0"""
        authorization = {"admitted": admitted, "linked_by": linked_by}
        identity = {"fingerprint": fingerprint, "kind": "key", "label": ""}
        if fingerprint.startswith(BROWSER_PREFIX):
            identity |= {"kind": "browser", "label": fingerprint[: len(BROWSER_PREFIX) + _LABEL_DIGIT_COUNT]}
        self._database.execute(sql, {"player": player_id, "now": time.time()} | identity | authorization)

    def record_login(self, fingerprint: str, description: str | None, day: date) -> None:
        """Record that the device `fingerprint` logged in on `day` with the client `description`, such as "Chrome on
        Android".

        Nothing is written if the stored date and description are the same, so that a reconnection does not wait for the
        write lock.
        """
        device = self.find_by_fingerprint(fingerprint)
        if device and (device.description, device.last_seen_on) != (description, day):
            sql = "UPDATE devices SET description = ?, last_seen_on = ? WHERE fingerprint = ?"
            self._database.execute(sql, [description, str(day), fingerprint])

    def unlink_device(self, device: Device) -> None:
        """Deactivate `device` at its owner's request.

        Devices that were added with a link code from `device` stay active, and receive a copy of its authorization
        columns.
        """
        with self._database.begin_transaction():
            sql = """UPDATE devices SET admitted = ?, inherited_line = ?, linked_by = ?, unsure = unsure OR ?
                WHERE linked_by = ?"""
            self._database.execute(
                sql, [device.admitted, device.listed_key, device.linked_by, device.is_unconfirmed, device.fingerprint]
            )
            self._mark_device_revoked(device.fingerprint, RevocationReason.UNLINKED)
            # `PlayerRepository.find_by_key` also matches `players.key`, which must no longer resolve to this member.
            other_device = next(iter(self.list_for_player(device.player_id)), None)
            sql = "UPDATE players SET key = coalesce(?, 'left:' || id) WHERE id = ? AND key = ?"
            self._database.execute(
                sql, [other_device and other_device.fingerprint, device.player_id, device.fingerprint]
            )

    def revoke_device(self, device: Device, reason: RevocationReason) -> list[Device]:
        """Revoke `device` and, transitively, every device that was added with its link codes. Return all the revoked
        devices.

        `reason` is the reason for the revocation. A `DisconnectCommand` is enqueued for each revoked device.
        """
        with self._database.begin_transaction():
            self._mark_device_revoked(device.fingerprint, reason)
            self._database.execute(
                "INSERT INTO orders VALUES (?, ?, ?)",
                DisconnectCommand(reason.description_sentence, None, device.fingerprint),
            )
            linked_devices = self._list_active_devices("linked_by = ?", device.fingerprint)
            return [
                device,
                *(
                    revoked_device
                    for linked_device in linked_devices
                    for revoked_device in self.revoke_device(linked_device, reason)
                ),
            ]

    def _mark_device_revoked(self, fingerprint: str, reason: RevocationReason) -> None:
        # An existing `authorized_keys` entry must not authorize the device again, even if no server has read it yet.
        sql = "UPDATE devices SET gone = ?, listed = ?, linked_by = NULL, inherited_line = NULL WHERE fingerprint = ?"
        self._database.execute(sql, [reason, reason is not RevocationReason.UNLISTED, fingerprint])
        self._database.execute("DELETE FROM link_codes WHERE made_on = ?", [fingerprint])

    def sync_authorized_keys(self, listed_keys: Set[str], previous_keys: Set[str] = frozenset()) -> list[Device]:
        """Update the stored devices to match the `authorized_keys` file, and return the devices that this call revoked.

        `listed_keys` has the key fingerprints now in the file, and `previous_keys` has those from the previous read. A
        key that was deleted from the file is revoked, even if it was first registered after the previous read.

        A revoked key that is added to the file is authorized again, but the devices that were added with its link codes
        stay revoked. Nothing is written to the database if nothing has changed.
        """
        if not (
            any(self._diff_authorized_keys(listed_keys, previous_keys))
            or self._database.fetch_one("SELECT 1 FROM keys_to_place")
        ):
            return []
        with self._database.begin_transaction():
            added_keys, removed_keys = self._diff_authorized_keys(listed_keys, previous_keys)
            for fingerprint in added_keys:
                self.delete_device_if_ownerless(fingerprint)
                sql = """UPDATE devices SET listed = 1, admitted = admitted AND gone IS NULL, gone = NULL,
                    linked_by = NULL, inherited_line = NULL, unsure = 0 WHERE fingerprint = ?"""
                self._database.execute(sql, [fingerprint])
            self._migrate_release_1_1_keys(listed_keys)
            revoked_devices = []
            for fingerprint in removed_keys:
                if (device := self.find_by_fingerprint(fingerprint)) and not device.revocation_reason:
                    revoked_devices += self.revoke_device(device, RevocationReason.UNLISTED)
                self._database.execute("UPDATE devices SET listed = 0 WHERE fingerprint = ?", [fingerprint])
            return revoked_devices

    def _diff_authorized_keys(self, listed_keys: Set[str], previous_keys: Set[str]) -> tuple[list[str], list[str]]:
        """Return two lists of device fingerprints: those added to the `authorized_keys` file, and those it no longer
        authorizes.

        `listed_keys` has the fingerprints now in the file, and `previous_keys` has the fingerprints from the previous
        read.
        """
        added_keys, removed_keys = [], []
        sql = "SELECT fingerprint, listed, inherited_line, gone FROM devices"
        for fingerprint, was_listed, inherited_line, revocation_reason in self._database.fetch_all(sql):
            if fingerprint in listed_keys:
                if not was_listed:
                    added_keys.append(fingerprint)
            elif (
                was_listed
                or (fingerprint in previous_keys and not revocation_reason)
                or (inherited_line and inherited_line not in listed_keys)
            ):
                removed_keys.append(fingerprint)
        return added_keys, removed_keys

    def _migrate_release_1_1_keys(self, listed_keys: Collection[str]) -> None:
        """Set the authorization of each SSH key that release 1.1 stored.

        That release accepted a key if any key of the same member was authorized. Each key therefore inherits its
        authorization from the member's oldest authorized key. `listed_keys` has the fingerprints in the
        `authorized_keys` file.
        """
        sql = """SELECT old.fingerprint, old.player, old.admitted, gone FROM keys_to_place AS old
            JOIN devices USING (fingerprint, player) WHERE coalesce(gone, 'unlinked') = 'unlinked' ORDER BY old.added"""
        keys = self._database.fetch_all(sql)
        authorized_keys = [key for key in keys if key["admitted"] or key["fingerprint"] in listed_keys]
        oldest_by_player = {key["player"]: key for key in reversed(authorized_keys)}
        for key in keys:
            authorization: tuple[bool, str | None, str | None]
            if not (root_key := oldest_by_player.get(key["player"])):
                authorization = False, None, None
            elif root_key["gone"]:
                authorization = (
                    root_key["admitted"],
                    root_key["fingerprint"] if root_key["fingerprint"] in listed_keys else None,
                    None,
                )
            else:
                authorization = False, None, root_key["fingerprint"]
            sql = """UPDATE devices SET admitted = ?, inherited_line = ?, linked_by = ?, unsure = ?
                WHERE fingerprint = ? AND gone IS NULL AND NOT (listed OR admitted)"""
            self._database.execute(sql, [*authorization, bool(root_key), key["fingerprint"]])
        self._database.execute("DELETE FROM keys_to_place")
