"""Endgame solvers for Reversi positions that have few empty squares, and a function that counts stable discs.

The solvers do not sort moves, because sorting costs more time than it saves in these positions. Each solver uses a null
window at `alpha`, and returns a bound on the final disc difference. `passed` is true if the previous move was a pass.
"""

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables

if not cython.compiled:
    from loa_tui.engine.kernel.bits import (
        ALL,
        CORNERS,
        EDGE,
        EMPTY,
        NOT_A,
        NOT_H,
        ONE,
        Bits,
        dilate_mask,
        get_isolated_squares,
        get_lsb_index,
        popcount,
    )
    from loa_tui.engine.kernel.flips import get_flips, get_legal_mask
    from loa_tui.engine.kernel.reversi import get_final_score

QUADRANT = lookup_tables.QUADRANT
LAST_FLIPS = lookup_tables.LAST_FLIPS
RISING = lookup_tables.RISING
FALLING = lookup_tables.FALLING
COLUMN_A = 0x0101010101010101
COLUMN_TO_ROW = 0x0102040810204080
NO_SCORE = -65
NO_BOUND = 127
# Stable discs are counted only if alpha exceeds, by this margin, the bound that would hold if all discs were stable.
STABILITY_MARGIN = 22


def get_odd_quadrants(empty: Bits) -> Bits:
    """Return a bitboard of the quadrants that contain an odd number of `empty` squares, for parity move ordering."""
    odd = QUADRANT[0] * (popcount(empty & QUADRANT[0]) & 1) | QUADRANT[7] * (popcount(empty & QUADRANT[7]) & 1)
    return (
        odd | QUADRANT[56] * (popcount(empty & QUADRANT[56]) & 1) | QUADRANT[63] * (popcount(empty & QUADRANT[63]) & 1)
    )


def get_unfilled_lines_mask(empty: Bits, step: int, up_mask: Bits, down_mask: Bits) -> Bits:
    """Return a bitboard of all board lines in one direction that contain a square of the bitboard `empty`.

    `step` is the bit shift between adjacent squares of a line: 1 for rows, 8 for columns, and 7 or 9 for diagonals.
    `up_mask` is applied after left shifts and `down_mask` after right shifts, to prevent wraparound at the board's
    edges.
    """
    up = empty
    down = empty
    for _ in range(3):
        up |= up << step & up_mask
        down |= down >> step & down_mask
        up_mask &= up_mask << step
        down_mask &= down_mask >> step
        step *= 2
    return up | down


def count_stable_discs(discs: Bits, empty: Bits) -> int:
    """Return a lower bound on the number of `discs` that are stable, which means that they can never be flipped.

    A disc is counted if, along each of its four lines, either the line has no `empty` square or the disc is adjacent to
    the board edge or to a stable disc.
    """
    rows = ~get_unfilled_lines_mask(empty, 1, NOT_A, NOT_H) | ~(NOT_A & NOT_H)
    columns = ~get_unfilled_lines_mask(empty, 8, ALL, ALL) | ~(ALL << 8 & ALL >> 8)
    rising = ~get_unfilled_lines_mask(empty, 9, NOT_A, NOT_H) | EDGE
    falling = ~get_unfilled_lines_mask(empty, 7, NOT_H, NOT_A) | EDGE
    stable = EMPTY
    while True:
        expanded = discs & (rows | stable << 1 | stable >> 1) & (columns | stable << 8 | stable >> 8)
        expanded &= (rising | stable << 9 | stable >> 9) & (falling | stable << 7 | stable >> 7)
        if expanded == stable:
            return popcount(stable)
        stable = expanded


def get_stability_bound(own: Bits, enemy: Bits, alpha: int) -> int:
    """Return an upper bound on the final disc difference for `own`, from the stable discs of `enemy`.

    If the bound is unlikely to be at most `alpha`, return `NO_BOUND` without computing it.
    """
    if alpha < 64 - 2 * popcount(enemy) + STABILITY_MARGIN:
        return NO_BOUND
    return 64 - 2 * count_stable_discs(enemy, ~(own | enemy) & ALL)


def count_last_move_flips(own: Bits, square: int) -> int:
    """Return the number of discs flipped when the side with the bitboard `own` plays on `square`.

    `square` must be the only empty square.
    """
    column = square & 7
    horizontal = LAST_FLIPS[column * 256 + (own >> (square & 56) & 255)]
    # Each multiplication gathers a line's bits in the top byte.
    vertical = LAST_FLIPS[(square >> 3) * 256 + (((own >> column & COLUMN_A) * COLUMN_TO_ROW & ALL) >> 56)]
    rising = LAST_FLIPS[column * 256 + (((own & RISING[square]) * COLUMN_A & ALL) >> 56)]
    falling = LAST_FLIPS[column * 256 + (((own & FALLING[square]) * COLUMN_A & ALL) >> 56)]
    return horizontal + vertical + rising + falling


def solve_last_square(own: Bits, enemy: Bits, square: int, alpha: int) -> int:
    difference = 2 * popcount(own) - 63
    flips = count_last_move_flips(own, square)
    if flips:
        return difference + 2 * flips + 1
    unplayed_score = difference + 1 if difference > 0 else difference - 1
    if unplayed_score <= alpha:
        return unplayed_score  # An enemy move could only lower the score.
    flips = count_last_move_flips(enemy, square)
    return difference - 2 * flips - 1 if flips else unplayed_score


def solve_last_two_squares(own: Bits, enemy: Bits, first: int, second: int, alpha: int, passed: bool) -> int:
    best_score = NO_SCORE
    flips = get_flips(first, own, enemy)
    if flips:
        best_score = -solve_last_square(enemy ^ flips, own | flips | ONE << first, second, -alpha - 1)
        if best_score > alpha:
            return best_score
    other_flips = get_flips(second, own, enemy)
    if other_flips:
        return max(
            best_score, -solve_last_square(enemy ^ other_flips, own | other_flips | ONE << second, first, -alpha - 1)
        )
    if flips:
        return best_score
    return (
        get_final_score(own, enemy) if passed else -solve_last_two_squares(enemy, own, first, second, -alpha - 1, True)
    )


def solve_last_three_squares(own: Bits, enemy: Bits, odd: Bits, alpha: int, passed: bool) -> int:
    """Solve a position with exactly three empty squares, and return a bound on the final disc difference for `own`.

    The result is a lower bound if it exceeds `alpha`, and otherwise an upper bound. `passed` is whether the previous
    move was a pass. Squares in `odd`, the bitboard of the quadrants with an odd number of empty squares, are tried
    first. The flips of all three moves are computed up front, so that the CPU can overlap the work.
    """
    empty = ~(own | enemy) & ALL
    first = get_lsb_index(empty & odd)
    empty ^= ONE << first
    second = get_lsb_index(empty)
    third = get_lsb_index(empty & empty - 1)
    flips = get_flips(first, own, enemy)
    second_flips = get_flips(second, own, enemy)
    third_flips = get_flips(third, own, enemy)
    best_score = NO_SCORE
    if flips:
        best_score = -solve_last_two_squares(
            enemy ^ flips, own | flips | ONE << first, second, third, -alpha - 1, False
        )
    if second_flips and best_score <= alpha:
        new_own = own | second_flips | ONE << second
        best_score = max(
            best_score, -solve_last_two_squares(enemy ^ second_flips, new_own, first, third, -alpha - 1, False)
        )
    if third_flips and best_score <= alpha:
        new_own = own | third_flips | ONE << third
        best_score = max(
            best_score, -solve_last_two_squares(enemy ^ third_flips, new_own, first, second, -alpha - 1, False)
        )
    if best_score > NO_SCORE:
        return best_score
    return get_final_score(own, enemy) if passed else -solve_last_three_squares(enemy, own, odd, -alpha - 1, True)


def select_preferred_squares(squares: Bits, preferred: Bits) -> Bits:
    """Return the intersection of the bitboards `squares` and `preferred`, or `squares` if the intersection is empty."""
    return squares & preferred if squares & preferred else squares


def solve_last_few_squares(own: Bits, enemy: Bits, odd: Bits, empty_count: int, alpha: int, passed: bool) -> int:
    """Solve a position with `empty_count` >= 4 empty squares, and return a bound on the final disc difference for
    `own`.

    The result is a lower bound if it exceeds `alpha`, and otherwise an upper bound. `passed` is whether the previous
    move was a pass. Move ordering prefers squares with no empty neighbour, then those in `odd` (the quadrants with an
    odd number of empty squares), then corners, and then squares that are not adjacent to an empty corner.
    """
    bound = get_stability_bound(own, enemy, alpha)
    if bound <= alpha:
        return bound
    remaining = get_legal_mask(own, enemy)
    if not remaining:
        return (
            get_final_score(own, enemy)
            if passed
            else -solve_last_few_squares(enemy, own, odd, empty_count, -alpha - 1, True)
        )
    best_score = NO_SCORE
    holes = get_isolated_squares(~(own | enemy) & ALL)
    safe = CORNERS | ~dilate_mask(CORNERS & ~(own | enemy))
    while remaining and best_score <= alpha:
        candidates = select_preferred_squares(select_preferred_squares(remaining, holes), odd)
        square = get_lsb_index(select_preferred_squares(select_preferred_squares(candidates, safe), CORNERS))
        remaining ^= ONE << square
        flips = get_flips(square, own, enemy)
        new_own = own | flips | ONE << square
        if empty_count == 4:
            best_score = max(
                best_score, -solve_last_three_squares(enemy ^ flips, new_own, odd ^ QUADRANT[square], -alpha - 1, False)
            )
        else:
            best_score = max(
                best_score,
                -solve_last_few_squares(
                    enemy ^ flips, new_own, odd ^ QUADRANT[square], empty_count - 1, -alpha - 1, False
                ),
            )
    return best_score


def solve_leaf(own: Bits, enemy: Bits, alpha: int) -> int:
    """Solve a position that has few or no empty squares, with a null window at `alpha`.

    `own` and `enemy` are the bitboards of the side to move and the opponent. Return a bound on the final disc
    difference for `own`. The result is a lower bound if it exceeds `alpha`, and otherwise an upper bound.
    """
    empty = ~(own | enemy) & ALL
    empty_count = popcount(empty)
    if empty_count > 3:
        return solve_last_few_squares(own, enemy, get_odd_quadrants(empty), empty_count, alpha, False)
    if empty_count == 3:
        return solve_last_three_squares(own, enemy, get_odd_quadrants(empty), alpha, False)
    if empty_count == 2:
        return solve_last_two_squares(own, enemy, get_lsb_index(empty), get_lsb_index(empty & empty - 1), alpha, False)
    return solve_last_square(own, enemy, get_lsb_index(empty), alpha) if empty_count else 2 * popcount(own) - 64
