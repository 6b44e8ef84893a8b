"""The losses that the teacher and the students share."""

import torch
from torch.nn import functional


def compute_value_losses(log_odds: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """Return the cross-entropy of each of `log_odds` against the target `values`, which are from -1 to 1.

    Both arguments and the result have the shape (position count,).
    """
    return functional.binary_cross_entropy_with_logits(log_odds, (values + 1) / 2, reduction="none")


def compute_policy_loss(logits: torch.Tensor, moves: torch.Tensor, policy: torch.Tensor) -> torch.Tensor:
    """Return the mean cross-entropy of `logits` against the target `policy`, ignoring the padding of `moves`.

    All three have the shape (position count, MOVE_SLOTS).
    """
    return -(policy * logits.masked_fill(moves < 0, -1e4).log_softmax(1)).sum(1).mean()
