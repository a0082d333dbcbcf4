// The interface of libtoytorch_cuda, which only CUDA builds have.
#pragma once

#include <cstddef>

namespace toytorch::cuda {

// 0 where there is no GPU or no driver.
int device_count();

// y += a * x, on the GPU. Returns null, or what went wrong.
const char* axpy(float a, const float* x, float* y, std::size_t size);

}  // namespace toytorch::cuda
