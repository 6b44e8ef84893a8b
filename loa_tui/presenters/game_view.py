"""Immutable view model of a game, which all front ends render: its board, players, status messages and actions."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from loa_tui.game import messages
from loa_tui.game.permissions import GameAction, GameMode, Permissions
from loa_tui.game.session import GameSession
from loa_tui.presenters import events
from loa_tui.presenters.events import GameEvent, GameEventPoller
from loa_tui.profile import progression
from loa_tui.rules import Game, History, LoaError, Move, Outcome, Side
from loa_tui.rules.time_control import format_time_left
from loa_tui.storage.club_models import ClockPauseReason, Spectators
from loa_tui.text import format_sentence, join_words, pluralize
lazy from loa_tui.learning import coach
lazy from loa_tui.profile import daily_benchmarks
lazy from loa_tui.tournament import formatting, player_api

# Interval between updates while fair play blocks the engine's move, since no notification reports the end of that.
_BLOCKED_REPLY_POLL_SECONDS = 2.0
_MAX_NAMED_SPECTATORS = 3
_CLOCK_PAUSE_TEXTS = {
    ClockPauseReason.PAUSED: "The host has paused the club, and no time counts.",
    ClockPauseReason.OUTAGE: "The server can't save just now. No time counts until it can.",
    ClockPauseReason.RESTART: "The server has just started. The clocks wait for both players, or for a minute.",
}
_LABELS = {
    GameAction.HINT: "Hint",
    GameAction.UNDO: "Undo",
    GameAction.REDO: "Redo",
    GameAction.TAKEBACK: "Take back",
    GameAction.DRAW: "Draw",
    GameAction.CANCEL_OFFER: "Decline",
    GameAction.CLAIM: "Claim",
    GameAction.ABORT: "Abort",
    GameAction.RESIGN: "Resign",
    GameAction.COACH: "Coach",
    GameAction.WARNING: "Warnings",
    GameAction.GROUPS: "Groups",
    GameAction.NEXT: "Next level",
    GameAction.REMATCH: "Play again",
    GameAction.REVIEW: "Review",
    GameAction.LEADERBOARD: "Scores",
}
_OFFER_NAMES = {GameAction.DRAW: "draw", GameAction.TAKEBACK: "takeback", GameAction.REMATCH: "rematch"}


class MessageKind(Enum):
    """The category of a status message, which determines the message's style in a front end."""

    NOTICE = auto()
    """An offer, or another condition that needs the user's attention."""
    CHAT = auto()
    WARNING = auto()
    """A failure to save, or a fair-play restriction."""
    THREAT = auto()
    """A tactical warning from the coach."""
    MOVE = auto()
    HINT = auto()
    GOAL = auto()
    """The object of the game, before the user's first move."""
    RESULT = auto()
    SUGGESTION = auto()
    DEADLINE = auto()
    """A first-move timeout, or what happens next in a tournament."""


class Message(NamedTuple):
    """A status sentence. If `countdown_seconds` is set, the front end must append the remaining time to `text`."""

    kind: MessageKind
    text: str
    countdown_seconds: float | None = None
    action: GameAction | None = None
    """The action that responds to the message."""
    action_text: str = ""
    """The text that follows the key or command of `action`, such as "to accept"."""

    def format_text(self) -> str:
        """Return `text`, followed by `countdown_seconds` as a formatted duration if it is not None."""
        if self.countdown_seconds is None:
            return self.text
        return f"{self.text} {format_time_left(self.countdown_seconds)}."


class ActionView(NamedTuple):
    """The display state of the button or key binding for one game action.

    `is_available` is false if the action does not apply to the current game state. For example, a rematch is
    unavailable until the game is over.
    """

    label: str
    is_available: bool
    is_primary: bool = False
    confirmation: str | None = None
    """The question to ask before a single key press or tap performs the action."""


class ClockView(NamedTuple):
    """The display state of one player's game clock."""

    seconds: float
    is_running: bool
    is_paused: bool
    """Whether the server has stopped both clocks for now."""


class ResultView(NamedTuple):
    """The summary of a finished game. An optional field is None if it does not apply to the game."""

    headline: str
    score: str | None
    score_breakdown: str | None
    rating_change: str | None
    share_text: str | None
    next_level: str | None
    """The name of the engine level that is suggested for the next game, worded to follow "Play "."""
    has_best_win: bool
    """Whether this is a daily challenge whose best known win may be shown."""


class ViewId(NamedTuple):
    """Three checksums that identify the state shown by a `GameView`: the game, its position and its pending offers.

    Each user command includes the `ViewId` of the view that was displayed, so that a command based on an outdated view
    can be rejected.
    """

    game: str
    position: str
    offers: str


@dataclass(frozen=True)
class GameView:
    """An immutable snapshot of the game state that a front end renders."""

    view_id: ViewId
    game: Game
    game_id: int | None
    """The ID in the database, or None if the game is not saved."""
    tournament_id: int | None
    mode: GameMode
    own_sides: tuple[Side, ...]
    """The sides that the user controls. It is empty for a spectator."""
    is_over: bool
    is_own_turn: bool
    title_parts: tuple[str, ...]
    title_note: str | None
    """A short status for the title bar, such as "assisted"."""
    history: History
    """The move history to display.

    It differs from `game.history` while the user views an earlier position, or a move awaits the coach's check.
    """
    last_move_text: str | None
    is_viewing_history: bool
    pending_move: Move | None
    coach_warning: events.CoachWarning | None
    hint: Move | None
    threatened_squares: frozenset[int]
    player_statuses: Mapping[Side, str]
    clocks: Mapping[Side, ClockView]
    messages: tuple[Message, ...]
    actions: Mapping[GameAction, ActionView]
    result: ResultView | None
    spectator_text: str | None
    can_chat: bool
    refresh_seconds: float | None
    """Seconds until the view must be rebuilt even if no notification arrives, or None if there is no such timeout."""

    def advance_time(self, seconds: float) -> GameView | None:
        """Return this view with its countdowns reduced by `seconds`.

        Return None if the view must be rebuilt, because a countdown or `refresh_seconds` has expired.
        """
        timeouts = (self.refresh_seconds, *(message.countdown_seconds for message in self.messages))
        if min(filter(None, timeouts), default=0) <= seconds:
            return None
        messages = tuple(
            message._replace(countdown_seconds=message.countdown_seconds and message.countdown_seconds - seconds)
            for message in self.messages
        )
        return replace(self, messages=messages, refresh_seconds=self.refresh_seconds and self.refresh_seconds - seconds)

    @property
    def can_move(self) -> bool:
        return self.is_own_turn and not (self.is_viewing_history or self.pending_move)

    @property
    def can_premove(self) -> bool:
        return len(self.own_sides) == 1 and not (self.is_over or self.is_own_turn or self.is_viewing_history)

    def is_available(self, action: GameAction) -> bool:
        return action in self.actions and self.actions[action].is_available

    def has_same_status(self, other: GameView) -> bool:
        """Return whether `other` has the same `view_id` and message texts as this view, ignoring countdowns."""
        return self.view_id == other.view_id and [message.text for message in self.messages] == [
            message.text for message in other.messages
        ]


class DisplayState(NamedTuple):
    """UI state that a `GameController` holds in addition to its `GameSession`, and that is never saved."""

    viewed_ply: int | None = None
    pending_move: Move | None = None
    coach_warning: events.CoachWarning | None = None
    hint: events.HintReady | None = None
    recent_events: Sequence[GameEvent] = ()
    """Events since the last move that can't be derived from the game's current state, such as a declined offer."""
    is_after_undo: bool = False
    is_engine_searching: bool = False
    is_preview: bool = False
    """Whether the game is shown from an in-memory account, and becomes the user's at their first move."""


def compute_view_id(poller: GameEventPoller) -> ViewId:
    """Return checksums of the identity, current position and pending offers of the game in `poller.session`."""
    stored_game = poller.session.stored_game
    game = stored_game.game
    identity = stored_game.id if stored_game.is_live else game.daily or game.seed
    position_id = _compute_position_id(game.history, len(game.history.moves), game.declared_outcome)
    return ViewId(_compute_checksum(identity), position_id, _compute_checksum(poller.offers))


def find_move_played_from_view_position(poller: GameEventPoller, view_id: ViewId) -> Move | None:
    """Return the move that was played from the position that `view_id` identifies, in the game of `poller.session`.

    Return None if `view_id` belongs to another game, or if no move was played from that position.
    """
    history = poller.session.stored_game.game.history
    ply = next((ply for ply in range(len(history.moves)) if view_id.position.startswith(f"{ply}-")), None)
    if ply is None or view_id.game != compute_view_id(poller).game:
        return None
    return history.moves[ply] if view_id.position == _compute_position_id(history, ply, None) else None


def _compute_position_id(history: History, ply_count: int, declared_outcome: Outcome | None) -> str:
    """Return "PLY_COUNT-CHECKSUM", which identifies the first `ply_count` plies of `history` and `declared_outcome`."""
    return f"{ply_count}-{_compute_checksum(history.start, *history.moves[:ply_count], declared_outcome)}"


def _compute_checksum(*values: object) -> str:
    return f"{zlib.crc32(' '.join(map(str, values)).encode()):x}"


def build_clock_views(session: GameSession) -> dict[Side, ClockView]:
    """Return the current clock state of each side in `session`, or an empty dict if the game is untimed."""
    if not session.game.time_left:
        return {}
    is_paused = session.get_turn_timing().pause_reason is not None
    running_side = None if session.is_over or is_paused else session.game.running_clock_side
    return {
        side: ClockView(seconds, side is running_side, is_paused)
        for side in Side
        if (seconds := session.get_time_left(side)) is not None
    }


class GameViewBuilder:
    """Builder of the `GameView` for the game in `poller.session` as of the last poll. It has no side effects."""

    def __init__(self, poller: GameEventPoller, state: DisplayState) -> None:
        self._poller, self._state = poller, state
        self._session = session = poller.session
        self._game, self._own_sides = session.game, session.own_sides
        self._permissions: Permissions = session.permissions

    def build_view(self) -> GameView:
        session, game, state = self._session, self._game, self._state
        history = game.history if state.viewed_ply is None else game.history.get_prefix(state.viewed_ply)
        is_current = state.viewed_ply is None and not state.pending_move
        tournament_ref, clocks, result = (
            session.stored_game.tournament_ref,
            build_clock_views(session),
            self._build_result_view(),
        )
        return GameView(
            view_id=compute_view_id(self._poller),
            game=game,
            game_id=None if state.is_preview else session.stored_game.id or None,
            tournament_id=tournament_ref.tournament if tournament_ref else None,
            mode=self._permissions.game_mode,
            own_sides=tuple(self._own_sides),
            is_over=session.is_over,
            is_own_turn=session.is_own_turn,
            title_parts=tuple(
                messages.list_game_title_parts(game)
                if state.is_preview
                else messages.list_stored_game_title_parts(session.stored_game)
            ),
            title_note=self._format_title_status_suffix(),
            history=history.play(state.pending_move) if state.pending_move else history,
            last_move_text=self._last_move_text or None,
            is_viewing_history=state.viewed_ply is not None,
            pending_move=state.pending_move,
            coach_warning=state.coach_warning,
            hint=state.hint.move if state.hint and is_current else None,
            threatened_squares=frozenset(
                coach.find_threatened_squares(session) if is_current and self._shows_threats else ()
            ),
            player_statuses=self._build_player_status_labels(),
            clocks=clocks,
            messages=tuple(
                message for message in self._iter_status_messages(history) if message.text or message.action
            ),
            actions=self._build_action_views(result),
            result=result,
            spectator_text=_format_spectator_summary(self._poller.spectators),
            can_chat=bool(session.stored_game.is_live and self._own_sides and not session.is_aborted),
            refresh_seconds=self._compute_seconds_until_next_refresh(clocks),
        )

    @cached_property
    def _last_move_text(self) -> str:
        return messages.format_random_opening(self._game) or messages.format_last_moves(self._game.history)

    @property
    def _shows_threats(self) -> bool:
        return self._game.coached or self._session.user.settings.warn

    def _format_title_status_suffix(self) -> str | None:
        game = self._game
        if self._session.save_error:
            return "NOT SAVED"
        if game.coached or game.assisted:
            return "with the coach" if game.coached else "assisted"
        return "unrated: the computer stopped short" if game.has_truncated_search else None

    def _build_player_status_labels(self) -> dict[Side, str]:
        if outcome := self._game.outcome:
            return dict.fromkeys(Side, "draw") if outcome.winner is None else {outcome.winner: "wins"}
        if self._session.is_over:
            return {}
        to_move = {self._game.history.position.turn: "thinking…" if self._state.is_engine_searching else "to move"}
        return to_move | dict.fromkeys(self._poller.disconnected_sides, "away")

    def _compute_seconds_until_next_refresh(self, clocks: Mapping[Side, ClockView]) -> float | None:
        if self._permissions.engine_move_denial_reason:
            return _BLOCKED_REPLY_POLL_SECONDS
        if self._session.stored_game.is_live:
            return self._permissions.seconds_until_win_claimable or None
        return next((clock.seconds for clock in clocks.values() if clock.is_running), None)

    def _build_result_view(self) -> ResultView | None:
        session, game = self._session, self._game
        if not game.outcome:
            return None
        setup = progression.suggest_next_game(session)
        return ResultView(
            messages.format_result_headline(session),
            f"Score {game.score.points}" if game.score else None,
            messages.format_score_breakdown(game) or None,
            progression.format_rating_change(session) or None,
            messages.format_daily_share_text(session) or None,
            progression.format_suggested_level_name(setup, session) if setup else None,
            bool(game.daily and not daily_benchmarks.get_shortest_win_access_error(session.user, game.daily)),
        )

    # Actions

    def _build_action_views(self, result: ResultView | None) -> dict[GameAction, ActionView]:
        preview_actions = [] if self._game.daily else [GameAction.HINT, GameAction.COACH]
        return {
            action: self._build_action_view(action, result)
            for action in (preview_actions if self._state.is_preview else _LABELS)
            if self._permissions.is_supported(action)
        }

    def _build_action_view(self, action: GameAction, result: ResultView | None) -> ActionView:
        game, offers = self._game, self._poller.offers
        label, is_available = _LABELS[action], self._permissions.is_available(action)
        if action in offers:
            is_incoming = offers[action] not in self._own_sides
            return ActionView(f"Accept {_OFFER_NAMES[action]}", is_available and is_incoming, is_primary=is_incoming)
        match action:
            case GameAction.CANCEL_OFFER:
                offered_action = self._poller.find_cancellable_offer()
                if offered_action and offers[offered_action] in self._own_sides:
                    label = f"Withdraw {_OFFER_NAMES[offered_action]}"
                return ActionView(label, offered_action is not None)
            case GameAction.REDO:
                is_available = is_available and self._session.can_redo
            case GameAction.COACH if game.coached:
                label = "Dismiss coach"
            case GameAction.NEXT if result and result.next_level:
                return ActionView(f"Play {result.next_level}", True, is_primary=True)
            case GameAction.REMATCH if game.daily:
                label = "Practise"
            case GameAction.REMATCH if self._session.stored_game.is_live:
                label = "Rematch"
            case GameAction.LEADERBOARD if self._session.stored_game.tournament_ref:
                return ActionView("Standings", is_available, is_primary=True)
        return ActionView(label, is_available, confirmation=self._find_confirmation_prompt(action))

    def _find_confirmation_prompt(self, action: GameAction) -> str | None:
        session, permissions = self._session, self._permissions
        if action is GameAction.RESIGN and permissions.is_allowed(action):
            warning = " Your one ranked attempt would score 0." if session.stored_game.is_open_ranked_attempt else ""
            return f"Resign the game as {session.acting_side.display_name}?{warning}"
        if action is GameAction.DRAW and permissions.game_mode is GameMode.HOTSEAT and permissions.is_allowed(action):
            side = session.acting_side
            return f"{side.display_name} offers a draw. Does {side.opponent.display_name} accept?"
        if action is GameAction.HINT and not self._game.coached and permissions.is_allowed(action):
            # A preview is casual only because its account is a guest's.
            is_rated = bool(self._game.level and not self._game.assisted) and (
                self._state.is_preview or session.stored_game.is_rated
            )
            return "A hint makes this game unrated. Show one?" if is_rated else None
        return None

    # Status messages

    def _iter_status_messages(self, viewed_history: History) -> Iterator[Message]:
        state, session = self._state, self._session
        if state.coach_warning:
            yield self.describe_event(state.coach_warning)
            return
        if state.viewed_ply is not None:
            ply_count = len(self._game.history.moves) - state.viewed_ply
            yield Message(MessageKind.NOTICE, f"Looking back {pluralize(ply_count, 'move')}.")
            yield Message(MessageKind.MOVE, messages.format_last_moves(viewed_history) or "This is the start.")
            return
        notices = self._list_active_notice_events() or state.recent_events
        yield from map(self.describe_event, notices)
        for side, (_, phrase) in self._poller.chat_messages.items():
            yield self.describe_event(events.ChatMessage(side, phrase))
        yield from self._iter_position_messages()
        yield Message(MessageKind.WARNING, messages.format_save_warning(session))
        if denial_reason := self._permissions.engine_move_denial_reason:
            yield Message(MessageKind.WARNING, format_sentence(denial_reason))
        if not (self._own_sides or session.is_over):
            yield Message(MessageKind.SUGGESTION, "You are watching.")
        if not state.is_preview and session.should_suggest_coach:
            yield Message(MessageKind.SUGGESTION, "", None, GameAction.COACH, "for a coach, in an unrated game")
        yield from self._iter_deadline_messages()

    def _list_active_notice_events(self) -> list[GameEvent]:
        """Return the events that describe the game's current status, such as a paused clock or a pending draw offer.

        If several kinds of event apply, return only those of the highest-priority kind.
        """
        session, poller, timing = self._session, self._poller, self._poller.turn_timing
        if session.is_aborted:
            return [events.GameAborted()]
        if session.stored_game.void:
            return [events.GameVoided()]
        # The save warning already reports the pause.
        if timing.pause_reason and not session.has_pending_write:
            return [events.ClockPaused(timing.pause_reason)]
        if poller.disconnected_sides:
            return [events.PlayerDisconnected(poller.disconnected_sides[0])]
        if timing.seconds_until_win_claimable is not None:
            return [events.PlayerStalling(session.history.position.turn, timing.seconds_until_win_claimable)]
        if poller.rematch_decliner is not None:
            return [events.RematchDeclined(poller.rematch_decliner)]
        return [events.OfferMade(action, side) for action, side in poller.offers.items()]

    def _iter_position_messages(self) -> Iterator[Message]:
        session, game = self._session, self._game
        if game.outcome:
            if not (game.declared_outcome or session.stored_game.tournament_ref):
                yield Message(MessageKind.MOVE, self._last_move_text)
            yield Message(MessageKind.RESULT, str(game.outcome))
        elif self._state.hint:
            yield self.describe_event(self._state.hint)
        elif not session.is_over:
            if self._shows_threats:
                yield Message(MessageKind.THREAT, coach.format_threat_warning(session))
                yield Message(MessageKind.THREAT, coach.describe_threatened_squares(session))
            if self._state.is_after_undo:
                yield self.describe_event(events.MovesTakenBack(game.history))
            else:
                yield Message(MessageKind.MOVE, self._last_move_text)
            if session.is_own_turn and not game.history.moves:
                is_ranked = game.daily and (self._state.is_preview or session.stored_game.is_open_ranked_attempt)
                if is_ranked:
                    yield Message(MessageKind.SUGGESTION, messages.format_daily_strength())
                ranked_text = "Your one ranked attempt today: no undo or hints. " if is_ranked else ""
                yield Message(MessageKind.GOAL, ranked_text + game.variant.goal)

    def _iter_deadline_messages(self) -> Iterator[Message]:
        session, tournament_ref = self._session, self._session.stored_game.tournament_ref
        if tournament_ref and session.is_over:
            with suppress(LoaError):
                state = player_api.load_tournament_state(session.user, tournament_ref.tournament)
                status = formatting.build_status_message(state, player_api.get_tournament_timing(session.user, state))
                yield Message(MessageKind.DEADLINE, *status)
                yield Message(MessageKind.DEADLINE, formatting.format_player_status(state, session.user.player.id))
        seconds = self._permissions.first_move_remaining_seconds
        if seconds is not None and self._own_sides and not self._poller.turn_timing.pause_reason:
            mover_name = self._game.get_player_name(session.history.position.turn)
            condition = "you make a first move" if session.is_own_turn else f"{mover_name} makes a first move"
            consequence = "forfeited" if tournament_ref else "aborted"
            yield Message(MessageKind.DEADLINE, f"The game is {consequence} unless {condition} in", seconds)

    def describe_event(self, event: GameEvent) -> Message:
        """Return `event` as a message addressed to the user."""
        match event:
            case events.MovePlayed(history):
                texts = (
                    history.describe_ply(len(history.moves) - 1),
                    messages.format_current_position_opening_name(history),
                )
                return Message(MessageKind.MOVE, " ".join(filter(None, texts)))
            case events.MovesTakenBack(history):
                return Message(
                    MessageKind.MOVE, f"Undone. {messages.format_last_moves(history) or 'This is the start.'}"
                )
            case events.GameEnded(outcome):
                return Message(MessageKind.RESULT, str(outcome))
            case events.CoachWarning(_, reason, _):
                return Message(MessageKind.THREAT, reason)
            case events.HintReady(_, text):
                return Message(MessageKind.HINT, text)
            case events.ChatMessage(side, phrase):
                return Message(MessageKind.CHAT, f"{self._format_player_name_for_viewer(side)}: {phrase}.")
            case events.OfferMade(action, side):
                return self._build_pending_offer_message(action, side)
            case events.PlayerDisconnected(side):
                return self._describe_disconnection(side)
            case events.PlayerStalling(side, seconds_until_win_claimable):
                return self._describe_inactivity_warning(side, seconds_until_win_claimable)
            case _:
                return Message(MessageKind.NOTICE, self._format_notice_event(event))

    def _format_notice_event(self, event: GameEvent) -> str:
        match event:
            case events.OfferCancelled(action):
                return f"The {_OFFER_NAMES[action]} offer is no longer open."
            case events.RematchDeclined(side):
                return f"{self._format_player_name_for_viewer(side)} declined the rematch."
            case events.RematchStarted():
                return "The players have begun a rematch."
            case events.PlayerReconnected(side):
                return f"{self._game.get_player_name(side)} is back."
            case events.GameAborted():
                return "The game was aborted, and nothing is recorded."
            case events.GameVoided() if self._session.stored_game.tournament_ref:
                return "Both players forfeited, or the host stopped this game. The table says how it counts."
            case events.GameVoided():
                return "The host has voided this game, and it counts for nothing."
            case events.ClockPaused(pause_reason):
                return _CLOCK_PAUSE_TEXTS[pause_reason]
            case events.ClockResumed():
                return "The clocks are running again." if self._game.time_control else "The game goes on."
            case events.SpectatorsChanged(spectators):
                return f"{_format_spectator_summary(spectators) or 'Nobody is watching now'}."
        raise ValueError(f"event={event!r} is not a notice")

    def _format_player_name_for_viewer(self, side: Side) -> str:
        return "You" if side in self._own_sides else self._game.get_player_name(side)

    def _build_pending_offer_message(self, action: GameAction, side: Side) -> Message:
        is_takeback, name = action is GameAction.TAKEBACK, self._game.get_player_name(side)
        if side in self._own_sides:
            text = (
                "You have asked to take back a move." if is_takeback else f"You have offered a {_OFFER_NAMES[action]}."
            )
            return Message(MessageKind.NOTICE, text)
        text = f"{name} asks to take back a move." if is_takeback else f"{name} offers a {_OFFER_NAMES[action]}."
        action_text = "to accept" if action is GameAction.REMATCH else "to accept, or move to decline"
        return Message(MessageKind.NOTICE, text, None, action if self._own_sides else None, action_text)

    def _describe_disconnection(self, side: Side) -> Message:
        text = f"{self._game.get_player_name(side)} has dropped out."
        if seconds := self._permissions.seconds_until_win_claimable:
            return Message(MessageKind.NOTICE, f"{text} Unless they return, you can claim the game in", seconds)
        for action, action_text in ((GameAction.CLAIM, "to claim the game"), (GameAction.ABORT, "to abort the game")):
            if self._permissions.is_allowed(action):
                return Message(MessageKind.NOTICE, text, None, action, action_text)
        return Message(MessageKind.NOTICE, text)

    def _describe_inactivity_warning(self, side: Side, seconds_until_win_claimable: float) -> Message:
        reason = (
            "Please move:"
            if side in self._own_sides
            else f"{self._game.get_player_name(side)} has not moved for a long time."
        )
        text = f"{reason} {self._format_player_name_for_viewer(side.opponent)} can claim the game"
        if seconds_until_win_claimable:
            return Message(MessageKind.NOTICE, f"{text} in", seconds_until_win_claimable)
        action = GameAction.CLAIM if self._permissions.is_allowed(GameAction.CLAIM) else None
        return Message(MessageKind.NOTICE, f"{text} now.", None, action, "to claim it")


def _format_spectator_summary(spectators: Spectators) -> str | None:
    names, anonymous_count = spectators
    if 0 < len(names) <= _MAX_NAMED_SPECTATORS:
        others = [pluralize(anonymous_count, "other")] if anonymous_count else []
        return f"{join_words([*names, *others])} watching"
    return f"{len(names) + anonymous_count} watching" if names or anonymous_count else None
