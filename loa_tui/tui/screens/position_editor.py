"""Position editor screen."""

from collections.abc import Callable
from functools import partial
from typing import override

from textual.content import Content
from textual.events import Paste

from loa_tui.analysis.study.editor import PositionEditor
from loa_tui.game.setup import GameSetup
from loa_tui.rules import BLACK, VARIANTS, WHITE, Game, Position, Side, Variant
from loa_tui.text import format_sentence, pluralize
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.board.square_input import EditorInput
from loa_tui.tui.board.widget import Board
from loa_tui.tui.dialogs import InputDialog
from loa_tui.tui.keys import Action, KeyBinding
from loa_tui.tui.screens.new_game import NewGameScreen
from loa_tui.tui.text import Label, format_muted_text, join_lines
from loa_tui.tui.widgets.bars import KeyList
from loa_tui.tui.widgets.body import BoardLayout
from loa_tui.tui.widgets.game_panel import render_piece_icon
from loa_tui.tui.widgets.menu import get_choice_at_cyclic_offset


class EditorScreen(BaseScreen):
    def __init__(
        self, variant: Variant, position: Position | None, study_screen_factory: Callable[[Game], BaseScreen]
    ) -> None:
        """Create an editor for `position` of `variant`, or for the variant's initial position if `position` is None.

        `study_screen_factory` builds the analysis board screen for a game that starts at the edited position.
        """
        super().__init__()
        self.editor, self._study_screen_factory = PositionEditor(variant, position), study_screen_factory
        self.board = Board(self.editor.position, self.app_base.get_renderer(self.editor.position))
        self._sides_label, self._key_list = Label(id="pieces"), KeyList()
        editor_input = EditorInput(
            self.board,
            partial(self._run_edit_and_update_view, self.editor.set_piece),
            partial(self._run_edit_and_update_view, self.editor.cycle_piece),
        )
        self.body = BoardLayout(editor_input, self._sides_label, self._key_list)

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        editor, has_magic = self.editor, self.editor.position.count_magic_discs(BLACK) is not None

        def build_edit_binding(key: str, edit: Action, help: str, label: str = "", enabled: bool = True) -> KeyBinding:
            return KeyBinding(
                {key: partial(self._run_edit_and_update_view, edit)}, label, help, enabled=enabled, show_in_help=enabled
            )

        next_variant = get_choice_at_cyclic_offset(list(VARIANTS.values()), editor.variant, 1)
        return [
            KeyBinding({"s": self._open_study}, "analyse", "analyse it"),
            KeyBinding({"p": self._open_new_game_form}, "play", "play from it"),
            build_edit_binding(
                "t", editor.switch_side_to_move, f"give {editor.position.turn.opponent.display_name} the move", "turn"
            ),
            build_edit_binding(
                "m", partial(editor.cycle_magic_disc_count, BLACK), "Black's magic discs", enabled=has_magic
            ),
            build_edit_binding(
                "M", partial(editor.cycle_magic_disc_count, WHITE), "White's magic discs", enabled=has_magic
            ),
            build_edit_binding("z", editor.clear_board, "clear the board", "clear"),
            build_edit_binding("r", editor.reset_board, "the usual start"),
            build_edit_binding("i", editor.mirror_board, "mirror it"),
            build_edit_binding("n", partial(editor.reset_board, next_variant), f"to {next_variant.title}"),
            build_edit_binding("u", editor.undo_change, "undo", "undo"),
            KeyBinding({"y": lambda: self.copy_text(str(editor.position), "position")}, help="copy it"),
            KeyBinding({"w": self._prompt_for_position_notation}, help="write or paste one"),
        ]

    @override
    def update_view(self) -> None:
        editor, board = self.editor, self.board
        if editor.position.FAMILY != board.position.FAMILY:
            board.position = editor.position
            self.refresh_appearance()
        self.variant, board.position = editor.variant, editor.position
        self.show_title("Set up a position", editor.variant.title)
        self._sides_label.set_content(join_lines(*map(self._format_side_piece_counts, Side)))
        self._key_list.set_bindings(self.get_screen_bindings())
        if validation_error := editor.validation_error:
            self.show_message(f"This can't be played. {format_sentence(validation_error)}", "$warning")
        else:
            self.show_message(
                "Enter or a click turns a square black, white or empty. Drag a piece to move it.", "$muted"
            )

    def _format_side_piece_counts(self, side: Side) -> Content:
        position = self.editor.position
        counts = [pluralize(position.get_pieces(side).bit_count(), position.PIECE_NOUN)]
        if (magic_count := position.count_magic_discs(side)) is not None:
            counts.append(f"{magic_count}✦")
        turn_text = format_muted_text(" to move" if side is position.turn else "")
        return Content.assemble(render_piece_icon(side, self.board.renderer.palette), " ", ", ".join(counts), turn_text)

    def _run_edit_and_update_view(self, edit: Callable[..., object], *args: object) -> None:
        edit(*args)
        self.update_view()

    def on_paste(self, event: Paste) -> None:
        self.perform_action(partial(self._run_edit_and_update_view, self.editor.load_position, event.text))

    def _prompt_for_position_notation(self) -> None:
        self.app.push_screen(InputDialog("The position:", str(self.editor.position), self.editor.load_position))

    def _open_study(self) -> None:
        self.app.push_screen(self._study_screen_factory(self.editor.build_game()))

    def _open_new_game_form(self) -> None:
        game = self.editor.build_game()
        setup = GameSetup(game.variant, self.user.settings.opponent_level, game.history.position.turn)
        self.app.push_screen(NewGameScreen(setup, source_game=game))
