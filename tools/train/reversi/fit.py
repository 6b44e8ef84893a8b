"""Training of the Reversi evaluation network, which `loa_tui.engine.kernel.reversi_evaluation` runs."""

from array import array

import numpy as np
import torch
from torch import nn

from loa_tui.engine.adapter import RotatedPatternLayout, format_row_squares
from loa_tui.engine.adapters import ReversiAdapter
from loa_tui.engine.kernel.constants import DISC, GLOBAL_FEATURES, LANES, MOVE_LINES
from loa_tui.engine.kernel.reversi_evaluation import ReversiEvaluation
from loa_tui.engine.weights import Weights
from tools.train.features import get_place_values, quantize_weights, unpack_bitboards
from tools.train.reversi.descent import sum_rows, train_network

BATCH_SIZE = 16_384
LEARNING_RATE = 1.2e-2
TABLE_DECAY = 0.1
# Accumulators are quantized to 1/64 and clipped at 2. The network's output unit is 10 discs.
QUANTIZATION_SCALE = 64
MAX_ACTIVATION = 2
OUTPUT_DISCS = 10
# With larger output weights, the kernel's 32 bits could overflow.
MAX_OUTPUT_WEIGHT = 4
# The loss is linear for errors above this many discs.
HUBER_DELTA = 8.0
# Close positions matter most, so a sample's weight halves at this predicted disc difference.
HALF_WEIGHT_DISCS = 16
# A pattern's row includes shared factors for this many leading and trailing squares, which helps rare patterns.
FACTOR_SQUARES = 6

LAYOUT = ReversiAdapter.pattern_layout
PATTERN_OFFSET = (GLOBAL_FEATURES + MOVE_LINES) * 256
PLACE_VALUES = get_place_values(LAYOUT)
BASE_INDEXES = np.array(LAYOUT.base_indexes, np.float32) + PATTERN_OFFSET
# Each square's bit value in the outer lines, for each rotation.
LINE_PLACE_VALUES = np.zeros((64, 4 * MOVE_LINES // 2), np.float32)
for _line_index, _squares in enumerate(
    RotatedPatternLayout(*map(format_row_squares, range(1, MOVE_LINES // 2 + 1))).instances
):
    LINE_PLACE_VALUES[_squares, _line_index] = 2 ** np.arange(8)
MOVE_OFFSETS = 256 * (GLOBAL_FEATURES + 2 * np.arange(MOVE_LINES // 2, dtype=np.float32)).repeat(4)
MIRROR = np.arange(64) ^ 7
# Output weights are bucketed by disc count in steps of four, and by parity.
PHASE_BY_DISC_COUNT = np.arange(65) // 4 * 2 + np.arange(65) % 2
FEATURE_DTYPE = np.dtype([("moves", "<u8"), ("enemy_moves", "<u8"), ("global_rows", "<i2", GLOBAL_FEATURES)])


def extract_features(samples: np.ndarray) -> np.ndarray:
    """Return a `FEATURE_DTYPE` record for each of the `SAMPLE_DTYPE` records `samples`, as the engine computes it."""
    dummy_weights = {
        name: memoryview(array(code, [0])) for name, code in (("rows", "b"), ("output", "h"), ("bias", "h"))
    }
    extract_one = ReversiEvaluation(dummy_weights, LAYOUT.build_pattern_codes()).extract_features
    chunks = (chunk[["own", "enemy", "reserves"]].tolist() for chunk in np.array_split(samples, 256))
    return np.fromiter((extract_one(*position) for chunk in chunks for position in chunk), FEATURE_DTYPE, len(samples))


def get_rows_by_rotation(samples: np.ndarray, features: np.ndarray, mirrored: bool) -> np.ndarray:
    """Return the indexes into the network's weight table for the positions `samples`, in each of the four rotations.

    The array has the shape (4 * position count, feature count). `features` holds the bitboards of both sides' legal
    moves. If `mirrored` is true, each board is reflected horizontally.
    """
    squares = MIRROR if mirrored else slice(None)
    rows = np.hstack([
        (unpack_bitboards(samples["own"]) - unpack_bitboards(samples["enemy"])) @ PLACE_VALUES[squares] + BASE_INDEXES,
        unpack_bitboards(features["moves"]) @ LINE_PLACE_VALUES[squares] + MOVE_OFFSETS,
        unpack_bitboards(features["enemy_moves"]) @ LINE_PLACE_VALUES[squares] + (MOVE_OFFSETS + 256),
    ])  # fmt: skip
    return (
        rows.reshape(len(samples), -1, 4).transpose(2, 0, 1).astype(np.int32, order="C").reshape(4 * len(samples), -1)
    )


class Network(nn.Module):
    """PyTorch model of the Reversi evaluation network.

    The weight table's parameters are offsets from `initial_weights`, so weight decay moves the table toward
    `initial_weights` instead of toward zero.
    """

    def __init__(self, initial_weights: Weights | None) -> None:
        super().__init__()
        lengths = [len(shape) for shape in LAYOUT.shapes]
        initial_deviation = 0.0 if initial_weights else 0.03
        self.tables = nn.ParameterList(torch.zeros(3**length, LANES) for length in lengths)
        self.prefix_factors, self.suffix_factors = (
            nn.ParameterList(
                initial_deviation * torch.randn(3 ** min(length, FACTOR_SQUARES), LANES) for length in lengths
            )
            for _ in range(2)
        )
        self.global_rows = nn.Parameter(torch.zeros(PATTERN_OFFSET, LANES))
        self.output = nn.Parameter(torch.zeros(LANES))
        self.output_by_phase = nn.Parameter(torch.zeros(PHASE_BY_DISC_COUNT.max() + 1, LANES))
        self.bias = nn.Parameter(torch.zeros(65, 1))
        if initial_weights:
            initial = {name: torch.tensor(np.array(values, np.float32)) for name, values in initial_weights.items()}
            self.initial_rows = initial["rows"].view(-1, LANES) / QUANTIZATION_SCALE
            self.initial_output = initial["output"].view(-1, LANES) / (OUTPUT_DISCS * DISC)
            self.bias.data += initial["bias"][:, None] / (OUTPUT_DISCS * DISC)
        else:
            self.initial_rows = torch.zeros(PATTERN_OFFSET + LAYOUT.entry_count, LANES)
            # A positive bias keeps every unit active at the start.
            self.initial_rows[:256] = 0.3
            self.initial_output = 0.1 * torch.randn(LANES).repeat(65, 1)

    def get_row_table(self) -> torch.Tensor:
        """Return the whole weight table with its shared factors added in, of shape (row count, LANES)."""
        patterns = (
            ((table.view(-1, len(first), LANES) + first).view(len(last), -1, LANES) + last[:, None]).view(-1, LANES)
            for table, first, last in zip(self.tables, self.prefix_factors, self.suffix_factors, strict=True)
        )
        return torch.cat([self.global_rows, *patterns]).add_(self.initial_rows)

    def get_output_weights(self) -> torch.Tensor:
        """Return the output weights for each disc count from 0 to 64, of shape (65, LANES)."""
        return (self.initial_output + self.output + self.output_by_phase[PHASE_BY_DISC_COUNT]).clamp(
            -MAX_OUTPUT_WEIGHT, MAX_OUTPUT_WEIGHT
        )

    def forward(self, samples: np.ndarray, features: np.ndarray, mirrored: bool) -> torch.Tensor:
        """Return the predicted disc difference of each position in `samples`, for the side to move.

        `features` is the result of `extract_features` for `samples`. If `mirrored` is true, each board is reflected
        horizontally.
        """
        global_features, discs = features["global_rows"], features["global_rows"][:, :1]
        shared = sum_rows(self.global_rows + self.initial_rows[:PATTERN_OFFSET], global_features)
        sums = (
            sum_rows(self.get_row_table(), get_rows_by_rotation(samples, features, mirrored)).view(4, -1, LANES)
            + shared
        )
        squares = nn.functional.hardtanh(sums, 0, MAX_ACTIVATION).square().sum(0)
        return OUTPUT_DISCS * (
            (squares * sum_rows(self.get_output_weights(), discs)).sum(1) + sum_rows(self.bias, discs)[:, 0]
        )

    @torch.no_grad()
    def export_weights(self) -> dict[str, np.ndarray]:
        """Return the flat quantized arrays, by their names in reversi.bin."""
        return {
            "rows": quantize_weights(self.get_row_table().numpy() * QUANTIZATION_SCALE, np.int8),
            "output": quantize_weights(self.get_output_weights().numpy() * OUTPUT_DISCS * DISC),
            "bias": quantize_weights(self.bias.numpy() * OUTPUT_DISCS * DISC),
        }


def fit_weights(
    samples: np.ndarray, initial_weights: Weights | None, epochs: float, seed: int
) -> dict[str, np.ndarray]:
    """Fit a network to the `SAMPLE_DTYPE` records `samples` for `epochs` passes, and return its quantized arrays.

    Training starts from `initial_weights`, or from random weights if that is None. `seed` determines the result.
    """
    torch.manual_seed(seed)
    network, rng, features = Network(initial_weights), np.random.default_rng(seed), extract_features(samples)

    def compute_loss() -> torch.Tensor:
        indexes = rng.integers(len(samples), size=BATCH_SIZE)
        batch = samples.take(indexes)
        predictions = network(batch, features.take(indexes), rng.random() < 0.5)
        errors = nn.functional.huber_loss(predictions, torch.tensor(batch["worth"].copy()), "none", HUBER_DELTA)
        # Weight by the prediction. Weighting by the label would bias every score toward zero.
        return (errors / (1 + (predictions.detach() / HALF_WEIGHT_DISCS) ** 2)).mean() / OUTPUT_DISCS

    train_network(network, compute_loss, int(epochs * len(samples) / BATCH_SIZE) + 1, LEARNING_RATE, TABLE_DECAY)
    weights: dict[str, np.ndarray] = network.export_weights()
    return weights
