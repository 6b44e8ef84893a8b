"""Pollers, view model and presenter of the user notifications that can appear on any screen."""

from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from loa_tui.club import invitations, live_games, lobby, membership
from loa_tui.presenters import events
from loa_tui.presenters.events import UserEvent
from loa_tui.rules import BLACK, VARIANTS, WHITE, LoaError
from loa_tui.rules.time_control import format_time_left, parse_server_time_control
from loa_tui.session.user_session import UserSession
from loa_tui.storage import StoreError
from loa_tui.storage.club_models import LiveGame
from loa_tui.text import format_sentence
lazy from loa_tui.presenters.game import GameController
lazy from loa_tui.presenters.lobby import build_challenge_view
lazy from loa_tui.rules.tournament import EntrantStatus, PairingSystem, Tournament, TournamentStatus
lazy from loa_tui.tournament import player_api
lazy from loa_tui.tournament.state import WARNING_SECONDS, compute_seconds_until_next_event

# A field annotation is evaluated with its class, which would import the controller at startup. An alias is not.
type _GameController = GameController


class NotificationKind(Enum):
    """The category of a notification.

    A front end uses the category to select the notification's style, and the key binding, command or link to offer.
    """

    SAVE_STATUS = auto()
    GAME_STARTED = auto()
    PAIRED = auto()
    CHALLENGE = auto()
    YOUR_TURN = auto()
    STALL_WARNING = auto()
    TOURNAMENT = auto()
    INVITATION = auto()
    ANNOUNCEMENT = auto()


class Notification(NamedTuple):
    """A message for the user. `text` is None if the message is already visible on screen or was already delivered."""

    kind: NotificationKind
    text: str | None
    title: str | None = None
    """The heading that precedes `text`."""
    game_id: int | None = None
    tournament_id: int | None = None
    challenge_id: int | None = None
    invitation_code: str | None = None
    opens_game: bool = False
    """Whether the front end must open `game_id` now."""
    rings_bell: bool = False


class Display(NamedTuple):
    """Description of a front end's current screen, which determines the notifications to show, defer or omit."""

    game: _GameController | None = None
    """The game whose board and status are visible."""
    covered_games: tuple[_GameController, ...] = ()
    """Games whose screens are on the screen stack but hidden by another screen."""
    tournament_id: int | None = None
    """The tournament whose status is visible."""
    is_waiting: bool = False
    """Whether the screen is one on which the user waits for a game, so that an accepted challenge may replace it."""
    lists_own_turns: bool = False
    """Whether the games in which the user is to move are visible."""
    awaits_input: bool = False
    """Whether a prompt is unanswered or input is unread. While it is true, no new game opens, because that game would
    receive the input.
    """
    is_modal: bool = False
    """Whether the screen lets the user act on no notification. If so, lobby events other than tournament pairings are
    deferred.
    """

    @property
    def open_games(self) -> tuple[GameController, ...]:
        return (self.game, *self.covered_games) if self.game else self.covered_games

    def shows_game(self, game_id: int | None) -> bool:
        """Return whether the stored game `game_id` is visible."""
        return game_id is not None and self.game is not None and self.game.game_id == game_id


class TournamentEventPoller:
    """Poller of the user's tournaments, which emits events for status changes, upcoming rounds and new pairings."""

    def __init__(self, user: UserSession) -> None:
        self._user = user
        self._previous_states: dict[int, tuple[Tournament, EntrantStatus]] = {}
        self._warned_rounds: set[tuple[int, int]] = set()
        self._notified_game_ids: set[int] = set()

    def poll_events(self, unopened_games: Iterable[LiveGame]) -> list[UserEvent]:
        """Return the tournament events since the last call.

        `unopened_games` are the live games that the user has not opened yet. Every call emits `TournamentPaired` for
        the first real-time tournament game among them.
        """
        states = {
            tournament.id: (tournament, status)
            for tournament, status in self._user.store.tournaments.get_entrant_status_by_open_tournament(
                self._user.player.id
            ).items()
        }
        if not (states or self._previous_states):
            return []
        new_events = [
            *self._poll_finished_tournaments(states),
            *self._poll_status_changes(states),
            *self._poll_pairings(states, unopened_games),
        ]
        self._previous_states = states
        return new_events

    def _poll_finished_tournaments(self, active_ids: Container[int]) -> Iterator[UserEvent]:
        for tournament_id in self._previous_states:
            if tournament_id not in active_ids and self._user.store.tournaments.get_by_id(tournament_id).stage.is_over:
                yield events.TournamentNotice(
                    tournament_id, player_api.format_status_for_player(self._user, tournament_id)
                )

    def _poll_status_changes(self, states: Mapping[int, tuple[Tournament, EntrantStatus]]) -> Iterator[UserEvent]:
        for tournament_id, (tournament, status) in states.items():
            previous, previous_status = self._previous_states.get(tournament_id, (tournament, status))
            name = tournament.plan.name
            if status is EntrantStatus.PAUSED and previous_status is not status:
                can_join = player_api.can_join_tournament(
                    self._user, player_api.load_tournament_state(self._user, tournament_id)
                )
                advice = " Join it again to play on." if can_join else ""
                yield events.TournamentNotice(
                    tournament_id, f"You have missed a game, so {name} has paused you.{advice}"
                )
            elif tournament.plan.is_correspondence and tournament.round > previous.round:
                yield events.TournamentNotice(
                    tournament_id, f"{name}: {player_api.format_status_for_player(self._user, tournament_id)}"
                )
            elif status is EntrantStatus.IN and (warning := self._poll_round_start_warning(tournament)):
                yield events.TournamentNotice(tournament_id, warning)

    def _poll_round_start_warning(self, tournament: Tournament) -> str:
        """Return a warning, once per round, if the next round of `tournament` starts soon. Otherwise return ""."""
        store, config, round_key = self._user.store, tournament.plan, (tournament.id, tournament.round)
        if (
            round_key in self._warned_rounds
            or config.is_correspondence
            or (config.system is PairingSystem.ARENA and tournament.stage is TournamentStatus.RUNNING)
        ):
            return ""
        if not (seconds := compute_seconds_until_next_event(store, tournament)) or seconds > WARNING_SECONDS:
            return ""
        self._warned_rounds.add(round_key)
        subject = (
            config.name if config.system is PairingSystem.ARENA else f"Round {tournament.round + 1} of {config.name}"
        )
        is_busy = (
            config.system is not PairingSystem.ARENA
            and self._user.player.id in store.tournaments.get_ids_of_players_in_real_time_games()
        )
        busy_note = " It will not wait for your other game." if is_busy else ""
        return f"{subject} starts in {format_time_left(seconds)}.{busy_note}"

    def _poll_pairings(
        self, states: Mapping[int, tuple[Tournament, EntrantStatus]], unopened_games: Iterable[LiveGame]
    ) -> Iterator[UserEvent]:
        real_time_names = {
            tournament.id: tournament.plan.name
            for tournament, _ in states.values()
            if not tournament.plan.is_correspondence
        }
        for live_game in unopened_games:
            if live_game.tournament_id in real_time_names:
                is_new = live_game.id not in self._notified_game_ids
                yield events.TournamentPaired(live_game, real_time_names[live_game.tournament_id], is_new)
                self._notified_game_ids.add(live_game.id)
                return


class UserEventPoller:
    """A poller that reports database write failures and multiplayer activity as events for one user.

    It also retries the user's failed database writes.
    """

    def __init__(self, user: UserSession) -> None:
        self._user = user
        self._invitation_poller = invitations.InvitationPoller(user)
        self._tournament_poller = TournamentEventPoller(user)
        self._is_save_failing = False
        self.games_awaiting_move: list[LiveGame] = []
        """Live games in which it is the user's turn, as of the last poll."""
        self.incoming_challenge_ids: set[int] = set()
        """IDs of the challenges that are addressed to the user, as of the last poll."""
        self.known_game_ids: set[int] = set()
        """IDs of the games that need no `GameStarted` or `TournamentPaired` event."""
        self._last_announcement_id = 0
        if user.backend.is_remote:
            self.known_game_ids = {game.id for game in membership.list_active_games(user) if not game.tournament_id}
            with suppress(StoreError):  # Skip announcements made before this login.
                self._last_announcement_id = max(
                    (announcement_id for announcement_id, _ in user.store.messages.list_announcements(0)), default=0
                )
        user.retry_queue.enable_interactive_mode()

    def retry_pending_writes(self) -> list[UserEvent]:
        """Retry the user's failed database writes, and return a list of at most one `SaveStatusChanged` event.

        The event is emitted if saving has started or stopped failing, or if the retry queue has status messages.
        """
        retry_queue, was_failing = self._user.retry_queue, self._is_save_failing
        self._user.retry_pending_writes()
        messages, self._is_save_failing = retry_queue.pop_status_messages(), retry_queue.error is not None
        return [events.SaveStatusChanged(tuple(messages))] if messages or was_failing != self._is_save_failing else []

    def poll_lobby(self) -> list[UserEvent]:
        """Return the user's new events about invitations, games, challenges, announcements and tournaments."""
        if not self._user.backend.is_remote:
            return []
        new_events: list[UserEvent] = []
        with suppress(LoaError):  # The next poll retries.
            notices = self._invitation_poller.poll_invitations()
            new_events += [events.InvitationAborted(notice.code, notice.text) for notice in notices]
            active_games = membership.list_active_games(self._user)
            unopened_games = [game for game in active_games if game.id not in self.known_game_ids]
            started_games = [game for game in unopened_games if not game.tournament_id]
            self.known_game_ids.update(game.id for game in started_games)
            new_events += map(events.GameStarted, started_games)
            new_events += self._poll_turn_and_stall_events(active_games, started_games)
            new_events += self._poll_challenges()
            new_events += self._poll_announcements()
            new_events += self._tournament_poller.poll_events(unopened_games)
        return new_events

    def poll_active_games(self) -> list[UserEvent]:
        """Return the `YourTurn` and `StallWarning` events of the user's live games since the last poll.

        Return an empty list if the games can't be loaded.
        """
        with suppress(LoaError):  # The next poll retries.
            return self._poll_turn_and_stall_events(membership.list_active_games(self._user))
        return []

    def _poll_turn_and_stall_events(
        self, active_games: list[LiveGame], started_games: Container[LiveGame] = ()
    ) -> list[UserEvent]:
        previous_games = self.games_awaiting_move
        self.games_awaiting_move = [game for game in active_games if game.mover_id == self._user.player.id]
        # `GameStarted` and the tournament poller report new games.
        return [
            events.StallWarning(game) if game.has_stall_warning else events.YourTurn(game)
            for game in self.games_awaiting_move
            if game not in previous_games and game not in started_games and (game.ply_count or not game.tournament_id)
        ]

    def _poll_challenges(self) -> list[UserEvent]:
        user, previous_ids = self._user, self.incoming_challenge_ids
        incoming = [challenge for challenge in lobby.list_challenges(user) if challenge.receiver_id == user.player.id]
        self.incoming_challenge_ids = {challenge.id for challenge in incoming}
        return [events.ChallengeReceived(challenge) for challenge in incoming if challenge.id not in previous_ids]

    def _poll_announcements(self) -> list[UserEvent]:
        user = self._user
        # The admin may have renamed the user.
        user.player = user.store.players.find_by_id(user.player.id) or user.player
        announcements = user.store.messages.list_announcements(self._last_announcement_id)
        self._last_announcement_id = max(
            (announcement_id for announcement_id, _ in announcements), default=self._last_announcement_id
        )
        return [events.AdminAnnouncement(text) for _, text in announcements]


class NotificationPresenter:
    """Presenter that converts the events of `user` into notifications for the front end's current screen."""

    def __init__(self, user: UserSession) -> None:
        self.user = user
        self._poller = UserEventPoller(user)
        self._deferred_events: list[UserEvent] = []
        self.deferred_game_id: int | None = None
        """The ID of the game that `poll_lobby` will open as soon as `Display.awaits_input` is false, or None."""

    # Commands

    def mark_game_opened(self, controller: GameController) -> None:
        """Record that the user has opened the game of `controller`, so that it is not reported as a new game."""
        if controller.session.stored_game.is_live:
            self._poller.known_game_ids.add(controller.session.stored_game.id)

    def retry_pending_writes(self) -> list[Notification]:
        """Retry the user's failed database writes. Call this method every `RETRY_INTERVAL_SECONDS`.

        Return a list with a notification if saving has started or stopped failing, or if the retry produced a status
        message.
        """
        return self._build_notifications_for_display(self._poller.retry_pending_writes(), Display())

    def poll_lobby(self, display: Display) -> list[Notification]:
        """Return the lobby notifications since the last call. `display` describes the current screen.

        At most one notification has `opens_game` set. Call this method on each `Topic.LOBBY` and `Topic.PAIRED` change,
        and after any user input while `deferred_game_id` is set.
        """
        for controller in display.open_games:
            self.mark_game_opened(controller)
        user_events, self._deferred_events = self._deferred_events + self._poller.poll_lobby(), []
        if display.is_modal:
            self._deferred_events = [event for event in user_events if not isinstance(event, events.TournamentPaired)]
            user_events = [event for event in user_events if isinstance(event, events.TournamentPaired)]
        return self._mark_notification_to_auto_open(
            self._build_notifications_for_display(user_events, display), display
        )

    def poll_own_games(self, display: Display) -> list[Notification]:
        """Return a notification for each new `YourTurn` or `StallWarning` event in the user's live games.

        `display` describes the current screen. Call this method on each `Topic.OWN_GAMES` change.
        """
        return self._build_notifications_for_display(self._poller.poll_active_games(), display)

    def send_heartbeat(self, display: Display) -> None:
        """Reset the connection's idle timeout if the user is waiting for other players.

        This applies while the user waits for a tournament game, or for the opponent's move in one of
        `display.open_games`.
        """
        if self.user.backend.heartbeat_seconds:
            live_games.send_heartbeat_if_waiting(self.user, [game.session for game in display.open_games])

    # Queries, which change nothing

    def format_window_title(self, display: Display) -> str:
        """Return the window title, which has a prefix if the user is to move in a live game or has been challenged."""
        session = display.game.session if display.game else None
        if (
            session and session.stored_game.is_live and session.is_own_turn
        ) or self._list_undisplayed_games_awaiting_move(display):
            return "Your move - Lines of Action"
        return "A game is offered - Lines of Action" if self._poller.incoming_challenge_ids else "Lines of Action"

    def list_real_time_turn_notifications(self, display: Display) -> list[Notification]:
        """Return a notification for each real-time game that awaits the user's move and is not shown in `display`."""
        return [
            self._build_your_turn_notification(live_game)
            for live_game in self._list_undisplayed_games_awaiting_move(display)
            if live_game.clock and not parse_server_time_control(live_game.clock).days
        ]

    def _list_undisplayed_games_awaiting_move(self, display: Display) -> list[LiveGame]:
        return [live_game for live_game in self._poller.games_awaiting_move if not display.shows_game(live_game.id)]

    # Decisions

    def _mark_notification_to_auto_open(
        self, notifications: list[Notification], display: Display
    ) -> list[Notification]:
        """Return `notifications`, with `opens_game` set on the notification whose new game should open automatically.

        At most one notification is marked, and only if its game may replace the current screen `display`. If the user
        has unfinished input, store the game's ID in `deferred_game_id` instead.
        """
        deferred_game_id, self.deferred_game_id = self.deferred_game_id, None
        pairings = [item for item in notifications if item.kind is NotificationKind.PAIRED]
        started = [item for item in notifications if item.kind is NotificationKind.GAME_STARTED]
        if deferred_game_id and not (pairings or started) and self._is_game_active(deferred_game_id):
            started = [Notification(NotificationKind.GAME_STARTED, None, game_id=deferred_game_id)]
            notifications = notifications + started
        if not (pairings or started) or display.is_modal:
            return notifications
        if any(live_games.is_in_realtime_game(game.session) for game in display.open_games):
            return notifications
        if not (pairings or _can_auto_open_accepted_game(display)):
            return notifications
        selected = (pairings or started)[-1]
        if display.awaits_input or (display.game and display.game.build_view().pending_move):
            self.deferred_game_id = selected.game_id
            return notifications
        return [item._replace(opens_game=item is selected) for item in notifications]

    def _is_game_active(self, game_id: int) -> bool:
        with suppress(StoreError):
            return any(live_game.id == game_id for live_game in membership.list_active_games(self.user))
        return False

    def _build_notifications_for_display(
        self, user_events: Iterable[UserEvent], display: Display
    ) -> list[Notification]:
        notifications = []
        for event in user_events:
            notification = self._convert_event_to_notification(event)
            is_repeated = isinstance(event, events.TournamentPaired) and not event.is_new
            is_audible = self.user.settings.bell and not (is_repeated or isinstance(event, events.SaveStatusChanged))
            text = None if is_repeated or _is_event_displayed(event, display) else notification.text
            notifications.append(notification._replace(text=text, rings_bell=is_audible))
        return notifications

    # Wording

    def _convert_event_to_notification(self, event: UserEvent) -> Notification:
        player_id = self.user.player.id
        match event:
            case events.SaveStatusChanged(texts):
                return Notification(NotificationKind.SAVE_STATUS, "\n".join(map(format_sentence, texts)) or None)
            case events.GameStarted(game):
                parts = VARIANTS[game.variant_key].title, game.clock, f"against {game.get_opponent_name(player_id)}."
                text = ", ".join(filter(None, parts))
                return Notification(NotificationKind.GAME_STARTED, text, "Your game has begun", game.id)
            case events.TournamentPaired(game, tournament_name, _):
                side = BLACK if game.black_id == player_id else WHITE
                text = f"{tournament_name}: you play {side.display_name} against {game.get_opponent_name(player_id)}."
                return Notification(NotificationKind.PAIRED, text, game_id=game.id, tournament_id=game.tournament_id)
            case events.ChallengeReceived(challenge):
                view = build_challenge_view(challenge, player_id)
                return Notification(NotificationKind.CHALLENGE, view.description, view.headline, challenge_id=view.id)
            case events.YourTurn(game):
                return self._build_your_turn_notification(game)
            case events.StallWarning(game):
                text = f"Please move: {game.get_opponent_name(player_id)} can soon claim your game."
                return Notification(NotificationKind.STALL_WARNING, text, game_id=game.id)
            case events.TournamentNotice(tournament_id, text):
                return Notification(NotificationKind.TOURNAMENT, text, tournament_id=tournament_id)
            case events.InvitationAborted(code, text):
                return Notification(NotificationKind.INVITATION, text, invitation_code=code)
            case events.AdminAnnouncement(text):
                return Notification(NotificationKind.ANNOUNCEMENT, text, "The host says")

    def _build_your_turn_notification(self, live_game: LiveGame) -> Notification:
        text = f"Your move against {live_game.get_opponent_name(self.user.player.id)}."
        return Notification(NotificationKind.YOUR_TURN, text, game_id=live_game.id)


def _can_auto_open_accepted_game(display: Display) -> bool:
    """Return whether a newly started game may automatically replace the current screen, which `display` describes.

    Return True if the screen shows a finished game. Return False if it shows an unfinished game that has moves, is
    between two users or is a daily challenge, because the user may be entering a move for that game. Otherwise return
    `display.is_waiting`.
    """
    if not display.game:
        return display.is_waiting
    session = display.game.session
    is_in_use = session.stored_game.is_live or session.game.daily or session.history.moves
    return session.is_over or (display.is_waiting and not is_in_use)


def _is_event_displayed(event: UserEvent, display: Display) -> bool:
    """Return whether the current screen `display` already shows `event`, so that a notification would be redundant.

    For example, a finished game's status line already shows a rematch offer.
    """
    match event:
        case events.ChallengeReceived(challenge):
            return display.shows_game(challenge.previous_game_id)
        case events.YourTurn(live_game):
            return display.lists_own_turns or display.shows_game(live_game.id)
        case events.StallWarning(live_game):
            return display.shows_game(live_game.id)
        case events.TournamentNotice(tournament_id, _):
            return tournament_id == display.tournament_id
        case _:
            return False
