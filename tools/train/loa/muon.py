"""The Muon optimizer (Jordan, 2024). `torch.optim.Muon` accepts only matrices, and does not batch them."""

import torch

from tools.train.loa.kernels import create_zeros

MOMENTUM = 0.9
WEIGHT_DECAY = 0.04
NEWTON_SCHULZ_STEPS = 5


class Muon:
    """Nesterov momentum whose updates are orthogonalized by Newton-Schulz iteration.

    `weights` are convolution weights of one shape. `learning_rate` is a scalar tensor, which the caller may change in
    place.
    """

    def __init__(self, weights: list[torch.Tensor], learning_rate: torch.Tensor) -> None:
        self.weights, self.learning_rate = weights, learning_rate
        self._momentum = create_zeros(len(weights), *weights[0].shape)

    @torch.no_grad()
    def step(self) -> None:
        """Update the weights from their gradients."""
        gradients = torch.stack([weight.grad for weight in self.weights])
        self._momentum.mul_(MOMENTUM).add_(gradients)
        updates = (gradients + MOMENTUM * self._momentum).flatten(2).bfloat16()
        updates = updates / (updates.norm(dim=(1, 2), keepdim=True) + 1e-7)
        for _ in range(NEWTON_SCHULZ_STEPS):
            gram = updates @ updates.mT
            updates = 3.4445 * updates + (-4.775 * gram + 2.0315 * gram @ gram) @ updates
        decay = 1 - self.learning_rate * WEIGHT_DECAY
        scaled_updates = updates.reshape(gradients.shape).float() * self.learning_rate
        for weight, update in zip(self.weights, scaled_updates, strict=True):
            weight.mul_(decay).sub_(update)
