"""Fuzz tests with seeded keys, clicks and resizes on every screen, checking for crashes and data loss."""

import random

import pytest

from loa_tui.game import saved_games
from loa_tui.game.session import GameSession
from loa_tui.storage.games import GameRepository
from loa_tui.tui import warmup
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.dialogs import Dialog
from tests.support.app_driver import run_app
from tests.support.screen_tour import SCREEN_PATHS, navigate_to_screen, populate_user_session

pytestmark = pytest.mark.usefixtures("short_analysis_timeout")

KEYS = [*"abcdefgh12345678murinvoyRwplstkx?", *["enter", "tab", "down"] * 9, *["up", "left", "right", "escape"] * 3]
KEYS += ["space", "home", "end", "pageup", "pagedown", "shift+tab", "backspace", "é", *"j=.zPXNSTMYDOJL"]
KEYS += ["comma", "exclamation_mark", "plus"]
SIZES = [(80, 24), (40, 14), (120, 40), (61, 23), (20, 6), (1, 1), (50, 40), (80, 24)]


def test_fuzzed_screen_list_includes_every_screen():
    warmup.import_screen_modules()
    assert {
        screen_class.__name__ for screen_class in BaseScreen.__subclasses__() if screen_class is not Dialog
    } == SCREEN_PATHS.keys()


@pytest.fixture
def committed_games(monkeypatch):
    """Return a dict that maps each game ID to the game as last committed to the database. Every commit updates the
    dict.
    """
    games, commit, delete = {}, GameSession._commit_update, GameRepository.delete_game

    def record_commit(session, *change):
        commit(session, *change)
        assert not session.save_error
        games[session.stored_game.id] = session.game

    def record_delete(repository, game_id, player_id):
        delete(repository, game_id, player_id)
        games.pop(game_id, None)

    monkeypatch.setattr(GameSession, "_commit_update", record_commit)
    monkeypatch.setattr(GameRepository, "delete_game", record_delete)
    return games


@pytest.mark.parametrize("screen", SCREEN_PATHS)
async def test_random_input_preserves_every_saved_game(user, committed_games, screen):
    rng = random.Random(screen)
    user = populate_user_session(user, "Club" in SCREEN_PATHS[screen] or rng.random() < 0.3)
    user.update_settings(animation=True)
    async with run_app(user) as app:
        home_screen = app.screen
        await navigate_to_screen(app, screen)
        for _ in range(7):
            await app.wait_for_idle()
            # Random keys rarely form a move, and a game without moves cannot reveal data loss.
            moves = app.board.legal_moves if hasattr(app.screen, "board") else ()
            await app.play_moves(*rng.sample(moves, min(len(moves), 1)))
            await app.press_keys(*rng.choices(KEYS, k=12))
            if rng.random() < 0.2:
                await app.pilot.resize_terminal(*rng.choice(SIZES))
            width, height = app.app.size
            if rng.random() < 0.3 and isinstance(app.screen, BaseScreen) and height > 1:
                # Exclude the key bar, where a click could quit.
                await app.pilot.click(offset=(rng.randrange(width), rng.randrange(height - 1)))
            assert app.app.is_running
        for _ in range(40):
            if app.screen is not home_screen:
                await app.press_keys("escape")
        assert app.screen is home_screen
    for game_id, game in committed_games.items():
        assert saved_games.get_game(user, game_id).game == game
