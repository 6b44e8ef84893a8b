"""View models and commands of a server's lobby: its players, live games, challenges and invitations."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from loa_tui.club import invitations, lobby, membership
from loa_tui.presenters.game import GameController
from loa_tui.rules import VARIANTS, LoaError, Side, Variant
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import TimeControl, parse_server_time_control
from loa_tui.rules.variants import LOA
from loa_tui.session.user_session import UserSession
from loa_tui.storage.club_models import Challenge, Invitation, LiveGame
from loa_tui.text import pluralize, quote_input

TIME_CONTROLS = [TimeControl(*pair) for pair in ((1, 1), (3, 2), (5, 3), (10, 5), (15, 10), (30, 0))]
"""The real-time clocks that a form offers."""
CORRESPONDENCE_TIME_CONTROLS = [TimeControl(0, 0, days) for days in (1, 3, 7)]
INVITATION_DESCRIPTION = "Your friend opens the link in a browser, on a phone too, and needs no account."
_CHALLENGE_PAGE_SIZE, _GAME_PAGE_SIZE = 50, 30
_SIDES_BY_NAME = {"": None} | {side.display_name.lower(): side for side in Side}
_CASUAL_DESCRIPTION = "A casual game changes no rating, and a move can be taken back if the other player agrees."

type ChallengeOptions = tuple[GameConfig, Side | None]
"""A game's configuration, and the sender's side or None for a random one."""


class PageLink(NamedTuple):
    label: str
    page_index: int


class ListPage[Row](NamedTuple):
    """One page of a list, with links to the adjacent pages."""

    rows: Sequence[Row]
    links: Sequence[PageLink]


def _build_list_page[Item, Row](
    items: Sequence[Item], build_row: Callable[[Item], Row], page_index: int | None, page_size: int, noun: str
) -> ListPage[Row]:
    """Return the 0-based page `page_index` of `items`, with each item converted by `build_row`.

    A page has `page_size` items, and `page_index` is clamped to the last page. If `page_index` is None, return all
    items. `noun` is the singular name of an item, for the labels of the page links.
    """
    if page_index is None:
        return ListPage(list(map(build_row, items)), [])
    page_index = max(min(page_index, math.ceil(len(items) / page_size) - 1), 0)
    start, stop = page_index * page_size, (page_index + 1) * page_size
    links = [PageLink(f"Newer {noun}s", page_index - 1)] if start else []
    if stop < len(items):
        links.append(PageLink(pluralize(len(items) - stop, f"older {noun}"), page_index + 1))
    return ListPage(list(map(build_row, items[start:stop])), links)


# Players and live games


class PlayerRow(NamedTuple):
    id: int
    name: str
    is_playing: bool


class LiveGameRow(NamedTuple):
    """View model of one list entry for an unfinished game between two users."""

    id: int
    title: str
    """The names of the two players."""
    label: str
    """A phrase such as "Your move against bob" if the user plays in the game, or else `title`."""
    config_text: str
    opponent_name: str | None
    """None if the user does not play in the game."""
    is_own_turn: bool


def list_online_player_names(user: UserSession) -> list[str]:
    """Return the sorted names of the connected players, including `user`."""
    return [player.name for player in lobby.list_online_players(user)]


def list_player_rows(user: UserSession) -> list[PlayerRow]:
    """Return a row for each connected player other than `user`, sorted by name."""
    playing_ids = {player_id for game in lobby.list_live_games(user) for player_id in (game.black_id, game.white_id)}
    return [
        PlayerRow(player.id, player.name, player.id in playing_ids)
        for player in lobby.list_online_players(user)
        if player.id != user.player.id
    ]


def format_lobby_status(user: UserSession) -> str:
    """Return a lobby summary such as "3 here, 1 offer".

    The first number counts the online players. The second counts the challenges that other players have sent to `user`
    or to anyone, and is omitted if it is 0.
    """
    status = f"{len(lobby.list_online_players(user))} here"
    challenge_count = sum(challenge.sender_id != user.player.id for challenge in lobby.list_challenges(user))
    return f"{status}, {pluralize(challenge_count, 'offer')}" if challenge_count else status


def _build_live_game_row(game: LiveGame, player_id: int) -> LiveGameRow:
    title, config_text = f"{game.black_name} v {game.white_name}", f"{VARIANTS[game.variant_key].title} {game.clock}"
    opponent_name = game.get_opponent_name(player_id) if player_id in (game.black_id, game.white_id) else None
    is_own_turn = game.mover_id == player_id
    label = f"{'Your move against' if is_own_turn else 'Waiting for'} {opponent_name}" if opponent_name else title
    return LiveGameRow(game.id, title, label, config_text.strip(), opponent_name, is_own_turn)


def list_active_game_rows(user: UserSession) -> list[LiveGameRow]:
    """Return a `LiveGameRow` for each unfinished game between `user` and another user, oldest first."""
    return [_build_live_game_row(game, user.player.id) for game in membership.list_active_games(user)]


def format_your_turn_notice(user: UserSession) -> str:
    """Return a sentence that lists the live games in which `user` is to move, or "" if there are none."""
    return membership.format_your_turn_notice(user, membership.list_games_awaiting_move(user))


def build_live_game_list_page(user: UserSession, page_index: int | None = None) -> ListPage[LiveGameRow]:
    """Return the 0-based page `page_index` of the live games, or all live games if `page_index` is None.

    The games of `user` come first, and then the other games, each sorted newest first.
    """
    player_id = user.player.id
    games = sorted(
        lobby.list_live_games(user), key=lambda game: (player_id not in (game.black_id, game.white_id), -game.id)
    )
    return _build_list_page(
        games, lambda game: _build_live_game_row(game, player_id), page_index, _GAME_PAGE_SIZE, "game"
    )


# The form for a challenge or an invitation


class FormField(NamedTuple):
    """A select field of a form. `options` maps each possible value to its label, and `value` is the selected value."""

    name: str
    label: str
    options: Mapping[str, str]
    value: str
    description: str


def format_time_control(time_control: TimeControl | None) -> str:
    """Return the label of `time_control` in a select field, such as "5 minutes + 3 seconds"."""
    if not time_control:
        return "None"
    if time_control.days:
        return f"{pluralize(time_control.days, 'day')} a move"
    increment_text = f" + {pluralize(time_control.increment, 'second')}" if time_control.increment else ""
    return pluralize(round(time_control.minutes), "minute") + increment_text


def build_challenge_form(
    user: UserSession, values: Mapping[str, str], receiver_id: int | None = None
) -> list[FormField]:
    """Return the form fields with which `user` challenges the player `receiver_id`, or anyone if `receiver_id` is None.

    `values` maps a field name to the value to preselect.
    """
    # An anonymous browser has the ID 0, and becomes a member when it submits the form.
    is_guest = bool(user.player.id and user.player.is_guest)
    time_controls: list[TimeControl | None] = [
        None,
        *TIME_CONTROLS,
        *([] if is_guest else CORRESPONDENCE_TIME_CONTROLS),
    ]
    default_time_control = None
    if receiver_id and user.store.lobby.get_offline_seconds(receiver_id) is not None:
        time_controls, default_time_control = [*CORRESPONDENCE_TIME_CONTROLS], CORRESPONDENCE_TIME_CONTROLS[1]
    time_control = next(
        (option for option in time_controls if str(option or "") == values.get("clock")), default_time_control
    )
    if not time_control:
        clock_description = "With no clock, take as long as you like."
    elif time_control.days:
        clock_description = "A slow game: you need never be here together."
    else:
        clock_description = "Minutes each, and seconds more a move."
    variant = VARIANTS[values.get("game", LOA.key)]
    clock_options = {str(option or ""): format_time_control(option) for option in time_controls}
    side_options = {name: name.capitalize() or "Either" for name in _SIDES_BY_NAME}
    stakes_options = {"rated": "Rated", "casual": "Casual, with takebacks"}
    fields = [
        FormField("game", "Game", {key: option.title for key, option in VARIANTS.items()}, variant.key, variant.goal),
        FormField("side", "You play", side_options, values.get("side", ""), "Black moves first."),
        FormField("clock", "Clock", clock_options, str(time_control or ""), clock_description),
        FormField("stakes", "Stakes", stakes_options, values.get("stakes", "rated"), _CASUAL_DESCRIPTION),
    ]
    return fields[:-1] if is_guest else fields


def parse_challenge_form(values: Mapping[str, str]) -> ChallengeOptions:
    """Return the game options for a submitted challenge form, whose `values` are keyed by field name.

    Raise `LoaError` if a value is invalid.
    """

    def parse_choice[Option](name: str, options: Mapping[str, Option], default: str = "") -> Option:
        if (value := values.get(name, default)) not in options:
            raise LoaError(f"{quote_input(value)} is not a choice of {name}")
        return options[value]

    time_control = parse_server_time_control(values["clock"]) if values.get("clock") else None
    is_casual = parse_choice("stakes", {"rated": False, "casual": True}, "rated")
    return GameConfig(parse_choice("game", VARIANTS), time_control, is_casual), parse_choice("side", _SIDES_BY_NAME)


# Challenges


class ChallengeView(NamedTuple):
    """View model of a challenge for one player.

    `accept_label` or `cancel_label` is None if that player can't accept or cancel the challenge.
    """

    id: int
    variant: Variant
    title: str
    """The sender and the receiver."""
    headline: str
    summary: str
    """The variant and the time control, or "reconnecting" while the sender is disconnected."""
    config_text: str
    description: str
    """`config_text`, the player's side, and whether the sender is reconnecting."""
    accept_label: str | None
    cancel_label: str | None

    @property
    def sentence(self) -> str:
        return f"{self.headline}: {self.description}"


def build_challenge_view(challenge: Challenge, player_id: int) -> ChallengeView:
    """Return the view model of `challenge` for the player `player_id`."""
    variant, config_text = VARIANTS[challenge.variant_key], lobby.format_game_config(challenge)
    noun, is_own = "rematch" if challenge.previous_game_id else "game", challenge.sender_id == player_id
    sender = "You" if is_own else challenge.sender_name
    receiver = "you" if challenge.receiver_id == player_id else challenge.receiver_name or "anyone"
    side = Side(challenge.side) if is_own else Side(challenge.side).opponent
    is_reconnecting = challenge.is_sender_reconnecting and not is_own
    return ChallengeView(
        id=challenge.id,
        variant=variant,
        title=f"{sender}, to {receiver}",
        headline=f"{sender} {'offer' if is_own else 'offers'} {receiver} a {noun}",
        summary="reconnecting" if is_reconnecting else f"{variant.title} {challenge.clock or ''}".strip(),
        config_text=config_text,
        description=f"{config_text}. You would play {side.display_name}."
        + (f" {sender} is reconnecting." if is_reconnecting else ""),
        accept_label=None if is_own else f"Accept {sender}'s offer",
        cancel_label="Withdraw your offer" if is_own else "Decline" if challenge.receiver_id else None,
    )


def build_challenge_list_page(user: UserSession, page_index: int | None = None) -> ListPage[ChallengeView]:
    """Return the 0-based page `page_index` of the pending challenges, or all of them if `page_index` is None.

    Challenges from or to `user` come first, and then the other challenges, each sorted newest first.
    """
    player_id = user.player.id
    challenges = sorted(
        lobby.list_challenges(user),
        key=lambda challenge: (player_id not in (challenge.sender_id, challenge.receiver_id), -challenge.id),
    )
    return _build_list_page(
        challenges, lambda item: build_challenge_view(item, player_id), page_index, _CHALLENGE_PAGE_SIZE, "offer"
    )


def list_incoming_challenges(user: UserSession) -> list[ChallengeView]:
    """Return the challenges that are addressed to `user`, oldest first."""
    return [
        build_challenge_view(challenge, user.player.id)
        for challenge in lobby.list_challenges(user)
        if challenge.receiver_id == user.player.id
    ]


def _get_challenge(user: UserSession, challenge_id: int) -> Challenge:
    for challenge in lobby.list_challenges(user):
        if challenge.id == challenge_id:
            return challenge
    raise LoaError("that offer is no longer open")


def check_challenge_open(user: UserSession, challenge_id: int) -> None:
    """Raise `LoaError` unless `challenge_id` is pending and visible to `user`."""
    _get_challenge(user, challenge_id)


def create_challenge(user: UserSession, options: ChallengeOptions, receiver_id: int | None = None) -> None:
    """Create a challenge from `user` to a game with `options`. It is addressed to the player `receiver_id`, or is open
    to anyone if `receiver_id` is None.
    """
    config, side = options
    lobby.create_challenge(user, config.variant, receiver_id, side, config.time_control, config.casual)


def accept_challenge(user: UserSession, challenge_id: int) -> GameController:
    """Accept `challenge_id`, and return the new game's controller. Raise `LoaError` if it can't be accepted now."""
    return GameController(lobby.accept_challenge(user, _get_challenge(user, challenge_id)))


def cancel_challenge(user: UserSession, challenge_id: int) -> None:
    """Withdraw or decline `challenge_id`. Raise `LoaError` if it is no longer pending."""
    lobby.cancel_challenge(user, _get_challenge(user, challenge_id))


class ChallengeSelector:
    """Commands that send, accept, decline and withdraw challenges in plain mode, the line-based front end.

    A `selector` argument is a challenge ID or a player name as the user typed it, or None for the newest challenge.
    `_shown_challenges` holds the challenges that were printed to the user. The accept and decline commands search
    `_shown_challenges` first, so that they do not select a newer challenge that the user has not seen.
    """

    def __init__(self, user: UserSession) -> None:
        self._user = user
        self._shown_challenges: dict[int, Challenge] = {}

    def mark_challenge_shown(self, challenge_id: int) -> None:
        """Record that the challenge `challenge_id` was displayed to the user. Do nothing if it is no longer pending."""
        with suppress(LoaError):
            self._record_shown_challenge(_get_challenge(self._user, challenge_id))

    def _record_shown_challenge(self, challenge: Challenge) -> ChallengeView:
        self._shown_challenges[challenge.id] = challenge
        return build_challenge_view(challenge, self._user.player.id)

    def list_challenges_and_mark_shown(self) -> list[ChallengeView]:
        """Return all pending challenges, oldest first, and record exactly these challenges as displayed to the user."""
        self._shown_challenges.clear()
        return list(map(self._record_shown_challenge, lobby.list_challenges(self._user)))

    def unmark_shown_rematch_challenges(self) -> None:
        """Remove the rematch challenges from `_shown_challenges`, the set of challenges that were printed to the user.

        `accept_challenge` searches that set first. After the user opens another game, a rematch of the previous game
        must no longer take priority.
        """
        self._shown_challenges = {
            challenge.id: challenge for challenge in self._shown_challenges.values() if not challenge.previous_game_id
        }

    def send_challenge(self, receiver_name: str, args: Iterable[str]) -> ChallengeView:
        """Challenge the player `receiver_name`, or everyone if it is "anyone", and return the new challenge.

        `args` are the game options as command words, such as `reversi 5+3 white`.
        """
        receiver_id = None if receiver_name == "anyone" else membership.get_player_by_name(self._user, receiver_name).id
        create_challenge(self._user, lobby.parse_challenge_args(args), receiver_id)
        return self._record_shown_challenge(self._select_sent_challenge(None))

    def accept_challenge(self, selector: str | None = None) -> GameController:
        challenge = self._select_challenge_preferring_shown(
            selector, lambda item: item.sender_id != self._user.player.id
        )
        controller = accept_challenge(self._user, challenge.id)
        self._shown_challenges.pop(challenge.id, None)
        return controller

    def decline_challenge(self, selector: str | None = None) -> str:
        """Decline a challenge that is addressed to the user, and return a confirmation message.

        `selector` is the challenge's ID, the name of its sender, or None for the newest challenge.
        """
        challenge = self._select_challenge_preferring_shown(
            selector, lambda item: item.receiver_id == self._user.player.id
        )
        cancel_challenge(self._user, challenge.id)
        self._shown_challenges.pop(challenge.id, None)
        return f"You have declined {challenge.sender_name}'s offer."

    def withdraw_challenge(self, selector: str | None = None) -> str:
        """Withdraw a challenge that the user has sent, and return a confirmation message.

        `selector` is the challenge's ID, the name of the challenged player, or None for the newest challenge.
        """
        cancel_challenge(self._user, self._select_sent_challenge(selector).id)
        return "Your offer is withdrawn."

    def _select_sent_challenge(self, selector: str | None) -> Challenge:
        challenges = [item for item in lobby.list_challenges(self._user) if item.sender_id == self._user.player.id]
        return self._select_newest_matching_challenge(selector, challenges)

    def _select_challenge_preferring_shown(
        self, selector: str | None, predicate: Callable[[Challenge], bool]
    ) -> Challenge:
        """Return the challenge that matches `selector` (an ID, a player name or None) and satisfies `predicate`.

        Search the challenges that were displayed to the user first, and then all pending challenges. Raise `LoaError`
        if no challenge matches, or if the matching challenge is no longer pending.
        """
        pending = lobby.list_challenges(self._user)
        try:
            challenge = self._select_newest_matching_challenge(
                selector, list(filter(predicate, self._shown_challenges.values()))
            )
        except LoaError:
            return self._select_newest_matching_challenge(selector, list(filter(predicate, pending)))
        if all(challenge.id != other.id for other in pending):
            del self._shown_challenges[challenge.id]
            raise LoaError(f"the offer from {challenge.sender_name} is gone; type offers")
        return challenge

    def _select_newest_matching_challenge(self, selector: str | None, candidates: Collection[Challenge]) -> Challenge:
        """Return the newest challenge in `candidates` that matches `selector`: an ID, a player name, or None for any.

        Challenges that are addressed to the user take priority. Raise `LoaError` if no challenge matches.
        """
        user = self._user
        if selector is not None:
            if matches := [challenge for challenge in candidates if str(challenge.id) == selector]:
                return matches[0]
            if selector.isdecimal() and all(member.name != selector for member in membership.list_members(user)):
                candidates = []
            else:
                player_id = membership.get_player_by_name(user, selector).id
                candidates = [item for item in candidates if player_id in (item.sender_id, item.receiver_id)]
        if not candidates:
            raise LoaError("there is no such offer; type offers")
        return max(candidates, key=lambda challenge: (challenge.receiver_id == user.player.id, challenge.id))


# Invitations


class InvitationState(Enum):
    """The status of an invitation from the user's perspective, which determines the available actions."""

    SHAREABLE = auto()
    """The user sent the invitation, and nobody has accepted it yet."""
    ACCEPTABLE = auto()
    WAITING = auto()
    """The invitation is accepted, and its real-time game starts when both players are connected."""
    STARTED = auto()


class InvitationView(NamedTuple):
    """View model of an invitation for one player. `accept_label` or `cancel_label` is None if that action is
    unavailable.
    """

    code: str
    url: str
    state: InvitationState
    variant: Variant
    label: str
    """The invitation's label in a list, which is also the heading of the invitation page."""
    summary: str
    """The variant, or whether the invitation was accepted or its game aborted."""
    config_text: str
    description: str
    """`config_text` and the player's side."""
    status_text: str | None
    abort_text: str | None
    """Why the last game that the invitation started was aborted, or None."""
    accept_label: str | None
    cancel_label: str | None
    game_id: int | None

    @property
    def sentence(self) -> str:
        """Text that describes the game and asks the invitation's sender to share `url` with a friend."""
        return " ".join(filter(None, (self.abort_text, self.description, f"Send your friend {self.url}")))


def _build_invitation_view(user: UserSession, invitation: Invitation) -> InvitationView:
    is_sender, sender_name = invitation.sender_id == user.player.id, invitation.sender_name
    is_retry = bool(invitation.abort and invitation.abort.invitee_id == user.player.id)
    label, status_text = "Your invitation", None
    accept_label, cancel_label = None, "Take it back" if is_sender else None
    if invitation.game_id:
        state, cancel_label, status_text = InvitationState.STARTED, None, "Its game has begun."
    elif is_sender and invitation.invitee_id:
        state, status_text = (
            InvitationState.WAITING,
            "Your friend has accepted. The game begins when you are both here.",
        )
    elif is_sender:
        state, status_text = InvitationState.SHAREABLE, "It works once, within a day."
    elif invitation.invitee_id:
        state, label, cancel_label = InvitationState.WAITING, f"Waiting for {sender_name}", "Stop waiting"
        status_text = f"The clocks are in minutes, so the game begins when {sender_name} is here too."
    else:
        state, label = InvitationState.ACCEPTABLE, f"{sender_name} invites you to play"
        accept_label = "Try again" if is_retry else "Accept"
    variant, config_text = VARIANTS[invitation.variant_key], lobby.format_game_config(invitation)
    side = Side(invitation.side) if is_sender else Side(invitation.side).opponent
    return InvitationView(
        code=invitation.code,
        url=invitations.get_invitation_url(user, invitation),
        state=state,
        variant=variant,
        label=label,
        summary="accepted" if invitation.invitee_id else "aborted" if invitation.abort else variant.title,
        config_text=config_text,
        description=f"{config_text}. You would play {side.display_name}.",
        status_text=status_text,
        abort_text=invitations.format_aborted_game_message(invitation, user.player.id),
        accept_label=accept_label,
        cancel_label=cancel_label,
        game_id=invitation.game_id,
    )


def get_invitation_view(user: UserSession, code: str) -> InvitationView:
    """Return the view model of the invitation `code` for `user`.

    Raise `LoaError` if the invitation has expired, or is reserved for another user.
    """
    return _build_invitation_view(user, invitations.get_invitation(user, code))


def list_invitation_rows(user: UserSession) -> list[InvitationView]:
    """Return the pending invitations of `user`, oldest first.

    These are the invitations that `user` has sent or accepted, and those that can be reused because their game was
    aborted.
    """
    return [_build_invitation_view(user, invitation) for invitation in invitations.list_pending_invitations(user)]


def list_sent_invitations(user: UserSession) -> list[InvitationView]:
    """Return the pending invitations that `user` has sent, oldest first."""
    return [_build_invitation_view(user, invitation) for invitation in invitations.list_sent_invitations(user)]


def find_aborted_invitation_code(user: UserSession, game_id: int) -> str | None:
    """Return the code of the invitation from which the aborted game `game_id` was started.

    Return None if `user` has no such pending invitation.
    """
    pending = invitations.list_pending_invitations(user)
    return next((item.code for item in pending if item.abort and item.abort.game_id == game_id), None)


def can_create_invitation(user: UserSession) -> bool:
    """Return whether `user` can create an invitation link, which requires the server's web interface to be enabled."""
    return invitations.can_create_invitation(user)


def create_invitation(user: UserSession, options: ChallengeOptions) -> InvitationView:
    """Create and return an invitation to a game with `options`."""
    return _build_invitation_view(user, invitations.create_invitation(user, *options))


def create_invitation_from_args(user: UserSession, args: Iterable[str]) -> InvitationView:
    """Create and return an invitation with the options in `args`, such as `reversi 5+3 white`."""
    return create_invitation(user, lobby.parse_challenge_args(args))


def accept_invitation(user: UserSession, code: str) -> None:
    """Accept the invitation `code`. Raise `LoaError` if it is the user's own, or if another user has accepted it."""
    invitations.accept_invitation(user, code)


def cancel_invitation(user: UserSession, code: str) -> None:
    """Delete the invitation `code`. Do so only if `user` has sent or accepted it and its game has not started."""
    invitations.cancel_invitation(user, invitations.get_invitation(user, code))
