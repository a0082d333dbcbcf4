#include "../dispatch.h"

namespace toytorch {
namespace {

template <class F>
Operator pairwise(F function) {
  return binary([function](auto x, const auto& y) {
    require(x.shape == y.shape, "the shapes differ");
    for (std::size_t i = 0; i < x.data.size(); ++i) x.data[i] = function(x.data[i], y.data[i]);
    return x;
  });
}

const Register add("add", pairwise(std::plus<>()));
const Register multiply("multiply", pairwise(std::multiplies<>()));

}  // namespace
}  // namespace toytorch
