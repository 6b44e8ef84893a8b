"""Tests of the club commands in plain mode."""

import re

import pytest

from loa_tui.club import lobby
from loa_tui.game import saved_games
from loa_tui.plain import help
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import Backend
from loa_tui.session.user_session import UserSession
from tests.plain.test_repl import run_repl_script
from tests.support.helpers import SHORTEST_GAME, run_cli, start_game


class RemoteBackend(Backend):
    is_remote = True


@pytest.fixture
def connected_users(user):
    users = [
        UserSession(user.store, user.store.players.register_player(name, name), RemoteBackend())
        for name in ("bob", "cy")
    ]
    for connection_id, connected_user in enumerate(users):
        user.store.lobby.add_connection(connection_id, connected_user.player.id)
    return users


def run_plain_mode_commands(user, *commands):
    return run_repl_script(start_game(user, LOA, None), *commands)[1]


def test_every_help_example_has_a_handler(connected_users):
    unhandled_pattern = re.compile("not a move or a command|not how .* is used")
    invalid_commands = ["xyzzy", "watch"]
    unhandled_commands = [
        command
        for command in (*help.list_example_commands(is_remote=True), *invalid_commands)
        if unhandled_pattern.search(run_plain_mode_commands(connected_users[0], command))
    ]
    assert unhandled_commands == invalid_commands


def test_challenge_commands_update_lobby(connected_users):
    bob, cy = connected_users
    run_plain_mode_commands(bob, "challenge cy reversi 3d white", "challenge anyone 5+3 casual")
    output = run_plain_mode_commands(cy, "who", "members", "offers", "decline bob")
    assert "Here: bob and cy." in output
    assert "Reversi, 3d, rated" in output
    assert "declined bob's offer" in output
    assert [challenge.receiver_id for challenge in lobby.list_challenges(bob)] == [None]
    output = run_plain_mode_commands(bob, "withdraw", "withdraw", "offers", "challenge nobody", "watch")
    assert all(
        expected in output for expected in ("withdrawn", "no such offer", "No offers", "No member is called", "not how")
    )


def test_finished_game_updates_standings(connected_users):
    bob, cy = connected_users
    run_plain_mode_commands(bob, "challenge cy black")
    white, _ = run_repl_script(start_game(cy, LOA, None), "accept")
    assert f"Game {white.stored_game.id}: bob v cy" in run_plain_mode_commands(bob, "tables")
    assert "Your move against cy" in run_plain_mode_commands(bob, "tables")
    for ply, move in enumerate(SHORTEST_GAME.split()):
        session = saved_games.open_game(connected_users[ply % 2], white.stored_game.id)
        session.play_move(session.history.position.parse_move(move))
    output = run_plain_mode_commands(cy, "standings month", "member bob")
    assert output.index("1  bob") < output.index("2  cy")
    assert "against bob: 0 won, 0 drawn, 1 lost" in output
    assert "1 of 1 game" in run_cli("club", "standings")[1]


def test_club_commands_require_server(user):
    assert "Who is for a server" in run_plain_mode_commands(user, "who")


@pytest.mark.parametrize("command", ["accept", "accept cy", "accept 1"])
def test_accept_command_fails_if_listed_challenge_was_replaced(connected_users, command):
    bob, cy = connected_users
    run_plain_mode_commands(cy, "challenge anyone casual")
    output = run_plain_mode_commands(bob, "offers", lambda: run_plain_mode_commands(cy, "challenge anyone"), command)
    assert "The offer from cy is gone" in output
    assert not lobby.list_live_games(bob)


def test_unlink_rejects_ssh_key_removed_after_it_was_listed(connected_users, user):
    bob, members = connected_users[0], user.store.members
    bob.key_fingerprint = "bob"
    for key in ("phone", "tablet"):
        members.link_device(key, members.issue_link_code(bob.player))
    assert "not one of your keys" in run_plain_mode_commands(
        bob, "keys", lambda: members.unlink_device(bob.player, "phone"), "unlink 2"
    )
    assert members.list_key_fingerprints(bob.player) == ["bob", "tablet"]
