"""The GPU kernel. This module imports in every build, and with no GPU or driver."""

import numpy as np

from toytorch import _C


def is_built():
    return hasattr(_C, "cuda_axpy")


def is_available():
    return is_built() and _C.cuda_device_count() > 0


def axpy(a, x, y):
    """a * x + y in float32, computed on the GPU."""
    if not is_built():
        raise RuntimeError("toytorch was built without CUDA")
    result = np.array(y, np.float32, order="C")
    _C.cuda_axpy(a, np.ascontiguousarray(x, np.float32), result)
    return result
