"""Conversion of WTHOR, the French Othello Federation's binary database format, to PGN."""

import struct
from pathlib import Path

from loa_tui.records.parsed_game import MAX_RECORD_BYTES, RecordError
from loa_tui.rules.bitboard import SQUARE_NAMES
from loa_tui.text import strip_control_chars

# Creation date (4 bytes), game count, name count, year, board size, solitaire flag, and two unused bytes.
_HEADER = struct.Struct("<4BIHHBB2x")
# Tournament index, Black's and White's indexes, Black's disc count, theoretical score (unused), and the moves.
_GAME = struct.Struct("<HHHBx60s")
_NAME_BYTES = {".jou": 20, ".trn": 26}
NAME_FILE_SUFFIXES = tuple(_NAME_BYTES)
"""The suffixes of the player name file and the tournament name file."""
# A move is encoded as 10 * row + column. Any other value becomes an invalid move token, which replay rejects.
_MOVES = {10 * (square // 8 + 1) + square % 8 + 1: name for square, name in enumerate(SQUARE_NAMES)}
_CENTURIES = (19, 20)


def is_wthor(data: bytes) -> bool:
    """Return whether `data` starts with a valid WTHOR game file header."""
    if len(data) < _HEADER.size:
        return False
    century, year, month, day, game_count, name_count, _, board_size, _ = _HEADER.unpack_from(data)
    has_valid_date = century in _CENTURIES and year < 100 and month <= 12 and day <= 31
    return has_valid_date and not name_count and game_count <= MAX_RECORD_BYTES and board_size in (0, 8, 10)


def convert_to_pgn(data: bytes, path: Path | None = None) -> str:
    """Convert `data`, a WTHOR game database that was read from `path`, to PGN.

    Player and tournament names come from any .jou and .trn files in the directory of `path`. Raise `RecordError` if
    `data` contains solitaires (endgame problems) or 10x10 games.
    """
    *_, declared_count, _, year, board_size, solitaires = _HEADER.unpack_from(data)
    if board_size == 10 or solitaires:
        raise RecordError(f"this WTHOR file holds {'problems' if solitaires else 'games on 10 by 10 squares'}")
    players, events = (_read_name_file(path, suffix) if path else [] for suffix in _NAME_BYTES)
    complete_count, trailing_byte_count = divmod(len(data) - _HEADER.size, _GAME.size)
    text = bytearray()
    games = memoryview(data)[_HEADER.size : len(data) - trailing_byte_count]
    for event, black, white, black_disc_count, moves in _GAME.iter_unpack(games):
        names_by_tag = {
            "Event": events[event : event + 1],
            "Black": players[black : black + 1],
            "White": players[white : white + 1],
        }
        tags = "".join(f'[{tag} "{name}"]' for tag, names in names_by_tag.items() for name in names)
        transcript = "".join(_MOVES.get(move) or f" z{move} " for move in moves.rstrip(b"\0"))
        result = f"{black_disc_count}-{64 - black_disc_count}" if black_disc_count <= 64 else "*"
        text += f'{tags}[Date "{year or "?"}"]\n{transcript} {result}\n'.encode("latin-1", "replace")
    if trailing_byte_count or complete_count < declared_count:
        text += f'[Event "game {complete_count + 1:,} of {max(declared_count, complete_count + 1):,}\n'.encode()
    return text.decode("latin-1")


def _read_name_file(games_path: Path, suffix: str) -> list[str]:
    """Return the names in the WTHOR name file with `suffix`: ".jou" for players, or ".trn" for tournaments.

    The file is looked up in the directory of `games_path`. Prefer the file with the stem of `games_path`, then the stem
    "wthor", then the only file with `suffix`. Return an empty list if none is readable.
    """
    try:
        paths_by_stem = {
            path.stem.lower(): path for path in games_path.parent.iterdir() if path.suffix.lower() == suffix
        }
        only_path = next(iter(paths_by_stem.values())) if len(paths_by_stem) == 1 else None
        path = paths_by_stem.get(games_path.stem.lower()) or paths_by_stem.get("wthor") or only_path
        if not (path and path.is_file()):
            return []
        entry_size = _NAME_BYTES[suffix]
        with path.open("rb") as file:
            data = file.read(_HEADER.size + (entry_size << 16))
    except OSError:
        return []
    names = (
        data[offset : offset + entry_size].partition(b"\0")[0] for offset in range(_HEADER.size, len(data), entry_size)
    )
    return [
        strip_control_chars(name.decode("latin-1")).strip().replace("\\", "\\\\").replace('"', '\\"') for name in names
    ]
