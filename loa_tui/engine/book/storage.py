"""The opening book's file format.

A file has a position count, one record per position sorted by key, and then the (move, value) rows to which the records
point. It is not compressed, so that loading is a single read. Positions and moves are canonicalized, so one record
covers all symmetric positions.
"""

import hashlib
import struct
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from loa_tui.engine.adapter import Analysis, VariantAdapter
from loa_tui.engine.adapters import get_adapter
from loa_tui.rules import Move, Position
from loa_tui.rules.symmetry import SYMMETRIES, CanonicalPosition, canonicalize_position, invert_symmetry, transform_move

_HEADER = struct.Struct("<I")
# Position key, node count, index of the first row, row count.
_RECORD = struct.Struct("<QIIB")
_ROW = struct.Struct("<Hh")
_POSITION = struct.Struct("<QQBB")


class BookMove(NamedTuple):
    """An opening book move and its score for the side to move, in the same units as `Analysis.score`."""

    move: Move
    value: int

    def as_analysis(self) -> Analysis:
        """Return this move and its score as an `Analysis` whose `exact` field is false."""
        return Analysis((self.move,), self.value, False)


class BookEntry(NamedTuple):
    """The scored moves of a book position, and the node limit of the search that scored the best two."""

    moves: list[BookMove]
    node_count: int


class Book:
    """Opening book that maps positions to scored moves."""

    def __init__(self, data: bytes = _HEADER.pack(0)) -> None:
        self._data = data
        [position_count] = _HEADER.unpack_from(data)
        self._record_offsets = range(_HEADER.size, _HEADER.size + position_count * _RECORD.size, _RECORD.size)

    @classmethod
    def load(cls, path: Path) -> Book:
        """Read the book file at `path`."""
        return cls(path.read_bytes())

    @classmethod
    def from_entries(cls, entries: Iterable[tuple[Position, BookEntry]]) -> Book:
        """Build a book from `entries`, in which no position may be a rotation or reflection of another."""
        sorted_entries = []
        for position, (moves, node_count) in entries:
            canonical, symmetry = canonicalize_position(position)
            encode = get_adapter(position).encode_move
            position_rows = sorted(_ROW.pack(encode(transform_move(move, symmetry)), value) for move, value in moves)
            sorted_entries.append((_hash_position(canonical), node_count, position_rows))
        sorted_entries.sort()
        records, rows = [], list[bytes]()
        for key, node_count, position_rows in sorted_entries:
            records.append(_RECORD.pack(key, node_count, len(rows), len(position_rows)))
            rows += position_rows
        return cls(b"".join([_HEADER.pack(len(records)), *records, *rows]))

    def save(self, path: Path) -> None:
        """Write the book to `path`."""
        path.write_bytes(self._data)

    def __len__(self) -> int:
        """Return the number of positions in the book."""
        return len(self._record_offsets)

    def find_entry(self, position: Position) -> BookEntry | None:
        """Return the entry of `position`, with its moves sorted best first, or None if it is not in the book."""
        canonical, symmetry = canonicalize_position(position)
        key, data, offsets = _hash_position(canonical), self._data, self._record_offsets
        index = bisect_left(offsets, key, key=lambda offset: _RECORD.unpack_from(data, offset)[0])
        if index == len(offsets):
            return None
        record_key, node_count, row_index, row_count = _RECORD.unpack_from(data, offsets[index])
        if record_key != key:
            return None
        adapter, symmetry_index = get_adapter(position), SYMMETRIES.index(symmetry)
        row_offset = offsets.stop + row_index * _ROW.size
        rows = _ROW.iter_unpack(data[row_offset : row_offset + row_count * _ROW.size])
        moves = [BookMove(_decode_move(adapter, code, symmetry_index), value) for code, value in rows]
        return BookEntry(sorted(moves, key=lambda entry: (-entry.value, entry.move)), node_count)


@cache
def _decode_move(adapter: VariantAdapter, code: int, symmetry_index: int) -> Move:
    """Return the move that is stored as `code`, in a position that `SYMMETRIES[symmetry_index]` canonicalizes."""
    return transform_move(adapter.decode_move(code), invert_symmetry(SYMMETRIES[symmetry_index]))


def _hash_position(canonical: CanonicalPosition) -> int:
    return int.from_bytes(hashlib.blake2b(_POSITION.pack(*canonical), digest_size=8).digest(), "little")
