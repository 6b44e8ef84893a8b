"""End-to-end test of a tournament on a real server, with two OpenSSH clients and a mobile browser."""

import json

from playwright.sync_api import expect

from tests.support.chromium import locate_button, tap_move
from tests.support.helpers import WIPE_OUT, run_cli
from tests.support.polling import wait_until
from tests.support.ssh_clients import click_menu_row, needs_ssh, open_plain_mode_terminal, run_ssh_command, send_line
from tests.web.test_page import browser, open_page

__all__ = ["browser", "open_page"]


def get_tournament_json():
    return json.loads(run_cli("club", "tournament", "show", "1", "--json")[1])


def list_unfinished_games():
    return [game for games in get_tournament_json()["rounds"] for game in games if not game["result"]]


@needs_ssh
def test_round_robin_finishes_with_a_player_on_each_frontend(server, open_page, get_key_path):
    output = run_cli(
        "club", "tournament", "new", "<b>[Cup]", "--system", "round-robin", "--game", "reversi", "--break", "1"
    )[1]
    phone = open_page(next(token for token in output.split() if token.startswith("http")))
    with (
        server.open_ssh_terminal("ann", get_key_path("ann")) as ann,
        open_plain_mode_terminal(server, "bob", get_key_path("bob")) as bob,
    ):
        click_menu_row(ann, "Club", "Tournaments")
        ann.send_keys("\t")
        ann.wait_for_text("<b>[Cup]")
        ann.send_keys("\r\r")
        ann.wait_for_text("You are in")
        bob.wait_for_text("to move")
        send_line(bob, "join 1", "You have joined")
        locate_button(phone, "Join").tap()
        expect(phone.get_by_text("You are in")).to_be_visible()
        run_cli("club", "tournament", "start", "1")

        def play_move(name, move, ply):
            expected_text = f"played {WIPE_OUT.split()[ply - 1]}" if ply else None
            if name == "ann":
                ann.wait_for_text(expected_text or "a first move in")
                ann.send_keys(move)
            elif name == "bob":
                bob.wait_for_text(expected_text or "You play Black")
                bob.send_keys(f"{move}\r")
            else:
                expect(phone.locator("main")).to_contain_text(expected_text or "a first move in")
                tap_move(phone, move)

        for round_number in (1, 2, 3):
            wait_until(lambda round_number=round_number: len(get_tournament_json()["rounds"]) == round_number)
            [game] = list_unfinished_games()
            for ply, move in enumerate(WIPE_OUT.split()):
                play_move(game["white" if ply % 2 else "black"], move, ply)
            wait_until(lambda game=game: game not in list_unfinished_games())
            if "bob" in game.values():
                bob.wait_for_text("Black wins")
            bob.screen.reset()
        winners = "share first place in <b>[Cup]"
        ann.wait_for_text(winners[:17])
        send_line(bob, "table 1", winners)
        expect(phone.get_by_text(winners).first).to_be_visible()
        assert (
            json.loads(run_ssh_command(server, "ann", get_key_path("ann"), "tournaments 1 --json").stdout)
            == get_tournament_json()
        )
