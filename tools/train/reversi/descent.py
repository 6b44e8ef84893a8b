"""Gradient descent on the CPU: sparse row sums and the optimizer loop."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import nn
from tqdm import trange

WARMUP_STEPS = 30
# Only the large tables can overfit, so they have a lower learning rate and a higher weight decay.
TABLE_RATE_FACTOR = 0.3
WEIGHT_DECAY = 0.01


def encode_one_hot(columns: np.ndarray, width: int) -> csr_matrix:
    """Return a sparse matrix of shape (len(columns), width), in which each row counts that row of `columns`."""
    row_count, active_count = columns.shape
    starts = np.arange(0, row_count * active_count + 1, active_count, dtype=np.int32)
    return csr_matrix((np.ones(row_count * active_count, np.float32), columns.ravel(), starts), (row_count, width))


class _RowSum(torch.autograd.Function):
    """An autograd function that sums table rows with `torch.nn.functional.embedding_bag`.

    The backward pass is one sparse matrix multiplication, which is three times as fast as PyTorch's implementation.
    """

    @staticmethod
    def forward(context: Any, table: torch.Tensor, indexes: np.ndarray) -> torch.Tensor:
        context.one_hot = encode_one_hot(indexes, len(table))
        return nn.functional.embedding_bag(torch.from_numpy(indexes), table.detach(), mode="sum")

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return torch.from_numpy(context.one_hot.T @ gradient.contiguous().numpy()), None


def sum_rows(table: torch.Tensor, indexes: np.ndarray) -> torch.Tensor:
    """Return, for each row of `indexes`, the sum of the `table` rows that it selects.

    `indexes` has the shape (sample count, rows per sum), and the result has the shape (sample count, table width).
    """
    return _RowSum.apply(table, np.ascontiguousarray(indexes, np.int32))


def train_network(
    network: nn.Module, compute_loss: Callable[[], torch.Tensor], steps: int, learning_rate: float, table_decay: float
) -> None:
    """Train `network` with AdamW for `steps` batches, decaying `learning_rate` linearly to zero after a warm-up.

    The callback `compute_loss` samples a batch and returns its loss. `table_decay` is the weight decay for the
    parameters in `network.tables`.
    """
    # Leave the other cores for matches and other fits. Denormal weights are slow to multiply.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    tables = list(network.tables)
    other_parameters = [weights for name, weights in network.named_parameters() if not name.startswith("tables.")]
    groups = [
        {"params": tables, "lr": learning_rate * TABLE_RATE_FACTOR, "weight_decay": table_decay},
        {"params": other_parameters},
    ]
    optimizer = torch.optim.AdamW(groups, learning_rate, eps=1e-6, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARMUP_STEPS, 1 - step / steps)
    )
    for _ in trange(steps, desc="fitting", leave=False, disable=None):
        optimizer.zero_grad()
        compute_loss().backward()
        optimizer.step()
        schedule.step()
