import aiohttp
import pytest

from tests.server.conftest import get_key_path
from tests.support.server_process import ServerProcess
from tests.support.websocket_client import WebSocketClient

__all__ = ["get_key_path"]


@pytest.fixture
def server(data_directory, request):
    """Start a web server process and yield it.

    SSH is slow to start, so it is enabled only for tests that use the `get_key_path` fixture.
    """
    with ServerProcess(
        data_directory, "--web", "0", *([] if "get_key_path" in request.fixturenames else ["--no-ssh"])
    ) as server_process:
        yield server_process
    assert "Traceback" not in server_process.log_path.read_text()


@pytest.fixture
async def http_session():
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
        yield session


@pytest.fixture
def open_tab(http_session):
    """Return an async function that connects a WebSocket client to `server` as the browser `name`, and opens `path`."""

    async def connect_tab(server, name, path="/", **headers):
        tab = await WebSocketClient.connect(http_session, server.page_url, name, **headers)
        await tab.open_path(path)
        return tab

    return connect_tab
