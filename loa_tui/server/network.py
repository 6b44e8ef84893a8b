"""IP address classification, interface discovery, and listening socket options for SSH and HTTP."""

import ipaddress
import os
import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address, IPv6Address
from typing import Any

import psutil

from loa_tui.rules import LoaError

type IpAddress = IPv4Address | IPv6Address

# One subscriber has a whole IPv6 network with this prefix length.
_IPV6_PREFIX_LENGTH = 64
# Documentation addresses (RFC 5737, RFC 3849), which only a default route matches.
_ROUTE_LOOKUP_ADDRESSES = {socket.AF_INET: "203.0.113.1", socket.AF_INET6: "2001:db8::1"}
_DISCARD_PORT = 9
# `is_private` is unsuitable: it includes 6to4 and Teredo, which cross the internet, and excludes 100.64.0.0/10, which
# VPNs such as Tailscale use.
_PRIVATE_NETWORKS = tuple(
    map(ipaddress.ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"))
)


def parse_address(text: str) -> IpAddress | None:
    """Parse `text` as an IP address, converting an IPv4-mapped address to IPv4. Return None if `text` is invalid."""
    with suppress(ValueError):
        address = ipaddress.ip_address(text)
        return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
    return None


def compute_rate_limit_key(text: str) -> str:
    """Return the rate limit key of the IP address `text`: the address itself for IPv4, or its /64 network for IPv6."""
    if isinstance(address := parse_address(text), IPv6Address):
        return str(ipaddress.ip_network((int(address), _IPV6_PREFIX_LENGTH), strict=False))
    return str(address or text)


def is_private_address(address: IpAddress) -> bool:
    """Return whether `address` is loopback, link-local or in a private network."""
    return address.is_loopback or address.is_link_local or any(address in network for network in _PRIVATE_NETWORKS)


def is_wildcard_host(host: str) -> bool:
    """Return whether listening on `host` means listening on every interface."""
    address = parse_address(host)
    return address.is_unspecified if address else not host


def list_interface_addresses() -> list[IpAddress]:
    """Return the IP addresses of the network interfaces that are up and connected, without IPv6 zone IDs."""
    stats = psutil.net_if_stats()
    return [
        ipaddress.ip_address(entry.address.partition("%")[0])
        for name, entries in psutil.net_if_addrs().items()
        # An alias such as eth0:1 has the state of its interface.
        if (interface := stats.get(name) or stats.get(name.partition(":")[0])) and interface.isup
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6)
    ]


def find_default_route_address(family: socket.AddressFamily) -> IpAddress | None:
    """Return the source address of the default route for `family`, or None if there is no such route."""
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as udp_socket:
        # Connecting a UDP socket only reads the routing table. No packet is sent.
        udp_socket.connect((_ROUTE_LOOKUP_ADDRESSES[family], _DISCARD_PORT))
        return parse_address(udp_socket.getsockname()[0])
    return None


def list_advertised_hosts(host: str) -> list[str]:
    """Return the addresses at which clients can reach a listener bound to `host`. Generated URLs use the first.

    If `host` is a wildcard, the default routes' source addresses come first, and then the other interfaces' addresses.
    Within each group, IPv4 precedes IPv6.
    """
    if not is_wildcard_host(host):
        return [host]
    families = [socket.AF_INET] if isinstance(parse_address(host), IPv4Address) else [socket.AF_INET, socket.AF_INET6]
    default_addresses = [find_default_route_address(family) for family in families]
    addresses = [
        address
        for address in list_interface_addresses()
        if not (address.is_loopback or address.is_link_local) and (address.version == 4 or socket.AF_INET6 in families)
    ]
    addresses.sort(key=lambda address: (address not in default_addresses, address.version))
    return [str(address) for address in addresses] or ["127.0.0.1"]


def format_alternative_address_lines(hosts: list[str]) -> list[str]:
    """Return a list with the start-up message that names the alternative addresses `hosts[1:]`.

    Return an empty list if `hosts` has only one entry.
    """
    return [f"This machine's other addresses: {', '.join(hosts[1:])}"] if hosts[1:] else []


_KERNEL_BACKLOG = 1024
_ACCEPT_BATCH_SIZE = 16
# A connection is accepted, evicts another, and that one's descriptor is closed within this many event loop iterations.
_EVICTION_ITERATIONS = 6
ACCEPT_FILE_COUNT = _EVICTION_ITERATIONS * (_ACCEPT_BATCH_SIZE + 1)
"""The number of file descriptors reserved per listener for connections that are accepted but not yet counted by a
limiter.
"""


@contextmanager
def translate_listen_errors(host: str, port: int) -> Iterator[None]:
    """Translate a failure to listen on `host` and `port` into a `LoaError` that names the cause."""
    try:
        yield
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None) or 0
        cause = os.strerror(code) if code > 0 else error
        raise LoaError(f"can't listen on {host} port {port}: {cause}") from None


def create_listen_options(host: str, port: int) -> dict[str, Any]:
    """Return keyword arguments for `loop.create_server` or `asyncssh.listen` on `host` and `port`.

    Call `increase_listen_backlog` once the server is listening.
    """
    # On Unix, asyncio accepts `backlog` connections at a time, so a large one lets a flood exhaust file descriptors.
    backlog = _KERNEL_BACKLOG if sys.platform == "win32" else _ACCEPT_BATCH_SIZE
    address = parse_address(host)
    if is_wildcard_host(host) and not (address and address.version == 4) and socket.has_dualstack_ipv6():
        # asyncio would set IPV6_V6ONLY.
        dual_stack_socket = socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True)
        return {"sock": dual_stack_socket, "backlog": backlog}
    return {"host": host, "port": port, "backlog": backlog}


def increase_listen_backlog(listening_sockets: Iterable[socket.socket]) -> None:
    """Increase the kernel's listen backlog for each of `listening_sockets`.

    This does not change the number of connections that asyncio accepts per event loop iteration.
    """
    for listening_socket in listening_sockets:
        with listening_socket.dup() as duplicate:  # asyncio's wrapper has no `listen`.
            duplicate.listen(_KERNEL_BACKLOG)
