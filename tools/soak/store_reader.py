"""Read-only SQL queries on the server's database, from which the simulated players get their games and challenges.

The queries use only columns that release 1.2 has, so that the soak test can run against that release too.
"""

import asyncio
import sqlite3
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from loa_tui.rules import History
from loa_tui.rules.variants import REVERSI
from loa_tui.storage.files import STORE_FILE_NAME

POLL_SECONDS = 0.02
_GAMES_SQL = """SELECT id, black_name, white_name, moves, black_time, white_time, tournament NOT NULL
    FROM games WHERE black_player != white_player"""
_CHALLENGES_SQL = "SELECT name, offers.id FROM offers JOIN players ON players.id = sender"
_ENTRIES_SQL = """SELECT tournament, players.name FROM entrants JOIN players ON players.id = player
    JOIN tournaments ON tournaments.id = tournament WHERE stage = 'waiting'"""
_OPEN_TOURNAMENTS_SQL = "SELECT id, stage FROM tournaments WHERE stage IN ('waiting', 'running')"


class StoredGame(NamedTuple):
    id: int
    names: tuple[str, str]
    history: History
    seconds_left: tuple[float | None, float | None]
    is_tournament_game: bool


@lru_cache(256)
def _parse_reversi_history(moves: str) -> History:
    return History.from_moves(REVERSI.create_position(), moves.split())


class StoreReader:
    """A poller of the server's database. Its attributes hold the results of the latest poll."""

    def __init__(self, data_directory: Path) -> None:
        self._uri = f"{(data_directory / STORE_FILE_NAME).as_uri()}?mode=ro"
        self.open_games: list[StoredGame] = []
        self.challenge_ids: dict[str, int] = {}
        """The ID of each pending challenge, by sender name."""
        self.tournament_stages: dict[int, str] = {}
        """The status of each waiting or running tournament, by ID."""
        self.waiting_entries: set[tuple[int, str]] = set()
        """The tournament id and the name of each entrant of a tournament that has not started."""

    async def poll_forever(self) -> None:
        # A frozen server may hold a lock, and waiting for that would block the task that resumes the server.
        with closing(sqlite3.connect(self._uri, uri=True, timeout=0, isolation_level=None)) as connection:
            while True:
                with suppress(sqlite3.OperationalError):
                    self.challenge_ids = dict(connection.execute(_CHALLENGES_SQL))
                    self.open_games = _query_stored_games(connection, f"{_GAMES_SQL} AND result IS NULL")
                    self.tournament_stages = dict(connection.execute(_OPEN_TOURNAMENTS_SQL))
                    self.waiting_entries = set(connection.execute(_ENTRIES_SQL))
                await asyncio.sleep(POLL_SECONDS)

    def read_all_games(self) -> dict[int, StoredGame]:
        with closing(sqlite3.connect(self._uri, uri=True)) as connection:
            return {game.id: game for game in _query_stored_games(connection, _GAMES_SQL)}


def _query_stored_games(connection: sqlite3.Connection, sql: str) -> list[StoredGame]:
    rows = connection.execute(sql).fetchall()
    return [
        StoredGame(
            game_id, (black, white), _parse_reversi_history(moves), (black_time, white_time), bool(is_tournament_game)
        )
        for game_id, black, white, moves, black_time, white_time, is_tournament_game in rows
    ]
