"""The generated bld.bat under Wine's cmd, with a real python.exe and a stand-in for the compile."""

import os
import re

import psutil
import pytest
from emit.shells import RECORDER, dos, flat_of, needs_wine, recorded, run_cmd, texts_of, windows_python, write_recipe
from recipe.pytorch_project import at, script_variables
from support import published, write

from feedwright.model import Output, Step
from feedwright.project.generated import render
from feedwright.project.published import recipe_of

pytestmark = needs_wine
LIBRARIES = ["c10", "shm", "torch", "torch_cpu", "c10_cuda", "caffe2_nvrtc", "torch_cuda"]
HEADERS = [f"include/{name}/x.h" for name in ("ATen", "c10", "caffe2", "torch")]
BUILT = [
    f"{folder}/{name}.{suffix}"
    for name in [*LIBRARIES, "torch_python"]
    for folder, suffix in (("bin", "dll"), ("lib", "lib"))
]
BUILT += [*HEADERS, "include/fp16.h", "lib/dnnl.lib", "share/cmake/x.cmake"]


def run(folder, script, job="win-64-cuda13.0-mkl", name="libtorch", **more):
    write_recipe(folder, {"bld.bat": script, "handover.py": RECORDER, "pip.py": RECORDER})
    library = folder / "prefix/Library"
    places = {"LIBRARY_BIN": library / "bin", "LIBRARY_LIB": library / "lib", "LIBRARY_INC": library / "include"}
    for place in places.values():
        place.mkdir(parents=True, exist_ok=True)
    places |= {"PREFIX": library.parent, "LIBRARY_PREFIX": library, "BUILD_PREFIX": folder / "tools", "LIB": "lib"}
    places |= {"SP_DIR": folder / "prefix/site", "RECIPE_DIR": folder, "RECORD": folder / "record.json"}
    known = {"PKG_NAME": name, "PKG_VERSION": "2.13.0", "PYTHON": windows_python(), "CI": "github_actions"}
    return run_cmd(folder / "bld.bat", script_variables(at().jobs([job])[0], **places, **known | more), folder)


@pytest.mark.parametrize("job", ["win-64-cpu-mkl", "win-64-cuda12.8-mkl", "win-64-cuda13.0-mkl"])
def test_the_environment_is_the_published_script_s(tmp_path, job):
    def environment(script):
        run(tmp_path, script, job, STATUS="1", CPU_COUNT="1000")
        seen = recorded(tmp_path / "record.json")["environment"]
        (tmp_path / "record.json").unlink()
        return {name: value.strip() for name, value in seen.items() if not name.startswith(("_", "PIP_", "PATH"))}

    theirs = (recipe_of(published("libtorch-2.13.0")) / "bld.bat").read_text()
    # Wine cannot read remarks inside brackets, and has no sccache. Nor does its `del` accept a missing file.
    theirs = re.sub(r"(?im)^\s*(@?rem\b|sccache|del ).*\n", "", theirs.partition("@REM Clear")[0]) + "%PYTHON% -m pip\n"
    assert environment(render(at())["bld.bat"]) == environment(theirs)


def test_the_job_count_follows_cores_and_memory(tmp_path):
    def count(script, job, **variables):
        run(tmp_path, script, job, STATUS="1", **{"CI": "", **variables})
        return int(recorded(tmp_path / "record.json")["environment"]["MAX_JOBS"])

    script, cpu, cuda = render(at())["bld.bat"], "win-64-cpu-mkl", "win-64-cuda13.0-mkl"
    cores, gigabytes = os.cpu_count(), psutil.virtual_memory().total // 10**9
    assert count(script, cuda, CPU_COUNT=str(cores)) == max(1, min(cores, gigabytes // 7))
    # The rest is for a machine with 16 cores and 32 GB.
    measured = "os.cpu_count(), status[1] // 10**9"
    large = script.replace(measured, "16, 32")
    assert count(large, cpu, CPU_COUNT="16") == 10
    assert count(large, cuda, CPU_COUNT="16") == 4
    assert count(large, cuda, CPU_COUNT="12") == 12
    assert count(large, cpu, CPU_COUNT="16", CI="github_actions") == 4
    assert count(large, cpu, CPU_COUNT="2", CI="github_actions") == 2
    assert count(script.replace(measured, "16, 4"), cuda) == 1


def test_the_files_are_split_and_activation_is_undone(tmp_path):
    def prefix():
        return {
            path.relative_to(tmp_path / "prefix").as_posix() for path in tmp_path.glob("prefix/**/*") if path.is_file()
        }

    script = render(at())["bld.bat"]
    write(tmp_path / "build/lib.win/torch", dict.fromkeys(BUILT, "x"))
    assert (done := run(tmp_path, script)).returncode == 0, done.stdout
    assert " --warn-unless USE_CUDNN=1 " in " ".join(recorded(tmp_path / "record.json")["arguments"])
    core = {f"Library/{name}" for name in (*BUILT[: 2 * len(LIBRARIES)], *HEADERS, "share/cmake/x.cmake")}
    core |= {f"etc/conda/{kind}.d/libtorch_{kind}.bat" for kind in ("activate", "deactivate")}
    assert prefix() == core

    write(tmp_path / "prefix/site/torch", dict.fromkeys(BUILT, "x"))
    assert (done := run(tmp_path, script, name="pytorch")).returncode == 0, done.stdout
    assert prefix() - core == {
        "Library/bin/torch_python.dll",
        "site/torch/lib/torch_python.lib",
        "site/torch/include/fp16.h",
    }

    calls = (
        f"call {dos(tmp_path)}\\prefix\\etc\\conda\\{kind}.d\\libtorch_{kind}.bat"
        for kind in ("activate", "deactivate")
    )
    cycle = "@echo off\n" + "".join(f"{call}\necho [%CF_TORCH_CUDA_ARCH_LIST%]\n" for call in calls)
    cycle_file = write_recipe(tmp_path, {"cycle.bat": cycle}) / "cycle.bat"
    assert run_cmd(cycle_file, {}).stdout.split() == ["[7.5;8.0;8.6;9.0;10.0;11.0;12.0+PTX]", "[]"]
    assert run_cmd(cycle_file, {"CF_TORCH_CUDA_ARCH_LIST": "8.0"}).stdout.split() == ["[8.0]", "[8.0]"]


def test_a_failed_compile_stops_the_script(tmp_path):
    write(tmp_path / "build/lib.win/torch", dict.fromkeys(BUILT, "x"))
    assert run(tmp_path, render(at())["bld.bat"], STATUS="3").returncode == 1
    assert not list(tmp_path.glob("prefix/Library/*/*"))


@pytest.mark.parametrize(
    ("step", "status"),
    [("cmd /c exit 2\necho reached", 1), ("cmd /c exit 1\nif %ERRORLEVEL% geq 8 exit /b 1", 0)],
)
def test_a_step_stops_at_a_failure_unless_it_checks_for_itself(tmp_path, step, status):
    flat = flat_of([Output("core", steps=[Step("first"), Step("second")])])
    steps = {"first.sh": "", "second.sh": "", "first.bat": step, "second.bat": "echo reached"}
    # Under the name that conda-build gives its copy, the script hands over to the original.
    texts = texts_of(flat, steps)
    (write_recipe(tmp_path, texts) / "conda_build.bat").write_text(texts["bld.bat"].partition("setlocal")[0])
    done = run_cmd(tmp_path / "conda_build.bat", {"PKG_NAME": "core", "RECIPE_DIR": tmp_path})
    assert (done.returncode, "reached" in done.stdout) == (status, not status)
