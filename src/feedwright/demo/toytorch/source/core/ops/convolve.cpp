#include "../dispatch.h"

namespace toytorch {
namespace {

const Register convolve("convolve", binary([](const auto& x, const auto& kernel) {
  require_rank(x.shape, 1);
  require_rank(kernel.shape, 1);
  require(!x.data.empty() && !kernel.data.empty(), "a tensor is empty");
  Tensor<ElementOf<decltype(x)>> result({x.data.size() + kernel.data.size() - 1});
  for (std::size_t i = 0; i < x.data.size(); ++i) {
    for (std::size_t j = 0; j < kernel.data.size(); ++j) result.data[i + j] += x.data[i] * kernel.data[j];
  }
  return result;
}));

}  // namespace
}  // namespace toytorch
