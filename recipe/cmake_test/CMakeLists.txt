cmake_minimum_required(VERSION 3.27)
project(consumer LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
option(WITH_TORCH_PYTHON "Also link against the Python bindings" OFF)

find_package(Torch CONFIG REQUIRED)
find_package(ATen CONFIG REQUIRED)

# libtorch's own test environment has none of the headers that a compile needs, so it stops at configuring.
if(WITH_TORCH_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development)
  find_package(pybind11 CONFIG REQUIRED)
  find_library(BINDINGS torch_python HINTS "${TORCH_INSTALL_PREFIX}/lib" "${Python_SITEARCH}/torch/lib" REQUIRED)

  add_executable(consumer consumer.cpp)
  target_include_directories(consumer PRIVATE ${TORCH_INCLUDE_DIRS})
  target_link_libraries(consumer PRIVATE ${TORCH_LIBRARIES} ${BINDINGS} pybind11::headers Python::Python)
  target_compile_options(consumer PRIVATE ${TORCH_CXX_FLAGS} $<$<CXX_COMPILER_ID:MSVC>:/utf-8>)
endif()
