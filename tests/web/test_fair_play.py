"""Tests of the fair-play rules, draw offers and daily challenge game ranking, through WebSocket and SSH clients."""

import json

from tests.support.helpers import run_cli
from tests.support.ssh_clients import needs_ssh, open_plain_mode_terminal, send_line
from tests.web.test_playing import start_live_game

OUT_OF_BOOK_MOVES = "d1b3 h5g4 b8h8 a2c2"
TWO_PLAYER_PATH = "/new?game=loa&level=none&side=black&n=1"


async def test_private_window_gets_no_hint_for_rated_game(server, open_tab):
    ann, _ = await start_live_game(server, open_tab, OUT_OF_BOOK_MOVES)
    private_window = await open_tab(server, "private", TWO_PLAYER_PATH)
    for move in OUT_OF_BOOK_MOVES.split():
        await private_window.play_move(move)
    assert "Hint" not in private_window.button_labels
    assert "open rated game" in (await private_window.run_action("action", "hint"))["error"]
    await ann.run_action("action", "resign")
    await private_window.run_action("action", "hint")
    await private_window.wait_for_view("Hint: ")


async def test_private_window_gets_no_review_for_rated_game(server, open_tab):
    await start_live_game(server, open_tab, OUT_OF_BOOK_MOVES)
    private_window = await open_tab(server, "private", TWO_PLAYER_PATH)
    for move in OUT_OF_BOOK_MOVES.split():
        await private_window.play_move(move)
    path = (await private_window.run_action("action", "resign"))["path"]
    assert "open rated game" in json.dumps(await private_window.open_path(f"{path}/review"))


@needs_ssh
async def test_ssh_guest_gets_no_analysis_of_rated_game(server, open_tab, get_key_path):
    await start_live_game(server, open_tab, OUT_OF_BOOK_MOVES)
    with open_plain_mode_terminal(server, "guest", None) as guest:
        guest.wait_for_text("to move")
        send_line(guest, "study", "study")
        for move in OUT_OF_BOOK_MOVES.split():
            send_line(guest, move, f"{move[:2]} to {move[2:]}")
        send_line(guest, "best", "open rated game is not analysed")


async def test_draw_requires_a_move_by_each_side(server, open_tab):
    ann, bob = await start_live_game(server, open_tab, "d1b3")
    for player in (ann, bob):
        assert "Draw" not in player.button_labels
        assert "each side has moved" in (await player.run_action("action", "draw"))["error"]
    await bob.play_move("h5g4")
    await ann.wait_for_view("White moved")
    await ann.run_action("action", "draw")
    await bob.wait_for_view("offers a draw")
    assert "both players agreed" in (await bob.run_action("action", "draw"))["message"]


async def resign_daily_after_first_move(open_tab, server, name):
    player = await open_tab(server, name, "/daily")
    await player.play_move("b1b3")
    await player.wait_for_view(lambda view: view["board"]["moves"])
    await player.run_action("action", "resign")
    return player


async def test_practice_daily_game_allows_moves_but_not_hints(server, open_tab):
    ann = await resign_daily_after_first_move(open_tab, server, "ann")
    assert "practice" in (await ann.run_action("action", "rematch"))["heading"]
    assert "while others can rank" in (await ann.run_action("action", "hint"))["error"]
    await ann.play_move("b1b3")
    await ann.wait_for_view("White moved")


async def test_daily_attempt_repeating_earlier_moves_is_unranked(server, open_tab):
    first, second = [await resign_daily_after_first_move(open_tab, server, name) for name in ("ann", "bob")]
    assert "no rank" not in first.copyable_text
    assert "no rank" in second.copyable_text
    assert "same moves as an earlier one" in json.dumps(second.view)
    assert [(row["rank"], row["score"]) for row in json.loads(run_cli("scores", "--json")[1])] == [(1, 0)]
