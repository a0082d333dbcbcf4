"""Where a recipe.yaml is built.

rattler-build names its folders after each package. Scripts run in folders that are the same for all packages and in
both formats, so that compiled objects, build trees and kept environments fit each other. rattler-build's lead there.
"""

import mmap
import os
import shlex
import shutil
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

SCRIPT_MARK = "feedwright runs the script"
_PREFIX_LENGTH = 255
_IN_PLACE_OF_BASH = """\
#!/bin/sh
case "$1" in
  */conda_build.sh) /usr/bin/env -0 > {variables} && echo {mark} ;;
  *) exec {bash} "$@" ;;
esac
"""


def _padded(path: Path) -> Path:
    return Path(f"{path}{'_placehold' * 30}"[:_PREFIX_LENGTH])


@dataclass(frozen=True)
class Places:
    work: Path
    build: Path
    host: Path


class Folders:
    def __init__(self, scratch: Path) -> None:
        self.ours = Places(scratch / "work", scratch / "_build_env", _padded(scratch / "_h_env"))
        self._root = scratch / "rattler"
        self.output, self.channel, self.temporary = (self._root / name for name in ("output", "channel", "temporary"))
        self.programs, self.variables = self._root / "programs", self._root / "variables"
        self.inherited, self.made = self._root / "inherited", scratch / "made"

    def prepare(self, source_cache: str, programs: list[str]) -> None:
        """Also puts a stand-in for bash on PATH, which only tells us that a script is due."""
        for folder in (self.output, self.programs, self.made):
            folder.mkdir(parents=True)
        if source_cache:
            (self.output / "src_cache").symlink_to(source_cache)
        for program in map(Path, programs):
            (self.programs / program.name).symlink_to(program)
        words = {"variables": str(self.variables), "mark": SCRIPT_MARK, "bash": shutil.which("bash") or "/bin/bash"}
        (self.programs / "bash").write_text(_IN_PLACE_OF_BASH.format(**{k: shlex.quote(v) for k, v in words.items()}))
        (self.programs / "bash").chmod(0o755)
        os.environ["PATH"] = f"{self.programs}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        os.environ["RATTLER_CACHE_DIR"] = str(self._root / "cache")

    def theirs(self, package: str) -> Places:
        folder = self.output / "bld" / f"rattler-build_{package}"
        return Places(folder / "work", folder / "build_env", _padded(folder / "host_env"))

    def staged(self, staging: str) -> Path:
        """Returns where a staging output's `work` folder, and rattler-build's `cache` of its files, are kept."""
        return self._root / staging


def remove(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        path.unlink()
    elif path.exists():
        for parent, folders, _ in os.walk(path):  # build tools leave read-only folders behind
            for folder in (os.path.join(parent, name) for name in folders):
                if not os.access(folder, os.W_OK | os.R_OK | os.X_OK) and not os.path.islink(folder):
                    os.chmod(folder, 0o700)
        shutil.rmtree(path)


def link(path: Path, target: Path) -> None:
    remove(path)
    path.symlink_to(target)


def swap(folder: Path, link_to_it: Path) -> None:
    """Moves a folder to where the link is, and leaves a link to it behind."""
    link_to_it.unlink()
    folder.rename(link_to_it)
    folder.symlink_to(link_to_it)


def files_in(folder: Path, start: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yields all but folders, each with its path inside `folder`."""
    with os.scandir(folder / start) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from files_in(folder, f"{start}{entry.name}/")
            else:
                yield start + entry.name, entry


def change_times(folder: Path) -> dict[str, int]:
    return {name: entry.stat(follow_symlinks=False).st_ctime_ns for name, entry in files_in(folder)}


def move_files(source: Path, target: Path, *, replace: bool) -> None:
    for name, entry in list(files_in(source)):
        if replace or not os.path.lexists(target / name):
            remove(target / name)
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            os.rename(entry.path, target / name)


def relocate(prefix: Path, new: Path, unchanged: Mapping[str, int]) -> None:
    """Writes another path of the same length in place of the prefix's own, as installing the files would."""
    for name, entry in list(files_in(prefix)):
        if unchanged.get(name) == entry.stat(follow_symlinks=False).st_ctime_ns:
            continue
        if entry.is_symlink() and str(prefix) in (target := os.readlink(entry.path)):
            link(Path(entry.path), Path(target.replace(str(prefix), str(new))))
        elif entry.is_file(follow_symlinks=False):
            replace_in(Path(entry.path), bytes(prefix), bytes(new))


def replace_in(file: Path, old: bytes, new: bytes) -> None:
    """The file keeps its time, on which Python's bytecode depends."""
    before = file.stat()
    if before.st_size < len(old):
        return
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        at = content.find(old, 0)
    if at < 0:
        return
    file.chmod(before.st_mode | stat.S_IWUSR)
    with file.open("r+b") as writable, mmap.mmap(writable.fileno(), 0) as content:
        while at >= 0:
            content[at : at + len(old)] = new
            at = content.find(old, at + len(old))
    file.chmod(before.st_mode)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
