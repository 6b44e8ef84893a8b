"""View models of the course and of the lists of puzzles, with the player's progress."""

from collections.abc import Container
from typing import NamedTuple

from loa_tui.learning import puzzles
from loa_tui.learning.puzzles import KINDS_BY_THEME, mistakes
from loa_tui.learning.tutor import compute_resume_step_index
from loa_tui.lessons import course
from loa_tui.lessons.course import Lesson, LessonKind
from loa_tui.presenters.practice import MISTAKES_SELECTOR
from loa_tui.rules import VARIANTS, Position, Variant, daily
from loa_tui.session.user_session import UserSession
from loa_tui.text import pluralize

PRACTICE_PUZZLE_COUNT = 5
"""The number of a lesson's puzzles that the player is asked to solve before the next lesson."""


class CourseItem(NamedTuple):
    """A lesson or a sequence of puzzles. `id` is the argument of `open_lesson` or of `open_puzzles`."""

    id: str
    is_lesson: bool
    title: str
    progress: str
    description: str
    position: Position


class CourseSection(NamedTuple):
    title: str
    items: list[CourseItem]


def _count_solved_puzzles(theme: str, progress: Container[str]) -> int:
    return sum(puzzle.position in progress for puzzle in puzzles.load_puzzles(KINDS_BY_THEME[theme]))


def _build_lesson_item(lesson: Lesson, progress: Container[str]) -> CourseItem:
    if step_index := compute_resume_step_index(lesson, progress):
        progress_text = f"at step {step_index + 1} of {lesson.step_count}"
    elif lesson.key not in progress:
        progress_text = pluralize(lesson.step_count, "step")
    elif lesson.kind is LessonKind.STRATEGY and (solved_count := _count_solved_puzzles(lesson.theme, progress)):
        progress_text = f"done ✓, {pluralize(solved_count, 'puzzle')}"
    else:
        progress_text = "done ✓"
    return CourseItem(lesson.id, True, lesson.title, progress_text, lesson.advice, lesson.first_position)


def _build_theme_item(lesson: Lesson, progress: Container[str]) -> CourseItem:
    theme_puzzles = puzzles.load_puzzles(KINDS_BY_THEME[lesson.theme])
    progress_text = f"{_count_solved_puzzles(lesson.theme, progress)} of {len(theme_puzzles)} solved"
    return CourseItem(lesson.id, False, lesson.title, progress_text, lesson.advice, lesson.first_position)


def _find_due_mistakes_item(user: UserSession) -> CourseItem | None:
    if not (due_mistakes := mistakes.list_due_mistakes(user)):
        return None
    position = VARIANTS[due_mistakes[0].game].create_position(due_mistakes[0].position)
    description = "Moves from your own games that you have yet to get right."
    return CourseItem(
        MISTAKES_SELECTOR, False, "Your mistakes", f"{len(due_mistakes)} to try again", description, position
    )


def _build_daily_puzzle_item(variant: Variant, progress: Container[str]) -> CourseItem:
    puzzle = puzzles.get_daily_puzzle(variant, daily.get_today())
    return CourseItem(
        variant.key,
        False,
        variant.title,
        "today's is solved ✓" if puzzle.position in progress else "new today",
        "Today's puzzle, and then more at your strength.",
        puzzle.kind.variant.create_position(puzzle.position),
    )


def find_next_item(user: UserSession) -> CourseItem:
    """Return the one thing for `user` to do next.

    That is the first of: an unfinished lesson, mistakes that are due, the puzzles of a finished lesson, a new lesson,
    and today's puzzle. New lessons are from a game whose course `user` has begun, if there is one.
    """
    progress, lessons = user.get_completed_item_keys(), course.list_lessons()
    if lesson := next((lesson for lesson in lessons if compute_resume_step_index(lesson, progress)), None):
        return _build_lesson_item(lesson, progress)
    if due_item := _find_due_mistakes_item(user):
        return due_item
    finished_lessons = [lesson for lesson in lessons if lesson.key in progress]
    for lesson in finished_lessons:
        if lesson.kind is LessonKind.STRATEGY and _count_solved_puzzles(lesson.theme, progress) < PRACTICE_PUZZLE_COUNT:
            item = _build_theme_item(lesson, progress)
            return item._replace(title=f"{item.title} puzzles")
    begun_variants = {lesson.variant for lesson in finished_lessons}
    new_lessons = [
        lesson
        for lesson in lessons
        if lesson.key not in progress and not (lesson.kind is LessonKind.TUTORIAL and lesson.variant in begun_variants)
    ]
    if new_lessons:
        return _build_lesson_item(min(new_lessons, key=lambda lesson: lesson.variant not in begun_variants), progress)
    return _build_daily_puzzle_item(lessons[0].variant, progress)


def list_lesson_sections(user: UserSession) -> list[CourseSection]:
    """Return each chapter of the course, with the progress of `user` in its lessons."""
    progress = user.get_completed_item_keys()
    return [
        CourseSection(
            f"{chapter.variant.title}: {chapter.title.lower()}",
            [_build_lesson_item(lesson, progress) for lesson in chapter.lessons],
        )
        for chapter in course.load_course()
    ]


def list_puzzle_sections(user: UserSession) -> list[CourseSection]:
    """Return today's puzzles with any due mistakes, and then each game's themes, with the progress of `user`."""
    progress, due_item = user.get_completed_item_keys(), _find_due_mistakes_item(user)
    daily_items = [_build_daily_puzzle_item(variant, progress) for variant in VARIANTS.values()]
    items_by_variant: dict[Variant, dict[puzzles.PuzzleKind, CourseItem]] = {}
    for lesson in course.list_lessons():
        if lesson.kind is LessonKind.STRATEGY:
            items = items_by_variant.setdefault(lesson.variant, {})
            items.setdefault(KINDS_BY_THEME[lesson.theme], _build_theme_item(lesson, progress))
    return [
        CourseSection("Today", [*daily_items, *filter(None, [due_item])]),
        *(CourseSection(variant.title, list(items.values())) for variant, items in items_by_variant.items()),
    ]


def list_lesson_json_objects(user: UserSession, variant: Variant | None) -> list[dict[str, object]]:
    """Return the output of `loa lessons --json` for the rules of `variant`, or for all games if it is None."""
    progress = user.get_completed_item_keys()
    return [
        {
            "id": lesson.id,
            "game": lesson.variant.key,
            "title": lesson.title,
            "steps": lesson.step_count,
            "completed": lesson.key in progress,
        }
        for lesson in course.list_lessons(variant)
    ]


def format_course(user: UserSession, variant: Variant | None = None) -> list[str]:
    """Return lines that list each lesson for the rules of `variant` by its ID, with the progress of `user`."""
    lesson_ids, lines = {lesson.id for lesson in course.list_lessons(variant)}, []
    for section in list_lesson_sections(user):
        if items := [item for item in section.items if item.id in lesson_ids]:
            lines += [
                f"{section.title}.",
                *(f"lesson {item.id}: {item.title}, {item.progress.replace(' ✓', '')}." for item in items),
            ]
    return lines


def is_lesson_in_progress(user: UserSession, lesson_id: str) -> bool:
    """Return whether `user` left the lesson `lesson_id` after its first step and before its end."""
    return bool(compute_resume_step_index(course.get_lesson(lesson_id), user.get_completed_item_keys()))
