"""Parsing and formatting of PGN movetext annotations: comments, NAGs and variations.

The mainline is replayed first. The raw movetext is buffered, and `annotate_tree` adds its annotations on demand.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

from loa_tui.records import move_syntax, tokenizer
from loa_tui.rules import PASS, LoaError
from loa_tui.rules.game_tree import MAX_COMMENT_LENGTH, MAX_NODE_COUNT, NAG_SYMBOLS, GameNode, GameTree, TreeLimitError
from loa_tui.text import quote_input

_MAX_WARNING_COUNT = 20
_MORE_WARNINGS_MESSAGE = f"more variations stop at a bad move; only the first {_MAX_WARNING_COUNT} problems are listed"
_MAX_NAG_COUNT = 8


def add_comment(tree: GameTree, node: GameNode, text: str, is_starting_comment: bool = False) -> None:
    """Append `text` to the comment of `node`, or to the comment before its move if `is_starting_comment` is true.

    If the comment would exceed `MAX_COMMENT_LENGTH`, drop `text` and add a message to `tree.warnings`.
    """
    try:
        node.add_comment(text, is_starting_comment)
    except LoaError as error:
        if str(error) not in tree.warnings:
            tree.warnings.append(str(error))


class GameTreeBuilder:
    """A visitor that adds the moves, comments and NAGs of PGN movetext to the game tree `tree`.

    After an illegal move in a variation, the rest of that variation is skipped and parsing continues.
    """

    def __init__(self, tree: GameTree) -> None:
        self.tree = tree
        self.is_mainline = True
        self._node = tree.root
        self._variation_stack: list[tuple[GameNode, bool, bool]] = []
        self._is_skipping_variation = False
        self._starting_comment: str | None = None
        """The comment text before the current variation's first move, or None after that move."""
        self._node_count = len(tree.game.history.moves)

    @property
    def is_before_first_move(self) -> bool:
        """Whether no move or variation has been visited yet."""
        return self._node.parent is None and not self._variation_stack

    def begin_variation(self, replaces_last_move: bool, continues_mainline: bool = False) -> None:
        """Start a variation at the current node, or at its parent if `replaces_last_move` is true.

        If `continues_mainline` is true, the variation's moves are matched to the tree's existing mainline nodes instead
        of being added. SGF needs this, because its first variation at each node is the mainline.
        """
        is_whole_game = continues_mainline and not self._variation_stack
        self._variation_stack.append((self._node, self.is_mainline, self._is_skipping_variation))
        self.is_mainline = continues_mainline
        self._starting_comment = None if is_whole_game else self._starting_comment or ""
        if replaces_last_move and self._node.parent:
            self._node = self._node.parent

    def end_variation(self) -> None:
        """End the current variation. If it had a comment but no moves, attach the comment to the enclosing node."""
        if self._variation_stack:
            pending_comment, was_skipped = self._starting_comment or "", self._is_skipping_variation
            self._node, self.is_mainline, self._is_skipping_variation = self._variation_stack.pop()
            self._starting_comment = None
            if not was_skipped:
                self.visit_comment(pending_comment)

    def visit_comment(self, text: str) -> None:
        """Attach the comment `text` to the last move, or to the root if there is none."""
        if self._starting_comment is not None:
            self._starting_comment = f"{self._starting_comment} {text}"[: MAX_COMMENT_LENGTH + 1]
        elif not self._is_skipping_variation:
            add_comment(self.tree, self._node, text)

    def visit_nag(self, nag: int) -> None:
        """Add `nag` to the last move, unless it is a duplicate or the move has `_MAX_NAG_COUNT` NAGs."""
        node = self._node
        if (
            node.parent
            and not self._is_skipping_variation
            and self._starting_comment is None
            and len(node.nags) < _MAX_NAG_COUNT
        ):
            node.nags += () if nag in node.nags else (nag,)

    def visit_move(self, text: str) -> None:
        """Advance the current node to the move written as `text`.

        Inside a variation, add a node for the move. On the mainline, ignore `text` unless it matches the game's next
        move.
        """
        if self._is_skipping_variation or not (
            node := self._match_mainline_move(text) if self.is_mainline else self._add_variation_move(text)
        ):
            return
        self._node, starting_comment, self._starting_comment = node, self._starting_comment, None
        add_comment(self.tree, node, starting_comment or "", is_starting_comment=True)

    def _match_mainline_move(self, text: str) -> GameNode | None:
        node = self._node
        if node.children and node.children[0].move == PASS and text not in move_syntax.PASS_SPELLINGS:
            node = node.children[0]
        try:
            is_next = node.children and move_syntax.parse_move(node.position, text) == node.children[0].move
        except LoaError:
            return None
        return node.children[0] if is_next else None

    def _add_variation_move(self, text: str) -> GameNode | None:
        self._node_count += 1
        if self._node_count > MAX_NODE_COUNT:
            raise TreeLimitError
        node = self._node
        try:
            if text not in move_syntax.PASS_SPELLINGS and node.position.legal_moves() == [PASS]:
                node = node.children[0] if node.children else node.add_variation(PASS)
            if not node.children and node.is_mainline:
                raise LoaError("it goes on after the end of the game")
            return node.add_variation(move_syntax.parse_move(node.position, text))
        except LoaError as error:
            self._is_skipping_variation = True
            if len(self.tree.warnings) < _MAX_WARNING_COUNT:
                location = (
                    f"move {(node.ply + self.tree.root.position.turn) // 2 + 1} ({node.position.turn.display_name})"
                )
                self.tree.warnings.append(f"a variation stops before {location}, {quote_input(text)}: {error}")
            elif _MORE_WARNINGS_MESSAGE not in self.tree.warnings:
                self.tree.warnings.append(_MORE_WARNINGS_MESSAGE)
            return None


@contextmanager
def open_tree_builder(tree: GameTree) -> Iterator[GameTreeBuilder]:
    """Yield a builder for `tree`. If `MAX_NODE_COUNT` is exceeded, drop all variations and add a warning."""
    try:
        yield GameTreeBuilder(tree)
    except TreeLimitError as error:
        tree.drop_variations()
        tree.warnings.insert(0, f"{error}; only the main line is kept")


ANNOTATION_PATTERN = re.compile(r"[{(;!?$]")
"""A pattern that matches somewhere in any movetext that has annotations."""
_TOKEN = re.compile(
    r"\{(?P<comment>[^}]*)\}?|(?<!\S)[:;]-[()]"
    # Parentheses that do not start with a move or a move number contain a comment.
    r"|(?<!\s[:;]-)\((?P<prose>\s*+(?!\d*[.\s]*l?[a-h]?[1-8]?x?[a-z]\d|\d+\.|pass|--|[({])[^(){}]*)\)"
    r"|(?P<bracket>(?<!\s[:;]-)[()])|\[[^][]*\]|(?P<semicolon>;)|(?P<text>[^{();[]+)",
    re.IGNORECASE,
)
_NAGS_BY_SYMBOL = {symbol: nag for nag, symbol in NAG_SYMBOLS.items()}
_SQUARE = re.compile(r"[a-h][1-8]")
# PGN can't escape braces or newlines in a comment, so they are written as HTML numeric character references.
_ESCAPED = re.compile(r"&#(10|38|123|125);")
_TO_ESCAPE = re.compile(r"[{}\n]|&(?=#(?:10|38|123|125);)")
# Never wrap before these characters, which at the start of a line denote an e-mail quote, a tag or a comment.
_BREAK_IN_COMMENT = re.compile(r" (?![>[%])")
_LINE_WIDTH = 79


def annotate_tree(tree: GameTree, text: str, has_semicolon_comments: bool) -> None:
    """Add the comments, NAGs and variations in the PGN movetext `text` to `tree`.

    If `has_semicolon_comments` is true, ";" starts a comment that extends to the end of the line.
    """
    with open_tree_builder(tree) as builder:
        offset = 0
        while token := _TOKEN.search(text, offset):
            offset = token.end()
            if token["comment"] is not None:
                builder.visit_comment(
                    _ESCAPED.sub(lambda match: chr(int(match[1])), _collapse_whitespace(token["comment"]))
                )
            elif token["prose"] and (has_semicolon_comments or not builder.is_before_first_move):
                builder.visit_comment(_collapse_whitespace(token["prose"]))
            elif token["bracket"] == "(":
                builder.begin_variation(replaces_last_move=True)
            elif token["bracket"]:
                builder.end_variation()
            elif token["semicolon"] and has_semicolon_comments:
                end = text.find("\n", offset)
                offset, start = len(text) if end < 0 else end, offset
                builder.visit_comment(text[start:offset])
            elif token["text"]:
                for chunk in move_syntax.split_move_text_into_chunks(token["text"]):
                    _visit_moves_and_nags(builder, chunk)


def _collapse_whitespace(text: str) -> str:
    """Return `text` with each run of whitespace replaced by one space.

    Return `text` unchanged if its length is at least twice `MAX_COMMENT_LENGTH`, since such a comment is discarded.
    """
    return " ".join(text.split()) if len(text) < 2 * MAX_COMMENT_LENGTH else text


def _visit_moves_and_nags(builder: GameTreeBuilder, text: str) -> None:
    start, from_name, is_after_move = builder.tree.root.position, "", True
    for token in tokenizer.tokenize_line(move_syntax.normalize_move_text(text)):
        if start.HAS_MOVING_PIECES and not from_name and _SQUARE.fullmatch(token[0]):
            from_name = token[0]
        elif token["move"]:
            is_after_move = tokenizer.is_move(token[0]) or tokenizer.is_mistyped_move(token[0])
            # Skip prose between moves, and its punctuation.
            for move in move_syntax.SPLITTERS[start.FAMILY](from_name + token[0]) if is_after_move else ():
                builder.visit_move(move)
            from_name = ""
        elif token[0].startswith("$") and len(token[0]) <= len("$255"):
            builder.visit_nag(int(token[0][1:]))
        elif is_after_move and (symbol := token[0].strip("#+.,;|")) in _NAGS_BY_SYMBOL:
            builder.visit_nag(_NAGS_BY_SYMBOL[symbol])


class _PendingMove(NamedTuple):
    """A game tree node that `format_movetext_tokens` has not formatted yet, with its move numbering state."""

    node: GameNode
    ply_index: int
    """The zero-based index in the move numbering, where Black's moves are even."""
    needs_move_number: bool
    """Whether the move number is written even for a move by White."""
    opens_variation: bool = False


def _format_comment(text: str) -> list[str]:
    escaped = _TO_ESCAPE.sub(lambda match: f"&#{ord(match[0])};", text)
    return [f"{{{escaped}}}"] if text else []


def format_movetext_tokens(root: GameNode, include_passes: bool = True) -> list[str]:
    """Format the game tree `root` as PGN movetext, and return a list of its move numbers, moves and comments.

    If `include_passes` is false, passes are neither written nor counted in the move numbers.
    """
    tokens = _format_comment(root.comment)
    # None closes a variation.
    stack: list[_PendingMove | None] = [_PendingMove(child, root.position.turn, True) for child in root.children[:1]]
    while stack:
        if not (entry := stack.pop()):
            tokens[-1] += ")"
            continue
        node, ply_index = entry.node, entry.ply_index
        is_written, move_tokens = include_passes or node.move != PASS, _format_comment(node.starting_comment)
        if is_written and (ply_index % 2 == 0 or entry.needs_move_number or node.starting_comment):
            move_tokens.append(f"{ply_index // 2 + 1}{'...' if ply_index % 2 else '.'}")
        move_tokens += [node.move_text + node.nag_suffix] if is_written else []
        if entry.opens_variation:
            move_tokens[:1] = ["(" + "".join(move_tokens[:1])]
        tokens += [*move_tokens, *_format_comment(node.comment)]
        alternatives = node.siblings[1:] if node.siblings[0] is node else []
        needs_move_number = bool(node.comment or alternatives) or (entry.needs_move_number and not is_written)
        stack += [_PendingMove(child, ply_index + is_written, needs_move_number) for child in node.children[:1]]
        for alternative in reversed(alternatives):
            stack += [None, _PendingMove(alternative, ply_index, True, opens_variation=True)]
    return tokens


def wrap_tokens(tokens: Iterable[str]) -> str:
    """Join `tokens` into lines of at most `_LINE_WIDTH` characters, breaking comments at spaces."""
    lines: list[str] = []
    for word in chain.from_iterable(_BREAK_IN_COMMENT.split(text) if "{" in text else [text] for text in tokens):
        if lines and len(lines[-1]) + len(word) < _LINE_WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return "\n".join(lines)


# Many short strings take far more memory than a few joined ones.
_CHUNK_LENGTH = 4000


class MovetextBuffer:
    """A buffer of movetext lines, addressed by character offsets in the joined text."""

    def __init__(self) -> None:
        self._chunks: list[str] = []
        self.length = 0
        self.line_offset = 0
        """The offset at which the last line starts."""

    def append_line(self, line: str) -> None:
        self.line_offset = self.length
        self.length += len(line) + 1
        if self._chunks and len(self._chunks[-1]) < _CHUNK_LENGTH:
            self._chunks[-1] += f"\n{line}"
        else:
            self._chunks.append(line)

    def get_text(self) -> str:
        return "\n".join(self._chunks)

    def discard_text_before(self, offset: int) -> None:
        """Delete the text before `offset`, which must be the start of a line."""
        self._chunks = [self.get_text()[offset:]]
        self.length -= offset
        self.line_offset -= offset
