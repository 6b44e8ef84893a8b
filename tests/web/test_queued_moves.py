"""Tests of moves that the web page queues while it is offline, in Chromium with phone emulation."""

import pytest
from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import expect

from tests.support.chromium import locate_button, locate_square, tap_move
from tests.support.helpers import run_cli
from tests.support.server_process import ServerProcess
from tests.web.test_daily_rollover import set_server_date
from tests.web.test_page import TWO_PLAYER_PATH, browser, expect_message, open_page

__all__ = ["browser", "open_page", "set_server_date"]


def open_tab(context, url):
    page = context.new_page()
    page.goto(url)
    return page


def start_correspondence_game(server, open_page):
    """Start a correspondence game on `server`, and return the browser pages of Black and White."""
    black = open_page(f"{server.page_url}/friend")
    black.get_by_label("Clock").select_option("7d")
    black.locator("select[name=side]").select_option("black")
    locate_button(black, "Make a link").tap()
    white = open_page(black.locator("pre").inner_text())
    locate_button(white, "Accept").tap()
    for page in (black, white):
        expect(page.locator(".clock")).to_have_count(2)
    return black, white


def play_move_while_offline(page, move):
    expect(page.locator(".movable").first).to_be_visible()
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_have_text("Offline")
    tap_move(page, move)
    expect_message(page, "Your move will be sent")


def count_stored_moves(page):
    return page.evaluate("Object.keys(localStorage).filter((key) => key.startsWith('move ')).length")


def wait_for_empty_move_queue(page):
    page.wait_for_function("() => !Object.keys(localStorage).some((key) => key.startsWith('move '))")


def test_queued_move_persists_after_failed_reload(server, open_page):
    black, white = start_correspondence_game(server, open_page)
    game_url = black.url
    play_move_while_offline(black, "b1b3")
    with pytest.raises(PlaywrightError, match="ERR_INTERNET_DISCONNECTED"):
        black.reload()
    black.close()
    black.context.set_offline(False)
    black = open_tab(black.context, game_url)
    for page in (white, black):
        expect_message(page, "Black moved b1 to b3")


def test_next_opened_page_sends_queued_moves_of_all_games(server, open_page):
    black, white = start_correspondence_game(server, open_page)
    context = black.context
    local_game = open_tab(context, server.page_url + TWO_PLAYER_PATH)

    expect(local_game.locator(".movable").first).to_be_visible()
    for page, move in ((black, "b1b3"), (local_game, "c1c3")):
        play_move_while_offline(page, move)
        page.close()
    context.set_offline(False)
    rules = open_tab(context, f"{server.page_url}/rules")
    expect_message(white, "Black moved b1 to b3")
    wait_for_empty_move_queue(rules)
    expect(rules.locator("#heading")).to_have_text("Rules and keys")
    local_game = open_tab(context, server.page_url + TWO_PLAYER_PATH)
    expect(local_game.locator("#moves")).to_have_text("1. c1-c3")
    locate_button(local_game, "Undo").tap()
    expect_message(local_game, "Undone")
    local_game.reload()
    expect(locate_square(local_game, "c1", "black")).to_be_visible()
    assert count_stored_moves(local_game) == 0


def test_rejected_queued_move_is_reported_until_dismissed(server, open_page):
    black, white = start_correspondence_game(server, open_page)
    play_move_while_offline(black, "b1b3")
    black.close()
    locate_button(white, "Abort").tap()
    if white.locator("dialog[open]").count():
        locate_button(white, "Yes").tap()
    expect(locate_button(white, "Abort")).to_have_count(0)
    black.context.set_offline(False)
    home = open_tab(black.context, server.page_url)
    notice = home.get_by_role("button", name="Your move b1b3 was not played")
    expect(notice).to_contain_text("The game ended before that move arrived.")
    home.reload()
    notice.tap()
    expect(notice).to_have_count(0)
    assert count_stored_moves(home) == 0


def test_saved_move_with_lost_response_shows_no_error(server, open_page):
    page = open_page("about:blank")

    def drop_move_responses(route):
        server_route, move_requests = route.connect_to_server(), []

        def forward_request(message):
            if '"move"' in message:
                move_requests.append(message)
            server_route.send(message)

        route.on_message(forward_request)
        server_route.on_message(lambda message: move_requests or route.send(message))

    page.route_web_socket("**/socket", drop_move_responses)
    page.goto(server.page_url + TWO_PLAYER_PATH)
    observer = open_tab(page.context, server.page_url + "/rules")
    observer.get_by_role("heading", name="Keys", exact=True).wait_for()
    tap_move(page, "b1b3")
    assert count_stored_moves(page) == 1
    observer.goto(server.page_url + TWO_PLAYER_PATH)
    expect(observer.locator("#moves")).to_have_text("1. b1-b3")
    wait_for_empty_move_queue(observer)
    expect(observer.locator("#notifications")).to_have_text("")


def test_queued_move_is_not_sent_for_another_player(server, open_page):
    member = open_page(f"{server.page_url}/you")
    locate_button(member, "Get a code for another device").tap()
    code = member.locator("pre").inner_text()
    account = open_page(f"{server.page_url}/you")
    account.get_by_label("I have a code").fill(code)
    daily = account.context.new_page()

    def drop_move_requests(route):
        server_route = route.connect_to_server()
        route.on_message(lambda message: '"move"' in message or server_route.send(message))

    daily.route_web_socket("**/socket", drop_move_requests)
    daily.goto(f"{server.page_url}/daily")
    tap_move(daily, "b1b3")
    assert count_stored_moves(daily) == 1
    daily.close()
    locate_button(account, "Link this browser").tap()
    expect(account.get_by_role("button", name="Your move b1b3 was not played")).to_contain_text("another player")
    member.goto(f"{server.page_url}/daily")
    expect(locate_square(member, "b1", "black")).to_be_visible()


def test_illegal_move_is_not_queued(server, open_page):
    page = open_page(server.page_url + TWO_PLAYER_PATH)
    locate_square(page, "b1", "black").tap()
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_have_text("Offline")
    locate_square(page, "b5").tap()
    expect_message(page, "not a legal move")
    assert count_stored_moves(page) == 0


def test_queued_move_is_not_applied_to_next_days_daily_game(set_server_date, data_directory, open_page):
    with ServerProcess(data_directory, "--web", "0", "--no-ssh") as server:
        page = open_page(f"{server.page_url}/daily")
        play_move_while_offline(page, "b1b3")
        set_server_date("2026-03-15")
        page.context.set_offline(False)
        expect(page.get_by_role("button", name="Your move b1b3 was not played")).to_contain_text("Daily 2026-03-14")
        expect(page.locator("#heading")).to_have_text("Daily 2026-03-15")
        expect(locate_square(page, "b1", "black")).to_be_visible()


def test_frozen_tab_opens_tournament_game_when_resumed(server, open_page):
    run_cli("club", "tournament", "new", "Cup", "--system", "round-robin")
    frozen, opponent = (open_page(f"{server.page_url}/tournament/1") for _ in range(2))
    for page in (frozen, opponent):
        locate_button(page, "Join").tap()
        expect(page.get_by_text("You are in")).to_be_visible()
    frozen.goto(server.page_url + TWO_PLAYER_PATH)
    play_move_while_offline(frozen, "b1b3")  # A locked phone also loses its socket.
    cdp_session = frozen.context.new_cdp_session(frozen)
    cdp_session.send("Page.setWebLifecycleState", {"state": "frozen"})
    run_cli("club", "tournament", "start", "1")
    expect(opponent.locator(".clock")).to_have_count(2)
    frozen.context.set_offline(False)
    cdp_session.send("Page.setWebLifecycleState", {"state": "active"})
    expect(frozen).to_have_url(opponent.url)
    expect(frozen.locator(".clock")).to_have_count(2)
    expect(locate_square(frozen, "b1", "black")).to_be_visible()
    wait_for_empty_move_queue(frozen)
