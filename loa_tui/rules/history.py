"""Move histories, threefold repetition and move numbering."""

from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import cached_property
from operator import attrgetter, countOf
from typing import NamedTuple, override

from loa_tui.rules.bitboard import Side
from loa_tui.rules.errors import IllegalMove
from loa_tui.rules.outcome import Outcome, Termination
from loa_tui.rules.position import PASS, Move, Position

_BLACK_GETTER = attrgetter("black")
_REPETITION_COUNT = 3
# `play` copies a shorter history, which is faster than linking to it.
_LINKING_PLY_COUNT = 128


class _PositionsAndMoves(NamedTuple):
    positions: tuple[Position, ...]
    moves: tuple[Move, ...]


class _ParentLink(NamedTuple):
    parent: History
    move: Move


class History:
    """An immutable start position and the moves played from it. `positions[i]` is the position before `moves[i]`.

    `play` takes amortized constant time. In a long game it returns a history that stores only a reference to its
    parent, and builds `positions` and `moves` when they are first read.
    """

    def __init__(self, positions: tuple[Position, ...], moves: tuple[Move, ...] = ()) -> None:
        self._start, self._position, self._ply_count = positions[0], positions[-1], len(moves)
        self._content: _PositionsAndMoves | _ParentLink = _PositionsAndMoves(positions, moves)
        self._position_index: dict[Position, set[int]] | None = None
        """The plies at which each position occurs. All branches share it, so it can only rule a repetition out."""

    @classmethod
    def from_moves(cls, start: Position, moves: Iterable[Move | str] = ()) -> History:
        """Replay `moves` from `start` in linear time. Raise `LoaError` at the first invalid or illegal move."""
        builder = HistoryBuilder(start)
        for move in moves:
            builder.push(start.parse_move(move) if isinstance(move, str) else move)
        return builder.build()

    @property
    def start(self) -> Position:
        """The position before the first move."""
        return self._start

    @property
    def position(self) -> Position:
        """The position after the last move."""
        return self._position

    @property
    def positions(self) -> tuple[Position, ...]:
        return self._get_positions_and_moves().positions

    @property
    def moves(self) -> tuple[Move, ...]:
        return self._get_positions_and_moves().moves

    def _get_positions_and_moves(self) -> _PositionsAndMoves:
        """Return all positions and moves of this history.

        If they are not cached yet, collect them by following the `_ParentLink` references, and cache the result.
        """
        if isinstance(content := self._content, _PositionsAndMoves):
            return content
        history, positions, moves = self, [], []
        while isinstance(content, _ParentLink):
            positions.append(history.position)
            moves.append(content.move)
            history, content = content.parent, content.parent._content
        self._content = _PositionsAndMoves(
            content.positions + tuple(positions[::-1]), content.moves + tuple(moves[::-1])
        )
        return self._content

    @override
    def __eq__(self, other: object) -> bool:
        return (
            self._get_positions_and_moves() == other._get_positions_and_moves()
            if isinstance(other, History)
            else NotImplemented
        )

    @override
    def __hash__(self) -> int:
        return hash(self._get_positions_and_moves())

    @override
    def __repr__(self) -> str:
        return f"History(positions={self.positions!r}, moves={self.moves!r})"

    @override
    def __reduce__(self) -> tuple[type[History], tuple[object, ...]]:
        """Pickle this history as flat sequences of positions and moves.

        Pickling the chain of references to parent histories would exceed the recursion limit.
        """
        return History, tuple(self._get_positions_and_moves())

    @cached_property
    def outcome(self) -> Outcome | None:
        """The outcome that the moves determine, including a draw by threefold repetition, or None if the game is not
        over.
        """
        return Outcome(None, Termination.REPETITION) if self._is_threefold_repetition() else self.position.get_outcome()

    def _is_threefold_repetition(self) -> bool:
        position, index = self._position, self._position_index
        if not position.HAS_MOVING_PIECES or (index and len(index[position]) < _REPETITION_COUNT):
            return False
        same_turn = self.positions[::-2]
        # Comparing only Black's bitboards is much faster, and rules out a repetition in almost every case.
        may_repeat = countOf(map(_BLACK_GETTER, same_turn), position.black) >= _REPETITION_COUNT
        return may_repeat and same_turn.count(position) >= _REPETITION_COUNT

    def legal_moves(self) -> list[Move]:
        """Return the legal moves: an empty list if the game is over, or `[PASS]` if the side to move has no move."""
        return [] if self._is_threefold_repetition() else self.position.legal_moves()

    def play(self, move: Move | str) -> History:
        """Return a new history with `move`, a `Move` or its notation, appended.

        Raise `InvalidMoveError` if the notation is invalid, and `IllegalMove` if the move is illegal.
        """
        if self._is_threefold_repetition():
            raise IllegalMove("the game is over")
        if isinstance(move, str):
            move = self.start.parse_move(move)
        position = self._position.play(move)
        if self._position_index:
            return self._create_child_with_parent_link(position, move, self._position_index)
        positions, moves = self._get_positions_and_moves()
        child = History((*positions, position), (*moves, move))
        if child._ply_count % _LINKING_PLY_COUNT == 0:
            child._position_index = {}
            for ply, earlier_position in enumerate(child.positions):
                child._position_index.setdefault(earlier_position, set()).add(ply)
        return child

    def _create_child_with_parent_link(
        self, position: Position, move: Move, index: dict[Position, set[int]]
    ) -> History:
        child = History((self._start, position))
        child._content, child._ply_count, child._position_index = _ParentLink(self, move), self._ply_count + 1, index
        index.setdefault(position, set()).add(child._ply_count)
        return child

    def with_forced_passes(self) -> History:
        """Return this history with a pass appended if the side to move has no other legal move."""
        history = self
        while history.legal_moves() == [PASS]:
            history = history.play(PASS)
        return history

    def get_prefix(self, ply_count: int) -> History:
        """Return the history of the first `ply_count` plies."""
        return History(self.positions[: ply_count + 1], self.moves[:ply_count])

    def iter_plies(self) -> Iterator[tuple[Position, Move]]:
        """Return an iterator of (position before the move, move) pairs."""
        return zip(self.positions, self.moves, strict=False)

    def count_moves_by(self, side: Side) -> int:
        """Return the number of moves that `side` has made, excluding passes."""
        return sum(position.turn is side and move != PASS for position, move in self.iter_plies())

    def get_move_number(self, ply: int) -> int:
        """Return the one-based full-move number of the move at the zero-based index `ply`."""
        return (ply + self.start.turn) // 2 + 1

    def describe_ply(self, ply: int) -> str:
        """Return a sentence that describes the move at index `ply`."""
        position, move = self.positions[ply], self.moves[ply]
        description = "had no move and passed" if move == PASS else position.describe_move(move)
        return f"{position.turn.display_name} {description}."


class HistoryBuilder:
    """A mutable, truncatable move history. Unlike `History.play`, adding a move allocates no new `History`."""

    def __init__(self, start: Position) -> None:
        self.start = self.position = start
        self.moves: list[Move] = []
        self._positions = [start]
        self._position_counts = Counter(self._positions)
        self._is_repetition = False

    @property
    def is_over(self) -> bool:
        return self._is_repetition or self.position.get_outcome() is not None

    def push(self, move: Move) -> None:
        """Play `move`. Raise `IllegalMove`, and leave the builder unchanged, if `move` is illegal."""
        if self._is_repetition:
            raise IllegalMove("the game is over")
        self.position = position = self.position.play(move)
        self._positions.append(position)
        self.moves.append(move)
        if position.HAS_MOVING_PIECES:
            self._position_counts[position] = count = self._position_counts.get(position, 0) + 1
            self._is_repetition = count >= _REPETITION_COUNT

    def truncate(self, ply_count: int) -> None:
        """Undo every move after the first `ply_count`."""
        while len(self.moves) > ply_count:
            self.moves.pop()
            self._position_counts[self._positions.pop()] -= 1
            self.position, self._is_repetition = self._positions[-1], False

    def build(self) -> History:
        return History(tuple(self._positions), tuple(self.moves))


_INITIAL_EMPTY_COUNT = 60


def compute_reversi_move_number(position: Position) -> int:
    """Return the number (1 to 60) of the next Reversi move in `position`. Passes are not numbered."""
    return max(_INITIAL_EMPTY_COUNT + 1 - position.count_empty_squares(), 1)


class Numbering(StrEnum):
    """The move numbering style for Reversi: one number for each pair of plies, or one number for each ply.

    Lines of Action always has one number for each pair of plies.
    """

    PAIRS = "pairs"
    SINGLE = "single"

    def get_move_number(self, history: History, ply: int) -> int:
        """Return the move number that this numbering style displays for the move at index `ply` of `history`."""
        if self.is_numbered_per_ply(history.start):
            return compute_reversi_move_number(history.positions[ply])
        return history.get_move_number(ply)

    def is_numbered_per_ply(self, position: Position) -> bool:
        """Return whether each ply is numbered separately in the variant of `position`."""
        return self is Numbering.SINGLE and not position.HAS_MOVING_PIECES
