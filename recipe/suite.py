"""The packages' tests."""

from skips import skips

from feedwright.model import *


def python(code):
    return f'python -c "{code}"'


def exists(unix_path, windows_path):
    return [when(unix, f"test -f {PREFIX}/{unix_path}"), when(win, f"if not exist {windows_path} exit 1")]


def library(name):
    return exists(f"lib/lib{name}{var('SHLIB_EXT')}", rf"%LIBRARY_BIN%\{name}.dll")


def linkable(*names):
    return [[library(name), when(win, rf"if not exist %LIBRARY_LIB%\{name}.lib exit 1")] for name in names]


def consumer(folder, options):
    return [f"cmake -GNinja -S cmake_test -B {folder} {options} {var('CMAKE_ARGS')}", f"cmake --build {folder}"]


consumer_needs = [compiler("cxx"), "cmake", "ninja", when(cuda, compiler("cuda"), "cuda-nvrtc-dev", "nvtx-c")]

libtorch_test = Test(
    requires=[consumer_needs, "pkg-config"],
    files="cmake_test/",
    commands=[
        linkable("c10", "shm", "torch", "torch_cpu"),
        library("torch_global_deps"),
        when(cuda, linkable("c10_cuda", "caffe2_nvrtc", "torch_cuda"), when(linux, library("torch_cuda_linalg"))),
        when(unix, f"test -x {PREFIX}/bin/torch_shm_manager"),
        because("the installed CMake files must work", consumer("build", "-DWITH_TORCH_PYTHON=OFF")),
    ],
)

modules = "autograd autograd_fallback custom_ops linalg mkldnn modules nn torch xnnpack_integration"
workers = choose(when(linux & x86_64 & cuda, "1", why="two workers run the GPU out of memory"), "2")
one_python = python_is("3.12")

suite = Pytest(
    why="a sample that finds packaging faults; the whole suite takes days",
    files=[
        [f"test/test_{module}.py" for module in modules.split()],
        when(one_python & ~aarch64 & ~osx, "test/inductor/test_torchinductor.py", why="slow, so for one Python only"),
    ],
    skip=skips,
    options=f'-n {workers} -m "not hypothesis" --durations=50 --timeout=1200 --disable-warnings --force-short-summary',
)

pytorch_test = Test(
    requires=[
        [compiler("c"), consumer_needs, "pip"],
        ["boto3", "expecttest", "hypothesis", "pydot", "pyyaml", "tabulate", "xmlrunner"],
        ["pytest <9.1", "pytest-flakefinder", "pytest-rerunfailures", "pytest-timeout", "pytest-xdist"],
    ],
    files="cmake_test/",
    source_files=["test", "tools"],
    commands=[
        "pip check",
        because(
            "a second OpenMP runtime shows only in one order of imports",
            python("import torch, numpy; torch.ones(1).numpy()"),
            python("import numpy, torch"),
        ),
        because(
            "BLAS libraries differ in how they return a complex number",
            python("import torch; z = torch.full((1,), 2, dtype=torch.complex128); assert z.dot(z) == 4"),
        ),
        when(x86_64 & ~cuda, python("import torch; assert torch.backends.mkldnn.is_available()")),
        when(unix, python("import torch; assert torch.distributed.is_available()")),
        when(osx, python("import torch; assert torch.backends.mps.is_available()")),
        when(cuda, python("import torch; assert torch.backends.cuda.is_built() and torch.version.cuda")),
        when(cuda, python("import torch; assert torch.backends.cudnn.is_available() and torch.backends.cudnn.enabled")),
        library("torch_python"),
        when(win, r"if not exist %SP_DIR%\torch\lib\torch_python.lib exit 1"),
        because(
            "all bytecode must be for this Python",
            python(
                "import os, sys, functorch; names = os.listdir(os.path.dirname(functorch.__cached__)); "
                "assert all(sys.implementation.cache_tag in name for name in names), names"
            ),
        ),
        because(
            "a consumer must build from the prefix, and through the links in site-packages",
            consumer("build", "-DWITH_TORCH_PYTHON=ON"),
            consumer("build-linked", f"-DWITH_TORCH_PYTHON=ON -DTorch_DIR={SP_DIR}/torch/share/cmake/Torch"),
        ),
        when(unix, "export OMP_NUM_THREADS=4"),
        when(~aarch64 | one_python, suite, why="aarch64 is tested under emulation, which is too slow for every Python"),
    ],
)
