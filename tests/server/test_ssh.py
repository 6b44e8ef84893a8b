"""Tests of SSH sessions on a real loopback server. Gameplay tests use OpenSSH, and rejection tests use asyncssh."""

import asyncio
import json
import shutil
import socket
import subprocess
from contextlib import ExitStack

import asyncssh
import pytest

from loa_tui.server.limits import Limits
from loa_tui.server.ssh.input_filter import InputFilter, InputLimitError
from loa_tui.storage.files import HOST_KEYS, STORE_FILE_NAME
from tests.support.helpers import (
    SHORTEST_GAME,
    execute_sql,
    lock_store,
    read_checkpointed_moves,
    run_cli,
    start_live_game,
)
from tests.support.polling import async_wait_until, wait_until
from tests.support.server_process import ServerProcess, derive_client_key
from tests.support.ssh_clients import (
    SshClient,
    click_menu_row,
    needs_ssh,
    open_plain_mode_terminal,
    start_server_with_limits,
)
from tests.support.terminal import DOWN, RIGHT, UP
from tools.bench.report import list_descendant_pids

ESCAPE = "\x1b[27u"


@needs_ssh
def test_game_resumes_after_server_restart(data_directory, get_key_path):
    with ServerProcess(data_directory) as server, server.open_ssh_terminal("ann", get_key_path("ann")) as ann:
        ann.wait_for_text("Playing as ann")
        ann.send_keys("\rb1b3")
        ann.wait_for_text("White moved")
        ann.resize(40, 14)
        ann.wait_for_text("Last ")
        ann.send_keys("q")
        assert ann.wait_for_exit() == 0
        with server.open_ssh_terminal("another-name", get_key_path("ann")) as reconnected:
            reconnected.wait_for_text("Playing as ann")
            reconnected.send_keys("\r")
            reconnected.wait_for_text("b1-b3")
            server.process.terminate()
            reconnected.wait_for_text("The server is shutting down. Your games are saved")
            assert server.process.wait(30) == 0
    assert (data_directory / "ssh_host_ed25519_key").stat().st_mode & 0o777 == 0o600
    assert "connection 2 from 127.0.0.1" in server.log_path.read_text()
    with ServerProcess(data_directory) as restarted, restarted.open_ssh_terminal("ann", get_key_path("ann")) as ann:
        assert restarted.banner.splitlines()[1] == server.banner.splitlines()[1]
        ann.wait_for_text("Lines of Action, move 2")


@needs_ssh
def test_spectator_sees_every_move_of_live_game(server, get_key_path):
    with (
        server.open_ssh_terminal("ann", get_key_path("ann")) as ann,
        server.open_ssh_terminal("bob", get_key_path("bob")) as bob,
        server.open_ssh_terminal("x", None) as guest,
    ):
        for terminal in (ann, bob, guest):
            click_menu_row(terminal, "Club", "Offer a game to anyone")
        click_menu_row(ann, "bob", "You play")
        ann.send_keys(f"{DOWN}{RIGHT}\r")
        click_menu_row(bob, "ann, to you", "ann v bob")
        ann.wait_for_text("to move")
        click_menu_row(guest, "ann v bob", "to move")
        ann.send_keys("i")
        ann.wait_for_text("no hint in a live game")
        guest.send_keys("d1")
        guest.wait_for_text("You are watching")
        for ply, move in enumerate(SHORTEST_GAME.split()):
            (ann, bob)[ply % 2].send_keys(move)
            for terminal in (ann, bob, guest):
                terminal.wait_for_text(f"moved {move[:2]} to {move[2:]}")
        for terminal in (ann, bob, guest):
            terminal.wait_for_text("Black wins")
        bob.send_keys("p")
        ann.wait_for_text("offers a rematch")
        ann.send_keys("p")
        bob.wait_for_text("bob v ann")
        bob.send_keys("o")
        bob.wait_for_text("until each side has moved")
        for mover, opponent, move in ((bob, ann, "g1g3"), (ann, bob, "a2c2")):
            mover.send_keys(move)
            opponent.wait_for_text(f"moved {move[:2]} to {move[2:]}")
        bob.send_keys("o")
        ann.wait_for_text("bob offers a draw")
        ann.send_keys("o")
        bob.wait_for_text("both players agreed")


def start_game_from_lobby(black, white):
    """Start a live game between the terminals `black` and `white`, which must be on their home screens."""
    click_menu_row(black, "Club", "Offer a game to anyone")
    black.send_keys(f"\r{DOWN}{RIGHT}\r")
    click_menu_row(white, "Club", "Offers")
    click_menu_row(white, ", to anyone", "to move")
    black.wait_for_text("to move")


def play_one_move_per_side(black, white):
    for mover, opponent, move in ((black, white, "g1g3"), (white, black, "h7f7")):
        mover.send_keys(move)
        opponent.wait_for_text(f"moved {move[:2]} to {move[2:]}")


@needs_ssh
def test_win_is_claimable_after_opponent_disconnects(data_directory, get_key_path):
    with (
        start_server_with_limits(data_directory, "claim-seconds=1") as server,
        server.open_ssh_terminal("ann", get_key_path("ann")) as ann,
    ):
        with server.open_ssh_terminal("bob", get_key_path("bob")) as bob:
            start_game_from_lobby(ann, bob)
            play_one_move_per_side(ann, bob)
        ann.wait_for_text("bob has dropped out")
        with server.open_ssh_terminal("bob", get_key_path("bob")) as bob:
            ann.wait_for_text("bob is back")
            click_menu_row(bob, "Continue", "to move")
        ann.wait_for_text("bob has dropped out")
        assert "k claim" not in ann.text  # The side to move can't claim.
        ann.send_keys("b1b3")
        ann.wait_for_text("Press k to claim")
        ann.send_keys("k")
        ann.wait_for_text("left the game")


@needs_ssh
def test_idle_timeout_disconnects_only_the_side_to_move(data_directory, get_key_path, connect_member):
    black, _ = start_live_game(
        *(connect_member(name, derive_client_key(name).get_fingerprint()) for name in ("cy", "bob")), moves="f5 d6"
    )
    with (
        start_server_with_limits(data_directory, "idle-seconds=4") as server,
        open_plain_mode_terminal(server, "bob", get_key_path("bob")) as bob,
    ):
        bob.wait_for_text("Black to move")
        # Neither sends input. Bob connected first, but cy is to move, so cy is disconnected.
        with open_plain_mode_terminal(server, "cy", get_key_path("cy")) as cy:
            cy.wait_for_text("No key was pressed for 4 seconds")
        assert "bob" in run_cli("club", "who")[1]
        black.resign()
        bob.wait_for_text("No key was pressed")


@needs_ssh
def test_failed_write_of_online_status_is_retried(data_directory, get_key_path):
    def list_connected_player_names():
        return execute_sql(
            data_directory / STORE_FILE_NAME, "SELECT name FROM connections JOIN players ON players.id = player"
        )

    with ServerProcess(data_directory) as server, ExitStack() as exit_stack:
        with server.open_ssh_terminal("ann", get_key_path("ann")) as ann:
            ann.wait_for_text("Playing as ann")
        wait_until(lambda: not list_connected_player_names())
        bob = exit_stack.enter_context(server.open_ssh_terminal("bob", get_key_path("bob")))
        bob.wait_for_text("Playing as bob")
        wait_until(list_connected_player_names)
        # Unlike a lock, this fails every write at once, as a full disk does.
        for event in ("INSERT", "DELETE"):
            trigger_body = "BEGIN SELECT raise(ABORT, 'no room'); END"
            execute_sql(
                data_directory / STORE_FILE_NAME,
                f"CREATE TRIGGER no_{event} BEFORE {event} ON connections {trigger_body}",
            )
        bob.send_keys("q")
        assert bob.wait_for_exit() == 0
        exit_stack.enter_context(server.open_ssh_terminal("ann", get_key_path("ann"))).wait_for_text("Playing as ann")
        wait_until(lambda: "no room" in server.log_path.read_text())
        assert list_connected_player_names() == [("bob",)]
        for event in ("INSERT", "DELETE"):
            execute_sql(data_directory / STORE_FILE_NAME, f"DROP TRIGGER no_{event}")
        wait_until(lambda: list_connected_player_names() == [("ann",)])


@needs_ssh
def test_backup_of_running_server_is_restorable(data_directory, get_key_path, tmp_path):
    with ServerProcess(data_directory) as server, server.open_ssh_terminal("ann", get_key_path("ann")) as ann:
        ann.wait_for_text("Playing as ann")
        ann.send_keys("\rb1b3")
        ann.wait_for_text("White moved")
        assert "1 game, 1 player and the host key" in run_cli("backup", str(tmp_path / "club.zip"))[1]
        assert "a server is running" in run_cli("restore", str(tmp_path / "club.zip"))[2]
        ann.send_keys("Ry")
        ann.wait_for_text("resigned")
    assert not list(data_directory.glob(f"{STORE_FILE_NAME}-*"))
    assert len(read_checkpointed_moves(data_directory / STORE_FILE_NAME)) == 1
    assert run_cli("restore", str(tmp_path / "club.zip"), LOA_HOME=str(tmp_path / "moved"))[0] == 0
    with ServerProcess(tmp_path / "moved") as restored, restored.open_ssh_terminal("x", get_key_path("ann")) as ann:
        assert restored.banner.splitlines()[1] == server.banner.splitlines()[1]
        assert all(
            (data_directory / name).read_bytes() == (restored.data_directory / name).read_bytes() for name in HOST_KEYS
        )
        ann.wait_for_text("Lines of Action, move 2")


@needs_ssh
def test_game_survives_missing_database_file(server, data_directory, get_key_path, tmp_path):
    with (
        server.open_ssh_terminal("ann", get_key_path("ann")) as ann,
        server.open_ssh_terminal("bob", get_key_path("bob")) as bob,
    ):
        start_game_from_lobby(ann, bob)
        (data_directory / STORE_FILE_NAME).rename(tmp_path / "away")
        ann.send_keys("b1b3")
        ann.wait_for_text("NOT SAVED")
        with server.open_ssh_terminal("cy", get_key_path("cy")) as cy:
            cy.wait_for_text("Games are not being saved")
        assert not (data_directory / STORE_FILE_NAME).exists()
        (tmp_path / "away").rename(data_directory / STORE_FILE_NAME)
        bob.wait_for_text("moved b1 to b3")
        bob.send_keys("a2c2")
        ann.wait_for_text("moved a2 to c2")
    assert execute_sql(data_directory / STORE_FILE_NAME, "SELECT moves FROM games") == [("b1b3 a2c2",)]


@needs_ssh
def test_shutdown_reports_unsaved_move(data_directory, get_key_path):
    with ServerProcess(data_directory) as server, server.open_ssh_terminal("ann", get_key_path("ann")) as ann:
        ann.wait_for_text("Playing as ann")
        ann.send_keys("\r")
        ann.wait_for_text("to move")
        with lock_store(data_directory):
            ann.send_keys("b1b3")
            ann.wait_for_text("NOT SAVED")
            server.process.terminate()
            ann.wait_for_text("The server is shutting down. Connect again")
        assert b"Not saved: Lines of Action" in ann.output
        assert str(data_directory).encode() not in ann.output
    assert "could not be saved" in server.log_path.read_text()


@needs_ssh
def test_new_player_cannot_take_name_shown_on_leaderboard(server, get_key_path):
    with server.open_ssh_terminal("ann", get_key_path("ann")) as ann, server.open_ssh_terminal("x", None) as guest:
        for terminal in (ann, guest):
            click_menu_row(terminal, "The Daily", "to move")
            terminal.send_keys("Ry")
            terminal.wait_for_text("Score 0")
        with server.open_ssh_terminal("ANN", get_key_path("bob")) as bob:
            bob.wait_for_text("is taken")
            bob.send_keys("[b]\x07x\r")
            bob.wait_for_text("A name has")
            bob.send_keys("bob\r")
            bob.wait_for_text("not played yet")
            click_menu_row(bob, "The Daily", "ranked")
            bob.send_keys("b1b3")
            bob.wait_for_text("White moved")
            bob.send_keys("Ry")
            bob.wait_for_text("Score 0")
            bob.send_keys("l")
            bob.wait_for_text("▸    1  bob")
    assert [row["name"] for row in json.loads(run_cli("scores", "--json")[1])] == ["ann", "bob"]


@needs_ssh
def test_session_without_pty_is_rejected(server, get_key_path, tmp_path):
    for extra_args in ([], [f"touch {tmp_path}/reached"]):
        result = subprocess.run(
            [*server.build_ssh_command("ann", get_key_path("ann")), *extra_args],
            input="",
            capture_output=True,
            text=True,
        )
        assert result.returncode == 1
        assert "ssh -t" in result.stderr
    assert not (tmp_path / "reached").exists()


async def test_ssh_client_cannot_access_files_or_forward_ports(server, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as local_listener:
        attempts = (
            lambda connection: connection.start_sftp_client(),
            lambda connection: connection.open_connection(*local_listener.getsockname()),
            lambda connection: connection.open_unix_connection(str(tmp_path / "socket")),
            lambda connection: connection.start_server(lambda *peer: None, "127.0.0.1", 0),
            lambda connection: connection.start_unix_server(lambda: None, str(tmp_path / "socket")),
        )
        for attempt in attempts:
            async with await server.connect_ssh("ann", None) as connection:
                with pytest.raises((asyncssh.ChannelOpenError, asyncssh.ChannelListenError)):
                    await attempt(connection)
    ann = await SshClient.open_session(
        server, env={"LOA_HOME": str(tmp_path / "reached"), "TEXTUAL_LOG": str(tmp_path / "reached")}
    )
    with pytest.raises(asyncssh.ChannelOpenError):
        await ann.connection.create_process(term_type="xterm")
    await ann.send_keys(f"\x10\x1a\x1c{UP * 3}\r", b"Open a record")
    await ann.send_keys(f"{DOWN * 3}\r", b"Type the moves")
    assert b"Open a file" not in ann.output
    assert not (tmp_path / "reached").exists()


async def test_public_key_without_private_key_does_not_authenticate(server):
    member_key, other_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    await SshClient.open_session(server, "ann", member_key, expected_output=b"Playing as ann")
    [mismatched_keypair] = asyncssh.load_keypairs([other_key])
    mismatched_keypair.public_data = member_key.public_data
    await SshClient.open_session(server, "ann", mismatched_keypair, expected_output=b"You are ann (guest-")


@pytest.mark.parametrize(
    ("limit", "expected"), [("connections=1", b"the server is full"), ("per-address=1", b"only 1 connections")]
)
async def test_connection_limits_are_enforced(data_directory, limit, expected):
    with start_server_with_limits(data_directory, limit) as server:
        first = await SshClient.open_session(server)
        await SshClient.open_session(server, expected_output=expected)
        first.process.stdin.write(b"q")
        await first.connection.wait_closed()
        await SshClient.open_session(server)


async def test_timeouts_close_inactive_connections(data_directory):
    with start_server_with_limits(data_directory, "login-seconds=2", "idle-seconds=2") as server:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        await SshClient.open_session(server, expected_output=b"No key was pressed for 2 seconds")
        assert b"Logging in took more than 2 seconds" in await asyncio.wait_for(reader.read(), 30)
        writer.close()


async def test_terminal_size_is_clamped(data_directory):
    with start_server_with_limits(data_directory, "rows=30") as server:
        ann = await SshClient.open_session(server, term_size=(60_000, 60_000))
        await ann.send_keys("\x1b[48;300;600;0;0t\x1b\xff[48;300;600;0;0t?".encode("latin-1"), b"Keys and rules")
        await ann.wait_for_output(b"scroll")
        assert ann.output.partition(b"Keys and rules")[2].partition(b"scroll")[0].count(b"\n") == 29


async def test_misbehaving_clients_do_not_affect_other_clients(data_directory):
    with start_server_with_limits(data_directory, "unread-bytes=20000") as server:
        normal_client = await SshClient.open_session(server, "good", asyncssh.generate_private_key("ssh-ed25519"))
        markup_client = await SshClient.open_session(
            server, "[/][@click=x]", asyncssh.generate_private_key("ssh-ed25519"), expected_output=b"Choose a name"
        )
        await markup_client.send_keys(b"\xff\x1b[2J\r", b"Choose a name")
        invalid_utf8_client = await SshClient.open_session(server)
        await invalid_utf8_client.send_keys(b"\xff\xc3(\xf0\x9f?", b"Keys and rules")
        await (await SshClient.open_session(server)).send_keys(b"v" * 50_000, b"more than 200 keys a second")
        await (await SshClient.open_session(server)).send_keys(
            b"\x1b[200~" + b"v" * 40_000, b"A paste may have at most"
        )
        async with await server.connect_ssh("deaf", None) as non_reading_connection:
            await non_reading_connection.create_process(term_type="xterm-256color", term_size=(300, 100), window=4096)
            await async_wait_until(lambda: "stopped reading" in server.log_path.read_text())
        await normal_client.send_keys("\rb1b3", b"White moved")
        for client in (normal_client, markup_client, invalid_utf8_client):
            client.connection.abort()
        await async_wait_until(lambda: len(list_descendant_pids(server.process.pid)) <= 1)
    assert "Traceback" not in server.log_path.read_text()
    assert "\x1b" not in server.log_path.read_text()


async def test_crash_traceback_goes_only_to_log(data_directory, interpreted_package_directory, tmp_path, monkeypatch):
    shutil.copytree(interpreted_package_directory, patched_directory := tmp_path / "broken")
    with (patched_directory / "loa_tui/tui/board/widget.py").open("a") as source:
        source.write("Board.move_cursor_to_next_candidate_square = lambda *_: 1 / 0\n")
    monkeypatch.chdir(patched_directory)
    with ServerProcess(data_directory) as server:
        ann = await SshClient.open_session(server)
        await ann.send_keys("\r\t", b"something went wrong")
    assert b"Traceback" not in ann.output
    assert b"move_input.py" not in ann.output
    assert "Traceback" in server.log_path.read_text()
    assert "fault: connection 1 crashed" in server.log_path.read_text()


def test_second_server_on_same_directory_or_port_fails(server, tmp_path):
    assert "another server" in run_cli("serve", "--port", "0")[2]
    assert "already in use" in run_cli("serve", "--port", str(server.port), LOA_HOME=str(tmp_path / "other"))[2]


def test_input_filter_passes_only_allowed_sequences():
    input_filter = InputFilter(Limits())
    assert (
        input_filter.filter_input(b"a\x1b[A\x1b[<0;3;4M\xff\xc3") + input_filter.filter_input(b"\xa9")
        == "a\x1b[A\x1b[<0;3;4Mé".encode()
    )
    assert input_filter.filter_input(b"\x1b[48;3") + input_filter.filter_input(b"00;600;0;0tb") == b"b"
    assert input_filter.filter_input(b"\x1b\x1b[0t[48;9;9;0;0t") == f"{ESCAPE}[48;9;9;0;0t".encode()
    assert (
        input_filter.filter_input(b"\x1b"),
        input_filter.has_partial_sequence,
        input_filter.discard_partial_sequence(),
    ) == (
        b"",
        True,
        ESCAPE.encode(),
    )
    assert (
        input_filter.filter_input(b"\x1b[200~f5\x1b[48;9t\r") + input_filter.filter_input(b"d6\x1b[201~")
        == b"\x1b[200~f5[48;9t\rd6\x1b[201~"
    )
    with pytest.raises(InputLimitError):
        input_filter.filter_input(b"\xff" * 100_000)
