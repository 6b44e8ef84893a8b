"""The engine's value network, loa_tui/engine/kernel/loa_evaluation.py, as a floating-point PyTorch model.

It has three types of input. A window is one of the 49 blocks of 2x2 squares, and its state is one of their 81
configurations. A line is a rank, file or diagonal. Connection features describe the pieces outside each side's largest
group.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from loa_tui.engine.adapter import PatternLayout
from loa_tui.engine.adapters import LoaAdapter
from loa_tui.engine.kernel.constants import (
    ACCUMULATOR_WIDTH,
    CONNECTION_ROWS,
    MAX_ACTIVATION,
    MAX_CONNECTION_FEATURES,
    NEURONS,
    SIDE_OFFSET,
    THIRD_LAYER_NEURONS,
)
from loa_tui.rules.symmetry import SYMMETRIES
from tools.train.features import get_place_values
from tools.train.loa.board import apply_random_symmetries
from tools.train.loa.bounds import QUANTIZATION_SCALE, WINDOW_COUNT, WINDOW_STATES
from tools.train.loa.kernels import DEVICE, TRAINING_DTYPE, create_zeros, launch_kernel
from tools.train.loa.losses import compute_value_losses
from tools.train.loa.tables import sum_rows

WINDOW_ROWS = WINDOW_COUNT * WINDOW_STATES
# The windows are a one-hot matrix, padded to a multiple of 64 columns for tensor cores. Column 0 is always set, and
# selects the accumulator's bias.
COLUMN_COUNT = 4032
# With this limit per row, an accumulator cannot overflow 16 bits.
MAX_WINDOW_WEIGHT = 2.5
# The line tables are scaled by this, which lowers their effective learning rate.
LINE_SCALE = 0.25


def list_canonical_entries(layout: PatternLayout) -> np.ndarray:
    """Return, for each table entry of `layout`, the lowest index among its reflections.

    An entry is one configuration of one line's squares. Indexing a table by the result makes reflections share weights.
    """
    entries: list[np.ndarray] = []
    for shape in layout.shapes:
        powers = 3 ** np.arange(len(shape))
        digits = np.arange(3 ** len(shape))[:, None] // powers % 3
        images = ([symmetry[square] for square in shape] for symmetry in SYMMETRIES)
        orders = [[shape.index(square) for square in image] for image in images if set(image) == set(shape)]
        entries.append(sum(map(len, entries)) + np.min([digits[:, order] @ powers for order in orders], axis=0))
    return np.concatenate(entries).astype(np.int32)


def build_factorization() -> np.ndarray:
    """Return the matrix that maps shared factors to window rows, of shape (COLUMN_COUNT, 128 + WINDOW_STATES).

    There is one factor for each side's piece on each square, and one for each window state. They give rare states
    reasonable weights, and are added into the rows on export.
    """
    windows = [(corner, corner + 1, corner + 8, corner + 9) for corner in range(56) if corner % 8 < 7]
    window_counts = np.bincount(np.ravel(windows))
    matrix = np.zeros((COLUMN_COUNT, 128 + WINDOW_STATES), np.float32)
    for window_index, squares in enumerate(windows):
        for state in range(1, WINDOW_STATES):
            row = matrix[window_index * WINDOW_STATES + state]
            row[128 + state] = 0.25
            for exponent, square in enumerate(squares):
                if owner := state // 3**exponent % 3:
                    row[64 * (owner - 1) + square] = 1 / window_counts[square]
    return matrix


LAYOUT = LoaAdapter.pattern_layout
LINE_PLACE_VALUES = torch.tensor(get_place_values(LAYOUT), device=DEVICE)
LINE_BASE_INDEXES = torch.tensor(list(LAYOUT.base_indexes), device=DEVICE)
CANONICAL_ENTRIES = torch.tensor(list_canonical_entries(LAYOUT), device=DEVICE)
FACTORIZATION = torch.tensor(build_factorization(), device=DEVICE)
SQUARES = torch.arange(64, device=DEVICE)
_COLUMNS = torch.arange(COLUMN_COUNT, device=DEVICE)
_STATES = _COLUMNS % WINDOW_STATES
# Empty windows contribute zero. Otherwise they would act as 49 redundant copies of the bias.
IS_USED_COLUMN = ((_COLUMNS == 0) | ((_STATES > 0) & (_COLUMNS < WINDOW_ROWS)))[:, None]
# The column of the same window and state with the two sides exchanged.
SWAPPED_COLUMNS = torch.where(
    _COLUMNS < WINDOW_ROWS, _COLUMNS - _STATES + sum(-(_STATES // 3**digit) % 3 * 3**digit for digit in range(4)), 0
)


def encode_windows(positions: torch.Tensor) -> torch.Tensor:
    """Return the one-hot window states of `positions`, of shape (len(positions), COLUMN_COUNT)."""
    one_hot = create_zeros(len(positions), COLUMN_COUNT, dtype=torch.bfloat16)
    launch_kernel("encode_windows", WINDOW_COUNT * len(positions), positions, one_hot, COLUMN_COUNT)
    return one_hot.to(TRAINING_DTYPE)


def encode_connection(positions: torch.Tensor) -> torch.Tensor:
    """Return the row indexes of the connection features, padded with -1.

    The result has the shape (len(positions), MAX_CONNECTION_FEATURES).
    """
    rows = create_zeros(len(positions), MAX_CONNECTION_FEATURES, dtype=torch.int32)
    launch_kernel("encode_connection", len(positions), positions, rows)
    return rows


def encode_lines(positions: torch.Tensor) -> torch.Tensor:
    """Return the canonical table entry of each line of `positions`, in the shape (len(positions), line count)."""
    own, enemy = (positions[:, :, None] >> SQUARES & 1).float().unbind(1)
    return CANONICAL_ENTRIES[((own - enemy) @ LINE_PLACE_VALUES).round().long() + LINE_BASE_INDEXES]


class ValueStudent(nn.Module):
    """An accumulator over the windows for each side, followed by two hidden layers that both feed the output."""

    BATCH_SIZE = 16_384
    LEARNING_RATE = 2e-3

    def __init__(self) -> None:
        super().__init__()
        output_count = NEURONS + THIRD_LAYER_NEURONS
        self.windows = nn.Parameter(torch.zeros(COLUMN_COUNT, ACCUMULATOR_WIDTH))
        self.windows.data[0] = 0.5
        self.factors = nn.Parameter(0.06 * torch.randn(FACTORIZATION.shape[1], ACCUMULATOR_WIDTH))
        self.hidden = nn.Parameter(torch.randn(NEURONS, ACCUMULATOR_WIDTH) / ACCUMULATOR_WIDTH**0.5 / 2)
        self.hidden_bias = nn.Parameter(torch.full((NEURONS,), 0.4))
        self.connection_rows = nn.Parameter(torch.zeros(CONNECTION_ROWS, NEURONS))
        self.line_rows = nn.Parameter(torch.zeros(LAYOUT.entry_count, NEURONS))
        self.third = nn.Parameter(torch.randn(THIRD_LAYER_NEURONS, NEURONS) / NEURONS**0.5)
        self.third_bias = nn.Parameter(torch.full((THIRD_LAYER_NEURONS,), 0.3))
        self.output = nn.Parameter(torch.tensor([2.0, -2.0] * (output_count // 2)) / output_count**0.5)
        self.line_values = nn.Parameter(torch.zeros(LAYOUT.entry_count, 1))
        self.to(DEVICE)

    def _build_window_table(self) -> torch.Tensor:
        table = torch.addmm(self.windows, FACTORIZATION, self.factors) * IS_USED_COLUMN
        return functional.hardtanh(table, -MAX_WINDOW_WEIGHT, MAX_WINDOW_WEIGHT)

    def forward(self, positions: torch.Tensor) -> torch.Tensor:
        """Return the side to move's log-odds of winning in each of `positions`, in the shape (len(positions),)."""
        table, lines = self._build_window_table(), encode_lines(positions)
        both_perspectives = torch.cat([table, table.index_select(0, SWAPPED_COLUMNS)], 1).to(TRAINING_DTYPE)
        accumulators = functional.hardtanh(encode_windows(positions) @ both_perspectives, 0, 1)
        products = torch.mul(*accumulators.view(len(positions), 2, 2, -1).unbind(2)).flatten(1)
        second_layer = products @ self.hidden.to(TRAINING_DTYPE).T + self.hidden_bias
        second_layer = second_layer + sum_rows(self.connection_rows, encode_connection(positions))
        second_layer = second_layer + LINE_SCALE * sum_rows(self.line_rows, lines)
        second_layer = functional.hardtanh(second_layer, 0, MAX_ACTIVATION / QUANTIZATION_SCALE)
        third_layer = functional.linear(second_layer, self.third, self.third_bias).relu()
        log_odds = (torch.cat([second_layer, third_layer], 1) * self.output).sum(1)
        return log_odds + LINE_SCALE * sum_rows(self.line_values, lines)[:, 0]

    def compute_loss(self, positions: torch.Tensor, values: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        """Return the weighted cross-entropy for a batch of the fields of `ValueLabels`, under random symmetries."""
        positions = positions.clone()
        apply_random_symmetries(positions)
        return (compute_value_losses(self(positions), values) * weights).sum() / weights.sum()

    @torch.no_grad()
    def export_arrays(self) -> dict[str, torch.Tensor]:
        """Return the weights by their names in loa.bin, before quantization."""
        table, connection_rows = self._build_window_table()[:WINDOW_ROWS], self.connection_rows.clone()
        # Every position selects exactly one of these rows, by its piece counts.
        connection_rows[:SIDE_OFFSET] += self.hidden_bias
        return {
            "windows": torch.cat([torch.zeros_like(table[:1]), table[1:]]),
            "empty": table[0],
            "hidden": self.hidden,
            "feature_rows": torch.cat([connection_rows, LINE_SCALE * self.line_rows[CANONICAL_ENTRIES]]),
            "third": torch.cat([self.third.flatten(), self.third_bias]),
            "output": self.output,
            "lines": LINE_SCALE * self.line_values[CANONICAL_ENTRIES],
        }
