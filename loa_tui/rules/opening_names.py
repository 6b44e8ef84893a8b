"""Names of Reversi openings, which derive from Robert Gatliff's list."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from loa_tui.rules.bitboard import Side
from loa_tui.rules.history import History
from loa_tui.rules.position import Position
from loa_tui.rules.reversi import MAGIC_DISC_COUNT
from loa_tui.rules.symmetry import PiecePlacement, compute_symmetric_placements, get_piece_placement
from loa_tui.rules.variants import REVERSI

# Every named position occurs between ply 2 and ply 20.
_MAX_EMPTY_COUNT = 58
_MAX_PLY_COUNT = 20


class NamedOpening(NamedTuple):
    """A named Reversi opening.

    `transcript` is its usual move sequence, which starts with f5. In `name`, slashes separate alternative names.
    """

    name: str
    transcript: str

    @property
    def moves(self) -> list[str]:
        """The moves of `transcript`, as square names."""
        return re.findall("..", self.transcript)

    @property
    def position(self) -> Position:
        """The position after `transcript`."""
        position = REVERSI.create_position()
        for move in self.moves:
            position = position.play_unchecked(position.parse_move(move))
        return position


@cache
def load_named_openings() -> list[NamedOpening]:
    """Return all named openings, each listed after the opening that it branches from."""
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    return [NamedOpening(name, transcript) for transcript, name in (line.split(" ", 1) for line in lines)]


@cache
def _build_opening_names_by_placement() -> dict[PiecePlacement, str]:
    return {
        placement: opening.name
        for opening in load_named_openings()
        for placement in compute_symmetric_placements(opening.position)
    }


def find_position_opening_name(position: Position) -> str | None:
    """Return the opening name of `position` or of any rotation or reflection of it, or None if there is no such name.

    A Force Rollover position has the name of the same Reversi position, provided that no magic disc has been played.
    """
    if position.HAS_MOVING_PIECES or position.count_empty_squares() > _MAX_EMPTY_COUNT:
        return None
    name = _build_opening_names_by_placement().get(get_piece_placement(position))
    return name if name and all(position.count_magic_discs(side) in (None, MAGIC_DISC_COUNT) for side in Side) else None


def find_opening_name(history: History) -> str | None:
    """Return the opening name of the last position in `history` that has one, or None."""
    return next(filter(None, map(find_position_opening_name, reversed(history.positions[: _MAX_PLY_COUNT + 1]))), None)
