"""Operations on games between two users: online status, preset chat messages, idle timeout resets and win claims."""

import math
import time
from collections.abc import Iterable
from contextlib import suppress

from loa_tui.game.permissions import GameAction
from loa_tui.game.session import GameSession
from loa_tui.rules import LoaError, Outcome, Side, Termination
from loa_tui.rules.tournament import EntrantStatus, TournamentStatus
from loa_tui.session.backend import NO_GAME_ID, ChangeNotification, Topic
from loa_tui.session.input_timestamps import MAX_TIMEOUT_DEFERRAL_SECONDS
from loa_tui.session.user_session import UserSession
from loa_tui.storage import StoreError
from loa_tui.text import join_words

CHAT_PRESETS = ("Hello", "Good luck", "Nice move", "Oops", "Well played", "Good game", "Thank you")
"""The only chat messages allowed. Without free text, the admin has nothing to moderate."""
# An entrant is not considered idle within this many seconds of a tournament's start.
_TOURNAMENT_WAIT_WINDOW_SECONDS = 3600


def find_opponent_id(session: GameSession) -> int | None:
    """Return the player ID of the user's opponent in `session`.

    Return None if the user is not a player in the game, or if the opponent is not another user.
    """
    is_player = session.stored_game.is_live and session.own_sides
    return session.game.players[session.own_sides[0].opponent].player if is_player else None


def get_offline_seconds(session: GameSession, side: Side) -> float | None:
    """Return the seconds for which the player of `side` in `session` has been offline.

    Return None if that player is online, or if the game is a local or correspondence game.
    """
    if session.game.is_correspondence:
        return None
    player_id = session.game.players[side].player
    return (
        session.user.store.lobby.get_offline_seconds(player_id) if session.stored_game.is_live and player_id else None
    )


def subscribe_to_game(session: GameSession) -> None:
    """Subscribe the user's backend to changes of the game in `session`, if that game is between two users.

    For any other game, cancel the backend's current game subscription.
    """
    is_live = session.stored_game.is_live
    session.user.backend.set_viewed_game(
        session.stored_game.id if is_live else NO_GAME_ID, is_spectator=is_live and not session.own_sides
    )


def is_in_realtime_game(session: GameSession | None) -> bool:
    """Return whether `session` is an unfinished game in which the user plays with a real-time (not correspondence)
    clock.
    """
    return bool(
        session
        and session.own_sides
        and session.game.time_control
        and not (session.game.is_correspondence or session.is_over)
    )


def send_chat_preset(session: GameSession, phrase: str) -> None:
    """Send `phrase` to the opponent in `session`.

    Raise `LoaError` if `phrase` is not in `CHAT_PRESETS`, or if the user is not a player in the game.
    """
    if not find_opponent_id(session) or session.is_aborted:
        raise LoaError("only the two players of a game between people can speak in it")
    if phrase not in CHAT_PRESETS:
        raise LoaError(f"you can say {join_words([preset.lower() for preset in CHAT_PRESETS], 'or')}")
    session.user.store.messages.save_chat_phrase(session.stored_game, session.own_sides[0], phrase)
    session.user.backend.publish_change(ChangeNotification(Topic.GAME, session.stored_game.id))


def is_waiting_for_other_users_move(session: GameSession) -> bool:
    """Return whether `session` is an unfinished, non-correspondence game between two users, in which another user is to
    move.
    """
    return session.stored_game.is_live and not (
        session.is_over or session.game.is_correspondence or session.is_own_turn
    )


def send_heartbeat_if_waiting(user: UserSession, displayed_sessions: Iterable[GameSession]) -> None:
    """Reset the connection's idle timeout if `user` is waiting for another player's move, or for a tournament.

    `displayed_sessions` are the games on screen. A game that is not on screen resets the timeout only while the
    opponent is online, so that an abandoned game can't keep the connection open.
    """
    if any(map(is_waiting_for_other_users_move, displayed_sessions)) or _has_other_active_competition(user):
        user.backend.send_heartbeat()


def _has_other_active_competition(user: UserSession) -> bool:
    with suppress(StoreError):
        for tournament, entrant_status in user.store.tournaments.get_entrant_status_by_open_tournament(
            user.player.id
        ).items():
            is_imminent = (
                tournament.stage is TournamentStatus.RUNNING
                or (tournament.plan.starts_at or math.inf) < time.time() + _TOURNAMENT_WAIT_WINDOW_SECONDS
            )
            if entrant_status is EntrantStatus.IN and is_imminent and not tournament.plan.is_correspondence:
                return True
        for stored_game in user.store.games.list_games_blocked_from_analysis(user.player.id):
            mover_id = stored_game.game.players[stored_game.game.history.position.turn].player
            if stored_game.game.is_correspondence:
                continue
            if mover_id and mover_id != user.player.id and user.store.lobby.get_offline_seconds(mover_id) is None:
                return True
    return False


def claim_win(session: GameSession) -> None:
    """End the game in `session` as a win for the user, because the opponent exceeded the disconnect or move timeout.

    Raise `LoaError` if the claim is not allowed yet, or if the server has unhandled input from the opponent.
    """
    session.permissions.check_allowed(GameAction.CLAIM)
    user = session.user
    is_deferral_expired = (
        user.store.timeouts.compute_seconds_since_win_claimable(session.stored_game.id) > MAX_TIMEOUT_DEFERRAL_SECONDS
    )
    if not is_deferral_expired and user.backend.has_pending_input(find_opponent_id(session) or 0):
        raise LoaError("the server has input from your opponent that may be their move; try again in a moment")
    session.finish_game_without_retry(Outcome(session.own_sides[0], Termination.ABANDONED))
