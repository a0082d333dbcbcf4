"""PyTorch appends to CMAKE_CUDA_FLAGS before it enables CUDA, which hides CUDAFLAGS until the second configure."""

import pytest
from support import NVCC, feedwright

from feedwright.system.environments import on_path

FLAGS = "-w -Xptxas -w"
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


def test_cudaflags_costs_nothing(cuda):
    notes = cuda.notes("core", CUDAFLAGS=FLAGS)
    assert f"1 object of core: the CUDA command gains: {FLAGS}\n  {ADVICE}\n  set CMAKE_CUDA_FLAGS instead" in notes
    assert not cuda.notes("python", CUDAFLAGS=FLAGS)
    assert "NVCC_APPEND_FLAGS gains: -g" in cuda.stops("python", CUDAFLAGS=FLAGS, NVCC_APPEND_FLAGS="-g")


@pytest.mark.slow
def test_the_advice_cures_it(cuda):
    assert not cuda.notes("core", CMAKE_CUDA_FLAGS=FLAGS)
    assert "CMAKE_CUDA_FLAGS loses: -Xptxas" in cuda.notes("python", CMAKE_CUDA_FLAGS="-w", again=1)


@pytest.mark.slow
def test_a_default_of_the_platform_costs_nothing(cuda):
    """On Windows, CMake itself fills CMAKE_CUDA_FLAGS."""
    lists = cuda.source / "CMakeLists.txt"
    lists.write_text(
        lists.read_text().replace("enable_language", "set(CMAKE_CUDA_FLAGS_INIT -D_WINDOWS)\nenable_language")
    )
    assert "gains: -D_WINDOWS\n  CMake cached these flags" in cuda.notes("core")
    assert not cuda.notes("python")


@pytest.mark.slow
def test_why_rebuild_foretells_what_ninja_then_does(cuda):
    assert cuda.run(cuda.python, "setup.py", CUDAFLAGS=FLAGS).returncode == 0
    said = feedwright("why-rebuild", cuda.build, env=cuda.env | {"CUDAFLAGS": FLAGS}, expect=1).stdout
    assert said.startswith("1 of 4 objects would be compiled")
    assert ADVICE in said
    cuda.run("cmake", "build", CUDAFLAGS=FLAGS)
    assert cuda.run("ninja", "-C", "build").stdout.count("Building CUDA object") == 1
