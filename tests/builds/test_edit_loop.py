"""One project through a day of edits. Each step starts from what the one before left."""

import json
import os
import shutil
import subprocess

import pytest
from building import build, compiled, edit, tiny
from support import feedwright, write

from feedwright.system.channels import Channels
from feedwright.system.environments import install
from feedwright.system.files import sha256_of
from feedwright.system.packages import members

LIBRARY, PY312, PY313 = "libtiny-1.0-plain_0.conda", "tiny-1.0-plain_py312_0.conda", "tiny-1.0-plain_py313_0.conda"


def states(report):
    return {one["file"].partition("/")[2]: "kept" if one["reused"] else "built" for one in report["outputs"]}


def phases(report, kind):
    return [phase["name"] for job in report["jobs"] for phase in job["phases"] if phase["kind"] == kind]


def indexed(project):
    index = json.loads((project / "output/linux-64/repodata.json").read_text())["packages.conda"]
    assert index.keys() == {path.name for path in project.glob("output/linux-64/*.conda")}
    assert all(record["sha256"] == sha256_of(project / "output/linux-64" / name) for name, record in index.items())
    return set(index)


def printed(project, prefix):
    """What the packaged program prints, installed from the channel through the shared package cache."""
    install(Channels([str(project / "output"), "conda-forge"]).solve(["libtiny"]), prefix)
    return subprocess.check_output([prefix / "bin/tiny"], text=True).strip()


def expect(project, text):
    (project / "recipe/expected.txt").write_text(f"{text}\n")


def test_only_what_an_edit_affects_is_done_again(tmp_path):
    project = tiny(tmp_path / "mon projet été")
    first = build(project)
    assert (compiled(first), states(first)) == (4, {LIBRARY: "built", PY312: "built"})
    assert [one["core_objects_recompiled"] for one in first["outputs"]] == [0, 0]
    assert printed(project, tmp_path / "a") == "1 2 3"

    # Times alone change nothing, and neither does a truncated package in the channel.
    for path in project.rglob("*.c"):
        os.utime(path)
    (project / "output/linux-64" / PY312).write_bytes(b"PK")
    again = build(project)
    assert (again["jobs"][0]["status"], again["jobs"][0]["phases"]) == ("unchanged", [])
    assert indexed(project) == {LIBRARY, PY312}

    # A changed test runs that test, from a package that now holds it.
    edit(project / "recipe/meta.yaml", "    - tiny | diff", "    - echo one more test\n    - tiny | diff")
    tested = build(project)
    assert (phases(tested, "compile"), phases(tested, "test")) == ([], ["testing libtiny"])
    held = {member.path: member.read_whole() for member in members(project / "output/linux-64" / LIBRARY)}
    assert b"one more test" in held["info/test/run_test.sh"]
    assert {"info/test/expected.txt", "bin/tiny"} <= held.keys()
    assert "info/test/check.py" in {member.path for member in members(project / "output/linux-64" / PY312)}

    edit(project / "conda_build_config.yaml", "python:\n", "python:\n  - 3.13.* *_cp313\n")
    wider = build(project)
    assert (compiled(wider), states(wider)) == (0, {LIBRARY: "kept", PY312: "kept", PY313: "built"})

    # Content decides: the same size, and the same mtime as before. The run is narrowed, so the other Python's
    # package is now stale and must leave the channel.
    source = project / "source/one.c"
    before = source.stat()
    edit(source, "return 1;", "return 7;")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    edit(project / "source/check.py", "== 1", "== 7")
    edit(project / "recipe/patches/0001-Count-to-two.patch", "return 2;", "return 8;")
    expect(project, "7 8 3")
    edited = build(project, "--python", "3.12")
    assert (compiled(edited), edited["narrowed"], indexed(project)) == (2, ["--python 3.12"], {LIBRARY, PY312})
    assert printed(project, tmp_path / "b") == "7 8 3"

    # A flag that a kept CMake cache would ignore. The test is not updated, so the package must stay out.
    edit(project / "recipe/build.sh", "cmake -GNinja", 'export CFLAGS="${CFLAGS} -DTHREE=9"\ncmake -GNinja')
    failed = feedwright("-C", project, "build", "--python", "3.12", expect=7)
    assert "the tests of libtiny failed" in failed.stderr
    assert "< 7 8 9" in failed.stderr
    assert printed(project, tmp_path / "c") == "7 8 3"


@pytest.mark.slow
def test_a_lost_output_folder_is_filled_from_the_cache(tmp_path):
    project = tiny(tmp_path)
    build(project)
    shutil.rmtree(project / "output")
    assert build(project)["jobs"][0]["phases"] == []
    assert indexed(project) == {LIBRARY, PY312}


def test_a_top_level_that_is_no_output_counts_too(tmp_path):
    """Its outputs only pick files, so nothing of their own shows a change in what made those."""
    recipe = (
        "package:\n  name: split\n  version: 1\nbuild:\n  script: echo one > $PREFIX/said.txt\n"
        "requirements:\n  host:\n    - zlib\noutputs:\n  - name: part\n    files:\n      - said.txt\n"
    )
    project = write(tmp_path, {"recipe/meta.yaml": recipe})

    def said(*args):
        package = project / "output" / build(project, *args)["outputs"][0]["file"]
        return next(member.read_whole() for member in members(package) if member.path == "said.txt")

    feedwright("-C", project, "lock")
    assert said("--locked") == b"one\n"
    edit(project / "recipe/meta.yaml", "echo one", "echo two")
    assert said() == b"two\n"


SPLIT = """\
package:
  name: split
  version: 1
outputs:
  - name: data
    build:
      noarch: generic
      string: "0"
  - name: first
    script: first.sh
    build:
      string: {{ flavour }}_0
    requirements:
      host:
        - {{ pin_subpackage('data', exact=True) }}
      run:
        - {{ pin_subpackage('data', exact=True) }}
  - name: second
    build:
      string: {{ flavour }}_0
      script: cat left-behind > $PREFIX/said.txt && echo A >> $PREFIX/said.txt
      script_env:
        - GREETING=hello
    requirements:
      host:
        - {{ pin_subpackage('first', exact=True) }}
    test:
      commands:
        - test "$GREETING" = hello
about:
  license_file: ../LICENSE
"""


def test_outputs_that_share_a_work_folder_and_jobs_that_share_an_output(tmp_path):
    files = {
        "conda.recipe/meta.yaml": SPLIT,
        "conda.recipe/conda_build_config.yaml": "flavour:\n  - a\n  - b\n",
        "conda.recipe/first.sh": 'cat "$RECIPE_DIR"/extra/*.patch > left-behind\n',
        "conda.recipe/extra/0001.patch": "one\n",
        "LICENSE": "free\n",
    }
    project = write(tmp_path, files) / "conda.recipe"

    def said():
        outputs = build(project)["outputs"]
        assert all(sha256_of(project / "output" / one["file"]) == one["sha256"] for one in outputs)
        package = project / "output/linux-64/second-1-b_0.conda"
        return next(member.read_whole() for member in members(package) if member.path == "said.txt")

    assert said() == b"one\nA\n"
    edit(project / "meta.yaml", "echo A", "echo B")
    assert said() == b"one\nB\n"
    edit(project / "extra/0001.patch", "one", "two")
    assert said() == b"two\nB\n"


def test_a_header_that_appears_is_seen_by_the_compiler(tmp_path):
    """ccache's direct mode knows only the files that a compile did read."""
    probe = '#if __has_include(<bzlib.h>)\n#define THREE 5\n#elif __has_include("new.h")\n#define THREE 4\n#endif\n'
    project = tiny(tmp_path / "project")
    edit(project / "source/three.c", "#ifndef", f"{probe}#ifndef")
    edit(project / "conda_build_config.yaml", "  - plain\n", "  - plain\n  - other\n")
    edit(project / "recipe/meta.yaml", "    - zlib\n", '    - zlib\n    - bzip2  # [flavour == "other"]\n')
    edit(project / "recipe/meta.yaml", "tiny | diff - expected.txt", "tiny")

    def said(flavour):
        [log] = project.glob(f"output/logs/*.libtiny-1.0-{flavour}_0.log")
        return [line for line in log.read_text().splitlines() if line[0].isdigit()]

    first = build(project)
    assert (said("plain"), said("other"), compiled(first)) == (["1 2 3"], ["1 2 5"], 5)
    (project / "source/new.h").touch()
    second = build(project, "*plain")
    assert (said("plain"), compiled(second)) == (["1 2 4"], 1)


def test_a_script_that_takes_every_recipe_file_sees_an_edit_to_any(tmp_path):
    files = {"meta.yaml": "package:\n  name: notes\n  version: 1\n", "build.sh": 'cp -R "$RECIPE_DIR" "$PREFIX/kept"\n'}
    project = write(tmp_path / "recipe", files).parent
    for text in (b"one", b"two"):
        package = project / "output" / build(write(project, {"recipe/NOTES.md": text}))["outputs"][0]["file"]
        assert next(member.read_whole() for member in members(package) if member.path == "kept/NOTES.md") == text


def test_jobs_that_are_far_behind_hold_no_worker_while_they_wait(tmp_path):
    recipe = "package:\n  name: many\n  version: 1\nbuild:\n  string: {{ flavour }}_0\n  script: touch $PREFIX/x\n"
    variants = "flavour:\n" + "".join(f"  - {flavour}\n" for flavour in "abcde")
    project = write(tmp_path, {"recipe/meta.yaml": recipe, "conda_build_config.yaml": variants})
    plans = [sum(phase["kind"] == "plan" for phase in job["phases"]) for job in build(project)["jobs"]]
    assert (plans, len(indexed(project))) == ([1, 1, 1, 2, 2], 5)
    tested = build(project, "--accept", "build-path")
    assert (len(phases(tested, "plan")), set(states(tested).values())) == (5, {"kept"})
