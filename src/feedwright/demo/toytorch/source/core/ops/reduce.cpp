#include <numeric>

#include "../dispatch.h"

namespace toytorch {
namespace {

const Register sum("sum", unary([](const auto& x) {
  return scalar(std::accumulate(x.data.begin(), x.data.end(), ElementOf<decltype(x)>{}));
}));

}  // namespace
}  // namespace toytorch
