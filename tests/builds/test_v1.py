"""A recipe.yaml goes through the default engine, and its packages are those of stock rattler-build."""

import json
import re
import shutil
from pathlib import Path

import pytest
from building import build, compiled, edit
from feedstocks.real_feedstocks import build_with_stock_rattler_build, described
from ruamel.yaml import YAML
from support import feedwright, write
from v1_recipes import tiny_v1

from feedwright.system.downloads import download
from feedwright.system.files import sha256_of
from feedwright.system.packages import extract_info, members


def ran(report, kind):
    phases = (phase for job in report["jobs"] for phase in job["phases"] if phase["kind"] == kind)
    return [phase["name"].split()[1] for phase in phases]


def info_of(package, folder):
    extract_info(package, folder / package.name)
    return folder / package.name / "info"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = tiny_v1(tmp_path_factory.mktemp("v1"))
    return project, build(project)


def test_each_script_runs_once_and_each_package_is_tested(built):
    _, report = built
    assert report["engine"] == "rattler-build-tuned"
    assert ran(report, "compile") == ["core", "tiny", "tiny-notes"]
    assert {one["name"]: one["tests"] for one in report["outputs"]} == dict.fromkeys(
        ("libtiny", "tiny", "tiny-notes"), "passed"
    )
    assert compiled(report) == 4


@pytest.mark.slow
def test_the_packages_are_those_of_stock_rattler_build(built, tmp_path):
    project, _ = built
    ours = sorted(project.glob("output/*/*.conda"))
    recipe, variants = project / "recipe/recipe.yaml", project / "conda_build_config.yaml"
    stock = sorted(build_with_stock_rattler_build(recipe, variants, tmp_path / "stock", test="skip"))
    assert described(ours) == described(stock)

    def seen(package, folder):
        info = info_of(package, folder)
        rendered = YAML(typ="safe").load(info / "recipe/rendered_recipe.yaml")
        solved = (rendered.get(key, {}) for key in ("finalized_dependencies", "finalized_cache_dependencies"))
        paths = json.loads((info / "paths.json").read_text())["paths"]
        return {
            "files": sorted(path.relative_to(info) for path in info.rglob("*")),
            "index": json.loads((info / "index.json").read_text()) | {"timestamp": 0, "depends": []},
            "same": [(info / name).read_text() for name in ("hash_input.json", "tests/tests.yaml")],
            "placeholders": {one["_path"]: (one["path_type"], one.get("file_mode")) for one in paths},
            "channels": rendered["build_configuration"]["channels"],
            "about": json.loads((info / "about.json").read_text()) | {"extra": {}},
            "solved": [
                sorted(record["fn"] for record in (one.get(kind) or {}).get("resolved", ()))
                for one in solved
                for kind in ("build", "host")
            ],
        }

    for one, other in zip(ours, stock, strict=True):
        assert seen(one, tmp_path / "ours") == seen(other, tmp_path / "theirs")


def test_only_what_an_edit_reaches_is_done_again(built, tmp_path):
    project, _ = built
    assert [job["status"] for job in build(project)["jobs"]] == ["unchanged"]

    edit(project / "recipe/notes.txt", "notes", "other notes")
    assert ran(build(project), "compile") == ["tiny-notes"]

    edit(project / "recipe/recipe.yaml", "script: python check.py", "script: python -B check.py")
    report = build(project)
    assert (ran(report, "compile"), ran(report, "test")) == ([], ["tiny"])
    (package,) = project.glob("output/*/tiny-1*.conda")
    info = info_of(package, tmp_path)
    assert all("python -B" in (info / name).read_text() for name in ("tests/tests.yaml", "recipe/recipe.yaml"))
    assert "feedwright-draft" in json.loads((info / "about.json").read_text())["extra"]

    edit(project / "source/three.c", "return THREE", "return THREE + 0 * 1")
    assert compiled(build(project)) == 1


def test_a_failed_run_is_taken_up_where_it_stopped(built):
    project, _ = built
    edit(project / "recipe/recipe.yaml", '- mkdir "${PREFIX}/share"', '- mkdir "${PREFIX}/no/share"')
    assert "compiling tiny-notes failed" in feedwright("-C", project, "build", expect=7).stderr
    edit(project / "recipe/recipe.yaml", '- mkdir "${PREFIX}/no/share"', '- mkdir -p "${PREFIX}/share"')
    assert ran(build(project), "compile") == ["tiny-notes"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [("test -s", "test ! -s", "the tests of tiny-notes failed"), ("lib: [core]", "lib: [absent]", "absent")],
)
def test_a_failing_test_stops_the_package(built, old, new, said):
    project, _ = built
    edit(project / "recipe/recipe.yaml", old, new)
    try:
        assert said in feedwright("-C", project, "build", expect=7).stderr
    finally:
        edit(project / "recipe/recipe.yaml", new, old)


def test_a_locked_build_takes_the_locked_packages(built):
    project, _ = built
    feedwright("-C", project, "lock")
    shutil.rmtree(project / "output")
    lock = json.loads((project / "environments.lock").read_text())
    (job,) = lock["jobs"].values()
    assert "six" in {pin[0] for pin in job["solves"][job["environments"]["tiny for Python 3.12: test 2"]]}
    assert build(project, "--locked")["status"] == "succeeded"
    edit(project / "recipe/recipe.yaml", "run: [six]", "run: [six, zlib]")
    assert "is not in the lock file" in feedwright("-C", project, "build", "--locked", expect=2).stderr


@pytest.mark.slow
def test_a_tag_goes_into_every_build_string(built):
    project, _ = built
    edit(project / "recipe/recipe.yaml", "  noarch: generic", '  noarch: generic\n      string: "notes_${{ 1 + 1 }}"')
    report = build(project, "--tag", "mine", "--package", "tiny-notes", "--no-test")
    assert {one["name"]: re.sub("h[0-9a-f]{7}", "HASH", one["build"]) for one in report["outputs"]} == {
        "libtiny": "local_mine_HASH_0",
        "tiny-notes": "notes_local_mine_2",
    }


REQUIRING = """\
recipe:
  name: requiring
  version: 1.2.3
outputs:
  - package:
      name: two-versions
    build:
      script:
        - mkdir -p "${PREFIX}/share"
        - ls "${BUILD_PREFIX}/conda-meta" "${PREFIX}/conda-meta" | grep ^zlib > "${PREFIX}/share/seen"
        - echo "${host_platform} ${ARCH} ${CONDA_BUILD_CROSS_COMPILATION}" >> "${PREFIX}/share/seen"
    requirements:
      build: [zlib >=1.3.2]
      host: [zlib, libzlib <1.3.2, bzip2, lz4-c]
      run:
        - ${{ pin_compatible('bzip2', lower_bound='x.x', upper_bound='x.x.x.x') }}
      run_exports:
        strong: ["${{ pin_subpackage('two-versions', upper_bound='x.x') }}"]
        weak_constraints: [absent >=2]
      ignore_run_exports:
        from_package: [bzip2]
  - package:
      name: on-top
    requirements:
      host:
        - ${{ pin_subpackage('two-versions', exact=True) }}
        - zlib
      ignore_run_exports:
        by_name: [libzlib]
    tests:
      - downstream: bzip2
"""


@pytest.mark.parametrize("target", ["linux-64", pytest.param("linux-aarch64", marks=pytest.mark.slow)])
def test_requirements_are_worked_out_as_rattler_build_does(tmp_path, target):
    job = f"target_platform:\n- {target}\nbuild_platform:\n- linux-64\nlz4_c:\n- '1.10'\n"
    project = write(tmp_path / "project", {"recipe/recipe.yaml": REQUIRING, ".ci_support/job.yaml": job})
    build(project, f"{target}*")
    files = project / "recipe/recipe.yaml", project / ".ci_support/job.yaml", tmp_path / "stock"
    stock = build_with_stock_rattler_build(*files, target_platform=target, test="skip")
    ours = list(project.glob("output/*/*.conda"))
    assert described(ours) == described(stock)
    seen = [[one.read_whole() for file in made for one in members(file, ("pkg",))] for made in (ours, stock)]
    assert seen[0] == seen[1]
    assert b"zlib-1.3.1" in seen[0][0]
    assert target != "linux-64" or any(project.glob("output/logs/*.bzip2-*.log")), "the downstream test ran"


def test_an_archive_that_was_downloaded_once_needs_no_network(tmp_path):
    packed = write(tmp_path / "packed", {"top/data": str(tmp_path)})
    archive = Path(shutil.make_archive(tmp_path / "source", "gztar", packed))
    sha256 = sha256_of(download([archive.as_uri()], sha256_of(archive)))
    archive.unlink()
    recipe = f"""\
package: {{name: fetched, version: 1}}
source: {{url: "{archive.as_uri()}", sha256: {sha256}}}
build: {{script: cp data $PREFIX/}}
"""
    project = write(
        tmp_path / "project", {"recipe/recipe.yaml": recipe, "conda-forge.yml": "conda_build: {pkg_format: 1}"}
    )
    build(project)
    write(project, {"recipe/unread": "so that the package is refreshed"})
    build(project)
    write(project, {"recipe/unread": "again"})
    assert ran(build(project), "compile") == []
    (package,) = project.glob("output/*/*.tar.bz2")
    held = {one.path: one.read_whole() for one in members(package)}
    assert (held["data"], held["info/recipe/unread"]) == (bytes(tmp_path), b"again")
