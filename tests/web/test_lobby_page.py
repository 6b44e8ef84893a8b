"""Tests of the lobby page's name field in Chromium."""

from playwright.sync_api import expect

from tests.support.chromium import locate_button
from tests.web.test_page import browser, open_page

__all__ = ["browser", "open_page"]


def create_challenge(page, name):
    page.get_by_label("Your name").fill(name)
    locate_button(page, "Offer it in the lobby").tap()
    expect(page.get_by_text("Withdraw your offer")).to_be_visible()


def test_accepting_challenge_submits_name_typed_before_lobby_update(server, open_page):
    create_challenge(sender := open_page(f"{server.page_url}/friend"), "ann")
    receiver = open_page(f"{server.page_url}/lobby")
    receiver.get_by_label("Your name").fill("bob")
    create_challenge(open_page(f"{server.page_url}/friend"), "cy")
    expect(receiver.get_by_text("Accept cy's offer")).to_be_visible()
    receiver.get_by_text("Accept ann's offer").tap()
    expect(sender.locator("#top-player")).to_contain_text("bob")
