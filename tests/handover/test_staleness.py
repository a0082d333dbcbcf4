"""Changes that ninja cannot see never leave a stale object."""

import os

import pytest
from support import write

OLD = (1_000_000_000, 1_000_000_000)
FAILS = ("-c", "import os; os.system('ninja -C build'); raise SystemExit(3)")
IS_KILLED = ("-c", "import os; os.system('ninja -C build'); os.kill(os.getppid(), 9)")


def one_object(project):
    return next(project.build.rglob("one.c.o")).read_bytes()


def write_old(folder, files):
    for name in files:
        os.utime(write(folder, {name: files[name]}) / name, OLD)


@pytest.mark.parametrize("stage", ["core", "python"])
def test_a_new_header_that_hides_an_old_one(project, stage):
    project.add("include_directories(BEFORE early)\ninclude_directories(late)")
    project.passes("core")
    first = one_object(project)
    # The first comes later in the search, the second has another name, and <dep.h> is not looked for beside one.c.
    write_old(project.source, dict.fromkeys(["late/dep.h", "early/sub/dep.h", "dep.h"], "#define DEP 5\n"))
    write_old(project.source, {"early/dep.h": "#define DEP 1\n"})  # the same content changes nothing
    assert project.passes(stage)["core_objects_compiled"] == 0

    write_old(project.source, {"early/dep.h": "#define DEP 7\n"})
    report = project.passes(stage, again=1)
    assert one_object(project) != first
    assert report["core_objects_compiled"] == 1
    assert stage == "core" or f"{project.source}/early/dep.h now hides {project.prefix}/" in report["notes"][0]


def test_a_new_header_beside_a_file_that_names_it_in_quotes(project):
    project.add("", {"one.c": '#include "dep.h"\nint one(void) { return DEP; }\n'})
    project.passes("core")
    write_old(project.source, {"dep.h": "#define DEP 7\n"})
    assert "dep.h now hides" in project.notes("python", again=1)


def test_a_package_that_hides_a_header_of_the_system(project):
    project.add("", {"one.c": "#include <iso646.h>\nint one(void) { return 1 bitor 2; }\n"})
    project.passes("core")
    project.install("other-2.0-0", {"include/iso646.h": "#define bitor *\n"})
    assert "iso646.h (package other-2.0-0) now hides" in project.notes("python", again=1)


def test_the_cores_own_package_hides_nothing(project):
    own = {"own/own.h": "#define OWN 1\n", "two.c": "#include <own.h>\nint two(void) { return OWN; }\n"}
    project.add("include_directories(own)", own)
    project.passes("core")
    project.install("libtiny-1.0-0", {"include/own.h": "// as installed\n#define OWN 1\n"})
    assert not project.notes("python")


@pytest.mark.parametrize("args", [FAILS, IS_KILLED], ids=["failed", "killed"])
@pytest.mark.parametrize("changed", ["prefix/include/dep.h", "work/early/dep.h"])
def test_a_resumed_core_whose_input_changed_under_an_old_mtime(project, args, changed):
    project.add("include_directories(BEFORE early)")
    assert project.stage("core", args=args).returncode in (3, -9)
    first = one_object(project)
    write_old(project.root, {changed: "#define DEP 9\n"})
    assert project.passes("core")["core_objects_compiled"] == (1 if args is FAILS else 2)
    assert one_object(project) != first
    assert not project.notes("python")
