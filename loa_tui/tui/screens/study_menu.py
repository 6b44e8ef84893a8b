"""Study menu: new study, position editor, game collections and saved studies."""

from functools import partial
from typing import override

from loa_tui.analysis.game_index import catalog
from loa_tui.analysis.game_index.catalog import IndexMetadata
from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.analysis.study import collection, study
from loa_tui.analysis.study.collection import InMemoryCollection
from loa_tui.analysis.study.study import Study, StudyListItem
from loa_tui.rules import VARIANTS, Game, History
from loa_tui.rules.variants import LOA
from loa_tui.text import join_words, quote_input, strip_control_chars
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.keys import KeyBinding
from loa_tui.tui.screens.collection import CollectionScreen, OpenRecordScreen, build_screen_for_games
from loa_tui.tui.screens.position_editor import EditorScreen
from loa_tui.tui.screens.study import StudyScreen, build_study_screen
from loa_tui.tui.screens.study_panels import build_game_load_progress_callback
from loa_tui.tui.widgets.menu import Menu, Row, get_choice_at_cyclic_offset

_MAX_LISTED_PATH_COUNT = 3


class StudyListScreen(BaseScreen):
    def __init__(self) -> None:
        super().__init__()
        self.body = self.menu = Menu(self._build_rows, "open")
        self._variant = LOA
        self._can_restore = False

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        return [
            KeyBinding(
                {"u": self._restore_last_deleted_study},
                "undelete",
                "bring back a deleted study",
                enabled=self._can_restore,
            )
        ]

    @override
    def update_view(self) -> None:
        self.show_title("Study")
        self._can_restore = study.find_last_deleted_study(self.user) is not None
        self.menu.reload_rows()

    def _build_rows(self) -> list[Row]:
        variant, start = self._variant, self._variant.create_position()
        rows = [
            Row(
                "New study",
                variant.title,
                self._create_study,
                self._cycle_variant,
                "Try any moves, with the engine beside you.",
                start,
            ),
            Row(
                "Set up a position",
                variant.title,
                self._open_position_editor,
                self._cycle_variant,
                "Then analyse it, or play from it.",
                start,
            ),
            Row(
                "Your games",
                "",
                self._load_and_show_user_games,
                None,
                "Search them, and see what you played where.",
                start,
            ),
            Row(
                "Open a record",
                "",
                self._open_record_import_screen,
                None,
                "One game or thousands, from a file, a folder or pasted.",
                start,
            ),
        ]
        rows += map(self._build_game_index_row, catalog.list_available_indexes(None, self.user.backend))
        study_rows = list(map(self._build_study_row, study.list_studies(self.user)))
        return [
            *rows,
            Row(),
            Row("Your studies" if study_rows else "A study is saved from its first change."),
            *study_rows,
        ]

    def _build_study_row(self, item: StudyListItem) -> Row:
        delete = partial(self._delete_study, item)
        title = item.variant.title if item.variant else "Damaged"
        keys = [KeyBinding({"x": delete, "delete": delete}, "delete", "delete this study")]
        return Row(
            strip_control_chars(item.name),
            "",
            partial(self._open_study, item.id),
            None,
            f"Study {item.id}. {title}.",
            item.find_last_position(),
            keys,
        )

    def _build_game_index_row(self, metadata: IndexMetadata) -> Row:
        delete = partial(self._delete_game_index, metadata)
        keys = [KeyBinding({"x": delete, "delete": delete}, "forget", "forget this database")]
        description = strip_control_chars(
            f"{metadata.count:,} games from {join_words(metadata.paths[:_MAX_LISTED_PATH_COUNT])}."
        )
        start = VARIANTS.get(metadata.games[0], LOA).create_position()
        return Row(
            metadata.name,
            "database",
            partial(self._open_game_index, metadata),
            None,
            description,
            start,
            keys,
            item_id=metadata.index_path,
        )

    def _open_game_index(self, metadata: IndexMetadata) -> None:
        def show_games(loaded_games: LoadedGames) -> None:
            self.show_message("")
            if self.is_active:
                self.app.push_screen(build_screen_for_games(self.user, loaded_games))

        self.show_message("Reading…")
        restricted_daily_dates = self.user.fair_play.list_restricted_daily_dates()
        self.background_worker.run_task(
            partial(catalog.open_index, metadata, restricted_daily_dates, build_game_load_progress_callback(self)),
            show_games,
        )

    def _delete_game_index(self, metadata: IndexMetadata) -> None:
        catalog.delete_index(metadata)
        self.update_view()
        self.show_message(f"The index of {quote_input(metadata.name)} is deleted. Its files are as they were.")

    def _cycle_variant(self, step: int) -> None:
        self._variant = get_choice_at_cyclic_offset(list(VARIANTS.values()), self._variant, step)

    def _create_study(self) -> None:
        self.app.push_screen(
            build_study_screen(self, Game(self._variant, History.from_moves(self._variant.create_position())))
        )

    def _open_position_editor(self) -> None:
        self.app.push_screen(EditorScreen(self._variant, None, partial(build_study_screen, self)))

    def _load_and_show_user_games(self) -> None:
        def show_games(games: InMemoryCollection) -> None:
            self.show_message("")
            if self.is_active:
                self.app.push_screen(CollectionScreen(games, opens_study=True))

        self.show_message("Reading…")
        self.background_worker.run_task(
            collection.create_user_games_loader(self.user, build_game_load_progress_callback(self)), show_games
        )

    def _open_record_import_screen(self) -> None:
        self.app.push_screen(OpenRecordScreen(opens_study=True))

    def _open_study(self, study_id: int) -> None:
        self.app.push_screen(StudyScreen(Study.from_id(self.user, study_id)))

    def _delete_study(self, item: StudyListItem) -> None:
        study.delete_study(self.user, item.id)
        self.update_view()
        self.show_message(f"Deleted {quote_input(item.name)}. Press u to bring it back.")

    def _restore_last_deleted_study(self) -> None:
        restored = study.restore_last_deleted_study(self.user)
        self.update_view()
        self.show_message(f"{quote_input(restored.name)} is back.")
