"""Input features of the Lines of Action evaluation network that measure how close a side is to connecting its pieces.

Each feature is an index into a weight table. This module uses two terms. A straggler is a piece outside its side's
largest connected group. A bridge is a square that is adjacent to both that group and a straggler.
"""

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables
from loa_tui.engine.kernel.loa import ConnectivityCache

if not cython.compiled:
    from loa_tui.engine.kernel.attacks import compute_attacks
    from loa_tui.engine.kernel.bits import (
        EMPTY,
        Bits,
        dilate_mask,
        get_isolated_squares,
        get_lsb_index,
        pack_neighbours,
        popcount,
    )
    from loa_tui.engine.kernel.constants import (
        ARRIVAL_OFFSET,
        ATTACKED_OFFSET,
        BRIDGE_OFFSET,
        CONNECTION_ROWS,
        MAX_ATTACKED,
        MAX_CONNECTION_FEATURES,
        MAX_STRAGGLERS,
        SIDE_OFFSET,
        STRAGGLER_OFFSET,
        WIDTH,
    )
    from loa_tui.engine.kernel.loa import get_piece_attacks

NEIGHBOURS = lookup_tables.NEIGHBOURS
LINE = lookup_tables.LINE


def count_max_bridged_stragglers(bridges: Bits, stragglers: Bits) -> int:
    """Return the maximum number of pieces that one move could join to a side's largest connected group.

    `stragglers` is the bitboard of the side's pieces outside that group. `bridges` is the bitboard of the candidate
    destination squares, each adjacent to both the group and a piece in `stragglers`. For each square, the count
    includes the adjacent pieces in `stragglers`, and their direct neighbours in `stragglers`.
    """
    max_count = 0
    while bridges:
        max_count = max(max_count, popcount(dilate_mask(dilate_mask(bridges & -bridges) & stragglers) & stragglers))
        bridges &= bridges - 1
    return max_count


class ConnectionFeatures:
    """Extractor of the network's connection features.

    `compute_features` writes the weight table's row index for each active feature to `indexes[:feature_count]`.
    """

    def __init__(self, connectivity: ConnectivityCache) -> None:
        self.connectivity = connectivity
        # The evaluation appends a row for each line's pattern.
        self.indexes = lookup_tables.build_filled_list(MAX_CONNECTION_FEATURES + WIDTH, 0)
        self.feature_count = 0
        self.attacks = lookup_tables.build_filled_list(2, 0)

    def compute_features(self, own: Bits, enemy: Bits) -> None:
        own_main = self.connectivity.get_main_group(own)
        enemy_main = self.connectivity.get_main_group(enemy)
        compute_attacks(own, enemy, LINE, self.attacks)
        self.feature_count = 0
        self._add_feature(min(popcount(own), 15) * 16 + min(popcount(enemy), 15))
        self._add_side_features(0, own, enemy, own_main, enemy_main)
        self._add_side_features(1, enemy, own, enemy_main, own_main)

    def list_features(self, own: Bits, enemy: Bits) -> list[int]:
        """Return the weight table indexes of the connection features that are active for the bitboards `own` and
        `enemy`.

        The training kernels must reproduce this list.
        """
        self.compute_features(own, enemy)
        return [self.indexes[index] for index in range(self.feature_count)]

    def _add_side_features(self, side: int, own: Bits, enemy: Bits, main: Bits, enemy_main: Bits) -> None:
        offset = SIDE_OFFSET + side * ((CONNECTION_ROWS - SIDE_OFFSET) >> 1)
        stragglers = own ^ main
        straggler_count = min(popcount(stragglers), 7)
        adjacent = dilate_mask(main) & ~own
        near = dilate_mask(dilate_mask(main))
        attacked_adjacent = adjacent & self.attacks[side]
        attacked = own & self.attacks[1 - side]

        connectable_count = 0
        blocked_count = 0
        max_connected = 0
        destinations = EMPTY
        remaining = stragglers if straggler_count <= MAX_STRAGGLERS else EMPTY
        while remaining:
            piece = remaining & -remaining
            targets = get_piece_attacks(get_lsb_index(remaining), own | enemy, enemy) & ~own
            straggler_adjacent = dilate_mask(stragglers ^ piece)
            connected_count = (targets & adjacent != 0) + count_max_bridged_stragglers(
                targets & adjacent & straggler_adjacent, stragglers ^ piece
            )
            # 0: no move ends near the main group. 1: one does. 2 to 4: a move connects it and 0, 1 or 2 others.
            progress = (targets & near != 0) + min(connected_count, 3)
            row = (straggler_count - 1) * 5 + progress << 6 | (piece & near != 0) << 5 | (piece & attacked != 0) << 4
            row |= (piece & straggler_adjacent != 0) << 3 | (targets & straggler_adjacent != 0) << 2
            self._add_feature(
                offset
                + STRAGGLER_OFFSET
                + (row | (targets & enemy_main != 0) << 1 | (dilate_mask(piece) & attacked_adjacent != 0))
            )
            connectable_count += connected_count > 0
            blocked_count += progress == 0
            max_connected = max(max_connected, connected_count)
            destinations |= targets
            remaining ^= piece
        self._add_feature(
            offset
            + ARRIVAL_OFFSET
            + (
                straggler_count << 9
                | connectable_count << 6
                | blocked_count << 3
                | min(popcount(destinations & adjacent), 7)
            )
        )

        bridged_count = count_max_bridged_stragglers(attacked_adjacent & dilate_mask(stragglers), stragglers)
        row = (
            straggler_count << 6
            | min(max_connected, 3) << 4
            | min(bridged_count, 3) << 2
            | min(popcount(get_isolated_squares(stragglers)), 3)
        )
        self._add_feature(offset + BRIDGE_OFFSET + row)

        # An attacked piece's neighbours indicate whether its capture would split its group.
        for _ in range(min(popcount(attacked), MAX_ATTACKED)):
            piece = attacked & -attacked
            row = (piece & main != 0) << 9 | (piece & self.attacks[side] != 0) << 8
            self._add_feature(
                offset
                + ATTACKED_OFFSET
                + row
                + pack_neighbours(own & NEIGHBOURS[get_lsb_index(piece)], get_lsb_index(piece))
            )
            attacked ^= piece

    def _add_feature(self, row: int) -> None:
        self.indexes[self.feature_count] = row
        self.feature_count += 1
