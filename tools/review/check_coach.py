"""Comparison of the coach's warnings with the completed reviews of seeded games."""

import time
from collections import Counter
from multiprocessing.pool import Pool

from loa_tui.analysis.judgment import Judgment
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning import coach
from loa_tui.session.backend import Backend
from tools.review.seeded_games import FAMILIES, play_seeded_game, run_review

# With more empty squares, a solve exceeds the coach's time limit.
MAX_QUICK_SOLVE_EMPTY_COUNT = 18
MIN_WARNING_RATE = 0.95
MAX_FALSE_WARNING_RATE = 0.03
MAX_SECONDS = 0.3


def measure_coach_warnings_in_game(variant_key: str, seed: int) -> tuple[Counter[str], list[float]]:
    """Compare the coach's move warnings with a full review of the `variant_key` game generated from `seed`.

    Return a counter and the coach's latency for each move in seconds. The counter has two keys for each move category
    of the review. For example, "blunders" counts all blunders, and "warned blunders" counts the blunders that triggered
    a coach warning.
    """
    review = run_review(play_seeded_game(variant_key, seed))
    counts, latencies = Counter[str](), []
    for ply, (position, move) in enumerate(review.history.iter_plies()):
        start_time = time.perf_counter()
        is_warned = bool(coach.assess_move_for_warning(review.history.get_prefix(ply), move, Backend(), SearchLimits()))
        latencies.append(time.perf_counter() - start_time)
        assessment = review.get_assessment(ply + 1)
        assert assessment
        is_long_solve = (
            review.adapter.should_solve_in_review(position)
            and position.count_empty_squares() > MAX_QUICK_SOLVE_EMPTY_COUNT
        )
        categories = {
            "blunders": assessment.judgment is Judgment.BLUNDER and not is_long_solve,
            "blunders in long solves": assessment.judgment is Judgment.BLUNDER and is_long_solve,
            "material losses": assessment.explanation.loses_material,
            "unmarked moves": not assessment.glyph,
        }
        for category in filter(categories.__getitem__, categories):
            counts.update({category: 1, f"warned {category}": is_warned})
    return counts, latencies


def report_warning_rates(pool: Pool, family: str, game_count: int) -> bool:
    """Print how often the coach warns about each category of move in `game_count` games, and the coach's latency.

    Return whether the warning rates and the latency meet their targets. The games use the variants in
    `FAMILIES[family]`, and run in the process pool `pool`.
    """
    variant_keys = FAMILIES[family]
    results = pool.starmap(
        measure_coach_warnings_in_game,
        [(variant_keys[seed % len(variant_keys)], seed) for seed in range(game_count)],
        1,
    )
    counts = sum((game_counts for game_counts, _ in results), Counter[str]())
    latencies = sorted(latency for _, game_latencies in results for latency in game_latencies)
    rates = {
        category: counts[f"warned {category}"] / counts[category]
        for category in counts
        if not category.startswith("warned")
    }
    # A sample with no blunder or no material loss cannot show that the target is met.
    is_target_met = min(rates.get("blunders", 0), rates.get("material losses", 0)) >= MIN_WARNING_RATE
    is_target_met &= rates["unmarked moves"] < MAX_FALSE_WARNING_RATE and latencies[-1] <= MAX_SECONDS
    rates_text = "; ".join(f"{rate:.1%} of {counts[category]} {category}" for category, rate in sorted(rates.items()))
    latency_text = f"median {latencies[len(latencies) // 2]:.2f} s, maximum {latencies[-1]:.2f} s"
    print(f"{'ok  ' if is_target_met else 'MISS'} {family}: warns of {rates_text}. Latency: {latency_text}", flush=True)
    return is_target_met
