"""Tests of `loa backup` and `loa restore`."""

import json
import os
import random
import re
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from loa_tui.rules import LoaError
from loa_tui.rules.variants import LOA
from loa_tui.storage import backup_archive
from loa_tui.storage.files import HOST_KEY, STORE_FILE_NAME
from tests.support.helpers import (
    NO_SUCH_FILE,
    RELEASE_1,
    execute_sql,
    lock_store,
    only_unix,
    play_moves,
    run_cli,
    start_game,
)

SERVICE_UID = 4321


def list_stored_game_move_texts(**env):
    return [" ".join(game["moves"]) for game in json.loads(run_cli("games", "--json", **env)[1])]


def read_directory_contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def backup_path(data_directory, tmp_path):
    """Return the path of a backup with one game and a host key.

    After the backup is made, the data directory gets a second game and a different host key.
    """
    run_cli("play", "--two-player", text="b1b3")
    (data_directory / HOST_KEY).write_text("first key")
    status, output, _ = run_cli("backup", str(path := tmp_path / "club.zip"))
    assert (status, output) == (0, f"Backed up 1 game, 1 player and the host key from {data_directory} to {path}.\n")
    run_cli("play", "--two-player", text="c1c3")
    (data_directory / HOST_KEY).write_text("second key")
    return path


def test_restore_can_be_undone(data_directory, backup_path):
    status, output, _ = run_cli("restore", str(backup_path))
    assert status == 0
    assert "Restored 1 game" in output
    assert (list_stored_game_move_texts(), (data_directory / HOST_KEY).read_text()) == (["b1b3"], "first key")
    if os.name == "posix":
        assert {
            path.stat().st_mode & 0o777
            for path in (backup_path, data_directory / HOST_KEY, data_directory / STORE_FILE_NAME)
        } == {0o600}
    assert run_cli("restore", re.search(r"loa restore (\S+)", output)[1].strip('"'))[0] == 0
    assert (list_stored_game_move_texts(), (data_directory / HOST_KEY).read_text()) == (["c1c3", "b1b3"], "second key")


def test_restore_creates_data_directory(backup_path, tmp_path):
    new_directory = tmp_path / "new" / "directory"
    assert "What was there" not in run_cli("restore", str(backup_path), LOA_HOME=str(new_directory))[1]
    assert sorted(os.listdir(new_directory)) == [STORE_FILE_NAME, HOST_KEY]
    assert list_stored_game_move_texts(LOA_HOME=str(new_directory)) == ["b1b3"]


@only_unix
def test_restore_preserves_symlink(data_directory, backup_path, tmp_path):
    (data_directory / STORE_FILE_NAME).symlink_to((data_directory / STORE_FILE_NAME).rename(tmp_path / "real"))
    _, replaced_directory = backup_archive.restore_backup(data_directory, backup_path)
    assert (data_directory / STORE_FILE_NAME).readlink() == tmp_path / "real"
    assert list_stored_game_move_texts() == ["b1b3"]
    assert list_stored_game_move_texts(LOA_HOME=str(replaced_directory)) == ["c1c3", "b1b3"]


def test_backup_excludes_uncommitted_writes(user, data_directory, tmp_path):
    play_moves(start_game(user, LOA, None), "b1b3")
    with user.store.database.begin_transaction():
        play_moves(start_game(user, LOA, None), "c1c3")
        assert run_cli("backup", str(tmp_path / "now"))[0] == 0
    assert "has" in run_cli("restore", str(tmp_path / "now"))[2]
    assert list_stored_game_move_texts() == ["c1c3", "b1b3"]
    run_cli("restore", str(tmp_path / "now"), LOA_HOME=str(tmp_path / "other"))
    assert list_stored_game_move_texts(LOA_HOME=str(tmp_path / "other")) == ["b1b3"]


def test_backup_fails_without_store(data_directory, tmp_path):
    status, output, errors = run_cli("backup", str(tmp_path / "club.zip"))
    assert (status, output) == (1, "")
    assert str(data_directory) in errors
    assert "LOA_HOME" in errors
    assert not os.listdir(tmp_path)


def test_backup_overwrites_existing_file_only_if_it_is_a_backup(data_directory, backup_path, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    original_contents = read_directory_contents(data_directory)
    for target in (notes, data_directory / STORE_FILE_NAME, data_directory / HOST_KEY, data_directory, os.devnull):
        with pytest.raises(LoaError, match="is not a backup"):
            backup_archive.create_backup(data_directory, tmp_path / target)
    assert notes.read_text() == "mine"
    assert read_directory_contents(data_directory) == original_contents
    assert backup_archive.create_backup(data_directory, backup_path).game_count == 2
    assert NO_SUCH_FILE in run_cli("backup", str(tmp_path / "no" / "directory"))[2]
    assert "give its name" in run_cli("backup", "-")[2]


def corrupt_database_pages(path):
    data = bytearray(path.read_bytes())
    data[8192:20000] = b"\xff" * (20000 - 8192)
    path.write_bytes(data)


def test_failed_backup_keeps_previous_backup(data_directory, backup_path, monkeypatch):
    original_contents = backup_path.read_bytes()
    monkeypatch.setattr(backup_archive, "DEFAULT_BUSY_TIMEOUT", 0)
    with lock_store(data_directory, block_readers=True), pytest.raises(LoaError, match="locked"):
        backup_archive.create_backup(data_directory, backup_path)
    corrupt_database_pages(data_directory / STORE_FILE_NAME)
    status, _, errors = run_cli("backup", str(backup_path))
    assert status == 1
    assert "damaged" in errors
    assert str(data_directory / STORE_FILE_NAME) in errors
    assert backup_path.read_bytes() == original_contents
    assert sorted(os.listdir(backup_path.parent)) == ["club.zip", "home"]


def test_restore_keeps_copy_of_replaced_corrupt_store(data_directory, backup_path):
    (data_directory / STORE_FILE_NAME).write_text("junk " * 999)
    _, replaced_directory = backup_archive.restore_backup(data_directory, backup_path)
    assert list_stored_game_move_texts() == ["b1b3"]
    assert (replaced_directory / STORE_FILE_NAME).read_text() == "junk " * 999


def write_non_backup_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("../notes.txt", "mine")


def write_database_of_other_application(path):
    path.unlink()
    execute_sql(path, "CREATE TABLE games (title)")


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda path: path.unlink(), "no such file"),
        (lambda path: path.write_bytes(b""), "it is empty"),
        (lambda path: path.write_text("my notes " * 500), "not a loa-tui store"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        pytest.param(lambda path: (path.unlink(), os.mkfifo(path)), "not a backup", marks=only_unix),
        (lambda path: (path.unlink(), path.mkdir()), "not a backup"),
        (lambda path: execute_sql(path, "PRAGMA user_version = 99"), "newer release"),
        (lambda path: execute_sql(path, "DROP TABLE progress"), "damaged"),
        (corrupt_database_pages, "damaged"),
        (write_non_backup_zip, "not a loa-tui backup"),
        (write_database_of_other_application, "other program"),
    ],
)
def test_restore_of_invalid_backup_changes_no_file(data_directory, backup_path, tmp_path, corrupt, cause):
    corrupt(source := shutil.copy(data_directory / STORE_FILE_NAME, tmp_path / "source"))
    original_contents = read_directory_contents(data_directory)
    with pytest.raises(LoaError, match=f"can't restore {re.escape(str(source))}: .*{cause}"):
        backup_archive.restore_backup(data_directory, source)
    assert read_directory_contents(data_directory) == original_contents


def test_corrupt_archive_never_restores_wrong_data(data_directory, backup_path, tmp_path):
    valid_data, rng, rejected_count = backup_path.read_bytes(), random.Random(1), 0
    backup_archive.restore_backup(expected := tmp_path / "expected", backup_path)
    for index in range(300):
        data, offset = bytearray(valid_data), rng.randrange(len(valid_data))
        data[offset:] = b"" if index % 10 == 0 else bytes([data[offset] ^ 1 << rng.randrange(8)]) + data[offset + 1 :]
        backup_path.write_bytes(data)
        try:
            backup_archive.restore_backup(directory := tmp_path / str(index), backup_path)
        except LoaError:
            rejected_count += 1
        else:
            assert read_directory_contents(directory) == read_directory_contents(expected), offset
    assert rejected_count > 200


def test_restore_from_database_file_includes_its_wal(data_directory, tmp_path):
    zipfile.ZipFile(RELEASE_1 / "store.zip").extractall(source_directory := tmp_path / "old")
    original_contents = read_directory_contents(source_directory)
    assert backup_archive.restore_backup(data_directory, source_directory / STORE_FILE_NAME) == ((6, 3, False), None)
    assert read_directory_contents(source_directory) == original_contents
    assert len(list_stored_game_move_texts()) == 5


def test_restore_saves_replaced_database_together_with_its_wal(data_directory, backup_path, tmp_path):
    (data_directory / STORE_FILE_NAME).unlink()
    zipfile.ZipFile(RELEASE_1 / "store.zip").extractall(data_directory)
    _, replaced_directory = backup_archive.restore_backup(data_directory, backup_path)
    assert list_stored_game_move_texts() == ["b1b3"]
    assert len(list_stored_game_move_texts(LOA_HOME=str(replaced_directory))) == 5


def test_restore_fails_while_store_is_in_use(data_directory, backup_path):
    with closing(sqlite3.connect(data_directory / STORE_FILE_NAME)) as reader:
        reader.execute("SELECT * FROM games").fetchall()
        status, _, errors = run_cli("restore", str(backup_path))
    assert status == 1
    assert "close it, and then restore" in errors
    assert list_stored_game_move_texts() == ["c1c3", "b1b3"]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root gives files away")
@pytest.mark.parametrize("service_owns", ["the directory", "the store"])
def test_restore_as_root_keeps_service_account_ownership(data_directory, backup_path, service_owns):
    os.chown(
        data_directory if service_owns == "the directory" else data_directory / STORE_FILE_NAME,
        SERVICE_UID,
        SERVICE_UID,
    )
    _, replaced_directory = backup_archive.restore_backup(data_directory, backup_path)
    owners = {
        (path.stat().st_uid, path.stat().st_gid)
        for path in (data_directory / STORE_FILE_NAME, data_directory / HOST_KEY, replaced_directory)
    }
    assert owners == {(SERVICE_UID, SERVICE_UID)}
