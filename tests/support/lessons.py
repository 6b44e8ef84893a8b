"""Helpers that drive a `PracticeController`."""

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.lessons.course import FrontEnd, LessonKind, list_lessons
from loa_tui.presenters import practice

TUTORIALS = [lesson for lesson in list_lessons() if lesson.kind is LessonKind.TUTORIAL]


def open_lesson(user, lesson_id, step_number=None):
    return practice.open_lesson(user, lesson_id, FrontEnd.TERMINAL, step_number)


def run_task(controller):
    """Run the task of `controller`, if it has one, and return the view."""
    if task := controller.task:
        controller.complete_task(task, task.run(SearchLimits()))
    return controller.build_view()


def submit_move(controller, move):
    """Submit `move`, which may be notation, and return the view after its evaluation."""
    controller.submit_move(controller.exercise.history.position.parse_move(str(move)))
    return run_task(controller)


def solve_exercise(controller):
    """Play correct moves until the exercise of `controller` is solved, and return the view."""
    while not controller.exercise.is_solved:
        submit_move(controller, controller.exercise.find_correct_move(SearchLimits()))
    return controller.build_view()
