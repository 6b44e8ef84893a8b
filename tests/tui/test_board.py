"""Tests of the game screen, driven by Textual's pilot."""

import re
import threading

import pytest
from textual import events

from loa_tui.engine import move_selection
from loa_tui.game import daily_attempts, saved_games
from loa_tui.rules import BLACK, PASS, VARIANTS, WHITE, Termination
from loa_tui.rules.bitboard import SQUARES_BY_NAME
from loa_tui.rules.loa import LoaPosition
from loa_tui.rules.variants import LOA, REVERSI, ROLLOVER
from loa_tui.tui.board import animation
from tests.support.app_driver import run_app
from tests.support.helpers import (
    BOTH_CONNECT,
    CONNECT_IN_ONE,
    SHORTEST_GAME,
    WHITE_GETS_STUCK,
    WIPE_OUT,
    build_history,
    build_random_history,
    get_alphabetically_first_move,
    start_game,
)


async def test_cursor_keys_play_a_full_game(user):
    session = start_game(user, LOA, None)
    async with run_app(user, session) as app:
        assert len(app.board.cells) == 64
        assert all(cell.focusable for cell in app.board.cells)
        cursor_square = "b1"
        for square in re.findall(r"\w\d", SHORTEST_GAME):
            dx, dy = ord(square[0]) - ord(cursor_square[0]), int(square[1]) - int(cursor_square[1])
            await app.press_keys(*["right"] * dx, *["left"] * -dx, *["up"] * dy, *["down"] * -dy)
            assert app.app.focused.state.cursor
            assert app.list_squares_with_state(cursor=True) == [square]
            await app.press_keys("enter")
            cursor_square = square
        assert "Black wins: all of Black's pieces are joined." in app.message
    assert saved_games.get_game(user).game.history == build_history("loa", SHORTEST_GAME)


@pytest.mark.parametrize(
    ("variant_key", "level", "side"),
    [
        ("loa", "easy", BLACK),
        ("loa", "hard", WHITE),
        ("scrambled", "medium", BLACK),
        ("reversi", "medium", WHITE),
        ("rollover", "hard", BLACK),
    ],
)
async def test_game_against_engine_is_playable_with_tab_key(user, variant_key, level, side):
    session = start_game(user, VARIANTS[variant_key], level, side)
    async with run_app(user, session) as app:
        while not session.game.outcome:
            move_count = len(session.history.moves)
            if session.is_own_turn:
                app.send_keys(*["tab", "enter"] * (2 if session.history.start.HAS_MOVING_PIECES else 1))
            await app.run_until(lambda: len(session.history.moves) > move_count and not session.is_engine_turn)  # noqa: B023
        await app.wait_for_text(f"Score {session.game.score.points}")
        assert str(session.game.outcome) in app.message
        await app.press_keys("p")
        assert app.screen.game_controller.session.game.players == session.game.players
        assert not app.screen.game_controller.session.game.outcome


async def test_selecting_piece_shows_targets_with_line_piece_counts(user):
    async with run_app(user, start_game(user, LOA, None)) as app:
        await app.press_keys("c", "1")
        assert (app.list_squares_with_state(legal="landing"), app.list_squares_with_state(legal="capture")) == (
            ["c3", "e3"],
            ["a3"],
        )
        assert app.border_line_labels == {
            (-1, 7): "←6", (8, 7): "6→", (2, -1): "2↑", (2, 8): "2↓",
            (1, 8): "↙2", (8, 1): "2↗", (-1, 4): "↖2", (3, 8): "2↘",
        }  # fmt: skip
        assert all(count in app.text for count in app.border_line_labels.values())
        await app.press_keys("v")
        assert app.border_line_labels[5, 8] == "2↓"
        assert "h    g    f" in app.text
        await app.press_keys("c", "4")
        assert app.message == "2 pieces stand on this column, so it moves exactly 2."
        await app.press_keys("escape")
        assert not app.border_line_labels
        assert not app.list_squares_with_state(legal="landing")
        await app.press_keys(*"c1xa3")
        assert (app.list_squares_with_state(last="origin"), app.list_squares_with_state(last="capture")) == (
            ["c1"],
            ["a3"],
        )
        assert "c1xa3" in app.text
        assert "capturing" in app.message
        assert "11 pieces, 3 groups" in app.text


async def test_focusing_a_cell_moves_the_board_cursor(user):
    session = start_game(user, REVERSI, None)
    async with run_app(user, session) as app:
        next(cell for cell in app.board.cells if cell.square == SQUARES_BY_NAME["f5"]).focus()
        await app.wait_for_idle()
        assert app.list_squares_with_state(cursor=True) == ["f5"]
        await app.press_keys("enter")
    assert session.history == build_history("reversi", "f5")


async def test_board_repaints_when_reactive_attribute_changes(user):
    async with run_app(user, start_game(user, LOA, None)) as app:
        assert "←6" not in app.text
        app.board.selected_square = SQUARES_BY_NAME["c1"]
        await app.wait_for_text("←6")
        assert app.board.legal_squares == {SQUARES_BY_NAME[name] for name in ("a3", "c3", "e3")}
        assert (app.list_squares_with_state(legal="landing"), app.board.line_piece_counts["row"]) == (["c3", "e3"], 6)
        app.board.position = LoaPosition(
            black=0, white=1 << SQUARES_BY_NAME["e5"], turn=BLACK
        )  # An unreachable position.
        await app.run_until(lambda: "←6" not in app.text)
        assert (
            app.list_squares_with_state(side=BLACK),
            app.list_squares_with_state(side=WHITE),
            app.board.legal_squares,
        ) == (
            [],
            ["e5"],
            set(),
        )


async def test_cursor_persists_after_window_loses_focus(user):
    async with run_app(user, start_game(user, LOA, None)) as app:
        await app.press_keys("right")
        app.app.post_message(events.AppBlur())
        await app.press_keys("up")
        assert app.list_squares_with_state(cursor=True) == ["c2"]
        assert app.app.focused.square == SQUARES_BY_NAME["c2"]


async def test_move_played_by_mouse_can_be_undone_by_mouse(user):
    session = start_game(user, LOA, None)
    async with run_app(user, session) as app:
        for square in ("c1", "b1", "b3"):
            await app.click_square(square)
        assert session.history == build_history("loa", "b1b3")
        await app.pilot.click(offset=(app.text.splitlines()[-1].index("undo"), 23))
        await app.run_until(lambda: not session.history.moves)


async def test_forced_pass_is_reported_in_status_message(user):
    session = start_game(user, LOA, "easy", start=LOA.create_position(WHITE_GETS_STUCK))
    async with run_app(user, session) as app:
        await app.play_moves("h8-h5")
        assert "White had no move and passed." in app.message
        assert session.is_own_turn


@pytest.mark.parametrize(
    ("position", "keys", "expected_text"),
    [
        (BOTH_CONNECT, "b4d4", "the last move joined both sides"),
        (None, "b1b3a2c2b3b1c2a2" * 2, "the same position came up three times"),
        (None, "b1b3a2c2oy", "both players agreed"),
    ],
)
async def test_draw_message_states_the_reason_for_the_draw(user, position, keys, expected_text):
    async with run_app(user, start_game(user, LOA, None, start=LOA.create_position(position))) as app:
        await app.press_keys(*keys)
        assert f"Draw: {expected_text}." in app.message


async def test_resigning_requires_confirmation(user):
    session = start_game(user, LOA, "easy")
    async with run_app(user, session) as app:
        await app.press_keys("R")
        assert "Resign the game as Black?" in app.text
        await app.press_keys("n")
        assert not session.game.outcome
        await app.press_keys("R", "y")
        assert session.game.outcome == (WHITE, Termination.RESIGNED)
        assert "Score 0" in app.text


@pytest.fixture
def slow_search_events(user, monkeypatch):
    """Set the Expert search time to 30 seconds, and return two `threading.Event` objects.

    The first is set when the engine's search starts. The second is set when a cancelled search returns.
    """
    user.update_settings(expert_seconds=30)
    monkeypatch.setattr(
        move_selection, "choose_book_line", lambda *_: None
    )  # A book move would be returned immediately.
    started, ended, choose = threading.Event(), threading.Event(), move_selection.choose_move

    def choose_move_and_set_events(history, level, seed, search_limits, **limits):
        started.set()
        move = choose(history, level, seed, search_limits, **limits)
        if search_limits.cancelled:
            ended.set()
        return move

    monkeypatch.setattr(move_selection, "choose_move", choose_move_and_set_events)
    return started, ended


@pytest.mark.parametrize("keys", [["u"], ["n", "enter"], ["escape"], ["q"], ["ctrl+c"], ["R", "y"]], ids=str)
async def test_undoing_resigning_or_leaving_cancels_engine_search(user, slow_search_events, keys):
    started, ended = slow_search_events
    session = start_game(user, LOA, "expert")
    async with run_app(user, session) as app:
        await app.play_moves("b1b3")
        await app.run_until(started.is_set)
        await app.press_keys("right")
        assert "thinking" in app.text
        assert app.list_squares_with_state(cursor=True) == ["c3"]
        await app.press_keys(*keys)
        if keys[0] not in ("q", "ctrl+c"):
            await app.run_until(ended.is_set)
            await app.wait_for_idle()
    assert ended.wait(10)
    assert len(saved_games.get_game(user, session.stored_game.id).game.history.moves) == (keys != ["u"])


async def test_redo_restores_undone_moves(user):
    session = start_game(user, LOA, "medium")
    async with run_app(user, session) as app:
        await app.play_moves("b1b3")
        await app.wait_for_text("White moved")
        played_history = session.history
        await app.press_keys("u")
        assert not app.history.moves
        assert "assisted" in app.text
        await app.press_keys("r")
        assert app.history == played_history


async def test_game_is_playable_after_resize(user):
    session = start_game(user, LOA, None)
    async with run_app(user, session) as app:
        for (size, cell_size), move in zip(
            [((160, 48), (11, 5)), ((40, 14), (3, 1)), ((100, 34), (7, 3)), ((80, 24), (5, 2))],
            SHORTEST_GAME.split(),
            strict=False,
        ):
            await app.pilot.resize_terminal(*size)
            await app.press_keys(*move[:2])
            assert {tuple(board_cell.size) for board_cell in app.board.cells} == {cell_size}
            assert app.screen.region.contains_region(app.board.region)
            assert all(count in app.text for count in app.border_line_labels.values())
            await app.press_keys(*move[2:])
            assert "to move" in app.text
            assert f"{move[:2]}" in app.text
    assert len(session.history.moves) == 4


async def test_ascii_mode_renders_only_ascii_on_every_screen(user):
    user.rename_player("Zoë 李")
    async with run_app(user, only_ascii=True) as app:
        for keys in ([], ["enter", "b", "1"], ["R"], ["n", "?"], ["escape", "n"]):
            await app.press_keys(*keys)
            assert app.text.isascii(), app.text


async def test_hints_are_drawn_on_the_board(user):
    user.update_settings(warn=True)
    session = start_game(user, LOA, None, start=LOA.create_position(CONNECT_IN_ONE.replace(" w", " b")))
    async with run_app(user, session) as app:
        assert "Black threatens to join" in app.message
        await app.play_moves("h8h7")
        await app.press_keys("s", "i")
        await app.wait_for_text("Hint: d1-d3. Black joins in 1.")
        assert app.list_squares_with_state(hint="from") + app.list_squares_with_state(hint="to") == ["d1", "d3"]
        assert app.list_squares_with_state(side=BLACK, group=1) == [
            "c4",
            "d5",
            "e5",
        ]
    assert saved_games.get_game(user).game.assisted


async def test_cursor_previews_flipped_discs(user):
    async with run_app(user, start_game(user, ROLLOVER, None)) as app:
        assert app.list_squares_with_state(legal="open") == ["c4", "d3", "e6", "f5"]
        await app.press_keys("m", *"f5")
        assert "row 5 has none to force" in app.message
        await app.press_keys("escape", *"f5", "left", "left", "down")
        assert (app.list_squares_with_state(preview="flip"), app.list_squares_with_state(preview="force")) == (
            ["d5"],
            [],
        )
        await app.press_keys("m", "m", "right", "right")
        assert (app.list_squares_with_state(preview="flip"), app.list_squares_with_state(preview="force")) == (
            ["e5"],
            ["f5"],
        )
        await app.press_keys("enter")
        assert app.list_squares_with_state(side=WHITE) == ["d4", "e5", "f5", "f6"]
        assert "4 discs, magic ✦✧" in app.text
        await app.press_keys("u")
        assert "1 disc, magic ✦✦" in app.text


async def test_click_selects_magic_disc_type(user):
    async with run_app(user, start_game(user, ROLLOVER, None)) as app:
        y, line = next((y, line) for y, line in enumerate(app.text.splitlines()) if "ordinary" in line)
        for label in ("column", "row", "ordinary"):
            await app.pilot.click(offset=(line.index(label), y))
            assert app.board.magic.name == label.replace("ordinary", "none").upper()


@pytest.mark.parametrize("variant_key", ["reversi", "rollover"])
async def test_undo_skips_a_pass_in_a_disc_game(user, variant_key):
    full_history = next(
        history for history in (build_random_history(variant_key, seed) for seed in range(99)) if PASS in history.moves
    )
    assert any(move.magic for move in full_history.moves) == (variant_key == "rollover")
    pass_index, session = full_history.moves.index(PASS), start_game(user, VARIANTS[variant_key], None)
    async with run_app(user, session) as app:
        await app.play_moves(*full_history.moves[:pass_index])
        assert "had no move and passed" in app.message
        await app.press_keys("u")
        assert session.history == full_history.get_prefix(pass_index - 1)
        await app.play_moves(*full_history.moves[pass_index - 1 :])
        assert session.history == full_history
        assert str(full_history.outcome) in app.message


async def test_final_score_includes_empty_squares(user):
    session = start_game(user, REVERSI, "easy", start=build_history("reversi", WIPE_OUT).positions[-2])
    async with run_app(user, session) as app:
        await app.play_moves("c5")
        assert "Score 64" in app.text
        assert "13 discs, plus 51 empty" in app.text


@pytest.mark.parametrize("animated", [True, False])
async def test_disc_flip_is_animated_only_if_setting_is_enabled(user, monkeypatch, animated):
    monkeypatch.setattr(animation, "FRAME_SECONDS", 1000)
    user.update_settings(animation=animated)
    session = start_game(user, REVERSI, None)
    async with run_app(user, session) as app:
        await app.play_moves("f5")
        assert ("e5" in app.list_squares_with_state(side=WHITE)) == animated
        await app.play_moves(get_alphabetically_first_move(session.history))
        assert len(session.history.moves) == 2


def test_move_animation_frames_show_intermediate_states():
    def list_frame_square_overrides(variant_key, move):
        return [
            frame.overrides
            for frame in animation.generate_move_frames(build_history(variant_key), build_history(variant_key, move))
        ]

    flip_states = [(WHITE, False), (WHITE, True), (BLACK, True)]
    assert list_frame_square_overrides("reversi", "f5") == [
        {36: {"side": side, "is_mid_flip": edge_on}} for side, edge_on in flip_states
    ]
    assert [
        {square: fields["side"] for square, fields in overrides.items()}
        for overrides in list_frame_square_overrides("loa", "b1b3")
    ] == [{17: None, 9: BLACK}]


async def test_magic_disc_suffix_typed_too_late_does_not_resign(user):
    session = start_game(user, ROLLOVER, None)
    async with run_app(user, session) as app:
        await app.press_keys(*"f5x=R")
        assert "typed in one go, like c6=R" in app.message
        assert len(session.history.moves) == 1
        await app.press_keys("R")
        assert "Resign the game" in app.text


async def test_help_shows_a_truncated_message_in_full(user, set_daily_clock):
    async with run_app(user, daily_attempts.open_daily_attempt(user), size=(40, 14)) as app:
        await app.press_keys("R", "y")
        assert "? more" in app.text
        assert "My groups" not in app.text
        await app.press_keys("?")
        assert "My groups" in app.text
