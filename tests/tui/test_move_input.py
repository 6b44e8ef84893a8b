"""Tests of move input by mouse and keyboard, premoves, history navigation, game-over animations and board layouts."""

import threading

import pytest

from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.engine import move_selection
from loa_tui.game import daily_attempts
from loa_tui.rules import BLACK, WHITE, Game, MagicDiscType
from loa_tui.rules.variants import LOA, REVERSI, ROLLOVER
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.tui.board import animation, square_input
from loa_tui.tui.palette import ResultHighlight
from tests.support.app_driver import run_app
from tests.support.helpers import (
    BOTH_CONNECT,
    CONNECT_IN_ONE,
    SHORTEST_GAME,
    WIPE_OUT,
    build_history,
    play_moves,
    start_game,
)


async def test_dragging_plays_a_move(user):
    session = start_game(user, LOA, None)
    async with run_app(user, session) as app:
        await app.send_mouse_action("hover", "d4")
        assert app.list_squares_with_state(hover=True) == ["d4"]
        await app.send_mouse_action("mouse_down", "b1")
        await app.send_mouse_action("hover", "b3")
        assert (app.list_squares_with_state(selected=True), app.list_squares_with_state(ghost=BLACK)) == (
            ["b1"],
            ["b3"],
        )
        await app.send_mouse_action("mouse_up", "b4")
        assert "moves exactly 2" in app.message
        assert not session.history.moves
        await app.send_mouse_action("mouse_down", "b1")
        await app.send_mouse_action("mouse_up", "b3")
        assert session.history == build_history("loa", "b1b3")
        await app.click_square("a2")
        await app.click_square("a2")
        assert not app.list_squares_with_state(selected=True)
        await app.pilot.hover(offset=(70, 10))
        await app.run_until(lambda: not app.list_squares_with_state(hover=True))


async def test_h_key_works_as_vi_key_or_column_letter(user):
    async with run_app(user) as app:
        await app.press_keys(*"jjkkl")
        assert (app.screen.menu.selected_row.label, app.screen.menu.selected_row.value) == (
            "Play",
            "Scrambled Eggs, level 1",
        )
    session = start_game(user, LOA, None)
    async with run_app(user, session) as app:
        await app.press_keys(*"llkkjh")
        assert app.list_squares_with_state(cursor=True) == ["c2"]
        await app.press_keys(*"b1h1h2f2")
        assert session.history == build_history("loa", "b1h1 h2f2")


async def test_h_key_steps_back_one_ply_unless_a_digit_follows(user):
    async with run_app(user, LoadedGames.from_game(Game(LOA, build_history("loa", "b1b3 a2c2")))) as app:
        await app.press_keys("left", *"llh")
        assert app.screen.study.node.ply == 1
        await app.press_keys(*"h2f2")
        assert app.history == build_history("loa", "b1b3 h2f2")


async def test_k_key_claims_win_only_after_opponent_disconnects(started_live_game):
    black = started_live_game[0]
    play_moves(black, "c3")
    black.user.backend.claim_seconds = 0
    async with run_app(black.user, black) as app:
        await app.press_keys("k")
        assert app.list_squares_with_state(cursor=True) == ["d3"]
        black.user.store.lobby.remove_connection(1)
        app.screen.handle_notification(ChangeNotification(Topic.LOBBY))
        await app.press_keys("k")
        assert black.game.outcome.winner is BLACK


@pytest.mark.parametrize(
    ("keys", "moves"),
    [
        ("c6=R", "f5 d6 c6=R"),
        (["c", "6", "=", "shift+left_shift", "R"], "f5 d6 c6=R"),
        ("c6f4", "f5 d6 c6"),
        ("c6=C", "f5 d6"),
        ("c6=x", "f5 d6"),
        (["c", "6", "escape"], "f5 d6"),
        ("a1=R", "f5 d6"),
    ],
)
async def test_typed_move_suffix_selects_magic_disc_type(user, monkeypatch, keys, moves):
    monkeypatch.setattr(square_input, "SUFFIX_TIMEOUT_SECONDS", 1000)
    play_moves(session := start_game(user, ROLLOVER, None), "f5 d6")
    async with run_app(user, session) as app:
        await app.press_keys(*keys)
        assert session.history == build_history("rollover", moves)
        assert app.screen.game_controller.session is session
        assert bool(app.list_squares_with_state(magic=MagicDiscType.ROW)) == moves.endswith("R")


async def test_ordinary_disc_is_played_if_no_suffix_is_typed_in_time(user, monkeypatch):
    monkeypatch.setattr(square_input, "SUFFIX_TIMEOUT_SECONDS", 0.01)
    session = start_game(user, ROLLOVER, None)
    async with run_app(user, session) as app:
        await app.press_keys(*"f5")
        await app.run_until(lambda: session.history == build_history("rollover", "f5"))


@pytest.fixture
def send_engine_move(monkeypatch):
    """Mock the engine's search, and return a function that sets the move that the next search returns.

    The mock search blocks until that function is called or the search is cancelled.
    """
    move_available, moves = threading.Semaphore(0), []

    def choose_move(history, level, seed, search_limits, **limits):
        while not (move_available.acquire(timeout=0.005) or search_limits.cancelled):
            pass
        return history.start.parse_move(moves.pop()) if moves else None

    monkeypatch.setattr(move_selection, "choose_move", choose_move)
    return lambda move: (moves.append(move), move_available.release())


async def test_premove_is_played_after_engine_reply(user, send_engine_move):
    session = start_game(user, LOA, "easy")
    async with run_app(user, session) as app:
        await app.press_keys(*"b1b3c1c3")
        assert app.list_squares_with_state(premove=True) == ["c1", "c3"]
        assert "Premove c1c3" in app.message
        send_engine_move("h2f2")
        await app.run_until(lambda: session.history == build_history("loa", "b1b3 h2f2 c1c3"))
        assert not app.list_squares_with_state(premove=True)


async def test_illegal_premove_reports_the_reason(user, send_engine_move):
    session = start_game(user, LOA, "easy")
    async with run_app(user, session) as app:
        await app.press_keys(*"b1b3c1c3")
        send_engine_move("a2c2")
        await app.wait_for_text("Your premove c1c3 was not played: 3 pieces stand")
        assert len(session.history.moves) == 2
        assert session.is_own_turn


@pytest.mark.parametrize("cancel_key", ["escape", "comma"])
async def test_premove_can_be_cancelled(user, send_engine_move, cancel_key):
    session = start_game(user, REVERSI, "easy")
    async with run_app(user, session) as app:
        await app.press_keys(*"f5c3", cancel_key)
        assert not app.list_squares_with_state(premove=True)
        assert app.screen.game_controller.session is session
        send_engine_move("d6")
        await app.run_until(lambda: session.is_own_turn)
        await app.wait_for_idle()
        assert len(session.history.moves) == 2


async def test_engine_reply_preserves_partly_entered_move(user, send_engine_move):
    session = start_game(user, LOA, "easy")
    async with run_app(user, session) as app:
        await app.press_keys(*"b1b3c1c")
        send_engine_move("h2f2")
        await app.wait_for_text("c1 can reach")
        await app.press_keys("3")
        assert session.history == build_history("loa", "b1b3 h2f2 c1c3")


async def test_recapture_can_be_premoved_while_viewing_earlier_ply(user, send_engine_move):
    session = start_game(user, LOA, "easy")
    async with run_app(user, session) as app:
        await app.press_keys(*"b1b3", "comma", *"c1b3")
        assert app.list_squares_with_state(premove=True) == ["b3", "c1"]
        assert app.history == session.history


async def test_selected_disc_type_persists_after_engine_reply(user, send_engine_move):
    session = start_game(user, ROLLOVER, "easy")
    async with run_app(user, session) as app:
        await app.press_keys(*"f5m")
        send_engine_move("d6")
        await app.run_until(lambda: session.is_own_turn)
        await app.click_square("c6")
        assert session.history == build_history("rollover", "f5 d6 c6=R")


async def test_cancelling_typed_square_resets_the_input_parser(user, monkeypatch):
    monkeypatch.setattr(square_input, "SUFFIX_TIMEOUT_SECONDS", 1000)
    session = start_game(user, ROLLOVER, None)
    async with run_app(user, session) as app:
        await app.press_keys(*"a1=R")
        assert "would enclose no white discs" in app.message
        await app.press_keys(*"f5", "escape")
        assert "Type =R" not in app.message
        await app.press_keys(*"f5=")
        await app.click_square("d3")
        await app.press_keys("c")
        assert "force" not in app.message


async def test_clicking_board_while_viewing_earlier_ply_shows_current_position(user):
    play_moves(session := start_game(user, REVERSI, None), "f5 d6")
    async with run_app(user, session) as app:
        await app.press_keys("comma", "comma")
        await app.click_square("d3")
        assert app.history == session.history == build_history("reversi", "f5 d6")


async def test_viewing_earlier_plies_does_not_mark_game_as_assisted(user, set_daily_clock):
    play_moves(session := daily_attempts.open_daily_attempt(user), "b1b3")
    async with run_app(user, session) as app:
        await app.press_keys("comma", "comma", "comma", ".")
        assert app.history == session.history.get_prefix(1)
        assert "Looking back 1 move." in app.message
        assert not app.board.legal_moves
        await app.press_keys("escape")
        assert app.history == session.history
        assert app.screen.game_controller.session is session
        y, line = next((y, line) for y, line in enumerate(app.text.splitlines()) if "1.  b1-b3" in line)
        await app.pilot.click(offset=(line.index("b1-b3"), y))
        await app.run_until(lambda: app.history == session.history.get_prefix(1))
        await app.play_moves(session.history.legal_moves()[0])
        assert len(session.history.moves) > 2
        assert not session.game.assisted
        assert session.stored_game.ranked


async def test_illegal_move_shows_line_piece_count_on_target_or_blocking_piece(user):
    async with run_app(
        user, start_game(user, LOA, None, start=LOA.create_position("7l/4L3/8/8/1Ll5/8/7l/L7 w"))
    ) as app:
        await app.press_keys(*"b4d4")
        assert (
            app.list_squares_with_state(line_highlight="blocks", line_piece_count=2),
            app.list_squares_with_state(line_highlight="counted"),
        ) == (["c4"], ["b4"])
        await app.press_keys(*"c5")
        assert (
            app.list_squares_with_state(line_highlight="reached", line_piece_count=2),
            app.list_squares_with_state(line_highlight="counted"),
        ) == (
            ["d6"],
            ["b4", "e7"],
        )
        await app.press_keys("w")
        assert app.list_squares_with_state(line_highlight="reached") == ["a5", "b3", "b5", "c3", "d6"]
        assert app.list_squares_with_state(line_highlight="blocks") == ["c4"]
        await app.press_keys("escape")
        assert len(app.list_squares_with_state(line_highlight=None)) == 64


async def test_hint_arrow_reverses_when_board_is_rotated(user):
    async with run_app(user, start_game(user, LOA, None, start=LOA.create_position(CONNECT_IN_ONE))) as app:
        await app.press_keys("i")
        await app.run_until(lambda: app.text.count("↑") == 4)
        await app.press_keys("v")
        await app.run_until(lambda: app.text.count("↓") == 4)


async def test_legal_move_markers_are_hidden_when_marks_setting_is_off(user):
    user.update_settings(marks=False)
    async with run_app(user, start_game(user, LOA, None)) as app:
        await app.press_keys(*"c1")
        assert len(app.list_squares_with_state(legal=None)) == 64
        assert "a3" not in app.message
        assert app.border_line_labels
        await app.press_keys(*"a3")
        assert app.list_squares_with_state(last="capture") == ["a3"]


def test_captured_piece_fades_out():
    frames = animation.generate_move_frames(build_history("loa"), build_history("loa", "c1a3"))
    assert [(frame.overrides[16]["side"], frame.overrides[16].get("fade_step")) for frame in frames] == [
        (WHITE, fade_step) for fade_step in (None, 1, 2, 3)
    ]


def test_game_over_animation_highlights_pieces_incrementally():
    connected_game, disc_game = build_history("loa", SHORTEST_GAME), build_history("reversi", WIPE_OUT)
    unlit_counts = [
        len(frame.overrides)
        for frame in animation.generate_game_over_frames(connected_game, {BLACK: ResultHighlight.WIN})
    ]
    assert (
        sorted(set(unlit_counts), reverse=True)
        == unlit_counts[::2]
        == list(range(connected_game.position.black.bit_count(), 0, -1))
    )
    counts = [
        frame.disc_counts for frame in animation.generate_game_over_frames(disc_game, {BLACK: ResultHighlight.WIN})
    ]
    assert counts == [(black, 0) for black in (0, 2, 4, 6, 8, 10, 12, 13)]


@pytest.mark.parametrize(
    ("position", "move", "highlight", "highlight_count", "banner"),
    [
        (CONNECT_IN_ONE, "d1d3", ResultHighlight.WIN, 4, "★ You win!"),
        ("8/5ll1/8/8/1L1l4/8/2L5/6L1 w", "b4d4", ResultHighlight.LOSS, 2, "You lose"),
        (BOTH_CONNECT, "b4d4", ResultHighlight.DRAW, 5, "= Draw"),
    ],
)
async def test_any_key_skips_the_game_over_animation(
    user, monkeypatch, position, move, highlight, highlight_count, banner
):
    monkeypatch.setattr(animation, "FRAME_SECONDS", 1000)
    user.update_settings(animation=True)
    async with run_app(user, start_game(user, LOA, "easy", start=LOA.create_position(position))) as app:
        await app.press_keys(*move)
        assert app.board._frame
        await app.press_keys("x")
        assert not app.board._frame
        assert len(app.list_squares_with_state(result_highlight=highlight)) == highlight_count
        await app.wait_for_text(banner)


async def test_result_is_hidden_until_disc_count_animation_ends(user, monkeypatch):
    monkeypatch.setattr(animation, "FRAME_SECONDS", 1000)
    user.update_settings(animation=True)
    last_position = build_history("reversi", WIPE_OUT).positions[-2]
    async with run_app(user, start_game(user, REVERSI, "easy", start=last_position)) as app:
        await app.press_keys(*"c5")
        await app.wait_for_text("Counting the discs")
        assert " win" not in app.text
        await app.press_keys("x")
        await app.wait_for_text("You win!")
        assert "Counting" not in app.text


async def test_phone_layout_puts_the_panel_below_the_board(user):
    async with run_app(user, start_game(user, LOA, None), (50, 40)) as app:
        assert app.board.region.width == 49
        assert app.screen.query_one("#panel").region.y >= app.board.region.bottom
        assert "12 pieces, 2 groups" in app.text
        assert "Moves" in app.text


async def test_narrow_player_card_marks_the_side_to_move(user):
    async with run_app(user, start_game(user, LOA, None), (45, 20)) as app:
        for side, move in (("Black", "b1b3"), ("White", "a2c2")):
            panel = [line[30:].strip() for line in app.text.splitlines()]
            assert panel[panel.index("to move") - 1].endswith(side)
            await app.play_moves(move)


async def test_large_window_shows_progress_chart_with_tips(user):
    async with run_app(user, start_game(user, LOA, None), (160, 48)) as app:
        assert "Pieces in the biggest group" in app.text
        assert "50%" in app.text
        assert "Head for the middle" in app.text


@pytest.mark.parametrize("keys", ["B1B3", "ｂ１ｂ３", "Ｂ１Ｂ３"])
async def test_move_input_accepts_uppercase_or_full_width_characters(user, keys):
    async with run_app(user, start_game(user, LOA, None)) as app:
        await app.press_keys(*keys)
        assert app.history == build_history("loa", "b1b3")
