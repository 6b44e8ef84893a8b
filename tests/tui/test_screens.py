"""Tests of the screens other than the game board, driven by Textual's pilot."""

import io
import os
from itertools import islice
from threading import current_thread, main_thread

import pytest
from textual import events

from loa_tui import records
from loa_tui.analysis import loading, review
from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.club import lobby
from loa_tui.engine import analyzer
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import daily_attempts, saved_games
from loa_tui.learning import puzzles
from loa_tui.plain.console import Console, QuitInterrupt
from loa_tui.plain.game import GameRepl
from loa_tui.presenters.game import GameController
from loa_tui.presenters.lifecycle import PuzzleTarget
from loa_tui.rules import BLACK, WHITE, Game
from loa_tui.rules.variants import LOA, ROLLOVER
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from tests.support.app_driver import run_app
from tests.support.helpers import (
    CASES_DIRECTORY,
    NO_SUCH_FILE,
    SHORTEST_GAME,
    build_history,
    only_unix,
    play_moves,
    start_game,
)
from tests.support.lessons import TUTORIALS
from tests.support.polling import wait_until

HOSTILE = "[/][@click=app.quit]x"


async def test_enter_continues_the_saved_game(user):
    async with run_app(user) as app:
        assert "Press t to learn" in app.message
        await app.press_keys("enter", *"b1b3")
        await app.wait_for_text("White moved")
        await app.press_keys("escape")
        assert app.screen.menu.selected_row.label == "Continue"
    async with run_app(UserSession.open_local()) as app:
        await app.press_keys("enter")
        assert len(app.history.moves) == 2


async def test_new_game_form_applies_options(user):
    async with run_app(user) as app:
        await app.press_keys("n", "right", "down", "right", "down", "down", "right", "end", "up", "right", "enter")
        game = app.screen.game_controller.session.game
        assert (game.variant.key, game.level, game.human_side) == ("scrambled", "easy", WHITE)
        assert game.history.start.get_options() == {"mover_wins": True}


async def test_escape_returns_from_every_screen(user):
    async with run_app(user) as app:
        home_screen = app.screen
        for label in [row.label for row in home_screen.menu.rows if row.on_select]:
            await app.select_item(label)
            assert app.screen is not home_screen, label
            assert "Esc back" in app.text.splitlines()[-1], label
            await app.press_keys("escape")
            assert app.screen is home_screen


async def test_key_or_click_switches_tabs_of_profile_screen(user):
    async with run_app(user) as app:
        home_screen = app.screen
        assert [row.label for row in home_screen.menu.rows if row.is_selectable] == [
            "Play",
            "Set up a game",
            "The Daily",
            "Learn",
            "Study",
            "You",
        ]
        await app.select_item("You")
        await app.press_keys("shift+tab")
        assert "Board theme" in app.text
        assert "Tab record" in app.key_bar_text
        await app.pilot.click(offset=(app.text.index("Saved games"), 0))
        await app.wait_for_text("Start your first game")
        await app.press_keys("escape")
        assert app.screen is home_screen


async def test_finishing_tutorial_starts_game_against_engine_level_one(user):
    async with run_app(user) as app:
        await app.press_keys("t")
        for _ in range(100):
            if app.screen.game_controller:
                break
            exercise = app.screen.controller.exercise
            await (app.press_keys("enter") if exercise.is_solved else app.play_moves(exercise.answers[0]))
        assert (app.screen.game_controller.session.game.level, app.screen.game_controller.session.own_sides) == (
            "1",
            [BLACK],
        )


async def test_unfinished_ranked_daily_game_cannot_be_reviewed_or_deleted(user, set_daily_clock):
    daily_attempts.open_daily_attempt(user)
    play_moves(start_game(user, ROLLOVER, None), "f5")
    async with run_app(user) as app:
        await app.select_item("Saved games")
        await app.press_keys("w")
        assert "Review" in app.text
        await app.press_keys("escape", "down", "w")
        assert "Finish your ranked Daily first" in app.message
        await app.press_keys("x")
        assert "can't be deleted" in app.message
        assert "for good?" not in app.text
        await app.press_keys("up", "x", "y")
        assert "Force Rollover" not in app.text
        await app.press_keys("enter")
        assert "Daily 2026-03-14 · ranked" in app.text


async def test_daily_game_result_appears_on_the_leaderboard(user, set_daily_clock):
    other_attempt = daily_attempts.open_daily_attempt(
        UserSession(user.store, user.store.players.register_player("key", "bob"))
    )
    play_moves(other_attempt, "b1b3")
    other_attempt.resign()
    async with run_app(user) as app:
        assert "not played yet" in app.text
        await app.select_item("The Daily")
        for key in "uis":
            await app.press_keys(key)
            assert "in the ranked Daily" in app.message
        await app.press_keys("R", "y", "y")
        assert app.app.clipboard.startswith("Lines of Action Daily 2026-03-14\nResigned after 0 moves\nScore 0")
        assert "My groups: 2" in app.text
        await app.press_keys("l")
        assert "▸    1  ann" in app.text
        assert "     1  bob" in app.text
        await app.press_keys("right")
        assert "in the future" in app.message
        await app.press_keys("left", "enter")
        assert "Daily 2026-03-13 · practice" in app.text
        await app.press_keys("escape")
        assert "loss, 0 points · streak 1" in app.text
        await app.select_item("Record")
        assert "a streak of 1 day" in app.text
        assert "Medium" in app.text


async def test_settings_persist_across_sessions(user):
    async with run_app(user) as app:
        await app.select_item("Settings")
        await app.press_keys("enter")
        await app.press_keys(*"[x", "enter")
        await app.wait_for_text("A name has")
        await app.press_keys("ctrl+u")
        await app.press_keys(*"quinn", "enter")
        await app.run_until(lambda: "Your name" not in app.text)
        await app.press_keys(*["down", "right"] * 11)
        assert app.text.isascii()
    reopened_user = UserSession.open_local()
    assert reopened_user.player.name == "quinn"
    assert vars(reopened_user.settings) == {
        "bell": True,
        "phrases": True,
        "theme": "wood",
        "piece_size": "small",
        "animation": True,
        "ascii": True,
        "expert_seconds": 5,
        "warn": True,
        "level": "medium",
        "pictures": "off",
        "appearance": "dark",
        "marks": False,
        "auto_level": True,
        "book": False,
        "numbers": "pairs",
        "experience": "new",
    }


async def test_corrupt_database_is_reported(data_directory):
    data_directory.mkdir()
    (data_directory / "loa.sqlite3").write_text("junk " * 99)
    async with run_app(UserSession.open_local()) as app:
        assert "not being saved" in app.message
        assert "damaged" in app.message
        await app.press_keys("enter", *"b1b3")
        await app.wait_for_text("White moved")
        assert "NOT SAVED" in app.text


@pytest.mark.parametrize("lesson", TUTORIALS, ids=lambda lesson: lesson.key)
async def test_each_lesson_can_be_completed(user, lesson):
    async with run_app(user) as app:
        await app.select_item("Lessons")
        while app.screen.menu.selected_row.position != lesson.variant.create_position(lesson.steps[0].position):
            await app.press_keys("down")
        await app.press_keys("enter")
        for step in lesson.steps:
            assert step.title in app.text
            assert app.screen.view.task.split()[-1] in app.text.rsplit("\n", 4)[0]
            if wrong_moves := [move for move in app.board.legal_moves if str(move) not in step.answers]:
                await app.play_moves(wrong_moves[0])
                assert app.screen.view.message.endswith(app.screen.controller.exercise.step.nudge)
                assert app.screen.view.message.split()[-1] in app.text
                assert not app.history.moves
            await app.play_moves(step.answers[0])
            assert app.screen.controller.exercise.step.praise.split()[-1] in app.text
            await app.press_keys("enter")
        assert app.screen.game_controller.session.game.variant is lesson.variant
    assert lesson.key in user.store.players.get_completed_item_keys(user.player)


async def test_puzzle_can_be_solved_on_retry(user):
    async with run_app(user, PuzzleTarget("2")) as app:
        attempt = app.screen.controller.exercise
        await app.play_moves(next(move for move in app.board.legal_moves if str(move) != attempt.puzzle.solution))
        await app.wait_for_text("Press Enter to try again")
        assert len(app.history.moves) == 2
        await app.press_keys("enter")
        await app.play_moves(attempt.puzzle.solution)
        await app.wait_for_text("play and join in 1")
        await app.play_moves(analyzer.list_winning_moves(attempt.history.position, 1, SearchLimits())[0])
        await app.wait_for_text("That is the solution.")
        await app.press_keys("enter")
        assert app.screen.controller.exercise.puzzle == puzzles.list_connect_puzzles()[attempt.puzzle.number]
    async with run_app(user) as app:
        await app.select_item("Puzzles")
        assert f"1 of {len(puzzles.list_connect_puzzles())} solved" in app.text


async def test_puzzle_hint_moves_cursor_to_the_piece_to_play(user):
    async with run_app(user, PuzzleTarget("2")) as app:
        piece = app.screen.controller.exercise.puzzle.solution[:2]
        await app.press_keys("down", "right")
        assert app.list_squares_with_state(cursor=True) != [piece]
        await app.press_keys("i")
        await app.wait_for_text(f"Look at the piece on {piece}")
        assert app.list_squares_with_state(cursor=True) == [piece]


async def test_new_game_can_start_from_a_reviewed_blunder(user):
    # Black could connect with d1-d3, but allows White to connect instead.
    history = build_history("loa", "e5e6 h6h7", "6l1/8/7l/3LL3/2L5/8/8/3L4 w")
    play_moves(session := start_game(user, LOA, None, start=history.start), "e5e6 h6h7")
    async with run_app(user, session) as app:
        await app.press_keys("w")
        await app.wait_for_text("Who was ahead")
        await app.select_item("Every move")
        assert "Black joins in 1" in app.text
        await app.press_keys("down")
        assert app.get_arrow_targets()["better"] == "d3"
        assert app.message.startswith("1. Black: e5-e6?? (blunder).")
        assert app.message.endswith("d1-d3 would have won first.")
        await app.press_keys("i")
        assert "└1.d1-d3" in app.text
        assert app.history.outcome
        await app.press_keys("escape", "left", *"c4c5")
        assert str(app.history.moves[0]) == "c4c5"
        await app.press_keys("escape", "p", "enter")
        assert app.screen.game_controller.session.history == history.get_prefix(1)
        assert app.screen.game_controller.session.game.assisted


async def test_review_analysis_can_be_paused(user, monkeypatch):
    analyse = review.Review.analyze_positions

    def analyze_three_positions(self, stop):
        yield from islice(analyse(self, stop), 3)
        wait_until(lambda: stop.cancelled)

    monkeypatch.setattr(review.Review, "analyze_positions", analyze_three_positions)
    async with run_app(
        user, loading.load_games_for_review(user, str(CASES_DIRECTORY / "records/reversi-ggs.ggf"))
    ) as app:
        await app.run_until(lambda: len(app.screen.controller.review.analyses) == 3)
        assert "Analysing" in app.text
        await app.press_keys("s", "enter", "end", "left")
        assert "Stopped at 5%" in app.text
        assert "(exact)" in app.text
        await app.run_until(lambda: all(worker.is_finished for worker in app.app.workers))
        monkeypatch.setattr(review.Review, "analyze_positions", analyse)
        await app.press_keys("s")
        await app.wait_for_text("Who was ahead")


async def test_pasted_names_are_sanitized(user):
    record = (
        f'[Black "{HOSTILE}"]\n[White "\x1b[2J\u202e"]\n1. f5 *\n\n[Black "b"]\n1. a1 *\n\n[Black "c"]\n{SHORTEST_GAME}'
    )
    async with run_app(user) as app:
        app.app.post_message(events.Paste(record))
        await app.wait_for_text("2 games")
        assert HOSTILE[:12] in app.text
        assert "Game 2, move 1" in app.message
        await app.press_keys("enter")
        assert HOSTILE[:12] in app.text
        assert "\x1b" not in app.text
        assert "\u202e" not in app.text


async def test_file_dialog_opens_a_record(user):
    async with run_app(user) as app:
        await app.select_item("Study")
        await app.select_item("Open a record")
        await app.press_keys("enter")
        await app.press_keys(*"nowhere", "enter")
        await app.wait_for_text(NO_SUCH_FILE)
        assert "nowhere" in app.screen.query_one("Input").value
        await app.press_keys("ctrl+u")
        app.app.post_message(events.Paste(str(CASES_DIRECTORY / "records/loa-gm9.sgf")))
        await app.wait_for_idle()
        await app.press_keys("enter")
        await app.wait_for_text("Study  Lines")
        await app.press_keys("w")
        await app.wait_for_text("Review")
        assert len(app.screen.controller.review.history.moves) == 47


@only_unix
async def test_file_dialog_rejects_named_pipe(user, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    async with run_app(user) as app:
        await app.select_item("Study")
        await app.select_item("Open a record")
        await app.press_keys("enter")
        app.app.post_message(events.Paste(str(pipe)))
        await app.wait_for_idle()
        await app.press_keys("enter")
        await app.run_until(lambda: "pipe or a device" in app.screen._error_label.content.plain)


async def test_empty_game_can_be_reviewed(user):
    async with run_app(user, LoadedGames.from_game(Game(LOA, build_history("loa")))) as app:
        await app.wait_for_text("Who was ahead")
        await app.press_keys("right", "i", "right")
        assert len(app.history.moves) == 1


async def test_game_without_moves_is_discarded(user):
    async with run_app(user) as app:
        await app.press_keys("enter", "n", "enter", "escape")
        assert not user.store.games.list_for_player(user.player.id)
        await app.press_keys("enter", *"b1b3", "escape")
        assert len(user.store.games.list_for_player(user.player.id)) == 1


async def test_tui_opens_same_daily_attempt_as_plain_mode(user, set_daily_clock):
    async def open_daily_game_in_tui():
        async with run_app(user) as app:
            await app.select_item("The Daily")
            return app.screen.game_controller.session.stored_game

    def open_daily_game_in_repl():
        repl = GameRepl(
            Console(io.StringIO("daily\n"), io.StringIO()), user, GameController(start_game(user, LOA, None))
        )
        with pytest.raises(QuitInterrupt):
            repl.run()
        return repl.controller.session.stored_game

    attempt = await open_daily_game_in_tui()
    assert attempt == open_daily_game_in_repl()
    assert attempt.ranked
    saved_games.open_game(user, attempt.id).resign()
    practice = await open_daily_game_in_tui()
    for stored_game in (practice, open_daily_game_in_repl()):
        assert (stored_game.game.daily, stored_game.ranked, stored_game.id) == (attempt.game.daily, False, 0)


async def test_r_key_on_home_screen_opens_finished_daily_game(user, set_daily_clock):
    daily_attempts.open_daily_attempt(user).resign()
    async with run_app(user) as app:
        await app.press_keys(*["down"] * 2)
        assert "r result" in app.key_bar_text
        await app.press_keys("r")
        assert "To share" in app.text
        await app.press_keys("p")
        assert "practice" in app.text
        assert not app.screen.game_controller.session.game.outcome


async def test_truncated_lesson_text_is_shown_in_full_in_help(user):
    async with run_app(user) as app:
        await app.press_keys("t")
        await app.pilot.resize_terminal(40, 14)
        await app.wait_for_text("Move b1 up its column.")
        await app.wait_for_text("? more")
        await app.press_keys("?")
        assert "moves exactly as many squares" in " ".join(app.text.split())


async def test_score_stays_visible_in_a_small_window(user):
    async with run_app(user, start_game(user, LOA, "easy")) as app:
        await app.press_keys("R", "y")
        await app.pilot.resize_terminal(40, 14)
        await app.wait_for_text("Score 0")


async def test_magic_disc_selector_is_clickable_in_lessons(user):
    async with run_app(user) as app:
        await app.select_item("Lessons")
        await app.press_keys("end", "up", "up", "enter")
        y, line = next((y, line) for y, line in enumerate(app.text.splitlines()) if "ordinary  row" in line)
        await app.pilot.click(offset=(line.index("row"), y))
        await app.click_square("c4")
        assert app.screen.controller.exercise.is_solved


async def test_lobby_update_preserves_error_message(live_game_sessions):
    async with run_app(live_game_sessions[0].user, live_game_sessions[0]) as app:
        await app.press_keys("i")
        app.screen.handle_notification(ChangeNotification(Topic.LOBBY))
        assert "no hint in a live game" in app.message
        play_moves(saved_games.open_game(live_game_sessions[0].user, live_game_sessions[0].stored_game.id), "f5")
        app.screen.handle_notification(ChangeNotification(Topic.GAME, live_game_sessions[0].stored_game.id))
        assert "f5" in app.message


async def test_help_in_live_game_lists_only_allowed_actions(live_game_sessions):
    async with run_app(live_game_sessions[0].user, live_game_sessions[0], (80, 40)) as app:
        await app.press_keys("l")
        assert app.screen.game_controller.session is live_game_sessions[0]
        await app.press_keys("?")
        keys = app.text.partition("The goal.")[0]
        assert "claim" in keys
        assert "draw" in keys
        assert "undo" not in keys
        assert "hint" not in keys
    async with run_app(live_game_sessions[2].user, live_game_sessions[2], (80, 40)) as app:
        await app.press_keys("?")
        assert "claim" not in app.text
        assert "resign" not in app.text.split()  # The rules below the keys mention a resignation.


@pytest.mark.parametrize("input_method", ["pasted", "typed", "file"])
async def test_game_record_is_parsed_once_in_worker_thread(user, monkeypatch, tmp_path, input_method):
    calls = []

    def patch_function_to_log_calling_thread(name):
        original = getattr(records, name)
        monkeypatch.setattr(records, name, lambda *a, **k: calls.append((name, current_thread())) or original(*a, **k))

    patch_function_to_log_calling_thread("read_trees")
    patch_function_to_log_calling_thread("load_record")
    (path := tmp_path / "game.txt").write_text(SHORTEST_GAME)
    async with run_app(user) as app:
        if input_method != "pasted":
            await app.select_item("Study")
            await app.select_item("Open a record")
            await app.select_item("Open a file" if input_method == "file" else "Type the moves")
        app.app.post_message(events.Paste(str(path) if input_method == "file" else SHORTEST_GAME))
        await app.wait_for_idle()
        if input_method != "pasted":
            await app.press_keys("enter")
        await app.wait_for_text("Review" if input_method == "pasted" else "Moves ─")
    assert [name for name, _ in calls] == (["load_record", "read_trees"] if input_method == "file" else ["read_trees"])
    assert main_thread() not in [thread for _, thread in calls]


async def test_small_window_shows_lesson_text_before_each_step(user):
    async with run_app(user, size=(40, 14)) as app:
        await app.press_keys("t")
        await app.wait_for_text("1. Count the line")
        await app.press_keys("enter", *"b1b3", "enter")
        await app.wait_for_text("2. Both colours count")


async def test_arrow_keys_step_through_engine_best_variation(user):
    async with run_app(user, LoadedGames.from_game(Game(LOA, build_history("loa", "b1b3")))) as app:
        await app.wait_for_text("Who was ahead")
        await app.press_keys("right", "i", "right", "right", "left")
        assert len(app.history.moves) == 2
        assert not app.list_squares_with_state(cursor=True)
        await app.press_keys("enter", "right")
        assert len(app.history.moves) == 2
        assert app.list_squares_with_state(cursor=True)


async def test_move_timeout_warning_is_shown_while_piece_is_selected(connect_member):
    bob, cy = connect_member("bob"), connect_member("cy")
    lobby.create_challenge(bob, LOA, None, BLACK)
    white = lobby.accept_challenge(cy, lobby.list_challenges(cy)[0])
    play_moves(black := saved_games.open_game(bob, white.stored_game.id), "b1b3")
    play_moves(saved_games.open_game(cy, white.stored_game.id), "a2c2")
    async with run_app(bob, black) as app:
        await app.press_keys("c", "1")
        bob.store.timeouts.warn_players_near_move_timeout(60, 60)
        app.screen.handle_notification(ChangeNotification(Topic.LOBBY))
        assert "Please move: cy can claim the game" in app.message
