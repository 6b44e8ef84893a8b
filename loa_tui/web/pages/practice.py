"""The pages that list the course and the puzzles, and the board page for a lesson or a puzzle."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import override

from loa_tui.lessons.course import FrontEnd
from loa_tui.presenters import course, practice
from loa_tui.presenters.browser_session import BrowserSession
from loa_tui.presenters.course import CourseItem, CourseSection
from loa_tui.presenters.game import BackgroundTask
from loa_tui.presenters.practice import PracticeController, PracticeStatus, PracticeView
from loa_tui.rules import LoaError
from loa_tui.session.user_session import UserSession
from loa_tui.web import components
from loa_tui.web.components import Component, build_button, build_link
from loa_tui.web.page import Page, Params
from loa_tui.web.pages.setup import build_new_game_path

COURSE_PATH, PUZZLES_PATH = "/learn", "/puzzles"
# Each request repeats the path, and must stay within the server's limit on its size.
_MAX_PATH_PLY_COUNT = 200


def _build_item_link(item: CourseItem, is_primary: bool = False) -> Component:
    path = f"{COURSE_PATH if item.is_lesson else PUZZLES_PATH}/{item.id}"
    return build_link(item.title, path, item.progress, is_primary=is_primary)


def _iter_section_components(sections: Iterable[CourseSection]) -> Iterator[Component]:
    for section in sections:
        yield from components.build_section(section.title, list(map(_build_item_link, section.items)))


class CoursePage(Page):
    path, title = COURSE_PATH, "Learn"

    @override
    def build_components(self) -> list[Component]:
        return [
            *components.build_section("Next", [_build_item_link(course.find_next_item(self.user), is_primary=True)]),
            build_link("Puzzles", PUZZLES_PATH, "Today's, and by theme", key="p"),
            *_iter_section_components(course.list_lesson_sections(self.user)),
        ]


class PuzzleListPage(Page):
    path, title = PUZZLES_PATH, "Puzzles"

    @override
    def build_view(self) -> Component:
        return super().build_view() | {"backPath": COURSE_PATH}

    @override
    def build_components(self) -> list[Component]:
        return list(_iter_section_components(course.list_puzzle_sections(self.user)))


def _get_exercise_user(browser: BrowserSession) -> UserSession:
    """Return the session for a new exercise. It is in memory until the browser registers, so opening writes nothing."""
    return browser.user if browser.is_registered else browser.in_memory_session


class PracticePage(Page):
    """The board for the exercises of `controller`. `selector` is the lesson's ID, or the argument of `open_puzzles`.

    `path` names the current exercise, so that a phone which reconnects returns to it.
    """

    is_auxiliary = True

    def __init__(self, browser: BrowserSession, controller: PracticeController, selector: str) -> None:
        super().__init__(browser)
        self._controller, self._selector = controller, selector
        self.poll_events()

    @classmethod
    def from_lesson(
        cls, browser: BrowserSession, lesson_id: str, step_number: int | None, query: Params
    ) -> PracticePage:
        """Open the lesson `lesson_id` at the 1-based `step_number`, and after the moves in `query["moves"]`.

        If `step_number` is None, resume at the later of the stored step and the browser's bookmark, `query["step"]`.
        """
        user = _get_exercise_user(browser)
        controller = practice.open_lesson(user, lesson_id, FrontEnd.PAGE, step_number)
        if step_number is None and (step := controller.build_view().step):
            later_numbers = {str(number): number for number in range(step.number + 1, step.step_count + 1)}
            if bookmarked_number := later_numbers.get(query.get("step", "")):
                controller = practice.open_lesson(user, lesson_id, FrontEnd.PAGE, bookmarked_number)
        if moves := query.get("moves"):
            controller.restore_game_moves(moves.split("."))
        return cls(browser, controller, lesson_id)

    @classmethod
    def from_puzzles(cls, browser: BrowserSession, selector: str, puzzle_id: str | None) -> PracticePage:
        return cls(browser, practice.open_puzzles(_get_exercise_user(browser), selector, puzzle_id), selector)

    @property
    @override
    def background_task(self) -> BackgroundTask | None:
        return self._controller.task

    @override
    def on_task_done(self, task: BackgroundTask, result: object) -> None:
        self._controller.complete_task(task, result)

    @override
    def poll_events(self) -> bool:
        view = self._controller.build_view()
        if step := view.step:
            moves = (
                ".".join(self._controller.list_game_moves()[:_MAX_PATH_PLY_COUNT]) if view.is_game_in_progress else ""
            )
            self.path = f"{COURSE_PATH}/{step.lesson_id}/{step.number}{f'?moves={moves}' if moves else ''}"
            self.title = f"{step.number} of {step.step_count}: {step.title}"
        else:
            self.path = f"{PUZZLES_PATH}/{self._selector}{f'/{view.puzzle.id}' if view.puzzle else ''}"
            self.title = view.title
        return False

    def _build_token(self, view: PracticeView) -> str:
        """Return a string that differs between any two views in which a command has different effects."""
        status = "open" if view.can_move else view.status.name
        return f"{self.path.partition('?')[0]}/{view.title}/{len(view.history.moves)}/{status}"

    @override
    def run_command(self, params: Params) -> None:
        """Run the command, unless it was given in an earlier view, as by a double tap."""
        if params.get("token") in (None, self._build_token(self._controller.build_view())):
            super().run_command(params)

    @override
    def get_handlers(self) -> Mapping[str, Callable[[Params], object]]:
        controller = self._controller
        return {
            "move": self._submit_move,
            "hint": lambda params: controller.request_hint(),
            "retry": lambda params: controller.retry_exercise(),
            "restart": lambda params: controller.restart_exercise(),
            "next": self._advance_exercise,
        }

    def _submit_move(self, params: Params) -> None:
        if not (view := self._controller.build_view()).can_move:
            return
        position = view.history.position
        position.play(move := position.parse_move(params.get("value", "")))
        with suppress(LoaError):  # If the server refuses a new player, the exercise goes on in memory.
            self._controller.set_user(self.browser.get_or_register_user())
        self._controller.submit_move(move)

    def _advance_exercise(self, params: Params) -> None:
        view = self._controller.build_view()
        if (view.can_skip or view.status is PracticeStatus.SOLVED) and not self._controller.advance_exercise():
            setup = self._controller.find_next_game_setup()
            self.next_path = build_new_game_path(self.user, setup) if setup else PUZZLES_PATH

    @override
    def build_view(self) -> Component:
        view = self._controller.build_view()
        board = components.build_board(
            view.history, view.can_move, view.side, view.arrow, marked_squares=view.marked_squares
        )
        if view.shows_groups:
            board["groups"] = components.get_piece_group_numbers(view.history.position, view.side)
        page_view: Component = {
            "board": board,
            "token": self._build_token(view),
            "message": _format_message(view),
            "actions": _list_buttons(view),
            "components": [],
        }
        if step := view.step:
            lesson_path, resume_number = f"{COURSE_PATH}/{step.lesson_id}", step.number + (not view.task)
            page_view["bookmark"] = [
                lesson_path,
                f"?step={resume_number}" if 1 < resume_number <= step.step_count else "",
            ]
            page_view["components"] = [
                *([components.build_paragraph(step.text, is_muted=True)] if view.message and view.can_move else []),
                *([build_link("Start again", f"{lesson_path}/1")] if step.number > 1 else []),
            ]
        return page_view


def _format_message(view: PracticeView) -> str:
    if view.status is PracticeStatus.THINKING:
        return "Thinking…"
    if view.message:
        return f"{view.message} {view.task}" if view.can_move else view.message
    if view.step and not view.is_game_in_progress:
        return f"{view.step.text} {view.task}"
    return f"{view.last_moves_text} {view.task}".strip()


def _list_buttons(view: PracticeView) -> list[Component]:
    if view.status is PracticeStatus.SOLVED:
        label = "Next" if view.continue_label == "go on" else view.continue_label.capitalize()
        return [build_button(label, "next", key="n", is_primary=True)]
    if view.status is PracticeStatus.REFUTED:
        return [build_button("Try again", "retry", key="n", is_primary=True)]
    buttons = [build_button("Hint", "hint", key="i")]
    if view.can_skip and view.history.moves:
        buttons.append(build_button("Restart", "restart", key="u"))
    return [*buttons, build_button("Skip", "next", key="n")] if view.can_skip else buttons
