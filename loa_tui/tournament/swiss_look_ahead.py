"""Look-ahead for a small Swiss tournament: choose pairings that force no avoidable repeat pairing in later rounds.

Players are the vertices of a graph, with one extra vertex for the bye. An edge connects two players who have not played
each other, and a round is a matching. A set of edges is represented as a bit mask.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

MAX_VERTEX_COUNT = 10

type Edge = tuple[int, int]
"""Two vertices in ascending order."""
type Matching = tuple[Edge, ...]


def generate_perfect_matchings(vertices: Sequence[int]) -> Iterator[Matching]:
    """Yield every way to split `vertices`, which are in ascending order and even in number, into pairs."""
    if not vertices:
        yield ()
    for partner in vertices[1:]:
        remaining = [vertex for vertex in vertices[1:] if vertex != partner]
        for matching in generate_perfect_matchings(remaining):
            yield ((vertices[0], partner), *matching)


def select_matching_with_fewest_future_repeats(
    candidates: Sequence[Matching], unplayed_edges: Iterable[Edge], round_count: int
) -> Matching:
    """Return the first matching in `candidates` that is round 1 of an optimal schedule of `round_count` rounds.

    `candidates` must be all the perfect matchings of the players, in order of preference. `unplayed_edges` are the
    pairs of players who have not played each other. An optimal schedule uses as many of `unplayed_edges` as possible in
    round 1, then in round 2, and so on.
    """
    search = _ScheduleSearch(candidates)
    edge_mask = _build_edge_mask(unplayed_edges)
    sizes = search.compute_optimal_matching_sizes(edge_mask, round_count)
    return next(
        matching
        for matching, mask in zip(candidates, search.matching_masks, strict=True)
        if (mask & edge_mask).bit_count() == sizes[0] and search.has_disjoint_matchings(edge_mask & ~mask, sizes[1:])
    )


def _build_edge_mask(edges: Iterable[Edge]) -> int:
    return sum(1 << (MAX_VERTEX_COUNT * lower + upper) for lower, upper in edges)


class _OddSetCover(NamedTuple):
    """An odd-set cover of a graph's edges, which gives an upper bound on the size of a matching.

    The cover consists of single vertices and of sets of 2k + 1 vertices. A matching has at most one edge at each single
    vertex, and at most k edges inside each set. `uncovered_mask` is the bit mask of the edges that are not covered.
    """

    capacity: int
    """The maximum number of covered edges in one matching."""
    uncovered_mask: int

    def compute_matching_size_bound(self, edge_mask: int, round_count: int) -> int:
        """Return an upper bound on the total size of `round_count` disjoint matchings in `edge_mask`."""
        return round_count * self.capacity + (edge_mask & self.uncovered_mask).bit_count()


class _ScheduleSearch:
    """A memoized depth-first search for disjoint matchings, pruned by an upper bound on their total size."""

    def __init__(self, perfect_matchings: Sequence[Matching]) -> None:
        self.matching_masks = [_build_edge_mask(matching) for matching in perfect_matchings]
        self._max_size = len(perfect_matchings[0])
        vertices = range(2 * self._max_size)
        self._induced_masks = [
            _build_edge_mask(combinations([vertex for vertex in vertices if subset >> vertex & 1], 2))
            for subset in range(1 << len(vertices))
        ]
        """For each subset of the vertices, the edges that have both ends in it."""
        self._incident_masks = [
            _build_edge_mask(edge for edge in combinations(vertices, 2) if vertex in edge) for vertex in vertices
        ]
        self._vertex_covers = [
            _OddSetCover(len(vertices) - subset.bit_count(), mask) for subset, mask in enumerate(self._induced_masks)
        ]
        self._covers: list[_OddSetCover] = []
        """The odd-set covers that have pruned a search branch. They are tried first, which is cheaper than finding a
        new cover.
        """
        self.has_disjoint_matchings = cache(self._has_disjoint_matchings)

    def compute_optimal_matching_sizes(self, edge_mask: int, round_count: int) -> tuple[int, ...]:
        """Return the edge counts of `round_count` edge-disjoint matchings in the graph whose edges are the bits of
        `edge_mask`.

        Of all feasible tuples of edge counts, the lexicographically greatest is returned.
        """
        sizes, size = tuple[int, ...](), self._max_size
        for _ in range(round_count):
            while size and not self.has_disjoint_matchings(edge_mask, (*sizes, size)):
                size -= 1
            sizes += (size,)
        return sizes

    def _has_disjoint_matchings(self, edge_mask: int, sizes: tuple[int, ...]) -> bool:
        """Return whether the edges in `edge_mask` contain disjoint matchings with the edge counts in `sizes`.

        `sizes` must be non-increasing. Only maximal matchings are tried, because every entry of `sizes` but the last is
        already known to be optimal.
        """
        if not any(sizes):
            return True
        if self._exceeds_matching_size_bound(edge_mask, sizes):
            return False
        branch_edges = self._compute_symmetry_breaking_edges(edge_mask, sizes.count(self._max_size))
        matchings = dict.fromkeys(mask & edge_mask for mask in self.matching_masks if mask & branch_edges)
        return any(
            self.has_disjoint_matchings(edge_mask & ~mask, sizes[1:])
            for mask in matchings
            if mask.bit_count() >= sizes[0]
        )

    def _compute_symmetry_breaking_edges(self, edge_mask: int, perfect_count: int) -> int:
        """Return the subset of the edge bit mask `edge_mask` on which the depth-first search branches.

        `perfect_count` is the number of disjoint perfect matchings still required. If it is 0, return `edge_mask`.
        Otherwise return the edges of the lowest-degree vertex, with `perfect_count - 1` of those edges removed. Each
        perfect matching uses a different edge of that vertex, so at least one matching uses a returned edge.
        """
        if not perfect_count:
            return edge_mask
        branch_edges = min((edge_mask & mask for mask in self._incident_masks), key=int.bit_count)
        for _ in range(perfect_count - 1):
            branch_edges &= branch_edges - 1
        return branch_edges

    def _exceeds_matching_size_bound(self, edge_mask: int, sizes: tuple[int, ...]) -> bool:
        """Return whether an upper bound proves that the graph `edge_mask` cannot contain the required disjoint
        matchings.

        `sizes` has the required edge count of each matching. The bounds come from vertex degrees and from odd-set
        covers.
        """
        # Within a run of equal sizes, only the longest prefix needs a check.
        prefix_lengths = [sizes.index(size) + sizes.count(size) for size in set(sizes)]
        totals = {length: sum(sizes[:length]) for length in prefix_lengths}
        degrees = [(edge_mask & mask).bit_count() for mask in self._incident_masks]
        if any(sum(min(degree, count) for degree in degrees) < 2 * total for count, total in totals.items()):
            return True
        if any(
            cover.compute_matching_size_bound(edge_mask, count) < totals[count]
            for cover in self._covers
            for count in totals
        ):
            return True
        for count, total in totals.items():
            if (cover := self._find_minimum_odd_set_cover(edge_mask, count)).compute_matching_size_bound(
                edge_mask, count
            ) < total:
                self._covers.append(cover)
                return True
        return False

    def _find_minimum_odd_set_cover(self, edge_mask: int, round_count: int) -> _OddSetCover:
        """Return the odd-set cover with the lowest upper bound on the total size of `round_count` matchings in
        `edge_mask`.
        """
        all_vertices = len(self._induced_masks) - 1
        # Each subset's best cover that uses all other vertices, and disjoint odd sets from within the subset.
        covers = self._vertex_covers.copy()
        savings = [0] * len(covers)
        for odd_set, odd_mask in enumerate(self._induced_masks):
            capacity, is_odd = divmod(odd_set.bit_count(), 2)
            if not is_odd or (saving := (edge_mask & odd_mask).bit_count() - round_count * capacity) <= 0:
                continue
            for rest in _generate_submasks(all_vertices ^ odd_set):
                if savings[rest] + saving > savings[subset := rest | odd_set]:
                    savings[subset] = savings[rest] + saving
                    covered_mask = odd_mask | self._induced_masks[rest] & ~covers[rest].uncovered_mask
                    covers[subset] = _OddSetCover(
                        covers[rest].capacity - odd_set.bit_count() + capacity,
                        self._induced_masks[subset] & ~covered_mask,
                    )
        return min(covers, key=lambda cover: cover.compute_matching_size_bound(edge_mask, round_count))


def _generate_submasks(mask: int) -> Iterator[int]:
    subset = mask
    while subset:
        yield subset
        subset = (subset - 1) & mask
    yield 0
