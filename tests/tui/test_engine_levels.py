from loa_tui.game import new_games, saved_games
from loa_tui.game.setup import GameSetup
from loa_tui.rules import BLACK, WHITE, Outcome, Termination
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.variants import LOA
from tests.support.app_driver import run_app
from tests.support.helpers import play_moves, play_until_win, start_game


async def test_home_screen_steps_through_engine_levels(user):
    async with run_app(user) as app:
        await app.wait_for_text("Lines of Action, level 1")
        await app.press_keys("plus")
        await app.wait_for_text("Lines of Action, level 2")
        for name in ("Scrambled Eggs", "Reversi", "Force Rollover", "Lines of Action"):
            await app.press_keys("right")
            assert name in app.screen.menu.selected_row.value
        await app.press_keys(*["plus"] * 24)
        await app.wait_for_text("Lines of Action, Expert")
        await app.press_keys(*["minus"] * 24, "enter")
        assert (app.screen.game_controller.session.game.level, app.screen.game_controller.session.own_sides) == (
            "1",
            [BLACK],
        )


async def test_statistics_screen_queries_database_once(user, monkeypatch):
    queried_ids, original = [], user.store.results.list_result_counts
    monkeypatch.setattr(
        user.store.results,
        "list_result_counts",
        lambda player_id: (queried_ids.append(player_id), original(player_id))[1],
    )
    async with run_app(user) as app:
        await app.select_item("Record")
        await app.press_keys("right")
        await app.wait_for_text("Scrambled Eggs")
    assert queried_ids == [user.player.id]


async def test_win_offers_a_game_against_the_next_engine_level(user):
    async with run_app(user, play_until_win(start_game(user, LOA, "1"))) as app:
        level = user.resolve_opponent_level(LOA)
        await app.wait_for_text(f"rating: {user.get_rating(LOA).value:.0f}.")
        await app.wait_for_text(f"Press t to play level {level}.")
        await app.press_keys("t")
        assert app.screen.game_controller.session.game.level == level != "1"
        await app.press_keys("escape")
        await app.wait_for_text(f"Lines of Action, level {level}")
        await app.select_item("Record")
        await app.wait_for_text("Highest beaten: level 1")
        await app.press_keys("right")
        await app.wait_for_text("No rated game yet")


async def test_new_game_form_values_configure_the_game(user):
    async with run_app(user, size=(140, 30)) as app:
        await app.press_keys(
            "n", "down", "down", "right", "down", "down", "down", "right", "right", "right", "down", "right", "enter"
        )
        game = app.screen.game_controller.session.game
        assert (game.level, game.time_control, game.given_ply_count) == ("2", TimeControl(5, 3), 4)
        await app.wait_for_text("A random opening")
        assert "5:00" in app.text
        assert "R abort" in app.text
        await app.press_keys("R")
        await app.wait_for_text("Playing as")
        assert not saved_games.list_recent_games(user, 1)


async def test_clock_runs_only_while_game_is_visible(user, advance_game_clock):
    session = new_games.start_game(user, GameSetup(LOA, None, clock=TimeControl(1, 0)))
    play_moves(session, "b1b3 a2c2")
    async with run_app(user, session) as app:
        advance_game_clock(10)
        await app.wait_for_text("0:50")
        await app.press_keys("?")
        advance_game_clock(1000)
        await app.press_keys("escape")
        await app.press_keys("R")
        advance_game_clock(10)
        await app.press_keys("n")
        await app.wait_for_text("0:40")
        await app.press_keys("escape")
        advance_game_clock(1000)
        await app.press_keys("enter")
        await app.wait_for_text("0:40")
        advance_game_clock(40)
        await app.wait_for_text("ran out of time")
        assert saved_games.get_game(user).game.outcome == Outcome(WHITE, Termination.TIME)


async def test_best_win_of_daily_challenge_is_hidden_until_user_has_played(user, set_daily_clock):
    async with run_app(user) as app:
        await app.select_item("Leaderboard")
        await app.wait_for_text("Level 15, computer")
        await app.press_keys("t")
        assert "once your ranked attempt is over" in app.message
        await app.press_keys("enter", "R", "y", "t")
        await app.wait_for_text("The best known win on")
        await app.press_keys("end")
        assert app.history.outcome.winner is BLACK
