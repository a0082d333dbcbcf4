# Appending before the language is enabled is what PyTorch does. It hides CUDAFLAGS until the second configure.
string(APPEND CMAKE_CUDA_FLAGS " --expt-relaxed-constexpr $ENV{TORCH_NVCC_FLAGS}")

set(TORCH_CUDA_ARCH_LIST "8.0+PTX" CACHE STRING "GPU architectures, such as 8.0;9.0+PTX")
string(REPLACE " " ";" archs "${TORCH_CUDA_ARCH_LIST}")
set(CMAKE_CUDA_ARCHITECTURES "")
foreach(arch IN LISTS archs)
  if(NOT arch MATCHES "^([0-9]+)\\.([0-9][af]?)(\\+PTX)?$")
    message(FATAL_ERROR "TORCH_CUDA_ARCH_LIST holds '${arch}'; write it like 9.0 or 9.0+PTX")
  elseif(CMAKE_MATCH_3)
    list(APPEND CMAKE_CUDA_ARCHITECTURES "${CMAKE_MATCH_1}${CMAKE_MATCH_2}")
  else()
    list(APPEND CMAKE_CUDA_ARCHITECTURES "${CMAKE_MATCH_1}${CMAKE_MATCH_2}-real")
  endif()
endforeach()

set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)

add_library(toytorch_cuda SHARED cuda/axpy.cu)
target_include_directories(toytorch_cuda PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:include>")
install(TARGETS toytorch_cuda EXPORT ToyTorch LIBRARY DESTINATION lib ARCHIVE DESTINATION lib RUNTIME DESTINATION lib)
