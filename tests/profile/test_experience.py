import sqlite3
from contextlib import closing

import pytest

from loa_tui.game import daily_attempts
from loa_tui.presenters import experience, lifecycle
from loa_tui.presenters.saved_games import HomePresenter
from loa_tui.profile import progression
from loa_tui.rules import VARIANTS, levels, placement
from loa_tui.rules.levels import AUTO
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.user_session import UserSession
from loa_tui.storage import schema
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import execute_sql, lock_store, play_moves, play_until_win, run_cli, start_game


def lose_game(session):
    session.resign()
    return session


@pytest.mark.parametrize(("value", "expected_level"), [("new", "1"), ("casual", "4"), ("club", "10"), ("strong", "15")])
def test_experience_selects_first_level_in_every_variant(user, value, expected_level):
    experience.answer_question(user, value)
    assert {UserSession.open_local().resolve_opponent_level(variant) for variant in VARIANTS.values()} == {
        expected_level
    }


def test_every_experience_has_a_label():
    assert tuple(experience.LABELS) == placement.EXPERIENCES


@pytest.mark.parametrize(("value", "expected_level"), [(None, "9"), ("club", "10")])
def test_first_loss_to_level_12_keeps_club_level(user, value, expected_level):
    user.update_settings(experience=value)
    session = lose_game(start_game(user, REVERSI, "12"))
    assert user.get_rating(REVERSI).value > 1400
    assert progression.suggest_next_game(session).level == expected_level


@pytest.mark.parametrize("value", [None, "new"])
@pytest.mark.parametrize("win_count", [0, 1])
def test_first_daily_loss_costs_newcomer_little(user, value, win_count):
    user.update_settings(experience=value)
    for _ in range(win_count):
        play_until_win(start_game(user, LOA, AUTO))
    assert "Medium is as strong as level 7." in HomePresenter(user).load_view().daily_row.description
    before, after, _ = progression.find_rating_change(lose_game(daily_attempts.open_daily_attempt(user)))
    assert 0 <= before - after <= 20


def test_experience_does_not_change_existing_rating(user):
    lose_game(start_game(user, LOA, AUTO))
    expected_rating = user.get_rating(LOA)
    user.update_settings(experience="strong")
    assert (user.get_rating(LOA), user.resolve_opponent_level(REVERSI)) == (expected_rating, "15")
    play_until_win(start_game(user, LOA, AUTO))
    assert int(user.resolve_opponent_level(LOA)) <= 3


def test_migration_keeps_provisional_rating_and_its_prior(user, data_directory):
    user.update_settings(experience="new")
    play_until_win(start_game(user, LOA, AUTO))
    expected_rating = user.get_rating(LOA)
    user.close()
    statement = "ALTER TABLE ratings ADD COLUMN experience TEXT"
    [statements] = [statements for statements in schema.MIGRATIONS if statement in statements]
    with closing(sqlite3.connect(data_directory / STORE_FILE_NAME)) as connection, connection:
        for sql in ("UPDATE players SET settings = '{}'", "ALTER TABLE ratings DROP COLUMN experience", *statements):
            connection.execute(sql)
    migrated_user = UserSession.open_local()
    assert migrated_user.get_rating(LOA) == expected_rating
    play_until_win(start_game(migrated_user, LOA, AUTO))
    assert migrated_user.resolve_opponent_level(LOA) == "6"


@pytest.mark.parametrize("stored_value", ['"wizard"', "[1]", "7"])
def test_invalid_stored_experience_is_ignored(user, data_directory, stored_value):
    execute_sql(
        data_directory / STORE_FILE_NAME, f"""UPDATE players SET settings = '{{"experience": {stored_value}}}'"""
    )
    assert UserSession.open_local().get_rating(LOA).value == levels.get_level_ratings(LOA)["1"]


def test_question_ends_with_first_move(user):
    session = start_game(user, LOA, AUTO)
    assert experience.should_ask_experience(user)
    play_moves(session, "b1b3")
    start_game(user, LOA, AUTO)
    assert not experience.should_ask_experience(user)


def test_plain_mode_sets_experience(user):
    _, output, _ = run_cli("play", text="settings\nset experience pro\nset experience club\nnew auto\nstats\n")
    assert "experience: not set. It can be new, casual, club or strong." in output
    assert "xperience can be new, casual, club or strong" in output
    assert "Lines of Action, Level 10." in output
    assert "You start at level 10." in output


def test_plain_mode_asks_until_answered(user):
    question = "Played before? Type set experience new, casual, club or strong."
    assert run_cli("play", text="set experience casual\n")[1].count(question) == 1
    assert question not in run_cli("play")[1]


def test_daily_states_strength_before_first_move(user):
    assert "Medium is as strong as level 7." in run_cli("daily")[1]


def test_in_memory_experience_is_saved_before_games(user, data_directory):
    user.store.close()
    with lock_store(data_directory, block_readers=True):
        in_memory_user = UserSession.open_local(is_interactive=True)
    in_memory_user.update_settings(experience="strong")
    lose_game(start_game(in_memory_user, LOA, AUTO))
    assert lifecycle.shut_down_session(in_memory_user, print)
    assert UserSession.open_local().resolve_opponent_level(LOA) == "13"
