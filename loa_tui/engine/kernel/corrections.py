"""Correction history: a running estimate of the static evaluation's error, indexed by board quadrant.

The error that a search measures in one position is applied to other positions that have an identical quadrant.
"""

from array import array

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables

if not cython.compiled:
    from loa_tui.engine.kernel.bits import Bits, hash_to_slot

# The quadrant that contains a1.
QUADRANT_MASK = 0x0F0F0F0F
# Each quadrant has 2 ** SLOT_BITS slots per side to move.
SLOT_BITS = 11
# An error is weighted by its search depth, up to this limit.
MAX_WEIGHT = 8
# Each update also decays the slot toward 0, so that it saturates near 2 ** DECAY_BITS.
DECAY_BITS = 13


class CorrectionHistory:
    def __init__(self) -> None:
        self.errors = array("h", [0]) * (2 * 4 << SLOT_BITS)
        self.slots = lookup_tables.build_filled_list(4, 0)

    def get_correction(self, own: Bits, enemy: Bits, side: int) -> int:
        """Return the estimated static evaluation error for the bitboards `own` and `enemy`, with `side` to move.

        It is the sum of the errors stored for the piece arrangements in the board's four quadrants.
        """
        self._compute_slots(own, enemy, side)
        total = 0
        for quadrant in range(4):
            total += self.errors[self.slots[quadrant]]
        return total

    def update_correction(self, own: Bits, enemy: Bits, side: int, error: int, depth: int) -> None:
        """Add `error`, a search score minus the static evaluation, to the stored error of each board quadrant.

        The position is the bitboards `own` and `enemy` with `side` to move. A greater search `depth` gives `error` more
        weight.
        """
        self._compute_slots(own, enemy, side)
        bonus = error * min(depth + 1, MAX_WEIGHT)
        for quadrant in range(4):
            slot = self.slots[quadrant]
            self.errors[slot] += bonus - (self.errors[slot] * abs(bonus) >> DECAY_BITS)

    def _compute_slots(self, own: Bits, enemy: Bits, side: int) -> None:
        for quadrant in range(4):
            corner = (quadrant & 1) * 4 + (quadrant & 2) * 16
            pieces = (own >> corner & QUADRANT_MASK) | (enemy >> corner & QUADRANT_MASK) << 4
            self.slots[quadrant] = (side * 4 + quadrant << SLOT_BITS) + hash_to_slot(pieces, SLOT_BITS)
