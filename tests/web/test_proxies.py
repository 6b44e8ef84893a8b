"""Tests of plain HTTP access, cookie expiry, and the peers whose X-Forwarded headers are trusted."""

from unittest.mock import Mock

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from loa_tui.rules.time_control import SECONDS_PER_DAY
from loa_tui.server.http.request_validation import Site
from tests.support.helpers import run_cli
from tests.support.server_process import ServerProcess
from tests.support.websocket_client import WebSocketClient, derive_cookie

HTTPS_URL = "https://loa.test"
PUBLIC_ADDRESS = "198.51.100.7"


def create_mock_request(peer, headers=None):
    transport = Mock(get_extra_info={"peername": (peer, 50000), "sockname": ("10.0.0.1", 8080)}.get)
    return make_mocked_request("GET", "/", {"Host": "loa.test"} | (headers or {}), transport=transport).clone(
        remote=peer
    )


def start_web_server(data_directory, *flags):
    return ServerProcess(data_directory, "--web", "0", "--no-ssh", *flags)


@pytest.mark.parametrize(
    "peer",
    ["127.0.0.9", "::1", "10.1.2.3", "172.31.0.1", "::ffff:192.168.1.9", "100.64.0.1", "fd00::9", "fe80::1%eth0"],
)
def test_plain_http_is_allowed_from_private_addresses(peer):
    assert Site("127.0.0.1", 8080, None, False).check_scheme(create_mock_request(peer)) is None


@pytest.mark.parametrize("peer", [PUBLIC_ADDRESS, f"::ffff:{PUBLIC_ADDRESS}", "172.32.0.1", "2002:c633:6407::1"])
def test_public_peer_is_rejected_despite_forwarded_headers(peer):
    request = create_mock_request(peer, {"X-Forwarded-For": "10.0.0.1", "X-Forwarded-Proto": "https"})
    with pytest.raises(web.HTTPForbidden):
        Site("127.0.0.1", 8080, None, True).check_scheme(request)


@pytest.mark.parametrize(
    ("peer", "is_trusted"),
    [
        ("127.0.0.1", True),
        ("::ffff:127.0.0.1", True),
        ("10.0.0.5", True),
        ("::ffff:10.0.0.5", True),
        ("10.0.1.5", False),
    ],
)
def test_forwarded_headers_are_trusted_only_from_proxies(peer, is_trusted):
    site = Site("127.0.0.1", 8080, None, True, ["fd00::1", "10.0.0.0/24"])
    request = create_mock_request(
        peer, {"X-Forwarded-For": f"10.9.9.9, {PUBLIC_ADDRESS}", "X-Forwarded-Proto": "https"}
    )
    assert site.get_client_address(request) == (PUBLIC_ADDRESS if is_trusted else peer)
    assert site.is_secure(request) == is_trusted


def test_untrusted_proxy_causes_no_redirect_loop():
    with pytest.raises(web.HTTPForbidden) as error:
        Site("127.0.0.1", 8080, HTTPS_URL, True).check_scheme(
            create_mock_request("10.0.0.5", {"X-Forwarded-Proto": "https"})
        )
    assert "10.0.0.5" in error.value.text
    assert "--trusted-proxy" in error.value.text


def test_site_with_https_url_trusts_forwarded_scheme_but_not_address():
    site = Site("127.0.0.1", 8080, HTTPS_URL, False)
    request = create_mock_request("127.0.0.1", {"X-Forwarded-For": PUBLIC_ADDRESS, "X-Forwarded-Proto": "https"})
    assert (site.is_secure(request), site.get_client_address(request)) == (True, "127.0.0.1")


async def test_plain_http_rejects_public_client(data_directory, http_session):
    headers = {"X-Forwarded-For": PUBLIC_ADDRESS}
    with start_web_server(data_directory, "--behind-proxy") as server:
        response = await http_session.get(server.page_url, headers=headers)
        assert (response.status, dict(response.cookies)) == (403, {})
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await WebSocketClient.connect(http_session, server.page_url, "ann", **headers)


@pytest.mark.parametrize(("scheme", "day_count"), [("http", 30), ("https", 400)])
async def test_existing_cookie_is_renewed(data_directory, http_session, scheme, day_count):
    with start_web_server(data_directory, "--behind-proxy") as server:
        headers = {"Cookie": derive_cookie("ann"), "X-Forwarded-Proto": scheme, "Origin": server.page_url}
        upgrade_headers = {
            "Connection": "upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": "A" * 22 + "==",
        }
        for path, extra_headers, status in (("/", {}, 200), ("/socket", upgrade_headers, 101)):
            async with http_session.get(server.page_url + path, headers=headers | extra_headers) as response:
                cookie = response.cookies["loa"]
                assert (response.status, f"loa={cookie.value}") == (status, derive_cookie("ann"))
                assert (int(cookie["max-age"]), bool(cookie["secure"])) == (
                    day_count * SECONDS_PER_DAY,
                    scheme == "https",
                )


async def test_http_request_is_redirected_to_https_url(data_directory, http_session):
    with start_web_server(data_directory, "--url", HTTPS_URL, "--behind-proxy") as server:
        origin = f"http://127.0.0.1:{server.banner.split()[-1].rstrip('.')}"
        for headers in ({}, {"Host": "loa.test", "X-Forwarded-Proto": "http", "X-Forwarded-For": PUBLIC_ADDRESS}):
            response = await http_session.get(f"{origin}/join/abc?x=1%262", headers=headers, allow_redirects=False)
            assert (response.status, response.headers["Location"]) == (307, f"{HTTPS_URL}/join/abc?x=1%262")
            assert not response.cookies
        assert (
            await http_session.get(origin, headers={"X-Forwarded-Proto": "https"}, allow_redirects=False)
        ).status == 200


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--trusted-proxy", "10.0.0.5"], "need --web"),
        (["--web", "--trusted-proxy", "10.0.0.5"], "needs --behind-proxy"),
        (["--web", "--behind-proxy", "--trusted-proxy", "proxy.test"], "proxy.test"),
        (["--web", "--behind-proxy", "--trusted-proxy", "10.0.0.5/8"], "10.0.0.5/8"),
    ],
)
def test_invalid_trusted_proxy_is_an_error(flags, expected):
    status, _, errors = run_cli("serve", *flags)
    assert (status, len(errors.splitlines())) == (1, 1)
    assert expected in errors
