// How an operator, written once as a generic lambda, is registered for each element type.
#pragma once

#include <toytorch/toytorch.h>

#include <functional>
#include <type_traits>

namespace toytorch {

using Operator = std::function<Value(const std::vector<Value>&)>;

struct Register {
  Register(const char* name, Operator function);
};

void require(bool condition, const char* message);
void require_rank(const Shape& shape, std::size_t rank);
std::size_t square_size(const Shape& shape);

template <class X>
using ElementOf = typename std::decay_t<X>::Element;

template <class T>
Tensor<T> scalar(T value) {
  return Tensor<T>({}, {value});
}

template <class T>
T conjugate(T value) {
  if constexpr (std::is_floating_point_v<T>) return value;
  else return std::conj(value);
}

template <class F>
Operator unary(F function) {
  return [function](const std::vector<Value>& arguments) {
    require(arguments.size() == 1, "it takes one tensor");
    return std::visit([&](const auto& x) -> Value { return function(x); }, arguments[0]);
  };
}

template <class F>
Operator real_unary(F function) {
  return unary([function](const auto& x) -> Value {
    constexpr bool real = std::is_floating_point_v<ElementOf<decltype(x)>>;
    require(real, "it takes real numbers");
    if constexpr (real) return function(x);
    else return x;
  });
}

template <class F>
Operator binary(F function) {
  return [function](const std::vector<Value>& arguments) {
    require(arguments.size() == 2 && arguments[0].index() == arguments[1].index(), "it takes two tensors of one type");
    return std::visit(
        [&](const auto& x) -> Value { return function(x, std::get<std::decay_t<decltype(x)>>(arguments[1])); },
        arguments[0]);
  };
}

// Turns a function of one number into a function of a tensor.
template <class F>
auto each(F function) {
  return [function](auto x) {
    for (auto& value : x.data) value = function(value);
    return x;
  };
}

}  // namespace toytorch
