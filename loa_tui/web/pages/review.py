"""The review page, which shows the critical moves of a finished game on the board."""

from collections.abc import Callable, Mapping
from typing import override

from loa_tui.presenters.browser_session import BrowserSession
from loa_tui.presenters.game import BackgroundTask
from loa_tui.presenters.review import REFUTATION_LABEL, AdviceView, ReviewController, format_variation
from loa_tui.rules import History, Side
from loa_tui.rules.history import Numbering
from loa_tui.web import components
from loa_tui.web.components import Component, build_board, build_button, build_move_arrows, build_paragraph
from loa_tui.web.page import Page, Params, parse_choice
from loa_tui.web.pages.practice import COURSE_PATH, PUZZLES_PATH

_LEGEND = "Yellow with ? is the move that was played, blue with ✓ the best one, and red with × the reply."


class ReviewPage(Page):
    """The post-game analysis page for `game_id`."""

    title = "Review"

    def __init__(self, browser: BrowserSession, game_id: int) -> None:
        super().__init__(browser)
        self.path, self._game_path = f"/game/{game_id}/review", f"/game/{game_id}"
        self._controller = ReviewController.from_finished_game(
            self.user, game_id, Numbering.SINGLE, can_save=browser.is_registered
        )
        self._ply: int | None = None
        """The ply after the selected critical move."""
        self._shows_details = False
        self._refutation_move_count = 0
        """The number of moves of the selected move's refutation that have been played on the board."""
        self._rebuild_summary_and_critical_plies()

    @property
    @override
    def background_task(self) -> BackgroundTask | None:
        return self._controller.task

    @override
    def on_task_done(self, task: BackgroundTask, result: object) -> None:
        previous_refutation = self._find_refutation()
        self._controller.complete_task(task, result)
        if self._find_refutation() != previous_refutation:
            self._refutation_move_count = 0
        self._rebuild_summary_and_critical_plies()

    def _rebuild_summary_and_critical_plies(self) -> None:
        self._summary = self._controller.build_summary()
        self._critical_plies = self._summary.critical_plies if self._summary else ()
        # The move that is being read stays on the board, even if a longer search has withdrawn its mark.
        self._ply = self._ply or next(iter(self._critical_plies), None)

    def _find_refutation(self) -> History | None:
        return self._controller.get_history_with_refutation(self._ply) if self._ply else None

    @override
    def get_handlers(self) -> Mapping[str, Callable[[Params], object]]:
        return {
            "select-ply": self._select_critical_ply,
            "explain": self._toggle_detailed_comment,
            "refute": self._step_refutation,
        }

    def _select_critical_ply(self, params: Params) -> None:
        self._ply = parse_choice(params, "value", {str(ply): ply for ply in self._critical_plies})
        self._shows_details, self._refutation_move_count = False, 0

    def _step_refutation(self, params: Params) -> None:
        """Play the next move of the selected move's refutation, or return to the selected move after the last one."""
        if self._ply and (refutation := self._find_refutation()):
            self._refutation_move_count = (self._refutation_move_count + 1) % (len(refutation.moves) - self._ply + 1)

    def _toggle_detailed_comment(self, params: Params) -> None:
        self._shows_details, self._refutation_move_count = not self._shows_details, 0

    @override
    def build_view(self) -> Component:
        history, orientation = self._controller.game.history, self._controller.orientation
        actions = [
            build_button(f"Moment {ordinal}", "select-ply", ply, key=str(ordinal), is_primary=ply == self._ply)
            for ordinal, ply in enumerate(self._critical_plies, 1)
        ]
        board = build_board(history.get_prefix(self._ply - 1) if self._ply else history, orientation=orientation)
        if self._ply:
            move = self._controller.build_move_view(self._ply)
            board |= {"last": "", "arrows": build_move_arrows(move.arrows)}
            message = (move.detailed_comment if self._shows_details else None) or move.board_comment
            actions += [build_button("Why?", "explain", key="w")] if move.detailed_comment else []
            if refutation := self._find_refutation():
                shown_history, label = refutation.get_prefix(self._ply + self._refutation_move_count), REFUTATION_LABEL
                if self._refutation_move_count:
                    board = build_board(shown_history, orientation=orientation)
                    message = f"{move.heading} {format_variation(REFUTATION_LABEL, shown_history, self._ply)}"
                    label = "Back" if shown_history == refutation else "Next"
                actions.append(build_button(label, "refute", key="r"))
        elif self._summary:
            side = self._controller.learner_side
            message = "Neither side made a mistake." if side is None else f"{side.display_name} made no mistake."
        else:
            message = "Looking at every move. This takes a few seconds."
        return super().build_view() | {
            "board": board,
            "token": f"{self.path}/{self._ply or 0}",
            "message": message,
            "actions": actions,
            "backPath": self._game_path,
        }

    @override
    def build_components(self) -> list[Component]:
        back_link = components.build_link("Back to the game", self._game_path)
        if not (summary := self._summary):
            return [back_link]
        rows = [
            (self._controller.game.get_player_name(side), f"{accuracy}%", counts_text)
            for side, (accuracy, counts_text) in zip(Side, summary.sides, strict=True)
        ]
        activity = self._controller.build_progress_view().activity
        return [
            *([build_paragraph(f"{activity}…", is_muted=True)] if activity else []),
            *([build_paragraph(_LEGEND, is_muted=True)] if summary.critical_plies else []),
            components.build_table(["Player", "Accuracy", "Moves"], rows),
            *([build_paragraph(summary.opening.full_text)] if summary.opening else []),
            *(_build_advice_components(summary.advice) if summary.advice else []),
            back_link,
        ]


def _build_advice_components(advice: AdviceView) -> list[Component]:
    lesson = advice.lesson
    links = components.build_button_row(
        components.build_link("The lesson", f"{COURSE_PATH}/{lesson.id}"),
        components.build_link("Its puzzles", f"{PUZZLES_PATH}/{lesson.theme}"),
    )
    return [build_paragraph(advice.text, f"To work on: {lesson.title}."), links]
