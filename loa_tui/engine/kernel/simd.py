"""Vector arithmetic for the networks. The compiled build uses the SIMD versions in simd.pxd instead."""

from array import array
from operator import mul

from loa_tui.engine.kernel.constants import (
    ACCUMULATOR_WIDTH,
    LANES,
    MAX_ACTIVATION,
    NEURONS,
    THIRD_LAYER_NEURONS,
    WIDTH,
)


def apply_deltas(
    sums: memoryview, destination: int, base: int, rows: memoryview, changes: list[int], length: int, width: int = WIDTH
) -> None:
    """Update a network accumulator: copy vector number `base` of `sums` to vector number `destination`, with changes.

    `sums` and the weight table `rows` are flat arrays of vectors with `width` elements. `changes[:length]` holds pairs
    of indexes into `rows`: a vector to add, and then a vector to subtract.
    """
    start = sums[base * width : (base + 1) * width]
    if length:
        vectors = [rows[row * width : (row + 1) * width] for row in changes[:length]]
        added = map(sum, zip(start, *vectors[::2], strict=True))
        removed = map(sum, zip(*vectors[1::2], strict=True))
        start = memoryview(array("h", map(int.__sub__, added, removed)))
    sums[destination * width : (destination + 1) * width] = start


def apply_accumulator_deltas(
    sums: memoryview, destination: int, base: int, rows: memoryview, changes: list[int], length: int
) -> None:
    """Call `apply_deltas` on vectors of `ACCUMULATOR_WIDTH` elements."""
    apply_deltas(sums, destination, base, rows, changes, length, ACCUMULATOR_WIDTH)


def _multiply_matrix(inputs: list[int], weights: memoryview, output_count: int) -> list[int]:
    width = len(inputs)
    return [sum(map(mul, inputs, weights[row * width : (row + 1) * width])) >> 8 for row in range(output_count)]


def compute_second_layer(sums: memoryview, first: int, second: int, weights: memoryview, outputs: list[int]) -> None:
    """Write to `outputs` the product of `weights` / 256 and the activations of accumulators `first` and `second`.

    An accumulator is clipped to 0..256, and its activations are the elementwise product of its halves / 256.
    """
    inputs, half = [], ACCUMULATOR_WIDTH // 2
    for index in (first, second):
        accumulator = sums[index * ACCUMULATOR_WIDTH : (index + 1) * ACCUMULATOR_WIDTH]
        clipped = [0 if value < 0 else 256 if value > 256 else value for value in accumulator]
        inputs += [product + 128 >> 8 for product in map(mul, clipped[:half], clipped[half:])]
    outputs[:] = _multiply_matrix(inputs, weights, NEURONS)


def compute_third_layer_output(inputs: list[int], weights: memoryview, output_weights: memoryview) -> int:
    """Return the dot product of the third layer's activations and `output_weights[NEURONS:]`.

    `weights` holds the layer's matrix, and then its biases.
    """
    products, biases = _multiply_matrix(inputs, weights, THIRD_LAYER_NEURONS), weights[-THIRD_LAYER_NEURONS:]
    activations = (max(product + bias, 0) for product, bias in zip(products, biases, strict=True))
    return sum(map(mul, activations, output_weights[NEURONS:]))


def sum_rows(sums: list[int], rows: memoryview, indexes: list[int], length: int) -> None:
    """Write to `sums` the sum of the `rows` at `indexes[:length]`. Each row has `NEURONS` elements."""
    sums[:] = map(sum, zip(*(rows[row * NEURONS : (row + 1) * NEURONS] for row in indexes[:length]), strict=True))


def compute_relu_output(
    start: list[int], rows: memoryview, indexes: list[int], length: int, weights: memoryview, activations: list[int]
) -> int:
    """Add the `rows` at `indexes[:length]` to `start`, and write the sums to `activations` through a clipped ReLU.

    Return the dot product of `activations` and `weights`.
    """
    sums = map(sum, zip(start, *(rows[row * NEURONS : (row + 1) * NEURONS] for row in indexes[:length]), strict=True))
    activations[:] = [0 if total < 0 else MAX_ACTIVATION if total > MAX_ACTIVATION else total for total in sums]
    return sum(map(mul, activations, weights))


def compute_four_rotation_output(
    rows: memoryview, indexes: list[int], shared_count: int, end: int, weights: memoryview, bucket: int
) -> int:
    """Return the Reversi network's output, summed over the four rotations of the board.

    For each rotation, the active `rows` are summed, clipped to 0..128, squared, divided by 4, and multiplied by vector
    `bucket` of `weights`. The rows at `indexes[:shared_count]` are active in every rotation. Those at
    `indexes[shared_count:end]` are in groups of four, with one for each rotation.
    """
    total, weights = 0, weights[bucket * LANES : (bucket + 1) * LANES]
    for side in range(4):
        active_rows = (
            rows[row * LANES : (row + 1) * LANES]
            for row in indexes[:shared_count] + indexes[shared_count + side : end : 4]
        )
        sums = map(sum, zip(*active_rows, strict=True))
        total += sum(
            (min(value, 128) ** 2 >> 2) * weight for value, weight in zip(sums, weights, strict=True) if value > 0
        )
    return total


def sum_entries(
    table: array[int] | memoryview, base_indexes: array[int], codes: memoryview, vector: int, sign: int, length: int
) -> int:
    """Return the sum of `table[base_indexes[i] + sign * code[i]]` over the `length` patterns.

    `code` is vector number `vector` in the flat array `codes`, and holds each pattern's base-3 code. A `sign` of -1
    swaps the colours.
    """
    steps = codes[vector * WIDTH : vector * WIDTH + length]
    return sum(table[base_index + sign * step] for base_index, step in zip(base_indexes, steps, strict=True))


def write_entry_indexes(
    indexes: list[int],
    start: int,
    offset: int,
    base_indexes: array[int],
    codes: memoryview,
    vector: int,
    sign: int,
    length: int,
) -> None:
    """Write `offset + base_indexes[i] + sign * code[i]` to `indexes[start + i]` for each of the `length` patterns.

    `code` is vector number `vector` in the flat array `codes`, and holds each pattern's base-3 code. A `sign` of -1
    swaps the colours.
    """
    steps = codes[vector * WIDTH : vector * WIDTH + length]
    indexes[start : start + length] = [
        offset + base_index + sign * step for base_index, step in zip(base_indexes, steps, strict=True)
    ]


def get_max_value(values: array[int], start: int, end: int) -> int:
    return max(values[start:end])


def prefetch_word(words: memoryview, index: int) -> None:
    """Prefetch `words[index]` into the CPU cache. This is a no-op in the interpreted build."""
