"""Key bindings that edit, copy or export a study."""

from dataclasses import replace
from functools import partial

from loa_tui.analysis.study import study as study_study
from loa_tui.analysis.study.study import GLYPH_ORDER, Study, create_export_file
from loa_tui.game.setup import GameSetup
from loa_tui.rules import History, LoaError
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.dialogs import ChoiceDialog, InputDialog
from loa_tui.tui.keys import Action, KeyBinding
from loa_tui.tui.screens.new_game import NewGameScreen
from loa_tui.tui.widgets.menu import get_choice_at_cyclic_offset
lazy from loa_tui.tui.graphics.export import export_image


class StudyEditCommands:
    def __init__(self, screen: BaseScreen, study: Study) -> None:
        self._screen, self._study = screen, study

    def get_bindings(self) -> list[KeyBinding]:
        study, is_local = self._study, not self._screen.user.backend.is_remote
        is_variation, has_discs = not study.node.is_mainline, not study.node.position.HAS_MOVING_PIECES
        delete = partial(
            self._run_edit_and_update_view,
            study.delete_move,
            "Deleted, with all that followed it. Press u to undo that.",
        )
        return [
            KeyBinding({"t": self._prompt_for_comment}, "comment", "write a comment"),
            KeyBinding(
                {"P": partial(self._run_edit_and_update_view, study.promote_variation)},
                "promote" if is_variation else "",
                "promote a variation",
            ),
            KeyBinding({"X": delete, "delete": delete}, "delete" if is_variation else "", "delete from this move on"),
            KeyBinding(
                {"exclamation_mark": partial(self._run_edit_and_update_view, self._cycle_annotation_symbol)},
                help="mark the move good or bad",
                name="!",
            ),
            KeyBinding({"u": partial(self._run_edit_and_update_view, study.undo_change)}, help="undo a change"),
            KeyBinding({"p": self._open_new_game_form}, "play on", "play on from here"),
            KeyBinding({"N": self._prompt_for_study_name}, help="name the study"),
            KeyBinding(
                {"y": self._copy_move_transcript},
                help="copy this line's transcript",
                enabled=has_discs,
                show_in_help=has_discs,
                run_when_disabled=False,
            ),
            KeyBinding(dict.fromkeys("Yy" if has_discs else "yY", self._copy_study_as_pgn), help="copy it as PGN"),
            KeyBinding(
                {"W": self._prompt_for_export_filename},
                help="write it to a file",
                enabled=is_local,
                show_in_help=is_local,
                run_when_disabled=False,
            ),
            KeyBinding(
                {"D": self._prompt_for_image_export},
                help="save a picture or a film",
                enabled=is_local,
                show_in_help=is_local,
                run_when_disabled=False,
            ),
        ]

    def _copy_move_transcript(self) -> None:
        self._screen.copy_text(self._study.as_transcript(), "transcript")

    def _copy_study_as_pgn(self) -> None:
        self._screen.copy_text(self._study.to_record(), "study")

    def _prompt_for_image_export(self) -> None:
        node = self._study.node
        # Maps each label to (default filename, history, whether to number the discs).
        options = {"This position": ("position.png", node.build_history(), False)}
        if not node.position.HAS_MOVING_PIECES:
            options["The numbered diagram of this line"] = ("diagram.png", node.get_last_node().build_history(), True)
        options["A film of this line"] = ("game.gif", node.get_last_node().build_history(), False)
        self._screen.app.push_screen(
            ChoiceDialog(
                self._screen, "Save", list(options), lambda label: self._prompt_for_image_filename(*options[label])
            )
        )

    def _prompt_for_image_filename(self, default_filename: str, history: History, number_discs: bool) -> None:
        screen, user = self._screen, self._screen.user
        render_image = partial(export_image, history=history, theme=user.settings.theme, show_numbers=number_discs)

        def on_image_written(message: str) -> None:
            dialog.close_dialog()
            screen.notify(message, markup=False)

        def write_image(filename: str) -> None:
            dialog.show_message("Drawing…")
            dialog.background_worker.run_task(
                lambda search_limits: create_export_file(user.backend, filename, render_image), on_image_written
            )

        dialog = InputDialog("A new file for it:", default_filename, write_image, stays_open=True)
        screen.app.push_screen(dialog)

    def _run_edit_and_update_view(self, edit: Action, message: str = "") -> None:
        edit()
        self._screen.update_view()
        if message:
            self._screen.show_message(message)

    def _cycle_annotation_symbol(self) -> None:
        current_symbol = self._study.node.nag_suffix.partition(" ")[0]
        self._study.set_glyph(get_choice_at_cyclic_offset(GLYPH_ORDER, current_symbol, 1))

    def _prompt_for_comment(self) -> None:
        node = self._study.node
        # The input has a single line, so an unedited comment is not saved, to preserve its line breaks.
        initial_text = " ".join(node.combined_comment.split())

        def set_comment(text: str) -> None:
            if text != initial_text:
                self._study.set_comment(text)

        self._screen.app.push_screen(
            InputDialog(f"A comment on {node.move_text or 'the start'}:", initial_text, set_comment)
        )

    def _prompt_for_study_name(self) -> None:
        self._screen.app.push_screen(InputDialog("The study's name:", self._study.name, self._study.rename))

    def _prompt_for_export_filename(self) -> None:
        def write_record(filename: str) -> None:
            self._screen.notify(study_study.export_study(self._study, filename), markup=False)

        self._screen.app.push_screen(
            InputDialog("A new file, ending in .pgn, .sgf or .json:", "study.pgn", write_record)
        )

    def _open_new_game_form(self) -> None:
        history, screen = self._study.history, self._screen
        if history.outcome:
            raise LoaError("the game is over here; step back to play on")
        game = replace(self._study.tree.game, history=history, declared_outcome=None, daily=None, given_ply_count=0)
        setup = replace(
            GameSetup.from_game(game),
            level=game.level or screen.user.settings.opponent_level,
            side=history.position.turn,
        )
        screen.app.push_screen(NewGameScreen(setup, source_game=game))
