"""Labelling of the sampled positions by the teacher."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from tools.train.loa.board import apply_random_symmetries
from tools.train.loa.files import POSITION_SIZE, list_data_files
from tools.train.loa.kernels import DEVICE, MOVE_SLOTS, create_zeros, launch_kernel
from tools.train.loa.teacher import Evaluator

BATCH_SIZE = 16_384
# The policy is stored for one position in this many, because it is much larger than the value.
POLICY_INTERVAL = 4


class ValueLabels(NamedTuple):
    """Targets for the value network. `values` and the loss `weights` have the shape (len(positions),)."""

    positions: torch.Tensor
    values: torch.Tensor
    weights: torch.Tensor


class PolicyLabels(NamedTuple):
    """Targets for the policy network.

    `policy` has the shape (len(positions), MOVE_SLOTS), in the order of `list_legal_moves`.
    """

    positions: torch.Tensor
    policy: torch.Tensor


def load_positions(directory: Path, max_count: int) -> torch.Tensor:
    """Return at most `max_count` random positions from the files in `directory`, in random order."""
    counts = list_data_files(directory, POSITION_SIZE)
    positions = torch.cat(
        [torch.from_numpy(np.fromfile(path, np.int64, 2 * count)).to(DEVICE) for path, count in counts.items()]
    ).view(-1, 2)
    return positions[torch.randperm(len(positions), device=DEVICE)[:max_count]]


def _iter_labelled_batches(evaluator: Evaluator, positions: torch.Tensor) -> Iterator[tuple[torch.Tensor, ...]]:
    for batch in positions.split(BATCH_SIZE):
        values, logits = evaluator.evaluate_positions(batch)
        weights, policy = create_zeros(len(batch)), create_zeros(len(batch), MOVE_SLOTS)
        launch_kernel("write_labels", len(batch), batch, logits, values, weights, policy)
        yield values, weights, batch[::POLICY_INTERVAL], policy[::POLICY_INTERVAL].half()


def label_positions(evaluator: Evaluator, positions: torch.Tensor) -> tuple[ValueLabels, PolicyLabels]:
    """Return the labels that the teacher `evaluator` gives to `positions`, after transforming those in place.

    Each position gets a random symmetry. Finished games and wins in one move are omitted, because the engine's search
    does not evaluate them.
    """
    apply_random_symmetries(positions)
    columns = zip(*_iter_labelled_batches(evaluator, positions), strict=True)
    values, weights, policy_positions, policy = map(torch.cat, columns)
    has_value, has_policy = weights > 0, policy.amax(1) > 0
    return (
        ValueLabels(positions[has_value], values[has_value], weights[has_value]),
        PolicyLabels(policy_positions[has_policy], policy[has_policy]),
    )
