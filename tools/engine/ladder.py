"""Play matches between the engine's difficulty levels, and compute each level's rating from the results.

The exit status is 1 if a match score is outside its expected range. Games are seeded and searches have a node limit, so
the results do not depend on the machine or its load.

Running this script redefines the rating scale. Commit the new ratings, and set `RATED_COMMIT` in calibrate.py to that
commit. To check the engine against the existing ratings, run calibrate.py instead.
"""

import argparse
import json
import random
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import pairwise
from multiprocessing import Pool
from pathlib import Path
from typing import NamedTuple

from loa_tui.engine.kernel.limits import COMPILED
from loa_tui.engine.skill import SKILL_LEVELS
from loa_tui.rules import VARIANTS, History, Side, levels
from loa_tui.rules.levels import ALL_LEVELS, NUMBERED_LEVELS
from loa_tui.rules.rating import compute_expected_score
from tools.engine.beginners import BEGINNERS
from tools.engine.match import GameCounts, MatchResult, play_game, report_check_result
from tools.engine.openings import generate_balanced_opening
from tools.engine.players import InProcessPlayer

RESULTS_FILE = Path(__file__).with_name("ladder.json")
ANCHOR, ANCHOR_RATING = "medium", 1500
STEP_SCORE_RANGE = (0.57, 0.82)
MIN_BEGINNER_SCORE = 0.60
MAIN_GAMES = ("loa", "reversi")
# The numbered opponents of each named level.
ADJACENT_LEVELS = {
    "loa": {"easy": ("3", "4"), "medium": ("6", "7"), "hard": ("9", "10")},
    "reversi": {"easy": ("5", "6"), "medium": ("8", "9"), "hard": ("13", "14")},
}


class LadderMatch(NamedTuple):
    """A match of `game_count` games between the players named `first` and `second`.

    Each player is a difficulty level or a baseline player such as "random". `expected_range` is the acceptable range
    for the fraction of the points that `first` wins.
    """

    variant_key: str
    first: str
    second: str
    game_count: int
    expected_range: tuple[float, float] = (0, 1)

    @property
    def key(self) -> str:
        return f"{self.variant_key}: {self.first} against {self.second}"

    @property
    def fingerprint(self) -> str:
        """A string that encodes the game count and the settings of both levels.

        The match is played again if this string differs from the one stored with its previous result.
        """
        skills = SKILL_LEVELS[VARIANTS[self.variant_key].position_class.FAMILY]
        return str([self.game_count, *(tuple(skills[int(name) - 1]) for name in self[1:3] if name in NUMBERED_LEVELS)])


def _choose_match_game_count(variant_key: str, upper_level: int) -> int:
    """Return the number of games to play in `variant_key` between levels `upper_level` and `upper_level - 1`.

    Higher levels search for longer, so they play fewer games.
    """
    if variant_key in MAIN_GAMES:
        return 100 if upper_level > 17 else 200 if upper_level > 14 else 400
    return 200 if upper_level <= 16 else 60 if upper_level == 20 else 40


def iter_matches() -> Iterator[LadderMatch]:
    for variant_key, variant in VARIANTS.items():
        is_main_game = variant_key in MAIN_GAMES
        if is_main_game:
            yield from (LadderMatch(variant_key, name, "1", 400, (MIN_BEGINNER_SCORE, 1)) for name in BEGINNERS)
            yield LadderMatch(variant_key, "1", "random", 200, (0.6, 1) if variant_key == "loa" else (0, 1))
        for lower, upper in pairwise(NUMBERED_LEVELS):
            is_checked = is_main_game or int(upper) % 4 == 0
            yield LadderMatch(
                variant_key,
                upper,
                lower,
                _choose_match_game_count(variant_key, int(upper)),
                STEP_SCORE_RANGE if is_checked else (0, 1),
            )
        for name, opponents in ADJACENT_LEVELS[variant.position_class.FAMILY].items():
            yield from (LadderMatch(variant_key, name, opponent, 200) for opponent in opponents)
        yield LadderMatch(variant_key, "expert", NUMBERED_LEVELS[-1], 16 if is_main_game else 8, (0.5, 1))


@cache
def _generate_opening_for_game_pair(variant_key: str, pair_index: int) -> History:
    return generate_balanced_opening(VARIANTS[variant_key], random.Random(pair_index), held_out=True)


def play_game_pair(match: LadderMatch, pair_index: int) -> tuple[float, float]:
    """Play the two games of `match` that start from opening number `pair_index`, with colours swapped between them.

    Return the points of `match.first` as Black and as White.
    """
    first, second = InProcessPlayer(match.first), InProcessPlayer(match.second)
    seed = random.Random(f"{match.key} {pair_index}").getrandbits(40)
    black, white = (
        play_game(_generate_opening_for_game_pair(match.variant_key, pair_index), first, second, side, seed + 2 * side)
        for side in Side
    )
    return black, white


def compute_score(result: GameCounts) -> float:
    return (result["won"] + result["drawn"] / 2) / (result["won"] + result["drawn"] + result["lost"])


def report_match_score(key: str, result: GameCounts, expected_range: tuple[float, float]) -> bool:
    """Print the score in `result` for the match `key`, and return whether it is in `expected_range`."""
    score, game_count = compute_score(result), result["won"] + result["drawn"] + result["lost"]
    return report_check_result(expected_range[0] <= score <= expected_range[1], f"{key}: {score:.1%} of {game_count}")


def fit_ratings(variant_key: str, results: Mapping[str, GameCounts]) -> dict[str, int]:
    """Return the maximum-likelihood rating of each level in `variant_key`, given the match `results`.

    One draw is added to each match, so that a 100% score gives a finite rating difference.
    """
    pairings = [
        (match.first, match.second, match.game_count + 1, match.game_count * compute_score(results[match.key]) + 0.5)
        for match in iter_matches()
        if match.variant_key == variant_key and match.first in ALL_LEVELS and match.second in ALL_LEVELS
    ]
    ratings, max_step = dict.fromkeys(ALL_LEVELS, 0.0), 1.0
    while max_step > 1e-3:
        max_step = 0
        for first, second, *_ in pairings:
            # Updating all higher-rated levels as a group converges much faster than updating one at a time.
            for group in ({first}, {name for name in ratings if ratings[name] > ratings[second]}):
                step = sum(
                    ((player in group) - (opponent in group))
                    * (points - count * compute_expected_score(ratings[player] - ratings[opponent]))
                    for player, opponent, count, points in pairings
                )
                step *= 400 / max(
                    sum(count for player, opponent, count, _ in pairings if (player in group) != (opponent in group)), 1
                )
                ratings |= {name: ratings[name] + step for name in group}
                max_step = max(max_step, abs(step))
    return {
        name: round(ratings[name] - ratings[ANCHOR]) + ANCHOR_RATING
        for name in sorted(ratings, key=ratings.__getitem__)
    }


def write_json_one_entry_per_line(path: Path, entries: Mapping[str, object]) -> None:
    """Write `entries` to `path` as a JSON object with one line per entry."""
    lines = (f"{json.dumps(key)}: {json.dumps(entry)}" for key, entry in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--keep", action="store_true", help="play only the matches whose levels have changed")
    parser.add_argument("--up-to", type=int, metavar="LEVEL", help="skip the matches above this level, and the fit")
    args = parser.parse_args()
    if not COMPILED:
        sys.exit(
            "The ladder needs the compiled kernel: an interpreted one reaches the time limit before the node limit."
        )
    results, has_failed = json.loads(RESULTS_FILE.read_text()) if args.keep and RESULTS_FILE.exists() else {}, False
    with Pool(args.jobs) as pool:
        for match in iter_matches():
            if args.up_to and match.second in NUMBERED_LEVELS[args.up_to - 1 :]:
                continue
            if results.get(match.key, {}).get("fingerprint") != match.fingerprint:
                pairs = pool.starmap(
                    play_game_pair, [(match, pair_index) for pair_index in range(match.game_count // 2)], 1
                )
                results[match.key] = MatchResult(pairs).count_wins_draws_losses() | {"fingerprint": match.fingerprint}
                write_json_one_entry_per_line(RESULTS_FILE, results)
            has_failed |= not report_match_score(match.key, results[match.key], match.expected_range)
    if not args.up_to:
        write_json_one_entry_per_line(RESULTS_FILE, {match.key: results[match.key] for match in iter_matches()})
        write_json_one_entry_per_line(
            levels.RATINGS_FILE, {variant_key: fit_ratings(variant_key, results) for variant_key in VARIANTS}
        )
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
