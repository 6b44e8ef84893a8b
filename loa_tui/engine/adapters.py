"""The `VariantAdapter` implementations for Lines of Action and Reversi, and their lookup by position."""

from collections.abc import Iterator, Sequence
from typing import override

from loa_tui.engine import endgame
from loa_tui.engine.adapter import (
    Analysis,
    PatternLayout,
    RotatedPatternLayout,
    VariantAdapter,
    format_diagonal_squares,
    format_row_squares,
)
from loa_tui.engine.kernel.board import Board, Evaluation
from loa_tui.engine.kernel.constants import DISC, WIN
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.engine.kernel.loa import LoaBoard
from loa_tui.engine.kernel.loa_evaluation import LoaEvaluation
from loa_tui.engine.kernel.reversi import ReversiBoard
from loa_tui.engine.kernel.reversi_evaluation import ReversiEvaluation
from loa_tui.engine.kernel.search import Search
from loa_tui.engine.weights import Weights
from loa_tui.rules import PASS, MagicDiscType, Move, Position, Side
from loa_tui.rules.bitboard import BB_EDGE, CORNERS
from loa_tui.rules.position import NO_SQUARE
from loa_tui.text import pluralize

# Minimum score for each description.
_ADVANTAGE_THRESHOLDS = ((600, "winning"), (220, "well ahead"), (80, "a little ahead"))


class LoaAdapter(VariantAdapter):
    """Adapter for Lines of Action and Scrambled Eggs."""

    pattern_layout = PatternLayout(*map(format_row_squares, range(1, 5)), *map(format_diagonal_squares, range(2, 9)))
    search_params = {  # noqa: RUF012
        "aspiration_window": 14,
        "futility_margin": 65,
        "probcut_margin": 0,
        "probcut_slope": 0,
        "margin_growth": 0,
        "lmr_scale": 30,
        "lmr_first_move": 1,
        "lmr_policy_weight": 32,
        "lmr_cut_node": 200,
        "lmp_base": 2,
        "policy_prune_margin": 250,
        "history_weight": 17,
        "continuation_weight": 12,
        "eval_sort_depth": 0,
        "correction_weight": 6,
        "correction_limit": 150,
        "qsearch_depth": 3,
        "threat_extension": 1,
        "detect_repetitions": 1,
    }
    hard_nodes = 42
    hard_noise = 100
    default_noise = 40
    opening_temperatures = (8, 27)
    score_scale = 256
    human_score_scale = 470
    relative_speed = 1

    @override
    def _create_board(self, position: Position) -> Board:
        return LoaBoard(position.get_options()["mover_wins"])

    @override
    def _decode_move_fields(self, high_bits: int, to_square: int) -> Move:
        return Move(high_bits, to_square)

    @override
    def list_material_gain_moves(self, position: Position) -> list[Move]:
        """Return the moves in `position` that capture a non-edge piece. Losing an edge piece is rarely harmful."""
        inner = position.get_pieces(position.turn.opponent) & ~BB_EDGE
        return [move for move in position.legal_moves() if move != PASS and inner >> move.to_square & 1]

    @override
    def build_evaluation(self, weights: Weights) -> Evaluation:
        return LoaEvaluation(weights, self.pattern_layout.build_pattern_table(weights["lines"]))

    @override
    def describe_score(self, analysis: Analysis, mover: Side) -> str:
        leader, advantage = (mover if analysis.score > 0 else mover.opponent).display_name, abs(analysis.score)
        if analysis.exact and advantage:
            return f"{leader} joins in {(WIN - advantage + 1) // 2}"
        return next(
            (
                f"{leader} is {description}"
                for threshold, description in _ADVANTAGE_THRESHOLDS
                if advantage >= threshold
            ),
            "it is about even",
        )


# Hard solves positions with at most this many empty squares.
_HARD_SOLVE_EMPTIES = 12
_HARD_SOLVE_EMPTIES_WITH_MAGIC = 8
# A review solves positions with at most this many empty squares, which takes up to about a second.
_REVIEW_SOLVE_EMPTIES = 22
# The median cost of an exact solve, and of its first selective stage, is base * growth ** empty squares. The unit is a
# main-search node, which takes about half the time of a solver node.
_SOLVE_BASE_NODES = 0.018
_SOLVE_GROWTH = 2.27
_FIRST_STAGE_BASE_NODES = 0.04
_FIRST_STAGE_GROWTH = 1.87
# Cost multiplier, indexed by the number of unplayed magic discs.
_MAGIC_COST_FACTORS = (1, 20, 90, 220, 400)
_MIN_STAGED_EMPTIES = 15
# With these empty square counts, a short search runs mostly in the solver, whose nodes are slower.
_SOLVER_DOMINATED_EMPTIES = range(19, 27)


def _count_magic_discs(position: Position) -> int:
    return sum(position.count_magic_discs(side) or 0 for side in Side)


class ReversiAdapter(VariantAdapter):
    """Adapter for Reversi and Force Rollover, with an exact endgame solver."""

    pattern_layout = RotatedPatternLayout(
        "a1 b1 c1 a2 b2 c2 a3 b3 c3",
        "b2 c2 d2 b3 c3 d3 b4 c4 d4",
        "a1 a2 b1 b2 c1 c2 d1 d2",
        "h1 h2 g1 g2 f1 f2 e1 e2",
        f"b2 {format_row_squares(1)} g2",
        *map(format_row_squares, range(2, 5)),
        *map(format_diagonal_squares, range(4, 9)),
    )
    search_params = {  # noqa: RUF012
        "aspiration_window": 64,
        "futility_margin": 170,
        "probcut_margin": 200,
        "probcut_slope": 14,
        "margin_growth": 27,
        "lmr_scale": 36,
        "lmr_first_move": 2,
        "lmr_policy_weight": 0,
        "lmr_cut_node": 0,
        "lmp_base": 0,
        "policy_prune_margin": 0,
        "history_weight": 32,
        "continuation_weight": 0,
        "eval_sort_depth": 2,
        "correction_weight": 14,
        "correction_limit": 400,
        "qsearch_depth": 0,
        "threat_extension": 0,
        "detect_repetitions": 0,
    }
    hard_nodes = 97
    hard_noise = 100
    default_noise = 100
    opening_temperatures = (30, 210)
    score_scale = 8 * DISC
    human_score_scale = 20 * DISC
    relative_speed = 2

    @override
    def _create_board(self, position: Position) -> Board:
        return ReversiBoard()

    @override
    def _decode_move_fields(self, high_bits: int, to_square: int) -> Move:
        return Move(NO_SQUARE, to_square, MagicDiscType(high_bits))

    @override
    def build_evaluation(self, weights: Weights) -> Evaluation:
        return ReversiEvaluation(weights, self.pattern_layout.build_pattern_codes())

    @override
    def list_material_gain_moves(self, position: Position) -> list[Move]:
        """Return the moves in `position` that take a corner without using a magic disc."""
        return [move for move in position.legal_moves() if move.to_square in CORNERS and not move.magic]

    @override
    def estimate_relative_node_rate(self, position: Position) -> int:
        return 1 if position.count_empty_squares() in _SOLVER_DOMINATED_EMPTIES else self.relative_speed

    @override
    def should_solve_in_review(self, position: Position) -> bool:
        if not COMPILED or _count_magic_discs(position):
            return False
        return position.count_empty_squares() <= _REVIEW_SOLVE_EMPTIES

    @override
    def should_solve_at_hard_level(self, position: Position) -> bool:
        return position.count_empty_squares() <= (
            _HARD_SOLVE_EMPTIES_WITH_MAGIC if _count_magic_discs(position) else _HARD_SOLVE_EMPTIES
        )

    @override
    def estimate_solve_nodes(self, position: Position) -> float:
        return float(
            _SOLVE_BASE_NODES
            * _SOLVE_GROWTH ** position.count_empty_squares()
            * _MAGIC_COST_FACTORS[_count_magic_discs(position)]
        )

    @override
    def estimate_first_solver_stage_nodes(self, position: Position) -> float:
        if _count_magic_discs(position):
            return self.estimate_solve_nodes(position)
        return min(
            self.estimate_solve_nodes(position),
            _FIRST_STAGE_BASE_NODES * _FIRST_STAGE_GROWTH ** position.count_empty_squares(),
        )

    @override
    def solve_endgame_in_stages(
        self, searches: Sequence[Search], search_limits: SearchLimits, is_playing: bool = False
    ) -> Iterator[Analysis]:
        own, enemy, reserves = searches[0].board.get_root_position()
        empty_count = 64 - (own | enemy).bit_count()
        stages = [endgame.EXACT]
        # With magic discs, the evaluation is too inaccurate for a selective search.
        if empty_count >= _MIN_STAGED_EMPTIES and not reserves:
            # If only the exact score is needed, the last two stages before it cost more than they save.
            stages[:0] = [*endgame.SELECTIVE, endgame.WIN_DRAW_OR_LOSS] if is_playing else endgame.SELECTIVE[:-1]
        for move, disc_difference, exact in endgame.run_solver_stages(searches, stages, search_limits):
            yield Analysis((self.decode_move(move),), disc_difference * DISC, exact, empty_count)

    @override
    def describe_score(self, analysis: Analysis, mover: Side) -> str:
        leader, disc_difference = (
            (mover if analysis.score > 0 else mover.opponent).display_name,
            round(abs(analysis.score) / DISC),
        )
        if analysis.exact:
            return (
                f"{leader} wins by {pluralize(disc_difference, 'disc')} (exact)"
                if disc_difference
                else "it is a draw (exact)"
            )
        return (
            f"{leader} should win by about {pluralize(disc_difference, 'disc')}"
            if disc_difference
            else "it is about even"
        )


ADAPTERS: dict[str, VariantAdapter] = {"loa": LoaAdapter(), "reversi": ReversiAdapter()}
"""Adapters by game family."""


def get_adapter(position: Position) -> VariantAdapter:
    """Return the `VariantAdapter` for the rules of `position`: Lines of Action or Reversi."""
    return ADAPTERS[position.FAMILY]
