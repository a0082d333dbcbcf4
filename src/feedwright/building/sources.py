"""A job's sources on this machine, and digests of their content."""

import os
import re
import shutil
import stat
import tarfile
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from feedwright.errors import InputError, Place
from feedwright.events import Reporter
from feedwright.resolved import ResolvedSource
from feedwright.world.cache import cache_dir
from feedwright.world.downloads import download
from feedwright.world.files import digest, replacing, sha256_of

_GIT_STATE = ("HEAD", "packed-refs", "refs")
_BATCH = 512


def _entries(folder: str, without: Collection[str], walked: list[Path]) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """Each with whether it is a link that leads out of the `walked` folders, and so stands for what is there."""
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    for entry in entries:
        # Of a repository, only what `git describe` reads can reach a package.
        if entry.path in without or (os.path.basename(folder) == ".git" and entry.name not in _GIT_STATE):
            continue
        follow = entry.is_symlink() and _leads_out(entry, without, walked)
        yield entry, follow
        if entry.is_dir(follow_symlinks=follow):
            walked += [Path(entry.path).resolve()] * follow
            yield from _entries(entry.path, without, walked)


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

    entries = list(_entries(str(folder), set(map(str, without)), [folder.resolve()]))
    batches = (entries[start : start + _BATCH] for start in range(0, len(entries), _BATCH))
    with ThreadPoolExecutor(2) as pool:
        return digest(list(pool.map(lambda batch: digest([describe(*one) for one in batch]), batches)))


def source_digest(source: ResolvedSource, without: Collection[Path], report: Reporter) -> str:
    """Random for a source whose content cannot be known beforehand, such as a branch, so that it is never skipped."""
    if source.path:
        if Path(source.path).is_file():
            return sha256_of(Path(source.path))
        if not Path(source.path).is_dir():
            raise InputError(f"there is no source folder {source.path}", source.place)
        return tree_digest(Path(source.path), without)
    if source.urls:
        return source.sha256.lower() or sha256_of(download(source.urls, "", source.place, report))
    return source.git_rev if re.fullmatch(r"[0-9a-f]{40}", source.git_rev) else os.urandom(16).hex()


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
