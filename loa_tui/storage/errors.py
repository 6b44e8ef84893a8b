"""Storage exceptions, and the translation of SQLite errors into them."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loa_tui.rules import LoaError

_CORRUPT_MESSAGE = "the file is damaged"
_MESSAGES_BY_CODE = {
    sqlite3.SQLITE_NOTADB: "the file is damaged, or is not a loa-tui store",
    sqlite3.SQLITE_CORRUPT: _CORRUPT_MESSAGE,
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_READONLY: "the file or its directory is read-only",
    sqlite3.SQLITE_CANTOPEN: "it can't be opened; the directory may be read-only",
    sqlite3.SQLITE_IOERR: "the disk would not take it, and may be full",
}


class StoreError(LoaError):
    """A failure to read or write the database. The database is unchanged."""

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message)
        # Separate from the message, because a remote user must not see the path.
        self.message_with_path = f"{message} ({path})" if path else message


class DatabaseUnavailableError(StoreError):
    """Raised when the database file can't be used at all. `cause` describes the reason."""

    def __init__(self, cause: str, path: Path | None) -> None:
        super().__init__(f"can't use the saved games: {cause}", path)
        self.cause = cause


class DatabaseLockedError(DatabaseUnavailableError):
    """Raised when another process holds the database lock for longer than the busy timeout."""

    def __init__(self, path: Path | None) -> None:
        super().__init__("another program has the file locked", path)


class CorruptGameError(StoreError):
    """Raised when the row of the game `game_id` is invalid, as `cause` describes. Other games are not affected."""

    def __init__(self, game_id: int, cause: str) -> None:
        super().__init__(f"saved game {game_id} is damaged: {cause}")
        self.game_id = game_id


class RevisionConflictError(LoaError):
    """Raised on a write to a game that has changed in the database since it was read."""


def get_primary_error_code(error: sqlite3.Error) -> int:
    """Return the primary result code of `error`, or 0 if it was raised by Python and not by SQLite."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _describe_sqlite_error(error: sqlite3.Error, path: Path | None) -> str:
    code = get_primary_error_code(error)
    # On a read-only file system, SQLite reports only a generic I/O error.
    if code == sqlite3.SQLITE_IOERR and path and os.path.isdir(path.parent) and not os.access(path.parent, os.W_OK):
        code = sqlite3.SQLITE_READONLY
    return _MESSAGES_BY_CODE.get(code, str(error))


@contextmanager
def translate_sqlite_errors(path: Path | None) -> Iterator[None]:
    """Convert SQLite and OS errors raised in the block into a `StoreError` for `path`."""
    try:
        yield
    except sqlite3.Error as error:
        if get_primary_error_code(error) == sqlite3.SQLITE_BUSY:
            raise DatabaseLockedError(path) from error
        raise DatabaseUnavailableError(_describe_sqlite_error(error, path), path) from error
    except UnicodeDecodeError as error:
        # SQLite's error message contained a corrupt identifier.
        raise DatabaseUnavailableError(_CORRUPT_MESSAGE, path) from error
    except OSError as error:
        raise DatabaseUnavailableError(error.strerror or str(error), path) from error


class OrphanedAccountError(LoaError):
    """Raised when moving a device to another account would leave its current account with saved games but no device.

    Nobody could log in to that account again.
    """
