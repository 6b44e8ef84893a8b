"""Tests of invitation URLs and of the deletion of inactive browser users."""

import pytest

from loa_tui.club import invitations, membership
from loa_tui.presenters import browser_session
from loa_tui.rules import BLACK, WHITE, LoaError
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import SECONDS_PER_DAY, parse_server_time_control
from loa_tui.rules.variants import LOA
from loa_tui.session.user_session import UserSession
from loa_tui.storage.member_models import RevocationReason
from tests.support.helpers import play_moves, start_game, start_live_game


@pytest.fixture
def inviter_session(connect_member, user):
    user.store.invitations.set_page_url("http://loa.test")
    return connect_member("bob")


def test_invitation_requires_web_server(inviter_session):
    assert invitations.get_invitation_url(
        inviter_session, invitations.create_invitation(inviter_session, GameConfig(LOA), None)
    ).startswith("http://loa.test/join/")
    inviter_session.store.lobby.reset_connections_at_startup()
    with pytest.raises(LoaError, match="--web"):
        invitations.create_invitation(inviter_session, GameConfig(LOA), None)


@pytest.mark.parametrize(("clock", "waits_for_sender"), [(None, False), ("3d", False), ("5+3", True)])
def test_invitation_starts_exactly_one_game(inviter_session, connect_member, clock, waits_for_sender):
    code = invitations.create_invitation(
        inviter_session, GameConfig(LOA, clock and parse_server_time_control(clock)), WHITE
    ).code
    with pytest.raises(LoaError, match="your own"):
        invitations.accept_invitation(inviter_session, code)
    inviter_session.store.lobby.remove_connection(inviter_session.player.id)
    invitations.accept_invitation(cy := connect_member("cy"), code)
    invitations.start_accepted_invitation_games(cy)
    assert len(membership.list_active_games(cy)) == (not waits_for_sender)
    with pytest.raises(LoaError, match="somebody else"):
        invitations.accept_invitation(connect_member("di"), code)
    invitations.start_accepted_invitation_games(connect_member("bob"))
    invitations.start_accepted_invitation_games(cy)
    invitations.accept_invitation(cy, code)
    assert [(live_game.black_name, live_game.white_name) for live_game in membership.list_active_games(cy)] == [
        ("cy", "bob")
    ]


def test_invitation_expires_after_one_day_unless_cancelled(inviter_session, connect_member, advance_wall_clock):
    first, second = (invitations.create_invitation(inviter_session, GameConfig(LOA), BLACK) for _ in range(2))
    invitations.cancel_invitation(connect_member("cy"), first)
    invitations.cancel_invitation(inviter_session, second)
    advance_wall_clock(SECONDS_PER_DAY - 1)
    assert invitations.list_sent_invitations(inviter_session) == [first]
    advance_wall_clock(1)
    with pytest.raises(LoaError, match="run out"):
        invitations.accept_invitation(connect_member("cy"), first.code)


def test_pending_invitation_count_is_limited(inviter_session):
    for _ in range(20):
        invitations.create_invitation(inviter_session, GameConfig(LOA), BLACK)
    with pytest.raises(LoaError, match="20 invitations"):
        invitations.create_invitation(inviter_session, GameConfig(LOA), BLACK)


def test_invitation_from_guest_must_be_for_casual_realtime_game(inviter_session):
    guest = UserSession(inviter_session.store, inviter_session.store.players.add_guest())
    assert invitations.create_invitation(guest, GameConfig(LOA), BLACK).casual
    with pytest.raises(LoaError, match="guest"):
        invitations.create_invitation(guest, GameConfig(LOA, parse_server_time_control("3d")), BLACK)


def test_cleanup_deletes_only_inactive_browser_players(connect_member, user, advance_wall_clock):
    names = ["passer", "finisher", "learner", "opponent", "revoked", "linked", "lately"]
    users, store = (
        {name: connect_member(name, browser_session.compute_browser_fingerprint(name)) for name in names},
        user.store,
    )
    play_moves(start_game(users["passer"], LOA, "easy"), "b1b3")
    users["learner"].mark_item_completed("lesson walls")
    start_game(users["finisher"], LOA, "easy").resign()
    start_live_game(users["opponent"], connect_member("cy"))
    store.devices.revoke_device(store.devices.list_for_player(users["revoked"].player.id)[0], RevocationReason.REVOKED)
    store.players.add_ssh_key(users["linked"].player, "a key")
    for name in names:
        advance_wall_clock(2 * (name == "lately"))
        store.lobby.remove_connection(users[name].player.id)
    advance_wall_clock(30 * SECONDS_PER_DAY - 1)
    store.members.delete_inactive_browser_users(browser_session.INACTIVE_RETENTION_DAYS * SECONDS_PER_DAY)
    assert [name for name in names if not store.players.find_by_name(name)] == ["passer"]
