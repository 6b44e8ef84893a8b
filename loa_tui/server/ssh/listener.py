"""The SSH listener: host keys, authentication and connection limits."""

import asyncio
import logging
from pathlib import Path
from typing import override

import asyncssh

from loa_tui.rules import LoaError
from loa_tui.server.access_control import AccessControl, AuthorizedConnection
from loa_tui.server.hub import Hub
from loa_tui.server.limits import ConnectionLimiter, PendingConnectionPool
from loa_tui.server.network import (
    compute_rate_limit_key,
    create_listen_options,
    format_alternative_address_lines,
    increase_listen_backlog,
    list_advertised_hosts,
    parse_address,
    translate_listen_errors,
)
from loa_tui.server.ssh.fork_server import ForkServerClient
from loa_tui.server.ssh.input_filter import PacketLimiter
from loa_tui.server.ssh.relay import Relay
from loa_tui.storage import files
from loa_tui.storage.files import ECDSA_HOST_KEY, HOST_KEY, PRIVATE_FILE_MODE, RSA_HOST_KEY, get_data_directory
from loa_tui.storage.member_models import RevocationReason, is_link_code
from loa_tui.text import quote_input

_HOST_KEY_ALGORITHMS: dict[str, tuple[str, dict[str, int]]] = {
    HOST_KEY: ("ssh-ed25519", {}),
    ECDSA_HOST_KEY: ("ecdsa-sha2-nistp256", {}),
    RSA_HOST_KEY: ("ssh-rsa", {"key_size": 3072}),
}


def load_host_keys(data_directory: Path) -> list[asyncssh.SSHKey]:
    """Return the host keys in `data_directory`: Ed25519 first, then ECDSA and RSA for older clients."""
    return [load_host_key(data_directory, name) for name in _HOST_KEY_ALGORITHMS]


def load_host_key(data_directory: Path, file_name: str = HOST_KEY) -> asyncssh.SSHKey:
    """Return the host key in the file `file_name` of `data_directory`, generating the file if it is missing.

    Raise `LoaError` if the file is unreadable. The file is not regenerated in that case, because every client would
    then warn that the host key has changed.
    """
    path, (algorithm, options) = data_directory / file_name, _HOST_KEY_ALGORITHMS[file_name]
    try:
        if not path.exists():
            with files.create_temporary_directory(data_directory) as temporary_directory:
                files.create_private_file(temporary_path := temporary_directory / file_name)
                key = asyncssh.generate_private_key(algorithm, None, **options)
                temporary_path.write_bytes(key.export_private_key())
                files.replace_atomically(temporary_path, path)
        if path.stat().st_mode & 0o077:
            path.chmod(PRIVATE_FILE_MODE)
        return asyncssh.read_private_key(path)
    except (OSError, ValueError) as error:
        raise LoaError(f"can't use the host key {path}: {error}") from None


log = logging.getLogger("loa")
# Even at the lowest limits, a few connections can receive the "server is full" message.
_EXTRA_PENDING_COUNT = 4


def _redact_username(username: str) -> str:
    return "a code" if is_link_code(username) else quote_input(username)


class SshServerState:
    """State shared by all SSH connections."""

    def __init__(self, hub: Hub, access_control: AccessControl | None) -> None:
        self.hub, self.limits = hub, hub.limits
        self.connection_limiter = ConnectionLimiter(self.limits.connections, self.limits.per_address)
        self.link_code_limiter = ConnectionLimiter(self.limits.connections, self.limits.per_address)
        """Bounds the processes that check a link code for a key that a private server has not admitted."""
        self.pending_pool = PendingConnectionPool(
            2 * self.limits.connections + _EXTRA_PENDING_COUNT, 2 * self.limits.per_address + _EXTRA_PENDING_COUNT
        )
        self.access_control = access_control
        """None on a public server."""
        self.fork_server = ForkServerClient()
        self.connections: set[SshConnection] = set()
        self.session_tasks: set[asyncio.Task[None]] = set()
        """One task for each player process, which may still be saving after its connection has closed."""
        self.is_closing = False

    async def close(self) -> None:
        self.is_closing = True
        for relay in [connection.relay for connection in self.connections if connection.relay]:
            relay.disconnect("The server is shutting down.")
        await asyncio.gather(*self.session_tasks)
        # Give clients up to 1 second to read their exit messages.
        for _ in range(20):
            await asyncio.sleep(0.05 if any(connection.relay for connection in self.connections) else 0)
        for connection in list(self.connections):
            connection.abort()
        await self.fork_server.stop_server()


class SshConnection(asyncssh.SSHServer):
    """One SSH connection, limited to one session. asyncssh rejects forwarding and SFTP by default."""

    def __init__(self, server: SshServerState) -> None:
        self.server = server
        self.id = next(server.hub.connection_ids)
        self.username = ""
        self.fingerprint: str | None = None
        self.relay: Relay | None = None
        self.allows_pty = True
        self.is_link_attempt = False
        """Whether a private server authenticated it only to check the link code in its username."""
        self._offered_fingerprint: str | None = None
        self._has_sent_banner = False
        self._rejection_message: str | None = None
        """Why a known key that the client offered was rejected."""

    @override
    def connection_made(self, conn: asyncssh.SSHServerConnection) -> None:
        peer = str((conn.get_extra_info("peername") or ["?"])[0])
        self._ssh, self.address = conn, str(parse_address(peer) or peer)
        log.info("connection %d from %s", self.id, self.address)
        self._packet_limiter = PacketLimiter(conn, self.server.limits)
        self.server.connections.add(self)
        self.server.pending_pool.add(self, compute_rate_limit_key(peer), self._abort_for_login_limit)
        self._login_timer = asyncio.get_running_loop().call_later(
            self.server.limits.login_seconds, self._on_login_timeout
        )

    def _abort_for_login_limit(self) -> None:
        log.info("connection %d dropped: too many connections are logging in", self.id)
        self.abort()

    def _release_connection_slot(self) -> None:
        self.server.connection_limiter.slots.pop(self.id, None)
        self.server.link_code_limiter.slots.pop(self.id, None)

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._login_timer.cancel()
        self.server.connections.discard(self)
        if self.server.access_control:
            self.server.access_control.connections.pop(self.id, None)
        self.server.pending_pool.discard(self)
        self._release_connection_slot()
        log.info("connection %d closed%s", self.id, f": {quote_input(str(exc))}" if exc else "")

    def _reset_login_timer(self, delay_seconds: int, total_seconds: int) -> None:
        self._login_timer.cancel()
        self._login_timer = asyncio.get_running_loop().call_later(
            delay_seconds, self._disconnect_if_not_logged_in, total_seconds
        )

    def _on_login_timeout(self) -> None:
        limits = self.server.limits
        if self._ssh.get_extra_info("client_version") and not self.server.access_control:
            # It is an SSH client, whose user may be reading about the host key or typing a passphrase.
            self._reset_login_timer(limits.prompt_seconds, limits.login_seconds + limits.prompt_seconds)
        else:
            self._disconnect_if_not_logged_in(limits.login_seconds)

    def _disconnect_if_not_logged_in(self, elapsed_seconds: int) -> None:
        if self.id not in self.server.connection_limiter.slots:
            reason = f"Logging in took more than {elapsed_seconds} seconds."
            log.info("connection %d refused: %s", self.id, reason)
            self._ssh.disconnect(asyncssh.DISC_BY_APPLICATION, reason)

    @override
    def begin_auth(self, username: str) -> bool:
        self.username, self._offered_fingerprint = username, None
        return True

    @override
    def public_key_auth_supported(self) -> bool:
        return True

    @override
    async def validate_public_key(self, username: str, key: asyncssh.SSHKey) -> bool:
        """Return whether the public `key` may log in as `username`.

        The client's signature is not yet verified, so `fingerprint` is set only later, by `auth_completed`.
        """
        fingerprint = key.get_fingerprint()
        if access_control := self.server.access_control:
            authorization = await access_control.fetch_authorization(fingerprint)
            try:
                self.allows_pty = access_control.authorized_keys.authorize_key(
                    key, self.address, authorization
                ).allows_pty
                self.is_link_attempt = False
            except LoaError as error:
                if (
                    authorization.has_pending_code
                    and is_link_code(username)
                    and authorization.revocation_reason in (None, RevocationReason.UNLINKED)
                ):
                    self._offered_fingerprint, self.is_link_attempt, self.allows_pty = fingerprint, True, True
                    return True
                self._rejection_message = authorization.rejection_message or self._rejection_message
                log.info("connection %d refused %s, as %s: %s", self.id, fingerprint, _redact_username(username), error)
                return False
        self._offered_fingerprint = fingerprint
        return True

    @override
    def kbdint_auth_supported(self) -> bool:
        return True

    @override
    def get_kbdint_challenge(self, username: str, lang: str, submethods: str) -> bool:
        """Return whether keyboard-interactive login succeeds. On a public server, login succeeds without a prompt.

        The client logs in as a guest, so any public key that the client offered earlier is discarded.
        """
        self._offered_fingerprint = None
        if not self.server.access_control:
            return True
        # Clients try keyboard-interactive last, so all of this client's keys have been rejected.
        if not self._has_sent_banner:
            self._has_sent_banner = True
            rejection_line = f"{self._rejection_message}\n" if self._rejection_message else ""
            self._ssh.send_auth_banner(
                f"This server is private: it lets in only the keys on its list.\n{rejection_line}"
            )
        return False

    @override
    def auth_completed(self) -> None:
        if not self.is_link_attempt:
            self._reset_login_timer(self.server.limits.login_seconds, self.server.limits.login_seconds)
        self.fingerprint = self._offered_fingerprint
        log.info("connection %d is %s, as %s", self.id, self.fingerprint or "a guest", _redact_username(self.username))
        if (
            self.server.access_control
            and self.fingerprint
            and not self.is_link_attempt
            and self in self.server.connections
        ):
            self.server.access_control.connections[self.id] = AuthorizedConnection(
                self.fingerprint, self.address, self._disconnect_after_access_loss, self.allows_pty
            )

    def _disconnect_after_access_loss(self, reason: str) -> None:
        if self.relay and self.relay.task:
            self.relay.kick_player(reason)
        else:
            log.info("connection %d dismissed: %s", self.id, reason)
            self._ssh.disconnect(asyncssh.DISC_BY_APPLICATION, reason)

    @override
    def session_requested(self) -> Relay | bool:
        if self.relay:
            return False
        self.relay = Relay(self, self.server.hub, self.server.fork_server)
        return self.relay

    def acquire_connection_slot(self) -> str:
        """Count this connection against the connection limits. Return "" on success, or a rejection message on failure.

        A connection that only submits a link code is counted separately from player connections.
        """
        if self.server.is_closing:
            return "The server is shutting down. Please come back later."
        if self.is_link_attempt:
            return self.server.link_code_limiter.acquire_slot(self.id, self.address)
        if not (rejection := self.server.connection_limiter.acquire_slot(self.id, self.address)):
            self.server.pending_pool.discard(self)
        return rejection

    def limit_channel_packet_rate(self, channel: asyncssh.SSHServerChannel[bytes]) -> None:
        self._packet_limiter.install_packet_rate_check(channel)

    def track_task(self, task: asyncio.Task[None]) -> None:
        self.server.session_tasks.add(task)
        task.add_done_callback(self.server.session_tasks.discard)

    def close(self) -> None:
        """Release the connection slot, and abort the connection after 1 second unless the client closes it first."""
        self._release_connection_slot()
        asyncio.get_running_loop().call_later(1, self.abort)

    def abort(self) -> None:
        self._ssh.abort()


# A player needs a client socket, a pty and an IPC socket, and two more descriptors during start-up.
_FILES_PER_CONNECTION = 6
# An agent may hold many keys, and the member's may come last.
_MAX_AUTH_ATTEMPT_COUNT = 20


class SshListener:
    """The `main.Listener` implementation that serves SSH clients."""

    def __init__(self, host: str, port: int, hub: Hub, access_control: AccessControl | None) -> None:
        # A private server has as many slots again for connections that try a link code.
        self.max_file_count = _FILES_PER_CONNECTION * hub.limits.connections * (2 if access_control else 1)
        self._host, self._port = host, port
        self._server = SshServerState(hub, access_control)
        self.pending_pools = [self._server.pending_pool]
        self._acceptor: asyncssh.SSHAcceptor | None = None

    async def open(self) -> list[str]:
        host_keys = load_host_keys(get_data_directory())
        with translate_listen_errors(self._host, self._port):
            self._acceptor = await self._create_acceptor(host_keys)
            increase_listen_backlog(self._acceptor.sockets)
        await self._server.fork_server.start_server()
        for key in host_keys[1:]:
            log.info("the %s host key is %s", key.get_algorithm(), key.get_fingerprint())
        hosts = list_advertised_hosts(self._host)
        return [
            f"Serving. Players connect with: ssh -p {self._acceptor.get_port()} NAME@{hosts[0]}",
            f"The host key is {host_keys[0].get_fingerprint()}. Ctrl-C stops the server.",
            *format_alternative_address_lines(hosts),
        ]

    async def close(self) -> None:
        if self._acceptor:
            self._acceptor.close()
            await self._server.close()

    async def _create_acceptor(self, host_keys: list[asyncssh.SSHKey]) -> asyncssh.SSHAcceptor:
        return await asyncssh.listen(
            **create_listen_options(self._host, self._port),
            server_factory=lambda: SshConnection(self._server),
            server_host_keys=host_keys,
            # Dropbear guesses this exchange. Unless it is first here too, the two disagree on whether the guess counts.
            kex_algs="^curve25519-sha256",
            # Most clients would choose this cipher, which in asyncssh costs a key press twice what AES does.
            encryption_algs="-chacha20-poly1305@openssh.com",
            encoding=None,
            line_editor=False,
            agent_forwarding=False,
            x11_forwarding=False,
            gss_host=None,
            compression_algs=["none", "zlib@openssh.com"],  # From 2.25, asyncssh bounds what a packet unpacks to.
            max_startups=None,  # The pending pool bounds these.
            max_auth_tries=_MAX_AUTH_ATTEMPT_COUNT,
            login_timeout=0,  # SshConnection's timer also covers session start, and reports the reason.
            keepalive_interval=20,
            keepalive_count_max=3,
            config=None,
        )
