"""Settings of the numbered difficulty levels. `python -m tools.engine.calibrate` measures the resulting ratings.

The lower levels simulate weak human players by combining a heuristic with a shallow search and random noise. In Lines
of Action, the heuristic prefers moves that capture or bring pieces together. In Reversi, it prefers moves that flip
many discs or are adjacent to a corner. On some turns these levels do not search the opponent's replies, so they
overlook threats.
"""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.fixed_depth_levels import EVALUATIONS
from loa_tui.engine.kernel.fixed_depth import Minimax
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import History, Move, Position
from loa_tui.rules.bitboard import iter_set_bits

# Heuristic weights for Lines of Action: per square toward the centroid, per group merged, and for a capture.
_DISTANCE_WEIGHT = 10
_GROUP_WEIGHT = 8
_CAPTURE_BONUS = 10
# Heuristic weights for Reversi: per flipped disc, and for a square adjacent to a corner.
_FLIP_WEIGHT = 5
_CORNER_ADJACENT_BONUS = 20
# Larger in magnitude than any evaluation, and smaller than a terminal score.
_REPETITIVE_MOVE_PENALTY = -10_000
_MIN_SCORE = -1_500_000
# A move is repetitive if it reverses a move made within this many plies.
_REVERSAL_WINDOW_PLIES = 6


class HeuristicLevel(NamedTuple):
    """Settings of a weak computer level, which scores moves by a beginner's heuristic, a shallow search and noise."""

    depth: float
    """Mean search depth in plies. At 1.25, one search in four has depth 2."""
    heuristic_weight: float
    """Weight of the heuristic relative to the search score."""
    noise: int
    """Maximum random bonus for a move whose heuristic score exceeds `-tolerance`."""
    tolerance: int = 0
    """How far below zero a move's heuristic score may be while the move still receives noise."""

    def choose_move(self, history: History, seed: int, search_limits: SearchLimits) -> Move:
        """Return the move that this skill level plays in the last position of `history`.

        The result is deterministic for a given `history` and `seed`. `search_limits` is used only to cancel the search.
        """
        position = history.position
        rng = random.Random(" ".join([str(seed), *map(str, history.moves)]))
        depth, adapter = int(self.depth + rng.random()), get_adapter(position)
        minimax = Minimax(adapter.build_board(position), EVALUATIONS[position.FAMILY](), search_limits)

        def compute_heuristic_score_with_noise(move: Move) -> int:
            if _is_repetitive_move(history, move):
                return _REPETITIVE_MOVE_PENALTY
            heuristic_score = _HEURISTICS[position.FAMILY](position, move)
            # Moves that the heuristic rejects get no noise, so noise never selects an implausible move.
            return round(
                self.heuristic_weight * heuristic_score
                + (self.noise * rng.random() if heuristic_score > -self.tolerance else 0)
            )

        moves = sorted(
            ((compute_heuristic_score_with_noise(move), move) for move in position.legal_moves()), reverse=True
        )
        best_move, best_total = moves[0][1], _MIN_SCORE
        for bias, move in moves:
            total = bias + minimax.search_move(adapter.encode_move(move), depth, best_total - bias)
            if total > best_total:
                best_move, best_total = move, total
        return best_move


def _is_repetitive_move(history: History, move: Move) -> bool:
    """Return whether `move` reverses one of the mover's recent moves or repeats a position."""
    position = history.position
    if not position.HAS_MOVING_PIECES or position.get_side_at(move.to_square) is not None:
        return False
    recent_moves = history.moves[-2 : -1 - _REVERSAL_WINDOW_PLIES : -2]
    return (
        Move(move.to_square, move.from_square) in recent_moves
        or position.play_unchecked(move) in history.positions[-2::-2]
    )


def _score_loa_move(position: Position, move: Move) -> float:
    """Return a heuristic score for `move` in `position`. The score is positive if `move` brings the mover's pieces
    closer together.
    """
    side, next_position = position.turn, position.play_unchecked(move)
    other_squares = list(iter_set_bits(position.get_pieces(side) & ~(1 << move.from_square)))
    centroid = complex(sum(square % 8 for square in other_squares), sum(square // 8 for square in other_squares)) / len(
        other_squares
    )
    distance_gain = abs(_square_to_complex(move.from_square) - centroid) - abs(
        _square_to_complex(move.to_square) - centroid
    )
    group_gain = len(position.list_groups(side)) - len(next_position.list_groups(side))
    is_capture = position.get_side_at(move.to_square) is not None
    return _DISTANCE_WEIGHT * distance_gain + _GROUP_WEIGHT * group_gain + (_CAPTURE_BONUS if is_capture else 0)


def _square_to_complex(square: int) -> complex:
    return complex(square % 8, square // 8)


def _score_reversi_move(position: Position, move: Move) -> float:
    """Return a positive heuristic score for `move` in `position`, based on the number of discs that it flips.

    A square adjacent to a corner gets a bonus, which imitates a common beginner's mistake.
    """
    row, column = divmod(move.to_square, 8)
    is_corner_adjacent = max(min(row, 7 - row), min(column, 7 - column)) == 1
    return _FLIP_WEIGHT * position.compute_captured_mask(move).bit_count() + (
        _CORNER_ADJACENT_BONUS if is_corner_adjacent else 0
    )


_HEURISTICS: dict[str, Callable[[Position, Move], float]] = {"loa": _score_loa_move, "reversi": _score_reversi_move}


# With Reversi's settings, Force Rollover's levels would play about 80 points above their ratings.
_MAGIC_NODE_FACTOR = 0.75
_MAGIC_NOISE_FACTOR = 1.15


class NodeLimitedLevel(NamedTuple):
    """Settings of a strong computer level, which runs the full search for at most `nodes` nodes per move.

    `noise` is the maximum random offset added to each evaluation.
    """

    nodes: int
    noise: int

    def scale_nodes_and_noise_for_variant(self, start: Position) -> NodeLimitedLevel:
        """Return these settings adjusted for the variant of the position `start`.

        For Force Rollover, `nodes` and `noise` are scaled so that the level has the same rating as in Reversi. For
        every other variant, the settings are unchanged.
        """
        if start.count_magic_discs(start.turn) is None:
            return self
        return NodeLimitedLevel(math.ceil(self.nodes * _MAGIC_NODE_FACTOR), round(self.noise * _MAGIC_NOISE_FACTOR))


type SkillLevel = HeuristicLevel | NodeLimitedLevel
"""Settings of one numbered level."""

SKILL_LEVELS: dict[str, tuple[SkillLevel, ...]] = {
    "loa": (
        HeuristicLevel(1, 10, 3000, tolerance=9),
        HeuristicLevel(1, 5.5, 1050),
        HeuristicLevel(1, 4, 280),
        HeuristicLevel(1.32, 1.4, 75),
        HeuristicLevel(1.88, 0.6, 45),
        HeuristicLevel(2.37, 0.35, 33),
        NodeLimitedLevel(1, 440),
        NodeLimitedLevel(5, 275),
        NodeLimitedLevel(12, 195),
        NodeLimitedLevel(42, 118),
        NodeLimitedLevel(112, 75),
        NodeLimitedLevel(240, 55),
        NodeLimitedLevel(390, 48),
        NodeLimitedLevel(650, 42),
        NodeLimitedLevel(1070, 40),
        NodeLimitedLevel(1850, 40),
        NodeLimitedLevel(3300, 40),
        NodeLimitedLevel(6400, 40),
        NodeLimitedLevel(13_500, 40),
        NodeLimitedLevel(31_000, 40),
    ),
    "reversi": (
        HeuristicLevel(1, 40, 400),
        HeuristicLevel(1, 12.5, 310),
        HeuristicLevel(1, 6.6, 245),
        HeuristicLevel(1, 3.6, 200),
        HeuristicLevel(1, 1.55, 180),
        HeuristicLevel(1.3, 0.85, 125),
        HeuristicLevel(1.68, 0.5, 100),
        HeuristicLevel(2.05, 0.32, 78),
        NodeLimitedLevel(1, 740),
        NodeLimitedLevel(1, 460),
        NodeLimitedLevel(35, 395),
        NodeLimitedLevel(52, 335),
        NodeLimitedLevel(90, 262),
        NodeLimitedLevel(180, 185),
        NodeLimitedLevel(330, 135),
        NodeLimitedLevel(650, 108),
        NodeLimitedLevel(1750, 100),
        NodeLimitedLevel(4200, 100),
        NodeLimitedLevel(12_000, 100),
        NodeLimitedLevel(40_000, 100),
    ),
}
"""Settings of levels 1 to 20, by game family."""


def get_hard_level_settings(start: Position) -> NodeLimitedLevel:
    """Return the Hard level's node limit and evaluation noise for the variant of the position `start`.

    The endgame solver does not use these settings.
    """
    adapter = get_adapter(start)
    return NodeLimitedLevel(adapter.hard_nodes, adapter.hard_noise).scale_nodes_and_noise_for_variant(start)
