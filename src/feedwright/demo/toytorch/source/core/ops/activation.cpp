#include <cmath>

#include "../dispatch.h"

namespace toytorch {
namespace {

const Register relu("relu", real_unary(each([](auto x) { return x > 0 ? x : 0; })));
const Register sigmoid("sigmoid", real_unary(each([](auto x) { return 1 / (1 + std::exp(-x)); })));

}  // namespace
}  // namespace toytorch
