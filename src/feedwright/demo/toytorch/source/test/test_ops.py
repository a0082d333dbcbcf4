"""Run with `python test/test_ops.py`, or with pytest."""

import platform
import unittest

import numpy as np
import toytorch

REAL = (np.float32, np.float64)
COMPLEX = (np.complex64, np.complex128)


def sample(dtype, *shape):
    values = np.sin(np.arange(1, np.prod(shape) + 1) ** 2.0).reshape(shape)
    return (values + 1j * values[::-1] if dtype in COMPLEX else values).astype(dtype)


class TestOps(unittest.TestCase):
    def agrees(self, name, reference, *arrays):
        np.testing.assert_allclose(getattr(toytorch, name)(*arrays), reference(*arrays), 1e-4, 1e-5, err_msg=name)

    def test_dot(self):
        for dtype in REAL + COMPLEX:
            self.agrees("dot", np.dot, sample(dtype, 9), sample(dtype, 9)[::-1])

    def test_matmul(self):
        for dtype in REAL + COMPLEX:
            self.agrees("matmul", np.matmul, sample(dtype, 3, 4), sample(dtype, 4, 5))

    def test_vectors(self):
        for dtype in REAL + COMPLEX:
            x = sample(dtype, 8)
            for name in ("exp", "tanh", "sum", "cumsum", *(("sort", "var") if dtype in REAL else ())):
                self.agrees(name, getattr(np, name), x)
            for name in ("add", "multiply", "convolve", "polyval"):
                self.agrees(name, getattr(np, name), x, x[::-1])
            self.agrees("fft", np.fft.fft, x)

    def test_activations(self):
        self.agrees("relu", lambda x: np.maximum(x, 0), sample(np.float32, 8))
        self.agrees("sigmoid", lambda x: 1 / (1 + np.exp(-x)), sample(np.float32, 8))

    def test_linear_algebra(self):
        for dtype in REAL + COMPLEX:
            a = sample(dtype, 4, 4)
            positive = a @ a.conj().T + np.eye(4, dtype=dtype)
            self.agrees("transpose", np.transpose, a)
            self.agrees("cholesky", np.linalg.cholesky, positive)
            self.agrees("solve", np.linalg.solve, positive, sample(dtype, 4))

    def test_bad_shapes(self):
        with self.assertRaisesRegex(ValueError, "dot: the lengths differ"):
            toytorch.dot([1.0], [1.0, 2.0])

    def test_bindings_were_compiled_for_this_python(self):
        self.assertEqual(toytorch._C.python_version.split(".")[:2], list(platform.python_version_tuple()[:2]))

    @unittest.skipUnless(toytorch.cuda.is_available(), "needs a CUDA build and a GPU")
    def test_cuda(self):
        x = sample(np.float32, 1000)
        np.testing.assert_allclose(toytorch.cuda.axpy(2, x, x), 3 * x, 1e-6)


if __name__ == "__main__":
    unittest.main()
