"""Tests of the club's clocks, correspondence games, ratings, devices and names, run without a server process."""

import threading
from contextlib import suppress

import pytest

from loa_tui import records
from loa_tui.club import devices, live_games, lobby, membership
from loa_tui.club.admin import ClubAdmin
from loa_tui.game import saved_games
from loa_tui.game.setup import GameSetup
from loa_tui.presenters import events
from loa_tui.presenters.events import GameEventPoller
from loa_tui.profile import progression
from loa_tui.rules import BLACK, WHITE, LoaError, Termination
from loa_tui.rules.daily import get_current_month
from loa_tui.rules.time_control import format_time_left, parse_server_time_control
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.backend import Backend, Topic
from loa_tui.session.input_timestamps import InputTimestampQueue
from loa_tui.session.user_session import UserSession
from loa_tui.storage import Store
from loa_tui.storage.club_models import Spectators
from tests.support.helpers import play_moves, start_game, start_live_game

SECONDS_PER_DAY = 24 * 60 * 60


def test_clocks_run_without_connected_players(connect_member, advance_wall_clock, user):
    black, white = start_live_game(connect_member("bob"), connect_member("cy"), "1+2", moves="f5")
    advance_wall_clock(500)
    assert not user.store.timeouts.finish_timed_out_games()
    play_moves(white, "d6")
    black.sync_with_store()
    advance_wall_clock(10)
    black.offer_draw()
    advance_wall_clock(5)
    play_moves(black, "c3")
    assert (black.get_time_left(BLACK), black.get_time_left(WHITE)) == (47, 60)
    advance_wall_clock(59)
    assert not user.store.timeouts.finish_timed_out_games()
    advance_wall_clock(1)
    [timed_out_game] = user.store.timeouts.finish_timed_out_games()
    assert (timed_out_game.game.outcome, timed_out_game.game.time_left) == ((BLACK, Termination.TIME), (47, 0))
    assert [
        membership.format_game_result(white.user, stored_game)
        for stored_game in membership.list_unseen_results(white.user)
    ] == ["lost against bob"]
    GameEventPoller(saved_games.open_game(white.user, timed_out_game.id)).poll_events()
    assert not membership.list_unseen_results(white.user)
    assert membership.list_unseen_results(black.user)


@pytest.mark.parametrize("is_move_in_time", [True, False])
def test_move_concurrent_with_timeout_records_one_result(
    connect_member, advance_wall_clock, user, data_directory, is_move_in_time
):
    server_store = Store(data_directory)
    for game_count in range(1, 9):
        black, white = start_live_game(connect_member("bob"), connect_member("cy"), "0.1+0", moves="f5 d6")
        if is_move_in_time:
            black.user.backend.input_timestamps = InputTimestampQueue()
            black.user.backend.input_timestamps.create_timestamp()
        advance_wall_clock(7)
        timeout_thread = threading.Thread(target=server_store.timeouts.finish_timed_out_games)
        timeout_thread.start()
        with suppress(LoaError):
            play_moves(black, "c3")
        timeout_thread.join()
        advance_wall_clock(7)
        server_store.timeouts.finish_timed_out_games()
        white.sync_with_store()
        assert white.game.outcome == (BLACK if len(white.history.moves) == 3 else WHITE, Termination.TIME)
        standings = membership.get_standings(user, REVERSI)
        assert [row.games for row in standings] == [game_count] * 2
        assert sum(row.points for row in standings) == game_count
    server_store.close()


def test_server_downtime_is_not_deducted_from_clock(connect_member, advance_wall_clock, user):
    black, _ = start_live_game(connect_member("bob"), connect_member("cy"), "3d", moves="f5 d6")
    advance_wall_clock(SECONDS_PER_DAY)
    user.store.server_clock.renew_lease(None)
    advance_wall_clock(10 * SECONDS_PER_DAY)
    user.store.timeouts.recover_clocks_after_restart()
    black.sync_with_store()
    assert not user.store.timeouts.finish_timed_out_games()
    assert format_time_left(black.get_time_left(BLACK)) == "2d 0h"
    play_moves(black, "c3")
    assert black.game.time_left == (3 * SECONDS_PER_DAY, 3 * SECONDS_PER_DAY)
    assert GameSetup.from_game(black.game).clock is None
    [parsed_tree] = records.read_trees(records.WRITERS["pgn"](black.game))
    assert str(parsed_tree.game.time_control) == "3d"


def test_only_correspondence_challenges_survive_restart(connect_member, user):
    bob, cy, lobby_repository = connect_member("bob"), connect_member("cy"), user.store.lobby
    lobby.create_challenge(bob, LOA, None, BLACK)
    lobby_repository.remove_connection(cy.player.id)
    with pytest.raises(LoaError, match="slow game"):
        lobby.create_challenge(bob, LOA, cy.player.id, BLACK)
    for variant in (LOA, REVERSI, REVERSI):
        lobby.create_challenge(bob, variant, cy.player.id, WHITE, parse_server_time_control("3d"))
    lobby_repository.reset_connections_at_startup()
    assert [lobby.format_game_config(challenge) for challenge in lobby.list_challenges(cy)] == [
        "Lines of Action, 3d, rated",
        "Reversi, 3d, rated",
    ]
    games = [lobby.accept_challenge(cy, challenge) for challenge in lobby.list_challenges(cy)]
    play_moves(games[1], "f5")
    assert [
        [live_game.variant_key for live_game in membership.list_games_awaiting_move(player_session)]
        for player_session in (bob, cy)
    ] == [
        ["reversi"],
        ["loa"],
    ]
    assert games[1].permissions.seconds_until_win_claimable is None
    assert not live_games.is_waiting_for_other_users_move(games[1])


def test_abort_is_mutually_exclusive_with_concurrent_move(connect_member, user):
    black, white = start_live_game(connect_member("bob"), connect_member("cy"), "5+3", moves="f5")
    poller = GameEventPoller(white)
    black.abort()
    with pytest.raises(LoaError, match="aborted"):
        play_moves(white, "d6")
    assert poller.poll_events() == [events.GameAborted()]
    assert not saved_games.list_recent_games(white.user, 9)
    assert not white.is_own_turn
    black, white = start_live_game(connect_member("bob"), connect_member("cy"), "5+3", moves="f5")
    play_moves(white, "d6")
    with pytest.raises(LoaError, match="no longer be aborted"):
        black.abort()


def test_takeback_requires_opponent_consent_in_casual_game(connect_member):
    with pytest.raises(LoaError, match="only a casual game"):
        start_live_game(connect_member("bob"), connect_member("cy"), moves="f5")[0].request_takeback()
    black, white = start_live_game(connect_member("bob"), connect_member("cy"), casual=True, moves="f5 d6 c3")
    for _ in range(2):
        black.request_takeback()
    assert len(black.history.moves) == 3
    play_moves(white, "d3")
    assert white.game.takeback_requester is None
    black.sync_with_store()
    black.request_takeback()
    white.sync_with_store()
    white.request_takeback()
    assert list(map(str, white.history.moves)) == ["f5", "d6"]
    white.resign()
    assert progression.format_rating_change(white) == "Unrated: a casual game."
    assert not membership.list_standings_of_all_variants(white.user)


def test_rated_live_games_update_club_standings(connect_member, user, set_daily_clock):
    bob, cy, dee = map(connect_member, ("bob", "cy", "dee"))
    black, white = start_live_game(bob, cy, moves="f5 d6")
    white.resign()
    assert progression.format_rating_change(white) == "Your club rating: 1338 (-162)."
    assert not cy.get_rating(REVERSI).games
    set_daily_clock("2026-04-01T00:00")
    start_live_game(cy, dee, moves="f5 d6")[1].resign()
    assert [(row.name, row.games) for row in membership.get_standings(user, REVERSI)] == [
        ("bob", 1),
        ("cy", 2),
        ("dee", 1),
    ]
    assert [(row.name, row.points) for row in membership.get_standings(user, REVERSI, get_current_month())] == [
        ("cy", 1),
        ("dee", 0),
    ]
    start_game(bob, LOA, "easy").resign()
    assert [stored_game.id for stored_game in membership.list_recent_live_games_of_member(dee, bob.player.id)] == [
        black.stored_game.id
    ]
    assert membership.format_head_to_head_results(cy, bob.player.id) == "0 won, 0 drawn, 1 lost"


def test_guest_can_play_only_casual_realtime_games(connect_member, user):
    guest = UserSession(user.store, user.store.players.add_guest("bob"))
    user.store.lobby.add_connection(99, guest.player.id)
    bob = connect_member("bob")
    assert guest.player.name == f"bob (guest-{guest.player.id})"
    assert membership.get_player_by_name(guest, "BOB") == bob.player
    assert start_live_game(guest, bob)[0].game.casual
    lobby.create_challenge(bob, LOA, guest.player.id, BLACK)
    assert [lobby.format_game_config(challenge) for challenge in lobby.list_challenges(bob)] == [
        "Lines of Action, no clock, casual"
    ]
    assert start_live_game(bob, guest)[0].game.casual
    with pytest.raises(LoaError, match="guest"):
        start_live_game(bob, guest, "3d")


def test_chat_accepts_only_preset_phrases_from_players(connect_member, user):
    black, white = start_live_game(connect_member("bob"), connect_member("cy"))
    poller, spectator = GameEventPoller(white), saved_games.open_game(connect_member("dee"), black.stored_game.id)
    for sender, text in ((black, "buy my book"), (spectator, "Hello")):
        with pytest.raises(LoaError):
            live_games.send_chat_preset(sender, text)
    live_games.send_chat_preset(black, "Hello")
    with pytest.raises(LoaError, match="one thing a move"):
        live_games.send_chat_preset(black, "Oops")
    user.store.lobby.set_spectated_game(spectator.user.player.id, black.stored_game.id)
    assert poller.poll_events() == [events.SpectatorsChanged(Spectators(("dee",))), events.ChatMessage(BLACK, "Hello")]
    white.user.update_settings(phrases=False)
    play_moves(black, "f5")
    live_games.send_chat_preset(black, "Oops")
    assert poller.poll_events() == []


def issue_link_code(user):
    return devices.issue_link_code(user).split()[-1]


def test_link_code_is_valid_only_once_until_it_expires(connect_member, user, advance_wall_clock):
    bob, members = connect_member("bob"), user.store.members
    code = issue_link_code(bob)
    advance_wall_clock(601)
    with pytest.raises(LoaError, match="out of date"):
        members.link_device("phone", code)
    code = issue_link_code(bob)
    assert members.link_device("phone", code.replace("-", "")) == bob.player == user.store.players.find_by_key("phone")
    with pytest.raises(LoaError, match="used"):
        members.link_device("tablet", code)


def test_linking_is_rejected_if_saved_games_would_be_lost(connect_member, user):
    bob, busy, empty = connect_member("bob"), connect_member("busy"), connect_member("empty")
    play_moves(start_game(busy, REVERSI, "easy"), "f5")
    start_game(empty, LOA, "easy")
    code = issue_link_code(bob)
    with pytest.raises(LoaError, match="would be lost"):
        devices.link_current_device(busy, code)
    devices.link_current_device(empty, code)
    assert [club_member.name for club_member in membership.list_members(user)] == ["bob", "busy"]
    assert len(saved_games.list_recent_games(busy, 9)) == 1
    assert {device.fingerprint for device in devices.list_devices(bob)} == {"bob", "empty"}


def test_link_code_is_rejected_on_device_that_issued_it(connect_member):
    bob = connect_member("bob")
    with pytest.raises(LoaError, match="yours already"):
        devices.link_current_device(bob, issue_link_code(bob))


def test_challenge_changes_publish_lobby_notification(connect_member, monkeypatch):
    bob, cy, published_topics = connect_member("bob"), connect_member("cy"), []
    monkeypatch.setattr(
        Backend, "publish_change", lambda backend, notification: published_topics.append(notification.topic)
    )
    for respond in (lobby.cancel_challenge, lobby.accept_challenge):
        lobby.create_challenge(bob, LOA, cy.player.id, BLACK)
        respond(cy, *lobby.list_challenges(cy))
    assert published_topics == [Topic.LOBBY] * 4


def test_member_can_unlink_only_their_own_other_devices(connect_member, user):
    bob, cy = connect_member("bob"), connect_member("cy")
    user.store.members.link_device("phone", issue_link_code(bob))
    for requester, key in ((cy, "phone"), (bob, "bob")):
        with pytest.raises(LoaError):
            devices.unlink_device(requester, key)
    bob.key_fingerprint = "phone"
    devices.unlink_device(bob, "bob")
    assert not user.store.players.find_by_key("bob")
    assert user.store.messages.pop_disconnect_commands()[0].fingerprint == "bob"
    assert connect_member("finder", key="bob").player.id != bob.player.id


def test_previous_name_is_temporarily_reserved_after_rename(connect_member, user, advance_wall_clock):
    bob, cy = connect_member("bob"), connect_member("cy")
    bob.rename_player("robert")
    with pytest.raises(LoaError, match="given up"):
        cy.rename_player("Bob")
    bob.rename_player("bob")
    advance_wall_clock(31 * SECONDS_PER_DAY)
    cy.rename_player("robert")
    ClubAdmin(user.store, is_server_running=False).rename_member("bob", "cy")
    assert [club_member.name for club_member in membership.list_members(user)] == ["cy", "robert"]
