"""Builds of something other than what the recipe states, in both formats."""

import json
import re

import pytest
from building import report_of
from hypothesis import given
from hypothesis import strategies as st
from plain_recipes import FORMATS, plain, ran
from support import feedwright, write

from feedwright.adapter.local_tag import tagged, untagged
from feedwright.system.packages import members, package_index

each_format = pytest.mark.parametrize("format", FORMATS)


def build(project, *options, **more):
    feedwright("-C", project, "build", *options, **more)
    return report_of(project)


def outcomes(report):
    return {one["name"]: one["tests"] for one in report["outputs"]}


def read(package, path):
    return next(one.read_whole().decode() for one in members(package) if one.path == path)


@each_format
def test_some_packages_and_no_tests_never_pass_for_the_whole(tmp_path, format):
    project = plain(tmp_path, format)
    some = build(project, "--package", "user", "--no-test")
    assert outcomes(some) == {"base": "not run", "user": "not run"}
    assert (some["narrowed"], ran(project)) == (["--package user", "--no-test"], ["build base", "build user"])

    assert outcomes(build(project, "--package", "user")) == {"base": "passed", "user": "passed"}
    assert ran(project) == ["test base", "test user"]
    assert outcomes(build(project, "--package", "user", "--no-test")) == {"base": "passed", "user": "passed"}
    assert ran(project) == []

    whole = build(project)
    assert (outcomes(whole), whole["narrowed"]) == (dict.fromkeys(("base", "user", "other"), "passed"), [])
    assert {"build other", "test other"} <= set(ran(project))


@each_format
@pytest.mark.slow
def test_a_variant_a_channel_and_a_tag_reach_the_package(tmp_path, format):
    extra = write(tmp_path / "extra", {"recipe/meta.yaml": "package: {name: only-here, version: '3'}\n"})
    build(extra)
    project = plain(tmp_path / "p", format)
    options = ["--package", "user", "--variant", "flavour=bitter", "--variant", "helper=only-here", "--tag", "mine"]
    assert "only-here" in feedwright("-C", project, "build", *options, expect=7).stderr
    options += ["--channel", extra / "output"]
    feedwright("-C", project, "lock", *options[2:])
    report = build(project, *options, "--locked")
    base, user = (project / "output" / one["file"] for one in report["outputs"])
    assert re.fullmatch(r"bitter_h[0-9a-f]{7}_local_mine_3", package_index(base).build)
    assert "local_mine" in user.name
    assert package_index(base).build in " ".join(package_index(user).depends)
    assert read(base, "share/base") == "bitter\n"
    mark = json.loads(read(base, "info/about.json"))["extra"]["feedwright-narrowed"]
    assert mark == "--tag mine --variant flavour=bitter --variant helper=only-here --channel output"
    assert "not in the lock file" in feedwright("-C", project, "build", "--locked", expect=2).stderr
    assert "local" not in build(project, "--package", "base")["outputs"][0]["file"]


@pytest.mark.slow
def test_ci_makes_no_release_of_untested_packages(tmp_path):
    project = plain(tmp_path, "v0")
    feedwright("-C", project, "ci", "--no-test", "--release", "--package", "base", expect=2)
    feedwright("-C", project, "ci", "--no-test", "--release")
    report = report_of(project)
    assert (report["release"], set(outcomes(report).values())) == (False, {"not run"})
    assert (report["steps"][-1]["name"], report["steps"][-1]["status"]) == ("smoke", "skipped")
    assert "do not publish" in (project / "output/summary.md").read_text()
    ran(project)
    assert build(project, "--release")["release"]
    assert sorted(ran(project)) == ["test base", "test other", "test user"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--package", "absent"], "they make base, user, other"),
        (["--tag", "a-b"], "is no tag"),
        (["--tag", "a", "--release"], "without --tag a"),
        (["--package", "base", "--engine", "conda-build-stock"], "has no --package"),
    ],
)
def test_what_cannot_be_built_is_refused(tmp_path, options, said):
    assert said in feedwright("-C", plain(tmp_path, "v0"), "build", "--dry-run", *options, expect=2).stderr


@given(st.lists(st.sampled_from(["cpu", "cuda129", "py312", "h0a1b2c3", "py313h0a1b2c3", "0", "100"]), min_size=1))
def test_a_tag_leaves_both_ends_of_a_build_string(parts):
    plain_string = "_".join(parts)
    found = tagged(plain_string, "cpu")
    assert (found.count("local_cpu"), untagged(found, "cpu")) == (1, plain_string)
    if len(parts) > 1 and parts[-1].isdigit():
        assert found.startswith(f"{parts[0]}_") and found.endswith(f"_{parts[-1]}")
