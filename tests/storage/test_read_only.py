"""Tests that read-only commands write nothing, and that only a server migrates or checkpoints its database."""

import json
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing, contextmanager

import pytest

from loa_tui.game import saved_games
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.server.main import acquire_server_lock
from loa_tui.session.user_session import UserSession
from loa_tui.storage import AccessMode, Store, schema
from loa_tui.storage.files import STORE_FILE_NAME
from loa_tui.tui import warmup
from tests.support import program
from tests.support.helpers import (
    RELEASE_1,
    RELEASE_2,
    SHORTEST_GAME,
    execute_sql,
    only_unix,
    play_moves,
    read_checkpointed_moves,
    run_cli,
    start_game,
)

READ_ONLY_COMMANDS = [
    "games",
    "scores",
    "stats",
    "club status",
    "club who",
    "club members",
    "club games",
    "club standings",
]
# Bind-mounts the directory $0 read-only in a private mount namespace, and runs the remaining arguments.
READ_ONLY_MOUNT_COMMAND = [
    "unshare",
    "-rm",
    "sh",
    "-c",
    'mount --bind "$0" "$0" && mount -o remount,ro,bind "$0" && exec "$@"',
]


def read_directory_contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def club_directory(data_directory):
    zipfile.ZipFile(RELEASE_2 / "club.zip").extractall(data_directory)
    return data_directory


@contextmanager
def hold_server_lock(data_directory):
    with acquire_server_lock(data_directory):
        yield


@pytest.mark.parametrize("upgraded", [False, True])
def test_read_only_commands_change_no_file(club_directory, tmp_path, upgraded):
    (record := tmp_path / "game.txt").write_text(SHORTEST_GAME)
    if upgraded:
        Store(club_directory).close()
    original_contents = read_directory_contents(club_directory)
    for arguments in (
        *READ_ONLY_COMMANDS,
        "export 1",
        "analyse 1",
        f"analyse {record}",
        f"backup {tmp_path / 'backup.zip'}",
    ):
        status, _, errors = run_cli(*arguments.split())
        assert (status, errors) == (0, ""), arguments
        assert read_directory_contents(club_directory) == original_contents, arguments


def test_read_only_commands_create_no_store(data_directory):
    assert run_cli("games")[0] == 0
    assert run_cli("analyse", "-", text=SHORTEST_GAME)[0] == 0
    assert not data_directory.exists()


def test_analyse_command_marks_unfinished_game_as_assisted(user):
    play_moves(start_game(user, LOA, "easy"), "b1b3")
    assert run_cli("analyse")[0] == 0
    assert saved_games.get_game(user).game.assisted


def test_migration_is_blocked_while_server_runs(club_directory, monkeypatch):
    # An extra migration makes the test independent of the current schema version.
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, ("CREATE TABLE later (thing)",)])
    with hold_server_lock(club_directory):
        reader = Store(club_directory, access=AccessMode.READ)
        assert len(reader.members.list_all()) == 5
        assert reader.database.fetch_all("SELECT * FROM later") == []
        assert "a server of an older release" in UserSession.open_local().store_error
        assert execute_sql(club_directory / STORE_FILE_NAME, "PRAGMA user_version") == [(5,)]
        Store(club_directory, access=AccessMode.SERVE).close()
    assert execute_sql(club_directory / STORE_FILE_NAME, "PRAGMA user_version") == [(len(schema.MIGRATIONS),)]


def test_admin_commands_cannot_write_while_older_server_runs(club_directory):
    with hold_server_lock(club_directory):
        assert run_cli("club", "status")[1] == (
            "The server is running. 5 members, 0 connected, 4 open games between people.\n"
            "`loa club members` has 1 key to look over.\n"
        )
        assert "restart it with this release first" in run_cli("club", "pause")[2]
    assert execute_sql(club_directory / STORE_FILE_NAME, "PRAGMA user_version") == [(5,)]


def test_only_server_checkpoints_wal_while_it_runs(data_directory):
    server = Store(data_directory, access=AccessMode.SERVE)
    server.database.checkpoint_wal()
    with hold_server_lock(data_directory):
        user = UserSession.open_local()
        assert user.store.database.fetch_one("PRAGMA wal_autocheckpoint")[0] == 0
        play_moves(start_game(user, LOA, None), "b1b3")
        user.retry_pending_writes()
        user.close()
        assert read_checkpointed_moves(data_directory / STORE_FILE_NAME) == []
        assert server.database.fetch_one("PRAGMA wal_autocheckpoint")[0] > 0
        assert server.database.checkpoint_wal()
        assert read_checkpointed_moves(data_directory / STORE_FILE_NAME) == ["b1b3"]
    server.close()


def test_closing_store_runs_one_full_wal_checkpoint(data_directory):
    store, statements = Store(data_directory), []
    store.database.connection.set_trace_callback(statements.append)
    store.close()
    assert statements == ["PRAGMA wal_checkpoint(FULL)"]


def test_warmup_opens_no_sqlite_connection_on_macos(monkeypatch):
    opened = []
    monkeypatch.setattr(sqlite3, "connect", lambda *arguments, **options: opened.append(arguments))
    monkeypatch.setattr(sys, "platform", "darwin")
    warmup.run_warmup_game()
    assert not opened


def test_each_game_is_listed_once_despite_concurrent_move(user):
    with user.store.database.begin_transaction():
        oldest = start_game(user, REVERSI, None)
        for _ in range(1199):
            user.store.games.add_game(oldest.game)
    with subprocess.Popen([*program.LOA_COMMAND, "games", "--json"], stdout=subprocess.PIPE) as listing:
        # The listing has started, and blocks until its pipe is read.
        first_bytes = listing.stdout.read(100)
        play_moves(oldest, "f5")
        games = json.loads(first_bytes + listing.stdout.read())
    assert sorted(game["id"] for game in games) == list(range(1, 1201))


@pytest.fixture
def run_cli_on_read_only_filesystem(data_directory):
    data_directory.mkdir()
    if (
        not shutil.which("unshare")
        or subprocess.run([*READ_ONLY_MOUNT_COMMAND, data_directory, "true"], capture_output=True).returncode
    ):
        pytest.skip("needs to mount a directory read-only, in a namespace of its own")

    def run_cli_with_read_only_mount(*arguments):
        result = subprocess.run(
            [*READ_ONLY_MOUNT_COMMAND, data_directory, *program.LOA_COMMAND, *arguments],
            capture_output=True,
            text=True,
            input="",
        )
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run_cli_with_read_only_mount


@pytest.mark.parametrize(
    ("archive", "game_count"), [(RELEASE_1 / "store.zip", 5), (RELEASE_2 / "home.zip", 4)], ids=["wal", "one"]
)
def test_commands_work_on_read_only_filesystem(
    data_directory, run_cli_on_read_only_filesystem, tmp_path, archive, game_count
):
    zipfile.ZipFile(archive).extractall(data_directory)
    assert len(json.loads(run_cli_on_read_only_filesystem("games", "--json"))) == game_count
    assert "[Variant" in run_cli_on_read_only_filesystem("export", "1")
    run_cli_on_read_only_filesystem("backup", tmp_path / "backup.zip")
    assert run_cli("restore", tmp_path / "backup.zip", LOA_HOME=str(tmp_path / "elsewhere"))[0] == 0
    assert len(json.loads(run_cli("games", "--json", LOA_HOME=str(tmp_path / "elsewhere"))[1])) == game_count
    output = run_cli_on_read_only_filesystem("play")
    assert "read-only" in output
    assert "full" not in output


@only_unix
def test_read_only_store_still_works_after_file_is_moved(data_directory):
    with closing(Store(data_directory)) as store:
        player = store.players.register_player("key", "ann")
    with closing(Store(data_directory, access=AccessMode.READ)) as reader:
        (data_directory / STORE_FILE_NAME).rename(data_directory / "elsewhere")
        assert reader.players.find_by_key("key") == player
