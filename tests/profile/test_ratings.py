import json
import subprocess
import sys
from dataclasses import replace

import pytest

from loa_tui.engine import move_selection as engine_levels
from loa_tui.engine import random_openings
from loa_tui.game import daily_attempts, new_games, saved_games
from loa_tui.game.setup import GameSetup
from loa_tui.presenters import lifecycle
from loa_tui.profile import progression, statistics
from loa_tui.rules import WHITE, LoaError, levels, rating
from loa_tui.rules.levels import AUTO
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.user_session import UserSession
from loa_tui.storage import RevisionConflictError
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import (
    CONNECT_IN_ONE,
    execute_sql,
    lock_store,
    play_moves,
    play_until_game_over,
    play_until_win,
    run_cli,
    start_game,
)


def count_rated_games(user):
    return user.get_rating(LOA).games


def resign_after_first_move(session):
    play_moves(session, "b1b3")
    session.resign()
    return session


def test_first_win_increases_automatic_engine_level(user):
    assert (user.settings.opponent_level, user.resolve_opponent_level(LOA)) == (AUTO, "1")
    session = play_until_win(start_game(user, LOA, AUTO))
    before, after, _ = progression.find_rating_change(session)
    assert (session.game.level, session.game.names[1], before) == ("1", "Level 1", levels.get_level_ratings(LOA)["1"])
    assert progression.format_rating_change(session) == f"First rating: {round(after)}. Level 1 has {round(before)}."
    assert progression.suggest_next_game(session).level == user.resolve_opponent_level(LOA) in ("3", "4", "5")
    assert (user.resolve_opponent_level(REVERSI), user.get_rating(REVERSI).games) == ("1", 0)


def test_rating_changes_by_small_amount_once_not_provisional(user):
    for _ in range(11):
        session = resign_after_first_move(start_game(user, LOA, "1"))
    before, after, _ = progression.find_rating_change(session)
    assert (
        progression.format_rating_change(session) == f"Your rating: {round(after)} ({round(after) - round(before):+})."
    )
    assert not user.get_rating(LOA).is_provisional
    assert -60 < after - before < 0


def test_rating_is_clamped_at_minimum(user, monkeypatch):
    monkeypatch.setattr(rating, "MIN_RATING", levels.get_level_ratings(REVERSI)["1"] - 50)
    for _ in range(12):
        start_game(user, REVERSI, "1").resign()
    assert user.get_rating(REVERSI).value == rating.MIN_RATING


def test_undo_or_deletion_does_not_change_rating(user):
    session = play_until_win(start_game(user, LOA, "1"))
    expected_rating, game_id = user.get_rating(LOA), session.stored_game.id
    session.undo_move()
    assert not session.stored_game.is_rated
    session.redo_move()
    assert session.stored_game.id == game_id
    assert progression.find_rating_change(session)
    session.undo_move()
    session.resign()
    assert progression.format_rating_change(session) == "Unrated: you had help."
    saved_games.delete_game(user, game_id)
    assert user.get_rating(LOA) == expected_rating
    assert expected_rating.games == 1
    assert statistics.get_player_stats(user).variants[0].beaten_levels == ["1"]


def test_concurrent_sessions_rate_game_once(user):
    session = start_game(user, LOA, "1")
    play_moves(session, "b1b3")
    other = saved_games.resume_game(UserSession.open_local())
    session.resign()
    with pytest.raises(RevisionConflictError):
        other.resign()
    assert count_rated_games(user) == 1


def test_game_resaved_after_deletion_is_rated_once(user):
    session = start_game(user, LOA, "1")
    play_moves(session, "b1b3")
    other = saved_games.resume_game(UserSession.open_local())
    session.resign()
    saved_games.delete_game(user, session.stored_game.id)
    other.resign()
    assert other.stored_game.id != session.stored_game.id
    assert not other.stored_game.is_rated
    assert count_rated_games(user) == 1


KILL_SCRIPT = """
import os
from loa_tui.game import saved_games
from loa_tui.session.user_session import UserSession
from loa_tui.storage.results import RatingRepository
rate_game = RatingRepository.rate_game
def rate_then_kill(self, stored_game):
    rate_game(self, stored_game)
    os.kill(os.getpid(), 9)
session = saved_games.resume_game(UserSession.open_local())
{patch}
session.resign()
os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize(
    ("patch", "is_committed"), [("RatingRepository.rate_game = rate_then_kill", False), ("", True)]
)
def test_rating_is_committed_atomically_with_result(user, patch, is_committed):
    play_moves(start_game(user, LOA, "1"), "b1b3")
    assert abs(subprocess.run([sys.executable, "-c", KILL_SCRIPT.format(patch=patch)]).returncode) == 9
    assert (bool(saved_games.get_game(user).game.outcome), count_rated_games(user)) == (is_committed, is_committed)
    if not is_committed:
        saved_games.resume_game(user).resign()
    assert count_rated_games(user) == 1


def test_unsaved_result_is_rated_on_retry(user, data_directory):
    session = start_game(user, LOA, "1")
    user.retry_queue.enable_interactive_mode()
    with lock_store(data_directory):
        resign_after_first_move(session)
        assert session.has_pending_write
        assert not progression.format_rating_change(session)
        session.undo_move()
    user.retry_pending_writes()
    assert count_rated_games(user) == 1
    assert not session.stored_game.is_rated


def test_in_memory_games_are_rated_at_exit(user, data_directory):
    resign_after_first_move(start_game(user, LOA, "1"))
    user.store.close()
    with lock_store(data_directory, block_readers=True):
        in_memory_user = UserSession.open_local(is_interactive=True)
    assert in_memory_user.store_error
    resign_after_first_move(start_game(in_memory_user, LOA, "1"))
    assert lifecycle.shut_down_session(in_memory_user, print)
    assert count_rated_games(UserSession.open_local()) == 2


def test_each_unrated_game_reports_why_it_is_unrated(user):
    assisted_session = start_game(user, LOA, "1")
    assisted_session.record_hint_use()
    ranked = resign_after_first_move(daily_attempts.open_daily_attempt(user))
    guest = UserSession(user.store, user.store.players.add_guest())
    reasons = {
        "you had help": assisted_session,
        "a practice Daily": daily_attempts.open_daily_attempt(user),
        "a game between people": start_game(user, LOA, None),
        "from a position of your own": start_game(user, LOA, "1", start=LOA.create_position(CONNECT_IN_ONE)),
        "a casual game": start_game(guest, LOA, "1"),
    }
    for reason, session in reasons.items():
        session.resign()
        assert (session.stored_game.unrated_reason, progression.find_rating_change(session)) == (reason, None)
    assert ranked.stored_game.is_rated
    assert count_rated_games(user) == 1
    assert not count_rated_games(guest)


def test_stronger_engine_level_is_suggested_after_guest_win(user):
    guest = UserSession(user.store, user.store.players.add_guest())
    assert progression.suggest_next_game(play_until_win(start_game(guest, LOA, "1"))).level == "2"


def test_game_is_unrated_if_engine_search_times_out(user, monkeypatch):
    play_moves(session := start_game(user, LOA, "14"), "b1b3")
    assert session.stored_game.is_rated
    monkeypatch.setattr(engine_levels, "MAX_SEARCH_SECONDS", 0)
    play_moves(session := start_game(user, LOA, "20"), "b1b3")
    saved_games.resume_game(user).resign()
    assert "stop short" in progression.format_rating_change(saved_games.open_game(user, session.stored_game.id))
    assert not count_rated_games(user)


@pytest.mark.parametrize("assignment", ["after = 'x'", "deviation = 0", "points = 7", "at = x'00'", "volatility = -1"])
def test_corrupt_rating_is_skipped(user, data_directory, assignment):
    for _ in range(2):
        resign_after_first_move(start_game(user, LOA, "1"))
    execute_sql(data_directory / STORE_FILE_NAME, f"UPDATE ratings SET {assignment} WHERE id = 2")
    resign_after_first_move(start_game(user, LOA, "1"))
    assert count_rated_games(user) == 2


@pytest.mark.parametrize("variant", [LOA, REVERSI], ids=lambda variant: variant.key)
def test_random_opening_moves_do_not_count_as_player_moves(user, variant):
    setup = GameSetup(variant, "1", random_opening=True)
    sessions = [new_games.start_game(user, setup) for _ in range(3)]
    session = sessions[0]
    assert len({started.history.position for started in sessions}) > 1
    assert random_openings.is_opening_balanced(session.history, 200)
    with pytest.raises(LoaError, match="no move of yours"):
        session.undo_move()
    sessions[1].delete_if_unplayed()
    assert len(saved_games.list_recent_games(user, 9)) == 2
    assert play_until_game_over(saved_games.open_game(user, session.stored_game.id)).stored_game.is_rated
    assert GameSetup.from_game(session.game) == setup
    assert new_games.start_rematch(user, session.game).game.given_ply_count
    with pytest.raises(LoaError, match="usual start"):
        new_games.start_game(user, replace(setup, variant=LOA, side=WHITE), LOA.create_position(CONNECT_IN_ONE))


def test_selected_engine_level_is_persisted(user):
    for level in ("7", AUTO, "hard", AUTO):
        user.set_opponent_level(level)
        assert user.settings.opponent_level == UserSession.open_local().settings.opponent_level == level


def test_cli_reports_ratings(user):
    assert json.loads(run_cli("stats", "--json")[1])["ratings"] == {}
    status, output, _ = run_cli("play", "--level", "auto", text="b1b3\nresign\nstats\nnext\nnew 7 2+1 random-opening\n")
    assert status == 0
    assert "First rating:" in output
    assert "Type next to play level 1 again." in output
    assert "Lines of Action, Level 7, 2+1." in output
    assert "A random opening" in output
    assert "Black has 2:00." in output
    stats, games = json.loads(run_cli("stats", "--json")[1]), json.loads(run_cli("games", "--json")[1])
    current_rating = user.get_rating(LOA)
    assert stats["ratings"] == {
        "loa": {"rating": round(current_rating.value), "deviation": round(current_rating.deviation), "games": 1}
    }
    assert [(game["level"], game["clock"], game["rated"]) for game in games] == [
        ("7", "2+1", True),
        ("1", None, True),
    ]
    assert "Won 0, drew 0, lost 1." in run_cli("stats")[1]
    level_rows = json.loads(run_cli("levels", "--game", "reversi", "--json")[1])
    assert level_rows == [
        {"level": level, "rating": value} for level, value in levels.get_level_ratings(REVERSI).items()
    ]


@pytest.mark.parametrize("args", ["--level 0", "--level 21", "--clock 3d", "--clock 0+0", "--clock fast"])
def test_invalid_play_flag_is_named_in_error(args):
    status, output, errors = run_cli("play", *args.split())
    assert status
    assert not output
    assert errors.count("\n") == 1
    assert args.split()[0] in errors
