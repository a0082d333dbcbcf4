"""The patch verbs on a made-up tree of PyTorch's size, with this repository's model and its 26 real patches.

Usage: python benchmarks/patches.py [--edit] [FOLDER]. A FOLDER keeps the tree and its archive for the next run.
"""

import argparse
import gzip
import os
import random
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from feedwright.patches.check import check
from feedwright.patches.parse import parse
from feedwright.patches.placing import as_written
from feedwright.patches.recipe import Listed
from feedwright.patches.series import merged
from feedwright.project import Project

ROOT = Path(__file__).parent.parent
FILES = 100_000


def make_tree(tree: Path, listed: Listed) -> None:
    """Slices of Python's own library compress as code does. A patched file holds its hunks' lines amid filler."""
    text = b"".join(path.read_bytes() for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
    chance = random.Random(0)
    for number in range(FILES):
        path = tree / f"third_party/part{number % 50}/src/module{number % 4000}/file{number}.cpp"
        path.parent.mkdir(parents=True, exist_ok=True)
        start = chance.randrange(len(text) - 10**6)
        path.write_bytes(text[start : start + min(int(chance.lognormvariate(8.4, 1.2)), 10**6)])
    for patch in merged(listed.series):
        for change in as_written(parse(Path(patch.file).read_bytes()).changes):
            (tree / change.old).parent.mkdir(parents=True, exist_ok=True)
            with (tree / change.old).open("ab") as file:
                for hunk in change.hunks:
                    file.write(b"".join(b"# %d\n" % chance.getrandbits(64) for _ in range(300)))
                    file.write(b"".join(hunk.side(b"-")))


def run(*command: object) -> float:
    """Returns the peak memory in MB."""
    process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_maxrss / 1024


def decompress(archive: Path) -> None:
    with gzip.open(archive) as stream:
        while stream.read(2**20):
            pass


def show(label: str, action, times: int = 3) -> None:
    seconds, cpu = [], sum(os.times()[:4])
    for _ in range(times):
        start = time.perf_counter()
        memory = action()
        seconds.append(time.perf_counter() - start)
    cpu = (sum(os.times()[:4]) - cpu) / times
    peak = f"{memory:6.0f} MB" if isinstance(memory, float) else ""
    print(f"{label:<40}{statistics.median(seconds):6.2f} s{cpu:7.2f} s of CPU{peak}", flush=True)


def main(folder: Path, with_edit: bool) -> None:
    def verb(*args: object) -> float:
        return run(sys.executable, "-m", "feedwright", "-C", project, "patches", *args)

    project, tree, archive = folder / "project", folder / "pytorch", folder / "pytorch.tar.gz"
    shutil.rmtree(project, ignore_errors=True)
    shutil.copytree(ROOT, project, ignore=shutil.ignore_patterns(".git", ".*_cache", ".venv", ".feedwright", "output"))
    listed = Listed.read(Project.open(project))
    if not archive.exists():
        make_tree(tree, listed)
        run("tar", "-C", folder, "-czf", archive, tree.name)
    print(f"{len(merged(listed.series))} patches, {len(listed.series)} series, {archive.stat().st_size / 1e6:.0f} MB")
    show("patches list", lambda: verb("list"), 5)
    show("patches check, folder", lambda: verb("check", "--source", tree), 5)
    show("check(), folder", lambda: check(listed.jobs, tree), 5)
    show("patches check, archive", lambda: verb("check", "--source", archive))
    show("decompression alone, Python's gzip", lambda: decompress(archive))
    if with_edit:
        show("patches edit, archive", lambda: verb("edit", "--source", archive), 1)
        show("patches edit, again", lambda: verb("edit", "--source", archive), 1)
        show("patches export", lambda: verb("export"), 1)
        show("patches rebase, folder", lambda: verb("rebase", "--source", tree), 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--edit", action="store_true", help="also time edit, export and rebase")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main((options.folder or Path(scratch)).absolute(), options.edit)
