"""Verification of review explanations against the rules, using the tests' independent checker."""

from collections import Counter
from itertools import count, cycle
from multiprocessing.pool import Pool

from loa_tui.analysis import reports
from tests.support import explanation_checker
from tools.review.seeded_games import FAMILIES, play_seeded_game, run_review

MIN_SPECIFIC_RATE = 0.85
GAMES_PER_BATCH = 12


def count_explanations_by_category(variant_key: str, seed: int) -> Counter[str]:
    """Review the `variant_key` game generated from `seed`, and verify each explanation against the rules.

    Return counts of the bad moves ("faults"), the mistakes and blunders ("serious"), the serious moves whose
    explanation does more than name the best move ("specific"), and the incorrect explanations ("false").
    """
    counts, review = Counter[str](), run_review(play_seeded_game(variant_key, seed))
    entries = reports.as_json(review)["review"]
    assert isinstance(entries, list)
    for position, entry in zip(review.history.positions, entries, strict=False):
        is_serious = entry["fault"] in ("mistake", "blunder")
        counts.update(faults=bool(entry["fault"]), serious=is_serious)
        try:
            explanation_checker.check_explanation_names_immediate_win(position, entry)
            counts.update(
                specific=bool(entry["fault"] and explanation_checker.check_explanation(position, entry) and is_serious)
            )
        except AssertionError:
            counts.update(false=1)
            print(f"FALSE {variant_key} {seed}: {position}: {entry}", flush=True)
    return counts


def report_explanation_accuracy(pool: Pool, family: str, min_mistake_count: int) -> bool:
    """Verify at least `min_mistake_count` explanations, print the totals, and return whether all targets are met.

    `family` is a key of `FAMILIES`, which selects the variants. The games are played in the process pool `pool`.
    """
    counts, game_arguments = Counter[str](), zip(cycle(FAMILIES[family]), count())
    while counts["faults"] < min_mistake_count:
        for game_counts in pool.starmap(
            count_explanations_by_category, [next(game_arguments) for _ in range(GAMES_PER_BATCH)], 1
        ):
            counts.update(game_counts)
    specific_rate = counts["specific"] / counts["serious"]
    is_target_met = not counts["false"] and specific_rate >= MIN_SPECIFIC_RATE
    print(
        f"{'ok  ' if is_target_met else 'MISS'} {family}: {counts['faults']} faults, {counts['false']} false reasons; "
        f"{specific_rate:.1%} of {counts['serious']} mistakes and blunders have a specific one",
        flush=True,
    )
    return is_target_met
