"""Batched Gumbel tree search (Danihelka et al., 2022) over the teacher."""

import math

import torch

from tools.train.loa.kernels import DEVICE, MOVE_SLOTS, capture_graph, create_zeros, launch_kernel, load_library
from tools.train.loa.teacher import Evaluator

# The number of root moves that sequential halving starts with.
MAX_CONSIDERED_MOVES = 12


def build_halving_schedule(move_count: int, simulation_count: int) -> list[int]:
    """Return the sequential halving schedule for `move_count` root moves, of length `simulation_count`.

    Each element is a visit count: that simulation selects among the root moves that have exactly that many visits.
    """
    if move_count <= 1:
        return list(range(simulation_count))
    schedule: list[int] = []
    visit_count, round_count = 0, math.ceil(math.log2(move_count))
    while len(schedule) < simulation_count:
        for _ in range(max(1, simulation_count // (round_count * move_count))):
            schedule += [visit_count] * move_count
            visit_count += 1
        move_count = max(2, move_count // 2)
    return schedule[:simulation_count]


class TreeSearch:
    """A search of each of the positions `roots` with `simulation_count` simulations, guided by `evaluator`.

    The caller may overwrite `roots` in place between searches. `search_roots` writes the results to four attributes:
    `best_moves` and their `values`, of shape (len(roots),), and the `moves` that do not lose immediately and their
    improved `policy`, of shape (len(roots), MOVE_SLOTS).
    """

    def __init__(self, evaluator: Evaluator, roots: torch.Tensor, simulation_count: int) -> None:
        self.evaluator, self.roots, self.simulation_count = evaluator, roots, simulation_count
        root_count = len(roots)
        self.best_moves, self.values = create_zeros(root_count, dtype=torch.int32), create_zeros(root_count)
        self.moves = create_zeros(root_count, MOVE_SLOTS, dtype=torch.int16)
        self.policy = create_zeros(root_count, MOVE_SLOTS)

        node_words = load_library().get_node_size() // 8
        self._nodes = create_zeros(root_count * (simulation_count + 1), node_words, dtype=torch.int64)
        schedules = [build_halving_schedule(count, simulation_count) for count in range(MAX_CONSIDERED_MOVES + 1)]
        self._schedules = torch.tensor(schedules, dtype=torch.int32, device=DEVICE)
        self._noise = create_zeros(root_count, MOVE_SLOTS)
        self._leaves, self._leaf_positions = create_zeros(root_count, dtype=torch.int32), roots.clone()
        self._run_expansion = capture_graph(self._expand_roots)
        self._run_simulation = capture_graph(self._simulate_once, prepare=self._expand_roots)

    def search_roots(self) -> None:
        """Search every root, with new Gumbel noise."""
        self._noise.exponential_().clamp_(min=1e-10).log_().neg_()
        self._run_expansion()
        for _ in range(self.simulation_count):
            self._run_simulation()
        self._launch_on_trees("read_roots", self._noise, self.moves, self.policy, self.best_moves, self.values)

    def sample_positions(self, count: int) -> torch.Tensor:
        """Return the positions of `count` random nodes. A node that no search has used is an empty board."""
        return self._nodes[torch.randint(len(self._nodes), (count,), device=DEVICE), :2]

    def _launch_on_trees(self, name: str, *arguments: torch.Tensor | int) -> None:
        launch_kernel(name, len(self.roots), self._nodes, self.simulation_count + 1, *arguments)

    def _evaluate_leaves(self) -> None:
        self._launch_on_trees("backup_leaves", self._leaves, *self.evaluator.evaluate_positions(self._leaf_positions))

    def _expand_roots(self) -> None:
        self._launch_on_trees("init_roots", self.roots, self._leaves, self._leaf_positions)
        self._evaluate_leaves()

    def _simulate_once(self) -> None:
        self._launch_on_trees(
            "select_leaves", self._noise, self._schedules, MAX_CONSIDERED_MOVES, self._leaves, self._leaf_positions
        )
        self._evaluate_leaves()
