"""Lines of Action on bitboards."""

from array import array

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables
from loa_tui.engine.kernel.board import Board

if not cython.compiled:
    from loa_tui.engine.kernel.bits import (
        ALL,
        EDGE,
        EMPTY,
        ONE,
        Bits,
        dilate_mask,
        get_isolated_squares,
        get_lsb_index,
        hash_to_slot,
        popcount,
    )
    from loa_tui.engine.kernel.constants import MAX_MOVES, MAX_STRAGGLERS, ONGOING, PASS, WIN

LINE = lookup_tables.LINE
PSEUDO_ATTACKS = lookup_tables.PSEUDO_ATTACKS
DESTINATION = lookup_tables.DESTINATION
BETWEEN = lookup_tables.BETWEEN
# Each cache has 2 ** SLOT_BITS slots.
SLOT_BITS = 10


def get_piece_attacks(square: int, occupied: Bits, enemy: Bits) -> Bits:
    """Return a bitboard of the squares that the piece on `square` can move to, including squares that its own side
    occupies.
    """
    attacks = EMPTY
    for line in range(4):
        index = (square * 4 + line) * 18 + popcount(LINE[square * 4 + line] & occupied)
        attacks |= DESTINATION[index] * (not BETWEEN[index] & enemy) | DESTINATION[index + 9] * (
            not BETWEEN[index + 9] & enemy
        )
    return attacks


def get_first_group(pieces: Bits) -> Bits:
    group = pieces & -pieces
    grown = dilate_mask(group) & pieces
    while grown != group:
        group = grown
        grown = dilate_mask(group) & pieces
    return group


def is_connected(pieces: Bits) -> bool:
    if get_isolated_squares(pieces):
        return not pieces & (pieces - 1)
    return get_first_group(pieces) == pieces


def get_connecting_squares(own: Bits) -> Bits:
    """Return a bitboard of the candidate destination squares for a move that connects all pieces in the bitboard `own`.

    A candidate is adjacent to every connected group of `own`. One group that consists of a single piece may be ignored,
    because that piece can be the one that moves.
    """
    adjacent_to_all = ~own & ALL
    adjacent_to_all_but_one = adjacent_to_all
    isolated = get_isolated_squares(own)
    grouped = own ^ isolated
    while isolated and adjacent_to_all_but_one:
        adjacent = dilate_mask(isolated & -isolated)
        adjacent_to_all_but_one = (adjacent_to_all_but_one & adjacent) | adjacent_to_all
        adjacent_to_all &= adjacent
        isolated &= isolated - 1
    while grouped and adjacent_to_all_but_one:
        group = get_first_group(grouped)
        adjacent_to_all_but_one &= dilate_mask(group)
        grouped ^= group
    return adjacent_to_all_but_one


def can_connect(own: Bits, enemy: Bits, squares: Bits, mover_wins: bool) -> bool:
    """Return whether `own` can win by connecting its pieces with a move to one of `squares`.

    If the move also connects `enemy`, it counts as a win only if `mover_wins` is true.
    """
    isolated = get_isolated_squares(own)
    adjacent_to_all = squares
    remaining = isolated
    while remaining:
        adjacent_to_all &= dilate_mask(remaining & -remaining)
        remaining &= remaining - 1
    remaining = own if adjacent_to_all else isolated
    while remaining:
        origin = remaining & -remaining
        targets = PSEUDO_ATTACKS[get_lsb_index(remaining)] & (squares if origin & isolated else adjacent_to_all)
        if targets:
            targets &= get_piece_attacks(get_lsb_index(remaining), own | enemy, enemy)
        while targets:
            target = targets & -targets
            if is_connected(own ^ origin ^ target) and (mover_wins or not is_connected(enemy & ~target)):
                return True
            targets ^= target
        remaining ^= origin
    return False


def get_main_group(pieces: Bits) -> Bits:
    """Return the largest connected group in the bitboard `pieces`.

    A group's size is weighted: an edge piece has weight 2, and any other piece has weight 3.
    """
    main = pieces & -pieces
    max_weight = 0
    remaining = pieces ^ get_isolated_squares(pieces)
    while remaining:
        group = get_first_group(remaining)
        weight = 2 * popcount(group) + popcount(group & ~EDGE)
        if weight > max_weight:
            max_weight = weight
            main = group
        remaining ^= group
    return main


def get_approach_lines(own: Bits, enemy: Bits, main: Bits) -> Bits:
    """Return a bitboard of the rows, columns and diagonals along which a piece can move to join the group `main`.

    `own` and `enemy` are the bitboards of the two sides, and `main` is the largest connected group of `own`. Only the
    pieces of `own` outside `main` are considered. The result is empty if there are more than `MAX_STRAGGLERS` of them.
    """
    lines = EMPTY
    stragglers = own ^ main
    adjacent = dilate_mask(main) & ~own
    if popcount(stragglers) <= MAX_STRAGGLERS:
        while stragglers:
            targets = get_piece_attacks(get_lsb_index(stragglers), own | enemy, enemy) & adjacent
            for line in range(4):
                lines |= LINE[get_lsb_index(stragglers) * 4 + line] * (
                    LINE[get_lsb_index(stragglers) * 4 + line] & targets != 0
                )
            stragglers &= stragglers - 1
    return lines


class ConnectivityCache:
    """A direct-mapped cache of connected-group computations, keyed by the bitboard of one side's pieces."""

    def __init__(self) -> None:
        # Each slot is two words: the piece bitboard as the key, then the result.
        self.main_groups = array("Q", [0]) * (2 << SLOT_BITS)
        self.connecting_squares = array("Q", [0]) * (2 << SLOT_BITS)

    def get_main_group(self, pieces: Bits) -> Bits:
        index = 2 * hash_to_slot(pieces, SLOT_BITS)
        if self.main_groups[index] != pieces:
            self.main_groups[index] = pieces
            self.main_groups[index + 1] = get_main_group(pieces)
        return self.main_groups[index + 1]

    def get_connecting_squares(self, pieces: Bits) -> Bits:
        index = 2 * hash_to_slot(pieces, SLOT_BITS)
        if self.connecting_squares[index] != pieces:
            self.connecting_squares[index] = pieces
            self.connecting_squares[index + 1] = get_connecting_squares(pieces)
        return self.connecting_squares[index + 1]


class LoaBoard(Board):
    def __init__(self, mover_wins: bool) -> None:
        super().__init__()
        self.mover_wins = mover_wins
        self.connectivity = ConnectivityCache()

    def generate_moves(self) -> int:
        return self.generate_moves_to(ALL)

    def generate_moves_to(self, targets: Bits) -> int:
        own = self.own[self.ply]
        enemy = self.enemy[self.ply]
        first = self.ply * MAX_MOVES
        self.moves[first] = PASS
        end = first
        remaining = own
        while remaining:
            origin = get_lsb_index(remaining)
            destinations = get_piece_attacks(origin, own | enemy, enemy) & targets & ~own
            while destinations:
                self.moves[end] = origin * 64 + get_lsb_index(destinations)
                end += 1
                destinations &= destinations - 1
            remaining &= remaining - 1
        return max(end - first, 1)

    def count_moves(self) -> int:
        own = self.own[self.ply]
        enemy = self.enemy[self.ply]
        total = 0
        remaining = own
        while remaining:
            total += popcount(get_piece_attacks(get_lsb_index(remaining), own | enemy, enemy) & ~own)
            remaining &= remaining - 1
        return max(total, 1)

    def do_move(self, move: int) -> None:
        # A pass is encoded as h8 to h8, so the two XORs cancel.
        moved = self.own[self.ply] ^ ONE << (move >> 6) ^ ONE << (move & 63)
        self.own[self.ply + 1] = self.enemy[self.ply] & ~moved
        self.enemy[self.ply + 1] = moved
        self.ply += 1

    def get_result(self) -> int:
        if is_connected(self.enemy[self.ply]):
            return -WIN if self.mover_wins or not is_connected(self.own[self.ply]) else 0
        return WIN if is_connected(self.own[self.ply]) else ONGOING

    def can_win_in_one_move(self) -> bool:
        return self._can_connect(self.own[self.ply], self.enemy[self.ply])

    def is_threatened(self) -> bool:
        return self._can_connect(self.enemy[self.ply], self.own[self.ply])

    def get_tactical_targets(self) -> Bits:
        return self.enemy[self.ply] & ~EDGE

    def _can_connect(self, own: Bits, enemy: Bits) -> bool:
        squares = self.connectivity.get_connecting_squares(own)
        return squares != 0 and can_connect(own, enemy, squares, self.mover_wins)
