"""Print lessons as a learner sees them on the page, with every answer that a step can give."""

import argparse
from collections.abc import Iterator

from loa_tui.lessons.course import FrontEnd, Lesson, StepKind, get_lesson, list_lessons
from loa_tui.rules import BLACK, WHITE, Position

_SYMBOLS = {BLACK: "B", WHITE: "W", None: "."}


def format_diagram(position: Position) -> str:
    """Return `position` as rows of B, W and dots, oriented as on the screen."""
    rows = range(8) if position.FIRST_ROW_ON_TOP else reversed(range(8))
    lines = [
        f"{row + 1} {' '.join(_SYMBOLS[position.get_side_at(8 * row + column)] for column in range(8))}" for row in rows
    ]
    return "\n".join([*lines, "  a b c d e f g h"])


def iter_transcript(lesson: Lesson) -> Iterator[str]:
    yield f"# {lesson.variant.title}: {lesson.title} ({lesson.id})\n{lesson.advice}"
    for index, unresolved_step in enumerate(lesson.steps):
        step, history = unresolved_step.resolve_text(FrontEnd.PAGE), lesson.build_step_history(index)
        position = history.position
        answers = [position.format_move(position.parse_move(answer)) for answer in step.answers]
        yield f"\n## Step {index + 1}: {step.title}\n{format_diagram(position)}"
        yield f"(You are {position.turn.display_name}.)"
        if step.moves:
            yield f"(Last move: {history.describe_ply(len(history.moves) - 1)})"
        if step.marks:
            yield f"(Ringed: {' '.join(step.marks)})"
        if step.kind is StepKind.EXAMPLE:
            yield f"(Drawn on the board: {answers[0]})"
        yield f"{step.text}\nTask: {step.task}"
        if step.nudge:
            yield f"Hint: {step.nudge}"
        yield from (f"If {position.format_move(position.parse_move(wrong.move))}: {wrong.text}" for wrong in step.wrong)
        yield f"After {' or '.join(answers) or 'a win'}: {step.praise}"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", metavar="ID", help="the lessons to print; by default, all")
    args = parser.parse_args(argv)
    for lesson in map(get_lesson, args.ids) if args.ids else list_lessons():
        print(*iter_transcript(lesson), "", sep="\n")


if __name__ == "__main__":
    main()
