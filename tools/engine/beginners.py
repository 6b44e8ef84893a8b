"""Two move selection heuristics that simulate beginners. They share no code with the engine."""

import random

from loa_tui.rules import History, Move, Position
from loa_tui.rules.bitboard import SQUARES_BY_NAME, iter_set_bits

CORNERS = {SQUARES_BY_NAME[name] for name in ("a1", "a8", "h1", "h8")}
CENTRE = [SQUARES_BY_NAME[name] for name in ("d4", "e4", "d5", "e5")]
# Probability that the positional model plays its second-best move.
SECOND_BEST_PROBABILITY = 0.25


def _is_winning_move(position: Position, move: Move) -> bool:
    outcome = position.play_unchecked(move).get_outcome()
    return outcome is not None and outcome.winner is position.turn


def _compute_chebyshev_distance(first: int, second: int) -> int:
    return max(abs(first % 8 - second % 8), abs(first // 8 - second // 8))


def _is_edge_square(square: int) -> bool:
    return square % 8 in (0, 7) or square // 8 in (0, 7)


def choose_greedy_move(history: History, rng: random.Random) -> Move:
    """Return a greedy move in the last position of `history`, using `rng` to break ties.

    A winning move has priority. Otherwise, a Lines of Action move scores higher if it moves toward the centre and
    leaves the mover with fewer connected groups. A Reversi move scores higher if it flips more discs.
    """
    position = history.position

    def compute_immediate_gain(move: Move) -> int:
        if position.HAS_MOVING_PIECES:
            origin_distance = min(_compute_chebyshev_distance(move.from_square, square) for square in CENTRE)
            centralization = origin_distance - min(
                _compute_chebyshev_distance(move.to_square, square) for square in CENTRE
            )
            return centralization - len(position.play_unchecked(move).list_groups(position.turn))
        return position.compute_captured_mask(move).bit_count()

    return max(
        history.legal_moves(),
        key=lambda move: (_is_winning_move(position, move), compute_immediate_gain(move), rng.random()),
    )


def choose_positional_move(history: History, rng: random.Random) -> Move:
    """Return a move in the last position of `history`, chosen by a positional heuristic without a search.

    A winning move has priority. Otherwise, a Lines of Action move scores higher if it brings the piece closer to the
    mover's other pieces. In Reversi, corners score highest, followed by edges. `rng` breaks ties, and selects the
    second-best move with the probability `SECOND_BEST_PROBABILITY` unless the best move wins.
    """
    position = history.position

    def score_move(move: Move) -> int:
        if position.HAS_MOVING_PIECES:
            other_squares = [
                square for square in iter_set_bits(position.get_pieces(position.turn)) if square != move.from_square
            ]
            return sum(
                _compute_chebyshev_distance(move.from_square, square)
                - _compute_chebyshev_distance(move.to_square, square)
                for square in other_squares
            )
        return 2 if move.to_square in CORNERS else int(_is_edge_square(move.to_square))

    moves = sorted(
        history.legal_moves(), key=lambda move: (_is_winning_move(position, move), score_move(move), rng.random())
    )
    plays_second_best = (
        len(moves) > 1 and not _is_winning_move(position, moves[-1]) and rng.random() < SECOND_BEST_PROBABILITY
    )
    return moves[-2] if plays_second_best else moves[-1]


BEGINNERS = {"grabber": choose_greedy_move, "planner": choose_positional_move}
