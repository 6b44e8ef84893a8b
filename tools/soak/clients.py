"""Clients for simulated players: an SSH client for plain mode, and a WebSocket client that acts as a browser tab.

After the connection is lost, every method raises `ConnectionError` or an error of the client library.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Protocol

import aiohttp
import asyncssh

from loa_tui.rules import PASS, History
from tests.support.server_process import ServerProcess, derive_client_key
from tests.support.websocket_client import WebSocketClient
from tools.soak.journal import CLOCK, Action
from tools.soak.server import FAULT_SECONDS_RANGE

_RETRY_SECONDS = 1.5
_RESPONSE_TIMEOUT_SECONDS = 3 * FAULT_SECONDS_RANGE[1]


class Client(Protocol):
    @property
    def game_id(self) -> int | None:
        """The ID of the game that the client is displaying, or None."""

    async def read_until(self, predicate: Callable[[], object], timeout_seconds: float) -> bool:
        """Read server output until `predicate` returns true or `timeout_seconds` elapse. Return whether `predicate` was
        satisfied.
        """

    def is_showing_position(self, history: History) -> bool:
        """Return whether the client has received the last position of `history` for the game that it is displaying."""

    async def open_game(self, game_id: int) -> None: ...

    async def send_move(self, move: str) -> bool:
        """Send `move`, and return whether the server accepted it."""

    async def send_action(self, action: Action) -> None: ...

    async def send_challenge(self) -> None: ...

    async def accept_challenge(self, challenge_id: int) -> None: ...

    async def join_tournament(self, tournament_id: int) -> None: ...


class SshClient:
    def __init__(self, process: asyncssh.SSHClientProcess[str]) -> None:
        self._process = process
        self._output = ""
        self.game_id: int | None = None

    async def read_until(self, predicate: Callable[[], object], timeout_seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                while not predicate():
                    if not (text := await self._process.stdout.read(65_536)):
                        raise ConnectionError("the SSH session has ended")
                    self._output += text
        return bool(predicate())

    async def _send_line(self, line: str, response_pattern: str, timeout_seconds: float = _RETRY_SECONDS) -> bool:
        offset = len(self._output)
        self._process.stdin.write(f"{line}\n")
        return await self.read_until(lambda: re.search(response_pattern, self._output[offset:]), timeout_seconds)

    def is_showing_position(self, history: History) -> bool:
        # In Reversi a square is played once, so the sentence identifies the position.
        move_plies = [ply for ply, move in enumerate(history.moves) if move != PASS]
        return not move_plies or history.describe_ply(move_plies[-1]) in self._output

    async def open_game(self, game_id: int) -> None:
        self._output = ""
        is_open = await self._send_line(f"resume {game_id}", "You play", _RESPONSE_TIMEOUT_SECONDS)
        self.game_id = game_id if is_open else None

    async def send_move(self, move: str) -> bool:
        await self._send_line(move, rf"played {move}|turn\.|is over|ran out", _RESPONSE_TIMEOUT_SECONDS)
        return f"played {move}" in self._output

    async def send_action(self, action: Action) -> None:
        await self._send_line(action, "resigned|agreed|offered")

    async def send_challenge(self) -> None:
        await self._send_line(f"challenge anyone reversi {CLOCK}", "You offer")

    async def accept_challenge(self, challenge_id: int) -> None:
        await self._send_line(f"accept {challenge_id}", "You play")

    async def join_tournament(self, tournament_id: int) -> None:
        await self._send_line(f"join {tournament_id}", "You have joined")


@asynccontextmanager
async def connect_ssh(server_process: ServerProcess, name: str) -> AsyncIterator[Client]:
    async with await server_process.connect_ssh(name, derive_client_key(name)) as connection:
        yield SshClient(await connection.create_process("plain", term_type="dumb", errors="replace"))


class BrowserClient:
    def __init__(self, tab: WebSocketClient) -> None:
        self._tab = tab

    @property
    def game_id(self) -> int | None:
        match = re.fullmatch(r"/game/(\d+)", self._tab.view.get("path", ""))
        return int(match[1]) if match else None

    async def read_until(self, predicate: Callable[[], object], timeout_seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                while not predicate():
                    await self._tab.receive_view()
        return bool(predicate())

    async def send_request(self, command: str, value: object = "", /, **fields: str) -> bool:
        """Send a request and wait for its response. Return whether the server accepted it."""
        request_id = await self._tab.send_request(command, value, **fields)
        if not await self.read_until(lambda: self._tab.view.get("replyTo") == request_id, _RESPONSE_TIMEOUT_SECONDS):
            raise ConnectionError(f"request {command!r} had no response in {_RESPONSE_TIMEOUT_SECONDS} seconds")
        return "error" not in self._tab.view

    def _count_displayed_discs(self) -> int:
        return sum(int(seat["tally"].split()[0]) for seat in self._tab.view.get("players", ()))

    def is_showing_position(self, history: History) -> bool:
        return self._count_displayed_discs() == (history.position.black | history.position.white).bit_count()

    async def open_game(self, game_id: int) -> None:
        await self.send_request("open", f"/game/{game_id}")

    async def send_move(self, move: str) -> bool:
        disc_count = self._count_displayed_discs()
        await self.send_request("move", move, token=self._tab.view["token"])
        return self._count_displayed_discs() > disc_count

    async def send_action(self, action: Action) -> None:
        await self.send_request("action", action)

    async def send_challenge(self) -> None:
        await self.send_request("open", "/friend")
        await self.send_request("challenge", game="reversi", clock=CLOCK, side="", stakes="rated")

    async def accept_challenge(self, challenge_id: int) -> None:
        await self.send_request("open", "/lobby")
        await self.send_request("accept", challenge_id)

    async def join_tournament(self, tournament_id: int) -> None:
        await self.send_request("open", f"/tournament/{tournament_id}")
        await self.send_request("join")


@asynccontextmanager
async def connect_browser(server_process: ServerProcess, name: str) -> AsyncIterator[Client]:
    async with aiohttp.ClientSession() as session:
        client = BrowserClient(tab := await WebSocketClient.connect(session, server_process.page_url, name))
        await client.send_request("open", "/you")
        if json.dumps(name) not in json.dumps(tab.view) and not await client.send_request("rename", name=name):
            raise ConnectionError(f"the server refused the name {name!r}: {tab.view['error']}")
        yield client
