"""The rules of Lines of Action on a batch of positions, as implemented in cuda/batch_rules.cuh."""

import torch

from tools.train.loa.kernels import DEVICE, MOVE_SLOTS, create_zeros, launch_kernel


def list_legal_moves(positions: torch.Tensor) -> torch.Tensor:
    """Return the legal moves in the engine's order, as an int16 tensor of shape (len(positions), MOVE_SLOTS)."""
    moves = create_zeros(len(positions), MOVE_SLOTS, dtype=torch.int16)
    launch_kernel("list_legal_moves", len(positions), positions, moves)
    return moves


def play_moves(positions: torch.Tensor, moves: torch.Tensor) -> torch.Tensor:
    """Play the int32 `moves`, of shape (len(positions),), on `positions` in place.

    Return the value of each new position for its side to move, or `NO_RESULT` unless it is decided within two plies.
    """
    results = create_zeros(len(positions))
    launch_kernel("play_moves", len(positions), positions, moves, results)
    return results


def apply_random_symmetries(positions: torch.Tensor, moves: torch.Tensor | None = None) -> None:
    """Rotate or reflect each of `positions` at random, in place.

    The int16 `moves`, of shape (len(positions), any), are transformed in the same way.
    """
    if moves is None:
        moves = create_zeros(len(positions), 0, dtype=torch.int16)
    symmetries = torch.randint(8, (len(positions),), dtype=torch.int32, device=DEVICE)
    launch_kernel("transform_samples", len(positions), positions, moves, moves.shape[1], symmetries)
