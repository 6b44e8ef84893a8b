"""Reversi and Force Rollover on bitboards."""

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables
from loa_tui.engine.kernel.board import Board

if not cython.compiled:
    from loa_tui.engine.kernel.bits import ONE, Bits, get_lsb_index, popcount
    from loa_tui.engine.kernel.constants import DISC, MAX_MOVES, MAX_PLY, ONGOING, PASS
    from loa_tui.engine.kernel.flips import get_flips, get_legal_mask

FORCED = lookup_tables.FORCED


def get_move_flips(move: int, own: Bits, enemy: Bits) -> Bits:
    return get_flips(move & 63, own, enemy) | (FORCED[move] & enemy)


def has_extra_flips(move: int, own: Bits, enemy: Bits) -> bool:
    """Return whether `move`, which plays a magic disc, flips more discs than an ordinary disc on the same square."""
    return FORCED[move] & enemy & ~get_flips(move & 63, own, enemy) != 0


def get_next_magic_disc_reserves(reserves: int, move: int) -> int:
    """Return the value of `reserves` for the position after `move`.

    Bits 0 and 1 of `reserves` hold the magic disc count of the side to move, and the higher bits hold the opponent's
    count. The mover's count is decremented if `move` plays a magic disc, and then the two counts are swapped.
    """
    return (reserves >> 2) + 4 * ((reserves & 3) - (64 <= move < PASS))


def get_final_score(own: Bits, enemy: Bits) -> int:
    """Return the disc count of the bitboard `own` minus that of `enemy`, with empty squares added to the winner's
    count.
    """
    if popcount(own) == popcount(enemy):
        return 0
    return 64 - 2 * popcount(enemy) if popcount(own) > popcount(enemy) else 2 * popcount(own) - 64


class ReversiBoard(Board):
    def __init__(self) -> None:
        super().__init__()
        self.legal_masks = lookup_tables.build_filled_list(MAX_PLY, 0)

    def set_position(self, own: Bits, enemy: Bits, reserves: int) -> None:
        Board.set_position(self, own, enemy, reserves)
        self.legal_masks[0] = get_legal_mask(own, enemy)

    def generate_moves(self) -> int:
        first = self.ply * MAX_MOVES
        self.moves[first] = PASS
        end = first
        remaining = self.legal_masks[self.ply]
        while remaining:
            square = get_lsb_index(remaining)
            self.moves[end] = square
            end += 1
            if self.reserves[self.ply] & 3:
                for magic in range(1, 3):
                    if has_extra_flips(magic * 64 + square, self.own[self.ply], self.enemy[self.ply]):
                        self.moves[end] = magic * 64 + square
                        end += 1
            remaining &= remaining - 1
        return max(end - first, 1)

    def count_moves(self) -> int:
        return self.generate_moves() if self.reserves[self.ply] & 3 else max(popcount(self.legal_masks[self.ply]), 1)

    def do_move(self, move: int) -> None:
        own = self.own[self.ply]
        enemy = self.enemy[self.ply]
        if move != PASS:
            own |= get_move_flips(move, own, enemy) | ONE << (move & 63)
            enemy &= ~own
        self.ply += 1
        self.own[self.ply] = enemy
        self.enemy[self.ply] = own
        self.legal_masks[self.ply] = get_legal_mask(enemy, own)
        self.reserves[self.ply] = get_next_magic_disc_reserves(self.reserves[self.ply - 1], move)

    def get_result(self) -> int:
        if self.legal_masks[self.ply] or get_legal_mask(self.enemy[self.ply], self.own[self.ply]):
            return ONGOING
        return DISC * get_final_score(self.own[self.ply], self.enemy[self.ply])
