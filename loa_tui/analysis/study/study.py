"""Editable game trees (studies) with autosave and undo, and functions that export or rotate them."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, override

from loa_tui import records
from loa_tui.game import messages
from loa_tui.game.saved_games import check_review_allowed
from loa_tui.rules import PASS, VARIANTS, Game, History, LoaError, Move, Position, Variant
from loa_tui.rules.bitboard import SQUARES_BY_NAME
from loa_tui.rules.game_tree import MAX_NODE_COUNT, NAG_SYMBOLS, GameNode, GameTree, TreeLimitError, normalize_comment
from loa_tui.rules.symmetry import SYMMETRIES, Symmetry, list_invariant_symmetries, transform_history
from loa_tui.session.backend import Backend
from loa_tui.session.user_session import UserSession
from loa_tui.storage import StoreError
from loa_tui.storage.learning_data import MAX_STUDY_COUNT
from loa_tui.storage.models import StudyRow
from loa_tui.text import join_words, quote_input, strip_control_chars

MAX_NAME_LENGTH = 60
MAX_COMMENT_LENGTH = 1000
"""Maximum length of a typed comment. An imported comment may be longer."""
GLYPH_ORDER = ("", "!", "?", "??", "!!", "!?", "?!")
"""The annotation glyphs that a player can set, most common first."""
_MAX_UNDO_COUNT = 50
_MAX_TOTAL_COMMENT_LENGTH = 500_000


class Study:
    """An editable game tree with a current node. It is not stored in the database until its first modification."""

    def __init__(self, user: UserSession, tree: GameTree, row: StudyRow | None = None) -> None:
        self.user = user
        self.tree = tree
        self.node = tree.root
        """The node of the displayed position."""
        self.row = row or StudyRow(0, 0, _build_default_study_name(tree), tree.game.variant.key, "")
        self.version = 0
        """Counter that is incremented whenever the tree changes."""
        self._source_hash = _compute_source_game_hash(tree)
        self._undo_stack: list[tuple[str, list[int], str]] = []

    @classmethod
    def from_game(cls, user: UserSession, source: Game | GameTree) -> Study:
        """Return `user`'s existing study of the game `source`, or a new unsaved study of it.

        Raise `LoaError` if the fair-play rules forbid `user` to review that game.
        """
        tree = GameTree(source) if isinstance(source, Game) else source
        check_review_allowed(user, tree.game)
        with suppress(LoaError):
            study_id = tree.game.history.moves and user.store.studies.find_id_by_source_hash(
                user.player.id, _compute_source_game_hash(tree)
            )
            if study_id:
                return cls.from_id(user, study_id)
        # Copy the tree, so that edits do not modify the source record.
        return cls(user, tree.copy())

    @classmethod
    def from_id(cls, user: UserSession, study_id: int) -> Study:
        """Load `user`'s study `study_id`. Raise `LoaError` if it is missing or corrupt."""
        if not (result := user.store.studies.find_by_id(user.player.id, study_id)):
            raise LoaError(user.store_error or f"you have no study {study_id}")
        row, text = result
        try:
            return cls(user, _parse_first_game_tree(text), row)
        except LoaError as error:
            raise LoaError(f"study {study_id} is damaged: {error}") from None

    @property
    def name(self) -> str:
        """The study's display name."""
        return self.row.name

    @property
    def history(self) -> History:
        """The moves from the root to the current node."""
        return self.node.build_history()

    def describe_last_moves(self) -> str:
        """Return sentences that describe the move that led to the current node, and any pass directly before or after
        it.

        Return "" if the current node is the root.
        """
        return messages.format_last_moves(self.history)

    def describe_opening(self) -> str:
        """Return a sentence naming the opening of the current position, or "" if the position has no opening name."""
        return messages.format_current_position_opening_name(self.history)

    # Navigation

    def move_current_node_by_plies(self, plies: int) -> None:
        """Advance the current node by `plies` moves, or go back if `plies` is negative. Stop at the root or at the last
        move.
        """
        for _ in range(abs(plies)):
            next_nodes = self.node.children[:1] if plies > 0 else [self.node.parent]
            if not (next_nodes and next_nodes[0]):
                return
            self.node = next_nodes[0]

    def go_to_sibling_variation(self, offset: int) -> None:
        """Go to another child of the current node's parent, by adding `offset` to the child index modulo the child
        count.

        Raise `LoaError` if the current node has no sibling.
        """
        siblings = self.node.siblings
        if len(siblings) < 2:
            raise LoaError("no other move has been tried here; step back and play one")
        self.node = siblings[(siblings.index(self.node) + offset) % len(siblings)]

    def return_to_main_line(self) -> None:
        """If the current node is in a variation, go to the main-line move that the outermost enclosing variation
        replaces.
        """
        fork = next((node for node in self.node.get_path() if node.siblings[0] is not node), None)
        self.node = fork.siblings[0] if fork else self.node

    def add_line(self, node: GameNode, moves: Iterable[Move]) -> GameNode:
        """Add the sequence `moves` to the tree after `node`, and return the node of the last move.

        The added moves are not saved until the study's next edit.
        """
        for move in moves:
            node = self._get_or_add_child(node, move)
        return node

    # Editing

    def play_move(self, move: Move) -> None:
        """Play `move` and any forced pass after it, adding nodes if the move is new."""
        is_new = all(child.move != move for child in self.node.children)
        with self._record_undoable_change(is_new):
            self.node = self._get_or_add_child(self.node, move)
            if self.node.build_history().legal_moves() == [PASS]:
                self.node = self._get_or_add_child(self.node, PASS)

    def _get_or_add_child(self, node: GameNode, move: Move) -> GameNode:
        if existing_child := next((child for child in node.children if child.move == move), None):
            return existing_child
        if sum(1 for _ in self.tree.root.iter_nodes()) > MAX_NODE_COUNT:
            raise TreeLimitError
        self.version += 1
        return node.add_variation(move)

    def promote_variation(self) -> None:
        """Make the innermost variation that contains the current node the first child of its parent node.

        Raise `LoaError` if the current node is on the main line.
        """
        if not (fork := next((node for node in reversed(self.node.get_path()) if node.siblings[0] is not node), None)):
            raise LoaError("this is the main line already")
        with self._record_undoable_change():
            fork.siblings.sort(key=lambda node: node is not fork)

    def delete_move(self) -> None:
        """Delete the current move and its subtree. Raise `LoaError` at the root."""
        node = self.node
        while node.move == PASS and node.parent and node.parent.parent:
            node = node.parent
        if not node.parent:
            raise LoaError("this is the start: there is no move to delete")
        with self._record_undoable_change():
            node.siblings.remove(node)
            self.node = node.parent

    def set_comment(self, text: str) -> None:
        """Set the current node's comment to `text`. Raise `LoaError` if it exceeds a length limit."""
        text = normalize_comment(text)
        if len(text) > max(MAX_COMMENT_LENGTH, len(self.node.combined_comment)):
            raise LoaError(f"a comment has at most {MAX_COMMENT_LENGTH:,} characters")
        if (
            len(text) > len(self.node.combined_comment)
            and sum(len(node.combined_comment) for node in self.tree.root.iter_nodes()) > _MAX_TOTAL_COMMENT_LENGTH
        ):
            raise LoaError(f"a study's comments have at most {_MAX_TOTAL_COMMENT_LENGTH:,} characters in all")
        with self._record_undoable_change(text != self.node.combined_comment):
            self.node.comment, self.node.starting_comment = text, ""

    def set_glyph(self, glyph: str) -> None:
        """Set the current move's annotation `glyph`, such as "??". An empty `glyph` clears it."""
        if glyph not in GLYPH_ORDER:
            raise LoaError(f"{quote_input(glyph)} is not a mark; choose {join_words(GLYPH_ORDER[1:], 'or')}")
        if not self.node.parent:
            raise LoaError("this is the start: there is no move to mark")
        with self._record_undoable_change():
            other_nags = [nag for nag in self.node.nags if nag not in NAG_SYMBOLS]
            self.node.nags = (*(nag for nag in NAG_SYMBOLS if NAG_SYMBOLS[nag] == glyph), *other_nags)

    def apply_symmetry(self, symmetry: Symmetry) -> None:
        """Rotate or reflect every position in the study by `symmetry`.

        A study that has never been edited or saved remains unsaved.
        """
        with self._record_undoable_change(bool(self.row.id or self._undo_stack)):
            self.tree = self.tree.transform(symmetry)
            self.node = self.tree.root.get_descendant(self.node.get_variation_indexes())
        self.version += 1
        self._source_hash = _compute_source_game_hash(self.tree)

    def rename(self, name: str) -> None:
        """Set the study's `name` and save the study. Raise `LoaError` if `name` is empty or too long."""
        if not 0 < len(name := " ".join(strip_control_chars(name).split())) <= MAX_NAME_LENGTH:
            raise LoaError(f"a study's name has 1 to {MAX_NAME_LENGTH} characters")
        with self._record_undoable_change():
            self.row = self.row._replace(name=name)

    def undo_change(self) -> None:
        """Revert the last edit. Raise `LoaError` if there is no edit to revert."""
        if not self._undo_stack:
            raise LoaError("there is no change to undo")
        text, child_indexes, name = self._undo_stack.pop()
        self.tree, self.row = _parse_first_game_tree(text), self.row._replace(name=name)
        self.node = self.tree.root.get_descendant(child_indexes)
        self._schedule_save()

    @contextmanager
    def _record_undoable_change(self, is_modified: bool = True) -> Iterator[None]:
        if not is_modified:
            yield
            return
        with suppress(StoreError):
            if not self.row.id and len(self.user.store.studies.list_for_player(self.user.player.id)) >= MAX_STUDY_COUNT:
                raise LoaError(f"you have {MAX_STUDY_COUNT:,} studies, which is the limit; delete one first")
        snapshot = (records.write_tree(self.tree, "json"), self.node.get_variation_indexes(), self.name)
        yield
        self._undo_stack = [*self._undo_stack[1 - _MAX_UNDO_COUNT :], snapshot]
        self._schedule_save()

    def _schedule_save(self) -> None:
        self.version += 1
        self.user.retry_queue.write_with_retry(self, self._save_to_database)

    def _save_to_database(self) -> None:
        user, study_id = self.user, self.row.id
        updated_row = self.row._replace(position=str(self.node.position))
        self.row = user.store.studies.save_study(
            user.player.id, updated_row, records.write_tree(self.tree, "json"), self._source_hash
        )
        if 0 < study_id != self.row.id:
            user.retry_queue.add_status_message(
                f"study {study_id} was changed elsewhere, so yours is saved as study {self.row.id}"
            )

    @override
    def __str__(self) -> str:
        return f"the study {quote_input(self.name)}"

    def to_record(self) -> str:
        """Return the whole study as PGN."""
        return records.write_tree(self.tree, "pgn")

    def as_transcript(self) -> str:
        """Return the moves from the root, through the current node, to the end of its variation, as a Reversi
        transcript.
        """
        return records.WRITERS["transcript"](
            replace(self.tree.game, history=self.node.get_last_node().build_history())
        ).strip()


def _parse_first_game_tree(text: str) -> GameTree:
    if isinstance(tree := next(records.read_trees(text)), LoaError):
        raise tree
    return tree


def _build_default_study_name(tree: GameTree) -> str:
    game = tree.game
    if not game.history.moves:
        return game.variant.title
    return strip_control_chars(", ".join(filter(None, (*messages.list_game_title_parts(game)[:2], game.played_on))))[
        :MAX_NAME_LENGTH
    ]


def _compute_source_game_hash(tree: GameTree) -> str:
    """Return a hash of the start position, player names, moves and annotations of `tree`.

    The hash does not depend on the file format that `tree` was read from.
    """
    game = tree.game
    annotations = [(str(node.move), node.combined_comment, node.nags) for node in tree.root.iter_nodes()]
    return sha256(
        json.dumps([str(game.history.start), game.history.start.get_options(), game.names, annotations]).encode()
    ).hexdigest()


class StudyListItem(NamedTuple):
    """A saved study, without its tree. `variant` is None if the stored variant key is unknown."""

    id: int
    name: str
    variant: Variant | None
    position_text: str

    def find_last_position(self) -> Position | None:
        """Return the position that was current when the study was last saved, or None if the study's database row is
        corrupt.
        """
        with suppress(LoaError):
            return self.variant.create_position(self.position_text) if self.variant else None
        return None


def list_studies(user: UserSession) -> list[StudyListItem]:
    """Return `user`'s studies, most recent first."""
    rows = user.store.studies.list_for_player(user.player.id)
    return [StudyListItem(row.id, row.name, VARIANTS.get(row.game), row.position) for row in rows]


def delete_study(user: UserSession, study_id: int) -> None:
    """Soft-delete `user`'s study `study_id`, which `restore_last_deleted_study` undoes. Raise `LoaError` if it does not
    exist.
    """
    if not user.store.studies.find_by_id(user.player.id, study_id):
        raise LoaError(f"you have no study {study_id}")
    user.store.studies.set_study_deleted(user.player.id, study_id, True)


def find_last_deleted_study(user: UserSession) -> StudyRow | None:
    """Return the most recently soft-deleted study of `user`, or None if there is no such study."""
    return next(iter(user.store.studies.list_for_player(user.player.id, deleted=True)), None)


def restore_last_deleted_study(user: UserSession) -> StudyRow:
    """Restore and return `user`'s most recently deleted study. Raise `LoaError` if there is none."""
    if not (row := find_last_deleted_study(user)):
        raise LoaError("there is no deleted study to bring back")
    user.store.studies.set_study_deleted(user.player.id, row.id, False)
    return row


_FORMATS_BY_SUFFIX = {".pgn": "pgn", ".sgf": "sgf", ".json": "json"}


def export_study(study: Study, file_name: str) -> str:
    """Write `study` to the new file `file_name`, in the format of its suffix, and return a confirmation message."""

    def serialize_study(path: str) -> bytes:
        if not (format_name := _FORMATS_BY_SUFFIX.get(Path(path).suffix.lower())):
            raise LoaError("the file's name should end in .pgn, .sgf or .json")
        return records.write_tree(study.tree, format_name).encode(errors="replace")

    return create_export_file(study.user.backend, file_name, serialize_study)


def create_export_file(backend: Backend, file_name: str, build_contents: Callable[[str], bytes]) -> str:
    """Create the file `file_name`, and return a confirmation message for the user.

    `build_contents` is called with the file's base name, and returns the bytes to write. Raise `LoaError` if `backend`
    is remote, or if the file already exists or cannot be written.
    """
    if backend.is_remote:
        raise LoaError("no file is written on a server; copy the study instead")
    try:
        path = Path(file_name.strip().strip("'\"")).expanduser()
        data = build_contents(path.name)
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        raise LoaError("that file is there already, and is left as it is; choose another name") from None
    except (OSError, ValueError, RuntimeError) as error:
        raise LoaError(
            f"can't write {strip_control_chars(file_name)}: {getattr(error, 'strerror', None) or error}"
        ) from None
    return f"Wrote {strip_control_chars(str(path.resolve()))}."


def find_symmetry_to_f5_opening(game: Game) -> Symmetry:
    """Return the board symmetry that maps the first move of the Reversi `game` to f5.

    Raise `LoaError` if `game` already starts with f5, has no moves, or is not Reversi from the standard start.
    """
    history = game.history
    if history.start.HAS_MOVING_PIECES or not (game.has_standard_start and history.moves):
        raise LoaError("only a game of Reversi that has begun from the usual start can be turned to f5")
    if history.moves[0].to_square == SQUARES_BY_NAME["f5"]:
        raise LoaError("it starts with f5 already")
    return next(
        symmetry
        for symmetry in list_invariant_symmetries(history.start)
        if symmetry[history.moves[0].to_square] == SQUARES_BY_NAME["f5"]
    )


def find_symmetry_to_next_orientation(game: Game) -> Symmetry:
    """Return a rotation or reflection that changes `game`. Applying the result repeatedly cycles through all
    orientations.

    If `game` has the standard start position, only symmetries that leave the start position unchanged are used. Raise
    `LoaError` if no symmetry changes `game`.
    """
    history = game.history
    symmetries_by_key = {}
    for symmetry in list_invariant_symmetries(history.start) if game.has_standard_start else SYMMETRIES:
        transformed = transform_history(history, symmetry)
        symmetries_by_key[transformed.start.black, transformed.start.white, transformed.moves] = symmetry
    if len(symmetries_by_key) == 1:
        raise LoaError("this looks the same whichever way it is turned")
    current_key = (history.start.black, history.start.white, history.moves)
    return symmetries_by_key[
        min((key for key in symmetries_by_key if key > current_key), default=min(symmetries_by_key))
    ]
