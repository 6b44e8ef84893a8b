from textual import events

from loa_tui.analysis import loading
from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.game import daily_attempts
from loa_tui.rules import BLACK, WHITE, Game
from loa_tui.rules.bitboard import SQUARE_NAMES
from loa_tui.rules.variants import LOA, REVERSI, ROLLOVER
from loa_tui.session.user_session import UserSession
from tests.support.app_driver import run_app
from tests.support.helpers import SHORTEST_GAME, build_history, play_moves, start_game

ENDING = "OOOOOOOX-OXOOOXX-OOXOXOXOOOOXXOX-OXXOXXXOOXXOOOXOOOOOOOXX-XXXXOX X"


def build_loaded_games_for_study(variant, moves="", position=None):
    return LoadedGames.from_game(Game(variant, build_history(variant.key, moves, position)), is_for_study=True)


def get_evaluation_labels_by_square(app):
    return {SQUARE_NAMES[cell.square]: cell.state.value for cell in app.board.cells if cell.state.value}


async def test_study_edits_persist_across_sessions(user, tmp_path):
    async with run_app(user) as app:
        await app.select_item("Study")
        await app.press_keys(
            "enter", *"b1b3", *"h2f2", "left", *"a2c2", "t", *"[/] a }", "enter", "exclamation_mark", "up"
        )
        # The last two keys were buffered until the dialog closed.
        await app.run_until(lambda: hasattr(app.screen, "board") and app.history == build_history("loa", "b1b3 h2f2"))
        await app.press_keys("down", "P", "N", *"Mine", "enter")
        await app.wait_for_text("Study  Mine")
        await app.press_keys("q")
    async with run_app(UserSession.open_local()) as app:
        await app.select_item("Study")
        await app.select_item("Mine")
        await app.press_keys("end")
        assert "[/] a }" in app.message
        await app.press_keys("y", "W")
        app.app.post_message(events.Paste(str(tmp_path / "mine.pgn")))
        await app.press_keys("enter")
        await app.run_until((tmp_path / "mine.pgn").exists)
        assert (
            "1. b1-b3 a2-c2! {[/] a &#125;} (1... h2-f2) *" in app.app.clipboard == (tmp_path / "mine.pgn").read_text()
        )
        await app.press_keys("X")
        assert "Deleted" in app.message
        assert app.screen.study.tree.game.history == build_history("loa", "b1b3 h2f2")
        await app.press_keys("u", "escape", "x")
        assert "Deleted 'Mine'" in app.message
        await app.press_keys("u")
        await app.select_item("Mine")
        await app.press_keys("end")
        assert app.history == build_history("loa", "b1b3 a2c2")


async def test_game_can_start_from_edited_position(user):
    async with run_app(user) as app:
        await app.select_item("Study")
        await app.select_item("Set up a position")
        await app.press_keys("z", *"a1x", *"c1x", *"h8o", "p")
        assert "White is joined" in app.message
        await app.press_keys(*"h1", "enter", "enter", "i", "t", "y")
        assert app.app.clipboard == "l7/8/8/8/8/8/8/l4L1L b - - 0 1"
        await app.press_keys("p", "enter")
        session = app.screen.game_controller.session
        assert (str(session.history.start), session.own_sides) == (
            app.app.clipboard,
            [WHITE],
        )
        assert not session.stored_game.is_rated


async def test_editor_accepts_mouse_input_after_paste(user):
    async with run_app(user, build_loaded_games_for_study(LOA)) as app:
        await app.press_keys("S")
        app.app.post_message(events.Paste(ROLLOVER.start_notation))
        await app.wait_for_text("Force Rollover")
        await app.click_square("a1")
        await app.send_mouse_action("mouse_down", "d4")
        await app.send_mouse_action("mouse_up", "c3")
        assert (app.list_squares_with_state(side=BLACK), app.list_squares_with_state(side=WHITE)) == (
            ["a1", "d5", "e4"],
            ["c3", "e5"],
        )
        await app.press_keys("m", "s")
        assert str(app.history.start).endswith("X 0 2")


async def test_legal_target_squares_show_move_evaluations(user):
    async with run_app(user, build_loaded_games_for_study(REVERSI, position=ENDING)) as app:
        await app.wait_for_text("Black, exact")
        assert set(get_evaluation_labels_by_square(app)) == {"a2", "a3", "a5", "b8"}
        assert get_evaluation_labels_by_square(app)["b8"] == ("+8", True, True)
    async with run_app(user, build_loaded_games_for_study(REVERSI)) as app:
        await app.run_until(lambda: len(get_evaluation_labels_by_square(app)) == 4)
        assert not any(value.exact for value in get_evaluation_labels_by_square(app).values())
        await app.press_keys("s")
        await app.run_until(lambda: all(worker.is_finished for worker in app.app.workers))
        assert "paused" in app.text
        await app.press_keys(*"f5")
        assert "Press s to analyse" in app.text
        assert not get_evaluation_labels_by_square(app)


async def test_selecting_piece_replaces_hint_arrows_with_evaluations(user):
    async with run_app(user, build_loaded_games_for_study(LOA)) as app:
        await app.run_until(lambda: app.board.hint and len(app.board.secondary_hints) == 2)
        await app.press_keys(*"b1")
        await app.run_until(lambda: set(get_evaluation_labels_by_square(app)) == {"b3", "d3", "h1"})
        assert all(value.text.endswith("%") for value in get_evaluation_labels_by_square(app).values())
        assert not app.board.hint


async def test_game_found_in_collection_opens_on_analysis_board(user, tmp_path):
    games = (
        f'[Event "Round {n}"]\n[Black "{"Zoë" if n == 37 else "Bob"}"]\n1. f5 {"d6" if n % 4 else "f6"} 1-0'
        for n in range(60)
    )
    (path := tmp_path / "games.pgn").write_text("\n\n".join(games))
    async with run_app(user, loading.load_games_for_study(user, str(path), None, None, lambda count: None)) as app:
        await app.wait_for_text("60 games")
        await app.press_keys("end", "right", "r")
        assert app.screen.games.get_tree(app.screen.matching_indexes[0]).game.names[0] == "Zoë"
        await app.press_keys("slash", *"round 37", "enter")
        await app.wait_for_text("1 of 60 games")
        await app.press_keys("enter", "o", "right")
        await app.wait_for_text("Zoë")
        assert "d6       45    0    0   45" in app.text
        assert "f6       15" in app.text


async def test_saved_game_is_available_for_study(user):
    play_moves(start_game(user, LOA, None), SHORTEST_GAME)
    async with run_app(user) as app:
        await app.select_item("Saved games")
        await app.press_keys("s", "o")
        await app.wait_for_text("d1-b3     1    1")
        await app.press_keys("escape", "escape")
        await app.select_item("Study")
        await app.select_item("Your games")
        await app.wait_for_text("1 game")
        await app.press_keys("w")
        await app.wait_for_text("accurate")


async def test_position_of_unfinished_ranked_daily_game_is_not_analysed(user):
    attempt = daily_attempts.open_daily_attempt(user)
    for _ in range(3):
        play_moves(attempt, str(attempt.history.legal_moves()[0]))
    async with run_app(user, build_loaded_games_for_study(LOA)) as app:
        await app.press_keys("o")
        await app.play_moves(*attempt.history.moves)
        assert "Finish your ranked Daily first" in app.message
        await app.press_keys("s", "s", "i", "enter", "tab", "enter")
        assert not (get_evaluation_labels_by_square(app))
        assert not (app.board.hint)
        assert not (app.screen._live_analysis.is_running)
        assert app.history == attempt.history
