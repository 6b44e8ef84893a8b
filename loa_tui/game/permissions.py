"""Permission checks for game actions. `GameSession` enforces them, and front ends use them to enable controls."""

from collections.abc import Callable
from enum import Enum, auto
from functools import cached_property

from loa_tui.game.persistence import PersistentGame
from loa_tui.rules import IllegalMove, LoaError, Side
from loa_tui.rules.tournament import MIN_DRAW_OFFER_MOVE_NUMBER
from loa_tui.storage import StoreError
from loa_tui.storage.club_models import TurnTiming


class GameAction(Enum):
    """An action that a user can request in a game. Each value is the action's name in error messages."""

    MOVE = "move"
    UNDO = "undo"
    REDO = "redo"
    TAKEBACK = "takeback"
    HINT = "hint"
    GROUPS = "view of groups"
    WARNING = "warning"
    COACH = "coach"
    RESIGN = "resigning"
    ABORT = "aborting"
    DRAW = "draw"
    CANCEL_OFFER = "offer to withdraw or decline"
    CLAIM = "claim"
    REVIEW = "review"
    REMATCH = "rematch"
    NEXT = "next level"
    LEADERBOARD = "leaderboard"


class GameMode(Enum):
    """The type of opponent in a game."""

    COMPUTER = auto()
    """A human against an engine level, including the daily challenge."""
    HOTSEAT = auto()
    """Two humans sharing one keyboard."""
    LIVE = auto()
    """Two humans on a server, each with a separate connection."""


_ASSISTANCE_ACTIONS = (GameAction.HINT, GameAction.GROUPS, GameAction.WARNING, GameAction.COACH)
_PLAYER_ONLY_ACTIONS = (
    GameAction.MOVE,
    GameAction.TAKEBACK,
    GameAction.HINT,
    GameAction.COACH,
    GameAction.RESIGN,
    GameAction.ABORT,
    GameAction.DRAW,
    GameAction.CANCEL_OFFER,
    GameAction.CLAIM,
    GameAction.REMATCH,
)
_IN_GAME_ACTIONS = (
    GameAction.MOVE,
    GameAction.TAKEBACK,
    GameAction.HINT,
    GameAction.COACH,
    GameAction.RESIGN,
    GameAction.ABORT,
    GameAction.DRAW,
)
_NON_TOURNAMENT_ACTIONS = (GameAction.ABORT, GameAction.TAKEBACK, GameAction.REMATCH)
_POST_GAME_MESSAGES = {
    GameAction.REVIEW: "the review opens",
    GameAction.REMATCH: "you can play again",
    GameAction.NEXT: "the next step is offered",
    GameAction.LEADERBOARD: "the leaderboard opens",
}
_BLOCKED_POSITION_LABEL = "a position from an open rated game"
_UNCLAIMABLE_MESSAGE = "only a live game whose other player is to move, and has gone or is stalling, can be claimed"


class Permissions:
    """Snapshot of one user's permissions in one game. Read `GameSession.permissions` again after any change.

    An action passes three checks: the game supports it (`is_supported`), it belongs to the current phase
    (`is_available`), and no temporary condition such as the opponent's turn blocks it (`is_allowed`).
    """

    def __init__(
        self,
        persistent_game: PersistentGame,
        own_sides: list[Side],
        get_turn_timing: Callable[[], TurnTiming] = TurnTiming,
    ) -> None:
        self._user, self._stored_game, self._game, self._has_pending_write = (
            persistent_game.user,
            persistent_game.committed_game,
            persistent_game.game,
            persistent_game.has_pending_write,
        )
        self._own_sides, self._is_aborted = own_sides, persistent_game.is_aborted
        self._turn, self._is_over, self._get_turn_timing = (
            persistent_game.game.history.position.turn,
            persistent_game.is_over,
            get_turn_timing,
        )

    def is_supported(self, action: GameAction) -> bool:
        """Return whether this game supports `action`, either while it is being played or after it has ended."""
        return not self._find_unsupported_action_error(action)

    def is_available(self, action: GameAction) -> bool:
        """Return whether `action` is supported in the game's current phase (in progress or finished).

        Temporary conditions, such as whose turn it is, are ignored.
        """
        return not (self._find_unsupported_action_error(action) or self._find_game_phase_error(action))

    def is_allowed(self, action: GameAction) -> bool:
        """Return whether the user may perform `action` now."""
        return not self._find_permission_error(action)

    def check_allowed(self, action: GameAction) -> None:
        """Raise `LoaError` with the reason unless the user may perform `action` now."""
        if error := self._find_permission_error(action):
            raise error

    @property
    def game_mode(self) -> GameMode:
        if self._stored_game.is_live:
            return GameMode.LIVE
        return GameMode.COMPUTER if self._game.level else GameMode.HOTSEAT

    @property
    def competitive_game_label(self) -> str | None:
        """A description of this game for error messages, if its type forbids engine assistance, and otherwise None.

        The description is "the ranked Daily" for a daily challenge attempt that counts for the leaderboard, or "a live
        game" for a game between two users. Assistance stays forbidden until the game's result has been saved.
        """
        if self._stored_game.is_open_ranked_attempt:
            return "the ranked Daily"
        return "a live game" if self.game_mode is GameMode.LIVE and not self._stored_game.is_over else None

    @cached_property
    def assistance_denial_reason(self) -> str | None:
        """Why hints and other assistance are forbidden, as a noun phrase such as "a live game", or None if they are
        allowed.
        """
        if self.competitive_game_label or self._game.outcome:
            return self.competitive_game_label
        return self._cheating_risk_description or (
            _BLOCKED_POSITION_LABEL if self._is_position_blocked_from_analysis else None
        )

    @cached_property
    def _is_position_blocked_from_analysis(self) -> bool:
        return self._user.fair_play.is_any_position_blocked_from_analysis(self._game.history.position)

    @cached_property
    def _cheating_risk_description(self) -> str | None:
        """An error message fragment if engine assistance here could help the user cheat in another game, and otherwise
        None.
        """
        if self._user.fair_play.is_daily_date_restricted(self._game.daily):
            return "practice at a Daily before your ranked attempt is over"
        competitive_game_label = self._user.fair_play.describe_game_that_blocks_analysis(self._game.history)
        return f"a position from {competitive_game_label}" if competitive_game_label else None

    @property
    def engine_move_denial_reason(self) -> str | None:
        """The error message if it is the engine's turn but an anti-cheating rule forbids its move, and otherwise None.

        The engine may not move if a player could copy that move into an unfinished game between two users, or into a
        daily challenge attempt that counts for the leaderboard.
        """
        if not self._game.players[self._turn].level or self.competitive_game_label or self._game.outcome:
            return None
        if self._cheating_risk_description:
            return f"the computer makes no move in {self._cheating_risk_description}; finish that game first"
        # A Daily's replies are fixed by its date, and another user's game must not be able to block an attempt.
        if not self._game.daily and self._is_position_blocked_from_analysis:
            return f"the computer makes no move in {_BLOCKED_POSITION_LABEL}; it will once that game has moved on"
        return None

    @cached_property
    def seconds_until_win_claimable(self) -> float | None:
        """Seconds until the user can claim victory in an untimed live game, or None if no countdown is running.

        The countdown runs during the opponent's turn, if the opponent is disconnected or has taken too long to move.
        """
        opponent_id = self._game.players[self._turn].player
        if (
            self.game_mode is not GameMode.LIVE
            or self._is_over
            or self._own_sides != [self._turn.opponent]
            or not opponent_id
        ):
            return None
        if self._game.time_control or not self._game.both_players_have_moved:
            return None
        try:
            offline_seconds = self._user.store.lobby.get_offline_seconds(opponent_id)
        except StoreError:
            return None  # Presence is unknown, so assume that the opponent is online.
        disconnect_countdown = (
            None if offline_seconds is None else max(self._user.backend.claim_seconds - offline_seconds, 0)
        )
        return min(
            (
                seconds
                for seconds in (disconnect_countdown, self._get_turn_timing().seconds_until_win_claimable)
                if seconds is not None
            ),
            default=None,
        )

    @cached_property
    def first_move_remaining_seconds(self) -> float | None:
        """Seconds until the server aborts this game because a first move has not been played.

        None unless this is a timed live game that is waiting for a first move.
        """
        time_control = self._game.time_control
        if (
            self.game_mode is not GameMode.LIVE
            or self._is_over
            or self._game.both_players_have_moved
            or not time_control
        ):
            return None
        timeout_seconds = time_control.seconds if time_control.days else self._user.backend.first_move_seconds
        return max(timeout_seconds - self._get_turn_timing().used_seconds, 0)

    @cached_property
    def _is_server_daily_open_for_ranking(self) -> bool:
        """Whether this game is a daily challenge on a server, and that challenge is still open for ranked attempts."""
        day = self._game.daily
        return day is not None and self._user.backend.is_remote and self._user.fair_play.is_daily_open_for_ranking(day)

    def _find_permission_error(self, action: GameAction) -> LoaError | None:
        return (
            self._find_unsupported_action_error(action)
            or self._find_game_phase_error(action)
            or self._find_temporary_block_error(action)
        )

    def _find_unsupported_action_error(self, action: GameAction) -> LoaError | None:
        game = self._game
        if self._is_aborted:
            return IllegalMove("this game was aborted")
        if self._stored_game.void and action in (*_IN_GAME_ACTIONS, GameAction.CLAIM):
            return IllegalMove(
                "this game is void" if self._stored_game.tournament_ref else "the host has voided this game"
            )
        if action is GameAction.GROUPS and not game.history.start.HAS_MOVING_PIECES:
            return LoaError(f"groups don't count in {game.variant.title}")
        if action in _ASSISTANCE_ACTIONS and self.assistance_denial_reason:
            return LoaError(f"there is no {action.value} in {self.assistance_denial_reason}")
        if action in (GameAction.HINT, GameAction.COACH) and self._is_server_daily_open_for_ranking:
            return LoaError(f"there is no {action.value} in the Daily for {game.daily} while others can rank in it")
        if action in (GameAction.UNDO, GameAction.REDO) and (
            self.competitive_game_label or self.game_mode is GameMode.LIVE
        ):
            return LoaError(f"there is no {action.value} in {self.competitive_game_label or 'a live game'}")
        if action in _NON_TOURNAMENT_ACTIONS and self._stored_game.tournament_ref:
            return LoaError(f"there is no {action.value} in a tournament")
        if action is GameAction.CANCEL_OFFER and self.game_mode is not GameMode.LIVE:
            return LoaError(f"there is no {action.value}")
        if action is GameAction.CLAIM and self.game_mode is not GameMode.LIVE:
            return LoaError(_UNCLAIMABLE_MESSAGE)
        if action is GameAction.CLAIM and game.time_control:
            return LoaError("a game with a clock can't be claimed: the clock decides it")
        if action is GameAction.TAKEBACK and not (self.game_mode is GameMode.LIVE and game.casual):
            return LoaError("only a casual game between people has takebacks")
        if action in _IN_GAME_ACTIONS and game.outcome:
            return IllegalMove("the game is over")
        if action in _PLAYER_ONLY_ACTIONS and not self._own_sides:
            return IllegalMove("you are watching this game")
        if action is GameAction.NEXT and self.game_mode is not GameMode.COMPUTER:
            return LoaError("only a game against the computer has a next level")
        if action is GameAction.ABORT and (
            game.both_players_have_moved or not (game.time_control or self.game_mode is GameMode.LIVE)
        ):
            return LoaError(
                "only a game with a clock or on a server can be aborted, and only until each side has moved"
            )
        if action is GameAction.DRAW and self.game_mode is GameMode.COMPUTER:
            return LoaError("the computer plays every game out, and takes no draws")
        return LoaError(_UNCLAIMABLE_MESSAGE) if action is GameAction.CLAIM and game.outcome else None

    def _find_game_phase_error(self, action: GameAction) -> LoaError | None:
        if action in _POST_GAME_MESSAGES and not self._is_over:
            return LoaError(f"{_POST_GAME_MESSAGES[action]} once this game is over")
        if self._stored_game.tournament_ref and (error := self._find_early_tournament_finish_error(action)):
            return error
        if action is GameAction.DRAW and not self._game.both_players_have_moved:
            return LoaError("no draw is offered or agreed until each side has moved")
        if (
            action in (GameAction.RESIGN, GameAction.CLAIM)
            and self.game_mode is GameMode.LIVE
            and not self._game.both_players_have_moved
        ):
            return LoaError("until each side has moved, type abort to leave the game with nothing recorded")
        return (
            LoaError(_UNCLAIMABLE_MESSAGE)
            if action is GameAction.CLAIM and self.seconds_until_win_claimable is None
            else None
        )

    def _find_early_tournament_finish_error(self, action: GameAction) -> LoaError | None:
        history = self._game.history
        if action is GameAction.DRAW and history.get_move_number(len(history.moves)) < MIN_DRAW_OFFER_MOVE_NUMBER:
            return LoaError("in a tournament, no draw is agreed until each side has made nine moves")
        if action is GameAction.RESIGN and not self._game.both_players_have_moved:
            return LoaError("until each side has moved, the way out of this game is to leave the tournament")
        return None

    def _find_temporary_block_error(self, action: GameAction) -> LoaError | None:
        if action in (GameAction.MOVE, GameAction.HINT) and self._turn not in self._own_sides:
            return IllegalMove(f"it is {self._game.get_player_name(self._turn)}'s turn")
        if action is not GameAction.CLAIM:
            return None
        if self.seconds_until_win_claimable:
            return LoaError(f"your opponent has {self.seconds_until_win_claimable + 0.5:.0f} more seconds")
        if self._get_turn_timing().pause_reason:
            return LoaError("no game can be claimed while the club's clocks are stopped")
        if self._has_pending_write or not self._user.backend.is_connection_state_stored():
            return LoaError("no game can be claimed while the server is behind with its saving; try again in a moment")
        return None
