"""Tests of link codes: the limit on failed attempts, and the data transferred when a player's last device is linked."""

from contextlib import suppress

import pytest

from loa_tui.club import invitations, lobby
from loa_tui.game import saved_games
from loa_tui.rules import BLACK, LoaError
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import parse_server_time_control
from loa_tui.rules.tournament import EntrantStatus, PairingResult, PairingSystem
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.auth import link_device
from loa_tui.storage.errors import OrphanedAccountError
from loa_tui.tournament import player_api
from loa_tui.tournament.runner import TournamentRunner
from tests.support.helpers import play_moves

THREE_DAYS = parse_server_time_control("3d")


def link_accounts(source, target, abandon_account=False):
    code = target.store.members.issue_link_code(target.player)
    link_device(source.store, source.backend, source.key_fingerprint, code, abandon_account)


def submit_invalid_link_codes(store, numbers):
    for number in numbers:
        with suppress(LoaError):
            store.members.link_device("stranger", f"{number:012}")


def test_link_code_lockout_expires_after_ten_minutes(connect_member, user, advance_wall_clock):
    bob, members = connect_member("bob"), user.store.members
    submit_invalid_link_codes(user.store, range(5))
    advance_wall_clock(599)
    with pytest.raises(LoaError, match="too many"):
        members.link_device("phone", code := members.issue_link_code(bob.player))
    advance_wall_clock(2)
    assert members.link_device("phone", code) == bob.player


def test_valid_link_code_does_not_reset_failure_count(connect_member, user):
    bob, members = connect_member("bob"), user.store.members
    submit_invalid_link_codes(user.store, range(4))
    members.link_device("stranger", members.issue_link_code(bob.player))
    submit_invalid_link_codes(user.store, [4])
    with pytest.raises(LoaError, match="too many"):
        members.link_device("phone", members.issue_link_code(bob.player))


def test_repeated_wrong_link_code_counts_as_one_failure(connect_member, user):
    bob, members = connect_member("bob"), user.store.members
    submit_invalid_link_codes(user.store, [1] * 9)
    assert members.link_device("phone", members.issue_link_code(bob.player)) == bob.player


def test_linking_last_device_transfers_invitations_to_new_account(connect_member, user):
    old, bob, cy = connect_member("old"), connect_member("bob"), connect_member("cy")
    user.store.invitations.set_page_url("http://loa.test")
    _, from_bob, from_cy = (invitations.create_invitation(sender, GameConfig(LOA), BLACK) for sender in (old, bob, cy))
    for sender, invitation in ((bob, from_bob), (cy, from_cy)):
        user.store.lobby.remove_connection(sender.player.id)
        user.store.invitations.update_invitation(invitation._replace(invitee_id=old.player.id))
    link_accounts(old, bob)
    actual = [
        (invitation.sender_name, invitation.invitee_id) for invitation in invitations.list_pending_invitations(bob)
    ]
    assert sorted(actual) == [("bob", None), ("bob", None), ("cy", bob.player.id)]


def test_linking_last_device_deletes_duplicate_challenges(connect_member, user):
    old, bob, cy = connect_member("old"), connect_member("bob"), connect_member("cy")
    for sender, receiver, variant in [
        *((old, None, LOA), (bob, None, LOA), (old, cy, REVERSI)),
        *((cy, old, LOA), (cy, bob, LOA), (cy, old, REVERSI)),
        *((old, bob, LOA), (bob, old, LOA)),
    ]:
        user.store.lobby.add_challenge(sender.player, receiver and receiver.player.id, variant.key, BLACK, THREE_DAYS)
    link_accounts(old, bob)
    assert [
        (challenge.sender_name, challenge.receiver_name, challenge.variant_key)
        for challenge in lobby.list_challenges(bob)
    ] == [
        ("bob", None, "loa"),
        ("bob", "cy", "reversi"),
        ("cy", "bob", "loa"),
        ("cy", "bob", "reversi"),
    ]


def create_tournament(creator, *others):
    tournament_id = player_api.create_tournament(
        creator, PairingSystem.ROUND_ROBIN, GameConfig(REVERSI, THREE_DAYS), None
    )
    for entrant in others:
        player_api.join_tournament(entrant, tournament_id)
    return tournament_id


def get_entrant_statuses(store, tournament_id):
    return {entrant.name: entrant.attendance for entrant in store.tournaments.list_entrants(tournament_id)}


def start_tournament(creator, tournament_id):
    """Start the tournament `tournament_id` as `creator`, pair its first round, and return the first pairing."""
    player_api.start_tournament(creator, tournament_id)
    TournamentRunner(creator.store, lambda notice: None).run_tick()
    return creator.store.pairings.list_pairings_for_tournament(tournament_id)[0]


def test_linking_last_device_merges_unstarted_tournament_entries(connect_member, user):
    old, bob = connect_member("old"), connect_member("bob")
    tournament_ids = [create_tournament(old), create_tournament(old, bob)]
    link_accounts(old, bob)
    assert user.store.players.find_by_name("old") is None
    for tournament_id in tournament_ids:
        assert get_entrant_statuses(user.store, tournament_id) == {"bob": EntrantStatus.IN}
        assert user.store.tournaments.get_by_id(tournament_id).maker == bob.player.id


def test_linking_last_device_transfers_running_tournament_entry(connect_member, user):
    old, bob, cy = connect_member("old"), connect_member("bob"), connect_member("cy")
    game_id = start_tournament(old, tournament_id := create_tournament(old, cy)).game
    link_accounts(old, bob)
    [pairing] = user.store.pairings.list_pairings_for_tournament(tournament_id)
    black, white = (bob, cy) if pairing.black == bob.player.id else (cy, bob)
    assert (pairing.black, pairing.white) == (black.player.id, white.player.id)
    play_moves(saved_games.open_game(black, game_id), "f5")
    play_moves(saved_games.open_game(white, game_id), "d6")
    assert user.store.games.find_by_id(game_id).game.names == [black.player.name, white.player.name]


def test_merging_two_entrants_forfeits_game_of_old_account(connect_member, user):
    old, bob = connect_member("old"), connect_member("bob")
    start_tournament(old, tournament_id := create_tournament(old, bob))
    with pytest.raises(OrphanedAccountError):
        link_accounts(old, bob)
    assert get_entrant_statuses(user.store, tournament_id) == {"old": EntrantStatus.IN, "bob": EntrantStatus.IN}
    link_accounts(old, bob, abandon_account=True)
    assert get_entrant_statuses(user.store, tournament_id) == {"old": EntrantStatus.LEFT, "bob": EntrantStatus.IN}
    [pairing] = user.store.pairings.list_pairings_for_tournament(tournament_id)
    assert pairing.forfeit
    assert pairing.result is (PairingResult.BLACK if pairing.black == bob.player.id else PairingResult.WHITE)


def test_player_with_another_device_keeps_tournament_entries(connect_member, user):
    old, bob = connect_member("old"), connect_member("bob")
    user.store.members.admit_member("old", "laptop")
    tournament_id = create_tournament(old)
    link_accounts(old, bob)
    assert get_entrant_statuses(user.store, tournament_id) == {"old": EntrantStatus.IN}
