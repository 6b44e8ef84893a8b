"""Run tests on an emulated platform.

arm    Run the search kernel and daily challenge tests under QEMU, using the 64-bit Arm Linux wheel and conda-forge's
       Python. Requires the Debian packages qemu-user and libc6-arm64-cross, and the output of `make wheels`.
core2  Run the same tests under QEMU on an x86-64 CPU without POPCNT or AVX2. Requires qemu-user and a built checkout.
wine   Compare the Windows wheel's search results and speed with those of the native build, then run the test suite.
       Requires the Debian packages wine and wine64, conda-forge's Python 3.15 for Windows, and the output of
       `make wheels`.

Other arguments are passed to pytest.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import platformdirs

from tools.release import commits
from tools.release.search_speed import SearchResult
from tools.release.wheels import PLATFORMS, REQUIRED_PYTHON_VERSION, copy_checkout_with_wheel, fetch_python
lazy from tools.release.check_install import IGNORE_ARTIFACTS

QEMU_TESTS = ["tests/engine/test_kernel.py", "tests/game/test_daily.py"]
KERNEL_DIRECTORY = Path("loa_tui/engine/kernel")
# The dynamic loader and C library, from libc6-arm64-cross.
ARM_SYSROOT = "/usr/aarch64-linux-gnu"

WINDOWS = PLATFORMS["windows"]
# A Wine prefix has a symlink to /, which package discovery would follow if it were inside the project.
WINE_DIRECTORY = Path(platformdirs.user_cache_dir("loa-tui-wine"))
WINE_ENV = os.environ | {"WINEPREFIX": str(WINE_DIRECTORY / "prefix"), "WINEDEBUG": "-all"}
# pip evaluates markers for the host system, so it would omit colorama, which pytest needs on Windows.
WINE_TEST_TOOLS = ["pytest", "pytest-asyncio", "pytest-timeout", "pytest-xdist", "colorama", "pyte", "tqdm"]
MIN_RELATIVE_SPEED = 0.5


def install_windows_libraries(python: Path) -> None:
    libraries = tomllib.loads((commits.CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:", f"--platform={WINDOWS.wheel}"]
    pip += [f"--python-version={REQUIRED_PYTHON_VERSION}", f"--target={python}/Lib/site-packages"]
    subprocess.run([*pip, *libraries, *WINE_TEST_TOOLS], check=True)


def run_search_speed_benchmark(python: list[str], directory: Path) -> dict[str, SearchResult]:
    command = [*python, "-m", "tools.release.search_speed"]
    output = subprocess.run(command, cwd=directory, env=WINE_ENV, input=b"", capture_output=True, check=True).stdout
    results: dict[str, SearchResult] = json.loads(output)
    return results


def compare_search_results(native_results: dict[str, SearchResult], wine_results: dict[str, SearchResult]) -> bool:
    """Print `native_results` and `wine_results`, and return whether their moves, scores and node counts are equal.

    Also return False if a search under Wine ran at less than `MIN_RELATIVE_SPEED` times the native speed.
    """
    has_passed = True
    for variant_key, native in native_results.items():
        wine = wine_results[variant_key]
        speed = native["seconds"] / wine["seconds"]
        print(
            f"{variant_key}: {wine['summary']} (native: {native['summary']}) at {speed:.2f} of native speed", flush=True
        )
        has_passed &= wine["summary"] == native["summary"] and speed >= MIN_RELATIVE_SPEED
    return has_passed


def run_wine_tests(pytest_args: list[str]) -> int:
    """Check that searches under Wine match the native build's, then run pytest under Wine with `pytest_args`.

    Return the exit status.
    """
    python = fetch_python(WINDOWS, REQUIRED_PYTHON_VERSION)
    if not (python / "Lib/site-packages/pytest").exists():
        install_windows_libraries(python)
    checkout, wine = WINE_DIRECTORY / "checkout", ["wine", str(python / "python.exe")]
    copy_checkout_with_wheel(WINDOWS, checkout)
    # Put the checkout on sys.path. Wine maps drive Z: to the host's root directory.
    (python / "Lib/site-packages/loa_tui.pth").write_text(f"Z:{checkout}\n")
    subprocess.run(["wine", "winecfg", "-v", "win10"], env=WINE_ENV, capture_output=True, check=True)
    if not compare_search_results(
        run_search_speed_benchmark([sys.executable], commits.CHECKOUT), run_search_speed_benchmark(wine, checkout)
    ):
        return 1
    # Python under Wine fails to start if stdout is a file, so use a pipe.
    command = [*wine, "-m", "pytest", "-q", "-n", "2", *pytest_args]
    piped_command = ["bash", "-o", "pipefail", "-c", '"$@" 2>&1 | cat', "bash", *command]
    return subprocess.run(piped_command, cwd=checkout, env=WINE_ENV, input=b"").returncode


def run_qemu_tests(processor: str, pytest_args: list[str]) -> int:
    """Run `QEMU_TESTS` with `pytest_args` on the emulated `processor`, and return pytest's exit status."""
    checkout = commits.CHECKOUT / "build" / processor / "checkout"
    if processor == "arm":
        copy_checkout_with_wheel(PLATFORMS["linux-arm"], checkout)
        python_home = fetch_python(PLATFORMS["linux-arm"], REQUIRED_PYTHON_VERSION)
        qemu, python = ["qemu-aarch64", "-L", ARM_SYSROOT], python_home / "bin/python3"
    else:
        shutil.rmtree(checkout, ignore_errors=True)
        shutil.copytree(commits.CHECKOUT, checkout, ignore=IGNORE_ARTIFACTS)
        for module in (commits.CHECKOUT / KERNEL_DIRECTORY).rglob("*.so"):
            shutil.copy(module, checkout / module.relative_to(commits.CHECKOUT))
        python_home = Path(sys.base_prefix)
        qemu, python = ["qemu-x86_64", "-cpu", "core2duo"], Path(sys.executable).resolve()
    # The tests spawn `sys.executable`, so that must be a wrapper script that starts qemu.
    script = checkout / "python"
    script.write_text(f'#!/bin/sh\nexec {shlex.join([*qemu, "-0", str(script), str(python)])} "$@"\n')
    script.chmod(0o755)
    env = {"PYTHONHOME": str(python_home), "PYTHONPATH": sysconfig.get_path("purelib"), "LOA_REQUIRE_COMPILED": "1"}
    command = [str(script), "-m", "pytest", "-q", "--timeout=1800", *QEMU_TESTS, *pytest_args]
    return subprocess.run(command, cwd=checkout, env=os.environ | env).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("platform", choices=("arm", "core2", "wine"))
    args, pytest_args = parser.parse_known_args()
    return run_wine_tests(pytest_args) if args.platform == "wine" else run_qemu_tests(args.platform, pytest_args)


if __name__ == "__main__":
    sys.exit(main())
