#include "../dispatch.h"

namespace toytorch {
namespace {

// Gaussian elimination with partial pivoting.
const Register solve("solve", binary([](auto a, auto b) {
  const std::size_t n = square_size(a.shape);
  require(b.shape == Shape{n}, "the vector does not fit the matrix");
  for (std::size_t k = 0; k < n; ++k) {
    std::size_t pivot = k;
    for (std::size_t i = k + 1; i < n; ++i) {
      if (std::abs(a(i, k)) > std::abs(a(pivot, k))) pivot = i;
    }
    require(std::abs(a(pivot, k)) > 0, "the matrix is singular");
    for (std::size_t j = k; j < n; ++j) std::swap(a(k, j), a(pivot, j));
    std::swap(b.data[k], b.data[pivot]);
    for (std::size_t i = k + 1; i < n; ++i) {
      const auto factor = a(i, k) / a(k, k);
      for (std::size_t j = k; j < n; ++j) a(i, j) -= factor * a(k, j);
      b.data[i] -= factor * b.data[k];
    }
  }
  for (std::size_t i = n; i-- > 0;) {
    for (std::size_t j = i + 1; j < n; ++j) b.data[i] -= a(i, j) * b.data[j];
    b.data[i] /= a(i, i);
  }
  return b;
}));

}  // namespace
}  // namespace toytorch
