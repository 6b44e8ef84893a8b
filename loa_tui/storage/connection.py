"""SQLite connection setup: version checks, schema migration, read-only access and journal mode selection."""

import json
import os
import sqlite3
import time
from contextlib import closing, suppress
from enum import Enum, auto
from pathlib import Path
lazy import mmap
lazy import tempfile

from loa_tui.rules import BLACK, VARIANTS, History, LoaError
from loa_tui.storage import files, schema
from loa_tui.storage.errors import DatabaseUnavailableError, get_primary_error_code


def read_schema_version(connection: sqlite3.Connection, path: Path | None) -> int:
    """Return the schema version of the database on `connection`, or 0 if the database is empty.

    Raise `DatabaseUnavailableError` for the file `path` if the database belongs to another application or to a newer
    release.
    """
    version, application_id, object_count = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if object_count and application_id != schema.APPLICATION_ID:
        raise DatabaseUnavailableError("it is some other program's database", path)
    if version > len(schema.MIGRATIONS):
        raise DatabaseUnavailableError("it was written by a newer release of loa-tui; upgrade to open it", path)
    return int(version)


def migrate_schema(connection: sqlite3.Connection, path: Path | None) -> None:
    """Run the pending migrations on `connection`, after saving a copy of the database file `path` unless it is None.

    The migrations run in one transaction, so an error or process termination leaves the database unchanged.
    """
    connection.execute("BEGIN IMMEDIATE")
    try:
        # Read under the lock, because another process may have migrated first.
        version = read_schema_version(connection, path)
        if path and 0 < version < len(schema.MIGRATIONS):
            _save_pre_migration_copy(path, version)
        run_migrations(connection, version, len(schema.MIGRATIONS))
        connection.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")
        connection.commit()
    finally:
        connection.rollback()


def run_migrations(connection: sqlite3.Connection, old_version: int, new_version: int) -> None:
    """Execute the migrations from `old_version` to `new_version`."""
    connection.create_function("count_black_discs", 4, _compute_final_black_disc_score)
    for statements in schema.MIGRATIONS[old_version:new_version]:
        for statement in statements:
            connection.execute(statement)


def _compute_final_black_disc_score(variant_key: str, start: str, options_json: str, moves: str) -> int | None:
    """Replay `moves` from the position `start`, and return Black's final Reversi disc score.

    `variant_key` and `options_json` select the rules. Return None if the game is unfinished, or if the arguments are
    corrupt.
    """
    with suppress(LoaError, KeyError, ValueError, TypeError, AttributeError, RecursionError):
        history = History.from_moves(
            VARIANTS[variant_key].create_position(start, json.loads(options_json)), moves.split()
        )
        if history.outcome:
            return history.position.compute_score(BLACK, history.outcome, 0).points
    return None


def _save_pre_migration_copy(path: Path, version: int) -> None:
    """Copy the database at `path` to loa-version-`version`.sqlite3, which the older release can still open."""
    with files.create_temporary_directory(path.parent) as temporary_directory:
        copy_path = temporary_directory / files.STORE_FILE_NAME
        # SQLite can't back up from a connection in a write transaction, so this opens a second one.
        with closing(sqlite3.connect(path, isolation_level=None)) as reader:
            files.copy_store(reader, copy_path)
        files.copy_ownership(copy_path, path)
        files.replace_atomically(copy_path, path.with_name(f"loa-version-{version}.sqlite3"))


# The error codes for a -shm file that can't be created, on a read-only or full disk.
_SHM_ERROR_CODES = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
_LOCKLESS_VFS = "win32-none" if os.name == "nt" else "unix-none"


def open_read_only_connection(store_path: Path, busy_timeout: float) -> sqlite3.Connection:
    """Open `store_path` at any schema version without modifying it, with a busy timeout of `busy_timeout` seconds.

    If SQLite can't create the -shm file, as on a read-only disk, return a connection to an in-memory copy.
    """
    # On close, "rw" would checkpoint a WAL left by a crash, and "ro" would leave its sidecar files behind.
    mode = "ro" if files.get_file_size(files.get_sidecar_path(store_path, "-wal")) else "rw"
    connection = _open_sqlite_uri(f"{store_path.absolute().as_uri()}?mode={mode}", busy_timeout)
    try:
        connection.execute("SELECT 1 FROM sqlite_master").fetchall()
    except sqlite3.Error as error:
        connection.close()
        # A hot journal means that the file has a partial transaction, which only a writer can roll back.
        if get_primary_error_code(error) not in _SHM_ERROR_CODES or files.get_file_size(
            files.get_sidecar_path(store_path, "-journal")
        ):
            raise
        return _copy_to_memory_without_locks(store_path)
    return connection


def open_migrated_read_only_connection(store_path: Path | None, busy_timeout: float) -> sqlite3.Connection:
    """Open a query-only connection at the current schema version.

    An older store is migrated in an in-memory copy. If `store_path` is None or missing, the database is empty.
    """
    connection = (
        open_read_only_connection(store_path, busy_timeout)
        if store_path and files.get_file_size(store_path)
        else _open_sqlite_uri(":memory:", busy_timeout)
    )
    try:
        if (version := read_schema_version(connection, store_path)) < len(schema.MIGRATIONS):
            with closing(connection):
                connection = _copy_database_to_memory(connection)
            run_migrations(connection, version, len(schema.MIGRATIONS))
        connection.execute("PRAGMA query_only = ON")
    except BaseException:
        connection.close()
        raise
    return connection


def _open_sqlite_uri(uri: str, busy_timeout: float) -> sqlite3.Connection:
    return sqlite3.connect(uri, timeout=busy_timeout, isolation_level=None, check_same_thread=False, uri=True)


def _copy_to_memory_without_locks(store_path: Path) -> sqlite3.Connection:
    """Return an in-memory copy of the database `store_path`, read without file locking or SQLite's -shm file.

    Call this function only if the -shm file cannot be created, since no other process can write to the database in that
    case.
    """
    uri_option = (
        f"vfs={_LOCKLESS_VFS}" if files.get_file_size(files.get_sidecar_path(store_path, "-wal")) else "immutable=1"
    )
    with closing(_open_sqlite_uri(f"{store_path.absolute().as_uri()}?mode=ro&{uri_option}", 0)) as source:
        source.execute("PRAGMA locking_mode = EXCLUSIVE")
        return _copy_database_to_memory(source)


def _copy_database_to_memory(source: sqlite3.Connection) -> sqlite3.Connection:
    copy = _open_sqlite_uri(":memory:", 0)
    files.copy_database_pages(source, copy)
    return copy


MIN_SQLITE_VERSION = (3, 25)
"""The first SQLite version with window functions, which the leaderboard query uses."""
# The error codes for a WAL in a directory without shared memory, such as a virtual machine's shared directory.
_WAL_ERROR_CODES = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PROTOCOL)
_RETRY_SECONDS = 0.01


class AccessMode(Enum):
    """The mode in which a database is opened."""

    READ = auto()
    """Read-only. The database is neither created nor migrated."""
    WRITE = auto()
    SERVE = auto()
    """The server's own connection.

    While the server runs, no other connection migrates the database or checkpoints its WAL.
    """


def check_sqlite_version() -> None:
    """Raise `DatabaseUnavailableError` if the SQLite library is older than `MIN_SQLITE_VERSION`."""
    if sqlite3.sqlite_version_info < MIN_SQLITE_VERSION:
        required_version, actual_version = (
            ".".join(map(str, version)) for version in (MIN_SQLITE_VERSION, sqlite3.sqlite_version_info)
        )
        raise DatabaseUnavailableError(
            f"they need SQLite {required_version} or later, and this Python has {actual_version}", None
        )


def open_connection(
    path: Path | None, busy_timeout: float, access: AccessMode = AccessMode.WRITE
) -> sqlite3.Connection:
    """Open the database at `path`, or an in-memory database if `path` is None.

    The database is created or migrated unless `access` is `READ`. `busy_timeout` is in seconds.
    """
    if not path:
        return _open_configured_connection(None, busy_timeout, access, use_wal=False)
    check_sqlite_version()
    _raise_if_orphaned_wal(path)
    if access is AccessMode.READ:
        return _set_row_and_text_factories(open_migrated_read_only_connection(path, busy_timeout))
    _create_directory_and_delete_stale_sidecars(path)
    files.delete_abandoned_temporary_files(path.parent)
    # The busy timeout does not apply to a journal mode change, and several processes may open a new database at once.
    deadline = time.monotonic() + busy_timeout
    while True:
        try:
            return _open_with_best_journal_mode(path, busy_timeout, access)
        except sqlite3.OperationalError as error:
            if get_primary_error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(_RETRY_SECONDS)


def _raise_if_orphaned_wal(path: Path) -> None:
    # The WAL is checked first, because a process that creates a database writes the main file before the WAL.
    if files.get_file_size(wal_path := files.get_sidecar_path(path, "-wal")) and not files.get_file_size(path):
        raise DatabaseUnavailableError(
            f"the file is gone, but {wal_path.name} may hold games; put it back, or move both away", path
        )


def _create_directory_and_delete_stale_sidecars(path: Path) -> None:
    """Create the parent directory of `path`, and delete any -wal or -shm file left by a different database file."""
    try:
        path.parent.mkdir(mode=files.PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
    except OSError as error:
        raise DatabaseUnavailableError(f"its directory can't be made ({error.strerror})", path) from error
    wal_path, shm_path = files.get_sidecar_path(path, "-wal"), files.get_sidecar_path(path, "-shm")
    # The sidecars are checked first, because a process that creates a database writes the main file before them.
    if (wal_path.exists() or shm_path.exists()) and not files.get_file_size(path):
        wal_path.unlink(missing_ok=True)
        shm_path.unlink(missing_ok=True)
    elif shm_path.exists() and not files.get_file_size(wal_path):
        _delete_unused_shm_file(path, shm_path)


def _delete_unused_shm_file(path: Path, shm_path: Path) -> None:
    """Delete SQLite's shared-memory file `shm_path` if no process has the database `path` open.

    If a process still has `shm_path` memory-mapped, that process is using an older database file that has since been
    replaced.
    """
    with suppress(sqlite3.OperationalError, OSError), files.open_exclusive_connection(path) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        shm_path.unlink()


def _open_with_best_journal_mode(path: Path, busy_timeout: float, access: AccessMode) -> sqlite3.Connection:
    """Open the database `path` in WAL mode, which allows reads during a write.

    If WAL mode is unavailable, use a rollback journal, which is equally durable. `busy_timeout` is in seconds.
    """
    shm_path = files.get_sidecar_path(path, "-shm")
    if shm_path.exists() and not (shm_path.is_file() and os.access(shm_path, os.W_OK)):
        # In WAL mode, SQLite would open the database read-only. It still does if the main file is not writable.
        with suppress(sqlite3.OperationalError):
            _disable_wal(path)
        return _open_configured_connection(path, busy_timeout, access, use_wal=False)
    try:
        return _open_configured_connection(path, busy_timeout, access, use_wal=True)
    except sqlite3.OperationalError as error:
        if get_primary_error_code(error) not in _WAL_ERROR_CODES:
            raise
    _disable_wal(path)
    return _open_configured_connection(path, busy_timeout, access, use_wal=False)


def _disable_wal(path: Path) -> None:
    """Checkpoint the write-ahead log of the database `path`, and switch the database to a rollback journal."""
    with files.open_exclusive_connection(path) as connection:
        read_schema_version(connection, path)
        connection.execute("PRAGMA journal_mode = DELETE")


def _set_row_and_text_factories(connection: sqlite3.Connection) -> sqlite3.Connection:
    connection.row_factory = sqlite3.Row
    # One invalid UTF-8 byte must not fail a whole query.
    connection.text_factory = lambda text: text.decode(errors="replace")
    return connection


def _open_configured_connection(
    path: Path | None, busy_timeout: float, access: AccessMode, use_wal: bool
) -> sqlite3.Connection:
    # Plain mode uses the connection from another thread while the main thread waits for input.
    connection = sqlite3.connect(
        path or ":memory:", timeout=busy_timeout, isolation_level=None, check_same_thread=False
    )
    try:
        # Checked before any write, so that another application's file is not modified.
        version = read_schema_version(connection, path)
        # On macOS, a plain fsync leaves the data in the drive's cache.
        connection.execute("PRAGMA fullfsync = ON")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")
        if path and use_wal and not _uses_wal(connection) and _supports_mmap(path.parent):
            connection.execute("PRAGMA journal_mode = WAL")
            # SQLite opens the WAL on the next read, so any failure is raised here.
            version = read_schema_version(connection, path)
        if version < len(schema.MIGRATIONS):
            _migrate_unless_server_running(connection, path, access)
        if path and access is not AccessMode.SERVE and files.is_server_running(path.parent):
            connection.execute("PRAGMA wal_autocheckpoint = 0")
    except BaseException:
        connection.close()
        raise
    return _set_row_and_text_factories(connection)


def _migrate_unless_server_running(connection: sqlite3.Connection, path: Path | None, access: AccessMode) -> None:
    """Migrate the database at `path` to the current schema version.

    Raise `DatabaseUnavailableError` if a server of an older release is using it, because that server's writes would
    fail on the new schema.
    """
    if not path or access is AccessMode.SERVE or not read_schema_version(connection, path):
        migrate_schema(connection, path)
        return
    with files.block_server_start(path.parent) as is_server_stopped:
        if not is_server_stopped:
            raise DatabaseUnavailableError(
                "a server of an older release is using them; restart it with this release first", path
            )
        migrate_schema(connection, path)


def _uses_wal(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal")


def _supports_mmap(directory: Path) -> bool:
    """Return whether a temporary file in `directory` can be memory-mapped, which WAL mode requires.

    The database's own file is not tested, because that would interfere with other connections to it.
    """
    try:
        with tempfile.TemporaryFile(dir=directory) as probe_file:
            probe_file.truncate(mmap.PAGESIZE)
            mmap.mmap(probe_file.fileno(), mmap.PAGESIZE).close()
    except OSError:
        return False
    return True
