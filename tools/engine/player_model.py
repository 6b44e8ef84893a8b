"""A model of the openings that people play, which selects the positions of the opening books.

It approximates the lowest levels that use the engine's evaluation, which add noise to a search of one ply. A softmax
over that search's scores replaces the noise, so that probabilities need no sampling.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import History, Move, Position
from loa_tui.rules.symmetry import CanonicalPosition, compute_canonical_position

# Softmax temperature, as a fraction of the variant's score scale.
TEMPERATURE = 0.3
HASH_KILOBYTES = 64


def compute_move_probabilities(position: Position) -> dict[Move, float]:
    """Return the probability that the model plays each legal move of `position`."""
    engine = Engine(position, HASH_KILOBYTES)
    [lines] = engine.iterate_multipv(History.from_moves(position), SearchLimits(), len(position.legal_moves()), depth=1)
    temperature = TEMPERATURE * engine.adapter.score_scale
    weights = {line.move: math.exp((line.score - lines[0].score) / temperature) for line in lines}
    total_weight = sum(weights.values())
    return {move: weight / total_weight for move, weight in weights.items()}


def iter_likely_positions(
    start: Position, min_probability: float, max_ply_count: int
) -> Iterator[tuple[Position, float]]:
    """Yield each unfinished position that the model reaches from `start` with at least `min_probability`.

    Positions come with their probabilities, ply by ply up to `max_ply_count`. Transpositions and symmetric copies at
    one ply count as one position, and only lines through yielded positions contribute to it.
    """
    likely_positions = [(start, 1.0)]
    yield from likely_positions
    for _ in range(max_ply_count):
        children: dict[CanonicalPosition, Position] = {}
        probabilities = defaultdict[CanonicalPosition, float](float)
        for position, probability in likely_positions:
            for move, move_probability in compute_move_probabilities(position).items():
                child = position.play_unchecked(move)
                children.setdefault(canonical := compute_canonical_position(child), child)
                probabilities[canonical] += probability * move_probability
        likely_positions = [
            (child, probabilities[canonical])
            for canonical, child in children.items()
            if probabilities[canonical] >= min_probability and not child.get_outcome()
        ]
        yield from likely_positions
