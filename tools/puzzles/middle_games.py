"""Criteria for middlegame puzzles.

The game rules must confirm that the solution achieves the puzzle's goal, and a deep search must score it far above
every other move.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

from loa_tui.analysis.explanations import loa_features, reversi_features
from loa_tui.analysis.judgment import compute_win_probability
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning.puzzles import PuzzleKind, goals
from loa_tui.rules import History, Move, Position

# All searches must agree. The small limits reject most positions before the expensive search runs.
NODE_LIMITS: Sequence[int] = (5_000, 100_000, 2_000_000)
# Minimum lead in win probability over the second-best move, slightly above the inaccuracy threshold.
MIN_MARGIN = 0.08
# Range of the mover's win probability in which the game is undecided.
WIN_PROBABILITY_RANGE = (0.3, 0.85)
# A quiet move is seldom far the best, so a search of this size first rejects most positions for these kinds.
QUIET_KINDS = (PuzzleKind.CENTRE, PuzzleKind.STRAGGLERS)
SCREENING_NODE_LIMIT = 200
MIN_EMPTY_COUNT = 20
MIN_LEGAL_MOVE_COUNT = 5


@lru_cache(256)
def _find_clear_best_move_in_one_search(position: Position, node_limit: int) -> Move | None:
    *_, lines = Engine(position, 16_384 if node_limit > 100_000 else 1024).iterate_multipv(
        History.from_moves(position), SearchLimits(node_limit), 2
    )
    best, second_best = (compute_win_probability(position, line.score) for line in (lines[0], lines[-1]))
    is_clear = best - second_best >= MIN_MARGIN and WIN_PROBABILITY_RANGE[0] < best < WIN_PROBABILITY_RANGE[1]
    return lines[0].move if is_clear else None


def find_clear_best_move(
    position: Position, predicate: Callable[[Move], object], node_limits: Sequence[int]
) -> Move | None:
    """Return the engine's best move in `position` if it is far better than every other move, or else None.

    The engine searches once for each node count in `node_limits`. Every search must choose the same move, and that
    move's win probability must exceed the second-best move's by at least `MIN_MARGIN`. `predicate(move)` must also be
    true.
    """
    if len(position.legal_moves()) < MIN_LEGAL_MOVE_COUNT or position.count_empty_squares() < MIN_EMPTY_COUNT:
        return None
    moves = (_find_clear_best_move_in_one_search(position, node_limit) for node_limit in node_limits)
    best_move = next(moves)
    return best_move if best_move and predicate(best_move) and all(move == best_move for move in moves) else None


def is_fair_puzzle(kind: PuzzleKind, move_count: int, position: Position, solution: Move) -> bool:
    """Return whether `position` offers a real choice for `kind`, and no simpler tactic explains `solution`."""
    legal_moves = position.legal_moves()
    if kind is PuzzleKind.WIN_A_PIECE:
        if move_count == 1:
            return sum(loa_features.is_capture(position, move) for move in legal_moves) >= 2
        return not any(loa_features.is_safe_non_edge_capture(position, move) for move in legal_moves)
    if position.HAS_MOVING_PIECES:
        return True
    if reversi_features.get_playable_squares(position) & reversi_features.CORNERS:
        return False
    if kind is not PuzzleKind.WIN_A_CORNER and goals.describe_corner_threat(position, solution):
        return False
    describe_move = goals.GOALS[kind, move_count].describe_move
    return kind is PuzzleKind.EDGES or not any(
        describe_move(position, move) for move in legal_moves if move != solution
    )


@lru_cache(256)
def _find_likely_quiet_move(position: Position) -> Move | None:
    """Return the best move of a very short search, or None if the mover has a piece to save in `position`."""
    if loa_features.find_attacked_non_edge_squares(position, position.turn):
        return None
    return Engine(position, 64).search_position(History.from_moves(position), SearchLimits(SCREENING_NODE_LIMIT)).move


def find_solution(kind: PuzzleKind, position: Position, move_count: int) -> Move | None:
    """Return the clear best move in `position` if it achieves the goal of `kind` in `move_count` moves, or None."""
    describe_move = goals.GOALS[kind, move_count].describe_move
    if kind in QUIET_KINDS and not ((move := _find_likely_quiet_move(position)) and describe_move(position, move)):
        return None
    return find_clear_best_move(
        position,
        lambda move: is_fair_puzzle(kind, move_count, position, move) and describe_move(position, move),
        NODE_LIMITS,
    )
