"""Stops a real build at each phase, by kill -9 or Ctrl-C, and runs the same command again."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from building import FILES, build, edit, report_of, tiny

# Stops at a gate until the gate's file is removed, and says so.
GATE = "if [ -e {gates}/{name} ]; then echo $$ > {gates}/{name}.pid; sleep 600; fi"


def gated(root):
    gates = root / "gates"
    gates.mkdir()
    project = tiny(root / "project")
    gate = {name: GATE.format(gates=gates, name=name) for name in ("core", "python", "test")}
    half = f"cmake --build build --target core\n{gate['core']}\ncmake --build"
    edit(project / "recipe/build.sh", "cmake --build", half)
    (project / "recipe/install_python.sh").write_text(f"{gate['python']}\n{FILES['recipe/install_python.sh']}")
    edit(project / "recipe/meta.yaml", "- python check.py", f"- {gate['test']}\n        - python check.py")
    for name in gate:
        (gates / name).touch()
    return project, gates


def start(project):
    command = [sys.executable, "-m", "feedwright", "-C", project, "build"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)


def wait_for(condition, process=None):
    deadline = time.monotonic() + 300
    while not condition():
        assert process is None or process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def stop(process, how):
    children = psutil.Process(process.pid).children(recursive=True)
    os.kill(process.pid, how)
    status = process.wait()
    wait_for(lambda: not any(map(alive, children)))
    return status


def published(project):
    return sorted(path.name.partition("-")[0] for path in project.glob("output/linux-64/*.conda"))


def test_a_build_carries_on_after_being_stopped_in_each_phase(tmp_path):
    project, gates = gated(tmp_path)

    process = start(project)
    assert any("making environments" in line for line in process.stderr)
    stop(process, signal.SIGKILL)

    process = start(project)
    wait_for((gates / "core.pid").exists, process)
    stop(process, signal.SIGKILL)
    assert published(project) == []
    (gates / "core").unlink()

    process = start(project)
    wait_for(lambda: (gates / "python.pid").exists() and published(project), process)
    assert stop(process, signal.SIGINT) == 130
    interrupted = report_of(project)
    job = interrupted["jobs"][0]
    assert (interrupted["status"], job["cache_hits"], job["cache_misses"]) == ("interrupted", 3, 1)
    (gates / "python").unlink()

    process = start(project)
    wait_for((gates / "test.pid").exists, process)
    stop(process, signal.SIGKILL)
    assert published(project) == ["libtiny"], "a package whose tests did not finish is not in the channel"
    (gates / "test").unlink()

    last = build(project)
    assert [phase["name"] for phase in last["jobs"][0]["phases"] if phase["kind"] in ("compile", "test")] == [
        "testing tiny for Python 3.12"
    ]
    assert published(project) == ["libtiny", "tiny"]
    assert not list(project.rglob("*.partial"))


def test_two_runs_at_once_do_the_work_once(tmp_path):
    project = tiny(tmp_path)
    runs = [start(project), start(project)]
    said = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], said
    assert sorted("compiling libtiny" in text for text in said) == [False, True]
    assert published(project) == ["libtiny", "tiny"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_kill_at_any_moment_loses_nothing(tmp_path, seed):
    import random

    project, moments = tiny(tmp_path), random.Random(seed)
    for _ in range(6):
        process = start(project)
        try:
            assert process.wait(moments.uniform(0.5, 6)) == 0, process.stderr.read()
        except subprocess.TimeoutExpired:
            stop(process, signal.SIGKILL)
    assert [one["tests"] for one in build(project)["outputs"]] == ["passed", "passed"]
