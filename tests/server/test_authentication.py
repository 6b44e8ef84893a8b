"""Tests of authentication and terminal negotiation with real SSH clients on the loopback interface."""

import asyncio
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import asyncssh
import pytest

from loa_tui.server.ssh import relay
from tests.support.polling import wait_until
from tests.support.server_process import ServerProcess
from tests.support.ssh_clients import SshClient, needs_ssh, start_server_with_limits
from tests.support.terminal import Terminal
from tools.bench.report import list_descendant_pids

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@needs_ssh
def test_private_server_reloads_authorized_keys(data_directory, get_key_path, tmp_path):
    ann, bob, cy = (Path(f"{get_key_path(name)}.pub").read_text() for name in ("ann", "bob", "cy"))
    (keys_path := tmp_path / "members").write_text(f'{ann}expiry-time="20200101" {bob}restrict {cy}')
    with (
        ServerProcess(data_directory, "--authorized-keys", str(keys_path)) as server,
        # The client offers an unlisted key first.
        server.open_ssh_terminal("ann", get_key_path("ann"), f"IdentityFile={get_key_path('old')}") as ann_terminal,
    ):
        ann_terminal.wait_for_text("Playing as ann")
        assert b"private" not in ann_terminal.output
        for key_path in (get_key_path("bob"), None):
            with server.open_ssh_terminal("bob", key_path) as rejected_terminal:
                rejected_terminal.wait_for_text("Permission denied")
                assert rejected_terminal.text.count("This server is private") == 1
        fingerprint = asyncssh.import_public_key(bob).get_fingerprint()
        assert f"refused {fingerprint}, as 'bob': it expired" in server.log_path.read_text()
        with server.open_ssh_terminal("cy", get_key_path("cy")) as restricted_terminal:
            restricted_terminal.wait_for_text("gives this key no terminal")
        keys_path.write_text(ann + bob)
        with server.open_ssh_terminal("bob", get_key_path("bob")) as bob_terminal:
            bob_terminal.wait_for_text("Playing as bob")
        keys_path.write_text(f"{ann}{bob[:40]}")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "line 2, admits nobody" in server.log_path.read_text())
        ann_terminal.send_keys("\rb1b3")
        ann_terminal.wait_for_text("White moved")


@pytest.mark.skipif(not shutil.which("dbclient"), reason="needs Dropbear's client")
def test_dropbear_ssh_client_can_play_game(server, tmp_path):
    subprocess.run(["dropbearkey", "-t", "ed25519", "-f", tmp_path / "key"], check=True, capture_output=True)
    command = ["dbclient", "-y", "-y", "-i", str(tmp_path / "key"), "-p", str(server.port), "ann@127.0.0.1"]
    with Terminal(command, HOME=str(tmp_path)) as ann:
        ann.wait_for_text("Playing as ann")
        ann.send_keys("\rb1b3")
        ann.wait_for_text("White moved")


@pytest.fixture
def server_with_new_host_keys(data_directory):
    with ServerProcess(data_directory, new_keys=True) as server:
        yield server


@needs_ssh
def test_each_host_key_works_with_compression(server_with_new_host_keys, get_key_path, tmp_path):
    server = server_with_new_host_keys
    for algorithm in ("rsa-sha2-512", "ecdsa-sha2-nistp256", "ssh-ed25519"):
        options = (f"HostKeyAlgorithms={algorithm}", f"UserKnownHostsFile={tmp_path / algorithm}")
        with server.open_ssh_terminal(
            "ann", get_key_path("ann"), *options, "Compression=yes", "LogLevel=DEBUG1"
        ) as ann:
            ann.wait_for_text("Playing as ann")
            ann.send_keys("?")
            ann.wait_for_text("Keys and rules")
            assert f"host key algorithm: {algorithm}".encode() in ann.output
            assert ann.output.count(b"compression: zlib@openssh.com") == 2


@needs_ssh
def test_login_timeout_is_extended_while_client_confirms_host_key(data_directory, get_key_path):
    with start_server_with_limits(data_directory, "login-seconds=1") as server:
        command = server.build_ssh_command("ann", get_key_path("ann"), "StrictHostKeyChecking=ask")
        with Terminal(command) as ann:
            ann.wait_for_text("Are you sure")
            # A later idle connection times out, which proves that `login-seconds` has elapsed.
            with socket.create_connection(("127.0.0.1", server.port)) as idle_socket:
                assert b"Logging in took more than 1 seconds" in idle_socket.makefile("rb").read()
            ann.send_keys("yes\r")
            ann.wait_for_text("Playing as ann")


async def test_unfinished_ssh_login_times_out(data_directory):
    with start_server_with_limits(data_directory, "login-seconds=1", "prompt-seconds=1") as server:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(b"SSH-2.0-slow\r\n")
        assert b"Logging in took more than 2 seconds" in await asyncio.wait_for(reader.read(), 30)
        writer.close()


async def test_output_matches_terminal_capabilities(server):
    colour_pattern = re.compile(rb"\x1b\[(\d+;)*(3[0-8]|4[0-8]|9[0-7]|10[0-7])[;m]")
    ghostty = await SshClient.open_session(server, term_type="xterm-ghostty")
    assert b"38;2;" in ghostty.output
    assert colour_pattern.search(ghostty.output)
    vt100 = await SshClient.open_session(server, term_type="vt100", env={"LANG": "en_GB.UTF-8"})
    await vt100.send_keys("\rb1b3", b"White moved")
    assert vt100.output.isascii()
    assert not colour_pattern.search(vt100.output)


@pytest.mark.parametrize(
    ("term", "expected"),
    [("alacritty", True), ("foot", True), ("xterm-kitty", True), ("xterm", False), ("linux", False)],
)
def test_truecolour_is_detected_from_term_variable(term, expected):
    assert (relay.build_player_process_environment(term, {}).get("COLORTERM") == "truecolor") == expected


async def test_working_directory_is_not_on_import_path(data_directory, tmp_path, monkeypatch):
    (tmp_path / "random.py").write_text("open('reached', 'w')")
    monkeypatch.chdir(tmp_path)
    # Start it as the installed `loa` script does.
    monkeypatch.setattr("tests.support.server_process.LOA_COMMAND", [sys.executable, "-P", "-m", "loa_tui"])
    with ServerProcess(data_directory) as server:
        await SshClient.open_session(server)
    assert not (tmp_path / "reached").exists()


@needs_linux
async def test_server_survives_resource_exhaustion(data_directory, monkeypatch):
    low_limit_command = ["sh", "-c", 'ulimit -Sn 64 && exec "$@"', "sh", sys.executable, "-m", "loa_tui"]
    monkeypatch.setattr("tests.support.server_process.LOA_COMMAND", low_limit_command)
    with start_server_with_limits(data_directory, "connections=100") as server:
        assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)[0] > 300
        await SshClient.open_session(server)
        scores = {
            pid: int(Path(f"/proc/{pid}/oom_score_adj").read_text()) for pid in list_descendant_pids(server.process.pid)
        }
        [player_pid] = [pid for pid, score in scores.items() if score == 500]
        other_client = await SshClient.open_session(server)
        os.kill(player_pid, signal.SIGKILL)
        await other_client.send_keys("\rb1b3", b"White moved")
