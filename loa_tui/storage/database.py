"""The SQLite connection wrapper: queries, transactions, checkpoints, and detection of a moved or replaced file."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from loa_tui.storage import files, schema
from loa_tui.storage.connection import AccessMode, open_connection
from loa_tui.storage.errors import DatabaseLockedError, DatabaseUnavailableError, StoreError, translate_sqlite_errors
from loa_tui.storage.files import STORE_FILE_NAME

DEFAULT_BUSY_TIMEOUT = 10.0
"""The number of seconds to wait for another process's lock in a non-interactive session."""
type SqlParameters = Sequence[object] | Mapping[str, object]
"""The positional or named parameters of a statement."""
# A checkpoint that can't get the write lock proceeds without it, so it first waits for a concurrent commit.
_CHECKPOINT_BUSY_TIMEOUT = 0.02
_MAX_COMMIT_SECONDS = 0.5


class Database:
    """A connection to the database in `directory`, or in memory if that is None. Every failure raises a `StoreError`.

    SQLite up to 3.51.2 can corrupt a database if one checkpoint follows another while a second process commits (the
    WAL-reset bug). To avoid it, only the server's connection checkpoints while a server is running, and checkpoints use
    only the FULL and TRUNCATE modes, which take the write lock.
    """

    def __init__(
        self, directory: Path | None, busy_timeout: float = DEFAULT_BUSY_TIMEOUT, access: AccessMode = AccessMode.WRITE
    ) -> None:
        self.path = directory / STORE_FILE_NAME if directory else None
        self._wal_path = files.get_sidecar_path(self.path, "-wal") if self.path else None
        self._busy_timeout = busy_timeout
        self._access = access
        with translate_sqlite_errors(self.path):
            self.connection = open_connection(self.path, busy_timeout, access)
        self._opened_identities = self._get_file_identities()
        self._is_wal_truncated = False

    def set_busy_timeout(self, timeout_seconds: float) -> None:
        """Set SQLite's busy timeout. A statement blocked for over `timeout_seconds` raises `DatabaseLockedError`."""
        self._busy_timeout = timeout_seconds
        with translate_sqlite_errors(self.path):
            self.connection.execute(f"PRAGMA busy_timeout = {round(1000 * timeout_seconds)}")

    def disable_busy_timeout(self) -> AbstractContextManager[None]:
        """Return a context manager in which a blocked statement raises `DatabaseLockedError` immediately."""
        return self._override_busy_timeout(0)

    @contextmanager
    def _override_busy_timeout(self, timeout_seconds: float) -> Iterator[None]:
        previous_timeout = self._busy_timeout
        self.set_busy_timeout(timeout_seconds)
        try:
            yield
        finally:
            self.set_busy_timeout(previous_timeout)

    @contextmanager
    def begin_transaction(self) -> Iterator[None]:
        """Run the `with` block in a `BEGIN IMMEDIATE` transaction, so that no other writer can invalidate its reads.

        A nested call joins the enclosing transaction.
        """
        with self._check_file_identity_and_translate_errors():
            if self.connection.in_transaction:
                yield
                return
            try:
                self.connection.execute("BEGIN IMMEDIATE")
                yield
                self.connection.commit()
            finally:
                self.connection.rollback()

    @contextmanager
    def begin_read_transaction(self) -> Iterator[None]:
        """Run the block in a read transaction, which sees one consistent state and does not block writers."""
        with self._check_file_identity_and_translate_errors():
            if self.connection.in_transaction:
                yield
                return
            try:
                self.connection.execute("BEGIN")
                yield
            finally:
                self.connection.rollback()

    def execute(self, sql: str, parameters: SqlParameters = ()) -> None:
        """Execute `sql` with `parameters`, and discard any result rows."""
        self.fetch_all(sql, parameters)

    def fetch_all(self, sql: str, parameters: SqlParameters = ()) -> list[sqlite3.Row]:
        """Execute `sql` with `parameters`, and return all result rows."""
        with self._check_file_identity_and_translate_errors():
            return self.connection.execute(sql, parameters).fetchall()

    def fetch_one(self, sql: str, parameters: SqlParameters = ()) -> sqlite3.Row | None:
        """Execute `sql` with `parameters`, and return the first result row, or None."""
        return next(iter(self.fetch_all(sql, parameters)), None)

    def insert_row(self, sql: str, parameters: SqlParameters) -> int:
        """Execute the INSERT statement `sql` with `parameters`, and return the new row's ID."""
        with self._check_file_identity_and_translate_errors():
            return self.connection.execute(sql, parameters).lastrowid or 0

    def has_outdated_schema(self) -> bool:
        """Return whether the database file has an older schema version. If so, this connection reads a migrated
        in-memory copy.
        """
        return bool(self.fetch_all("PRAGMA user_version")[0][0] < len(schema.MIGRATIONS))

    def is_locked_by_other_process(self) -> bool:
        """Return whether an attempt to acquire the write lock times out after `_MAX_COMMIT_SECONDS`. No data is
        written.
        """
        if not self.path:
            return False
        try:
            with (
                translate_sqlite_errors(self.path),
                closing(sqlite3.connect(self.path, timeout=_MAX_COMMIT_SECONDS)) as probe,
            ):
                probe.execute("BEGIN IMMEDIATE")
        except StoreError as error:
            return isinstance(error, DatabaseLockedError)
        return False

    def check_file_identity(self) -> None:
        """Raise `DatabaseUnavailableError` if the database file was moved, deleted or replaced after it was opened.

        Without this check, SQLite would keep writing to the original file, which is no longer at `path`.
        """
        if self._access is AccessMode.READ:
            return
        with translate_sqlite_errors(self.path):
            if self.connection.in_transaction or (identities := self._get_file_identities()) == self._opened_identities:
                self._is_wal_truncated = False
                return
            # Checkpoint, so that the moved file is complete and leaves no WAL for a replacement to adopt. Only once,
            # because later WAL contents belong to the replacement.
            self._is_wal_truncated = self._is_wal_truncated or self._run_checkpoint("TRUNCATE")
            if identities[0] != self._opened_identities[0]:
                raise DatabaseUnavailableError("the file has been moved, deleted or replaced", self.path)
            if not self._is_wal_truncated:
                raise DatabaseUnavailableError("its -wal file has been moved or deleted", self.path)
            # Only the WAL is missing. If reconnecting fails, the in-memory placeholder makes the next call retry.
            self.connection.close()
            self.connection = sqlite3.connect(":memory:", check_same_thread=False)
            self.connection = open_connection(self.path, self._busy_timeout, self._access)
            self._opened_identities = self._get_file_identities()

    def checkpoint_wal(self) -> bool:
        """Checkpoint the WAL, and return whether the main database file now contains every commit.

        The checkpoint is skipped if this connection is read-only. It is also skipped if a server is running on the
        database and this connection is not the server's.
        """
        try:
            self.check_file_identity()
        except StoreError:
            return self._is_wal_truncated
        return self._can_checkpoint() and self._run_checkpoint("FULL")

    def truncate_wal(self) -> None:
        """Checkpoint and truncate the WAL, so that the main database file can safely be moved or replaced.

        Call this method when the application is idle.
        """
        self.check_file_identity()
        if self._wal_path and files.get_file_size(self._wal_path) and self._can_checkpoint():
            with self._override_busy_timeout(min(self._busy_timeout, _CHECKPOINT_BUSY_TIMEOUT)):
                self._run_checkpoint("TRUNCATE")

    def close(self) -> None:
        """Checkpoint the WAL unless another process is serving the database, and close the connection."""
        self.checkpoint_wal()
        self.connection.close()

    @contextmanager
    def _check_file_identity_and_translate_errors(self) -> Iterator[None]:
        self.check_file_identity()
        with translate_sqlite_errors(self.path):
            yield

    def _get_file_identities(self) -> list[tuple[int, int] | None]:
        """Return the device and inode numbers of the main file and of the WAL, with None for a missing file."""
        return [files.get_file_identity(path) for path in (self.path, self._wal_path) if path]

    def _can_checkpoint(self) -> bool:
        if self._access is AccessMode.WRITE and self.path:
            with suppress(OSError):
                return not files.is_server_running(self.path.parent)
        return self._access is not AccessMode.READ

    def _run_checkpoint(self, mode: str) -> bool:
        """Run a checkpoint in `mode`, and return whether it copied the whole WAL."""
        try:
            was_blocked, frame_count, copied_count = self.connection.execute(
                f"PRAGMA wal_checkpoint({mode})"
            ).fetchone()
        except sqlite3.Error:
            return False
        # A FULL checkpoint that did not get the write lock may still have copied every frame.
        return bool(frame_count == copied_count) and (not was_blocked or (mode == "FULL" and frame_count >= 0))
