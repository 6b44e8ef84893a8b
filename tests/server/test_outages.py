"""Tests that a server outage never determines a game's result. They use the real OpenSSH client."""

import json
import signal
import sys
import time

import pytest

from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import execute_sql, run_cli
from tests.support.polling import wait_until
from tests.support.server_process import ServerProcess
from tests.support.ssh_clients import (
    click_menu_row,
    needs_ssh,
    open_plain_mode_terminal,
    run_ssh_command,
    send_line,
    start_plain_mode_game,
    start_server_with_limits,
    wait_until_members_connected,
)

pytestmark = [needs_ssh, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]


def get_club_status_json():
    return json.loads(run_cli("club", "status", "--json")[1])


def wait_past_game_deadline(server):
    """Wait until 1.5 seconds after the clock deadline of the unfinished game on `server`.

    The margin gives the server time to end the game if its clock is running.
    """
    [(deadline,)] = execute_sql(
        server.data_directory / STORE_FILE_NAME, "SELECT deadline FROM games WHERE result IS NULL"
    )
    wait_until(lambda: time.time() > deadline + 1.5)


def list_ply_counts_and_end_reasons():
    return [(game["plies"], game["reason"]) for game in json.loads(run_cli("club", "games", "--all", "--json")[1])]


@pytest.mark.parametrize(
    ("simulate_outage", "cause"), [(ServerProcess.lock_store, "locked"), (ServerProcess.simulate_full_disk, "full")]
)
def test_move_survives_database_outage(server, get_key_path, simulate_outage, cause):
    with open_plain_mode_terminal(server, "bob", get_key_path("bob")) as bob:
        with open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann:
            start_plain_mode_game(ann, bob, "0.1+0")
            with simulate_outage(server):
                send_line(ann, "g1g3", "not being saved for now, and no time counts")
                bob.wait_for_text("The server can't save just now")
                assert cause in get_club_status_json()["trouble"]
                # The move must survive her disconnecting.
                send_line(ann, "quit", "The server has your moves")
                assert ann.wait_for_exit() == 0
                wait_past_game_deadline(server)
        bob.wait_for_text("moved g1 to g3")
        send_line(bob, "h7f7", "moved h7 to f7")
        assert list_ply_counts_and_end_reasons() == [(4, None)]
        wait_until(lambda: "the clocks run again" in server.log_path.read_text())
        assert cause in server.log_path.read_text()
        assert get_club_status_json()["trouble"] is None
        bob.wait_for_text("Black ran out of time")


def test_server_downtime_is_not_deducted_from_clocks(server, get_key_path):
    with (
        open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann,
        open_plain_mode_terminal(server, "bob", get_key_path("bob")) as bob,
    ):
        start_plain_mode_game(ann, bob, "0.1+0")
        with server.suspend_processes():
            ann.send_keys("g1g3\r")
            wait_past_game_deadline(server)
        bob.wait_for_text("moved g1 to g3")
        assert run_cli("club", "pause")[0] == 0
        bob.wait_for_text("The host has paused the club")
        assert get_club_status_json()["paused"]
        wait_past_game_deadline(server)
        assert run_cli("club", "resume")[0] == 0
        send_line(bob, "h7f7", "moved h7 to f7")
        assert list_ply_counts_and_end_reasons() == [(4, None)]
    assert "frozen" in server.log_path.read_text()


def test_clocks_stay_paused_after_crash_until_both_players_reconnect(data_directory, get_key_path):
    with (
        ServerProcess(data_directory) as server,
        open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann,
        open_plain_mode_terminal(server, "bob", get_key_path("bob")) as bob,
    ):
        start_plain_mode_game(ann, bob, "0.1+0")
        server.signal_all_processes(signal.SIGKILL)
    with ServerProcess(data_directory) as server, server.open_ssh_terminal("ann", get_key_path("ann")) as ann:
        opened_at = time.time()
        click_menu_row(ann, "Continue", "The server has just started")
        wait_until(lambda: time.time() > opened_at + 7.5)
        assert list_ply_counts_and_end_reasons() == [(2, None)]
        with open_plain_mode_terminal(server, "bob", get_key_path("bob")) as bob:
            bob.wait_for_text("Black ran out of time")


def test_standings_are_correct_after_game_is_aborted_claimed_or_voided(data_directory, get_key_path):
    with (
        start_server_with_limits(data_directory, "first-move-seconds=1", "stall-seconds=4") as server,
        open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann,
        open_plain_mode_terminal(server, "bob", get_key_path("bob")) as bob,
    ):
        wait_until_members_connected("ann", "bob")
        send_line(ann, "challenge bob black 5+3", "You offer bob")
        send_line(bob, "accept", "a first move in")
        ann.wait_for_text("The game was aborted")

        start_plain_mode_game(ann, bob, "reversi", "f5", "d6")
        with open_plain_mode_terminal(server, "eve", None) as eve:
            eve.wait_for_text("to move")
            send_line(eve, f"watch {json.loads(run_cli('club', 'games', '--json')[1])[0]['id']}", "ann v bob")
            send_line(eve, "study", "still being played")
        ann.wait_for_text("Please move: bob can claim the game in 0:0")
        bob.read_until(
            lambda: bob.send_keys("claim\r") or (bob.drain_output(0.2) and "Black left the game" in bob.text)
        )

        # While the server is frozen, both offers are sent before either is delivered.
        ann.wait_for_text("Black left the game")
        with server.suspend_processes():
            ann.send_keys("rematch\r")
            bob.send_keys("rematch\r")
        ann.wait_for_text("bob v ann")
        send_line(ann, "resign", "type abort")
        send_line(ann, "draw", "until each side has moved")
        bob.wait_for_text("bob v ann")
        bob.send_keys("c4\r")
        ann.wait_for_text("Black played c4")
        ann.send_keys("e3\r")
        bob.wait_for_text("White played e3")
        with server.lock_store():
            send_line(ann, "draw", "not being saved for now")
            send_line(bob, "draw", "not being saved for now")
        ann.wait_for_text("both players agreed")
        assert list_ply_counts_and_end_reasons() == [(2, "abandoned"), (2, "agreed")]

        standings_command = f"standings --month {time.strftime('%Y-%m', time.gmtime())} --json"
        assert [row["points"] for row in json.loads(run_ssh_command(server, "x", None, standings_command).stdout)] == [
            1.5,
            0.5,
        ]
        assert run_cli("club", "void", json.loads(run_cli("club", "games", "--all", "--json")[1])[-1]["id"])[0] == 0
        bob.wait_for_text("The host has voided this game")
        assert [row["points"] for row in json.loads(run_ssh_command(server, "x", None, standings_command).stdout)] == [
            1,
            0,
        ]


def test_already_accepted_challenge_starts_no_second_game(server, get_key_path):
    with (
        server.open_ssh_terminal("ann", get_key_path("ann")) as ann,
        open_plain_mode_terminal(server, "bob", get_key_path("bob")) as bob,
        open_plain_mode_terminal(server, "cy", get_key_path("cy")) as cy,
    ):
        send_line(bob, "challenge anyone reversi 3d", "Reversi, 3d")
        send_line(bob, "challenge anyone casual", "no clock, casual")
        click_menu_row(ann, "Club", "Offers")
        ann.send_keys("j")
        ann.wait_for_text("Enter accepts")
        send_line(cy, "accept 2", "You play")
        ann.wait_for_text("gone")
        ann.send_keys("\r?")
        ann.wait_for_text("Keys and rules")
        assert len(list_ply_counts_and_end_reasons()) == 1
