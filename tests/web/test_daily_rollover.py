"""Tests that an unfinished daily challenge game can be continued after midnight UTC, on a real server."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.chromium import tap_move
from tests.support.server_process import ServerProcess
from tests.support.ssh_clients import needs_ssh, open_plain_mode_terminal, send_line
from tests.support.websocket_client import iter_components
from tests.web.test_page import browser, expect_message, open_page

__all__ = ["browser", "open_page"]


@pytest.fixture
def set_server_date(tmp_path, monkeypatch):
    clock_file = tmp_path / "clock"
    monkeypatch.setenv("DAILY_CLOCK_FILE", str(clock_file))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("file_clock")))

    def set_date(day):
        (temporary_file := tmp_path / "clock.new").write_text(f"{day}T00:00+00:00")
        temporary_file.replace(clock_file)

    set_date("2026-03-14")
    return set_date


@pytest.fixture
def server(set_server_date, server):
    return server


def list_game_paths(view):
    return [component["href"] for component in iter_components(view) if component.get("href", "").startswith("/game/")]


async def start_daily_attempt(open_tab, server):
    ann = await open_tab(server, "ann", "/daily")
    await ann.play_move("b1b3")
    await ann.wait_for_view(lambda view: view["board"]["moves"])
    return ann


async def test_queued_move_is_played_after_midnight(server, open_tab, set_server_date):
    previous_view = (await start_daily_attempt(open_tab, server)).view
    set_server_date("2026-03-15")
    ann = await open_tab(server, "ann", previous_view["path"])
    assert (ann.view["heading"], ann.view["token"]) == ("Daily 2026-03-14 · ranked", previous_view["token"])
    move = next(iter(previous_view["board"]["moves"]))
    assert (await ann.run_action("move", move, token=previous_view["token"]))["board"]["last"] == move


async def test_reconnecting_after_midnight_reopens_started_daily_challenge(server, open_tab, set_server_date):
    ann = await open_tab(server, "ann", "/daily")
    initial_view = ann.view
    await ann.play_move("b1b3")
    set_server_date("2026-03-15")
    ann = await open_tab(server, "ann", initial_view["path"])
    assert (ann.view["heading"], ann.view["path"]) == ("Daily 2026-03-14 · ranked", "/game/1")
    assert ann.view["token"] != initial_view["token"]


async def test_url_of_unplayed_past_daily_challenge_opens_todays_challenge(server, open_tab):
    ann = await open_tab(server, "ann", "/daily/2026-03-01")
    assert ann.view["path"] == "/daily/2026-03-14"
    assert "is not a date" in json.dumps(await ann.open_path("/daily/2026-13-01"))


async def test_expired_daily_challenge_attempt_continues_as_practice_game(server, open_tab, set_server_date):
    ann = await start_daily_attempt(open_tab, server)
    set_server_date("2026-03-15")
    assert (await ann.open_path("/daily"))["heading"] == "Daily 2026-03-15"
    await ann.play_move("b1b3")
    assert list_game_paths(await ann.open_path("/")) == ["/game/2", "/game/1"]
    set_server_date("2026-03-16")
    view = await ann.run_action("refresh")
    assert list_game_paths(view) == ["/game/2", "/game/1"]
    assert "Daily 2026-03-14 · practice" in str(view)
    assert "Daily 2026-03-15 · ranked" in str(view)


@needs_ssh
def test_plain_mode_offers_to_continue_unfinished_daily_challenge(server, get_key_path, set_server_date):
    with open_plain_mode_terminal(server, "ann", get_key_path("ann")) as ann:
        ann.wait_for_text("to move")
        send_line(ann, "daily", "Daily 2026-03-14, ranked")
        send_line(ann, "b1b3", "White moved")
        set_server_date("2026-03-15")
        send_line(ann, "daily", "Type daily 2026-03-14 to continue")
        send_line(ann, "daily 2026-03-14", "Type daily 2026-03-15 to continue")


def test_chromium_sends_queued_move_after_midnight(set_server_date, data_directory, open_page):
    with ServerProcess(data_directory, "--web", "0", "--no-ssh") as server:
        page = open_page(f"{server.page_url}/daily")
        tap_move(page, "b1b3")
        expect_message(page, "White moved")
        page.context.set_offline(True)
        expect(page.locator("#offline")).to_have_text("Offline")
        tap_move(page, "g1g3")
        expect_message(page, "Your move will be sent")
        set_server_date("2026-03-15")
        page.context.set_offline(False)
        expect(page.locator("#moves")).to_contain_text("2. g1-g3")
        page.reload()
        expect(page.locator("#moves")).to_contain_text("2. g1-g3")
        expect(page.locator("#heading")).to_have_text("Daily 2026-03-14 · ranked")
