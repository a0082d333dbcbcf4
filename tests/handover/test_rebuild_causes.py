"""Each way in which a kept tree compiles again, or goes stale, is prevented or named before anything compiles."""

import os
import shutil
import time

import pytest
from support import feedwright, write

from feedwright.system.tools import COMPILER_CACHE

USES_MADE_H = {"two.c": '#include "made.h"\nint two(void) { return MADE; }\n'}
NO_WASTE = "--max-waste=0"
MAP = "-O1 -fdebug-prefix-map=/work=/usr/local/src/conda/"


def test_an_unchanged_tree_compiles_nothing_though_the_flags_hold_the_package_name(project):
    core = project.passes("core", CFLAGS=f"{MAP}libtiny-1.0")
    assert (core["core_objects"], core["core_objects_compiled"], core["python_objects_compiled"]) == (2, 2, 1)
    assert (core["format_version"], core["package"], len(core["slowest"])) == (1, "libtiny", 3)
    (project.build / "CMakeCache.txt").unlink()
    report = project.passes("python", CFLAGS=f"{MAP}tiny-1.0 -O1")
    assert (report["package"], report["core_objects"], report["python_objects_compiled"]) == ("tiny", 2, 0)


def test_settings_that_the_kept_cache_would_ignore_take_effect(project):
    project.add("""set(USE_FAST "$ENV{USE_FAST}" CACHE STRING "")
set_property(SOURCE two.c PROPERTY COMPILE_DEFINITIONS F=${USE_FAST})""")
    same = {"CFLAGS": "-O1", "USE_FAST": "1"}
    project.passes("core", **same)
    assert "CFLAGS gains: -O2; loses: -O1" in project.stops("python", **same | {"CFLAGS": "-O2"})
    assert "LDFLAGS gains: -s" in project.notes("python", **same, LDFLAGS="-s")
    assert "CMAKE_EXE_LINKER_FLAGS:STRING=-s\n" in (project.build / "CMakeCache.txt").read_text()
    assert not project.notes("python", **same, CXXFLAGS="-g", NVCC_APPEND_FLAGS="-g")  # the project has only C
    notes = project.notes("python", **same | {"USE_FAST": "0"}, again=1)
    assert "USE_FAST gains: 0; loses: 1" in notes
    assert "the C command gains: -DF=0; loses: -DF=1" in notes
    assert "loses: -DF=0" in project.notes("python", CFLAGS="-O1", again=1)


def test_a_variable_that_every_configure_reads_is_named(project):
    project.add("target_compile_options(core PRIVATE $ENV{TORCH_NVCC_FLAGS})")
    project.passes("core", TORCH_NVCC_FLAGS="-DA")
    error = project.stops("python", TORCH_NVCC_FLAGS="-DB")
    assert error.startswith("2 core objects would be compiled again in tiny (py3.")
    assert "2 objects of core: the C command gains: -DB; loses: -DA\n  it comes from TORCH_NVCC_FLAGS" in error
    assert "it comes from TORCH_NVCC_FLAGS" in project.stops("python")
    project.passes("python", TORCH_NVCC_FLAGS="-DA")


def test_another_compiler_is_named(project):
    script = f'#!/bin/sh\nexec "{project.env["CC"]}" "$@"\n'
    compiler = write(project.root, {"cc": script}) / "cc"
    compiler.chmod(0o755)
    project.passes("core", CC=str(compiler))
    assert "CC gains: " in project.stops("python")
    compiler.write_text(f"{script}# a new release\n")
    assert f"the compiler {compiler} has changed" in project.stops("python", CC=str(compiler))
    compiler.unlink()
    assert f"the compiler {compiler} is gone" in project.stops("python", CC=str(compiler))
    project.passes("python", "--max-waste=1", again=2)
    assert not project.notes("python")


def test_a_header_that_each_configure_writes_alike_compiles_nothing(project):
    project.add('file(WRITE "${PROJECT_BINARY_DIR}/made.h" "#define MADE 1$ENV{MORE}\n")', USES_MADE_H)
    project.passes("core")
    project.passes("python")
    assert "1 object of core: " + f"{project.build}/made.h has changed" in project.notes("python", MORE="0", again=1)


@pytest.mark.parametrize("cached", [False, True])
def test_content_decides_and_not_mtime(project, cached):
    if cached:  # which makes the paths in depfiles relative
        project.env |= {"CMAKE_C_COMPILER_LAUNCHER": str(COMPILER_CACHE.program("ccache"))}
        project.env |= {"CCACHE_BASEDIR": str(project.root), "CCACHE_DIR": str(project.root / "ccache")}
    project.passes("core")
    assert (b"../../prefix/include/dep.h" in (project.build / ".ninja_deps").read_bytes()) == cached

    project.install("dep-1.0-1", {"include/dep.h": "#define DEP 1\n"}, mtime=time.time())
    os.link(project.prefix / "include/dep.h", in_package_cache := project.root / "dep.h")
    as_unpacked = in_package_cache.stat().st_mtime_ns
    project.passes("python")
    assert in_package_cache.stat().st_mtime_ns == as_unpacked

    project.install("dep-1.0-2", {"include/glue.h": "#define GLUE 2\n"})
    (binding,) = project.build.rglob("binding.c.o")
    first = binding.read_bytes()
    assert project.passes("python")["python_objects_compiled"] == 1
    assert binding.read_bytes() != first
    project.install("dep-1.0-0", {"include/glue.h": "#define GLUE 1\n"})
    project.passes("python")
    assert binding.read_bytes() == first

    project.install("dep-0.9-0", {"include/dep.h": "#define DEP 9\n"})
    error = project.stops("python", NO_WASTE)
    assert error.startswith("1 core object would be compiled again")
    assert f"{project.prefix}/include/dep.h (package dep-0.9-0, was dep-1.0-0) has changed" in error
    (one,) = project.build.rglob("one.c.o")
    first = one.read_bytes()
    assert "has changed" in project.notes("python", again=1)
    assert one.read_bytes() != first
    assert not project.notes("python")
    project.install("dep-1.0-0", {"include/dep.h": "#define DEP 1\n"})
    project.passes("python", again=1)
    assert one.read_bytes() == first
    (project.prefix / "include/dep.h").unlink()
    assert "is gone" in project.stops("python", NO_WASTE)


def test_a_python_object_is_not_kept_on_headers_that_the_core_never_saw(project):
    project.add('target_include_directories(binding BEFORE PRIVATE "$ENV{PREFIX}/$ENV{ABI}")')
    project.passes("core", ABI="a")
    project.install("dep-1.0-0", {"b/glue.h": "#define GLUE 1\n"})
    project.passes("python", ABI="b")
    project.install("dep-1.0-0", {"b/glue.h": "#define GLUE 2\n"})
    assert project.passes("python", ABI="b")["python_objects_compiled"] == 1


def test_a_copy_of_the_work_folder_with_new_mtimes_compiles_nothing(project):
    project.passes("core")
    project.source.rename(project.root / "staged")
    shutil.copytree(project.root / "staged", project.source, copy_function=shutil.copyfile)
    assert project.passes("python", PKG_NAME="")["python_objects_compiled"] == 0


@pytest.mark.slow
def test_a_header_from_the_future_compiles_nothing(project):
    project.install("dep-1.0-0", {"include/dep.h": "#define DEP 1\n"}, mtime=time.time() + 86400)
    project.passes("core")
    project.passes("python")


def test_a_pending_regeneration_or_a_glob_hides_nothing(project):
    project.add("file(GLOB more CONFIGURE_DEPENDS more/*.c)\ntarget_sources(core PRIVATE ${more})")
    project.passes("core")
    log = project.build / ".ninja_log"
    log.write_text("".join(line for line in log.read_text().splitlines(True) if "two.c.o" not in line))
    assert "1 object of core: its inputs are unchanged, but ninja" in project.stops("python", NO_WASTE)
    asked = feedwright("why-rebuild", project.build, env=project.env, expect=1)
    assert "1 object of core: ninja did not make it with this command" in asked.stdout
    write(project.source, {"more/three.c": "int three;\n"})
    assert "target core has new sources" in project.stops("python", NO_WASTE)


def test_a_generator_that_runs_again_is_judged_by_what_it_writes(project):
    cmake = """add_custom_command(OUTPUT made.h COMMAND sh "${PROJECT_SOURCE_DIR}/make.sh" DEPENDS make.sh)
target_sources(core PRIVATE made.h)"""
    project.add(cmake, {**USES_MADE_H, "make.sh": "echo '#define MADE 1' > made.h\n"})
    project.passes("core")
    write(project.source, {"make.sh": "echo '#define MADE 1' > made.h # as before\n"})
    project.passes("python")
    write(project.source, {"make.sh": "echo '#define MADE 2' > made.h\n"})
    os.utime(project.source / "make.sh", (1, 1))
    assert "made.h has changed" in project.notes("python", again=1)


@pytest.mark.parametrize("careful", [True, False])
def test_a_generator_that_always_runs(project, careful):
    copy = "copy_if_different" if careful else "copy"
    cmake = f"""add_custom_target(always cmake -E {copy} ../made.in made.h BYPRODUCTS made.h)
add_dependencies(core always)"""
    project.add(cmake, {**USES_MADE_H, "made.in": "#define MADE 1\n"})
    project.passes("core")
    if careful:
        project.passes("python")
    else:
        assert "made.h is written again" in project.notes("python", again=1)


def test_a_lost_or_damaged_core_object_is_named(project):
    project.passes("core")
    next(project.build.rglob("one.c.o")).unlink()
    next(project.build.rglob("two.c.o")).write_bytes(b"")
    assert "2 objects of core: the object file is missing, or is not the one" in project.stops("python")


def test_core_objects_that_compile_after_all_are_weighed_too(project):
    def touching(names):
        return {"args": ("-c", f"import os; os.system('touch {names}; ninja -C build')")}

    project.passes("core")
    assert "changed the tree after the checks" in project.notes("python", **touching("two.c"), again=1)
    done = project.stage("python", **touching("one.c two.c"))
    assert done.returncode == 1
    assert "error[handover]: 2 core objects had to be compiled again in tiny" in done.stdout


def test_features_are_asserted_before_compiling(project):
    project.add('set(USE_MKLDNN OFF CACHE BOOL "" FORCE)\noption(USE_FFT "" ON)\nset(BLAS MKL CACHE STRING "")')
    error = project.stops("core", "--expect", "USE_MKLDNN=1", "--expect", "USE_CUDNN=1", "--expect", "BLAS=OpenBLAS")
    assert "USE_MKLDNN is OFF, and the recipe expects 1" in error
    assert "USE_CUDNN is not set" in error
    assert "BLAS is MKL, and the recipe expects OpenBLAS" in error
    project.passes("core", "--expect", "USE_MKLDNN=0", "--expect", "USE_FFT=true", "--expect", "BLAS=MKL")
    assert "USE_MKLDNN is OFF, and the recipe expects 1" in project.notes("core", "--warn-unless", "USE_MKLDNN=1")


def test_a_feature_that_is_off_behind_the_cache_is_seen(project):
    project.add('option(USE_MAGMA "" ON)\nset(USE_MAGMA OFF)\nset(ARCHS 8.0 9.0)')
    assert "USE_MAGMA is OFF" in project.stops("core", "--expect", "USE_MAGMA=1")
    assert "USE_MAGMA:BOOL=ON" in (project.build / "CMakeCache.txt").read_text()
    project.passes("core", "--expect", "USE_MAGMA=0", "--expect", "ARCHS=8.0;9.0")
    project.passes("python")


@pytest.mark.slow
def test_a_failed_core_keeps_its_status_and_resumes_only_with_the_same_packages(project):
    fails = ("-c", "import os; os.system('ninja -C build'); raise SystemExit(3)")
    assert project.stage("core", args=fails).returncode == 3
    assert "holds no finished core build" in project.stops("python")
    assert project.passes("core")["core_objects_compiled"] == 0
    assert project.stage("core", args=fails).returncode == 3
    project.install("dep-0.9-0", {"include/dep.h": "#define DEP 9\n"})
    assert project.passes("core")["core_objects_compiled"] == 2
    assert project.passes("core", CFLAGS="-O2")["core_objects_compiled"] == 2


def test_a_moved_tree_is_named(project):
    project.passes("core")
    project.source = project.source.rename(project.root / "elsewhere")
    assert "a CMake tree cannot be moved" in project.stops("python")


@pytest.mark.parametrize("project", ["plain"], indirect=True)  # GCC cannot scan a header whose path has an accent
@pytest.mark.slow
def test_module_scanning_and_precompiled_headers(project):
    cmake = """cmake_policy(SET CMP0155 NEW)
enable_language(CXX)
add_library(modern STATIC modern.cpp)
target_compile_features(modern PRIVATE cxx_std_20)
target_precompile_headers(core PRIVATE <dep.h>)"""
    project.add(cmake, {"modern.cpp": "#include <glue.h>\nint modern() { return GLUE; }\n"})
    project.run(project.python, "setup.py", CMAKE_ONLY="1")
    assert "5 of 5 objects" in feedwright("why-rebuild", project.build, env=project.env, expect=1).stdout
    project.passes("core", "--python-target", "modern")
    assert list(project.build.rglob("*.ddi"))
    project.install(
        "dep-1.0-0", {"include/dep.h": "#define DEP 1\n", "include/glue.h": "#define GLUE 1\n"}, time.time()
    )
    assert "5 of 5 objects" in feedwright("why-rebuild", project.build, env=project.env, expect=1).stdout
    assert project.passes("python")["python_objects_compiled"] == 0
    project.install("dep-1.0-0", {"include/glue.h": "#define GLUE 2\n"})
    assert project.passes("python", "--python-target", "modern")["python_objects_compiled"] == 2
