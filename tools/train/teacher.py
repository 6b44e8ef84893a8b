"""Generates Reversi training games with this commit's engine, for a training run in a later commit.

Arguments: SOURCE STEM FAMILY GAME NODES SEED GAMES. SOURCE is this commit's source directory, and FAMILY names the
bundled weights. `tools.train.reversi.selfplay` defines the others. Other commits depend on these arguments, and on this
file's path.
"""

import sys

lazy from loa_tui.engine import weights
lazy from tools.train.reversi import selfplay

if __name__ == "__main__":
    source, stem, family, *job_arguments = sys.argv[1:]
    # `tools` is not installed, so its lazy import resolves from SOURCE.
    sys.path.append(source)
    selfplay.main(str(weights.get_weights_path(family)), stem, *job_arguments)
