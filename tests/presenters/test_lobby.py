"""Tests of the lobby presenter: expiry of challenges, pagination, invitations to aborted games, and spectators."""

import pytest

from loa_tui.club import invitations
from loa_tui.club.lobby import request_rematch
from loa_tui.game import saved_games
from loa_tui.game.new_games import create_live_game
from loa_tui.presenters import lobby, navigation
from loa_tui.presenters.lobby import InvitationState
from loa_tui.rules import BLACK, LoaError
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import SECONDS_PER_DAY, TimeControl
from loa_tui.rules.variants import LOA
from loa_tui.session.user_session import UserSession
from loa_tui.storage.lobby import CHALLENGE_GRACE_SECONDS
from tests.support.helpers import play_moves

BLITZ = GameConfig(LOA, TimeControl(5, 3)), BLACK


@pytest.fixture
def members(connect_member, user, advance_wall_clock):
    user.store.invitations.set_page_url("http://loa.test")
    return [connect_member(name) for name in ("bob", "cy", "dee")]


def disconnect_member(member):
    member.store.lobby.remove_connection(member.player.id)


def reconnect_member(member):
    member.store.lobby.add_connection(member.player.id, member.player.id)


def delete_expired_challenges_and_list_ids(member):
    member.store.lobby.delete_expired_challenges()
    return [view.id for view in lobby.build_challenge_list_page(member).rows]


@pytest.mark.parametrize("disconnected_index", [0, 1])
@pytest.mark.parametrize("is_rematch", [False, True])
def test_challenge_persists_through_short_disconnection(members, advance_wall_clock, disconnected_index, is_rematch):
    bob, cy, _ = members
    if is_rematch:
        game_id = create_live_game(bob.store, bob.player, cy.player, GameConfig(LOA)).id
        for member, move in ((bob, "b1b3"), (cy, "a2c2")):
            play_moves(saved_games.open_game(member, game_id), move)
        (session := saved_games.open_game(bob, game_id)).resign()
        request_rematch(session)
    else:
        lobby.create_challenge(bob, BLITZ, cy.player.id)
    advance_wall_clock(100)
    disconnect_member(members[disconnected_index])
    advance_wall_clock(CHALLENGE_GRACE_SECONDS - 1)
    [challenge_id] = delete_expired_challenges_and_list_ids(cy)
    reconnect_member(members[disconnected_index])
    advance_wall_clock(100)
    assert delete_expired_challenges_and_list_ids(cy) == [challenge_id]
    assert lobby.accept_challenge(cy, challenge_id).game_id


@pytest.mark.parametrize("disconnected_index", [0, 1])
def test_only_real_time_challenge_expires_after_disconnection(members, advance_wall_clock, disconnected_index):
    bob, cy, _ = members
    for time_control in (None, TimeControl(5, 3), TimeControl(0, 0, 3)):
        lobby.create_challenge(bob, (GameConfig(LOA, time_control), BLACK), cy.player.id)
    disconnect_member(members[disconnected_index])
    advance_wall_clock(CHALLENGE_GRACE_SECONDS)
    [challenge_id] = delete_expired_challenges_and_list_ids(cy)
    assert lobby.accept_challenge(cy, challenge_id).build_view().game.is_correspondence


def test_challenge_cannot_be_accepted_while_sender_is_offline(members):
    bob, cy, _ = members
    lobby.create_challenge(bob, BLITZ)
    disconnect_member(bob)
    [view] = lobby.build_challenge_list_page(cy).rows
    assert view.description.endswith("bob is reconnecting.")
    with pytest.raises(LoaError, match="connection of bob has dropped"):
        lobby.accept_challenge(cy, view.id)
    assert (delete_expired_challenges_and_list_ids(cy), lobby.list_active_game_rows(cy)) == ([view.id], [])


def test_pages_list_every_challenge_newest_first(members, connect_member):
    bob, cy, _ = members
    lobby.create_challenge(bob, BLITZ, cy.player.id)
    for index in range(60):
        lobby.create_challenge(connect_member(f"member{index}"), BLITZ)
    first, second, beyond = (lobby.build_challenge_list_page(cy, index) for index in (0, 1, 9))
    assert [view.id for view in (*first.rows, *second.rows)] == [1, *range(61, 1, -1)]
    assert (first.links, second.links) == ([("11 older offers", 1)], [("Newer offers", 0)])
    assert beyond == second


def test_paginated_game_list_starts_with_games_of_the_user(members):
    bob, cy, dee = members
    for white in (dee, *[cy] * 35):
        create_live_game(bob.store, bob.player, white.player, GameConfig(LOA))
    first, second = (lobby.build_live_game_list_page(dee, index) for index in (0, 1))
    assert [row.id for row in (*first.rows, *second.rows)] == [1, *range(36, 1, -1)]
    assert [row.label for row in first.rows[:2]] == ["Waiting for bob", "bob v cy"]
    assert first.links == [("6 older games", 1)]


def test_challenge_form_lists_only_allowed_time_controls(members):
    bob, cy, _ = members
    disconnect_member(cy)
    away_field = lobby.build_challenge_form(bob, {"clock": "5+3"}, cy.player.id)[2]
    assert (list(away_field.options), away_field.value) == (["1d", "3d", "7d"], "3d")
    guest_fields = lobby.build_challenge_form(UserSession(bob.store, bob.store.players.add_guest()), {})
    assert [field.name for field in guest_fields] == ["game", "side", "clock"]
    assert "3d" not in guest_fields[2].options


def start_game_from_invitation(sender, invitee):
    code = lobby.create_invitation(sender, BLITZ).code
    lobby.accept_invitation(invitee, code)
    return code, lobby.get_invitation_view(invitee, code).game_id


def test_accepted_invitation_still_links_to_its_game_after_two_days(members, advance_wall_clock):
    bob, cy, dee = members
    code, game_id = start_game_from_invitation(bob, cy)
    advance_wall_clock(2 * SECONDS_PER_DAY)
    lobby.create_invitation(bob, BLITZ)
    view = lobby.get_invitation_view(dee, code)
    assert (view.state, view.game_id, view.accept_label) == (InvitationState.STARTED, game_id, None)


def test_invitation_is_reusable_after_its_game_is_aborted(members, advance_wall_clock):
    bob, cy, dee = members
    code, game_id = start_game_from_invitation(bob, cy)
    advance_wall_clock(2 * SECONDS_PER_DAY)
    saved_games.open_game(cy, game_id).abort()
    assert lobby.list_sent_invitations(bob)[0].abort_text == "cy aborted the game. The same link works again."
    assert [view.accept_label for view in lobby.list_invitation_rows(cy)] == ["Try again"]
    assert [lobby.find_aborted_invitation_code(member, game_id) for member in (bob, cy, dee)] == [code, code, None]
    lobby.accept_invitation(cy, code)
    view = lobby.get_invitation_view(bob, code)
    assert (view.game_id, view.abort_text) == (game_id + 1, None)


def test_abort_is_reported_once_to_an_offline_sender(members):
    bob, cy, _ = members
    code, _ = start_game_from_invitation(bob, cy)
    invitee_poller = invitations.InvitationPoller(cy)
    assert invitee_poller.poll_invitations() == []
    bob.store.timeouts.abort_unstarted_games(0)
    reason = "made no first move in time, so the game was aborted. The same link works again."
    for poller, subject in ((invitations.InvitationPoller(bob), "You"), (invitee_poller, "bob")):
        assert [(notice.code, notice.text) for notice in poller.poll_invitations()] == [(code, f"{subject} {reason}")]
        assert poller.poll_invitations() == []
    assert invitations.InvitationPoller(bob).poll_invitations() == []


@pytest.mark.parametrize(
    ("viewer_ids", "expected"),
    [
        ({}, None),
        ({10: 1}, "1 watching"),
        ({10: 1, 11: 1, 12: 2}, "2 watching"),
        ({"dee": 1, 10: 1}, "dee watching"),
        ({"dee": 1, 10: 2, 11: 3}, "dee and 2 others watching"),
    ],
)
def test_anonymous_spectators_count_once_per_device(members, viewer_ids, expected):
    bob, cy, dee = members
    game_id = create_live_game(bob.store, bob.player, cy.player, GameConfig(LOA)).id
    for connection_id, viewer_id in viewer_ids.items():
        bob.store.lobby.set_spectated_game(
            dee.player.id if connection_id == "dee" else connection_id, game_id, viewer_id
        )
    controller = navigation.open_game(bob, game_id)
    controller.poll_events()
    assert controller.build_view().spectator_text == expected
