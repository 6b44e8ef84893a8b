"""The lobby: online players, live games, challenges and rematches."""

import secrets
from collections.abc import Iterable

from loa_tui.club.live_games import find_opponent_id
from loa_tui.game.new_games import create_game_from_challenge
from loa_tui.game.permissions import GameAction
from loa_tui.game.session import GameSession
from loa_tui.rules import VARIANTS, LoaError, Side, Variant
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import TimeControl, parse_server_time_control
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from loa_tui.storage.club_models import Challenge, Invitation, LiveGame
from loa_tui.storage.models import Player
from loa_tui.text import quote_input

_SIDES_BY_NAME = {side.display_name.lower(): side for side in Side}


def list_online_players(user: UserSession) -> list[Player]:
    """Return the connected players, sorted by name."""
    return user.store.lobby.list_connected_players()


def list_live_games(user: UserSession) -> list[LiveGame]:
    """Return the unfinished games between two users that `user` can open.

    These are the games in which `user` plays, and the non-correspondence games that have at least one player online.
    """
    return user.store.lobby.list_own_and_spectatable_games(user.player)


def list_challenges(user: UserSession) -> list[Challenge]:
    """Return the pending challenges that are from `user`, to `user`, or open to anyone."""
    return user.store.lobby.list_challenges(user.player)


def create_challenge(
    user: UserSession,
    variant: Variant,
    receiver_id: int | None,
    side: Side | None,
    time_control: TimeControl | None = None,
    casual: bool = False,
) -> None:
    """Challenge the player `receiver_id`, or anyone if `receiver_id` is None, to a game of `variant`.

    `side` is the side that `user` will play, or None for a random side. `time_control` is None for an untimed game. The
    game is unrated if `casual` is true.
    """
    user.store.lobby.add_challenge(
        user.player, receiver_id, variant.key, choose_random_side_if_none(side), time_control, casual
    )
    user.backend.publish_change(ChangeNotification(Topic.LOBBY))


def choose_random_side_if_none(side: Side | None) -> Side:
    """Return `side`, or a random side if it is None."""
    return Side(secrets.randbelow(2)) if side is None else side


def parse_challenge_args(args: Iterable[str]) -> tuple[GameConfig, Side | None]:
    """Parse `args`, such as `reversi 5+3 white casual` in any order, into a game config and the challenger's side.

    Raise `LoaError` for an unrecognized argument.
    """
    variant, time_control, side, is_casual = LOA, None, None, False
    for arg in args:
        if arg in VARIANTS:
            variant = VARIANTS[arg]
        elif arg in _SIDES_BY_NAME:
            side = _SIDES_BY_NAME[arg]
        elif arg in ("casual", "rated"):
            is_casual = arg == "casual"
        elif arg[0] in "0123456789.":
            time_control = parse_server_time_control(arg)
        else:
            raise LoaError(f"{quote_input(arg)} is not a game, a clock, a colour or casual")
    return GameConfig(variant, time_control, is_casual), side


def format_game_config(challenge: Challenge | Invitation) -> str:
    """Return text that states the variant and time control of `challenge`, and whether the game is rated."""
    return ", ".join(
        [
            VARIANTS[challenge.variant_key].title,
            str(challenge.clock or "no clock"),
            "casual" if challenge.casual else "rated",
        ]
    )


def cancel_challenge(user: UserSession, challenge: Challenge) -> None:
    """Cancel `challenge` if `user` sent it, or decline it if `user` received it."""
    user.store.lobby.delete_challenge(challenge.id, user.player)
    user.backend.publish_change(ChangeNotification(Topic.LOBBY))


def accept_challenge(user: UserSession, challenge: Challenge) -> GameSession:
    """Accept `challenge`, and return the session of the new game."""
    stored_game = create_game_from_challenge(user.store, challenge.id, user.player)
    user.backend.publish_change(ChangeNotification(Topic.LOBBY))
    return GameSession(user, stored_game)


def find_rematch_offer(session: GameSession) -> Challenge | None:
    """Return the pending rematch offer from either player of `session`, or None."""
    if not find_opponent_id(session):
        return None
    return next(
        (
            challenge
            for challenge in list_challenges(session.user)
            if challenge.previous_game_id == session.stored_game.id
        ),
        None,
    )


def request_rematch(session: GameSession) -> GameSession | None:
    """Accept the opponent's pending rematch offer for `session`, and return the session of the new game.

    If there is no such offer, offer a rematch with swapped colours and return None.
    """
    session.permissions.check_allowed(GameAction.REMATCH)
    if not (opponent_id := find_opponent_id(session)):
        raise LoaError("you are watching this game")
    user, game, stored_game = session.user, session.game, None
    # A single transaction, so that the second of two concurrent offers accepts the first.
    with user.store.database.begin_transaction():
        if (challenge := find_rematch_offer(session)) and challenge.sender_id == opponent_id:
            stored_game = create_game_from_challenge(user.store, challenge.id, user.player)
        else:
            side = session.own_sides[0].opponent
            user.store.lobby.add_challenge(
                user.player, opponent_id, game.variant.key, side, game.time_control, game.casual, session.stored_game.id
            )
    user.backend.publish_change(ChangeNotification(Topic.LOBBY))
    return GameSession(user, stored_game) if stored_game else None


def cancel_rematch_offer(session: GameSession) -> None:
    """Withdraw or decline the pending rematch offer for `session`, if there is one."""
    if challenge := find_rematch_offer(session):
        cancel_challenge(session.user, challenge)
