"""Commands that open a game to play or watch, or load games for a review or a study."""

from collections.abc import Callable
from datetime import date

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import daily_attempts, new_games, saved_games
from loa_tui.game.setup import GameSetup
from loa_tui.presenters.game import GameController
from loa_tui.rules import Game, Position
from loa_tui.session.user_session import UserSession
lazy from loa_tui.analysis import loading
lazy from loa_tui.analysis.game_index import catalog
lazy from loa_tui.analysis.loaded_games import LoadedGames


def start_game(user: UserSession, setup: GameSetup, position: Position | None = None) -> GameController:
    """Start a game with `setup`, from `position` or else the standard start position."""
    return GameController(new_games.start_game(user, setup, position))


def start_game_from_existing_moves(user: UserSession, game: Game, setup: GameSetup) -> GameController:
    """Start a new game whose initial moves are the moves of `game`, and return its controller.

    `setup` supplies the opponent's level, the side of `user`, the time control and the coach setting.
    """
    return GameController(
        new_games.start_game_from_moves(user, game, setup.level, setup.side, setup.clock, setup.coach)
    )


def open_game(user: UserSession, game_id: int) -> GameController:
    """Open the stored game `game_id` to play or to watch. Raise `LoaError` if `user` may not see it."""
    return GameController(saved_games.open_game(user, game_id))


def resume_game(user: UserSession) -> GameController:
    """Open the most recent unfinished game of `user`. Raise `LoaError` if there is none."""
    return GameController(saved_games.resume_game(user))


def open_daily(user: UserSession, day: date | None = None) -> GameController:
    """Resume or start an attempt at the daily challenge for `day` (default: today)."""
    return GameController(daily_attempts.open_daily_attempt(user, day))


def open_game_link(user: UserSession, text: str) -> GameController | None:
    """Open the game at the URL `text`. Return None if `text` is not the URL of a game on this server."""
    game_id = loading.parse_game_link(text, user)
    return open_game(user, game_id) if game_id else None


def get_reviewable_game(user: UserSession, game_id: int) -> Game:
    """Return the stored game `game_id` for a review or a study. Raise `LoaError` if `user` may not analyze it."""
    return loading.get_reviewable_game(user, saved_games.get_game(user, game_id))


def create_record_loader(
    user: UserSession, text: str, is_path: bool, progress: Callable[[int], object]
) -> Callable[[SearchLimits], LoadedGames]:
    """Return a function that loads the games specified by `text`, and is safe to call from any thread.

    If `is_path` is true, `text` is a file or directory path. Otherwise `text` is pasted input, which is either a game
    record or a path. `progress` is called with the number of games loaded so far.
    """
    restricted_daily_dates = user.fair_play.list_restricted_daily_dates()

    def load_games(search_limits: SearchLimits) -> LoadedGames:
        if path := loading.unquote_file_path(text) if is_path else loading.find_pasted_path(text, user.backend):
            return catalog.load_games_from_paths([path], None, restricted_daily_dates, progress, search_limits)
        record = loading.read_pasted_record(text, user.backend)
        return loading.load_games_from_text(
            record, None, restricted_daily_dates, search_limits=search_limits, progress=progress
        )

    return load_games
