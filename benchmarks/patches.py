"""The patch verbs on a made-up tree of PyTorch's size, with this repository's model and its 26 real patches.

Usage: python benchmarks/patches.py [--edit] [FOLDER]. A FOLDER keeps the tree and its archive for the next run.
"""

import argparse
import gzip
import random
import shutil
import sysconfig
import tempfile
from pathlib import Path

from projects import patched_files
from timing import Ended, feedwright, process, show

from feedwright.patches.check import check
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
    patched_files(tree, listed)


def decompress(archive: Path) -> None:
    with gzip.open(archive) as stream:
        while stream.read(2**20):
            pass


def by_hand(archive: Path, folder: Path) -> None:
    folder.mkdir()
    process("tar", "-C", folder, "-xf", archive)
    author = "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0"
    for arguments in (["init"], ["add", "."], ["commit", "--quiet", "--message=Source"]):
        process("git", *author, "-C", folder, *arguments)


def main(folder: Path, with_edit: bool) -> None:
    def verb(*args: object) -> Ended:
        return feedwright("-C", project, "patches", *args)

    project, tree, archive = folder / "project", folder / "pytorch", folder / "pytorch.tar.gz"
    shutil.rmtree(project, ignore_errors=True)
    shutil.copytree(ROOT, project, ignore=shutil.ignore_patterns(".git", ".*_cache", ".venv", ".feedwright", "output"))
    listed = Listed.read(Project.open(project))
    if not archive.exists():
        make_tree(tree, listed)
        process("tar", "-C", folder, "-czf", archive, tree.name)
    print(f"{len(merged(listed.series))} patches, {len(listed.series)} series, {archive.stat().st_size / 1e6:.0f} MB")
    show("patches list", lambda: verb("list"), runs=5)
    show("patches check, folder", lambda: verb("check", "--source", tree), runs=5)
    show("check(), folder", lambda: check(listed.jobs, tree), runs=5)
    show("patches check, archive", lambda: verb("check", "--source", archive))
    show("decompression alone, Python's gzip", lambda: decompress(archive))
    if with_edit:
        show("tar, git add and git commit, by hand", lambda: by_hand(archive, project / "by-hand"), runs=1)
        show("patches edit, archive", lambda: verb("edit", "--source", archive), runs=1)
        show("patches edit, again", lambda: verb("edit", "--source", archive), runs=1)
        show("patches export", lambda: verb("export"), runs=1)
        show("patches rebase, folder", lambda: verb("rebase", "--source", tree), runs=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--edit", action="store_true", help="also time edit, export and rebase")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main((options.folder or Path(scratch)).absolute(), options.edit)
