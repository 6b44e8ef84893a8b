"""Tests of durability: WAL checkpoints at exit, retries of failed writes, and the messages about unsaved games."""

import json
import os
import shutil
import signal
import sqlite3
import sys
from contextlib import closing, contextmanager
from datetime import timedelta
lazy import resource

import pytest

from loa_tui.game import daily_attempts, messages, saved_games
from loa_tui.presenters import lifecycle
from loa_tui.presenters.saved_games import HomePresenter
from loa_tui.rules import LoaError, Termination, daily
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.user_session import UserSession
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support import program
from tests.support.app_driver import run_app
from tests.support.helpers import (
    CONNECT_IN_ONE,
    build_history,
    lock_store,
    only_unix,
    play_moves,
    read_checkpointed_moves,
    run_cli,
    start_game,
)
from tests.support.polling import wait_until
from tests.support.terminal import Terminal

FRONT_ENDS = pytest.mark.parametrize("flags", [[], ["--plain"]], ids=["app", "plain"])
ONLY_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="fills the disk with prlimit")


@contextmanager
def run_game_in_terminal(*args, wrapper_command=()):
    # On a full disk, some Python versions leave a truncated .pyc file.
    with Terminal([*wrapper_command, *program.LOA_COMMAND, *args], PYTHONDONTWRITEBYTECODE="1") as terminal:
        terminal.wait_for_text("to move")
        yield terminal


def type_move_and_wait_for_output(terminal, flags, text):
    terminal.send_keys(text + ("\r" if flags else ""))
    terminal.wait_for_text(f"moved {text[:2]} to {text[2:]}")


def quit_and_read_exit_output(terminal, flags):
    terminal.send_keys("quit\r" if flags else "q")
    assert terminal.wait_for_exit() == 0
    return terminal.output.rpartition(b"\x1b[?1049l")[2].decode()


def set_disk_full(terminal, is_full=True):
    """Simulate a full disk for the process in `terminal` if `is_full` is true, by limiting its file size to 1 byte.

    If `is_full` is false, remove the limit.
    """
    resource.prlimit(
        terminal.process.pid, resource.RLIMIT_FSIZE, (1 if is_full else resource.RLIM_INFINITY, resource.RLIM_INFINITY)
    )


@contextmanager
def reject_store_writes(user):
    """Make every write to the database of `user` fail immediately, as on a full disk."""
    user.store.database.fetch_all("PRAGMA query_only = ON")
    yield
    user.store.database.fetch_all("PRAGMA query_only = OFF")


def shut_down_capturing_output(user):
    output = []
    return lifecycle.shut_down_session(user, output.append), "\n".join(output)


@FRONT_ENDS
@pytest.mark.parametrize("exit_method", ["quit", "SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT"])
@only_unix
def test_clean_exit_checkpoints_database(data_directory, flags, exit_method):
    with run_game_in_terminal("play", "--two-player", *flags) as terminal:
        type_move_and_wait_for_output(terminal, flags, "b1b3")
        if exit_method == "quit":
            quit_and_read_exit_output(terminal, flags)
        else:
            terminal.process.send_signal(signal.Signals[exit_method])
            assert terminal.wait_for_exit() in (0, 128 + signal.Signals[exit_method])
    assert os.listdir(data_directory) == [STORE_FILE_NAME]
    assert read_checkpointed_moves(data_directory / STORE_FILE_NAME) == ["b1b3"]


@FRONT_ENDS
@pytest.mark.parametrize("shell", ['exec "$@"', 'trap : HUP; "$@"; exit $?'], ids=["hang-up", "no signal"])
def test_closing_the_terminal_checkpoints_database(data_directory, flags, shell):
    with run_game_in_terminal("play", "--two-player", *flags, wrapper_command=["sh", "-c", shell, "sh"]) as terminal:
        type_move_and_wait_for_output(terminal, flags, "b1b3")
        with open(os.devnull) as null_file:
            os.dup2(null_file.fileno(), terminal.fd)
        terminal.process.wait(30)
    assert os.listdir(data_directory) == [STORE_FILE_NAME]
    assert read_checkpointed_moves(data_directory / STORE_FILE_NAME) == ["b1b3"]


def test_signal_interrupts_plain_mode_search(user, data_directory):
    user.update_settings(expert_seconds=30)
    with run_game_in_terminal("play", "--plain", "--level", "expert") as terminal:
        type_move_and_wait_for_output(terminal, ["--plain"], "b1b3")
        terminal.process.terminate()
        assert terminal.wait_for_exit() == 128 + signal.SIGTERM
    assert saved_games.resume_game(user).history == build_history("loa", "b1b3")


def test_exit_checkpoints_database_that_another_process_has_open(data_directory):
    with run_game_in_terminal("play", "--two-player", "--game", "reversi"):
        run_cli("play", "--two-player", text="b1b3")
        assert read_checkpointed_moves(data_directory / STORE_FILE_NAME) == ["", "b1b3"]


def test_main_database_file_holds_all_moves_after_exit(data_directory, tmp_path):
    with run_game_in_terminal("play", "--two-player") as terminal:
        type_move_and_wait_for_output(terminal, [], "b1b3")
        quit_and_read_exit_output(terminal, [])
    (data_directory / STORE_FILE_NAME).rename(tmp_path / "away")
    assert "No saved games yet" in run_cli("games")[1]
    (tmp_path / "away").replace(data_directory / STORE_FILE_NAME)
    assert json.loads(run_cli("games", "--json")[1])[0]["moves"] == ["b1b3"]


@ONLY_LINUX
@FRONT_ENDS
def test_failed_write_is_retried_without_user_input(data_directory, flags):
    with run_game_in_terminal("play", "--two-player", *flags) as terminal:
        set_disk_full(terminal)
        type_move_and_wait_for_output(terminal, flags, "b1b3")
        terminal.wait_for_text("not being saved for now")
        set_disk_full(terminal, is_full=False)
        terminal.wait_for_text("Everything is saved now")
        assert "NOT SAVED" not in terminal.text
        assert json.loads(run_cli("games", "--json")[1])[0]["moves"] == ["b1b3"]


@ONLY_LINUX
@FRONT_ENDS
def test_unsaved_game_is_printed_at_exit(data_directory, flags):
    with run_game_in_terminal("play", "--two-player", *flags) as terminal:
        set_disk_full(terminal)
        type_move_and_wait_for_output(terminal, flags, "b1b3")
        output = quit_and_read_exit_output(terminal, flags)
    assert "Not saved: Lines of Action, two players" in output
    assert "may be full" in output
    assert "is saved" not in output
    record = output.partition("later:")[2].partition("The latest moves")[0]
    assert json.loads(run_cli("convert", "-", "--to", "json", text=record)[1])[0]["moves"] == ["b1b3"]


@FRONT_ENDS
def test_exit_waits_for_database_lock(data_directory, flags):
    with run_game_in_terminal("play", "--two-player", *flags) as terminal:
        with lock_store(data_directory):
            type_move_and_wait_for_output(terminal, flags, "b1b3")
            terminal.wait_for_text("not being saved for now")
            type_move_and_wait_for_output(terminal, flags, "a2c2")
            terminal.send_keys("quit\r" if flags else "q")
            terminal.wait_for_text("Waiting a few seconds")
        assert terminal.wait_for_exit() == 0
        assert b"Not saved" not in terminal.output
    assert read_checkpointed_moves(data_directory / STORE_FILE_NAME) == ["b1b3 a2c2"]


async def test_tui_uses_short_sqlite_busy_timeout(user, data_directory):
    session, statements = start_game(user, LOA, None), []
    connection = user.store.database.connection
    async with run_app(user, session) as app:
        connection.set_trace_callback(statements.append)
        with lock_store(data_directory):
            await app.play_moves("b1b3 a2c2")
            assert "NOT SAVED" in app.text
            assert "locked" in app.message.replace("\n", " ")
        connection.set_trace_callback(None)
        assert statements.count("PRAGMA busy_timeout = 0")
        assert user.store.database.fetch_one("PRAGMA busy_timeout")[0] <= 300
        await app.run_until(lambda: "NOT SAVED" not in app.text)
    assert len(saved_games.get_game(user).game.history.moves) == 2


def test_unsaved_resignation_of_ranked_daily_game_cannot_be_undone(user, set_daily_clock):
    session = daily_attempts.open_daily_attempt(user)
    with reject_store_writes(user):
        play_moves(session, "b1b3")
        session.resign()
        for reopened in (
            daily_attempts.open_daily_attempt(user),
            saved_games.resume_game(user),
            saved_games.open_game(user, session.stored_game.id),
        ):
            assert reopened.game.outcome
        with pytest.raises(LoaError):
            session.undo_move()
    assert shut_down_capturing_output(user)[0]
    [stored_game] = UserSession.open_local().store.games.list_for_player(user.player.id)
    assert stored_game.ranked
    assert stored_game.game.outcome.termination is Termination.RESIGNED
    assert len(stored_game.game.history.moves) == 2
    assert len(user.store.results.get_leaderboard(daily.get_today())) == 1


def test_all_failed_writes_are_retried(user):
    with reject_store_writes(user):
        play_moves(won := start_game(user, LOA, "easy", start=LOA.create_position(CONNECT_IN_ONE)), "d1d3")
        won.undo_move()
        start_game(user, LOA, None).delete_if_unplayed()
        play_moves(latest := start_game(user, REVERSI, None), "f5")
        user.update_settings(theme="rose")
        user.update_settings(warn=True)
        user.mark_item_completed("lesson loa")
        assert saved_games.resume_game(user) is latest
        assert HomePresenter(user).load_view().continued_game.row.position == latest.history.position
        all_saved, output = shut_down_capturing_output(user)
        assert not all_saved
        assert output.count("Not saved") == 5
        assert "Not saved: your settings" in output
    assert shut_down_capturing_output(user) == (True, "Everything is saved now.")
    next_user = UserSession.open_local()
    assert [
        messages.format_game_status(stored_game.game)
        for stored_game in next_user.store.games.list_for_player(next_user.player.id)
    ] == [
        "move 1",
        "move 1",
        "win, 149 points",
    ]
    assert (next_user.settings.theme, next_user.settings.warn) == ("rose", True)
    assert next_user.store.players.get_completed_item_keys(next_user.player) == {"lesson loa"}


def test_redoing_an_unsaved_winning_move_stores_no_duplicate_game(user):
    session = start_game(user, LOA, "easy", start=LOA.create_position(CONNECT_IN_ONE))
    with reject_store_writes(user):
        play_moves(session, "d1d3")
        for _ in range(3):
            session.undo_move()
            session.redo_move()
    user.retry_pending_writes()
    assert user.store.games.list_for_player(user.player.id) == [session.stored_game]
    assert not session.game.assisted


@pytest.mark.parametrize(("concurrent_moves", "expected"), [("c1c3", {"c1c3", "b1b3"}), ("b1b3 a2c2", {"b1b3 a2c2"})])
def test_unsaved_moves_are_kept_after_write_conflict(user, concurrent_moves, expected):
    session = start_game(user, LOA, None)
    with reject_store_writes(user):
        play_moves(session, "b1b3")
    play_moves(saved_games.resume_game(UserSession.open_local()), concurrent_moves)
    user.retry_pending_writes()
    games = user.store.games.list_for_player(user.player.id)
    assert {" ".join(map(str, stored_game.game.history.moves)) for stored_game in games} == expected
    assert len(games) == len(expected)


def test_unsaved_attempt_at_past_daily_game_is_resumed(user):
    past_day = daily.get_today() - timedelta(days=5)
    with reject_store_writes(user):
        play_moves(session := daily_attempts.open_daily_attempt(user, past_day), "b1b3")
        assert daily_attempts.open_daily_attempt(user, past_day) is session
        assert daily_attempts.open_daily_attempt(user, past_day - timedelta(days=1)) is not session


def test_write_conflict_does_not_duplicate_ranked_daily_game(user, set_daily_clock):
    session = daily_attempts.open_daily_attempt(user)
    with reject_store_writes(user):
        play_moves(session, "b1b3")
    play_moves(other := daily_attempts.open_daily_attempt(UserSession.open_local()), "c1c3")
    all_saved, output = shut_down_capturing_output(user)
    assert not all_saved
    assert "dropped" in output
    assert user.store.games.list_for_player(user.player.id) == [other.stored_game] == [session.stored_game]


def test_in_memory_session_is_saved_at_exit(data_directory, monkeypatch):
    monkeypatch.setattr("loa_tui.session.user_session._STARTUP_BUSY_TIMEOUT", 0)
    run_cli("play", "--two-player", text="c1c3")
    with lock_store(data_directory, block_readers=True):
        user = UserSession.open_local(is_interactive=True)
        assert "locked" in user.store_error
        play_moves(start_game(user, LOA, None), "b1b3")
        user.mark_item_completed("lesson loa")
    assert shut_down_capturing_output(user) == (True, "Everything is saved now.")
    assert read_checkpointed_moves(data_directory / STORE_FILE_NAME) == ["c1c3", "b1b3"]
    next_user = UserSession.open_local()
    assert saved_games.resume_game(next_user).is_own_turn
    assert next_user.store.players.get_completed_item_keys(next_user.player) == {"lesson loa"}


@FRONT_ENDS
@pytest.mark.parametrize("deletes_directory", [False, True])
def test_deleted_store_is_detected_while_idle(data_directory, flags, deletes_directory):
    with run_game_in_terminal("play", "--two-player", *flags) as terminal:
        type_move_and_wait_for_output(terminal, flags, "b1b3")
        shutil.rmtree(data_directory) if deletes_directory else (data_directory / STORE_FILE_NAME).unlink()
        terminal.wait_for_text("not being saved")
        output = quit_and_read_exit_output(terminal, flags)
    assert "moved, deleted or replaced" in output
    assert "1. b1-b3" in output
    assert "is saved" not in output
    assert run_cli("games")[:2] == (0, "No saved games yet. Start one with `loa play`.\n")


@pytest.mark.parametrize("has_replacement_store", [False, True])
@only_unix
def test_saving_resumes_when_store_file_is_restored(user, data_directory, tmp_path, has_replacement_store):
    play_moves(session := start_game(user, LOA, None), "b1b3")
    (data_directory / STORE_FILE_NAME).rename(moved_path := tmp_path / "away")
    play_moves(session, "a2c2")
    assert "moved" in session.save_error
    if has_replacement_store:
        assert "The game is saved" in run_cli("play", "--two-player", text="c1c3")[1]
        user.retry_pending_writes()
        assert session.save_error
        assert read_checkpointed_moves(data_directory / STORE_FILE_NAME) == ["c1c3"]
    assert read_checkpointed_moves(moved_path) == ["b1b3"]
    moved_path.replace(data_directory / STORE_FILE_NAME)
    user.retry_pending_writes()
    assert not session.save_error
    assert json.loads(run_cli("games", "--json")[1])[0]["moves"] == ["b1b3", "a2c2"]


@pytest.mark.parametrize("killed", [False, True])
@only_unix
def test_restored_store_file_ignores_wal_of_other_database(data_directory, tmp_path, killed):
    for moves in ("b1b3", "c1c3"):
        run_cli("play", "--two-player", text=moves)
    (data_directory / STORE_FILE_NAME).rename(moved_path := tmp_path / "away")
    with run_game_in_terminal("play", "--two-player", "--plain") as replacement_terminal:
        type_move_and_wait_for_output(replacement_terminal, ["--plain"], "d1d3")
        wait_until(lambda: not (data_directory / f"{STORE_FILE_NAME}-wal").stat().st_size)
        replacement_terminal.process.send_signal(signal.SIGKILL if killed else signal.SIGSTOP)
        moved_path.replace(data_directory / STORE_FILE_NAME)
        user = UserSession.open_local()
        play_moves(session := start_game(user, LOA, None), "e1e3")
        if not killed:
            replacement_terminal.process.send_signal(signal.SIGCONT)
            assert "1. d1-d3" in quit_and_read_exit_output(replacement_terminal, ["--plain"])
        play_moves(session, "a2c2")
        assert not session.save_error
        user.store.close()
    assert read_checkpointed_moves(data_directory / STORE_FILE_NAME) == ["b1b3", "c1c3", "e1e3 a2c2"]


def test_blocked_checkpoint_is_reported_at_exit(user, data_directory):
    user.store.database.set_busy_timeout(0)
    with closing(sqlite3.connect(data_directory / STORE_FILE_NAME, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM games").fetchall()
        play_moves(start_game(user, LOA, None), "b1b3")
        all_saved, output = shut_down_capturing_output(user)
    assert all_saved
    assert f"still in {data_directory / STORE_FILE_NAME}-wal" in output


def test_deleted_game_is_reported_as_unsaved(user):
    play_moves(session := start_game(user, LOA, None), "b1b3")
    saved_games.delete_game(UserSession.open_local(), session.stored_game.id)
    all_saved, output = shut_down_capturing_output(user)
    assert not all_saved
    assert "deleted in another window" in output
    assert "1. b1-b3" in output


def test_game_duplicated_by_write_conflict_is_counted_once(user):
    session = start_game(user, LOA, "easy")
    with reject_store_writes(user):
        session.resign()
    play_moves(other := saved_games.resume_game(UserSession.open_local()), "c1c3")
    other.resign()
    assert shut_down_capturing_output(user) == (True, "Game 1 was changed elsewhere, so yours is saved as game 2.")
    assert [counts.losses for counts in user.store.results.list_result_counts(user.player.id)] == [1]


@only_unix
def test_deleting_wal_file_loses_no_moves(user, data_directory):
    play_moves(session := start_game(user, LOA, None), "b1b3")
    (data_directory / f"{STORE_FILE_NAME}-wal").unlink()
    play_moves(session, "a2c2")
    assert not session.save_error
    assert json.loads(run_cli("games", "--json")[1])[0]["moves"] == ["b1b3", "a2c2"]


async def test_home_screen_resumes_unsaved_game(user):
    async with run_app(user) as app:
        with reject_store_writes(user):
            await app.press_keys("enter", *"b1b3")
            await app.wait_for_text("White moved")
            await app.press_keys("escape")
            assert "not being saved" in app.message
            assert "Lines of Action, move 2" in app.text
            await app.press_keys("enter")
            assert len(app.history.moves) == 2
            await app.press_keys("escape")
        await app.run_until(lambda: "not being saved" not in app.message)
    assert len(user.store.games.list_for_player(user.player.id)) == 1
