"""The parts of a build that need no engine."""

import threading
import time

import pytest
from audit.building import package
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, feedwright, write

from feedwright.building.delivery.channel import OutputChannel
from feedwright.building.engines.tuned.scheduler import Scheduler
from feedwright.building.monitoring import logs
from feedwright.building.report import Package
from feedwright.building.reuse import storage
from feedwright.errors import MachineError
from feedwright.system import machine
from feedwright.system.cache import cache_dir
from feedwright.system.files import replacing


def test_the_plan_puts_each_output_after_what_it_needs():
    rows = [
        line.split()
        for line in feedwright(
            "-C", ROOT, "build", "--dry-run", "linux-64-cpu-mkl", "--python", "3.13"
        ).stdout.splitlines()
    ]
    assert [row[1:] for row in rows[1:]] == [
        ["libtorch"],
        ["pytorch", "3.13", "libtorch"],
        ["pytorch-tests", "3.13", "pytorch"],
        ["pytorch-cpu", "pytorch"],
    ]


def test_an_arch_that_the_toolkit_lacks_is_refused():
    said = feedwright("-C", ROOT, "build", "--dry-run", "linux-64-cuda13.0-mkl", "--cuda-arch", "7.0", expect=2).stderr
    assert "CUDA 13.0 has no architecture 7.0" in said


@given(noise=st.integers(0, 3000), after=st.integers(0, 3000))
def test_the_first_real_error_is_found_among_noise(tmp_path_factory, noise, after):
    log = tmp_path_factory.getbasetemp() / "log"
    chatter = "[1/9] c++ -Werror -c error_handling.cpp\n-- Looking for strerror - found\nERROR: a tool's grumble\n"
    log.write_text(f"{chatter * noise}a.cpp:3:9: error: no such name\n{chatter * after}b.cpp:1:1: error: later\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logs, "_BLOCK", 1000)
        assert logs.first_error(log)[0] == "a.cpp:3:9: error: no such name"


def test_a_hand_over_refusal_is_shown_whole_and_alone(tmp_path):
    write(tmp_path, {"log": "a.c:1:1: error: a probe\nerror[handover]: 3 objects\n  the cause\n  the fix\nTraceback\n"})
    assert logs.first_error(tmp_path / "log") == ["error[handover]: 3 objects", "  the cause", "  the fix"]


@given(st.lists(st.sampled_from(["", "3.11", "3.12", "3.13", "3.14t"]), max_size=12))
def test_a_later_job_changes_only_the_order_of_its_pythons(labels):
    pythons, scheduler = (
        {f"file{n}": label for n, label in enumerate(labels)},
        Scheduler(["first", "second"], threading.Event()),
    )
    assert scheduler.in_order("first", pythons) == list(pythons)
    order = scheduler.in_order("second", pythons)
    for label in set(labels):  # so each output still follows those that it can need
        assert [file for file in order if pythons[file] in ("", label)] == [
            file for file in pythons if pythons[file] in ("", label)
        ]


def test_publishing_leaves_alone_a_log_that_another_job_is_writing(tmp_path):
    made = package(tmp_path, "a")
    described = Package(
        job="linux-64", name="a", version="1.0", build="0", file=f"linux-64/{made.name}", sha256="", size=0
    )
    with replacing(tmp_path / "output/logs/job.log") as draft:
        draft.write_text("said")
        OutputChannel(tmp_path / "output").publish(made, described, rebuilt=True)
    assert (tmp_path / "output/logs/job.log").read_text() == "said"


def test_cgroup_limits_bound_the_number_of_compilers(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    stat = f"anon 1\ninactive_file {10**9}\nactive_file 0\n"
    write(tmp_path, {"memory.max": f"{5 * 10**9}\n", "memory.current": f"{2 * 10**9}\n", "memory.stat": stat})
    assert machine.free_memory() == 4 * 10**9
    assert machine.compilers_at_once(3 * 10**9) == 1
    write(tmp_path, {"cpu.max": "50000 100000\n"})
    assert machine.cores() == 1


def test_the_cache_is_trimmed_oldest_first_and_only_where_it_is_ours(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDWRIGHT_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("FEEDWRIGHT_CACHE_LIMIT_GB", "0.0015")
    write(tmp_path, {"photos/mine": bytes(10**6)})
    for name in ("old", "new"):
        write(cache_dir("downloads"), {f"{name}/file": bytes(10**6)})
        time.sleep(0.02)
    with storage.in_use():
        storage.trim(now=True)
        with pytest.raises(MachineError, match="a build is using the cache"):
            storage.clean()
    assert (tmp_path / "downloads/old").exists()
    storage.trim(now=True)
    assert [path.parent.name for path in tmp_path.glob("downloads/*/file")] == ["new"]
    assert feedwright("clean", "--all").stdout == "freed 1 MB\n"
    assert (tmp_path / "photos/mine").exists()
