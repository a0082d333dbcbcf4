"""The compiler cache reaches every build system with no edit to the recipe, and leaves no trace in a package."""

import pytest
from building import build, edit, tiny
from support import feedwright

from feedwright.system.packages import members

SOURCES = "one.c two.c three.c main.c"
RECORD = """
mkdir -p "${PREFIX}/share/tiny"
{ echo "${CC}"; "${CC}" --version; "${CC}" -print-prog-name=cc1; } > "${PREFIX}/share/tiny/compiler.txt"
"""
MAKEFILE = "tiny: one.o two.o three.o main.o\n\t$(CC) $(LDFLAGS) $^ -o $@\n"
SYSTEMS = {
    "make": ("make", {"Makefile": MAKEFILE}, 'make -j2 && install -D tiny "${PREFIX}/bin/tiny"'),
    "CMake with make and a launcher of its own": (
        "cmake make",
        {},
        "cmake -B build ${CMAKE_ARGS} -DCMAKE_C_COMPILER_LAUNCHER=env && make -C build install",
    ),
    "Meson": (
        "meson",
        {"meson.build": f"project('tiny', 'c')\nexecutable('tiny', '{SOURCES}'.split(), install: true)\n"},
        "meson setup build ${MESON_ARGS} && meson install -C build",
    ),
    "autotools": (
        "autoconf automake make",
        {
            "configure.ac": "AC_INIT(tiny, 1)\nAM_INIT_AUTOMAKE(foreign)\nAC_PROG_CC\nAC_OUTPUT(Makefile)\n",
            "Makefile.am": f"bin_PROGRAMS = tiny\ntiny_SOURCES = {SOURCES}\n",
        },
        'autoreconf -i && ./configure --prefix="${PREFIX}" && make install',
    ),
}


def project_with(folder, tools, files, script):
    changed = {f"source/{name}": text for name, text in files.items()} | {"source/check.py": ""}
    project = tiny(folder, changed | {"recipe/build.sh": script})
    edit(project / "recipe/meta.yaml", "    - cmake\n    - ninja\n", "".join(f"    - {one}\n" for one in tools.split()))
    return project


def counts(report):
    [job] = report["jobs"]
    return job["cache_misses"], job["cache_hits"]


@pytest.mark.parametrize("system", [pytest.param(one, marks=[pytest.mark.slow] * (one != "make")) for one in SYSTEMS])
def test_only_the_edited_file_is_compiled_again(tmp_path, system):
    tools, files, script = SYSTEMS[system]
    project = project_with(tmp_path, tools, files, script + RECORD)
    assert counts(build(project)) == (4, 0)
    edit(project / "source/one.c", "return 1;", "return 0 + 1;")
    assert counts(build(project)) == (1, 3)
    for member in members(next(project.glob("output/*/libtiny-*.conda")), ("pkg",)):
        content = b"" if member.symlink else member.read_whole()
        assert not [word for word in (b"ccache", b".real", b"cached.sh") if word in content]


def test_a_launcher_never_enters_a_package(tmp_path):
    script = 'mkdir -p "${PREFIX}/bin" && cp -L "$(command -v "${CC}")" "${PREFIX}/bin/tiny"'
    project = project_with(tmp_path, "", {}, script)
    assert "bin/tiny of libtiny" in feedwright("-C", project, "build", expect=7).stderr


@pytest.mark.slow
def test_the_closing_lines_name_what_the_cache_cannot_serve(tmp_path):
    project = project_with(tmp_path, "make gfortran_linux-64=14", *SYSTEMS["make"][1:])
    assert "the compiler cache does not serve Fortran" in feedwright("-C", project, "build").stderr
