import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")
MAKEFILE = Path(__file__).parents[2] / "Makefile"


def run_make(directory, target):
    """Run `target` in `directory`, with its `bin` subdirectory first on PATH."""
    env = os.environ | {"PATH": f"{directory / 'bin'}{os.pathsep}{os.environ['PATH']}", "MAKEFLAGS": ""}
    return subprocess.run(["make", "-f", MAKEFILE, target], cwd=directory, env=env, capture_output=True, text=True)


def write_executable_shell_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def test_make_clean_preserves_training_data(tmp_path):
    for name in ("build/training/loa", "build/c", "dist", ".venv"):
        (tmp_path / name).mkdir(parents=True)
    assert run_make(tmp_path, "clean").returncode == 0
    remaining = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*"))
    assert remaining == ["build", "build/training", "build/training/loa"]


def test_make_clean_succeeds_without_build_directory(tmp_path):
    assert run_make(tmp_path, "clean").returncode == 0


@pytest.mark.parametrize(("version", "is_accepted"), [("v25.9.0", False), ("", False), ("v26.0.0", True)])
def test_make_check_page_requires_node_26(tmp_path, version, is_accepted):
    write_executable_shell_script(tmp_path / "bin/node", f"echo {version}")
    for name in ("npm", "npx"):
        write_executable_shell_script(tmp_path / "bin" / name, "true")
    result = run_make(tmp_path, "check-page")
    assert (result.returncode == 0) is is_accepted
    assert ("needs Node 26" not in result.stderr) is is_accepted


def test_make_play_rejects_outdated_virtual_environment(tmp_path):
    write_executable_shell_script(tmp_path / ".venv/bin/python", "exit 1")
    for name in ("pyproject.toml", "setup.py"):
        (tmp_path / name).touch()
    result = run_make(tmp_path, "play")
    assert result.returncode != 0
    assert "run make clean" in result.stderr
