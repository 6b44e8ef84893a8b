"""Game screen for engine games, local two-player games, and live games as a player or spectator."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import override

from textual.content import Content
from textual.events import Paste

from loa_tui.game.permissions import GameAction, GameMode
from loa_tui.game.setup import GameSetup
from loa_tui.presenters import events, navigation
from loa_tui.presenters.game import CHAT_PRESETS, BackgroundTask, GameController
from loa_tui.presenters.game_view import GameView, ViewId
from loa_tui.rules import LoaError, MagicDiscType, Move
from loa_tui.rules.position import NO_SQUARE
from loa_tui.session.backend import ChangeNotification
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.board.animation import get_result_highlight, get_result_highlights_by_side
from loa_tui.tui.board.move_input import MoveInput
from loa_tui.tui.board.widget import Board
from loa_tui.tui.keys import Action, KeyBinding
from loa_tui.tui.screens import game_status
from loa_tui.tui.screens.game_status import ACTION_KEYS, ClockTicker
from loa_tui.tui.text import Label, style_text
from loa_tui.tui.widgets.body import BoardLayout
from loa_tui.tui.widgets.charts import ProgressChart
from loa_tui.tui.widgets.game_panel import DiscChooser, PlayerCards, ResultPanel
from loa_tui.tui.widgets.move_list import MoveList
lazy from loa_tui.tui.dialogs import ChoiceDialog, ConfirmDialog
lazy from loa_tui.tui.screens.collection import OpenRecordScreen
lazy from loa_tui.tui.screens.new_game import NewGameScreen
lazy from loa_tui.tui.screens.statistics import LeaderboardScreen, show_best_daily_win
lazy from loa_tui.tui.screens.tournament import TournamentScreen

# Minimum delay before the engine's reply, so that the user's move is visible first.
MIN_REPLY_SECONDS = 0.7
_COUNTDOWN_INTERVAL_SECONDS = 1
_POST_GAME_ACTIONS = (GameAction.NEXT, GameAction.REVIEW, GameAction.LEADERBOARD, GameAction.REMATCH)
_COACH_INTRODUCTION = "The coach will mark what is under attack, and ask before a blunder. Press z to dismiss it."


class GameScreen(BaseScreen):
    """Screen that renders a `GameView`. Every game state change goes through `_run_command_and_update_view`."""

    def __init__(self, controller: GameController) -> None:
        super().__init__()
        self.game_controller: GameController = controller
        self._view = controller.build_view()
        self.variant, position = self._view.game.variant, self._view.history.position
        self.board = Board(position, self.app_base.get_renderer(position))
        self._move_input = MoveInput(self.board, self)
        self._player_cards, self._result_panel = PlayerCards(self.board), ResultPanel()
        self._move_list = MoveList(partial(self._cancel_premove_and_seek_to_ply, controller.set_viewed_ply))
        self._progress, self._tip_label = ProgressChart(self.board), Label(id="tip")
        panel = (self._result_panel, self._progress, self._move_list, self._tip_label)
        self.body = BoardLayout(self._move_input, self._player_cards, DiscChooser(self._move_input), *panel)
        self._running_task: BackgroundTask | None = None
        self._refresh_timer: asyncio.TimerHandle | None = None
        self._clock_ticker = ClockTicker(controller, self._player_cards, self._refresh_game)
        self._feedback = Content()
        """The message caused by the user's last key press, such as an error. It is cleared when the game's status
        changes.
        """

    # Keys

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        view, controller, bind = self._view, self.game_controller, self._build_action_binding
        seek = partial(partial, self._cancel_premove_and_seek_to_ply, controller.step_viewed_ply)
        is_warned, is_live = view.coach_warning is not None, view.mode is GameMode.LIVE
        share_text = view.result and view.result.share_text
        confirm, cancel = (
            partial(self._run_command_and_update_view, command)
            for command in (controller.confirm_move, controller.cancel_move)
        )
        standings = bind(GameAction.LEADERBOARD, "the tournament's standings", self._open_tournament_standings)
        scores = bind(GameAction.LEADERBOARD, "leaderboard", self._open_leaderboard, bool(view.game.daily))
        return [
            KeyBinding(
                {"comma": seek(-1), "full_stop": seek(1)},
                "look" if view.is_viewing_history else "",
                "look back, and forward",
                name=", .",
            ),
            _build_conditional_key_binding(
                ("escape", "enter", "space"), self._show_latest_position, "", view.is_viewing_history
            ),
            _build_conditional_key_binding(("y", "Y"), confirm, "play it", is_warned),
            _build_conditional_key_binding(("n", "N", "u", "escape"), cancel, "take it back", is_warned),
            standings if view.tournament_id else self._build_next_action_binding(),
            bind(GameAction.CLAIM, "claim a game that was left, or stalled"),
            bind(GameAction.DRAW, "offer or accept a draw", is_labelled=is_live),
            bind(GameAction.TAKEBACK, "ask or agree to take back")._replace(run_when_disabled=is_live),
            bind(GameAction.CANCEL_OFFER, "withdraw or decline an offer")._replace(run_when_disabled=is_live),
            _build_conditional_key_binding(("t",), self._open_chat_dialog, "say", view.can_chat)._replace(
                help="say a set phrase", show_in_help=view.can_chat
            ),
            bind(GameAction.UNDO, "undo", is_labelled=not view.is_over),
            bind(GameAction.REDO, "redo", is_labelled=False),
            bind(GameAction.HINT, "hint"),
            bind(
                GameAction.COACH,
                "call or dismiss the coach",
                is_labelled=any(message.action is GameAction.COACH for message in view.messages),
            ),
            bind(GameAction.GROUPS, "show the groups", self._toggle_connected_group_overlay, not view.is_over),
            # During a Lines of Action game, the board binds `w`.
            bind(GameAction.REVIEW, "review", lambda: self.app_base.open_review(view.game))._replace(
                run_when_disabled=not view.history.start.HAS_MOVING_PIECES
            ),
            KeyBinding({"y": partial(self.copy_text, share_text, "result")}, "share", "copy the result")
            if share_text
            else KeyBinding({"y": partial(self._copy_game_record, 0)}, help="copy the game"),
            KeyBinding({"Y": partial(self._copy_game_record, -1)}, help="copy it as PGN"),
            *([] if view.tournament_id else [scores]),
            bind(GameAction.REMATCH, "play again"),
            KeyBinding({"n": self._open_new_game_form}, "new" if view.own_sides else "", "new game"),
            bind(GameAction.ABORT, "abort, until each side has moved")._replace(run_when_disabled=False),
            bind(GameAction.RESIGN, "resign")._replace(
                enabled=view.is_available(GameAction.RESIGN) and not view.is_available(GameAction.ABORT)
            ),
        ]

    def _build_next_action_binding(self) -> KeyBinding:
        if day := self._view.game.daily:
            binding = self._build_action_binding(
                GameAction.NEXT, "the best known win", partial(show_best_daily_win, self, day)
            )
            return binding._replace(label="best win")
        binding = self._build_action_binding(GameAction.NEXT, "the next level")
        return binding._replace(label=binding.label.removeprefix("play ").removesuffix(" again"))

    def _build_action_binding(
        self, action: GameAction, help: str, callback: Action | None = None, is_labelled: bool = True
    ) -> KeyBinding:
        """Return the key binding for the game action `action`, with the help screen text `help`.

        The key calls `callback` if given, and otherwise passes `action` to the game controller. If `is_labelled` is
        false, the binding is omitted from the key bar.
        """
        action_view = self._view.actions.get(action)
        return KeyBinding(
            {ACTION_KEYS[action]: partial(self._confirm_and_perform_action, action, callback)},
            action_view.label[0].lower() + action_view.label[1:] if action_view and is_labelled else "",
            help,
            enabled=self._view.is_available(action),
            show_in_help=action_view is not None,
            is_post_game=action in _POST_GAME_ACTIONS,
        )

    # Commands

    def _run_command_and_update_view(self, command: Action, keeps_feedback: bool = False) -> None:
        """Call `command`, a game controller operation, then handle the controller's new events and redraw the screen.

        The screen is redrawn even if `command` raises, because another process may have changed the game. If
        `keeps_feedback` is true, the message caused by the user's last key press stays displayed unless the game's
        status has changed.
        """
        controller, board, previous_view = self.game_controller, self.board, self._view
        try:
            command()
        finally:
            game_events = controller.poll_events()
            self._view = controller.build_view()
            if not (keeps_feedback and self._view.has_same_status(previous_view)):
                self._feedback = Content()
            if any(isinstance(event, events.MovesTakenBack | events.GameEnded) for event in game_events):
                board.premove = None
            if previous_view.pending_move:
                board.annotated_moves = ()
            self._set_background_task(controller.task)
            self._schedule_game_refresh()
            self._render_view(self._view)
        for event in game_events:
            if isinstance(event, events.HintReady):
                board.magic = event.move.magic
            elif isinstance(event, events.RematchStarted) and self.is_active:
                self.app_base.open_game(navigation.open_game(self.user, event.game_id))
        # The premove waits until this screen is active, so that an error is visible.
        if self._view.is_own_turn and (premove := board.premove) and self.is_active:
            self._move_input.handle_turn_start()
            if premove.to_square != NO_SQUARE:
                self._run_command_and_update_view(partial(controller.submit_premove, premove))

    def _set_background_task(self, task: BackgroundTask | None) -> None:
        if not task:
            self.background_worker.cancel_task()
        elif task is not self._running_task or not self.background_worker.is_busy:
            self.background_worker.run_task(
                task.run,
                lambda result: self._run_command_and_update_view(
                    partial(self.game_controller.complete_task, task, result)
                ),
                MIN_REPLY_SECONDS if task.is_engine_move else 0,
            )
        self._running_task = task

    def _schedule_game_refresh(self) -> None:
        if self._refresh_timer:
            self._refresh_timer.cancel()
        view = self._view
        has_countdown = any(message.countdown_seconds for message in view.messages)
        if delay := _COUNTDOWN_INTERVAL_SECONDS if has_countdown else view.refresh_seconds:
            loop = asyncio.get_running_loop()
            self._refresh_timer = loop.call_later(delay, self.call_later, self._on_refresh_timer, view, loop.time())

    def _on_refresh_timer(self, view: GameView, scheduled_at: float) -> None:
        """Advance the countdowns of `view`, which was displayed at the event loop time `scheduled_at`.

        The game is reloaded only once a timeout has expired, since a reload each second would overload a server.
        """
        if view is not self._view or not self.is_current:  # `handle_screen_resume` refreshes a hidden screen.
            return
        if advanced_view := view.advance_time(asyncio.get_running_loop().time() - scheduled_at):
            self._view = advanced_view
            self._render_status_message(advanced_view)
            self._schedule_game_refresh()
        else:
            self._refresh_game()

    def _refresh_game(self) -> None:
        self.perform_action(
            partial(self._run_command_and_update_view, self.game_controller.refresh_game, keeps_feedback=True)
        )

    @override
    def handle_screen_mount(self) -> None:
        self.game_controller.enter_game()
        self.watch(self.board, "is_counting_discs", lambda: self._render_view(self._view), init=False)
        self._refresh_game()  # The other player may have moved while this screen was being built.

    def on_screen_suspend(self) -> None:
        # The board stays visible under a dialog, so the clock keeps running.
        if not (isinstance(self.app.screen, BaseScreen) and self.app.screen.IS_TRANSPARENT):
            self.perform_action(self.game_controller.suspend_game)

    @override
    def handle_screen_resume(self) -> None:
        self._run_command_and_update_view(self.game_controller.resume_game, keeps_feedback=True)

    @override
    def handle_notification(self, notification: ChangeNotification) -> None:
        if self.game_controller.is_affected_by(notification):
            self._refresh_game()

    @override
    def handle_save_status_changed(self) -> None:
        self._refresh_game()  # The opponent may have moved while the database was unreadable.

    @override
    def handle_screen_close(self) -> None:
        self.game_controller.leave_game()

    @override
    def get_displayed_tournament_id(self) -> int | None:
        return self.game_controller.finished_tournament_id

    def check_move_allowed(self) -> None:
        self.game_controller.check_allowed(GameAction.MOVE)
        if self._view.pending_move:
            raise LoaError(
                "press y to play that move, or n to take it back" if self._view.coach_warning else "one moment"
            )

    def play_move(self, move: Move) -> None:
        self._run_command_and_update_view(partial(self.game_controller.submit_move, move))

    def _confirm_and_perform_action(self, action: GameAction, callback: Action | None) -> None:
        self.game_controller.check_allowed(action)
        if action is not GameAction.GROUPS and (self._view.pending_move or self._view.is_viewing_history):
            self._show_latest_position()  # The connected-group overlay may help to assess the coach's warning.
        callback = callback or partial(self._perform_game_action, action, self._view.view_id)
        if (action_view := self._view.actions.get(action)) and action_view.confirmation:
            self.app.push_screen(ConfirmDialog(self, action_view.confirmation, callback))
        else:
            callback()

    def _perform_game_action(self, action: GameAction, view_id: ViewId) -> None:
        def perform_controller_action() -> None:
            if next_controller := self.game_controller.perform_action(action, view_id):
                self.app_base.open_game(next_controller)

        self._run_command_and_update_view(perform_controller_action)
        if action is GameAction.ABORT:
            self.go_back()
        elif action is GameAction.HINT:
            self.board.premove = None
            self.show_message("Looking for a good move…")
        elif action is GameAction.COACH and self._view.game.coached:
            self.show_message(_COACH_INTRODUCTION)

    def _cancel_premove_and_seek_to_ply(self, seek: Callable[[int], object], ply: int) -> None:
        self.board.premove = None
        self._run_command_and_update_view(partial(seek, ply))

    def _show_latest_position(self) -> None:
        self._run_command_and_update_view(partial(self.game_controller.set_viewed_ply, None))

    def _toggle_connected_group_overlay(self) -> None:
        self.board.show_groups = not self.board.show_groups
        self.show_message("Each piece shows the number of its group." if self.board.show_groups else "")

    def _open_chat_dialog(self) -> None:
        shows_phrases = self.user.settings.phrases
        mute_binding = KeyBinding(
            {"m": partial(self.user.update_settings, phrases=not shows_phrases)}, "mute" if shows_phrases else "unmute"
        )
        self.app.push_screen(
            ChoiceDialog(self, "Say", CHAT_PRESETS, self.game_controller.send_chat_preset, mute_binding)
        )

    def _copy_game_record(self, export_index: int) -> None:
        label, record = list(self.game_controller.format_export_records().items())[export_index]
        self.copy_text(record, label)

    def on_paste(self, event: Paste) -> None:
        if event.text.strip():
            clock_note = "The clocks go on." if self._view.game.deadline else "This game stays as it is."
            question = f"Open what you pasted as a record? {clock_note}"
            self.app.push_screen(
                ConfirmDialog(self, question, lambda: self.app.push_screen(OpenRecordScreen(event.text)))
            )

    def _open_new_game_form(self) -> None:
        self.app.push_screen(NewGameScreen(GameSetup.from_game(self._view.game)))

    def _open_tournament_standings(self) -> None:
        previous_screen, tournament_id = self.app.screen_stack[-2], self._view.tournament_id
        if isinstance(previous_screen, TournamentScreen) and previous_screen.tournament_id == tournament_id:
            self.go_back()
        elif tournament_id:
            self.handle_screen_close()
            self.app.switch_screen(TournamentScreen(tournament_id))

    def _open_leaderboard(self) -> None:
        self.app.push_screen(LeaderboardScreen(self._view.game.daily))

    # Rendering

    @override
    def update_view(self) -> None:
        self._feedback = Content()
        self._render_view(self._view)

    @override
    def show_message(self, text: str, style: str = "") -> None:
        self._feedback = style_text(text, style)
        self._render_status_message(self._view)

    def _render_view(self, view: GameView) -> None:
        self._render_board(view)
        self._render_status_message(view)
        if view.pending_move:
            return
        result, is_counting = view.result, self.board.is_counting_discs
        self.show_title(" · ".join(view.title_parts), view.title_note or view.spectator_text or "")
        self._player_cards.set_players(view.game.names, {} if is_counting else view.player_statuses)
        self._clock_ticker.update_clocks()
        self._result_panel.set_result(
            get_result_highlight(view.game.outcome.winner if view.game.outcome else None, view.own_sides),
            None if is_counting else result,
            game_status.format_post_game_key_hint(view),
        )
        self._progress.set_history(view.game.history)
        self._move_list.set_history(view.game.history, len(view.history.moves))
        self._tip_label.set_content(game_status.format_variant_tips(view.game))

    def _render_board(self, view: GameView) -> None:
        board = self.board
        # A magic disc selected during the opponent's turn stays selected.
        preselected_magic = board.magic if self._move_input.is_opponent_turn else MagicDiscType.NONE
        self._move_input.is_opponent_turn = view.can_premove
        self._move_input.return_to_game = self._show_latest_position if view.is_viewing_history else None
        board.set_history(view.history, view.can_move, get_result_highlights_by_side(view.history, view.own_sides))
        if preselected_magic and not (board.premove or view.is_viewing_history or view.is_over):
            board.magic = preselected_magic
        board.show_cursor = not (view.is_over or view.is_viewing_history)
        board.threatened_squares, board.hint = view.threatened_squares, view.hint
        board.show_groups = board.show_groups and view.is_available(GameAction.GROUPS)
        if warning := view.coach_warning:
            board.annotated_moves = warning.arrows

    def _render_status_message(self, view: GameView) -> None:
        if self.board.is_counting_discs and not self._feedback:
            self.message.set_content(game_status.COUNTING_MESSAGE)
        else:
            self.message.set_content(*game_status.format_status_message(view, self._feedback, self.board.premove))


def _build_conditional_key_binding(keys: tuple[str, ...], callback: Action, label: str, is_active: bool) -> KeyBinding:
    """Return a binding of `keys` to `callback`, with the key bar text `label`.

    If `is_active` is false, the binding is ignored, so other bindings of the same keys apply.
    """
    return KeyBinding(dict.fromkeys(keys, callback), label, enabled=is_active, run_when_disabled=False)
