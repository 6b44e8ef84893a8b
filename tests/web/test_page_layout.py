"""Tests of the layout of the web pages in Chromium, in the viewport of a narrow phone."""

import pytest
from playwright.sync_api import expect

from loa_tui.storage.players import MAX_NAME_LENGTH
from tests.support.chromium import NARROW_PHONE, locate_button, tap_move
from tests.support.helpers import SHORTEST_GAME, run_cli
from tests.web.test_page import TWO_PLAYER_PATH, browser, expect_message, open_page

__all__ = ["browser", "open_page"]

WIDEST_NAME = "W" * MAX_NAME_LENGTH
# Returns the page's width at each root font size. A phone's layout viewport grows to fit an overflow.
WIDTH_SCRIPT = """() => ["200%", ""].map((fontSize) => {
    document.documentElement.style.fontSize = fontSize;
    return document.documentElement.scrollWidth;
})"""


def assert_fits_width(page):
    page.locator("#components > *, #actions > *").first.wait_for()
    assert (page.url, page.evaluate(WIDTH_SCRIPT)) == (page.url, [NARROW_PHONE[0]] * 2)


def rename_player(page, name):
    page.get_by_label("Your name").fill(name)
    locate_button(page, "Change name").tap()
    expect(page.get_by_text(f"You are {name}")).to_be_visible()


def start_tournament_game(server, open_page):
    """Start a tournament game between two players with maximum-width names, and return their pages."""
    run_cli("club", "tournament", "new", WIDEST_NAME, "--system", "round-robin")
    pages = [open_page(f"{server.page_url}/you", NARROW_PHONE) for _ in range(2)]
    for page, name in zip(pages, (WIDEST_NAME, WIDEST_NAME[:-1] + "M"), strict=True):
        rename_player(page, name)
        page.goto(f"{server.page_url}/tournament/1")
        locate_button(page, "Join").tap()
        expect(page.get_by_text("You are in")).to_be_visible()
    run_cli("club", "tournament", "start", "1")
    for page in pages:
        expect(page.locator(".clock")).to_have_count(2)
    return pages


def test_every_page_fits_long_names_in_large_text(server, open_page):
    page, _ = start_tournament_game(server, open_page)
    run_cli("club", "say", WIDEST_NAME * 3)
    expect(page.locator("#toasts")).to_contain_text(WIDEST_NAME)
    assert_fits_width(page)
    spectator = open_page(page.url, NARROW_PHONE)
    assert_fits_width(spectator)
    for path in ("/tournament/1", "/lobby", "/", "/setup", "/rules", "/learn/loa", "/daily"):
        spectator.goto(server.page_url + path)
        assert_fits_width(spectator)
    sender = open_page(f"{server.page_url}/you", NARROW_PHONE)
    rename_player(sender, "M" + WIDEST_NAME[1:])
    assert_fits_width(sender)
    sender.goto(f"{server.page_url}/friend")
    assert_fits_width(sender)
    locate_button(sender, "Make a link").tap()
    spectator.goto(sender.locator("pre").inner_text())
    for invitation_page in (sender, spectator):
        assert_fits_width(invitation_page)
    spectator.goto(server.page_url + TWO_PLAYER_PATH)
    for move in SHORTEST_GAME.split():
        tap_move(spectator, move)
    expect_message(spectator, "Black wins")
    assert_fits_width(spectator)
    locate_button(spectator, "Review").tap()
    locate_button(spectator, "Why?").wait_for()
    assert_fits_width(spectator)


@pytest.mark.parametrize("size", [NARROW_PHONE, NARROW_PHONE[::-1]])
def test_notifications_do_not_overlap_the_header(server, open_page, size):
    page = open_page(server.page_url + TWO_PLAYER_PATH, size)
    tap_move(page, "b1b3")
    expect_message(page, "Black moved")
    for index in range(3):
        run_cli("club", "say", f"{'A long announcement. ' * 8}{index}")
    last_toast = page.locator("#toasts > *").last
    expect(last_toast).to_contain_text("2")
    header_box, notifications_box = (page.locator(name).bounding_box() for name in ("header", "#notifications"))
    assert notifications_box["y"] >= header_box["y"] + header_box["height"]
    expect(page.locator("#notifications")).to_be_in_viewport(ratio=0.99)


def test_first_move_timer_is_not_in_an_aria_live_region(server, open_page):
    pages = start_tournament_game(server, open_page)
    black = next(page for page in pages if page.locator(".movable").count())
    timer = black.locator("#actions").get_by_role("timer")
    announcement = black.locator("#live-region").inner_text()
    assert "first move" in announcement
    expect(timer).not_to_have_text(timer.inner_text())
    assert timer.evaluate("(timer) => timer.closest('[role=status], [role=alert], [aria-live]')") is None
    expect(black.locator("#live-region")).to_have_text(announcement)
