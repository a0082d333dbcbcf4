import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import plain_recipes
import psutil
import pytest
from building import META, VARIANTS, compiled, edit, report_of, tiny
from filelock import FileLock
from machines import Gate, gated, wait_for
from support import feedwright, write

from feedwright.building.options import BuildOptions
from feedwright.cluster import attempt, worker
from feedwright.cluster.messages import PIECE_BYTES
from feedwright.cluster.run import build
from feedwright.errors import BuildError, InputError, MachineError, PatchError
from feedwright.project import Project
from feedwright.project.local_variants import LocalVariants
from feedwright.system.files import sha256_of

SECRET = "s3cr3t-of-the-recipe"
PLAIN_META = """\
package:
  name: plain
  version: 1.0
source:
  path: ../source
build:
  string: {{ flavour }}_0
  script_env:
    - UPLOAD_TOKEN
"""


def plain(root, script, flavours=("a",)):
    """A project with no compiler, for tests that are not about compiling."""
    files = {"recipe/meta.yaml": PLAIN_META, "recipe/build.sh": script, "source/data": "of the project"}
    return write(root, files | {"conda_build_config.yaml": "flavour:\n" + "".join(f"  - {one}\n" for one in flavours)})


def on(cluster, project, report=lambda event: None, **options):
    return build(Project.open(project), cluster.address, BuildOptions(**options), report)


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def held_at(gate, client):
    wait_for(lambda: gate.reached() or client.poll() is not None)
    assert gate.reached(), client.stderr.read()
    return gate.reached()


def worker_above(cluster, pid):
    above = {process.pid for process in psutil.Process(pid).parents()}
    return next(name for name, process in cluster.processes.items() if process.pid in above)


@contextmanager
def command(cluster, project):
    arguments = [sys.executable, "-m", "feedwright", "-C", project, "build", "--scheduler", cluster.address]
    # A shell's background job inherits a SIGINT that is ignored.
    listening = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **listening
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_two_jobs_go_to_two_workers_and_come_back_as_one_channel(cluster, tmp_path, monkeypatch):
    script = (
        'cp data "${PREFIX}/"\necho "token ${UPLOAD_TOKEN} of ${#UPLOAD_TOKEN} letters"\nls -A "${RECIPE_DIR%recipe}"\n'
    )
    project = write(plain(tmp_path / "prôject one", script, "ab"), {".env": "PASSWORD=1"})
    source = write(tmp_path / "given", {"data": os.urandom(PIECE_BYTES + 1000)})
    monkeypatch.setenv("UPLOAD_TOKEN", SECRET)
    events = []
    built = on(cluster, project, events.append, source=source)
    report = report_of(project)
    assert (built.errors, report["status"], report["narrowed"]) == ((), "succeeded", ["--source"])
    assert {job["worker"] for job in report["jobs"]} == set(cluster.workers())
    index = json.loads((project / "output/linux-64/repodata.json").read_text())["packages.conda"]
    assert sorted(index) == ["plain-1.0-a_0.conda", "plain-1.0-b_0.conda"]
    for package in report["outputs"]:
        assert package["size"] > PIECE_BYTES
        assert sha256_of(project / "output" / package["file"]) == package["sha256"]
    for job in report["jobs"]:
        log = (project / "output" / job["log"]).read_text()
        assert f"token {'*' * len(SECRET)} of {len(SECRET)} letters" in log
        assert "\nrecipe\n" in log and "\n.env\n" not in log
        assert ("progress", "compiling plain", job["id"]) in [event[:3] for event in events]
    assert not any(SECRET in log.read_text() for log in cluster.home.glob("*.log"))
    assert not list(cluster.home.glob("*/cluster/*/job"))

    again = on(cluster, project, source=source).report
    assert [(job.status, job.worker) for job in again.jobs] == [("unchanged", job["worker"]) for job in report["jobs"]]


@pytest.mark.slow
def test_an_error_comes_back_with_its_kind_and_our_own_paths(cluster, tmp_path):
    project = tiny(tmp_path / "project")
    edit(project / "source/two.c", "return 0", "return 5")
    (error,) = on(cluster, project).errors
    assert isinstance(error, PatchError)
    assert "0001-Count-to-two.patch" in str(error) and str(cluster.home) not in str(error)
    assert report_of(project)["jobs"][0]["status"] == "failed"


def test_no_worker_has_the_memory(cluster, tmp_path):
    cuda = {
        "conda_build_config.yaml": VARIANTS + "cuda_compiler_version: '13.0'\n",
        "recipe/meta.yaml": META.replace("_0\n", "_cuda{{ cuda_compiler_version }}_0\n")
        + "extra:\n  feedwright-profile: pytorch\n",
    }
    done = feedwright("-C", tiny(tmp_path, cuda), "build", "--scheduler", cluster.address, expect=5)
    assert re.search(r"no worker fits\n.* needs linux-64 and 7 GB\n.* is linux-64 with 4.0 GB", done.stderr)


def test_no_worker_has_the_platform(cluster, tmp_path):
    project = write(
        plain(tmp_path, ""), {".ci_support/osx_arm64_.yaml": "target_platform:\n- osx-arm64\nflavour:\n- a\n"}
    )
    with pytest.raises(MachineError, match="needs osx-arm64"):
        on(cluster, project)


def test_workers_of_another_release_are_refused(cluster, tmp_path):
    older = "site/feedwright-0.0.1.dist-info/METADATA"
    folders = [cluster.home / name for name in cluster.workers().values()]
    for folder in folders:
        write(folder, {older: "Name: feedwright\nVersion: 0.0.1\n"})
    try:
        with pytest.raises(MachineError, match=r"has feedwright 0\.0\.1, and this is"):
            on(cluster, plain(tmp_path, ""))
    finally:
        for folder in folders:
            (folder / older).unlink()
            (folder / older).parent.rmdir()


def test_ctrl_c_stops_the_remote_job(cluster, tmp_path):
    (gate := Gate(tmp_path / "gate")).close()
    project = plain(tmp_path / "project", gate.script)
    with command(cluster, project) as client:
        script = held_at(gate, client)
        client.send_signal(signal.SIGINT)
        assert client.wait(60) == 130
    wait_for(lambda: not is_running(script), 30)
    assert report_of(project)["status"] == "interrupted"


@pytest.mark.slow
def test_a_job_ends_when_its_client_is_killed(cluster, tmp_path):
    (gate := Gate(tmp_path / "gate")).close()
    with command(cluster, plain(tmp_path / "project", gate.script)) as client:
        script = held_at(gate, client)
    cluster.client.run(lambda: setattr(sys.modules["feedwright.cluster.worker"], "LEASE_SECONDS", 1))
    try:
        wait_for(lambda: not is_running(script), 30)
    finally:
        cluster.client.run(
            lambda s: setattr(sys.modules["feedwright.cluster.worker"], "LEASE_SECONDS", s), worker.LEASE_SECONDS
        )


@pytest.mark.slow
def test_a_failure_stops_the_other_job_and_its_log_comes_back(cluster, tmp_path):
    (gate := Gate(tmp_path / "gate")).close()
    failing = f"until [ -e {tmp_path}/gate.reached ]; do sleep 0.1; done\nno-such-program\n"
    project = plain(tmp_path / "project", gate.script + failing, "ab")
    built = on(cluster, project)
    (error,) = built.errors
    assert isinstance(error, BuildError) and "no-such-program: command not found" in str(error)
    assert "no-such-program" in Path(error.hint.removeprefix("the full log is ")).read_text()
    assert sorted(job.status for job in built.report.jobs) == ["failed", "stopped"]
    assert not is_running(gate.reached())


@pytest.mark.slow
def test_a_package_that_is_damaged_on_its_way_is_not_published(cluster, tmp_path, monkeypatch):
    pieces = attempt.Attempt._pieces
    monkeypatch.setattr(
        attempt.Attempt, "_pieces", lambda self, name: [*pieces(self, name), b"x" * name.endswith(".conda")]
    )
    project = plain(tmp_path, 'cp data "${PREFIX}/"\n')
    (error,) = on(cluster, project).errors
    assert "lost 3 times" in error.message and "another sha256" in error.details[0]
    assert not list(project.glob("output/*/*.conda"))


@pytest.mark.slow
def test_clients_take_turns(cluster, tmp_path):
    script = 'mkdir "${CCACHE_DIR}/mine"\nsleep 2\nrmdir "${CCACHE_DIR}/mine"\ncp data "${PREFIX}/"\n'
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda name: on(cluster, plain(tmp_path / name, script, "ab")), "xy"))
    assert [(built.errors, len(built.report.outputs)) for built in results] == [((), 2)] * 2


def test_a_source_that_only_a_shared_disk_would_find_is_refused(cluster, tmp_path):
    project = plain(tmp_path, "")
    edit(project / "recipe/meta.yaml", "../source", str(project / "source"))
    (error,) = on(cluster, project).errors
    assert isinstance(error, InputError) and "--source" in error.hint


def test_a_killed_workers_job_goes_on_elsewhere_with_its_objects_from_redis(cluster, tmp_path):
    project = tmp_path / "project"
    gate, _ = gated(project, tmp_path)
    gate.close()
    with command(cluster, project) as client:
        script = held_at(gate, client)
        victim = cluster.processes[name := worker_above(cluster, script)]
        below = [process.pid for process in psutil.Process(victim.pid).children(recursive=True)]
        victim.kill()
        wait_for(lambda: not any(map(is_running, below)), 30)
        said = client.communicate(timeout=300)[1]
    assert client.returncode == 0, said
    assert "lost on" in said
    report = report_of(project)
    (job,) = report["jobs"]
    assert cluster.workers()[job["worker"]] != name
    assert (job["cache_hits"], compiled(report)) == (3, 1)
    assert [package["tests"] for package in report["outputs"]] == ["passed", "passed"]
    cluster.add_workers("a-third")  # for whichever test comes next


@pytest.mark.slow
@pytest.mark.parametrize("format", plain_recipes.FORMATS)
def test_the_local_controls_reach_the_workers(cluster, tmp_path, format):
    project = plain_recipes.plain(tmp_path, format)
    pins = write(tmp_path / "outside", {"pins.yaml": "flavour:\n  - sour\n"}) / "pins.yaml"
    local = LocalVariants.parse([pins], ["helper=ca-certificates"], ["conda-forge"])

    def remotely(**options):
        for slot in cluster.home.glob("*/locks/worker.lock"):  # a job goes back to its worker only if that is free
            with FileLock(slot):
                pass
        options = BuildOptions(packages=("base",), tag="mine", **options)
        return build(Project.open(project, local), cluster.address, options)

    report = remotely(no_test=True).report
    (package,) = report.outputs
    assert re.fullmatch(r"sour_h\w{7}_local_mine_3", package.build) and package.tests == "not run"
    assert "ca-certificates" in [one.name for one in report.jobs[0].environments["base: host"]]
    assert report.narrowed == ["--package base", "--no-test", "--tag mine", *local.options]
    assert plain_recipes.ran(project) == ["build base"]
    again = remotely().report
    same_worker = again.jobs[0].worker == report.jobs[0].worker  # the first may still be tidying up
    assert [(one.tests, one.reused) for one in again.outputs] == [("passed", same_worker)]
    assert plain_recipes.ran(project)[-1] == "test base"

    write(project, {"recipe/install.sh": "false\n"})
    assert "shell" not in str(remotely().errors[0])
    with pytest.raises(InputError, match="own folder"):
        build(Project.open(project, LocalVariants.parse(channels=[str(tmp_path)])), cluster.address)
