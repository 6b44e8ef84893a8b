"""Immutable values that the member and device repositories return."""

import re
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from loa_tui.storage.models import APPROVAL_MESSAGE


class Member(NamedTuple):
    """A player who has registered an SSH key or a browser, even if that device has since been revoked.

    `last_seen` is a Unix timestamp, or 0 if the player has never connected.
    """

    id: int
    name: str
    is_connected: bool
    last_seen: float


class RevocationReason(StrEnum):
    """The reason why a device is inactive. The values are stored in `devices.gone`."""

    UNLINKED = "unlinked"
    """The member who owned the device unlinked it."""
    UNLISTED = "unlisted"
    """The key that authorized the device was deleted from the authorized keys file."""
    REVOKED = "revoked"
    REMOVED = "removed"
    """The admin removed the device's owner from the club."""

    @property
    def description(self) -> str:
        """The explanation shown to the device's owner."""
        return {
            RevocationReason.UNLINKED: "this key has been removed by its member",
            RevocationReason.UNLISTED: "the host has taken this key, or the one that linked it, off the list",
            RevocationReason.REVOKED: "the host has revoked this key, or the one that linked it",
            RevocationReason.REMOVED: "the host has removed you from this club",
        }[self]

    @property
    def description_sentence(self) -> str:
        """`description`, capitalized and with a final period."""
        return f"{self.description.capitalize()}."


class Device(NamedTuple):
    """A member's SSH key or browser.

    For a device that registered on a public server, `admitted` is False, and `listed_key` and `linked_by` are None.
    """

    fingerprint: str
    player_id: int
    kind: str
    """Either "key" or "browser"."""
    label: str
    admitted: bool
    """Whether the admin authorized the device, by a command or a link code."""
    listed_key: str | None
    """The fingerprint in the authorized keys file that authorizes the device, or None.

    It is the device's own fingerprint, or is inherited from a device that linked this one and was later unlinked.
    """
    linked_by: str | None
    """The fingerprint of the device whose link code authorized this device, or None."""
    is_unconfirmed: bool
    """Whether a migration inferred the device's authorization, because an older release did not record it."""
    revocation_reason: RevocationReason | None
    description: str | None
    """The client that last logged in with the device, such as "Chrome on Android", or None if that is unknown."""
    last_seen_on: date | None
    """The UTC date of the device's last login, or None if none was recorded."""


class DeviceAuthorization(NamedTuple):
    """The stored data that a private server uses to accept or reject a device.

    A device can be authorized by another device's link code, so `Device.linked_by` references form a chain. The root
    device is the device in that chain that no other device linked.
    """

    fingerprints: list[str]
    """A list of at most one fingerprint: the key in the `authorized_keys` file that authorizes the device, directly or
    by linking.
    """
    admitted: bool
    """Whether the admin authorized the root device, by a command or a link code."""
    has_pending_code: bool
    """Whether any member has an unexpired link code."""
    revocation_reason: RevocationReason | None = None
    awaits_approval: bool = False
    """Whether the admin must approve the device before it can log in.

    This is so if release 1.1 stored the device, or a device that linked it, without recording its authorization.
    """

    @property
    def rejection_message(self) -> str | None:
        """The message stating that the device is revoked or awaits approval, or None if neither applies."""
        if self.revocation_reason:
            return self.revocation_reason.description_sentence
        return APPROVAL_MESSAGE if self.awaits_approval else None


def is_link_code(text: str) -> bool:
    """Return whether `text` has the form of a link code: three groups of four digits."""
    return bool(re.fullmatch(r"\d{4}[- ]?\d{4}[- ]?\d{4}", text, re.ASCII))
