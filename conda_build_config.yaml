# The job matrix and the pins. It is complete by itself: no global pinning is needed for a local build.

blas_impl:
  - generic                    # [unix]
  - mkl                        # [x86_64]
# - accelerate                 # [osx]

# The zipped keys below have one row for each toolchain. On Linux: CPU, CUDA 12.9, CUDA 13.0, and CUDA 12.9 for Jetson.
cuda_compiler_version:
  - None
  - 12.8                       # [win]
  - 12.9                       # [linux]
  - 13.0                       # [linux or win]
  - 12.9                       # [aarch64]
arm_variant_type:              # [aarch64]
  - sbsa                       # [aarch64]
  - sbsa                       # [aarch64]
  - sbsa                       # [aarch64]
  - tegra                      # [aarch64]
c_stdlib_version:              # [unix]
  - 2.17                       # [linux]
  - 2.17                       # [linux]
  - 2.28                       # [linux]
  - 2.34                       # [aarch64]
  - 12.0                       # [osx]
c_compiler_version:            # [unix]
  - 14                         # [linux]
  - 14                         # [linux]
  - 14                         # [linux]
  - 14                         # [aarch64]
  - 19                         # [osx]
cxx_compiler_version:          # [unix]
  - 14                         # [linux]
  - 14                         # [linux]
  - 14                         # [linux]
  - 14                         # [aarch64]
  - 19                         # [osx]

python:
  - 3.10.* *_cpython
  - 3.11.* *_cpython
  - 3.12.* *_cpython
  - 3.13.* *_cp313
  - 3.14.* *_cp314

# A release candidate goes to a label of its own.
is_rc:
  - False
  - True
channel_targets:
  - conda-forge main
  - conda-forge pytorch_rc

zip_keys:
  -                            # [unix]
    - c_compiler_version       # [unix]
    - cxx_compiler_version     # [unix]
    - c_stdlib_version         # [linux]
    - cuda_compiler_version    # [linux]
    - arm_variant_type         # [aarch64]
  -
    - channel_targets
    - is_rc

channel_sources:
  - conda-forge
c_compiler:
  - gcc                        # [linux]
  - clang                      # [osx]
  - vs2022                     # [win]
cxx_compiler:
  - gxx                        # [linux]
  - clangxx                    # [osx]
  - vs2022                     # [win]
c_stdlib:
  - sysroot                    # [linux]
  - macosx_deployment_target   # [osx]
  - vs                         # [win]
cuda_compiler:
  - cuda-nvcc
MACOSX_SDK_VERSION:            # [osx]
  - 14.5                       # [osx]
macos_machine:                 # [osx]
  - x86_64-apple-darwin13.4.0  # [osx and x86_64]
  - arm64-apple-darwin20.0.0   # [osx and arm64]

fmt:
  - 12.1
libabseil:
  - 20260526
libblas:
  - 3.9.* *netlib              # [unix]
libcblas:
  - 3.9.* *netlib              # [unix]
liblapack:
  - 3.9.* *netlib              # [unix]
libcudnn_dev:
  - 9
libmagma_devel:
  - 2.10.0
libprotobuf:
  - 7.35.1
llvm_openmp:                   # [osx]
  - 19                         # [osx]
mkl_devel:
  - 2026                       # [not osx]
  - 2023                       # [osx and x86_64]
nccl:                          # [linux]
  - 2                          # [linux]
numpy:
  - 2
pybind11_abi:
  - 11
zlib:
  - 1
