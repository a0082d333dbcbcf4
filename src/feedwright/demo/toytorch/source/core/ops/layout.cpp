#include "../dispatch.h"

namespace toytorch {
namespace {

const Register transpose("transpose", unary([](const auto& x) {
  require_rank(x.shape, 2);
  Tensor<ElementOf<decltype(x)>> result({x.shape[1], x.shape[0]});
  for (std::size_t i = 0; i < x.shape[0]; ++i) {
    for (std::size_t j = 0; j < x.shape[1]; ++j) result(j, i) = x(i, j);
  }
  return result;
}));

}  // namespace
}  // namespace toytorch
