"""Stateful tests that compare a private server's access decisions for SSH keys and browsers with a reference model."""

import asyncio
import copy
import os
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from loa_tui.club import backup_commands
from loa_tui.club.admin import ClubAdmin
from loa_tui.club.devices import DeviceRegistry
from loa_tui.presenters.browser_session import compute_browser_fingerprint
from loa_tui.rules import LoaError
from loa_tui.server import access_control
from loa_tui.server.access_control import AccessControl, AuthorizedConnection
from loa_tui.session import auth
from loa_tui.storage import Store
from tests.support.server_process import derive_client_key

MEMBERS = ("ann", "bob")
# A device's name starts with its owner's.
KEYS = {f"{member} key {index}": derive_client_key(f"{member} key {index}") for member in MEMBERS for index in range(3)}
FINGERPRINTS = {name: key.get_fingerprint() for name, key in KEYS.items()} | {
    name: compute_browser_fingerprint(name)
    for name in (f"{member} browser {index}" for member in MEMBERS for index in range(2))
}
DEVICES = list(FINGERPRINTS)
ADDRESS = "127.0.0.1"
BY_ADMIN = ("host", None)
DAY_SECONDS = 86400
MAX_BACKUP_COUNT = 3


def get_device_owner_name(device):
    return device.split()[0]


@dataclass
class StoreModel:
    """A reference model of the database's device and member records.

    `sources` maps each active device to what authorizes it: `BY_ADMIN`, ("line", key) for an `authorized_keys` entry,
    or ("link", device) for a link code.
    """

    sources: dict = field(default_factory=dict)
    revoked: set = field(default_factory=set)
    unlinked: set = field(default_factory=set)
    removed: set = field(default_factory=set)
    seen_lines: set = field(default_factory=set)
    """The keys that were already in the `authorized_keys` file at the last sync or revocation. Their entries restore no
    access.
    """

    def authorize_device(self, device, source):
        self.sources[device] = source
        self.revoked.discard(device)
        self.unlinked.discard(device)

    def revoke_device(self, device):
        self.sources.pop(device, None)
        self.unlinked.discard(device)
        self.revoked.add(device)
        self.seen_lines.add(device)
        self.revoke_devices_authorized_by(("link", device))

    def revoke_devices_authorized_by(self, source):
        for device in [device for device in self.sources if self.sources[device] == source]:
            self.revoke_device(device)

    def unlink_device(self, device):
        source = self.sources.pop(device, None)
        self.sources = {other: source if old == ("link", device) else old for other, old in self.sources.items()}
        self.unlinked.add(device)
        self.seen_lines.add(device)

    def remove_member(self, member):
        self.removed.add(member)
        for device in self.list_devices(member):
            self.revoke_device(device)

    def sync_authorized_keys(self, lines):
        for key in (self.sources.keys() | self.revoked | self.unlinked) & lines.keys() - self.seen_lines:
            self.authorize_device(key, ("line", key))
            self.seen_lines.add(key)
        for key in KEYS.keys() - lines.keys():
            self.revoke_devices_authorized_by(("line", key))
        self.seen_lines &= lines.keys()

    def list_devices(self, member):
        return sorted(device for device in self.sources if get_device_owner_name(device) == member)

    def find_root_authorization_source(self, device):
        kind, parent = self.sources[device]
        return self.find_root_authorization_source(parent) if kind == "link" else (kind, parent)


class AccessMachine(RuleBasedStateMachine):
    """A Hypothesis state machine that changes access rights on a private server, and compares the results with
    `StoreModel`.

    Every authorized device keeps a connection open, which the server must close exactly when the device loses access.
    """

    def __init__(self):
        super().__init__()
        self.now = datetime(2030, 1, 1, tzinfo=UTC).timestamp()
        self.cleanup = ExitStack()
        self.directory = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.data_directory = self.directory / "data"
        self.cleanup.enter_context(mock.patch.dict(os.environ, LOA_HOME=str(self.data_directory)))
        self.cleanup.enter_context(mock.patch.object(access_control, "_DEBOUNCE_SECONDS", 0))
        self.cleanup.enter_context(mock.patch.object(time, "time", lambda: self.now))
        self.runner = self.cleanup.enter_context(asyncio.Runner())
        self.server_cleanup = self.cleanup.enter_context(ExitStack())
        self.model, self.backup_models = StoreModel(), []
        self.lines = {}
        """The expiry time of each listed key, or None."""
        self.start_server()
        for member in MEMBERS:
            self.add_device(f"{member} key 0")
        self.create_backup()

    def teardown(self):
        self.cleanup.close()

    def start_server(self):
        self.store = self.server_cleanup.enter_context(closing(Store(self.data_directory)))
        self.store.database.fetch_all("PRAGMA synchronous = OFF")
        self.admin = ClubAdmin(self.store, is_server_running=True)
        device_registry = self.server_cleanup.enter_context(closing(DeviceRegistry(self.data_directory)))
        self.access_control = AccessControl(
            access_control.AuthorizedKeys(self.write_authorized_keys_file()), device_registry
        )
        self.connected, self.previously_connected = set(), set()
        self.model_at_start = copy.deepcopy(self.model)

    def write_authorized_keys_file(self):
        text = derive_client_key("somebody else").export_public_key().decode()
        for name, expiry in self.lines.items():
            option = f'expiry-time="{datetime.fromtimestamp(expiry, UTC):%Y%m%d%H%M%S}Z" ' if expiry else ""
            text += option + KEYS[name].export_public_key().decode()
        (path := self.directory / "authorized_keys").write_text(text)
        return str(path)

    def list_devices_expected_to_log_in(self):
        """Return the devices that should be able to log in, according to the reference model."""
        return [
            device
            for device in sorted(self.model.sources)
            if get_device_owner_name(device) not in self.model.removed
            and (self.lines.get(self.model.find_root_authorization_source(device)[1]) or float("inf")) >= self.now
        ]

    def can_log_in(self, device):
        """Return whether `device` passes the `authorized_keys` check and then the database's revocation check."""
        fingerprint = FINGERPRINTS[device]
        try:
            self.access_control.authorized_keys.check_device_access(
                fingerprint, ADDRESS, self.store.members.get_device_authorization(fingerprint)
            )
            member = auth.check_login_allowed(self.store, self.store.players.find_by_key(fingerprint), fingerprint)
        except LoaError:
            return False
        assert member.name == get_device_owner_name(device)
        return True

    def submit_link_code(self, device, code, source):
        if device in self.model.revoked:
            with pytest.raises(LoaError, match="the host has"):
                self.store.members.link_device(FINGERPRINTS[device], code)
        else:
            self.store.members.link_device(FINGERPRINTS[device], code)
            self.authorize_device(device, source)

    def authorize_device(self, device, source):
        self.model.authorize_device(device, ("line", device) if device in self.lines else source)

    @rule(data=st.data(), expiry_days=st.sampled_from([None, 0.5, 1.5]))
    def write_authorized_keys_line(self, data, expiry_days):
        # An unknown key would join as a new member, which the model does not cover.
        known_keys = sorted(KEYS.keys() & (self.model.sources.keys() | self.model.revoked | self.model.unlinked))
        key = data.draw(st.sampled_from(known_keys))
        self.lines[key] = expiry_days and self.now + expiry_days * DAY_SECONDS
        self.write_authorized_keys_file()

    @precondition(lambda self: self.lines)
    @rule(data=st.data())
    def delete_authorized_keys_line(self, data):
        del self.lines[data.draw(st.sampled_from(sorted(self.lines)))]
        self.write_authorized_keys_file()

    @precondition(lambda self: any(self.lines.values()))
    @rule()
    def advance_one_day(self):
        self.now += DAY_SECONDS

    @rule(device=st.sampled_from(DEVICES))
    def add_device(self, device):
        self.admin.add_member_with_devices(get_device_owner_name(device), [FINGERPRINTS[device]])
        self.model.removed.discard(get_device_owner_name(device))
        self.authorize_device(device, BY_ADMIN)

    @rule(device=st.sampled_from(DEVICES))
    def add_device_with_admin_link_code(self, device):
        code = self.admin.add_member_with_link_code(get_device_owner_name(device)).split()[-1]
        self.model.removed.discard(get_device_owner_name(device))
        self.submit_link_code(device, code, BY_ADMIN)

    def list_linkable_device_pairs(self):
        return [
            (parent, device)
            for parent in self.list_devices_expected_to_log_in()
            for device in DEVICES
            if get_device_owner_name(device) == get_device_owner_name(parent) and device not in self.model.sources
        ]

    @precondition(list_linkable_device_pairs)
    @rule(data=st.data())
    def link_device(self, data):
        parent, device = data.draw(st.sampled_from(self.list_linkable_device_pairs()))
        code = self.store.members.issue_link_code(
            self.store.players.find_by_name(get_device_owner_name(parent)), issuer_fingerprint=FINGERPRINTS[parent]
        )
        self.submit_link_code(device, code, ("link", parent))

    def list_devices_eligible_for_unlinking(self):
        return [
            device
            for device in sorted(self.model.sources)
            if len(self.model.list_devices(get_device_owner_name(device))) > 1
        ]

    @precondition(list_devices_eligible_for_unlinking)
    @rule(data=st.data())
    def unlink_device(self, data):
        device = data.draw(st.sampled_from(self.list_devices_eligible_for_unlinking()))
        self.store.members.unlink_device(
            self.store.players.find_by_name(get_device_owner_name(device)), FINGERPRINTS[device]
        )
        self.model.unlink_device(device)

    @precondition(lambda self: self.model.sources)
    @rule(data=st.data())
    def revoke_device(self, data):
        device = data.draw(st.sampled_from(sorted(self.model.sources)))
        self.admin.revoke_device(FINGERPRINTS[device])
        self.model.revoke_device(device)

    @precondition(lambda self: not self.model.removed)
    @rule(member=st.sampled_from(MEMBERS))
    def remove_member(self, member):
        self.admin.remove_member(member)
        self.model.remove_member(member)

    @precondition(lambda self: self.model != self.backup_models[-1] and len(self.backup_models) < MAX_BACKUP_COUNT)
    @rule()
    def create_backup(self):
        backup_commands.create_backup(self.directory / f"{len(self.backup_models)}.zip")
        self.backup_models.append(copy.deepcopy(self.model))

    @precondition(lambda self: self.model != self.model_at_start)
    @rule(data=st.data())
    def restore_backup(self, data):
        index = data.draw(st.integers(0, len(self.backup_models) - 1))
        self.server_cleanup.close()
        backup_commands.restore_backup(self.directory / f"{index}.zip")
        replaced, self.model = self.model, copy.deepcopy(self.backup_models[index])
        for device in sorted(replaced.unlinked - self.model.revoked):
            if device in self.model.sources or device in self.model.unlinked or device in self.lines:
                self.model.unlink_device(device)
        # An existing line does not readmit an unlinked key, even one that the backup has as revoked.
        self.model.seen_lines |= replaced.unlinked
        for device in replaced.revoked:
            self.model.revoke_device(device)
        for member in replaced.removed - self.model.removed:
            self.model.remove_member(member)
        # A key that was in use in both stores is authorized again by its own line.
        in_use = replaced.sources.keys() & self.backup_models[index].sources.keys()
        self.model.seen_lines -= in_use - self.model.sources.keys()
        # A listed key that the backup lacks would join as a new member, which the model does not cover.
        known = self.model.sources.keys() | self.model.revoked | self.model.unlinked
        self.lines = {key: expiry for key, expiry in self.lines.items() if key in known}
        self.start_server()
        self.runner.run(self.access_control.disconnect_unauthorized_connections())
        assert not any(map(self.can_log_in, replaced.revoked | replaced.unlinked))

    @invariant()
    def assert_access_matches_model(self):
        self.runner.run(self.access_control.disconnect_unauthorized_connections())
        self.model.sync_authorized_keys(self.lines)
        # A device can be in use and yet refused, so logins alone would miss a difference.
        in_use = {device.fingerprint for device in self.store.devices.list_all() if not device.revocation_reason}
        assert {device for device in DEVICES if FINGERPRINTS[device] in in_use} == self.model.sources.keys()
        expected = set(self.list_devices_expected_to_log_in())
        assert set(filter(self.can_log_in, DEVICES)) == expected
        assert self.connected == self.previously_connected & expected
        for device in expected - self.connected:
            self.connected.add(device)
            self.access_control.connections[DEVICES.index(device)] = AuthorizedConnection(
                FINGERPRINTS[device], ADDRESS, lambda reason, device=device: self.connected.remove(device)
            )
        self.previously_connected = set(self.connected)


TestAccess = AccessMachine.TestCase
# Shrinking replays backups and restores, and would outlast the test's timeout.
TestAccess.settings = settings(max_examples=25, stateful_step_count=40, phases=[Phase.generate])


@pytest.mark.parametrize("has_other_revocation", [False, True])
def test_restore_revokes_key_that_was_reauthorized_after_backup(has_other_revocation):
    machine, key = AccessMachine(), "ann key 0"
    with machine.cleanup:
        machine.write_authorized_keys_line(mock.Mock(draw=lambda _: key), None)
        machine.assert_access_matches_model()
        machine.revoke_device(mock.Mock(draw=lambda _: key))
        machine.create_backup()
        machine.add_device(key)
        machine.assert_access_matches_model()
        if has_other_revocation:
            machine.remove_member("bob")
        machine.restore_backup(mock.Mock(draw=lambda _: 1))
        assert not machine.can_log_in(key)
        machine.assert_access_matches_model()
