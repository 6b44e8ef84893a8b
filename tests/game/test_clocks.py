import pytest

from loa_tui import records
from loa_tui.game import new_games, saved_games
from loa_tui.game.permissions import GameAction
from loa_tui.game.setup import GameSetup
from loa_tui.presenters import lifecycle
from loa_tui.rules import BLACK, PASS, WHITE, IllegalMove, LoaError, Outcome, Side, Termination
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.user_session import UserSession
from loa_tui.storage import CorruptGameError
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import WHITE_GETS_STUCK, execute_sql, play_engine_replies, play_moves, start_game


def start_timed_game(user, moves="", level=None, variant=LOA, position=None):
    session = new_games.start_game(
        user, GameSetup(variant, level, clock=TimeControl(1, 2)), position and variant.create_position(position)
    )
    session.start_clock()
    play_moves(session, moves)
    return session


def list_remaining_seconds(session):
    return [session.get_time_left(side) for side in Side]


def test_clocks_start_after_each_side_has_moved(user, advance_game_clock):
    session = start_timed_game(user)
    for move in ("b1b3", "a2c2"):
        advance_game_clock(500)
        assert not session.finish_game_on_timeout()
        play_moves(session, move)
    advance_game_clock(10)
    assert list_remaining_seconds(session) == [50, 60]
    play_moves(session, "g1g3")
    advance_game_clock(1)
    assert list_remaining_seconds(session) == [52, 59]


def test_running_out_of_time_counts_as_rated_loss(user, advance_game_clock):
    session = start_timed_game(user, "b1b3", "1")
    advance_game_clock(59.9)
    assert not session.finish_game_on_timeout()
    advance_game_clock(0.1)
    assert session.finish_game_on_timeout()
    assert not session.finish_game_on_timeout()
    assert saved_games.get_game(user).game.outcome == Outcome(WHITE, Termination.TIME)
    assert user.get_rating(LOA).games == 1


def test_move_after_timeout_is_rejected(user, advance_game_clock):
    session = start_timed_game(user, "b1b3 a2c2")
    advance_game_clock(61)
    with pytest.raises(IllegalMove, match="time ran out"):
        play_moves(session, "g1g3")
    assert (len(session.history.moves), str(session.game.outcome)) == (2, "White wins: Black ran out of time.")
    session.undo_move()
    assert not session.game.outcome
    assert list_remaining_seconds(session) == [None, None]


def test_engine_thinking_time_is_not_deducted_from_clock(user, advance_game_clock):
    session = start_timed_game(user, "b1b3", "1")
    session.play_move(session.history.legal_moves()[0])
    advance_game_clock(1000)
    assert not session.finish_game_on_timeout()
    play_engine_replies(session)
    assert list_remaining_seconds(session) == [62, None]


def test_forced_pass_leaves_clock_unchanged(user, advance_game_clock):
    session = start_timed_game(user, "h8h5", position=WHITE_GETS_STUCK)
    assert session.history.moves[-1] == PASS
    assert not session.game.both_players_have_moved
    session = start_timed_game(user, "d3 c3 b3 b2 f5 a3 a1", variant=REVERSI)
    before = list_remaining_seconds(session)
    advance_game_clock(5)
    play_moves(session, "c1")
    assert session.history.moves[-1] == PASS
    advance_game_clock(1)
    assert list_remaining_seconds(session) == [before[BLACK], before[WHITE] - 5 + 2 - 1]


def test_clock_runs_only_while_game_is_displayed(user, advance_game_clock):
    session = start_timed_game(user, "b1b3 a2c2")
    advance_game_clock(10)
    session.stop_clock()
    advance_game_clock(1000)
    session.start_clock()
    advance_game_clock(5)
    lifecycle.shut_down_session(user, print)
    advance_game_clock(1000)
    resumed = saved_games.resume_game(UserSession.open_local())
    resumed.start_clock()
    assert list_remaining_seconds(resumed) == [45, 60]
    advance_game_clock(45)
    assert resumed.finish_game_on_timeout()


def test_neither_hint_nor_undo_restores_clock_time(user, advance_game_clock):
    session = start_timed_game(user, "b1b3 a2c2 g1g3")
    advance_game_clock(10)
    session.record_hint_use()
    advance_game_clock(10)
    session.undo_move()
    advance_game_clock(1)
    assert list_remaining_seconds(session) == [61, 40]


def test_stale_session_does_not_end_game_by_timeout(user, advance_game_clock):
    session = start_timed_game(user, "b1b3 a2c2")
    stale_session = saved_games.resume_game(UserSession.open_local())
    stale_session.start_clock()
    advance_game_clock(30)
    play_moves(session, "g1g3")
    advance_game_clock(40)
    stale_session.stop_clock()
    assert not saved_games.get_game(user).game.outcome
    assert stale_session.game == session.game


def test_abort_deletes_game_only_before_play_has_started(user, advance_game_clock):
    start_timed_game(user, "b1b3").abort()
    assert not saved_games.list_recent_games(user, 1)
    assert lifecycle.shut_down_session(user, print)
    for session in (start_timed_game(user, "b1b3 a2c2"), start_game(user, LOA, "1")):
        assert not session.permissions.is_available(GameAction.ABORT)
        with pytest.raises(LoaError, match="can be aborted"):
            session.abort()


@pytest.mark.parametrize("record_format", ["pgn", "sgf", "ggf", "text"])
def test_timeout_outcome_round_trips_through_record(user, advance_game_clock, record_format):
    session = start_timed_game(user, "f5 d6", variant=REVERSI)
    advance_game_clock(60)
    session.finish_game_on_timeout()
    [game] = records.read(records.WRITERS[record_format](session.game))
    assert game.outcome == Outcome(WHITE, Termination.TIME)
    if record_format in ("pgn", "text"):
        assert game.time_control == TimeControl(1, 2)


@pytest.mark.parametrize("assignment", ["clock = 'soon'", "black_time = 'x'", "white_time = NULL", "black_time = -1"])
def test_invalid_stored_clock_marks_game_as_corrupt(user, data_directory, assignment):
    start_timed_game(user, "b1b3")
    execute_sql(data_directory / STORE_FILE_NAME, f"UPDATE games SET {assignment}")
    assert isinstance(saved_games.list_recent_games(user, 1)[0], CorruptGameError)
