#include "../dispatch.h"

namespace toytorch {
namespace {

using Complex = std::complex<double>;

// Radix 2: transforms every stride-th input into size consecutive outputs.
void transform(const Complex* in, Complex* out, std::size_t size, std::size_t stride) {
  if (size == 1) {
    *out = *in;
    return;
  }
  const std::size_t half = size / 2;
  transform(in, out, half, 2 * stride);
  transform(in + stride, out + half, half, 2 * stride);
  for (std::size_t k = 0; k < half; ++k) {
    const Complex odd = std::polar(1.0, -std::acos(-1.0) * k / half) * out[k + half];
    out[k + half] = out[k] - odd;
    out[k] += odd;
  }
}

const Register fft("fft", unary([](const auto& x) {
  require_rank(x.shape, 1);
  const std::size_t size = x.data.size();
  require(size && !(size & (size - 1)), "the length is not a power of two");
  const std::vector<Complex> in(x.data.begin(), x.data.end());
  Tensor<Complex> result(x.shape);
  transform(in.data(), result.data.data(), size, 1);
  return result;
}));

}  // namespace
}  // namespace toytorch
