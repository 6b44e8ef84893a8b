"""The `LoadedGames` class, which holds the games and error messages from loading a record or a game index."""

from dataclasses import dataclass, field
from typing import Self

from loa_tui.rules import Game
from loa_tui.rules.game_tree import GameTree
lazy from loa_tui.analysis.study.collection import GameCollection, InMemoryCollection

# `dataclass` evaluates its fields' annotations, which would load the lazy import. An alias is evaluated on demand.
type _IndexedGames = GameCollection


@dataclass
class LoadedGames:
    """The games that were loaded from one source, and the error messages for the games that failed to load."""

    trees: list[GameTree]
    problems: list[str] = field(default_factory=list)
    """Error messages. A notice that the record was not read to its end comes first."""
    is_for_study: bool = False
    """Whether the games were opened for the analysis board rather than for a review."""
    name: str = "The record"
    indexed_collection: _IndexedGames | None = None
    """The games if they are indexed, in which case `trees` is empty."""
    exceeds_limit: bool = False
    """Whether the record has more readable games than `trees` was allowed to hold. `problems[0]` then says so."""

    @classmethod
    def from_game(cls, game: Game, is_for_study: bool = False) -> Self:
        return cls([GameTree(game)], is_for_study=is_for_study)

    def add_error_message(self, message: str, is_truncation: bool) -> None:
        """Add the error `message` to the list `problems`.

        `is_truncation` means that `message` reports that reading stopped early. Such a message is inserted first rather
        than appended, since the UI may show only the first error.
        """
        self.problems.insert(0 if is_truncation else len(self.problems), message)

    @property
    def games(self) -> list[Game]:
        return [tree.game for tree in self.trees]

    @property
    def needs_game_list(self) -> bool:
        """Whether the UI must show a list of games instead of opening a single game.

        This is true if several games were loaded, if loading reported an error, or if `indexed_collection` is set.
        """
        return bool(self.indexed_collection or self.problems or self.trees[1:])

    def to_collection(self) -> GameCollection:
        """Return the games as a searchable collection."""
        return self.indexed_collection or InMemoryCollection(self.name, self.trees)
