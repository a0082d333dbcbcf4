"""The verbs that solve, build or take packages, at PyTorch's size and at ten times that.

    python benchmarks/large.py [jobs] [packages] [importing] [demo]

Each cell is "command / library" in seconds, and the peak memory of the command's largest process.
"""

import argparse
import io
import json
import os
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import projects
import zstandard
from rattler.package_streaming import extract
from timing import feedwright, timed

import feedwright as library
from feedwright.building.lock_environments import lock
from feedwright.ci.run import ci
from feedwright.demo import write_demo
from feedwright.patches.importing import import_patches
from feedwright.system.cache import cache_dir
from feedwright.system.files import remove


def row(name: str, arguments: list[object], call: Callable[[], object], before: Callable = lambda: None) -> None:
    by_command, by_library = timed(lambda: feedwright(*arguments), before), timed(call, before)
    print(f"| {name} | {by_command.wall:.2f} / {by_library.wall:.2f} | {by_command.megabytes:.0f} MB |", flush=True)


def jobs(scratch: Path, times: int) -> None:
    """toytorch with PyTorch's number of jobs, since a job that is not built costs the same in both."""
    folder = write_demo(scratch / "toytorch").root
    with (folder / "conda_build_config.yaml").open("a") as variants:
        variants.write("flavour:\n" + "".join(f"  - f{number}x\n" for number in range(8 * times)))
    projects.plant(folder / "recipe/model.py", "env=[", 'env=[Env("FLAVOUR", str(key("flavour"))),')
    library.generate(library.Project.open(folder))
    row(f"`lock`, {16 * times} jobs", ["-C", folder, "lock"], lambda: lock(library.Project.open(folder)))
    one = library.Project.open(folder).jobs()[0].id
    options = library.BuildOptions(globs=(one,), locked=True)
    feedwright("-C", folder, "ci", one, "--locked")
    row(
        f"`ci --locked`, one built job of {16 * times}",
        ["-C", folder, "ci", one, "--locked"],
        lambda: ci(library.Project.open(folder), options),
    )


def multiplied(package: Path, folder: Path, times: int) -> Path:
    """With more copies of each file beside it, so that the libraries among them still load."""
    tree, made = folder / package.stem, folder / package.name
    extract(package, tree)
    listed = json.loads((tree / "info/paths.json").read_text())
    origins = {entry["_path"]: entry["_path"] for entry in listed["paths"]}
    for entry in [entry for entry in listed["paths"] if not entry["_path"].startswith("etc/")]:
        for number in range(1, times):
            name = os.path.join(os.path.dirname(entry["_path"]), f"c{number}{os.path.basename(entry['_path'])}")
            origins[name] = entry["_path"]
            listed["paths"].append(entry | {"_path": name})
    (tree / "info/paths.json").write_text(json.dumps(listed))
    info = {name: name for name in (str(path.relative_to(tree)) for path in tree.glob("info/**/*") if path.is_file())}
    with zipfile.ZipFile(made, "w") as outer:
        outer.writestr("metadata.json", '{"conda_pkg_format_version": 2}')
        for section, files in (("pkg", origins), ("info", info)):
            packed = io.BytesIO()
            with zstandard.open(packed, "wb", closefd=False) as stream, tarfile.open(None, "w|", stream) as archive:
                for name, origin in files.items():
                    archive.add(tree / origin, name)
            outer.writestr(f"{section}-{package.stem}.tar.zst", packed.getbuffer())
    return made


def packages(scratch: Path, times: int) -> None:
    files = projects.packages()
    files = [multiplied(file, scratch, times) for file in files] if times > 1 else files

    def not_unpacked() -> None:
        for file in files:
            for path in cache_dir("packages").glob(f"{file.stem}*"):
                remove(path)

    row(f"`audit`, 2.13.0 with {times}x its files", ["audit", *files], lambda: library.audit(files))
    row(f"`smoke`, 2.13.0 with {times}x its files", ["smoke", *files], lambda: library.smoke(files), not_unpacked)
    not_unpacked()


def importing(scratch: Path, times: int) -> None:
    origin, target = projects.feedstock(scratch / "origin", projects.SIZES[0 if times == 1 else 2]), scratch / "project"

    def empty() -> None:
        remove(target)
        write_demo(target)

    name = f"`patches import`, {len(list(origin.glob('recipe/**/*.patch')))} patches"
    arguments = ["-C", target, "patches", "import", origin]
    row(name, arguments, lambda: import_patches(library.Project.open(target), origin), empty)


def demo(scratch: Path, times: int) -> None:
    """It has one size. Each run is in a new folder, and finds the objects that a first run has cached."""
    if times == 1:
        feedwright("demo", scratch / "first")
        options = library.BuildOptions(globs=("*-cpu-generic",))
        row("`demo`", ["demo", scratch / "second"], lambda: library.build(write_demo(scratch / "third"), options))


if __name__ == "__main__":
    parts = {"jobs": jobs, "packages": packages, "importing": importing, "demo": demo}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10])
    chosen = parser.parse_args()
    for part in chosen.parts:
        for times in chosen.times:
            with TemporaryDirectory() as scratch:
                parts[part](Path(scratch), times)
