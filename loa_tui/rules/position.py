"""The move type and the abstract position class that all variants share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, NamedTuple, Self, override

from loa_tui.rules.bitboard import BLACK, SQUARE_NAMES, WHITE, Side
from loa_tui.rules.errors import IllegalMove
from loa_tui.rules.outcome import Outcome, Score

NO_SQUARE = -1
"""The `from_square` of a disc placement, and both squares of a pass."""


class MagicDiscType(IntEnum):
    """The type of disc placed in Force Rollover.

    In addition to the normal flips, a magic disc flips every opponent disc in its row or column.
    """

    NONE = 0
    ROW = 1
    COLUMN = 2


class Move(NamedTuple):
    """A piece move, or a disc placement if `from_square` is `NO_SQUARE`. `str` returns the protocol notation."""

    from_square: int
    to_square: int
    magic: MagicDiscType = MagicDiscType.NONE

    @override
    def __str__(self) -> str:
        if self.to_square == NO_SQUARE:
            return "pass"
        from_name = "" if self.from_square == NO_SQUARE else SQUARE_NAMES[self.from_square]
        return from_name + SQUARE_NAMES[self.to_square] + ("", "=R", "=C")[self.magic]


PASS = Move(NO_SQUARE, NO_SQUARE)
"""The move of a side that has no other legal move."""


type RuleOptions = Mapping[str, bool]
"""Optional rules by name, such as "mover_wins"."""


@dataclass(frozen=True, slots=True)
class Position(ABC):
    """An immutable position: a bitboard for each side, and the side to move. `str` returns its notation."""

    black: int
    white: int
    turn: Side

    FAMILY: ClassVar[str]
    """The identifier shared by variants with the same move rules: "loa" or "reversi"."""
    PIECE_NOUN: ClassVar[str]
    FIRST_ROW_ON_TOP: ClassVar[bool]
    HAS_MOVING_PIECES: ClassVar[bool]
    """Whether moves have a `from_square`. Only then can a position repeat."""

    def get_pieces(self, side: Side) -> int:
        """Return the bitboard of the pieces of `side`."""
        return self.white if side else self.black

    def count_empty_squares(self) -> int:
        return 64 - (self.black | self.white).bit_count()

    def get_side_at(self, square: int) -> Side | None:
        """Return the side that occupies `square`, or None if it is empty."""
        return BLACK if self.black >> square & 1 else WHITE if self.white >> square & 1 else None

    def legal_moves(self) -> list[Move]:
        """Return the legal moves: an empty list if the game is over, or `[PASS]` if the side to move has no move."""
        return [] if self.get_outcome() else self._generate_moves() or [PASS]

    def play(self, move: Move) -> Self:
        """Return the position after `move`. Raise `IllegalMove`, with the reason, if `move` is illegal."""
        if self.get_outcome():
            raise IllegalMove("the game is over")
        if not (NO_SQUARE <= move.from_square < 64 and NO_SQUARE <= move.to_square < 64):
            raise IllegalMove(f"a square is a number from 0 to 63, but the move is {move!r}")
        if move != PASS:
            self._check_move_legal(move)
        elif self._generate_moves():
            raise IllegalMove(f"{self.turn.display_name} has a move, and so may not pass")
        return self.play_unchecked(move)

    def compute_captured_mask(self, move: Move) -> int:
        """Return the bitboard of the opponent's pieces that the legal `move` captures or flips."""
        return self.get_pieces(self.turn.opponent) & ~self.play_unchecked(move).get_pieces(self.turn.opponent)

    def get_options(self) -> dict[str, bool]:
        """Return a mapping from the name of each of the variant's rule options to whether that option is enabled."""
        return {}

    def count_line_pieces(self, square: int) -> dict[str, int]:
        """Return the number of pieces on the row, column and two diagonals through `square`, keyed by line name.

        In Lines of Action, this is the distance that a piece moves along that line. In Reversi, the result is empty.
        """
        return {}

    def list_groups(self, side: Side) -> list[int]:
        """Return a bitboard for each connected group of the pieces of `side`, largest first. The list is empty in
        Reversi.
        """
        return []

    def count_magic_discs(self, side: Side) -> int | None:
        """Return the number of magic discs that `side` has left, or None if the variant has no magic discs."""
        return None

    @classmethod
    @abstractmethod
    def parse(cls, text: str, options: RuleOptions) -> Self:
        """Return the position that `text` describes, in the notation of `str(position)`, with the rule `options`.

        Raise `InvalidPositionError` if `text` is invalid.
        """

    @abstractmethod
    @override
    def __str__(self) -> str: ...

    @abstractmethod
    def _generate_moves(self) -> list[Move]: ...

    @abstractmethod
    def _check_move_legal(self, move: Move) -> None:
        """Raise `IllegalMove`, with a variant-specific reason, if the non-pass `move` is illegal."""

    @abstractmethod
    def play_unchecked(self, move: Move) -> Self:
        """Return the position after `move`, without checking that it is legal."""

    @abstractmethod
    def get_outcome(self) -> Outcome | None:
        """Return the outcome if this position is terminal, or None. Only `History` detects repetition."""

    @abstractmethod
    def parse_move(self, text: str) -> Move:
        """Parse `text` in display ("b1-b3") or protocol ("b1b3") notation, without checking that the move is legal.

        Raise `InvalidMoveError` if `text` is not a move.
        """

    @abstractmethod
    def format_move(self, move: Move) -> str:
        """Return `move` in display notation, such as "b1-b3"."""

    @abstractmethod
    def describe_move(self, move: Move) -> str:
        """Return a verb phrase for the non-pass `move`, such as "moved b1 to b3"."""

    @abstractmethod
    def tally(self, side: Side) -> str:
        """Return a summary of the material of `side`, such as "3 discs" or "12 pieces, 2 groups"."""

    @abstractmethod
    def compute_score(self, side: Side, outcome: Outcome, move_count: int) -> Score:
        """Return the points that `side` earns for a game that ended in this position with `outcome`.

        `move_count` is the number of moves that `side` made.
        """
