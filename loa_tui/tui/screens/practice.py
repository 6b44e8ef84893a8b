"""The board screen for lessons, puzzles, drills and past mistakes."""

from collections.abc import Callable
from functools import partial
from typing import override

from textual.content import Content

from loa_tui.learning.puzzles import Exercise
from loa_tui.lessons.course import FrontEnd
from loa_tui.presenters import navigation, practice
from loa_tui.presenters.game import BackgroundTask
from loa_tui.presenters.practice import PracticeController, PracticeStatus, PracticeView
from loa_tui.rules import Move
from loa_tui.session.user_session import UserSession
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.board.animation import get_result_highlights_by_side
from loa_tui.tui.board.move_input import MoveInput
from loa_tui.tui.board.widget import Board
from loa_tui.tui.dialogs import NoticeDialog
from loa_tui.tui.keys import KeyBinding
from loa_tui.tui.layout import NARROW
from loa_tui.tui.text import Label, format_heading, format_muted_text, join_paragraphs, style_text
from loa_tui.tui.widgets.body import BoardLayout
from loa_tui.tui.widgets.game_panel import DiscChooser, PlayerCards
from loa_tui.tui.widgets.move_list import MoveList
lazy from loa_tui.tui.screens.study import build_study_screen

# Minimum delay before the reply, so that the user's move is visible first.
MIN_REPLY_SECONDS = 0.6
_MESSAGE_STYLES = {
    PracticeStatus.WRONG: "$warning",
    PracticeStatus.REFUTED: "$warning",
    PracticeStatus.SOLVED: "$success",
}


class PracticeScreen(BaseScreen):
    """Board for the exercises of `controller`. A refutation stays displayed until the user retries."""

    def __init__(self, controller: PracticeController) -> None:
        super().__init__()
        self.controller = controller
        self.view = view = controller.build_view()
        self.variant = view.variant
        self.board = Board(view.history.position, self.app_base.get_renderer(view.history.position))
        self.board.show_groups = view.shows_groups
        self._move_input = move_input = MoveInput(self.board, self, for_learner=view.step is not None)
        self._player_cards, self._text_label = PlayerCards(self.board), Label(classes="words")
        self._move_list = MoveList()
        panels = (self._text_label, DiscChooser(move_input), *(() if view.step else (self._move_list,)))
        self.body = BoardLayout(move_input, self._player_cards, *panels)

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        view, controller = self.view, self.controller
        is_solved, has_groups = view.status is PracticeStatus.SOLVED, view.history.position.HAS_MOVING_PIECES
        # A lesson's key bar lists the keys that move, and has no room for rare ones.
        shows_all_keys = view.step is None
        return [
            KeyBinding(
                dict.fromkeys(("enter", "space", "escape"), partial(self._run_command, controller.retry_exercise)),
                "try again",
                enabled=view.status is PracticeStatus.REFUTED,
                run_when_disabled=False,
            ),
            KeyBinding(
                dict.fromkeys(("enter", "space"), self._advance_exercise),
                view.continue_label,
                enabled=is_solved,
                run_when_disabled=False,
            ),
            KeyBinding(
                {"s": self._open_study},
                "study" if shows_all_keys else "",
                "once solved, study it",
                enabled=is_solved,
                run_when_disabled=False,
            ),
            KeyBinding(
                {"i": partial(self._run_command, controller.request_hint)},
                "hint",
                "a nudge, and then the move",
                enabled=not is_solved,
            ),
            KeyBinding(
                {"s": self._toggle_group_labels},
                "groups" if shows_all_keys else "",
                "show the groups",
                enabled=has_groups and not is_solved,
                show_in_help=has_groups,
                run_when_disabled=False,
            ),
            KeyBinding(
                {"u": partial(self._change_exercise, controller.restart_exercise)},
                "restart" if shows_all_keys or view.can_skip else "",
                "start again",
            ),
            KeyBinding(
                {"n": self._advance_exercise}, "skip", "the next one", enabled=view.can_skip, run_when_disabled=False
            ),
        ]

    @override
    def get_bindings(self) -> list[KeyBinding]:
        """Return the screen's key bindings before the board's, so that a truncated key bar still shows the hint key."""
        return [*self.get_screen_bindings(), *self.body.get_bindings(), *self.get_exit_bindings()]

    @override
    def handle_screen_mount(self) -> None:
        """Show a step's text in a dialog if the layout is too narrow to show it beside the board."""
        if (step := self.view.step) and self.has_class(NARROW):
            self.app.push_screen(NoticeDialog(f"{step.number}. {step.title}", step.text))

    @override
    def update_view(self) -> None:
        self.view = view = self.controller.build_view()
        board, is_refuted = self.board, view.status is PracticeStatus.REFUTED
        retry = partial(self._run_command, self.controller.retry_exercise)
        self._move_input.return_to_game = retry if is_refuted else None
        board.set_history(view.history, view.can_move, get_result_highlights_by_side(view.history, [view.side]))
        board.show_cursor, board.hint, board.threatened_squares = view.can_move, view.arrow, view.marked_squares
        self.show_title(view.title, view.subtitle)
        self._player_cards.set_players(("", ""), {view.side: "you"})
        if view.step:
            self._show_step_text(view, view.step.title, view.step.text)
        else:
            self._move_list.set_history(view.history, len(view.history.moves))
            self._show_puzzle_text(view)

    def _format_prompt(self, view: PracticeView) -> str:
        return {
            PracticeStatus.THINKING: "Thinking…",
            PracticeStatus.REFUTED: "Press Enter to try again.",
            PracticeStatus.SOLVED: f"Press Enter to {view.continue_label if view.step else 'go on'}.",
        }.get(view.status, "")

    def _show_step_text(self, view: PracticeView, title: str, text: str) -> None:
        """Show the step beside the board. A response to a move replaces its `text`, since it may not fit below."""
        style, task = _MESSAGE_STYLES.get(view.status, ""), style_text(view.task, "bold")
        is_response = view.status in _MESSAGE_STYLES
        body = style_text(view.message, style) if is_response else format_muted_text(text)
        # The panel has room for the text or for the players, who matter only while a position is played out.
        self._player_cards.set_class(not view.is_game_in_progress, "beside-lesson-text")
        paragraphs = [task] if view.is_game_in_progress else [body, task]
        self._text_label.set_content(join_paragraphs(format_heading(title), *filter(None, paragraphs)), layout=True)
        line = style_text(
            self._format_prompt(view) or ("" if is_response else view.message or view.last_moves_text), style
        )
        narrow_content = style_text(view.message, style) if view.message else Content.assemble(task, " ", body)
        self.message.set_content(line, narrow_content=narrow_content)

    def _show_puzzle_text(self, view: PracticeView) -> None:
        self._text_label.set_content(format_heading(view.task), layout=True)
        if text := f"{view.message} {self._format_prompt(view)}".strip():
            self.show_message(text, _MESSAGE_STYLES.get(view.status, ""))
        else:
            narrow_content = Content(f"{view.last_moves_text} {view.task}".strip())
            self.message.set_content(Content(view.last_moves_text), narrow_content=narrow_content)

    def _run_command(self, command: Callable[[], object]) -> None:
        """Call `command`, update the view even if it raises, and start the task that it created."""
        previous_task = self.controller.task
        try:
            command()
        finally:
            self.update_view()
        if not (task := self.controller.task):
            self.background_worker.cancel_task()
        elif task is not previous_task:
            min_seconds = MIN_REPLY_SECONDS if task.is_engine_move else 0
            self.background_worker.run_task(task.run, partial(self._complete_task, task), min_seconds)

    def _complete_task(self, task: BackgroundTask, result: object) -> None:
        self._run_command(partial(self.controller.complete_task, task, result))
        if self.view.hinted_square is not None:
            self.board.move_cursor(self.view.hinted_square)

    def check_move_allowed(self) -> None:
        if self.view.status is PracticeStatus.REFUTED:
            self._run_command(self.controller.retry_exercise)
        self.controller.check_move_allowed()

    def play_move(self, move: Move) -> None:
        self.board.selected_square = None
        self._run_command(partial(self.controller.submit_move, move))

    def _open_study(self) -> None:
        self.app.push_screen(build_study_screen(self, self.controller.get_solved_game()))

    def _toggle_group_labels(self) -> None:
        self.board.show_groups = not self.board.show_groups

    def _advance_exercise(self) -> None:
        if self.controller.advance_exercise():
            self._change_exercise(self.controller.retry_exercise)
        elif setup := self.controller.find_next_game_setup():
            self.app_base.open_game(navigation.start_game(self.user, setup))
        else:
            self.go_back()

    def _change_exercise(self, command: Callable[[], object]) -> None:
        """Call `command`, and show the exercise that is then current, on a new screen if it needs other widgets."""
        command()
        view = self.controller.build_view()
        if view.variant is not self.variant or (view.step is None) != (self.view.step is None):
            self.app.switch_screen(PracticeScreen(self.controller))
            return
        self.background_worker.cancel_task()
        self.update_view()
        if view.step:
            self.board.show_groups = view.shows_groups
        self.board.reset_cursor()
        self.handle_screen_mount()


def build_lesson_screen(user: UserSession, lesson_id: str) -> PracticeScreen:
    return PracticeScreen(practice.open_lesson(user, lesson_id, FrontEnd.TERMINAL))


def build_puzzle_screen(user: UserSession, selector: str) -> PracticeScreen:
    """Return the screen for the puzzles that `selector` names, as in `practice.open_puzzles`."""
    return PracticeScreen(practice.open_puzzles(user, selector))


def build_exercise_screen(exercise: Exercise) -> PracticeScreen:
    return PracticeScreen(PracticeController(exercise))
