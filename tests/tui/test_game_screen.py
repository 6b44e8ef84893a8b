"""Tests of how the game screen renders errors, hints and countdowns."""

from types import SimpleNamespace

import pytest

from loa_tui.game import new_games, saved_games
from loa_tui.learning import coach
from loa_tui.presenters.game import GameController
from loa_tui.rules import MagicDiscType
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.variants import LOA, VARIANTS
from loa_tui.session.backend import ChangeNotification, Topic
from tests.support.app_driver import run_app
from tests.support.helpers import play_moves, start_game


async def test_status_line_shows_error_together_with_game_result(user):
    async with run_app(user, start_game(user, LOA, None)) as app:
        await app.press_keys(*"Ryi")
        await app.run_until(lambda: app.message == "The game is over. White wins: Black resigned.")


async def test_error_is_cleared_when_game_changes(started_live_game):
    black, white, _ = started_live_game
    async with run_app(white.user, white) as app:
        await app.press_keys("i")
        assert "no hint" in app.message
        app.screen.handle_notification(ChangeNotification(Topic.LOBBY))
        assert "no hint" in app.message
        black.offer_draw()
        app.screen.handle_notification(ChangeNotification(Topic.LOBBY))
        assert app.message.startswith("bob offers a draw. Press o to accept")


async def test_hint_selects_type_of_suggested_magic_disc(user, monkeypatch):
    session = start_game(user, VARIANTS["rollover"], None)
    while not (magic_moves := [move for move in session.history.legal_moves() if move.magic]):
        play_moves(session, str(session.history.legal_moves()[0]))
    monkeypatch.setattr(coach, "find_hint", lambda *_: SimpleNamespace(move=magic_moves[0]))
    monkeypatch.setattr(coach, "format_hint", lambda *_: "Hint.")
    async with run_app(user, session) as app:
        await app.press_keys("i")
        await app.run_until(lambda: app.board.hint)
        assert app.board.magic is magic_moves[0].magic is not MagicDiscType.NONE


async def test_first_move_countdown_advances_without_reloading_game(user, live_game_sessions, monkeypatch):
    black_user, white_user = (session.user for session in live_game_sessions[:2])
    config = GameConfig(LOA, TimeControl(5, 0))
    game_id = new_games.create_live_game(user.store, black_user.player, white_user.player, config).id
    async with run_app(black_user, saved_games.open_game(black_user, game_id)) as app:
        assert "first move in" in app.message
        first_message = app.message
        monkeypatch.setattr(GameController, "refresh_game", lambda _: pytest.fail("the game was reloaded"))
        await app.run_until(lambda: app.message < first_message)
        assert "first move in" in app.message
