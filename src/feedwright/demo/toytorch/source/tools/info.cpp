#include <toytorch/toytorch.h>

#include <cstdio>

int main() {
  const toytorch::Tensor<double> x({3}, {1, 2, 3});
  std::printf("toytorch %s\nblas: %s\n", toytorch::version(), toytorch::blas_name());
  std::printf("operators: %zu\n", toytorch::operators().size());
  std::printf("dot([1, 2, 3], [1, 2, 3]) = %s\n", toytorch::to_string(toytorch::call("dot", {x, x})).c_str());
}
