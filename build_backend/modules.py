"""The kernel's extension modules and their Cython settings."""

import os
import shutil
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension

KERNEL_DIRECTORY = Path("loa_tui/engine/kernel")
# A compiled build uses only the .pxd files of these modules.
HEADER_ONLY_MODULES = {"__init__", "attacks", "bits", "constants", "flips", "simd", "tt_entry"}
# On x86-64 these are compiled a second time, into `AVX2_DIRECTORY`. In the baseline build, each bitboard operation
# needs a CPU feature test and a function call, because a compiler can't inline AVX2 code into a baseline function.
AVX2_MODULES = {"solver", "solver_leaves", "solver_ranks"}
AVX2_DIRECTORY = KERNEL_DIRECTORY / "avx2"
# The last flag makes gcc inline the solvers of the last squares, and clang ignores it.
AVX2_FLAGS = ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt", "-finline-limit=400"]
# Cython's utility code, which would otherwise be compiled into every module.
SHARED_UTILITY_MODULE = "loa_tui.engine.kernel._helpers"
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,
    "infer_types": True,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,  # Nothing uses introspection, and supporting it slows the build.
    "freethreading_compatible": True,
}
# These optimizations for Python objects slow the build, and the search uses no Python objects.
DISABLED_OPTIMIZATIONS = ("USE_PYLONG_INTERNALS", "USE_UNICODE_INTERNALS", "UNPACK_METHODS")
C_FLAGS = ["-g0", "-fomit-frame-pointer", *(f"-DCYTHON_{name}=0" for name in DISABLED_OPTIMIZATIONS)]


def build_avx2_extension(baseline: Extension) -> Extension:
    """Return the AVX2 build of the cythonized extension `baseline`."""
    [source] = map(Path, baseline.sources)
    # setuptools names an object file after its source, so the two builds need different source paths.
    (directory := source.parent / AVX2_DIRECTORY.name).mkdir(exist_ok=True)
    return Extension(
        ".".join((*AVX2_DIRECTORY.parts, source.stem)),
        [Path(shutil.copy2(source, directory)).as_posix()],
        extra_compile_args=[*baseline.extra_compile_args, *AVX2_FLAGS],
    )


def build_extensions(platform_tag: str) -> list[Extension]:
    """Translate the kernel to C, and return its extension modules for `platform_tag`, such as "linux-x86_64"."""
    sources = [pxd.with_suffix(".py") for pxd in KERNEL_DIRECTORY.glob("*.pxd") if pxd.stem not in HEADER_ONLY_MODULES]
    # Compile the largest first, to balance the parallel build.
    sources.sort(key=lambda source: -source.stat().st_size)
    modules = [
        Extension(
            ".".join((*KERNEL_DIRECTORY.parts, source.stem)), [source.as_posix()], extra_compile_args=["-O3", *C_FLAGS]
        )
        for source in sources
    ]
    # The search never runs this code, so it is compiled without optimization.
    helpers = Extension(
        SHARED_UTILITY_MODULE, [(KERNEL_DIRECTORY / "_helpers.c").as_posix()], extra_compile_args=["-O0", *C_FLAGS]
    )
    extensions: list[Extension] = cythonize(
        [helpers, *modules],
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SHARED_UTILITY_MODULE,
        build_dir="build/c",
        quiet=True,
        nthreads=os.process_cpu_count(),
    )
    avx2_names = AVX2_MODULES if platform_tag.endswith(("x86_64", "amd64")) else set()
    return extensions + [
        build_avx2_extension(extension) for extension in extensions if extension.name.rpartition(".")[2] in avx2_names
    ]
