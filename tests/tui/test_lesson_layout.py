"""Tests that a lesson's text fits the smallest full layout."""

import textwrap

import pytest

from loa_tui.lessons.course import FrontEnd, list_lessons
from loa_tui.tui.screens.practice import PracticeScreen
from tests.support.app_driver import run_app
from tests.support.lessons import open_lesson

PANEL_COLUMN, PANEL_WIDTH = 51, 27


def count_wrapped_lines(*texts):
    return sum(len(textwrap.wrap(text, PANEL_WIDTH)) for text in texts)


@pytest.mark.parametrize("variant_key", ["loa", "reversi", "rollover"])
async def test_longest_step_shows_its_whole_task(user, variant_key):
    steps = {
        (lesson.id, number): step.resolve_text(FrontEnd.TERMINAL)
        for lesson in list_lessons()
        if lesson.variant.key == variant_key
        for number, step in enumerate(lesson.steps, 1)
    }
    key = max(steps, key=lambda key: count_wrapped_lines(steps[key].title, steps[key].text, steps[key].task))
    async with run_app(user) as app:
        await app.app.push_screen(PracticeScreen(open_lesson(user, *key)))
        await app.wait_for_text(f"step {key[1]} of")
        panel_text = " ".join(line[PANEL_COLUMN:] for line in app.text.splitlines())
        assert " ".join(steps[key].task.split()) in " ".join(panel_text.split())
