import json
import shutil

import pytest
from support import feedwright, write

from feedwright.errors import InputError
from feedwright.rebuilds import why_rebuild

USES_MADE_H = {"two.c": '#include "made.h"\nint two(void) { return MADE; }\n'}


def state(root):
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in root.rglob("*")}


def built(project, cmake="", files=()):
    project.add(cmake, files)
    done = project.run(project.python, "setup.py")
    assert done.returncode == 0, done.stdout


def foretold(project, **env):
    """The answer, after checking that the tree is untouched and that a real build then compiles just those objects."""
    before = state(project.source)
    done = feedwright("why-rebuild", project.build, "--json", env=project.env | env, expect=None)
    assert state(project.source) == before
    found = json.loads(done.stdout)
    objects = project.objects()
    project.run("cmake", "build", **env)
    assert project.run("ninja", "-C", "build", **env).returncode == 0
    compiled = {str(path.relative_to(project.build)) for path, _ in project.objects().items() - objects.items()}
    assert {path for cause in found["causes"] for path in cause["objects"]} == compiled
    assert (found["would_compile"], done.returncode) == (len(compiled), int(bool(compiled)))
    return found


def reasons(found):
    return [cause["reason"] for cause in found["causes"]]


def test_a_clean_tree_and_flags_that_it_ignores(project):
    built(project)
    found = foretold(project, CFLAGS="-O3")
    assert (found["objects"], found["causes"]) == (3, [])
    assert found["ignored"][0].startswith("CFLAGS holds -O3, which CMake ignores")


def test_a_pending_regeneration(project):
    built(project)
    project.add("target_compile_definitions(core PRIVATE NEW)")
    said = feedwright("why-rebuild", project.build, env=project.env, expect=1).stdout
    assert said == "2 of 3 objects would be compiled\n  2 objects of core: the C command gains: -DNEW\n"
    foretold(project)


def test_configure_depends(project):
    built(project, "file(GLOB more CONFIGURE_DEPENDS more/*.c)\ntarget_sources(core PRIVATE ${more})")
    (project.prefix / "include/dep.h").touch()
    write(project.source, {"more/three.c": "int three;\n"})
    header = f"{project.prefix}/include/dep.h (package dep-1.0-0) is newer than the object"
    assert set(reasons(foretold(project))) == {header, "target core has new sources"}


@pytest.mark.parametrize("folder", ["BINARY", "SOURCE"])
def test_a_header_written_at_configure_time(project, folder):
    built(project, f'file(WRITE "${{PROJECT_{folder}_DIR}}/made.h" "#define MADE 1\n")', USES_MADE_H)
    assert reasons(foretold(project))[0].endswith("made.h is written again by the configure")


def test_a_restat_generator(project):
    cmake = """add_custom_command(OUTPUT made.h COMMAND cmake -E copy_if_different ../made.in made.h DEPENDS made.in)
target_sources(core PRIVATE made.h)"""
    built(project, cmake, {**USES_MADE_H, "made.in": "#define MADE 1\n"})
    (project.source / "made.in").touch()
    assert foretold(project)["would_compile"] == 0
    write(project.source, {"made.in": "#define MADE 2\n"})
    assert foretold(project)["would_compile"] == 1


@pytest.mark.slow
def test_a_generator_that_must_be_compiled_first_is_not(project):
    cmake = """add_executable(maker maker.c)
add_custom_command(OUTPUT made.h COMMAND maker > made.h DEPENDS maker)
target_sources(core PRIVATE made.h)"""
    maker = '#include <stdio.h>\nint main(void) { puts("#define MADE 1"); }\n'
    built(project, cmake, {**USES_MADE_H, "maker.c": maker})
    (project.source / "maker.c").touch()
    assert f"{project.build}/made.h would be generated again" in reasons(foretold(project))


@pytest.mark.parametrize("generator", ["Ninja", "Ninja Multi-Config"])
@pytest.mark.slow
def test_a_tree_that_was_never_built(project, generator):
    project.run("cmake", "-G", generator, "-B", "build")
    assert reasons(foretold(project)) == ["the object file is missing"]


def test_a_failing_configure_leaves_the_tree_alone(project):
    built(project)
    project.add('message(FATAL_ERROR "no BLAS here")')
    before = state(project.source)
    assert "no BLAS here" in feedwright("why-rebuild", project.build, env=project.env, expect=2).stderr
    assert state(project.source) == before


def test_folders_that_are_no_such_tree(project):
    assert "does not exist" in feedwright("why-rebuild", project.build, expect=2).stderr
    assert "has no CMakeCache.txt" in feedwright("why-rebuild", project.source, expect=2).stderr
    built(project)
    copy = shutil.copytree(project.build, project.root / "copy")
    with pytest.raises(InputError, match="the tree was made in"):
        why_rebuild(copy)
    (copy / "build.ninja").unlink()
    with pytest.raises(InputError, match=r"has no build\.ninja"):
        why_rebuild(copy)
    (project.build / "build.ninja").write_text("build " + "cut short " * 20)
    with pytest.raises(InputError, match="ninja failed"):
        why_rebuild(project.build)
    (project.build / "CMakeCache.txt").write_bytes(b"\xff\x00")
    with pytest.raises(InputError, match="not a whole CMake cache"):
        why_rebuild(project.build)


@pytest.mark.slow
def test_one_changed_source_among_scanned_ones(project):
    cmake = """cmake_policy(SET CMP0155 NEW)
enable_language(CXX)
add_library(modern STATIC a.cpp b.cpp)
target_compile_features(modern PRIVATE cxx_std_20)"""
    built(project, cmake, {"a.cpp": "int a;\n", "b.cpp": "int b;\n"})
    (project.source / "a.cpp").touch()
    assert foretold(project)["would_compile"] == 1
