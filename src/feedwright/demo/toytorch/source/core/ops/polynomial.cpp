#include "../dispatch.h"

namespace toytorch {
namespace {

// Horner's rule. The highest power comes first.
const Register polyval("polyval", binary([](const auto& coefficients, auto x) {
  require_rank(coefficients.shape, 1);
  for (auto& value : x.data) {
    ElementOf<decltype(x)> total{};
    for (const auto coefficient : coefficients.data) total = total * value + coefficient;
    value = total;
  }
  return x;
}));

}  // namespace
}  // namespace toytorch
