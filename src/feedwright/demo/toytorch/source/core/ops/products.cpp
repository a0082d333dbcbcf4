#include "../blas.h"

#include "../dispatch.h"

namespace toytorch {
namespace {

const Register dot("dot", binary([](const auto& x, const auto& y) {
  require_rank(x.shape, 1);
  require(x.shape == y.shape, "the lengths differ");
  return scalar(blas::dot(x.data.size(), x.data.data(), y.data.data()));
}));

const Register matmul("matmul", binary([](const auto& a, const auto& b) {
  require_rank(a.shape, 2);
  require_rank(b.shape, 2);
  require(a.shape[1] == b.shape[0], "the inner sizes differ");
  Tensor<ElementOf<decltype(a)>> c({a.shape[0], b.shape[1]});
  if (!a.data.empty() && !b.data.empty()) {
    blas::gemm(a.shape[0], b.shape[1], a.shape[1], a.data.data(), b.data.data(), c.data.data());
  }
  return c;
}));

}  // namespace
}  // namespace toytorch
