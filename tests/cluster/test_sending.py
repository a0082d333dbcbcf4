"""What goes out, and where to. These need no cluster."""

import socket
import sys

import dask
import pytest
from building import tiny
from hypothesis import given
from hypothesis import strategies as st
from support import write

from feedwright.building.options import BuildOptions
from feedwright.building.plan import Plan
from feedwright.building.run import opened
from feedwright.cluster.bundle import pack, unpack
from feedwright.cluster.messages import Machine
from feedwright.cluster.placement import Need, assign
from feedwright.cluster.workers import connected
from feedwright.demo import write_demo
from feedwright.errors import InputError, MachineError
from feedwright.events import silent
from feedwright.project import Project

PLATFORMS = st.sampled_from(["linux-64", "linux-aarch64"])


def sent(project, scratch, globs=(), source=None):
    """The project's folder as a worker has it."""
    bundle = pack(project, Plan(tuple(project.resolve(globs))), source, scratch / "bundle")
    unpack(bundle.file, scratch / "tree")
    return scratch / "tree" / project.root.relative_to(bundle.origin)


def test_a_model_has_the_same_inputs_on_a_worker(tmp_path, tmp_path_factory):
    def inputs(project):
        with opened(project, BuildOptions(globs=globs), silent) as (engine, (work,)):
            engine.reuse(work)
            return work.result.inputs

    project, globs = write_demo(tmp_path / "toytorch"), ("linux-64-cpu-generic",)
    assert inputs(Project.open(sent(project, tmp_path_factory.mktemp("worker"), globs))) == inputs(project)


def test_only_what_the_recipe_names_goes_out(tmp_path, tmp_path_factory):
    goes = {"LICENSE": "", "recipe/.clang-format": "", "source/.git/HEAD": "", "source/config": ""}
    stays = dict.fromkeys([".env", "notes.txt", "recipe/.netrc", "source/.git/config", "output/old.conda"], "secret")
    script = {"recipe/install_python.sh": 'cp "${RECIPE_DIR}/../LICENSE" "${RECIPE_DIR}/.clang-format" .\n'}
    there = sent(Project.open(tiny(tmp_path, goes | stays | script)), tmp_path_factory.mktemp("worker"))
    assert [name for name in goes | stays if (there / name).exists()] == list(goes)


def test_a_source_beside_the_project_keeps_its_place_links_and_modes(tmp_path, tmp_path_factory):
    meta = "package:\n  name: a\n  version: 1\nsource:\n  path: ../../upstream\n"
    write(tmp_path, {"feedstock/recipe/meta.yaml": meta, "upstream/configure": "", "unrelated": ""})
    (tmp_path / "upstream/configure").chmod(0o755)
    (tmp_path / "upstream/link").symlink_to("configure")
    there = sent(Project.open(tmp_path / "feedstock"), tmp_path_factory.mktemp("worker")).parent
    assert sorted(path.name for path in there.iterdir()) == ["feedstock", "upstream"]
    assert (there / "upstream/link").is_symlink() and (there / "upstream/link").stat().st_mode & 0o100


@given(
    st.lists(st.tuples(PLATFORMS, PLATFORMS, st.sampled_from([3, 7])), max_size=6),
    st.lists(st.builds(Machine, PLATFORMS, st.integers(1, 9)), max_size=6),
)
def test_no_job_waits_while_a_worker_that_fits_is_idle_or_has_a_smaller_job(jobs, machines):
    needs = [Need(f"job{number}", *job) for number, job in enumerate(jobs)]
    idle = {f"worker{number}": machine for number, machine in enumerate(machines)}
    pairs = list(assign(needs, idle))
    holding = {name: need for need, name in pairs}
    assert len(holding) == len(set(holding.values())) == len(pairs)
    assert all(need.fits(idle[name]) for need, name in pairs)
    for need in set(needs) - set(holding.values()):
        assert all(name in holding and holding[name].memory >= need.memory for name in idle if need.fits(idle[name]))


def test_a_worker_that_can_run_the_tests_comes_before_a_larger_one():
    need = Need("job", "linux-aarch64", "linux-64", 3)
    assert list(assign([need], {"x86": Machine("linux-64", 64), "arm": Machine("linux-aarch64", 8)})) == [(need, "arm")]


def test_no_scheduler_answers():
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))  # taken, and not listening
        with pytest.raises(MachineError, match="cannot reach"), connected(f"tcp://127.0.0.1:{ours.getsockname()[1]}"):
            pass


@pytest.mark.parametrize("address", ["", "carrier-pigeon://127.0.0.1:1"])
def test_what_is_no_address(address):
    with pytest.raises(InputError), connected(address):
        pass


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(MachineError, match=r"pip install .*\[cluster\]"), connected(""):
        pass


def test_a_recipe_that_could_read_anything_beside_it_is_refused(tmp_path, tmp_path_factory):
    project = tiny(tmp_path, {"recipe/install_python.sh": 'cat "${RECIPE_DIR}"/../*.cfg\n'})
    with pytest.raises(InputError, match="goes up from its folder"):
        sent(Project.open(project), tmp_path_factory.mktemp("worker"))
