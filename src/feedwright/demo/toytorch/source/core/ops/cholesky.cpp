#include "../dispatch.h"

namespace toytorch {
namespace {

const Register cholesky("cholesky", unary([](const auto& a) {
  const std::size_t n = square_size(a.shape);
  Tensor<ElementOf<decltype(a)>> lower(a.shape);
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      auto rest = a(i, j);
      for (std::size_t k = 0; k < j; ++k) rest -= lower(i, k) * conjugate(lower(j, k));
      require(i != j || std::real(rest) > 0, "the matrix is not positive definite");
      lower(i, j) = i == j ? std::sqrt(rest) : rest / lower(j, j);
    }
  }
  return lower;
}));

}  // namespace
}  // namespace toytorch
