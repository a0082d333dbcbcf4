#include <numeric>

#include "../dispatch.h"

namespace toytorch {
namespace {

const Register cumsum("cumsum", unary([](auto x) {
  require_rank(x.shape, 1);
  std::partial_sum(x.data.begin(), x.data.end(), x.data.begin());
  return x;
}));

}  // namespace
}  // namespace toytorch
