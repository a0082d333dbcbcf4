import sys
from itertools import accumulate, pairwise

import pytest
from building import edit, tiny
from hypothesis import given
from hypothesis import strategies as st

from feedwright import BuildOptions, Event, Project, build
from feedwright.building.monitoring.compiles import Tally
from feedwright.building.monitoring.forecast import Course, History, share_compiled
from feedwright.cli import output


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 500)), max_size=8), st.integers(0, 99), st.integers(0, 999))
def test_a_run_that_goes_as_the_last_one_is_forecast_exactly_and_the_time_left_only_falls(steps, tail, waited):
    points = list(zip(accumulate(n for n, _ in steps), accumulate(s for _, s in steps), strict=True))
    course = Course(points, sum(seconds for _, seconds in steps) + tail)
    assert all(course.left(done, 0) == course.seconds - reached for done, reached in points)
    lefts = [course.left(done, since) for done in range(course.objects + 1) for since in (0, waited)]
    assert all(earlier >= later - 1e-9 >= -1e-9 for earlier, later in pairwise(lefts))


def test_a_run_from_the_cache_neither_hides_nor_gets_the_time_of_a_whole_compile():
    history = History()
    assert history.left(0, 0, 1) is None
    history.add(Course([(100, 3600)], 3660), misses=100)
    assert history.left(50, 0, 0) == 60
    history.add(Course([(100, 10)], 70), misses=1)
    resumed = [(0, 0), (30, 0), (50, 20)]
    assert history.left(50, 0, share_compiled(resumed, 20)) == 1860
    assert history.left(30, 0, share_compiled(resumed[:2], 20)) == 67


def test_the_log_is_read_as_it_grows(tmp_path):
    log = tmp_path / "log"
    tally, text = Tally(log), "# conftest.c\ncache_miss\n# a.c\ndirect_cache_hit\n# b.c\ncache_miss\n"
    for end in range(len(text) + 1):
        tally.update()
        log.write_text(text[:end])
    tally.update()
    assert (tally.objects, tally.hits) == (2, 1)


def test_the_line(capsys, monkeypatch):
    monkeypatch.setattr(output, "_HEARTBEAT_SECONDS", 0)
    with output.progress() as report:
        for numbers in ((0, 0, "object"), (7, 0, "object"), (412, 2140, "object", 4790)):
            report(Event("progress", "compiling", "job", *numbers))
    assert capsys.readouterr().err.splitlines() == [
        "job: compiling (7 objects)",
        "job: compiling (412 of 2,140 objects, about 1 h 20 min left)",
    ]


def test_scripts_side_by_side_do_not_fill_the_log(capsys):
    with output.progress() as report:
        for done in range(9):
            for python in ("3.12", "3.13"):
                report(Event("progress", f"compiling for {python}", "job", done, 9, "object" if done else ""))
    assert capsys.readouterr().err.splitlines() == ["job: compiling for 3.12", "job: compiling for 3.13"]


def test_scripts_side_by_side_have_a_bar_each_until_they_end(monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with output.progress() as report:
        report(Event("progress", "compiling a", "job"))
        for name in "abab":
            report(Event("progress", f"compiling {name}", "job", 1, 9, "object"))
        assert [task.description for task in report._bars.tasks] == [
            f"job: compiling {n} (1 of 9 objects)" for n in "ab"
        ]
        report(Event("done", "built", "job"))
        assert report._bars.tasks == []


@pytest.mark.slow
def test_a_second_build_with_make_knows_its_total_and_its_time(tmp_path):
    script = "cmake -B build ${CMAKE_ARGS}\nmake -C build core\nsleep 4\nmake -C build install\n"
    project = tiny(tmp_path, {"recipe/build.sh": script})
    edit(project / "recipe/meta.yaml", "- ninja", "- make")

    def seen():
        events = []
        assert not build(Project.open(project), BuildOptions(packages=("libtiny",), no_test=True), events.append).errors
        return {(one.completed, one.total, bool(one.seconds_left)) for one in events if one.unit}

    assert (3, 0, False) in seen()
    edit(project / "source/one.c", "return 1;", "return 2 - 1;")
    assert (3, 4, True) in seen()
