// The public interface of libtoytorch.
#pragma once

#include <complex>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace toytorch {

using Shape = std::vector<std::size_t>;

std::size_t element_count(const Shape& shape);
std::string to_string(const Shape& shape);

// Dense and row-major.
template <class T>
struct Tensor {
  using Element = T;

  explicit Tensor(Shape sizes) : shape(std::move(sizes)), data(element_count(shape)) {}
  Tensor(Shape sizes, std::vector<T> values) : shape(std::move(sizes)), data(std::move(values)) {}

  T& operator()(std::size_t row, std::size_t column) { return data[row * shape[1] + column]; }
  const T& operator()(std::size_t row, std::size_t column) const { return data[row * shape[1] + column]; }

  Shape shape;
  std::vector<T> data;
};

using Value = std::variant<Tensor<float>, Tensor<double>, Tensor<std::complex<float>>, Tensor<std::complex<double>>>;

// Runs an operator, such as "matmul". Throws std::invalid_argument if the name or the arguments do not fit.
Value call(const std::string& name, const std::vector<Value>& arguments);
std::vector<std::string> operators();
std::string to_string(const Value& value);

const char* version();
const char* blas_name();
std::uint64_t checksum(const std::string& bytes);

}  // namespace toytorch
