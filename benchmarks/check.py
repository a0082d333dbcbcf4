"""`feedwright check` beside stock conda-build rendering the same 16 jobs, and at ten times the size.

    python benchmarks/check.py [baseline] [scaling]

Each figure is in wall-clock seconds: the median of three runs, or one run where that takes over five seconds.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from feedwright.checks import check
from feedwright.project import Project
from feedwright.world.conda_build import engine_environment
from feedwright.world.tools import CONDA_BUILD

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from checks.check_support import copy_feedstock, copy_model, plant

RENDER = """
import logging, pathlib
from conda_build import api
logging.disable(logging.WARNING)
for path in sorted(pathlib.Path(".ci_support").glob("*.yaml")):
    target = "-".join(path.stem.split("-")[:2])
    platform, arch = {"linux-aarch64": "linux-64", "osx-64": "osx-arm64"}.get(target, target).split("-")
    assert api.render("recipe", variant_config_files=[str(path)], platform=platform, arch=arch,
                      finalize=False, bypass_env_check=True, no_download_source=True, verbose=False)
"""


def seconds(action: Callable[[], object], before: Callable[[], object] = lambda: None) -> float:
    times = []
    for _ in range(3):
        before()
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
        if times[0] > 5:
            break
    return statistics.median(times)


def command(folder: Path) -> None:
    # An installed package has its bytecode; a checkout gets it from the first run.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    run = [sys.executable, "-m", "feedwright", "-C", folder, "check"]
    done = subprocess.run(run, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def make_unseen(folder: Path) -> None:
    """Changes every file whose results are kept."""
    for path in (folder / "recipe/meta.yaml", *folder.glob("recipe/*.sh")):
        path.write_text(f"{path.read_text()}\n# {uuid.uuid4()}\n")


def baseline(root: Path) -> None:
    model, feedstock = copy_model(root / "model"), copy_feedstock(root / "feedstock")
    render = [CONDA_BUILD.program("python"), "-c", RENDER]
    stock = seconds(
        lambda: subprocess.run(render, cwd=feedstock, env=engine_environment(), check=True, capture_output=True)
    )
    print(f"{'conda-build renders the hand-written recipe':48}{stock:7.2f} s")
    command(model)
    for name, folder, before in (
        ("model", model, lambda: None),
        ("hand-written, unseen", feedstock, lambda: make_unseen(feedstock)),
        ("hand-written, repeat", feedstock, lambda: None),
    ):
        for way, run in (("command", command), ("library", lambda one: check(Project.open(one)))):
            took = seconds(lambda: run(folder), before)  # noqa: B023
            print(f"{f'check, {name}, {way}':48}{took:7.2f} s {stock / took:6.1f}x")


def grow_model(folder: Path, what: str) -> None:
    model = folder / "recipe/model.py"
    if what == "jobs":
        with (folder / "conda_build_config.yaml").open("a") as file:
            file.write("flavour:\n" + "".join(f"  - f{number}\n" for number in range(10)))
        plant(model, "\nhost = [", '\nhost = [when(key("flavour").is_("f0"), "extra"),')
    elif what == "requirements":
        plant(model, "\nhost = [", '\nhost = [[when(linux, f"package{n}") for n in range(540)],')
    elif what == "skips":
        plant(folder / "recipe/skips.py", "everywhere = [", 'everywhere = [[f"test_more{n}" for n in range(1200)],')


def grow_feedstock(folder: Path, what: str) -> None:
    recipe = folder / "recipe/meta.yaml"
    text = recipe.read_text()
    if what == "jobs":
        for path in folder.glob(".ci_support/*.yaml"):
            path.write_text(f"{path.read_text()}flavour:\n" + "".join(f"- f{number}\n" for number in range(10)))
        text = re.sub(r"(?m)^( +)- zlib$", r'\g<0>\n\1- extra  # [flavour == "f0"]', text)
    elif what == "requirements":
        text = re.sub(
            r"(?m)^( +)- zlib$", r"\g<0>" + "".join(rf"\n\1- package{n}  # [linux]" for n in range(540)), text
        )
    elif what == "skips":
        more = "".join(f'        {{% set skips = skips ~ " or test_more{n}" %}}\n' for n in range(1200))
        text = text.replace("        # minor tolerance", f"{more}        # minor tolerance")
    recipe.write_text(text)


def scaling(root: Path) -> None:
    for kind, copy, grow in (("model", copy_model, grow_model), ("hand-written", copy_feedstock, grow_feedstock)):
        base = 0.0
        for what in ("nothing", "jobs", "requirements", "skips"):
            folder = copy(root / f"{kind}-{what}")
            grow(folder, what)
            took = seconds(lambda: command(folder), lambda: kind == "model" or make_unseen(folder))  # noqa: B023
            base, label = base or took, kind if what == "nothing" else f"{kind}, ten times the {what}"
            print(f"{label:48}{took:7.2f} s {took / base:6.1f} times")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (baseline, scaling):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(scratch))
