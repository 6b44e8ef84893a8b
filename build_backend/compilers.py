"""Selection of the C compiler for the kernel: the system's, or else Zig's from the `ziglang` package."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

ZIG_REQUIREMENT = "ziglang>=0.17.1,<0.18"


class Target(NamedTuple):
    """A compilation target for Zig."""

    triple: str
    """Zig's target triple."""
    include_directories: tuple[Path, ...]
    """Directories of the target's Python headers."""
    import_library: Path | None = None
    """On Windows, Python's import library."""


def find_system_compiler() -> str | None:
    """Return the C compiler command: the `CC` environment variable, or else a working gcc or clang, or else None.

    On Windows only `CC` is used, because a gcc or clang on PATH is rarely compatible with Python.
    """
    if configured := os.environ.get("CC"):
        return configured
    candidates = () if sys.platform == "win32" else (sysconfig.get_config_var("CC") or "cc", "cc", "gcc", "clang")
    return next(
        (command for command in candidates if _is_command_successful([*shlex.split(command), "--version"])), None
    )


def list_build_requirements() -> list[str]:
    """Return `[ZIG_REQUIREMENT]` if there is no system C compiler and pip can install Zig, and otherwise an empty list.

    A requirement that pip cannot satisfy would make the whole installation fail.
    """
    return [ZIG_REQUIREMENT] if not find_system_compiler() and _is_installable(ZIG_REQUIREMENT) else []


def _is_installable(requirement: str) -> bool:
    """Return whether pip can resolve `requirement`. Return True if there is no pip, as under uv."""
    # Build isolation hides pip through these two variables.
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    for pip in ([sys.executable, "-m", "pip"], [shutil.which("pip3") or "pip"]):
        if _is_command_successful([*pip, "--version"], env):
            dry_run = ["install", "--dry-run", "--ignore-installed", "--only-binary=:all:", "--retries=1"]
            return _is_command_successful([*pip, *dry_run, requirement], env | {"PIP_BREAK_SYSTEM_PACKAGES": "1"})
    return True


def _is_command_successful(command: list[str], env: dict[str, str] | None = None) -> bool:
    """Run `command`, and return whether it exited with status 0."""
    try:
        return subprocess.run(command, env=env, capture_output=True).returncode == 0
    except OSError:
        return False


def get_native_target() -> Target:
    """Return the Zig compilation target that matches the running Python interpreter."""
    includes = tuple(Path(sysconfig.get_path(name)) for name in ("include", "platinclude"))
    if sys.platform != "win32":
        return Target("native-native", includes)
    processor = {"win-amd64": "x86_64", "win-arm64": "aarch64"}.get(sysconfig.get_platform(), "x86")
    version = sysconfig.get_config_var("py_version_nodot") + (sysconfig.get_config_var("abi_thread") or "")
    return Target(f"{processor}-windows-gnu", includes, Path(sys.base_prefix, "libs", f"python{version}.lib"))


def compile_with_zig(source: str, flags: list[str], target: Target, output_path: Path) -> None:
    """Compile the C file `source` with the compiler `flags` to the extension module `output_path` for `target`.

    The module is built for the baseline CPU, because the kernel detects newer instructions at run time.
    """
    command = [sys.executable, "-m", "ziglang", "cc", "-target", target.triple, "-mcpu=baseline", "-shared", "-s"]
    command += ["-fwrapv", "-fno-sanitize=undefined", "-DNDEBUG", "-w", *flags]
    command += [*(f"-I{directory}" for directory in target.include_directories), source, "-o", str(output_path)]
    if target.import_library:
        command += ["-DMS_WIN64"] if "64" in target.triple else []
        # Zig also writes an unused import library. Keep it out of the package.
        command += [str(target.import_library), f"-Wl,--out-implib={source}.lib"]
    elif "macos" in target.triple or (target.triple.startswith("native") and sys.platform == "darwin"):
        command += ["-undefined", "dynamic_lookup"]
    output_path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(command, check=True)
