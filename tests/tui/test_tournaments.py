"""Tests of tournaments in the TUI and in plain mode."""

from loa_tui.game import new_games
from loa_tui.game.setup import GameSetup
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from loa_tui.tournament import player_api
from tests.plain.test_repl import run_repl_script
from tests.support.app_driver import run_app
from tests.support.helpers import start_game
from tests.tournament.test_tournaments import RemoteBackend, club

__all__ = ["club"]


def connect_user(club, name):
    user = UserSession(club.store, club.users[name].player, RemoteBackend())
    user.update_settings(animation=False)
    return user


async def send_lobby_notification(app):
    app.app._handle_notification(ChangeNotification(Topic.LOBBY))
    await app.wait_for_paint()


async def test_member_can_run_tournament_from_creation_to_finish(club):
    async with run_app(connect_user(club, "amy")) as app:
        await app.select_item("Club")
        await app.select_item("Tournaments")
        await app.select_item("Make a tournament")
        await app.press_keys("right", "enter")
        await app.wait_for_text("It starts when its maker says so.")
        for name in ("bob", "cy"):
            player_api.join_tournament(club.users[name], 1)
        await app.press_keys("s")
        club.advance_time(0)
        await send_lobby_notification(app)
        await app.wait_for_text("and have a bye")
        await app.select_item("bob")
        assert (app.screen.game_controller.session.game.names, app.screen.game_controller.session.own_sides) == (
            ["bob", "cy"],
            [],
        )
        club.finish_round()
        club.advance_time(30)
        await send_lobby_notification(app)
        assert app.screen.game_controller.session.game.names == ["amy", "bob"]
        club.finish_round()
        await send_lobby_notification(app)
        assert "Round 3 of 3 starts in 0:30." in app.message
        await app.press_keys("l")
        club.advance_time(30)
        club.finish_round()
        await send_lobby_notification(app)
        await app.wait_for_text("amy wins amy's round robin, with 2 points. You came 1st of 3.")
        await app.press_keys("c")
        await app.wait_for_text("Tie-break 2, Sonneborn-Berger")
        await app.press_keys("escape", "g", "w")
        await app.wait_for_text("Review")


async def test_tournament_game_opens_without_closing_the_study(club):
    async with run_app(connect_user(club, "amy")) as app:
        await app.select_item("Study")
        await app.press_keys("enter")
        study = app.screen
        club.start_tournament("swiss", 2)
        await send_lobby_notification(app)
        assert app.screen.game_controller.session.stored_game.tournament_ref.event == "Cup"
        await app.press_keys("escape")
        await app.wait_for_text("Go to your game")
        await app.press_keys("escape")
        assert app.screen is study


async def test_tournament_game_opens_only_after_timed_game_ends(club):
    user = connect_user(club, "amy")
    async with run_app(user, timed := new_games.start_game(user, GameSetup(LOA, None, clock=TimeControl(5, 0)))) as app:
        await app.press_keys("?")
        club.start_tournament("swiss", 2)
        await send_lobby_notification(app)
        await app.press_keys("escape")
        assert app.screen.game_controller.session is timed
        assert "Cup: you play Black against bob" in str(list(app.app._notifications))
        await app.press_keys("R")
        await send_lobby_notification(app)
        assert app.screen.game_controller.session.stored_game.tournament_ref


async def test_dialog_to_confirm_leaving_stays_open_when_user_is_paired(club):
    club.start_tournament("arena", 1)
    async with run_app(connect_user(club, "amy")) as app:
        await app.select_item("Club")
        await app.select_item("Tournaments")
        await app.select_item("Cup")
        await app.press_keys("L")
        player_api.join_tournament(club.users["bob"], 1)
        club.advance_time(0)
        await send_lobby_notification(app)
        await app.press_keys("y")
        await app.wait_for_text("You have left.")
    assert (club.points_by_name, club.unfinished_games) == ({"bob": 2, "amy": 0}, [])


def test_tournament_is_playable_in_plain_mode(club):
    user = connect_user(club, "amy")

    def start_tournament():
        player_api.join_tournament(club.users["bob"], 1)
        player_api.start_tournament(user, 1)
        club.advance_time(0)

    steps = [
        "organise swiss reversi 3+2 in 10",
        "leave 1",
        "join 1",
        "tournaments",
        "puzzle",
        start_tournament,
        "board",
        "",
        "abort",
    ]
    _, output = run_repl_script(
        start_game(user, LOA, "easy"), *steps, club.finish_round, "table 1", "pairings 1", "member amy", "join x"
    )
    for expected_text in (
        "It starts in 10:00.",
        "You have left amy's Swiss.",
        "Tournament 1, amy's Swiss: Swiss, Reversi, 3+2, rated. Not started, 1 joined. You have joined. Starts ",
        "you play Black against bob. Press Enter",
        "amy's Swiss, round 1, amy v bob, 3+2. You play Black.",
        "There is no aborting in a tournament.",
        "1. amy: points 1, Brightwell 64.",
        "amy v bob: 1-0 (game 2)",
        "amy's Swiss: 1st of 2.",
        "'x' is not a number.",
    ):
        output = output[output.index(expected_text) :]
    assert output
