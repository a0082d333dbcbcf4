"""Runs inside the environment under test, so it needs only the standard library of Python 3.8.

Usage: probe.py STEPS.json ANSWERS.jsonl. It answers each step with one line, so the step after the last line is the
one that crashed or hung.
"""

from __future__ import annotations

import ctypes
import importlib
import json
import math
import os
import runpy
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

_MAGICS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ")
_DRIVERS = ("libcuda.so", "libnvidia-")
_EPSILON = {"float32": 1e-5, "complex64": 1e-5, "float64": 1e-12, "complex128": 1e-12}


def load(path: str, role: str) -> None:
    """A plug-in may leave symbols to the program that loads it."""
    with open(path, "rb") as file:
        if not file.read(4).startswith(_MAGICS):
            return  # a linker script
    try:
        ctypes.CDLL(path, winmode=0) if sys.platform == "win32" else ctypes.CDLL(path)
    except OSError as error:
        reason = str(error)
        excused = "undefined symbol" in reason or "not found in flat namespace" in reason or reason.startswith(_DRIVERS)
        if role != "plug-in" or not excused:
            raise OSError(f"{os.path.basename(path)} does not load: {reason}") from None


def load_alone(path: str, role: str) -> None:
    """Loads a library in a process of its own where that is cheap, so that none is helped by one loaded earlier."""
    if sys.platform == "win32":
        return load(path, role)
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            load(path, role)
        except OSError as error:
            os.write(writing, str(error).encode(errors="replace"))
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading, errors="replace") as pipe:
        problem = pipe.read()
    if os.waitpid(child, 0)[1] or problem:
        raise OSError(problem or f"{os.path.basename(path)} crashes as it loads")
    return None


def _array(module: str, values: Any, kind: str) -> Any:
    maker = importlib.import_module("torch" if module == "torch" else "numpy")
    return (maker.tensor if module == "torch" else maker.array)(values, dtype=getattr(maker, kind))


def _numbers(count: int, start: int, kind: str) -> list[complex]:
    return [2 + (start + n) % 5 + (n % 3 * 1j if "complex" in kind else 0) for n in range(count)]


def _compare(what: str, found: complex, right: complex, kind: str) -> None:
    if not abs(found - right) <= _EPSILON[kind] * abs(right):
        raise AssertionError(f"{what} gives {found} where {right} is right")


def dot(module: str, *kinds: str) -> None:
    """BLAS libraries disagree on how to return a float or a complex number; a mismatch gives 0 or noise."""
    for kind in kinds:
        for size in (1, 2, 67):
            left, right = _numbers(size, 0, kind), _numbers(size, 5, kind)
            found = importlib.import_module(module).dot(_array(module, left, kind), _array(module, right, kind))
            expected = sum(left[n] * right[n] for n in range(size))
            _compare(f"the {kind} dot product of length {size}", found.item(), expected, kind)


def matmul(module: str) -> None:
    for kind in _EPSILON:
        for size in (2, 33):
            left = [_numbers(size + 1, row, kind) for row in range(size)]
            right = [_numbers(size, 2 * row, kind) for row in range(size + 1)]
            found = importlib.import_module(module).matmul(_array(module, left, kind), _array(module, right, kind))
            for i, row in enumerate(found.tolist()):
                for j in range(size):
                    expected = sum(left[i][k] * right[k][j] for k in range(size + 1))
                    _compare(f"the {kind} matrix product of size {size}", row[j], expected, kind)


def torch_solve(device: str = "cpu") -> None:
    torch = importlib.import_module("torch")
    matrix, right = torch.tensor([[2.0, 1.0], [1.0, 3.0]], device=device), torch.tensor([4.0, 7.0], device=device)
    _compare("the solver", torch.linalg.solve(matrix, right)[1].item(), 2, "float32")


class NoGpuError(Exception):
    """The machine lacks one, which says nothing about the package."""


def find_gpu() -> None:
    """Asks the driver itself, so that a package that cannot see a GPU is not excused by its own word."""
    try:
        driver, count = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"), ctypes.c_int()
    except OSError:
        raise NoGpuError("this machine has no NVIDIA driver") from None
    if (status := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))) or not count.value:
        raise NoGpuError(f"the NVIDIA driver finds no GPU (status {status})")


def _as_on_the_cpu(what: str, device: str, compute: Callable[..., Any], *shapes: tuple[int, ...]) -> None:
    """The inputs are small whole numbers, which even a tensor core's short floats hold exactly."""
    torch = importlib.import_module("torch")
    inputs = [(torch.arange(math.prod(shape)) % 7 - 2.0).reshape(shape) for shape in shapes]
    right, found = compute(torch, *inputs), compute(torch, *(one.to(device) for one in inputs)).cpu()
    error, scale = (found - right).abs().max().item(), right.abs().max().item()
    if not error <= 1e-3 * scale:
        raise AssertionError(f"{what} on {device} is off by {error}, in values up to {scale}")


def torch_kernels(device: str) -> None:
    """The first fails if the package has no code for this GPU, and the second is compiled at run time by NVRTC."""
    _as_on_the_cpu("a sorted sum", device, lambda _, x: (2 * x + 1).sort().values.cumsum(0), (1000,))
    _as_on_the_cpu("a Bessel function", device, lambda torch, x: torch.special.i0e(x), (100,))


def torch_products(device: str) -> None:
    _as_on_the_cpu("a matrix product", device, lambda _, a, b: a @ b, (65, 33), (33, 17))


def torch_fft(device: str) -> None:
    _as_on_the_cpu("a Fourier transform", device, lambda torch, x: torch.fft.rfft(x), (256,))


def torch_convolution(device: str) -> None:
    _as_on_the_cpu("a convolution", device, lambda torch, x, w: torch.conv2d(x, w), (2, 3, 16, 16), (4, 3, 3, 3))


def toytorch_axpy() -> None:
    found = importlib.import_module("toytorch.cuda").axpy(2, [1, 2, 3], [10, 20, 30])
    _compare("axpy on the GPU", float(found[2]), 36, "float32")


def torch_numpy() -> None:
    torch, numpy = map(importlib.import_module, ("torch", "numpy"))
    array = numpy.arange(4.0)
    back = torch.from_numpy(array).mul_(2).numpy()
    if not back.tolist() == array.tolist() == [0, 2, 4, 6]:
        raise AssertionError(f"doubling 0 1 2 3 in place gives {back} and leaves {array}")


def torch_shared_memory() -> None:
    """This strategy starts torch_shm_manager."""
    torch = importlib.import_module("torch")
    importlib.import_module("torch.multiprocessing").set_sharing_strategy("file_system")
    tensor = torch.ones(3).share_memory_()
    if not tensor.is_shared() or tensor.sum().item() != 3:
        raise AssertionError(f"sharing three ones gives {tensor}")


def import_module(name: str) -> None:
    importlib.import_module(name)


def run_file(path: str) -> None:
    sys.argv[:] = [path]
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as end:
        if end.code:
            raise


def main(steps_file: str, answers_file: str) -> None:
    del sys.path[0]  # this folder's modules must not hide the environment's
    with open(steps_file, encoding="utf-8") as steps, open(answers_file, "w", buffering=1) as answers:
        for function, *arguments in json.load(steps):
            start, problem = time.monotonic(), ""
            try:
                globals()[function](*arguments)
            except (Exception, SystemExit) as error:
                traceback.print_exc()
                frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__]
                place = [f"{f.filename}:{f.lineno}" for f in frames if not f.filename.startswith("<")][-1:]
                message = str(error).strip().partition("\nException raised from")[0]  # PyTorch's C++ frames
                problem = "\n  at ".join([f"{type(error).__name__}: {message}", *place])
            answers.write(json.dumps([time.monotonic() - start, problem]) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
