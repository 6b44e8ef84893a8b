"""Opening books, one per variant, and the choice of a book move. `python -m tools.engine.book` generates them."""

import random
from functools import cache
from pathlib import Path

from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.book.storage import Book, BookEntry, BookMove
from loa_tui.engine.opening_variety import CANDIDATE_COUNT, choose_varied_line, is_varied_ply
from loa_tui.rules import VARIANTS, History, Position, Variant
from loa_tui.rules.symmetry import CanonicalPosition, compute_canonical_position

# Approximate search speed of one thread in Lines of Action.
_NODES_PER_SECOND = 720_000


def get_book_path(variant: Variant) -> Path:
    """Return the path of the bundled book for `variant`."""
    return Path(__file__).with_name(f"{variant.key}.bin")


@cache
def load_bundled_book(variant: Variant) -> Book:
    """Load the bundled book for `variant`, and cache it."""
    return Book.load(get_book_path(variant))


def find_book_entry(position: Position) -> BookEntry | None:
    """Return the bundled book's entry for `position`, or None if `position` is not in the book."""
    books = (load_bundled_book(variant) for variant in VARIANTS.values() if variant.position_class is type(position))
    return next(filter(None, (book.find_entry(position) for book in books)), None)


def list_book_moves(position: Position) -> list[BookMove]:
    """Return the bundled book's moves for `position`, best first, or an empty list if `position` is not in the book."""
    return entry.moves if (entry := find_book_entry(position)) else []


def list_applicable_book_moves(history: History) -> list[BookMove]:
    """Return the book moves for the last position of `history`, or an empty list if that position is a repetition.

    The book's scores do not account for draws by repetition.
    """
    return list_book_moves(history.position) if history.positions.count(history.position) == 1 else []


def is_book_deeper_than_search(position: Position, node_count: int) -> bool:
    """Return whether the book's searches of `position` and its descendants total more than `node_count` nodes."""
    visited, stack, total_node_count = set[CanonicalPosition](), [position], 0
    while stack and total_node_count <= node_count:
        current = stack.pop()
        if (canonical := compute_canonical_position(current)) not in visited and (entry := find_book_entry(current)):
            visited.add(canonical)
            total_node_count += entry.node_count
            stack += [current.play_unchecked(move) for move, _ in reversed(entry.moves)]
    return total_node_count > node_count


def list_best_book_moves(history: History, seconds: float) -> list[BookMove]:
    """Return the book's best moves in the last position of `history`, if they can replace a search of `seconds`.

    A move qualifies if it has the best score, and the book's subtree for it has had more nodes than one thread searches
    in `seconds`. Return an empty list if the position is a repetition.
    """
    position, moves = history.position, list_applicable_book_moves(history)
    node_count = round(_NODES_PER_SECOND * get_adapter(position).relative_speed * seconds)
    return [
        entry
        for entry in moves
        if entry.value == moves[0].value and is_book_deeper_than_search(position.play_unchecked(entry.move), node_count)
    ]


def choose_book_line(history: History, seed: int, seconds: float) -> Analysis | None:
    """Return a book move and its score to replace a search of `seconds`, chosen at random by `seed`, or None.

    In the first plies, `choose_varied_line` selects the move, and the book must score enough candidates for it. Later,
    the move is one with the best score.
    """
    if not (best_moves := list_best_book_moves(history, seconds)):
        return None
    if not is_varied_ply(history):
        return random.Random(f"{seed} {len(history.moves)}").choice(best_moves).as_analysis()
    lines = [entry.as_analysis() for entry in list_book_moves(history.position)]
    if len(lines) < min(CANDIDATE_COUNT, len(history.legal_moves())):
        return None
    return choose_varied_line(history, lines, seed)
