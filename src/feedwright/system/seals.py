"""Seals tell whether a file or folder of the cache is still as it was made, without reading it."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from feedwright.system.cache import cache_dir
from feedwright.system.files import digest, remove, replacing, write_files
from feedwright.system.trees import scan

_SUFFIX = ".seal"
_Facts = tuple[int, int, int]
"""These are the mode, the size and the mtime in whole seconds, all of which survive a CI provider's cache."""


def seal_file(path: Path) -> Path:
    return path.with_name(f".{path.name}{_SUFFIX}")


def seal(path: Path, unsealed: tuple[str, ...] = ()) -> None:
    """Files with one of the `unsealed` endings may change."""
    files = {name: one for name, one in scan(path).items() if not one.is_folder and not name.endswith(unsealed)}
    facts = {os.fsencode(name): (one.mode, one.size, one.stamp.mtime // 10**9) for name, one in files.items()}
    write_files({seal_file(path): msgspec.msgpack.encode(facts)})


def is_intact(path: Path) -> bool:
    """Says whether it has a seal, and all that was sealed is unchanged. Later additions do not matter."""
    root = bytes(path)
    try:
        for name, facts in msgspec.msgpack.decode(seal_file(path).read_bytes(), type=dict[bytes, _Facts]).items():
            status = os.lstat(root + b"/" + name if name else root)
            if (status.st_mode, status.st_size, status.st_mtime_ns // 10**9) != facts:
                return False
    except (OSError, msgspec.DecodeError):
        return False
    return path.exists()


def made_once(path: Path, make: Callable[[Path], object]) -> Path:
    """Returns `path`. If that is missing or damaged, `make` first writes it under another name."""
    if not is_intact(path):
        from filelock import FileLock

        with FileLock(cache_dir("locks") / f"{digest(path)[:32]}.lock"):
            if not is_intact(path):
                remove(path)
                with replacing(path) as draft:
                    make(draft)
                seal(path)
    return path


def sealed_in(folder: Path) -> Iterator[Path]:
    """Yields what has, or once had, a seal in this folder."""
    return (folder / file.name[1 : -len(_SUFFIX)] for file in sorted(folder.glob(f".*{_SUFFIX}")))
