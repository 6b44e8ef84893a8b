"""Build or extend a variant's opening book. An interrupted run resumes from the book file.

The engine scores the best moves of each book position, and the scores are propagated to the start position by negamax.
Each position must have at least one scored move that leads to a position outside the book.

Main lines are added in order of increasing cost (the drop-out expansion algorithm), and get the full
node limit. A position's cost is the sum of the costs of the moves that lead to it. Each move costs 1, plus a penalty
proportional to the difference between its score and the best move's score.

With --min-probability, every position that the player model reaches with at least that probability within --plies plies
is added. A less likely position gets a lower node limit, until a main line reaches it.
"""

import argparse
import heapq
import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from loa_tui.engine import book
from loa_tui.engine.book.storage import Book, BookEntry, BookMove
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import VARIANTS, History, Move, Position, Variant
from loa_tui.rules.opening_names import load_named_openings
from loa_tui.rules.symmetry import CanonicalPosition, compute_canonical_position
from loa_tui.rules.variants import REVERSI
from tools.engine.player_model import iter_likely_positions

NODES_PER_MOVE = 120_000
HASH_KILOBYTES = 2048
# A line's cost is measured in plies. An error of this many evaluation points costs one ply.
POINTS_PER_PLY = {"loa": 8, "reversi": 50}
# Maximum cost of a named opening, since players choose those regardless of their value.
NAMED_OPENING_COST = 10
# Named and low-cost positions get WIDE scored moves, for display on the analysis board.
WIDE_POSITIONS = 300
WIDE, NARROW = 8, 2
# Fraction by which the book grows before its values are propagated again.
GROWTH_PER_ROUND = 0.04
# Below this probability, a likely position's node limit falls with the square root of its probability.
FULL_SEARCH_PROBABILITY = 4e-3
LIKELY_BATCH_SIZE = 2000


@dataclass
class BookNode:
    """A book position with its move scores.

    `values` maps the canonical position after a move to that move's score, so symmetric moves share one entry.
    """

    position: Position
    node_count: int = 0
    """Node limit of its search per `NARROW` scored moves."""
    values: dict[CanonicalPosition, int] = field(default_factory=dict)

    @cached_property
    def children(self) -> dict[Move, CanonicalPosition]:
        return {
            move: compute_canonical_position(self.position.play_unchecked(move)) for move in self.position.legal_moves()
        }

    def get_child_position(self, canonical: CanonicalPosition) -> Position:
        return self.position.play_unchecked(next(move for move, child in self.children.items() if child == canonical))

    def list_moves(self) -> list[BookMove]:
        return [
            BookMove(move, self.values[canonical])
            for move, canonical in self.children.items()
            if canonical in self.values
        ]

    def update_move_scores(self, moves: list[BookMove]) -> None:
        self.values |= {self.children[move]: value for move, value in moves}


class SearchRequest(NamedTuple):
    """A request to score `width` moves that leave the book from `position`. `node_count` is as in `BookNode`."""

    position: Position
    width: int
    node_count: int


class BookBuilder:
    def __init__(
        self, variant: Variant, initial_book: Book, nodes_per_move: int = NODES_PER_MOVE, jobs: int = 1
    ) -> None:
        self.start, self.full_node_count, self.jobs = variant.create_position(), NARROW * nodes_per_move, jobs
        lines = [opening.moves for opening in load_named_openings()] if variant is REVERSI else [[]]
        self.required = {
            compute_canonical_position(position): position
            for line in lines
            for position in History.from_moves(self.start, line).positions
        }
        self.nodes: dict[CanonicalPosition, BookNode] = {}
        self._load_nodes_from_book(initial_book)

    def _load_nodes_from_book(self, initial_book: Book) -> None:
        stack = [self.start]
        while stack:
            position = stack.pop()
            canonical = compute_canonical_position(position)
            if canonical not in self.nodes and (entry := initial_book.find_entry(position)):
                node = self.nodes[canonical] = BookNode(position, entry.node_count)
                node.update_move_scores(entry.moves)
                stack += [position.play_unchecked(move) for move, _ in entry.moves]

    def to_book(self) -> Book:
        return Book.from_entries(
            (node.position, BookEntry(node.list_moves(), node.node_count)) for node in self.nodes.values()
        )

    def count_fully_searched_positions(self) -> int:
        return sum(node.node_count >= self.full_node_count for node in self.nodes.values())

    def expand_main_lines(self, max_count: int) -> None:
        """Search one batch of positions with the full node limit, until at most `max_count` positions have had it.

        If the book lacks any position in `self.required`, the batch consists of those positions. Otherwise
        `_select_frontier_positions` selects it.
        """
        count = self.count_fully_searched_positions()
        positions = [position for canonical, position in self.required.items() if canonical not in self.nodes]
        positions = positions or self._select_frontier_positions(
            min(int(count * GROWTH_PER_ROUND) + 1, max_count - count)
        )
        width = WIDE if count < len(self.required) + WIDE_POSITIONS else NARROW
        self.run_searches([SearchRequest(position, width, self.full_node_count) for position in positions])

    def list_likely_position_requests(self, min_probability: float, max_ply_count: int) -> list[SearchRequest]:
        """Return requests, parents first, for the likely positions that have had less than half of their node limit.

        `min_probability` and `max_ply_count` are as in `iter_likely_positions`.
        """
        requests: dict[CanonicalPosition, SearchRequest] = {}
        for position, probability in iter_likely_positions(self.start, min_probability, max_ply_count):
            node_count = math.ceil(self.full_node_count * min(math.sqrt(probability / FULL_SEARCH_PROBABILITY), 1))
            node = self.nodes.get(canonical := compute_canonical_position(position))
            if not node or 2 * node.node_count < node_count:
                requests.setdefault(canonical, SearchRequest(position, NARROW, node_count))
        return list(requests.values())

    def run_searches(self, requests: list[SearchRequest]) -> None:
        """Add the positions of `requests` to the book, search them, and update the scores of all book moves.

        Each position must be one move from a book position, or from another position in `requests`.
        """
        while requests:
            for request in requests:
                self.nodes.setdefault(compute_canonical_position(request.position), BookNode(request.position))
            with ThreadPoolExecutor(self.jobs) as pool:
                list(pool.map(self._run_search, requests))
            requests = [
                SearchRequest(node.position, 1, node.node_count)
                for node in self.nodes.values()
                if self._needs_out_of_book_move(node)
            ]
        self._propagate_negamax_values()

    def _run_search(self, request: SearchRequest) -> None:
        """Replace the scores of the moves that leave the book from `request.position`."""
        node = self.nodes[compute_canonical_position(request.position)]
        node.node_count = request.node_count
        node.values = {child: value for child, value in node.values.items() if child in self.nodes}
        book_moves = {move for move, child in node.children.items() if child in self.nodes}
        if width := min(request.width, len(node.children) - len(book_moves)):
            search_limits = SearchLimits(request.node_count * width // NARROW)
            *_, lines = Engine(node.position, HASH_KILOBYTES).iterate_multipv(
                History.from_moves(node.position), search_limits, width, excluded_moves=book_moves
            )
            node.update_move_scores([BookMove(line.move, line.score) for line in lines])

    def _needs_out_of_book_move(self, node: BookNode) -> bool:
        return all(child in self.nodes for child in node.values) and any(
            child not in self.nodes for child in node.children.values()
        )

    def _propagate_negamax_values(self) -> None:
        """Recursively set the score of each move that leads to a book position to the negated best score of that
        position.

        This includes legal moves that had no score before.
        """
        best: dict[CanonicalPosition, int] = {}

        def compute_negamax_value(canonical: CanonicalPosition) -> int:
            if canonical not in best:
                node = self.nodes[canonical]
                # Provisional value, used if a line repeats this position.
                best[canonical] = max(node.values.values(), default=0)
                node.values |= {
                    child: -compute_negamax_value(child) for child in node.children.values() if child in self.nodes
                }
                best[canonical] = max(node.values.values())
            return best[canonical]

        compute_negamax_value(compute_canonical_position(self.start))

    def _select_frontier_positions(self, count: int) -> list[Position]:
        """Return the next `count` positions to search with the full node limit, selected with Dijkstra's algorithm.

        The graph's edges are moves. An edge costs 1, plus a penalty proportional to the difference between the move's
        score and the best move's score.
        """
        points_per_ply = POINTS_PER_PLY[self.start.FAMILY]
        root = compute_canonical_position(self.start)
        queue = sorted(
            (0.0 if canonical == root else NAMED_OPENING_COST, canonical, canonical) for canonical in self.required
        )
        visited = set()
        frontier: list[Position] = []
        while queue and len(frontier) < count:
            cost, canonical, parent = heapq.heappop(queue)
            if canonical in visited:
                continue
            visited.add(canonical)
            if (node := self.nodes.get(canonical)) and node.node_count < self.full_node_count:
                frontier.append(node.position)
            elif node:
                best = max(node.values.values())
                for child, value in node.values.items():
                    heapq.heappush(queue, (cost + 1 + (best - value) / points_per_ply, child, canonical))
            elif not (position := self.nodes[parent].get_child_position(canonical)).get_outcome():
                frontier.append(position)
        return frontier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("game", choices=VARIANTS)
    parser.add_argument("positions", type=int, help="target number of positions with the full node limit")
    parser.add_argument("--min-probability", type=float, help="first add every position that is this likely")
    parser.add_argument("--plies", type=int, default=4, help="greatest depth of a likely position")
    parser.add_argument("--nodes", type=int, default=NODES_PER_MOVE, help="full node limit per scored move")
    parser.add_argument("--jobs", type=int, default=1, help="parallel searches")
    parser.add_argument("--file", type=Path, help="book file to use instead of the bundled one")
    args = parser.parse_args()
    variant = VARIANTS[args.game]
    path = args.file or book.get_book_path(variant)
    builder = BookBuilder(variant, Book.load(path) if path.exists() else Book(), args.nodes, args.jobs)
    requests = builder.list_likely_position_requests(args.min_probability, args.plies) if args.min_probability else []
    with tqdm(total=len(requests), desc="Likely positions", unit="position") as progress:
        for batch in itertools.batched(requests, LIKELY_BATCH_SIZE, strict=False):
            builder.run_searches(list(batch))
            builder.to_book().save(path)
            progress.update(len(batch))
    with tqdm(total=args.positions, desc="Main lines", unit="position") as progress:
        while (count := builder.count_fully_searched_positions()) < args.positions:
            progress.update(count - progress.n)
            builder.expand_main_lines(args.positions)
            builder.to_book().save(path)


if __name__ == "__main__":
    main()
