"""Plays a match between two engine players, and prints the first player's score.

Each random opening is played twice, with the colours swapped.
"""

import argparse
import math
import random
import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypedDict, override

from tqdm import tqdm

from loa_tui.rules import BLACK, VARIANTS, WHITE, History, Position, Side
from tools.engine import players
from tools.engine.openings import generate_balanced_opening, generate_opening
from tools.engine.players import TimeUsage
from tools.engine.result_log import GameResult, ResultLog

# A game that reaches this length is adjudicated as a draw.
MAX_GAME_PLIES = 400


class GameCounts(TypedDict):
    """The first player's numbers of wins, draws and losses."""

    won: int
    drawn: int
    lost: int


@dataclass
class MatchResult:
    pairs: list[tuple[float, float]]
    games: list[GameResult] = field(default_factory=list)

    @classmethod
    def from_games(cls, games: list[GameResult]) -> Self:
        """Return the result of those `games` whose opening has been played with both colours."""
        points = {(game.opening_index, game.side): game.points for game in games}
        pairs = {
            index: (points[index, BLACK], points[index, WHITE])
            for index, side in points
            if side == WHITE and (index, BLACK) in points
        }
        return cls(list(pairs.values()), [game for game in games if game.opening_index in pairs])

    def compute_mean_move_ms(self, player_index: int) -> tuple[float, float]:
        """Return the mean wall time and CPU time per move of the first (`player_index` 0) or second (1) player."""
        usages = [game.time_usages[player_index] for game in self.games]
        scale = 1000 / sum(usage.move_count for usage in usages)
        return scale * sum(usage.wall_seconds for usage in usages), scale * sum(usage.cpu_seconds for usage in usages)

    def compute_equal_cpu_movetime_ms(self, initial_ms: int) -> int:
        """Return the first player's time limit per move that would have equalized the players' CPU time per move.

        Return `initial_ms` if either player's CPU time is still too small to measure.
        """
        if not self.games:
            return initial_ms
        (_, first_cpu_ms), (_, second_cpu_ms) = map(self.compute_mean_move_ms, (0, 1))
        mean_ms = statistics.mean(game.movetime_ms or initial_ms for game in self.games)
        return max(round(mean_ms * second_cpu_ms / first_cpu_ms), 1) if first_cpu_ms and second_cpu_ms else initial_ms

    @property
    def score(self) -> float:
        return statistics.mean(map(statistics.mean, self.pairs))

    def count_wins_draws_losses(self) -> GameCounts:
        """Return the first player's win, draw and loss counts."""
        games = Counter(points for pair in self.pairs for points in pair)
        return {"won": games[1], "drawn": games[0.5], "lost": games[0]}

    def compute_confidence_interval(self) -> tuple[float, float]:
        """Return the 95% Wilson confidence interval of the first player's score.

        The variance is computed over game pairs, because the two games that share an opening are correlated.
        """
        score, pair_count, z = self.score, len(self.pairs), 1.96
        variance = statistics.pvariance(map(statistics.mean, self.pairs))
        effective_games = pair_count * score * (1 - score) / variance if variance else pair_count
        centre = score + z * z / (2 * effective_games)
        half_width = z * math.sqrt(
            score * (1 - score) / effective_games + z * z / (4 * effective_games * effective_games)
        )
        return (centre - half_width) / (1 + z * z / effective_games), (centre + half_width) / (
            1 + z * z / effective_games
        )

    @override
    def __str__(self) -> str:
        games, (low, high) = self.count_wins_draws_losses(), self.compute_confidence_interval()
        return f"{self.score:.1%} ({low:.1%} to {high:.1%}), +{games['won']} ={games['drawn']} -{games['lost']}"


@dataclass(frozen=True)
class SequentialTest:
    """Sequential probability ratio test (SPRT) that decides when an engine match can stop.

    The null hypothesis is that the first player's expected score is `low`, and the alternative hypothesis is that it is
    `high`. Each sample is the mean score of the two games that share an opening.
    """

    low: float
    high: float
    ERROR_RATE = 0.05
    # The variance estimate is unreliable with fewer pairs.
    MIN_PAIRS = 20

    def decide_hypothesis(self, result: MatchResult) -> bool | None:
        """Return True if `result` shows that the first player's expected score is `self.high`, or False if it is
        `self.low`.

        Return None if more games are needed to decide.
        """
        scores = list(map(statistics.mean, result.pairs))
        if len(scores) < self.MIN_PAIRS:
            return None
        # Normal approximation to the log-likelihood ratio. One virtual win and loss keep the variance positive.
        variance = statistics.pvariance([*scores, 0, 1])
        ratio = (
            len(scores) * (self.high - self.low) * (2 * statistics.mean(scores) - self.low - self.high) / (2 * variance)
        )
        return None if abs(ratio) < math.log((1 - self.ERROR_RATE) / self.ERROR_RATE) else ratio > 0


def play_timed_game(
    history: History, first: players.Player, second: players.Player, side: Side, seed: int
) -> tuple[float, tuple[TimeUsage, TimeUsage]]:
    """Finish the game `history` with `first` playing `side`. Return the points of `first`, and both players' times."""
    first.start_game(seed)
    second.start_game(seed + 1)
    usages = TimeUsage(), TimeUsage()
    while not (history := history.with_forced_passes()).outcome and len(history.moves) < MAX_GAME_PLIES:
        player, usage = (first, usages[0]) if history.position.turn is side else (second, usages[1])
        with usage.measure_move(player):
            move = player.choose_move(history)
        history = history.play(move)
    winner = history.outcome and history.outcome.winner
    return 0.5 if winner is None else float(winner is side), usages


def play_game(history: History, first: players.Player, second: players.Player, side: Side, seed: int) -> float:
    """Finish the game `history` with `first` playing `side`, and return the points of `first`."""
    return play_timed_game(history, first, second, side, seed)[0]


def play_match(
    game: str,
    first: str,
    second: str,
    game_count: int,
    seed: int,
    held_out: bool,
    jobs: int,
    balanced: bool = False,
    test: SequentialTest | None = None,
    *,
    equal_cpu_ms: int | None = None,
    results_path: Path | None = None,
) -> MatchResult:
    """Play `game_count` games of the variant `game` between the players `first` and `second`, `jobs` at a time.

    `first` and `second` are spec strings for `players.create_player`. `seed` determines the random openings. If
    `held_out` is true, the openings come from the set that training never uses. If `balanced` is true, only
    approximately even openings are used. The match stops early once the sequential probability ratio `test` reaches a
    decision.

    With `equal_cpu_ms`, `first` starts with that time limit per move, which is adjusted before each opening so that
    both players use equal CPU time per move. With `results_path`, each result is appended to that file, and the games
    that the file already has are counted and not replayed. Raise `ValueError` if the file belongs to another match, or
    if `equal_cpu_ms` is given and `first` is not a UGI engine.
    """
    settings = {"game": game, "first": first, "second": second, "seed": seed, "held_out": held_out}
    log = ResultLog(results_path, settings | {"balanced": balanced, "equal_cpu_ms": equal_cpu_ms})
    rng = random.Random(seed)
    starts: dict[Position, tuple[History, int]] = {}
    while len(starts) < (game_count + 1) // 2:
        history = (generate_balanced_opening if balanced else generate_opening)(VARIANTS[game], rng, held_out)
        starts[history.position] = (history, rng.randrange(1, 2**40))
    pending = enumerate(starts.values())
    saved_games = {(saved.opening_index, saved.side) for saved in log.games}

    def run_worker() -> None:
        with (
            closing(players.create_player(first, game)) as first_player,
            closing(players.create_player(second, game)) as second_player,
        ):
            for index, (history, game_seed) in pending:
                result = MatchResult.from_games(log.games.copy())
                progress.set_postfix_str(str(result) if result.pairs else "", refresh=False)
                if test and test.decide_hypothesis(result) is not None:
                    return
                if movetime_ms := equal_cpu_ms and result.compute_equal_cpu_movetime_ms(equal_cpu_ms):
                    if not isinstance(first_player, players.UgiPlayer):
                        raise ValueError(f"equal CPU time needs a UGI engine as the first player, not {first!r}")
                    first_player.limits = f"movetime {movetime_ms}"
                for side in Side:
                    if (index, side) not in saved_games:
                        points, usages = play_timed_game(
                            history, first_player, second_player, side, game_seed + 2 * side
                        )
                        log.append_game(GameResult(index, side, points, movetime_ms, usages))
                    progress.update()

    with tqdm(total=2 * len(starts), unit="game", leave=False, disable=None) as progress:
        with ThreadPoolExecutor(jobs) as pool:
            workers = [pool.submit(run_worker) for _ in range(jobs)]
        for worker in workers:
            worker.result()
    return MatchResult.from_games(log.games)


def report_check_result(has_passed: bool, description: str) -> bool:
    """Print `description` with the status `ok` or `MISS`, and return `has_passed`."""
    print(f"{'ok  ' if has_passed else 'MISS'} {description}", flush=True)
    return has_passed


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=players.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("first")
    parser.add_argument("second")
    parser.add_argument("--game", choices=VARIANTS, default="loa")
    parser.add_argument("--games", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1, help="parallel games; at most the number of idle cores")
    parser.add_argument("--held-out", action="store_true", help="use the openings reserved for reported figures")
    parser.add_argument(
        "--balanced", action="store_true", help="use only openings that Expert scores as approximately even"
    )
    parser.add_argument(
        "--sprt",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="stop once a sequential test accepts one of two scores, in per cent",
    )
    parser.add_argument(
        "--equal-cpu",
        type=int,
        metavar="MS",
        help="limit the first player by a movetime that starts at MS, and is adjusted to equalize CPU time per move",
    )
    parser.add_argument(
        "--results",
        type=Path,
        metavar="FILE",
        help="append each game's result to FILE, and resume from it; with --games 0, only print its score",
    )
    args = parser.parse_args()
    if args.equal_cpu is not None and args.equal_cpu < 1:
        parser.error(f"--equal-cpu needs at least 1 ms, not {args.equal_cpu}")
    if args.sprt and not 0 < args.sprt[0] < args.sprt[1] < 100:
        parser.error(f"--sprt needs 0 < LOW < HIGH < 100, such as 50 53, not {args.sprt}")
    test = SequentialTest(args.sprt[0] / 100, args.sprt[1] / 100) if args.sprt else None
    try:
        result = play_match(
            args.game,
            args.first,
            args.second,
            args.games,
            args.seed,
            args.held_out,
            args.jobs,
            args.balanced,
            test,
            equal_cpu_ms=args.equal_cpu,
            results_path=args.results,
        )
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if not result.pairs:
        parser.error(f"no opening has been played with both colours, and --games is {args.games}")
    print(f"{args.game}: {args.first} against {args.second}: {result}")
    (first_ms, first_cpu_ms), (second_ms, second_cpu_ms) = map(result.compute_mean_move_ms, (0, 1))
    print(
        f"A move took them {first_ms:.1f} and {second_ms:.1f} ms, "
        f"and {first_cpu_ms:.1f} and {second_cpu_ms:.1f} ms of CPU time."
    )
    if test:
        verdicts = {True: f"it scores {test.high:.0%}", False: f"it scores {test.low:.0%}", None: "no verdict yet"}
        print(f"Of {test.low:.0%} and {test.high:.0%}: {verdicts[test.decide_hypothesis(result)]}.")


if __name__ == "__main__":
    main()
