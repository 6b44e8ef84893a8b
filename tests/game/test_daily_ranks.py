"""Tests of the daily challenge game's resignation scores, ranking of duplicate attempts and restrictions on engine
assistance.
"""

from datetime import date

import pytest

from loa_tui import records
from loa_tui.game import daily_attempts, messages, saved_games
from loa_tui.game.permissions import GameAction
from loa_tui.presenters import profile
from loa_tui.profile import statistics
from loa_tui.rules import VARIANTS
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.app_driver import run_app
from tests.support.helpers import (
    execute_sql,
    get_alphabetically_first_move,
    play_moves,
    play_until_game_over,
    start_game,
)

DAY = date(2026, 3, 14)
FORMATS_WITH_SCORE = ["pgn", "sgf", "text", "json", "csv"]
pytestmark = pytest.mark.usefixtures("set_daily_clock")


def resign_daily(user, moves="b1b3"):
    session = daily_attempts.open_daily_attempt(user)
    play_moves(session, moves)
    session.resign()
    return session


@pytest.fixture
def resignation_with_legacy_score(user, data_directory):
    """Return the session of a resigned daily challenge game whose stored score is 12 instead of 0.

    Release 1.2 stored nonzero scores for resigned games.
    """
    game_id = resign_daily(user).stored_game.id
    execute_sql(data_directory / STORE_FILE_NAME, "UPDATE games SET score = 12")
    return saved_games.open_game(user, game_id)


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_resignation_scores_zero(user, variant):
    session = start_game(user, variant, "easy")
    play_moves(session, str(get_alphabetically_first_move(session.history)))
    session.resign()
    assert (session.game.score.points, messages.format_score_breakdown(session.game)) == (0, "0 for a resignation.")
    assert [counts.best for counts in statistics.list_result_counts(user)] == [0]


def test_resigned_daily_game_ranks_below_loss_on_the_board(user, connect_member):
    assert "\nScore 0\n" in messages.format_daily_share_text(resign_daily(user))
    assert (
        play_until_game_over(daily_attempts.open_daily_attempt(connect_member("bob"))).game.outcome.get_result_for(0)
        == "loss"
    )
    assert [(row.rank, row.name) for row in statistics.get_daily_leaderboard(user, DAY)] == [(1, "bob"), (2, "ann")]


def test_resignation_from_older_release_keeps_its_score(user, resignation_with_legacy_score):
    assert resignation_with_legacy_score.game.score.points == statistics.get_daily_leaderboard(user, DAY)[0].score == 12


def test_resignation_after_undo_scores_zero(resignation_with_legacy_score):
    resignation_with_legacy_score.undo_move()
    play_moves(resignation_with_legacy_score, str(get_alphabetically_first_move(resignation_with_legacy_score.history)))
    resignation_with_legacy_score.resign()
    assert resignation_with_legacy_score.game.score.points == 0


@pytest.mark.parametrize("record_format", FORMATS_WITH_SCORE)
def test_resignation_score_round_trips_through_record(resignation_with_legacy_score, connect_member, record_format):
    for session, expected_points in ((resignation_with_legacy_score, 12), (resign_daily(connect_member("bob")), 0)):
        [game] = records.read(records.write_tree(saved_games.build_game_tree(session.stored_game), record_format))
        assert game.score.points == expected_points


def test_inflated_score_in_imported_record_is_ignored(resignation_with_legacy_score):
    [game] = records.read(
        records.WRITERS["text"](resignation_with_legacy_score.game).replace("Score: 12", "Score: 140")
    )
    assert game.score.points == 0


def test_only_first_identical_attempt_to_finish_is_ranked(user, connect_member):
    started_first = daily_attempts.open_daily_attempt(user)
    play_until_game_over(daily_attempts.open_daily_attempt(connect_member("bob")))
    play_until_game_over(started_first)
    resign_daily(connect_member("cy"))
    assert [(row.rank, row.name) for row in statistics.get_daily_leaderboard(user, DAY)] == [(1, "bob"), (2, "cy")]
    assert "same moves as an earlier one" in profile.format_leaderboard(user, DAY)[-1]
    assert statistics.get_daily_scores(user, 1) == {DAY: started_first.game.score.points}


@pytest.mark.parametrize("action", [GameAction.HINT, GameAction.COACH])
def test_practice_of_todays_daily_game_allows_assistance_only_locally(user, action):
    resign_daily(user)
    practice = daily_attempts.open_daily_attempt(user)
    assert practice.permissions.is_allowed(action)
    user.backend.is_remote = True
    assert not practice.permissions.is_allowed(action)


def test_other_users_unfinished_daily_game_blocks_hints_in_practice(user, connect_member, set_daily_clock):
    open_attempt = daily_attempts.open_daily_attempt(connect_member("bob"))
    set_daily_clock("2026-03-15T12:00")
    user.backend.is_remote = True
    practice = daily_attempts.open_daily_attempt(user, DAY)
    assert not practice.permissions.is_allowed(GameAction.HINT)
    open_attempt.resign()
    assert practice.permissions.is_allowed(GameAction.HINT)


async def test_home_screen_lists_yesterdays_unfinished_daily_game(user, set_daily_clock):
    play_moves(daily_attempts.open_daily_attempt(user), "b1b3")
    set_daily_clock("2026-03-15T00:01")
    play_moves(start_game(user, VARIANTS["reversi"], "easy"), "f5")
    async with run_app(user) as app:
        await app.wait_for_text("yesterday's, move 2")
        await app.press_keys("down", "down", "down", "enter")
        await app.wait_for_text("Daily 2026-03-14 · ranked")


async def test_home_screen_opens_listed_daily_game_after_midnight(user, set_daily_clock):
    play_moves(daily_attempts.open_daily_attempt(user), "b1b3")
    async with run_app(user) as app:
        set_daily_clock("2026-03-15T00:01")
        await app.press_keys("down", "down", "down", "enter")
        await app.wait_for_text("Daily 2026-03-14 · ranked")
        assert "White moved" in app.message
