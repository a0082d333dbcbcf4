"""PyTorch's published scripts, after `adopt --handover-only`, really run on a small source of the same shape."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from adopt.small_torch import CORE, META, SOURCE, VARIANTS
from building import build
from emit.shells import dos, needs_wine, run_cmd, windows_environment, write_recipe
from support import feedwright, published, write

from feedwright.project.published import recipe_of
from feedwright.system.cache import cache_dir

pytestmark = pytest.mark.slow
BACKENDS = {"2.13.0": "setuptools", "2.14.1": "scikit-build-core"}


def small_feedstock(root, release):
    theirs = recipe_of(published(f"libtorch-{release}"))
    scripts = {name: (theirs / name).read_bytes() for name in ("build.sh", "bld.bat", "activate.bat", "deactivate.bat")}
    write(root / "recipe", {**scripts, "meta.yaml": META.replace("BACKEND", BACKENDS[release])})
    write(root / "source", SOURCE)
    return write(root, {"conda_build_config.yaml": VARIANTS})


def core_compiles(log):
    return len(re.findall(rf"(Building C object| -o) CMakeFiles.({'|'.join(CORE)})\.dir", log))


def built(project, **options):
    """ninja prints a line for each object, also for one that a compiler cache has. The small source links no BLAS."""
    report = build(project, "--accept", "blas-flavour", **options)
    return "".join(path.read_text() for path in project.glob("output/**/*.log")), report


@pytest.mark.parametrize("release", BACKENDS)
def test_build_sh_compiles_the_core_once(tmp_path, release):
    feedwright("-C", small_feedstock(tmp_path, release), "adopt", "--handover-only")
    log, report = built(tmp_path)
    assert core_compiles(log) == len(CORE)
    bindings = [(one["core_objects_recompiled"], one["tests"]) for one in report["outputs"] if one["name"] == "pytorch"]
    assert bindings == [(0, "passed")] * 2


def test_the_published_build_sh_of_2_14_1_compiles_the_core_again(tmp_path):
    assert core_compiles(built(small_feedstock(tmp_path, "2.14.1"))[0]) > len(CORE)


def test_a_refusal_ends_build_sh_although_its_output_is_filtered(tmp_path):
    script = small_feedstock(tmp_path, "2.14.1") / "recipe/build.sh"
    fault = "export READ_AT_EACH_CONFIGURE=-DFOR_${PKG_NAME}\n"
    script.write_text(script.read_text().replace("set -ex\n", f"set -ex\n{fault}", 1))
    feedwright("-C", tmp_path, "adopt", "--handover-only")
    log, _ = built(tmp_path, expect=7)
    assert "error[handover]: 4 core objects would be compiled again in pytorch" in log
    assert "+ cp " not in log.partition("error[handover]")[2]
    assert core_compiles(log) == len(CORE)


# Wine lacks robocopy, and the others would need packages that this does not install. A batch file cannot stand in for
# a program, so a small .exe hands its command line to Python.
FORWARDER = r"""#include <stdio.h>
#include <stdlib.h>
#include <windows.h>
int main(void) {
  static char line[32000];
  STARTUPINFO start = {sizeof start};
  PROCESS_INFORMATION child;
  DWORD status = 1;
  sprintf(line, "%s -I %s %s", getenv("PYTHON"), getenv("STAND_INS"), GetCommandLine());
  if (CreateProcess(0, line, 0, 0, TRUE, 0, 0, 0, &start, &child)) {
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
  }
  return status;
}
"""
STAND_INS = """import pathlib, shutil, subprocess, sys
name, words = pathlib.Path(sys.argv[1]).stem.lower(), sys.argv[2:]
if name == "robocopy":
    source, target, *globs = (word for word in words if not word.startswith("/"))
    for file in (path for glob in globs or ["*"] for path in pathlib.Path(source).rglob(glob) if path.is_file()):
        (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        (shutil.move if "/MOV" in words else shutil.copy)(file, copy)
elif name == "wheel":
    sys.exit(subprocess.call([sys.executable, "-m", "wheel", *words]))
elif name.endswith("ccache") and not words[0].startswith("--"):
    sys.exit(subprocess.call(words))
"""

# Wine lacks two things that Python can do without, and can be too slow for scikit-build-core's time limit.
FOR_WINE = """import subprocess, sys, _winapi
sys.modules["_wmi"] = None
del _winapi.CopyFile2
subprocess.run = lambda *args, timeout=None, run=subprocess.run, **options: run(*args, **options)
"""


def windows_tools(folder):
    """Returns the folders for PATH: gcc from conda-forge, CMake and ninja from their wheels, and the stand-ins."""
    wheels = cache_dir("tools") / "test-windows-cmake"
    if not (wheels / "bin/ninja.exe").exists():
        options = ["--quiet", "--platform", "win_amd64", "--only-binary", ":all:", "--target", wheels]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, "cmake==4.*", "ninja"], check=True)
    gcc = windows_environment("gcc", "m2w64-gcc") / "Library/mingw-w64/bin"
    write_recipe(
        folder, {"forward.c": FORWARDER, "stand_ins.py": STAND_INS, "make.bat": "gcc forward.c -o wheel.exe\n"}
    )
    assert (done := run_cmd(folder / "make.bat", {"WINEPATH": gcc}, folder)).returncode == 0, done.stdout
    for name in ("robocopy", "sccache", "ccache", "sed", "findstr"):
        shutil.copy(folder / "wheel.exe", folder / f"{name}.exe")
    return [folder, gcc, wheels / "cmake/data/bin", wheels / "bin"]


@needs_wine
@pytest.mark.parametrize("release", BACKENDS)
def test_bld_bat_compiles_the_core_once(tmp_path, release):
    feedwright("-C", small_feedstock(tmp_path, release), "adopt", "--handover-only")
    recipe, source, prefix, tools = (tmp_path / name for name in ("recipe", "source", "prefix", "tools"))
    # Wine cannot read remarks inside brackets.
    (recipe / "bld.bat").write_bytes(re.sub(rb"(?im)^ +@?rem\b.*\n", b"", (recipe / "bld.bat").read_bytes()))
    path = ";".join(map(dos, [*windows_tools(tools), prefix]))

    def run(name, python, **more):
        """Each output has a new prefix at the same path."""
        shutil.rmtree(prefix, ignore_errors=True)
        specs = (f"python {python}.*", "pip", "wheel", *BACKENDS.values())
        shutil.copytree(windows_environment(f"python{python}", *specs), prefix, copy_function=os.link)
        write(prefix, {"Lib/site-packages/sitecustomize.py": FOR_WINE})
        library = prefix / "Library"
        variables = {"PKG_NAME": name, "PKG_VERSION": "1", "CONDA_PY": python.replace(".", ""), "CC": "gcc"}
        variables |= {"blas_impl": "mkl", "cuda_compiler_version": "None", "WINEPATH": path, "PIP_NO_INDEX": "1"}
        variables |= {"PREFIX": prefix, "BUILD_PREFIX": tools, "PYTHON": prefix / "python.exe", "SRC_DIR": source}
        variables |= {"LIBRARY_PREFIX": library, "LIBRARY_BIN": library / "bin", "LIBRARY_LIB": library / "lib"}
        variables |= {"LIBRARY_INC": library / "include", "SP_DIR": prefix / "Lib/site-packages", "RECIPE_DIR": recipe}
        return run_cmd(recipe / "bld.bat", variables | {"STAND_INS": tools / "stand_ins.py", **more}, source, 900)

    def report(done):
        assert done.returncode == 0, done.stdout
        return json.loads(re.findall(r"handover-report: (\{.*\})", done.stdout)[0])

    assert report(run("libtorch", "3.12"))["core_objects_compiled"] == len(CORE)
    refused = run("pytorch", "3.13", READ_AT_EACH_CONFIGURE="-DOTHER")
    assert (refused.returncode, core_compiles(refused.stdout)) == (1, 0)
    assert "error[handover]: 4 core objects would be compiled again in pytorch" in refused.stdout
    done = run("pytorch", "3.13")
    assert (report(done)["core_objects_compiled"], report(done)["python_objects_compiled"]) == (0, 2)
    assert core_compiles(done.stdout) == 0
    assert [path.name for path in prefix.glob("Lib/site-packages/torch/_C*")] == ["_C.cp313-win_amd64.pyd"]
