"""Tests of the course and the puzzles in Chromium."""

from playwright.sync_api import expect

from loa_tui.learning.puzzles import PuzzleKind, load_puzzles
from loa_tui.lessons.course import get_lesson
from tests.support.chromium import PHONE, locate_button, tap_move
from tests.web.test_page import browser, expect_message, open_page

__all__ = ["browser", "open_page"]


def test_refuted_move_is_retried_in_lesson(server, open_page):
    steps = get_lesson("safe-squares").steps
    number, wrong = next((number, wrong) for number, step in enumerate(steps, 1) for wrong in step.wrong if wrong.reply)
    page = open_page(f"{server.page_url}/learn/safe-squares/{number}", PHONE)
    tap_move(page, wrong.move)
    expect_message(page, wrong.text)
    locate_button(page, "Try again").tap()
    tap_move(page, steps[number - 1].answers[0])
    expect_message(page, steps[number - 1].praise)
    page.goto(f"{server.page_url}/learn")
    expect(page.get_by_role("button", name="Safe squares").first).to_contain_text(f"at step {number + 1} of")


def test_solved_puzzle_leads_to_another(server, open_page):
    page = open_page(f"{server.page_url}/puzzles/cutting/cutting-1", PHONE)
    tap_move(page, load_puzzles(PuzzleKind.CUTTING)[0].solution)
    expect_message(page, "Solved!")
    locate_button(page, "Next").tap()
    expect_message(page, "best way to split a group")
