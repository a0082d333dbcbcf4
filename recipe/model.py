"""PyTorch for conda-forge. The version, build number and source are in meta.yaml."""

from environment import blas, env
from suite import libtorch_test, pytorch_test

from feedwright.model import *

modern = since("2.14")  # built by scikit-build-core, and no longer by setup.py

device = choose(when(cuda, f"cuda{cuda.digits}"), "cpu")
any_device = choose(when(cuda, "cuda*"), "cpu")
once = f"{device}_{blas.name}_{HASH}_{BUILD_NUMBER}"
per_python = f"{device}_{blas.name}_py{PY}_{HASH}_{BUILD_NUMBER}"
no_binary_prefix = {"detect_binary_files_with_prefix": False}

arm_variant = when(aarch64 & cuda, f"arm-variant * {key('arm_variant_type')}", why="selects sbsa or tegra libraries")

build = [
    when(cross, "python", f"cross-python_{key('target_platform')}", "numpy"),
    [stdlib("c"), compiler("c"), compiler("cxx"), when(cuda, compiler("cuda")), arm_variant],
    ["cmake", "ninja", when(linux, "make")],
    because("the protoc that runs must match the library that is linked", "libprotobuf", "protobuf"),
    when(win, first_match(when(modern, "ccache", "m2-sed"), "sccache")),
]

host = [
    when(
        cuda,
        f"cuda-version {cuda.toolkit}",
        ["cuda-cudart-dev", "cuda-cupti-dev", "cuda-nvml-dev", "cuda-nvrtc-dev", "cuda-nvtx-dev", "cuda-profiler-api"],
        ["libcublas-dev", "libcufft-dev", "libcurand-dev", "libcusolver-dev", "libcusparse-dev"],
        ["cusparselt", "libcudnn-dev", "libcudss-dev", "libmagma-devel", "nvtx-c"],
        when(linux, "cuda-driver-dev", "libcufile-dev", "nccl"),
        when(
            linux & cuda.version("12.9") & ~tegra, "nccl <2.29", why="later releases do not build for the oldest GPUs"
        ),
    ),
    ["python", "numpy", "pip", first_match(when(modern, "scikit-build-core"), "setuptools <82")],
    ["packaging", "pyyaml", "requests", "six", "typing_extensions"],
    blas.host,
    ["eigen", "fmt", "libabseil", "libprotobuf", "libuv", "llvm-openmp", "pybind11", "pybind11-abi", "sleef", "zlib"],
    when(unix, "onednn", "pkg-config"),
]

run = [
    blas.run,
    when(win & cuda, pin_compatible("cuda-cupti", max_pin="x.x.x"), why="its own run export is too wide on Windows"),
]

one_device = because(
    "pytorch-cpu and pytorch-gpu exclude each other",
    when(cuda, f"pytorch-gpu {VERSION}", "pytorch-cpu <0.0a0"),
    when(~cuda, f"pytorch-cpu {VERSION}", "pytorch-gpu <0.0a0"),
)
unused_export = because("MAGMA's sparse library is not linked", "libmagma_sparse")

libtorch = Output(
    "libtorch",
    string=once,
    options=no_binary_prefix,
    build=[
        build,
        because("only the core's build needs these", "llvm-openmp", when(unix, "grep", "rsync"), when(win, "libuv")),
    ],
    host=[host, blas.core_host],
    run=run,
    run_constrained=[one_device, f"pytorch {VERSION} {device}_{blas.name}_*_{BUILD_NUMBER}", blas.run_constrained],
    run_exports=pin("libtorch", max_pin="x.x"),
    ignore_run_exports=unused_export,
    missing_dso_allowlist=because("the GPU driver", when(linux, "*/libcuda.so.*"), when(win, "*/nvcuda.dll")),
    steps=[
        Step("install_core"),
        when(
            cuda,
            OnActivate("CF_TORCH_CUDA_ARCH_LIST", var("TORCH_CUDA_ARCH_LIST")),
            why="so that extensions can be built for the same GPUs",
        ),
    ],
    test=libtorch_test,
)

pytorch = Output(
    "pytorch",
    reuses=libtorch,
    string=per_python,
    options=no_binary_prefix,
    build=[because("otherwise protobuf brings in the newest Python, which then writes the bytecode", "python"), build],
    host=[pin("libtorch", exact=True), host],
    run=[
        [pin("libtorch", exact=True), "python", "llvm-openmp", run, blas.python_run],
        when(cuda, "__cuda", why="keeps the large CUDA builds off machines without a driver"),
        when(cuda & unix, "triton ==3.7.1", why="each PyTorch release names one Triton release"),
        ["filelock", "jinja2", "optree >=0.13.0", "pybind11", "sympy >=1.13.3"],
        when(~modern, "fsspec", "networkx", "setuptools <82", "typing_extensions >=4.10.0"),
        when(modern, "fsspec >=0.8.5", "networkx >=2.5.1", "setuptools >=77.0.3", "typing_extensions >=4.13.0"),
        when(modern, "scikit-build-core"),
    ],
    run_constrained=one_device,
    run_exports=[pin("pytorch", max_pin="x.x"), pin("libtorch", max_pin="x.x")],
    ignore_run_exports=unused_export,
    steps=Step("link_core"),
    test=Test(imports=["torch", "torch._C"]),
)

tests = Output(
    "pytorch-tests",
    why="the long suite has a package of its own, so that pytorch does not carry its files",
    string=per_python,
    options=no_binary_prefix,
    host=[arm_variant, "python"],
    run=f"pytorch {VERSION} {any_device}_{blas.name}_py{PY}*{BUILD_NUMBER}",
    test=pytorch_test,
)

metapackage = Output(
    choose(when(cuda, "pytorch-gpu"), "pytorch-cpu"),
    why="lets users ask for a kind of device by name",
    string=once,
    options=no_binary_prefix,
    host=arm_variant,
    run=f"pytorch {VERSION} {any_device}_{blas.name}*{BUILD_NUMBER}",
    test=Test(imports="torch"),
)

bindings = ["torch_python", "_C", "_nccl_ep", "nnapi_backend", "functorch"]

recipe = Recipe(
    outputs=[libtorch, pytorch, tests, metapackage],
    anchor_python="3.12",
    platforms={
        "linux-64": "linux-64",
        "linux-aarch64": "linux-64",
        "osx-64": "osx-arm64",
        "osx-arm64": "osx-arm64",
        "win-64": "win-64",
    },
    backend=first_match(
        when(modern, ScikitBuildCore(python_targets=bindings)),
        SetupPy(python_targets=bindings),
    ),
    patches=[
        when(
            ~modern,
            Inherit(
                "libtorch",
                "2.13.0",
                "cpu_generic_hd7c72f0_2",
                sha256="a80af48d9538935f44331c55c42953964d7d859dd3fc97ac87935dedf4fb7b2c",
            ),
        ),
        when(
            modern,
            Inherit(
                "libtorch",
                "2.14.1",
                "cpu_mkl_hc3c961d_100",
                sha256="771a151465e667c6165eace7d61f1eee94c1bb9cbeceaeca55bf14450ef511aa",
            ),
        ),
        Patch(
            "patches/0001-Accept-arch-suffixes-and-report-an-empty-arch-list.patch",
            why="the inherited arch parser rejects 9.0a and 10.0f, and takes an empty list silently",
        ),
        Patch(
            "patches_submodules/tensorpipe/0001-Leave-out-CMake-targets-of-unshipped-static-libraries.patch",
            why="they name two static libraries that are not packaged",
        ),
    ],
    build_offsets=[when(cuda, 200, why="so that the solver prefers CUDA where there is a driver"), blas.build_offsets],
    env=env,
    prepare=[
        Step("prepare"),
        when(~modern, Step("use_setup_py")),
        when(unix & cross, Step("use_native_protoc")),
        when(linux, Step("fill_cuda_target")),
    ],
    expect=because(
        "each of these switches itself off if its library is not found; "
        "the build stops only where published packages are known to have the feature",
        when(linux & x86_64, Expect("USE_MKLDNN", 1)),
        when(~(linux & x86_64) & ~arm64, Expect("USE_MKLDNN", 1, warn=True)),
        when(cuda & linux, Expect("USE_CUDA", 1), Expect("USE_CUDNN", 1)),
        when(cuda & win, Expect("USE_CUDA", 1, warn=True), Expect("USE_CUDNN", 1, warn=True)),
        when(cuda, Expect("USE_CUSPARSELT", 1, warn=True), Expect("USE_MAGMA", 1, warn=True)),
    ),
    candidates=Candidates(url=f"https://download.pytorch.org/source_code/test/pytorch-v{VERSION}.tar.gz"),
    about=About(
        home="https://pytorch.org/",
        dev_url="https://github.com/pytorch/pytorch",
        doc_url="https://pytorch.org/docs/",
        summary="Tensors and automatic differentiation for deep learning, on CPUs and GPUs",
        license="BSD-3-Clause",
        license_family="BSD",
        license_file=["LICENSE", "NOTICE"],
    ),
    extra={"feedstock-name": "pytorch-cpu"},
)
