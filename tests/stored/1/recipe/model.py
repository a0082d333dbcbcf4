"""libtorch. The version, build number and source are in meta.yaml."""

from feedwright.model import *

shared_build = [compiler("cxx"), "cmake", "ninja"]

env = [
    when(
        unix,
        Step("rm_pyproject"),
        Flags("CXXFLAGS", add="-w", why="the log would overflow"),
        Env("LDFLAGS", bash("$(echo $LDFLAGS | sed 's/-Wl,--as-needed//g')")),
        when(~cuda, Env("USE_CUDA", 0)),
        when(
            cuda,
            when(aarch64, Env("TORCH_CUDA_ARCH_LIST", "8.0;9.0+PTX")),
            when(~aarch64, Env("TORCH_CUDA_ARCH_LIST", "7.5;9.0+PTX"), Step("announce")),
        ),
    ),
    when(win, Step("windows")),
]

libtorch = Output(
    "libtorch",
    string=f"{HASH}_{BUILD_NUMBER}",
    build=shared_build,
    host=["python 3.12", "zlib", when(cuda & linux, "nccl <2.29", why="later ones drop old GPUs")],
    run_exports=pin("libtorch", max_pin="x.x"),
    steps=when(unix, Step("libtorch")),
)

skips = [
    "test_network",
    when(aarch64, "TestNN and test_a", "TestNN and test_b", why="too slow under emulation"),
    when(python_is("3.12"), "test_old"),
]

pytorch = Output(
    "pytorch",
    reuses=libtorch,
    string=f"py{PY}_{HASH}_{BUILD_NUMBER}",
    build=shared_build,
    host=["python", "zlib"],
    run=["python", pin("libtorch", exact=True), pin_compatible("zlib", max_pin="x.x")],
    test=Test(commands=Pytest(files="test/test_nn.py", skip=skips, options="-n 2")),
)

patches = [
    when(aarch64, Patch("patches/0001-probe.patch"), why="the probe cannot run"),
    Patch("patches/0002-paths.patch"),
]

recipe = Recipe(
    outputs=[libtorch, pytorch],
    backend=when(unix, SetupPy(python_targets=["torch_python", "_C", "_nccl_ep", "nnapi_backend", "functorch"])),
    patches=patches,
    build_offsets=when(cuda, 200, why="CUDA builds sort first"),
    env=env,
    about=About(home="https://example.invalid", summary="A sample", license="MIT", license_file="LICENSE"),
)
