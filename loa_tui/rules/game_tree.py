"""A game with its annotations: tags, comments, variations and NAGs (PGN's numeric annotation glyphs, such as "??").

A tree can be thousands of plies deep, so code that traverses one must not be recursive.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from loa_tui.rules.errors import IllegalMove, LoaError
from loa_tui.rules.game import Game
from loa_tui.rules.history import History
from loa_tui.rules.position import Move, Position
from loa_tui.rules.symmetry import Symmetry, transform_history, transform_move, transform_position
from loa_tui.text import strip_control_chars

MAX_NODE_COUNT = 20_000
"""The maximum number of moves in a tree, over all variations."""
MAX_LINE_PLY_COUNT = 10_000
"""The maximum depth of a node, in plies from the root."""
MAX_COMMENT_LENGTH = 100_000
"""The maximum number of characters in one move's comment."""
NAG_SYMBOLS = {1: "!", 2: "?", 3: "!!", 4: "??", 5: "!?", 6: "?!"}
"""The symbol of each move-quality NAG (PGN's numeric annotation glyph). Other NAGs are formatted like $14."""


class TreeLimitError(LoaError):
    """Raised when a tree would exceed `MAX_NODE_COUNT`."""

    def __init__(self) -> None:
        super().__init__(f"its variations have more than {MAX_NODE_COUNT:,} moves, which is the limit")


def normalize_comment(comment: str) -> str:
    """Return `comment` with control characters removed and whitespace collapsed in each line."""
    return "\n".join(" ".join(strip_control_chars(line).split()) for line in comment.splitlines()).strip()


class GameNode:
    """A position and the move that led to it. `children[0]` is the main variation."""

    __slots__ = ("children", "comment", "move", "nags", "parent", "ply", "position", "starting_comment")

    def __init__(self, position: Position, move: Move | None = None, parent: GameNode | None = None) -> None:
        self.position, self.move, self.parent = position, move, parent
        self.ply: int = parent.ply + 1 if parent else 0
        self.children: list[GameNode] = []
        self.comment = ""
        self.starting_comment = ""
        """The comment before the move, at the start of a variation."""
        self.nags: tuple[int, ...] = ()

    @property
    def nag_suffix(self) -> str:
        """The node's numeric annotation glyphs (NAGs), formatted as a suffix of the move, such as "??" or "! $14"."""
        first_nag = next((nag for nag in self.nags[:1] if nag in NAG_SYMBOLS), None)
        return (NAG_SYMBOLS[first_nag] if first_nag else "") + "".join(
            f" ${nag}" for nag in self.nags[bool(first_nag) :]
        )

    @property
    def combined_comment(self) -> str:
        """`starting_comment` and `comment`, joined by a space."""
        return f"{self.starting_comment} {self.comment}".strip()

    @property
    def move_text(self) -> str:
        """This node's move, formatted for display. The text is empty for the root node, which has no move."""
        return self.parent.position.format_move(self.move) if self.parent and self.move else ""

    @property
    def siblings(self) -> list[GameNode]:
        """The parent's children, including this node."""
        return self.parent.children if self.parent else [self]

    @property
    def is_mainline(self) -> bool:
        """Whether every node from the root to this one is its parent's first child."""
        return all(node.siblings[0] is node for node in self.get_path())

    def get_path(self) -> list[GameNode]:
        """Return the nodes from the root to this node, inclusive."""
        nodes = [self]
        while parent := nodes[-1].parent:
            nodes.append(parent)
        return nodes[::-1]

    def get_variation_indexes(self) -> list[int]:
        """Return the child index of each node on the path from the root to this node."""
        return [node.siblings.index(node) for node in self.get_path()[1:]]

    def get_descendant(self, variation_indexes: list[int]) -> GameNode:
        """Return the node reached by following the child indexes in `variation_indexes`."""
        node = self
        for index in variation_indexes:
            node = node.children[index]
        return node

    def build_history(self) -> History:
        """Return the history of the moves from the root to this node."""
        path = self.get_path()
        return History(tuple(node.position for node in path), tuple(node.move for node in path if node.move))

    def get_last_node(self) -> GameNode:
        """Return the leaf reached by following first children from this node."""
        node = self
        while node.children:
            node = node.children[0]
        return node

    def iter_nodes(self) -> Iterator[GameNode]:
        """Yield this node and its descendants in depth-first pre-order."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)

    def add_variation(self, move: Move) -> GameNode:
        """Append a child node for `move`, and return that node.

        Raise `IllegalMove` if `move` is illegal, or if the node would be more than `MAX_LINE_PLY_COUNT` plies deep.
        """
        if self.ply >= MAX_LINE_PLY_COUNT:
            raise IllegalMove(f"a line has at most {MAX_LINE_PLY_COUNT:,} moves")
        if self._is_threefold_repetition():
            raise IllegalMove("the game is over")
        self.children.append(child := GameNode(self.position.play(move), move, self))
        return child

    def add_comment(self, text: str, is_starting_comment: bool = False) -> None:
        """Append `text` to `comment`, or to `starting_comment` if `is_starting_comment` is set.

        Raise `LoaError` if the result would exceed `MAX_COMMENT_LENGTH`.
        """
        if len(self.starting_comment if is_starting_comment else self.comment) + len(text) > MAX_COMMENT_LENGTH:
            raise LoaError(
                f"a comment of more than {MAX_COMMENT_LENGTH:,} characters, which is the limit, was left out"
            )
        if is_starting_comment:
            self.starting_comment = f"{self.starting_comment} {normalize_comment(text)}".strip()
        else:
            self.comment = f"{self.comment} {normalize_comment(text)}".strip()

    def _is_threefold_repetition(self) -> bool:
        position, occurrence_count, node = self.position, 1, self
        while position.HAS_MOVING_PIECES and node.parent and node.parent.parent:
            node = node.parent.parent
            occurrence_count += node.position.black == position.black and node.position.white == position.white
        return occurrence_count >= 3


class GameTree:
    """A game with comments and variations.

    `tags` holds the PGN tags that do not correspond to a field of `Game`, and `warnings` holds non-fatal parse errors.
    """

    def __init__(self, game: Game, tags: Mapping[str, str] | None = None) -> None:
        self._game = game
        self.tags = dict(tags or {})
        self.warnings: list[str] = []

    @cached_property
    def root(self) -> GameNode:
        """The root node. Nodes are built on first access, so a game with no annotations allocates none."""
        history = self._game.history
        root = node = GameNode(history.start)
        for move, position in zip(history.moves, history.positions[1:], strict=True):
            node.children.append(GameNode(position, move, node))
            node = node.children[0]
        return root

    @property
    def game(self) -> Game:
        """The mainline as a `Game`. If the mainline was edited, `Game.declared_outcome` and `Game.daily` are None."""
        if "root" not in vars(self) or (history := self.root.get_last_node().build_history()) == self._game.history:
            return self._game
        return replace(self._game, history=history, declared_outcome=None, daily=None, given_ply_count=0)

    def copy(self) -> GameTree:
        """Return a deep copy of the tree."""
        tree = GameTree(self._game, self.tags)
        tree.warnings, copies = list(self.warnings), dict[GameNode | None, GameNode]()
        for node in self.root.iter_nodes():
            copies[node] = node_copy = GameNode(node.position, node.move, copies.get(node.parent))
            node_copy.comment, node_copy.starting_comment, node_copy.nags = (
                node.comment,
                node.starting_comment,
                node.nags,
            )
            if node_copy.parent:
                node_copy.parent.children.append(node_copy)
        tree.root = copies[self.root]
        return tree

    def transform(self, symmetry: Symmetry) -> GameTree:
        """Return a copy of the tree with `symmetry` applied to every position and move.

        `Game.daily` is cleared, because the computer would have replied differently to the transformed moves.
        """
        tree = self.copy()
        tree._game = replace(self._game, history=transform_history(self._game.history, symmetry), daily=None)
        for node in tree.root.iter_nodes():
            node.position = transform_position(node.position, symmetry)
            node.move = node.move and transform_move(node.move, symmetry)
        return tree

    def count_annotations(self) -> dict[str, int]:
        """Return the number of annotations of each type, omitting types whose count is zero.

        The keys are "comment", "variation" and "mark", which counts moves that have a glyph such as "?" or "!".
        """
        nodes = list(self.root.iter_nodes()) if "root" in vars(self) else []
        counts = {
            "comment": sum(bool(node.comment) + bool(node.starting_comment) for node in nodes),
            "mark": sum(bool(node.nags) for node in nodes),
            "variation": sum(len(node.children[1:]) for node in nodes),
        }
        return {kind: count for kind, count in counts.items() if count}

    def drop_variations(self) -> None:
        """Remove all variations, and keep the mainline with its comments and NAGs."""
        for node in self.root.iter_nodes():
            del node.children[1:]
