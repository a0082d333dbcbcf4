"""Keeps the cache bounded."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from feedwright.errors import MachineError
from feedwright.system import seals
from feedwright.system.cache import MARK, cache_dir, cache_limit, work_dir
from feedwright.system.files import remove
from feedwright.system.package_cache import is_sound

_TRIM_EVERY_SECONDS = 3600
_KEPT_BY_CLEAN = ("tools", "index", "runs", "locks")


def _gate() -> FileLock:
    return FileLock(cache_dir("runs") / "gate")


@contextmanager
def in_use() -> Iterator[None]:
    """Marks the cache as in use by a build, so that nothing is removed from under it."""
    mark = FileLock(cache_dir("runs") / f"{os.urandom(8).hex()}.run")
    with _gate():
        mark.acquire()
    try:
        yield
    finally:
        mark.release()
        with suppress(OSError):
            os.unlink(mark.lock_file)


@contextmanager
def _alone() -> Iterator[None]:
    """Raises Timeout while a build runs, and keeps one from starting."""
    with _gate():
        for path in cache_dir("runs").glob("*.run"):
            with FileLock(path, timeout=0):
                pass
            path.unlink(missing_ok=True)
        yield


def size_of(path: Path) -> int:
    files = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    total = 0
    for file in files if path.is_dir() else [str(path)]:
        with suppress(OSError):
            total += os.lstat(file).st_size
    return total


def parts() -> dict[str, Path]:
    return {mark.parent.name: mark.parent for mark in sorted(cache_dir().glob(f"*/{MARK}"))} | {"work": work_dir()}


def clean(*, everything: bool = False) -> int:
    """Removes all but the tools and the channel index; with `everything`, those too. Returns the bytes freed."""
    try:
        with _alone():
            doomed = [
                path for name, path in parts().items() if name not in (("runs",) if everything else _KEPT_BY_CLEAN)
            ]
            freed = sum(map(size_of, doomed))
            for path in doomed:
                remove(path)
            return freed
    except Timeout:
        raise MachineError("a build is using the cache", hint="try again when it has ended") from None


def trim(*, now: bool = False) -> None:
    """Removes what was used longest ago until the cache is within its limit. The compiler cache trims itself."""
    stamp = cache_dir("runs") / "trimmed"
    if not now and stamp.exists() and time.time() - stamp.stat().st_mtime < _TRIM_EVERY_SECONDS:
        return
    with suppress(Timeout), _alone():
        stamp.touch()
        folders = parts()
        whole = [folders.pop(name) for name in (*_KEPT_BY_CLEAN, "objects") if name in folders]
        sizes = {path: size_of(path) for folder in folders.values() for path in folder.glob("[!.]*")}
        excess = sum(sizes.values()) + sum(map(size_of, whole)) - cache_limit()
        for path in sorted(sizes, key=lambda path: max(path.lstat().st_mtime, path.lstat().st_ctime)):
            if excess > 0:
                remove(path)
                remove(seals.seal_file(path))
                excess -= sizes[path]


def damaged() -> list[Path]:
    """Returns what in the cache is no longer as it was made. Each is made again when it is next needed."""
    folders = [*(path for name, path in parts().items() if name != "packages"), *cache_dir("downloads").glob("*/")]
    sealed = (path for folder in folders for path in seals.sealed_in(folder))
    found = [path for path in sealed if path.exists() and not seals.is_intact(path)]
    return found + [path for path in sorted(cache_dir("packages").glob("[!.]*/")) if not is_sound(path)]
