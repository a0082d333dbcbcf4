"""What PyTorch's build reads from the environment."""

from feedwright.model import *

blas = Blas(openblas, mkl, accelerate)

cuda_13 = cuda.version("13.0") | (since("2.14") & cuda.version("13.1", "13.2", "13.3", "13.4"))
archs = CudaArchs(
    when(tegra, "8.7+PTX", why="Jetson Orin"),
    when(cuda.version("12.8", "12.9"), "5.0 6.0 7.0 7.5 8.0 8.6 9.0 10.0 12.0+PTX"),
    when(
        cuda_13,
        first_match(
            when(aarch64, "7.5 8.0 8.6 8.7 9.0 10.0 11.0 12.0+PTX", why="from CUDA 13, this build serves Jetson too"),
            "7.5 8.0 8.6 9.0 10.0 11.0 12.0+PTX",
        ),
    ),
)


def switched(value, *names):
    return [Env(name, value) for name in names]


def c_and_cxx(flags):
    return [Flags("CFLAGS", add=flags), Flags("CXXFLAGS", add=flags)]


flags = [
    Flags("CFLAGS", drop="-fvisibility-inlines-hidden", why="extensions link against inline functions"),
    Flags("CXXFLAGS", drop="-fvisibility-inlines-hidden", why="extensions link against inline functions"),
    Flags("CXXFLAGS", drop="-std=c++*", add="-w", why="PyTorch picks its own standard, and its warnings flood the log"),
    c_and_cxx("-Wno-deprecated-declarations"),
    first_match(
        when(
            key("c_compiler").is_("clang"),
            c_and_cxx(
                "-Wno-unknown-warning-option -Wno-error=unused-command-line-argument -Wno-error=vla-cxx-extension"
            ),
        ),
        c_and_cxx("-Wno-error=maybe-uninitialized"),
    ),
    when(osx & x86_64, c_and_cxx("-DTARGET_OS_OSX=1")),
    because(
        "MKL's libraries need each other without saying so, so none may be dropped as unused",
        Flags("LDFLAGS", drop="-Wl,--as-needed -Wl,-dead_strip_dylibs"),
        Flags("LDFLAGS_LD", drop="-dead_strip_dylibs"),
    ),
    Flags("LDFLAGS", replace={"-Wl,-z,now": "-Wl,-z,lazy"}, why="torch must import where there is no GPU driver"),
    when(linux, Flags("LDFLAGS", add="-Wl,-z,noexecstack"), why="glibc 2.41 refuses to load an executable stack"),
]

find_onednn = first_match(
    when(since("2.14"), Flags("CMAKE_ARGS", add=f"-DIDEEP_INCLUDE_DIR={SRC_DIR}/third_party/ideep/include")),
    Flags("CMAKE_ARGS", extend={"-DCMAKE_FIND_ROOT_PATH=*": f";{SRC_DIR}"}),
)

cuda_target = choose(when(tegra, "aarch64-linux"), when(aarch64, "sbsa-linux"), "x86_64-linux")

linux_cuda = [
    because(
        "the toolkit is split: its programs are in the build prefix, and its libraries in the host prefix",
        Env("CUDAToolkit_BIN_DIR", f"{BUILD_PREFIX}/bin"),
        switched(PREFIX, "CUDAToolkit_ROOT", "CUDAToolkit_ROOT_DIR", "CUDA_TOOLKIT_ROOT_DIR"),
        Env("CUDAToolkit_TARGET_DIR", f"{PREFIX}/targets/{cuda_target}"),
    ),
    switched(PREFIX, "MAGMA_HOME", "NCCL_ROOT_DIR"),
    Env("NCCL_INCLUDE_DIR", f"{PREFIX}/include"),
    switched(1, "USE_MAGMA", "USE_SYSTEM_NCCL", "USE_SYSTEM_NVTX"),
    Env("CMAKE_CUDA_FLAGS", "-w -Xptxas -w", why="not CUDAFLAGS: CMake would apply that from its second run only"),
    when(aarch64, Env("USE_PRIORITIZED_TEXT_FOR_LD", 1), why="keeps hot code together in the very large library"),
]

on_unix = [
    flags,
    Env("PACKAGE_TYPE", "conda"),
    Env("_GLIBCXX_USE_CXX11_ABI", 1),
    switched(PREFIX, "CMAKE_PREFIX_PATH", "Python_ROOT_DIR"),
    Env("CMAKE_LIBRARY_PATH", f"{PREFIX}/lib:{PREFIX}/include:{var('CMAKE_LIBRARY_PATH')}"),
    because("the bundled oneDNN is in the source tree, outside conda's search roots", find_onednn),
    Env("PYTORCH_BLAS_USE_CBLAS_DOT", "ON", why="a cross build cannot run the probe for BLAS's calling convention"),
    Env("USE_CUFILE", cuda),
    when(linux, Env("USE_MKLDNN", 1)),
    when(osx, Env("USE_DISTRIBUTED", 1, why="off by default on macOS, for want of libuv, which we have")),
    when(osx & arm64, Env("USE_MKLDNN", 0)),
    when(linux & ~cuda, Env("TORCH_CUDA_ARCH_LIST", ""), when(~x86_64, Env("USE_BREAKPAD", 0))),
    when(linux & cuda, linux_cuda),
]

LIBRARY = var("LIBRARY_PREFIX")
launcher = choose(when(since("2.14"), "ccache", why="recent sccache cannot wrap nvcc"), "sccache")
cuda_includes = f"-I{PREFIX}/Library/include -I{BUILD_PREFIX}/Library/include"

windows_cuda = [
    Env("CUDAToolkit_BIN_DIR", f"{BUILD_PREFIX}/Library/bin"),
    switched(LIBRARY, "CUDAToolkit_ROOT", "CUDAToolkit_ROOT_DIR", "CUDA_TOOLKIT_ROOT_DIR", "MAGMA_HOME"),
    Env("CUDNN_INCLUDE_DIR", rf"{LIBRARY}\include"),
    Env("USE_NCCL", 0),
]

on_windows = [
    switched(LIBRARY, "CMAKE_PREFIX_PATH", "libuv_ROOT"),
    Env("CMAKE_INCLUDE_PATH", var("LIBRARY_INC")),
    Env("CMAKE_LIBRARY_PATH", var("LIBRARY_LIB")),
    Env("LIB", rf"{LIBRARY}\lib;{var('LIB')}"),
    switched(var("PYTHON"), "Python_EXECUTABLE", "Python3_EXECUTABLE"),
    Env("DISTUTILS_USE_SDK", 1),
    switched("ON", "USE_LITE_PROTO", "USE_OPENMP"),
    because("Ninja accepts neither", switched("", "CMAKE_GENERATOR_PLATFORM", "CMAKE_GENERATOR_TOOLSET")),
    [Env(f"CMAKE_{language}_COMPILER_LAUNCHER", launcher) for language in ("C", "CXX", "CUDA")],
    because(
        "nvcc's activation adds no include folders here",
        Env("CUDA_CFLAGS", cuda_includes),
        [Flags(name, add=var("CUDA_CFLAGS")) for name in ("CFLAGS", "CPPFLAGS", "CXXFLAGS")],
    ),
    when(cuda, windows_cuda),
    when(
        ~cuda,
        Env("USE_MKLDNN", 1),
        switched("", "TORCH_CUDA_ARCH_LIST", "CUDA_VERSION"),
        because(
            "names have no case here, so CMake would take these for CUDA_* settings",
            switched("", "cuda_compiler", "cuda_compiler_version"),
        ),
    ),
]

jobs = [
    when(
        key("CI").is_("github_actions"),
        first_match(when(win, Env("_most_jobs", 4)), when(~since("2.14"), Env("_most_jobs", 8))),
        why="more would run these runners out of memory",
    ),
    Step("count_jobs"),
    Env("MAX_JOBS", var("_jobs"), why="without it, ninja runs two compilers more than there are cores"),
]

env = [
    Env("IN_PYTORCH_BUILD", 1, why="tells the patched CMake files that this is PyTorch itself, and not a consumer"),
    Env("PYTORCH_BUILD_VERSION", VERSION),
    Env("PYTORCH_BUILD_NUMBER", 0, why="any other number would add .postN to the Python version"),
    Env("CMAKE_GENERATOR", "Ninja"),
    Env("CMAKE_BUILD_TYPE", "Release"),
    switched(0, "BUILD_TEST", "INSTALL_TEST", "USE_ITT", "USE_NUMA"),
    because(
        "conda-forge's libraries, in place of the bundled ones",
        Env("BUILD_CUSTOM_PROTOBUF", "OFF"),
        switched(1, "USE_SYSTEM_EIGEN_INSTALL", "USE_SYSTEM_FMT", "USE_SYSTEM_PYBIND11", "USE_SYSTEM_SLEEF"),
    ),
    blas.env,
    Env("USE_CUDA", cuda),
    archs,
    when(
        cuda,
        Env("CUDA_VERSION", cuda.toolkit),
        switched(0, "USE_STATIC_CUDNN", "USE_STATIC_NCCL"),
        Env("TORCH_NVCC_FLAGS", "-Xfatbin -compress-all", why="GPU code is most of the package's size"),
        when(cuda_13, Flags("TORCH_NVCC_FLAGS", add="-compress-mode=size")),
    ),
    jobs,
    when(unix, on_unix),
    when(win, on_windows),
]
