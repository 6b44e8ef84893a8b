"""Opening book lookups, and detection of the moves at which a reviewed game left the book."""

from typing import NamedTuple

from loa_tui.analysis.review import Review
from loa_tui.analysis.study import live_analysis
from loa_tui.analysis.study.live_analysis import MultiPvResult
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.book import list_book_moves
from loa_tui.engine.book.storage import BookMove
from loa_tui.game import messages
from loa_tui.rules import PASS, History, Move, Position, Side
from loa_tui.rules.symmetry import compute_symmetric_moves, list_invariant_symmetries, transform_move
from loa_tui.session.user_session import UserSession
from loa_tui.text import pluralize

type BookMoves = list[BookMove]
"""The book moves of one position, best first."""


def look_up_book_moves(user: UserSession, history: History) -> BookMoves:
    """Return the opening book moves for the last position of `history`, best first.

    Raise `LoaError` if the fair-play rules forbid `user` to analyze that position.
    """
    moves = [] if history.outcome else list_book_moves(history.position)
    if moves:
        user.fair_play.check_analysis_allowed(history)
    return moves


def _score_book_moves(
    position: Position, moves: list[BookMove], result: MultiPvResult | None
) -> dict[Move, Analysis | None]:
    """Return the book moves `moves` of `position` in display order, each with the analysis whose score is displayed.

    If `result` is displayed too, its scores and order replace the book's, so that a move never has two scores. A move
    that `result` lacks then comes last, with None. In Lines of Action, symmetric moves are listed once.
    """
    symmetries = list_invariant_symmetries(position)
    lines = result.lines if result else [entry.as_analysis() for entry in moves]
    book_moves = dict.fromkeys(entry.move for entry in moves)
    analyses: dict[Move, Analysis | None] = {}
    listed_moves = set[Move]()
    for move, line in [*((line.move, line) for line in lines), *book_moves.items()]:
        if move in book_moves and move not in listed_moves:
            symmetric_moves = sorted({transform_move(move, symmetry) for symmetry in symmetries})
            listed_moves.update(symmetric_moves)
            analyses |= dict.fromkeys([move] if position.HAS_MOVING_PIECES else [move, *symmetric_moves], line)
    return analyses


def format_book_moves(
    position: Position, moves: list[BookMove], result: MultiPvResult | None = None
) -> tuple[tuple[str, str], ...]:
    """Return a (move notation, score text) pair for each opening book move in `moves`.

    If `result` is given, the scores are its own, and the score text of a move that it lacks is empty.
    """
    return tuple(
        (position.format_move(move), live_analysis.format_score(position, line) if line else "")
        for move, line in _score_book_moves(position, moves, result).items()
    )


def describe_book_moves(position: Position, moves: list[BookMove], result: MultiPvResult | None = None) -> list[str]:
    """Return lines of text that list the opening book moves `moves` of `position`: a heading, then each move with its
    score.

    If `result` is given, the scores are its own, and a move that it lacks has none.
    """
    if not moves:
        return ["This position is not in the book."]
    source_text = f", with the engine's values at depth {result.depth}" if result and not result.is_from_book else ""
    return [
        f"The book, for {position.turn.display_name}{source_text}:",
        *(
            f"{position.format_move(move)}{f': {live_analysis.describe_score(position, line)}' if line else ''}."
            for move, line in _score_book_moves(position, moves, result).items()
        ),
    ]


class BookDeviation(NamedTuple):
    """A side's first move outside the opening book."""

    side: Side
    ply: int
    """Ply of the position after the move."""
    book_move: Move | None
    """The best book move, or None if the opponent had already left the book."""


def list_book_deviations(review: Review) -> list[BookDeviation]:
    """Return each side's first move outside the opening book in `review`, in game order.

    Return an empty list if play did not start in a book position.
    """
    history, first_ply = review.history, review.game.given_ply_count
    deviations: dict[Side, BookDeviation] = {}
    for ply in range(first_ply, len(history.moves)):
        position, move = history.positions[ply], history.moves[ply]
        book_entries = list_book_moves(position)
        if len(deviations) == len(Side) or (ply == first_ply and not book_entries):
            break
        is_best = any(entry.move == move and entry.value == book_entries[0].value for entry in book_entries)
        if not (is_best or move == PASS or list_book_moves(history.positions[ply + 1])):
            deviations.setdefault(
                position.turn, BookDeviation(position.turn, ply + 1, book_entries[0].move if book_entries else None)
            )
    return list(deviations.values())


def format_book_deviation(review: Review, deviation: BookDeviation) -> str:
    """Return text that names the move at `deviation.ply`, which left the opening book, and states its evaluation loss.

    The loss is measured in discs or in win probability, and comes from the analyses in `review`.
    """
    side, ply, book_move = deviation
    position = review.history.positions[ply - 1]
    move_text = f"move {review.get_move_number(ply)}, {position.format_move(review.history.moves[ply - 1])}"
    if (
        book_move
        and (assessment := review.get_assessment(ply))
        and assessment.context.best_move in compute_symmetric_moves(position, book_move)
    ):
        book_move = assessment.context.best_move  # Use the review's orientation, so both name the same move.
    book_text = f" The book has {position.format_move(book_move)}." if book_move else ""
    loss_text = _format_move_evaluation_loss(review, ply)
    return f"{side.display_name} left the book at {move_text}, which cost {loss_text}.{book_text}"


def _format_move_evaluation_loss(review: Review, ply: int) -> str:
    if not (assessment := review.get_assessment(ply)):
        return "what is not known yet"
    if not review.history.start.HAS_MOVING_PIECES:
        return f"about {pluralize(assessment.discs_lost, 'disc')}" if assessment.discs_lost else "nothing"
    return f"{points}% of the chance of winning" if (points := round(100 * assessment.loss)) else "nothing"


def describe_opening(review: Review) -> list[str]:
    """Return sentences naming the opening in `review` and each side's first move outside the opening book."""
    opening_text = messages.format_opening_name(review.history)
    return [
        *filter(None, [opening_text]),
        *(format_book_deviation(review, deviation) for deviation in list_book_deviations(review)),
    ]
