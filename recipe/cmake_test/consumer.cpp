#include <torch/csrc/Layout.h>
#include <torch/csrc/jit/python/python_ivalue.h>

// Links only if the bindings export their symbols, and the core its own.
int main() {
  return THPLayoutType.tp_name != nullptr && at::ones({2}).numel() == 2 ? 0 : 1;
}
