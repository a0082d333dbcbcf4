"""`list`, `check` and `patches list` on real feedstocks: a first run, a repeat, and a stock render of one job.

    python benchmarks/reading.py FOLDER [--only PATTERN] [--no-stock]

FOLDER holds a checkout of each feedstock. A first run has the tools, but no render or finding in its cache.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import timed

from feedwright import Project
from feedwright.system.cache import cache_dir
from feedwright.system.conda_build import engine_environment
from feedwright.system.files import remove
from feedwright.system.machine import native_platform
from feedwright.system.tools import CONDA_BUILD, GIT_AND_PATCH, SHELLCHECK

VERBS = ("list", "check", "patches list")
STOCK_V0 = """
import sys
from conda_build import api
api.render("recipe", variant_config_files=sys.argv[1:], finalize=False, bypass_env_check=True, no_download_source=True)
"""
STOCK_V1 = """
import sys, rattler_build
rattler_build.build_recipes(["recipe/recipe.yaml"], variant_config=sys.argv[1:], render_only=True)
"""


def seconds(command: list[object], folder: Path, env: dict[str, str], runs: int, worst_status: int = 0) -> str:
    """Returns the wall and CPU time. `check` ends with 1 if it has findings."""
    statuses = []

    def run() -> None:
        done = subprocess.run(list(map(str, command)), cwd=folder, env=env, capture_output=True, check=False)
        statuses.append(done.returncode)

    timing = timed(run, runs=runs)
    return f"{timing.wall:.2f} ({timing.cpu:.2f})" if max(statuses) <= worst_status else f"exit {max(statuses)}"


def stock(folder: Path) -> str:
    project = Project.open(folder)
    names = (native_platform(), native_platform().replace("-", "_"))
    if not (files := [path for path in project.ci_support_files if path.name.startswith(names)]):
        return "no job file"
    if project.format == "v1":
        return seconds([sys.executable, "-Wignore", "-c", STOCK_V1, files[0]], folder, dict(os.environ), 1)
    return seconds([CONDA_BUILD.program("python"), "-c", STOCK_V0, files[0]], folder, engine_environment(), 1)


def row(folder: Path, cache: Path) -> list[str]:
    cells, env = [], os.environ | {"FEEDWRIGHT_CACHE_DIR": str(cache)}
    for verb in VERBS:
        for part in ("rendered", "shellcheck"):
            remove(cache / part)
        command: list[object] = [sys.executable, "-m", "feedwright", *verb.split()]
        cells += [seconds(command, folder, env, runs, worst_status=1) for runs in (1, 3)]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--no-stock", action="store_true")
    arguments = parser.parse_args()
    for tool in (CONDA_BUILD, GIT_AND_PATCH, SHELLCHECK):
        tool.ensure()
    titles = ["feedstock", *(f"{verb}, {run}" for verb in VERBS for run in ("first", "repeat")), "stock, one job"]
    print("seconds (of CPU)", " | ".join(titles), sep="\n")
    with TemporaryDirectory() as cache:
        Path(cache, "tools").symlink_to(cache_dir("tools"))
        for folder in sorted(path.parent for path in arguments.folder.resolve().glob("*/recipe")):
            if re.search(arguments.only, folder.name):
                cells = [folder.name, *row(folder, Path(cache)), "-" if arguments.no_stock else stock(folder)]
                print(" | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
