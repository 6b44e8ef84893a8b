"""The command with which tests and benchmarks start the program."""

import shutil
import sys
from pathlib import Path

import loa_tui

LOA_COMMAND = [sys.executable, "-m", "loa_tui"]


def create_interpreted_copy(directory: Path) -> Path:
    """Copy the package to `directory` without compiled modules, and return `directory` as the cwd for `LOA_COMMAND`."""
    source = Path(loa_tui.__file__).parent
    shutil.copytree(source, directory / "loa_tui", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    return directory
