"""Check lessons with the engine, and exit with status 1 if any has a problem.

Every accepted move must be sound, and no equally good move on the lesson's theme may be refused. Each likely wrong move
needs its own answer, whose reply must punish it. A position that is played out must favour the learner.
"""

import argparse
import re
import sys
from collections.abc import Iterator

from loa_tui.lessons.course import FrontEnd, Lesson, LessonKind, LessonStep, StepKind, get_lesson, list_lessons
from loa_tui.rules import LoaError, Move, Position
from loa_tui.rules.bitboard import SQUARES_BY_NAME
from loa_tui.rules.levels import check_level_exists
from tools.course import scores
from tools.course.scores import MoveScore

NODE_LIMIT = 300_000
MAX_ANSWER_LOSS = 0.05
"""The largest loss in win probability of a sound move. It is below that of an inaccuracy."""
MIN_GAME_PROBABILITY = 0.65
MAX_TEXT_LENGTHS = {"title": 28, "text": 220, "task": 90, "nudge": 110, "praise": 170}
MAX_WRONG_TEXT_LENGTH = 150
_ALTERNATIVE_COUNT = 2
_WRONG_MOVE_NODE_DIVISOR = 6


def iter_format_problems(step: LessonStep, position: Position) -> Iterator[str]:
    """Yield the problems of `step` that need no search. Raise `LoaError` if it has an illegal move."""
    for name, max_length in MAX_TEXT_LENGTHS.items():
        if (length := max(len(getattr(step.resolve_text(front_end), name)) for front_end in FrontEnd)) > max_length:
            yield f"{name} has {length} characters, and the limit is {max_length}"
    yield from (f"marks has {name}, which is no square" for name in step.marks if name not in SQUARES_BY_NAME)
    if step.kind is StepKind.GAME:
        check_level_exists(step.level or "")
    elif not step.answers:
        yield "answers is empty"
    for text in (*step.answers, *(wrong.move for wrong in step.wrong)):
        position.play(move := position.parse_move(text))
        if text != str(move):
            yield f"{text} must be written {move}"
    answer_texts = [re.escape(position.format_move(position.parse_move(answer))) for answer in step.answers]
    for wrong in step.wrong:
        child = position.play(position.parse_move(wrong.move))
        if wrong.reply:
            child.play(child.parse_move(wrong.reply))
        if wrong.move in step.answers:
            yield f"{wrong.move} is both an answer and a wrong move"
        if len(wrong.text) > MAX_WRONG_TEXT_LENGTH:
            yield f"the text for {wrong.move} has {len(wrong.text)} characters, over {MAX_WRONG_TEXT_LENGTH}"
        if position.HAS_MOVING_PIECES and any(re.search(answer, wrong.text) for answer in answer_texts):
            yield f"the text for {wrong.move} reveals an answer"


def _format_score(score: MoveScore) -> str:
    return f"{score.line[0]} ({score.probability:.0%}{f', proven {score.score}' if score.is_exact else ''})"


def iter_engine_problems(lesson: Lesson, step: LessonStep, position: Position, node_limit: int) -> Iterator[str]:
    """Yield the problems that searches of `node_limit` nodes find in the moves that `step` accepts and refuses."""

    def score_best_moves(moves: list[Move]) -> list[MoveScore]:
        lines = scores.search_best_moves(position, moves, node_limit, _ALTERNATIVE_COUNT)
        close_lines = (line for line in lines if line.probability > worst_answer.probability - 3 * MAX_ANSWER_LOSS)
        return [scores.score_move(position, position.parse_move(line.line[0]), node_limit) for line in close_lines]

    if step.kind is StepKind.GAME:
        [best] = scores.search_best_moves(position, position.legal_moves(), node_limit, 1)
        if best.probability < MIN_GAME_PROBABILITY:
            yield f"the learner's best move is {_format_score(best)}, and must have {MIN_GAME_PROBABILITY:.0%}"
        return
    answers = [position.parse_move(answer) for answer in step.answers]
    answer_scores = [scores.score_move(position, move, node_limit) for move in answers]
    worst_answer = min(answer_scores, key=lambda score: score.score)
    refused_moves = [move for move in position.legal_moves() if move not in answers]
    alternatives = score_best_moves(refused_moves)
    best = max(*answer_scores, *alternatives, worst_answer, key=lambda score: score.score)
    if worst_answer.probability < best.probability - MAX_ANSWER_LOSS:
        yield f"{_format_score(worst_answer)} is accepted, and is unsound beside {_format_score(best)}"
    # At run time, the engine judges other guesses, and an example or an opening asks for the move that it draws.
    if step.kind in (StepKind.GUESS, StepKind.EXAMPLE):
        return
    theme_moves = scores.list_theme_moves(lesson.theme, position)
    if step.kind is not StepKind.EXCEPTION and lesson.kind is LessonKind.STRATEGY and set(answers) <= set(theme_moves):
        is_close = any(alternative.is_as_good_as(worst_answer) for alternative in alternatives)
        alternatives = score_best_moves([move for move in refused_moves if move in theme_moves]) if is_close else []
    for alternative in alternatives:
        if alternative.is_as_good_as(worst_answer):
            yield f"{_format_score(alternative)} is refused, and is as good as {_format_score(worst_answer)}"
    yield from iter_wrong_move_problems(lesson, step, position, worst_answer, node_limit // _WRONG_MOVE_NODE_DIVISOR)


def iter_wrong_move_problems(
    lesson: Lesson, step: LessonStep, position: Position, answer: MoveScore, node_limit: int
) -> Iterator[str]:
    """Yield each likely wrong move that `step` does not answer, and each reply that is no worse than `answer`."""
    answers = [position.parse_move(text) for text in step.answers]
    for move in scores.list_likely_wrong_moves(lesson.theme, position, answers):
        if str(move) not in (wrong.move for wrong in step.wrong):
            yield f"the likely wrong move {move} has no entry in wrong"
    for wrong in step.wrong:
        if wrong.reply:
            child = position.play(position.parse_move(wrong.move))
            reply = scores.score_move(child, child.parse_move(wrong.reply), node_limit)
            is_worse = reply.is_exact and answer.is_exact and -reply.score + 2 < answer.score
            if not (is_worse or 1 - reply.probability < answer.probability - scores.EQUAL_MARGIN):
                yield f"the reply {wrong.reply} does not punish {wrong.move}, and leaves {1 - reply.probability:.0%}"


def iter_structure_problems(lesson: Lesson) -> Iterator[str]:
    """Yield each way in which the strategy lesson `lesson` departs from: examples, exercises, exceptions, a game."""
    kinds = [step.kind for step in lesson.steps]
    if kinds[0] is not StepKind.EXAMPLE:
        yield "the first step is not an example"
    if StepKind.EXCEPTION not in kinds:
        yield "no step is an exception"
    if kinds[-1] is not StepKind.GAME:
        yield "the last step is not a game"


def iter_lesson_problems(lesson: Lesson, node_limit: int | None) -> Iterator[str]:
    """Yield the problems of `lesson`. If `node_limit` is None, or `lesson` is a tutorial, the engine is not used."""
    if lesson.kind is LessonKind.STRATEGY:
        yield from iter_structure_problems(lesson)
    for index, step in enumerate(lesson.steps):
        try:
            position = lesson.build_step_history(index).position
            problems = list(iter_format_problems(step, position))
            if node_limit and lesson.kind is not LessonKind.TUTORIAL and (step.answers or step.level):
                problems += iter_engine_problems(lesson, step, position, node_limit)
        except LoaError as error:
            problems = [str(error)]
        yield from (f"step {index + 1} ({step.title}): {problem}" for problem in problems)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ids", nargs="*", metavar="ID", help="the lessons to check; by default, all")
    parser.add_argument("--nodes", type=int, default=NODE_LIMIT, help="the node limit of each search")
    args = parser.parse_args(argv)
    problem_count = 0
    for lesson in map(get_lesson, args.ids) if args.ids else list_lessons():
        problems = list(iter_lesson_problems(lesson, args.nodes))
        print(f"{'MISS' if problems else 'ok  '} {lesson.id}: {len(lesson.steps)} steps", *problems, sep="\n    ")
        problem_count += len(problems)
    return int(bool(problem_count))


if __name__ == "__main__":
    sys.exit(main())
