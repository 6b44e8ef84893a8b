"""The data directory: its location and file names, atomic replacement, file locks and temporary files."""

import os
import re
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TextIO
lazy import fcntl
lazy import msvcrt
lazy import shutil
lazy import tempfile

lazy import platformdirs
lazy import psutil

STORE_FILE_NAME = "loa.sqlite3"
"""The name of the database file in the data directory."""
HOST_KEY = "ssh_host_ed25519_key"
"""The file name of the server's Ed25519 private key."""
ECDSA_HOST_KEY = "ssh_host_ecdsa_key"
"""The file name of the host key for clients without Ed25519."""
RSA_HOST_KEY = "ssh_host_rsa_key"
"""The file name of the host key for clients that support only RSA."""
HOST_KEYS = (HOST_KEY, ECDSA_HOST_KEY, RSA_HOST_KEY)
"""The file names of all host keys. A data directory or backup from the first release has only `HOST_KEY`."""
SERVER_LOCK_FILE_NAME = "server.lock"
"""The name of the file that a running server keeps locked."""
INDEX_DIRECTORY = "databases"
"""The subdirectory of the data directory that holds the indexes of game databases."""
PRIVATE_FILE_MODE = 0o600
PRIVATE_DIRECTORY_MODE = 0o700
_TEMPORARY_PREFIX = ".loa-tui-tmp-"
_TEMPORARY_LOCK_NAME = "owner.lock"
# A temporary directory has no lock just after its creation and during its deletion.
_MAX_UNLOCKED_AGE_SECONDS = 3600
# Release 1.2 wrote a partial index to KEY.PID-THREAD.new, without a lock.
_PARTIAL_INDEX_NAME = r"[0-9a-f]+\.(?P<pid>[0-9]{1,9})-[0-9]+\.new"


def get_data_directory() -> Path:
    """Return `$LOA_HOME` if it is set, or else the platform's user data directory."""
    if configured_path := os.environ.get("LOA_HOME"):
        return Path(configured_path).expanduser()
    return platformdirs.user_data_path("loa-tui", appauthor=False)


def get_sidecar_path(store_path: Path, suffix: str) -> Path:
    """Return the path of the SQLite sidecar file with `suffix`, such as `-wal`.

    Symlinks in `store_path` are resolved.
    """
    return Path(os.path.realpath(store_path) + suffix)


def get_file_identity(path: Path) -> tuple[int, int] | None:
    """Return the device and inode numbers of `path`, or None if `path` is inaccessible."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def get_file_size(path: Path) -> int:
    """Return the size of `path` in bytes, or 0 if it does not exist."""
    try:
        return path.stat().st_size
    except FileNotFoundError, NotADirectoryError:
        return 0


def create_private_file(path: Path) -> None:
    """Replace `path` with a new empty file that only its owner can read."""
    path.unlink(missing_ok=True)
    path.touch(PRIVATE_FILE_MODE, exist_ok=False)


def copy_ownership(path: Path, reference_path: Path) -> None:
    """Give `path` the owner and group of `reference_path`, unless root owns `reference_path`.

    This lets a service account write to files that a command run as root has created.
    """
    reference_status = reference_path.stat()
    if reference_status.st_uid not in (0, path.stat().st_uid):
        os.chown(path, reference_status.st_uid, reference_status.st_gid, follow_symlinks=False)


def replace_atomically(new_path: Path, path: Path) -> None:
    """Flush `new_path` and rename it to `path`, so that after a crash `path` is entirely the old or the new file."""
    with new_path.open("r+b") as file:
        os.fsync(file.fileno())
    new_path.replace(path)
    if os.name == "posix":
        directory_fd = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory_fd)
        finally:
            os.close(directory_fd)


@contextmanager
def open_exclusive_connection(store_path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection to `store_path` in exclusive locking mode, which needs no -shm file.

    The first statement on the connection fails if another process is using the database.
    """
    with closing(sqlite3.connect(store_path, timeout=0, isolation_level=None)) as connection:
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        yield connection


def copy_store(source: sqlite3.Connection, copy_path: Path) -> None:
    """Write a consistent snapshot of `source` to a new self-contained database at `copy_path`."""
    create_private_file(copy_path)
    with open_exclusive_connection(copy_path) as target:
        copy_database_pages(source, target)
        target.execute("PRAGMA journal_mode = DELETE")


def copy_database_pages(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    """Copy a consistent snapshot of `source` to `target`."""
    # If `source` is locked, this read fails after the busy timeout, whereas `backup` would block indefinitely.
    source.execute("BEGIN")
    try:
        source.execute("SELECT 1 FROM sqlite_master").fetchall()
        source.backup(target)
    finally:
        source.rollback()


# Windows has no specific exception for lock contention.
_LOCK_CONTENTION_ERROR = OSError if sys.platform == "win32" else BlockingIOError


@contextmanager
def block_server_start(directory: Path) -> Iterator[bool]:
    """Prevent a server from starting in `directory` during the `with` block.

    Yield True if no server is running there, or False if one is.
    """
    if not (directory / SERVER_LOCK_FILE_NAME).exists():
        yield True
        return
    with (directory / SERVER_LOCK_FILE_NAME).open() as lock_file:
        yield try_lock_file(lock_file, shared=True)


def try_lock_file(file: TextIO, shared: bool = False) -> bool:
    """Try to lock `file` until it is closed, without blocking, and return whether the lock was acquired.

    The lock is shared if `shared` is true, and otherwise exclusive. On Windows, it is always exclusive.
    """
    try:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except _LOCK_CONTENTION_ERROR:
        return False
    return True


def is_server_running(directory: Path) -> bool:
    """Return whether a server holds the lock in `directory`."""
    with block_server_start(directory) as is_lock_free:
        return not is_lock_free


@contextmanager
def create_temporary_directory(parent: Path) -> Iterator[Path]:
    """Yield a new private directory in `parent`, and delete it on exit.

    The directory is locked while in use. The system releases the lock if the process is killed, and the next call
    with the same `parent` then deletes the directory.
    """
    _delete_abandoned_directories(parent)
    with (
        tempfile.TemporaryDirectory(prefix=_TEMPORARY_PREFIX, dir=parent, ignore_cleanup_errors=True) as directory,
        Path(directory, _TEMPORARY_LOCK_NAME).open("w") as lock_file,
    ):
        # On a file system without locks, `_is_directory_abandoned` raises too, so the directory is never deleted.
        with suppress(OSError):
            try_lock_file(lock_file)
        # Other processes test the lock only once the file is not empty, so they never acquire it first.
        print(os.getpid(), file=lock_file, flush=True)
        yield Path(directory)


def delete_abandoned_temporary_files(data_directory: Path) -> None:
    """Delete the temporary files that killed processes left in `data_directory`.

    If the database or a host key is a symlink, the directory of the symlink's target is cleaned too.
    """
    index_directory = data_directory / INDEX_DIRECTORY
    target_directories = {
        Path(os.path.realpath(data_directory / name)).parent for name in (STORE_FILE_NAME, *HOST_KEYS)
    }
    for parent in {data_directory, index_directory, *target_directories}:
        _delete_abandoned_directories(parent)
    for path in index_directory.glob("*.new"):
        if (match := re.fullmatch(_PARTIAL_INDEX_NAME, path.name)) and not psutil.pid_exists(int(match["pid"])):
            with suppress(OSError):
                path.unlink()


def _delete_abandoned_directories(parent: Path) -> None:
    for directory in parent.glob(f"{_TEMPORARY_PREFIX}*"):
        # It may belong to another user, or another process may be deleting it.
        with suppress(OSError):
            if _is_directory_abandoned(directory):
                shutil.rmtree(directory)


def _is_directory_abandoned(directory: Path) -> bool:
    lock_path = directory / _TEMPORARY_LOCK_NAME
    if not get_file_size(lock_path):
        return time.time() - directory.stat().st_mtime > _MAX_UNLOCKED_AGE_SECONDS
    with lock_path.open() as lock_file:
        return try_lock_file(lock_file, shared=True)
