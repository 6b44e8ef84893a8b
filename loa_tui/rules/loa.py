"""Rules and notation of Lines of Action."""

import re
from dataclasses import dataclass
from typing import Self, override

from loa_tui.rules.bitboard import (
    BB_LINES,
    BB_NOT_FILE_A,
    BB_NOT_FILE_H,
    BLACK,
    RAYS,
    SQUARE_NAMES,
    SQUARES_BY_NAME,
    WHITE,
    Side,
    iter_set_bits,
)
from loa_tui.rules.errors import IllegalMove, InvalidMoveError, InvalidPositionError
from loa_tui.rules.outcome import Outcome, Score, Termination
from loa_tui.rules.position import NO_SQUARE, PASS, Move, Position, RuleOptions
from loa_tui.text import pluralize, quote_input

LINE_DISPLAY_NAMES = {"row": "row", "column": "column", "rising": "diagonal", "falling": "diagonal"}
_MOVE = re.compile(r"([a-h][1-8])[-x:]?([a-h][1-8])")
_PAR_MOVE_COUNT = 50
WIN_SCORE = 100
"""The base score of a win, before the bonus for moves under par."""
MAX_SCORE = WIN_SCORE + _PAR_MOVE_COUNT
"""The upper bound of a game's score: a win with the full bonus."""


def _find_group_containing_lowest_square(pieces: int) -> int:
    """Return the 8-connected component of the bitboard `pieces` that contains its lowest set bit."""
    group = pieces & -pieces
    while True:
        dilated_rows = group | (group << 1 & BB_NOT_FILE_A) | (group >> 1 & BB_NOT_FILE_H)
        dilated = (dilated_rows | dilated_rows << 8 | dilated_rows >> 8) & pieces
        if dilated == group:
            return group
        group = dilated


@dataclass(frozen=True, slots=True)
class LoaPosition(Position):
    """A Lines of Action position.

    A move that connects both sides at once wins for the mover if `mover_wins` is true, and draws otherwise.
    """

    mover_wins: bool = False

    FAMILY = "loa"
    PIECE_NOUN = "piece"
    FIRST_ROW_ON_TOP = False
    HAS_MOVING_PIECES = True

    @classmethod
    @override
    def parse(cls, text: str, options: RuleOptions) -> Self:
        fields = text.split()
        rows = fields[0].split("/") if fields else []
        if len(rows) != 8:
            raise InvalidPositionError(f"a position needs 8 rows with / between them, and this has {len(rows)}")
        if len(fields) < 2 or fields[1] not in ("w", "b"):
            raise InvalidPositionError("the rows must be followed by the side to move: w for Black or b for White")
        if not re.fullmatch(r"(- ?){0,2}(\d+ ?){0,2}", " ".join(fields[2:])):
            raise InvalidPositionError(
                f"a position ends like 'w - - 0 1', not with {quote_input(' '.join(fields[2:]))}"
            )
        cells = ""
        for row_number, row in enumerate(reversed(rows), 1):
            if invalid_char := re.search(r"[^Ll1-8]", row):
                raise InvalidPositionError(
                    f"row {row_number} holds {quote_input(invalid_char[0])}; use L for Black, l for White, 1-8 for gaps"
                )
            expanded_row = re.sub(r"\d", lambda gap: "." * int(gap[0]), row)
            if len(expanded_row) != 8:
                raise InvalidPositionError(f"row {row_number} has {pluralize(len(expanded_row), 'square')}, not 8")
            cells += expanded_row
        black, white = (sum(1 << square for square, cell in enumerate(cells) if cell == letter) for letter in "Ll")
        if not black or not white:
            raise InvalidPositionError(f"{'White' if black else 'Black'} has no pieces")
        return cls(black, white, BLACK if fields[1] == "w" else WHITE, options.get("mover_wins", False))

    @override
    def __str__(self) -> str:
        cells = "".join("." if side is None else "Ll"[side] for side in map(self.get_side_at, range(64)))
        rows = "/".join(cells[start : start + 8] for start in range(56, -1, -8))
        return re.sub(r"\.+", lambda gap: str(len(gap[0])), rows) + f" {'wb'[self.turn]} - - 0 1"

    @override
    def get_options(self) -> dict[str, bool]:
        return {"mover_wins": self.mover_wins}

    @override
    def count_line_pieces(self, square: int) -> dict[str, int]:
        occupied = self.black | self.white
        return {line: (occupied & line_mask).bit_count() for line, line_mask in BB_LINES[square].items()}

    @override
    def list_groups(self, side: Side) -> list[int]:
        groups, remaining = [], self.get_pieces(side)
        while remaining:
            groups.append(_find_group_containing_lowest_square(remaining))
            remaining &= ~groups[-1]
        return sorted(groups, key=int.bit_count, reverse=True)

    @override
    def _generate_moves(self) -> list[Move]:
        own, enemy = self.get_pieces(self.turn), self.get_pieces(self.turn.opponent)
        return [
            Move(from_square, ray[count - 1])
            for from_square in iter_set_bits(own)
            for line, count in self.count_line_pieces(from_square).items()
            for ray in RAYS[from_square][line]
            if count <= len(ray)
            and not own >> ray[count - 1] & 1
            and not any(enemy >> crossed & 1 for crossed in ray[: count - 1])
        ]

    @override
    def _check_move_legal(self, move: Move) -> None:
        from_square, to_square, magic = move
        if magic or NO_SQUARE in (from_square, to_square):
            raise IllegalMove("a move takes a piece from one square to another")
        if (owner := self.get_side_at(from_square)) is None:
            raise IllegalMove(f"there is no piece on {SQUARE_NAMES[from_square]}")
        if owner is not self.turn:
            raise IllegalMove(
                f"the piece on {SQUARE_NAMES[from_square]} is {owner.display_name}'s, "
                f"and {self.turn.display_name} is to move"
            )
        matching_rays = [
            (line, ray) for line, ray_pair in RAYS[from_square].items() for ray in ray_pair if to_square in ray
        ]
        if not matching_rays:
            raise IllegalMove("a piece moves along its row, its column or a diagonal")
        [(line, ray)] = matching_rays
        count = self.count_line_pieces(from_square)[line]
        if ray.index(to_square) + 1 != count:
            count_phrase = "1 piece stands" if count == 1 else f"{count} pieces stand"
            raise IllegalMove(f"{count_phrase} on this {LINE_DISPLAY_NAMES[line]}, so it moves exactly {count}")
        for crossed in ray[: count - 1]:
            if self.get_side_at(crossed) is owner.opponent:
                raise IllegalMove(
                    f"the enemy on {SQUARE_NAMES[crossed]} blocks the way: a piece jumps only its own side"
                )
        if self.get_side_at(to_square) is owner:
            raise IllegalMove(f"it can't land on its own side's piece on {SQUARE_NAMES[to_square]}")

    @override
    def play_unchecked(self, move: Move) -> Self:
        bitboards = [self.black, self.white]
        if move != PASS:
            bitboards[self.turn] ^= 1 << move.from_square | 1 << move.to_square
            bitboards[self.turn.opponent] &= ~(1 << move.to_square)
        return type(self)(bitboards[BLACK], bitboards[WHITE], self.turn.opponent, self.mover_wins)

    @override
    def get_outcome(self) -> Outcome | None:
        mover = self.turn.opponent
        is_connected = [_find_group_containing_lowest_square(pieces) == pieces for pieces in (self.black, self.white)]
        if all(is_connected):
            return Outcome(mover if self.mover_wins else None, Termination.BOTH_JOINED)
        if is_connected[mover]:
            return Outcome(mover, Termination.JOINED)
        return Outcome(self.turn, Termination.JOINED_BY_CAPTURE) if is_connected[self.turn] else None

    @override
    def parse_move(self, text: str) -> Move:
        if text.lower() == "pass":
            return PASS
        if match := _MOVE.fullmatch(text.lower()):
            return Move(SQUARES_BY_NAME[match[1]], SQUARES_BY_NAME[match[2]])
        raise InvalidMoveError(f"{quote_input(text)} is not a move; write one like b1-b3")

    @override
    def format_move(self, move: Move) -> str:
        if move == PASS:
            return "pass"
        separator = "-" if self.get_side_at(move.to_square) is None else "x"
        return f"{SQUARE_NAMES[move.from_square]}{separator}{SQUARE_NAMES[move.to_square]}"

    @override
    def describe_move(self, move: Move) -> str:
        capture = "" if self.get_side_at(move.to_square) is None else ", capturing a piece"
        return f"moved {SQUARE_NAMES[move.from_square]} to {SQUARE_NAMES[move.to_square]}{capture}"

    @override
    def tally(self, side: Side) -> str:
        piece_count, group_count = self.get_pieces(side).bit_count(), len(self.list_groups(side))
        return f"{pluralize(piece_count, 'piece')}, {pluralize(group_count, 'group')}"

    @override
    def compute_score(self, side: Side, outcome: Outcome, move_count: int) -> Score:
        if outcome.winner is None:
            return Score(50, "50 for a draw")
        if outcome.winner is side:
            bonus = max(0, _PAR_MOVE_COUNT - move_count)
            return Score(
                WIN_SCORE + bonus,
                f"{WIN_SCORE} for the win, plus {bonus} for moves to spare ({move_count} of {_PAR_MOVE_COUNT} used)",
            )
        largest_group_size = self.list_groups(side)[0].bit_count()
        return Score(2 * largest_group_size, f"2 for each piece in the biggest group, which has {largest_group_size}")
