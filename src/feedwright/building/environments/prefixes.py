"""Environments that are kept from one output, and one run, to the next.

Before each use, whatever was added, changed or removed since the last install is undone. Their files are hard links
into the package cache, so a script that writes into one writes into the cache, and into every other environment.
That is noticed: the package is dropped from the cache, and from then on the project gets copies.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from rattler import RepoDataRecord

from feedwright.building.environments import bytecode
from feedwright.system.cache import cache_dir
from feedwright.system.environments import install
from feedwright.system.files import digest, remove

_SEAL = "conda-meta/.sealed"
_NEVER = 2**63


class SharedFileEdited(Exception):
    """What was built in this environment may have seen another job's edit, so it must be built again."""


class _Installed(msgspec.Struct):
    name: str
    version: str
    build: str
    files: list[str] = []
    sha256: str = ""

    @property
    def unpacked(self) -> Path:
        return cache_dir("packages") / f"{self.name}-{self.version}-{self.build}"

    @property
    def has_link_script(self) -> bool:
        return not {f"bin/.{self.name}-post-link.sh", f"Scripts/.{self.name}-post-link.bat"}.isdisjoint(self.files)


class _Seal(msgspec.Struct):
    copied: bool
    files: dict[str, tuple[int, int, int, int]]
    """Inode, size, mode and mtime. For a copy, the ctime, which a script cannot set back; links all share one."""
    damaged: set[str] | None = None
    """The packages to install again. None while the environment is in use."""


def _aside(prefix: Path) -> Path:
    return prefix.parent.parent / f"kept{prefix.name[:6]}"


def put_aside(prefix: Path) -> None:
    """In place of removing it."""
    if (prefix / _SEAL).exists():
        remove(_aside(prefix))
        prefix.rename(_aside(prefix))
    else:
        remove(prefix)


def _walk(folder: str, lead: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Files and links by relative path, and each folder after its content with a final slash."""
    with os.scandir(folder) as found:
        entries = list(found)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path, f"{lead}{entry.name}/")
            yield f"{lead}{entry.name}/", entry.stat()
        elif lead + entry.name != _SEAL:
            yield lead + entry.name, entry.stat(follow_symlinks=False)


def _state(path: str, status: os.stat_result, copied: bool) -> tuple[int, int, int, int]:
    if path.endswith("/"):
        return 0, 0, 0, 0
    exact = copied and not path.endswith(".pyc")
    return status.st_ino, status.st_size, status.st_mode, status.st_ctime_ns if exact else status.st_mtime_ns


def _written_since(unpacked_at: int, status: os.stat_result) -> bool:
    """An archive rounds times to the second, so a file that was packed a moment ago may seem to be from the future."""
    rounding = 0 if status.st_mtime_ns % 10**9 else 10**9
    return status.st_nlink > 1 and status.st_mtime_ns > unpacked_at + rounding


def _installed(prefix: Path) -> list[_Installed]:
    return [msgspec.json.decode(path.read_bytes(), type=_Installed) for path in prefix.glob("conda-meta/*.json")]


class Prefixes:
    def __init__(self, project: Path) -> None:
        self._needs_copies = cache_dir("locks") / f"{digest(project)[:16]}.copies"

    def create(self, records: Sequence[RepoDataRecord], prefix: Path, platform: str) -> None:
        put_aside(prefix)
        if not records:
            prefix.mkdir(parents=True)
            return
        copy, seal = self._needs_copies.exists(), self._settle(_aside(prefix))
        prefix.parent.mkdir(parents=True, exist_ok=True)
        if seal and seal.copied == copy:
            _aside(prefix).rename(prefix)
            (prefix / _SEAL).unlink()
        else:
            seal = None
            remove(_aside(prefix))
        wanted = {(record.sha256 or b"?").hex() for record in records}
        installed = _installed(prefix)
        if not seal or seal.damaged or wanted != {package.sha256 for package in installed}:
            if any(package.has_link_script for package in installed):  # what it made is in no list, and would stay
                remove(prefix)
            install(records, prefix, platform, copy=copy, reinstall=seal.damaged if seal else None)
            bytecode.provide(records, prefix, platform)
            seal = self._seal(prefix, copy)
        (prefix / _SEAL).write_bytes(msgspec.msgpack.encode(_Seal(copy, seal.files)))

    def settle(self, prefix: Path) -> None:
        """After its last use. Raises SharedFileEdited."""
        put_aside(prefix)
        self._settle(_aside(prefix))

    def _seal(self, prefix: Path, copied: bool) -> _Seal:
        found = dict(_walk(str(prefix)))
        edited = []
        for package in () if copied else _installed(prefix):
            index = package.unpacked / "info/index.json"
            unpacked_at = index.stat().st_ctime_ns if index.exists() else _NEVER
            statuses = filter(None, map(found.get, package.files))
            edited += [package] * any(_written_since(unpacked_at, status) for status in statuses)
        self._distrust(edited, prefix)
        return _Seal(copied, {path: _state(path, status, copied) for path, status in found.items()})

    def _settle(self, prefix: Path) -> _Seal | None:
        """Removes what was added, and notes what was changed. None if the environment is past repair."""
        try:
            seal = msgspec.msgpack.decode((prefix / _SEAL).read_bytes(), type=_Seal)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        if seal.damaged is not None:
            return seal
        changed, in_place = set(seal.files), set()
        for path, status in _walk(str(prefix)):
            before = seal.files.get(path)
            if before is None:
                (os.rmdir if path.endswith("/") else os.unlink)(prefix / path)
            elif before == _state(path, status, seal.copied):
                changed.remove(path)
            elif not seal.copied and before[0] == status.st_ino and status.st_nlink > 1:
                in_place.add(path)
        changed = {path for path in changed if not path.endswith("/")}  # a folder comes back with its files
        packages = _installed(prefix) if changed and not any(path.startswith("conda-meta/") for path in changed) else []
        self._distrust([package for package in packages if in_place.intersection(package.files)], prefix)
        # Bytecode and what a post-link script made are in no package's list.
        if changed.difference(*(package.files for package in packages)):
            remove(prefix)
            return None
        seal.damaged = {package.name for package in packages if changed.intersection(package.files)}
        (prefix / _SEAL).write_bytes(msgspec.msgpack.encode(seal))
        return seal

    def _distrust(self, edited: Sequence[_Installed], prefix: Path) -> None:
        if edited:
            self._needs_copies.touch()
            for package in edited:
                remove(package.unpacked)
            remove(prefix)
            raise SharedFileEdited(", ".join(package.name for package in edited))
