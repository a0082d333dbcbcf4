"""A file or folder as a flat list of entries, from which digests and copies are made."""

import os
import stat
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from feedwright.system.cache import cache_dir
from feedwright.system.files import digest, sha256_of, write_files

_BATCH = 256
_CLOCK_STEP_NS = 3 * 10**9
"""A file that is newer than this could be written again without its times changing, on a disk with a coarse clock."""


class Stamp(NamedTuple):
    """Any write changes the ctime, even one that puts the old content back. A renamed folder shows in the inode."""

    mtime: int = 0
    ctime: int = 0
    inode: int = 0


class Entry(NamedTuple):
    path: str
    """This is where it lies on this machine."""
    mode: int
    size: int
    stamp: Stamp
    content: str = ""
    """This is a link's target, or a file's sha256 once `hashed` has run."""

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> "Entry":
        if stat.S_ISDIR(status.st_mode):
            return cls(path, status.st_mode & ~stat.S_ISGID, 0, Stamp())
        target = os.readlink(path) if stat.S_ISLNK(status.st_mode) else ""
        return cls(
            path, status.st_mode, status.st_size, Stamp(status.st_mtime_ns, status.st_ctime_ns, status.st_ino), target
        )

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    def was_written(self) -> bool:
        """Says whether it has changed or gone since it was listed."""
        try:
            return Entry.of(self.path, os.stat(self.path, follow_symlinks=not self.is_link))[:4] != self[:4]
        except OSError:
            return True


_Known = dict[bytes, tuple[Stamp, str]]
Tree = dict[str, Entry]
"""The names are paths from the root, which is named "" and comes first. A folder comes before its content."""
LeftOut = Callable[[str, list[str]], set[str]]
"""Given a folder and the names in it, this says which of them to leave out."""


class TooLarge(Exception):
    """A folder holds more entries than its scan allows."""


def scan(root: Path, left_out: LeftOut | None = None, most: float = float("inf")) -> Tree:
    """Lists `root`, following no link but `root` itself. A folder that holds only what is left out goes too."""
    found = {"": Entry.of(str(root), root.stat())}

    def add_content(folder: str, lead: str) -> bool:
        names, before = sorted(os.listdir(folder)), len(found)
        unwanted = left_out(folder, names) if left_out else ()
        for name in (name for name in names if name not in unwanted):
            path = os.path.join(folder, name)
            try:
                entry = found[lead + name] = Entry.of(path, os.lstat(path))
            except FileNotFoundError:  # it was an editor's or git's temporary file
                continue
            if entry.is_folder and not add_content(path, f"{lead}{name}/"):
                del found[lead + name]
            if len(found) > most:
                raise TooLarge
        return not names or len(found) > before

    if found[""].is_folder:
        add_content(str(root), "")
    return found


def hashed(entries: Mapping[str, Entry], remember_as: Path | None = None) -> Tree:
    """Fills in the content of each file that has none yet. In a large tree, only files that were written are read."""
    files = {name: entry for name, entry in entries.items() if entry.is_file and not entry.content}
    store = cache_dir("digests") / digest(remember_as)[:32] if remember_as and len(files) > _BATCH else None
    known: _Known = {}
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.msgpack.decode(store.read_bytes(), type=_Known) if store else {}
    filled, unknown = dict(entries), []
    for name, entry in files.items():
        stamp, content = known.get(os.fsencode(entry.path), (None, ""))
        if stamp == entry.stamp:
            filled[name] = entry._replace(content=content)
        else:
            unknown.append(name)

    def fill(batch: list[str]) -> Tree:
        return {name: files[name]._replace(content=sha256_of(Path(files[name].path))) for name in batch}

    settled = time.time_ns() - _CLOCK_STEP_NS
    with ThreadPoolExecutor(2) as pool:
        for part in pool.map(fill, (unknown[start : start + _BATCH] for start in range(0, len(unknown), _BATCH))):
            filled |= part
    if store and unknown:
        kept = (filled[name] for name, entry in files.items() if max(entry.stamp.mtime, entry.stamp.ctime) < settled)
        write_files({store: msgspec.msgpack.encode({os.fsencode(one.path): (one.stamp, one.content) for one in kept})})
    return filled
