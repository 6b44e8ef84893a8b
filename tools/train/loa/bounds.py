"""Worst-case bounds on the integer sums in the engine's networks.

If no sum can overflow, the AVX2, portable and interpreted builds of the engine compute the same scores.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from loa_tui.engine.adapters import LoaAdapter
from loa_tui.engine.kernel import constants
from loa_tui.engine.kernel.constants import (
    ACCUMULATOR_WIDTH,
    CONNECTION_ROWS,
    MAX_ACTIVATION,
    NEURONS,
    POLICY_FEATURE_COUNT,
    SIDE_OFFSET,
    THIRD_LAYER_NEURONS,
)

QUANTIZATION_SCALE = 256
WINDOW_COUNT = 49
WINDOW_STATES = 81
MAX_INT16 = 2**15 - 1
MAX_INT32 = 2**31 - 1


def list_feature_groups() -> list[tuple[int, int, int]]:
    """Return `(start, end, count)` for each range of rows in the weight array `feature_rows`.

    A position selects at most `count` rows from `start` up to, but excluding, `end`.
    """
    side_rows = (CONNECTION_ROWS - SIDE_OFFSET) // 2
    offsets = constants.ARRIVAL_OFFSET, constants.BRIDGE_OFFSET, constants.ATTACKED_OFFSET, constants.STRAGGLER_OFFSET
    counts = 1, 1, constants.MAX_ATTACKED, constants.MAX_STRAGGLERS
    groups = [(0, SIDE_OFFSET, 1)]
    for side_start in (SIDE_OFFSET, SIDE_OFFSET + side_rows):
        for (start, end), count in zip(pairwise([*offsets, side_rows]), counts, strict=True):
            groups.append((side_start + start, side_start + end, count))
    layout = LoaAdapter.pattern_layout
    for base_index, squares in zip(layout.base_indexes, layout.instances, strict=True):
        start = CONNECTION_ROWS + base_index - 3 ** len(squares) // 2
        groups.append((start, start + 3 ** len(squares), 1))
    return groups


def compute_upper_bounds(weights: Mapping[str, np.ndarray]) -> dict[str, tuple[int, int]]:
    """Return, by layer name, an upper bound on the layer's sums and the maximum of their integer type.

    `weights` maps each array name of loa.bin to its flat int64 values.
    """
    positive = {name: values.clip(min=0) for name, values in weights.items()}
    accumulators = positive["windows"].reshape(WINDOW_COUNT, WINDOW_STATES, ACCUMULATOR_WIDTH).max(1).sum(0)
    # The second layer's inputs are at most QUANTIZATION_SCALE, by which its products are then divided.
    second_layer = positive["hidden"].reshape(NEURONS, ACCUMULATOR_WIDTH).sum(1)
    for start, end, count in list_feature_groups():
        second_layer += count * positive["feature_rows"].reshape(-1, NEURONS)[start:end].max(0)
    third_matrix, third_biases = np.split(positive["third"], [THIRD_LAYER_NEURONS * NEURONS])
    third_products = third_matrix.reshape(THIRD_LAYER_NEURONS, NEURONS).sum(1) * MAX_ACTIVATION
    policy_layer = positive["policy_rows"].reshape(POLICY_FEATURE_COUNT, -1, NEURONS).max(1).sum(0)
    return {
        "accumulator": ((accumulators + positive["empty"]).max(), MAX_INT16),
        "second layer": (second_layer.max(), MAX_INT16),
        # The kernel's shift rounds down, which adds at most 1 to the magnitude of a negative sum.
        "third layer": ((third_products // QUANTIZATION_SCALE + 1 + third_biases).max(), MAX_INT16),
        "output": (positive["output"].sum() * MAX_INT16, MAX_INT32),
        "policy layer": (policy_layer.max(), MAX_INT16),
        "policy output": (positive["policy_output"].sum() * MAX_ACTIVATION, MAX_INT32),
    }


def check_bounds(weights: Mapping[str, np.ndarray | memoryview]) -> None:
    """Raise `OverflowError` unless every sum with the quantized `weights` fits its integer type in every position."""
    # Every layer's inputs are non-negative, so the negated weights bound the negated sums.
    for sign in (1, -1):
        signed_weights = {name: sign * np.array(values, np.int64) for name, values in weights.items()}
        for name, (bound, limit) in compute_upper_bounds(signed_weights).items():
            if bound > limit:
                raise OverflowError(f"the {name} could reach {sign * bound}, and its magnitude is limited to {limit}")
