"""In-game assistance: hints, threat warnings and the coach's move warnings."""

from collections.abc import Iterable
from dataclasses import replace

from loa_tui.analysis import explanations, judgment, threats
from loa_tui.analysis.explanations import loa_features
from loa_tui.analysis.judgment import Judgment, MoveAssessment
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.book import list_best_book_moves
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game.permissions import GameAction
from loa_tui.game.session import GameSession
from loa_tui.rules import Game, History, Move, levels
from loa_tui.rules.bitboard import SQUARE_NAMES
from loa_tui.session.backend import Backend
from loa_tui.text import join_words

HINT_SECONDS = 0.7
"""Search time for a hint."""
HASH_KILOBYTES = 4096
"""Transposition table size for a hint search."""
_MAX_BEGINNER_LEVEL = "8"
# A deeper search often shows a move with this loss in win probability to be a blunder.
_NEAR_BLUNDER_LOSS = 0.2


def find_hint(history: History, backend: Backend, search_limits: SearchLimits) -> Analysis:
    """Return an analysis of the best move after `history`, from the opening book or a search of `HINT_SECONDS`.

    `backend` limits concurrent searches, and `search_limits` lets the caller cancel the search. This function is
    thread-safe. The caller must first record in the game session that a hint was used.
    """
    if book_entries := list_best_book_moves(history, HINT_SECONDS):
        return book_entries[0].as_analysis()
    with backend.acquire_hint_slot(search_limits):
        search_limits.set_limits(None, search_limits.get_elapsed_seconds() + HINT_SECONDS)
        return Engine(history.start, HASH_KILOBYTES, threads=backend.search_thread_count).search_position(
            history, search_limits
        )


def format_hint(history: History, analysis: Analysis) -> str:
    """Return a hint that recommends the best move of `analysis` in the last position of `history`.

    The text states the move, its tactical or positional benefit if there is one, and the evaluation.
    """
    position = history.position
    move, verdict = (
        position.format_move(analysis.move),
        get_adapter(position).format_score_description(analysis, position.turn),
    )
    is_forced_connection = position.HAS_MOVING_PIECES and analysis.exact and analysis.score > 0
    benefit = "" if is_forced_connection else explanations.describe_visible_benefit(position, analysis)
    return f"Hint: {move}. It {benefit}. {verdict}." if benefit else f"Hint: {move}. {verdict}."


def format_threat_warning(session: GameSession) -> str:
    """Return a warning that lists the opponent's moves that would win `session` at once.

    Return "" if there is none, or unless the coach is active or the `warn` setting applies to this game.
    """
    position = session.history.position
    is_warning_enabled = (
        session.user.settings.warn
        and session.is_own_turn
        and position.HAS_MOVING_PIECES
        and session.permissions.is_allowed(GameAction.WARNING)
    )
    if not (is_warning_enabled or is_coach_active(session)):
        return ""
    opponent = position.turn.opponent
    null_move_position = loa_features.replace_side_to_move(position, opponent)
    if not (move_texts := list(map(null_move_position.format_move, threats.find_threats(position).winning_moves))):
        return ""
    verb = "join" if position.HAS_MOVING_PIECES else "win"
    return f"Careful: {opponent.display_name} threatens to {verb} with {join_words(move_texts, 'or')}."


def is_coach_active(session: GameSession) -> bool:
    """Return whether the coach is enabled and allowed in `session`, and the player is to move."""
    return session.game.coached and session.is_own_turn and session.permissions.is_allowed(GameAction.COACH)


def find_threatened_squares(session: GameSession) -> frozenset[int]:
    """Return the target squares of the opponent's threats in `session`, or an empty set if the coach is inactive."""
    return threats.find_threats(session.history.position).squares if is_coach_active(session) else frozenset()


def describe_threatened_squares(session: GameSession) -> str:
    """Return text that lists the player's attacked pieces, or the corners that the opponent could take or flip.

    Return "" if there are none, or if the coach is inactive. `format_threat_warning` describes the winning moves.
    """
    if not is_coach_active(session):
        return ""
    position = session.history.position
    found_threats, opponent = threats.find_threats(position), position.turn.opponent.display_name
    sentences = []
    if squares := found_threats.attacked_squares:
        sentences.append(f"{_join_square_names(squares, 'and')} {'is' if len(squares) == 1 else 'are'} under attack.")
    if squares := found_threats.playable_corners:
        sentences.append(f"{opponent} could take {_join_square_names(squares, 'or')} next.")
    if squares := found_threats.flippable_corners:
        sentences.append(f"{opponent}'s magic could flip {_join_square_names(squares, 'or')}.")
    return " ".join(sentences)


def _join_square_names(squares: Iterable[int], conjunction: str) -> str:
    return join_words(sorted(SQUARE_NAMES[square] for square in squares), conjunction)


def should_warn_of_material_loss(game: Game) -> bool:
    """Return whether the coach should warn of moves that lose a piece or a corner in `game`.

    The result is True if the opponent is a human, or an engine level rated no higher than `_MAX_BEGINNER_LEVEL`.
    """
    ratings = levels.get_level_ratings(game.variant)
    return not game.level or ratings[game.level] <= ratings[_MAX_BEGINNER_LEVEL]


def assess_move_for_warning(
    history: History, move: Move, backend: Backend, search_limits: SearchLimits, include_material_loss: bool = True
) -> MoveAssessment | None:
    """Return the assessment of `move` after `history` if the coach should warn about that move, and otherwise None.

    The coach warns if `move` is a blunder, lowers the win probability by at least `_NEAR_BLUNDER_LOSS`, misses an
    immediate win, or gives the opponent an immediate win. If `include_material_loss` is true, the coach also warns if
    `move` loses a piece or a corner. It never cites an existing attack that `find_threatened_squares` omitted. This
    function is thread-safe.
    """
    assessment = judgment.assess_move_with_shallow_search(history, move, backend, search_limits)
    if not assessment.judgment:
        return None
    if threats.cites_unreported_attack(assessment):
        explanation = explanations.explain_mistake(replace(assessment.context, reply_analysis=None))
        assessment = assessment._replace(explanation=explanation)
    is_severe = (
        assessment.judgment is Judgment.BLUNDER
        or assessment.loss >= _NEAR_BLUNDER_LOSS
        or explanations.is_win_in_one_oversight(assessment.context)
    )
    return assessment if is_severe or (include_material_loss and assessment.explanation.loses_material) else None


def format_move_warning(assessment: MoveAssessment) -> str:
    """Return the warning message for `assessment`, without revealing the best move."""
    return f"Careful: {explanations.format_explanation_without_best_move(assessment.context, assessment.explanation)}"
