"""Comparison of a review's mistakes and blunders with those of a one-second search of every position."""

import time
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from multiprocessing.pool import Pool
from pathlib import Path

from loa_tui.analysis import judgment
from loa_tui.analysis.judgment import Judgment
from loa_tui.analysis.review import Review, ReviewStage
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import Game
from loa_tui.session.user_session import UserSession
from tools.review import reference

MAX_VANISHED_RATE = 0.03
MAX_MISSED_RATE = 0.05
MAX_CPU_SECONDS = 10

type JudgmentPairCounts = Counter[tuple[Judgment, Judgment]]
"""The number of moves for each pair of a tested judgment and the reference's judgment."""


def list_reference_judgments(game: Game, is_perturbed: bool, cache_directory: Path) -> list[Judgment]:
    """Return the judgment of each move of `game` from the reference analyses, with no backward propagation."""
    history = game.history
    analyses = {
        ply: reference.load_reference_analysis(history.get_prefix(ply), is_perturbed, cache_directory)
        for ply in range(len(history.moves) + (not history.outcome))
    }
    return [
        judgment.assess_move(history.get_prefix(ply), move, analyses[ply], analyses.get(ply + 1)).judgment
        for ply, move in enumerate(history.moves)
    ]


def compare_game_judgments(
    game: Game, includes_floor: bool, cache_directory: Path
) -> tuple[dict[str, JudgmentPairCounts], float]:
    """Review `game`, and return the judgment counts by the name of what was tested, and the review's CPU seconds.

    The review is tested before and after verification. If `includes_floor` is true, so is a perturbed reference.
    """
    plies, start_time = range(1, len(game.history.positions)), time.process_time()
    with closing(UserSession.open_in_memory()) as user:
        review = Review(user, game)
        while review.pending_stage not in (ReviewStage.VERIFICATION, None):
            for update in review.analyze_positions(SearchLimits()):
                review.apply_update(update)
        tested_judgments = {"unverified": list(map(review.get_judgment, plies))}
        review.run_pending_stages()
        tested_judgments["verified"] = list(map(review.get_judgment, plies))
    cpu_seconds = time.process_time() - start_time
    if includes_floor:
        tested_judgments["perturbed reference"] = list_reference_judgments(game, True, cache_directory)
    expected = list_reference_judgments(game, False, cache_directory)
    return {name: Counter(zip(actual, expected, strict=True)) for name, actual in tested_judgments.items()}, cpu_seconds


def count_counterparts_of_serious_marks(counts: JudgmentPairCounts, index: int) -> Counter[Judgment]:
    """Count the other judgment of each pair in `counts` whose judgment at `index` is a mistake or a blunder."""
    return Counter(pair[1 - index] for pair in counts.elements() if pair[index].is_serious)


def _format_disagreement(counterparts: Mapping[Judgment, int], verb: str) -> str:
    total = sum(counterparts.values())
    return (
        f"{counterparts[Judgment.NONE]} of {total} {verb} ({counterparts[Judgment.NONE] / max(total, 1):.1%}), "
        f"and {counterparts[Judgment.INACCURACY]} more are inaccuracies"
    )


def report_mark_agreement(pool: Pool, games: list[Game], includes_floor: bool, cache_directory: Path) -> bool:
    """Print how many marks in `games` vanish and are missed, and return whether the targets are met.

    A review's mistake or blunder vanishes if the reference does not mark that move at all. A mistake or blunder of the
    reference is missed if the review does not mark that move at all.
    """
    results = pool.starmap(compare_game_judgments, [(game, includes_floor, cache_directory) for game in games], 1)
    cpu_seconds = sorted(seconds for _, seconds in results)
    is_target_met = cpu_seconds[-1] <= MAX_CPU_SECONDS
    for name in results[0][0]:
        counts = sum((game_counts[name] for game_counts, _ in results), Counter[tuple[Judgment, Judgment]]())
        in_reference, in_review = (count_counterparts_of_serious_marks(counts, index) for index in range(2))
        print(f"{name}: {_format_disagreement(in_reference, 'vanish')}; {_format_disagreement(in_review, 'missed')}")
        if name == "verified":
            # A sample with no mark cannot show that the target is met.
            is_target_met &= bool(in_reference and in_review)
            is_target_met &= in_reference[Judgment.NONE] <= MAX_VANISHED_RATE * in_reference.total()
            is_target_met &= in_review[Judgment.NONE] <= MAX_MISSED_RATE * in_review.total()
    print(
        f"{'ok  ' if is_target_met else 'MISS'} {len(games)} games. CPU time of a review: "
        f"median {cpu_seconds[len(cpu_seconds) // 2]:.1f} s, maximum {cpu_seconds[-1]:.1f} s"
    )
    return is_target_met
