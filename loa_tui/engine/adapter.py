"""The interface between the engine and a game family (Lines of Action or Reversi), and the types that it uses."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, override

from loa_tui.engine.kernel import constants, lookup_tables
from loa_tui.engine.kernel.board import Board, Evaluation
from loa_tui.engine.kernel.constants import WIDTH
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.kernel.patterns import PatternCodes, PatternTable
from loa_tui.engine.kernel.search import Search
from loa_tui.engine.weights import Weights
from loa_tui.rules import PASS, LoaError, Move, Position, Side
from loa_tui.rules.bitboard import SQUARES_BY_NAME
from loa_tui.rules.symmetry import SYMMETRIES, Symmetry, transform_move


def format_row_squares(row_number: int) -> str:
    """Return the space-separated square names of row `row_number`."""
    return " ".join(f"{column}{row_number}" for column in "abcdefgh")


def format_diagonal_squares(length: int) -> str:
    """Return the space-separated square names of a diagonal of `length` squares, such as "f1 g2 h3" for 3.

    The diagonal is a1-h8, or is parallel to a1-h8 on the same side as h1.
    """
    return " ".join(f"{'abcdefgh'[8 - length + step]}{step + 1}" for step in range(length))


class PatternLayout:
    """Layout of the evaluation's N-tuple lookup tables.

    Each of `shapes` is a list of squares that has one table, with an entry for every arrangement of pieces on those
    squares. A pattern is one rotated or reflected copy of a shape, and uses that shape's table.
    """

    def __init__(self, *shapes: str) -> None:
        self.shapes = [[SQUARES_BY_NAME[name] for name in shape.split()] for shape in shapes]
        self.instances: list[list[int]] = []
        self.base_indexes = array("i")
        self.entry_count = 0
        for shape in self.shapes:
            for instance in self._list_symmetric_copies_of_shape(shape):
                self.instances.append(instance)
                self.base_indexes.append(self.entry_count + 3 ** len(shape) // 2)
            self.entry_count += 3 ** len(shape)

    def _list_symmetric_copies_of_shape(self, shape: list[int]) -> list[list[int]]:
        images = [[symmetry[square] for square in shape] for symmetry in SYMMETRIES]
        return list({frozenset(image): image for image in images}.values())

    @cached_property
    def digits(self) -> array[int]:
        """The table index offsets, as a flattened array with the dimensions (square, square state, pattern).

        Table indexes use balanced ternary. The offset for the nth square of a pattern is 3**n for one side's piece,
        -(3**n) for the other side's piece, and 0 for an empty square.
        """
        digits = array("h", [0]) * (64 * 3 * WIDTH)
        for pattern_index, instance in enumerate(self.instances):
            for exponent, square in enumerate(instance):
                digits[(square * 3 + 1) * WIDTH + pattern_index] = 3**exponent
                digits[(square * 3 + 2) * WIDTH + pattern_index] = -(3**exponent)
        return digits

    @cached_property
    def _aligned_digits(self) -> memoryview:
        return lookup_tables.copy_aligned(self.digits)

    def build_pattern_table(self, values: array[int] | memoryview) -> PatternTable:
        """Return a `PatternTable` for this layout, with the evaluation scores `values` as its lookup table entries."""
        return PatternTable(self._aligned_digits, self.base_indexes, values)

    def build_pattern_codes(self) -> PatternCodes:
        """Return a kernel `PatternCodes`, which computes table indexes for this layout but holds no table values."""
        return PatternCodes(self._aligned_digits, self.base_indexes)


class RotatedPatternLayout(PatternLayout):
    """A `PatternLayout` whose patterns are the four 90-degree rotations of each shape, without reflections.

    A shape on row 1 gives patterns on row 1, column h, row 8 and column a, in that order.
    """

    @override
    def _list_symmetric_copies_of_shape(self, shape: list[int]) -> list[list[int]]:
        instances = [shape]
        while len(instances) < 4:
            instances.append([square % 8 * 8 + 7 - square // 8 for square in instances[-1]])
        return instances


@dataclass(frozen=True)
class Analysis:
    """Search result for a position. `score` is for the side to move, and `exact` is true if that score is proven."""

    line: tuple[Move, ...]
    score: int
    exact: bool
    depth: int = 0
    second_best_score: int | None = None
    """Score of the second-best move, or None if it was not searched."""
    capture_line: Analysis | None = None
    """Best line that immediately takes a piece or a corner. None if not searched, or if the best move does so."""

    @property
    def move(self) -> Move:
        """The best move, which is the first move of the principal variation `line`."""
        return self.line[0]

    @property
    def is_lost(self) -> bool:
        """Whether the search proved that the side to move loses, whichever move it plays."""
        return self.exact and self.score < 0

    def transform(self, symmetry: Symmetry) -> Analysis:
        """Return this analysis with `symmetry` applied to every move."""
        line = tuple(transform_move(move, symmetry) for move in self.line)
        return replace(
            self, line=line, capture_line=self.capture_line.transform(symmetry) if self.capture_line else None
        )


class VariantAdapter(ABC):
    """Interface between the engine and one game family (Lines of Action or Reversi).

    It supplies the kernel board, the evaluation, the search parameters and the text that describes a score.
    """

    pattern_layout: ClassVar[PatternLayout]
    search_params: ClassVar[dict[str, int]]
    hard_nodes: ClassVar[int]
    """Node limit of the Hard level."""
    hard_noise: ClassVar[int]
    """Maximum random offset that the Hard level adds to an evaluation, in score units."""
    default_noise: ClassVar[int]
    """Default maximum random offset added to an evaluation, in score units. It varies games at little cost in strength.
    """
    opening_temperatures: ClassVar[tuple[int, int]]
    """The score loss at which an opening move is at most 1/e times as likely as the best move, for Black and White.

    Black's is lower, because Black has more choices among about equal moves.
    """
    score_scale: ClassVar[int]
    """The score at which the odds of winning are e to 1."""
    human_score_scale: ClassVar[int]
    """`score_scale` for human players, who convert advantages less often. Fitted to games of levels 1 to 12."""
    relative_speed: ClassVar[int]
    """Approximate node rate relative to Lines of Action."""

    def build_board(self, position: Position) -> Board:
        """Return a new kernel board set to `position`."""
        board = self._create_board(position)
        self.set_position(board, position)
        return board

    def set_position(self, board: Board, position: Position) -> None:
        """Load `position` into the search kernel's `board` as the root position of the search."""
        own, enemy = position.turn, position.turn.opponent
        reserves = (position.count_magic_discs(own) or 0) + 4 * (position.count_magic_discs(enemy) or 0)
        board.set_position(position.get_pieces(own), position.get_pieces(enemy), reserves)

    def encode_move(self, move: Move) -> int:
        """Return the kernel's integer encoding of `move`."""
        return constants.PASS if move == PASS else 64 * (max(move.from_square, 0) + move.magic) + move.to_square

    def decode_move(self, code: int) -> Move:
        """Return the move whose kernel encoding is `code`."""
        return PASS if code == constants.PASS else self._decode_move_fields(code >> 6, code & 63)

    def list_material_gain_moves(self, position: Position) -> list[Move]:
        """Return the legal moves in `position` that gain a piece (Lines of Action) or a corner (Reversi)."""
        return []

    def estimate_relative_node_rate(self, position: Position) -> int:
        """Return the nodes searched per second in `position`, as a multiple of the rate in Lines of Action."""
        return self.relative_speed

    def should_solve_in_review(self, position: Position) -> bool:
        """Return whether a post-game review should run the exact endgame solver on `position`, with no time limit."""
        return False

    def should_solve_at_hard_level(self, position: Position) -> bool:
        """Return whether the "hard" difficulty level should run the exact endgame solver on `position`."""
        return False

    def estimate_solve_nodes(self, position: Position) -> float:
        """Estimate the node count of an exact solve of `position`. Return infinity if there is no solver."""
        return float("inf")

    def solve_endgame(self, search: Search, search_limits: SearchLimits) -> Analysis | None:
        """Return the exact result at the root of `search`, or None if `search_limits` stopped the solver."""
        return next(
            (analysis for analysis in self.solve_endgame_in_stages([search], search_limits) if analysis.exact), None
        )

    def estimate_first_solver_stage_nodes(self, position: Position) -> float:
        """Estimate the number of nodes that `solve_endgame_in_stages` searches in `position` before its first result.

        Return infinity if the variant has no endgame solver.
        """
        return float("inf")

    def solve_endgame_in_stages(
        self, searches: Sequence[Search], search_limits: SearchLimits, is_playing: bool = False
    ) -> Iterator[Analysis]:
        """Run the endgame solver repeatedly with decreasing pruning, and yield an analysis after each run.

        `searches` has one search per thread, all set to the same root position. The last analysis is exact unless
        `search_limits` stops the solver. If `is_playing` is true, as when the engine chooses its own move, extra runs
        improve the best move before the exact score is known. Raise `LoaError` if the variant has no endgame solver.
        """
        raise LoaError("only Reversi and Force Rollover can be solved")

    @abstractmethod
    def _create_board(self, position: Position) -> Board: ...

    @abstractmethod
    def _decode_move_fields(self, high_bits: int, to_square: int) -> Move: ...

    @abstractmethod
    def build_evaluation(self, weights: Weights) -> Evaluation:
        """Return the neural network evaluation for this adapter's variants, built from the network `weights`."""

    @abstractmethod
    def describe_score(self, analysis: Analysis, mover: Side) -> str:
        """Return a clause that states which side leads in `analysis`, where `mover` is the side to move."""

    def format_score_description(self, analysis: Analysis, mover: Side) -> str:
        """Return `describe_score(analysis, mover)` with the first letter capitalized."""
        clause = self.describe_score(analysis, mover)
        return clause[0].upper() + clause[1:]
