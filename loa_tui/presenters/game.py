"""The controller of one game.

A front end sends commands to `GameController`, runs `GameController.task`, and renders the resulting `GameView`.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from loa_tui.club import live_games, lobby
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import new_games, saved_games
from loa_tui.game.permissions import GameAction
from loa_tui.game.session import GameSession
from loa_tui.game.setup import GameSetup
from loa_tui.presenters import events, game_view
from loa_tui.presenters.events import GameEvent, GameEventPoller
from loa_tui.presenters.game_view import ClockView, DisplayState, GameView, GameViewBuilder, Message, ViewId
from loa_tui.profile import progression
from loa_tui.rules import IllegalMove, LoaError, Move, Side
from loa_tui.session.backend import NO_GAME_ID, ChangeNotification, Topic
from loa_tui.storage import StoreError
lazy from loa_tui import records
lazy from loa_tui.analysis import openings
lazy from loa_tui.analysis.judgment import MoveAssessment
lazy from loa_tui.engine.adapter import Analysis
lazy from loa_tui.learning import coach
lazy from loa_tui.records import transcript

CHAT_PRESETS = live_games.CHAT_PRESETS
# How many leading fields of a `ViewId` must still match for an action to mean what its view showed. A resignation
# holds whatever the opponent has played meanwhile, but "Draw" means another thing once an offer is made or withdrawn.
_SAME_GAME, _SAME_POSITION, _SAME_OFFERS = 1, 2, 3
_REQUIRED_MATCHES = {
    **dict.fromkeys((GameAction.MOVE, GameAction.HINT, GameAction.UNDO, GameAction.REDO), _SAME_POSITION),
    **dict.fromkeys((GameAction.DRAW, GameAction.TAKEBACK, GameAction.CANCEL_OFFER), _SAME_OFFERS),
}


class BackgroundTask(NamedTuple):
    """A long-running job, such as an engine search.

    Call `run` on any thread, and pass its return value to the controller's `complete_task`, which calls `on_done`.
    """

    run: Callable[[SearchLimits], Any]
    on_done: Callable[[Any], object]
    is_engine_move: bool = False
    """Whether the result is the engine's move, which the TUI delays until the user's move has been displayed."""


class GameController:
    """Controller that applies the user's commands to one game session and builds the game's view model.

    After any command, even one that raises, call `poll_events` and then `build_view`.
    """

    def __init__(self, session: GameSession) -> None:
        self._set_session(session)

    def _set_session(self, session: GameSession) -> None:
        self.session = session
        """The game. Only presenters may access it."""
        self.task: BackgroundTask | None = None
        """Background task that the game is waiting for. Results of earlier tasks are discarded."""
        self._poller = GameEventPoller(session)
        self._state = DisplayState()
        self._queued_events: list[GameEvent] = []

    # Lifecycle

    def enter_game(self) -> None:
        """Subscribe the user to the game's change notifications, and start a local game's clock."""
        live_games.subscribe_to_game(self.session)
        self.resume_game()

    def suspend_game(self) -> None:
        """Stop a local game's clock while the user is on another screen. A live game's clocks keep running."""
        self.session.stop_clock()

    def resume_game(self) -> None:
        """Restart a local game's clock after `suspend_game`."""
        self.session.start_clock()

    def leave_game(self) -> None:
        """Stop the local clock, delete the game if it is unplayed, and unsubscribe from the game's notifications."""
        self.suspend_game()
        self.session.delete_if_unplayed()
        self.session.user.backend.set_viewed_game(NO_GAME_ID)

    def is_affected_by(self, notification: ChangeNotification) -> bool:
        """Return whether the game is a live game that may have changed according to `notification`.

        If the result is true, the caller must call `refresh_game`.
        """
        stored_game = self.session.stored_game
        return stored_game.is_live and notification in (
            ChangeNotification(Topic.LOBBY),
            ChangeNotification(Topic.GAME, stored_game.id),
        )

    def refresh_game(self) -> None:
        """Load the other player's changes to a live game, or end a local game whose clock has run out."""
        if self.session.stored_game.is_live:
            # While the database is unreadable, the poller reports that the clocks are paused.
            with suppress(StoreError):
                self.session.sync_with_store()
        self.session.finish_game_on_timeout()

    def reload_game(self) -> None:
        """Reload the game from the database, to apply changes that were saved elsewhere in the program.

        For example, opening a study of the game can mark the game as assisted.
        """
        with suppress(LoaError):
            self.session.sync_with_store()

    def poll_events(self) -> list[GameEvent]:
        """Return the game events that occurred since the last call, in order.

        If it is the engine's turn, also set `self.task` to the search for the engine's move.
        """
        session, new_events = self.session, self._poller.poll_events() + self._queued_events
        self._queued_events = []
        for event in new_events:
            self._update_display_state_for_event(event)
        if session.is_engine_turn and not self.task and not session.permissions.engine_move_denial_reason:
            search = session.create_search_task()
            self.task = BackgroundTask(search.run, partial(session.apply_engine_move, search), is_engine_move=True)
        return new_events

    def _update_display_state_for_event(self, event: GameEvent) -> None:
        match event:
            case events.MovePlayed():
                # A spectator or a waiting player may go on looking at an earlier position.
                self.task, self._state = None, DisplayState(viewed_ply=self._state.viewed_ply)
            case events.MovesTakenBack() | events.GameEnded():
                self.task, self._state = None, DisplayState(is_after_undo=isinstance(event, events.MovesTakenBack))
            case events.PlayerReconnected(side) if side in self.session.own_sides:
                pass
            case events.PlayerReconnected() | events.ClockResumed() | events.OfferCancelled():
                self._state = self._state._replace(recent_events=(event,))

    def complete_task(self, task: BackgroundTask, result: object) -> None:
        """Clear `self.task` and call `task.on_done` with `result`. Do nothing if `task` is not `self.task`."""
        if task is self.task:
            self.task = None
            task.on_done(result)

    # Queries, which change nothing

    @property
    def game_id(self) -> int | None:
        """The game's ID in the database, or None if it is not saved."""
        return self.session.stored_game.id or None

    @property
    def is_over(self) -> bool:
        return self.session.is_over

    @property
    def finished_tournament_id(self) -> int | None:
        """The ID of the game's tournament if the game is over, or else None. A finished game's view shows the status of
        its tournament.
        """
        tournament_ref = self.session.stored_game.tournament_ref
        return tournament_ref.tournament if tournament_ref and self.is_over else None

    def build_view(self) -> GameView:
        """Return the view model as of the last `poll_events` call."""
        return self._create_view_builder().build_view()

    def describe_event(self, event: GameEvent) -> Message:
        """Return the user-facing status message for `event`, for a front end that prints each event."""
        return self._create_view_builder().describe_event(event)

    def _create_view_builder(self) -> GameViewBuilder:
        is_engine_searching = bool(self.task and self.task.is_engine_move)
        return GameViewBuilder(self._poller, self._state._replace(is_engine_searching=is_engine_searching))

    def build_clock_views(self) -> dict[Side, ClockView]:
        """Return each side's current clock, as in `GameView.clocks`, without building the rest of the view."""
        return game_view.build_clock_views(self.session)

    def format_export_records(self) -> dict[str, str]:
        """Return the game's record in each format that the user can copy, keyed by label, with the shortest format
        first.
        """
        tree = saved_games.build_game_tree(self.session.stored_game)
        label, format_name = (
            ("transcript", "transcript") if transcript.is_variant_inferable(self.session.game) else ("record", "text")
        )
        return {label: records.write_tree(tree, format_name).strip(), "PGN": records.write_tree(tree, "pgn")}

    def check_allowed(self, action: GameAction) -> None:
        """Raise `LoaError` if the user may not perform `action` now. The error message states the reason."""
        self.session.permissions.check_allowed(action)

    def is_view_current(self, view_id: ViewId, action: GameAction) -> bool:
        """Return whether the game state on which `action` depends is unchanged since the view `view_id` was built.

        Every action requires the same game. A move, hint, undo or redo also requires the same position, and a draw,
        takeback or cancellation also requires the same pending offers.
        """
        field_count = _REQUIRED_MATCHES.get(action, _SAME_GAME)
        return view_id[:field_count] == game_view.compute_view_id(self._poller)[:field_count]

    # Commands

    def submit_move(self, move: Move) -> None:
        """Play `move`. If the coach is enabled, instead store `move` as pending and set `self.task` to a search that
        checks whether `move` is a mistake.
        """
        session = self.session
        self.set_viewed_ply(None)
        if not (session.game.coached and session.is_own_turn and session.permissions.is_allowed(GameAction.COACH)):
            session.play_move(move)
            return
        next_history = session.history.play(move)  # Raises immediately for an illegal move.
        if session.user.fair_play.is_any_position_blocked_from_analysis(next_history.position):
            session.play_move(move)  # A coach warning would reveal the best reply in that position.
            return
        session.mark_assisted()
        self._state = self._state._replace(pending_move=move)
        check_move = partial(
            coach.assess_move_for_warning,
            session.history,
            move,
            session.user.backend,
            include_material_loss=coach.should_warn_of_material_loss(session.game),
        )
        self.task = BackgroundTask(check_move, partial(self._on_coach_result, move))

    def _on_coach_result(self, move: Move, assessment: MoveAssessment | None) -> None:
        if not assessment:
            self.confirm_move()
            return
        reply = assessment.context.reply if assessment.explanation.mentions_reply else None
        warning = events.CoachWarning(move, coach.format_move_warning(assessment), reply)
        self._state = self._state._replace(coach_warning=warning)
        self._queued_events.append(warning)

    def submit_premove(self, move: Move) -> None:
        """Submit `move`, which was entered during the opponent's turn. Raise `IllegalMove` if it is now illegal."""
        try:
            self.session.history.play(move)
        except IllegalMove as error:
            raise IllegalMove(f"your premove {move} was not played: {error}") from None
        self.submit_move(move)

    def confirm_move(self) -> None:
        """Play the pending move, if any, which awaits the coach's mistake check or the user's confirmation."""
        move = self._state.pending_move
        self.cancel_move()
        if move:
            self.session.play_move(move)

    def cancel_move(self) -> None:
        """Discard the pending move, which is waiting for the coach's mistake check or for the user's confirmation.

        The coach's background task and warning for that move are discarded too.
        """
        if self._state.pending_move:
            self.task, self._state = None, self._state._replace(pending_move=None, coach_warning=None)

    def set_viewed_ply(self, ply: int | None) -> None:
        """Display the position after `ply` plies, or the current position if `ply` is None, and discard any pending
        move.

        Viewing an earlier position does not mark the game as assisted.
        """
        self.cancel_move()
        is_current = ply is None or ply >= len(self.session.history.moves)
        self._state = self._state._replace(viewed_ply=None if is_current else max(ply or 0, 0))

    def step_viewed_ply(self, ply_offset: int) -> None:
        """Display the position `ply_offset` plies after the displayed position, or before it if `ply_offset` is
        negative.

        Raise `LoaError` if no move has been played.
        """
        if not (ply_count := len(self.session.history.moves)):
            raise LoaError("no move has been played yet")
        self.set_viewed_ply((ply_count if self._state.viewed_ply is None else self._state.viewed_ply) + ply_offset)

    def perform_action(self, action: GameAction, view_id: ViewId | None = None) -> GameController | None:
        """Perform `action`, and return the new game's controller if `action` starts a game, or else None.

        `view_id` identifies the view that was displayed when the user chose `action`. Raise `LoaError` if `action` is
        not allowed, or if the game state on which `action` depends has changed since that view was built.

        `GameAction.COACH` toggles the game's coach, and `GameAction.WARNING` toggles the user's `warn` setting.
        """
        session = self.session
        self.check_allowed(action)
        if view_id and not self.is_view_current(view_id, action):
            raise LoaError("the game has changed since you chose that; look again")
        if action is not GameAction.WARNING:
            self.set_viewed_ply(None)
        if action in (GameAction.REMATCH, GameAction.NEXT):
            next_session = (
                self._request_rematch() if action is GameAction.REMATCH else self._start_game_at_suggested_level()
            )
            return GameController(next_session) if next_session else None
        handlers: dict[GameAction, Callable[[], object]] = {
            GameAction.UNDO: session.undo_move,
            GameAction.REDO: session.redo_move,
            GameAction.TAKEBACK: session.request_takeback,
            GameAction.RESIGN: session.resign,
            GameAction.ABORT: session.abort,
            GameAction.DRAW: session.offer_draw,
            GameAction.CANCEL_OFFER: self._cancel_pending_offer,
            GameAction.CLAIM: partial(live_games.claim_win, session),
            GameAction.COACH: partial(session.set_coach_enabled, not session.game.coached),
            GameAction.WARNING: partial(session.user.update_settings, warn=not session.user.settings.warn),
            GameAction.HINT: self._start_hint_search,
        }
        handlers[action]()
        return None

    def send_chat_preset(self, phrase: str) -> None:
        """Send `phrase`, one of `CHAT_PRESETS`, to the opponent."""
        live_games.send_chat_preset(self.session, phrase)

    def describe_book_moves(self) -> list[str]:
        """Return a line of text for each opening book move in the current position, and record that a hint was used."""
        self.session.record_hint_use()
        history = self.session.history
        return openings.describe_book_moves(history.position, openings.look_up_book_moves(self.session.user, history))

    def _cancel_pending_offer(self) -> None:
        match self._poller.find_cancellable_offer():
            case GameAction.REMATCH:
                lobby.cancel_rematch_offer(self.session)
            case GameAction.DRAW:
                self.session.cancel_draw_offer()
            case GameAction.TAKEBACK:
                self.session.cancel_takeback_request()
            case _:
                raise LoaError("there is no offer to withdraw or decline")

    def _start_hint_search(self) -> None:
        def show_hint(analysis: Analysis) -> None:
            self._show_hint(events.HintReady(analysis.move, coach.format_hint(history, analysis)))

        self.session.record_hint_use()
        history = self.session.history
        self.task = BackgroundTask(partial(coach.find_hint, history, self.session.user.backend), show_hint)

    def _show_hint(self, hint: events.HintReady) -> None:
        self._state = self._state._replace(hint=hint, viewed_ply=None)
        self._queued_events.append(hint)

    def _request_rematch(self) -> GameSession | None:
        if self.session.stored_game.is_live:
            return lobby.request_rematch(self.session)
        return new_games.start_rematch(self.session.user, self.session.game)

    def _start_game_at_suggested_level(self) -> GameSession:
        setup = progression.suggest_next_game(self.session) or GameSetup.from_game(self.session.game)
        return new_games.start_game(self.session.user, setup, is_draft=True)
