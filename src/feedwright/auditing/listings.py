"""Which files a package holds, learnt without downloading it where the server allows."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from feedwright.errors import InputError, MachineError
from feedwright.system.cache import cache_dir
from feedwright.system.files import digest, write_files
from feedwright.system.packages import PathEntry, Paths, decode_metadata, read_paths

if TYPE_CHECKING:
    from rattler import RepoDataRecord

_LIBRARY = re.compile(r"(?i)\.(?:so|dylib|dll|pyd|exe)(?:\.[\w.-]+)?$")
_PARALLEL_READS = 16


@dataclass(frozen=True, eq=False)
class Listing:
    name: str
    paths: frozenset[str]
    links: frozenset[str]

    @cached_property
    def folders(self) -> frozenset[str]:
        found, level = {""}, {path.rpartition("/")[0] for path in self.paths}
        while level := level - found:
            found |= level
            level = {folder.rpartition("/")[0] for folder in level}
        return frozenset(found)

    @cached_property
    def libraries(self) -> dict[str, list[str]]:
        """The paths of shared libraries, by file name in lower case. Stubs are only for linking."""
        found: dict[str, list[str]] = {}
        for path in self.paths:
            if _LIBRARY.search(path) and "/stubs/" not in path:
                found.setdefault(path.rpartition("/")[2].lower(), []).append(path)
        return found

    @cached_property
    def python_files(self) -> frozenset[str]:
        """Paths from `site-packages/` on, which is how a noarch package names them."""
        return frozenset(path[at:] for path in self.paths if (at := path.find("site-packages/")) >= 0)


def listing_of(name: str, entries: Sequence[PathEntry]) -> Listing:
    links = (entry.path for entry in entries if entry.path_type == "softlink")
    return Listing(name, frozenset(entry.path for entry in entries), frozenset(links))


def unpacked_listing(name: str, version: str, build: str) -> Listing | None:
    """From the package cache, if something has installed it."""
    return _if_whole(name, cache_dir("packages") / f"{name}-{version}-{build}" / "info/paths.json")


def _if_whole(name: str, file: Path) -> Listing | None:
    try:
        return _load(name, file, file.stat().st_mtime_ns)
    except (OSError, InputError):
        return None


def listings(records: Sequence["RepoDataRecord"]) -> list[Listing]:
    """Raises MachineError if the channel does not supply one."""
    found = [_at_hand(record) for record in records]
    if absent := [record for record, listing in zip(records, found, strict=True) if listing is None]:
        asyncio.run(_fetch(absent))
    return [listing or _fetched(record) for record, listing in zip(records, found, strict=True)]


def _at_hand(record: "RepoDataRecord") -> Listing | None:
    name, url = record.name.normalized, urlsplit(record.url)
    if url.scheme == "file":  # a local build may be made again under the same name
        from urllib.request import url2pathname

        return listing_of(name, read_paths(Path(url2pathname(url.path))))
    # Another platform's build, or a local one, can have the same name. The lock file says which was unpacked.
    lock = cache_dir("packages") / f"{name}-{record.version}-{record.build}.lock"
    is_unpacked = record.sha256 and lock.is_file() and record.sha256 in lock.read_bytes()
    if is_unpacked and (unpacked := unpacked_listing(name, str(record.version), str(record.build))):
        return unpacked
    return _if_whole(name, _kept(record))


def _kept(record: "RepoDataRecord") -> Path:
    return cache_dir("audit") / f"{record.sha256.hex() if record.sha256 else digest(record.url)}.paths.json"


def _fetched(record: "RepoDataRecord") -> Listing:
    return _load(record.name.normalized, _kept(record), 0)


@lru_cache(maxsize=512)
def _load(name: str, file: Path, _changed: int) -> Listing:
    return listing_of(name, decode_metadata(file.read_bytes(), Paths, file, file.name).paths)


async def _fetch(records: Sequence["RepoDataRecord"]) -> None:
    from rattler.package_streaming import PackageArchive

    from feedwright.system.channels import client

    turns = asyncio.Semaphore(_PARALLEL_READS)

    async def fetch(record: "RepoDataRecord") -> None:
        async with turns:
            archive = await PackageArchive.from_url(client(), record.url)
            content = await archive.read_file("info/paths.json")
            if content is None:
                paths = Paths([PathEntry(path) for path in await archive.list_files()])
            else:
                paths = msgspec.json.decode(content, type=Paths)
        write_files({_kept(record): msgspec.json.encode(paths)})

    results = await asyncio.gather(*map(fetch, records), return_exceptions=True)
    if failed := [record.file_name for record, result in zip(records, results, strict=True) if result is not None]:
        raise MachineError(f"the channel does not supply {', '.join(failed[:3])}")
