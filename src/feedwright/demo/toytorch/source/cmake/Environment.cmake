# Makes cache entries of environment variables. A value that is already defined wins.
execute_process(COMMAND "${CMAKE_COMMAND}" -E environment OUTPUT_VARIABLE environment)
string(REGEX MATCHALL "\n(BUILD|USE|CMAKE)_[A-Za-z0-9_]+" names "\n${environment}")
string(REPLACE "\n" "" names "${names}")
foreach(name IN LISTS names ITEMS BLAS TORCH_CUDA_ARCH_LIST TOYTORCH_BUILD_VERSION)
  if(DEFINED ENV{${name}} AND NOT DEFINED ${name})
    set(${name} "$ENV{${name}}" CACHE STRING "From the environment")
  endif()
endforeach()
