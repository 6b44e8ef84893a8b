"""Tests of per-device authorization and revocation on a real server."""

import json
import re
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from loa_tui.storage import Store
from tests.support.helpers import RELEASE_2, run_cli
from tests.support.polling import wait_until
from tests.support.server_process import ServerProcess, derive_client_key
from tests.support.ssh_clients import needs_ssh, open_plain_mode_terminal, run_ssh_command, send_line


def get_fingerprint(name):
    return derive_client_key(name).get_fingerprint()


def write_authorized_keys(path, *names):
    path.write_bytes(b"".join(derive_client_key(name).export_public_key() for name in names))
    return str(path)


def can_log_in(server, key_path, username="x"):
    return run_ssh_command(server, username, key_path, "games").returncode == 0


def link_key(server, key_path, code):
    with server.open_ssh_terminal(code, key_path) as terminal:
        terminal.wait_for_text("This key is now")


def request_link_code(server, name, key_path):
    with open_plain_mode_terminal(server, name, key_path) as member:
        send_line(member, "link", "Within 10 minutes")
        return re.search(r"\d{4}-\d{4}-\d{4}", member.text)[0]


@needs_ssh
def test_key_removed_from_keys_file_stays_revoked(data_directory, get_key_path, tmp_path):
    keys_path = tmp_path / "members"
    with ServerProcess(data_directory, "--authorized-keys", write_authorized_keys(keys_path, "old")) as server:
        link_key(server, get_key_path("phone"), request_link_code(server, "ann", get_key_path("old")))
        keys_path.unlink()
        assert not can_log_in(server, get_key_path("phone"))
        write_authorized_keys(keys_path, "old")
        with open_plain_mode_terminal(server, "x", get_key_path("phone")) as phone:
            phone.wait_for_text("You are ann")
            write_authorized_keys(keys_path)
            phone.wait_for_text("off the list")
        code = run_cli("club", "link", "ann")[1].split()[-1]
        assert "off the list" in run_ssh_command(server, code, get_key_path("old"), "games").stderr
        link_key(server, get_key_path("new"), code)
        assert [can_log_in(server, get_key_path(name)) for name in ("old", "phone", "new")] == [False, False, True]

        # Restoring a line authorizes only that key, and deleting a line revokes only that key.
        write_authorized_keys(keys_path, "old", "new")
        assert [can_log_in(server, get_key_path(name)) for name in ("old", "phone", "new")] == [True, False, True]
        write_authorized_keys(keys_path, "new")
        assert [can_log_in(server, get_key_path(name)) for name in ("old", "new")] == [False, True]

        assert run_cli("club", "remove", "ann")[0] == 0
        assert run_cli("club", "add", "ann", f"{get_key_path('newer')}.pub")[0] == 0
        assert [can_log_in(server, get_key_path(name)) for name in ("new", "newer")] == [False, True]
    assert "Traceback" not in server.log_path.read_text()


@needs_ssh
@pytest.mark.parametrize("is_private", [False, True])
def test_revocation_cascades_to_linked_keys(data_directory, get_key_path, tmp_path, is_private):
    args = ("--authorized-keys", write_authorized_keys(tmp_path / "members", "ann")) if is_private else ()
    with ServerProcess(data_directory, *args) as server:
        code = request_link_code(server, "ann", get_key_path("ann"))
        with closing(Store(data_directory)) as store:
            store.members.link_device(get_fingerprint("phone"), code)
        assert f"linked by {get_fingerprint('ann')[:15]}" in run_cli("club", "members")[1]
        with open_plain_mode_terminal(server, "x", get_key_path("phone")) as phone:
            phone.wait_for_text("You are ann")
            assert get_fingerprint("phone") in run_cli("club", "revoke", get_fingerprint("ann"))[1]
            phone.wait_for_text("The host has revoked this key")
        assert "revoked" in run_ssh_command(server, "x", get_key_path("ann"), "games").stderr
        with server.open_ssh_terminal("another", get_key_path("ann")) as ann:
            ann.wait_for_text("The host has revoked this key")
        assert "no device in use" in run_cli("club", "revoke", get_fingerprint("ann"))[2]
        assert "no key here" in run_cli("club", "add", "ann", get_fingerprint("stranger"))[2]
        assert run_cli("club", "add", "ann", get_fingerprint("ann"))[0] == 0
        assert [can_log_in(server, get_key_path(name)) for name in ("ann", "phone")] == [True, False]


def list_unapproved_fingerprints():
    members = json.loads(run_cli("club", "members", "--json")[1])
    return {device["fingerprint"] for member in members for device in member["devices"] if device["look_over"]}


@needs_ssh
def test_migrated_keys_absent_from_keys_file_need_admin_approval(data_directory, get_key_path, tmp_path):
    zipfile.ZipFile(RELEASE_2 / "club.zip").extractall(data_directory)
    keys_path = Path(write_authorized_keys(tmp_path / "members", "ann", "bob", "eve", "fay"))
    with ServerProcess(data_directory, "--authorized-keys", str(keys_path)) as server:
        unapproved = set(map(get_fingerprint, ("ann phone", "dee old", "fay phone")))
        assert list_unapproved_fingerprints() == unapproved
        assert set(re.findall(r"Look over \w+'s key (\S+):", server.log_path.read_text())) == unapproved
        for name in ("ann phone", "dee old", "fay phone"):
            assert (
                "waiting for the host to approve it" in run_ssh_command(server, "x", get_key_path(name), "games").stderr
            )
        assert run_cli("club", "revoke", get_fingerprint("dee old"))[0] == 0
        assert run_cli("club", "add", "ann", get_fingerprint("ann phone"))[0] == 0
        assert run_cli("club", "add", "eve", f"{get_key_path('eve new')}.pub")[0] == 0
        write_authorized_keys(keys_path, "bob", "eve")
        wait_until(lambda: not list_unapproved_fingerprints())
        expected = {"ann": False, "ann phone": True, "dee old": False, "dee new": True, "fay phone": False}
        expected |= {"eve": False, "eve new": True}
        assert {name: can_log_in(server, get_key_path(name)) for name in expected} == expected
