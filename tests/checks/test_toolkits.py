"""The table of toolkits against conda-forge's nvcc, and the reading of PyTorch's parser against CMake."""

import re
import subprocess

import pytest
from support import CMAKE, published

from feedwright.model.archs import Arch, problems
from feedwright.model.toolkits import TOOLKITS
from feedwright.profiles.pytorch.cuda import patched_parser
from feedwright.project.published import recipe_of
from feedwright.system.environments import on_path
from feedwright.system.tools import Tool

BY_DEFAULT = ("12.9", "13.0")
ROWS = [
    pytest.param(one, id=one.version, marks=() if one.version in BY_DEFAULT else pytest.mark.slow)
    for one in TOOLKITS
    if one.confirmed
]


@pytest.fixture(scope="module", params=ROWS)
def installed(request):
    version = request.param.version
    compiler = "gxx 14.*" if version in BY_DEFAULT else "gxx 11.*"
    return request.param, Tool(
        f"test-nvcc-{version}", (f"cuda-nvcc-impl {version}.*", compiler, "sysroot_linux-64 2.28")
    )


def nvcc(tool, *arguments):
    return subprocess.run([tool.program("nvcc"), *arguments], env=on_path(tool.prefix), capture_output=True, text=True)


def accepts(tool, archs):
    names = (f"{arch.major}{arch.minor}{arch.suffix}" for arch in archs)
    targets = (f"-gencode=arch=compute_{name},code=sm_{name}" for name in names)
    return nvcc(tool, "--dryrun", "-c", "one.cu", *targets).returncode == 0


def test_architectures(installed):
    toolkit, tool = installed
    listed = re.findall(r"sm_(\d+)(\d)\b", nvcc(tool, "--list-gpu-code").stdout)
    assert {".".join(one) for one in listed} == set(toolkit.archs.split())


def test_a_list_is_refused_exactly_when_nvcc_refuses_it(installed):
    toolkit, tool = installed
    numbers = [(5, 0), (7, 0), (8, 0), (9, 0), (10, 0), (10, 1), (11, 0), (12, 0), (12, 1)]
    lists = [[Arch(*number, suffix)] for number in numbers for suffix in ("", "a", "f")]
    lists += [[Arch(10, 0, one), Arch(10, 0, other)] for one, other in (("", "a"), ("", "f"), ("a", "f"))]
    assert [archs for archs in lists if accepts(tool, archs) == any(problems(archs, toolkit))] == []


def test_compiler_limits(installed):
    toolkit, tool = installed
    header = next(tool.ensure().glob("targets/*/include/crt/host_config.h")).read_text()
    assert toolkit.max_gcc == int(re.search(r"#if __GNUC__ > (\d+)", header)[1])
    assert toolkit.max_clang == int(re.search(r"#if \(__clang_major__ >= +(\d+)", header)[1]) - 1


def test_the_inherited_parser_is_read_as_cmake_runs_it(tmp_path):
    patch = next(recipe_of(published("libtorch-2.13.0")).glob("patches/0009-*")).read_bytes()
    added = "\n".join(line[1:] for line in patch.decode().split("\n") if line.startswith("+"))
    function = re.search(r"function\(CUDA_SELECT_NVCC_ARCH_FLAGS.*?endfunction\(\)", added, re.DOTALL)[0]
    (tmp_path / "try.cmake").write_text(f"{function}\ncuda_select_nvcc_arch_flags(flags ${{WORD}})\n")
    for word in ("8.0", "12.0", "9.0a", "10.0f", "8.6(8.0)", "Ampere", "Hopper", "80", "native"):
        ran = subprocess.run(
            [CMAKE.program("cmake"), f"-DWORD={word}", "-P", tmp_path / "try.cmake"], capture_output=True
        )
        assert bool(patched_parser((patch,)).fullmatch(word)) == (ran.returncode == 0), word
