blas_impl:
  - generic
  - mkl                        # [linux64]
# - accelerate                 # [osx]
cuda_compiler_version:
  - None
# - 12.9                       # [linux]
# - 13.0                       # [linux]
python:
  - 3.11.* *_cpython
  - 3.12.* *_cpython
  - 3.13.* *_cp313

c_compiler:
  - gcc                        # [linux]
  - clang                      # [osx]
cxx_compiler:
  - gxx                        # [linux]
  - clangxx                    # [osx]
c_compiler_version:
  - 14                         # [linux]
  - 19                         # [osx]
cxx_compiler_version:
  - 14                         # [linux]
  - 19                         # [osx]
c_stdlib:
  - sysroot                    # [linux]
  - macosx_deployment_target   # [osx]
c_stdlib_version:
  - 2.28                       # [linux]
  - 12.0                       # [osx]
cuda_compiler:
  - cuda-nvcc

libblas:
  - 3.* *netlib
libcblas:
  - 3.* *netlib
liblapack:
  - 3.* *netlib
numpy:
  - 2
