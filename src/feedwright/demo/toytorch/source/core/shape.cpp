#include <numeric>

#include "dispatch.h"

namespace toytorch {

std::size_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies<>());
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const auto size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "(" + text + ")";
}

void require_rank(const Shape& shape, std::size_t rank) {
  if (shape.size() != rank) require(false, ("shape " + to_string(shape) + " is not of rank " + std::to_string(rank)).c_str());
}

std::size_t square_size(const Shape& shape) {
  require_rank(shape, 2);
  require(shape[0] == shape[1], "the matrix is not square");
  return shape[0];
}

}  // namespace toytorch
