"""Every verb that reads a recipe, by command and by library, and the verbs that look after the machine.

    python benchmarks/verbs.py [model] [hand-written] [machine] [--only PATTERN] [--size PATTERN]

Each cell is "command / library" in seconds. The other verbs have benchmarks of their own in this folder.
"""

import argparse
import itertools
import os
import re
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import projects
from timing import feedwright, process, show, timed

import feedwright as library
from feedwright.building import doctor
from feedwright.building.plan import plan
from feedwright.building.reuse import storage
from feedwright.comparison.explain import explain
from feedwright.demo import write_demo
from feedwright.patches import apply, check, listing
from feedwright.patches.recipe import Listed
from feedwright.system.cache import cache_dir
from feedwright.system.conda_build import engine_environment
from feedwright.system.tools import CONDA_BUILD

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


class Verb(NamedTuple):
    arguments: Callable[[], list[object]]
    call: Callable[[library.Project], object]
    before: Callable[[], object] = lambda: None


def verbs(folder: Path) -> dict[str, Verb]:
    project, copy = library.Project.open(folder), folder.with_name("copy")
    job, listed = project.jobs(["linux-64*"])[0].id, Listed.read(project)
    tree = projects.patched_files(folder.with_name("tree"), listed)
    archive = Path(shutil.make_archive(str(tree), "gztar", tree.parent, tree.name))
    versions = (f"2.13.{number}" for number in itertools.count(1))

    def unseen() -> None:
        for path in (folder / "recipe/meta.yaml", *folder.glob("recipe/*.sh")):
            path.write_text(f"{path.read_text()}\n# {uuid.uuid4()}\n")

    def fresh_tree() -> None:
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(tree, copy)

    def not_adopted() -> None:
        (folder / "recipe/model.py").unlink(missing_ok=True)
        (folder / "recipe/feedwright.lock").unlink(missing_ok=True)

    common = {
        "list": Verb(lambda: ["list"], lambda one: one.jobs()),
        "show": Verb(lambda: ["show", job], lambda one: one.resolve([job])),
        "explain": Verb(lambda: ["explain", job, "ninja"], lambda one: explain(one, job, "ninja")),
        "check": Verb(lambda: ["check"], library.check),
        "diff": Verb(lambda: ["diff", folder], lambda _: library.diff(folder, str(folder))),
        "build --dry-run": Verb(lambda: ["build", "--dry-run"], lambda one: plan(one, library.BuildOptions()).order()),
        "patches list": Verb(lambda: ["patches", "list"], lambda one: listing.describe(Listed.read(one))),
        "patches check": Verb(
            lambda: ["patches", "check", "--source", tree], lambda one: check.check(Listed.read(one).jobs, tree)
        ),
        "patches apply": Verb(
            lambda: ["patches", "apply", job, "--source", copy],
            lambda one: apply.apply(Listed.read(one, globs=[job]).jobs, copy),
            fresh_tree,
        ),
    }
    bump = Verb(
        lambda: ["bump", next(versions), "--source", archive],
        lambda one: library.bump(one, next(versions), source=archive),
        not_adopted if not project.model_file else lambda: None,
    )
    if project.model_file:
        generate = Verb(lambda: ["generate"], library.generate)
        return {"generate": generate} | common | ({} if project.release.path else {"bump": bump})
    first = {"check, a recipe not seen before": common["check"]._replace(before=unseen)}
    adopt = Verb(lambda: ["adopt", "--no-handover"], lambda one: library.adopt(one, handover=False), not_adopted)
    return first | common | {"adopt": adopt, "bump": bump}


def table(title: str, makers: dict[str, Callable[[Path], Path]], options: argparse.Namespace) -> None:
    rows: dict[str, dict[str, str]] = {}
    makers = {size: make for size, make in makers.items() if re.search(options.size, size)}
    for size, make in makers.items():
        with TemporaryDirectory() as scratch:
            folder = make(Path(scratch, "project"))
            for name, verb in verbs(folder).items():
                if re.search(options.only, name):
                    rows.setdefault(name, {})[size] = both_ways(folder, verb)
    print(f"| {title} | {' | '.join(makers)} |")
    for name, cells in rows.items():
        print(f"| `{name}` | {' | '.join(cells.get(size, '') for size in makers)} |", flush=True)


def both_ways(folder: Path, verb: Verb) -> str:
    command = timed(lambda: feedwright("-C", folder, *verb.arguments()), verb.before)
    call = timed(lambda: verb.call(library.Project.open(folder)), verb.before)
    return f"{command.wall:.2f} / {call.wall:.2f}"


def model(options: argparse.Namespace) -> None:
    grown = {size: lambda folder, size=size: projects.model(folder, size) for size in projects.SIZES}
    table("Model", {"toytorch": lambda folder: write_demo(folder).root} | grown, options)


def hand_written(options: argparse.Namespace) -> None:
    grown = {size: lambda folder, size=size: projects.feedstock(folder, size) for size in projects.SIZES}
    table("Hand-written", grown, options)
    if not options.only:
        with TemporaryDirectory() as scratch:
            folder, python = projects.feedstock(Path(scratch), projects.SIZES[0]), CONDA_BUILD.program("python")
            show("conda-build renders it", lambda: process(python, "-c", RENDER, cwd=folder, env=engine_environment()))


def machine(_: argparse.Namespace) -> None:
    show("--help", lambda: feedwright("--help"), runs=9)
    with TemporaryDirectory() as scratch:
        folder = write_demo(Path(scratch, "toytorch")).root
        index, os.environ["FEEDWRIGHT_CACHE_DIR"] = cache_dir("index"), str(Path(scratch, "cache"))
        shutil.copytree(index, cache_dir("index"), dirs_exist_ok=True)
        for files in (20_000, 200_000):
            rows = {
                "doctor": Verb(lambda: ["doctor"], lambda _: doctor.examine()),
                "clean": Verb(lambda: ["clean"], lambda _: storage.clean()),
            }
            for name, verb in rows.items():
                filled = verb._replace(before=lambda files=files: fill_cache(files))
                print(f"| `{name}`, {files:,} files in the cache | {both_ways(folder, filled)} |", flush=True)


def fill_cache(files: int) -> None:
    for number in range(len(os.listdir(cache_dir("packages"))) - 1, files // 100):
        (package := cache_dir("packages") / f"package{number}").mkdir()
        for name in range(100):
            (package / str(name)).touch()


if __name__ == "__main__":
    parts = {"model": model, "hand-written": hand_written, "machine": machine}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--only", default="", help="the verbs that match this pattern")
    parser.add_argument("--size", default="", help="the sizes that match this pattern")
    chosen = parser.parse_args()
    for part in chosen.parts:
        parts[part](chosen)
