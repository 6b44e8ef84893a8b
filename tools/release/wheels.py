"""Cross-compiles a wheel for each platform into dist/, using Zig. It publishes nothing.

Each platform's Python headers are fetched from conda-forge with micromamba. The wheels use the stable ABI, so each
supports Python 3.15 and later, except for free-threaded builds.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

lazy from setuptools import Extension

from build_backend.compilers import Target, compile_with_zig
from tools.release import commits
lazy from build_backend.modules import build_extensions
lazy from tools.release.check_install import IGNORE_ARTIFACTS

BUILD_DIRECTORY, DIST = Path("build/wheels"), Path("dist")
REQUIRED_PYTHON_VERSION = "3.15"
PYTHON_TAG = f"cp{REQUIRED_PYTHON_VERSION.replace('.', '')}"
# The newest version that conda-forge has for every system. A module built for its stable ABI loads on later versions.
HEADERS_VERSION = "3.14"
STABLE_ABI = "-DPy_LIMITED_API=0x{:02X}{:02X}0000".format(*map(int, HEADERS_VERSION.split(".")))


class Platform(NamedTuple):
    """One platform's identifiers for Zig, conda and wheel tags."""

    zig: str
    conda: str
    wheel: str


PLATFORMS = {
    "linux": Platform("x86_64-linux-gnu.2.17", "linux-64", "manylinux_2_17_x86_64"),
    "linux-arm": Platform("aarch64-linux-gnu.2.17", "linux-aarch64", "manylinux_2_17_aarch64"),
    "windows": Platform("x86_64-windows-gnu", "win-64", "win_amd64"),
    "macos": Platform("x86_64-macos.11.0", "osx-64", "macosx_11_0_x86_64"),
    "macos-arm": Platform("aarch64-macos.11.0", "osx-arm64", "macosx_11_0_arm64"),
}


def run_python_module(*args: str | Path, **env: str) -> None:
    result = subprocess.run([sys.executable, "-m", *args], env=os.environ | env, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stdout + result.stderr)


def fetch_python(platform: Platform, version: str, *, headers_only: bool = False) -> Path:
    """Download conda-forge's Python `version` for `platform` unless it is cached, and return its absolute prefix path.

    If `headers_only` is true, Python's dependencies are omitted, so the interpreter cannot run. Exit if the download
    fails.
    """
    prefix = (BUILD_DIRECTORY / ("headers" if headers_only else "pythons") / f"{platform.conda}-{version}").resolve()
    if not prefix.exists():
        if not shutil.which("micromamba"):
            sys.exit(f"micromamba is not on PATH. It is needed to fetch Python {version} for {platform.conda}.")
        command = ["micromamba", "create", "--yes", "--channel=conda-forge", f"--platform={platform.conda}"]
        command += ["--no-deps"] if headers_only else []
        command += [f"--prefix={prefix}", f"python={version}"]
        # The solver needs the target's macOS version, which it cannot detect on another system.
        env = os.environ | {"CONDA_OVERRIDE_OSX": "11.0"}
        if subprocess.run(command, env=env, stdout=subprocess.DEVNULL).returncode:
            shutil.rmtree(prefix, ignore_errors=True)
            sys.exit(
                f"Could not fetch Python {version} for {platform.conda}. This command failed: {shlex.join(command)}"
            )
    return prefix


def build_pure_wheel() -> Path:
    """Build and unpack a wheel without compiled extensions, and return its directory.

    The wheel is built from the sdist, so that stale build files in the checkout are excluded.
    """
    shutil.rmtree(directory := BUILD_DIRECTORY / "pure", ignore_errors=True)
    run_python_module("build", "--outdir", directory, CC="false")
    run_python_module("wheel", "unpack", "--dest", directory / "unpacked", *directory.glob("*.whl"))
    return next((directory / "unpacked").iterdir())


def build_wheel(platform: Platform, python_prefix: Path, pure_directory: Path, modules: list[Extension]) -> None:
    if is_windows := "windows" in platform.zig:
        target = Target(platform.zig, (python_prefix / "include",), python_prefix / "libs/python3.lib")
    else:
        target = Target(platform.zig, (python_prefix / f"include/python{HEADERS_VERSION}",))
    shutil.rmtree(directory := BUILD_DIRECTORY / platform.wheel, ignore_errors=True)
    shutil.copytree(pure_directory, directory)

    def compile_module(module: Extension) -> None:
        name = module.name.replace(".", "/") + (".pyd" if is_windows else ".abi3.so")
        [source] = map(str, module.sources)
        compile_with_zig(source, [*module.extra_compile_args, STABLE_ABI], target, directory / name)

    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        list(pool.map(compile_module, modules))
    [metadata_path] = directory.glob("*.dist-info/WHEEL")
    metadata_path.write_text(
        f"Wheel-Version: 1.0\nGenerator: loa-tui\nRoot-Is-Purelib: false\nTag: {PYTHON_TAG}-abi3-{platform.wheel}\n"
    )
    run_python_module("wheel", "pack", "--dest-dir", DIST, directory)


def find_wheel(platform: Platform) -> Path | None:
    """Return the most recently built wheel for `platform` in dist/, or None if there is none."""
    return max(DIST.glob(f"*-{PYTHON_TAG}-abi3-{platform.wheel}.whl"), key=os.path.getmtime, default=None)


def copy_checkout_with_wheel(platform: Platform, output_directory: Path) -> None:
    """Copy the checkout to `output_directory`, and replace the copy's `loa_tui` package with the wheel for `platform`.

    Any existing `output_directory` is deleted first.
    """
    if not (wheel := find_wheel(platform)):
        sys.exit(f"{DIST}/ has no wheel for {platform.wheel}. Run `make wheels` first.")
    shutil.rmtree(output_directory, ignore_errors=True)
    shutil.copytree(commits.CHECKOUT, output_directory, ignore=IGNORE_ARTIFACTS)
    shutil.rmtree(output_directory / "loa_tui")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(output_directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=PLATFORMS, nargs="+", default=list(PLATFORMS))
    names = parser.parse_args().only
    pythons = {name: fetch_python(PLATFORMS[name], HEADERS_VERSION, headers_only=True) for name in names}
    DIST.mkdir(exist_ok=True)
    pure = build_pure_wheel()
    for name in names:
        build_wheel(PLATFORMS[name], pythons[name], pure, build_extensions(PLATFORMS[name].wheel))
        print(find_wheel(PLATFORMS[name]))


if __name__ == "__main__":
    main()
