"""What is known of PyTorch's build. The modules beside this hold the rules that `check` applies with it."""

import re

from feedwright.model.conditions import version_numbers
from feedwright.resolved import ResolvedJob

PACKAGES = ("libtorch", "pytorch")
PYTHON_TARGETS = ("torch_python", "_C", "_nccl_ep", "nnapi_backend", "functorch")
"""These CMake targets depend on Python. A release that lacks one is not affected by it."""
GB_PER_COMPILER = {"cpu": 3, "cuda": 7}
"""Its largest translation units need this much memory."""
OLDEST_CUDA = {(2, 13): "12.1", (2, 14): "12.6"}
"""From a release on, this is the oldest toolkit that its cuda.cmake accepts."""
CUDA_SWITCHES = {"USE_CUFILE": "libcufile-dev", "USE_SYSTEM_NCCL": "nccl", "USE_CUDSS": "libcudss-dev"}
ARCH_WORDS = re.compile(
    r"(Kepler|Maxwell|Pascal|Volta|Turing|Ampere|Ada|Hopper|Blackwell)(\+\w+)*|Common|All|Auto|\d+\.\d\(\d+\.\d\)(\+PTX)?"
)
"""TORCH_CUDA_ARCH_LIST takes these beside plain numbers."""
BLAS_VALUES = ("MKL", "OpenBLAS", "vecLib", "Generic", "BLIS", "FlexiBLAS", "NVPL", "APL", "ATLAS", "Eigen")
FORWARDED = re.compile(r"(BUILD|USE|CMAKE)_\w+")
"""A CMake module turns these variables into cache entries."""
FORWARDED_SINCE = (2, 12)
"""Earlier releases pass them as -D arguments, which have none of the module's traps."""
REACHES_THE_COMPILE = re.compile(
    rf"{FORWARDED.pattern}|(WITH_)?BLAS|TORCH_\w+|PYTORCH_(BUILD_(VERSION|NUMBER)|ROCM_ARCH)"
    r"|CUDA\w+|CUDNN_\w+|NVCC_\w+|INSTALL_TEST|(C|CXX|LD)FLAGS"
)


def version(resolved: ResolvedJob) -> tuple[int, ...]:
    """Returns PyTorch's version, which is empty for a project that only builds as PyTorch does."""
    first = resolved.outputs[0]
    return version_numbers(first.version) if first.name in PACKAGES else ()
