"""Tests of the server clock, run without a server process.

They cover the server's lease, pauses, restarts, and the timeouts for the first move and for later moves.
"""

import pytest

from loa_tui.club import live_games
from loa_tui.club.admin import ClubAdmin
from loa_tui.game import persistence, saved_games
from loa_tui.game.permissions import GameAction
from loa_tui.presenters import events
from loa_tui.presenters.events import GameEventPoller
from loa_tui.presenters.notifications import UserEventPoller
from loa_tui.rules import BLACK, WHITE, LoaError, Termination
from loa_tui.storage.club_models import ClockPauseReason
from tests.support.helpers import lock_store, play_moves, start_live_game

SECONDS_PER_DAY = 24 * 60 * 60
LEASE_SECONDS = 1.0


@pytest.fixture
def advance_server_time(user, advance_wall_clock):
    """Return a function that advances the simulated wall clock by its argument `seconds`.

    The function also renews the server's lease in the database. Otherwise the skipped time would count as a server
    outage, during which game clocks are paused.
    """

    def advance_time(seconds):
        user.store.server_clock.renew_lease(seconds + LEASE_SECONDS)
        advance_wall_clock(seconds)
        user.store.server_clock.renew_lease(LEASE_SECONDS)

    advance_time(0)
    return advance_time


@pytest.fixture
def timed_game_sessions(connect_member, advance_server_time):
    """Return Black's and White's sessions of a 30-second game in which Black is to move, and has used 10 seconds."""
    sessions = start_live_game(connect_member("bob"), connect_member("cy"), "0.5+0", moves="f5 d6")
    advance_server_time(10)
    return sessions


@pytest.mark.parametrize("gap_seconds", [3, 1000, -500], ids=["short", "long", "the system's clock is set back"])
def test_clock_stops_while_server_lease_is_expired(
    timed_game_sessions, advance_wall_clock, advance_server_time, user, gap_seconds
):
    black, _ = timed_game_sessions
    advance_wall_clock(gap_seconds)
    assert black.get_time_left(BLACK) == pytest.approx(20)
    assert not user.store.timeouts.finish_timed_out_games()
    advance_server_time(5)
    # The session has not been refreshed.
    assert black.get_time_left(BLACK) == pytest.approx(15)
    advance_server_time(15.1)
    assert [stored_game.game.outcome for stored_game in user.store.timeouts.finish_timed_out_games()] == [
        (WHITE, Termination.TIME)
    ]


@pytest.mark.parametrize("is_lease_renewed_first", [False, True])
def test_move_made_during_server_outage_is_not_charged_for_the_outage(
    timed_game_sessions, advance_wall_clock, advance_server_time, is_lease_renewed_first
):
    black, white = timed_game_sessions
    advance_wall_clock(100)
    if is_lease_renewed_first:
        advance_server_time(0)
    play_moves(black, "c3")
    advance_server_time(4)
    white.sync_with_store()
    assert [white.get_time_left(side) for side in (BLACK, WHITE)] == pytest.approx([20, 26])


@pytest.mark.parametrize("saved_by", ["its player", "the server", "both"])
def test_opponent_clock_starts_when_move_is_saved(
    timed_game_sessions, advance_server_time, advance_wall_clock, data_directory, monkeypatch, saved_by
):
    (black, white), forwarded_updates = timed_game_sessions, []
    monkeypatch.setattr(black.user.backend, "forward_failed_write", forwarded_updates.append)
    black.user.store.database.set_busy_timeout(0)
    with lock_store(data_directory):
        play_moves(black, "c3")
        black.sync_with_store()
    # Simulate a write failure that affects only this player's process.
    advance_server_time(15)
    [update_json] = forwarded_updates
    if saved_by != "its player":
        persistence.save_serialized_update(black.user.store.games, update_json)
    if saved_by != "the server":
        black.user.retry_pending_writes()
        assert not black.has_pending_write
    advance_server_time(4)
    white.sync_with_store()
    assert [white.get_time_left(side) for side in (BLACK, WHITE)] == pytest.approx([20, 26])


def test_game_is_not_lost_on_time_while_database_is_unwritable(
    timed_game_sessions, advance_server_time, advance_wall_clock, data_directory
):
    black, _ = timed_game_sessions
    advance_server_time(19.8)
    black.user.store.database.set_busy_timeout(0)
    with lock_store(data_directory):
        advance_wall_clock(0.5)
        assert not black.finish_game_on_timeout()
        advance_wall_clock(5)
        play_moves(black, "c3")
    black.user.retry_pending_writes()
    assert (len(black.stored_game.game.history.moves), black.stored_game.game.outcome) == (3, None)


def test_club_stays_paused_after_server_restart(timed_game_sessions, advance_server_time, advance_wall_clock, user):
    (black, _), admin = timed_game_sessions, ClubAdmin(user.store, is_server_running=True)
    poller = GameEventPoller(black)
    admin.pause_club()
    with pytest.raises(LoaError, match="already"):
        admin.pause_club()
    advance_server_time(100)
    assert poller.poll_events() == [events.ClockPaused(ClockPauseReason.PAUSED)]
    advance_wall_clock(100)
    user.store.timeouts.recover_clocks_after_restart(LEASE_SECONDS)
    user.store.timeouts.resume_reconnected_games()
    advance_server_time(100)
    black.sync_with_store()
    assert black.get_time_left(BLACK) == pytest.approx(20)
    admin.resume_club()
    advance_server_time(5)
    assert poller.poll_events() == [events.ClockResumed()]
    assert black.get_time_left(BLACK) == pytest.approx(15)
    with pytest.raises(LoaError, match="not paused"):
        admin.resume_club()


@pytest.mark.parametrize("reconnects", [True, False])
def test_clocks_wait_for_reconnection_after_server_restart(
    timed_game_sessions, advance_server_time, advance_wall_clock, user, reconnects
):
    store, (black, white) = user.store, timed_game_sessions
    advance_wall_clock(100)
    store.lobby.reset_connections_at_startup()
    store.timeouts.recover_clocks_after_restart(LEASE_SECONDS)
    store.lobby.add_connection(1, black.user.player.id)
    advance_server_time(30)
    assert not store.timeouts.resume_reconnected_games()
    black.sync_with_store()
    assert black.get_turn_timing().pause_reason is ClockPauseReason.RESTART
    play_moves(black, "c3")
    advance_server_time(10)
    if reconnects:
        store.lobby.add_connection(2, white.user.player.id)
        assert store.timeouts.resume_reconnected_games() == [black.stored_game.id]
    advance_server_time(25)
    white.sync_with_store()
    assert [white.get_time_left(side) for side in (BLACK, WHITE)] == pytest.approx([20, 5 if reconnects else 25])


@pytest.mark.parametrize(("clock", "timeout_seconds"), [("5+3", 60), ("2d", 2 * SECONDS_PER_DAY)])
def test_first_move_timeout_aborts_game(connect_member, advance_server_time, user, clock, timeout_seconds):
    black, white = start_live_game(connect_member("bob"), connect_member("cy"), clock)
    untimed, _ = start_live_game(connect_member("bob"), connect_member("cy"))
    advance_server_time(timeout_seconds - 1)
    assert not user.store.timeouts.abort_unstarted_games(60)
    play_moves(black, "f5")
    advance_server_time(timeout_seconds - 1)
    white.sync_with_store()
    assert white.permissions.first_move_remaining_seconds == pytest.approx(1)
    advance_server_time(1.1)
    assert [stored_game.id for stored_game in user.store.timeouts.abort_unstarted_games(60)] == [black.stored_game.id]
    assert [stored_game.id for stored_game in saved_games.list_recent_games(black.user, 9)] == [untimed.stored_game.id]


def test_player_is_warned_before_move_timeout_expires(
    connect_member, advance_server_time, advance_wall_clock, user, monkeypatch
):
    black, white = start_live_game(connect_member("bob"), connect_member("cy"), moves="f5 d6")
    monkeypatch.setattr(black.user.backend, "is_remote", True)
    timeouts, game_poller, user_poller = user.store.timeouts, GameEventPoller(black), UserEventPoller(black.user)
    user_poller.poll_active_games()
    advance_server_time(839)
    black.offer_draw()  # A draw offer does not reset the stall timer.
    assert not timeouts.warn_players_near_move_timeout(900, 60)
    advance_server_time(1.1)
    assert timeouts.warn_players_near_move_timeout(900, 60) == [black.stored_game.id]
    assert events.PlayerStalling(BLACK, pytest.approx(60)) in game_poller.poll_events()
    assert [type(event) for event in user_poller.poll_active_games()] == [events.StallWarning]
    advance_wall_clock(1000)
    advance_server_time(59)
    with pytest.raises(LoaError, match="more seconds"):
        live_games.claim_win(white)
    advance_server_time(1.1)
    live_games.claim_win(white)
    assert white.game.outcome == (WHITE, Termination.ABANDONED)


def test_offline_player_gets_no_move_timeout_warning(connect_member, advance_server_time, user):
    black, white = start_live_game(connect_member("bob"), connect_member("cy"), moves="f5 d6")
    user.store.lobby.remove_connection(black.user.player.id)
    advance_server_time(5000)
    assert not user.store.timeouts.warn_players_near_move_timeout(900, 60)
    connect_member("bob")
    assert user.store.timeouts.warn_players_near_move_timeout(900, 60)
    assert white.permissions.seconds_until_win_claimable == pytest.approx(60)
    play_moves(black, "c3")
    assert not black.permissions.is_available(GameAction.CLAIM)


def test_server_outage_is_excluded_from_time_that_player_is_offline(
    connect_member, advance_server_time, advance_wall_clock, user
):
    _, white = start_live_game(bob := connect_member("bob"), connect_member("cy"), moves="f5 d6")
    user.store.lobby.remove_connection(bob.player.id)
    advance_wall_clock(1000)
    with pytest.raises(LoaError, match="clocks are stopped"):
        live_games.claim_win(white)
    advance_server_time(20)
    assert white.permissions.seconds_until_win_claimable == pytest.approx(100)


def test_remaining_time_is_unchanged_by_timestamp_before_start_of_turn(timed_game_sessions):
    running_game = timed_game_sessions[0].game
    assert running_game.with_clocks_at(running_game.clock_updated_at + 10).time_left == pytest.approx((20, 30))
    assert running_game.with_clocks_at(running_game.clock_updated_at - 500).time_left == (30, 30)


@pytest.mark.parametrize(("elapsed_seconds", "expected_seconds"), [(0.5, None), (30, 30), (-30, 0)])
def test_outage_is_measured_from_last_lease_renewal(user, advance_wall_clock, elapsed_seconds, expected_seconds):
    user.store.server_clock.renew_lease(1)
    advance_wall_clock(elapsed_seconds)
    assert user.store.server_clock.compute_outage_seconds() == expected_seconds
