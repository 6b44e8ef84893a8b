"""Tests of saved games, linked devices and tutorial progress in the web front end, run against a server process."""

from playwright.sync_api import expect

from tests.support.chromium import NARROW_PHONE, locate_button, tap_move
from tests.support.helpers import run_cli
from tests.support.lessons import TUTORIALS
from tests.support.ssh_clients import needs_ssh, open_plain_mode_terminal, send_line
from tests.web.test_page import TWO_PLAYER_PATH, browser, expect_message, open_page

__all__ = ["browser", "open_page"]


def test_anonymous_tutorial_progress_is_restored_in_new_tab(server, open_page):
    page, step = open_page(f"{server.page_url}/learn/loa", NARROW_PHONE), TUTORIALS[0].steps[0]
    tap_move(page, step.answers[0].replace("-", ""))
    expect(locate_button(page, "Next")).to_be_visible()
    new_page = page.context.new_page()
    page.close()
    new_page.goto(server.page_url)
    new_page.get_by_role("button", name="Learn").tap()
    new_page.get_by_role("button", name="at step 2").first.tap()
    expect(new_page.locator("#heading")).to_contain_text("2 of ")
    locate_button(new_page, "Start again").tap()
    expect(new_page.locator("#heading")).to_contain_text("1 of ")


def test_game_is_deleted_from_the_start_page(server, open_page):
    page = open_page(server.page_url + TWO_PLAYER_PATH, NARROW_PHONE)
    tap_move(page, "b1b3")
    expect_message(page, "b1 to b3")
    page.goto(server.page_url)
    expect(page.get_by_role("button", name="Continue")).to_have_count(1)
    locate_button(page, "Delete game 1").tap()
    locate_button(page, "Yes").tap()
    expect(page.get_by_role("button", name="Continue")).to_have_count(0)


@needs_ssh
def test_linked_devices_appear_in_each_others_device_lists(server, open_page, get_key_path):
    with open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann:
        ann.wait_for_text("to move")
        phone = open_page(f"{server.page_url}/you", NARROW_PHONE)
        phone.get_by_label("I have a code").fill(run_cli("club", "link", "ann")[1].split()[-1])
        locate_button(phone, "Link this browser").tap()
        expect(phone.get_by_text("OpenSSH key, last seen today")).to_be_visible()
        send_line(ann, "keys", "Key 2: Chrome on ")
