"""Measure how much the engine's levels vary their openings, and what that costs in strength.

Variety is the number of different positions, apart from symmetry, after six plies in 20 games as White. Black plays one
first move and then the best moves of a search, so it adds no variety. The exit status is 1 if a count is below five.

With --cost, a level plays both sides of an opening, and only one side varies. A deeper search scores the resulting
position, which has far less variance than a game's result. The mean win probability is printed in Elo.
"""

import argparse
import math
import random
import statistics
import sys
from functools import cache
from unittest.mock import patch

from loa_tui.engine import move_selection, opening_variety
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.opening_variety import VARIED_PLY_COUNT
from loa_tui.rules import BLACK, VARIANTS, History, Move, Side
from loa_tui.rules.levels import NUMBERED_LEVELS
from loa_tui.rules.symmetry import compute_canonical_position
from tools.engine.match import report_check_result

GAME_COUNT = 20
MIN_POSITION_COUNT = 5
REFERENCE_NODES = 150_000
HASH_KILOBYTES = 4096


@cache
def run_reference_search(history: History) -> Analysis:
    return Engine(history.start, HASH_KILOBYTES).search_position(history, SearchLimits(REFERENCE_NODES))


def choose_move(history: History, level: str, seed: int, seconds: float) -> Move:
    return move_selection.choose_move(history, level, seed, SearchLimits(), seconds=seconds)


def count_opening_positions(first_ply: History, level: str, seconds: float, rng: random.Random) -> int:
    """Return the number of canonical positions that `level` reaches as White in `GAME_COUNT` games after `first_ply`.

    `seconds` is Expert's time per move.
    """
    positions = set()
    for _ in range(GAME_COUNT):
        history, seed = first_ply, rng.getrandbits(32)
        while len(history.moves) < VARIED_PLY_COUNT:
            is_opponent_turn = history.position.turn is BLACK
            history = history.play(
                run_reference_search(history).move if is_opponent_turn else choose_move(history, level, seed, seconds)
            )
        positions.add(compute_canonical_position(history.position))
    return len(positions)


def estimate_varied_side_score(start: History, level: str, seconds: float, seed: int, varied_side: Side) -> float:
    """Return the win probability of `varied_side` after an opening in which only that side varies its moves."""
    history = start
    while len(history.moves) < VARIED_PLY_COUNT:
        ply_count = VARIED_PLY_COUNT if history.position.turn is varied_side else 0
        with patch.object(opening_variety, "VARIED_PLY_COUNT", ply_count):
            history = history.play(choose_move(history, level, seed, seconds))
    score = run_reference_search(history).score * (1 if history.position.turn is varied_side else -1)
    return 1 / (1 + math.exp(-score / get_adapter(history.start).score_scale))


def format_variety_cost(start: History, level: str, seconds: float, pair_count: int, rng: random.Random) -> str:
    """Return the Elo that `level` loses by varying, with its 95% interval, over `pair_count` pairs of openings."""
    seeds = [rng.getrandbits(32) for _ in range(pair_count)]
    scores = [
        statistics.mean(estimate_varied_side_score(start, level, seconds, seed, side) for side in Side)
        for seed in seeds
    ]
    mean, margin = statistics.mean(scores), 1.96 * statistics.stdev(scores) / math.sqrt(pair_count)
    cost, low, high = (400 * math.log10((1 - score) / score) for score in (mean, mean + margin, mean - margin))
    return f"{cost:.0f} Elo ({low:.0f} to {high:.0f})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("game", choices=VARIANTS)
    parser.add_argument("levels", nargs="*", default=[*NUMBERED_LEVELS, "hard", "expert"])
    parser.add_argument("--cost", type=int, metavar="PAIRS", help="measure the cost over this many pairs of openings")
    parser.add_argument("--first-moves", type=int, default=4, help="the number of random first moves to try")
    parser.add_argument("--seconds", type=float, default=move_selection.EXPERT_SECONDS, help="Expert's time per move")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    start, rng = History.from_moves(VARIANTS[args.game].create_position()), random.Random(args.seed)
    first_moves = rng.sample(start.legal_moves(), min(args.first_moves, len(start.legal_moves())))
    has_passed = True
    for level in args.levels:
        if args.cost:
            print(f"{level}: {format_variety_cost(start, level, args.seconds, args.cost, rng)}", flush=True)
        else:
            counts = [count_opening_positions(start.play(move), level, args.seconds, rng) for move in first_moves]
            has_passed &= report_check_result(min(counts) >= MIN_POSITION_COUNT, f"{level}: {sorted(counts)}")
    return int(not has_passed)


if __name__ == "__main__":
    sys.exit(main())
