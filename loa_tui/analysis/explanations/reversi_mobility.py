"""Reversi mistake detectors for flip counts, frontier discs (those adjacent to an empty square) and mobility."""

from loa_tui.analysis.explanations.context import Explanation, MistakeTheme, MoveContext
from loa_tui.analysis.explanations.loa_features import MIN_CENTRE_EDGE_DISTANCE, compute_edge_distance
from loa_tui.analysis.explanations.reversi_features import (
    EDGE,
    count_edge_flips,
    count_empty_squares_next_to_flips,
    count_flip_directions,
    count_frontier_discs,
    count_moves_not_adjacent_to_empty_corner,
    count_playable_squares,
    find_newly_playable_squares,
    get_playable_squares,
)
from loa_tui.rules import Move, Position
from loa_tui.rules.opening_names import find_position_opening_name
from loa_tui.text import pluralize

# Minimum differences between the played and best moves that are reported.
_FLIP_MARGIN = 2
_OPENED_SQUARE_MARGIN = 2
_FRONTIER_MARGIN = 3
_EXPOSURE_MARGIN = 2
_MAX_QUIET_FLIP_COUNT = 3
# Empty square counts that delimit the game phases. The centre detector applies in the opening, the excess flip detector
# until the end of the middlegame, and the frontier detectors until the endgame.
_OPENING_MIN_EMPTY_COUNT = 36
_MIDDLEGAME_MIN_EMPTY_COUNT = 20
_ENDGAME_MAX_EMPTY_COUNT = 12


def _count_flips(position: Position, move: Move) -> int:
    return position.compute_captured_mask(move).bit_count()


def _is_before_endgame(context: MoveContext) -> bool:
    return context.position.count_empty_squares() > _ENDGAME_MAX_EMPTY_COUNT


def detect_excess_flips(context: MoveContext, margin: int = _FLIP_MARGIN) -> Explanation | None:
    """Detect that `context.move` flips at least `margin` more discs than `context.best_move`.

    The played move must also leave more of the mover's discs adjacent to empty squares than the best move does.
    """
    played_count, best_count = (
        _count_flips(context.position, context.move),
        _count_flips(context.position, context.best_move),
    )
    if context.position.count_empty_squares() < _MIDDLEGAME_MIN_EMPTY_COUNT or played_count < best_count + margin:
        return None
    if best_count > _MAX_QUIET_FLIP_COUNT or context.move.magic or count_edge_flips(context.position, context.move):
        return None
    if count_frontier_discs(context.position_after, context.mover) <= count_frontier_discs(
        context.position_after_best_move, context.mover
    ):
        return None
    effect = (
        f"flips {played_count} discs, and before the endgame that "
        f"mostly gives {context.opponent_name} more to flip back"
    )
    return context.explain_move_effect(effect, f"is quieter, and flips only {best_count}", MistakeTheme.QUIET_MOVES)


def detect_at_least_one_excess_flip(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` flips at least one disc more than `context.best_move`.

    This is `detect_excess_flips` with `margin=1`. It is a separate function so that it can run at a lower priority.
    """
    return detect_excess_flips(context, margin=1)


def detect_multidirectional_flip(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` flips discs in several directions, while the best move flips fewer discs in one
    direction.
    """
    position, direction_count = context.position, count_flip_directions(context.position, context.move)
    if (
        not _is_before_endgame(context)
        or context.move.magic
        or not direction_count > count_flip_directions(position, context.best_move) == 1
    ):
        return None
    if (
        _count_flips(position, context.move) <= _count_flips(position, context.best_move)
        or EDGE >> context.move.to_square & 1
    ):
        return None
    effect = f"flips discs in {direction_count} directions, which gives {context.opponent_name} more targets"
    return context.explain_move_effect(
        effect, "flips in only one, and before the endgame fewer flips are safer", MistakeTheme.QUIET_MOVES
    )


def detect_flips_next_to_empty_squares(context: MoveContext) -> Explanation | None:
    """Detect that the discs flipped by `context.move` touch more empty squares than those flipped by the best move.

    The difference must be at least `_EXPOSURE_MARGIN` squares.
    """
    played_count, best_count = (
        count_empty_squares_next_to_flips(context.position, move) for move in (context.move, context.best_move)
    )
    if (
        not _is_before_endgame(context)
        or played_count < best_count + _EXPOSURE_MARGIN
        or count_edge_flips(context.position, context.move)
    ):
        return None
    effect = (
        f"flips discs that touch {played_count} empty squares, from which {context.opponent_name} may flip them back"
    )
    remedy = f"flips ones that touch {f'only {best_count}' if best_count else 'none'}, and so are harder to get at"
    return context.explain_move_effect(effect, remedy, MistakeTheme.QUIET_MOVES)


def detect_opponent_newly_playable_squares(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` makes more squares newly playable for the opponent than the best move does.

    The difference must be at least `_OPENED_SQUARE_MARGIN` squares.
    """
    played_count, best_count = (
        len(find_newly_playable_squares(context.position, move)) for move in (context.move, context.best_move)
    )
    if played_count < best_count + _OPENED_SQUARE_MARGIN or not _is_before_endgame(context):
        return None
    effect = f"opens {played_count} new squares for {context.opponent_name} to play on"
    remedy = (
        f"opens {f'only {best_count}' if best_count else 'none'}, "
        f"so {context.opponent_name} runs out of good moves sooner"
    )
    return context.explain_move_effect(effect, remedy, MistakeTheme.QUIET_MOVES)


def detect_larger_frontier(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` leaves the mover more discs adjacent to empty squares than the best move does.

    The difference must be at least `_FRONTIER_MARGIN` discs.
    """
    if not _is_before_endgame(context) or count_edge_flips(context.position, context.move):
        return None
    count_before, count_after, count_after_best = (
        count_frontier_discs(position, context.mover)
        for position in (context.position, context.position_after, context.position_after_best_move)
    )
    if count_after < max(count_after_best + _FRONTIER_MARGIN, count_before + 1):
        return None
    effect = (
        f"leaves more of {context.mover_name}'s discs beside empty squares, "
        f"where {context.opponent_name} can get at them"
    )
    return context.explain_move_effect(
        effect, f"is quieter, and exposes {count_after - count_after_best} fewer", MistakeTheme.QUIET_MOVES
    )


def detect_early_move_outside_centre(context: MoveContext) -> Explanation | None:
    """Detect that, in the opening, `context.move` is outside the 16 central squares and `context.best_move` is inside
    them.
    """
    if context.position.count_empty_squares() < _OPENING_MIN_EMPTY_COUNT:
        return None
    if (
        not compute_edge_distance(context.best_move.to_square)
        >= MIN_CENTRE_EDGE_DISTANCE
        > compute_edge_distance(context.move.to_square)
    ):
        return None
    if compute_edge_distance(context.move.to_square):
        effect = "heads for the outside too early, where a disc stays exposed"
    else:
        effect = "goes to the edge too soon: edges pay off later, but now the disc is a target"
    return context.explain_move_effect(
        effect, "stays in the middle, where it will soon be sheltered by others", MistakeTheme.QUIET_MOVES
    )


def detect_parallel_opening(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` plays the Parallel Opening, and `context.reply` flips back the disc that
    `context.move` flipped.
    """
    if (
        find_position_opening_name(context.position_after) != "Parallel Opening"
        or not context.reply
        or context.reply.magic
        or context.best_move.magic
    ):
        return None
    flip_mask = context.position.compute_captured_mask(context.move)
    if context.position_after.compute_captured_mask(context.reply) != flip_mask:
        return None
    mover, opponent = context.mover_name, context.opponent_name
    effect = (
        f"lines {mover}'s discs up beside {opponent}'s, "
        f"so {opponent} can cut through the middle with {context.reply_text}"
    )
    return context.explain_opponent_refutation(
        effect, f"goes across {opponent}'s line instead", MistakeTheme.QUIET_MOVES
    )


# Thresholds for low mobility, and for the differences in mobility that are reported.
_LOW_MOBILITY = 3
_MAX_REPORTED_MOBILITY = 6
_MOBILITY_MARGIN = 2
_MOBILITY_RATIO = 1.3


def detect_missed_forced_pass(context: MoveContext) -> Explanation | None:
    """Detect that `context.best_move` would force the opponent to pass, whereas `context.move` leaves the opponent a
    legal move.
    """
    if (
        count_playable_squares(context.position_after_best_move)
        or not count_playable_squares(context.position_after)
        or context.position_after_best_move.get_outcome()
    ):
        return None
    return context.explain_missed_opportunity(
        "a free turn",
        f"makes {context.opponent_name} pass, so {context.mover_name} moves twice",
        MistakeTheme.MOBILITY,
    )


def detect_low_mobility(context: MoveContext) -> Explanation | None:
    """Detect that `context.reply` leaves the mover at most `_LOW_MOBILITY` legal moves.

    Every reply to `context.best_move` must leave at least `_MOBILITY_MARGIN` more legal moves than `context.reply`
    does.
    """
    if (
        not context.reply
        or (mobility := count_playable_squares(context.position_after.play_unchecked(context.reply))) > _LOW_MOBILITY
    ):
        return None
    min_mobility = min(
        (
            count_playable_squares(context.position_after_best_move.play_unchecked(reply))
            for reply in context.replies_to_best_move
        ),
        default=0,
    )
    if min_mobility < mobility + _MOBILITY_MARGIN:
        return None
    mobility_text = f"only {pluralize(mobility, 'move')} to choose from" if mobility else "no move at all"
    effect = (
        f"lets {context.opponent_name} play {context.reply_text}, which leaves {context.mover_name} {mobility_text}"
    )
    return context.explain_opponent_refutation(
        effect,
        context.describe_reply_prevention(f"leaves {context.mover_name} at least {min_mobility} moves"),
        MistakeTheme.MOBILITY,
    )


def detect_reply_on_best_move_square(context: MoveContext) -> Explanation | None:
    """Detect that `context.reply` takes the square that the best move would have taken."""
    if not context.reply or context.reply.to_square != context.best_move.to_square:
        return None
    if context.move.to_square in get_playable_squares(context.position_after_best_move):
        effect = f"lets {context.opponent_name} have {context.reply_text}, a square that both sides want"
        return context.explain_opponent_refutation(effect, "gets there first", MistakeTheme.MOBILITY)
    effect = f"could have waited, since {context.opponent_name} cannot play there"
    return context.explain_move_effect(
        effect, f"was urgent: it takes the square that {context.opponent_name} wants next", MistakeTheme.MOBILITY
    )


def detect_reduced_mobility(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` leaves the mover fewer legal moves on their next turn than `context.best_move` does.

    Each count is taken after the opponent's best reply, which for the played move is `context.reply`.
    """
    if not context.reply or len(context.analysis.line) < 2:
        return None
    mobility, count_after_best = (
        count_playable_squares(context.position_after.play_unchecked(context.reply)),
        count_playable_squares(context.position_after_best_reply),
    )
    if not 0 < mobility <= _MAX_REPORTED_MOBILITY or count_after_best < mobility + _MOBILITY_MARGIN:
        return None
    effect = f"leaves {context.mover_name} only {pluralize(mobility, 'move')} after {context.reply_text}"
    effect += ", and with few to choose from a bad one is soon forced"
    return context.explain_opponent_refutation(effect, f"leaves {count_after_best}", MistakeTheme.MOBILITY)


def detect_opponent_mobility_gain(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` gives the opponent at least `_MOBILITY_MARGIN` more legal moves than the best move."""
    count_after, count_after_best = (
        count_playable_squares(context.position_after),
        count_playable_squares(context.position_after_best_move),
    )
    if not 0 < count_after_best <= _MAX_REPORTED_MOBILITY or count_after < max(
        count_after_best + _MOBILITY_MARGIN, count_after_best * _MOBILITY_RATIO
    ):
        return None
    effect = f"gives {context.opponent_name} {count_after} moves to choose from"
    return context.explain_move_effect(
        effect,
        f"leaves only {count_after_best}, so {context.opponent_name} runs out of good ones sooner",
        MistakeTheme.MOBILITY,
    )


def detect_extra_safe_opponent_moves(context: MoveContext) -> Explanation | None:
    """Detect that the opponent has more safe moves after `context.move` than after `context.best_move`.

    A safe move is one on a square that is not adjacent to an empty corner.
    """
    count_after, count_after_best = (
        count_moves_not_adjacent_to_empty_corner(context.position_after),
        count_moves_not_adjacent_to_empty_corner(context.position_after_best_move),
    )
    if (
        count_after_best > _LOW_MOBILITY
        or count_after < count_after_best + _MOBILITY_MARGIN
        or count_after_best == count_playable_squares(context.position_after_best_move)
    ):
        return None
    effect = f"leaves {context.opponent_name} {count_after} safe moves, away from the empty corners"
    remedy = (
        f"leaves {f'only {count_after_best}' if count_after_best else 'none'}, "
        f"and pushes {context.opponent_name} towards giving a corner away"
    )
    return context.explain_move_effect(effect, remedy, MistakeTheme.MOBILITY)
