"""From `pip install` to a working tool."""

import json
import os
import socket
import subprocess
import sys

import pytest
from building import tiny
from support import ROOT, feedwright

from feedwright.system.cache import cache_dir


def test_two_processes_install_a_tool_once(tmp_path):
    for shared in ("index", "packages"):
        (tmp_path / shared).symlink_to(cache_dir(shared))
    code = "from feedwright.system.tools import *; COMPILER_CACHE.ensure(lambda event: print(event.message))"
    env = {**os.environ, "FEEDWRIGHT_CACHE_DIR": str(tmp_path)}
    both = [subprocess.Popen([sys.executable, "-c", code], env=env, stdout=subprocess.PIPE, text=True) for _ in "ab"]
    assert sorted("installed" in process.communicate()[0] for process in both) == [False, True]
    assert [process.returncode for process in both] == [0, 0]
    subprocess.run([next(tmp_path.glob("tools/ccache-*/bin/ccache")), "--version"], check=True, capture_output=True)


def test_offline_is_said_plainly(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        mirror = f"http://user:hunter2@127.0.0.1:{closed.getsockname()[1]}"
        env = {**os.environ, "FEEDWRIGHT_CACHE_DIR": str(tmp_path / "cache"), "CONDA_CHANNEL_ALIAS": mirror}
        said = feedwright("-C", tiny(tmp_path / "tiny"), "build", env=env, expect=5).stderr
        health = json.loads(feedwright("doctor", "--json", env=env, expect=5).stdout)
    assert "cannot install conda-build: cannot reach the channel conda-forge" in said
    assert "hunter2" not in said + str(health)
    assert not any(health["tools"].values())


@pytest.mark.parametrize("route", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_it_works_outside_the_checkout(tmp_path, route):
    pip = [sys.executable, "-m", "pip", "-q"]
    if route == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
    wanted = next(tmp_path.glob("*.whl")) if route == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", wanted], check=True)
    code = (
        "import feedwright, pathlib; from feedwright.demo import write_demo; print(feedwright.__file__);"
        "print(*(job.id for job in write_demo(pathlib.Path('toy')).jobs()))"
    )
    env = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    where, jobs = subprocess.check_output([sys.executable, "-c", code], env=env, cwd=tmp_path, text=True).splitlines()
    assert where.startswith(str(tmp_path))
    assert jobs == "linux-64-cpu-generic linux-64-cpu-mkl"
    bundled = subprocess.check_output(["git", "ls-files"], cwd=ROOT / "src", text=True).splitlines()
    assert [path for path in bundled if not (tmp_path / "site" / path).exists()] == []
