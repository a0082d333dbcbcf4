"""What the hand-over's checks cost, on a tiny tree and on one of PyTorch's order of size.

CMake and ninja are real. A script stands in for each compile: it writes a depfile and an empty object.
"""

import os
import random
import sys
import tempfile
from pathlib import Path

from timing import feedwright, process, show

from feedwright.rebuilds import why_rebuild
from feedwright.runtime import handover
from feedwright.system.environments import on_path
from feedwright.system.tools import Tool

TOOLS = Tool("test-cmake", ("cmake 4.*", "ninja")), Tool("test-gcc", ("gxx 14.*",))
STAND_IN = """#!/bin/sh
while [ "$1" != -o ]; do shift; done
{ printf '%s: ' "$2"; cat "${4%_*}.deps"; } > "$2.d" && : > "$2"
"""
SETUP_PY = """import os, subprocess
if not os.path.exists("build/CMakeCache.txt"):
    subprocess.check_call(["cmake", "-GNinja", "-Bbuild"])
if not os.environ.get("CMAKE_ONLY"):
    subprocess.check_call(["cmake", "--build", "build"])
"""


def lay_out(root: Path, objects: int, headers: int, each: int) -> list[Path]:
    include = root / ("placehold_" * 20) / "include"
    include.mkdir(parents=True)
    paths = [include / f"{number}.h" for number in range(headers)]
    for path in paths:
        path.write_text(f"// {path.name}\n" * 1000)
    for group in range(100):
        (root / f"{group}.deps").write_text(" ".join(map(str, random.Random(group).sample(paths, each))) + "\n")
    for number in range(objects):
        (root / f"{number % 100}_{number}.c").touch()
    (root / "stand-in").write_text(STAND_IN)
    (root / "stand-in").chmod(0o755)
    (root / "setup.py").write_text(SETUP_PY)
    (root / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.27)\nproject(big C)\nfile(GLOB sources *.c)\n"
        f"set(CMAKE_C_COMPILER_LAUNCHER {root}/stand-in)\nadd_library(core OBJECT ${{sources}})\n"
        f"include_directories({' '.join(f'{include}/{number}' for number in range(40))})\n"
    )
    return paths


def measure(root: Path, objects: int, headers: int, each: int) -> None:
    def stage(name: str) -> None:
        process(sys.executable, handover.__file__, name, "--backend", "setup.py", "--", "setup.py", "build")

    print(f"{objects} objects, {headers} headers, {each} for each object")
    paths = lay_out(root, objects, headers, each)
    os.chdir(root)
    stage("core")
    show("no checks: cmake, then setup.py", lambda: (process("cmake", "build"), process(sys.executable, "setup.py")))
    show("python stage", lambda: stage("python"))
    show("python stage, every header with a new mtime", lambda: stage("python"), lambda: list(map(Path.touch, paths)))
    show("why_rebuild()", lambda: why_rebuild("build"))
    show("feedwright why-rebuild", lambda: feedwright("why-rebuild", "build"))


if __name__ == "__main__":
    for tool in TOOLS:
        os.environ.update(on_path(tool.ensure()))
    for size in (20, 500, 200), (3000, 20_000, 1500):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), *size)
