"""The teacher: a residual network with a value and a policy head."""

from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from tools.train.loa.kernels import DEVICE, HAS_GPU, PLANE_COUNT, create_zeros, launch_kernel

# Channels per square: of the origin's and the destination's embedding, and of the value head's input.
EMBEDDING_SIZE = 32
VALUE_CHANNELS = 16
VALUE_NEURONS = 128
INFERENCE_DTYPE = torch.float16 if HAS_GPU else torch.float32

torch.backends.cudnn.benchmark = True


def encode_planes(positions: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Return the teacher's input for `positions`, as defined in cuda/teacher_inputs.cuh.

    The result has the type `dtype` and the shape (len(positions), PLANE_COUNT, 8, 8), in channels-last memory format.
    """
    planes = torch.empty(len(positions), 8, 8, PLANE_COUNT, dtype=torch.int8, device=DEVICE)
    summaries = torch.empty(len(positions), 2, 4, dtype=torch.int64, device=DEVICE)
    launch_kernel("summarize_sides", 2 * len(positions), positions, summaries)
    launch_kernel("encode_planes", 64 * len(positions), positions, summaries, planes)
    return (planes.to(dtype) / 16).permute(0, 3, 1, 2)


class Heads(nn.Module):
    """The value and policy outputs. A move's logit is the dot product of its origin's and its target's embeddings."""

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.projection = nn.Linear(channel_count, 2 * EMBEDDING_SIZE + VALUE_CHANNELS)
        self.hidden = nn.Linear(64 * VALUE_CHANNELS, VALUE_NEURONS)
        self.output = nn.Linear(VALUE_NEURONS, 1)

    def forward(self, trunk: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the side to move's log-odds of winning, of shape (batch,), and the move logits, (batch, 4096).

        `trunk` is the last residual block's output, of shape (batch, channel_count, 8, 8).
        """
        projected = self.projection(trunk.permute(0, 2, 3, 1).flatten(1, 2))
        origins, targets, value_inputs = projected.split([EMBEDDING_SIZE, EMBEDDING_SIZE, VALUE_CHANNELS], 2)
        log_odds = self.output(self.hidden(value_inputs.relu().flatten(1)).relu())
        return log_odds[:, 0].float(), (origins / 8 @ targets.mT).flatten(1).float()


class Teacher(nn.Module):
    """A residual network of `block_count` blocks, each with two 3x3 convolutions of `channel_count` channels."""

    def __init__(self, block_count: int, channel_count: int) -> None:
        super().__init__()
        input_counts = [PLANE_COUNT] + [channel_count] * (2 * block_count)
        self.convolutions = nn.ModuleList(
            nn.Conv2d(input_count, channel_count, 3, padding=1, bias=False) for input_count in input_counts
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(channel_count) for _ in input_counts)
        # Each block starts close to the identity.
        for norm in self.norms[2::2]:
            nn.init.constant_(norm.weight, 0.3)
        self.heads = Heads(channel_count)
        self.to(DEVICE, memory_format=torch.channels_last)

    def _apply_layer(self, index: int, inputs: torch.Tensor) -> torch.Tensor:
        return self.norms[index](self.convolutions[index](inputs))

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        """Return the log-odds and move logits of `Heads` for `planes`, the result of `encode_planes`."""
        trunk = self._apply_layer(0, planes).relu()
        for index in range(1, len(self.norms), 2):
            trunk = (trunk + self._apply_layer(index + 1, self._apply_layer(index, trunk).relu())).relu()
        return self.heads(trunk)


def save_teacher(teacher: Teacher, path: Path) -> None:
    """Write `teacher` to `path` atomically, with its matrices in half precision."""
    state = {name: values.half() if values.ndim > 1 else values for name, values in teacher.state_dict().items()}
    torch.save(state, path.with_suffix(".part"))
    path.with_suffix(".part").replace(path)


def load_teacher(path: Path) -> Teacher:
    """Return the teacher that `save_teacher` wrote to `path`, with the size that its weights imply."""
    state = torch.load(path, map_location=DEVICE)
    teacher = Teacher(sum(name.startswith("convolutions") for name in state) // 2, len(state["norms.0.weight"]))
    teacher.load_state_dict(state)
    return teacher


class Evaluator:
    """A copy of `teacher` for inference, with batch normalization folded into the convolutions."""

    def __init__(self, teacher: Teacher) -> None:
        self.weights = [layer.weight.detach().to(INFERENCE_DTYPE, copy=True) for layer in teacher.convolutions]
        self.biases = [create_zeros(len(weight), dtype=INFERENCE_DTYPE) for weight in self.weights]
        self.heads = Heads(len(self.weights[0])).to(DEVICE, INFERENCE_DTYPE).requires_grad_(False)
        self.copy_weights(teacher)

    @torch.no_grad()
    def copy_weights(self, teacher: Teacher) -> None:
        """Overwrite the weights with those of `teacher`, in place, so that captured CUDA graphs remain valid."""
        layers = zip(self.weights, self.biases, teacher.convolutions, teacher.norms, strict=True)
        for weight, bias, convolution, norm in layers:
            scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
            weight.copy_(convolution.weight * scale[:, None, None, None])
            bias.copy_(norm.bias - norm.running_mean * scale)
        self.heads.load_state_dict(teacher.heads.state_dict())

    def _apply_layer(self, index: int, inputs: torch.Tensor, residual: torch.Tensor | None = None) -> torch.Tensor:
        weight, bias, ones = self.weights[index], self.biases[index], (1, 1)
        if not HAS_GPU:
            outputs = functional.conv2d(inputs, weight, bias, padding=1)
            return (outputs if residual is None else outputs + residual).relu()
        if residual is None:
            return torch.cudnn_convolution_relu(inputs, weight, bias, ones, ones, ones, 1)
        return torch.cudnn_convolution_add_relu(inputs, weight, residual, 1.0, bias, ones, ones, ones, 1)

    def evaluate_positions(self, positions: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the values of `positions`, of shape (batch,), and a logit for each move code, (batch, 4096)."""
        trunk = self._apply_layer(0, encode_planes(positions, INFERENCE_DTYPE))
        for index in range(1, len(self.weights), 2):
            trunk = self._apply_layer(index + 1, self._apply_layer(index, trunk), trunk)
        log_odds, logits = self.heads(trunk)
        return torch.tanh(log_odds / 2), logits
