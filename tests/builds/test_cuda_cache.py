"""nvcc compiles a file once for the host and once for each architecture. The cache must see an edit to any of them."""

import subprocess
import uuid

from building import edit, tiny
from support import NVCC, write

from feedwright import BuildOptions, Project
from feedwright.building import compiler_cache
from feedwright.building.run import opened
from feedwright.events import silent
from feedwright.world.environments import on_path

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


def test_an_edit_for_the_host_or_a_later_architecture_is_compiled(tmp_path):
    with opened(Project.open(tiny(tmp_path)), BuildOptions(), silent) as (engine, [work]):
        engine.start([work])
        env = on_path(NVCC.ensure()) | compiler_cache.variables(work, [])
        env["NVCC_PREPEND_FLAGS"] = f"-I/{'placehold/' * 30}include"  # as long as in a conda build
        unique = f"int run_{uuid.uuid4().hex};\n"
        folder = write(work.scratch, {"kernel.cu": unique + KERNEL, "host.h": "int host() { return 2222; }\n"})

        def compiles():
            compiler_cache.statistics_file(work).unlink(missing_ok=True)
            nvcc = [env["CMAKE_CUDA_COMPILER_LAUNCHER"], NVCC.program("nvcc"), *ARCHS]
            subprocess.run([*nvcc, "-x", "cu", "-c", "kernel.cu", "-o", "kernel.o"], cwd=folder, env=env, check=True)
            compiler_cache.count(work)
            assert work.result.cache_hits + work.result.cache_misses == 1
            return bool(work.result.cache_misses)

        assert compiles()
        edit(folder / "kernel.cu", "#endif\n}", "#endif  // only a comment\n}")
        assert not compiles()
        edit(folder / "kernel.cu", "1111", "3333")
        assert compiles()
        edit(folder / "host.h", "2222", "4444")
        assert compiles()
        assert not compiles()
        env["NVCC_APPEND_FLAGS"] = "--use_fast_math"
        assert compiles()
