"""Tests of the browser client, run in Chromium with touch screen emulation."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from loa_tui.storage.players import MAX_NAME_LENGTH
from tests.server.test_pending_connections import create_link_code, start_private_server
from tests.support import chromium
from tests.support.chromium import DESKTOP, LANDSCAPE_PHONE, PHONE, SMALL_PHONE, locate_button, locate_square, tap_move
from tests.support.helpers import SHORTEST_GAME, only_unix, run_cli
from tests.support.server_process import ServerProcess
from tests.support.ssh_clients import click_menu_row, needs_ssh, open_plain_mode_terminal, send_line
from tests.support.terminal import Terminal

AXE_PATH = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
TWO_PLAYER_PATH = "/new?game=loa&level=none&side=black&n=1"
IS_BROWSER_REQUIRED = bool(os.environ.get("LOA_REQUIRE_BROWSER"))
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not chromium.PATH:
        (pytest.fail if IS_BROWSER_REQUIRED else pytest.skip)("needs Chromium")
    with chromium.launch_browser() as chromium_browser:
        yield chromium_browser


@pytest.fixture
def open_page(browser):
    """A function that opens a URL in a new browser context. A script error or a CSP violation fails the test."""
    errors = []

    def open_url(url, size=PHONE, **options):
        page = chromium.open_page(browser, size, **options)
        page.on("pageerror", errors.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        page.goto(url)
        return page

    yield open_url
    for context in browser.contexts:
        context.close()
    assert errors == []


def expect_message(page, text):
    expect(page.locator("#message")).to_contain_text(text)


@needs_ssh
def test_browser_plays_full_game_against_ssh_client(server, open_page, get_key_path):
    with open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann:
        ann.wait_for_text("to move")
        send_line(ann, "invite 15+10 white", "/join/")
        phone = open_page(re.search(r"http\S+/join/\w+", ann.text)[0])
        expect(phone.get_by_text("ann invites you to play")).to_be_visible()
        locate_button(phone, "Accept").tap()
        ann.wait_for_text("has begun")
        moves = SHORTEST_GAME.split()
        for move, reply in zip(moves[::2], [*moves[1::2], ""], strict=True):
            expect(phone).to_have_title("Your move - Lines of Action")
            tap_move(phone, move)
            ann.wait_for_text(f"moved {move[:2]} to {move[2:]}")
            if reply:
                ann.send_keys(f"{reply}\r")
                expect_message(phone, f"White moved {reply[:2]} to {reply[2:]}")
        expect_message(phone, "You win!")
        ann.wait_for_text("Black wins")


def test_game_is_playable_by_touch(server, open_page):
    page = open_page(server.page_url)
    locate_button(page, "Play").tap()
    locate_square(page, "c1", "black").tap()
    expect(page.locator('[aria-label*="legal"]')).to_have_count(3)
    assert "".join(page.locator(".count").all_inner_texts()) == "66222222"
    cdp_session = page.context.new_cdp_session(page)
    for event_type, name in (("touchStart", "b1"), ("touchMove", "b2"), ("touchMove", "b3")):
        box = locate_square(page, name).bounding_box()
        cdp_session.send(
            "Input.dispatchTouchEvent", {"type": event_type, "touchPoints": [{"x": box["x"] + 20, "y": box["y"] + 20}]}
        )
    cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect_message(page, "White moved")
    locate_button(page, "Undo").tap()
    expect(locate_square(page, "b1", "black")).to_be_visible()
    locate_button(page, "Resign").tap()
    locate_button(page, "Yes").tap()
    expect_message(page, "You lose")


def test_selecting_magic_disc_square_previews_its_flips(server, open_page):
    page = open_page(server.page_url + TWO_PLAYER_PATH.replace("loa", "rollover"))
    tap_move(page, "f5")
    assert locate_square(page, "a1").bounding_box()["y"] < locate_square(page, "a8").bounding_box()["y"]
    tap_move(page, "f6")
    locate_button(page, "Magic row").tap()
    locate_square(page, "e6", "empty", "legal").tap()
    expect(locate_square(page, "f6", "white", "would flip")).to_be_visible()
    locate_square(page, "e6").tap()
    expect(page.get_by_text("e6=R")).to_be_visible()


def test_game_is_playable_by_keyboard(server, open_page):
    page = open_page(server.page_url + TWO_PLAYER_PATH, DESKTOP)
    for keys, expected in [
        ("", "Join all"),
        ("b 1 b 3", "Black moved b1 to b3"),
        ("ArrowLeft j Enter l l Space", "White moved a2 to c2"),
        ("c 1 Tab Enter", "Black moved c1 to"),
        ("u", "Undone"),
        (",", "Black moved b1 to b3"),
        (".", "White moved a2 to c2"),
        ("R y", "resign"),
    ]:
        for key in keys.split():
            page.keyboard.press(key)
        expect_message(page, expected)
    page.keyboard.press("Escape")
    expect(locate_button(page, "Play a friend")).to_be_visible()


def test_game_resumes_after_reload_disconnect_or_restart(data_directory, open_page):
    with ServerProcess(data_directory, "--web", "0", "--no-ssh") as server:
        page = open_page(server.page_url + TWO_PLAYER_PATH)
        tap_move(page, "b1b3")
        expect_message(page, "Black moved")
        page.get_by_label("Home").tap()
        expect(locate_button(page, "Play")).to_be_visible()
        page.go_back()
        page.reload()
        expect_message(page, "Black moved b1 to b3")
        page.context.set_offline(True)
        expect(page.get_by_text("Offline", exact=True)).to_be_visible()
        tap_move(page, "a2c2")
        expect(locate_square(page, "c2", "white")).to_be_visible()
        page.context.set_offline(False)
        expect_message(page, "White moved a2 to c2")
    expect(page.get_by_text("Offline", exact=True)).to_be_visible()
    tap_move(page, "c1a3")
    page.go_forward()
    with ServerProcess(data_directory, "--web", server.page_url.rpartition(":")[2], "--no-ssh"):
        page.get_by_role("button", name="Continue").tap()
        expect(page.get_by_text("1. b1-b3 a2-c2 2. c1xa3", exact=True)).to_be_visible()
        expect(page.get_by_text("Offline", exact=True)).to_have_count(0)


def test_layout_fits_each_viewport(server, open_page):
    page = open_page(f"{server.page_url}/you")
    widest_name = "W" * MAX_NAME_LENGTH
    page.get_by_label("Your name").fill(widest_name)
    locate_button(page, "Change name").tap()
    expect(page.get_by_text(f"You are {widest_name}")).to_be_visible()
    page.goto(f"{server.page_url}/friend")
    page.get_by_label("Clock").select_option("7d")
    locate_button(page, "Make a link").tap()
    locate_button(open_page(page.locator("pre").inner_text()), "Accept").tap()
    expect(page.locator(".clock[role=timer]")).to_have_count(2)
    for width, height in (PHONE, SMALL_PHONE, LANDSCAPE_PHONE, PHONE[::-1], SMALL_PHONE[::-1], DESKTOP):
        page.set_viewport_size({"width": width, "height": height})
        for element in page.locator("#board-frame, .clock").all():
            expect(element).to_be_in_viewport(ratio=0.999)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for target in page.locator("a, select, button:not(.square)").filter(visible=True).all():
            assert min(target.bounding_box()["width"], target.bounding_box()["height"]) >= 44
        assert (width, height) != PHONE or locate_square(page, "a1").bounding_box()["width"] >= 42


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_pages_pass_accessibility_checks(server, open_page, scheme):
    if not AXE_PATH.exists():
        (pytest.fail if IS_BROWSER_REQUIRED else pytest.skip)("needs axe-core, which make check-page installs")
    page = open_page(server.page_url + TWO_PLAYER_PATH, color_scheme=scheme)
    for move in SHORTEST_GAME.split():
        tap_move(page, move)
    expect_message(page, "Black wins")
    for path in [
        "/",
        "/game/1",
        "/game/1/review",
        "/daily",
        "/friend",
        "/setup",
        "/lobby",
        "/you",
        "/rules",
        "/learn/loa",
    ]:
        page.goto(server.page_url + path)
        page.locator("#components button, #actions button").first.wait_for()
        page.evaluate(AXE_PATH.read_text())
        violations = page.evaluate("axe.run()")["violations"]
        assert [
            (path, violation["id"]) for violation in violations if violation["impact"] in ("serious", "critical")
        ] == []
        assert page.evaluate("document.activeElement.tagName") != "INPUT"


def test_announcement_is_not_parsed_as_html(server, open_page):
    page = open_page(f"{server.page_url}/lobby")
    expect(locate_button(page, "Offer a game")).to_be_visible()
    run_cli("club", "say", text := "<img src=x onerror=alert(1)> <b>hello</b>")
    expect(page.get_by_role("alert")).to_contain_text(text)


@needs_ssh
def test_invitation_link_from_tui_starts_game(server, open_page, get_key_path):
    with Terminal(server.build_ssh_command("ann", get_key_path("ann"))) as ann:
        click_menu_row(ann, "Club", "Invite a friend by a link")
        click_menu_row(ann, "Invite a friend by a link", "Stakes")
        ann.send_keys("\r")
        ann.wait_for_text("█ ▄▄▄▄▄ █")
        locate_button(open_page(re.search(r"http\S+/join/\w+", ann.text)[0]), "Accept").tap()
        ann.wait_for_text("to move")


def test_lesson_returns_to_originating_page(server, open_page):
    page = open_page(f"{server.page_url}/setup")
    locate_button(page, "Rules and keys").tap()
    locate_button(page, "Learn Lines of Action").tap()
    locate_square(page, "b1", "black").tap()
    expect(page.get_by_text("b1 can reach")).to_be_attached()
    expect_message(page, "Move b1 up its column")
    locate_square(page, "b3").tap()
    locate_button(page, "Next").press("Enter")
    expect(locate_button(page, "Hint")).to_be_focused()
    page.get_by_label("Back").tap()
    expect(locate_button(page, "Start")).to_be_visible()


def test_review_draws_arrows_for_moves_its_comment_mentions(server, open_page):
    page = open_page(server.page_url + TWO_PLAYER_PATH)
    for move in SHORTEST_GAME.split():
        tap_move(page, move)
    page.get_by_text("Review", exact=True).tap()
    for role in ("played", "better"):
        expect(page.locator(f'.arrow[data-role="{role}"]')).to_be_visible()
        expect(page.locator(f'.symbol[data-role="{role}"]')).to_be_visible()
    locate_button(page, "Why?").tap()
    expect_message(page, "moves exactly")


def test_back_from_review_opened_by_url_returns_to_its_game(server, open_page):
    page = open_page(server.page_url + TWO_PLAYER_PATH)
    for move in SHORTEST_GAME.split():
        tap_move(page, move)
    expect(page.get_by_text("Review", exact=True)).to_be_visible()
    game_url = page.url
    for go_back in (page.locator("#home").tap, lambda: page.keyboard.press("Escape")):
        page.goto(f"{game_url}/review")
        expect(page.get_by_role("columnheader", name="Accuracy")).to_be_visible()
        go_back()
        expect(page).to_have_url(game_url)


@only_unix
def test_typed_link_code_is_retained_after_login_timeout(data_directory, open_page):
    with start_private_server(data_directory, "login-seconds=3") as server:
        code = create_link_code()
        page = open_page("about:blank")
        with page.expect_websocket() as websocket:
            page.goto(f"{server.page_url}/you")
        page.get_by_label("I have a code").fill(code)
        if not websocket.value.is_closed():
            websocket.value.wait_for_event("close")
        expect(page.get_by_label("I have a code")).to_have_value(code)
        expect(page.locator("#offline")).to_be_empty()
        locate_button(page, "Link this browser").tap()
        expect(page.get_by_text("You are bob.")).to_be_visible()
