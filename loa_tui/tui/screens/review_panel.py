"""Review components for the TUI: the background worker, move highlighting, and the analysis board's review panel."""

import re
import time
from functools import partial

from textual.content import Content

from loa_tui.analysis.move_roles import MoveRole
from loa_tui.presenters.game import BackgroundTask
from loa_tui.presenters.review import MoveView, ReviewController, StudyReview
from loa_tui.tui.base_screen import BackgroundWorker, BaseScreen
from loa_tui.tui.board.widget import Board
from loa_tui.tui.keys import Action, KeyBinding
from loa_tui.tui.palette import INK, Palette
from loa_tui.tui.text import format_muted_text, style_text
from loa_tui.tui.widgets.body import ActionRequested

# Repaints block key handling, so they are throttled.
_REPAINT_SECONDS = 0.5
_ROLE_LABELS = {MoveRole.PLAYED: "played", MoveRole.BETTER: "best", MoveRole.PUNISHING: "reply"}


class ReviewWorker:
    """Runs the tasks of `controller` in a background thread, on behalf of the screen `owner`."""

    def __init__(self, owner: BaseScreen, controller: ReviewController) -> None:
        self.controller = controller
        self.listeners: list[Action] = []
        """Callbacks run periodically during a task, and when it ends."""
        self._worker = BackgroundWorker(owner)
        self._task: BackgroundTask | None = None
        self._last_notified_time = 0.0
        controller.progress_callback = lambda: owner.post_message(ActionRequested(self._on_progress))

    def restart_background_task_if_changed(self) -> None:
        """Start `controller.task` in the worker thread if that task has changed, cancelling the previously started
        task.
        """
        if (task := self.controller.task) is not self._task:
            self._task = task
            self._worker.cancel_task()
            if task:
                self._worker.run_task(task.run, partial(self._on_task_done, task))

    def stop(self) -> None:
        self.controller.stop_analysis()
        self.restart_background_task_if_changed()

    def get_bindings(self, redraw: Action) -> list[KeyBinding]:
        """Return two key bindings: pause or resume the analysis, and repeat the analysis with a longer search time.

        Both bindings call `redraw` after their action.
        """

        def run_command_and_redraw(command: Action) -> None:
            command()
            self.restart_background_task_if_changed()
            redraw()

        progress = self.controller.build_progress_view()
        toggle_keys = {"s": partial(run_command_and_redraw, self.controller.toggle_analysis)}
        deepen_keys = {"plus": partial(run_command_and_redraw, self.controller.deepen_analysis)}
        toggle_label = "stop" if progress.is_running else "analyse"
        return [
            KeyBinding(toggle_keys, toggle_label, "stop or go on analysing", enabled=progress.has_pending_work),
            KeyBinding(deepen_keys, "deeper", "think longer on every move", enabled=progress.can_deepen, name="+"),
        ]

    def _on_progress(self) -> None:
        self.controller.apply_queued_analyses()
        if time.monotonic() - self._last_notified_time >= _REPAINT_SECONDS:
            self._notify_listeners()

    def _on_task_done(self, task: BackgroundTask, result: object) -> None:
        self.controller.complete_task(task, result)
        self.restart_background_task_if_changed()
        self._notify_listeners()

    def _notify_listeners(self) -> None:
        self._last_notified_time = time.monotonic()
        for listener in self.listeners:
            listener()


def _get_move_role_style(role: MoveRole, palette: Palette) -> str:
    return f"{INK} on {palette.get_move_role_colour(role)}"


def highlight_move_notations(text: str, move: MoveView, palette: Palette) -> Content:
    """Return `text` with the moves listed in `move.notations` highlighted.

    Each move has the same colour from `palette` as its arrow on the board.
    """
    content = Content(text)
    for role, notation in move.notations:
        # In Reversi the best move and the reply may be the same square. The reply comes first in the text.
        matches = list(re.finditer(rf"(?<![\w-]){re.escape(notation)}(?![\w=-])", text))
        for match in matches[:1] if role is MoveRole.PUNISHING else matches:
            content = content.stylize(_get_move_role_style(role, palette), *match.span())
    return content


def format_arrow_legend(move: MoveView, palette: Palette) -> Content:
    """Return a one-line legend for the arrows in `move.arrows`, which are drawn on the board.

    Each entry has the arrow's symbol, styled with its colour from `palette`, and a label.
    """
    entries = (
        style_text(f" {role.symbol} ", _get_move_role_style(role, palette))
        + format_muted_text(f" {_ROLE_LABELS[role]}")
        for role, _ in move.arrows
    )
    return Content("  ").join(entries)


class ReviewPanel:
    """The game review features of the analysis screen: the review key bindings, and the comment on the current move."""

    def __init__(self, review: StudyReview, worker: ReviewWorker, board: Board) -> None:
        self.review, self.worker, self._board = review, worker, board
        self._expanded_move: MoveView | None = None

    def get_bindings(self, redraw: Action) -> list[KeyBinding]:
        def bind(key: str, command: Action, label: str, help_text: str, is_enabled: bool) -> KeyBinding:
            def run_command_and_redraw() -> None:
                command()
                redraw()

            return KeyBinding({key: run_command_and_redraw}, label, help_text, is_enabled, run_when_disabled=False)

        review, history, move = self.review, self.review.study.history, self.review.build_move_view()
        is_in_game = review.ply is not None
        has_details = bool(move and move.detailed_comment) and self._board.selected_square is None
        toggle_binding, deepen_binding = self.worker.get_bindings(redraw)
        return [
            bind("i", review.add_and_open_best_variation, "better", "the better move", is_in_game),
            bind(
                "r", review.add_and_open_refutation, "reply", "play the best reply", is_in_game and not history.outcome
            ),
            bind("w", self._toggle_comment_details, "why", "the count behind a reason", has_details)._replace(
                show_in_help=history.start.HAS_MOVING_PIECES
            ),
            toggle_binding._replace(run_when_disabled=False, help=""),
            deepen_binding._replace(label=""),
        ]

    def format_comment(self) -> Content:
        if not (move := self.review.build_move_view()):
            return Content("The start." if self.review.ply == 0 else "")
        text = move.detailed_comment if move == self._expanded_move else None
        return highlight_move_notations(text or move.board_comment, move, self._board.renderer.palette)

    def _toggle_comment_details(self) -> None:
        move = self.review.build_move_view()
        self._expanded_move = None if move == self._expanded_move else move
