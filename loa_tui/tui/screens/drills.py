"""The screen that lists the opening drills."""

from collections.abc import Callable
from functools import partial
from typing import override

from loa_tui.analysis.study.study import list_studies
from loa_tui.learning.drills import exercises, repertoires
from loa_tui.learning.drills.exercises import DrillExercise, build_drill_progress_key
from loa_tui.learning.drills.repertoires import Repertoire
from loa_tui.rules import BLACK, VARIANTS, Position
from loa_tui.rules.opening_names import load_named_openings
from loa_tui.text import strip_control_chars
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.keys import KeyBinding, build_left_right_key_actions
from loa_tui.tui.screens.practice import build_exercise_screen
from loa_tui.tui.widgets.menu import Menu, Row

_LABEL_WIDTH = 32


class DrillListScreen(BaseScreen):
    def __init__(self) -> None:
        super().__init__()
        self.body = self.menu = Menu(self._build_rows, "drill", _LABEL_WIDTH)
        self._side = BLACK
        self._completed_keys: set[str] = set()

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        return [
            KeyBinding(build_left_right_key_actions(self._toggle_drill_side), "side", "play the other side", name="←→")
        ]

    def _toggle_drill_side(self, step: int) -> None:
        self._side = self._side.opponent
        self.update_view()

    @override
    def update_view(self) -> None:
        self._completed_keys = self.user.get_completed_item_keys()
        self.show_title("Drills")
        self.show_message(
            f"You play {self._side.display_name}. The program plays the likely replies, and corrects you.", "$muted"
        )
        self.menu.reload_rows()

    def _build_rows(self) -> list[Row]:
        sections = {
            "Due today": self._build_missed_position_rows(),
            "Your studies": self._build_study_drill_rows(),
            "The book's likeliest lines": self._build_opening_book_rows(),
            "Reversi's named openings": self._build_named_opening_rows(),
        }
        return [row for title, rows in sections.items() if rows for row in (Row(), Row(title), *rows)][1:]

    def _build_missed_position_rows(self) -> list[Row]:
        if not (due_positions := exercises.list_due_missed_positions(self.user)):
            return []

        def open_drill() -> None:
            self.app.push_screen(build_exercise_screen(exercises.DrillReviewExercise(self.user, due_positions)))

        description = "Positions from your drills that you have yet to get right."
        return [
            Row(
                "Missed positions",
                str(len(due_positions)),
                open_drill,
                None,
                description,
                exercises.parse_missed_position(due_positions[0])[0].position,
            )
        ]

    def _build_study_drill_rows(self) -> list[Row]:
        description = "Every line of this study. Your own moves with ? or ?? are left out."
        return [
            self._build_drill_row(
                strip_control_chars(row.name),
                row.name,
                partial(repertoires.load_study_repertoire, self.user, row.id),
                description,
                row.find_last_position(),
            )
            for row in list_studies(self.user)
        ]

    def _build_opening_book_rows(self) -> list[Row]:
        description = "Up to five moves each. Any of the book's best moves will do."
        books = map(repertoires.build_book_repertoire, VARIANTS.values())
        return [
            self._build_drill_row(
                book.variant.title,
                book.title,
                partial(repertoires.build_book_repertoire, book.variant),
                description,
                book.start,
            )
            for book in books
        ]

    def _build_named_opening_rows(self) -> list[Row]:
        return [
            self._build_drill_row(
                opening.name,
                opening.name,
                partial(repertoires.build_opening_repertoire, opening),
                " ".join(opening.moves),
                opening.position,
            )
            for opening in load_named_openings()
        ]

    def _build_drill_row(
        self,
        label: str,
        title: str,
        load_repertoire: Callable[[], Repertoire],
        description: str,
        position: Position | None,
    ) -> Row:
        def open_drill() -> None:
            self.app.push_screen(build_exercise_screen(DrillExercise(self.user, load_repertoire(), self._side)))

        return Row(
            label,
            "✓" if build_drill_progress_key(title, self._side) in self._completed_keys else "",
            open_drill,
            None,
            description,
            position,
        )
