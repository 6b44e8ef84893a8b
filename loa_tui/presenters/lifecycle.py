"""Startup and shutdown of an interactive front end.

This module defines the requests to open a specific screen at startup, saves pending data at shutdown, and creates the
temporary session that is used for warm-up.
"""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
lazy from tempfile import gettempdir

from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.game import messages
from loa_tui.game.session import GameSession
from loa_tui.rules import Game, Side, Variant
from loa_tui.session import processes
from loa_tui.session.retry_queue import OpenStudy
from loa_tui.session.user_session import UserSession, get_or_create_local_player
from loa_tui.storage import DatabaseLockedError, Store, StoredGame, StoreError
from loa_tui.text import format_sentence
lazy from loa_tui.analysis.study.study import Study
lazy from loa_tui.game import new_games
lazy from loa_tui.presenters.game import GameController
lazy from loa_tui.records import WRITERS
lazy from loa_tui.rules.game import GameConfig
lazy from loa_tui.rules.time_control import TimeControl
lazy from loa_tui.rules.variants import LOA
lazy from loa_tui.session.backend import Backend
lazy from loa_tui.storage import files


class PuzzleTarget(NamedTuple):
    """Request to open the puzzles that `selector` names at startup, as in `practice.open_puzzles`."""

    selector: str


class DrillTarget(NamedTuple):
    """Request to open a drill of the opening repertoire `name` at startup, with the user playing `side`."""

    name: str
    variant: Variant | None
    side: Side


type StartupTarget = GameController | LoadedGames | PuzzleTarget | DrillTarget | None
"""What a front end opens first: a game, loaded games, puzzles, drills, or None for the home screen."""


_RETRY_SECONDS = 0.1


def shut_down_session(user: UserSession, print_line: Callable[[str], object]) -> bool:
    """Flush the pending writes of `user`, checkpoint the WAL, and return whether everything was saved.

    Anything that could not be saved is reported through `print_line`.
    """

    def print_ignoring_os_error(text: str) -> None:
        with suppress(OSError):  # The terminal may be closed.
            print_line(text)

    with processes.record_termination_signals() as received_signals:
        initial_dropped_count = user.retry_queue.dropped_count
        if isinstance(user.latest_game, GameSession):
            user.latest_game.stop_clock()
        user.retry_pending_writes()
        if isinstance(user.retry_queue.error, DatabaseLockedError):
            print_ignoring_os_error("Another program has the saved games locked. Waiting a few seconds to save...")
        deadline = time.monotonic() + user.backend.shutdown_timeout_seconds
        while (
            isinstance(user.retry_queue.error, DatabaseLockedError)
            and time.monotonic() < deadline
            and signal.SIGINT not in received_signals
        ):
            time.sleep(_RETRY_SECONDS)
            user.retry_pending_writes()
        for message in user.retry_queue.pop_status_messages():
            print_ignoring_os_error(format_sentence(message))
        unsaved_lines = (
            _save_in_memory_data(user, print_ignoring_os_error)
            if user.store_error
            else _format_pending_writes_report(user)
        )
        for line in unsaved_lines:
            print_ignoring_os_error(line)
        if not user.store.database.checkpoint_wal() and not user.backend.is_remote:
            print_ignoring_os_error(
                f"The latest moves are still in {user.store.database.path}-wal. Keep that file with the store."
            )
        all_saved = not unsaved_lines and user.retry_queue.dropped_count == initial_dropped_count
        user.backend.on_logout(all_saved)
        return all_saved


def _format_pending_writes_report(user: UserSession) -> list[str]:
    """Return lines of text that tell `user` which data is still unsaved in their retry queue."""
    if not user.retry_queue.error:
        return _format_deleted_game_report(user)
    lines = _format_unsaved_data_report(
        user.format_store_error(user.retry_queue.error),
        user.list_unsaved_games(),
        user.retry_queue.pending_descriptions,
        user.retry_queue.pending_studies,
    )
    if user.backend.is_remote and any(game.is_live for game in user.list_unsaved_games()):
        lines.append("The server has your moves against people, and saves them when it can, unless it stops first.")
    return lines


def _format_deleted_game_report(user: UserSession) -> list[str]:
    """Return the lines of an unsaved-data report if another process has deleted `user.latest_game` from the database.

    Otherwise return an empty list.
    """
    with suppress(StoreError):
        if (
            user.latest_game
            and user.latest_game.stored_game.id
            and not user.latest_game.stored_game.is_live
            and not user.store.games.find_by_id(user.latest_game.stored_game.id)
        ):
            return _format_unsaved_data_report(
                "this game was deleted in another window", [user.latest_game.stored_game], []
            )
    return []


def _save_in_memory_data(user: UserSession, print_line: Callable[[str], object]) -> list[str]:
    """Copy the data of `user` from the in-memory fallback store to the database on disk, which was unavailable at
    startup.

    Return report lines for any data that could not be saved. Success is reported through `print_line`.
    """
    games = [
        stored_game
        for stored_game in reversed(user.store.games.list_for_player(user.player.id))
        if isinstance(stored_game, StoredGame)
    ]
    players, other_subjects = user.store.players, []
    if players.load_settings(user.player):
        other_subjects.append("your settings")
    if players.get_completed_item_keys(user.player) or user.store.learning.list_mistakes(user.player.id):
        other_subjects.append("your progress")
    study_rows = user.store.studies.list_for_player(user.player.id)
    if not (games or other_subjects or study_rows):
        return []
    studies = [Study.from_id(user, row.id) for row in study_rows]
    if not user.directory:
        return _format_unsaved_data_report(user.store_error, games, other_subjects, studies)
    try:
        _copy_user_data_to_disk(user, user.directory, [stored_game.game for stored_game in games])
    except StoreError as error:
        return _format_unsaved_data_report(user.format_store_error(error), games, other_subjects, studies)
    print_line("Everything is saved now.")
    return []


def _copy_user_data_to_disk(user: UserSession, directory: Path, games: list[Game]) -> None:
    with closing(Store(directory, user.backend.shutdown_timeout_seconds)) as store, store.database.begin_transaction():
        player = get_or_create_local_player(store)
        # Before the games, whose ratings depend on the `experience` setting.
        store.players.update_settings(player, user.store.players.load_settings(user.player))
        for game in games:
            black, white = (
                game_player if game_player.level else replace(game_player, player=player.id)
                for game_player in game.players
            )
            store.games.add_game(replace(game, players=(black, white)))
        for item in user.store.players.get_completed_item_keys(user.player):
            store.players.mark_item_completed(player, item)
        for row in reversed(user.store.studies.list_for_player(user.player.id)):
            if stored_study := user.store.studies.find_by_id(user.player.id, row.id):
                store.studies.save_study(player.id, row._replace(id=0), stored_study[1], "")
        for mistake in user.store.learning.list_mistakes(user.player.id):
            store.learning.save_mistake(player.id, mistake)


def _format_unsaved_data_report(
    cause: str, games: list[StoredGame], other_subjects: list[str], studies: Sequence[OpenStudy] = ()
) -> list[str]:
    """Return lines of text that state the error `cause` and list the unsaved data.

    Each of `games` and `studies` is included as an importable record. `other_subjects` are descriptions of other
    unsaved data, such as "your settings".
    """
    lines = [format_sentence(cause), *(f"Not saved: {subject}." for subject in other_subjects)]
    for stored_game in games:
        lines.append(
            f"Not saved: {messages.format_plain_game_title(stored_game)}, "
            f"{messages.format_game_status(stored_game.game)}."
        )
        if stored_game.game.history.moves:
            lines.append(
                f"Here it is as a record, to keep or to paste in later:\n\n{WRITERS['text'](stored_game.game)}"
            )
    for study in studies:
        lines.append(f"Not saved: {study}. Here it is as a record, to keep:\n\n{study.to_record()}")
    return lines


class _WarmupBackend(Backend):
    is_remote = True


def create_warmup_session(directory: Path) -> UserSession:
    """Create a database in `directory`, and return the session of a member who is to move in a timed live game."""
    store = Store(directory)
    black, white = (store.players.register_player(f"key of {name}", name) for name in ("first", "second"))
    new_games.create_live_game(store, black, white, GameConfig(LOA, TimeControl(15, 10)))
    return UserSession(store, black, _WarmupBackend())


@contextmanager
def open_warmup_session() -> Iterator[UserSession]:
    """Yield a temporary `UserSession` for warming up a front end, whose user is playing a timed live game.

    The session's store is in a temporary directory, which is deleted on exit.
    """
    with (
        files.create_temporary_directory(Path(gettempdir())) as directory,
        closing(create_warmup_session(directory)) as user,
    ):
        yield user
