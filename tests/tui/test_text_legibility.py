"""Tests that no screen truncates text or renders adjacent words without a separator."""

import re
from itertools import pairwise

import pytest
from textual.content import Content

from loa_tui.analysis.study.study import Study
from loa_tui.rules import VARIANTS
from loa_tui.tui.screens.review_summary import ReviewSummaryScreen
from loa_tui.tui.screens.study import StudyScreen
from loa_tui.tui.text import MessageLine
from loa_tui.tui.textual_patches.rendering import iter_visible_widgets
from tests.support.app_driver import run_app
from tests.support.helpers import build_random_history, play_moves, start_game
from tests.support.screen_tour import SCREEN_PATHS, navigate_to_screen, populate_user_session

pytestmark = pytest.mark.usefixtures("short_analysis_timeout")

SIZES = [(80, 24), (40, 14), (44, 40), (100, 30), (160, 48)]


def find_truncated_text(app):
    """Return the lines of `app` that end in an ellipsis or overflow their widget.

    The message line is exempt, because the help screen shows its full text.
    """
    text = re.sub(r"… \? more|[A-Za-z]+ing…", "", app.text)
    for row in app.screen.menu.rows if hasattr(app.screen, "menu") else ():
        if row.label.endswith("…"):  # The ellipsis indicates that the row opens a dialog.
            text = text.replace(row.label.split()[-1], "")
    defects = [line.strip() for line in text.splitlines() if "…" in line]
    for widget, region, clip in iter_visible_widgets(app.screen):
        if isinstance(widget, MessageLine) or widget.children or not isinstance(content := widget.render(), Content):
            continue
        width, height = widget.size
        lines = content.split() if widget.styles.text_wrap == "nowrap" else content.wrap(max(width, 1))
        scrolls = widget.parent.allow_vertical_scroll
        if not scrolls:
            height -= region.height - region.intersection(clip).height
        hidden_lines = [*lines[max(height, 0) :], *(line for line in lines if line.rstrip().cell_length > width)]
        defects += [f"{widget}: {line.plain}" for line in hidden_lines if line.plain.strip()]
    return defects


def find_unseparated_text(app):
    """Return the pairs of differently styled words or numbers that have no space between them."""

    def get_style_key(segment):
        return segment.style and (segment.style.color, segment.style.bgcolor, segment.style.bold)

    pairs = (
        pair
        for strip in app.render_strips()
        for pair in pairwise(strip)
        if get_style_key(pair[0]) != get_style_key(pair[1])
    )
    return [
        f"{left.text[-12:]}|{right.text[:12]}"
        for left, right in pairs
        if re.search(r"[^\W_]$", left.text) and re.match(r"[+-]?[^\W_]", right.text)
    ]


async def find_text_layout_defects(app):
    defects_by_size = {}
    for size in SIZES:
        await app.pilot.resize_terminal(*size)
        await app.wait_for_paint()
        if defects := find_truncated_text(app) + find_unseparated_text(app):
            defects_by_size[size] = defects
    return defects_by_size


@pytest.mark.parametrize("variant_key", VARIANTS)
async def test_game_screens_have_no_truncated_or_unseparated_text(user, variant_key):
    session = start_game(user, VARIANTS[variant_key], None)
    play_moves(session, " ".join(map(str, build_random_history(variant_key, 3, max_plies=31).moves)))
    async with run_app(user, session) as app:
        for screen in (None, ReviewSummaryScreen(session.game), StudyScreen(Study.from_game(user, session.game))):
            if screen:
                await app.app.push_screen(screen)
            if isinstance(screen, ReviewSummaryScreen):
                await app.run_until(lambda screen=screen: screen.controller.review.is_complete)
            elif screen:
                await app.press_keys("end")
                await app.wait_for_text("depth")
            assert not await find_text_layout_defects(app)
            await app.press_keys("?")
            assert not await find_text_layout_defects(app)
            await app.press_keys("escape")


@pytest.mark.parametrize("screen", SCREEN_PATHS)
async def test_no_screen_has_truncated_or_unseparated_text(user, screen):
    async with run_app(populate_user_session(user, "Club" in SCREEN_PATHS[screen])) as app:
        await navigate_to_screen(app, screen)
        assert not await find_text_layout_defects(app)
