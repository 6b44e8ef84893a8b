"""Installs an earlier commit of this project under build/commits, for benchmarks and matches."""

import io
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

FIRST_RELEASE = "d79fced"
LATEST_RELEASE = "c4da8e8"
CHECKOUT = Path(__file__).resolve().parents[2]
_install_lock = threading.Lock()


def _run_git(*args: str) -> bytes:
    result = subprocess.run(["git", "-C", str(CHECKOUT), *args], capture_output=True)
    if result.returncode:
        raise LookupError(f"git {' '.join(args)}: {result.stderr.decode().strip()}")
    return result.stdout


def _get_commit_directory(commit: str) -> Path:
    name = _run_git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}").decode()[:12]
    return CHECKOUT / "build" / "commits" / name


def extract_source(commit: str) -> Path:
    """Extract the files of `commit` unless they are cached, and return their directory.

    Raise `LookupError` if `commit` does not exist.
    """
    directory = _get_commit_directory(commit)
    if not (directory / "source").exists():
        with tarfile.open(fileobj=io.BytesIO(_run_git("archive", directory.name))) as archive:
            archive.extractall(directory / "unpacking", filter="data")
        (directory / "unpacking").rename(directory / "source")
    return directory / "source"


def install_commit(commit: str) -> list[str]:
    """Install `commit` into a virtual environment unless it is cached, and return the command that runs its `loa`."""
    directory = _get_commit_directory(commit)
    python = directory / "venv" / "bin" / "python"
    with _install_lock:
        if not (directory / "ready").exists():
            print(f"Installing {directory.name}. This takes about a minute, once.", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", "--clear", directory / "venv"], check=True)
            pip: list[str | Path] = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
            subprocess.run([*pip, extract_source(commit)], check=True)
            (directory / "ready").touch()
    # Without -I, the working directory or PYTHONPATH would shadow the installed package with the checkout's.
    return [str(python), "-I", "-m", "loa_tui"]
