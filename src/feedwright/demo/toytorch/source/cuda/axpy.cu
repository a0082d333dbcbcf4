#include <toytorch/cuda.h>

namespace toytorch::cuda {

__global__ void axpy_kernel(float a, const float* x, float* y, std::size_t size) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < size) y[i] += a * x[i];
}

int device_count() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

const char* axpy(float a, const float* x, float* y, std::size_t size) {
  if (size == 0) return nullptr;
  const std::size_t bytes = size * sizeof(float);
  float* device = nullptr;
  cudaError_t status = cudaMalloc(&device, 2 * bytes);
  if (!status) status = cudaMemcpy(device, x, bytes, cudaMemcpyHostToDevice);
  if (!status) status = cudaMemcpy(device + size, y, bytes, cudaMemcpyHostToDevice);
  if (!status) {
    axpy_kernel<<<(size + 255) / 256, 256>>>(a, device, device + size, size);
    status = cudaGetLastError();
  }
  if (!status) status = cudaMemcpy(y, device + size, bytes, cudaMemcpyDeviceToHost);
  cudaFree(device);
  return status ? cudaGetErrorString(status) : nullptr;
}

}  // namespace toytorch::cuda
