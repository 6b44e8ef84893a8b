from loa_tui.analysis import review
from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.game import daily_attempts, new_games
from loa_tui.game.setup import GameSetup
from loa_tui.presenters.lifecycle import PuzzleTarget
from loa_tui.rules import Game
from loa_tui.rules.variants import LOA, ROLLOVER
from tests.support.app_driver import run_app
from tests.support.helpers import SHORTEST_GAME, THREATENED, build_history, start_game
from tests.support.lessons import TUTORIALS


async def test_coach_is_suggested_only_to_new_players(user):
    async with run_app(user) as app:
        await app.press_keys("enter")
        assert "Press z for a coach" in app.message
        await app.press_keys("z")
        assert "with the coach" in app.text
        await app.play_moves("b1b3")
        assert not app.screen.game_controller.session.stored_game.is_rated
    for _ in range(5):
        start_game(user, LOA, "1").resign()
    assert not start_game(user, LOA, "1").should_suggest_coach
    assert not daily_attempts.open_daily_attempt(user).should_suggest_coach


async def test_coach_marks_attacked_pieces(user):
    start = LOA.create_position("8/8/1l5L/l1l2Lll/2l1L2L/1lLllL2/2LL3L/2ll4 w")
    async with run_app(user, new_games.start_game(user, GameSetup(LOA, "1", coach=True), start)) as app:
        assert app.list_squares_with_state(legal="capture") == ["f5"]
        assert "f5 is under attack." in app.message
        await app.press_keys("z")
        assert not app.list_squares_with_state(legal="capture")
        assert "assisted" in app.text


async def test_coach_asks_for_confirmation_of_a_losing_move(user):
    session = new_games.start_game(user, GameSetup(LOA, None, coach=True), LOA.create_position(THREATENED))
    async with run_app(user, session) as app:
        for answer in ("n", "y"):
            await app.play_moves("b5b6")
            await app.wait_for_text("lets White join with d4-f6")
            assert app.get_arrow_targets() == {"played": "b6", "punishing": "f6"}
            assert not session.history.moves
            for key in ("enter", "w", "s", "m", "tab"):
                await app.press_keys(key)
                assert "lets White join with d4-f6, and win. Play it anyway? Press y" in app.message
            await app.press_keys(answer)
        assert str(session.history.moves[0]) == "b5b6"
        assert not app.get_arrow_targets()
        await app.play_moves("d4f6")
        await app.wait_for_text("White wins")


async def test_review_links_to_follow_up_exercises(user):
    game = Game(LOA, build_history("loa", "b5b6 d4f6", THREATENED))
    async with run_app(user, LoadedGames.from_game(game)) as app:
        await app.wait_for_text("accurate")
        assert app.message == "b5-b6 lets White join with d4-f6, and win. f8-g7 stops that move."
        await app.press_keys("w")
        assert app.message.endswith("so the piece on d4 moves exactly 2 squares along it.")
        await app.press_keys("enter")
        assert app.get_arrow_targets() == {"played": "b6", "better": "g7", "punishing": "f6"}
        await app.press_keys("w")
        assert "moves exactly 2 squares" in app.message
        await app.press_keys("r")
        assert app.history.outcome
        await app.press_keys("left", "left")
        assert not app.history.moves
        assert not app.get_arrow_targets()
        await app.press_keys("right", "i")
        assert str(app.history.moves[0]) == "f8g7"
        assert "└1.f8-g7" in app.text
        await app.press_keys("escape", "escape")
        await app.select_item("To work on")
        assert app.screen.view.step.lesson_id == "threats"
        await app.press_keys("escape")
        await app.select_item("Try again")
        await app.play_moves("b5b6")
        await app.wait_for_text("Press Enter to try again")
        assert app.history.outcome
        await app.press_keys("enter")
        await app.play_moves("f8g7")
        await app.wait_for_text("That is the solution.")
        await app.press_keys("enter")
        await app.wait_for_text("accurate")
    async with run_app(user, LoadedGames.from_game(game)) as app:
        assert app.screen.controller.review.is_complete
        assert not app.app.workers


async def test_solving_daily_puzzle_offers_another_puzzle(user, set_daily_clock):
    async with run_app(user, PuzzleTarget("rollover")) as app:
        attempt = app.screen.controller.exercise
        await app.wait_for_text("Puzzle of the day")
        while not attempt.is_solved:
            move_count = len(attempt.history.moves)
            await app.press_keys("i")
            await app.wait_for_text("Ask again")
            assert not app.list_squares_with_state(hint="to")
            await app.press_keys("i")
            await app.run_until(lambda: app.board.hint)
            await app.play_moves(str(app.board.hint))
            await app.run_until(lambda move_count=move_count: len(attempt.history.moves) > move_count)
        await app.wait_for_text("That is the solution.")
        assert "Your puzzle rating: 600" in app.message
        await app.press_keys("s")
        assert app.screen.study.tree.game.history == attempt.history
        await app.press_keys("escape", "enter")
        assert app.screen.controller.exercise.puzzle != attempt.puzzle
        assert app.screen.controller.exercise.variant is ROLLOVER
        await app.press_keys("escape")
        await app.select_item("Puzzles")
        await app.wait_for_text("today's is solved")


async def test_review_summary_expands_to_fill_large_window(user):
    async with run_app(user, LoadedGames.from_game(Game(LOA, build_history("loa", SHORTEST_GAME))), (160, 48)) as app:
        await app.wait_for_text("Who was ahead")
        await app.press_keys("end")
        await app.wait_for_text("5. Black: e1-e5")
        await app.wait_for_paint()
        rows = app.text.splitlines()
        assert rows[0].startswith("  Review")
        assert max(map(len, map(str.rstrip, rows))) > 150
        assert [row[5:10].strip() for row in rows if "% " in row[:11]] == ["100%", "50%", "100%"]
        assert "a      b      c      d      e      f      g      h" in app.text


async def test_plus_key_starts_deeper_review_analysis(user, monkeypatch):
    monkeypatch.setattr(review, "NODES_PER_POSITION", 20)
    monkeypatch.setattr(review, "NODES_PER_REVIEW", 100)
    monkeypatch.setattr(review, "DEEP_ANALYSIS_SECONDS", (0.2,))
    async with run_app(user, LoadedGames.from_game(Game(LOA, build_history("loa", "b1b3")))) as app:
        await app.wait_for_text("+ deeper")
        initial_analysis = app.screen.controller.review.analyses[0]
        await app.press_keys("plus")
        await app.run_until(lambda: not app.screen.controller.task and "Who was ahead" in app.text)
        assert app.screen.controller.review.analyses[0].depth > initial_analysis.depth
        await app.press_keys("plus")
        assert app.message == "The review has looked as deep as it can."


async def test_resumed_lesson_can_be_restarted(user):
    async with run_app(user) as app:
        await app.select_item("Lessons")
        await app.press_keys("enter")
        await app.play_moves(TUTORIALS[0].steps[0].answers[0])
        await app.press_keys("escape")
        await app.wait_for_text("at step 2 of 10")
        await app.press_keys("enter")
        await app.wait_for_text("step 2 of 10")
        await app.press_keys("u")
        await app.wait_for_text("step 1 of 10")
