"""Tests that the temporary files of killed processes are deleted, and those of running processes are not."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from loa_tui.storage import Store, files
from tests.support.helpers import TEST_DATA_DIRECTORY, only_unix, run_cli

# Run `loa`, and block at the point where a finished temporary file would be renamed.
BLOCKING_CLI = """
import sys
from loa_tui.cli import main
from loa_tui.storage import files

def block_on_stdin(*paths):
    print("blocked", flush=True)
    sys.stdin.read()

files.replace_atomically = block_on_stdin
main()
"""


@contextmanager
def run_cli_blocked_at_file_rename(*args):
    command = [sys.executable, "-c", BLOCKING_CLI, *map(str, args)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "blocked\n"
            yield
        finally:
            process.kill()


def list_temporary_files(directory):
    return sorted(path for path in directory.rglob("*") if ".loa-" in str(path) or path.suffix in (".new", ".part"))


def assert_temporary_files_deleted_only_after_kill(directory, args, trigger_cleanup):
    with run_cli_blocked_at_file_rename(*args):
        assert (temporary_files := list_temporary_files(directory))
        trigger_cleanup()
        assert list_temporary_files(directory) == temporary_files
    trigger_cleanup()
    assert list_temporary_files(directory) == []


@pytest.fixture
def backup_path(data_directory, tmp_path):
    Store(data_directory).close()
    assert run_cli("backup", tmp_path / "games.zip")[0] == 0
    return tmp_path / "games.zip"


def test_startup_deletes_temporary_files_of_killed_index_build(data_directory, tmp_path):
    (source_directory := tmp_path / "games").mkdir()
    (source_directory / "game.txt").write_text("f5d6c3")
    assert_temporary_files_deleted_only_after_kill(
        data_directory, ["study", source_directory], lambda: Store(data_directory).close()
    )


def test_backup_deletes_temporary_files_of_killed_backup(backup_path, tmp_path):
    assert_temporary_files_deleted_only_after_kill(
        tmp_path, ["backup", backup_path], lambda: run_cli("backup", backup_path)
    )


def test_startup_deletes_temporary_files_of_killed_restore(backup_path, data_directory):
    assert_temporary_files_deleted_only_after_kill(
        data_directory, ["restore", backup_path], lambda: Store(data_directory).close()
    )


@only_unix
def test_startup_deletes_temporary_files_in_symlink_target_directory(backup_path, data_directory, tmp_path):
    (target_directory := tmp_path / "disk").mkdir()
    (data_directory / files.STORE_FILE_NAME).symlink_to(
        (data_directory / files.STORE_FILE_NAME).move_into(target_directory)
    )
    assert_temporary_files_deleted_only_after_kill(
        target_directory, ["restore", backup_path], lambda: Store(data_directory).close()
    )


def test_startup_deletes_temporary_files_of_killed_migration(data_directory):
    data_directory.mkdir()
    with closing(sqlite3.connect(data_directory / files.STORE_FILE_NAME)) as connection:
        connection.executescript((TEST_DATA_DIRECTORY / "store_version_1.sql").read_text())
    with run_cli_blocked_at_file_rename("--plain"):
        assert list_temporary_files(data_directory)
    Store(data_directory).close()
    assert list_temporary_files(data_directory) == []


def test_unlocked_temporary_directory_is_deleted_only_when_old(tmp_path):
    recent, old, unrelated = (tmp_path / name for name in (".loa-tui-tmp-a", ".loa-tui-tmp-b", ".loa-settings"))
    for directory in (recent, old, unrelated):
        directory.mkdir()
    for directory in (old, unrelated):
        os.utime(directory, (0, 0))
    Store(tmp_path).close()
    assert [path.exists() for path in (recent, old, unrelated)] == [True, False, True]


def test_partial_index_file_of_dead_process_is_deleted(data_directory):
    (index_directory := data_directory / "databases").mkdir(parents=True)
    running, killed = (index_directory / f"{'a' * 24}.{pid}-1.new" for pid in (os.getpid(), 99_999_999))
    running.touch()
    killed.touch()
    Store(data_directory).close()
    assert list(index_directory.iterdir()) == [running]
