"""toytorch for conda, from the same building blocks as PyTorch's recipe."""

from feedwright.model import *

backend = SetupPy  # or ScikitBuildCore: the source supports both
uses_setup_py = backend is SetupPy

blas = Blas(openblas, mkl, accelerate)
device = choose(when(cuda, f"cuda{cuda.digits}"), "cpu")

build = [stdlib("c"), compiler("c"), compiler("cxx"), when(cuda, compiler("cuda")), "cmake", "ninja"]
host = [
    ["python", "numpy", "pip", "setuptools" if uses_setup_py else "scikit-build-core"],
    blas.host,
    when(cuda, f"cuda-version {cuda.toolkit}", "cuda-cudart-dev"),
]

libtoytorch = Output(
    "libtoytorch",
    string=f"{device}_{blas.name}_{HASH}_{BUILD_NUMBER}",
    build=build,
    host=[host, blas.core_host],
    run=blas.run,
    run_exports=pin("libtoytorch", max_pin="x.x"),
    steps=[Step("install_core"), when(cuda, OnActivate("CF_TORCH_CUDA_ARCH_LIST", var("TORCH_CUDA_ARCH_LIST")))],
    test=Test(commands=["toytorch_info", f"test -f {PREFIX}/share/cmake/ToyTorch/ToyTorchConfig.cmake"]),
)

toytorch = Output(
    "toytorch",
    reuses=libtoytorch,
    string=f"{device}_{blas.name}_py{PY}_{HASH}_{BUILD_NUMBER}",
    build=build,
    host=[pin("libtoytorch", exact=True), host],
    run=[pin("libtoytorch", exact=True), "python", blas.run],
    run_exports=[pin("toytorch", max_pin="x.x"), pin("libtoytorch", max_pin="x.x")],
    steps=Step("link_core"),
    test=Test(imports="toytorch", source_files="test", commands="python test/test_ops.py"),
)

recipe = Recipe(
    outputs=[libtoytorch, toytorch],
    anchor_python="3.12",
    backend=backend(python_targets=["toytorch_python", "_C"]),
    patches=[
        Patch("patches/0001-Say-how-toytorch-was-packaged.patch"),
        Patch("patches/0002-Keep-NaN-in-relu.patch", why="upstream turns NaN into 0"),
        Patch("patches_submodules/tinyhash/0001-Use-FNV-1a.patch"),
    ],
    build_offsets=[when(cuda, 200), blas.build_offsets],
    env=[
        Env("TOYTORCH_BUILD_VERSION", VERSION),
        Env("MAX_JOBS", var("CPU_COUNT")),
        Env("CMAKE_GENERATOR", "Ninja"),
        blas.env,
        Env("USE_CUDA", cuda),
        CudaArchs("8.0 9.0+PTX"),
        when(cuda, Env("CMAKE_CUDA_FLAGS", "-w"), why="not CUDAFLAGS: CMake would apply that from its second run only"),
    ],
    prepare=[Step("use_setup_py")] if uses_setup_py else [],
    expect=Expect("USE_CUDA", cuda),
    about=About(
        home="https://example.org/toytorch",
        summary="A small tensor library with PyTorch's shape",
        license="BSD-3-Clause",
        license_file="LICENSE",
    ),
    extra={"feedwright-profile": "pytorch"},
)
