"""Tests that a server prints the correct addresses at startup, and accepts connections on each of those addresses."""

import os
import re
import shutil
import socket
import subprocess
import urllib.request
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from yarl import URL

from loa_tui.server import network
from loa_tui.server.http.request_validation import Site
from tests.support.program import LOA_COMMAND

INTERFACES = {
    "lo": ["127.0.0.1", "::1"],
    "docker0": ["172.17.0.1"],
    "vpn0": ["10.8.0.2"],
    "wlan0": ["fe80::1%wlan0", "fd00::5", "192.168.1.5"],
}


@pytest.fixture
def default_routes(monkeypatch):
    """Mock the network interfaces with `INTERFACES`, and return a mutable dict of default route addresses by address
    family.

    The mock reports the interface docker0 as down.
    """
    routes = {socket.AF_INET: ip_address("192.168.1.5"), socket.AF_INET6: ip_address("fd00::5")}
    entries = {
        name: [
            SimpleNamespace(family=socket.AF_INET6 if ":" in text else socket.AF_INET, address=text) for text in texts
        ]
        for name, texts in INTERFACES.items()
    }
    stats = {name: SimpleNamespace(isup=name != "docker0") for name in INTERFACES}
    monkeypatch.setattr("psutil.net_if_addrs", lambda: entries)
    monkeypatch.setattr("psutil.net_if_stats", lambda: stats)
    monkeypatch.setattr(network, "find_default_route_address", routes.get)
    return routes


@pytest.fixture
def network_namespace():
    """Run this thread and its child processes in a new network namespace that has a disconnected docker0 bridge."""
    if not (hasattr(os, "unshare") and shutil.which("ip")):
        pytest.skip("needs Linux and iproute2")
    with open("/proc/thread-self/ns/net") as original_namespace:
        try:
            os.unshare(os.CLONE_NEWNET)
        except PermissionError:
            pytest.skip("needs permission to create a network namespace")
        try:
            commands = """
                link set lo up
                link add name docker0 type bridge
                link add name port0 master docker0 type veth peer name port1
                address add 172.17.0.1/16 dev docker0
                link set docker0 up
                link add name vpn0 type veth peer name wlan0
                address add 10.8.0.2/24 dev vpn0
                address add 192.168.1.5/24 dev wlan0
                address add fd00::5/64 dev wlan0 nodad
                link set vpn0 up
                link set wlan0 up
                route add default via 192.168.1.1
            """
            subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)
            yield
        finally:
            os.setns(original_namespace, os.CLONE_NEWNET)


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("0.0.0.0", ["192.168.1.5", "10.8.0.2"]),
        ("::", ["192.168.1.5", "fd00::5", "10.8.0.2"]),
        ("::0", ["192.168.1.5", "fd00::5", "10.8.0.2"]),
        ("10.8.0.2", ["10.8.0.2"]),
    ],
)
def test_default_route_address_is_advertised_first(default_routes, host, expected):
    assert network.list_advertised_hosts(host) == expected


def test_active_interfaces_are_advertised_without_default_route(default_routes):
    default_routes.clear()
    assert network.list_advertised_hosts("0.0.0.0") == ["10.8.0.2", "192.168.1.5"]


def test_base_url_falls_back_to_ipv6_route(default_routes):
    del default_routes[socket.AF_INET]
    assert Site("::", 8080, None, False).base_url == "http://[fd00::5]:8080"


@pytest.mark.parametrize(
    ("host", "url", "expected"),
    [("0.0.0.0", None, True), ("0.0.0.0", "http://club.local:8080", False), ("127.0.0.1", None, False)],
)
def test_startup_warns_if_base_url_is_an_ip_address(default_routes, host, url, expected):
    assert ("every phone is logged out" in "".join(Site(host, 8080, url, False).format_startup_lines())) == expected


@pytest.mark.parametrize(
    ("host", "expected"), [("0.0.0.0", ["192.168.1.5", "10.8.0.2"]), ("::", ["192.168.1.5", "10.8.0.2", "fd00::5"])]
)
def test_server_accepts_connections_on_every_advertised_address(network_namespace, data_directory, host, expected):
    command = [*LOA_COMMAND, "serve", "--web", "--host", host]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            output = process.stdout.readline()
            for address in expected:
                with socket.create_connection((address, 2222)) as ssh_socket:
                    assert ssh_socket.recv(8) == b"SSH-2.0-"
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                with opener.open(str(URL.build(scheme="http", host=address, port=8080))) as response:
                    assert response.status == 200
        finally:
            process.terminate()
        output += process.stdout.read()
    assert "NAME@192.168.1.5\n" in output
    assert "players open http://192.168.1.5:8080\n" in output
    assert re.findall("other addresses: (.*)", output) == [", ".join(expected[1:])]
