"""Loading of network weights.

A weights file is zlib-compressed. It contains one JSON line with each array's name, type code and length, followed by
the arrays' little-endian data.
"""

import io
import json
import sys
import zlib
from array import array
from functools import cache
from pathlib import Path

from loa_tui.engine.kernel import lookup_tables

type Weights = dict[str, memoryview]
"""Arrays of 8-bit or 16-bit integers, by name."""


def get_weights_path(family: str) -> Path:
    """Return the path of the bundled network weights for the game `family`, "loa" or "reversi"."""
    return Path(__file__).with_name(f"{family}.bin")


@cache
def load_bundled_weights(family: str) -> Weights:
    """Load and cache the bundled network weights for the game `family`, "loa" or "reversi"."""
    return read_weights(get_weights_path(family))


def read_weights(path: Path) -> Weights:
    """Read the weights file at `path` into cache-line-aligned arrays."""
    header, _, body = zlib.decompress(path.read_bytes()).partition(b"\n")
    weights, stream = {}, io.BytesIO(body)
    for name, (type_code, length) in json.loads(header).items():
        values = array(type_code)
        values.fromfile(stream, length)
        if sys.byteorder == "big":
            values.byteswap()
        weights[name] = lookup_tables.copy_aligned(values)
    return weights
