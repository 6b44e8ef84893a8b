"""A game in progress: moves, engine replies, undo, clocks and termination.

In a local game, only human players are timed, and only while the game is on screen.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from threading import Event
from typing import override

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game.permissions import GameAction, GameMode, Permissions
from loa_tui.game.persistence import PersistentGame, has_user_progress
from loa_tui.rules import PASS, Game, History, IllegalMove, LoaError, Move, Outcome, Side, Termination
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from loa_tui.storage import RevisionConflictError, StoredGame, StoreError
from loa_tui.storage.club_models import ClockPauseReason, TurnTiming
lazy from loa_tui.engine import fixed_depth_levels, move_selection


def get_monotonic_time() -> float:
    """Return the monotonic clock's time in seconds."""
    return time.monotonic()


def add_clock_time(game: Game, side: Side, seconds: float) -> Game:
    """Return `game` with `seconds`, which may be negative, added to the clock of `side`. The time is clamped at 0."""
    if not game.time_left:
        return game
    time_left = list(game.time_left)
    time_left[side] = max(time_left[side] + seconds, 0.0)
    return replace(game, time_left=(time_left[0], time_left[1]))


class Stopwatch:
    """Timer that measures the thinking time of the side to move in a local game.

    The elapsed time has not yet been deducted from that side's clock.
    """

    def __init__(self) -> None:
        self._started_at: float | None = None

    @property
    def is_running(self) -> bool:
        return self._started_at is not None

    @property
    def elapsed_seconds(self) -> float:
        """Seconds since the last start or reset, or 0 while stopped."""
        return 0.0 if self._started_at is None else get_monotonic_time() - self._started_at

    def start(self) -> None:
        """Start timing from 0. Do nothing if the stopwatch is already running."""
        if not self.is_running:
            self._started_at = get_monotonic_time()

    def stop(self) -> None:
        """Stop timing, and discard the elapsed time."""
        self._started_at = None

    def reset(self) -> None:
        """Set the elapsed time to 0, and leave `is_running` unchanged."""
        if self.is_running:
            self._started_at = get_monotonic_time()


COACH_SUGGESTION_GAME_COUNT = 5
"""Number of initial games in which the coach is suggested to a new player."""
# On a server, these levels queue for a search slot. The others take only a few milliseconds.
_QUEUED_LEVELS = ("18", "19", "20", "expert")
# A shorter delay is not worth a write. The maximum bounds what a player could gain by overloading the server.
_MIN_LAG_COMPENSATION_SECONDS, _MAX_LAG_COMPENSATION_SECONDS = 0.1, 2.0


@dataclass(frozen=True)
class SearchTask:
    """A search for the engine's next move. Calling `run`, from any thread, performs the search and returns the move.

    `history` is the move history that the search starts from, so that the result can be discarded if the game has
    changed.
    """

    history: History
    run: Callable[[SearchLimits], Move]
    truncated_event: Event = field(default_factory=Event)
    """Set by `run` if the search timed out before it reached the level's node limit."""


class GameSession(PersistentGame):
    """A game that one user has open as a player or spectator. Every action is checked against `permissions`."""

    def __init__(self, user: UserSession, stored_game: StoredGame, is_draft: bool = False) -> None:
        self._redo_stack: list[History] = []
        self._stopwatch = Stopwatch()
        self._last_turn_timing: tuple[History | None, TurnTiming] = None, TurnTiming()
        super().__init__(user, stored_game, is_draft)
        if self.own_sides:
            user.latest_game = self

    @property
    def history(self) -> History:
        """The game's move history."""
        return self.game.history

    @property
    def own_sides(self) -> list[Side]:
        """The sides that the user controls. A spectator controls none."""
        return [side for side in Side if self.game.players[side].player == self.user.player.id]

    @property
    def is_own_turn(self) -> bool:
        """Whether the game is in progress and the user controls the side to move."""
        return not self.is_over and self.history.position.turn in self.own_sides

    @property
    def is_engine_turn(self) -> bool:
        """Whether the game is in progress and the engine controls the side to move."""
        return not self.game.outcome and self.game.players[self.history.position.turn].level is not None

    @property
    def permissions(self) -> Permissions:
        """A snapshot of the user's permissions in the current game state."""
        return Permissions(self, self.own_sides, self.get_turn_timing)

    def check_move_allowed(self) -> None:
        """Raise `IllegalMove` with the reason unless the user may move now."""
        self.permissions.check_allowed(GameAction.MOVE)

    def play_move(self, move: Move) -> None:
        """Play the user's `move`, and any forced pass that follows.

        Raise `IllegalMove` if `move` is illegal, if it is not the user's turn, or if the user's time has run out.
        """
        if self.finish_game_on_timeout() or self._is_out_of_time:
            raise IllegalMove("your time ran out before that move")
        self.check_move_allowed()
        self._apply_and_save_move(move)

    def create_search_task(self) -> SearchTask:
        """Return a `SearchTask` that computes the engine's next move.

        Raise `LoaError` if the fair-play rules forbid the engine to move.
        """
        if denial_reason := self.permissions.engine_move_denial_reason:
            raise LoaError(denial_reason)
        game, user = self.game, self.user
        level = game.players[game.history.position.turn].level or ""
        max_seconds = min(user.settings.expert_seconds, user.backend.max_search_seconds)
        stopped_short = Event()

        def run_search(search_limits: SearchLimits) -> Move:
            with user.backend.acquire_search_slot(search_limits, is_quick=level not in _QUEUED_LEVELS):
                if game.daily:
                    return fixed_depth_levels.compute_daily_engine_reply(game.history, game.daily, search_limits)
                move = move_selection.choose_move(
                    game.history,
                    level,
                    game.seed,
                    search_limits,
                    seconds=max_seconds,
                    threads=user.backend.search_thread_count,
                    use_book=user.settings.book,
                )
            if move_selection.is_search_truncated(level, search_limits):
                stopped_short.set()
            return move

        return SearchTask(game.history, run_search, stopped_short)

    def apply_engine_move(self, search_task: SearchTask, move: Move) -> None:
        """Play `move`, the result of `search_task`. Do nothing if the game's history differs from
        `search_task.history`.
        """
        if self.is_engine_turn and search_task.history == self.history:
            try:
                self._apply_and_save_move(move, search_task.truncated_event.is_set())
            except RevisionConflictError:
                return  # Another process saved its engine move first, and that move has been loaded.

    def _apply_and_save_move(self, move: Move, is_search_truncated: bool = False) -> None:
        # A draw offer survives the offering side's own move. The opponent's move declines it.
        draw_offer = self.stored_game.draw_offer if self.stored_game.draw_offer is self.history.position.turn else None
        game = self._build_game_with_history(self.history.play(move).with_forced_passes())
        if game.time_control and (mover := self.game.running_clock_side) is not None:
            game = add_clock_time(game, mover, game.time_control.increment)
        self._commit_update(
            replace(game, has_truncated_search=game.has_truncated_search or is_search_truncated), draw_offer
        )
        self._redo_stack.clear()

    def _build_game_with_history(self, history: History) -> Game:
        """Return a copy of the game that has the move history `history`, and clocks that are updated for the next turn.

        `history` is the result of a move or a takeback.
        """
        game, time_control = self._build_game_with_turn_time_deducted(), self.game.time_control
        if time_control and time_control.days and self.stored_game.is_live:
            game = replace(game, time_left=(time_control.seconds, time_control.seconds))
        return replace(game, history=history, takeback_requester=None)

    def request_takeback(self) -> None:
        """Request a takeback in a casual live game, or accept the opponent's pending request.

        Raise `LoaError` if takebacks are not allowed, or if the user has no move to take back.
        """
        self.permissions.check_allowed(GameAction.TAKEBACK)
        self._raise_if_out_of_time()
        [own_side], requesting_side = self.own_sides, self.game.takeback_requester
        if requesting_side is own_side.opponent:
            self._commit_update(
                self._build_game_with_history(
                    self._find_history_before_last_move_by_sides([requesting_side]) or self.history
                )
            )
        elif self._find_history_before_last_move_by_sides([own_side]):
            self._commit_update(replace(self.game, takeback_requester=own_side), self.stored_game.draw_offer)
        else:
            raise LoaError("there is no move of yours to take back")

    def _find_history_before_last_move_by_sides(self, sides: list[Side]) -> History | None:
        turns = list(enumerate(self.history.iter_plies()))[self.game.given_ply_count :]
        own_plies = [ply for ply, (position, move) in turns if position.turn in sides and move != PASS]
        return self.history.get_prefix(own_plies[-1]) if own_plies else None

    def undo_move(self) -> None:
        """Undo the user's last move, or a declared outcome such as a resignation, and mark the game as assisted.

        If the game was finished, play continues in a new stored game and the finished one is unchanged. Raise
        `LoaError` if undo is not allowed, or if there is nothing to undo.
        """
        self.permissions.check_allowed(GameAction.UNDO)
        previous_history = self.history
        if not (
            history := previous_history
            if self.game.declared_outcome
            else self._find_history_before_last_move_by_sides(self.own_sides)
        ):
            raise LoaError("there is no move of yours to undo")
        game = replace(self.game, history=history, declared_outcome=None, assisted=True, has_resignation_score=False)
        if self.game.declared_outcome and self.game.declared_outcome.termination is Termination.TIME:
            game = replace(game, time_control=None, time_left=None)  # Otherwise it would time out again immediately.
        self._commit_update(game)
        if history is not previous_history:
            self._redo_stack.append(previous_history)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo_stack)

    def redo_move(self) -> None:
        """Revert the last undo. Raise `LoaError` if redo is not allowed, or if the redo stack is empty.

        Undoing a move in a finished game saves a copy of that game. If the redo restores the finished game, the copy is
        deleted, so that statistics count the game once.
        """
        self.permissions.check_allowed(GameAction.REDO)
        if not self._redo_stack:
            raise LoaError("there is nothing to redo")
        self._commit_update(replace(self.game, history=self._redo_stack[-1]))
        self._redo_stack.pop()

    def record_hint_use(self) -> None:
        """Mark the game as assisted before a hint is shown. Raise `LoaError` if hints are not allowed."""
        self.permissions.check_allowed(GameAction.HINT)
        self.mark_assisted()
        self.user.fair_play.check_analysis_allowed(self.history)

    def mark_assisted(self) -> None:
        if not self.game.assisted:
            self._commit_update(replace(self.game, assisted=True))

    def set_coach_enabled(self, enabled: bool) -> None:
        """Turn the coach's mistake warnings on if `enabled` is true, and otherwise off.

        The game is marked as assisted when the user makes a move while the coach is on.
        """
        self.permissions.check_allowed(GameAction.COACH)
        self._commit_update(replace(self.game, coached=enabled))

    @property
    def should_suggest_coach(self) -> bool:
        """Whether to suggest turning on the coach's mistake warnings.

        True at the start of a game against the engine, if the user has at most `COACH_SUGGESTION_GAME_COUNT` saved
        games.
        """
        game = self.game
        if (
            game.coached
            or not game.level
            or game.both_players_have_moved
            or not self.permissions.is_available(GameAction.COACH)
        ):
            return False
        try:
            return (
                self.user.store.games.count_for_player(self.user.player.id, COACH_SUGGESTION_GAME_COUNT + 1)
                <= COACH_SUGGESTION_GAME_COUNT
            )
        except StoreError:
            return False

    @property
    def acting_side(self) -> Side:
        """The side for which the user resigns or offers a draw. The user must not be a spectator.

        If the user controls both sides of a game in progress, this is the side to move.
        """
        return self.history.position.turn if self.is_own_turn else self.own_sides[0]

    def resign(self) -> None:
        """End the game as a loss for the user, or for the side to move in a hotseat game.

        Raise `LoaError` if `self.permissions` forbids `GameAction.RESIGN`.
        """
        self.permissions.check_allowed(GameAction.RESIGN)
        self.finish_game(Outcome(self.acting_side.opponent, Termination.RESIGNED))

    def abort(self) -> None:
        """Delete the game without recording a result. Raise `LoaError` if aborting is not allowed."""
        self.permissions.check_allowed(GameAction.ABORT)
        if not self.stored_game.is_live:
            self._delete_game()
            return
        self.user.store.games.abort_game(self.committed_game, self.user.player.id)
        self.discard_pending_changes()
        self.is_aborted = True
        self._publish_change_notification(notify_lobby=True)

    def offer_draw(self) -> None:
        """Offer a draw, or accept the opponent's offer.

        A hotseat game is drawn immediately, so the front end must first get the other player's confirmation.
        """
        self.permissions.check_allowed(GameAction.DRAW)
        self._raise_if_out_of_time()
        side = self.acting_side
        if self.stored_game.draw_offer is side.opponent or self.permissions.game_mode is GameMode.HOTSEAT:
            self.finish_game(Outcome(None, Termination.AGREED))
        else:
            self._commit_update(self.game, side)

    def cancel_draw_offer(self) -> None:
        """Withdraw the user's draw offer, or decline the opponent's."""
        self.permissions.check_allowed(GameAction.CANCEL_OFFER)
        self._commit_update(self.game, None)

    def cancel_takeback_request(self) -> None:
        """Withdraw the user's takeback request, or decline the opponent's."""
        self.permissions.check_allowed(GameAction.CANCEL_OFFER)
        self._commit_update(replace(self.game, takeback_requester=None), self.stored_game.draw_offer)

    def finish_game(self, outcome: Outcome) -> None:
        """End the game with `outcome`, a result that the position does not determine, such as a resignation or a
        timeout.
        """
        self._commit_update(replace(self._build_game_with_turn_time_deducted(), declared_outcome=outcome))
        self._redo_stack.clear()

    def finish_game_without_retry(self, outcome: Outcome) -> None:
        """End the game with `outcome`. If the write fails, raise `StoreError` instead of enqueuing a retry.

        Use this method for an outcome that might be invalid by the time of a retry, such as a victory claim against a
        disconnected opponent.
        """
        with self.user.retry_queue.disable_busy_timeout_if_failing():
            self._write_update(replace(self._build_game_with_turn_time_deducted(), declared_outcome=outcome), None)

    def get_turn_timing(self, stopped_at: float | None = None) -> TurnTiming:
        """Return the server's timing of the current turn, measured up to the Unix time `stopped_at` (default: now).

        Return a default `TurnTiming()` unless this is an unfinished live game.
        """
        if not self.stored_game.is_live or self.is_over:
            return TurnTiming()
        history, last_timing = self._last_turn_timing
        last_timing = last_timing if history == self.history else TurnTiming()
        try:
            # The database returns None if its history differs from this session's.
            timing = self.user.store.server_clock.get_turn_timing(
                self.stored_game.id, self.history, stopped_at
            ) or last_timing._replace(pause_reason=None)
        except StoreError:
            timing = last_timing._replace(pause_reason=ClockPauseReason.OUTAGE)
        self._last_turn_timing = self.history, timing
        return timing

    def _build_game_with_turn_time_deducted(self) -> Game:
        """Return a copy of the game with the current turn's elapsed time subtracted from the clock of the side to move.

        The server measures the elapsed time. On the user's turn, time spent after the user's input arrived is excluded.
        """
        if (side := self.game.running_clock_side) is None:
            return self.game
        stopped_at = self.user.backend.find_input_arrival_time() if self.is_own_turn else None
        return add_clock_time(self.game, side, -self.get_turn_timing(stopped_at).used_seconds)

    def _compute_local_thinking_seconds(self) -> float:
        """Return the seconds of thinking time that have not yet been deducted from the user's clock in a local game.

        The measurement ends when the server received the current input event, so that server lag is not counted.
        """
        if not self._stopwatch.is_running:
            return 0
        input_time = self.user.backend.find_input_arrival_time()
        wait_seconds = 0 if input_time is None else max(time.time() - input_time, 0)
        return max(self._stopwatch.elapsed_seconds - wait_seconds, 0)

    @property
    def _is_out_of_time(self) -> bool:
        """Whether it is the user's turn and the user has no time left.

        On a server, the time is measured at the arrival of the user's input, so processing delays are not counted.
        """
        if (side := self.game.running_clock_side) is None or not self.is_own_turn:
            return False
        time_left = self._build_game_with_turn_time_deducted().time_left
        return time_left is not None and time_left[side] <= self._compute_local_thinking_seconds()

    def _raise_if_out_of_time(self) -> None:
        if self._is_out_of_time:
            raise LoaError("your time has run out")

    def compensate_notification_lag(self, notified_at: float) -> None:
        """Restore to the user's clock the time that the server took to display the opponent's move.

        `notified_at` is the Unix time at which the server was notified of that move. At most
        `_MAX_LAG_COMPENSATION_SECONDS` are restored. Do nothing if the turn's start time is later than `notified_at`,
        which means that another of the user's browser tabs has already restored the time.
        """
        if not (self.game.deadline and self.is_own_turn) or (self.game.clock_updated_at or 0) > notified_at:
            return
        seconds = min(time.time() - notified_at, self.get_turn_timing().used_seconds, _MAX_LAG_COMPENSATION_SECONDS)
        if seconds >= _MIN_LAG_COMPENSATION_SECONDS:
            with (
                suppress(StoreError),
                self.user.retry_queue.disable_busy_timeout_if_failing(),
            ):  # A failing store stops the clocks anyway.
                self.user.store.timeouts.postpone_turn_start(self.committed_game, seconds)
                self.sync_with_store()
                self.user.backend.publish_change(ChangeNotification(Topic.GAME, self.stored_game.id))

    def get_time_left(self, side: Side) -> float | None:
        """Return the seconds left for `side`, or None if the engine plays `side` or the game has no clock."""
        if not self.game.time_left or self.game.players[side].level:
            return None
        used_seconds = (
            self._stopwatch.elapsed_seconds + self.get_turn_timing().used_seconds
            if side is self.game.running_clock_side
            else 0
        )
        return max(self.game.time_left[side] - used_seconds, 0)

    def start_clock(self) -> None:
        """Start the clocks of a local game, which run until `stop_clock`. Call it when the game is displayed.

        Do nothing in a live game, whose clocks the server runs.
        """
        if self.game.time_control and self.own_sides and not self.stored_game.is_live:
            self._stopwatch.start()
            self.user.latest_game = self

    def stop_clock(self) -> None:
        """Stop the local clocks, and save the remaining time. Call it when the game is no longer displayed."""
        with suppress(
            RevisionConflictError
        ):  # Another process has continued the game, and its clock times take precedence.
            if (
                self._stopwatch.is_running
                and self.game.running_clock_side is not None
                and not self.finish_game_on_timeout()
            ):
                self._commit_update(self.game, self.stored_game.draw_offer)
        self._stopwatch.stop()

    def finish_game_on_timeout(self) -> bool:
        """End a local game if the user's time has run out, and return whether this call ended the game.

        Call this method on each clock tick. It does nothing in a game between two users. The server ends those games,
        because only the server knows whether a move has been received but not yet processed.
        """
        if self.stored_game.is_live or not self._is_out_of_time:
            return False
        self.finish_game(Outcome(self.history.position.turn.opponent, Termination.TIME))
        return bool(self.game.outcome)

    @override
    def _commit_update(self, game: Game, draw_offer: Side | None = None) -> None:
        """Save `game` and `draw_offer`, and reset the stopwatch.

        In a local game, the elapsed thinking time is first deducted from the running clock.
        """
        if game.coached and not game.assisted and (has_user_progress(game) or not game.has_standard_start):
            game = replace(game, assisted=True)
        if (side := self.game.running_clock_side) is not None:
            game = add_clock_time(game, side, -self._compute_local_thinking_seconds())
        super()._commit_update(game, draw_offer)
        self._stopwatch.reset()

    @override
    def _apply_external_update(self, latest: StoredGame) -> None:
        super()._apply_external_update(latest)
        self._stopwatch.reset()
        self._redo_stack.clear()
