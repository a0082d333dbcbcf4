"""HiGHS, split like PyTorch: the solver compiles once, and each Python adds only its bindings.

pip download --no-deps --no-binary highspy highspy==1.16.1
feedwright -C examples/highs build --source highspy-1.16.1.tar.gz
"""

from feedwright.model import *

build = [stdlib("c"), compiler("c"), compiler("cxx"), "cmake", "ninja"]
host = ["python", "numpy", "pip", "pybind11", "scikit-build-core", "zlib"]

libhighs = Output(
    "libhighs",
    build=build,
    host=host,
    steps=Step("install_core"),
    test=Test(commands=f"test -f {PREFIX}/lib/libhighs.a"),
)

highspy = Output(
    "highspy",
    reuses=libhighs,
    build=build,
    host=[pin("libhighs", exact=True), host],
    run="python",  # upstream links the solver statically
    test=Test(
        requires="pytest",
        imports="highspy",
        source_files="highspy/tests",
        commands="cd highspy/tests && pytest -q test_highspy.py",
    ),
)

recipe = Recipe(
    outputs=[libhighs, highspy],
    anchor_python="3.12",
    platforms=["linux-64"],
    backend=ScikitBuildCore(python_targets=["_core"]),
    env=[Env("CMAKE_GENERATOR", "Ninja"), Env("CMAKE_BUILD_PARALLEL_LEVEL", var("CPU_COUNT"))],
    about=About(
        home="https://highs.dev",
        summary="A solver for linear, mixed-integer and quadratic programs",
        license="MIT",
        license_file=["LICENSE.txt", "THIRD_PARTY_NOTICES.md"],
    ),
)
