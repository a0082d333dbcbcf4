"""The generated build.sh, run with a stand-in for the compile."""

import json
import os
import subprocess
import sys
import zipfile

import pytest
from emit.shells import run_bash
from recipe.facts import exported_at_compile
from recipe.pytorch_project import at, script_variables, values
from support import ROOT, published, write

from feedwright.project.generated import render
from feedwright.system.channels import Channels
from feedwright.system.environments import install
from feedwright.system.package_tests import run_activated
from feedwright.system.packages import extract_info
from feedwright.system.processes import Children
from feedwright.system.tools import Tool

RSYNC = Tool("test-rsync", ("rsync",))
SITE = "lib/python3.12/site-packages"
SOURCE = ["setup.py", "third_party/NNPACK/cmake/x", "torch/_inductor/cpp_builder.py", "torch/utils/cpp_extension.py"]
SMALL = ["bin/torch_shm_manager", "lib/libtorch_python.so", "lib/libc10.so", "share/cmake/x"]
SMALL += [f"include/{name}/x.h" for name in ("ATen", "c10", "caffe2", "tensorpipe", "torch")]


def build(folder, name, files, version="2.13.0", job="linux-64-cpu-generic", **more):
    """`files` are what the compile would leave under torch/."""
    core_tree = "build/lib.linux" if version == "2.13.0" else "core-tree"
    tree = write(
        folder / (f"work/{core_tree}" if name == "libtorch" else f"prefix/{SITE}") / "torch", dict.fromkeys(files, "")
    )
    (tree / "bin/torch_shm_manager").chmod(0o755)
    (folder / "prefix/include").mkdir(parents=True, exist_ok=True)
    write(folder / "work", {**dict.fromkeys(SOURCE, "@CUDA_TARGET@"), "build.sh": render(at(version))["build.sh"]})
    variables = script_variables(at(version).jobs([job])[0], PKG_NAME=name, PYTHON="true", SHLIB_EXT=".so", **more)
    variables |= {"PREFIX": folder / "prefix", "SP_DIR": folder / "prefix" / SITE}
    done = run_bash("build.sh", variables | {"PATH": f"{RSYNC.ensure()}/bin:{os.defpath}"}, folder / "work")
    assert done.returncode == 0, done.stderr
    found = (folder / "prefix").rglob("*")
    return {
        path.relative_to(folder / "prefix").as_posix(): path.is_symlink()
        for path in found
        if path.is_symlink() or path.is_file()
    }


@pytest.mark.parametrize("version", ["2.13.0", "2.14.1"])
def test_programs_stay_executable_and_no_token_is_left(tmp_path, version):
    build(tmp_path, "libtorch", SMALL, version, CI="github_actions", CPU_COUNT=2)
    assert os.access(tmp_path / "prefix/bin/torch_shm_manager", os.X_OK)
    assert (tmp_path / "work/torch/utils/cpp_extension.py").read_text() == "x86_64-linux"


@pytest.mark.parametrize(
    ("cuda", "gigabytes", "given", "expected"),
    [
        (False, 64, {"CPU_COUNT": 16}, 15),
        (False, 32, {"CPU_COUNT": 16}, 10),
        (True, 32, {"CPU_COUNT": 16}, 4),
        (True, 4, {"CPU_COUNT": 16}, 1),
        (True, 32, {"CPU_COUNT": 4}, 4),  # as `feedwright build` gives it on this machine
        (True, 32, {"CPU_COUNT": 12}, 12),
        (False, 64, {"CPU_COUNT": 1}, 1),
        (False, 64, {"CPU_COUNT": 16, "CI": "azure"}, 16),
        (False, 64, {"CPU_COUNT": 16, "CI": "github_actions"}, 8),
        (False, 64, {"CPU_COUNT": 2, "CI": "github_actions"}, 2),
    ],
)
def test_the_job_count_follows_cores_and_memory(tmp_path, cuda, gigabytes, given, expected):
    machine = f"case $1 in _NPROC*) echo 16;; _PHYS_PAGES) echo {gigabytes}000000;; PAGE_SIZE) echo 1000;; esac"
    write(tmp_path, {"prefix/bin/getconf": f"#!/bin/sh\n{machine}\n"}).joinpath("prefix/bin/getconf").chmod(0o755)
    [job] = at().jobs(["linux-64-cuda13.0-mkl" if cuda else "linux-64-cpu-mkl"])
    assert exported_at_compile(ROOT / "recipe", job, "2.13.0", tmp_path, **given)["MAX_JOBS"] == str(expected)


def test_activation_under_set_u(tmp_path):
    build(tmp_path, "libtorch", SMALL, job="linux-64-cuda13.0-mkl")
    say = 'echo "${CF_TORCH_CUDA_ARCH_LIST-unset}"'
    cycle = f"set -eu; . activate.d/libtorch_activate.sh; {say}; . deactivate.d/libtorch_deactivate.sh; {say}"
    folder = write(tmp_path / "prefix/etc/conda", {"cycle.sh": cycle})
    assert run_bash("cycle.sh", {}, folder).stdout.split() == ["7.5;8.0;8.6;9.0;10.0;11.0;12.0+PTX", "unset"]
    assert run_bash("cycle.sh", {"CF_TORCH_CUDA_ARCH_LIST": "8.0"}, folder).stdout.split() == ["8.0", "8.0"]


@pytest.mark.slow
def test_the_upstream_wheel_is_split_as_the_published_packages_are(tmp_path):
    download = [sys.executable, "-m", "pip", "download", "--no-deps", "--dest", tmp_path, "torch==2.13.0"]
    subprocess.run(download, check=True, capture_output=True)
    names = [name.removeprefix("torch/") for name in zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()]
    # Upstream's wheel also holds its test programs, and the libraries that it bundles.
    built = ("bin/torch_shm", "lib/libc10", "lib/libshm", "lib/libtorch.", "lib/libtorch_", "share/", "include/")
    files = [name for name in names if name.startswith(built) and not name.endswith("/")]

    def paths_of(package):
        extract_info(published(package), tmp_path / package)
        listed = json.loads((tmp_path / package / "info/paths.json").read_text())["paths"]
        return {entry["_path"]: entry["path_type"] == "softlink" for entry in listed}

    core = build(tmp_path, "libtorch", files)
    assert core == paths_of("libtorch-2.13.0")
    ours = build(tmp_path, "pytorch", files).items() - core.items()
    split = ("lib/libtorch", *(f"{SITE}/torch/{name}/" for name in ("bin", "lib", "share", "include")))
    theirs = {item for item in paths_of("pytorch-2.13.0").items() if item[0].startswith(split)}
    assert theirs <= ours
    assert all(path.startswith(f"{SITE}/torch/include/") and not link for path, link in ours - theirs)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "python"), [("libtorch", ""), ("pytorch-tests", "3.12")])
def test_the_short_test_commands_pass_on_the_published_packages(tmp_path, name, python):
    [output] = (
        one for one in at().resolve(["linux-64-cpu-generic"])[0].outputs if (one.name, one.python) == (name, python)
    )
    package = "pytorch 2.13.0 cpu_generic_py312_h20635eb_2" if python else "libtorch 2.13.0 cpu_generic_hd7c72f0_2"
    tools = [spec for spec in values(output, "test.requires") if spec.startswith(("g", "cmake", "ninja", "pip", "pkg"))]
    install(Channels().solve([package, *tools]), prefix := tmp_path / "prefix")
    commands = [command for command in values(output, "test.commands") if not command.startswith("pytest ")]
    write(tmp_path, {f"cmake_test/{path.name}": path.read_bytes() for path in (ROOT / "recipe/cmake_test").iterdir()})
    write(tmp_path, {"test.sh": "\n".join(commands)})
    env = {"PREFIX": str(prefix), "SP_DIR": str(prefix / SITE), "SHLIB_EXT": ".so", "CONDA_BUILD": "1"}
    env |= {"CONDA_BUILD_STATE": "TEST", "SRC_DIR": str(tmp_path)}
    with Children() as children, (tmp_path / "log").open("wb") as log:
        status = run_activated([["bash", "-ex", "test.sh"]], prefix, tmp_path, children, log, env=env)
    assert status == 0, (tmp_path / "log").read_text()[-3000:]
