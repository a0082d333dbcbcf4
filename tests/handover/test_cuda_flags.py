"""PyTorch appends to CMAKE_CUDA_FLAGS before it enables CUDA, which hides CUDAFLAGS until the second configure."""

import pytest
from support import NVCC, feedwright

from feedwright.system.environments import on_path

FLAGS = "-w --ptxas-options=-w"
ADVICE = "it comes from CUDAFLAGS, which CMake ignores until its second run"


@pytest.fixture
def cuda(project):
    project.env = on_path(NVCC.ensure(), project.env) | {"CUDACXX": str(NVCC.program("nvcc")), "CUDAARCHS": "80"}
    cmake = """
if(DEFINED ENV{CMAKE_CUDA_FLAGS})
  set(CMAKE_CUDA_FLAGS "$ENV{CMAKE_CUDA_FLAGS}" CACHE STRING "")
endif()
string(APPEND CMAKE_CUDA_FLAGS " --expt-relaxed-constexpr")
enable_language(CUDA)
set_target_properties(core PROPERTIES CUDA_ARCHITECTURES 80)
target_sources(core PRIVATE kernel.cu)"""
    project.add(cmake, {"kernel.cu": "__global__ void twice(float* x) { x[threadIdx.x] *= 2; }\n"})
    return project


def test_cudaflags_stops_the_core_and_the_advice_cures_it(cuda):
    error = cuda.stops("core", CUDAFLAGS=FLAGS)
    assert f"1 object of core: the CUDA command gains: {FLAGS}\n  {ADVICE}\n  set CMAKE_CUDA_FLAGS instead" in error
    assert not cuda.objects()
    assert cuda.passes("core", CMAKE_CUDA_FLAGS=FLAGS)["core_objects_compiled"] == 3
    cuda.passes("python", CMAKE_CUDA_FLAGS=FLAGS)
    assert "CMAKE_CUDA_FLAGS loses: --ptxas-options=-w" in cuda.stops("python", CMAKE_CUDA_FLAGS="-w")


@pytest.mark.slow
def test_why_rebuild_foretells_what_ninja_then_does(cuda):
    assert cuda.run(cuda.python, "setup.py", CUDAFLAGS=FLAGS).returncode == 0
    said = feedwright("why-rebuild", cuda.build, env=cuda.env | {"CUDAFLAGS": FLAGS}, expect=1).stdout
    assert said.startswith("1 of 4 objects would be compiled")
    assert ADVICE in said
    cuda.run("cmake", "build", CUDAFLAGS=FLAGS)
    assert cuda.run("ninja", "-C", "build").stdout.count("Building CUDA object") == 1
