"""A tiny CMake project, with conda-forge's compiler and Pythons, that the hand-over runs on as it does in a recipe."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import CMAKE, write

from feedwright.project.helper import helper_text
from feedwright.system.environments import on_path
from feedwright.system.tools import Tool

COMPILER = Tool("test-gcc", ("gxx 14.*",))
_BACKENDS = ("pip", "setuptools", "scikit-build-core")
PYTHONS = {
    "3.12": Tool("test-python312", ("python 3.12.*", "numpy 2.*", *_BACKENDS)),
    "3.10": Tool("test-python310", ("python 3.10.*", "numpy 1.*", *_BACKENDS)),
    "3.14t": Tool("test-python314t", ("python 3.14.* *_cp314t", "numpy 2.*", *_BACKENDS)),
}
FILES = {
    "one.c": "#include <dep.h>\nint one(void) { return DEP; }\n",
    "two.c": "int two(void) { return 2; }\n",
    "binding.c": "#include <glue.h>\nint binding(void) { return GLUE; }\n",
    "setup.py": """\
import os, subprocess, sys
if not os.path.exists("build/CMakeCache.txt"):
    subprocess.check_call(["cmake", "-GNinja", "-Bbuild", "-DPython_EXECUTABLE=" + sys.executable])
if not os.environ.get("CMAKE_ONLY"):
    sys.exit(subprocess.call(["cmake", "--build", "build"]))
""",
}
CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.27)
project(tiny C)
include_directories("$ENV{PREFIX}/include" "${PROJECT_BINARY_DIR}")
add_library(core STATIC one.c two.c)
add_library(binding STATIC binding.c)
"""


class Project:
    def __init__(self, root):
        self.root, self.source, self.prefix = root, root / "work", root / "prefix"
        self.build = self.source / "build"
        keep = {name: os.environ[name] for name in ("HOME", "TMPDIR", "FEEDWRIGHT_CACHE_DIR") if name in os.environ}
        self.env = on_path(CMAKE.ensure(), on_path(COMPILER.ensure(), {**keep, "PATH": os.defpath}))
        self.env |= {"PREFIX": str(self.prefix), "CC": str(COMPILER.program("gcc")), "PYTHONDONTWRITEBYTECODE": "1"}
        self.env["CMAKE_GENERATOR"] = "Unix Makefiles"  # as conda-build has it
        self.python = sys.executable
        write(self.source, {**FILES, "CMakeLists.txt": CMAKE_LISTS})
        self.install("dep-1.0-0", {"include/dep.h": "#define DEP 1\n", "include/glue.h": "#define GLUE 1\n"})

    def add(self, cmake, files=()):
        write(self.source, {"CMakeLists.txt": CMAKE_LISTS + cmake + "\n", **dict(files)})

    def install(self, package, files, mtime=1_000_000_000):
        """Puts a package in the prefix as conda does: with a record, and with the mtimes of its archive."""
        for old in self.prefix.glob("conda-meta/*"):
            old.unlink()
        write(self.prefix, {**files, f"conda-meta/{package}.json": json.dumps({"files": list(files)})})
        for name in files:
            os.utime(self.prefix / name, (mtime, mtime))

    def use_python(self, version):
        """Each Python appears at one path, like a re-made host prefix."""
        host = self.root / "host"
        host.unlink(missing_ok=True)
        host.symlink_to(PYTHONS[version].ensure())
        self.python = host / "bin/python"

    def run(self, *command, **env):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "check": False}
        return subprocess.run(list(map(str, command)), cwd=self.source, env=self.env | env, **options)

    def stage(self, stage, *options, backend="setup.py", args=("setup.py", "build"), **env):
        options = ("--backend", backend, "--build-dir", "build", "--python-target", "bind*", *options)
        env.setdefault("PKG_NAME", "libtiny" if stage == "core" else "tiny")
        helper = write(self.root, {"handover.py": helper_text([backend])}) / "handover.py"  # as a recipe has it
        return self.run(self.python, helper, stage, *options, "--", *args, **env)

    def passes(self, *args, again=0, **options):
        """The report, after checking it against ninja's log, and that a Python stage compiled `again` core objects."""
        before = self.compiles()
        done = self.stage(*args, **options)
        assert done.returncode == 0, done.stdout
        (line,) = [line for line in done.stdout.splitlines() if line.startswith("handover-report: ")]
        report = json.loads(line.partition(" ")[2])
        core = [line for line in self.compiles() - before if re.search("/(core|maker).dir/", line)]
        assert report["core_objects_compiled"] == len(core)
        assert report["stage"] == "core" or len(core) == again
        assert all(f"warning[handover]: {note}\n" in done.stdout for note in report["notes"])
        return report

    def notes(self, *args, **options):
        return "\n".join(self.passes(*args, **options)["notes"])

    def stops(self, *args, **options):
        """The error, after checking its form, and that nothing was compiled."""
        before = self.compiles()
        done = self.stage(*args, **options)
        assert done.returncode == 1, done.stdout
        assert done.stdout.count("error[handover]: ") == 1, done.stdout
        assert "handover-report" not in done.stdout
        assert self.compiles() <= before
        error = done.stdout.partition("error[handover]: ")[2]
        assert all(line.startswith("  ") for line in error.splitlines()[1:])
        return error

    def compiles(self):
        log = self.build / ".ninja_log"
        return (
            {line for line in log.read_text().splitlines() if ".o\t" in line or ".gch\t" in line}
            if log.exists()
            else set()
        )

    def objects(self):
        paths = (path for path in Path(self.build).rglob("*.o") if any(part.endswith(".dir") for part in path.parts))
        return {path: path.stat().st_mtime_ns for path in paths}


@pytest.fixture
def project(tmp_path, request):
    if sys.platform != "linux":
        pytest.skip("these tests use conda-forge's Linux compilers")
    return Project(tmp_path / getattr(request, "param", "a café"))
