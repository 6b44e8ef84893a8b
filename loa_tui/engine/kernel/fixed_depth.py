"""Search and evaluation functions of the Easy and Medium levels.

FROZEN: any change to a score would change the engine's replies in Daily games.
"""

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables
from loa_tui.engine.kernel.board import Board, Evaluation
from loa_tui.engine.kernel.limits import SearchLimits

if not cython.compiled:
    from loa_tui.engine.kernel.bits import CORNERS, EDGE, NOT_A, NOT_H, ONE, Bits, dilate_mask, popcount
    from loa_tui.engine.kernel.constants import MAX_MOVES, MAX_PLY, NO_MOVE, ONGOING
    from loa_tui.engine.kernel.flips import get_legal_mask

# A terminal score exceeds any evaluation, and the penalty per ply exceeds any noise.
TERMINAL_SCORE = 1_000_000
PLY_PENALTY = 20_000
# The squares whose column has bit 0, 1 or 2 set, and then the same for the row.
BIT_PLANES = [
    0xAAAAAAAAAAAAAAAA,
    0xCCCCCCCCCCCCCCCC,
    0xF0F0F0F0F0F0F0F0,
    0xFF00FF00FF00FF00,
    0xFFFF0000FFFF0000,
    0xFFFFFFFF00000000,
]
CENTRE = 0x00003C3C3C3C0000


def score_concentration(pieces: Bits) -> int:
    """Return a score for the bitboard `pieces` that is higher if they are compact, adjacent and far from the edge."""
    piece_count = popcount(pieces)
    columns = (
        popcount(pieces & BIT_PLANES[0]) + 2 * popcount(pieces & BIT_PLANES[1]) + 4 * popcount(pieces & BIT_PLANES[2])
    )
    rows = (
        popcount(pieces & BIT_PLANES[3]) + 2 * popcount(pieces & BIT_PLANES[4]) + 4 * popcount(pieces & BIT_PLANES[5])
    )
    region = ONE << (2 * rows + piece_count) // (2 * piece_count) * 8 + (2 * columns + piece_count) // (2 * piece_count)
    # Subtract the minimum total distance from the centroid that `piece_count` pieces can have.
    distance = -max(piece_count - 1, 2 * piece_count - 10)
    while pieces & ~region:
        distance += popcount(pieces & ~region)
        region = dilate_mask(region)
    shifted = (pieces << 1 & NOT_A) | (pieces << 7 & NOT_H) | pieces << 8 | (pieces << 9 & NOT_A)
    placement = 3 * popcount(pieces & CENTRE) + 4 * popcount(pieces & ~EDGE) + 2 * popcount(pieces & shifted)
    return 60 * placement // piece_count - 12 * distance + 28 * piece_count


def score_discs(own: Bits, enemy: Bits) -> int:
    """Return a heuristic Reversi score for the bitboard `own` against the bitboard `enemy`.

    Corners, edges and mobility increase the score. Discs adjacent to an empty corner decrease the score.
    """
    empty = ~(own | enemy)
    corner_adjacent = own & dilate_mask(CORNERS & empty)
    discs = popcount(own) * (10 if popcount(own | enemy) > 52 else 0)
    placement = (
        250 * popcount(own & CORNERS)
        + 10 * popcount(own & EDGE)
        - 40 * popcount(corner_adjacent)
        - 50 * popcount(corner_adjacent & ~EDGE)
    )
    return discs + placement + 15 * popcount(get_legal_mask(own, enemy))


class SimpleLoaEvaluation(Evaluation):
    def evaluate_position(self, own: Bits, enemy: Bits, reserves: int, ply: int) -> int:
        return score_concentration(own) - score_concentration(enemy)


class SimpleReversiEvaluation(Evaluation):
    def evaluate_position(self, own: Bits, enemy: Bits, reserves: int, ply: int) -> int:
        # An unplayed magic disc has a bonus, which decreases over the last 12 empty squares.
        magic = 15 * min(64 - popcount(own | enemy), 12) * ((reserves & 3) - (reserves >> 2))
        return score_discs(own, enemy) - score_discs(enemy, own) + magic


class Minimax:
    """Fixed-depth alpha-beta search. Move ordering affects its speed but not its scores."""

    def __init__(self, board: Board, evaluation: Evaluation, search_limits: SearchLimits) -> None:
        self.board = board
        self.evaluation = evaluation
        self.search_limits = search_limits
        self.killers = lookup_tables.build_filled_list(MAX_PLY, NO_MOVE)

    def search_move(self, move: int, depth: int, alpha: int) -> int:
        """Search the root move `move` to `depth`, and return its score.

        The score is exact if it exceeds `alpha`. Otherwise the returned value is at most `alpha`.
        """
        with cython.nogil:
            self.board.do_move(move)
            value = -self._search_node(depth - 1, -2 * TERMINAL_SCORE, -alpha)
            self.board.ply = 0
        return value

    def _search_node(self, depth: int, alpha: int, beta: int) -> int:
        ply = self.board.ply
        result = self.board.get_result()
        if result != ONGOING:
            magnitude = TERMINAL_SCORE - ply * PLY_PENALTY + min(abs(result), 6400)
            return magnitude if result > 0 else -magnitude if result < 0 else 0
        if not depth or self.search_limits.increment_node_count():
            return self.evaluation.evaluate_position(
                self.board.own[ply], self.board.enemy[ply], self.board.reserves[ply], ply
            )
        first = ply * MAX_MOVES
        for index in range(first, first + self.board.generate_moves_starting_with(self.killers[ply])):
            self.board.do_move(self.board.moves[index])
            value = -self._search_node(depth - 1, -beta, -alpha)
            self.board.ply = ply
            if value > alpha:
                alpha = value
                self.killers[ply] = self.board.moves[index]
                if alpha >= beta:
                    break
        return alpha
