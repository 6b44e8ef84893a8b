"""A member's devices and link codes, and the device registry that a private server's access control uses."""

import logging
import re
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

lazy import httpagentparser

from loa_tui.rules import LoaError, daily
from loa_tui.session.auth import link_device
from loa_tui.session.user_session import UserSession
from loa_tui.storage.club_models import DisconnectCommand
from loa_tui.storage.member_models import RevocationReason
from loa_tui.storage.members import LINK_CODE_TTL_MINUTES
lazy from loa_tui.club.admin import list_unverified_key_warnings
lazy from loa_tui.storage import Store, StoreError
lazy from loa_tui.storage.member_models import Device, DeviceAuthorization

# The usual names of the browsers and platforms that httpagentparser names otherwise.
_CLIENT_NAMES = {"ChromiumEdge": "Edge", "MSEdge": "Edge", "ChromeiOS": "Chrome", "Mac OS": "macOS"}


def describe_browser(user_agent: str) -> str | None:
    """Return a name such as "Chrome on Android" for the User-Agent header `user_agent`.

    Return None if neither the browser nor the platform is recognized. The result contains only predefined names, and no
    text that is copied from `user_agent`.
    """
    parts = httpagentparser.detect(user_agent)
    browser, platform = ((parts.get(kind, {}).get("name") or "").strip() for kind in ("browser", "platform"))
    browser, platform = _CLIENT_NAMES.get(browser, browser), _CLIENT_NAMES.get(platform, platform)
    return f"{browser or 'A browser'} on {platform}" if platform else browser or None


def describe_ssh_client(client_version: str) -> str | None:
    """Return a name such as "OpenSSH key" for the SSH identification string `client_version`.

    Return None if `client_version` is malformed.
    """
    match = re.match(r"SSH-[0-9.]+-([A-Za-z]{1,16})", client_version)
    return f"{match[1]} key" if match else None


def record_login(user: UserSession, description: str | None) -> None:
    """Store today's date and the client's `description` in the record of the device that `user` logged in from.

    Do nothing if `user` has no key fingerprint.
    """
    if user.key_fingerprint:
        with suppress(StoreError):  # The next login retries.
            user.store.devices.record_login(user.key_fingerprint, description, daily.get_today())


def _get_current_device_fingerprint(user: UserSession) -> str:
    if not user.key_fingerprint:
        raise LoaError("a guest has no key; connect with one first")
    return user.key_fingerprint


def list_devices(user: UserSession) -> list[Device]:
    """Return the keys and browsers of `user`, oldest first. Raise `LoaError` for a guest."""
    _get_current_device_fingerprint(user)
    return user.store.devices.list_for_player(user.player.id)


def issue_link_code(user: UserSession) -> str:
    """Issue a single-use code that links another device to `user`, and return instructions that end with the code."""
    code = user.store.members.issue_link_code(user.player, issuer_fingerprint=_get_current_device_fingerprint(user))
    base_url = user.store.invitations.get_page_url()
    browser_instructions = f", or in a browser at {base_url}/you" if base_url else ""
    return (
        f"Within {LINK_CODE_TTL_MINUTES} minutes, connect from the other device with this code as the SSH user name, "
        f"or type it there when asked for a name or a code{browser_instructions}: {code}"
    )


def link_current_device(user: UserSession, code: str) -> None:
    """Link the current device of `user` to the member who issued `code`.

    The front end must then restart, to log in as that member.
    """
    link_device(user.store, user.backend, _get_current_device_fingerprint(user), code)
    user.latest_game, user.is_relinked = None, True


def unlink_device(user: UserSession, fingerprint: str) -> None:
    """Unlink the device `fingerprint` from `user`, and close its connections.

    Raise `LoaError` if it is the current device.
    """
    if fingerprint == _get_current_device_fingerprint(user):
        raise LoaError("that is the key that you are using; remove it from another device")
    with user.store.database.begin_transaction():
        user.store.members.unlink_device(user.player, fingerprint)
        user.store.messages.enqueue_disconnect_command(
            DisconnectCommand(RevocationReason.UNLINKED.description_sentence, fingerprint=fingerprint)
        )


_logger = logging.getLogger("loa")
_BUSY_TIMEOUT_SECONDS = 0.25


class DeviceRegistry:
    """Device lookup, and synchronization of stored devices with the admin's allowlist. It is not thread-safe."""

    def __init__(self, directory: Path) -> None:
        self._store = Store(directory)
        self._store.database.set_busy_timeout(_BUSY_TIMEOUT_SECONDS)
        self._listed_fingerprints: Set[str] = frozenset()
        self._is_failing = False

    def sync_allowlist(self, fingerprints: Set[str]) -> None:
        """Update the stored devices to match `fingerprints`, the keys in the admin's authorized-keys file.

        A database error is logged instead of raised, and the next call retries the update.
        """
        try:
            for device in self._store.devices.sync_authorized_keys(fingerprints, self._listed_fingerprints):
                _logger.info("%s has gone with the line that it stood on", device.fingerprint)
            self._listed_fingerprints, self._is_failing = fingerprints, False
        except StoreError as error:
            if not self._is_failing:
                _logger.error("fault: %s; trying again to record the list", error.message_with_path)
            self._is_failing = True

    def list_devices(self) -> list[Device]:
        """Return all active and revoked devices. Raise `StoreError` if the database can't be read."""
        return self._store.devices.list_all()

    def get_authorization(self, fingerprint: str) -> DeviceAuthorization:
        """Return the authorization of the device `fingerprint`. Raise `StoreError` if the database can't be read."""
        return self._store.members.get_device_authorization(fingerprint)

    def get_authorization_failing_closed(self, fingerprint: str) -> DeviceAuthorization:
        """Return the `DeviceAuthorization` of the device `fingerprint`.

        If the database can't be read, log the error and return a `DeviceAuthorization` that grants no access.
        """
        try:
            return self.get_authorization(fingerprint)
        except StoreError as error:
            _logger.error("fault: only the list's own keys are let in: %s", error)
            return DeviceAuthorization([], admitted=False, has_pending_code=False)

    def list_unverified_key_warnings(self) -> list[str]:
        """Return a warning for each SSH key that an older release saved without recording why it was authorized."""
        return list_unverified_key_warnings(self._store)

    def close(self) -> None:
        """Close the database connection."""
        self._store.close()
