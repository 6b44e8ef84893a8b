"""Game collections with search, sorting and per-position move statistics."""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple, override

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import messages
from loa_tui.records import pgn_tags
from loa_tui.rules import BLACK, WHITE, Game, LoaError, Move, Position, Side
from loa_tui.rules.game_tree import GameTree
from loa_tui.rules.opening_names import find_opening_name
from loa_tui.rules.symmetry import SYMMETRIES, Symmetry, invert_symmetry, transform_move, transform_position
from loa_tui.session.user_session import UserSession
from loa_tui.text import strip_control_chars

MAX_GAME_COUNT = 5000
"""Maximum size of an in-memory collection."""
OWN_GAMES_NAME = "Your games"
"""Display name of the collection of the player's own games."""
# Control characters that prefix each word of a side's name in the search text. They cannot occur in a query.
_SIDE_PREFIXES = {BLACK: "\x01", WHITE: "\x02"}


class Column(StrEnum):
    """Sortable column of a collection's table. The value is its heading."""

    NUMBER = "No."
    BLACK = "Black"
    WHITE = "White"
    SCORE = "Score"
    DATE = "Date"
    EVENT = "Event"
    OPENING = "Opening"


class CollectionEntry(NamedTuple):
    """A game with its table cells and normalized search text."""

    tree: GameTree
    game: Game
    cells: dict[Column, str]
    search_text: str


class MoveStats(NamedTuple):
    """The numbers of games, wins, draws and losses for one move in a position.

    Wins and losses are those of the side that played the move.
    """

    move: Move
    game_count: int
    win_count: int
    draw_count: int
    loss_count: int


class GameCollection(ABC):
    """Abstract collection of games, addressed by zero-based index."""

    name: str

    @property
    @abstractmethod
    def game_count(self) -> int:
        """The number of games in the collection."""

    @abstractmethod
    def search_game_indexes(
        self, search: str = "", sort_column: Column = Column.NUMBER, descending: bool = False
    ) -> Sequence[int]:
        """Return the indexes of the games that match every term of the query `search`, ordered by `sort_column`.

        `descending` reverses the order. Terms are matched against the players, variant, score, date, opening and
        headers.
        """

    @abstractmethod
    def get_row_cells(self, game_index: int) -> dict[Column, str]:
        """Return the table row of the game at `game_index`."""

    @abstractmethod
    def get_tree(self, game_index: int) -> GameTree:
        """Return the game at `game_index` with its annotations."""

    @abstractmethod
    def filter_games(self, search: str) -> GameCollection:
        """Return a new collection of only the games that match the query `search`."""

    @abstractmethod
    def _count_games_by_move_and_result(
        self, symmetric_positions: Iterable[Position]
    ) -> Counter[tuple[Position, Move, str]]:
        """Count the games that reach one of `symmetric_positions`, the rotations and reflections of one position.

        Return a counter keyed by (position, move played in that position, game result for the side to move).
        """

    def get_preview(self, game_index: int) -> tuple[Position, str]:
        """Return the final position of the game at `game_index`, and a caption with its event, result and opening."""
        game, cells = self.get_tree(game_index).game, self.get_row_cells(game_index)
        event_text = ", ".join(cells[column] for column in (Column.EVENT, Column.DATE) if cells[column])
        summary = f"{messages.format_move_count(game.history)}. {game.outcome or 'Not finished.'}"
        return game.history.position, f"{event_text}\n{summary} {messages.format_opening_name(game.history)}".strip()

    def get_move_stats(self, position: Position) -> list[MoveStats]:
        """Return statistics for the moves played in `position`, most frequent first.

        Games that reach `position` by transposition, rotation or reflection are included. Moves that are equivalent by
        symmetry are counted together, under whichever was played most often.
        """
        inverse_symmetries: dict[Position, list[Symmetry]] = defaultdict(list)
        for symmetry in SYMMETRIES:
            inverse_symmetries[transform_position(position, symmetry)].append(invert_symmetry(symmetry))
        results: dict[frozenset[Move], Counter[str]] = defaultdict(Counter)
        exact_move_counts: Counter[Move] = Counter()
        for (symmetric_position, move, result), count in self._count_games_by_move_and_result(
            inverse_symmetries
        ).items():
            results[
                frozenset(
                    transform_move(move, inverse_symmetry)
                    for inverse_symmetry in inverse_symmetries[symmetric_position]
                )
            ][result] += count
            exact_move_counts[move] += count if symmetric_position == position else 0
        move_stats = [
            MoveStats(
                max(sorted(moves), key=exact_move_counts.__getitem__),
                result_counts.total(),
                result_counts["win"],
                result_counts["draw"],
                result_counts["loss"],
            )
            for moves, result_counts in results.items()
        ]
        return sorted(move_stats, key=lambda stats: (-stats.game_count, stats.move))


class InMemoryCollection(GameCollection):
    """Game collection held in memory, in source order."""

    def __init__(self, name: str, trees: Iterable[GameTree]) -> None:
        self.name = name
        self.entries = [
            build_collection_entry(game_number, tree, find_opening_name(tree.game.history))
            for game_number, tree in enumerate(trees, 1)
        ]

    @property
    @override
    def game_count(self) -> int:
        return len(self.entries)

    def search_entries(
        self, search: str = "", sort_column: Column = Column.NUMBER, descending: bool = False
    ) -> list[CollectionEntry]:
        """Return the entries of the games that match the query `search`, ordered by `sort_column`. `descending`
        reverses the order.
        """
        return [self.entries[game_index] for game_index in self.search_game_indexes(search, sort_column, descending)]

    @override
    def search_game_indexes(
        self, search: str = "", sort_column: Column = Column.NUMBER, descending: bool = False
    ) -> list[int]:
        terms = parse_search_terms(search)
        game_indexes = [
            game_index
            for game_index, entry in enumerate(self.entries)
            if all(word in entry.search_text for word in terms)
        ]
        game_indexes.sort(key=lambda game_index: get_sort_key(sort_column, self.entries[game_index].cells[sort_column]))
        return game_indexes[::-1] if descending else game_indexes

    @override
    def get_row_cells(self, game_index: int) -> dict[Column, str]:
        return self.entries[game_index].cells

    @override
    def get_tree(self, game_index: int) -> GameTree:
        return self.entries[game_index].tree

    @override
    def filter_games(self, search: str) -> InMemoryCollection:
        return InMemoryCollection(f"{self.name} with “{search}”", map(self.get_tree, self.search_game_indexes(search)))

    @override
    def _count_games_by_move_and_result(
        self, symmetric_positions: Iterable[Position]
    ) -> Counter[tuple[Position, Move, str]]:
        positions_by_masks = {
            (symmetric_position.black, symmetric_position.white): symmetric_position
            for symmetric_position in symmetric_positions
        }
        position, black_masks = next(iter(positions_by_masks.values())), {black for black, _ in positions_by_masks}
        turn, magic = position.turn, [position.count_magic_discs(side) for side in Side]
        move_counts: Counter[tuple[Position, Move, str]] = Counter()
        for _, game, *_ in self.entries:
            history = game.history
            if type(history.start) is not type(position):
                continue
            for game_position, move in zip(history.positions, history.moves, strict=False):
                if (
                    game_position.black not in black_masks
                    or game_position.turn is not turn
                    or (game_position.black, game_position.white) not in positions_by_masks
                ):
                    continue
                if magic[BLACK] is None or [game_position.count_magic_discs(side) for side in Side] == magic:
                    move_counts[
                        positions_by_masks[game_position.black, game_position.white],
                        move,
                        game.outcome.get_result_for(turn) if game.outcome else "",
                    ] += 1
                    break
        return move_counts


def build_collection_entry(game_number: int, tree: GameTree, opening: str | None) -> CollectionEntry:
    """Build the table cells and search text for the game `tree`, whose opening is named `opening`.

    `game_number` is the game's one-based number in the table.
    """
    game = tree.game
    cells = {
        Column.NUMBER: str(game_number),
        Column.BLACK: game.names[BLACK],
        Column.WHITE: game.names[WHITE],
        Column.SCORE: pgn_tags.format_result(game).replace("1/2", "½"),
        Column.DATE: game.played_on,
        Column.EVENT: tree.tags.get("Event") or ("The Daily" if game.daily else game.variant.title),
        Column.OPENING: opening or "",
    }
    names = (_SIDE_PREFIXES[side] + word for side in Side for word in game.names[side].split())
    other_cells = (cells[column] for column in (Column.SCORE, Column.DATE, Column.EVENT, Column.OPENING))
    return CollectionEntry(
        tree,
        game,
        cells,
        _normalize_search_text("\n".join([*names, *other_cells, game.variant.title, *tree.tags.values()])),
    )


def parse_search_terms(search: str) -> list[str]:
    """Split the query `search` into the normalized substrings that a game's search text must contain.

    A term such as `black:ann` matches only a word in Black's name that starts with "ann".
    """
    terms = _normalize_search_text(strip_control_chars(search)).split()
    for side, side_prefix in _SIDE_PREFIXES.items():
        prefix = f"{side.display_name.lower()}:"
        terms = [side_prefix + word.removeprefix(prefix) if word.startswith(prefix) else word for word in terms]
    return terms


def _normalize_search_text(text: str) -> str:
    """Return `text` case-folded and without accents."""
    if not text.isascii():
        text = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return text.casefold()


def get_sort_key(column: Column, cell: str) -> float | str:
    """Return the sort key of the text `cell` in the table column `column`.

    In the score column, the key is Black's fraction of the points, and unfinished games sort first.
    """
    if column is Column.NUMBER:
        return int(cell)
    if column is not Column.SCORE:
        return cell.casefold()
    if cell == "*":
        return -1
    black, white = (0.5 if part == "½" else int(part) for part in cell.split("-"))
    return black / (black + white)


def create_user_games_loader(
    user: UserSession, progress: Callable[[int], object] = lambda count: None
) -> Callable[[SearchLimits], InMemoryCollection]:
    """Fetch `user`'s latest finished games, and return a function that parses them into a collection.

    The returned function is safe to call from any thread, and calls `progress` with the number of games parsed so far.
    """
    saved_games = user.store.games.iter_finished_games(user.player.id, MAX_GAME_COUNT)
    exceeds_limit = user.store.games.count_for_player(user.player.id, MAX_GAME_COUNT + 1) > MAX_GAME_COUNT

    def load_collection(search_limits: SearchLimits) -> InMemoryCollection:
        trees = []
        for stored_game in saved_games:
            if search_limits.cancelled:
                raise LoaError("stopped reading")
            trees.append(GameTree(stored_game.game))
            progress(len(trees))
        return InMemoryCollection(f"Your latest {len(trees):,} games" if exceeds_limit else OWN_GAMES_NAME, trees)

    return load_collection
