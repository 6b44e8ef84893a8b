"""Smoke tests of the scripts in tools/release. Mock executables replace the emulators and micromamba."""

import json
import os
import re
import sys
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from tests.support.helpers import only_compiled, only_unix
from tools.release import check_platforms, commits, page_images, search_speed, wheels
lazy from tools.release import check_install, check_kills

pytestmark = only_unix


@pytest.fixture
def install_mock_executable(monkeypatch, tmp_path):
    """Return a function that writes a shell script with `name` and `body` to a directory at the front of PATH."""
    (bin_directory := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{bin_directory}{os.pathsep}{os.environ['PATH']}")

    def write_shell_script(name, body):
        (bin_directory / name).write_text(f"#!/bin/sh\n{body}\n")
        (bin_directory / name).chmod(0o755)

    return write_shell_script


@pytest.fixture
def checkout(monkeypatch, tmp_path):
    """A minimal project directory, which is made the working directory and replaces `commits.CHECKOUT`."""
    (directory := tmp_path / "project").mkdir()
    (directory / "loa_tui").mkdir()
    (directory / "loa_tui/source_only.py").touch()
    (directory / ".gitignore").touch()
    monkeypatch.setattr(commits, "CHECKOUT", directory)
    monkeypatch.chdir(directory)
    return directory


def test_web_install_check_accepts_working_installation(install_mock_executable, tmp_path):
    install_mock_executable("loa", f'exec "{sys.executable}" -m loa_tui "$@"')
    check_install.check_web_server_runs(tmp_path / "bin/loa")


def test_terminal_install_check_rejects_wrong_kernel_build(install_mock_executable, tmp_path):
    install_mock_executable("loa", "echo interpreted")
    with pytest.raises(AssertionError, match="interpreted"):
        check_install.check_terminal_ui_runs(tmp_path / "bin/loa", "compiled")


def test_repository_copy_contains_only_source_files(checkout, monkeypatch, tmp_path):
    (checkout / "loa_tui/stale.so").touch()
    assert check_install.create_git_repository_from_checkout(tmp_path / "copy") == f"git+file://{tmp_path}/copy"
    monkeypatch.setattr(commits, "CHECKOUT", tmp_path / "copy")
    assert [path.name for path in (commits.extract_source("HEAD") / "loa_tui").iterdir()] == ["source_only.py"]


def test_kill_recovery_tool_prints_summary(run_tool):
    assert re.match(r"1 kills, [01] in the computer's turn: all \d+ moves", run_tool(check_kills, "--kills", 1)[1])


@pytest.mark.parametrize("expected_status", [0, 1])
def test_qemu_check_returns_pytest_status(run_tool, checkout, install_mock_executable, monkeypatch, expected_status):
    install_mock_executable("qemu-x86_64", 'export EMULATED_CPU=$2; shift 4; exec "$@"')
    assertion = f"assert (os.environ['EMULATED_CPU'] == 'core2duo') is {not expected_status}"
    (checkout / "test_cpu.py").write_text(f"import os\ndef test_cpu(): {assertion}\n")
    monkeypatch.setattr(check_platforms, "QEMU_TESTS", ["test_cpu.py"])
    assert run_tool(check_platforms, "core2")[0] == expected_status


@pytest.mark.parametrize(
    ("summary", "seconds", "expected"), [("f5 3 100", 2, True), ("f5 3 100", 2.1, False), ("f5 3 101", 1, False)]
)
def test_wine_search_results_must_match_native_results(summary, seconds, expected):
    native_results = {"reversi": {"summary": "f5 3 100", "seconds": 1}}
    wine_results = {"reversi": {"summary": summary, "seconds": seconds}}
    assert check_platforms.compare_search_results(native_results, wine_results) is expected


@only_compiled
def test_search_speed_results_are_repeatable(run_tool, monkeypatch):
    monkeypatch.setattr(search_speed, "NODES", 1000)
    first_run, second_run = (json.loads(run_tool(search_speed)[1]) for _ in range(2))
    for variant_key in ("loa", "reversi"):
        assert re.fullmatch(r"[a-h1-8]+ -?\d+ 10\d\d", first_run[variant_key]["summary"])
        assert first_run[variant_key]["summary"] == second_run[variant_key]["summary"]


def test_image_generator_renders_every_static_image(run_tool, monkeypatch, tmp_path):
    def get_image_sizes(directory):
        sizes = {}
        for path in (*directory.glob("*.png"), *directory.glob("*.webp")):
            with Image.open(path) as image:
                sizes[path.name] = image.size
        return sizes

    expected = get_image_sizes(page_images.OUTPUT_DIRECTORY)
    monkeypatch.setattr(page_images, "OUTPUT_DIRECTORY", tmp_path)
    run_tool(page_images)
    assert get_image_sizes(tmp_path) == expected != {}


def test_failed_python_download_leaves_no_directory(run_tool, checkout, install_mock_executable):
    install_mock_executable(
        "micromamba", 'for arg; do case $arg in --prefix=*) mkdir -p "${arg#*=}";; esac; done; exit 1'
    )
    with pytest.raises(SystemExit, match=r"Could not fetch Python 3\.14 for win-64"):
        run_tool(wheels, "--only", "windows")
    assert list((checkout / "build/wheels/headers").iterdir()) == []


def test_wheel_replaces_source_package_in_checkout_copy(checkout, tmp_path):
    platform = wheels.PLATFORMS["linux-arm"]
    Path("dist").mkdir()
    with zipfile.ZipFile(f"dist/loa_tui-1-{wheels.PYTHON_TAG}-abi3-{platform.wheel}.whl", "w") as wheel:
        wheel.writestr("loa_tui/wheel_only.py", "")
    wheels.copy_checkout_with_wheel(platform, tmp_path / "copy")
    assert [path.name for path in (tmp_path / "copy/loa_tui").iterdir()] == ["wheel_only.py"]
