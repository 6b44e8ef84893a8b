"""The engine's policy network, loa_tui/engine/kernel/loa_policy.py, as a floating-point PyTorch model."""

import torch
from torch import nn
from torch.nn import functional

from loa_tui.engine.kernel.constants import (
    ATTACK_MAP_COUNT,
    MAX_ACTIVATION,
    NEURONS,
    POLICY_FEATURE_COUNT,
    POLICY_FEATURE_ROWS,
)
from tools.train.loa.board import list_legal_moves
from tools.train.loa.bounds import QUANTIZATION_SCALE
from tools.train.loa.kernels import DEVICE, create_zeros, launch_kernel
from tools.train.loa.losses import compute_policy_loss
from tools.train.loa.tables import sum_rows

# Only the features of a move's two squares start with random weights. Many rows of the others are never selected.
SQUARE_FEATURE_ROWS = 10 * POLICY_FEATURE_ROWS


def encode_moves(positions: torch.Tensor, moves: torch.Tensor) -> torch.Tensor:
    """Return the index of the table row that each feature of each of `moves` in `positions` selects.

    The result has the shape (len(positions), MOVE_SLOTS, POLICY_FEATURE_COUNT), and is -1 for padding.
    """
    maps = create_zeros(len(positions), ATTACK_MAP_COUNT, dtype=torch.int64)
    rows = create_zeros(*moves.shape, POLICY_FEATURE_COUNT, dtype=torch.int32)
    launch_kernel("compute_attack_maps", maps.numel(), positions, maps)
    launch_kernel("encode_moves", moves.numel(), positions, maps, moves, rows)
    return rows


class PolicyStudent(nn.Module):
    """One hidden layer, which is the sum of the table rows that a move's features select."""

    BATCH_SIZE = 2048
    LEARNING_RATE = 6e-3

    def __init__(self) -> None:
        super().__init__()
        self.rows = nn.Parameter(torch.zeros(POLICY_FEATURE_COUNT * POLICY_FEATURE_ROWS, NEURONS))
        self.rows.data[:SQUARE_FEATURE_ROWS].normal_(0.02, 0.05)
        self.output = nn.Parameter(torch.tensor([2.0, -2.0] * (NEURONS // 2)) / NEURONS**0.5)
        self.to(DEVICE)

    def forward(self, positions: torch.Tensor, moves: torch.Tensor) -> torch.Tensor:
        """Return the logit of each of `moves` in `positions`, in the shape of `moves`."""
        sums = sum_rows(self.rows, encode_moves(positions, moves))
        return (functional.hardtanh(sums, 0, MAX_ACTIVATION / QUANTIZATION_SCALE) * self.output).sum(2)

    def compute_loss(self, positions: torch.Tensor, policy: torch.Tensor) -> torch.Tensor:
        """Return the mean cross-entropy for a batch of the fields of `PolicyLabels`."""
        moves = list_legal_moves(positions)
        return compute_policy_loss(self(positions, moves), moves, policy)

    def export_arrays(self) -> dict[str, torch.Tensor]:
        """Return the weights by their names in loa.bin, before quantization."""
        return {"policy_rows": self.rows, "policy_output": self.output}
