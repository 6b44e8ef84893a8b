"""Event types for changes to a game or a user session, and `GameEventPoller`, which detects changes to a game."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from loa_tui.analysis.move_roles import MentionedMoves, MoveRole
from loa_tui.club import live_games, membership
from loa_tui.game.permissions import GameAction
from loa_tui.game.session import GameSession
from loa_tui.rules import History, Move, Outcome, Side
from loa_tui.storage import StoreError
from loa_tui.storage.club_models import Challenge, ClockPauseReason, LiveGame, Rematch, Spectators, TurnTiming


@dataclass(frozen=True)
class MovePlayed:
    """Event emitted when a move is played. The move is the last one in `history`, and may be a pass."""

    history: History


@dataclass(frozen=True)
class MovesTakenBack:
    """Event for an undo or a takeback that reverted the game to `history`."""

    history: History


@dataclass(frozen=True)
class GameEnded:
    """Event for a game that has ended with `outcome`."""

    outcome: Outcome


@dataclass(frozen=True)
class CoachWarning:
    """Event that asks the user to confirm `move`, which the coach considers a mistake.

    `reason` is the explanation to display. `reply` is the opponent's move that refutes `move`, or None.
    """

    move: Move
    reason: str
    reply: Move | None

    @property
    def arrows(self) -> MentionedMoves:
        """The moves to draw on the board."""
        return ((MoveRole.PLAYED, self.move), *([(MoveRole.PUNISHING, self.reply)] if self.reply else []))


@dataclass(frozen=True)
class HintReady:
    """Result of a hint request: the suggested `move` and its explanation `text`."""

    move: Move
    text: str


@dataclass(frozen=True)
class OfferMade:
    """Event emitted when the player of `side` offers a draw, a takeback or a rematch.

    `action` is the `GameAction` with which the opponent can accept the offer.
    """

    action: GameAction
    side: Side


@dataclass(frozen=True)
class OfferCancelled:
    """Event for a draw, takeback or rematch offer that was withdrawn, explicitly declined, or has expired.

    `action` is the action that would have accepted the offer.
    """

    action: GameAction


@dataclass(frozen=True)
class RematchDeclined:
    """Event for a rematch offer that `side` has declined."""

    side: Side


@dataclass(frozen=True)
class RematchStarted:
    """Event that notifies a spectator that the players have started a rematch, whose ID is `game_id`."""

    game_id: int


@dataclass(frozen=True)
class PlayerDisconnected:
    """Event for the disconnection of the player of `side`."""

    side: Side


@dataclass(frozen=True)
class PlayerReconnected:
    """Event for the reconnection of the player of `side`."""

    side: Side


@dataclass(frozen=True)
class GameAborted:
    """Event for a game that was aborted and deleted before both sides had moved."""


@dataclass(frozen=True)
class GameVoided:
    """Event for a game that was voided, and is excluded from all results."""


@dataclass(frozen=True)
class ClockPaused:
    """Event for a pause of the game's clocks, with its `reason`."""

    reason: ClockPauseReason


@dataclass(frozen=True)
class ClockResumed:
    """Event for the end of a clock pause."""


@dataclass(frozen=True)
class PlayerStalling:
    """Warning that the player of `side` has not moved for too long in an untimed game.

    The opponent can claim victory in `seconds_until_win_claimable`.
    """

    side: Side
    seconds_until_win_claimable: float


@dataclass(frozen=True)
class ChatMessage:
    """Event for a chat message from the player of `side`. `phrase` is one of the preset phrases."""

    side: Side
    phrase: str


@dataclass(frozen=True)
class SpectatorsChanged:
    """Event for a change to the game's spectator list. `spectators` is the new list, which may be empty."""

    spectators: Spectators


@dataclass(frozen=True)
class SaveStatusChanged:
    """Event emitted when database writes start to fail, or succeed again.

    `notifications` holds messages to display to the user.
    """

    notifications: tuple[str, ...]


@dataclass(frozen=True)
class GameStarted:
    """Event emitted when an accepted challenge or invitation starts the game `live_game`."""

    live_game: LiveGame


@dataclass(frozen=True)
class ChallengeReceived:
    """Event emitted when another player sends `challenge` directly to the user."""

    challenge: Challenge


@dataclass(frozen=True)
class YourTurn:
    """Notification that it is now the user's turn in `live_game`."""

    live_game: LiveGame


@dataclass(frozen=True)
class StallWarning:
    """Warning that the user has not moved for too long in `live_game`, and that the opponent can soon claim victory."""

    live_game: LiveGame


@dataclass(frozen=True)
class AdminAnnouncement:
    """Event for a message, `text`, that the server admin has broadcast."""

    text: str


@dataclass(frozen=True)
class TournamentPaired:
    """Event emitted when the user is paired with an opponent in the real-time tournament game `live_game`.

    Every poll repeats the event until the user opens `live_game`. `is_new` is true only for the first of those events.
    """

    live_game: LiveGame
    tournament_name: str
    is_new: bool


@dataclass(frozen=True)
class TournamentNotice:
    """Notification about one of the user's tournaments, such as an upcoming round."""

    tournament_id: int
    text: str


@dataclass(frozen=True)
class InvitationAborted:
    """Event for an aborted game that was created from the invitation `code`.

    Both the sender and the invitee receive the event. `text` is the user-facing reason for the abort.
    """

    code: str
    text: str


type GameEvent = (
    MovePlayed
    | MovesTakenBack
    | GameEnded
    | CoachWarning
    | HintReady
    | OfferMade
    | OfferCancelled
    | RematchDeclined
    | RematchStarted
    | PlayerDisconnected
    | PlayerReconnected
    | GameAborted
    | GameVoided
    | ClockPaused
    | ClockResumed
    | PlayerStalling
    | ChatMessage
    | SpectatorsChanged
)
"""An event scoped to one game."""
type UserEvent = (
    SaveStatusChanged
    | GameStarted
    | ChallengeReceived
    | YourTurn
    | StallWarning
    | AdminAnnouncement
    | TournamentPaired
    | TournamentNotice
    | InvitationAborted
)
"""An event scoped to the user, which is delivered on every screen."""


class GameEventPoller:
    """Poller that emits an event for each change to a game session since the previous poll."""

    def __init__(self, session: GameSession) -> None:
        self.session = session
        self.disconnected_sides: list[Side] = []
        """Sides whose players are disconnected."""
        self.offers: dict[GameAction, Side] = {}
        """The offering side of each open offer, by the action that accepts it."""
        self.rematch_decliner: Side | None = None
        self.spectators = Spectators()
        self.chat_messages: dict[Side, tuple[int, str]] = {}
        """Latest chat message of each side, as (ply count when sent, plus 1 if the game had ended; phrase)."""
        self.turn_timing = TurnTiming()
        """Server-side timing of the current turn, as of the last `poll_events` call."""
        self._reported_game = session.game
        self._rematch: Rematch | None = None
        self._was_aborted = self._was_void = False

    def find_cancellable_offer(self) -> GameAction | None:
        """Return the `GameAction` (draw, takeback or rematch) of a pending offer that the user can withdraw or decline.

        The user's own offer takes priority over the opponent's. Return None for a spectator, or if no offer is pending.
        """
        own_sides = self.session.own_sides
        return (
            max(self.offers, key=lambda action: self.offers[action] in own_sides) if own_sides and self.offers else None
        )

    def poll_events(self) -> list[GameEvent]:
        """Return the game events since the last call, in order.

        Call `GameSession.sync_with_store` first to include the changes that other processes have saved.
        """
        new_events = [*self._poll_moves(), *self._poll_game_termination_events()]
        self._reported_game, has_game_changed = self.session.game, bool(new_events)
        if self.session.stored_game.is_live:
            new_events.extend(self._poll_clock_pause_and_stall_events())
            with suppress(StoreError):  # The next poll retries.
                new_events.extend(
                    self._poll_rematch_events() if self.session.is_over else self._poll_player_connections()
                )
                new_events.extend(self._poll_spectators_and_chat())
                if self.session.committed_game.is_over:
                    membership.mark_result_seen(self.session.user, self.session.committed_game)
            new_events.extend(self._poll_offers(has_game_changed))
        return new_events

    def _poll_moves(self) -> Iterator[GameEvent]:
        previous, current = self._reported_game.history, self.session.history
        common_ply_count = min(len(previous.moves), len(current.moves))
        while previous.moves[:common_ply_count] != current.moves[:common_ply_count]:
            common_ply_count -= 1
        if common_ply_count < len(previous.moves) or (
            self._reported_game.declared_outcome and not self.session.game.declared_outcome
        ):
            yield MovesTakenBack(current.get_prefix(common_ply_count))
        for ply in range(common_ply_count + 1, len(current.moves) + 1):
            yield MovePlayed(current.get_prefix(ply))

    def _poll_game_termination_events(self) -> Iterator[GameEvent]:
        if (outcome := self.session.game.outcome) and outcome != self._reported_game.outcome:
            yield GameEnded(outcome)
        if self.session.is_aborted and not self._was_aborted:
            yield GameAborted()
        if self.session.stored_game.void and not self._was_void:
            yield GameVoided()
        self._was_aborted, self._was_void = self.session.is_aborted, self.session.stored_game.void

    def _poll_clock_pause_and_stall_events(self) -> Iterator[GameEvent]:
        previous_timing, self.turn_timing = self.turn_timing, self.session.get_turn_timing()
        if self.turn_timing.pause_reason and self.turn_timing.pause_reason is not previous_timing.pause_reason:
            yield ClockPaused(self.turn_timing.pause_reason)
        elif previous_timing.pause_reason and not (self.turn_timing.pause_reason or self.session.is_over):
            yield ClockResumed()
        if (
            self.turn_timing.seconds_until_win_claimable is not None
            and previous_timing.seconds_until_win_claimable is None
        ):
            yield PlayerStalling(self.session.history.position.turn, self.turn_timing.seconds_until_win_claimable)

    def _poll_spectators_and_chat(self) -> list[GameEvent]:
        """Return events for a changed spectator list and for new chat messages."""
        session, user = self.session, self.session.user
        spectators = user.store.lobby.get_spectators(session.stored_game.id)
        chat_messages = {
            side: (stage, phrase)
            for side, (stage, phrase) in user.store.messages.get_recent_chat_phrases(session.stored_game).items()
            if phrase in live_games.CHAT_PRESETS and (user.settings.phrases or side in session.own_sides)
        }
        new_events: list[GameEvent] = [SpectatorsChanged(spectators)] if spectators != self.spectators else []
        new_events += [
            ChatMessage(side, chat_messages[side][1])
            for side in chat_messages
            if chat_messages[side] != self.chat_messages.get(side)
        ]
        self.spectators, self.chat_messages = spectators, chat_messages
        return new_events

    def _poll_offers(self, has_game_changed: bool) -> list[GameEvent]:
        """Return an `OfferMade` event for each new offer, and an `OfferCancelled` event for each removed offer.

        `has_game_changed` is whether this poll found a move, an undo or a result. Those end an offer implicitly, so no
        `OfferCancelled` is emitted for them.
        """
        session, rematch = self.session, self._rematch or Rematch()
        sides: dict[GameAction, Side | None] = (
            {GameAction.REMATCH: self._find_side_of_player(rematch.sender_id)}
            if session.is_over
            else {GameAction.TAKEBACK: session.game.takeback_requester, GameAction.DRAW: session.stored_game.draw_offer}
        )
        previous, self.offers = self.offers, {action: side for action, side in sides.items() if side is not None}
        is_answered = has_game_changed or rematch.decliner_id or rematch.game_id
        return [
            *(OfferCancelled(action) for action in previous if not (action in self.offers or is_answered)),
            *(OfferMade(action, side) for action, side in self.offers.items() if previous.get(action) is not side),
        ]

    def _find_side_of_player(self, player_id: int | None) -> Side | None:
        return next((side for side in Side if player_id and self.session.game.players[side].player == player_id), None)

    def _poll_rematch_events(self) -> Iterator[GameEvent]:
        previous, rematch = self._rematch, self.session.user.store.lobby.get_rematch(self.session.stored_game.id)
        self._rematch, self.disconnected_sides = rematch, []
        self.rematch_decliner = self._find_side_of_player(rematch.decliner_id)
        if self.rematch_decliner is not None and previous and not previous.decliner_id:
            yield RematchDeclined(self.rematch_decliner)
        if rematch.game_id and previous and rematch.game_id != previous.game_id and not self.session.own_sides:
            yield RematchStarted(rematch.game_id)

    def _poll_player_connections(self) -> list[GameEvent]:
        # A game that is in progress has no rematch, so one that is found later is new.
        session, self._rematch = self.session, Rematch()
        previously_disconnected, self.disconnected_sides = (
            self.disconnected_sides,
            [side for side in Side if live_games.get_offline_seconds(session, side) is not None],
        )
        disconnect_events = [
            PlayerDisconnected(side) for side in self.disconnected_sides if side not in previously_disconnected
        ]
        return [
            *disconnect_events,
            *(PlayerReconnected(side) for side in previously_disconnected if side not in self.disconnected_sides),
        ]
