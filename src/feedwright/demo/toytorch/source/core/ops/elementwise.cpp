#include <cmath>

#include "../dispatch.h"

namespace toytorch {
namespace {

const Register exp("exp", unary(each([](auto x) { return std::exp(x); })));
const Register tanh("tanh", unary(each([](auto x) { return std::tanh(x); })));

}  // namespace
}  // namespace toytorch
