"""Functions that start or resume a ranked attempt or a practice game of the daily challenge."""

from contextlib import suppress
from datetime import date

from loa_tui.game.saved_games import apply_pending_changes, get_or_create_session, list_unsaved_sessions
from loa_tui.game.session import GameSession
from loa_tui.game.setup import build_game_players, generate_seed
from loa_tui.rules import BLACK, Game, History, LoaError, daily
from loa_tui.rules.variants import LOA
from loa_tui.session.user_session import UserSession
from loa_tui.storage import CorruptGameError, StoredGame, StoreError


def open_daily_attempt(user: UserSession, day: date | None = None) -> GameSession:
    """Resume or start the game of `user` in the daily challenge of `day` (default: today), and return its session.

    The game is ranked if `user` can still enter the leaderboard of `day`, and is otherwise a practice game. Raise
    `LoaError` if `day` is in the future, or if a ranked game cannot be stored. There is no fallback to a practice game,
    because it would reveal the engine's deterministic replies before the ranked game.
    """
    today = daily.get_today()
    daily.check_day_not_in_future(day := day or today)
    players = build_game_players(user.player, daily.LEVEL, BLACK)
    game = Game(
        LOA,
        History.from_moves(LOA.create_position()),
        players,
        generate_seed(),
        day,
        played_on=str(today),
        casual=user.player.is_guest,
    )
    if user.fair_play.is_daily_date_restricted(day):
        return get_or_create_session(user, _get_or_create_ranked_attempt(user, game, day))
    for session in list_unsaved_sessions(user):
        if session.game.daily == day and not session.game.outcome:
            return session
    try:
        unfinished_game = user.store.games.find_unfinished_daily(user.player.id, day)
    except StoreError:
        unfinished_game = None
    return (
        get_or_create_session(user, unfinished_game)
        if unfinished_game
        else GameSession(user, StoredGame(game), is_draft=True)
    )


def _get_or_create_ranked_attempt(user: UserSession, game: Game, day: date) -> StoredGame:
    """Return the ranked (leaderboard) game of `user` in the daily challenge of `day`. If there is none, store `game` as
    that game.

    Raise `LoaError` if the database is unavailable.
    """
    repository, store_error = user.store.games, user.store_error
    try:
        if not store_error:
            if existing_attempt := repository.find_ranked_attempt(user.player.id, day):
                return existing_attempt
            # A single transaction, so that concurrent processes get the same attempt.
            with user.store.database.begin_transaction():
                return repository.find_ranked_attempt(user.player.id, day) or repository.add_game(game, ranked=True)
    except StoreError as error:
        store_error = user.format_store_error(error)
    raise LoaError(f"the Daily for {day} may be ranked, so it has to wait: {store_error}")


def find_ranked_attempt(user: UserSession, day: date) -> StoredGame | None:
    """Return the ranked (leaderboard) game of `user` in the daily challenge of `day`, or None if there is none.

    The result includes moves that have not been written to the database yet.
    """
    stored_game = user.store.games.find_ranked_attempt(user.player.id, day)
    return apply_pending_changes(user, stored_game) if stored_game else None


def list_unfinished_ranked_attempts(user: UserSession) -> list[StoredGame]:
    """Return the unfinished ranked games of `user` in yesterday's and today's daily challenges. Skip corrupt games."""
    attempts = []
    for day in sorted(daily.list_days_open_for_ranking()):
        with suppress(CorruptGameError):
            if (stored_game := find_ranked_attempt(user, day)) and stored_game.is_open_ranked_attempt:
                attempts.append(stored_game)
    return attempts
