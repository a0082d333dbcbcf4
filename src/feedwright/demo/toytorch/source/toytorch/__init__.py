"""A small tensor library over BLAS. Each name in `operators`, such as `dot`, is a function of this module."""

import numpy as np

from toytorch import _C, cuda

__version__ = _C.version
blas = _C.blas
checksum = _C.checksum
operators = tuple(_C.operators().split())


def _operator(name):
    def run(*tensors):
        arrays = [np.asarray(tensor) for tensor in tensors]
        dtype = np.result_type(np.float32, *(array.dtype for array in arrays))
        return _C.call(name, tuple(np.require(array, dtype, ["C", "A"]) for array in arrays))

    run.__name__ = name
    return run


globals().update({name: _operator(name) for name in operators})
__all__ = ["blas", "checksum", "cuda", "operators", *operators]
