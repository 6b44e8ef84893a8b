"""A cache of the current positions of unfinished rated games between users, for the fair play checks."""

from contextlib import suppress
from functools import lru_cache

from loa_tui.rules import VARIANTS, History, LoaError, Position
from loa_tui.rules.position_index import PositionIndex
from loa_tui.storage.database import Database
from loa_tui.storage.errors import StoreError

# `position` is NULL in a game that has not been written since the column was added. Only such a game is replayed.
_SELECT_POSITIONS = """SELECT game, coalesce(position, start), CASE WHEN position IS NULL THEN moves ELSE '' END
    FROM games INDEXED BY open_rated_positions WHERE result IS NULL AND black_player != white_player AND NOT casual"""


class RatedPositionCache:
    """A cached index of the current positions of all unfinished rated games between two users.

    All sessions that share the connection `database` share the index.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._index = PositionIndex()
        self._data_version: tuple[int, int] | None = None

    def get_position_index(self) -> PositionIndex:
        """Return the index of current positions, after rebuilding it if the database has changed.

        If the database can't be read, return the previous index.
        """
        database = self._database
        with suppress(StoreError):
            data_version = database.fetch_all("PRAGMA data_version")[0][0], database.connection.total_changes
            if data_version != self._data_version:
                positions = (_parse_position(*row) for row in database.fetch_all(_SELECT_POSITIONS))
                self._index, self._data_version = PositionIndex(filter(None, positions)), data_version
        return self._index


@lru_cache(maxsize=4096)
def _parse_position(variant_key: str, start: str, moves: str) -> Position | None:
    """Return the position after `moves` from `start`, or None if the row is corrupt."""
    with suppress(LoaError, KeyError, TypeError, AttributeError):
        return History.from_moves(VARIANTS[variant_key].create_position(start), moves.split()).position
    return None
