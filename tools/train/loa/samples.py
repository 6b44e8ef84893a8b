"""The teacher's training samples, and their two sources: its own recent self-play, and the engine's games."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from tools.train.loa.board import apply_random_symmetries, list_legal_moves, play_moves
from tools.train.loa.files import GAME_RECORD, list_data_files
from tools.train.loa.kernels import DEVICE, MOVE_SLOTS, NO_RESULT, create_zeros
from tools.train.loa.returns import DISCOUNT, TD_LAMBDA
from tools.train.loa.teacher import Evaluator
from tools.train.loa.tree_search import TreeSearch

GAME_DTYPE = np.dtype([("position", "i8", 2), ("return", "f4"), ("best_move", "i2"), ("ply", "i2")])
"""`GAME_RECORD` for NumPy."""
# A self-play game that reaches this length is a draw.
MAX_GAME_PLIES = 150
# The replay buffer's size. A step is one ply of every game.
CAPACITY_STEPS = 800
# A return is updated for TD_HORIZON steps, and is not sampled in the first MIN_SAMPLE_AGE.
TD_HORIZON = 16
MIN_SAMPLE_AGE = 6
# Samples come from this many of the latest steps, plus a quarter of all steps.
MIN_WINDOW_STEPS = 30


class Samples(NamedTuple):
    """A batch of training samples.

    `policy` has the target probability of each of `moves`, and `returns`, of shape (len(positions),), the target
    values.
    """

    positions: torch.Tensor
    moves: torch.Tensor
    policy: torch.Tensor
    returns: torch.Tensor


class EngineGames:
    """The game records that `play_games` has written to `directory` so far, as tensors on `DEVICE`."""

    def __init__(self, directory: Path) -> None:
        counts = list_data_files(directory, GAME_RECORD.size)
        records = np.concatenate([np.fromfile(path, GAME_DTYPE, count) for path, count in counts.items()])
        self.positions, self.returns, self.best_moves, plies = (
            torch.tensor(records[name].copy(), device=DEVICE) for name in ("position", "return", "best_move", "ply")
        )
        self._starts = self.positions[plies == 0]

    def sample_starts(self, count: int) -> torch.Tensor:
        """Return the first positions of `count` random games."""
        return self._starts[torch.randint(len(self._starts), (count,), device=DEVICE)]

    def sample_batch(self, count: int) -> Samples:
        """Return `count` random samples, whose policy target is the engine's best move."""
        indexes = torch.randint(len(self.positions), (count,), device=DEVICE)
        positions, best_moves = self.positions[indexes], self.best_moves[indexes].unsqueeze(1)
        apply_random_symmetries(positions, best_moves)
        moves = list_legal_moves(positions)
        return Samples(positions, moves, (moves == best_moves).float(), self.returns[indexes])


class SelfPlay:
    """Parallel games of the teacher `evaluator` against itself, with a replay buffer of shape (step, game, ...).

    There is one game for each of the positions `starts`, and each move is searched with `simulation_count` simulations.
    A step is one ply of every game.
    """

    def __init__(self, evaluator: Evaluator, starts: torch.Tensor, simulation_count: int) -> None:
        self.search = TreeSearch(evaluator, starts, simulation_count)
        self.game_count, self.step_count = len(starts), 0
        self._plies = create_zeros(self.game_count)
        shape = CAPACITY_STEPS, self.game_count
        self._positions = create_zeros(*shape, 2, dtype=torch.int64)
        self._moves = create_zeros(*shape, MOVE_SLOTS, dtype=torch.int16)
        self._policy = create_zeros(*shape, MOVE_SLOTS, dtype=torch.float16)
        self._values, self._results, self._returns = (create_zeros(*shape) for _ in range(3))

    def play_step(self, starts: torch.Tensor) -> None:
        """Search, record and play one ply of every game. A finished game restarts from its row of `starts`."""
        search, slot = self.search, self.step_count % CAPACITY_STEPS
        search.search_roots()
        self._positions[slot], self._moves[slot] = search.roots, search.moves
        self._policy[slot], self._values[slot] = search.policy, search.values

        results = play_moves(search.roots, search.best_moves)
        self._plies += 1
        self._results[slot] = results.masked_fill_((results == NO_RESULT) & (self._plies >= MAX_GAME_PLIES), 0)
        is_finished = results != NO_RESULT
        search.roots.copy_(torch.where(is_finished[:, None], starts, search.roots))
        self._plies.masked_fill_(is_finished, 0)
        self.step_count += 1
        self._update_returns()

    def _update_returns(self) -> None:
        """Recompute the TD(lambda) returns of the last `TD_HORIZON` steps, from the latest step backwards."""
        next_returns = -self.search.values / DISCOUNT
        for age in range(min(TD_HORIZON, self.step_count)):
            slot = (self.step_count - 1 - age) % CAPACITY_STEPS
            next_returns = torch.where(self._results[slot] == NO_RESULT, next_returns, self._results[slot])
            next_returns = self._returns[slot] = self._values[slot].lerp(-DISCOUNT * next_returns, TD_LAMBDA)

    def sample_batch(self, count: int) -> Samples:
        """Return `count` random recent samples. `step_count` must exceed `MIN_SAMPLE_AGE`."""
        window = min(MIN_WINDOW_STEPS + self.step_count // 4, self.step_count, CAPACITY_STEPS)
        slots = (self.step_count - 1 - torch.randint(MIN_SAMPLE_AGE, window, (count,), device=DEVICE)) % CAPACITY_STEPS
        games = torch.randint(self.game_count, (count,), device=DEVICE)
        positions, moves = self._positions[slots, games], self._moves[slots, games]
        apply_random_symmetries(positions, moves)
        return Samples(positions, moves, self._policy[slots, games].float(), self._returns[slots, games])
