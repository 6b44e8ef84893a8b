"""Detectors of Lines of Action mistakes: conceding a capture, missing a capture, or making a bad capture."""

from loa_tui.analysis.explanations.context import Explanation, MistakeTheme, MoveContext
from loa_tui.analysis.explanations.loa_features import (
    MIN_CENTRE_EDGE_DISTANCE,
    can_force_material_gain_after_move,
    compute_edge_distance,
    compute_mean_distance_reduction,
    count_line_pieces,
    find_attacked_non_edge_squares,
    find_attacked_squares,
    find_attacking_move,
    is_capture,
    is_group_splitting_capture,
    is_safe_non_edge_capture,
    replace_side_to_move,
)
from loa_tui.rules import Move, Position
from loa_tui.rules.bitboard import SQUARE_NAMES, format_squares
from loa_tui.text import join_words

# Maximum size of an isolated group. The pieces of such a group are stragglers, unless it is the side's largest group.
_MAX_STRAGGLER_GROUP_SIZE = 2


def detect_conceded_group_split(context: MoveContext) -> Explanation | None:
    """Return an explanation if `context.move` lets the opponent split a connected group of the mover's pieces by
    capturing.

    Return None if the opponent also has such a capture after `context.best_move`.
    """
    if not (context.reply and is_group_splitting_capture(context.position_after, context.reply)):
        return None
    if any(
        is_group_splitting_capture(context.position_after_best_move, reply) for reply in context.replies_to_best_move
    ):
        return None
    effect = (
        f"lets {context.opponent_name} take a piece with {context.reply_text}, "
        f"which splits {context.mover_name}'s group"
    )
    return context.explain_opponent_refutation(
        effect,
        "keeps the group safe from being split",
        MistakeTheme.CUTTING,
        loses_material=not _is_piece_exchange(context),
    )


def _is_piece_exchange(context: MoveContext) -> bool:
    return bool(
        context.reply
        and context.reply.to_square == context.move.to_square
        and is_capture(context.position, context.move)
    )


def _is_square_defended_after_best_move(context: MoveContext, square: int) -> bool:
    """Return whether, after `context.best_move`, the mover can recapture after every opponent capture on `square`."""
    capturing_moves = (reply for reply in context.replies_to_best_move if reply.to_square == square)
    return all(
        square in find_attacked_squares(context.position_after_best_move.play_unchecked(reply), context.opponent)
        for reply in capturing_moves
    )


def _find_piece_square_after_best_move(context: MoveContext, square: int) -> int:
    """Return the square that the piece on `square` occupies after `context.best_move`."""
    return context.best_move.to_square if context.best_move.from_square == square else square


def _is_capture_missed(context: MoveContext) -> bool:
    return is_capture(context.position, context.best_move) and not is_capture(context.position, context.move)


def detect_moved_piece_capture(context: MoveContext) -> Explanation | None:
    """Return an explanation if the opponent's best reply captures the piece that `context.move` has just moved."""
    if not (context.reply and context.reply.to_square == context.move.to_square):
        return None
    if context.best_move.to_square not in find_attacked_squares(context.position_after_best_move, context.mover):
        remedy = "captures safely" if is_capture(context.position, context.best_move) else "goes to a safe square"
    elif _is_capture_missed(context):
        remedy = "takes a piece first"
    elif _is_square_defended_after_best_move(context, context.best_move.to_square):
        remedy = "goes to a square that another piece guards"
    else:
        return None
    if _is_piece_exchange(context):
        return context.explain_opponent_refutation(
            f"takes a piece, but {context.opponent_name} takes back with {context.reply_text}",
            remedy,
            MistakeTheme.CAPTURING,
        )
    effect = f"puts the piece where {context.opponent_name} can take it, with {context.reply_text}"
    return context.explain_opponent_refutation(effect, remedy, MistakeTheme.SAFE_SQUARES, loses_material=True)


def detect_hanging_piece(context: MoveContext) -> Explanation | None:
    """Return an explanation if the opponent's best reply captures a piece that `context.move` did not move.

    Return None unless `context.best_move` saves that piece, defends it, or captures an opponent piece first.
    """
    reply = context.reply
    if not (reply and is_capture(context.position_after, reply)) or reply.to_square == context.move.to_square:
        return None
    square, opponent = SQUARE_NAMES[reply.to_square], context.opponent_name
    was_attacked = reply.to_square in find_attacked_squares(context.position, context.mover)
    if was_attacked:
        effect = f"leaves the piece on {square} in danger: {opponent} can take it with {context.reply_text}"
    else:
        effect = f"exposes the piece on {square}: {opponent} can now take it with {context.reply_text}"
    square_after_best = _find_piece_square_after_best_move(context, reply.to_square)
    if square_after_best not in find_attacked_squares(context.position_after_best_move, context.mover):
        remedy = _describe_best_move_defence(context, reply) if was_attacked else "keeps it safe"
        return context.explain_opponent_refutation(effect, remedy, MistakeTheme.SAFE_SQUARES, loses_material=True)
    if _is_capture_missed(context) and compute_edge_distance(reply.to_square) and reply in context.replies_to_best_move:
        return context.explain_opponent_refutation(
            effect, "may lose it too, but takes a piece first", MistakeTheme.SAFE_SQUARES
        )
    if _is_square_defended_after_best_move(context, square_after_best) and is_safe_non_edge_capture(
        context.position_after, reply
    ):
        guard_text = (
            "moves it to a guarded square" if context.best_move.from_square == reply.to_square else "gets it guarded"
        )
        return context.explain_opponent_refutation(
            effect, f"{guard_text}, so {context.mover_name} could take back", MistakeTheme.SAFE_SQUARES, True
        )
    return None


def detect_ignored_attack(context: MoveContext) -> Explanation | None:
    """Return an explanation if `context.move` leaves a piece under attack, and `context.best_move` saves that piece.

    Pieces on the board's edge are ignored.
    """
    attacked = find_attacked_non_edge_squares(context.position, context.mover) & find_attacked_squares(
        context.position_after, context.mover
    )
    still_attacked = find_attacked_squares(context.position_after_best_move, context.mover)
    for square in sorted(attacked):
        if _find_piece_square_after_best_move(context, square) not in still_attacked:
            attack = find_attacking_move(context.position_after, square)
            effect = f"leaves the piece on {SQUARE_NAMES[square]} under attack from {SQUARE_NAMES[attack.from_square]}"
            remedy = "moves it to safety" if context.best_move.from_square == square else "saves it"
            return context.explain_move_effect(effect, remedy, MistakeTheme.SAFE_SQUARES)
    return None


def _describe_best_move_defence(context: MoveContext, attack: Move) -> str:
    """Return a verb phrase for how `context.best_move` saves the piece that the move `attack` would capture."""
    if context.best_move.from_square == attack.to_square:
        return "moves it to safety"
    if context.best_move.to_square == attack.from_square:
        return "takes the attacker first"
    if count_line_pieces(context.position_after_best_move, attack) != count_line_pieces(context.position_after, attack):
        return "saves it, by changing how far the attacker must move"
    return "saves it, by standing in the attacker's way"


def detect_forced_piece_loss(context: MoveContext) -> Explanation | None:
    """Return an explanation if `context.move` lets the opponent force a material gain, and `context.best_move` does
    not.
    """
    reply = context.reply
    if (
        not reply
        or is_capture(context.position_after, reply)
        or not can_force_material_gain_after_move(context.position_after, reply)
    ):
        return None
    for other_reply in context.replies_to_best_move:
        if is_safe_non_edge_capture(
            context.position_after_best_move, other_reply
        ) or can_force_material_gain_after_move(context.position_after_best_move, other_reply):
            return None
    if not (
        threatened_squares := [threat.to_square for threat in _list_capture_threats(context.position_after, reply)]
    ):
        return None
    effect = (
        f"lets {context.opponent_name} attack {format_squares(sum(1 << square for square in threatened_squares))} "
        f"with {context.reply_text}, and win a piece"
    )
    return context.explain_opponent_refutation(
        effect, "allows no such attack", MistakeTheme.SAFE_SQUARES, loses_material=True
    )


def detect_isolated_piece_capture(context: MoveContext) -> Explanation | None:
    """Return an explanation if `context.move` captures an isolated opponent piece.

    Such a capture helps the opponent, who then has fewer pieces to connect.
    """
    groups = context.position.list_groups(context.opponent)
    smaller_groups = [group for group in groups if group.bit_count() < groups[0].bit_count()]
    stragglers = sum(group for group in smaller_groups if group.bit_count() <= _MAX_STRAGGLER_GROUP_SIZE)
    if not stragglers >> context.move.to_square & 1 or sum(smaller_groups) >> context.best_move.to_square & 1:
        return None
    if compute_edge_distance(context.move.to_square) >= MIN_CENTRE_EDGE_DISTANCE:
        return None
    effect = f"takes a stray piece, so {context.opponent_name} has one fewer to bring in"
    return context.explain_move_effect(
        effect, f"leaves that problem to {context.opponent_name}", MistakeTheme.CAPTURING
    )


def detect_missed_group_split(context: MoveContext) -> Explanation | None:
    """Return an explanation if `context.best_move` is a capture that splits a connected group of opponent pieces.

    Return None if `context.move` is also such a capture.
    """
    if not is_group_splitting_capture(context.position, context.best_move) or is_group_splitting_capture(
        context.position, context.move
    ):
        return None
    return context.explain_missed_opportunity(
        "a strong capture", f"splits {context.opponent_name}'s group apart", MistakeTheme.CUTTING
    )


def detect_missed_capture(context: MoveContext) -> Explanation | None:
    """Return an explanation if `context.best_move` captures a central or undefended piece.

    Return None if `context.move` captures a central piece, or a piece that is at least as far from the board's edge.
    """
    position, best_move, opponent = context.position, context.best_move, context.opponent_name
    if not is_capture(position, best_move):
        return None
    if is_capture(position, context.move) and compute_edge_distance(context.move.to_square) >= compute_edge_distance(
        best_move.to_square
    ):
        return None
    effect = "a better capture" if is_capture(position, context.move) else "a capture"
    if is_capture(position, context.move) and compute_edge_distance(context.move.to_square) >= MIN_CENTRE_EDGE_DISTANCE:
        return None
    if compute_edge_distance(best_move.to_square) >= MIN_CENTRE_EDGE_DISTANCE:
        return context.explain_missed_opportunity(
            effect, f"takes a piece in the middle, where {opponent} wants to gather", MistakeTheme.CAPTURING
        )
    if is_safe_non_edge_capture(position, best_move):
        return context.explain_missed_opportunity(
            effect, f"takes a piece, and {opponent} cannot take back", MistakeTheme.CAPTURING
        )
    return None


def _list_capture_threats(position: Position, move: Move) -> list[Move]:
    """Return the captures of non-edge pieces that the moved piece threatens after `move` is played in `position`."""
    null_move_position = replace_side_to_move(position.play_unchecked(move), position.turn)
    next_moves = (
        next_move for next_move in null_move_position.legal_moves() if next_move.from_square == move.to_square
    )
    return [
        next_move
        for next_move in next_moves
        if is_capture(null_move_position, next_move) and compute_edge_distance(next_move.to_square)
    ]


def detect_missed_fork(context: MoveContext) -> Explanation | None:
    """Return an explanation if `context.best_move` attacks two or more pieces and forces a material gain.

    Return None if `context.move` also forces a material gain.
    """
    position = context.position
    threatened_squares = sorted(
        SQUARE_NAMES[threat.to_square] for threat in _list_capture_threats(position, context.best_move)
    )
    if (
        len(threatened_squares) < 2
        or not can_force_material_gain_after_move(position, context.best_move)
        or can_force_material_gain_after_move(position, context.move)
    ):
        return None
    remedy = f"threatens {join_words(threatened_squares)} at once, and {context.opponent_name} must lose a piece"
    return context.explain_missed_opportunity("a double attack", remedy, MistakeTheme.CAPTURING)


def detect_missed_group_split_threat(context: MoveContext) -> Explanation | None:
    """Return an explanation if `context.best_move` threatens a capture that splits a connected group of opponent
    pieces.

    Return None if `context.move` captures a piece, or attacks a piece that is not on the board's edge.
    """
    null_move_position = replace_side_to_move(context.position_after_best_move, context.mover)
    cuts = [
        threat
        for threat in _list_capture_threats(context.position, context.best_move)
        if is_group_splitting_capture(null_move_position, threat)
    ]
    if not cuts or _list_capture_threats(context.position, context.move) or is_capture(context.position, context.move):
        return None
    threat = (
        f"threatens to take {SQUARE_NAMES[cuts[0].to_square]}, which holds {context.opponent_name}'s group together"
    )
    return context.explain_missed_opportunity("an attack", threat, MistakeTheme.CUTTING)


def detect_missed_attack(context: MoveContext) -> Explanation | None:
    """Return an explanation if `context.best_move` attacks a piece that is not on the board's edge.

    Return None if `context.move` also attacks such a piece, or captures any piece.
    """
    threats = _list_capture_threats(context.position, context.best_move)
    if (
        not threats
        or _list_capture_threats(context.position, context.move)
        or is_capture(context.position, context.move)
    ):
        return None
    threat = (
        f"threatens to take {SQUARE_NAMES[threats[0].to_square]}, so {context.opponent_name} has less time to join up"
    )
    return context.explain_missed_opportunity("an attack", threat, MistakeTheme.CAPTURING)


def detect_conceded_attack(context: MoveContext) -> Explanation | None:
    """Return an explanation if `context.move` lets the opponent threaten to capture a piece that is not on the board's
    edge.

    Return None if the opponent's best reply to `context.best_move` also makes such a threat.
    """
    if not context.reply or len(context.analysis.line) < 2:
        return None
    position_after_reply = context.position_after.play_unchecked(context.reply)
    threatened_squares = find_attacked_non_edge_squares(position_after_reply, context.mover) - find_attacked_squares(
        context.position_after, context.mover
    )
    if not threatened_squares or find_attacked_non_edge_squares(context.position_after_best_reply, context.mover):
        return None
    effect = (
        f"lets {context.opponent_name} play {context.reply_text}, "
        f"which threatens to take the piece on {SQUARE_NAMES[min(threatened_squares)]}"
    )
    return context.explain_opponent_refutation(
        effect, f"leaves {context.opponent_name} no good attack", MistakeTheme.SAFE_SQUARES
    )


def detect_wrong_piece_moved(context: MoveContext) -> Explanation | None:
    """Return an explanation if `context.move` moves the wrong piece to the destination square of `context.best_move`.

    Return None unless `context.best_move` reduces the mean distance between the mover's pieces by more than
    `context.move` does.
    """
    if context.move.to_square != context.best_move.to_square:
        return None
    if compute_mean_distance_reduction(context.position, context.best_move) <= compute_mean_distance_reduction(
        context.position, context.move
    ):
        return None
    effect = (
        "takes the right piece, but" if is_capture(context.position, context.move) else "goes to the right square, but"
    )
    return context.explain_move_effect(
        f"{effect} from the wrong place", "brings in a piece that was further from the rest", MistakeTheme.STRAGGLERS
    )
