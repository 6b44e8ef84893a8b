"""The retry queue for failed database writes, such as moves made while the disk was full."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol, runtime_checkable

from loa_tui.rules import LoaError
from loa_tui.storage import StoredGame, StoreError
from loa_tui.storage.database import Database

RETRY_INTERVAL_SECONDS = 1.0
"""The interval at which a front end retries pending writes."""
# The busy timeout, in seconds, while a user is playing.
_INTERACTIVE_BUSY_TIMEOUT = 0.3


class OpenGame(Protocol):
    """The interface of a game session whose failed writes can be queued in a `WriteRetryQueue`."""

    @property
    def stored_game(self) -> StoredGame:
        """The game's current state, including changes that are not yet committed to the database."""

    def enqueue_retry(self, error: StoreError) -> None:
        """Add the game to the retry queue after its write failed with `error`."""


@runtime_checkable
class OpenStudy(Protocol):
    """The interface of a study (an annotated game tree) whose failed writes can be queued in a `WriteRetryQueue`.

    `str(study)` returns the study's name.
    """

    def to_record(self) -> str:
        """Return the whole study as record text that the user can save."""


type WriteSubject = OpenGame | OpenStudy | str
"""The key of a pending write: a game, a study, or a description such as "your settings"."""


class WriteRetryQueue:
    """A queue of failed writes, which are retried oldest first until they succeed."""

    def __init__(self, database: Database) -> None:
        self.error: StoreError | None = None
        """The error from the latest failed write, or None if the queue is empty."""
        self.dropped_count = 0
        """The number of writes discarded after a permanent error."""
        self._database = database
        self._pending_writes: dict[WriteSubject, Callable[[], object]] = {}
        self._status_messages: list[str] = []
        self._is_interactive = False
        self._had_pending_writes = False

    @property
    def pending_games(self) -> list[OpenGame]:
        """The games with pending writes, oldest first."""
        return [subject for subject in self._pending_writes if not isinstance(subject, str | OpenStudy)]

    @property
    def pending_studies(self) -> list[OpenStudy]:
        """The studies with pending writes."""
        return [subject for subject in self._pending_writes if isinstance(subject, OpenStudy)]

    @property
    def pending_descriptions(self) -> list[str]:
        """The queue keys that are strings. Each describes a pending write that is not for a game or a study."""
        return [subject for subject in self._pending_writes if isinstance(subject, str)]

    def enable_interactive_mode(self) -> None:
        """Shorten SQLite's busy timeout, so that a locked database does not freeze the UI.

        Writes then fail sooner, so the caller must call `retry_writes` periodically.
        """
        self._is_interactive = True
        self._database.set_busy_timeout(_INTERACTIVE_BUSY_TIMEOUT)

    def disable_busy_timeout_if_failing(self) -> AbstractContextManager[None]:
        """Return a context manager that disables SQLite's busy timeout while earlier failed writes are still pending.

        The context manager does nothing unless `enable_interactive_mode` has been called.
        """
        return self._database.disable_busy_timeout() if self._is_interactive and self.error else nullcontext()

    def enqueue_write(self, subject: WriteSubject, write: Callable[[], object], error: StoreError) -> None:
        """Enqueue `write`, which has just failed with `error`, replacing any pending write for `subject`."""
        self._pending_writes[subject] = write
        self.error = error
        self._had_pending_writes = True

    def remove_write(self, subject: WriteSubject) -> None:
        """Remove the pending write for `subject`, if there is one."""
        self._pending_writes.pop(subject, None)
        if not self._pending_writes:
            self.error = None

    def write_with_retry(self, subject: WriteSubject, write: Callable[[], object]) -> None:
        """Call `write`. If it raises `StoreError`, queue it for a retry, with `subject` as its key in the queue."""
        try:
            with self.disable_busy_timeout_if_failing():
                write()
        except StoreError as error:
            if subject not in self._pending_writes:
                self.add_status_message(f"{subject} can't be saved yet: {error}")
            self.enqueue_write(subject, write, error)
        else:
            self.remove_write(subject)

    def retry_writes(self, skipped_subject: WriteSubject | None = None) -> None:
        """Retry each pending write except that of `skipped_subject`.

        A write that raises a `LoaError` other than `StoreError` is discarded, and its error becomes a status message.
        """
        for subject, write in list(self._pending_writes.items()):
            try:
                if subject is not skipped_subject:
                    self.write_with_retry(subject, write)
            except LoaError as error:
                self.remove_write(subject)
                self.dropped_count += 1
                self.add_status_message(str(error))

    def add_status_message(self, message: str) -> None:
        """Append `message` to the messages that `pop_status_messages` returns for display to the user."""
        self._status_messages.append(message)

    def pop_status_messages(self) -> list[str]:
        """Return and clear the status messages about pending writes."""
        messages, self._status_messages = self._status_messages, []
        if self._had_pending_writes and not (self.error or messages):
            messages.append("everything is saved now")
        self._had_pending_writes = self.error is not None
        return messages
