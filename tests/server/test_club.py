"""Tests of club features on a real loopback server, using the OpenSSH client."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import SHORTEST_GAME, execute_sql, run_cli
from tests.support.polling import wait_until
from tests.support.server_process import ServerProcess
from tests.support.ssh_clients import (
    add_ssh_members,
    click_menu_row,
    needs_ssh,
    open_plain_mode_terminal,
    run_ssh_command,
    send_line,
    start_plain_mode_game,
)
from tests.support.terminal import DOWN, RIGHT

pytestmark = needs_ssh


def test_clock_expires_with_both_players_offline(server, get_key_path):
    with (
        open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann,
        open_plain_mode_terminal(server, "bob", get_key_path("bob")) as bob,
    ):
        start_plain_mode_game(ann, bob, "0.1+0")
    wait_until(
        lambda: execute_sql(server.data_directory / STORE_FILE_NAME, "SELECT 1 FROM games WHERE reason = 'time'")
    )
    standings = json.loads(run_ssh_command(server, "x", None, "standings --json").stdout)
    assert [(row["name"], row["rating"], row["games"]) for row in standings] == [("bob", 1662, 1), ("ann", 1338, 1)]
    with server.open_ssh_terminal("bob", get_key_path("bob")) as bob:
        bob.wait_for_text("While you were gone, you won against ann")
        click_menu_row(bob, "Finished", "1662")


def test_correspondence_game_survives_restart(data_directory, get_key_path):
    with ServerProcess(data_directory) as server:
        add_ssh_members(get_key_path, "bob")
        with open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann:
            send_line(ann, "challenge bob 3d white", "You offer bob a game")
    with ServerProcess(data_directory) as server, server.open_ssh_terminal("bob", get_key_path("bob")) as bob:
        click_menu_row(bob, "Club", "Offers")
        click_menu_row(bob, "ann, to you", "3d 0h")
        bob.send_keys("b1b3")
        bob.wait_for_text("moved b1 to b3")
    with (
        ServerProcess(data_directory) as server,
        server.open_ssh_terminal("bob", get_key_path("bob")) as bob,
        open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann,
    ):
        bob.wait_for_text("Playing as bob")
        ann.wait_for_text("bob v ann")
        ann.send_keys("a2c2\r")
        bob.wait_for_text("Your move against ann")
        bob.read_until(lambda: b"\x1b]2;Your move" in bob.output)


def test_tui_plays_full_game_against_plain_mode(server, get_key_path):
    with (
        server.open_ssh_terminal("ann", get_key_path("ann")) as ann,
        open_plain_mode_terminal(server, "bob", get_key_path("bob")) as bob,
    ):
        bob.wait_for_text("to move")
        click_menu_row(ann, "Club", "Players")
        click_menu_row(ann, "bob", "You play")
        ann.send_keys(f"{DOWN}{RIGHT}{DOWN}{RIGHT * 3}\r")
        bob.wait_for_text("ann offers you a game: Lines of Action, 5+3, rated")
        send_line(bob, "accept", "You play White")
        ann.wait_for_text("ann v bob")
        ann.send_keys("t2")
        bob.wait_for_text("ann: Good luck")
        with open_plain_mode_terminal(server, "eve", None) as eve:
            eve.wait_for_text("to move")
            eve.send_keys(f"watch {json.loads(run_cli('club', 'games', '--json')[1])[0]['id']}\r")
            ann.wait_for_text("eve (guest-3) watching")
        for ply, move in enumerate(SHORTEST_GAME.split()):
            ann.send_keys(move) if ply % 2 == 0 else bob.send_keys(f"{move}\r")
            for terminal in (ann, bob):
                terminal.wait_for_text(f"moved {move[:2]} to {move[2:]}")
            if ply == 1:
                ann.send_keys("o")
                bob.wait_for_text("ann offers a draw")
        bob.wait_for_text("Your club rating: 1338")
        ann.wait_for_text("1662")


def test_accepted_challenge_does_not_interrupt_current_game(server, get_key_path):
    with (
        server.open_ssh_terminal("ann", get_key_path("ann")) as ann,
        open_plain_mode_terminal(server, "bob", get_key_path("bob")) as bob,
    ):
        click_menu_row(ann, "Club", "Offer a game to anyone")
        ann.send_keys("\r\r")
        ann.wait_for_text("You, to anyone")
        ann.send_keys("\x1b")
        ann.wait_for_text("The Daily")
        ann.send_keys("\x1b[Hll\r")
        ann.wait_for_text("to move")
        send_line(bob, "accept", "You play")
        ann.wait_for_text("has begun")
        ann.send_keys("f5")
        ann.wait_for_text("White played")


@pytest.mark.parametrize("is_private", [False, True])
def test_linked_key_works_until_unlinked(data_directory, get_key_path, is_private):
    args = ("--authorized-keys", f"{get_key_path('ann')}.pub") if is_private else ()
    with (
        ServerProcess(data_directory, *args) as server,
        open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann,
    ):
        send_line(ann, "link", "Within 10 minutes")
        code = re.search(r"\d{4}-\d{4}-\d{4}", ann.text)[0]
        with server.open_ssh_terminal("0000-0000-0000", get_key_path("thief")) as wrong_code_terminal:
            wrong_code_terminal.wait_for_text("code is wrong")
        with server.open_ssh_terminal(code if is_private else "ann", get_key_path("phone")) as phone:
            if not is_private:
                phone.wait_for_text("IdentitiesOnly")
                phone.send_keys(f"{code}\r")
            phone.wait_for_text("This key is now ann's" if is_private else "Playing as ann")
        with server.open_ssh_terminal("x", get_key_path("phone")) as phone:
            phone.wait_for_text("Playing as ann")
            send_line(ann, "unlink 2", "is removed")
            phone.wait_for_text("This key has been removed")
        assert run_ssh_command(server, "x", get_key_path("phone"), "games").returncode
    assert code not in server.log_path.read_text()


def test_linked_key_inherits_restrictions_of_issuing_key(data_directory, get_key_path, tmp_path):
    line = Path(f"{get_key_path('ann')}.pub").read_text()
    (keys_path := tmp_path / "members").write_text(line)
    with (
        ServerProcess(data_directory, "--authorized-keys", str(keys_path)) as server,
        open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann,
    ):
        send_line(ann, "link", "Within 10 minutes")
        keys_path.write_text(f'from="10.0.0.0/8" {line}')
        with server.open_ssh_terminal(re.search(r"\d{4}-\d{4}-\d{4}", ann.text)[0], get_key_path("phone")) as phone:
            assert phone.wait_for_exit() == 0
            assert "Playing as" not in phone.text
        assert run_ssh_command(server, "x", get_key_path("phone"), "who").returncode
    assert "may not come from 127.0.0.1" in server.log_path.read_text()


def test_link_code_is_rejected_on_database_error(data_directory, get_key_path):
    with ServerProcess(data_directory, "--authorized-keys", f"{get_key_path('ann')}.pub") as server:
        add_ssh_members(get_key_path, "bob")
        run_cli("club", "link", "bob")
        execute_sql(data_directory / STORE_FILE_NAME, "DROP TABLE link_guesses")
        with server.open_ssh_terminal("0000-0000-0000", get_key_path("stranger")) as stranger:
            stranger.wait_for_text("can't be checked")
            assert stranger.wait_for_exit() == 0
            assert "Club" not in stranger.text


def test_link_code_switches_session_to_issuing_member(server, get_key_path):
    add_ssh_members(get_key_path, "ann")
    with server.open_ssh_terminal("new", get_key_path("phone")) as phone:
        click_menu_row(phone, "Club", "Your keys")
        click_menu_row(phone, "Your keys", "this device")
        click_menu_row(phone, "I have a code", "The code from")
        send_line(phone, run_cli("club", "link", "ann")[1].split()[-1], "Playing as ann")
    with open_plain_mode_terminal(server, "newer", get_key_path("tablet")) as tablet:
        send_line(tablet, f"link {run_cli('club', 'link', 'ann')[1].split()[-1]}", "You are ann")
    assert [(row["name"], len(row["keys"])) for row in json.loads(run_cli("club", "members", "--json")[1])] == [
        ("ann", 3)
    ]


def test_admin_commands_take_effect_during_live_game(data_directory, get_key_path):
    with ServerProcess(data_directory, "--authorized-keys", f"{get_key_path('ann')}.pub") as server:
        add_ssh_members(get_key_path, "bob")
        with (
            open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann,
            open_plain_mode_terminal(server, "x", get_key_path("bob")) as bob,
        ):
            start_plain_mode_game(ann, bob, "")
            add_ssh_members(get_key_path, "cy")
            assert "ann" in run_ssh_command(server, "cy", get_key_path("cy"), "who").stdout
            assert run_cli("club", "say", "[b]Back\x1b in five")[0] == run_cli("club", "rename", "ann", "anna")[0] == 0
            ann.wait_for_text("The host says: [b]Back in five")
            assert run_cli("club", "status")[1].startswith("The server is running. 3 members, 2 connected, 1 open game")
            assert "ended 1 game" in run_cli("club", "remove", "bob")[1]
            bob.wait_for_text("The host has removed you")
            ann.wait_for_text("White left the game")
            assert "removed" in run_ssh_command(server, "bob", get_key_path("bob"), "games").stderr
            assert run_cli("club", "kick", "anna")[0] == 0
            ann.wait_for_text("The host has disconnected you")
    assert run_cli("games")[0] == run_cli("stats")[0] == 0
    assert len(execute_sql(data_directory / STORE_FILE_NAME, "SELECT 1 FROM players")) == 3
    assert run_cli("club", "who")[1] == "Nobody is connected.\n"
    assert "private key" in run_cli("club", "add", "dee", str(get_key_path("dee")))[2]
    assert "is cy's already" in run_cli("club", "add", "dee", f"{get_key_path('cy')}.pub")[2]
    assert "no club" in run_cli("club", "status", LOA_HOME=str(data_directory / "none"))[2]
    assert not (data_directory / "none").exists()


def test_ssh_commands_access_only_the_callers_games(server, get_key_path, tmp_path):
    ssh, *rest = server.build_ssh_command("ann", get_key_path("ann"))
    piped = subprocess.run([ssh, "-tt", *rest, "plain"], input="b1b3\n", capture_output=True, text=True, timeout=30)
    assert "White moved" in piped.stdout
    add_ssh_members(get_key_path, "bob")
    [game] = json.loads(run_ssh_command(server, "bob", get_key_path("ann"), "games --json").stdout)
    assert "b1-b3" in run_ssh_command(server, "ann", get_key_path("ann"), f"export {game['id']}").stdout
    assert run_ssh_command(server, "ann", get_key_path("ann"), "export --to csv").stdout.startswith("Game,Date")
    assert "b1-b3" in run_ssh_command(server, "ann", get_key_path("ann"), "export --no-passes").stdout
    assert "export [ID]" in run_ssh_command(server, "x", None, "help").stdout
    for name, args, cause in (
        ("bob", f"export {game['id']}", "no saved game"),
        ("stranger", "games", "member's key"),
        ("ann", "export ../loa.sqlite3", "only the game"),
        ("ann", f"games; touch {tmp_path}/reached", "only the game"),
    ):
        result = run_ssh_command(server, "ann", get_key_path(name), args)
        assert (result.returncode, result.stdout) == (1, "")
        assert cause in result.stderr
    assert not Path(tmp_path, "reached").exists()
    assert [row["name"] for row in json.loads(run_cli("club", "members", "--json")[1])] == ["ann", "bob"]
