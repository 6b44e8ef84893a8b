"""A real `loa serve` on a free loopback port, for tests and benchmarks."""

import hashlib
import os
import re
import signal
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
lazy import resource

lazy import asyncssh
lazy from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
lazy from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from loa_tui.storage.files import RSA_HOST_KEY, STORE_FILE_NAME
from tests.support.program import LOA_COMMAND
from tests.support.terminal import DEFAULT_SIZE, Terminal
from tools.bench.report import list_descendant_pids

HAS_SSH = sys.platform != "win32"


@cache
def _generate_rsa_key() -> bytes:
    return asyncssh.generate_private_key("ssh-rsa").export_private_key()


def derive_client_key(name: str) -> asyncssh.SSHKey:
    """Return an SSH key derived deterministically from `name`. Anyone can derive the key, so use it only in tests."""
    key = Ed25519PrivateKey.from_private_bytes(hashlib.sha256(name.encode()).digest())
    return asyncssh.import_private_key(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))


class ServerProcess:
    def __init__(
        self, data_directory: Path, *arguments: str, new_keys: bool = False, program: Sequence[str] = ()
    ) -> None:
        """Start the server on `data_directory`, using the command line `program`.

        Unless `new_keys` is true, a cached RSA host key is reused, since generating a key takes most of a second.
        """
        self.data_directory, self.log_path = data_directory, data_directory / "server.log"
        data_directory.mkdir(exist_ok=True)
        if HAS_SSH and not new_keys and not (data_directory / RSA_HOST_KEY).exists():
            (data_directory / RSA_HOST_KEY).write_bytes(_generate_rsa_key())
        with self.log_path.open("a") as log_file:
            command, env = (
                [*(program or LOA_COMMAND), "serve", "--port", "0", *arguments],
                os.environ | {"LOA_HOME": str(data_directory)},
            )
            # On a full disk, some Python versions leave a truncated .pyc file.
            env["PYTHONDONTWRITEBYTECODE"] = "1"
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log_file, text=True, env=env)
        assert self.process.stdout
        self.banner = self.process.stdout.readline() + self.process.stdout.readline()
        port_match = re.search(r"ssh -p (\d+) NAME@127\.0\.0\.1", self.banner)
        url_match = re.search(r"players open (\S+)", self.banner)
        if not (port_match or url_match):
            raise RuntimeError(f"the server did not start:\n{self.log_path.read_text()}")
        self.port = int(port_match[1]) if port_match else None
        """The SSH port, or None if the server has only HTTP."""
        self.page_url = url_match[1] if url_match else ""
        """The URL of the web page, or "" if the server has only SSH."""

    def __enter__(self) -> ServerProcess:
        return self

    def __exit__(self, *error: object) -> None:
        self.process.terminate()
        self.process.communicate(timeout=30)

    def list_pids(self) -> list[int]:
        """Return the process IDs of the server, its fork server and its session processes."""
        return [self.process.pid, *list_descendant_pids(self.process.pid)]

    def signal_all_processes(self, signal_number: int) -> None:
        for pid in self.list_pids():
            with suppress(ProcessLookupError):
                os.kill(pid, signal_number)

    @contextmanager
    def suspend_processes(self) -> Iterator[None]:
        """Stop all server processes for the duration of the block, as a system suspend does."""
        self.signal_all_processes(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal_all_processes(signal.SIGCONT)

    @contextmanager
    def lock_store(self) -> Iterator[None]:
        """Hold the database's write lock from another connection for the duration of the block."""
        with closing(
            sqlite3.connect(self.data_directory / STORE_FILE_NAME, timeout=30, isolation_level=None)
        ) as connection:
            connection.execute("BEGIN EXCLUSIVE")
            yield

    @contextmanager
    def simulate_full_disk(self) -> Iterator[None]:
        """Make the server's file writes fail for the duration of the block, using `RLIMIT_FSIZE`. Linux only."""
        self._limit_file_size(1)
        try:
            yield
        finally:
            self._limit_file_size(resource.RLIM_INFINITY)

    def _limit_file_size(self, max_bytes: int) -> None:
        for pid in self.list_pids():
            with suppress(ProcessLookupError):
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (max_bytes, resource.RLIM_INFINITY))

    async def connect_ssh(self, name: str, key: asyncssh.SSHKey | None) -> asyncssh.SSHClientConnection:
        assert self.port is not None, "the server has no SSH port"
        keys = [key] if key else None
        # asyncssh tries keyboard-interactive only if it has a password, though the server never asks for one.
        return await asyncssh.connect(
            "127.0.0.1",
            self.port,
            username=name,
            client_keys=keys,
            password="",
            known_hosts=None,
            agent_path=None,
            config=None,
        )

    def build_ssh_command(self, name: str, key: Path | None, *first_options: str) -> list[str]:
        """Return an OpenSSH command that logs in to this server as `name`, with the private key file `key` or with no
        key.

        The command ignores the local user's keys and SSH configuration. `first_options` are `ssh -o` options that
        override this method's defaults.
        """
        options = [
            *first_options,
            "StrictHostKeyChecking=accept-new",
            f"UserKnownHostsFile={self.data_directory}/known_hosts",
            "IdentityAgent=none",
        ]
        options += ["LogLevel=INFO", f"IdentityFile={key}" if key else "PubkeyAuthentication=no", "IdentitiesOnly=yes"]
        flags = [argument for option in options for argument in ("-o", option)]
        return ["ssh", "-F", os.devnull, "-p", str(self.port), *flags, "-l", name, "127.0.0.1"]

    def open_ssh_terminal(self, name: str, key: Path | None, *options: str, **env: str) -> Terminal:
        return Terminal(self.build_ssh_command(name, key, *options), DEFAULT_SIZE, None, **env)
