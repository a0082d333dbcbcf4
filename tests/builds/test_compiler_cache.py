"""What the compiler cache must notice, what it must not mind, and what it counts."""

import os
import subprocess
import time
import uuid

import pytest
from building import build, compiled, edit, tiny
from support import NVCC, feedwright, write

from feedwright import BuildOptions, Project
from feedwright.building.compilers import cache as compiler_cache
from feedwright.building.compilers import launchers
from feedwright.building.run import opened
from feedwright.events import silent
from feedwright.system.environments import on_path
from feedwright.system.tools import Tool

KERNEL = """\
#ifndef __CUDA_ARCH__
#include "host.h"
#endif
__global__ void fill(int* x) {
#if __CUDA_ARCH__ >= 900
  *x = 1111;
#endif
}
"""
ARCHS = ["-gencode", "arch=compute_80,code=sm_80", "-gencode", "arch=compute_90,code=sm_90"]
SLOW_ASSEMBLER = '#!/bin/bash\nsleep 0.3\neval "${MEANWHILE-}"\nexec as "$@"\n'


class Cached:
    """Compiles in a job's folder, with the variables that its scripts get."""

    def __init__(self, work, prefix):
        self.work, self.folder = work, work.scratch
        self.env = on_path(prefix) | compiler_cache.variables(work, "", [])
        self.unique = f"int run_{uuid.uuid4().hex};\n"

    def compiles(self, *command, **variables):
        compiler_cache.statistics_file(self.work).unlink(missing_ok=True)
        subprocess.run([*command, "-o", "made.o"], cwd=self.folder, env=self.env | variables, check=True)
        compiler_cache.count(self.work)
        assert self.work.result.cache_hits + self.work.result.cache_misses == 1
        return bool(self.work.result.cache_misses)


@pytest.fixture(scope="module")
def compilers():
    """This environment is apart from that of the other tests, which should not meet the launchers."""
    tool = Tool("test-launchers", NVCC.specs)
    with launchers.in_place(tool.ensure()):
        yield tool.prefix


@pytest.fixture
def cached(tmp_path, compilers):
    with opened(Project.open(tiny(tmp_path)), BuildOptions(), silent) as (engine, [work]):
        engine.start([work])
        yield Cached(work, compilers)


def test_an_object_whose_header_is_edited_meanwhile_is_counted_and_not_kept(cached):
    files = {"slow/as": SLOW_ASSEMBLER, "one.cc": f'{cached.unique}#include "one.h"\n', "one.h": "int one = 1;\n"}
    (write(cached.folder, files) / "slow/as").chmod(0o755)
    command = ("g++", "-Bslow", "-c", "one.cc")
    assert cached.compiles(*command, MEANWHILE="echo 'int one = 2;' > one.h")
    write(cached.folder, {"one.h": "int one = 1;\n"})
    assert [cached.compiles(*command) for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (["g++"], r'asm(".include \"more.s\"");'),
        (["g++"], '#define Q(x) #x\nasm(".incbin " Q("more.s"));'),
        (["g++", "-Wa,more.s"], ""),
    ],
)
def test_what_ccache_cannot_see_through_is_always_compiled(cached, command, code):
    write(cached.folder, {"one.cc": cached.unique + code, "more.s": ""})
    assert [cached.compiles(*command, "-c", "one.cc") for _ in range(2)] == [True, True]


def test_a_wrapper_is_cached_with_the_flags_that_it_adds(cached):
    files = {"one.cc": f"{cached.unique}int one = ONE;", "mpicxx": '#!/bin/sh\nexec g++ -DONE=$ONE "$@"\n'}
    (write(cached.folder, files) / "mpicxx").chmod(0o755)
    assert [cached.compiles("./mpicxx", "-c", "one.cc", ONE=one) for one in "121"] == [True, True, False]


def test_a_recipes_own_ccache_does_not_keep_ours_from_serving(cached, tmp_path):
    write(cached.folder, {"one.cc": cached.unique})
    command = (cached.work.root / "ccache", "g++", "-c", "one.cc")
    assert [cached.compiles(*command, CCACHE_DIR=str(tmp_path / run)) for run in "ab"] == [True, False]


def test_a_launcher_answers_as_its_compiler_does(cached, compilers):
    def answers(prefix):
        asked = ([prefix / "bin/g++", option] for option in ("--version", "-print-search-dirs", "-dumpmachine"))
        return [subprocess.check_output(one, env=cached.env, text=True).replace(str(prefix), "") for one in asked]

    assert answers(compilers) == answers(NVCC.ensure())


def test_nvcc_is_cached_as_a_torch_extension_calls_it(cached):
    write(cached.folder, {"kernel.cu": cached.unique + KERNEL, "host.h": ""})
    options = ["--generate-dependencies-with-compile", "--dependency-output", "made.o.d", "--expt-relaxed-constexpr"]
    command = [
        "nvcc",
        *options,
        "--compiler-options",
        "'-fPIC'",
        "-gencode=arch=compute_80,code=sm_80",
        "-ccbin",
        "g++",
    ]
    assert cached.compiles(*command, "-c", "kernel.cu")
    (cached.folder / "made.o.d").unlink()
    assert not cached.compiles(*command, "-c", "kernel.cu")
    assert "host.h" in (cached.folder / "made.o.d").read_text()


def test_a_source_from_a_clock_that_runs_ahead_is_compiled_once(tmp_path):
    project, tomorrow = tiny(tmp_path), time.time() + 86400
    for path in project.glob("source/*.c"):
        os.utime(path, (tomorrow, tomorrow))
    assert compiled(build(project)) == 4
    edit(project / "source/one.c", "return 1;", "return 0 + 1;")
    [job] = build(project)["jobs"]
    assert (job["cache_misses"], job["cache_hits"]) == (1, 3)


def test_cxx20_is_cached_but_for_the_files_with_modules(tmp_path):
    cmake = (
        "cmake_minimum_required(VERSION 3.28)\nproject(tiny CXX)\nset(CMAKE_CXX_STANDARD 20)\n"
        "add_executable(tiny main.cpp one.cpp three.cpp)\ninstall(TARGETS tiny)\n"
        "target_sources(tiny PRIVATE FILE_SET CXX_MODULES FILES two.cpp)\n"
    )
    main = 'import two;\nint one(), three();\nint main() { __builtin_printf("%d %d %d\\n", one(), two(), three()); }\n'
    files = {
        "CMakeLists.txt": cmake,
        "main.cpp": main,
        "one.cpp": '#include "one.h"\nint one() { return ONE; }\n',
        "one.h": f"#define ONE 1\nint run_{uuid.uuid4().hex};\n",
        "two.cpp": "export module two;\nexport inline int two() { return 2; }\n",
        "three.cpp": "#include <vector>\nint three() { return std::vector<int>(3).size(); }\n",
    }
    project = tiny(tmp_path, {f"source/{name}": text for name, text in files.items()} | {"source/check.py": ""})
    edit(project / "recipe/meta.yaml", "compiler('c')", "compiler('cxx')")
    edit(project / "conda_build_config.yaml", "c_compiler: gcc\nc_compiler", "cxx_compiler: gxx\ncxx_compiler")
    build(project)
    edit(project / "source/one.h", "ONE 1", "ONE 7")
    edit(project / "source/two.cpp", "return 2", "return 8")
    write(project, {"recipe/expected.txt": "7 8 3\n"})
    said = feedwright("-C", project, "build").stderr
    assert "compiled 3 objects; 1 came from the cache" in said
    assert "2 objects cannot be cached; ccache says: unsupported compiler option" in said


def test_a_cuda_edit_for_the_host_or_a_later_architecture_is_compiled(cached):
    """nvcc compiles a file once for the host and once for each architecture."""
    cached.env["NVCC_PREPEND_FLAGS"] = f"-I/{'placehold/' * 30}include"  # as long as in a conda build
    folder = write(cached.folder, {"kernel.cu": cached.unique + KERNEL, "host.h": "int host() { return 2222; }\n"})

    def compiles(**variables):
        return cached.compiles("nvcc", *ARCHS, "-x", "cu", "-c", "kernel.cu", **variables)

    assert compiles()
    edit(folder / "kernel.cu", "#endif\n}", "#endif  // only a comment\n}")
    assert not compiles()
    edit(folder / "kernel.cu", "1111", "3333")
    assert compiles()
    edit(folder / "host.h", "2222", "4444")
    assert compiles()
    assert not compiles()
    assert compiles(NVCC_APPEND_FLAGS="--use_fast_math")
