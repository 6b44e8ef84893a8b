"""Tests that a corrupt row affects no other row and causes no traceback. SQLite does not enforce column types."""

import io
import sqlite3
from argparse import Namespace
from contextlib import suppress

import pytest

from loa_tui import plain
from loa_tui.cli import output_commands
from loa_tui.game import daily_attempts, saved_games
from loa_tui.game.permissions import GameAction
from loa_tui.presenters import profile
from loa_tui.rules import LoaError, daily
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.user_session import UserSession
from loa_tui.storage import CorruptGameError
from tests.support.app_driver import run_app
from tests.support.helpers import play_moves, run_cli, start_game

NOT_UTF8 = "CAST(x'62ff3162' AS TEXT)"
INVALID_VALUES = (
    NOT_UTF8,
    "x'00ff'",
    "'genius'",
    "''",
    "'[]'",
    "'2026-03-14'",
    "-7",
    "1.5",
    "9223372036854775807",
    "NULL",
)


def corrupt_game_row(user, game_id, assignment):
    user.store.database.execute(f"UPDATE games SET {assignment} WHERE id = ?", [game_id])


@pytest.fixture
def saved_reversi_and_loa_game_ids(user):
    play_moves(valid_session := start_game(user, REVERSI, None), "f5")
    play_moves(corrupt_session := start_game(user, LOA, "easy"), "b1b3")
    return valid_session.stored_game.id, corrupt_session.stored_game.id


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        (f"moves = {NOT_UTF8}", "is not a move"),
        ("moves = 'b1b9'", "is not a move"),
        ("white_level = 'genius'", "its white level is 'genius'"),
        ("seed = 'x'", "its seed is 'x'"),
        ("revision = 'x'", "its revision is 'x'"),
        ("game = char(27) || '[2J'", "its game is '[2J'"),
    ],
)
def test_corrupt_game_is_skipped_with_error(user, saved_reversi_and_loa_game_ids, assignment, cause):
    valid_id, corrupt_id = saved_reversi_and_loa_game_ids
    corrupt_game_row(user, corrupt_id, assignment)
    status, output, errors = run_cli("games")
    assert (status, output.count("\n"), errors.count("\n")) == (1, 1, 1)
    assert f"saved game {corrupt_id} is damaged" in errors
    assert cause in errors
    assert saved_games.resume_game(user).stored_game.id == valid_id


def test_invalid_utf8_in_name_is_replaced(user, saved_reversi_and_loa_game_ids):
    corrupt_game_row(user, saved_reversi_and_loa_game_ids[1], f"black_name = {NOT_UTF8}")
    assert saved_games.resume_game(user).game.names[0] == "b\ufffd1b"


def run_all_commands_that_read_store(monkeypatch, member):
    monkeypatch.setattr("sys.stdin", io.StringIO("hint\nc1c3\ngames\nscores\nresume 1\ndaily\nundo\nresign\n"))
    user = UserSession.open_local()
    results, player_id = user.store.results, user.player.id
    assert not user.store_error
    output_commands.print_saved_games(Namespace(json=False))
    output_commands.print_saved_games(Namespace(json=True))
    output_commands.print_daily_leaderboard(Namespace(date=daily.get_today(), json=True))
    assert all(isinstance(score, int) for _, score in results.list_daily_scores(player_id, 9))
    assert all(isinstance(counts.best, int | None) for counts in results.list_result_counts(player_id))
    assert results.compute_daily_streak_length(player_id) >= 0
    assert profile.format_leaderboard(user, daily.get_today())
    for live_game in user.store.lobby.list_own_and_spectatable_games(member.player):
        assert isinstance(live_game.black_name, str)
        assert isinstance(live_game.white_name, str)
        with suppress(LoaError):
            saved_games.open_game(member, live_game.id).permissions.is_allowed(GameAction.CLAIM)
    assert all(isinstance(connected_player.name, str) for connected_player in user.store.lobby.list_connected_players())
    assert plain.run_repl(user, None) == 0
    user.store.close()


@pytest.mark.parametrize("value", INVALID_VALUES)
def test_invalid_column_value_causes_no_crash(
    user, live_game_sessions, set_daily_clock, monkeypatch, capsysbinary, value
):
    monkeypatch.setattr("loa_tui.learning.coach.HINT_SECONDS", 0)
    daily_attempts.open_daily_attempt(user).resign()
    play_moves(start_game(user, LOA, "easy"), "b1b3")
    database, valid_copy = user.store.database, sqlite3.connect(":memory:")
    database.connection.backup(valid_copy)
    for table_name in ("games", "players"):
        for column in [row["name"] for row in database.fetch_all(f"PRAGMA table_info({table_name})")][1:]:
            valid_copy.backup(database.connection)
            # Where the schema forbids the value, the row stays as it is.
            database.execute(f"UPDATE OR IGNORE {table_name} SET {column} = {value}")
            run_all_commands_that_read_store(monkeypatch, live_game_sessions[1].user)


def test_game_with_row_corrupted_during_play_is_saved_again(user):
    session = start_game(user, LOA, None)
    corrupt_game_row(user, session.stored_game.id, "revision = 'x'")
    play_moves(session, "b1b3")
    assert not session.save_error
    assert saved_games.resume_game(user).history == session.history


def test_only_owner_can_delete_corrupt_game(user, saved_reversi_and_loa_game_ids):
    valid_id, corrupt_id = saved_reversi_and_loa_game_ids
    corrupt_game_row(user, corrupt_id, "seed = 'x'")
    with pytest.raises(LoaError, match="no saved game"):
        user.store.games.delete_game(corrupt_id, user.player.id + 1)
    assert isinstance(user.store.games.list_for_player(user.player.id)[0], CorruptGameError)
    output = run_cli("resume", text=f"delete {valid_id}\ndelete {corrupt_id}")[1]
    assert "the game that you are in" in output
    assert f"Game {corrupt_id} is deleted" in output
    assert [stored_game.id for stored_game in user.store.games.list_for_player(user.player.id)] == [valid_id]


async def test_app_can_delete_ranked_daily_game_that_is_corrupt(user, set_daily_clock):
    corrupt_game_row(user, daily_attempts.open_daily_attempt(user).stored_game.id, "moves = 'zz'")
    with pytest.raises(LoaError, match="damaged"):
        daily_attempts.open_daily_attempt(user)
    async with run_app(user) as app:
        assert "damaged: see Saved games" in app.text
        assert "not being saved" not in app.message
        await app.select_item("Saved games")
        await app.press_keys("enter")
        assert "Saved game 1 is damaged" in app.message
        await app.press_keys("x", "y")
        await app.wait_for_text("Start your first game")
