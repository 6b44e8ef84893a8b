"""Screens that list the course's lessons, and the puzzles."""

from collections.abc import Iterable
from functools import partial
from typing import override

from loa_tui.presenters import course
from loa_tui.presenters.course import CourseItem, CourseSection
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.screens.practice import build_lesson_screen, build_puzzle_screen
from loa_tui.tui.widgets.menu import Menu, Row

_LABEL_WIDTH = 27


def _build_rows(screen: BaseScreen, sections: Iterable[CourseSection]) -> list[Row]:
    """Return a heading for each of `sections`, followed by rows that open its items above `screen`."""

    def open_item(item: CourseItem) -> None:
        screen.app.push_screen((build_lesson_screen if item.is_lesson else build_puzzle_screen)(screen.user, item.id))

    rows = []
    for section in sections:
        rows.append(Row(section.title))
        rows += [
            Row(
                f"  {item.title}",
                item.progress,
                partial(open_item, item),
                description=item.description,
                position=item.position,
                item_id=section.title if len(section.items) == 1 else (section.title, item.id),
            )
            for item in section.items
        ]
    return rows


class LessonListScreen(BaseScreen):
    def __init__(self) -> None:
        super().__init__()
        self.body = self.menu = Menu(lambda: _build_rows(self, self._list_sections()), "start", _LABEL_WIDTH)

    def _list_sections(self) -> list[CourseSection]:
        return [CourseSection("Next", [course.find_next_item(self.user)]), *course.list_lesson_sections(self.user)]

    @override
    def update_view(self) -> None:
        self.show_title("Lessons")
        self.menu.reload_rows()


class PuzzleListScreen(BaseScreen):
    def __init__(self) -> None:
        super().__init__()
        self.body = self.menu = Menu(
            lambda: _build_rows(self, course.list_puzzle_sections(self.user)), "solve", _LABEL_WIDTH
        )

    @override
    def update_view(self) -> None:
        self.show_title("Puzzles")
        self.menu.reload_rows()
