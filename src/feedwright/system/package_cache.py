"""The unpacked packages that environments are copied from."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

import msgspec

from feedwright.system import seals
from feedwright.system.cache import cache_dir
from feedwright.system.files import remove, sha256_of
from feedwright.system.packages import Index, Paths

if TYPE_CHECKING:
    from rattler import RepoDataRecord

PRIVATE_CACHE = ".unpacked"
"""Package files that have a folder of this name beside them are unpacked there, and never into the shared cache."""


def private_cache(record: "RepoDataRecord") -> Path | None:
    if not record.url.startswith("file:"):
        return None
    folder = Path(unquote(urlsplit(record.url).path)).with_name(PRIVATE_CACHE)
    return folder if folder.is_dir() else None


def unpacked(record: "RepoDataRecord") -> Path:
    """Returns the package's folder in the cache, which may not exist yet."""
    return (
        private_cache(record) or cache_dir("packages")
    ) / f"{record.name.normalized}-{record.version}-{record.build}"


def drop_damaged(folders: Iterable[Path]) -> None:
    """Removes each of these unpacked packages that is not whole, so that it is fetched again, and seals the others."""
    for folder in filter(Path.exists, folders):
        if seals.is_intact(folder):
            continue
        if is_sound(folder):
            seals.seal(folder)
        else:
            remove(folder)
            remove(seals.seal_file(folder))


def is_sound(folder: Path) -> bool:
    """Says whether an unpacked package is whole. Where its seal cannot tell, the package's own checksums do."""
    if seals.is_intact(folder):
        return True
    if seals.seal_file(folder).exists():
        return False
    try:
        msgspec.json.decode((folder / "info/index.json").read_bytes(), type=Index, strict=False)
        listed = msgspec.json.decode((folder / "info/paths.json").read_bytes(), type=Paths).paths
        files = (one for one in listed if one.sha256 and one.path_type == "hardlink")
        return all(sha256_of(folder / one.path) == one.sha256 for one in files)
    except (OSError, msgspec.DecodeError):
        return False
