"""NumPy feature encoding of positions, and quantization and output of weights."""

import json
import zlib
from pathlib import Path

import numpy as np

from loa_tui.engine.adapter import PatternLayout


def unpack_bitboards(bits: np.ndarray) -> np.ndarray:
    """Return the uint64 bitboards `bits` as a float32 array of zeros and ones, of shape (len(bits), 64)."""
    as_bytes = np.ascontiguousarray(bits).view(np.uint8).reshape(-1, 8)
    return np.unpackbits(as_bytes, axis=1, bitorder="little").astype(np.float32)


def get_place_values(layout: PatternLayout) -> np.ndarray:
    """Return the ternary place value of each square in each pattern of `layout`, as an array of shape (64, pattern
    count).

    A pattern is a group of squares whose contents are encoded as one balanced ternary number. The place value is 0 for
    a square that is not in the pattern.
    """
    return np.array(layout.digits, np.float32).reshape(64, 3, -1)[:, 1, : len(layout.instances)].copy()


def quantize_weights(values: np.ndarray, dtype: type[np.signedinteger] = np.int16) -> np.ndarray:
    """Round `values` to a flat array of the integer type `dtype`, clipping those that are out of range."""
    clipped: np.ndarray = np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return clipped.astype(dtype).ravel()


def write_weights(path: Path, weights: dict[str, np.ndarray]) -> None:
    """Write the flat integer arrays `weights` to `path` atomically, in the format of `loa_tui.engine.weights`."""
    header = json.dumps({name: (values.dtype.char, len(values)) for name, values in weights.items()}).encode()
    body = b"".join(values.astype(values.dtype.newbyteorder("<")).tobytes() for values in weights.values())
    temporary_path = path.with_suffix(".part")
    temporary_path.write_bytes(zlib.compress(header + b"\n" + body, 9))
    temporary_path.replace(path)
