"""Run the engine over the UGI protocol with overridden parameters, to test those parameters in engine matches.

The arguments are a variant key, followed by any number of NAME=VALUE pairs. NAME is a field of `SearchParams`,
`hard_nodes` (the node limit of the "hard" difficulty level), or `weights` (the path of an evaluation weights file).
"""

import sys
from pathlib import Path

from loa_tui.engine import weights
from loa_tui.engine.adapters import get_adapter
from loa_tui.protocols import ugi
from loa_tui.rules import VARIANTS


def main(variant_key: str, *overrides: str) -> None:
    start = VARIANTS[variant_key].create_position()
    adapter = get_adapter(start)
    for name, value in (override.split("=") for override in overrides):
        if name == "weights":
            weights.load_bundled_weights(start.FAMILY).update(weights.read_weights(Path(value)))
        elif name == "hard_nodes":
            type(adapter).hard_nodes = int(value)
        elif name in adapter.search_params:
            adapter.search_params[name] = int(value)
        else:
            sys.exit(
                f"Unknown parameter {name!r}; choose from weights, hard_nodes, {', '.join(adapter.search_params)}."
            )
    ugi.run_protocol(VARIANTS[variant_key])


if __name__ == "__main__":
    main(*sys.argv[1:])
