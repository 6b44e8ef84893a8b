"""Criteria for puzzles whose solutions are proven: connections, defences and Reversi endgames."""

from collections.abc import Iterator

from loa_tui.analysis.explanations import loa_features, reversi_features
from loa_tui.engine import analyzer
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning.puzzles import goals
from loa_tui.rules import History, Move, Position

# Minimum sizes for a position to offer a real choice.
MIN_PIECE_COUNT = 6
MIN_LEGAL_MOVE_COUNT = 3
# A defence is rejected if the position after it scores no better than this.
LOST_SCORE = -700
EVALUATION_NODE_LIMIT = 20_000


def find_unique_connecting_move(position: Position, move_count: int) -> Move | None:
    """Return the only move in the Lines of Action `position` that forces a win in `move_count` moves.

    Return None if there is not exactly one such move, if a faster win exists, or if the side to move has fewer than
    `MIN_PIECE_COUNT` pieces.
    """
    if (
        position.get_pieces(position.turn).bit_count() < MIN_PIECE_COUNT
        or analyzer.find_win_distance(position, move_count, SearchLimits()) != move_count
    ):
        return None
    winning_moves = analyzer.list_winning_moves(position, move_count, SearchLimits())
    return winning_moves[0] if len(winning_moves) == 1 else None


def iter_moves_avoiding_forced_loss(position: Position, move_count: int) -> Iterator[Move]:
    """Yield each move in `position` after which the opponent cannot force a win within `move_count` moves.

    Moves that lose immediately are excluded.
    """
    for move in position.legal_moves():
        position_after = position.play_unchecked(move)
        outcome = position_after.get_outcome()
        if (
            outcome.winner is not position_after.turn
            if outcome
            else not analyzer.find_win_distance(position_after, move_count, SearchLimits())
        ):
            yield move


def find_unique_defending_move(position: Position, move_count: int) -> Move | None:
    """Return the only move in `position` that stops the opponent's threat to win in `move_count` moves.

    Return None if there is no such threat, if the number of defending moves is not 1, or if the defending move ends the
    game or still leaves a lost position.
    """
    if (
        position.get_outcome()
        or analyzer.find_win_distance(
            loa_features.replace_side_to_move(position, position.turn.opponent), move_count, SearchLimits()
        )
        != move_count
    ):
        return None
    if (
        len(defences := list(iter_moves_avoiding_forced_loss(position, move_count))) != 1
        or (position_after := position.play_unchecked(defences[0])).get_outcome()
    ):
        return None
    reply_analysis = Engine(position, 1024).search_position(
        History.from_moves(position_after), SearchLimits(EVALUATION_NODE_LIMIT)
    )
    return (
        defences[0]
        if -reply_analysis.score > LOST_SCORE
        and not analyzer.find_win_distance(position_after, move_count + 1, SearchLimits())
        else None
    )


def find_unique_winning_move(position: Position, empty_count: int) -> Move | None:
    """Return the only winning move in `position`, or None if there is not exactly one winning move.

    Also return None unless `position` has `empty_count` empty squares and at least `MIN_LEGAL_MOVE_COUNT` legal moves.
    A Force Rollover position must also have at least one unplayed magic disc.
    """
    if (
        reversi_features.compute_empty_square_mask(position).bit_count() != empty_count
        or len(position.legal_moves()) < MIN_LEGAL_MOVE_COUNT
    ):
        return None
    if position.count_magic_discs(position.turn) == position.count_magic_discs(position.turn.opponent) == 0:
        return None
    lines = Engine(position, 1024).solve_moves(History.from_moves(position), SearchLimits())
    assert lines, f"the solver returned no line for position={position} despite unlimited SearchLimits"
    best, second, *_ = lines
    return best.move if best.score > 0 >= second.score else None


def find_unique_parity_move(position: Position, empty_count: int) -> Move | None:
    """Return the result of `find_unique_winning_move`, if it is in an odd region while an even one is playable too."""
    move = find_unique_winning_move(position, empty_count)
    return move if move and goals.is_odd_region_move(position, move) else None
