"""Bundled puzzles. Each kind has one file, sorted easiest first, which `tools.puzzles.mine` generates."""

from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from loa_tui.rules import LoaError, Variant
from loa_tui.rules.variants import LOA, REVERSI, ROLLOVER
from loa_tui.text import quote_input


class PuzzleKind(StrEnum):
    """Type of puzzle. The value is the stem of its file name."""

    CONNECT = "joins"
    DEFENCE = "defences"
    REVERSI = "reversi"
    ROLLOVER = "rollover"
    WIN_A_PIECE = "win-a-piece"
    SAVE_A_PIECE = "save-a-piece"
    WIN_A_CORNER = "win-a-corner"
    WIN_A_TEMPO = "win-a-tempo"
    CUTTING = "cutting"
    WALLS = "walls"
    COUNTS = "counts"
    CENTRE = "centre"
    STRAGGLERS = "stragglers"
    MOBILITY = "mobility"
    EDGES = "edges"
    PARITY = "parity"

    @property
    def variant(self) -> Variant:
        """The variant that this kind of puzzle uses."""
        return ROLLOVER if self is PuzzleKind.ROLLOVER else REVERSI if self in _REVERSI_KINDS else LOA

    @property
    def path(self) -> Path:
        """Path of the data file, which has one puzzle per line."""
        return Path(__file__).with_name(f"{self}.txt")


_REVERSI_KINDS = {
    PuzzleKind.REVERSI,
    PuzzleKind.WIN_A_CORNER,
    PuzzleKind.WIN_A_TEMPO,
    PuzzleKind.MOBILITY,
    PuzzleKind.EDGES,
    PuzzleKind.PARITY,
}
KINDS_BY_THEME = {
    "finishing": PuzzleKind.CONNECT,
    "threats": PuzzleKind.DEFENCE,
    "safe-squares": PuzzleKind.SAVE_A_PIECE,
    "capturing": PuzzleKind.WIN_A_PIECE,
    "cutting": PuzzleKind.CUTTING,
    "walls": PuzzleKind.WALLS,
    "counts": PuzzleKind.COUNTS,
    "centre": PuzzleKind.CENTRE,
    "stragglers": PuzzleKind.STRAGGLERS,
    "corners": PuzzleKind.WIN_A_CORNER,
    "quiet-moves": PuzzleKind.WIN_A_TEMPO,
    "mobility": PuzzleKind.MOBILITY,
    "edges": PuzzleKind.EDGES,
    "parity": PuzzleKind.PARITY,
    "endgame": PuzzleKind.REVERSI,
    "keeping-magic": PuzzleKind.ROLLOVER,
    "facing-magic": PuzzleKind.ROLLOVER,
}
"""The kind of puzzle that practises each `Lesson.theme`."""


class Puzzle(NamedTuple):
    """A position in which `solution` is the only correct move.

    The meaning of `move_count` depends on `kind`:
    - Connection: the number of moves in which the player connects.
    - Defence: the number of moves in which the opponent connects after a wrong move.
    - Endgame: the number of empty squares.
    - Middlegame: the number of moves that the player needs to achieve the goal, such as winning a piece.
    """

    number: int
    move_count: int
    solution: str
    position: str
    """Position notation. It is also the key under which a solve is recorded, so renumbering loses no progress."""
    kind: PuzzleKind = PuzzleKind.CONNECT

    @property
    def id(self) -> str:
        return f"{self.kind}-{self.number}"

    @property
    def difficulty(self) -> float:
        """The difficulty from 0 to 1: `number` divided by the count of puzzles of `kind`, which are sorted easiest
        first.
        """
        return self.number / len(load_puzzles(self.kind))


@cache
def load_puzzles(kind: PuzzleKind) -> list[Puzzle]:
    """Return the puzzles of `kind`, ordered by number."""
    return read_puzzle_file(kind.path, kind)


def read_puzzle_file(path: Path, kind: PuzzleKind) -> list[Puzzle]:
    rows = (line.split(maxsplit=2) for line in path.read_text().splitlines() if not line.startswith("#"))
    return [
        Puzzle(number, int(move_count), solution, position, kind)
        for number, (move_count, solution, position) in enumerate(rows, 1)
    ]


def get_puzzle(puzzle_id: str) -> Puzzle:
    """Return the puzzle whose `id` is `puzzle_id`. Raise `LoaError` if there is none."""
    kind_name = puzzle_id.rpartition("-")[0]
    candidates = load_puzzles(PuzzleKind(kind_name)) if kind_name in PuzzleKind else ()
    if not (puzzle := next((puzzle for puzzle in candidates if puzzle.id == puzzle_id), None)):
        raise LoaError(f"there is no puzzle {quote_input(puzzle_id)}")
    return puzzle


def list_connect_puzzles() -> list[Puzzle]:
    """Return the puzzles of `PuzzleKind.CONNECT`, ordered by number."""
    return load_puzzles(PuzzleKind.CONNECT)


def list_puzzles(variant: Variant | None = None) -> list[Puzzle]:
    """Return the puzzles that use the rules of `variant`, or all puzzles if it is None."""
    kinds = (kind for kind in PuzzleKind if variant is None or kind.variant.position_class is variant.position_class)
    return [puzzle for kind in kinds for puzzle in load_puzzles(kind)]
