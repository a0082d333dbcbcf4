#include <algorithm>
#include <cmath>

#include "../dispatch.h"

namespace toytorch {
namespace {

const Register sort("sort", real_unary([](auto x) {
  require_rank(x.shape, 1);
  const auto numbers_end = std::partition(x.data.begin(), x.data.end(), [](auto value) { return !std::isnan(value); });
  std::sort(x.data.begin(), numbers_end);
  return x;
}));

}  // namespace
}  // namespace toytorch
