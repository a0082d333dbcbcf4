cmake_minimum_required(VERSION 3.27)
project(ToyTorch VERSION 1.0.0 LANGUAGES C CXX)

include(cmake/Environment.cmake)
option(USE_CUDA "Build the CUDA library" OFF)
option(BUILD_PYTHON "Build the Python bindings" ON)
set(TOYTORCH_BUILD_VERSION "${PROJECT_VERSION}" CACHE STRING "The version that toytorch reports")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_WINDOWS_EXPORT_ALL_SYMBOLS ON)
if(APPLE)
  set(here "@loader_path")
else()
  set(here "$ORIGIN")
endif()
set(CMAKE_INSTALL_RPATH "${here}")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

include(cmake/Blas.cmake)
configure_file(cmake/config.h.in include/toytorch/config.h)

add_library(toytorch SHARED
  core/blas.cpp core/build_info.cpp core/dispatch.cpp core/format.cpp core/shape.cpp
  core/ops/activation.cpp core/ops/arithmetic.cpp core/ops/cholesky.cpp core/ops/convolve.cpp core/ops/elementwise.cpp
  core/ops/fft.cpp core/ops/layout.cpp core/ops/lu.cpp core/ops/polynomial.cpp core/ops/products.cpp
  core/ops/reduce.cpp core/ops/scan.cpp core/ops/sort.cpp core/ops/statistics.cpp)
target_include_directories(toytorch
  PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:include>"
  PRIVATE "${PROJECT_BINARY_DIR}/include" third_party/tinyhash)
target_compile_features(toytorch PUBLIC cxx_std_17)
# Only this file's command names BLAS, so a compiler cache can share the other objects between flavours.
set_source_files_properties(core/blas.cpp PROPERTIES INCLUDE_DIRECTORIES "${TOYTORCH_BLAS_INCLUDE_DIR}")
target_link_libraries(toytorch PRIVATE "${TOYTORCH_BLAS_LIBRARY}")

add_executable(toytorch_info tools/info.cpp)
target_link_libraries(toytorch_info PRIVATE toytorch)
set_target_properties(toytorch_info PROPERTIES INSTALL_RPATH "${here}/../lib")

if(USE_CUDA)
  include(cmake/Cuda.cmake)
endif()
if(BUILD_PYTHON)
  add_subdirectory(toytorch/csrc)
endif()

install(TARGETS toytorch EXPORT ToyTorch LIBRARY DESTINATION lib ARCHIVE DESTINATION lib RUNTIME DESTINATION lib)
install(TARGETS toytorch_info DESTINATION bin)
install(DIRECTORY include/toytorch "${PROJECT_BINARY_DIR}/include/toytorch" DESTINATION include)
install(EXPORT ToyTorch NAMESPACE ToyTorch:: FILE ToyTorchConfig.cmake DESTINATION share/cmake/ToyTorch)
