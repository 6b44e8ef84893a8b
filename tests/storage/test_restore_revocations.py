"""Tests that restoring a backup keeps the member removals and device revocations that were made after the backup."""

import re
import shlex
from contextlib import closing
from zipfile import ZipFile

import pytest

from loa_tui.club.admin import open_club_admin
from loa_tui.presenters.browser_session import compute_browser_fingerprint
from loa_tui.rules import LoaError
from loa_tui.session import auth
from loa_tui.storage import Store
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import RELEASE_1, RELEASE_2, execute_sql, only_unix
from tests.support.releases import RELEASE_3, extract_archive, run_command, run_json_command
from tests.support.server_process import ServerProcess, derive_client_key

BROWSER = compute_browser_fingerprint("phone")


def get_fingerprint(name):
    return BROWSER if name == "browser" else derive_client_key(name).get_fingerprint()


def add_member_devices(member_name, *device_names):
    with open_club_admin() as admin:
        admin.add_member_with_devices(member_name, list(map(get_fingerprint, device_names)))


def find_login_name(device_name):
    """Return the name of the member that the device `device_name` is authenticated as on a public server.

    Return "a stranger" if the device is unknown, and None if its login is rejected.
    """
    fingerprint = get_fingerprint(device_name)
    with open_club_admin() as admin:
        if not (player := admin.store.players.find_by_key(fingerprint)):
            return "a stranger"
        try:
            return auth.check_login_allowed(admin.store, player, fingerprint).name
        except LoaError:
            return None


def run_undo_commands_from_output(output):
    commands = re.findall(r"To undo that: loa (.*)", output)
    assert commands
    for command in commands:
        run_command(*shlex.split(command))


@pytest.fixture
def backup_path(data_directory, tmp_path):
    """Return the path of a backup in which ann has an SSH key and a browser linked from that key, and bob has an SSH
    key.
    """
    Store(data_directory).close()
    add_member_devices("ann", "ann")
    add_member_devices("bob", "bob")
    with closing(Store(data_directory)) as store:
        store.members.link_device(BROWSER, store.members.issue_link_code(store.players.find_by_name("ann")))
    run_command("backup", path := tmp_path / "backup.zip")
    return path


@only_unix
async def test_removed_member_cannot_log_in_after_restore_until_readded(backup_path, data_directory):
    run_command("club", "remove", "ann")
    output = run_command("restore", backup_path)
    assert output.splitlines()[1:-1] == [f"ann stays removed. To undo that: loa club add ann {get_fingerprint('ann')}"]
    with ServerProcess(data_directory) as server:
        async with await server.connect_ssh("ann", derive_client_key("ann")) as connection:
            assert "the host has removed you" in (await connection.run("games")).stderr
        run_undo_commands_from_output(output)
        async with await server.connect_ssh("ann", derive_client_key("ann")) as connection:
            assert (await connection.run("games")).exit_status == 0


def test_restore_reports_devices_that_stay_revoked(backup_path):
    run_command("club", "revoke", get_fingerprint("ann"))
    output = run_command("restore", backup_path)
    assert f"ann's {BROWSER[:16]} stays revoked" in output
    assert [find_login_name(name) for name in ("ann", "browser", "bob")] == [None, None, "bob"]
    run_undo_commands_from_output(output)
    assert [find_login_name(name) for name in ("ann", "browser")] == ["ann", "ann"]


def test_unlinked_device_stays_unlinked_after_restore(backup_path):
    with open_club_admin() as admin:
        admin.store.members.unlink_device(admin.get_member("ann"), get_fingerprint("ann"))
    assert "stays unlinked" in run_command("restore", backup_path)
    assert [find_login_name(name) for name in ("ann", "browser")] == ["a stranger", "ann"]


def test_restore_keeps_removal_of_renamed_member(backup_path):
    run_command("club", "rename", "ann", "anna")
    run_command("club", "rename", "bob", "ann")
    run_command("club", "remove", "anna")
    assert "anna (ann in the backup) stays removed" in run_command("restore", backup_path)
    assert [find_login_name(name) for name in ("ann", "bob")] == [None, "bob"]


def test_restore_matches_members_by_key_when_ids_differ(backup_path, data_directory):
    (data_directory / STORE_FILE_NAME).unlink()
    Store(data_directory).close()
    add_member_devices("robert", "bob")  # He now has ann's ID.
    add_member_devices("ann", "impostor")
    for name in ("robert", "ann"):
        run_command("club", "remove", name)
    output = run_command("restore", backup_path)
    assert f"ann stays removed. To undo that: loa club add NAME {get_fingerprint('impostor')}" in output
    assert [find_login_name(name) for name in ("ann", "browser", "bob", "impostor")] == ["ann", "ann", None, None]


def test_restore_keeps_revocations_of_members_absent_from_backup(backup_path):
    add_member_devices("cy", "cy")
    add_member_devices("dee", "dee", "dee old")
    run_command("club", "remove", "cy")
    run_command("club", "revoke", get_fingerprint("dee old"))
    output = run_command("restore", backup_path)
    run_command("restore", backup_path)
    assert [find_login_name(name) for name in ("cy", "dee", "dee old")] == [None, "a stranger", None]
    assert [member["name"] for member in run_json_command("club", "members", "--json")] == ["ann", "bob"]
    run_undo_commands_from_output(output)
    assert [find_login_name(name) for name in ("cy", "dee old")] == ["cy", "dee"]


@pytest.mark.parametrize("release", [RELEASE_2, RELEASE_3], ids=["1.1", "1.2"])
def test_older_backup_is_migrated_only_if_revocations_must_be_applied(data_directory, release):
    extract_archive(release / "club.zip", data_directory)
    run_command("club", "link", "ann")
    assert "stays" not in run_command("restore", release / "backup.zip")
    assert (data_directory / STORE_FILE_NAME).read_bytes() == ZipFile(release / "backup.zip").read(STORE_FILE_NAME)
    run_command("club", "remove", "ann")
    output = run_command("restore", release / "backup.zip")
    assert "ann stays removed" in output
    assert "was upgraded" in output
    assert find_login_name("ann") is None
    assert not [game for game in run_json_command("club", "games", "--json") if "ann" in game.values()]


def test_restore_of_release_1_store_keeps_member_removal(data_directory, tmp_path):
    for directory in (data_directory, tmp_path / "old"):
        extract_archive(RELEASE_1 / "store.zip", directory)
    removed_name, *other_names = [member["name"] for member in run_json_command("club", "members", "--json")]
    run_command("club", "remove", removed_name)
    assert f"{removed_name} stays removed" in run_command("restore", tmp_path / "old")
    assert [member["name"] for member in run_json_command("club", "members", "--json")] == other_names


def test_restore_keeps_member_removals_recorded_in_older_schema(backup_path, data_directory):
    add_member_devices("eve", "eve")
    run_command("backup", backup_path)
    (data_directory / STORE_FILE_NAME).unlink()
    extract_archive(RELEASE_2 / "club.zip", data_directory)
    assert "eve stays removed" in run_command("restore", backup_path)
    assert find_login_name("eve") is None


@pytest.mark.parametrize(
    ("corrupt", "expected"),
    [
        (lambda path: path.unlink(), "No store was here"),
        (lambda path: path.write_text("junk " * 999), "can't be read (the file is damaged"),
        (
            lambda path: execute_sql(path, "PRAGMA user_version = 99"),
            "can't be read (it was written by a newer release",
        ),
    ],
    ids=["missing", "damaged", "newer"],
)
def test_restore_warns_if_current_database_is_unreadable(backup_path, data_directory, corrupt, expected):
    corrupt(data_directory / STORE_FILE_NAME)
    assert expected in run_command("restore", backup_path)
    assert find_login_name("ann") == "ann"
