"""Export of a completed review as text, JSON or annotated PGN."""

from loa_tui.analysis import openings
from loa_tui.analysis.recurring_mistakes import RecurringMistake
from loa_tui.analysis.review import Review
from loa_tui.analysis.review_summary import build_summary
from loa_tui.game import messages
from loa_tui.records import json_format as game_json
from loa_tui.records import pgn
from loa_tui.rules import Move, Position, Side
from loa_tui.rules.game_tree import NAG_SYMBOLS, GameTree
from loa_tui.text import join_words, pluralize

_UNASSESSED_ENTRY: dict[str, object] = {
    "fault": None,
    "refutation": [],
    "reason": "",
    "line": [],
    "theme": None,
    "good": False,
    "chance": None,
}
_UNASSESSED_ENTRY |= {"loss": 0, "exact": False}


def format_summary_lines(review: Review, recurring_mistake: RecurringMistake | None = None) -> list[str]:
    """Return the summary of `review` as lines of text, starting with its critical moves.

    `recurring_mistake` is the mistake category to report. If it is None, the category is computed from `review` alone.
    """
    summary, game, history = build_summary(review), review.game, review.history
    critical_moves = [
        f"{history.positions[ply - 1].turn.display_name}'s move {review.get_move_number(ply)}"
        for ply in summary.critical_plies
    ]
    lines = [
        f"Turning points: {join_words(critical_moves) if critical_moves else 'none'}.",
        *map(review.format_comment, summary.critical_plies),
    ]
    if summary.good_move_plies:
        lines += ["Good moves:", *map(review.format_comment, summary.good_move_plies)]
    for side in Side:
        player_label = f"{side.display_name} ({game.names[side]})" if game.names[side] else side.display_name
        lines.append(f"{player_label}: accuracy {summary.accuracy[side]}%, {summary.counts[side]}.")
    lines += openings.describe_opening(review)
    if recurring_mistake := recurring_mistake or summary.recurring_mistake:
        lesson = recurring_mistake.lesson
        lines.append(
            f"To work on: {lesson.title} (lesson {lesson.id}, puzzle {lesson.theme}). {recurring_mistake.sentence}"
        )
    return lines


def format_evaluation(review: Review, ply: int) -> str:
    """Return the evaluation at `ply` as a sentence, followed in Reversi by the number of empty squares."""
    history = review.history.get_prefix(ply)
    verdict = review.format_verdict(history, review.analyses.get(ply))
    if history.start.HAS_MOVING_PIECES or history.outcome or not verdict:
        return verdict
    return f"{verdict} {format_empty_square_count(history.position)}"


def format_empty_square_count(position: Position) -> str:
    """Return the number of empty squares in `position` as a sentence."""
    return f"{pluralize(position.count_empty_squares(), 'square')} left."


def format_move_lines(review: Review) -> list[str]:
    """Return one line per move of `review`, containing the review's comment on that move.

    A line ends with the evaluation of the resulting position if it differs from the previous evaluation.
    """
    lines, previous_evaluation = [], ""
    for ply in range(1, len(review.history.positions)):
        evaluation = format_evaluation(review, ply)
        lines.append(review.format_comment(ply) + (f" Now: {evaluation}" if evaluation != previous_evaluation else ""))
        previous_evaluation = evaluation
    return lines


def as_text(review: Review, recurring_mistake: RecurringMistake | None = None) -> str:
    """Return `review` as text: a heading, the summary, and a line for each move."""
    heading = f"{', '.join(messages.list_game_title_parts(review.game))}. {review.game.outcome or 'Not finished.'}"
    return (
        "\n".join([heading, "", *format_summary_lines(review, recurring_mistake), "", *format_move_lines(review)])
        + "\n"
    )


def as_json(review: Review) -> dict[str, object]:
    """Return the game in `review` as a JSON object with four additional keys.

    - "accuracy": each side's accuracy.
    - "habit": the mistake category with the greatest loss of win probability.
    - "left_book": each side's first move outside the opening book.
    - "review": one entry per move.
    """
    summary = build_summary(review)
    entries = [_build_move_json_entry(review, ply, move) for ply, move in enumerate(review.history.moves, 1)]
    accuracy = {side.display_name.lower(): summary.accuracy[side] for side in Side}
    recurring_theme = summary.recurring_mistake.lesson.theme if summary.recurring_mistake else None
    left_book: dict[str, object] = {side.display_name.lower(): None for side in Side}
    for side, ply, book_move in openings.list_book_deviations(review):
        left_book[side.display_name.lower()] = {
            "ply": ply,
            "book": book_move and str(book_move),
            "loss": entries[ply - 1]["loss"],
        }
    review_fields = {"accuracy": accuracy, "habit": recurring_theme, "left_book": left_book, "review": entries}
    return game_json.game_to_dict(review.game) | review_fields


def _build_move_json_entry(review: Review, ply: int, move: Move) -> dict[str, object]:
    if not (assessment := review.get_assessment(ply)):
        return {"move": str(move), "best": str(move), **_UNASSESSED_ENTRY, "given": review.is_preset_move(ply)}
    return {
        "move": str(move),
        "best": str(assessment.context.best_move),
        "fault": assessment.judgment.value or None,
        "refutation": list(map(str, assessment.context.refutation)) if assessment.judgment else [],
        "reason": assessment.explanation.sentence,
        "line": list(map(str, assessment.context.analysis.line)),
        "theme": assessment.explanation.theme.value or None,
        "good": bool(assessment.good_move_margin),
        "chance": chance.result.value if (chance := review.get_chance(ply)) else None,
        "loss": round(100 * assessment.loss, 1) if review.history.start.HAS_MOVING_PIECES else assessment.discs_lost,
        "exact": assessment.is_exact,
        "given": False,
    }


def as_pgn(review: Review) -> str:
    """Return `review` as PGN, with a glyph and comment on each mistake and good move, and best lines as variations."""
    summary, nags_by_glyph = build_summary(review), {glyph: nag for nag, glyph in NAG_SYMBOLS.items()}
    accuracies = {f"{side.display_name}Accuracy": str(summary.accuracy[side]) for side in Side}
    tree = GameTree(review.game, {"Annotator": "loa-tui"} | accuracies)
    for node in tree.root.get_last_node().get_path():
        if node.parent and (assessment := review.get_assessment(node.ply)) and assessment.glyph:
            node.nags, node.comment = (
                (nags_by_glyph[assessment.glyph],),
                assessment.explanation.sentence or review.format_good_move_explanation(node.ply),
            )
            best_line, branch = (
                review.get_history_with_best_line(node.ply) if assessment.judgment else None,
                node.parent,
            )
            for move in best_line.moves[branch.ply :] if best_line else ():
                branch = branch.add_variation(move)
    return pgn.format_tree(tree)
