"""Quicker answers to "what is in this prefix?", which conda-build asks a dozen times for each package.

Every check still runs, on the same facts.
"""

import json
import os
import time
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from conda.models.records import PrefixRecord
from conda_build import build, post, utils

_CLOCK_STEP_NS = 50_000_000
_folders: dict[str, tuple[tuple[int, int], list[str], list[str]]] = {}


def apply() -> None:
    utils.prefix_files = post.prefix_files = prefix_files
    build.PrefixData = post.PrefixData = _Installed
    post.which_package = _owners
    post._map_file_to_package = _among_libraries(post._map_file_to_package)
    post.get_exports_memoized = lambda *_, **__: ()  # it parses every library for a table that nothing reads


def prefix_files(prefix: str) -> set[str]:
    """A folder is listed again only if it changed, or was changing when it was last listed."""
    root, pending = os.path.join(os.path.abspath(prefix), ""), [""]
    found: set[str] = set()
    while pending:
        lead = pending.pop()
        try:
            status = os.stat(root + lead)
            stamp, files, folders = _folders.get(root + lead, ((0, 0), [], []))
            if stamp != (status.st_ino, status.st_ctime_ns):
                settled = os.name != "nt" and time.time_ns() - status.st_ctime_ns > _CLOCK_STEP_NS
                files, folders = [], []
                for entry in os.scandir(root + lead):
                    (folders if entry.is_dir(follow_symlinks=False) else files).append(lead + entry.name)
                _folders[root + lead] = ((status.st_ino, status.st_ctime_ns * settled), files, folders)
        except OSError:  # as os.walk does
            continue
        found.update(files)
        pending += [folder + os.sep for folder in folders]
    return found


class _Package:
    """An installed package. conda would also build an object for each of its files."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.name, self.version, self.build = file.stem.rsplit("-", 2)

    @cached_property
    def _data(self) -> dict[str, Any]:
        return {key: value for key, value in json.loads(self._file.read_bytes()).items() if key != "paths_data"}

    @cached_property
    def files(self) -> frozenset[str]:
        return frozenset(map(os.path.normcase, self._data.get("files", ())))

    @cached_property
    def record(self) -> Any:
        return PrefixRecord(**self._data)


@lru_cache(1024)
def _package(file: Path, _written: int) -> _Package:
    return _Package(file)


class _Installed:
    def __init__(self, prefix: str) -> None:
        self._packages = [_package(file, file.stat().st_mtime_ns) for file in Path(prefix).glob("conda-meta/*.json")]

    def iter_records(self) -> list[_Package]:
        return self._packages

    def get(self, name: str, default: None) -> Any:
        return next((package.record for package in self._packages if package.name == name), default)


def _owners(path: str, prefix: str) -> Iterator[Any]:
    inside = os.path.normcase(Path(path).relative_to(prefix) if Path(path).is_relative_to(prefix) else path)
    return (package.record for package in _Installed(prefix).iter_records() if inside in package.files)


def _among_libraries(map_files: Any) -> Any:
    """It walks both prefixes, and keeps the owners of the needed libraries only. So the walk gives it just those."""

    def quick(files: Any, run_prefix: str, build_prefix: str, needed: set[str], *rest: Any) -> Any:
        names = {name.lower() for name in needed}

        def walk(prefix: str) -> list[tuple[str, list[str], list[str]]]:
            wanted = (path for path in sorted(prefix_files(prefix)) if path.replace("\\", "/").lower() in names)
            return [(prefix, [], list(wanted))]

        whole, os.walk = os.walk, walk  # type: ignore[assignment]
        try:
            return map_files(files, run_prefix, build_prefix, needed, *rest)
        finally:
            os.walk = whole

    return quick
