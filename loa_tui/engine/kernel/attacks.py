"""Attack bitboards for Lines of Action. The compiled build uses the vectorized version in attacks.pxd instead."""

from loa_tui.engine.kernel.bits import EDGE, Bits, get_lsb_index, popcount
from loa_tui.engine.kernel.constants import (
    ATTACK_LINES,
    ATTACK_ORIGINS,
    ATTACKS,
    COUNT_MINUS_ONE,
    COUNT_PLUS_ONE,
    COUNT_UNCHANGED,
    GOAL_ORIGINS,
    THREAT_LINES,
    THREATS,
)
from loa_tui.engine.kernel.lookup_tables import BETWEEN, DESTINATION


def _get_attacks(
    sources: Bits, blockers: Bits, occupied: Bits, lines: list[Bits], count_change: int = 0
) -> tuple[Bits, Bits]:
    """Return the squares that `sources` attack, and the lines on which they attack a non-edge piece of `blockers`.

    `count_change` is added to each line's piece count, which wraps to stay within 1 to 8.
    """
    attacks = capture_lines = 0
    while sources:
        for line in range(4 * get_lsb_index(sources), 4 * get_lsb_index(sources) + 4):
            index = 18 * line + (popcount(lines[line] & occupied) + count_change - 1 & 7) + 1
            for direction in (index, index + 9):
                if not BETWEEN[direction] & blockers:
                    attacks |= DESTINATION[direction]
                    if DESTINATION[direction] & blockers & ~EDGE:
                        capture_lines |= lines[line]
        sources &= sources - 1
    return attacks, capture_lines


def compute_attacks(own: Bits, enemy: Bits, lines: list[Bits], attacks: list[Bits]) -> None:
    """Write the bitboard of the squares that `own` attacks to `attacks[0]`, and that of `enemy` to `attacks[1]`.

    A piece attacks each square that it can move to, or could move to if a piece of its own side were not there.
    """
    attacks[0] = _get_attacks(own, enemy, own | enemy, lines)[0]
    attacks[1] = _get_attacks(enemy, own, own | enemy, lines)[0]


def compute_attack_maps(own: Bits, enemy: Bits, goals: Bits, lines: list[Bits], maps: list[Bits]) -> None:
    """Write six bitboards to `maps` for each of three line counts: minus one, unchanged, and plus one.

    `ATTACKS` are the squares that `own` attacks, and `ATTACK_LINES` the lines on which it attacks a non-edge piece.
    `THREATS` and `THREAT_LINES` are the same for `enemy`. A piece of `own` would attack a non-edge piece from
    `ATTACK_ORIGINS`, and one of `goals` from `GOAL_ORIGINS`. For `COUNT_MINUS_ONE`, only the lines are written.
    """
    occupied = own | enemy
    for change, offset in enumerate((COUNT_MINUS_ONE, COUNT_UNCHANGED, COUNT_PLUS_ONE), -1):
        attacks, maps[offset + ATTACK_LINES] = _get_attacks(own, enemy, occupied, lines, change)
        threats, maps[offset + THREAT_LINES] = _get_attacks(enemy, own, occupied, lines, change)
        if change >= 0:
            maps[offset + ATTACKS], maps[offset + THREATS] = attacks, threats
            maps[offset + ATTACK_ORIGINS] = _get_attacks(enemy & ~EDGE, enemy, occupied, lines, change)[0]
            maps[offset + GOAL_ORIGINS] = _get_attacks(goals, enemy, occupied, lines, change)[0]
