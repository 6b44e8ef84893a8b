"""Tests of the HTTP listener's security headers, request validation, limits and access control."""

import asyncio
import json
import subprocess
import sys
import urllib.request

import aiohttp
import pytest

from loa_tui.server.http.request_validation import Site
from loa_tui.server.limits import RateLimiter
from loa_tui.server.network import compute_rate_limit_key
from tests.support.helpers import only_unix, run_cli
from tests.support.server_process import ServerProcess, derive_client_key
from tests.support.ssh_clients import needs_ssh, open_plain_mode_terminal, send_line, wait_until_members_connected
from tests.support.websocket_client import WebSocketClient, derive_cookie
from tests.web.test_playing import NEW_GAME_PATH, create_invitation, get_club_json


def start_limited_server(data_directory, *limits, flags=(), has_ssh=False):
    listener_flags = ["--web", "0"] if has_ssh else ["--web", "0", "--no-ssh"]
    return ServerProcess(
        data_directory, *listener_flags, *flags, *(argument for limit in limits for argument in ("--limit", limit))
    )


async def test_http_responses_have_expected_headers(server, http_session, data_directory):
    assert "--host 0.0.0.0" in server.banner
    async with http_session.get(f"{server.page_url}/join/abc") as response:
        cookie = response.cookies["loa"]
        assert (cookie["httponly"], cookie["samesite"], cookie["secure"]) == (True, "Lax", "")
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        assert "unsafe" not in response.headers["Content-Security-Policy"]
    for path in ("/static/..%2Ftab.py", "/static/types.d.ts", "/nothing"):
        assert (await http_session.get(server.page_url + path)).status == 404
    etag = (await http_session.get(f"{server.page_url}/static/main.js")).headers["ETag"]
    assert (await http_session.get(f"{server.page_url}/static/main.js", headers={"If-None-Match": etag})).status == 304


async def test_database_stores_only_cookie_hash(server, open_tab, data_directory):
    await (await open_tab(server, "ann", NEW_GAME_PATH)).play_move()
    stored = b"".join(path.read_bytes() for path in data_directory.iterdir())
    assert b"browser:" in stored
    assert derive_cookie("ann").removeprefix("loa=").encode() not in stored


@pytest.mark.parametrize(
    ("headers", "status"),
    [({"Origin": "http://other.test"}, 403), ({"Origin": "null"}, 403), ({"Origin": ""}, 403)]
    + [({"Host": host, "Origin": f"http://{host}"}, 421) for host in ("other.test", "127.0.0.1.other.test", "[")],
)
async def test_cross_site_websocket_is_rejected(server, http_session, headers, status):
    with pytest.raises(aiohttp.WSServerHandshakeError) as error:
        await WebSocketClient.connect(http_session, server.page_url, "ann", **headers)
    assert error.value.status == status


@pytest.mark.parametrize("is_trusted", [True, False])
async def test_forwarded_headers_require_behind_proxy_flag(data_directory, http_session, is_trusted):
    with start_limited_server(
        data_directory, "browsers-per-address=1", flags=["--behind-proxy"] * is_trusted
    ) as server:
        admissions, tabs = [], []
        for forwarded in ("10.0.0.9, 10.0.0.1", "10.0.0.2", "10.0.0.8, 10.0.0.1"):
            tabs.append(
                await WebSocketClient.connect(
                    http_session, server.page_url, forwarded, **{"X-Forwarded-For": forwarded}
                )
            )
            admissions.append("goodbye" not in await tabs[-1].open_path("/"))
        assert admissions == [True, is_trusted, False]
        response = await http_session.get(server.page_url, headers={"X-Forwarded-Proto": "https"})
        assert bool(response.cookies["loa"]["secure"]) == is_trusted


async def test_browser_limits_are_enforced(data_directory, http_session, open_tab):
    with start_limited_server(
        data_directory, "browsers=3", "new-players-an-hour=1", "wishes-a-second=2", "login-seconds=1"
    ) as server:
        ann, bob, cy = [await open_tab(server, name, NEW_GAME_PATH) for name in ("ann", "bob", "cy")]
        assert (
            "full"
            in (await (await WebSocketClient.connect(http_session, server.page_url, "di")).receive_view())["goodbye"]
        )
        assert "error" not in await ann.play_move()
        assert "Too many new players" in (await bob.play_move())["error"]
        for _ in range(12):
            await bob.send_request("refresh")
        await bob.wait_for_view("too much too quickly")
        await cy.send_request("open", "/" * 3000)
        with pytest.raises(ConnectionError):
            await cy.wait_for_view("never")
        reader, writer = await asyncio.open_connection("127.0.0.1", int(server.page_url.rpartition(":")[2]))
        writer.write(b"GET / HTTP/1.1\r\n")
        assert await asyncio.wait_for(reader.read(), 20) == b""
        writer.close()
        assert "path" in await ann.run_action("refresh"), "a tab's own socket has no such deadline"


async def test_requests_over_rate_limit_get_status_429(data_directory, http_session):
    with start_limited_server(data_directory, "requests-a-second=1") as server:
        statuses = [(await http_session.get(server.page_url)).status for _ in range(20)]
    assert statuses[:5] == [200] * 5
    assert 429 in statuses


@pytest.mark.parametrize("text", ["{", "[]", '{"cmd": 1}', '{"value": "/"}', "[" * 2000])
async def test_malformed_request_closes_websocket(server, open_tab, text):
    ann = await open_tab(server, "ann")
    await ann.socket.send_str(text)
    await ann.wait_for_view("could not read")


@pytest.mark.parametrize("command", ["kick", "remove", "revoke"])
async def test_admin_command_disconnects_browser(server, open_tab, command):
    ann, path = await create_invitation(server, open_tab)
    [member] = get_club_json("members")
    wait_until_members_connected(member["name"])
    assert run_cli("club", command, member["devices"][0]["label"] if command == "revoke" else member["name"])[0] == 0
    await ann.wait_for_view("goodbye")
    assert ("goodbye" in (await open_tab(server, "ann")).view) == (command != "kick")
    assert ("Accept" in (await open_tab(server, "bob", path)).button_labels) == (command != "remove")


@needs_ssh
async def test_private_server_requires_link_code(data_directory, open_tab, get_key_path, tmp_path):
    (keys_path := tmp_path / "members").write_text(get_key_path("ann").with_suffix(".key.pub").read_text())
    with (
        start_limited_server(data_directory, flags=["--authorized-keys", str(keys_path)], has_ssh=True) as server,
        open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann,
    ):
        ann.wait_for_text("to move")
        send_line(ann, "invite", "/join/")
        link = next(argument for argument in ann.text.split() if "/join/" in argument)
        for path in ("/", "/lobby", "/daily", "/game/1", NEW_GAME_PATH, link.removeprefix(server.page_url)):
            phone = await open_tab(server, "phone", path)
            for command_name in ("accept", "play", "rename", "refresh"):
                assert "Ask the host" in (view := json.dumps(await phone.run_action(command_name, name="eve")))
                assert "ann" not in view
        assert "wrong" in (await phone.run_action("link", code="0000-0000-0000"))["error"]
        send_line(ann, "link", "/you: ")
        await phone.run_action("link", code=ann.text.partition("/you: ")[2].split()[0])
        phone = await open_tab(server, "phone", "/you")
        await phone.wait_for_view("You are ann.")
        keys_path.write_text("")
        await phone.wait_for_view("goodbye")
        assert "goodbye" in (await open_tab(server, "phone")).view


@pytest.mark.parametrize(
    "args", [["--url", "https://a.test"], ["--behind-proxy"], ["--no-ssh"], ["--web", "--url", "a.test/x"]]
)
def test_invalid_serve_flags_are_rejected(args):
    status, _, errors = run_cli("serve", *args)
    assert status == 1
    assert "--url" in errors


def test_base_url_defaults_to_listen_address():
    assert Site("127.0.0.1", 8080, "https://loa.test/", False).base_url == "https://loa.test"
    assert Site("::1", 8080, None, False).base_url == "http://[::1]:8080"


def test_addresses_in_one_ipv6_network_share_rate_limit_key():
    assert (
        compute_rate_limit_key("2001:db8::1")
        == compute_rate_limit_key("2001:db8::2")
        != compute_rate_limit_key("2001:db8:0:1::1")
    )
    assert compute_rate_limit_key("::ffff:10.0.0.1") == "10.0.0.1"


def test_rate_limiter_refills_after_burst(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    limiter = RateLimiter(2, 4)
    assert [limiter.consume_tokens("a") for _ in range(5)] == [True] * 4 + [False]
    assert limiter.consume_tokens("b")
    now[0] = 1
    limiter.prune_idle_keys()
    assert [limiter.consume_tokens("a") for _ in range(3)] == [True, True, False]


@only_unix
def test_startup_suggests_host_flag_when_ssh_is_enabled(data_directory):
    with start_limited_server(data_directory, has_ssh=True) as server:
        assert server.port
        assert "--host 0.0.0.0" in server.process.stdout.readline() + server.process.stdout.readline()


def test_no_ssh_flag_disables_ssh(server):
    assert server.port is None
    assert "ssh" not in server.banner


@only_unix
def test_web_server_works_without_fork():
    script = "import os, sys; del os.fork; from loa_tui import cli; sys.exit(cli.main(['serve', '--web', '0']))"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as process:
        try:
            with urllib.request.urlopen(process.stdout.readline().split()[-1]) as response:
                assert b"Lines of Action" in response.read()
        finally:
            process.terminate()
    assert process.returncode == 0


@only_unix
async def test_admitted_browser_has_access_until_removed(data_directory, open_tab, tmp_path):
    (keys_path := tmp_path / "members").write_text(derive_client_key("ann").export_public_key().decode())
    with start_limited_server(data_directory, flags=["--authorized-keys", str(keys_path)]) as server:
        for browser in ("phone", "tablet"):
            output = run_cli("club", "admit", "bob")[1]
            assert f"{server.page_url}/you" in output
            await (await open_tab(server, browser)).run_action("link", code=output.split()[-1])
            await (await open_tab(server, browser, "/you")).wait_for_view("You are bob.")
            assert [device["grounds"] for device in get_club_json("members")[0]["devices"]] == ["host"]
            run_cli("club", "remove", "bob")
            assert "goodbye" in (await open_tab(server, browser)).view
