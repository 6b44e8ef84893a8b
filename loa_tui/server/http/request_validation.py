"""The site's base URL, and validation of a request's host, origin, scheme and client address."""

import ipaddress
import socket
from collections.abc import Sequence
from contextlib import suppress

from aiohttp import web
from yarl import URL

from loa_tui.rules import LoaError
from loa_tui.server.network import (
    IpAddress,
    format_alternative_address_lines,
    is_private_address,
    is_wildcard_host,
    list_advertised_hosts,
    list_interface_addresses,
    parse_address,
)
from loa_tui.text import quote_input


def _parse_base_url(text: str) -> URL:
    with suppress(ValueError):
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and url.path_qs == "/" and not (url.user or url.fragment):
            return url.origin()
    raise LoaError(f"--url needs an address with no path, such as https://loa.example.org, not {quote_input(text)}")


def _parse_proxy_network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    try:
        return ipaddress.ip_network(parse_address(text) or text)
    except ValueError:
        raise LoaError(
            "--trusted-proxy needs an IP address or a network, such as 10.0.0.5 or 10.0.0.0/24, "
            f"not {quote_input(text)}"
        ) from None


def _get_last_header_value(request: web.Request, header_name: str) -> str:
    """Return the last comma-separated value of the header `header_name` in `request`.

    A proxy appends the last value, whereas the client can forge earlier ones.
    """
    return ",".join(request.headers.getall(header_name, [])).rpartition(",")[2].strip()


def _get_server_socket_address(request: web.Request) -> IpAddress | None:
    return parse_address(request.get_extra_info("sockname", [""])[0])


class Site:
    """The HTTP listener's address and proxy configuration."""

    def __init__(
        self, host: str, port: int, url: str | None, behind_proxy: bool, trusted_proxies: Sequence[str] = ()
    ) -> None:
        if trusted_proxies and not behind_proxy:
            raise LoaError("--trusted-proxy needs --behind-proxy")
        self.host, self.port, self._behind_proxy = host, port, behind_proxy
        self._proxy_networks = [_parse_proxy_network(text) for text in trusted_proxies]
        self._url = _parse_base_url(url) if url is not None else None
        self._https_url = self._url if self._url and self._url.scheme == "https" else None
        self._advertised_hosts = list_advertised_hosts(host)
        hostname = socket.gethostname().lower()
        interface_addresses = map(str, list_interface_addresses())
        self._allowed_hosts = {host.lower(), "localhost", hostname, f"{hostname}.local", *interface_addresses}
        if self._url:
            self._allowed_hosts.add(self._url.raw_host or "")

    @property
    def base_url(self) -> str:
        """The scheme, host and port that prefix every link to this server."""
        return str(self._url or URL.build(scheme="http", host=self._advertised_hosts[0], port=self.port))

    def format_startup_lines(self) -> list[str]:
        """Return the lines to print at start-up. The first line contains `base_url`."""
        lines = [f"In a browser, players open {self.base_url}"]
        if self._https_url:
            return [*lines, f"The proxy must forward that address to port {self.port}."]
        link_address = parse_address(URL(self.base_url).host or "")
        if not self._url and (self.host == "localhost" or (link_address and link_address.is_loopback)):
            if is_wildcard_host(self.host):
                return [*lines, "Phones can't reach that address. Connect this machine to a network, and start again."]
            return [*lines, "Phones can't reach that address. To let in those on this network, add --host 0.0.0.0"]
        lines += format_alternative_address_lines(self._advertised_hosts)
        if link_address and not is_private_address(link_address):
            lines.append("That address is public, but plain http serves only private ones. Use an https --url.")
        else:
            lines.append("Plain http serves only private networks. For the internet, use an https --url.")
        if link_address:
            lines.append(
                "If the page's address changes, every phone is logged out. "
                "Reserve it in your router's DHCP settings, or give --url a permanent name."
            )
        return lines

    def is_allowed_host(self, request: web.Request) -> bool:
        """Return whether the Host header of `request` names this server. This prevents DNS rebinding."""
        with suppress(ValueError):
            name = URL(f"//{request.headers.get('Host', '')}").raw_host
            return name in self._allowed_hosts or name == str(_get_server_socket_address(request))
        return False

    def is_same_origin(self, request: web.Request) -> bool:
        """Return whether the Origin header of `request` is this site. This prevents cross-site WebSocket hijacking."""
        allowed_origins = [f"http://{request.host}", f"https://{request.host}", str(self._url or "http://")]
        return request.headers.get("Origin") in allowed_origins

    def is_trusted_proxy(self, peer: str) -> bool:
        """Return whether X-Forwarded-For is trusted from the address `peer`."""
        return self._behind_proxy and self._is_loopback_or_proxy_network_address(peer)

    def is_secure(self, request: web.Request) -> bool:
        """Return whether the client sent `request` over https, according to a trusted proxy's X-Forwarded-Proto."""
        return self._get_forwarded_scheme(request) == "https"

    def get_client_address(self, request: web.Request) -> str:
        """Return the IP address of the client that sent `request`.

        This is the X-Forwarded-For value if the TCP peer is a trusted proxy, and otherwise the address of the TCP peer.
        """
        peer = request.remote or "?"
        forwarded = _get_last_header_value(request, "X-Forwarded-For") if self.is_trusted_proxy(peer) else ""
        return str(parse_address(forwarded) or parse_address(peer) or peer)

    def check_scheme(self, request: web.Request) -> None:
        """Raise an HTTP redirect or `HTTPForbidden` if `request` used plain HTTP where HTTPS is required.

        If `--url` is an HTTPS URL, HTTPS is required of all clients. Otherwise it is required only of clients with a
        public IP address.
        """
        if self.is_secure(request):
            return
        if self._https_url:
            is_proxied = "X-Forwarded-For" in request.headers or "X-Forwarded-Proto" in request.headers
            is_for_url = request.host == self._https_url.raw_authority
            if is_proxied and is_for_url and not self._get_forwarded_scheme(request):
                # The client may be at the https address already, so a redirect could loop.
                raise web.HTTPForbidden(
                    text=f"This request has no trusted X-Forwarded-Proto header. The proxy at {request.remote} must "
                    "send one. Unless it is on loopback, the host must also name it with --trusted-proxy."
                )
            raise web.HTTPTemporaryRedirect(f"{self._https_url}/{request.rel_url.raw_path_qs.lstrip('/')}")
        client_address = parse_address(self.get_client_address(request))
        if not client_address or not (
            is_private_address(client_address) or client_address == _get_server_socket_address(request)
        ):
            raise web.HTTPForbidden(
                text=f"Over plain http, this server serves only private addresses, and {client_address} is public. "
                "Its host can put it behind a proxy with TLS, and add an https --url."
            )

    def _is_loopback_or_proxy_network_address(self, peer: str) -> bool:
        address = parse_address(peer)
        return bool(address and (address.is_loopback or any(address in network for network in self._proxy_networks)))

    def _get_forwarded_scheme(self, request: web.Request) -> str:
        # An https --url implies a proxy, since this server has no TLS.
        if (self._behind_proxy or self._https_url) and self._is_loopback_or_proxy_network_address(request.remote or ""):
            return _get_last_header_value(request, "X-Forwarded-Proto").lower()
        return ""
