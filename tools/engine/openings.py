"""Generation of random openings.

A quarter of the openings are held out from training and tuning, and are used only in evaluation matches.
"""

import random
import zlib
from functools import cache

from loa_tui.engine import random_openings
from loa_tui.rules import History, Position, Variant
from loa_tui.rules.symmetry import list_symmetric_bitboards

PLIES = {"loa": 4, "reversi": 6}
# Matches with the same seed test the same openings.
_is_opening_balanced = cache(random_openings.is_opening_balanced)


def is_held_out(position: Position) -> bool:
    """Return whether the opening `position` is excluded from training and tuning, and reserved for evaluation matches.

    Rotated and reflected copies of a position give the same result.
    """
    symmetric_positions = map(
        list, zip(list_symmetric_bitboards(position.black), list_symmetric_bitboards(position.white), strict=True)
    )
    return zlib.crc32(str(min(symmetric_positions)).encode()) % 4 == 0


def generate_opening(variant: Variant, rng: random.Random, held_out: bool) -> History:
    while True:
        history = random_openings.play_random_moves(
            History.from_moves(variant.create_position()), PLIES[variant.create_position().FAMILY], rng
        )
        if is_held_out(history.position) == held_out:
            return history


def generate_balanced_opening(
    variant: Variant, rng: random.Random, held_out: bool, nodes: int = random_openings.BALANCE_CHECK_NODES
) -> History:
    """Return a random opening of `variant`, generated with `rng`, that a search of `nodes` nodes scores as about even.

    If `held_out` is true, the opening is from the set reserved for evaluation matches. Otherwise it is from the
    training set.
    """
    while True:
        history = generate_opening(variant, rng, held_out)
        history = random_openings.play_random_moves(
            history, random_openings.OPENING_PLIES[history.start.FAMILY] - len(history.moves), rng
        )
        if _is_opening_balanced(history, nodes):
            return history
