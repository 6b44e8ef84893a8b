"""SQLite game index: schema, reader and writer.

Writing one row for each of eight million positions would take minutes, so positions are grouped in buckets. A row holds
a bucket number, which is the top bits of the position keys, and an array of entries. Each entry is a 64-bit word with,
from the most significant bit: more key bits, the move played, the game result and the game index. Index files are not
portable, so the arrays use native byte order.
"""

import copy
import sqlite3
import sys
import weakref
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, override

from loa_tui import records
from loa_tui.analysis.study.collection import (
    Column,
    GameCollection,
    build_collection_entry,
    get_sort_key,
    parse_search_terms,
)
from loa_tui.engine.adapters import get_adapter
from loa_tui.records.indexing import IndexedGame, iter_position_keys
from loa_tui.rules import LoaError, Move, Position
from loa_tui.rules.game_tree import GameTree

FORMAT_VERSION = 2
"""Incremented whenever an older index would be misread."""
BUCKET_BITS, CHECK_BITS, MOVE_BITS, RESULT_BITS, GAME_INDEX_BITS = 16, 28, 13, 2, 21
"""Bit widths of the key and entry fields. With 44 key bits, about one WTHOR lookup in 300,000 has a collision."""
_BUCKET_SHIFT = 64 - BUCKET_BITS
_CHECK_SHIFT = _BUCKET_SHIFT - CHECK_BITS
_CHECK_MASK = (1 << CHECK_BITS) - 1
MAX_GAME_COUNT = 1 << GAME_INDEX_BITS
RESULTS = (None, "black", "white", "draw")
"""Game results, indexed by their code in an entry."""
TEXT_COLUMNS = [column for column in Column if column is not Column.NUMBER]
"""Columns of the `games` table after its primary key."""
SCHEMA = f"""
    CREATE TABLE about (json TEXT NOT NULL);
    CREATE TABLE games (place INTEGER PRIMARY KEY, {", ".join(f"{column.name} TEXT" for column in TEXT_COLUMNS)});
    CREATE TABLE records (place INTEGER PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE positions (bucket INTEGER NOT NULL, entries BLOB NOT NULL);
    CREATE INDEX by_bucket ON positions (bucket);
    CREATE TABLE words (word TEXT NOT NULL, places BLOB NOT NULL);
    CREATE TABLE orders (sorted_by TEXT PRIMARY KEY, places BLOB NOT NULL);
"""
"""SQL script that creates an empty index."""
ENTRY_TYPECODE, GAME_INDEX_TYPECODE = "Q", "I"
"""`array` typecodes of the two blob formats."""


def split_position_key(key: int) -> tuple[int, int]:
    """Split the position hash `key` into its top bits, which select a bucket, and the following `CHECK_BITS` bits."""
    return key >> _BUCKET_SHIFT, key >> _CHECK_SHIFT & _CHECK_MASK


def create_entry_buckets() -> list[array[int]]:
    """Return one empty array of position entries for each hash bucket."""
    return [array(ENTRY_TYPECODE) for _ in range(1 << BUCKET_BITS)]


class IndexFile:
    """Read-only connection to an index file, usable from any thread.

    A corrupt file is deleted, so that the next load rebuilds the index.
    """

    _open_files: ClassVar[weakref.WeakSet[IndexFile]] = weakref.WeakSet()

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, check_same_thread=False)
        self.close = weakref.finalize(self, self._connection.close)
        self._open_files.add(self)

    @classmethod
    def close_connections(cls, path: Path) -> None:
        """On Windows, close every connection to the index file `path`. On other platforms, do nothing.

        Windows cannot delete or replace a file that is open.
        """
        for file in list(cls._open_files) if sys.platform == "win32" else ():
            if file._path == path:
                file.close()

    def fetch_all(self, sql: str, *values: object) -> list[Any]:
        """Return all rows of the query `sql`. On an SQLite error, delete the index and raise `LoaError`."""
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            self.close()
            with suppress(OSError):
                self._path.unlink()
            raise LoaError(f"the index can't be read ({error}); open its files again to make a new one") from None

    def fetch_array(self, typecode: str, sql: str, *values: object) -> array[int]:
        """Run the query `sql`, and return the selected blobs concatenated into one `array.array` of type `typecode`."""
        return array(typecode, b"".join(blob for (blob,) in self.fetch_all(sql, *values)))


class IndexedCollection(GameCollection):
    """Game collection backed by an index file."""

    def __init__(self, file: IndexFile, name: str, game_count: int) -> None:
        self.name, self._file, self._game_count = name, file, game_count
        self._filter_indexes: set[int] | None = None
        """Indexes of the games that pass the filter, or None if there is no filter."""

    @property
    @override
    def game_count(self) -> int:
        return self._game_count if self._filter_indexes is None else len(self._filter_indexes)

    @override
    def search_game_indexes(
        self, search: str = "", sort_column: Column = Column.NUMBER, descending: bool = False
    ) -> Sequence[int]:
        matches = self._find_matching_game_indexes(search)
        game_indexes: Sequence[int]
        if sort_column is Column.NUMBER:
            game_indexes = range(self._game_count) if matches is None else sorted(matches)
        else:
            order = self._file.fetch_array(
                GAME_INDEX_TYPECODE, "SELECT places FROM orders WHERE sorted_by = ?", sort_column.name
            )
            game_indexes = order if matches is None else [game_index for game_index in order if game_index in matches]
        return game_indexes[::-1] if descending else game_indexes

    def _find_matching_game_indexes(self, search: str) -> set[int] | None:
        """Return the indexes of the games that match `search` and are in `_filter_indexes`.

        Return None, meaning all games, if `search` is empty and no filter is set.
        """
        matches = self._filter_indexes
        for term in parse_search_terms(search):
            game_indexes = self._file.fetch_array(
                GAME_INDEX_TYPECODE, "SELECT places FROM words WHERE instr(word, ?)", term
            )
            matches = set(game_indexes) if matches is None else matches.intersection(game_indexes)
        return matches

    @override
    def get_row_cells(self, game_index: int) -> dict[Column, str]:
        """Return the table cells of the game at `game_index`, keyed by column.

        An unreadable cell is returned as "?". No error is raised, because the table calls this method while rendering.
        """
        texts = ["?"] * len(TEXT_COLUMNS)
        with suppress(LoaError, ValueError):
            [(_, *texts)] = self._file.fetch_all("SELECT * FROM games WHERE place = ?", game_index)
        return {Column.NUMBER: str(game_index + 1)} | dict(zip(TEXT_COLUMNS, map(str, texts), strict=True))

    @override
    def get_tree(self, game_index: int) -> GameTree:
        text = "".join(
            str(text) for (text,) in self._file.fetch_all("SELECT json FROM records WHERE place = ?", game_index)
        )
        if isinstance(tree := next(records.read_trees(text)), LoaError):
            raise tree
        return tree

    @override
    def filter_games(self, search: str) -> IndexedCollection:
        filtered = copy.copy(self)
        filtered.name, filtered._filter_indexes = (
            f"{self.name} with “{search}”",
            self._find_matching_game_indexes(search),
        )
        return filtered

    @override
    def _count_games_by_move_and_result(
        self, symmetric_positions: Iterable[Position]
    ) -> Counter[tuple[Position, Move, str]]:
        move_counts: Counter[tuple[Position, Move, str]] = Counter()
        positions = list(symmetric_positions)
        for position, key in zip(positions, iter_position_keys(positions), strict=True):
            legal_moves = position.legal_moves()
            for move_and_result, count in self._count_entries_by_move_and_result(key).items():
                code, result = divmod(move_and_result % (1 << MOVE_BITS + RESULT_BITS), 1 << RESULT_BITS)
                # An illegal move comes from another position whose key collides with this one.
                if (move := get_adapter(position).decode_move(code)) in legal_moves:
                    move_counts[position, move, _convert_to_mover_result(RESULTS[result], position)] += count
        return move_counts

    def _count_entries_by_move_and_result(self, key: int) -> Counter[int]:
        """Count the index entries for the position hash `key`, grouped by move played and game result."""
        bucket, check = split_position_key(key)
        entries: Iterable[int] = self._file.fetch_array(
            ENTRY_TYPECODE, "SELECT entries FROM positions WHERE bucket = ?", bucket
        )
        if (filter_indexes := self._filter_indexes) is not None:
            entries = (entry for entry in entries if entry % MAX_GAME_COUNT in filter_indexes)
        counts = Counter([entry >> GAME_INDEX_BITS for entry in entries])
        return Counter(
            {
                entry_prefix: count
                for entry_prefix, count in counts.items()
                if entry_prefix >> MOVE_BITS + RESULT_BITS == check
            }
        )


def _convert_to_mover_result(result: str | None, position: Position) -> str:
    if result in (None, "draw"):
        return result or ""
    return "win" if result == position.turn.display_name.lower() else "loss"


# Flush threshold, which keeps memory use independent of the number of games.
_MAX_BUFFERED_ENTRY_COUNT = 4_000_000


class IndexWriter:
    """Writer that populates an empty index. `finalize_index` must be called last."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.game_count = 0
        self._connection = connection
        self._buckets, self._buffered_entry_count = create_entry_buckets(), 0
        self._words: dict[str, array[int]] = defaultdict(partial(array, GAME_INDEX_TYPECODE))
        # An incomplete file is discarded, so no journal is needed.
        connection.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {SCHEMA}")

    def add_game(self, indexed_game: IndexedGame) -> None:
        """Append `indexed_game`. Raise `LoaError` if the index already has `MAX_GAME_COUNT` games."""
        if (game_index := self.game_count) == MAX_GAME_COUNT:
            raise LoaError(f"a database has at most {MAX_GAME_COUNT:,} games")
        entry = build_collection_entry(game_index + 1, indexed_game.summary_tree, indexed_game.opening)
        row = [game_index, *(entry.cells[column] for column in TEXT_COLUMNS)]
        self._connection.execute(f"INSERT INTO games VALUES ({', '.join('?' * len(row))})", row)
        self._connection.execute("INSERT INTO records VALUES (?, ?)", [game_index, indexed_game.record_json])
        for word in set(entry.search_text.split()):
            self._words[word].append(game_index)
        outcome = entry.game.outcome
        self._add_position_entries(
            indexed_game, RESULTS.index(outcome.result if outcome else None) << GAME_INDEX_BITS | game_index
        )
        self.game_count += 1

    def _add_position_entries(self, indexed_game: IndexedGame, result_and_index: int) -> None:
        # If a position repeats within a game, only its first move is counted.
        first_moves = dict(zip(reversed(indexed_game.keys), reversed(indexed_game.moves), strict=True))
        for key, move in first_moves.items():
            bucket, check = split_position_key(key)
            self._buckets[bucket].append(
                (check << MOVE_BITS | move) << RESULT_BITS + GAME_INDEX_BITS | result_and_index
            )
        self._buffered_entry_count += len(first_moves)
        if self._buffered_entry_count > _MAX_BUFFERED_ENTRY_COUNT:
            self._flush_position_entries()

    def _flush_position_entries(self) -> None:
        rows = ((bucket, entries) for bucket, entries in enumerate(self._buckets) if entries)
        self._connection.executemany("INSERT INTO positions VALUES (?, ?)", rows)
        self._buckets, self._buffered_entry_count = create_entry_buckets(), 0

    def finalize_index(self, metadata_json: str) -> None:
        """Write the buffered position entries, the sort order for each column and `metadata_json`, and commit."""
        connection = self._connection
        self._flush_position_entries()
        connection.executemany("INSERT INTO words VALUES (?, ?)", self._words.items())
        for column in TEXT_COLUMNS:
            keys = [
                get_sort_key(column, cell)
                for (cell,) in connection.execute(f"SELECT {column.name} FROM games ORDER BY place")
            ]
            order = array(GAME_INDEX_TYPECODE, sorted(range(self.game_count), key=keys.__getitem__))
            connection.execute("INSERT INTO orders VALUES (?, ?)", [column.name, order])
        connection.execute("INSERT INTO about VALUES (?)", [metadata_json])
        connection.commit()
