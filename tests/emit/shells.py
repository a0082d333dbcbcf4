"""Generates recipes from models built in a test, and runs their scripts in real shells."""

import json
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest
from support import write

from feedwright.emit import v0, v1
from feedwright.emit.common import Inputs
from feedwright.model import About, Recipe
from feedwright.model.flat import flatten
from feedwright.model.recipe import Release
from feedwright.system.cache import cache_dir
from feedwright.system.channels import Channels
from feedwright.system.environments import install

needs_wine = pytest.mark.skipif(not shutil.which("wine"), reason="Wine is not installed")
ABOUT = About(home="https://example.org", summary="A test", license="MIT", license_file="LICENSE")


def flat_of(outputs, windows=True, **fields):
    recipe = Recipe(outputs=outputs, **{"about": ABOUT, **fields})
    return flatten(recipe, Release(version="1.0", path="source"), None, windows)


def texts_of(flat, steps=None, formats=(v0, v1)):
    inputs = Inputs(lambda entry, suffix: steps[entry.value.name + suffix], lambda patch: patch.path)
    return {name: text for format in formats for name, text in format.render(flat, inputs).items()}


def write_recipe(folder, texts):
    crlf = {name: text.replace("\n", "\r\n") for name, text in texts.items() if name.endswith(".bat")}
    return write(folder, {**texts, **crlf, "source/LICENSE": "MIT"})


def run_bash(script, variables, cwd=None):
    env = {"PATH": os.defpath, **{name: str(value) for name, value in variables.items()}}
    return subprocess.run(["bash", script], env=env, cwd=cwd, capture_output=True, text=True, check=False)


@cache
def windows_environment(name, *specs):
    """conda-forge's packages for Windows."""
    prefix = cache_dir("tools") / f"test-windows-{name}"
    if not (prefix / ".complete").exists():
        install(Channels().solve(specs, "win-64", virtual={"__win": "10"}), prefix, "win-64", link_scripts=False)
        (prefix / ".complete").touch()
    return prefix


def windows_python():
    return windows_environment("python", "python 3.12.*") / "python.exe"


def dos(path):
    return "Z:" + str(path).replace("/", "\\")


def run_cmd(script, variables, cwd=None, timeout=180):
    env = {"PATH": os.environ["PATH"], "WINEPREFIX": str(cache_dir("tools") / "test-wine"), "WINEDEBUG": "-all"}
    env |= {name: dos(value) if isinstance(value, Path) else value for name, value in variables.items()}
    # Wine's services would hold a pipe open after the run, and python.exe cannot write to a file that Unix opened.
    log = Path(script).with_suffix(".log")
    runner = write(log.parent, {"runner.bat": f"@cmd /d /c {dos(script)} > {dos(log)} 2>&1 < NUL\r\n"}) / "runner.bat"
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    done = subprocess.run(
        ["wine", "cmd", "/d", "/c", dos(runner)], env=env, cwd=cwd, timeout=timeout, check=False, **quiet
    )
    done.stdout = done.stderr = log.read_text(errors="replace")
    return done


RECORDER = """import json, os, sys
json.dump({"arguments": sys.argv[1:], "environment": dict(os.environ)}, open(os.environ["RECORD"], "w"))
sys.exit(int(os.environ.get("STATUS", 0)))
"""
"""Stands in for handover.py."""


def recorded(path):
    return json.loads(path.read_text())
