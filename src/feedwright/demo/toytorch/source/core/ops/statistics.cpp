#include "../dispatch.h"

namespace toytorch {
namespace {

// Welford's method, which needs one pass and loses little precision.
const Register var("var", real_unary([](const auto& x) {
  ElementOf<decltype(x)> mean = 0, squares = 0, count = 0;
  for (const auto value : x.data) {
    const auto step = value - mean;
    mean += step / ++count;
    squares += step * (value - mean);
  }
  return scalar(squares / count);
}));

}  // namespace
}  // namespace toytorch
