"""A job's sources on this machine, and digests of their content."""

import os
import re
import shutil
import stat
import tarfile
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from feedwright.errors import InputError, Place
from feedwright.events import Reporter
from feedwright.resolved import ResolvedSource
from feedwright.system.cache import cache_dir
from feedwright.system.downloads import download
from feedwright.system.files import digest, replacing, sha256_of

_GIT_STATE = ("HEAD", "packed-refs", "refs", "reftable")
_BATCH = 512


def _entries(
    folder: str, without: Collection[str], walked: list[Path], is_repository: bool = False
) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """Each with whether it is a link that leads out of the `walked` folders, and so stands for what is there."""
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    for entry in entries:
        # Of a repository, only what `git describe` reads can reach a package.
        if entry.path in without or (is_repository and entry.name not in _GIT_STATE):
            continue
        follow = entry.is_symlink() and _leads_out(entry, without, walked)
        yield entry, follow
        if entry.is_dir(follow_symlinks=follow):
            walked += [Path(entry.path).resolve()] * follow
            yield from _entries(entry.path, without, walked, entry.name == ".git")
        elif entry.name == ".git":
            for repository in _repositories(Path(entry.path)):
                yield from _entries(str(repository), without, walked, is_repository=True)


def _repositories(pointer: Path) -> Iterator[Path]:
    """In a worktree or a submodule, .git is a file that names the folder. A worktree's names the shared one in turn."""
    while pointer.is_file():
        folder = pointer.parent / os.fsdecode(pointer.read_bytes()).removeprefix("gitdir:").strip()
        if not folder.is_dir():
            return
        yield folder
        pointer = folder / "commondir" if pointer.name == ".git" else folder


def _leads_out(link: os.DirEntry[str], without: Collection[str], walked: list[Path]) -> bool:
    target = Path(os.path.realpath(link))
    known = any(map(target.is_relative_to, [*walked, *map(Path, without)])) or walked[0].is_relative_to(target)
    return not known and os.access(target, os.R_OK)


def tree_digest(folder: Path, without: Collection[Path] = (), names_only: tuple[str, ...] = ()) -> str:
    """Names, content, links and execute bits count. Times do not, nor the content of files that end in `names_only`."""

    def describe(entry: os.DirEntry[str], follow: bool) -> tuple[str, str, bool]:
        name, mode = entry.path[len(str(folder)) :], entry.stat(follow_symlinks=follow).st_mode
        if stat.S_ISREG(mode):
            return name, "" if name.endswith(names_only) else sha256_of(Path(entry.path)), bool(mode & stat.S_IXUSR)
        return name, os.readlink(entry.path) if stat.S_ISLNK(mode) else "", False

    made_for_them = {str(parent) for path in without for parent in path.parents}
    found = _entries(str(folder), set(map(str, without)), [folder.resolve()])
    entries = [(entry, follow) for entry, follow in found if entry.path not in made_for_them]
    batches = (entries[start : start + _BATCH] for start in range(0, len(entries), _BATCH))
    with ThreadPoolExecutor(2) as pool:
        return digest(list(pool.map(lambda batch: digest([describe(*one) for one in batch]), batches)))


def _times(path: Path, without: Collection[Path]) -> str:
    if path.is_dir():
        entries = _entries(str(path), set(map(str, without)), [path.resolve()])
        found = [(entry.path, entry.stat(follow_symlinks=follow)) for entry, follow in entries]
    else:
        found = [("", path.stat())]
    return digest([(name, one.st_mtime_ns, one.st_ctime_ns) for name, one in found if not stat.S_ISDIR(one.st_mode)])


@dataclass(frozen=True)
class Snapshot:
    digest: str
    moved_on: Callable[[], bool] = lambda: False
    """Whether it was written to since. Times show that even where the old content is back."""

    @classmethod
    def of(cls, path: Path, without: Collection[Path]) -> "Snapshot":
        before = _times(path, without)
        content = tree_digest(path, without) if path.is_dir() else sha256_of(path)
        return cls(content, lambda: _times(path, without) != before)


def source_snapshot(source: ResolvedSource, without: Collection[Path], report: Reporter) -> Snapshot:
    """Random for a source whose content cannot be known beforehand, such as a branch, so that it is never skipped."""
    if source.path:
        if not Path(source.path).exists():
            raise InputError(f"there is no source folder {source.path}", source.place)
        return Snapshot.of(Path(source.path), without)
    if source.urls:
        return Snapshot(source.sha256.lower() or sha256_of(download(source.urls, "", source.place, report)))
    return Snapshot(source.git_rev if re.fullmatch(r"[0-9a-f]{40}", source.git_rev) else os.urandom(16).hex())


def as_folder(source: Path) -> Path:
    """The folder itself, or the archive unpacked into the cache, without its single top folder."""
    if not source.exists():
        raise InputError("no such folder or archive", Place(str(source)))
    if source.is_dir():
        return source.resolve()
    target = cache_dir("sources") / sha256_of(source)
    with FileLock(cache_dir("locks") / f"{target.name}.lock"):
        if not target.exists():
            with replacing(target) as draft:
                try:
                    shutil.unpack_archive(source, draft, **({} if source.suffix == ".zip" else {"filter": "data"}))  # type: ignore[arg-type]
                except (shutil.ReadError, tarfile.TarError, EOFError) as error:
                    raise InputError(f"cannot unpack this archive: {error}", Place(str(source))) from None
    os.utime(target)
    inside = list(target.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else target
