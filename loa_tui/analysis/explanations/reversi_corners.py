"""Reversi mistake detectors for corners, edges and the magic discs of the Force Rollover variant."""

from loa_tui.analysis.explanations.context import Explanation, MistakeTheme, MoveContext
from loa_tui.analysis.explanations.reversi_features import (
    CORNERS,
    EDGE,
    compute_empty_corner_neighbour_mask,
    compute_magic_flip_mask,
    count_edge_flips,
    count_stable_discs_gained,
    dilate_mask,
    find_corners_playable_after_any_reply,
    find_newly_playable_squares,
    find_stable_edge_squares,
    format_corner_name,
    get_playable_squares,
    has_magic_discs_left,
    is_corner_flip_by_magic_disc,
)
from loa_tui.rules import PASS, Move, Position
from loa_tui.rules.bitboard import SQUARE_NAMES, iter_set_bits
from loa_tui.text import pluralize

# Minimum differences in discs that are reported.
_MAGIC_FLIP_MARGIN = 2
_STABLE_DISC_MARGIN = 2
_DELAY_CORNER_REMEDY = "saves that good move for when moves run short"


def detect_conceded_magic_disc_move(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` concedes a strong magic disc move to the opponent, while `context.best_move` does not.

    The opponent's reply, `context.reply`, must flip a corner, or flip at least `_MAGIC_FLIP_MARGIN` more extra discs
    than any reply to the best move. An extra disc is one that an ordinary disc on the same square would not flip.
    """
    if not (context.reply and context.reply.magic):
        return None
    effect = f"walks into {context.opponent_name}'s magic disc {context.reply_text}, which flips"
    is_corner_at_risk_after_best = any(
        is_corner_flip_by_magic_disc(context.position_after_best_move, reply) for reply in context.replies_to_best_move
    )
    if is_corner_flip_by_magic_disc(context.position_after, context.reply) and not is_corner_at_risk_after_best:
        return context.explain_opponent_refutation(
            f"{effect} a corner", "leaves no corner open to magic", MistakeTheme.FACING_MAGIC
        )
    extra_flip_count = compute_magic_flip_mask(context.position_after, context.reply).bit_count()
    max_flip_count = max(
        (
            compute_magic_flip_mask(context.position_after_best_move, reply).bit_count()
            for reply in context.replies_to_best_move
        ),
        default=0,
    )
    if extra_flip_count < max_flip_count + _MAGIC_FLIP_MARGIN:
        return None
    remedy = (
        f"lets a magic disc flip at most {max_flip_count} extra"
        if max_flip_count
        else "gives a magic disc nothing extra to flip"
    )
    return context.explain_opponent_refutation(
        f"{effect} {extra_flip_count} extra discs", remedy, MistakeTheme.FACING_MAGIC
    )


def detect_wasted_magic_disc(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` uses a magic disc, while the best move uses an ordinary disc."""
    if not context.move.magic or context.best_move.magic:
        return None
    if not is_corner_flip_by_magic_disc(context.position, context.move):
        extra_flips_text = pluralize(compute_magic_flip_mask(context.position, context.move).bit_count(), "extra disc")
        effect = f"spends a magic disc for only {extra_flips_text}"
    elif context.position.count_magic_discs(context.opponent) and context.move.to_square not in CORNERS:
        effect = f"flips a corner, but {context.opponent_name} still has magic and may flip it back"
    else:
        return None
    return context.explain_move_effect(
        effect, "with an ordinary disc saves the magic for later", MistakeTheme.KEEPING_MAGIC
    )


def detect_missed_magic_disc_move(context: MoveContext) -> Explanation | None:
    """Detect that the player missed a strong magic disc move, `context.best_move`.

    Only the flips that an ordinary disc on the same square would not make are counted. Those of the best move must
    include a corner that `context.move` does not flip, or outnumber those of `context.move` by at least
    `_MAGIC_FLIP_MARGIN`.
    """
    magic_flip_mask = compute_magic_flip_mask(context.position, context.best_move)
    if any(
        square in CORNERS
        for square in iter_set_bits(magic_flip_mask & ~context.position.compute_captured_mask(context.move))
    ):
        remedy = "flips a corner, which only magic can do"
    elif (
        magic_flip_mask.bit_count()
        >= compute_magic_flip_mask(context.position, context.move).bit_count() + _MAGIC_FLIP_MARGIN
    ):
        remedy = f"flips {magic_flip_mask.bit_count()} extra discs"
    else:
        return None
    return context.explain_missed_opportunity("a strong magic move", remedy, MistakeTheme.KEEPING_MAGIC)


def detect_conceded_corner(context: MoveContext) -> Explanation | None:
    """Detect that `context.reply` takes a corner that the opponent could not take after the best move."""
    reply = context.reply
    if not reply or reply.to_square not in CORNERS - get_playable_squares(context.position_after_best_move):
        return None
    was_open = reply.to_square not in find_newly_playable_squares(context.position, context.move)
    verb_phrase = f"ignores {context.opponent_name}'s threat to" if was_open else f"lets {context.opponent_name}"
    effect = f"{verb_phrase} take the corner {SQUARE_NAMES[reply.to_square]}, the safest square there is"
    remedy = (
        "takes it first"
        if context.best_move.to_square == reply.to_square
        else f"keeps {context.opponent_name} out of it"
    )
    return context.explain_opponent_refutation(effect, remedy, MistakeTheme.CORNERS, loses_material=True)


def detect_forced_corner_loss(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` lets the opponent win a corner by force, while the best move does not."""
    if not (context.reply and context.reply.to_square not in CORNERS):
        return None
    already_open = get_playable_squares(context.position_after) | get_playable_squares(context.position_after_best_move)
    lost_corners = find_corners_playable_after_any_reply(context.position_after, context.reply) - already_open
    for reply in context.replies_to_best_move if lost_corners else ():
        lost_corners -= find_corners_playable_after_any_reply(context.position_after_best_move, reply)
    if not lost_corners:
        return None
    corner, opponent = min(lost_corners), context.opponent_name
    if dilate_mask(1 << corner) >> context.move.to_square & 1:
        name = format_corner_name(corner)
        effect = f"is next to {name}, and after {context.reply_text} {opponent} cannot be kept out of it"
    else:
        effect = f"lets {opponent} play {context.reply_text}, and then take {format_corner_name(corner)} by force"
    return context.explain_opponent_refutation(
        effect,
        context.describe_reply_prevention("keeps that corner safe for now"),
        MistakeTheme.CORNERS,
        loses_material=True,
    )


def detect_premature_corner_move(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` takes a corner too early.

    The mover could have played `context.best_move` first, and still taken the corner after any reply.
    """
    if context.best_move.to_square in CORNERS or context.move.to_square not in find_corners_playable_after_any_reply(
        context.position, context.best_move
    ):
        return None
    effect = f"that could have waited, since {context.opponent_name} cannot stop it"
    return context.explain_move_effect(effect, _DELAY_CORNER_REMEDY, MistakeTheme.MOBILITY)


def detect_uncontested_corner_move(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` takes a corner that the opponent was not threatening to take.

    After `context.best_move`, the corner must be illegal for the opponent. After the opponent's best reply, it must
    still be legal for the mover.
    """
    corner = context.move.to_square
    if context.move.magic or corner not in CORNERS or context.best_move.to_square in CORNERS:
        return None
    if corner in get_playable_squares(context.position_after_best_move) or corner not in get_playable_squares(
        context.position_after_best_reply
    ):
        return None
    effect = f"there was no hurry, since {context.opponent_name} cannot play there"
    return context.explain_move_effect(effect, _DELAY_CORNER_REMEDY, MistakeTheme.MOBILITY)


def detect_missed_corner_move(context: MoveContext) -> Explanation | None:
    """Detect that `context.best_move` takes a corner or wins one by force, while the played move does not."""
    if context.move.to_square in CORNERS:
        return None
    if context.best_move.to_square in CORNERS:
        return context.explain_missed_opportunity(
            "a corner", "takes one of the safest squares there are", MistakeTheme.CORNERS
        )
    if get_playable_squares(context.position) & CORNERS or find_corners_playable_after_any_reply(
        context.position, context.move
    ):
        return None
    if not (won_corners := find_corners_playable_after_any_reply(context.position, context.best_move)):
        return None
    remedy = (
        f"makes sure of {format_corner_name(min(won_corners))} on the next move, whatever {context.opponent_name} does"
    )
    return context.explain_missed_opportunity("a corner", remedy, MistakeTheme.CORNERS)


def detect_move_next_to_corner(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` is adjacent to an empty corner, while the best move is not."""
    risky_mask = compute_empty_corner_neighbour_mask(context.position)
    if not risky_mask >> context.move.to_square & 1 or risky_mask >> context.best_move.to_square & 1:
        return None
    effect = f"is next to an empty corner, and can give {context.opponent_name} a way into it later"
    return context.explain_move_effect(effect, "avoids those risky squares", MistakeTheme.CORNERS)


def _can_opponent_flip_disc_permanently(position: Position, move: Move) -> bool:
    """Return whether the opponent can immediately flip the disc that `move` places in `position`.

    Only a flip that makes the disc a stable (unflippable) edge disc is counted.
    """
    position_after = position.play_unchecked(move)
    flipping_replies = (
        reply
        for reply in position_after.legal_moves()
        if reply != PASS and position_after.compute_captured_mask(reply) >> move.to_square & 1
    )
    return any(
        move.to_square in find_stable_edge_squares(position_after.play_unchecked(reply), position_after.turn)
        for reply in flipping_replies
    )


def detect_move_next_to_opponent_corner(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` places an edge disc that the opponent can flip and make stable (unflippable).

    Return None if the same is true of `context.best_move`, or if any magic discs remain to be played.
    """
    position = context.position
    if (
        has_magic_discs_left(position)
        or not _can_opponent_flip_disc_permanently(position, context.move)
        or _can_opponent_flip_disc_permanently(position, context.best_move)
    ):
        return None
    effect = f"puts a disc on the edge where {context.opponent_name} can flip it from a corner, and keep it for good"
    return context.explain_move_effect(effect, "does not give that disc away", MistakeTheme.EDGES)


def detect_conceded_stable_discs(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` concedes stable (unflippable) edge discs to the opponent.

    The opponent's reply, `context.reply`, must gain at least `_STABLE_DISC_MARGIN` more stable discs than any reply to
    the best move would.
    """
    if not context.reply or has_magic_discs_left(context.position):
        return None
    gain = count_stable_discs_gained(context.position_after, context.reply)
    if gain < _STABLE_DISC_MARGIN + max(
        (count_stable_discs_gained(context.position_after_best_move, reply) for reply in context.replies_to_best_move),
        default=0,
    ):
        return None
    effect = (
        f"lets {context.opponent_name} play {context.reply_text}, "
        f"and gain {gain} edge discs that can never be flipped back"
    )
    return context.explain_opponent_refutation(
        effect, context.describe_reply_prevention("does not give so many away"), MistakeTheme.EDGES
    )


def detect_missed_stable_discs(context: MoveContext) -> Explanation | None:
    """Detect that `context.best_move` gains more stable (unflippable) edge discs than `context.move`.

    The difference must be at least `_STABLE_DISC_MARGIN` discs.
    """
    gain = count_stable_discs_gained(context.position, context.best_move)
    if has_magic_discs_left(context.position) or gain < _STABLE_DISC_MARGIN + count_stable_discs_gained(
        context.position, context.move
    ):
        return None
    remedy = f"gains {gain} on the edge beside a corner, where they can never be flipped"
    return context.explain_missed_opportunity("safe discs", remedy, MistakeTheme.EDGES)


def detect_lost_edge_discs(context: MoveContext) -> Explanation | None:
    """Detect that the opponent's reply, `context.reply`, flips more edge discs than any reply to the best move."""
    if not (context.reply and (flip_count := count_edge_flips(context.position_after, context.reply))):
        return None
    max_flip_count = max(
        (count_edge_flips(context.position_after_best_move, reply) for reply in context.replies_to_best_move), default=0
    )
    if max_flip_count >= flip_count:
        return None
    effect = f"lets {context.opponent_name} flip {pluralize(flip_count, 'disc')} on the edge with {context.reply_text}"
    remedy = context.describe_reply_prevention("puts fewer at risk" if max_flip_count else "puts none at risk")
    return context.explain_opponent_refutation(f"{effect}, and edges are hard to win back", remedy, MistakeTheme.EDGES)


def detect_missed_edge_discs(context: MoveContext) -> Explanation | None:
    """Detect that `context.move` flips no edge disc, while the best move flips at least one."""
    flip_count = count_edge_flips(context.position, context.best_move)
    if not flip_count or count_edge_flips(context.position, context.move):
        return None
    remedy = f"flips {pluralize(flip_count, 'disc')} on the edge, where discs are hard to win back"
    return context.explain_missed_opportunity("a chance on the edge", remedy, MistakeTheme.EDGES)


def detect_conceded_edge_square(context: MoveContext) -> Explanation | None:
    """Detect that `context.reply` takes an edge square that the opponent could not take after the best move."""
    reply, opponent = context.reply, context.opponent_name
    if not (reply and EDGE >> reply.to_square & 1) or reply.to_square in get_playable_squares(
        context.position_after_best_move
    ):
        return None
    if EDGE >> context.move.to_square & 1:
        return None
    effect = f"lets {opponent} have the edge square {context.reply_text}, where a disc is hard to flip"
    return context.explain_opponent_refutation(
        effect, context.describe_reply_prevention(f"keeps {opponent} off that square"), MistakeTheme.EDGES
    )
