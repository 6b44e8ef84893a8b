"""Functions that find, open and delete a user's saved games. Results include unsaved changes from the write retry
queue.
"""

from loa_tui.game.session import GameSession
from loa_tui.rules import Game, LoaError
from loa_tui.rules.game_tree import GameTree
from loa_tui.session.user_session import UserSession
from loa_tui.storage import CorruptGameError, StoredGame, StoreError


def list_unsaved_sessions(user: UserSession) -> list[GameSession]:
    """Return the game sessions of `user` that have a failed write awaiting a retry, oldest first."""
    return [game for game in user.retry_queue.pending_games if isinstance(game, GameSession)]


def _find_unsaved_unfinished_session(user: UserSession) -> GameSession | None:
    """Return the newest unfinished session in the retry queue of `user`, or None."""
    return next((session for session in reversed(list_unsaved_sessions(user)) if not session.game.outcome), None)


def apply_pending_changes(user: UserSession, stored_game: StoredGame) -> StoredGame:
    """Return `stored_game` with any unsaved changes from the retry queue of `user`."""
    return next((pending for pending in user.list_unsaved_games() if pending.id == stored_game.id), stored_game)


def get_or_create_session(user: UserSession, stored_game: StoredGame) -> GameSession:
    """Return the session for `stored_game`. If the retry queue of `user` has a session with unsaved changes to that
    game, return that session instead of creating one.
    """
    return next(
        (session for session in list_unsaved_sessions(user) if session.stored_game.id == stored_game.id), None
    ) or GameSession(user, stored_game)


def resume_game(user: UserSession) -> GameSession:
    """Return the session of the most recent unfinished game of `user`. Raise `LoaError` if there is none."""
    if session := _find_unsaved_unfinished_session(user):
        return session
    if not (stored_game := user.store.games.find_latest_unfinished_game(user.player.id)):
        raise LoaError(user.store_error or "there is no unfinished game; start one with `loa play`")
    return get_or_create_session(user, stored_game)


def get_game(user: UserSession, game_id: int | None = None) -> StoredGame:
    """Return the game `game_id`, or the most recent game of `user` if `game_id` is None.

    Raise `LoaError` if the game does not exist or `user` may not view it. A user may view their own games, and any game
    played between two users of the server.
    """
    repository = user.store.games
    stored_game = (
        next(iter(repository.list_for_player(user.player.id, 1)), None)
        if game_id is None
        else repository.find_by_id(game_id)
    )
    if isinstance(stored_game, StoreError):
        raise stored_game
    if not stored_game or not (
        stored_game.is_live or user.player.id in (game_player.player for game_player in stored_game.game.players)
    ):
        not_found_message = "there are no saved games yet" if game_id is None else f"there is no saved game {game_id}"
        raise LoaError(user.store_error or not_found_message)
    return apply_pending_changes(user, stored_game)


def build_game_tree(stored_game: StoredGame, extra_headers: dict[str, str] | None = None) -> GameTree:
    """Return the game tree of `stored_game` for export, with `extra_headers`.

    A tournament game also gets `Event` and `Round` headers, and a voided game gets a `Void` header.
    """
    headers = (
        {"Event": stored_game.tournament_ref.event, "Round": str(stored_game.tournament_ref.round or 1)}
        if stored_game.tournament_ref
        else {}
    )
    return GameTree(stored_game.game, headers | ({"Void": "yes"} if stored_game.void else {}) | (extra_headers or {}))


def list_recent_games(user: UserSession, max_count: int, offset: int = 0) -> list[StoredGame | CorruptGameError]:
    """Return up to `max_count` games of `user`, newest first, skipping the first `offset`.

    A corrupt game is represented by its `CorruptGameError`.
    """
    return user.store.games.list_for_player(user.player.id, max_count, offset)


def open_game(user: UserSession, game_id: int) -> GameSession:
    """Return a session for playing or spectating the game `game_id`.

    Raise `LoaError` if the game does not exist, or if it is neither a live game nor a game of `user`.
    """
    return get_or_create_session(user, get_game(user, game_id))


def delete_game(user: UserSession, game_id: int) -> None:
    """Permanently delete the game `game_id` of `user`, and discard its unsaved changes."""
    user.store.games.delete_game(game_id, user.player.id)
    for session in list_unsaved_sessions(user):
        if session.stored_game.id == game_id:
            session.discard_pending_changes()
    if user.latest_game and user.latest_game.stored_game.id == game_id:
        user.latest_game = None


def check_review_allowed(user: UserSession, game: Game) -> None:
    """Raise `LoaError` if the fair-play rules forbid `user` to analyze `game`. Call it before every review."""
    if game.outcome and any(
        session.game == game and session.permissions.competitive_game_label for session in list_unsaved_sessions(user)
    ):
        raise LoaError("the end of this game is still to be saved: until then it has no review")
    if user.fair_play.is_daily_date_restricted(game.daily):
        raise LoaError("finish your ranked Daily first: until then it has no review")
    user.fair_play.check_review_allowed(game)
