"""An index that finds the positions within one move of a given position."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from loa_tui.rules.position import Position
from loa_tui.rules.symmetry import list_symmetric_bitboards

type _BoardKey = tuple[int, ...]

# A move changes the occupancy of at most two squares. Two occupancies that are one move apart are therefore equal
# under at least one of three disjoint masks, and each masked value serves as a hash key.
_MAX_CHANGED_SQUARES = 2
_MASK_COUNT = _MAX_CHANGED_SQUARES + 1
_MASKS = [sum(1 << square for square in range(first, 64, _MASK_COUNT)) for first in range(_MASK_COUNT)]


class PositionIndex:
    """A fixed set of positions. A lookup ignores board symmetry, colours, the side to move and rule options."""

    def __init__(self, positions: Iterable[Position] = ()) -> None:
        self._buckets: dict[int, list[Position]] = defaultdict(list)
        for position in set(positions):
            for mask in _MASKS:
                self._buckets[(position.black | position.white) & mask].append(position)

    def iter_positions_within_one_move(self, position: Position) -> Iterator[Position]:
        """Yield each indexed position that equals `position`, or is one legal move before or after it."""
        if not self._buckets:
            return
        candidates = {
            candidate
            for occupancy in list_symmetric_bitboards(position.black | position.white)
            for mask in _MASKS
            for candidate in self._buckets.get(occupancy & mask, ())
            if ((candidate.black | candidate.white) ^ occupancy).bit_count() <= _MAX_CHANGED_SQUARES
        }
        for candidate in candidates:
            if candidate.FAMILY == position.FAMILY and (
                _compute_symmetry_invariant_key(position) in _compute_keys_within_one_move(candidate)
                or _compute_symmetry_invariant_key(candidate) in _compute_keys_within_one_move(position)
            ):
                yield candidate


def _compute_symmetry_invariant_key(position: Position) -> _BoardKey:
    """Return a key for `position` that is equal for every rotated, reflected or colour-swapped copy of its board."""
    black_images, white_images = list_symmetric_bitboards(position.black), list_symmetric_bitboards(position.white)
    return min(*zip(black_images, white_images, strict=True), *zip(white_images, black_images, strict=True))


@lru_cache(maxsize=512)
def _compute_keys_within_one_move(position: Position) -> frozenset[_BoardKey]:
    """Return the lookup keys of `position` and of every position that is one legal move after `position`."""
    return frozenset(
        map(_compute_symmetry_invariant_key, (position, *map(position.play_unchecked, position.legal_moves())))
    )
