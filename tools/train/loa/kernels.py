"""Compiles cuda/kernels.cu for the GPU, or as C++ if there is none, and launches its kernels on tensors."""

import ctypes
import hashlib
import os
import subprocess
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch

from loa_tui.engine.kernel import constants
from tools.train.loa.returns import DISCOUNT

HAS_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if HAS_GPU else "cpu")
# The dtype of matrix products in training.
TRAINING_DTYPE = torch.bfloat16 if HAS_GPU else torch.float32

MOVE_SLOTS = 64
"""The length of a move list, which is padded with -1. The rare moves beyond it are dropped."""
NO_RESULT = 9
"""The result of a position whose value is not proven."""
PLANE_COUNT = 32
"""The teacher's inputs per square."""

SOURCE_DIRECTORY = Path(__file__).with_name("cuda")
CACHE_DIRECTORY = Path(__file__).parents[3] / "build/training"
GPU_COMPILER = "nvcc -arch=native --extended-lambda --use_fast_math -Xcompiler -fPIC"
CPU_COMPILER = "g++ -x c++ -DCPU_ONLY -fPIC"
# The kernels receive these, and the engine's constants, as macros.
MACROS = {"MOVE_SLOTS": MOVE_SLOTS, "NO_RESULT": NO_RESULT, "PLANE_COUNT": PLANE_COUNT, "DISCOUNT": f"{DISCOUNT}f"} | {
    name: value for name, value in vars(constants).items() if name.isupper()
}

# Graphs are never destroyed, because those captured on one pooled stream share its cuBLAS workspace. A graph does not
# own the tensors that it reads, so its function is kept with it.
_graphs: list[tuple[torch.cuda.CUDAGraph, Callable[[], None]]] = []


@cache
def load_library() -> ctypes.CDLL:
    """Load the kernels, compiling them unless `CACHE_DIRECTORY` has a build of the same sources."""
    header = "".join(f"#define {name} {value}\n" for name, value in MACROS.items())
    sources = "".join(path.read_text() for path in sorted(SOURCE_DIRECTORY.iterdir()))
    library_path = CACHE_DIRECTORY / f"{DEVICE.type}-{hashlib.sha1((header + sources).encode()).hexdigest()}.so"
    if not library_path.exists():
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        source_path, output_path = (library_path.with_suffix(f".{os.getpid()}.{suffix}") for suffix in ("cu", "so"))
        source_path.write_text(f'{header}#include "{SOURCE_DIRECTORY / "kernels.cu"}"\n')
        compiler = (GPU_COMPILER if HAS_GPU else CPU_COMPILER).split()
        subprocess.run([*compiler, "-std=c++20", "-O2", "-shared", source_path, "-o", output_path], check=True)
        source_path.unlink()
        output_path.replace(library_path)
    return ctypes.CDLL(library_path)


def launch_kernel(name: str, thread_count: int, *arguments: torch.Tensor | int) -> None:
    """Run the kernel `name` on `thread_count` threads of the current CUDA stream.

    Each tensor in `arguments` is passed as a pointer, and must be contiguous and have the kernel's element type.
    """
    if not all(isinstance(value, int) or value.is_contiguous() for value in arguments):
        raise ValueError(f"kernel {name} needs contiguous tensors")
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream if HAS_GPU else 0)
    values = [value if isinstance(value, int) else ctypes.c_void_p(value.data_ptr()) for value in arguments]
    if error_code := getattr(load_library(), name)(stream, thread_count, *values):
        raise RuntimeError(f"kernel {name} failed with CUDA error {error_code}")


def create_zeros(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Return a tensor of zeros on `DEVICE`."""
    return torch.zeros(shape, dtype=dtype, device=DEVICE)


def capture_graph(function: Callable[[], None], prepare: Callable[[], None] = lambda: None) -> Callable[[], None]:
    """Return a callable that replays the GPU operations of `function` as a CUDA graph, or `function` on a CPU.

    Before the capture, `prepare` and then `function` run twice as a warm-up, with their side effects.
    """
    if not HAS_GPU:
        return function
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(2):
            prepare()
            function()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        function()
    _graphs.append((graph, function))
    replay: Callable[[], None] = graph.replay
    return replay
