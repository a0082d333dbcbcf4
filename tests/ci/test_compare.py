import json
from dataclasses import astuple

from ci_support import package, report
from hypothesis import given
from hypothesis import strategies as st
from support import feedwright, write

from feedwright.building.changes import differences, read_run
from feedwright.building.environments import lock_file
from feedwright.building.report import Job, Pinned
from feedwright.system import stored

MKL, NEWER, ZLIB = (
    Pinned("mkl", "2025.1", "h_0", "a"),
    Pinned("mkl", "2025.2", "h_0", "b"),
    Pinned("zlib", "1", "0", "c"),
)
ENGINE = [Pinned("conda-build", "26.3.0", "0", "d")]


def run(pins, ids=("a", "b"), outputs=(), **changed):
    environments = {"engine: conda-build": ENGINE, "core: host": pins, "core: test": pins}
    jobs = [Job(id=id, environments=environments, **{"status": "built"} | changed) for id in ids]
    return report(jobs, outputs=list(outputs), status="failed" if "error" in changed else "succeeded")


def lock(pins):
    job = lock_file.LockedJob({"key": pins}, {"core: host": "key", "core: test": "key"})
    return lock_file.EnvironmentLock(tools={"conda-build on linux-64": ENGINE}, jobs={"a": job, "b": job})


def test_what_changed_between_the_good_run_and_the_bad_one(tmp_path):
    good = run([MKL], inputs={"recipe build.sh": "1"}, outputs=[package(job="a")])
    inputs = {"recipe build.sh": "2", "patch new.patch": "3", "recipe new.patch": "3"}
    bad = run([NEWER, ZLIB], ["a"], inputs=inputs, status="failed", error="a: compiling core failed\n  more")
    write(tmp_path, {"good/report.json": stored.encode(good), "bad.json": stored.encode(bad)})
    said = feedwright("compare", "good", "bad.json", "--exit-code", cwd=tmp_path, expect=1).stdout
    assert [" ".join(line.split()) for line in said.splitlines()] == [
        "run:",
        "status succeeded -> failed",
        "job:",
        "a built -> compiling core failed",
        "b only in OLD",
        "input:",
        "patch new.patch only in NEW a",
        "recipe build.sh changed a",
        "dependency:",
        "mkl 2025.1 h_0 -> 2025.2 h_0 host, test of a",
        "zlib only in NEW (1 0) host, test of a",
        "package:",
        "core only in OLD a",
    ]


def test_locks_as_they_are_checked_out_on_windows(tmp_path):
    write(
        tmp_path,
        {
            "a": lock_file.encode(lock([MKL])),
            "b": b"\xef\xbb\xbf" + lock_file.encode(lock([NEWER])).replace(b"\n", b"\r\n"),
        },
    )
    [found] = json.loads(feedwright("compare", "a", "b", "--json", cwd=tmp_path).stdout)["differences"]
    assert (found["subject"], found["jobs"], found["environments"]) == ("mkl", ["a", "b"], ["core: host", "core: test"])


def test_a_report_against_a_lock_shows_a_replaced_file():
    assert differences(lock([MKL]), run([MKL])) == []
    [found] = differences(lock([MKL]), run([Pinned("mkl", "2025.1", "h_0", "f")]))
    assert (found.before, found.after) == ("2025.1 h_0 sha256 a", "2025.1 h_0 sha256 f")


def test_a_rebuild_differs_only_by_what_is_notable():
    old, same, grown = (run([MKL], outputs=[package(job="a", size=n, sha256=str(n))]) for n in (1000, 1020, 3000))
    same.jobs[0].status = "unchanged"
    assert differences(old, same) == []
    assert [astuple(one)[:4] for one in differences(old, grown)] == [("package", "core: size", "1 kB", "3 kB")]


def test_a_run_that_stopped_before_solving_does_not_list_every_package():
    early = run([MKL])
    early.jobs[0].environments = {"engine: conda-build": ENGINE}
    assert [astuple(one)[:5] for one in differences(run([MKL]), early)] == [
        ("environment", "core", "solved", "", ("a",))
    ]


PINS = st.lists(st.builds(Pinned, *[st.sampled_from("xyz")] * 4), unique_by=lambda pin: pin.name)


@given(PINS, PINS)
def test_swapping_the_sides_swaps_each_difference(old, new):
    forth, back = differences(run(old), run(new)), differences(run(new), run(old))
    assert [(one.subject, one.before, one.after) for one in forth] == [(o.subject, o.after, o.before) for o in back]
    assert bool(forth) == (set(old) != set(new))


def test_a_report_of_many_jobs_can_be_read(tmp_path):
    pins = [Pinned(f"package-{number}", "1.0", "h_0", "0" * 64) for number in range(1000)]
    write(tmp_path, {"report.json": stored.encode(run(pins, map(str, range(16))))})
    assert (tmp_path / "report.json").stat().st_size > 5 * 10**6
    assert len(read_run(tmp_path).jobs) == 16


def test_other_files_are_refused_by_name(tmp_path):
    write(tmp_path, {"other.json": '{"jobs": []}', "cut.json": stored.encode(run([MKL]))[:90]})
    assert "other.json: is neither" in feedwright("compare", "other.json", "cut.json", cwd=tmp_path, expect=2).stderr
    assert "cut.json: is damaged" in feedwright("compare", "cut.json", "other.json", cwd=tmp_path, expect=2).stderr
