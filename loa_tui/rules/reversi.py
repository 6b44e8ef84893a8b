"""Rules and notation of Reversi, and of Force Rollover, which adds magic discs."""

import re
from dataclasses import dataclass
from typing import Self, override

from loa_tui.rules.bitboard import (
    BB_ALL,
    BB_LINES,
    BLACK,
    RAYS,
    SQUARE_NAMES,
    SQUARES_BY_NAME,
    WHITE,
    Side,
    format_squares,
    iter_set_bits,
)
from loa_tui.rules.errors import IllegalMove, InvalidMoveError, InvalidPositionError
from loa_tui.rules.outcome import Outcome, Score, Termination
from loa_tui.rules.position import NO_SQUARE, PASS, MagicDiscType, Move, Position, RuleOptions
from loa_tui.text import pluralize, quote_input

MAGIC_DISC_COUNT = 2
"""The number of magic discs that each side starts with in Force Rollover."""
_RAY_MASKS = tuple(
    tuple(tuple(1 << square for square in ray) for ray_pair in rays.values() for ray in ray_pair if len(ray) > 1)
    for rays in RAYS
)
_MOVES = {"pass": PASS} | {
    name + suffix: Move(NO_SQUARE, square, magic)
    for name, square in SQUARES_BY_NAME.items()
    for magic, suffix in zip(MagicDiscType, ("", "=r", "=c"), strict=True)
}
_ORDINARY_MOVES = frozenset(Move(NO_SQUARE, square) for square in range(64))
_SHIFTS = (1, 7, 8, 9)
_BB_INNER_FILES = 0x7E7E7E7E7E7E7E7E


def _compute_legal_move_mask_along_line(own: int, enemy: int, shift: int) -> int:
    """Return the bitboard of the empty squares where a disc of `own` would enclose `enemy` discs along one line.

    `shift` is the difference between the indexes of adjacent squares on that line: 1, 7, 8 or 9.
    """
    # Exclude the a and h files, so that a shift does not wrap to the next rank.
    runs = enemy if shift == 8 else enemy & _BB_INNER_FILES
    legal_mask, up, down = 0, own << shift & runs, own >> shift & runs
    while up or down:
        legal_mask |= up << shift | down >> shift
        up, down = up << shift & runs, down >> shift & runs
    return legal_mask & ~(own | enemy) & BB_ALL


def _compute_legal_move_mask(own: int, enemy: int) -> int:
    """Return the bitboard of the empty squares where `own` encloses `enemy` discs in any direction."""
    legal_mask = 0
    for shift in _SHIFTS:
        legal_mask |= _compute_legal_move_mask_along_line(own, enemy, shift)
    return legal_mask


@dataclass(frozen=True, slots=True)
class ReversiPosition(Position):
    """A Reversi position.

    `magic_disc_counts` holds Black's and White's unplayed magic discs, which are 0 except in Force Rollover.
    """

    magic_disc_counts: tuple[int, int] = (0, 0)

    FAMILY = "reversi"
    PIECE_NOUN = "disc"
    FIRST_ROW_ON_TOP = True
    HAS_MOVING_PIECES = False

    @classmethod
    @override
    def parse(cls, text: str, options: RuleOptions) -> Self:
        cells, turn, *extra_fields = [*text.upper().split(), "", ""][: max(2, len(text.split()))]
        if invalid_char := re.search(r"[^XO-]", cells):
            raise InvalidPositionError(
                f"the squares hold {quote_input(invalid_char[0])}; use X for Black, O for White and - for empty"
            )
        if len(cells) != 64:
            raise InvalidPositionError(f"a position needs 64 squares, and this has {len(cells)}")
        if turn not in ("X", "O"):
            raise InvalidPositionError("the squares must be followed by the side to move: X for Black or O for White")
        black, white = (sum(1 << square for square, cell in enumerate(cells) if cell == letter) for letter in "XO")
        if not black | white:
            raise InvalidPositionError("the board has no discs")
        return cls(black, white, BLACK if turn == "X" else WHITE, cls._parse_magic_disc_counts(extra_fields))

    @staticmethod
    def _parse_magic_disc_counts(fields: list[str]) -> tuple[int, int]:
        if fields:
            raise InvalidPositionError(
                f"a Reversi position ends with the side to move, not with {quote_input(' '.join(fields))}"
            )
        return (0, 0)

    @override
    def __str__(self) -> str:
        cells = "".join("-" if side is None else "XO"[side] for side in map(self.get_side_at, range(64)))
        magic = (
            ""
            if self.count_magic_discs(BLACK) is None
            else f" {self.magic_disc_counts[BLACK]} {self.magic_disc_counts[WHITE]}"
        )
        return f"{cells} {'XO'[self.turn]}{magic}"

    def compute_ordinary_flips_mask(self, square: int) -> int:
        """Return the bitboard of the discs that an ordinary disc on `square` flips."""
        own, enemy = (self.white, self.black) if self.turn else (self.black, self.white)
        flips = 0
        for ray in _RAY_MASKS[square]:
            run = 0
            for disc in ray:
                if not disc & enemy:
                    if disc & own:
                        flips |= run
                    break
                run |= disc
        return flips

    def compute_magic_disc_flips_mask(self, move: Move) -> int:
        """Return the bitboard of the extra discs that `move` flips as a magic disc, or 0 for an ordinary disc."""
        if not move.magic:
            return 0
        line = BB_LINES[move.to_square][move.magic.name.lower()]
        return line & self.get_pieces(self.turn.opponent) & ~self.compute_ordinary_flips_mask(move.to_square)

    @override
    def _generate_moves(self) -> list[Move]:
        squares = iter_set_bits(
            _compute_legal_move_mask(self.get_pieces(self.turn), self.get_pieces(self.turn.opponent))
        )
        disc_types = tuple(MagicDiscType) if self.magic_disc_counts[self.turn] else (MagicDiscType.NONE,)
        moves = (Move(NO_SQUARE, square, magic) for square in squares for magic in disc_types)
        return [move for move in moves if not move.magic or self.compute_magic_disc_flips_mask(move)]

    @override
    def _check_move_legal(self, move: Move) -> None:
        if move.from_square != NO_SQUARE or move.to_square == NO_SQUARE:
            raise IllegalMove("a move puts one disc on one square")
        name = SQUARE_NAMES[move.to_square]
        if (self.black | self.white) >> move.to_square & 1:
            raise IllegalMove(f"{name} already has a disc")
        if not self.compute_ordinary_flips_mask(move.to_square):
            raise IllegalMove(f"a disc on {name} would enclose no {self.turn.opponent.display_name.lower()} discs")
        if not move.magic:
            return
        if self.count_magic_discs(self.turn) is None:
            raise IllegalMove("only Force Rollover has magic discs")
        if not self.magic_disc_counts[self.turn]:
            raise IllegalMove(f"{self.turn.display_name} has no magic discs left")
        if not self.compute_magic_disc_flips_mask(move):
            line = f"row {name[1]}" if move.magic is MagicDiscType.ROW else f"column {name[0]}"
            raise IllegalMove(f"a magic disc must force an extra flip, and {line} has none to force")

    @override
    def play(self, move: Move) -> Self:
        """Return the position after `move`. Raise `IllegalMove` if it is illegal.

        A legal move with no magic disc skips the general validation, which speeds up bulk imports.
        """
        if (
            move in _ORDINARY_MOVES
            and self.get_side_at(move.to_square) is None
            and (flips := self.compute_ordinary_flips_mask(move.to_square))
        ):
            return self._apply_flips(flips | 1 << move.to_square, uses_magic_disc=False)
        return Position.play(self, move)  # A dataclass with slots can't use a bare super().

    @override
    def play_unchecked(self, move: Move) -> Self:
        flips = (
            0
            if move == PASS
            else self.compute_ordinary_flips_mask(move.to_square)
            | self.compute_magic_disc_flips_mask(move)
            | 1 << move.to_square
        )
        return self._apply_flips(flips, uses_magic_disc=bool(move.magic))

    def _apply_flips(self, flips: int, uses_magic_disc: bool) -> Self:
        if self.turn is BLACK:
            return type(self)(
                self.black | flips,
                self.white & ~flips,
                WHITE,
                (self.magic_disc_counts[0] - uses_magic_disc, self.magic_disc_counts[1]),
            )
        return type(self)(
            self.black & ~flips,
            self.white | flips,
            BLACK,
            (self.magic_disc_counts[0], self.magic_disc_counts[1] - uses_magic_disc),
        )

    @override
    def get_outcome(self) -> Outcome | None:
        if self.black | self.white != BB_ALL:
            for shift in _SHIFTS:
                if _compute_legal_move_mask_along_line(
                    self.black, self.white, shift
                ) or _compute_legal_move_mask_along_line(self.white, self.black, shift):
                    return None
        disc_difference = self.black.bit_count() - self.white.bit_count()
        return Outcome(BLACK if disc_difference > 0 else WHITE if disc_difference < 0 else None, Termination.DISCS)

    @override
    def parse_move(self, text: str) -> Move:
        if move := _MOVES.get(text.lower()):
            return move
        raise InvalidMoveError(f"{quote_input(text)} is not a move; write one like f5")

    @override
    def format_move(self, move: Move) -> str:
        return str(move)

    @override
    def describe_move(self, move: Move) -> str:
        flipped_squares = format_squares(self.compute_ordinary_flips_mask(move.to_square))
        flips = f"{SQUARE_NAMES[move.to_square]}, flipping {flipped_squares}"
        if move.magic:
            forced_squares = format_squares(self.compute_magic_disc_flips_mask(move))
            return f"played a magic {move.magic.name.lower()} on {flips} and forcing {forced_squares}"
        return f"played {flips}"

    @override
    def tally(self, side: Side) -> str:
        return pluralize(self.get_pieces(side).bit_count(), "disc")

    @override
    def compute_score(self, side: Side, outcome: Outcome, move_count: int) -> Score:
        if outcome.winner is None:
            return Score(32, "32 for a draw")
        disc_count, empty_count = self.get_pieces(side).bit_count(), self.count_empty_squares()
        if outcome.winner is side and empty_count:
            return Score(
                disc_count + empty_count,
                f"{pluralize(disc_count, 'disc')}, plus {pluralize(empty_count, 'empty square')}",
            )
        return Score(disc_count, pluralize(disc_count, "disc"))


@dataclass(frozen=True, slots=True)
class RolloverPosition(ReversiPosition):
    """A Force Rollover position: Reversi with a supply of magic discs for each side."""

    @staticmethod
    @override
    def _parse_magic_disc_counts(fields: list[str]) -> tuple[int, int]:
        if len(fields) != 2 or not set(fields) <= {str(count) for count in range(MAGIC_DISC_COUNT + 1)}:
            raise InvalidPositionError(
                "a Force Rollover position ends with Black's and White's magic discs, each 0 to 2"
            )
        return (int(fields[0]), int(fields[1]))

    @override
    def count_magic_discs(self, side: Side) -> int:
        return self.magic_disc_counts[side]
