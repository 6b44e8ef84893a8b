"""A headless run that fills Python's and Textual's caches before the server forks."""

import asyncio
import importlib
import pkgutil
import sys
from contextlib import suppress

from loa_tui.presenters import lifecycle
from loa_tui.session.user_session import UserSession
from loa_tui.tui import screens
from loa_tui.tui.app import LoaApp
from loa_tui.tui.textual_patches.input import InputDecoder

# Enter to start the game, an arrow key, and a move.
_WARMUP_INPUT = (b"\r", b"\x1b[C", b"b1", b"b3\x1b[D")
_PAUSE_SECONDS = 0.05


def preload_modules() -> None:
    """Import every module that a user session may need."""
    import_screen_modules()
    importlib.import_module("textual.drivers.linux_driver")
    importlib.import_module("textual.scrollbar")
    _import_graphics_modules()


def import_screen_modules() -> None:
    for module in pkgutil.iter_modules(screens.__path__, f"{screens.__name__}."):
        importlib.import_module(module.name)


def run_warmup_game() -> None:
    """Open a game and play one move, leaving no thread running and no database open."""
    if sys.platform == "darwin":
        return  # Apple's SQLite is not safe in a process that was forked after it had been used.
    with lifecycle.open_warmup_session() as user:
        asyncio.run(_replay_warmup_input_in_headless_app(user))


def _import_graphics_modules() -> None:
    """Import Pillow, if installed, so that forked processes share the several megabytes of memory that it uses."""
    with suppress(ImportError):
        for module in ("loa_tui.tui.graphics.sixel", "loa_tui.tui.graphics.kitty", "PIL.PngImagePlugin"):
            importlib.import_module(module)
        importlib.import_module("PIL.Image").preinit()


async def _replay_warmup_input_in_headless_app(user: UserSession) -> None:
    app, decoder = LoaApp(user), InputDecoder(lambda response: None)
    async with app.run_test(tooltips=True, notifications=True) as pilot:
        for data in _WARMUP_INPUT:
            for event in decoder.feed_bytes(data):
                app.post_message(event)
            await pilot.pause(_PAUSE_SECONDS)
