"""The display state of each square, and the board orientation that arrows and labels depend on."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from loa_tui.analysis.move_roles import MentionedMoves, MoveRole
from loa_tui.rules import PASS, History, MagicDiscType, Move, Position, Side
from loa_tui.rules.bitboard import BB_LINES, RAYS, iter_set_bits
from loa_tui.rules.position import NO_SQUARE
from loa_tui.tui.palette import ResultHighlight


class Orientation(NamedTuple):
    """The board's orientation. A cell is (column, row) on the screen, from the top left."""

    first_row_on_top: bool
    flipped: bool = False

    def get_square(self, column: int, row: int) -> int:
        if self.flipped:
            column, row = 7 - column, 7 - row
        return 8 * (row if self.first_row_on_top else 7 - row) + column

    def get_cell(self, square: int) -> tuple[int, int]:
        # Each reflection is its own inverse, so the same mapping converts both ways.
        row, column = divmod(self.get_square(square % 8, square // 8), 8)
        return column, row

    def to_screen_step(self, column_step: int, row_step: int) -> tuple[int, int]:
        """Convert the board step (`column_step`, `row_step`) to a screen step (dx, dy), with y pointing down."""
        sign = -1 if self.flipped else 1
        return sign * column_step, sign * (row_step if self.first_row_on_top else -row_step)


# Five texture variants hide the repetition, and are few enough to paint and send quickly.
_GRAIN_COUNT = 5


class LegalTarget(StrEnum):
    """The kind of legal move that ends on a square, which determines the square's marker."""

    LANDING = auto()
    CAPTURE = auto()
    OPEN = auto()
    """A legal square for a disc placement."""


class LastMoveRole(StrEnum):
    """The way that the last move affected a square: as its origin, its destination, a capture or a flipped disc."""

    ORIGIN = auto()
    TARGET = auto()
    CAPTURE = auto()
    """The target square of a capture."""
    FLIPPED = auto()


class FlipPreview(StrEnum):
    """The kind of flip that is previewed on a disc: an ordinary flip, or an extra flip caused by a magic disc."""

    FLIP = auto()
    FORCE = auto()


class HintEndpoint(StrEnum):
    """The marker for the origin square or the destination square of the move that a hint suggests."""

    FROM = auto()
    TO = auto()


class LineHighlight(StrEnum):
    """A square's highlight style in the overlay that shows how far a piece moves along a row, column or diagonal."""

    COUNTED = auto()
    """The square's piece is one of those on the line, whose total determines the move's distance."""
    REACHED = auto()
    BLOCKS = auto()


class Arrow(NamedTuple):
    """An arrow that crosses a square. Its endpoints are screen offsets (dx, dy) from that square."""

    tail: tuple[int, int]
    head: tuple[int, int]


class AnnotationArrow(NamedTuple):
    """The part of a move's arrow that lies on one square, for a move mentioned in a review comment.

    `arrow` is None for a disc placement, which has no origin square. `is_target` is true if the move ends on this
    square.
    """

    role: MoveRole
    arrow: Arrow | None
    is_target: bool


class ValueLabel(NamedTuple):
    """The engine's evaluation of the move to a square, as short `text`.

    `exact` is true if the score is proven, and `best` is true for the best move.
    """

    text: str
    exact: bool
    best: bool


class SquareState(NamedTuple):
    """The complete visual state of one square. Equal states render identically, so they serve as cache keys."""

    dark: bool
    side: Side | None = None
    grain: int = 0
    """The texture variant of the board surface and of a marble piece."""
    cursor: bool = False
    hover: bool = False
    selected: bool = False
    """Whether the square's piece is selected."""
    ghost: Side | None = None
    """The side whose piece is previewed on the square."""
    magic: MagicDiscType = MagicDiscType.NONE
    """The magic disc that was just played on the square, or that can be played there."""
    premove: bool = False
    legal: LegalTarget | None = None
    last: LastMoveRole | None = None
    preview: FlipPreview | None = None
    hint: HintEndpoint | None = None
    arrow: Arrow | None = None
    other_arrows: tuple[Arrow, ...] = ()
    """The arrows of secondary hints."""
    annotations: tuple[AnnotationArrow, ...] = ()
    value: ValueLabel | None = None
    line_highlight: LineHighlight | None = None
    line_piece_count: int = 0
    """The piece count of the line that is being explained."""
    group: int = 0
    """The 1-based number of the connected group that contains the piece, or 0 if group numbers are hidden."""
    is_mid_flip: bool = False
    """Whether the disc is halfway through its flip animation."""
    fade_step: int = 0
    """The 1-based step of a captured piece's fade-out, or 0."""
    result_highlight: ResultHighlight | None = None
    dim: bool = False


type SquareOverrides = dict[int, dict[str, Any]]
"""`SquareState` field values to replace, keyed by square."""


@dataclass(frozen=True)
class LastMove:
    """The move to highlight as last played, and the bitboard of the pieces that it captured."""

    move: Move
    captured_mask: int

    @classmethod
    def from_history(cls, history: History) -> LastMove | None:
        """Return the last move of `history` that is not a pass, or None if there is no such move."""
        for ply in reversed(range(len(history.moves))):
            if (move := history.moves[ply]) != PASS:
                return cls(move, history.positions[ply].compute_captured_mask(move))
        return None


@lru_cache(8)
def build_base_square_states(
    position: Position, last_move: LastMove | None = None, show_groups: bool = False
) -> tuple[SquareState, ...]:
    """Return the 64 square states of `position` with `last_move` highlighted, without cursor or selection.

    If `show_groups` is true, each piece is labelled with the number of its connected group.
    """
    states = [
        SquareState(
            (square + square // 8) % 2 == 0, position.get_side_at(square), (square % 8 + square // 8 * 2) % _GRAIN_COUNT
        )
        for square in range(64)
    ]
    if last_move:
        origin, target, magic = last_move.move
        apply_overrides(
            states, {square: {"last": LastMoveRole.FLIPPED} for square in iter_set_bits(last_move.captured_mask)}
        )
        apply_overrides(
            states,
            {
                target: {
                    "last": LastMoveRole.CAPTURE if last_move.captured_mask >> target & 1 else LastMoveRole.TARGET,
                    "magic": magic,
                }
            },
        )
        if position.HAS_MOVING_PIECES:
            apply_overrides(states, {origin: {"last": LastMoveRole.ORIGIN}})
    if show_groups:
        for side in Side:
            for group_number, group in enumerate(position.list_groups(side), 1):
                apply_overrides(states, {square: {"group": group_number} for square in iter_set_bits(group)})
    return tuple(states)


def apply_overrides(states: list[SquareState], overrides: SquareOverrides) -> None:
    for square, fields in overrides.items():
        states[square] = states[square]._replace(**fields)


def build_legal_target_overrides(position: Position, squares: Iterable[int], magic: MagicDiscType) -> SquareOverrides:
    on_empty = LegalTarget.LANDING if position.HAS_MOVING_PIECES else LegalTarget.OPEN
    return {
        square: {"legal": on_empty if position.get_side_at(square) is None else LegalTarget.CAPTURE, "magic": magic}
        for square in squares
    }


def build_threat_overrides(position: Position, squares: Iterable[int]) -> SquareOverrides:
    """Return `SquareState` field values, keyed by square, that mark each of `squares`.

    A square that is occupied in `position` gets the capture marker. An empty square gets the `LineHighlight.BLOCKS`
    highlight.
    """
    return {
        square: {"line_highlight": LineHighlight.BLOCKS}
        if position.get_side_at(square) is None
        else {"legal": LegalTarget.CAPTURE}
        for square in squares
    }


def build_move_preview_overrides(position: Position, move: Move) -> SquareOverrides:
    """Return `SquareState` field values, keyed by square, that preview the legal `move` in `position`.

    The preview shows a translucent piece on an empty destination square, and marks any discs that would be flipped.
    """
    overrides: SquareOverrides = (
        {move.to_square: {"ghost": position.turn}} if position.get_side_at(move.to_square) is None else {}
    )
    if not position.HAS_MOVING_PIECES:
        overrides |= {
            square: {"preview": FlipPreview.FORCE} for square in iter_set_bits(position.compute_captured_mask(move))
        }
        overrides |= {
            square: {"preview": FlipPreview.FLIP}
            for square in iter_set_bits(position.compute_captured_mask(Move(NO_SQUARE, move.to_square)))
        }
    return overrides


def build_hint_overrides(move: Move, orientation: Orientation) -> SquareOverrides:
    """Return `SquareState` field values, keyed by square, that draw `move` as an arrow on a board with `orientation`.

    If `move` places a disc, only its destination square is marked.
    """
    if move.from_square == NO_SQUARE:
        return {} if move.to_square == NO_SQUARE else {move.to_square: {"hint": HintEndpoint.TO, "magic": move.magic}}
    (tail_x, tail_y), (head_x, head_y) = orientation.get_cell(move.from_square), orientation.get_cell(move.to_square)
    step_count = max(abs(head_x - tail_x), abs(head_y - tail_y))
    dx, dy = (head_x - tail_x) // step_count, (head_y - tail_y) // step_count
    crossed = {(head_x, head_y)}
    for x, y in ((tail_x + step * dx, tail_y + step * dy) for step in range(step_count)):
        # A diagonal shaft also crosses the corners of the adjacent squares.
        crossed |= {(x, y), (x + dx, y), (x, y + dy)}
    overrides: SquareOverrides = {
        orientation.get_square(x, y): {"arrow": Arrow((tail_x - x, tail_y - y), (head_x - x, head_y - y))}
        for x, y in crossed
    }
    overrides[move.from_square]["hint"], overrides[move.to_square]["hint"] = HintEndpoint.FROM, HintEndpoint.TO
    return overrides


def build_secondary_hint_overrides(moves: Iterable[Move], orientation: Orientation) -> SquareOverrides:
    """Return `SquareState` field values, keyed by square, that draw `moves` as faint arrows on a board with
    `orientation`.
    """
    overrides: SquareOverrides = {}
    for move in moves:
        for square, fields in build_hint_overrides(move, orientation).items():
            if arrow := fields.get("arrow"):
                overrides[square] = {"other_arrows": (*overrides.get(square, {}).get("other_arrows", ()), arrow)}
    return overrides


def build_annotation_overrides(moves: MentionedMoves, orientation: Orientation) -> SquareOverrides:
    """Return square overrides that draw the (role, move) entries in `moves` on a board with `orientation`.

    Each `MoveRole` has its own arrow style. Arrows may cross or share a target square.
    """
    overrides: SquareOverrides = {}
    for role, move in moves:
        for square, fields in build_hint_overrides(move, orientation).items():
            annotation = AnnotationArrow(role, fields.get("arrow"), square == move.to_square)
            overrides[square] = {"annotations": (*overrides.get(square, {}).get("annotations", ()), annotation)}
    return overrides


def build_premove_overrides(position: Position, move: Move, side: Side) -> SquareOverrides:
    """Return `SquareState` field values, keyed by square, that highlight `move` in `position`.

    `move` is a premove: a move that `side` entered during the opponent's turn. `move.to_square` is `NO_SQUARE` if no
    destination has been selected yet.
    """
    overrides: SquareOverrides = {
        square: {"premove": True} for square in (move.from_square, move.to_square) if square != NO_SQUARE
    }
    if move.to_square != NO_SQUARE and position.get_side_at(move.to_square) is None:
        overrides[move.to_square] |= {"ghost": side, "magic": move.magic}
    return overrides


def build_line_piece_count_overrides(position: Position, from_square: int, to_square: int | None) -> SquareOverrides:
    """Return `SquareState` field values, keyed by square, that show the move distances of the piece on `from_square`.

    A move's distance equals the number of pieces on its row, column or diagonal in `position`. That number is displayed
    on the move's destination, or on the piece that blocks the move. If `to_square` is not None, only the move in the
    direction of `to_square` is shown.
    """
    overrides: SquareOverrides = {}
    for line, count in position.count_line_pieces(from_square).items():
        for ray in RAYS[from_square][line]:
            if to_square in ray:
                counted_mask = BB_LINES[from_square][line] & (position.black | position.white)
                overrides |= {
                    square: {"line_highlight": LineHighlight.COUNTED} for square in iter_set_bits(counted_mask)
                }
                # If the move would leave the board, the count is shown on its origin.
                overrides |= _build_ray_overrides(position, ray, count) or {from_square: {"line_piece_count": count}}
            elif to_square is None:
                overrides |= _build_ray_overrides(position, ray, count)
    return overrides


def _build_ray_overrides(position: Position, ray: tuple[int, ...], count: int) -> SquareOverrides:
    if count > len(ray):
        return {}
    *crossed, target = ray[:count]
    blockers = [square for square in crossed if position.get_side_at(square) is position.turn.opponent]
    if position.get_side_at(target) is position.turn:
        blockers.append(target)
    return (
        {blockers[0]: {"line_highlight": LineHighlight.BLOCKS, "line_piece_count": count}}
        if blockers
        else {target: {"line_highlight": LineHighlight.REACHED, "line_piece_count": count}}
    )
