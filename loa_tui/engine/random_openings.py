"""Random openings that the engine evaluates as balanced."""

import random

from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.rules import History, Position

OPENING_PLIES = {"loa": 4, "reversi": 8}
"""Opening length by game family. Reversi has too few balanced openings of six plies."""
BALANCE_CHECK_NODES = 20_000
"""Node limit of the search that evaluates an opening."""
# Maximum absolute score as a fraction of `score_scale`: two discs, or a win probability of 44% to 56%.
_MAX_IMBALANCE = 0.25
# A short search rejects most openings. An interpreted kernel runs only this one.
_PREFILTER_NODES = 200
_HASH_KILOBYTES = 256


def play_random_moves(history: History, plies: int, rng: random.Random) -> History:
    """Return `history` extended by `plies` legal moves chosen by `rng`. No move uses a magic disc."""
    for _ in range(plies):
        history = history.play(rng.choice([move for move in history.legal_moves() if not move.magic]))
    return history


def is_opening_balanced(history: History, nodes: int = BALANCE_CHECK_NODES) -> bool:
    """Return whether a search of `nodes` nodes scores `history` as approximately even."""
    engine = Engine(history.start, _HASH_KILOBYTES)
    return (
        abs(engine.search_position(history, SearchLimits(nodes=nodes)).score)
        <= _MAX_IMBALANCE * engine.adapter.score_scale
    )


def generate_random_opening(start: Position, seed: int) -> History:
    """Return a `History` of random moves from `start` whose last position the engine scores as approximately even.

    `seed` is the seed of the random number generator.
    """
    rng = random.Random(seed)
    while True:
        history = play_random_moves(History.from_moves(start), OPENING_PLIES[start.FAMILY], rng)
        if is_opening_balanced(history, _PREFILTER_NODES) and (not COMPILED or is_opening_balanced(history)):
            return history
