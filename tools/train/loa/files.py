"""The files that the training stages exchange, in one output directory.

games/*.bin       `GAME_RECORD`s of the engine's games
positions/*.bin   unlabelled positions of `POSITION_SIZE` bytes: the bitboards of the side to move and of its opponent
teacher.pt        the teacher network's weights
loa.bin           the value and policy networks' weights, in the engine's format
"""

import argparse
import struct
from pathlib import Path

GAME_RECORD = struct.Struct("=QQfhh")
"""One ply: the position's two bitboards, its TD(lambda) return, the best move's code, and the ply's index."""
POSITION_SIZE = 16


def build_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a stage's argument parser, with the options that all stages share."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument(
        "--output-directory", type=Path, default=Path("build/training/loa"), help="directory shared by all stages"
    )
    parser.add_argument("--seed", type=int, default=1, help="random seed; use a new one for each run in a directory")
    return parser


def create_data_path(directory: Path, name: str) -> Path:
    """Create `directory` if it is missing, and return the path of its data file `name`."""
    directory.mkdir(parents=True, exist_ok=True)
    return directory / f"{name}.bin"


def list_data_files(directory: Path, record_size: int) -> dict[Path, int]:
    """Return the count of complete `record_size`-byte records in each data file of `directory`.

    The files may still be growing. Raise `SystemExit` if there are no records.
    """
    counts = {path: path.stat().st_size // record_size for path in sorted(directory.glob("*.bin"))}
    if not any(counts.values()):
        raise SystemExit(f"{directory} has no records: run `python -m tools.train.loa.play_games` first.")
    return counts
