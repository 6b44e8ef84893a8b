"""Lines of Action mistake detectors for trapped edge pieces, move distances, central squares and isolated pieces."""

from loa_tui.analysis.explanations.context import Explanation, MistakeTheme, MoveContext
from loa_tui.analysis.explanations.loa_features import (
    MIN_CENTRE_EDGE_DISTANCE,
    compute_edge_distance,
    compute_mean_distance_reduction,
    count_groups,
    count_line_pieces,
    find_attacked_squares,
    find_trapped_edge_squares,
    is_capture,
    replace_side_to_move,
)
from loa_tui.rules import Move
from loa_tui.rules.bitboard import SQUARE_NAMES

# Minimum changes in mean king distance that are reported.
_MIN_DISTANCE_CHANGE = 0.5
_MIN_STRAGGLER_DISTANCE_GAIN = 1.0
_MAX_REPORTED_GROUP_COUNT = 5


def detect_conceded_edge_trap(context: MoveContext) -> Explanation | None:
    """Detect that the opponent's reply `context.reply` leaves one of the mover's pieces with no move off the edge.

    Return None if some reply to `context.best_move` would also trap that piece.
    """
    if not context.reply:
        return None
    walled_squares = find_trapped_edge_squares(
        context.position_after.play_unchecked(context.reply), context.mover
    ) - find_trapped_edge_squares(context.position_after, context.mover)
    if not (walled_squares := walled_squares - {context.move.to_square}):
        return None
    for reply in context.replies_to_best_move:
        walled_squares -= find_trapped_edge_squares(
            context.position_after_best_move.play_unchecked(reply), context.mover
        )
    if not walled_squares:
        return None
    effect = (
        f"lets {context.opponent_name} play {context.reply_text}, "
        f"which leaves {SQUARE_NAMES[min(walled_squares)]} no move off the edge"
    )
    return context.explain_opponent_refutation(effect, "keeps that piece from being shut in", MistakeTheme.WALLS)


def detect_missed_edge_trap(context: MoveContext) -> Explanation | None:
    """Detect that `context.best_move` traps an opponent's piece on the edge, while the played move does not."""
    walled_squares = find_trapped_edge_squares(
        context.position_after_best_move, context.opponent
    ) - find_trapped_edge_squares(context.position, context.opponent)
    if not (walled_squares := walled_squares - find_trapped_edge_squares(context.position_after, context.opponent)):
        return None
    remedy = f"leaves {context.opponent_name}'s piece on {SQUARE_NAMES[min(walled_squares)]} no move off the edge"
    return context.explain_missed_opportunity("a block", remedy, MistakeTheme.WALLS)


def _describe_reply_benefit(context: MoveContext) -> str:
    """Return a verb phrase, such as "takes a piece", that says how `context.reply` benefits the opponent.

    Return "" unless the reply captures, merges groups, enters the centre or brings the opponent's pieces closer
    together.
    """
    reply, opponent = context.reply, context.opponent
    if not reply:
        return ""
    if is_capture(context.position_after, reply):
        return "takes a piece"
    if count_groups(context.position_after.play_unchecked(reply), opponent) < count_groups(
        context.position_after, opponent
    ):
        return f"links {opponent.display_name}'s pieces up"
    if compute_edge_distance(reply.to_square) >= MIN_CENTRE_EDGE_DISTANCE > compute_edge_distance(reply.from_square):
        return "brings a piece into the middle"
    if compute_mean_distance_reduction(context.position_after, reply) >= _MIN_DISTANCE_CHANGE:
        return f"brings {opponent.display_name}'s pieces closer together"
    return ""


def _is_reply_prevented_by_best_move(context: MoveContext) -> bool:
    """Return whether `context.best_move` makes `context.reply` illegal, by blocking its path or changing its distance.

    Return False if `context.best_move` captures the piece that `context.reply` moves, or changes which piece is on the
    destination of `context.reply`.
    """
    reply = context.reply
    if not reply or reply in context.replies_to_best_move or not context.replies_to_best_move:
        return False
    return context.best_move.to_square != reply.from_square and context.position_after_best_move.get_side_at(
        reply.to_square
    ) is context.position_after.get_side_at(reply.to_square)


def detect_newly_legal_reply(context: MoveContext) -> Explanation | None:
    """Detect that the played move `context.move` enables an opponent's reply that was previously illegal.

    Return None unless the reply `context.reply` benefits the opponent and would be illegal after `context.best_move`.
    """
    if not (context.reply and _is_reply_prevented_by_best_move(context) and (gain := _describe_reply_benefit(context))):
        return None
    if context.reply in replace_side_to_move(context.position, context.opponent).legal_moves():
        return None
    changes_count = count_line_pieces(context.position, context.reply) != count_line_pieces(
        context.position_after, context.reply
    )
    cause = (
        f"changes how far {SQUARE_NAMES[context.reply.from_square]} can move"
        if changes_count
        else "gets out of the way"
    )
    effect = f"{cause}, so {context.opponent_name} can play {context.reply_text}, which {gain}"
    return context.explain_opponent_refutation(effect, "does not allow that move", MistakeTheme.COUNTS)


def detect_preventable_reply(context: MoveContext) -> Explanation | None:
    """Detect that `context.reply` benefits the opponent, and would have been illegal after `context.best_move`."""
    if not (context.reply and _is_reply_prevented_by_best_move(context) and (gain := _describe_reply_benefit(context))):
        return None
    effect = f"lets {context.opponent_name} play {context.reply_text}, which {gain}"
    if count_line_pieces(context.position_after_best_move, context.reply) != count_line_pieces(
        context.position_after, context.reply
    ):
        return context.explain_opponent_refutation(
            effect, "stops that, by changing how far the piece must move", MistakeTheme.COUNTS
        )
    return context.explain_opponent_refutation(effect, "blocks its path", MistakeTheme.WALLS)


def detect_conceded_centre_square(context: MoveContext) -> Explanation | None:
    """Detect that the opponent's `context.reply` moves to the central square that `context.best_move` moves to."""
    reply, square = context.reply, context.best_move.to_square
    if (
        not reply
        or reply.to_square != square
        or is_capture(context.position_after, reply)
        or compute_edge_distance(square) < MIN_CENTRE_EDGE_DISTANCE
    ):
        return None
    if square in find_attacked_squares(context.position_after_best_move, context.mover):
        return None
    effect = f"lets {context.opponent_name} have a good square in the middle, with {context.reply_text}"
    return context.explain_opponent_refutation(effect, "gets there first", MistakeTheme.CENTRE)


def detect_own_group_split(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` splits the mover's pieces into more connected groups, while the best move does not."""
    count_before, count_after, count_after_best = (
        count_groups(position, context.mover)
        for position in (context.position, context.position_after, context.position_after_best_move)
    )
    if (
        count_after <= count_before
        or count_after_best > count_before
        or compute_mean_distance_reduction(context.position, context.move) > 0
    ):
        return None
    effect = f"breaks up a group, so {context.mover_name} now has {count_after} groups to join"
    return context.explain_move_effect(effect, f"leaves only {count_after_best}", MistakeTheme.STRAGGLERS)


def detect_missed_group_merge(context: MoveContext) -> Explanation | None:
    """Detect that `context.best_move` merges connected groups of the mover's pieces, leaving fewer groups than
    `context.move`.

    Return None if more than `_MAX_REPORTED_GROUP_COUNT` groups remain after `context.best_move`.
    """
    count_before, count_after, count_after_best = (
        count_groups(position, context.mover)
        for position in (context.position, context.position_after, context.position_after_best_move)
    )
    if count_after_best >= min(count_before, count_after) or count_after_best > _MAX_REPORTED_GROUP_COUNT:
        return None
    return context.explain_missed_opportunity(
        "a link",
        f"leaves {context.mover_name} only {count_after_best} groups to join, not {count_after}",
        MistakeTheme.STRAGGLERS,
    )


def detect_move_away_from_group(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` goes away from the mover's other pieces, while the best move approaches them."""
    if compute_mean_distance_reduction(context.position, context.move) > -_MIN_DISTANCE_CHANGE:
        return None
    if compute_mean_distance_reduction(context.position, context.best_move) <= 0:
        return None
    effect = "moves a piece further from the others, which makes joining harder"
    return context.explain_move_effect(effect, "brings one closer", MistakeTheme.STRAGGLERS)


def detect_unmoved_edge_piece(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` moves a non-edge piece, while the best move brings an isolated piece off the edge."""
    position, best_move = context.position, context.best_move
    if (
        compute_edge_distance(best_move.from_square)
        or not compute_edge_distance(best_move.to_square)
        or not compute_edge_distance(context.move.from_square)
    ):
        return None
    if (
        position.list_groups(context.mover)[0] >> best_move.from_square & 1
        or compute_mean_distance_reduction(position, best_move) < _MIN_STRAGGLER_DISTANCE_GAIN
    ):
        return None
    effect = (
        "moves a piece that was already in play, "
        f"while {SQUARE_NAMES[best_move.from_square]} is left behind on the edge"
    )
    return context.explain_move_effect(effect, "brings that piece in", MistakeTheme.STRAGGLERS)


def detect_move_out_of_centre(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` takes a piece out of the 16 central squares, while the best move does not."""

    def is_move_out_of_centre(move: Move) -> bool:
        return (
            compute_edge_distance(move.from_square) >= MIN_CENTRE_EDGE_DISTANCE > compute_edge_distance(move.to_square)
        )

    if (
        not is_move_out_of_centre(context.move)
        or is_move_out_of_centre(context.best_move)
        or not compute_edge_distance(context.best_move.to_square)
    ):
        return None
    effect = "moves a piece out of the middle, where pieces join most easily"
    remedy = (
        "stays there" if context.best_move.from_square == context.move.from_square else "moves another piece instead"
    )
    return context.explain_move_effect(effect, remedy, MistakeTheme.CENTRE)


def detect_missed_centre_move(context: MoveContext) -> Explanation | None:
    """Detect that `context.best_move` moves a piece inward to one of the 16 central squares.

    Return None if the played move `context.move` also ends on a central square.
    """
    move, best_move = context.move, context.best_move
    if compute_edge_distance(best_move.to_square) < MIN_CENTRE_EDGE_DISTANCE or compute_edge_distance(
        best_move.to_square
    ) <= compute_edge_distance(best_move.from_square):
        return None
    if compute_edge_distance(move.to_square) >= MIN_CENTRE_EDGE_DISTANCE:
        return None
    effect = f"leaves the piece {'near' if compute_edge_distance(move.to_square) else 'on'} the edge"
    return context.explain_move_effect(
        effect, "brings a piece into the middle, where pieces join most easily", MistakeTheme.CENTRE
    )


def detect_move_ending_on_edge(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` ends on an edge square, while `context.best_move` moves a piece off the edge."""
    if (
        compute_edge_distance(context.move.to_square)
        or compute_edge_distance(context.best_move.from_square)
        or not compute_edge_distance(context.best_move.to_square)
    ):
        return None
    effect = "leaves the piece on the edge, where it is easily shut in"
    return context.explain_move_effect(effect, "brings a piece off the edge", MistakeTheme.CENTRE)


def detect_missed_move_towards_group(context: MoveContext) -> Explanation | None:
    """Detect that the best move would have brought a piece closer to the player's other pieces than the played move
    did.

    The reductions in mean distance must differ by at least `_MIN_DISTANCE_CHANGE`. Return None if `context.move` and
    `context.best_move` move the same piece.
    """
    played_gain, best_gain = (
        compute_mean_distance_reduction(context.position, move) for move in (context.move, context.best_move)
    )
    if (
        best_gain < max(played_gain, 0) + _MIN_DISTANCE_CHANGE
        or context.move.from_square == context.best_move.from_square
    ):
        return None
    effect = (
        f"leaves the piece on {SQUARE_NAMES[context.best_move.from_square]} where it is, and joining needs every piece"
    )
    return context.explain_move_effect(effect, "brings it closer to the others", MistakeTheme.STRAGGLERS)
