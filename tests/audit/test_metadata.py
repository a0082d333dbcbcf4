"""What a package's metadata says, against what it holds and against its siblings."""

import re

import pytest
from audit.building import Link, compiled, kinds
from support import published

from feedwright.auditing import audit
from feedwright.system.packages import members

SITE = "lib/python3.12/site-packages"
PYTHON = "python >=3.12,<3.13.0a0"


def wheel(name, version, *requires):
    text = f"Name: {name}\nVersion: {version}\n" + "".join(f"Requires-Dist: {one}\n" for one in requires)
    return {f"{SITE}/{name}-{version}.dist-info/METADATA": text}


@pytest.mark.parametrize(("floor", "late"), [("libstdcxx-ng >=10.3.0", True), ("libstdcxx >=14", False)])
def test_the_cxx_runtime_floor_of_a_real_library(judged, floor, late):
    path = "lib/libc10.so"
    content = next(one.read_whole() for one in members(published("libtorch-2.13.0")) if one.path == path)
    found = [one for one in judged({path: content}, depends=[floor]) if one.rule == "cxx-runtime-floor"]
    assert [bool(re.match(r"libstdc\+\+ 1[1-4] is needed by lib/libc10.so", one.message)) for one in found] == [
        True
    ] * late


@pytest.mark.parametrize(
    ("requirement", "unmet"),
    [
        ("Some.Dep>=1", ""),
        ("some-dep<2", "some-dep<2 (users get 2.0)"),
        ("setuptools; python_version >= '3.12'", "setuptools (absent)"),
        ("tomli; python_version < '3.11'", ""),
        ("colorama; sys_platform == 'win32'", ""),
        ("pytest; extra == 'test'", ""),
        ("not a requirement", ""),
    ],
)
def test_the_wheels_own_requirements(judged, make, requirement, unmet):
    dependency = make("python-dep", wheel("some_dep", "2.0"))
    found = judged(wheel("thing", "1.0", requirement), dependency, depends=[PYTHON, "python-dep"])
    assert [one.message.partition(": ")[2] for one in found] == ([unmet] if unmet else [])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({}, {}, ["warning[sibling-overlap]"]),
        ({}, {"depends": ["a"]}, ["error[shared-file]"]),
        ({"constrains": ["b <0.0a0"]}, {}, []),
        ({"constrains": ["mutex * cpu"]}, {"constrains": ["mutex * cuda"]}, []),
    ],
)
def test_a_file_in_two_siblings_is_one_finding(make, first, second, expected):
    files = {"include/common.h": ""}
    assert kinds(audit([make("a", files, **first), make("b", files, **second)], dependencies=[])) == expected


def test_a_second_copy_of_the_core(judged, make):
    core, path = make("libcore", {"lib/libcore.so": compiled("libcore.so")}), f"{SITE}/thing/libcore.so"
    assert kinds(judged({path: compiled("libcore.so")}, core, depends=["libcore"])) == ["warning[second-copy]"]
    assert judged({path: Link("../../../libcore.so")}, core, depends=["libcore"]) == []


@pytest.mark.parametrize(
    ("spec", "unmatched"), [("b 1.0 cuda*_mkl_*", False), ("b 1.0 cuda_mkl*", True), ("b <0.0a0", False)]
)
def test_a_constraint_that_matches_no_sibling(judged, make, spec, unmatched):
    found = judged({}, make("b", build="cuda130_mkl_0"), constrains=[spec])
    assert kinds(found) == ["warning[sibling-unmatched]"] * unmatched


@pytest.mark.parametrize(
    ("line", "lacking"),
    [
        ("/bin/sh -e", ""),
        ("/usr/bin/env -S python -u", ""),
        ("/opt/placeholder/bin/python", ""),
        ("/opt/placeholder/bin/perl", "bin/perl"),
        ("/usr/bin/env perl", "perl"),
        ("/usr/bin/python", "/usr/bin/python"),
    ],
)
def test_an_interpreter_that_users_lack(judged, make, line, lacking):
    python, placeholders = make("python", {"bin/python": ""}), {"bin/tool": "/opt/placeholder"}
    found = judged({"bin/tool": f"#!{line}\n"}, python, depends=["python"], placeholders=placeholders)
    assert [one.message.split()[4].rstrip(",") for one in found] == ([lacking] if lacking else [])
