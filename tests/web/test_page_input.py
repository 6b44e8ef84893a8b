"""Tests of the web page's tap input, keyboard input and status messages, in Chromium with phone emulation."""

import pytest
from playwright.sync_api import expect

from tests.support.chromium import locate_button, locate_square, tap_move
from tests.support.helpers import SHORTEST_GAME
from tests.web.test_page import TWO_PLAYER_PATH, browser, expect_message, open_page
from tests.web.test_queued_moves import start_correspondence_game

__all__ = ["browser", "open_page"]

SOCKET_RECORDER_SCRIPT = """
    window.requests = [];
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (text) {
        window.socket = this;
        requests.push(JSON.parse(text));
        send.call(this, text);
    };
"""


@pytest.fixture
def open_page_with_request_log(server, open_page):
    """Return a function that opens a URL path in a new page, and logs its requests in `window.requests`."""

    def open_path(path):
        page = open_page("about:blank")
        page.add_init_script(SOCKET_RECORDER_SCRIPT)
        page.goto(server.page_url + path)
        page.locator(".movable, .legal").first.wait_for()
        return page

    return open_path


def pause_page_animations(page):
    """Pause the animations of `page`, and return a function that resumes them.

    The page ignores taps for a short interval, which it measures with an animation. Pausing the animations prevents
    that interval from expiring while a test runs.
    """
    cdp_session = page.context.new_cdp_session(page)
    page.wait_for_function("() => document.getAnimations().length === 0")
    cdp_session.send("Animation.setPlaybackRate", {"playbackRate": 0})
    return lambda: cdp_session.send("Animation.setPlaybackRate", {"playbackRate": 1})


def tap_without_actionability_checks(page, locator):
    box = locator.bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def list_sent_moves_and_actions(page):
    return [request["value"] for request in page.evaluate("requests") if request["cmd"] in ("move", "action")]


def inject_view(page, **fields):
    """Simulate a WebSocket message from the server that sends `page` a view containing `fields`.

    The view has no board unless `fields` includes a board.
    """
    view = {"path": page.evaluate("location.pathname + location.search"), "heading": "Test", "title": "Test"}
    page.evaluate("(view) => socket.onmessage({ data: JSON.stringify(view) })", view | {"components": []} | fields)


def test_double_tap_on_play_again_does_not_affect_new_game(open_page_with_request_log):
    page = open_page_with_request_log(TWO_PLAYER_PATH)
    for move in SHORTEST_GAME.split():
        tap_move(page, move)
    locate_button(page, "Play again").wait_for()
    resume_tap_guards = pause_page_animations(page)
    tap_without_actionability_checks(page, locate_button(page, "Play again"))
    locate_button(page, "Hint").wait_for()
    for target in (locate_button(page, "Hint"), locate_square(page, "b1"), page.get_by_label("Home")):
        tap_without_actionability_checks(page, target)
    assert list_sent_moves_and_actions(page)[-1] == "rematch"
    expect(page.locator(".square.selected")).to_have_count(0)
    page.keyboard.type("b1b3")
    expect_message(page, "Black moved b1 to b3")
    resume_tap_guards()
    locate_button(page, "Undo").tap()
    expect_message(page, "Undone")


def test_double_tap_on_accept_does_not_affect_rematch_game(server, open_page):
    black, white = start_correspondence_game(server, open_page)
    for page, move in ((black, "b1b3"), (white, "a2c2")):
        tap_move(page, move)
    for label in ("Resign", "Yes", "Rematch"):
        locate_button(black, label).tap()
    locate_button(white, "Accept rematch").wait_for()
    previous_url = white.url
    pause_page_animations(white)
    tap_without_actionability_checks(white, locate_button(white, "Accept rematch"))
    expect(white).not_to_have_url(previous_url)
    white.evaluate("addEventListener('click', (event) => (window.clickedTag = event.target.tagName))")
    for button in white.locator("#actions button").all():
        tap_without_actionability_checks(white, button)
        assert white.evaluate("window.clickedTag") != "BUTTON"
    white.keyboard.type("b1b3")
    expect_message(black, "Black moved b1 to b3")


def test_dialog_ignores_second_tap_of_double_tap(open_page_with_request_log):
    page = open_page_with_request_log(TWO_PLAYER_PATH.replace("loa", "reversi"))
    for move in ("f5", "f6"):
        tap_move(page, move)
    expect(page.locator("#moves")).to_contain_text("f6")
    resume_tap_guards = pause_page_animations(page)
    tap_without_actionability_checks(page, locate_button(page, "Resign"))
    tap_without_actionability_checks(page, locate_button(page, "Yes"))
    expect(page.locator("dialog")).to_be_visible()
    resume_tap_guards()
    pause_page_animations(page)
    tap_without_actionability_checks(page, locate_button(page, "No"))
    tap_without_actionability_checks(page, locate_square(page, "e6", "empty", "legal"))
    expect(page.locator("dialog")).to_be_hidden()
    assert list_sent_moves_and_actions(page) == ["f5", "f6"]


def test_only_changed_controls_ignore_taps(open_page_with_request_log):
    page = open_page_with_request_log(TWO_PLAYER_PATH)

    def build_button(label):
        return {"type": "button", "label": label, "cmd": "action", "value": label}

    page.evaluate("() => { socket.send = (text) => requests.push(JSON.parse(text)); }")
    inject_view(page, components=[build_button(label) for label in ("same", "replaced", "moved")])
    pause_page_animations(page)
    labels = ("same", "new", "inserted", "moved")
    inject_view(page, components=[build_button(label) for label in labels], toasts=[build_button("toast")])
    for label in ("toast", *labels, "same"):
        tap_without_actionability_checks(page, locate_button(page, label))
    assert list_sent_moves_and_actions(page) == ["same"]


def test_board_accepts_taps_immediately_after_opponents_move(open_page_with_request_log):
    page = open_page_with_request_log(TWO_PLAYER_PATH)
    pause_page_animations(page)
    for move in SHORTEST_GAME.split()[:3]:
        locate_square(page, move[:2]).and_(page.locator(".movable")).wait_for()
        for square in (move[:2], move[2:]):
            tap_without_actionability_checks(page, locate_square(page, square))
    assert list_sent_moves_and_actions(page) == SHORTEST_GAME.split()[:3]


def test_error_is_shown_with_result_until_next_command(open_page_with_request_log):
    page = open_page_with_request_log(TWO_PLAYER_PATH)
    for move in SHORTEST_GAME.split():
        tap_move(page, move)
    expect_message(page, "Black wins")
    page.evaluate("socket.send(JSON.stringify({ cmd: 'move', value: 'a2c2', token: 'stale' }))")
    expect(page.locator("#error")).to_contain_text("The game ended")
    expect_message(page, "Black wins")
    page.get_by_label("Earlier").tap()
    expect(page.locator("#error")).to_be_empty()


def test_error_is_cleared_by_next_position_change(server, open_page):
    page = open_page(server.page_url + TWO_PLAYER_PATH)
    tap_move(page, "b1b3")
    expect_message(page, "Black moved")
    for square in ("a2", "h8"):
        locate_square(page, square).tap()
    expect(page.locator("#error")).not_to_be_empty()
    expect_message(page, "Black moved b1 to b3")
    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    tap_move(other_tab, "a2c2")
    expect(page.locator("#message")).to_have_text("White moved a2 to c2.")


@pytest.mark.parametrize(("hint", "pressed_labels"), [("e6=R", ["Magic row"]), ("e6=C", ["Magic column"]), ("e6", [])])
def test_hint_selects_disc_type_of_suggested_move(open_page_with_request_log, hint, pressed_labels):
    page = open_page_with_request_log(TWO_PLAYER_PATH.replace("loa", "rollover"))
    moves = dict.fromkeys(("e6", "e6=R", "e6=C"), "e5")
    board = {"family": "reversi", "cells": "." * 64, "orientation": {}, "last": "", "hint": "", "moves": moves}
    board |= {"turn": "b", "counts": {}, "marked": ""}
    inject_view(page, board=board)
    page.keyboard.press("m")
    inject_view(page, board=board | {"hint": hint})
    expect(page.locator('[aria-pressed="true"]')).to_have_text(pressed_labels)


def test_board_orientation_resets_in_next_game(server, open_page):
    page = open_page(server.page_url + TWO_PLAYER_PATH)
    first_square = page.locator(".square").first
    page.locator(".movable").first.wait_for()
    page.keyboard.type("vb1b3")
    expect_message(page, "Black moved")
    page.keyboard.press("?")
    expect(page.locator("#heading")).to_have_text("Rules and keys")
    page.keyboard.press("Escape")
    expect_message(page, "Black moved")
    expect(first_square).to_have_accessible_name("h1, empty")
    tap_move(page, "a2c2")
    for label in ("Resign", "Yes", "Play again"):
        locate_button(page, label).tap()
    expect(first_square).to_have_accessible_name("a8, empty")


KEY_EVENTS = {
    "shift": [
        {"key": "B", "shiftKey": True},
        {"key": "Shift", "shiftKey": True},
        {"key": "1"},
        *({"key": key} for key in "B3"),
    ],
    "caps-lock": [{"key": key, "modifierCapsLock": True} for key in "B1B3"],
    "full-width": [{"key": key} for key in "\N{FULLWIDTH LATIN SMALL LETTER B}\uff11\uff22\uff13"],
    "input-method": [{"key": "Process", "code": code} for code in ("KeyB", "Digit1", "KeyB", "Digit3")],
}


def dispatch_keydown_events(page, *events):
    page.evaluate(
        "(events) => events.map((init) => document.dispatchEvent(new KeyboardEvent('keydown', init)))", events
    )


def test_typed_move_ignores_letter_case_or_width(server, open_page):
    page = open_page(server.page_url + TWO_PLAYER_PATH)
    for events in KEY_EVENTS.values():
        locate_square(page, "b1").and_(page.locator(".movable")).wait_for()
        dispatch_keydown_events(page, *events)
        expect_message(page, "Black moved b1 to b3")
        dispatch_keydown_events(page, {"key": "U", "modifierCapsLock": True})
        expect_message(page, "Undone")


def test_resign_key_requires_shift_when_caps_lock_is_on(server, open_page):
    page = open_page(server.page_url + TWO_PLAYER_PATH)
    for move in ("b1b3", "a2c2"):
        tap_move(page, move)
    expect_message(page, "White moved")
    dispatch_keydown_events(page, {"key": "R", "modifierCapsLock": True})
    expect(page.locator("dialog")).to_be_hidden()
    dispatch_keydown_events(
        page, {"key": "r", "modifierCapsLock": True, "shiftKey": True}, {"key": "Y", "modifierCapsLock": True}
    )
    expect_message(page, "resign")


def test_piece_selected_by_keyboard_is_drawn_over_focused_square(server, open_page):
    page = open_page(server.page_url + TWO_PLAYER_PATH)
    page.locator(".movable").first.wait_for()
    page.keyboard.type("b1")
    expect(page.locator(".square.selected:focus-visible")).to_be_visible()
    assert page.locator(".piece.selected").evaluate("""(piece) => {
        piece.style.pointerEvents = "auto";
        const { x, y, width } = piece.getBoundingClientRect();
        return document.elementFromPoint(x + width / 2, y + width / 2) === piece;
    }""")
