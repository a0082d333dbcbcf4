#pragma once

namespace toytorch::blas {

// For float, double and their complex types.
template <class T>
T dot(int size, const T* x, const T* y);

// c (m by n) = a (m by k) times b (k by n), all row-major.
template <class T>
void gemm(int m, int n, int k, const T* a, const T* b, T* c);

}  // namespace toytorch::blas
