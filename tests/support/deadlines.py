"""Helpers for tests in which a player's time to move expires on a running server."""

import asyncio
import time
from contextlib import closing

from loa_tui.storage import AccessMode, Store
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import execute_sql

TIME_LEFT_SECONDS = 1.5
PAST_DEADLINE_SECONDS = 0.7


def backdate_turn_start(data_directory, allowed_seconds=300):
    """Backdate the start of the current turn in the unfinished live game, so that `TIME_LEFT_SECONDS` remain.

    `allowed_seconds` is the player's full time for the turn. Return the new deadline as a Unix timestamp.
    """
    deadline = time.time() + TIME_LEFT_SECONDS
    sql = f"""UPDATE games SET turn_began = {deadline - allowed_seconds}, deadline = {deadline} + 0 * deadline
        WHERE result IS NULL AND black_player != white_player"""
    execute_sql(data_directory / STORE_FILE_NAME, sql)
    return deadline


async def sleep_past_deadline(deadline):
    """Sleep until `PAST_DEADLINE_SECONDS` after the Unix timestamp `deadline`, so the server sees the timeout."""
    await asyncio.sleep(deadline + PAST_DEADLINE_SECONDS - time.time())


def load_live_game(data_directory):
    with closing(Store(data_directory, access=AccessMode.READ)) as store:
        [stored_game] = store.games.iter_live_games()
        return stored_game.game
