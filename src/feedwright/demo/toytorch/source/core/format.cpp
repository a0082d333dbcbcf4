#include <toytorch/toytorch.h>

#include <sstream>

namespace toytorch {

template <class T>
static const T* print(std::ostream& out, const Shape& shape, std::size_t axis, const T* next) {
  if (axis == shape.size()) {
    out << *next;
    return next + 1;
  }
  out << '[';
  for (std::size_t i = 0; i < shape[axis]; ++i) next = print(out << (i ? ", " : ""), shape, axis + 1, next);
  out << ']';
  return next;
}

std::string to_string(const Value& value) {
  std::ostringstream out;
  std::visit([&](const auto& x) { print(out, x.shape, 0, x.data.data()); }, value);
  return out.str();
}

}  // namespace toytorch
