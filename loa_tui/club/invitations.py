"""Game invitations by URL.

An invitation starts one game, expires after a day, and stays valid if its sender disconnects. If the game is aborted,
the invitation becomes pending again.
"""

import secrets
from typing import NamedTuple

from loa_tui.club import lobby
from loa_tui.game.new_games import create_live_game
from loa_tui.rules import BLACK, VARIANTS, LoaError, Side
from loa_tui.rules.game import GameConfig
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from loa_tui.storage.club_models import Invitation
from loa_tui.storage.lobby import GUEST_CORRESPONDENCE_MESSAGE

_MAX_PENDING_INVITATION_COUNT = 20
# Excludes look-alike characters, because a URL may be typed manually.
_CODE_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"
_CODE_LENGTH = 12
_RESERVED_MESSAGE = "somebody else has accepted this invitation. Ask for a new link"


def can_create_invitation(user: UserSession) -> bool:
    """Return whether `user` can create an invitation. An invitation is a URL, so the web server must be enabled."""
    return bool(user.store.invitations.get_page_url())


def get_invitation_url(user: UserSession, invitation: Invitation) -> str:
    """Return the URL at which `invitation` can be accepted."""
    return f"{user.store.invitations.get_page_url()}/join/{invitation.code}"


def format_aborted_game_message(invitation: Invitation, player_id: int) -> str | None:
    """Return a message that tells the player `player_id` why the last game started from `invitation` was aborted.

    Return None if `invitation.abort` is None.
    """
    if not (abort := invitation.abort):
        return None
    subject = "You" if abort.player_id == player_id else abort.player_name
    if not subject:
        reason = "The game was aborted."
    elif abort.is_timeout:
        reason = f"{subject} made no first move in time, so the game was aborted."
    else:
        reason = f"{subject} aborted the game."
    return f"{reason} The same link works again."


def create_invitation(user: UserSession, config: GameConfig, side: Side | None) -> Invitation:
    """Create and return an invitation from `user`, who will play `side` (random if None), to a game with `config`.

    Raise `LoaError` if the web server is disabled, if a guest requests a correspondence game, or if `user` already has
    `_MAX_PENDING_INVITATION_COUNT` pending invitations.
    """
    if not can_create_invitation(user):
        raise LoaError("this server has no page for a link to lead to; its host can add --web")
    if user.player.is_guest and config.time_control and config.time_control.days:
        raise LoaError(GUEST_CORRESPONDENCE_MESSAGE)
    code = "".join(secrets.choice(_CODE_ALPHABET) for _ in range(_CODE_LENGTH))
    with user.store.database.begin_transaction():
        if len(list_sent_invitations(user)) >= _MAX_PENDING_INVITATION_COUNT:
            raise LoaError(f"you have {_MAX_PENDING_INVITATION_COUNT} invitations open; take one back first")
        config = config._replace(casual=config.casual or user.player.is_guest)
        user.store.invitations.add_invitation(code, user.player.id, lobby.choose_random_side_if_none(side), config)
        return get_invitation(user, code)


def get_invitation(user: UserSession, code: str) -> Invitation:
    """Return the invitation identified by `code`.

    Raise `LoaError` if the invitation is missing or expired. Also raise `LoaError` if another user has accepted the
    invitation and the game has not started, unless `user` is the sender.
    """
    if not (invitation := user.store.invitations.find_by_code(code)):
        raise LoaError("this invitation has run out, or was taken back. Ask for a new link")
    is_reserved = invitation.invitee_id and not invitation.game_id
    if is_reserved and user.player.id not in (invitation.sender_id, invitation.invitee_id):
        raise LoaError(_RESERVED_MESSAGE)
    return invitation


def list_pending_invitations(user: UserSession) -> list[Invitation]:
    """Return the invitations that `user` has sent or accepted, and whose game has not started or was aborted."""
    return user.store.invitations.list_open_invitations(user.player.id)


def list_sent_invitations(user: UserSession) -> list[Invitation]:
    """Return the pending invitations that `user` has sent."""
    return [invitation for invitation in list_pending_invitations(user) if invitation.sender_id == user.player.id]


def cancel_invitation(user: UserSession, invitation: Invitation) -> None:
    """Delete `invitation` if `user` has sent or accepted it, and its game has not started."""
    user.store.invitations.delete_invitation(invitation.code, user.player.id)
    user.backend.publish_change(ChangeNotification(Topic.LOBBY))


def accept_invitation(user: UserSession, code: str) -> None:
    """Accept the invitation with `code` as `user`, and start its game.

    If the game has a real-time clock and the invitation's sender is offline, the game starts when the sender
    reconnects.
    """
    with user.store.database.begin_transaction():
        invitation = get_invitation(user, code)
        if invitation.sender_id == user.player.id:
            raise LoaError("this is your own invitation: send its link to a friend")
        if invitation.invitee_id not in (None, user.player.id):
            raise LoaError(_RESERVED_MESSAGE)
        user.store.invitations.update_invitation(invitation := invitation._replace(invitee_id=user.player.id))
        if _can_start_invitation_game(user, invitation):
            _start_invitation_game(user, invitation)
    user.backend.publish_change(ChangeNotification(Topic.LOBBY))


def start_accepted_invitation_games(user: UserSession) -> None:
    """Start the game of each invitation that `user` has accepted, and whose sender has reconnected."""
    if not any(_can_start_invitation_game(user, invitation) for invitation in list_pending_invitations(user)):
        return
    # Check again inside the transaction, because the user's other connections run this too.
    with user.store.database.begin_transaction():
        for invitation in list_pending_invitations(user):
            if _can_start_invitation_game(user, invitation):
                _start_invitation_game(user, invitation)
    user.backend.publish_change(ChangeNotification(Topic.LOBBY))


class AbortNotice(NamedTuple):
    """A notification that the game `game_id` was aborted.

    `code` identifies the invitation that created the game. `text` is the message to display.
    """

    code: str
    game_id: int
    text: str


class InvitationPoller:
    """A poller that starts the games of invitations that `user` has accepted, and reports invitation games that were
    aborted.
    """

    def __init__(self, user: UserSession) -> None:
        self._user = user
        self._known_game_ids: set[int] | None = None
        """The IDs of the aborted games as of the previous poll, or None before the first poll."""

    def poll_invitations(self) -> list[AbortNotice]:
        """Start the game of each accepted invitation whose sender is online.

        Return an `AbortNotice` for each invitation game that was aborted since the previous call. The first call
        instead reports the aborts that the user, as the sender, has not yet been notified of. Games that the user
        aborted explicitly are omitted.
        """
        user, notices = self._user, []
        pending = list_pending_invitations(user)
        if any(_can_start_invitation_game(user, invitation) for invitation in pending):
            start_accepted_invitation_games(user)
        for invitation in pending:
            if (abort := invitation.abort) and (text := format_aborted_game_message(invitation, user.player.id)):
                is_unreported = invitation.sender_id == user.player.id and not abort.is_reported
                if is_unreported:
                    user.store.invitations.mark_abort_reported(invitation.code)
                is_new = is_unreported if self._known_game_ids is None else abort.game_id not in self._known_game_ids
                if is_new and (abort.is_timeout or abort.player_id != user.player.id):
                    notices.append(AbortNotice(invitation.code, abort.game_id, text))
        self._known_game_ids = {invitation.abort.game_id for invitation in pending if invitation.abort}
        return notices


def _can_start_invitation_game(user: UserSession, invitation: Invitation) -> bool:
    if invitation.game_id or invitation.invitee_id != user.player.id:
        return False
    is_realtime = invitation.clock and not invitation.clock.days
    return not is_realtime or user.store.lobby.get_offline_seconds(invitation.sender_id) is None


def _start_invitation_game(user: UserSession, invitation: Invitation) -> None:
    if not (sender := user.store.players.find_by_id(invitation.sender_id)):
        raise LoaError(f"{invitation.sender_name} has left the club")
    black, white = (sender, user.player) if invitation.side == BLACK else (user.player, sender)
    stored_game = create_live_game(
        user.store, black, white, GameConfig(VARIANTS[invitation.variant_key], invitation.clock, invitation.casual)
    )
    user.store.invitations.update_invitation(invitation._replace(game_id=stored_game.id))
