"""Random selection among the best moves of a game's first plies, so that the engine's games differ.

Moves are drawn from a Boltzmann distribution over their scores, which gives the most variety for a given mean loss.
"""

import math
import random
from collections.abc import Sequence

from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.rules import VARIANTS, History
from loa_tui.rules.symmetry import CanonicalPosition, compute_canonical_position, list_invariant_symmetries

VARIED_PLY_COUNT = 6
"""The number of plies at the start of a game in which the engine draws its move at random."""
CANDIDATE_COUNT = 4
"""The number of moves that a search must score for `choose_varied_line`."""
# Where several moves are about equal, the temperature is lowered until the best move has this probability.
_MIN_BEST_MOVE_PROBABILITY = 0.6
_COOLING_FACTOR = 0.9
# The largest score loss of a candidate, as a multiple of the temperature.
_MAX_LOSS_FACTOR = 3.5
_START_BITBOARDS = {
    (start.black, start.white) for start in (variant.create_position() for variant in VARIANTS.values())
}


def is_varied_ply(history: History) -> bool:
    """Return whether `history` has fewer than `VARIED_PLY_COUNT` plies, and begins at a variant's start position."""
    start = history.start
    return len(history.moves) < VARIED_PLY_COUNT and (start.black, start.white) in _START_BITBOARDS


def choose_varied_line(history: History, lines: Sequence[Analysis], seed: int) -> Analysis:
    """Return one of `lines`, the scored moves of the last position of `history`, chosen at random by `seed`.

    `lines` must be sorted best first. Moves that lead to rotations or reflections of one position count as one
    candidate, and the result is a random one of them. If the best score is exact, the best line is returned.
    """
    if lines[0].exact:
        return lines[0]
    position = history.position
    temperature = get_adapter(position).opening_temperatures[position.turn]
    candidates: dict[CanonicalPosition, Analysis] = {}
    for line in lines:
        if lines[0].score - line.score <= _MAX_LOSS_FACTOR * temperature:
            candidates.setdefault(compute_canonical_position(position.play_unchecked(line.move)), line)
    weights = _compute_weights([lines[0].score - line.score for line in candidates.values()], temperature)
    rng = random.Random(" ".join([str(seed), *map(str, history.moves)]))
    [line] = rng.choices(list(candidates.values()), weights)
    return line.transform(rng.choice(list_invariant_symmetries(position)))


def _compute_weights(losses: list[int], temperature: float) -> list[float]:
    """Return the Boltzmann weight of each score loss in `losses`, at a temperature of at most `temperature`."""
    while True:
        weights = [math.exp(-loss / temperature) for loss in losses]
        if temperature <= 1 or sum(weights) * _MIN_BEST_MOVE_PROBABILITY <= 1:
            return weights
        temperature *= _COOLING_FACTOR
