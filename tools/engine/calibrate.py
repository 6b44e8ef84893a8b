"""Check that the rating of each difficulty level is still accurate after a change to the engine.

The "hard" level and the numbered levels that have a node limit each play a match against the same level of an older
engine. That engine is built from the Git commit `RATED_COMMIT`, at which ladder.py measured the ratings. The "expert"
level is expected to improve, so its rating is adjusted according to its match score against the older engine. The exit
status is 1 if a match score is outside its expected range.

With --references, the levels "easy", "medium" and "hard" play against each other and against external engines instead.
"""

import argparse
import json
import math
import sys
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from loa_tui.engine import weights
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.skill import SKILL_LEVELS, NodeLimitedLevel, get_hard_level_settings
from loa_tui.rules import VARIANTS, levels
from tools.engine import ladder
from tools.engine.match import GameCounts, play_match, report_check_result
from tools.engine.players import find_missing_engine_program

RESULTS_FILE = Path(__file__).with_name("calibration.json")
RATED_COMMIT = "ec391fe"
SEED = 3200
# Within 70 rating points. Adjacent levels are about 190 apart.
EVEN_SCORE_RANGE = (0.40, 0.60)
EXPERT = "expert:movetime=30"
# A variant's settings derive from its family's, so only these levels are checked.
SAMPLED_IN_VARIANTS = ("10", "13", "16", "hard", "expert")
# (variant, first player, second player, first player's minimum score, first player's maximum score)
REFERENCE_MATCHES = [
    ("loa", "easy", "random", 0.90, 1),
    ("loa", "easy", "baseline:depth=2", 0, 0.0999),
    ("loa", "medium", "baseline:depth=2", 0.25, 0.45),
    ("loa", "hard", "baseline:depth=5", 0.35, 0.65),
    ("loa", "medium", "easy", 0.80, 1),
    ("loa", "hard", "medium", 0.80, 1),
    *(
        (game, first, second, min_score, 1)
        for game in ("reversi", "rollover")
        for first, second, min_score in (("easy", "random", 0.70), ("medium", "easy", 0.75), ("hard", "medium", 0.75))
    ),
    ("reversi", "hard", "grhino:2", 0.50, 1),
]


class CalibrationResult(GameCounts):
    """The result of one match, as stored in calibration.json.

    `interval` is the confidence interval of the match score. `fingerprint` encodes the settings used for the match.
    """

    interval: list[float]
    fingerprint: str


class CalibrationMatch(NamedTuple):
    """A match between the current engine and the engine at the Git commit `RATED_COMMIT`.

    Both engines play the variant `variant_key` at the difficulty level `level`.
    """

    variant_key: str
    level: str

    @property
    def key(self) -> str:
        return f"{self.variant_key}: {self.level}"

    @property
    def game_count(self) -> int:
        is_main_game = self.variant_key in ladder.MAIN_GAMES
        if self.level == "expert":
            return 600 if is_main_game else 200
        return 100 if self.level in ("18", "19", "20") else 200

    @property
    def expected_range(self) -> tuple[float, float]:
        return (0.5, 1) if self.level == "expert" else EVEN_SCORE_RANGE

    @property
    def fingerprint(self) -> str:
        """A string that encodes the match's game count, the checksum of the network weights, and the level's settings.

        The match is run again if this string changes.
        """
        start = VARIANTS[self.variant_key].create_position()
        adapter = get_adapter(start)
        checksum = zlib.crc32(
            weights.get_weights_path(start.FAMILY).read_bytes() + json.dumps(adapter.search_params).encode()
        )
        if self.level == "expert":
            return str([self.game_count, checksum])
        if self.level == "hard":
            return str([self.game_count, checksum, *get_hard_level_settings(start)])
        skill = SKILL_LEVELS[start.FAMILY][int(self.level) - 1]
        assert isinstance(skill, NodeLimitedLevel), f"level {self.level} does not use the weights"
        return str([self.game_count, checksum, *skill.scale_nodes_and_noise_for_variant(start)])

    def play(self, jobs: int) -> CalibrationResult:
        player = EXPERT if self.level == "expert" else self.level
        result = play_match(
            self.variant_key, player, f"{player}@{RATED_COMMIT}", self.game_count, SEED, True, jobs, balanced=True
        )
        return {
            **result.count_wins_draws_losses(),
            "interval": [round(bound, 3) for bound in result.compute_confidence_interval()],
            "fingerprint": self.fingerprint,
        }


def iter_matches() -> Iterator[CalibrationMatch]:
    for variant_key, variant in VARIANTS.items():
        skills = enumerate(SKILL_LEVELS[variant.position_class.FAMILY], 1)
        all_levels = (
            *(str(level_number) for level_number, skill in skills if isinstance(skill, NodeLimitedLevel)),
            "hard",
            "expert",
        )
        yield from (
            CalibrationMatch(variant_key, level)
            for level in (all_levels if variant_key in ladder.MAIN_GAMES else SAMPLED_IN_VARIANTS)
        )


def compute_ratings(variant_key: str, results: Mapping[str, GameCounts]) -> dict[str, int]:
    """Return the rating of each difficulty level of the variant `variant_key`, fitted to the results in ladder.json.

    The rating of the "expert" level is then adjusted by the Elo difference between the current engine and the engine at
    the Git commit `RATED_COMMIT`. That difference is computed from the match results in `results`.
    """
    fitted = ladder.fit_ratings(variant_key, json.loads(ladder.RESULTS_FILE.read_text()))
    score = ladder.compute_score(results[CalibrationMatch(variant_key, "expert").key])
    return fitted | {"expert": fitted["expert"] + round(400 * math.log10(score / (1 - score)))}


def run_calibration_matches(variant_key: str | None, jobs: int) -> bool:
    """Play each match of `variant_key` whose stored result is out of date, with `jobs` games in parallel.

    Return whether every score is in its expected range. If `variant_key` is None, do this for every variant, and
    rewrite the bundled ratings file.
    """
    results, has_passed = json.loads(RESULTS_FILE.read_text()), True
    for match in iter_matches():
        if variant_key not in (None, match.variant_key):
            continue
        if results.get(match.key, {}).get("fingerprint") != match.fingerprint:
            results[match.key] = match.play(jobs)
            ladder.write_json_one_entry_per_line(RESULTS_FILE, results)
        has_passed &= ladder.report_match_score(match.key, results[match.key], match.expected_range)
    if not variant_key:
        ladder.write_json_one_entry_per_line(RESULTS_FILE, {match.key: results[match.key] for match in iter_matches()})
        ladder.write_json_one_entry_per_line(
            levels.RATINGS_FILE, {game: compute_ratings(game, results) for game in VARIANTS}
        )
    return has_passed


def run_reference_matches(variant_key: str | None, game_count: int, jobs: int) -> bool:
    """Play the `REFERENCE_MATCHES` of the variant `variant_key`, or of every variant if `variant_key` is None.

    `jobs` games run in parallel. Return whether every match score is in its expected range.
    """
    has_passed = True
    for game, first, second, min_score, max_score in REFERENCE_MATCHES:
        if variant_key not in (None, game):
            continue
        key = f"{game}: {first} against {second}"
        if path := find_missing_engine_program(second):
            print(f"skip {key}: {path} does not exist")
            continue
        result = play_match(game, first, second, game_count, 1, True, jobs)
        description = f"{key}: {result}; expected {min_score:.0%} to {max_score:.0%}"
        has_passed &= report_check_result(min_score <= result.score <= max_score, description)
    return has_passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1, help="parallel games; Expert is timed, so use only idle cores")
    parser.add_argument("--game", choices=VARIANTS, help="play only this game's matches")
    parser.add_argument(
        "--references", type=int, nargs="?", const=400, metavar="GAMES", help="play the reference matches instead"
    )
    args = parser.parse_args()
    if args.references:
        return int(not run_reference_matches(args.game, args.references, args.jobs))
    return int(not run_calibration_matches(args.game, args.jobs))


if __name__ == "__main__":
    sys.exit(main())
