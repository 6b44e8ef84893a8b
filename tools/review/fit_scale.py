"""Maximum-likelihood fit of `VariantAdapter.human_score_scale` to seeded games between levels 1 to 12."""

import math
import random
from multiprocessing.pool import Pool

from loa_tui.analysis import judgment
from tools.review.seeded_games import FAMILIES, play_seeded_game

# The positions of one game share its result, so more games are worth more than more positions.
POSITIONS_PER_GAME = 4
CANDIDATE_SCALES = range(100, 6000, 10)

type Sample = tuple[int, float]
"""A position's first-pass score, and the result (1, 0.5 or 0) for its side to move."""


def list_game_samples(variant_key: str, seed: int) -> list[Sample]:
    """Return the samples of random positions of the `variant_key` game generated from `seed`, except proven ones."""
    history, samples = play_seeded_game(variant_key, seed).history, []
    assert history.outcome
    for ply in random.Random(seed).choices(range(len(history.moves)), k=POSITIONS_PER_GAME):
        if not (analysis := judgment.run_shallow_analysis(history.get_prefix(ply))).exact:
            points = {None: 0.5, history.positions[ply].turn: 1.0}.get(history.outcome.winner, 0.0)
            samples.append((analysis.score, points))
    return samples


def fit_score_scale(samples: list[Sample]) -> int:
    """Return the scale of the logistic curve under which the results in `samples` are most likely."""

    def compute_log_loss(scale: int) -> float:
        return sum(math.log1p(math.exp(-score / scale)) + (1 - points) * score / scale for score, points in samples)

    return min(CANDIDATE_SCALES, key=compute_log_loss)


def report_score_scale(pool: Pool, family: str, game_count: int) -> None:
    """Print the scale that fits `game_count` games of `FAMILIES[family]`, and that of each half of those games."""
    variant_keys = FAMILIES[family]
    games = pool.starmap(
        list_game_samples, [(variant_keys[seed % len(variant_keys)], seed) for seed in range(game_count)]
    )
    total, first_half, second_half = (
        fit_score_scale([sample for samples in subset for sample in samples])
        for subset in (games, games[::2], games[1::2])
    )
    print(f"{family}: {total} from {sum(map(len, games))} positions. Its halves give {first_half} and {second_half}")
