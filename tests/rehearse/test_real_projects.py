"""Rehearsals of recipes that others wrote, and of toytorch with mistakes that PyTorch's feedstock really had."""

import re

import pytest
from building import edit
from feedstocks.real_feedstocks import FEEDSTOCKS
from support import write

from feedwright import BuildOptions, PatchError, Project, generate, rehearse
from feedwright.demo import write_demo

pytestmark = pytest.mark.slow
CPU, CUDA = "linux-64-cpu-generic", "linux-64-cuda12.9-generic"


def rehearsed(folder, *globs, compare=False, **options):
    return rehearse(Project.open(folder), BuildOptions(globs=globs, pythons=("3.12",), **options), compare=compare)


@pytest.mark.parametrize("feedstock", FEEDSTOCKS, ids=lambda feedstock: feedstock.name)
def test_a_good_feedstock_is_rehearsed_to_its_end(tmp_path, feedstock):
    project, source = feedstock.make(tmp_path)
    found = rehearsed(project, source=source, compare=True)
    [job] = found.report.jobs
    assert (found.errors, job.verdict) == ((), "passed")
    assert sum(cost.objects for cost in job.costs) and job.published


@pytest.fixture
def toytorch(tmp_path):
    folder = write_demo(tmp_path / "toytorch").root
    edit(folder / "conda_build_config.yaml", "# - 12.9 ", "  - 12.9 ")
    return folder


def test_toytorch_with_cuda(toytorch):
    found = rehearsed(toytorch, CUDA)
    [job] = found.report.jobs
    assert (found.errors, job.verdict) == ((), "passed")
    assert [cost.again for cost in job.costs] == [0] * len(job.costs) and job.costs[0].objects > 20


def test_the_cudaflags_trap_in_a_hand_written_recipe(toytorch):
    generate(Project.open(toytorch))
    for name in ("model.py", "feedwright.lock", "handover.py"):
        (toytorch / "recipe" / name).unlink()
    script = toytorch / "recipe/build.sh"
    text = re.sub(r'"\$\{RECIPE_DIR}/handover.py" .*\n +-- ', "", script.read_text())
    text = text.replace('"${PYTHON}" -m pip', 'cmake build\n    "${PYTHON}" -m pip')
    script.write_text(text.replace("export CMAKE_CUDA_FLAGS=", "export CUDAFLAGS="))
    [job] = rehearsed(toytorch, CUDA).report.jobs
    assert [cost.causes for cost in job.costs] == [[], ["1 object: the command gains -w"]]


@pytest.mark.parametrize(
    ("file", "old", "new", "said", "place"),
    [
        (
            "recipe/steps/install_core.sh",
            "cp -R",
            'mv "${CORE_TREE:?}"/toytorch/lib/libtoytorch_cuda.so "${PREFIX}/lib/"\ncp -R',
            "libtoytorch_cuda.so",
            "install_core.sh:2",
        ),
        ("recipe/steps/use_setup_py.sh", "rm -f", "rm", "pyproject.toml", "use_setup_py.sh:1"),
        ("recipe/model.py", "    blas.host,", '    blas.host, "libcufile-dev 0.1",', "libcufile-dev", "model.py:"),
    ],
    ids=["a CPU build moves a CUDA library", "rm without -f", "a requirement that does not exist"],
)
def test_a_mistake_that_stops_a_script(toytorch, file, old, new, said, place):
    edit(toytorch / file, old, new)
    [error] = rehearsed(toytorch, CPU).errors
    assert said in str(error) and place in str(error.place)


def test_a_library_that_only_the_core_has(toytorch):
    edit(toytorch / "recipe/model.py", "host=[host, blas.core_host]", 'host=[host, blas.core_host, "zlib"]')
    finding = "find_package(ZLIB REQUIRED)\ntarget_link_libraries(toytorch PRIVATE ZLIB::ZLIB)\nadd_executable("
    edit(toytorch / "source/CMakeLists.txt", "add_executable(", finding)
    [error] = rehearsed(toytorch, CPU).errors
    assert "toytorch for Python 3.12" in error.message and re.search("zlib|libz", str(error), re.IGNORECASE)


def test_a_patch_that_upstream_already_has(toytorch):
    listed = '        Patch("patches/0002-Keep-NaN-in-relu.patch", why="upstream turns NaN into 0"),\n'
    write(toytorch, {"patches/0003-Again.patch": (toytorch / listed.split('"')[1]).read_text()})
    edit(toytorch / "recipe/model.py", listed, f'{listed}        Patch("patches/0003-Again.patch"),\n')
    with pytest.raises(PatchError):
        rehearsed(toytorch, CPU)


CONSUMER = {
    "recipe/consumer/CMakeLists.txt": "cmake_minimum_required(VERSION 3.27)\nproject(c NONE)\nenable_language(CUDA)\n",
    # These three fail only after the import, which a stand-in ends.
    "source/test/test_ninja.py": "import subprocess, toytorch\nsubprocess.run(['ninja', '--version'])\n",
    "source/test/test_name.py": "import toytorch\nprint(pieces)\n",
    "source/test/test_list.py": "import sysconfig, toytorch\nsysconfig.get_config_vars('prefix').strip()\n",
}


def test_mistakes_that_show_in_the_finished_package(toytorch):
    model = write(toytorch, CONSUMER) / "recipe/model.py"
    edit(toytorch / "source/setup.py", 'install_requires=["numpy"]', 'install_requires=["numpy", "six"]')
    edit(model, 'Env("TOYTORCH_BUILD_VERSION", VERSION)', 'Env("TOYTORCH_BUILD_VERSION", f"{VERSION}.post2")')
    unseen = [f"python test/test_{name}.py" for name in ("ninja", "name", "list")]
    unseen.append('pytest test/test_ops.py -k "not (or relu)"')
    # The machine may have an nvcc of its own.
    seen = ["pip check", "cmake -S consumer -B built -DCMAKE_CUDA_COMPILER=$PREFIX/bin/nvcc"]
    stated = f'requires=["pip", "pytest", "cmake", "make"], files="consumer", commands={[*unseen, *seen]!r}'
    edit(model, 'commands="python test/test_ops.py"', stated)
    [job] = rehearsed(toytorch, CPU).report.jobs
    verdicts = {step.command or step.kind: step for step in job.steps if step.output != "libtoytorch"}
    assert [verdicts[command].verdict for command in unseen] == ["needs the real build"] * 4
    assert "six" in verdicts["pip check"].details[-1]
    assert verdicts[seen[1]].verdict == "failed"
    assert "wheel-version" in verdicts["audit"].details[0]
