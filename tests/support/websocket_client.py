"""A simulated browser tab, which implements the page's WebSocket protocol without rendering."""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterator
from typing import Any

import aiohttp

from tests.support.polling import async_wait_until

type View = dict[str, Any]
"""A decoded JSON message from the server, or one component of it. Its keys depend on the page."""


def derive_cookie(name: str) -> str:
    """Return a deterministic session cookie derived from `name`. The cookie is predictable, so use it only in tests."""
    return f"loa={hashlib.sha256(name.encode()).hexdigest()}"


def iter_components(view: View) -> Iterator[View]:
    for component in (*view.get("actions", ()), *view.get("components", ())):
        yield component
        yield from iter_components(component)


class WebSocketClient:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self.socket, self.last_message_size = socket, 0
        self.view: View = {}
        self._ids = itertools.count(1)

    @classmethod
    async def connect(cls, session: aiohttp.ClientSession, page_url: str, name: str, **headers: str) -> WebSocketClient:
        headers = {"Origin": page_url, "Cookie": derive_cookie(name)} | headers
        return cls(await session.ws_connect(f"{page_url}/socket", headers=headers))

    async def receive_view(self) -> View:
        message = await self.socket.receive()
        if message.type is not aiohttp.WSMsgType.TEXT:
            raise ConnectionError(f"the socket closed after {self.view}")
        view: View = json.loads(message.data)
        self.last_message_size = len(message.data.encode())
        unchanged_fields = {
            name: self.view[name] for name in ("components", "actions") if name in self.view and "path" in view
        }
        self.view = unchanged_fields | view
        return self.view

    async def wait_for_view(self, expected: str | Callable[[View], object]) -> View:
        """Receive views until one matches `expected`, and return that view. `expected` is text that the view must
        contain, or a predicate.
        """

        def is_expected_view() -> object:
            return expected(self.view) if callable(expected) else expected in json.dumps(self.view, ensure_ascii=False)

        await async_wait_until(
            is_expected_view,
            between_polls=self.receive_view,
            describe_failure=lambda: f"still waiting for {expected!r} after {self.view}",
        )
        return self.view

    async def send_request(self, action: str, value: object = "", **fields: str) -> str:
        view_fields = {name: self.view[name] for name in ("path", "token", "offersToken") if name in self.view}
        await self.socket.send_json(
            {"id": (request_id := str(next(self._ids))), "cmd": action, "value": str(value)} | view_fields | fields
        )
        return request_id

    async def run_action(self, action: str, value: object = "", **fields: str) -> View:
        """Send the page command `action` to the server, and return the response, which is a JSON description of the
        page.

        `value` is the command's argument, and `fields` holds additional request fields.
        """
        request_id = await self.send_request(action, value, **fields)
        return await self.wait_for_view(
            lambda view: view.get("replyTo") == request_id or view.keys() & {"goodbye", "restart"}
        )

    async def open_path(self, path: str) -> View:
        return await self.run_action("open", path)

    async def play_move(self, move: str = "") -> View:
        """Wait for this player's turn, play `move` (default: the first legal move), and return the resulting view."""
        view = await self.wait_for_view(lambda view: view.get("board", {}).get("moves"))
        return await self.run_action("move", move or next(iter(view["board"]["moves"])), token=view["token"])

    @property
    def button_labels(self) -> list[str]:
        return [component["label"] for component in iter_components(self.view) if component["type"] == "button"]

    @property
    def copyable_text(self) -> str:
        return next(str(component["text"]) for component in iter_components(self.view) if component["type"] == "copy")
