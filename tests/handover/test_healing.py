"""The habits of real CMake projects cost nothing, or cost little and are reported. Only a large waste stops a build."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write

from feedwright.runtime import handover

RANDOM_NAME = """string(RANDOM salt)
file(WRITE "${PROJECT_BINARY_DIR}/empty_${salt}.c" "")
"""
THE_TIME = """string(TIMESTAMP now "%s%f")
file(WRITE "${PROJECT_BINARY_DIR}/made.h" "#define MADE ${now}\n")
"""


def reading_made_h(*names):
    return {f"{name}.c": f'#include "made.h"\nlong {name}(void) {{ return MADE; }}\n' for name in names}


def test_options_that_are_used_before_their_definition_cost_nothing(project):
    project.add("""if(USE_B)
  target_compile_definitions(core PRIVATE B)
endif()
if(USE_A)
  target_compile_definitions(core PRIVATE A)
  option(USE_B "" ON)
endif()
option(USE_A "" ON)""")
    notes = project.notes("core", "--max-waste=0", "--expect", "USE_B=1")
    assert "2 objects of core: the C command gains: -DA -DB" in notes
    assert not project.notes("python", "--max-waste=0")


def test_a_header_that_settles_costs_nothing(project):
    cmake = 'file(WRITE "${PROJECT_BINARY_DIR}/made.h" "#define MADE 1${LATE}\n")\nset(LATE 0 CACHE STRING "")'
    project.add(cmake, reading_made_h("one", "two"))
    assert f"2 objects of core: {project.build}/made.h got other content" in project.notes("core", "--max-waste=0")
    assert not project.notes("python", "--max-waste=0")


def test_flags_that_grow_in_the_cache_cost_nothing(project):
    project.add('set(CMAKE_C_FLAGS "${CMAKE_C_FLAGS} -Wall" CACHE STRING "" FORCE)')
    assert "gains: -Wall" in project.notes("core", "--max-waste=0")
    for _ in range(2):
        assert not project.notes("python", "--max-waste=0")


def test_a_source_with_a_random_name_is_compiled_again(project):
    project.add(RANDOM_NAME + 'target_sources(core PRIVATE "${PROJECT_BINARY_DIR}/empty_${salt}.c")')
    error = project.stops("core", "--max-waste=0")
    assert "at every configure, target core has new sources" in error
    assert "that is 33.3% of the core's objects, and the bound is 0.0%\n  to allow it, raise max_waste" in error
    assert "1 core object will be compiled again for each Python" in project.notes("core")
    for _ in range(2):
        assert "target core has new sources" in project.notes("python", again=1)


def test_files_that_no_object_uses_do_not_count(project):
    unbuilt = 'add_library(extra STATIC EXCLUDE_FROM_ALL "${PROJECT_BINARY_DIR}/empty_${salt}.c")'
    project.add(RANDOM_NAME + THE_TIME + unbuilt)
    assert not project.notes("core", "--max-waste=0")
    assert not project.notes("python", "--max-waste=0")


def test_a_header_with_the_time_is_weighed_by_its_readers(project):
    project.add(THE_TIME, reading_made_h("two"))
    assert f"1 object of core: {project.build}/made.h gets new content at every configure" in project.notes("core")
    assert "made.h has changed" in project.notes("python", again=1)

    write(project.source, reading_made_h("one"))
    assert "2 core objects will be compiled again" in project.notes("core")
    assert "that is 100.0% of the core's compile time, and the bound is 10.0%" in project.stops("python")
    project.passes("python", "--max-waste=1", again=2)


def test_a_command_that_never_settles_stops_the_core_before_it_compiles(project):
    project.add("string(RANDOM salt)\ntarget_compile_definitions(core PRIVATE SALT=${salt})")
    assert "2 objects of core: at every configure, the C command gains: -DSALT=" in project.stops("core")


def test_a_generator_that_is_linked_again_is_judged_by_what_it_writes(project):
    cmake = """add_executable(maker maker.c "${PROJECT_BINARY_DIR}/empty_${salt}.c")
add_custom_command(OUTPUT made.h COMMAND maker > made.h DEPENDS maker)
target_sources(core PRIVATE made.h)"""
    maker = '#include <stdio.h>\nint main(void) { puts("#define MADE 1"); }\n'
    project.add(RANDOM_NAME + cmake, {"maker.c": maker, **reading_made_h("one", "two")})
    project.passes("core")
    assert "1 object of maker: target maker has new sources" in project.notes("python", again=1)


@pytest.mark.parametrize(
    "generator",
    [
        """add_custom_command(OUTPUT done COMMAND sh ../make.sh $ENV{WHO} COMMAND touch done)
        add_custom_target(g DEPENDS done)""",
        "add_custom_target(g sh ../make.sh)",
    ],
    ids=["its command names the Python", "it always runs"],
)
def test_a_generator_that_writes_more_than_it_declares(project, generator):
    script = 'echo "#define MADE ${MADE:-1}" > made.h\n'
    project.add(generator + "\nadd_dependencies(core g)", {"make.sh": script, **reading_made_h("two")})
    project.passes("core", WHO="3.12")
    for python in ("3.13", "3.14"):
        assert not project.notes("python", WHO=python)
    assert "made.h has changed" in project.notes("python", WHO="3.15", MADE="2", again=1)


def test_the_bound_must_be_a_share(project):
    done = project.stage("core", "--max-waste=10")
    assert done.returncode == 2
    assert "--max-waste takes a share from 0 to 1" in done.stdout


def stops(wasted, others, max_waste=handover.DEFAULT_MAX_WASTE):
    """Whether objects with these compile times are too much, in a core that also has the others."""
    seconds = {f"{number}.o": time for number, time in enumerate([*wasted, *others])}
    try:
        handover.weigh({"why": list(seconds)[: len(wasted)]}, "again", seconds, seconds, max_waste)
    except handover.Stop:
        return True
    return False


@pytest.mark.parametrize(
    ("wasted", "others", "stopped"),
    [
        ([900], [10] * 99, True),  # one object, but half of the time
        ([1] * 50, [100] * 50, False),  # half of the objects, but little time
        ([1] * 11, [1] * 89, True),
        ([1] * 10, [1] * 90, False),
        ([5], [1], False),  # a small core
        ([20, 20], [0.01] * 3000, False),  # the others came from a compiler cache
    ],
)
def test_time_decides_where_it_is_more_than_noise(wasted, others, stopped):
    assert stops(wasted, others) == stopped


times = st.lists(st.floats(0.001, 5000), min_size=1, max_size=30)


@given(times, times, st.floats(0, 1), st.floats(0, 1))
def test_a_higher_bound_never_stops_more(wasted, others, one, another):
    assert stops(wasted, others, 0)
    assert not stops(wasted, others, 1)
    assert stops(wasted, others, min(one, another)) >= stops(wasted, others, max(one, another))
