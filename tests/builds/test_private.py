"""No script can reach the cache, and damage to the cache mends itself."""

import json
import os
import subprocess
import time

import pytest
from building import build
from support import feedwright, write

from feedwright.building.environments import prefixes, spares
from feedwright.building.reuse import storage
from feedwright.system import seals
from feedwright.system.cache import cache_dir, work_dir
from feedwright.system.channels import Channels
from feedwright.system.files import remove
from feedwright.system.tools import Tool
from feedwright.system.trees import hashed, scan

META = "package:\n  name: a\n  version: 1\n"


@pytest.fixture
def zlib(tmp_path, monkeypatch):
    """Returns a function that makes the environment anew, in a cache of its own, and gives its content."""
    records = Channels().solve(["zlib"])
    monkeypatch.setenv("FEEDWRIGHT_CACHE_DIR", str(tmp_path / "cache"))

    def renewed(job="job"):
        prefixes.create(records, prefix := tmp_path / job / "engine/_h_env", "linux-64")
        paths = (path for path in prefix.rglob("*") if "conda-meta" not in path.parts and path.suffix != ".pc")
        return {path.relative_to(prefix): (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in paths}

    return renewed


def edit_under_the_old_mtime(path):
    before = path.stat()
    time.sleep(0.02)
    path.write_bytes(path.read_bytes().upper())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_kept_environment_is_as_new_whatever_a_script_did(tmp_path, zlib):
    fresh, prefix = zlib(), tmp_path / "job/engine/_h_env"
    assert {path.lstat().st_nlink for path in prefix.rglob("*") if path.is_file()} == {1}
    for change in (
        lambda: (prefix / "lib/libz.so.1").unlink(),
        lambda: write(prefix, {"lib/python3.11/site-packages/stray.pyc": ""}),
        lambda: (prefix / "include/zlib.h").chmod(0o600),
        lambda: edit_under_the_old_mtime(prefix / "include/zlib.h"),
        lambda: (prefix / "include").chmod(0o555),
        lambda: next(prefix.glob("conda-meta/zlib-*")).write_text("{"),
        lambda: remove(prefix / "include"),
    ):
        change()
        assert zlib() == fresh
    edit_under_the_old_mtime(prefix / "include/zlib.h")
    assert zlib("other") == fresh


def test_an_environment_that_another_job_left_equals_a_new_one(tmp_path, monkeypatch):
    """Python holds its prefix in programs, scripts and modules, and pip's command is made as it is installed."""
    monkeypatch.setattr(spares, "work_dir", lambda: tmp_path)
    records, first, second = Channels().solve(["python 3.12.*", "pip"]), tmp_path / "one", tmp_path / "two"

    def made(job):
        prefixes.create(records, prefix := job / "engine/_h_env", "linux-64")
        files = {name: one for name, one in hashed(scan(prefix)).items() if not name.startswith("conda-meta")}
        return {name: (one.mode, one.content) for name, one in files.items()}, (
            prefix / "include/python3.12/Python.h"
        ).stat()

    new, _ = made(second)
    remove(second)
    _, original = made(first)
    write(first, {"engine/_h_env/bin/pip": "edited", "engine/_h_env/left": ""})
    (first / "engine/_h_env/lib").chmod(0o775)  # as conda-build does
    write(first, {"engine/_h_env/lib/python3.12/__pycache__/argparse.cpython-312.pyc": "as Python rewrites it"})
    prefixes.release(first)
    moved, header = made(second)
    assert (moved == new, header.st_ctime_ns) == (True, original.st_ctime_ns)


def test_an_environment_is_set_aside_whole_for_a_very_different_one(tmp_path, monkeypatch):
    monkeypatch.setattr(spares, "work_dir", lambda: tmp_path)
    prefix, channels = tmp_path / "job/engine/_h_env", Channels()

    def header_of(name):
        records = [record for record in channels.solve([name]) if record.name.normalized == name]
        prefixes.create(records, prefix, "linux-64", may_give=True)
        return [(path.name, path.stat().st_ctime_ns) for path in sorted(prefix.glob("include/*.h"))]

    first, other = header_of("zlib"), header_of("bzip2")
    assert [name for name, _ in other] == ["bzlib.h"]
    assert header_of("zlib") == first


def test_a_package_that_was_edited_before_it_had_a_seal_is_found_and_fetched_again(zlib):
    fresh, [package] = zlib(), cache_dir("packages").glob("zlib-*/")
    seals.seal_file(package).unlink()
    assert storage.damaged() == []
    edit_under_the_old_mtime(package / "include/zlib.h")
    assert json.loads(feedwright("doctor", "--json", expect=None).stdout)["damaged"] == [str(package)]
    assert (zlib("other"), storage.damaged()) == (fresh, [])


def test_a_damaged_tool_is_installed_again(tmp_path, monkeypatch):
    index = cache_dir("index")
    monkeypatch.setenv("FEEDWRIGHT_CACHE_DIR", str(tmp_path))
    (tmp_path / "index").symlink_to(index)
    header = Tool("test-zlib", ("zlib",)).ensure() / "include/zlib.h"
    whole = header.read_bytes()
    header.write_text("")
    monkeypatch.setattr("feedwright.system.tools._CHECKED", set())  # as in a new process
    assert storage.damaged() == [header.parent.parent]
    assert (Tool("test-zlib", ("zlib",)).ensure() / "include/zlib.h").read_bytes() == whole


def test_a_build_goes_on_when_every_file_in_the_cache_is_cut_short(tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    cache.mkdir()
    for part in ("tools", "index"):
        (cache / part).symlink_to(cache_dir(part))
    meta = f"{META}requirements:\n  host:\n    - zlib\n  run:\n    - zlib\n"
    meta += "test:\n  commands:\n    - grep zlibVersion $PREFIX/said\n"
    project = write(
        tmp_path / "p", {"recipe/meta.yaml": meta, "recipe/build.sh": "cp $PREFIX/include/zlib.h $PREFIX/said\n"}
    )
    monkeypatch.setenv("FEEDWRIGHT_CACHE_DIR", str(cache))
    build(project)
    for folder, _, names in (*os.walk(cache), *os.walk(work_dir())):
        for path in (os.path.join(folder, name) for name in names):
            if not os.path.islink(path):
                os.truncate(path, min(10, os.path.getsize(path)))
    assert [(one["reused"], one["tests"]) for one in build(project)["outputs"]] == [(False, "passed")]


def test_a_package_whose_post_link_script_fails_does_not_pass(tmp_path):
    files = {"meta.yaml": f"{META}test:\n  commands:\n    - 'true'\n", "post-link.sh": "echo no luck\nexit 1\n"}
    said = feedwright("-C", write(tmp_path / "recipe", files).parent, "build", expect=7).stderr
    assert "its post-link script fails\n  no luck" in said
    assert not list(tmp_path.glob("output/*/*.conda"))


def test_python_accepts_the_bytecode_of_a_new_environment(tmp_path):
    prefixes.create(Channels().solve(["python 3.12.*"]), prefix := tmp_path / "job/engine/_h_env", "linux-64")
    modules = "import argparse, asyncio, decimal, email.message, json, logging, sysconfig, tarfile, zipfile"
    before = {path: path.stat().st_mtime_ns for path in prefix.rglob("*.pyc")}
    command = [prefix / "bin/python", "-Ic", f"{modules}; print(sysconfig.get_config_var('LIBDIR'))"]
    assert subprocess.check_output(command, text=True) == f"{prefix}/lib\n"
    rewritten = [path.name for path, time in before.items() if path.stat().st_mtime_ns != time]
    assert all(name.startswith("_sysconfigdata") for name in rewritten)
