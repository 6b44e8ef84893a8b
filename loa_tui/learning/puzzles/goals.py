"""Goals of middlegame puzzles, each verified by the rules alone.

A `describe_` function returns a verb phrase for how a move achieves its goal, or "" if the move does not achieve it.
"""

from collections.abc import Callable
from typing import NamedTuple

from loa_tui.analysis.explanations import loa_features, reversi_features
from loa_tui.analysis.explanations.context import list_immediate_wins
from loa_tui.learning.puzzles.collection import PuzzleKind
from loa_tui.rules import Move, Position
from loa_tui.rules.bitboard import RAYS, SQUARE_NAMES, iter_set_bits
from loa_tui.text import pluralize

_CENTRE_EDGE_DISTANCE = 3


def _list_threats(position: Position) -> list[Move]:
    """Return the wins and the captures of non-edge pieces that the side to move in `position` can play."""
    captures = [
        move
        for move in position.legal_moves()
        if loa_features.is_capture(position, move) and loa_features.compute_edge_distance(move.to_square)
    ]
    return [*list_immediate_wins(position), *captures]


def _is_square_on_path(square: int, move: Move) -> bool:
    rays = RAYS[move.from_square][loa_features.get_board_line_key(move)]
    return any(square in ray[: ray.index(move.to_square)] for ray in rays if move.to_square in ray)


def describe_capture(position: Position, move: Move) -> str:
    if not loa_features.is_safe_non_edge_capture(position, move):
        return ""
    return f"takes a piece, and {position.turn.opponent.display_name} cannot take back"


def describe_rescue(position: Position, move: Move) -> str:
    attacked_squares = loa_features.find_attacked_non_edge_squares(position, position.turn)
    if len(attacked_squares) != 1 or loa_features.find_attacked_non_edge_squares(
        position.play_unchecked(move), position.turn
    ):
        return ""
    return f"saves the piece on {SQUARE_NAMES[min(attacked_squares)]}, and leaves no other in danger off the edge"


def describe_cut(position: Position, move: Move) -> str:
    if not loa_features.is_group_splitting_capture(position, move):
        return ""
    opponent = position.turn.opponent
    old_count, new_count = (
        loa_features.count_groups(counted, opponent) for counted in (position, position.play_unchecked(move))
    )
    return f"takes the link, so {opponent.display_name} has {new_count} groups instead of {old_count}"


def describe_block(position: Position, move: Move) -> str:
    if loa_features.is_capture(position, move):
        return ""
    opponent = position.turn.opponent
    trapped_squares = loa_features.find_trapped_edge_squares(position.play_unchecked(move), opponent)
    if trapped_squares and (
        trapped_squares := trapped_squares - loa_features.find_trapped_edge_squares(position, opponent)
    ):
        return f"leaves {opponent.display_name}'s piece on {SQUARE_NAMES[min(trapped_squares)]} no move off the edge"
    attacker = loa_features.replace_side_to_move(position, opponent)
    for threat in _list_threats(attacker):
        if threat.to_square != move.from_square and _is_square_on_path(move.to_square, threat):
            return f"stands in the way of {attacker.format_move(threat)}"
    return ""


def describe_count_change(position: Position, move: Move) -> str:
    position_after = position.play_unchecked(move)
    if loa_features.is_capture(position, move) or position_after.get_outcome():
        return ""

    def format_count_change(threat: Move) -> str:
        old_count, new_count = (
            loa_features.count_line_pieces(counted, threat) for counted in (position, position_after)
        )
        if old_count == new_count or move.from_square == threat.to_square or move.to_square == threat.from_square:
            return ""
        return f"changes the count on {loa_features.format_board_line_name(threat)} from {old_count} to {new_count}"

    attacker = loa_features.replace_side_to_move(position, position.turn.opponent)
    for threat in _list_threats(attacker):
        if not _is_square_on_path(move.to_square, threat) and (change := format_count_change(threat)):
            return f"{change}, which stops {attacker.format_move(threat)}"
    attacker = loa_features.replace_side_to_move(position_after, position.turn)
    for threat in _list_threats(attacker):
        if change := format_count_change(threat):
            return f"{change}, which threatens {attacker.format_move(threat)}"
    return ""


def describe_centre_move(position: Position, move: Move) -> str:
    old_distance, new_distance = map(loa_features.compute_edge_distance, (move.from_square, move.to_square))
    if loa_features.is_capture(position, move) or not old_distance < new_distance == _CENTRE_EDGE_DISTANCE:
        return ""
    return f"takes {SQUARE_NAMES[move.to_square]}, one of the four centre squares"


def describe_straggler_move(position: Position, move: Move) -> str:
    groups = position.list_groups(position.turn)
    if loa_features.is_capture(position, move) or 1 << move.from_square not in groups:
        return ""
    if (group_count := loa_features.count_groups(position.play_unchecked(move), position.turn)) >= len(groups):
        return ""
    return f"brings a lone piece in, which leaves {pluralize(group_count, 'group')} to join"


def describe_corner_threat(position: Position, move: Move) -> str:
    if not reversi_features.find_corners_playable_after_any_reply(position, move):
        return ""
    return f"wins a corner next, whatever {position.turn.opponent.display_name} does"


def describe_waiting_move(position: Position, move: Move) -> str:
    if reversi_features.find_newly_playable_squares(position, move):
        return ""
    return f"opens nothing new, so {position.turn.opponent.display_name} must use up one of the old moves"


def describe_mobility_move(position: Position, move: Move) -> str:
    reply_counts = {
        option: reversi_features.count_playable_squares(position.play_unchecked(option))
        for option in position.legal_moves()
    }
    reply_count = reply_counts.pop(move)
    if reply_count >= min(reply_counts.values(), default=0):
        return ""
    return (
        f"leaves {position.turn.opponent.display_name} {pluralize(reply_count, 'move')}. "
        f"Any other move leaves at least {min(reply_counts.values())}"
    )


def describe_edge_move(position: Position, move: Move) -> str:
    if loa_features.compute_edge_distance(move.to_square) or move.to_square in reversi_features.CORNERS:
        return ""
    if flip_count := reversi_features.count_edge_flips(position, move):
        return f"flips {pluralize(flip_count, 'disc')} along the edge"
    step = 1 if move.to_square // 8 in (0, 7) else 8
    neighbours = (move.to_square - step, move.to_square + step)
    if all(position.get_side_at(square) is position.turn.opponent for square in neighbours):
        return f"is a wedge between {' and '.join(SQUARE_NAMES[square] for square in neighbours)}"
    return ""


def is_odd_region_move(position: Position, move: Move) -> bool:
    """Return whether `move` is in a region with an odd number of empty squares, while an even one is playable too."""
    odd_squares = {
        square
        for square in iter_set_bits(reversi_features.compute_empty_square_mask(position))
        if reversi_features.compute_empty_region_mask(position, square).bit_count() % 2
    }
    return move.to_square in odd_squares and bool(reversi_features.get_playable_squares(position) - odd_squares)


def describe_forced_capture(position: Position, move: Move) -> str:
    if loa_features.is_capture(position, move) or not loa_features.can_force_material_gain_after_move(position, move):
        return ""
    return f"wins a piece next, whatever {position.turn.opponent.display_name} does"


class Goal(NamedTuple):
    """What a puzzle asks for. `task` is a format string with the fields `side`, `opponent` and `attacked_square`."""

    task: str
    describe_move: Callable[[Position, Move], str]

    def format_task(self, position: Position) -> str:
        """Return the sentences that ask the side to move in `position` for this goal."""
        attacked_squares = loa_features.find_attacked_non_edge_squares(position, position.turn)
        return self.task.format(
            side=position.turn.display_name,
            opponent=position.turn.opponent.display_name,
            attacked_square=SQUARE_NAMES[min(attacked_squares, default=0)],
        )


GOALS = {
    (PuzzleKind.WIN_A_PIECE, 1): Goal("{side} to play and win a piece. Find the best capture.", describe_capture),
    (PuzzleKind.WIN_A_PIECE, 2): Goal(
        "{side} to play, and make sure of winning a piece with the next move.", describe_forced_capture
    ),
    (PuzzleKind.SAVE_A_PIECE, 1): Goal(
        "{opponent} threatens to take {attacked_square}. Find {side}'s best way to save it.", describe_rescue
    ),
    (PuzzleKind.CUTTING, 1): Goal("Find {side}'s best way to split a group of {opponent}'s.", describe_cut),
    (PuzzleKind.WALLS, 1): Goal("Find {side}'s best way to block a piece of {opponent}'s.", describe_block),
    (PuzzleKind.COUNTS, 1): Goal(
        "Find {side}'s best way to change a line's count, to stop a threat or to make one.", describe_count_change
    ),
    (PuzzleKind.CENTRE, 1): Goal("Find {side}'s best move to one of the four centre squares.", describe_centre_move),
    (PuzzleKind.STRAGGLERS, 1): Goal("Find {side}'s best way to bring a lone piece in.", describe_straggler_move),
    (PuzzleKind.WIN_A_CORNER, 2): Goal(
        "{side} to play, and make sure of winning a corner with the next move.", describe_corner_threat
    ),
    (PuzzleKind.WIN_A_TEMPO, 1): Goal(
        "{side} to play a waiting move: give {opponent} no new square to play on.", describe_waiting_move
    ),
    (PuzzleKind.MOBILITY, 1): Goal("{side} to play, and leave {opponent} the fewest moves.", describe_mobility_move),
    (PuzzleKind.EDGES, 1): Goal("Find {side}'s best move on an edge.", describe_edge_move),
}
"""The goal of a middlegame puzzle, by its `kind` and `move_count`."""
