"""Tests of the TUI's opening names, opening book, board symmetries, image export, drills and game database indexes."""

from textual import events

from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.analysis.study.live_analysis import format_score
from loa_tui.engine.book import list_book_moves
from loa_tui.rules import Game
from loa_tui.rules.variants import REVERSI
from tests.support.app_driver import run_app
from tests.support.helpers import build_history, play_moves, start_game, start_live_game
from tests.tui.test_study import build_loaded_games_for_study
from tools.bench.database import write_wthor_files

TIGER = "f5 d6 c3 d3 c4"


async def paste_and_submit_text(app, text):
    app.app.post_message(events.Paste(str(text)))
    await app.press_keys("enter")


async def test_game_screen_shows_reversi_notation(user):
    session = start_game(user, REVERSI, None)
    play_moves(session, TIGER)
    async with run_app(user, session) as app:
        await app.wait_for_text("Tiger ─")
        assert "3.  c3      4.  d3" in app.text
        await app.press_keys("y")
        assert app.app.clipboard == "f5d6c3d3c4"
        await app.press_keys("Y")
        assert "1. f5 d6 2. c3 d3 3. c4 *" in app.app.clipboard
        await app.press_keys("comma")
        await app.wait_for_text("Perpendicular Opening ─")


async def test_symmetry_transform_applies_to_variations(user):
    async with run_app(user, build_loaded_games_for_study(REVERSI, "e6 f4 c3")) as app:
        await app.press_keys("right", "right")
        await app.wait_for_text("Book ")
        await app.play_moves("e3")
        await app.press_keys("T", "y")
        assert app.history == build_history("reversi", "f5 d6 c5")
        assert app.app.clipboard == "f5d6c5"
        await app.press_keys("Y")
        assert "1. f5 d6 2. c3 (2. c5) *" in app.app.clipboard
        await app.press_keys("u")
        assert app.history == build_history("reversi", "e6 f4 e3")


async def test_book_moves_are_hidden_for_position_of_own_live_game(user, connect_member):
    user.store.lobby.add_connection(user.player.id, user.player.id)
    start_live_game(user, connect_member("bob"), moves=TIGER)
    async with run_app(user, build_loaded_games_for_study(REVERSI)) as app:
        await app.play_moves("f5 d6 c3 d3")
        await app.wait_for_text("Book ")
        await app.play_moves("c4")
        await app.wait_for_text("fair play")
        assert "Book " not in app.text


async def test_symmetry_transform_preserves_review_judgments(user):
    game = Game(REVERSI, build_history("reversi", "e6 f4 c3 c4 d3 d6 f6 g6 f5"))
    async with run_app(user, LoadedGames.from_game(game)) as app:
        await app.wait_for_text("8. White: g6")
        await app.select_item("Opening")
        await app.press_keys("T")
        await app.run_until(lambda: app.history == build_history("reversi", f"{TIGER} f4 f6"))
        await app.press_keys("right")
        assert "8. White: f7?" in app.message
        await app.press_keys("escape")
        await app.wait_for_text("Every move")


async def test_image_export_never_overwrites_a_file(user, tmp_path):
    async with run_app(user, build_loaded_games_for_study(REVERSI, TIGER)) as app:
        await app.press_keys("D", "2")
        await paste_and_submit_text(app, tmp_path / "a.png")
        await app.run_until(lambda: hasattr(app.screen, "board"))
        assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
        await app.press_keys("D", "1")
        await paste_and_submit_text(app, tmp_path / "a.png")
        await app.wait_for_text("there already")


async def test_drill_shows_correct_move_after_wrong_move(user):
    async with run_app(user) as app:
        await app.select_item("Drills")
        await app.select_item("Tiger")
        await app.play_moves("f5")
        await app.run_until(lambda: len(app.history.moves) == 2 and app.board.movable)
        await app.play_moves("c5")
        await app.wait_for_text("This line has c3 here, not c5.")
        await app.press_keys("enter", "escape", "right", "enter")
        assert (app.screen.controller.exercise.side.display_name, len(app.history.moves)) == ("White", 1)


async def test_game_index_of_directory_persists_until_deleted(user, tmp_path):
    (directory := tmp_path / "wthor").mkdir()
    write_wthor_files(directory, 2, 10)
    async with run_app(user) as app:
        await app.select_item("Study")
        await app.select_item("Open a record")
        await app.press_keys("enter")
        await paste_and_submit_text(app, directory)
        await app.wait_for_text("20 games")
        await app.press_keys("/", *"1978", "enter")
        await app.wait_for_text("10 of 20 games")
    async with run_app(user, build_loaded_games_for_study(REVERSI)) as app:
        await app.press_keys("o")
        await app.wait_for_text("Played here in wthor")
        await app.press_keys("O")
        await app.wait_for_text("No game in Your games")
        await app.press_keys("escape")
        await app.select_item("Study")
        await app.select_item("wthor")
        await app.wait_for_text("No.↑")
        await app.wait_for_text("20 games")
        await app.press_keys("escape", "x")
        await app.wait_for_text("is deleted")
        assert "database" not in app.text


async def test_panel_shows_book_value_in_engine_line_at_reversi_start(user):
    position = REVERSI.create_position()
    score_text = format_score(position, list_book_moves(position)[0].as_analysis())
    async with run_app(user, build_loaded_games_for_study(REVERSI)) as app:
        await app.wait_for_text("Black, book")
        assert f"{score_text} d3 " in app.text
        assert f"Book d3 {score_text} " in app.text
