"""Access control for a private server, from an OpenSSH `authorized_keys` file and the database's device records.

asyncssh's parser is not used, because it ignores `expiry-time` and upper-case options, and silently drops invalid
lines.
"""

import asyncio
import ipaddress
import logging
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path

import asyncssh

from loa_tui.club.devices import DeviceRegistry
from loa_tui.records import decoding
from loa_tui.rules import LoaError
from loa_tui.storage.errors import StoreError
from loa_tui.storage.member_models import DeviceAuthorization
from loa_tui.text import quote_input

log = logging.getLogger("loa")
_KEY_TYPE_PATTERN = re.compile(r"(sk-)?(ssh|ecdsa)-\S+\s")
_KEY_PATTERN = re.compile(r"(sk-)?(ssh|ecdsa)-\S+\s+AAAA\S+")
_OPTION_PATTERN = re.compile(r'(?P<name>[\w-]+)(="(?P<value>(\\"|[^"])*+)")?(?P<after>,|\s+)')
_EXPIRY_TIME_PATTERN = re.compile(r"(?P<digits>\d{8}|\d{12}|\d{14})(?P<utc>Z|UTC)?", re.ASCII | re.IGNORECASE)
_WILDCARD_ADDRESS_PATTERN = re.compile(r"[0-9.*?]+|[0-9a-f*?]*:[0-9a-f:.*?]*")
# These options control features that this server never provides.
_IGNORED_OPTIONS = {"permitopen", "permitlisten"} | {
    prefix + name
    for prefix in ("", "no-")
    for name in ("port-forwarding", "agent-forwarding", "x11-forwarding", "user-rc")
}
_PTY_OPTIONS = {"pty": True, "no-pty": False, "restrict": False}
_DEBOUNCE_SECONDS = 0.25
_MAX_READ_COUNT = 8

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


@dataclass
class KeyEntry:
    """One `authorized_keys` line: a public key and its restrictions."""

    key: asyncssh.SSHKey
    source_patterns: list[str] | None = None
    expires_at: datetime | None = None
    allows_pty: bool = True

    @property
    def is_expired(self) -> bool:
        """Whether the entry's `expiry-time` has passed."""
        return self.expires_at is not None and time.time() > self.expires_at.timestamp()

    def get_rejection_reason(self, address: str) -> str:
        """Return why this entry's key may not log in from the IP `address` now, or "" if the login is allowed."""
        if self.is_expired:
            return f"it expired on {self.expires_at:%Y-%m-%d}"
        if self.source_patterns is not None and not _matches_source_patterns(address, self.source_patterns):
            return f"it may not come from {address}"
        return ""


class AuthorizedKeys:
    """The entries of an `authorized_keys` file, as of the last `read_fingerprints` call.

    If `file_name` is a pipe, it is read only once.
    """

    def __init__(self, file_name: str) -> None:
        self._file_name = file_name
        self._text: str | None = None
        self._entries: dict[str, list[KeyEntry]] = {}
        """The valid entries by fingerprint, from the last successful read."""
        self._version = 0
        self._listed_fingerprints: frozenset[str] = frozenset()
        self._is_reload_requested = False
        try:
            self._load_key_entries(read_key_file(file_name))
        except LoaError as error:
            raise LoaError(f"no public keys could be read from {file_name}: {error}") from None
        if not self._entries:
            raise LoaError(f"no public keys could be read from {file_name}")
        self._is_file = file_name != "-" and Path(file_name).expanduser().is_file()

    def authorize_key(self, key: asyncssh.SSHKey, address: str, authorization: DeviceAuthorization) -> KeyEntry:
        """Return the `authorized_keys` entry whose restrictions apply to `key`, or an unrestricted entry if none
        applies.

        `authorization` is the key's database record. Raise `LoaError` if `key` may not log in from the IP `address`.
        """
        return self.check_device_access(key.get_fingerprint(), address, authorization) or KeyEntry(key)

    def check_device_access(
        self, fingerprint: str, address: str, authorization: DeviceAuthorization, is_connected: bool = False
    ) -> KeyEntry | None:
        """Raise `LoaError` with the reason unless the device `fingerprint` may connect from the IP `address`.

        `authorization` is the device's database record. Return the first `authorized_keys` entry that permits the
        connection: an entry for the device itself, or else an entry for the key that issued the device's link code.
        Return None if the admin authorized the device and no entry applies.

        `is_connected` is whether the device's connection is already open. While the file is unreadable, an open
        connection is checked against the last entries that were read, and a new connection is checked against no
        entries.
        """
        if authorization.revocation_reason:
            raise LoaError(authorization.revocation_reason.description)
        entries = self._entries if is_connected or self._text is not None else {}
        if direct_entries := entries.get(fingerprint):
            return _get_first_permitted_key_entry(direct_entries, address)
        if authorization.awaits_approval:
            raise LoaError("it is waiting for `loa club add`")
        inherited_entries = [
            entry for chain_fingerprint in authorization.fingerprints for entry in entries.get(chain_fingerprint, ())
        ]
        return (
            None
            if authorization.admitted and not inherited_entries
            else _get_first_permitted_key_entry(inherited_entries, address)
        )

    def get_revision(self) -> tuple[int, int]:
        """Return a value that changes whenever the keys file changes or one of its entries expires."""
        return self._version, sum(entry.is_expired for entries in self._entries.values() for entry in entries)

    def request_reload(self) -> None:
        """Force the next `read_fingerprints` call to parse the keys file and log the result, even if the file is
        unchanged.
        """
        self._is_reload_requested = True

    def read_fingerprints(self) -> frozenset[str] | None:
        """Reread the file and return the fingerprints of its keys, or None if it is unreadable."""
        if not self._is_file:
            return self._listed_fingerprints
        is_reload_requested, self._is_reload_requested = self._is_reload_requested, False
        try:
            text = self._read_file_until_unchanged()
        except LoaError as error:
            if is_reload_requested or self._text is not None:
                log.error("fault: the list lets nobody in: %s", error)
            # Fail closed: once the file is deleted, its keys must not log in.
            self._text = None
            return None
        if is_reload_requested or text != self._text:
            self._load_key_entries(text)
        return self._listed_fingerprints

    def _read_file_until_unchanged(self) -> str:
        """Read the `authorized_keys` file until two consecutive reads return the same text, and return that text.

        This avoids parsing a partly written file, whose missing keys would be treated as revoked. Raise `LoaError` if
        the file is unreadable, or is still changing after `_MAX_READ_COUNT` reads.
        """
        previous_text = self._text
        for _ in range(_MAX_READ_COUNT):
            if (text := read_key_file(self._file_name, allows_pipe=False)) == previous_text:
                return text
            previous_text = text
            time.sleep(_DEBOUNCE_SECONDS)
        raise LoaError(f"{self._file_name} keeps changing")

    def _load_key_entries(self, text: str) -> None:
        entries: dict[str, list[KeyEntry]] = {}
        for line_number, line in list_numbered_key_lines(text):
            try:
                entry = parse_key_entry(line)
                entries.setdefault(entry.key.get_fingerprint(), []).append(entry)
            except LoaError as error:
                log.warning("%s, line %d, admits nobody: %s", self._file_name, line_number, error)
        self._text, self._entries, self._listed_fingerprints = text, entries, _parse_fingerprints(text)
        self._version += 1
        log.info("keys read from %s: %d", self._file_name, sum(map(len, entries.values())))


def _parse_fingerprints(text: str) -> frozenset[str]:
    """Return the fingerprint of each key in `text`, the content of an `authorized_keys` file.

    A key is included even if its line has an invalid option, so that a typing error in an option does not revoke the
    key.
    """
    fingerprints = set()
    for _, line in list_numbered_key_lines(text):
        if match := _KEY_PATTERN.search(line):
            with suppress(ValueError):
                fingerprints.add(asyncssh.import_public_key(" ".join(match[0].split())).get_fingerprint())
    return frozenset(fingerprints)


def _get_first_permitted_key_entry(entries: list[KeyEntry], address: str) -> KeyEntry:
    for entry in entries:
        if not entry.get_rejection_reason(address):
            return entry
    raise LoaError(entries[0].get_rejection_reason(address) if entries else "it is not on the list")


def read_key_file(file_name: str, allows_pipe: bool = True) -> str:
    """Return the text of the key file `file_name`, without byte order marks. If `allows_pipe` is true, `file_name` may
    be a pipe.
    """
    return decoding.decode_text(decoding.read_record_bytes(file_name, allows_pipe)).replace("\ufeff", "")


def list_numbered_key_lines(text: str) -> list[tuple[int, str]]:
    """Return the line number and text of each line of `text` that is neither blank nor a comment."""
    lines = enumerate(map(str.strip, re.split(r"\r\n|\r|\n", text)), 1)
    return [(line_number, line) for line_number, line in lines if line and not line.startswith("#")]


def parse_key_entry(line: str) -> KeyEntry:
    """Parse one `authorized_keys` line. Raise `LoaError` if `line` is malformed or has an unsupported option."""
    options, key_text = _split_key_options(line)
    try:
        # Drop the key's comment, which may not be ASCII.
        entry = KeyEntry(asyncssh.import_public_key(" ".join(key_text.split()[:2])))
    except ValueError:
        raise LoaError("it has no public key, or a damaged one") from None
    for name, value in options:
        if name == "from" and value is not None:
            if entry.source_patterns is not None:
                raise LoaError("it has the option from twice")
            entry.source_patterns = [_validate_source_pattern(source) for source in value.lower().split(",")]
        elif name == "expiry-time" and value is not None:
            expires_at = _parse_expiry_time(value)
            entry.expires_at = min(expires_at, entry.expires_at or expires_at)
        elif name in _PTY_OPTIONS and value is None:
            entry.allows_pty = _PTY_OPTIONS[name]
        elif name not in _IGNORED_OPTIONS:
            raise LoaError(f"this server can't honour the option {quote_input(name)}")
    return entry


def _split_key_options(line: str) -> tuple[list[tuple[str, str | None]], str]:
    options: list[tuple[str, str | None]] = []
    has_more_options = not _KEY_TYPE_PATTERN.match(line)
    while has_more_options:
        if not (option := _OPTION_PATTERN.match(line)):
            raise LoaError("it starts with neither a key nor options, whose values need double quotes")
        options.append((option["name"].lower(), option["value"]))
        line, has_more_options = line[option.end() :], option["after"] == ","
    return options, line


def _parse_expiry_time(text: str) -> datetime:
    """Parse `text`, the value of an `expiry-time` option. Raise `LoaError` if `text` is invalid.

    The time is in UTC if `text` ends with "Z" or "UTC", and otherwise in the local time zone.
    """
    try:
        if match := _EXPIRY_TIME_PATTERN.fullmatch(text):
            expires_at = datetime.strptime(match["digits"].ljust(14, "0"), "%Y%m%d%H%M%S")
            return expires_at.replace(tzinfo=UTC) if match["utc"] else expires_at.astimezone()
    except ValueError, OverflowError:
        pass
    raise LoaError(f"the expiry-time {quote_input(text)} is not a date like 20301231, or a time like 203012312359")


def _validate_source_pattern(source: str) -> str:
    pattern = source.removeprefix("!")
    if "/" in pattern:
        try:
            ipaddress.ip_network(pattern)
        except ValueError:
            raise LoaError(f"{quote_input(source)} is not a network like 10.0.0.0/8") from None
    elif not _WILDCARD_ADDRESS_PATTERN.fullmatch(pattern):
        raise LoaError(f"{quote_input(source)} is not an address, and this server looks up no names")
    return source


def _matches_source_patterns(address_text: str, source_patterns: list[str]) -> bool:
    """Return whether `address_text` matches at least one of `source_patterns`, and matches no negated (`!`) pattern, as
    in sshd.
    """
    try:
        address = ipaddress.ip_address(address_text)
    except ValueError:
        return False
    if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    matching_patterns = [
        source for source in source_patterns if _matches_address_pattern(address, source.removeprefix("!"))
    ]
    return bool(matching_patterns) and not any(source.startswith("!") for source in matching_patterns)


def _matches_address_pattern(address: Address, pattern: str) -> bool:
    try:
        return address in ipaddress.ip_network(pattern)
    except ValueError:
        return fnmatchcase(str(address), pattern)


_POLL_INTERVAL_SECONDS = 0.5


@dataclass(eq=False)
class AuthorizedConnection:
    """An open SSH or WebSocket connection to a private server.

    If the device `fingerprint` loses access, `disconnect` is called with the reason to display.
    """

    fingerprint: str
    address: str
    disconnect: Callable[[str], object]
    allows_pty: bool = False
    is_checked: bool = False
    """Whether this connection's access has been checked since the last change to the keys file or the device records.

    The expiry of a key also counts as a change.
    """


class AccessControl:
    """A private server's authorizer, which checks new connections and periodically rechecks open ones.

    File and database reads run in worker threads, under one lock, so that they never block the event loop.
    """

    def __init__(self, authorized_keys: AuthorizedKeys, device_registry: DeviceRegistry) -> None:
        self.authorized_keys = authorized_keys
        self._device_registry = device_registry
        self._lock = threading.RLock()
        self.connections: dict[int, AuthorizedConnection] = {}
        """Open connections by connection ID. A listener adds a connection once it is authorized, and removes it when it
        closes.
        """
        self._access_state: object = None
        self._sync_authorized_keys_to_database()

    async def fetch_authorization(self, fingerprint: str) -> DeviceAuthorization:
        """Sync the keys file to the database, and return the authorization of the device `fingerprint`."""

        def query_authorization() -> DeviceAuthorization:
            with self._lock:
                self._sync_authorized_keys_to_database()
                return self._device_registry.get_authorization_failing_closed(fingerprint)

        return await asyncio.to_thread(query_authorization)

    async def is_browser_authorized(self, fingerprint: str, address: str) -> bool:
        """Return whether the browser `fingerprint` may connect from `address`."""
        try:
            self.authorized_keys.check_device_access(fingerprint, address, await self.fetch_authorization(fingerprint))
        except LoaError:
            return False
        return True

    async def monitor_connections(self) -> None:
        """Call `disconnect_unauthorized_connections` every `_POLL_INTERVAL_SECONDS`, until cancelled."""
        while True:
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)
            await self.disconnect_unauthorized_connections()

    async def disconnect_unauthorized_connections(self) -> None:
        """Reread the keys file, and disconnect each open connection that has lost access."""
        reasons = await asyncio.to_thread(self._find_unauthorized_connections, dict(self.connections))
        for connection_id, reason in reasons.items():
            if connection := self.connections.pop(connection_id, None):
                connection.disconnect(reason)

    def _find_unauthorized_connections(self, connections: dict[int, AuthorizedConnection]) -> dict[int, str]:
        """Return a mapping from connection ID to disconnect reason, for each of `connections` that has lost access."""
        reasons = {}
        # A database error disconnects nobody. The next call checks the connections that remain unchecked.
        with self._lock, suppress(StoreError):
            self._sync_authorized_keys_to_database()
            access_state = self.authorized_keys.get_revision(), self._device_registry.list_devices()
            if access_state != self._access_state:
                self._access_state = access_state
                for connection in connections.values():
                    connection.is_checked = False
            for connection_id, connection in connections.items():
                if not connection.is_checked and (reason := self._find_rejection_reason(connection)):
                    reasons[connection_id] = reason
                connection.is_checked = True
        return reasons

    def _find_rejection_reason(self, connection: AuthorizedConnection) -> str | None:
        authorization = self._device_registry.get_authorization(connection.fingerprint)
        try:
            entry = self.authorized_keys.check_device_access(
                connection.fingerprint, connection.address, authorization, is_connected=True
            )
        except LoaError as error:
            return authorization.rejection_message or f"The host's list no longer admits this device: {error}."
        if connection.allows_pty and entry and not entry.allows_pty:
            return "The host's list no longer gives this key a terminal."
        return None

    def _sync_authorized_keys_to_database(self) -> None:
        with self._lock:
            # An unreadable file must not revoke keys permanently.
            if (fingerprints := self.authorized_keys.read_fingerprints()) is not None:
                self._device_registry.sync_allowlist(fingerprints)
