"""N-tuple patterns: fixed lists of squares, with one learned table entry per configuration."""

from array import array

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables

if not cython.compiled:
    from loa_tui.engine.kernel.bits import Bits, get_lsb_index, popcount
    from loa_tui.engine.kernel.constants import MAX_PLY, WIDTH
    from loa_tui.engine.kernel.simd import apply_deltas, sum_entries, write_entry_indexes


class PatternCodes:
    """Incrementally updated codes of N-tuple patterns. Each code is a balanced ternary number with one digit per
    square.

    A digit is 1 for a piece of the side to move at the search root, -1 for an opposing piece, and 0 for an empty
    square. Negating a code therefore swaps the colours.

    `digits` holds the amount that each (square, square state) pair adds to each code. A pattern's lookup table index is
    its code plus its element of `base_indexes`.
    """

    def __init__(self, digits: memoryview, base_indexes: array[int]) -> None:
        self.digits = digits
        self.base_indexes = base_indexes
        self.pattern_count = len(base_indexes)
        # Slot ply + 1 holds the codes last computed at that ply, and the bitboards that they were computed for.
        self.codes = lookup_tables.copy_aligned(array("h", [0]) * ((MAX_PLY + 1) * WIDTH))
        self.first = lookup_tables.build_filled_list(MAX_PLY + 1, 0)
        self.second = lookup_tables.build_filled_list(MAX_PLY + 1, 0)
        self.changes = lookup_tables.build_filled_list(128, 0)

    def update_codes(self, own: Bits, enemy: Bits, ply: int) -> None:
        """Update the pattern codes at `ply` for the bitboards `own` and `enemy`.

        The update is incremental, from the parent position or the last position seen at `ply`, whichever differs in
        fewer squares.
        """
        first = enemy if ply & 1 else own
        second = own if ply & 1 else enemy
        changed = (first ^ self.first[ply + 1]) | (second ^ self.second[ply + 1])
        if not changed:
            return
        base = ply + 1
        from_parent = (first ^ self.first[ply]) | (second ^ self.second[ply])
        if popcount(from_parent) < popcount(changed):
            base = ply
            changed = from_parent
        change_count = 0
        while changed:
            square = changed & -changed
            row = get_lsb_index(changed) * 3
            self.changes[change_count] = row + popcount(first & square) + 2 * popcount(second & square)
            self.changes[change_count + 1] = (
                row + popcount(self.first[base] & square) + 2 * popcount(self.second[base] & square)
            )
            change_count += 2
            changed ^= square
        apply_deltas(self.codes, ply + 1, base, self.digits, self.changes, change_count)
        self.first[ply + 1] = first
        self.second[ply + 1] = second

    def write_indexes(self, own: Bits, enemy: Bits, ply: int, offset: int, indexes: list[int], start: int) -> int:
        """Write the lookup table index of each pattern, plus `offset`, to consecutive elements of `indexes` from
        `start`.

        `own` and `enemy` are the bitboards of the side to move and its opponent, `ply` plies from the search root.
        Return `start` plus the number of patterns.
        """
        self.update_codes(own, enemy, ply)
        write_entry_indexes(
            indexes, start, offset, self.base_indexes, self.codes, ply + 1, -1 if ply & 1 else 1, self.pattern_count
        )
        return start + self.pattern_count


class PatternTable(PatternCodes):
    """A `PatternCodes` with a lookup table, `values`, of scores for each arrangement of pieces in a pattern."""

    def __init__(self, digits: memoryview, base_indexes: array[int], values: array[int] | memoryview) -> None:
        super().__init__(digits, base_indexes)
        self.values = values

    def sum_values(self, own: Bits, enemy: Bits, ply: int) -> int:
        self.update_codes(own, enemy, ply)
        return sum_entries(
            self.values, self.base_indexes, self.codes, ply + 1, -1 if ply & 1 else 1, self.pattern_count
        )
