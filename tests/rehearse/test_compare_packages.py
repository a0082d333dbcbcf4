"""`feedwright compare` on two packages."""

import json

import pytest
from audit.building import Link, Mode, compiled, package
from hypothesis import given, settings
from hypothesis import strategies as st
from support import feedwright, published

from feedwright import compare_packages

EXPORT = {"info/run_exports.json": json.dumps({"weak": ["libx >=1.0,<1.1.0a0"]})}


def library(soname, *names):
    return compiled(soname, source="".join(f"int {name}(void) {{ return 1; }}\n" for name in names))


def changes(found):
    return {(one.kind, one.subject): (one.before, one.after) for one in found.changes if one.kind != "size"}


def test_files_modes_links_and_requirements(tmp_path):
    same = {"lib/python3.12/site-packages/x-1.0.dist-info/METADATA": "x"}
    old = {"bin/tool": "#!/bin/sh", "include/x.h": Link("../lib/x.h"), "share/old": "", "lib/moved": Link("a")}
    new = {"bin/tool": Mode("#!/bin/sh", 0o644), "share/new": "", "lib/moved": Link("b")}
    renamed = {name.replace("1.0", "2.0").replace("3.12", "3.13"): text for name, text in same.items()}
    before = package(tmp_path, "x", old | same, depends=["zlib >=1", "six"])
    after = package(tmp_path, "x", new | renamed, version="2.0", depends=["zlib >=2"], constrains=["y <3"])
    found = compare_packages(before, after)
    assert changes(found) == {
        ("mode", "bin/tool"): ("executable", "not executable"),
        ("link", "include/x.h"): ("link to ../lib/x.h", ""),
        ("link", "lib/moved"): ("link to a", "link to b"),
        ("file", "share/old"): ("file", ""),
        ("file", "share/new"): ("", "file"),
        ("requirement", "six"): ("six", ""),
        ("requirement", "zlib"): ("zlib >=1", "zlib >=2"),
        ("requirement", "y (constraint)"): ("", "y <3"),
    }
    assert found.warnings == ["no longer executable: bin/tool", "1 link went: include/x.h"]
    assert "no longer executable" in feedwright("compare", before, after, "--exit-code", expect=1).stdout
    assert json.loads(feedwright("compare", before, before, "--json", "--exit-code").stdout)["changes"] == []


@pytest.mark.parametrize(("version", "is_admitted"), [("1.0.1", True), ("1.1", False)])
def test_a_lost_symbol_is_a_warning_only_inside_the_run_exports_bounds(tmp_path, version, is_admitted):
    before = package(tmp_path, "libx", {"lib/libx.so.1": library("libx.so.1", "kept", "lost")} | EXPORT)
    after = package(tmp_path, "libx", {"lib/libx.so.1": library("libx.so.1", "kept", "new")} | EXPORT, version=version)
    found = compare_packages(before, after)
    assert changes(found) == {("symbols", "lib/libx.so.1"): ("1 symbol: lost", "1 symbol: new")}
    assert ["loses 1 symbol" in warning for warning in found.warnings] == [True] * is_admitted


def test_a_new_soname_inside_those_bounds_is_a_warning(tmp_path):
    before = package(tmp_path, "libx", {"lib/libx.so.1": library("libx.so.1", "kept")} | EXPORT)
    after = package(tmp_path, "libx", {"lib/libx.so.2": library("libx.so.2", "kept")} | EXPORT, version="1.0.1")
    found = compare_packages(before, after)
    assert changes(found)["soname", "lib/libx.so.2"] == ("libx.so.1", "libx.so.2")
    assert found.warnings == ["libx.so.1 is gone, though the run export `libx >=1.0,<1.1.0a0` admits 1.0.1"]


NAMES = st.sampled_from(["bin/a", "lib/b", "lib/c.so", "share/d e", "share/é"])
CONTENTS = st.dictionaries(NAMES, st.sampled_from([Mode("", 0o644), Mode("", 0o755), Link("x"), Link("y")]))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(CONTENTS, CONTENTS)
def test_exactly_the_paths_that_differ_are_named(tmp_path_factory, old, new):
    folder = tmp_path_factory.mktemp("pair")
    found = compare_packages(package(folder, "x", old), package(folder, "x", new, build="1"), code=False)
    assert [one.subject for one in found.changes] == sorted(
        name for name in old | new if old.get(name) != new.get(name)
    )


def test_a_package_is_not_compared_with_a_report(tmp_path):
    (tmp_path / "report.json").write_text("{}")
    done = feedwright("compare", package(tmp_path, "x"), tmp_path / "report.json", expect=2)
    assert "is not a .conda or .tar.bz2 file" in done.stderr


@pytest.mark.slow
def test_the_execute_bit_that_libtorch_lost():
    found = compare_packages(published("libtorch-2.13.0"), published("libtorch-2.14.1"), code=False)
    assert "no longer executable: bin/torch_shm_manager" in found.warnings
