"""Estimate values for the search parameters in `SearchParams`, and print them.

To check that the new values make the engine stronger, run `python -m tools.engine.match`.
"""

import argparse
import math
import random
import re
import statistics
import time
from collections import defaultdict

from tqdm import trange

from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import BLACK, VARIANTS, WHITE, History, Side, Variant
from loa_tui.rules.variants import REVERSI
from tools.engine.match import MAX_GAME_PLIES
from tools.engine.openings import generate_balanced_opening, generate_opening

# SPSA's perturbation relative to the current value, and its step per won pair relative to the perturbation.
PERTURBATION = 0.35
LEARNING_RATE = 0.03
# Points per pair that e times the search time is worth. The side with the lower node rate is charged for it.
TIME_PENALTY = 0.35
# A game is adjudicated once both sides' log-odds exceed this value.
ADJUDICATION_LOG_ODDS = 2.2

PROBCUT_DEPTHS = range(4, 11)
PROBCUT_DISC_COUNTS = range(14, 51, 6)
# The disc count at which the search applies its margins unscaled.
HALF_FULL = 32
UNPRUNED = {"futility_margin": 0, "probcut_margin": 0, "lmr_scale": 0, "correction_weight": 0}


class TrialEngine:
    """An engine whose search parameters are overridden by `params`.

    `seconds` and `nodes` are the total CPU time and node count of its searches.
    """

    def __init__(self, start: History, params: dict[str, int]) -> None:
        self.engine = Engine(start.start, 256, params)
        self.seconds, self.nodes = 0.0, 0

    def search_position(self, history: History, nodes: int) -> Analysis:
        search_limits, start_time = SearchLimits(nodes=nodes), time.process_time()
        analysis = self.engine.search_position(history, search_limits)
        self.seconds += time.process_time() - start_time
        self.nodes += search_limits.nodes
        return analysis


def play_game(history: History, trials: dict[Side, TrialEngine], nodes: int) -> float:
    """Play a game from `history`, and return Black's points, from 0 to 1.

    `trials` maps each side to its engine, and each move is searched for `nodes` nodes. If the search score shows a
    clear winner, the game is adjudicated early, and the points are estimated from that score.
    """
    previous_points = 0.5
    while not (history := history.with_forced_passes()).outcome and len(history.moves) < MAX_GAME_PLIES:
        trial = trials[history.position.turn]
        analysis = trial.search_position(history, nodes)
        log_odds = analysis.score / trial.engine.adapter.score_scale * (1 if history.position.turn is BLACK else -1)
        points = (1 + math.tanh(log_odds)) / 2
        if analysis.exact or (abs(log_odds) > ADJUDICATION_LOG_ODDS and abs(points - previous_points) < 0.1):
            return points
        previous_points, history = points, history.play(analysis.move)
    winner = history.outcome and history.outcome.winner
    return 0.5 if winner is None else float(winner is BLACK)


def play_game_pair(start: History, first: TrialEngine, second: TrialEngine, nodes: int) -> float:
    """Play two games from `start` between the engines `first` and `second`, with colours swapped for the second game.

    Each move is searched for `nodes` nodes. Return the total points of `first` minus 1, minus a speed penalty. The
    penalty is `TIME_PENALTY` times the logarithm of the ratio of CPU time per node, `first` to `second`.
    """
    advantage = play_game(start, {BLACK: first, WHITE: second}, nodes)
    advantage -= play_game(start, {BLACK: second, WHITE: first}, nodes)
    return advantage - TIME_PENALTY * math.log(first.seconds / first.nodes / (second.seconds / second.nodes))


def run_spsa(variant: Variant, initial_values: dict[str, int], pair_count: int, nodes: int, rng: random.Random) -> None:
    """Tune the search parameters of `variant` by SPSA, starting from `initial_values`, and print the final values.

    It plays `pair_count` pairs of games with `nodes` nodes per move.
    """
    values = {name: float(value) for name, value in initial_values.items()}
    for pair_index in (progress := trange(pair_count, unit="pair", leave=False, mininterval=5)):
        start = generate_opening(variant, rng, held_out=False)
        steps = {name: rng.choice((-1, 1)) * max(PERTURBATION * value, 1) for name, value in values.items()}
        plus, minus = (
            TrialEngine(start, {name: round(values[name] + direction * steps[name]) for name in values})
            for direction in (1, -1)
        )
        advantage = play_game_pair(start, plus, minus, nodes)
        learning_rate = LEARNING_RATE * (2 - 1.5 * pair_index / pair_count)
        values = {name: max(value + learning_rate * advantage * steps[name], 2) for name, value in values.items()}
        summary = ",".join(f"{name}={value:.0f}" for name, value in values.items())
        progress.set_postfix_str(summary, refresh=False)
    print(summary)


def run_ablation(
    variant: Variant, trials: dict[str, dict[int, int]], pair_count: int, nodes: int, rng: random.Random
) -> None:
    """Measure how changing each search parameter affects playing strength, and print one match score per parameter.

    `trials` maps each parameter name to `{1: trial_value, -1: base_value}`. Two engines play `pair_count` pairs of
    `variant` games at `nodes` nodes per move. For each game pair and each parameter, `rng` selects the engine that uses
    the trial value. The other engine uses the base value.
    """
    advantages: dict[str, list[float]] = {name: [] for name in trials}
    for _ in trange(pair_count, unit="pair", leave=False, disable=None):
        start = generate_balanced_opening(variant, rng, held_out=False, nodes=nodes // 4)
        signs = {name: rng.choice((1, -1)) for name in trials}
        first, second = (
            TrialEngine(start, {name: trials[name][direction * sign] for name, sign in signs.items()})
            for direction in (1, -1)
        )
        advantage = play_game_pair(start, first, second, nodes)
        for name, sign in signs.items():
            advantages[name].append(sign * advantage)
    for name, samples in advantages.items():
        score, error = 0.5 + statistics.mean(samples) / 2, statistics.stdev(samples) / 2 / len(samples) ** 0.5
        print(f"{name}={trials[name][1]} against {trials[name][-1]}: {score:.1%} ± {1.96 * error:.1%}")


def measure_probcut_errors(game_count: int, rng: random.Random) -> dict[tuple[int, int], list[int]]:
    """Return the differences between deep and shallow search scores in `game_count` Reversi games.

    The keys are (depth of the deep search, number of discs on the board).
    """
    errors, engine = defaultdict(list), Engine(REVERSI.create_position(), 256)
    for _ in range(game_count):
        history = generate_opening(REVERSI, rng, held_out=False)
        while not history.outcome:
            if (disc_count := (history.position.black | history.position.white).bit_count()) in PROBCUT_DISC_COUNTS:
                unpruned_engine = Engine(history.start, 1024, UNPRUNED)
                lines = unpruned_engine.iterate_search(history, SearchLimits(), max(PROBCUT_DEPTHS))
                scores = {line.depth: line.score for line in lines}
                for depth in PROBCUT_DEPTHS:
                    errors[depth, disc_count].append(scores[depth] - scores[depth // 4 * 2 - depth % 2])
            move = engine.search_position(history, SearchLimits(nodes=500), rng.getrandbits(32)).move
            history = history.play(move).with_forced_passes()
    return errors


def fit_probcut_margins(game_count: int, rng: random.Random) -> None:
    """Fit and print the margins for Multi-ProbCut pruning, using positions from `game_count` Reversi games.

    The margins approximate the standard deviation of the difference between deep and shallow search scores.
    """
    depths, disc_counts = PROBCUT_DEPTHS, PROBCUT_DISC_COUNTS
    deviations = {key: statistics.pstdev(errors, 0) for key, errors in measure_probcut_errors(game_count, rng).items()}
    for discs in disc_counts:
        print(f"{discs} discs:", *(f"{deviations[depth, discs]:4.0f}" for depth in depths))
    by_discs = [statistics.mean(deviations[depth, discs] for depth in depths) for discs in disc_counts]
    growth, intercept = statistics.linear_regression([discs - HALF_FULL for discs in disc_counts], by_discs)
    by_depth = [statistics.mean(deviations[depth, discs] for discs in disc_counts) for depth in depths]
    slope, margin = statistics.linear_regression([depth - min(depths) for depth in depths], by_depth)
    print(f"probcut_margin={margin:.0f},probcut_slope={slope:.0f},margin_growth={1024 * growth / intercept:.0f}")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    methods = parser.add_subparsers(dest="method", required=True)
    spsa = methods.add_parser("spsa", help="tune several parameters together by SPSA")
    spsa.add_argument("names", nargs="+", metavar="NAME")
    ablate = methods.add_parser("ablate", help="score several trial values against their base values in one match")
    ablate.add_argument("trials", nargs="+", metavar="NAME=TRIAL[/BASE]", help="0 disables most steps")
    for method, pair_count, nodes in ((spsa, 2000, 10_000), (ablate, 1000, 8000)):
        method.add_argument("--game", choices=VARIANTS, default="loa")
        method.add_argument("--pairs", type=int, default=pair_count)
        method.add_argument("--nodes", type=int, default=nodes)
    probcut = methods.add_parser("probcut", help="fit Reversi's Multi-ProbCut margins to shallow searches' errors")
    probcut.add_argument("--games", type=int, default=60)
    for method in (spsa, ablate, probcut):
        method.add_argument("--seed", type=int, default=1)
    return parser


def main() -> None:
    parser = build_parser()
    args = parser.parse_args()
    rng = random.Random(args.seed)
    if args.method == "probcut":
        fit_probcut_margins(args.games, rng)
        return
    if args.pairs < 2:
        parser.error(f"--pairs must be at least 2, not {args.pairs}")
    variant = VARIANTS[args.game]
    defaults = get_adapter(variant.create_position()).search_params
    if args.method == "spsa":
        if unknown_names := set(args.names) - defaults.keys():
            parser.error(f"unknown parameter {unknown_names.pop()!r}; choose from {', '.join(defaults)}")
        run_spsa(variant, {name: defaults[name] for name in args.names}, args.pairs, args.nodes, rng)
        return
    trials = {}
    for trial in args.trials:
        if not (match := re.fullmatch(r"(\w+)=(-?\d+)(?:/(-?\d+))?", trial)) or match[1] not in defaults:
            parser.error(f"invalid trial {trial!r}; write NAME=TRIAL[/BASE], with NAME from {', '.join(defaults)}")
        trials[match[1]] = {1: int(match[2]), -1: int(match[3] or defaults[match[1]])}
    run_ablation(variant, trials, args.pairs, args.nodes, rng)


if __name__ == "__main__":
    main()
