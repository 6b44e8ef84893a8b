"""Substitution of the opening book's scores into the engine's lines, while the book is the deeper analysis."""

from collections.abc import Sequence
from dataclasses import replace

from loa_tui.engine.adapter import Analysis
from loa_tui.engine.book import is_book_deeper_than_search, list_applicable_book_moves, list_book_moves
from loa_tui.rules import History, Move, Position

_MAX_LINE_PLY_COUNT = 12


class BookLines:
    """The opening book's analysis of the last position of `history`."""

    def __init__(self, history: History) -> None:
        self._position = position = history.position
        self._values = dict(list_applicable_book_moves(history))
        leaf_values = [
            value for move, value in self._values.items() if not list_book_moves(position.play_unchecked(move))
        ]
        # The book's search ranked every move that it did not store below its best move that leaves the book.
        self._max_unlisted_score = max(leaf_values, default=min(self._values.values(), default=0)) - 1
        self._variations: dict[Move, tuple[Move, ...]] = {}

    def should_override(self, lines: Sequence[Analysis], node_count: int) -> bool:
        """Return whether the book is more reliable than `lines`, the result of a search of `node_count` nodes."""
        return (
            bool(self._values)
            and not any(line.exact for line in lines)
            and is_book_deeper_than_search(self._position, node_count)
        )

    def merge_lines(self, lines: Sequence[Analysis]) -> list[Analysis]:
        """Return a line for every book move and for every other move in `lines`, best first.

        Book moves get the book's scores. Other moves keep their distance from the best score, but stay below the book's
        best moves.
        """
        offset = max(self._values.values()) - lines[0].score
        merged = {line.move: replace(line, score=min(line.score + offset, self._max_unlisted_score)) for line in lines}
        for move, value in self._values.items():
            variation = self._get_variation(move)
            if move in merged and merged[move].line[: len(variation)] == variation:
                variation = merged[move].line
            merged[move] = Analysis(variation, value, False, lines[0].depth)
        return sorted(merged.values(), key=lambda line: (-line.score, line.move not in self._values, line.move))

    def _get_variation(self, move: Move) -> tuple[Move, ...]:
        if move not in self._variations:
            self._variations[move] = _build_book_variation(self._position, move)
        return self._variations[move]


def _build_book_variation(position: Position, move: Move) -> tuple[Move, ...]:
    """Return `move`, followed by the book's best moves until the line leaves the book."""
    moves = [move]
    while len(moves) < _MAX_LINE_PLY_COUNT and (
        replies := list_book_moves(position := position.play_unchecked(moves[-1]))
    ):
        moves.append(replies[0].move)
    return tuple(moves)
