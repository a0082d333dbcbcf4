"""`feedwright rehearse` on a whole recipe: its verdicts, its forecast, and what it leaves behind."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from building import FILES, VARIANTS, build, edit, tiny
from support import feedwright

from feedwright.rehearsing.stand_ins.state import MARKER
from feedwright.system.cache import cache_dir, work_dir
from feedwright.system.packages import members


def rehearse(project, *options, expect=0):
    done = feedwright("-C", project, "rehearse", "--no-compare", *options, expect=expect)
    [job] = json.loads((project / "output/rehearsal/rehearsal.json").read_text())["jobs"]
    return job, done


def with_verdict(job, verdict):
    return [(step["output"], step.get("command", "")) for step in job["steps"] if step["verdict"] == verdict]


def line_of(path, text):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)


def stand_ins_where_a_build_looks(since):
    """Objects in the compiler cache are compressed, so a later build's packages vouch for those."""
    folders = [*cache_dir("packages").glob("*tiny-*"), *work_dir().glob("spare-*")]
    files = (path for folder in folders for name in ("lib/libcore.so", "bin/tiny") if (path := folder / name).exists())
    return [path for path in files if path.stat().st_ctime > since and MARKER in path.read_bytes()]


def test_a_good_recipe_passes_and_leaves_nothing_that_could_pass_for_real(tmp_path):
    project, began = tiny(tmp_path), time.time()
    job, done = rehearse(project)
    assert job["verdict"] == "passed" and not with_verdict(job, "failed") and not job["not_reached"]
    assert with_verdict(job, "needs the real build") == [
        ("libtiny", "tiny | diff - expected.txt"),
        ("tiny for Python 3.12", "python check.py"),
    ]
    assert [(cost["output"], cost["objects"], cost["again"]) for cost in job["costs"]] == [("libtiny", 4, 0)]
    assert "passed in" in done.stderr
    assert not list(project.glob("output/**/*.conda")) and not list(project.glob("output/**/repodata.json"))
    assert not stand_ins_where_a_build_looks(began)


def test_faults_of_several_outputs_are_reported_in_one_run_with_their_lines(tmp_path):
    project = tiny(tmp_path, {"recipe/install_python.sh": 'cp tiny.py "${SP_DIR}/"\nmv absent.py "${SP_DIR}/"\n'})
    meta = project / "recipe/meta.yaml"
    tests = ["tiny > said.txt", "grep 1 said.txt", "test -f $PREFIX/lib/libcores.so", "no-such-tool --help"]
    edit(meta, "    - tiny | diff - expected.txt\n", "".join(f"    - {test}\n" for test in tests))
    job, done = rehearse(project, expect=7)
    assert sorted(with_verdict(job, "failed")) == [
        ("libtiny", tests[3]),
        ("libtiny", tests[2]),
        ("tiny for Python 3.12", 'mv absent.py "${SP_DIR}/"'),
    ]
    assert with_verdict(job, "needs the real build") == [("libtiny", tests[0]), ("libtiny", tests[1])]
    for place in ("install_python.sh:2", *(f"meta.yaml:{line_of(meta, test)}" for test in tests[2:])):
        assert f"{place}: " in done.stderr
    assert "cannot stat 'absent.py'" in done.stderr and "no-such-tool: command not found" in done.stderr


@pytest.mark.slow
def test_an_error_of_packaging_has_its_line(tmp_path):
    project = tiny(tmp_path)
    edit(meta := project / "recipe/meta.yaml", "  license: MIT\n", "  license: MIT\n  license_file: LICENCE.txt\n")
    _, done = rehearse(project, expect=7)
    assert f"meta.yaml:{line_of(meta, 'LICENCE')}: " in done.stderr


@pytest.mark.slow
def test_a_lost_cmake_cache_shows_in_the_forecast(tmp_path):
    again = 'rm build/CMakeCache.txt\nCFLAGS="$CFLAGS -DLOST" cmake -GNinja -B build ${CMAKE_ARGS}\nninja -C build\n'
    project = tiny(tmp_path, {"recipe/install_python.sh": again + 'cp tiny.py "${SP_DIR}/"\n'})
    tools = "".join(f"        - {tool}\n" for tool in ("{{ compiler('c') }}", "{{ stdlib('c') }}", "cmake", "ninja"))
    edit(
        project / "recipe/meta.yaml",
        "    requirements:\n      host:",
        f"    requirements:\n      build:\n{tools}      host:",
    )
    job, done = rehearse(project)
    assert [cost["again"] for cost in job["costs"]] == [0, 4] and "-DLOST" in job["costs"][1]["causes"][0]
    assert "would compile 4 objects a second time" in done.stdout


@pytest.mark.slow
def test_a_build_after_a_killed_rehearsal_is_wholly_real(tmp_path):
    project, began, reached = tiny(tmp_path / "project"), time.time(), tmp_path / "reached"
    waits = f'[[ -z "${{FEEDWRIGHT_REHEARSAL-}}" ]] || {{ touch {reached}; sleep 600; }}\n'
    edit(project / "recipe/install_python.sh", "cp ", f"{waits}cp ")
    edit(
        project / "recipe/meta.yaml",
        "      host:\n",
        "      host:\n        - {{ pin_subpackage('libtiny', exact=True) }}\n",
    )
    with subprocess.Popen([sys.executable, "-m", "feedwright", "-C", project, "rehearse"]) as running:
        while not reached.exists():
            assert running.poll() is None
            time.sleep(0.2)
        os.kill(running.pid, signal.SIGKILL)
    assert not stand_ins_where_a_build_looks(began) and not list(project.glob("output/**/*.conda"))
    report = build(project)
    assert [(job["cache_misses"], job["cache_hits"]) for job in report["jobs"]] == [(4, 0)]
    assert [(one["tests"], one["reused"]) for one in report["outputs"]] == [("passed", False)] * 2
    for package in project.glob("output/*/*.conda"):
        assert not [one.path for one in members(package, ("pkg",)) if MARKER in one.read_whole()]


@pytest.mark.slow
def test_ci_does_not_start_a_long_build_that_fails_its_rehearsal(tmp_path):
    project = tiny(tmp_path)
    edit(project / "recipe/meta.yaml", "tiny | diff - expected.txt", "test -f $PREFIX/lib/libcores.so")
    feedwright("-C", project, "ci", "--time-limit", "5h", expect=7)
    steps = {step["name"]: step for step in json.loads((project / "output/report.json").read_text())["steps"]}
    assert (steps["rehearse"]["status"], steps["build"]["status"]) == ("failed", "skipped")
    assert "libcores.so" in steps["rehearse"]["detail"]


def test_a_job_for_another_system_is_named_as_not_rehearsed(tmp_path):
    project = tiny(tmp_path, {".ci_support/osx_arm64_.yaml": "target_platform:\n- osx-arm64\nflavour:\n- plain\n"})
    done = feedwright("-C", project, "rehearse", "--json", expect=5)
    [name] = json.loads(done.stdout)["not_rehearsed"]
    assert name.startswith("osx-arm64") and name in done.stderr


@pytest.mark.slow
def test_a_cross_build_with_a_generator_for_the_building_machine(tmp_path):
    variants = VARIANTS + "target_platform:\n  - linux-aarch64\n"
    generating = '$CC_FOR_BUILD -c generate.c\n$CC_FOR_BUILD generate.o -o generate\n./generate | grep "it ran"\n'
    files = {
        ".ci_support/linux_aarch64_.yaml": variants,
        "conda-forge.yml": "build_platform:\n  linux_aarch64: linux_64\n",
        "recipe/build.sh": generating + FILES["recipe/build.sh"],
        "source/generate.c": '#include <stdio.h>\nint main(void) { return puts("it ran") < 0; }\n',
    }
    job, _ = rehearse(tiny(tmp_path, files), "--package", "libtiny")
    assert job["id"].startswith("linux-aarch64") and job["verdict"] == "passed"
    assert (job["compiled"], job["costs"][0]["objects"]) == (1, 5)


@pytest.mark.slow
def test_a_module_that_a_test_imports_after_the_stand_in_is_missed(tmp_path):
    project = tiny(tmp_path, {"source/check.py": "import tiny\nimport six\nimport nonesuch\n"})
    job, done = rehearse(project, expect=7)
    assert with_verdict(job, "failed") == [("tiny for Python 3.12", "python check.py")]
    assert "check.py:3 would import nonesuch" in done.stderr
