"""Backup and restore. A backup is a ZIP file that contains the database and any SSH host keys."""

import os
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from loa_tui.rules import LoaError
from loa_tui.storage import files
from loa_tui.storage.connection import (
    check_sqlite_version,
    open_read_only_connection,
    read_schema_version,
    run_migrations,
)
from loa_tui.storage.database import DEFAULT_BUSY_TIMEOUT
from loa_tui.storage.errors import (
    DatabaseLockedError,
    DatabaseUnavailableError,
    get_primary_error_code,
    translate_sqlite_errors,
)
from loa_tui.storage.files import HOST_KEYS, STORE_FILE_NAME

# SQLite's journals. Each belongs to one database file, and would corrupt any other.
_JOURNAL_SUFFIXES = ("-wal", "-journal")
_SHM_SUFFIX = "-shm"
_ZIP_MAGIC = b"PK"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


class BackupSummary(NamedTuple):
    """A summary of a backup's contents."""

    game_count: int
    player_count: int
    has_host_key: bool


def create_backup(directory: Path, target: Path) -> BackupSummary:
    """Write a consistent snapshot of the database in `directory` to `target`, without blocking other processes."""
    check_sqlite_version()
    store_path = directory / STORE_FILE_NAME
    with _translate_os_errors(f"can't back up to {target}"):
        key_paths = _list_host_key_paths(directory)
        if not store_path.exists():
            raise LoaError(f"there are no saved games in {directory} to back up; if they are elsewhere, set LOA_HOME")
        target = Path(os.path.realpath(target))
        if target.exists() and not _is_safe_to_overwrite(target):
            raise LoaError(f"{target} is there already, and is not a backup; choose another name")
        with files.create_temporary_directory(target.parent) as temporary_directory:
            copy_path, archive_path = temporary_directory / STORE_FILE_NAME, temporary_directory / "backup"
            _write_store_snapshot(store_path, copy_path)
            try:
                game_count, player_count = _validate_and_checkpoint_store(copy_path)
            except DatabaseUnavailableError as error:
                raise DatabaseUnavailableError(error.cause, store_path) from error
            files.create_private_file(archive_path)
            with zipfile.ZipFile(archive_path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
                # A corrupt central directory can hide the last member. A missing store is detected, so it goes last.
                for key_path in key_paths:
                    archive.write(key_path, key_path.name)
                archive.write(copy_path, STORE_FILE_NAME)
            files.replace_atomically(archive_path, target)
        return BackupSummary(game_count, player_count, bool(key_paths))


def restore_backup(
    directory: Path, source: Path, before_replace: Callable[[Path], object] | None = None
) -> tuple[BackupSummary, Path | None]:
    """Replace the database in `directory` with `source`, which is a backup archive, a data directory or a database
    file.

    Return a summary of the restored database, and the directory that the replaced files were moved to, or None if there
    were no such files. `before_replace` is called with the temporary directory that holds the unpacked store, and may
    modify that store. No server can start during that call.
    """
    check_sqlite_version()
    with _translate_os_errors(f"can't restore {source}"):
        if not source.exists():
            raise LoaError(f"can't restore {source}: there is no such file")
        directory.mkdir(mode=files.PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        with files.create_temporary_directory(directory) as temporary_directory, ExitStack() as exit_stack:
            _unpack_backup_source(source, temporary_directory)
            store_path, key_paths = temporary_directory / STORE_FILE_NAME, _list_host_key_paths(temporary_directory)
            try:
                summary = BackupSummary(*_validate_and_checkpoint_store(store_path), bool(key_paths))
            except DatabaseUnavailableError as error:
                raise LoaError(f"can't restore {source}: {error.cause}") from error
            with files.block_server_start(directory) as is_server_stopped:
                if not is_server_stopped:
                    # The IDs that its sessions hold would refer to other players and games.
                    raise LoaError(f"a server is running on {directory}; stop it, and then restore")
                _raise_if_store_in_use(directory / STORE_FILE_NAME)
                if before_replace:
                    before_replace(temporary_directory)
                    with translate_sqlite_errors(store_path), files.open_exclusive_connection(store_path) as connection:
                        # Only the main file is moved, so the WAL must be checkpointed into it.
                        connection.execute("PRAGMA journal_mode = DELETE")
                staged_paths = [
                    _move_file_to_target_file_system(path, directory, exit_stack) for path in (store_path, *key_paths)
                ]
                replaced_directory = _move_replaced_files_to_subdirectory(
                    directory, [key_path.name for key_path in key_paths]
                )
                for new_path, target_path in staged_paths:
                    files.replace_atomically(new_path, target_path)
        return summary, replaced_directory


def _list_host_key_paths(directory: Path) -> list[Path]:
    return [directory / name for name in HOST_KEYS if (directory / name).exists()]


@contextmanager
def _translate_os_errors(message_prefix: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LoaError(f"{message_prefix}: {error.strerror or error}") from error


def _write_store_snapshot(store_path: Path, copy_path: Path) -> None:
    with (
        translate_sqlite_errors(store_path),
        closing(open_read_only_connection(store_path, DEFAULT_BUSY_TIMEOUT)) as source,
    ):
        try:
            files.copy_store(source, copy_path)
        except sqlite3.OperationalError as error:
            # The database is only read, so the full disk is the destination's.
            if get_primary_error_code(error) == sqlite3.SQLITE_FULL:
                raise LoaError(f"can't back up to {copy_path.parent.parent}: the disk is full") from error
            raise


def _is_backup_archive(archive: zipfile.ZipFile) -> bool:
    return set(archive.namelist()) - set(HOST_KEYS) == {STORE_FILE_NAME}


def _is_safe_to_overwrite(target: Path) -> bool:
    """Return whether the file `target` is an existing backup archive or is empty, as a file created by `mktemp` is."""
    if not target.is_file():
        return False
    try:
        with zipfile.ZipFile(target) as archive:
            return _is_backup_archive(archive)
    except _ZIP_ERRORS:
        return not target.stat().st_size


def _validate_and_checkpoint_store(store_path: Path) -> tuple[int, int]:
    """Check the integrity of `store_path`, checkpoint its WAL, and return its game count and player count.

    Raise `DatabaseUnavailableError` if it is empty, corrupt or open in another process.
    """
    with translate_sqlite_errors(store_path), files.open_exclusive_connection(store_path) as connection:
        if not (version := read_schema_version(connection, store_path)):
            raise DatabaseUnavailableError("it is empty", store_path)
        is_intact = connection.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok"
        if not is_intact or not _build_expected_column_and_index_names(version) <= _read_column_and_index_names(
            connection
        ):
            raise DatabaseUnavailableError("the file is damaged", store_path)
        connection.execute("PRAGMA journal_mode = DELETE")
        game_count, player_count = connection.execute(
            "SELECT count(*), (SELECT count(*) FROM players) FROM games"
        ).fetchone()
        return game_count, player_count


def _read_column_and_index_names(connection: sqlite3.Connection) -> set[tuple[str, str | None]]:
    """Return a (table, column) pair for each column, and an (index, None) pair for each index."""
    sql = """SELECT part.name, field.name FROM sqlite_master AS part
        LEFT JOIN pragma_table_info(part.name) AS field"""
    return set(connection.execute(sql))


def _build_expected_column_and_index_names(version: int) -> set[tuple[str, str | None]]:
    with closing(sqlite3.connect(":memory:")) as connection:
        run_migrations(connection, 0, version)
        return _read_column_and_index_names(connection)


def _unpack_backup_source(source: Path, output_directory: Path) -> None:
    """Copy the database and any host keys from `source` to `output_directory`, without opening `source` in SQLite."""
    store_path = source / STORE_FILE_NAME if source.is_dir() else source
    if not store_path.is_file():
        raise LoaError(f"can't restore {source}: it is not a backup, a store, or a directory with a store in it")
    with store_path.open("rb") as file:
        is_zip = file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
    if is_zip:
        _extract_archive(store_path, output_directory)
        return
    source_paths = {STORE_FILE_NAME: store_path} | {
        STORE_FILE_NAME + suffix: files.get_sidecar_path(store_path, suffix) for suffix in _JOURNAL_SUFFIXES
    }
    if source.is_dir():
        source_paths |= {key.name: key for key in _list_host_key_paths(source)}
    for name, source_path in source_paths.items():
        if source_path.is_file():
            files.create_private_file(output_directory / name)
            shutil.copyfile(source_path, output_directory / name)


def _extract_archive(source: Path, output_directory: Path) -> None:
    try:
        with zipfile.ZipFile(source) as archive:
            if not _is_backup_archive(archive):
                raise LoaError(f"can't restore {source}: it is damaged, or is not a loa-tui backup")
            for name in archive.namelist():
                files.create_private_file(output_directory / name)
                # Reading a member to its end checks its CRC.
                with archive.open(name) as member_file, (output_directory / name).open("wb") as output_file:
                    shutil.copyfileobj(member_file, output_file)
    except _ZIP_ERRORS as error:
        raise LoaError(f"can't restore {source}: the file is damaged or cut short") from error


def _move_file_to_target_file_system(new_path: Path, directory: Path, exit_stack: ExitStack) -> tuple[Path, Path]:
    """Prepare the file `new_path` to atomically replace the file with the same name in `directory`.

    If the file to replace is a symlink, move `new_path` to a temporary directory next to the symlink's target.
    `exit_stack` deletes that temporary directory. Return the resulting path of the new file, and the resolved path of
    the file to replace.
    """
    target_path = Path(os.path.realpath(directory / new_path.name))
    if (directory / new_path.name).is_symlink():
        new_path = Path(
            shutil.move(new_path, exit_stack.enter_context(files.create_temporary_directory(target_path.parent)))
        )
    _copy_store_ownership(new_path, directory)
    return new_path, target_path


def _copy_store_ownership(path: Path, directory: Path) -> None:
    """Set the owner of the file `path` to the owner of the database file in `directory`.

    If the database file is missing or is owned by root, use the owner of `directory` instead.
    """
    store_path = directory / STORE_FILE_NAME
    files.copy_ownership(path, store_path if store_path.exists() and store_path.stat().st_uid else directory)


def _raise_if_store_in_use(store_path: Path) -> None:
    """Raise `LoaError` if another process has `store_path` open. As a side effect, the WAL is checkpointed."""
    if not files.get_file_size(store_path):
        return
    try:
        with translate_sqlite_errors(store_path), files.open_exclusive_connection(store_path) as connection:
            connection.execute("BEGIN EXCLUSIVE")
    except DatabaseLockedError:
        raise LoaError(f"another program has {store_path} open; close it, and then restore") from None
    except DatabaseUnavailableError:
        pass  # A corrupt database is not in use, and is the likeliest to need replacing.


def _move_replaced_files_to_subdirectory(directory: Path, key_names: list[str]) -> Path | None:
    """Move the database and the host key files `key_names` from `directory` to a new subdirectory.

    Return that subdirectory, which is a valid `source` for `restore_backup`, or None if there were no files to move.
    """
    store_path = directory / STORE_FILE_NAME
    old_paths = {
        STORE_FILE_NAME + suffix: files.get_sidecar_path(store_path, suffix)
        for suffix in (*_JOURNAL_SUFFIXES, _SHM_SUFFIX, "")
    }
    old_paths |= {name: Path(os.path.realpath(directory / name)) for name in key_names}
    old_paths = {name: path for name, path in old_paths.items() if path.exists()}
    if not old_paths:
        return None
    replaced_directory = Path(tempfile.mkdtemp(prefix=f"replaced-{datetime.now(UTC):%Y%m%d-%H%M%S}-", dir=directory))
    _copy_store_ownership(replaced_directory, directory)
    for name, path in old_paths.items():
        shutil.move(path, replaced_directory / name)
    return replaced_directory
