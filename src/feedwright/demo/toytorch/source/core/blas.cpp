#include "blas.h"

#include <toytorch/config.h>

#include <complex>
#include <type_traits>
#include TOYTORCH_BLAS_HEADER

namespace toytorch::blas {

using C = std::complex<float>;
using Z = std::complex<double>;

template <class T>
T dot(int size, const T* x, const T* y) {
  T result{};
  if constexpr (std::is_same_v<T, float>) result = cblas_sdot(size, x, 1, y, 1);
  if constexpr (std::is_same_v<T, double>) result = cblas_ddot(size, x, 1, y, 1);
  // The _sub forms return through a pointer, because libraries disagree on how to return a complex number.
  if constexpr (std::is_same_v<T, C>) cblas_cdotu_sub(size, x, 1, y, 1, &result);
  if constexpr (std::is_same_v<T, Z>) cblas_zdotu_sub(size, x, 1, y, 1, &result);
  return result;
}

template <class T>
void gemm(int m, int n, int k, const T* a, const T* b, T* c) {
  const T one{1}, zero{0};
  const auto run = [&](auto routine, auto alpha, auto beta) {
    routine(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, alpha, a, k, b, n, beta, c, n);
  };
  if constexpr (std::is_same_v<T, float>) run(cblas_sgemm, one, zero);
  if constexpr (std::is_same_v<T, double>) run(cblas_dgemm, one, zero);
  if constexpr (std::is_same_v<T, C>) run(cblas_cgemm, &one, &zero);
  if constexpr (std::is_same_v<T, Z>) run(cblas_zgemm, &one, &zero);
}

#define INSTANTIATE(T)                     \
  template T dot(int, const T*, const T*); \
  template void gemm(int, int, int, const T*, const T*, T*);
INSTANTIATE(float)
INSTANTIATE(double)
INSTANTIATE(C)
INSTANTIATE(Z)

}  // namespace toytorch::blas
