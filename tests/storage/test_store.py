"""Tests of the database: migrations, journal modes, disk failures, concurrency, names and guests."""

import json
import mmap
import multiprocessing
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import zipfile
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

from loa_tui.game import daily_attempts, saved_games
from loa_tui.game.new_games import create_game_from_challenge
from loa_tui.rules import BLACK, LoaError
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.user_session import UserSession
from loa_tui.storage import RevisionConflictError, Store, StoreError, schema
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import (
    RELEASE_1,
    TEST_DATA_DIRECTORY,
    execute_sql,
    get_alphabetically_first_move,
    only_unix,
    play_moves,
    play_until_game_over,
    run_cli,
    start_game,
)

SPAWN = multiprocessing.get_context("spawn")


@pytest.fixture
def schema_v1_database_path(data_directory):
    """Create a database at schema version 1, as the first release wrote it, and return its path."""
    data_directory.mkdir()
    with closing(sqlite3.connect(data_directory / STORE_FILE_NAME)) as connection:
        connection.executescript((TEST_DATA_DIRECTORY / "store_version_1.sql").read_text())
    return data_directory / STORE_FILE_NAME


def assert_version_1_data_loaded(user):
    assert not user.store_error
    games = [stored_game.game for stored_game in user.store.games.list_for_player(user.player.id)]
    assert [(game.variant.key, len(game.history.moves), game.outcome and game.outcome.result) for game in games] == [
        ("rollover", 4, None),
        ("scrambled", 2, "draw"),
        ("loa", 9, "black"),
        ("loa", 0, "white"),
    ]
    assert games[1].history.start.get_options() == {"mover_wins": True}
    assert (user.player.name, user.settings.theme) == ("Zoë", "slate")
    assert user.store.players.get_completed_item_keys(user.player) == {"lesson loa"}
    assert user.store.results.get_leaderboard(date(2026, 3, 14))[0][:3] == (1, "Zoë", 12)
    play_until_game_over(saved_games.resume_game(user))


def test_all_data_is_loaded_from_store_with_schema_version_1(schema_v1_database_path):
    assert_version_1_data_loaded(UserSession.open_local())


def test_migration_applies_exactly_once(schema_v1_database_path, monkeypatch):
    add_column_sql = "ALTER TABLE games ADD COLUMN note TEXT"
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, (add_column_sql, "nonsense")])
    with pytest.raises(StoreError):
        Store(schema_v1_database_path.parent)
    schema.MIGRATIONS[-1] = (add_column_sql,)
    UserSession.open_local()
    assert_version_1_data_loaded(UserSession.open_local())


KILLED_MIGRATION = """
import os, sqlite3
from loa_tui.storage import Store, get_data_directory, schema

def connect(*args, real=sqlite3.connect, **keywords):
    connection = real(*args, **keywords)
    connection.create_function("die", 0, lambda: os.kill(os.getpid(), 9))
    return connection

sqlite3.connect = connect
# More than SQLite's cache holds, so that the partial transaction is written to disk.
spill = "CREATE TABLE big AS SELECT zeroblob(3000000) FROM games"
schema.MIGRATIONS.append(("UPDATE games SET moves = ''", spill, "SELECT die()"))
Store(get_data_directory())
"""


@only_unix
def test_killed_migration_is_rolled_back(schema_v1_database_path):
    assert subprocess.run([sys.executable, "-c", KILLED_MIGRATION]).returncode == -signal.SIGKILL
    assert schema_v1_database_path.with_name(f"{STORE_FILE_NAME}-wal").stat().st_size > 1_000_000
    assert execute_sql(schema_v1_database_path, "PRAGMA user_version") == [(1,)]
    assert_version_1_data_loaded(UserSession.open_local())


def test_migration_saves_restorable_copy(schema_v1_database_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, ("DELETE FROM games",)])
        Store(schema_v1_database_path.parent).close()
    copy_path = schema_v1_database_path.with_name("loa-version-1.sqlite3")
    assert sorted(schema_v1_database_path.parent.iterdir()) == [copy_path, schema_v1_database_path]
    assert run_cli("restore", str(copy_path))[0] == 0
    assert_version_1_data_loaded(UserSession.open_local())


def test_migration_is_aborted_if_backup_copy_fails(schema_v1_database_path, monkeypatch):
    schema_v1_database_path.with_name("loa-version-1.sqlite3").mkdir()
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, ("DELETE FROM games",)])
    with pytest.raises(StoreError):
        Store(schema_v1_database_path.parent)
    assert execute_sql(schema_v1_database_path, "SELECT count(*), user_version FROM games, pragma_user_version") == [
        (4, 1)
    ]


def test_old_sqlite_version_falls_back_to_in_memory_store(data_directory, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 24, 0))
    user = UserSession.open_local()
    assert "need SQLite 3.25 or later, and this Python has 3.24.0" in user.store_error
    assert not data_directory.exists()
    assert play_until_game_over(start_game(user, LOA, "easy")).save_error


def test_durability_pragmas_are_set(user):
    pragmas = [
        user.store.database.fetch_one(f"PRAGMA {name}")[0] for name in ("journal_mode", "synchronous", "fullfsync")
    ]
    assert pragmas == ["wal", 2, 1]


def test_store_uses_rollback_journal_without_mmap_support(monkeypatch):
    def raise_unsupported_device_error(*args):
        raise OSError(19, "No such device")

    monkeypatch.setattr(mmap, "mmap", raise_unsupported_device_error)
    user = UserSession.open_local()
    play_moves(session := start_game(user, REVERSI, None), "f5")
    assert user.store.database.fetch_one("PRAGMA journal_mode")[0] == "delete"
    assert saved_games.resume_game(UserSession.open_local()).history == session.history


def test_store_opens_when_shm_file_cannot_be_created(data_directory):
    zipfile.ZipFile(RELEASE_1 / "store.zip").extractall(data_directory)
    (data_directory / f"{STORE_FILE_NAME}-shm").mkdir()
    output = run_cli("resume", text="e6")[1]
    assert "Black played e6" in output
    assert "not being saved" not in output
    assert "The game is saved" in output
    assert [len(game["moves"]) for game in json.loads(run_cli("games", "--json")[1])] == [3, 1, 1, 4, 2]


@pytest.mark.parametrize("emptied", [False, True])
def test_orphaned_wal_is_preserved(data_directory, tmp_path, emptied):
    zipfile.ZipFile(RELEASE_1 / "store.zip").extractall(data_directory)
    (data_directory / STORE_FILE_NAME).rename(tmp_path / "away")
    if emptied:
        (data_directory / STORE_FILE_NAME).touch()
    status, _, errors = run_cli("games")
    assert status == 1
    assert "loa.sqlite3-wal may hold games" in errors
    (tmp_path / "away").replace(data_directory / STORE_FILE_NAME)
    assert run_cli("games")[1].count("\n") == 5


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda path: path.write_bytes(b"my notes " * 500), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        (lambda path: execute_sql(path, "PRAGMA user_version = 99"), "newer release"),
        (lambda path: execute_sql(path, "PRAGMA application_id = 7"), "other program"),
    ],
)
def test_unusable_store_is_reported_without_being_modified(schema_v1_database_path, corrupt, cause):
    corrupt(schema_v1_database_path)
    original_bytes = schema_v1_database_path.read_bytes()
    status, output, _ = run_cli("play", text="b1-b3\n")
    assert status == 0
    assert "not being saved" in output
    assert cause in output
    assert "White moved" in output
    status, output, errors = run_cli("games")
    assert status == 1
    assert cause in errors
    assert str(schema_v1_database_path) in errors
    assert errors.count("\n") == 1
    assert schema_v1_database_path.read_bytes() == original_bytes


@pytest.mark.skipif(os.name != "posix", reason="needs Unix permissions")
def test_read_only_directory_falls_back_to_in_memory_store(monkeypatch):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o555)
        monkeypatch.setenv("LOA_HOME", directory)
        uid = os.geteuid()
        os.seteuid(uid or 65534)  # Root may write anywhere.
        try:
            user = UserSession.open_local()
        finally:
            os.seteuid(uid)
        assert "read-only" in user.store_error
        assert not os.listdir(directory)
    assert play_until_game_over(start_game(user, LOA, "easy")).save_error
    assert not daily_attempts.open_daily_attempt(user).stored_game.ranked


def test_saving_resumes_after_full_disk(user):
    session, database = start_game(user, REVERSI, None), user.store.database
    database.execute(f"PRAGMA max_page_count = {database.fetch_one('PRAGMA page_count')[0]}")
    while not session.save_error:
        session = start_game(user, REVERSI, None)
    assert "the disk is full" in session.save_error
    play_moves(session, "f5 f6")
    database.execute("PRAGMA max_page_count = 100000")
    play_moves(session, "e6")
    assert not session.save_error
    assert len(saved_games.resume_game(user).history.moves) == 3


def play_games_in_worker(worker_index):
    """Run one worker process of the concurrency test.

    The worker opens the ranked daily challenge game, plays two new games to the end, and plays moves in game 1, which
    all workers share. `worker_index` determines which legal moves the worker chooses in game 1.

    Return the daily challenge game's ID, an (ID, moves, save error) tuple for each new game, and a (ply, move) tuple
    for each move that the worker saved in game 1.
    """
    user = UserSession.open_local()
    ranked_id = daily_attempts.open_daily_attempt(user).stored_game.id
    private_sessions = [play_until_game_over(start_game(user, REVERSI, None)) for _ in range(2)]
    shared_session, accepted_moves = saved_games.open_game(user, 1), []
    while not shared_session.game.outcome and len(accepted_moves) < 6:
        try:
            ply = len(shared_session.history.moves)
            shared_session.play_move(
                move := shared_session.history.legal_moves()[
                    -1 - worker_index % len(shared_session.history.legal_moves())
                ]
            )
            accepted_moves.append((ply, move))
        except RevisionConflictError:
            continue
    return (
        ranked_id,
        [(session.stored_game.id, session.history.moves, session.save_error) for session in private_sessions],
        accepted_moves,
    )


def test_concurrent_writers_lose_no_moves(user):
    start_game(user, LOA, None)
    with SPAWN.Pool(8) as pool:
        results = pool.map(play_games_in_worker, range(8), chunksize=1)
    assert len({ranked_id for ranked_id, _, _ in results}) == 1
    for game_id, moves, save_error in (game for _, private_games, _ in results for game in private_games):
        assert (saved_games.get_game(user, game_id).game.history.moves, save_error) == (moves, "")
    assert sorted(move for *_, accepted_moves in results for move in accepted_moves) == list(
        enumerate(saved_games.get_game(user, 1).game.history.moves)
    )
    assert user.store.database.fetch_one("PRAGMA integrity_check")[0] == "ok"


def test_finished_game_is_immutable(user):
    session = play_until_game_over(start_game(user, LOA, "easy"))
    with pytest.raises(LoaError, match="finished"):
        user.store.games.save_game(session.stored_game, session.game)


@pytest.mark.parametrize(
    "name", ["", "[b]x", "a\x1b[2J", "a b", "аnn", "x" * 17, "Medium", "guest-4", "ANN", "'; DROP--", "a\n"]
)
def test_invalid_or_taken_name_is_rejected(user, name):
    with pytest.raises(LoaError, match="name"):
        user.store.players.register_player("some key", name)


def test_unknown_setting_keys_are_preserved_after_reopening(user):
    user.update_settings(theme="rose", from_the_future=[1], expert_seconds="soon")
    reopened_user = UserSession.open_local()
    assert (reopened_user.settings.theme, reopened_user.settings.expert_seconds) == ("rose", 2)
    assert reopened_user.store.players.load_settings(reopened_user.player)["from_the_future"] == [1]


def test_guest_is_deleted_on_disconnect(user):
    guest = UserSession(user.store, user.store.players.add_guest())
    user.store.lobby.add_connection(1, guest.player.id)
    session, member_session = daily_attempts.open_daily_attempt(guest), start_game(user, LOA, None)
    assert not session.stored_game.ranked
    session.play_move(get_alphabetically_first_move(session.history))
    user.store.lobby.remove_connection(1)
    assert not user.store.games.find_by_id(session.stored_game.id)
    assert not user.store.players.find_by_key(guest.player.key)
    assert user.store.games.find_by_id(member_session.stored_game.id)


@pytest.mark.parametrize("other_is_guest", [True, False])
def test_guest_game_is_deleted_only_when_no_player_remains(user, other_is_guest):
    store = user.store
    first, other = store.players.add_guest(), store.players.add_guest() if other_is_guest else user.player
    for connection_id, player in enumerate((first, other)):
        store.lobby.add_connection(connection_id, player.id)
    store.lobby.add_challenge(first, None, LOA.key, BLACK)
    stored_game = create_game_from_challenge(store, store.lobby.list_challenges(other)[0].id, other)
    store.lobby.remove_connection(0)
    assert store.games.find_by_id(stored_game.id)
    store.lobby.remove_connection(1)
    assert (store.games.find_by_id(stored_game.id) is None) == other_is_guest


def test_store_raises_if_data_directory_is_a_file(data_directory):
    data_directory.write_text("mine")
    with pytest.raises(StoreError, match="directory can't be made"):
        Store(data_directory)
