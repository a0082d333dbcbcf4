"""A recipe that builds everything for each Python has its Pythons built side by side, and shares objects among them."""

import json
import uuid

import pytest
from building import VARIANTS, build, edit, report_of
from support import feedwright, write

from feedwright.system.packages import members

META = """\
package:
  name: apart
  version: 1.0
source:
  path: ../source
requirements:
  build:
    - {{ compiler('c') }}
    - {{ stdlib('c') }}
  host:
    - python
  run:
    - python
test:
  commands:
    - apart | grep "^${PY_VER} "
    - echo "threads=${OPENBLAS_NUM_THREADS-all}"
"""
RECIPE = """\
package: {name: apart, version: "1.0"}
source: {path: ../source}
requirements:
  build: ["${{ compiler('c') }}", "${{ stdlib('c') }}"]
  host: [python]
  run: [python]
tests:
  - script: apart | grep "^$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])') "
"""
SCRIPT = """\
"${CC}" ${CFLAGS} -I"${PREFIX}/include/python${PY_VER}" -c common.c
"${CC}" ${CFLAGS} -I"${PREFIX}/include/python${PY_VER}" -c main.c
"${CC}" ${LDFLAGS} common.o main.o -o "${PREFIX}/bin/apart"
"""
MAIN = """\
#include <patchlevel.h>
#include <stdio.h>
int common(void);
int main(void) { return printf("%d.%d %d\\n", PY_MAJOR_VERSION, PY_MINOR_VERSION, common()) < 0; }
"""
FORMATS = {"meta.yaml": META, "recipe.yaml": RECIPE}


@pytest.fixture(autouse=True)
def two_compilers(monkeypatch):
    monkeypatch.setenv("CPU_COUNT", "2")
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


def apart(folder, name="meta.yaml", script=SCRIPT, variants=".ci_support/linux_64_.yaml"):
    unique = f"int run_{uuid.uuid4().hex};\n"
    files = {
        variants: "target_platform:\n  - linux-64\n" + VARIANTS + "  - 3.13.* *_cp313\n",
        f"recipe/{name}": FORMATS[name],
        "recipe/build.sh": script,
        "source/common.c": f"int common(void) {{ return 1; }}\n{unique}",
        "source/main.c": MAIN + unique.replace("run", "main"),
    }
    return write(folder, files)


def counts(report):
    return tuple(sum(job[key] for job in report["jobs"]) for key in ("cache_misses", "cache_hits"))


@pytest.mark.parametrize("name", ["meta.yaml", pytest.param("recipe.yaml", marks=pytest.mark.slow)])
def test_each_python_has_a_lane_and_the_common_object_is_compiled_once(tmp_path, name):
    project = apart(tmp_path, name)
    report = build(project)
    assert [(one["python"], one["tests"]) for one in report["outputs"]] == [("3.12", "passed"), ("3.13", "passed")]
    assert counts(report) == (3, 1)
    assert "py313" in next(project.glob("output/logs/*.lane2.log")).read_text()
    if name == "meta.yaml":
        assert "threads=1" in next(project.glob("output/logs/*.apart-*py313*.log")).read_text()
    edit(project / "recipe" / name, '"^', '-e "^')
    assert [one["reused"] for one in build(project)["outputs"]] == [True, True]


def test_a_rehearsal_has_lanes_too_and_finds_a_fault_of_one_python(tmp_path):
    project = apart(tmp_path)
    feedwright("-C", project, "rehearse", "--no-compare")
    [job] = json.loads((project / "output/rehearsal/rehearsal.json").read_text())["jobs"]
    assert [cost["objects"] for cost in job["costs"]] == [2, 2]
    assert "py313" in next(project.glob("output/rehearsal/logs/*.lane2.log")).read_text()
    write(project, {"recipe/build.sh": f'{SCRIPT}[[ "${{PY_VER}}" == 3.12 ]] || mv absent there\n'})
    said = feedwright("-C", project, "rehearse", "--no-compare", expect=7).stderr
    assert "build.sh:4: " in said and "apart for Python 3.13" in said and ".lane2.log" in said


@pytest.mark.slow
def test_a_job_for_each_python_compiles_the_common_object_once_too(tmp_path):
    report = build(apart(tmp_path, variants="conda_build_config.yaml"))
    assert (len(report["jobs"]), counts(report)) == (2, (3, 1))


@pytest.mark.slow
def test_a_failure_in_a_further_lane_names_its_log_and_can_be_entered(tmp_path):
    project = apart(tmp_path, script=f'{SCRIPT}[[ "${{PY_VER}}" == 3.12 ]] || "${{CC}}" -c missing.c\n')
    said = feedwright("-C", project, "build", expect=7).stderr
    assert "compiling apart for Python 3.13 failed" in said and "missing.c" in said and ".lane2.log" in said
    job = report_of(project)["jobs"][0]["id"]
    assert "3.13 main.o" in feedwright("-C", project, "shell", job, input='echo "${PY_VER}" m*.o\n').stdout


@pytest.mark.slow
def test_a_script_that_uses_a_fixed_folder_runs_alone(tmp_path):
    shared = f"/tmp/{uuid.uuid4().hex}"
    script = f'mkdir {shared}\n{SCRIPT}echo "${{PY_VER}}" > "${{PREFIX}}/made-for"\nrmdir {shared}\n'
    project = apart(tmp_path, script=script)
    for one in build(project)["outputs"]:
        files = members(project / "output" / one["file"], ("pkg",))
        assert next(file.read_whole() for file in files if file.path == "made-for").decode().strip() == one["python"]
    assert not list(project.glob("output/logs/*.lane*"))
