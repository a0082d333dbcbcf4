"""Stand-ins take the place of objects in real builds, and give way to the real compiler wherever that matters."""

import subprocess

import pytest
from rehearse.stand_in_support import among_stand_ins
from support import CMAKE, NVCC, write

from feedwright.system.tools import Tool

BUILDERS = Tool("test-builders", ("meson", "autoconf", "automake", "libtool", "make"))
SOURCES = {
    "table.c": "int entry(int n) { return n * n; }\n",
    "scale.c": "int scale(void) { return 10; }\n",
    "generate.c": (
        "#include <stdio.h>\nint entry(int), scale(void);\n"
        'int main(void) { return printf("int made(void) { return %d; }\\n", entry(7) * scale()) < 0; }\n'
    ),
    "one.c": "int one(void) { return 1; }\n",
    "two.c": "int two(void) { return 2; }\n",
    "check.c": "int one(void);\nint main(void) { return one() != 1; }\n",
    "exports.map": "V1 { global: one; two; made; local: *; };\n",
}
CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.20)
project(p C)
include(CheckSymbolExists)
check_symbol_exists(no_such_function stdio.h HAS_NONSENSE)
file(WRITE ${CMAKE_BINARY_DIR}/probe.c "int main(void) { return 42; }")
try_run(ANSWER BUILT ${CMAKE_BINARY_DIR} ${CMAKE_BINARY_DIR}/probe.c)
if(HAS_NONSENSE OR NOT ANSWER EQUAL 42)
  message(FATAL_ERROR "a probe was not real")
endif()
add_library(table STATIC table.c)
add_library(scale SHARED scale.c)
set_target_properties(scale PROPERTIES VERSION 1.2 SOVERSION 1)
add_executable(generate generate.c)
target_link_libraries(generate table scale)
add_custom_command(OUTPUT made.c COMMAND generate > made.c)
add_library(core SHARED one.c two.c made.c)
target_link_options(core PRIVATE -Wl,-z,defs
  -Wl,--no-undefined-version,--version-script=${CMAKE_SOURCE_DIR}/exports.map)
add_executable(check check.c)
target_link_libraries(check core)
enable_testing()
include(GoogleTest)
gtest_discover_tests(check)
install(TARGETS core check)
"""
MESON_BUILD = """\
project('p', 'c')
assert(not meson.get_compiler('c').has_function('no_such_function'))
needs = [static_library('table', 'table.c'), shared_library('scale', 'scale.c', version: '1.2.0')]
generate = executable('generate', 'generate.c', link_with: needs)
made = custom_target(output: 'made.c', command: generate, capture: true)
core = shared_library('core', 'one.c', 'two.c', made)
test('check', executable('check', 'check.c', link_with: core))
"""
MAKEFILE_AM = """\
lib_LTLIBRARIES = libcore.la libscale.la
noinst_LTLIBRARIES = libtable.la
noinst_PROGRAMS = generate
TESTS = verify
check_PROGRAMS = verify
libtable_la_SOURCES = table.c
libscale_la_SOURCES = scale.c
generate_LDADD = libtable.la libscale.la
libcore_la_SOURCES = one.c two.c made.c
libcore_la_LDFLAGS = -export-symbols-regex '^(one|two)$$'
verify_SOURCES = check.c
verify_LDADD = libcore.la
made.c: generate
\t./generate > $@
"""
CONFIGURE_AC = """\
AC_INIT([p], [1])
AM_INIT_AUTOMAKE([foreign])
LT_INIT([disable-static])
AC_CHECK_FUNC([no_such_function], [AC_MSG_ERROR([a probe was not real])])
AC_OUTPUT([Makefile])
"""
MAKEFILE = """\
CFLAGS += -fPIC -flto
libcore.so: one.o two.o made.o
\t$(CC) -shared -flto -Wl,-z,defs $^ -o $@
libtable.a: table.o scale.o
\t$(AR) rcs $@ $^
generate: generate.o libtable.a
\t$(CC) -flto generate.o -L. -ltable -o $@
made.c: generate
\t./generate > $@
test: check.o libcore.so
\t$(CC) check.o ./libcore.so -o check && ./check
"""
SYSTEMS = {
    "cmake": (
        {"CMakeLists.txt": CMAKE_LISTS},
        "cmake -GNinja -B build -DCMAKE_INSTALL_PREFIX=installed\nninja -C build install\ncd build\nctest\n",
        "build",
    ),
    "make": ({"Makefile": MAKEFILE}, "make -j2\nmake test\n", "."),
    "meson": ({"meson.build": MESON_BUILD}, "meson setup build\ncd build\nninja\nmeson test\n", "build"),
    "autotools": (
        {"Makefile.am": MAKEFILE_AM, "configure.ac": CONFIGURE_AC},
        "autoreconf -i\n./configure\nmake\nmake check\ncp .libs/libcore.so .\n",
        ".",
    ),
}
SLOW = ("meson", "autotools")


def run(tmp_path, files, text, **options):
    write(tmp_path / "work", files)
    return among_stand_ins(tmp_path, text, **options)


@pytest.mark.parametrize("system", [pytest.param(one, marks=[pytest.mark.slow] * (one in SLOW)) for one in SYSTEMS])
def test_a_generator_is_real_and_a_test_is_passed_over(tmp_path, system):
    files, text, built = SYSTEMS[system]
    tools = (CMAKE, BUILDERS) if system in SLOW else (CMAKE,)
    ran = run(tmp_path, SOURCES | files, text + "echo reached the end\n", tools=tools)
    assert ran.status == 0 and "reached the end" in ran.log, ran.log
    assert (ran.folder / built / "made.c").read_text() == "int made(void) { return 490; }\n"
    assert ran.noted["compiled"] == ["generate.c", "scale.c", "table.c"]
    assert ran.is_stand_in(f"{built}/libcore.so")
    [passed_over] = [command for command in ran.commands if command.passed_over]
    assert ("test" in passed_over.text or "check" in passed_over.text) and not passed_over.may_leave_gaps


PROGRAM = "$CC -c check.c\n$CC -c one.c\n$CC -shared one.o -o libone.so\n"
LOAD = "env LD_PRELOAD=./libone.so true"


@pytest.mark.parametrize(
    "step",
    [
        LOAD,
        f"{LOAD} || exit 1",
        f"(cd . && {LOAD})",
        f"f() {{ {LOAD}; }}\nf",
        f"set -xuo pipefail\n{LOAD} | cat",
        f"if ! {LOAD}; then exit 1; fi",
        f"printf 'set -e\\n{LOAD}\\n' > inner.sh\nbash \"$SRC_DIR/inner.sh\"",
        "x86_64-conda-linux-gnu-nm libone.so | grep -w one",
    ],
)
def test_a_script_carries_on_past_a_stand_in_and_stops_at_its_own_fault(tmp_path, step):
    ran = run(tmp_path, SOURCES, f"{PROGRAM}{step}\nmv no-such-file elsewhere\necho too far\n")
    assert ran.status == 1 and "too far" not in ran.log.replace("echo too far", "")
    last = ran.commands[-1]
    assert (last.text, last.passed_over, last.refusals) == ("mv no-such-file elsewhere", 0, []), ran.log
    assert last.line == f"{PROGRAM}{step}".count("\n") + 2


def test_a_script_that_ends_with_such_a_step_succeeds_and_keeps_its_last_argument(tmp_path):
    ran = run(tmp_path, SOURCES, f'mkdir made && test "$_" = made || exit 3\n{PROGRAM}{LOAD}\n')
    assert ran.status == 0 and ran.commands[-1].may_leave_gaps, ran.log


def test_outside_a_rehearsal_a_stand_in_refuses_to_run(tmp_path):
    ran = run(tmp_path, SOURCES, f"{PROGRAM}$CC check.o one.o -o check\n")
    done = subprocess.run([ran.folder / "check"], capture_output=True, text=True, check=False)
    assert done.returncode == 86 and "stand-in" in done.stderr


def test_no_stand_in_is_written_outside_the_job(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    ran = run(tmp_path / "job", SOURCES, "$CC -c one.c -o ../../elsewhere/one.o\n$CC -c two.c\n")
    assert not ran.is_stand_in("../../elsewhere/one.o") and ran.is_stand_in("two.o")


def test_a_hand_written_probe_is_real(tmp_path):
    text = "$CC -c one.c\nsleep 0.02\necho 'int x = ;' > try.c\nif $CC -c try.c; then exit 9; fi\n"
    assert run(tmp_path, SOURCES, text).status == 0


MANY = {f"file{number}.c": f"int f{number}(void) {{ return 0; }}\n" for number in range(6)}
EACH = "for file in file*.c; do $CC -c $file; done\n"


@pytest.mark.parametrize(
    ("files", "text", "patched", "said"),
    [
        ({}, EACH + "$CC -march=nonesuch -c one.c", (), "nonesuch"),
        ({"new.cpp": "consteval int f() { return 1; }\n"}, EACH + "$CXX -std=c++17 -c new.cpp", (), "consteval"),
        ({"file4.c": '#include "own.h"\n', "own.h": "#include <nonesuch.h>\n"}, EACH, (), "nonesuch.h"),
        ({"file4.c": "int broken(;\n"}, EACH, ["b/file4.c"], "file4.c:1"),
        ({"file4.c": '#include "sub/own.h"\n', "sub/own.h": "int broken(;\n"}, EACH, ["b/sub/own.h"], "own.h:1"),
        ({}, EACH + "$CC -shared file0.o -lnonesuch -o lib.so", (), "nonesuch"),
    ],
    ids=["flag", "standard", "header", "patched source", "patched header", "library"],
)
def test_the_sample_finds_a_recipes_compile_errors(tmp_path, files, text, patched, said):
    ran = run(tmp_path, SOURCES | MANY | files, text, patched=patched)
    assert ran.status and said in ran.log and not ran.commands[-1].passed_over, ran.log


@pytest.mark.parametrize("patched", [(), ["b/late.cpp"]], ids=["sampled", "patched"])
def test_late_templates_are_instantiated_only_in_a_patched_file(tmp_path, patched):
    late = {"late.cpp": "template <class T> void f(T t) { t.nonesuch(); }\nvoid g() { f(1); }\n"}
    ran = run(tmp_path, late, "$CXX -MD -MT late.o -MF late.d -c late.cpp\n", patched=patched)
    assert (bool(ran.status), "nonesuch" in ran.log) == (bool(patched), bool(patched))
    assert patched or (ran.is_stand_in("late.o") and "late.cpp" in (ran.folder / "late.d").read_text())


def test_the_sample_is_bounded(tmp_path):
    ran = run(tmp_path, SOURCES, "for n in $(seq 70); do $CC -DN=$n -c one.c -o $n.o; done\n")
    assert (ran.status, ran.kinds["parsed"], ran.kinds["preprocessed"]) == (0, 1, 64)


@pytest.mark.slow
def test_cuda_objects_link_and_a_bad_architecture_is_found(tmp_path):
    text = (
        "nvcc -gencode arch=compute_80,code=sm_80 -Xcompiler -fPIC -dc k.cu -o k.o\n"
        "nvcc -arch=sm_80 -dlink k.o -o linked.o\n$CXX -shared k.o linked.o -o libk.so\n"
        "nvcc -gencode arch=compute_80,code=sm_80 -gencode arch=compute_11,code=sm_11 -c k.cu\n"
    )
    ran = run(tmp_path, {"k.cu": "__global__ void k(int *x) { *x = 1; }\n"}, text, tool=NVCC)
    assert ran.is_stand_in("libk.so") and ran.commands[-1].line == 4 and "compute_11" in ran.log, ran.log
