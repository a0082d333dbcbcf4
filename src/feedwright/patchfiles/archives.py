"""Reads a source archive as a tree. It is read as a stream, and only the files that are wanted are kept."""

import bz2
import lzma
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path
from typing import Any

from feedwright.errors import InputError, Place
from feedwright.patchfiles.diffs import LINK, shown, to_bytes
from feedwright.patchfiles.trees import Blob, ListedTree, git_mode
from feedwright.system import tar_headers as tar

MAX_MEMBERS = 2_000_000
MAX_MEMBER_BYTES = 2**30
_CHUNK = 2**18

Wanted = Callable[[str], bool]
Member = tuple[str, Blob | str | None]
"""A file's name comes with its content, the name that it is a hard link to, or None where it is not wanted."""


class Archive(ListedTree):
    """An archive's single top folder is dropped, as when conda-build unpacks it."""

    def __init__(self, file: Path, wanted: Wanted = lambda name: False) -> None:
        """`wanted` sees each name with its top folder. To read a file that it passed over takes another pass."""
        self.file = file
        self._members: dict[str, Blob | str | None] = {}
        for name, content in _members(file, wanted):
            self._members[name] = content
            if len(self._members) > MAX_MEMBERS:
                raise InputError(f"holds more than the limit of {MAX_MEMBERS:,} files", Place(str(file)))
        tops = {"".join(name.partition("/")[:2]) for name in self._members}
        self._top = top if len(tops) == 1 and (top := tops.pop()).endswith("/") else ""
        super().__init__(name.removeprefix(self._top) for name in self._members)

    def read(self, path: str) -> Blob | None:
        return self._content(self._top + path)

    def _content(self, name: str) -> Blob | None:
        content = self._members.get(name)
        if isinstance(content, str):
            name, content = content, self._members.get(content)
        if content is None and name in self._members:
            self._members.update(member for member in _members(self.file, name.__eq__) if member[1])
            content = self._members[name]
        return content if isinstance(content, Blob) else None

    def files(self) -> Iterator[tuple[str, Blob]]:
        linked = {content for content in self._members.values() if isinstance(content, str)}
        for name, content in _members(self.file, lambda name: True):
            if name in linked:
                self._members[name] = content
            if blob := self._content(content) if isinstance(content, str) else content:
                yield name.removeprefix(self._top), blob


def _members(file: Path, wanted: Wanted) -> Iterator[Member]:
    import zstandard
    from isal import igzip, isal_zlib

    openers: dict[bytes, Any] = {
        b"\x1f\x8b": igzip.open,
        b"BZh": bz2.open,
        b"\xfd7zXZ": lzma.open,
        b"\x28\xb5\x2f\xfd": zstandard.open,
    }
    damage: Any = EOFError, OSError, ValueError, zipfile.BadZipFile
    damage += zlib.error, isal_zlib.error, lzma.LZMAError, zstandard.ZstdError
    with file.open("rb") as raw:
        magic, last = raw.peek(8), ""
        opener = next((opener for start, opener in openers.items() if magic.startswith(start)), None)
        stream = BufferedReader(opener(raw, "rb"), _CHUNK) if opener else raw
        try:
            for last, content in _zip(file, wanted) if magic.startswith(b"PK") else _tar(stream, wanted):
                yield last, content
        except damage as error:
            where = f"damaged after {shown(last)}" if last else "not a tar or zip archive that can be read"
            raise InputError(f"{where}: {error}", Place(str(file))) from None


def _clean(name: str) -> str:
    return posixpath.normpath(name) if "./" in name or "//" in name else name


def _within_limit(size: int) -> int:
    if not 0 <= size <= MAX_MEMBER_BYTES:
        raise ValueError(f"a file is larger than the limit of {MAX_MEMBER_BYTES // 2**30} GiB")
    return size


def _zip(file: Path, wanted: Wanted) -> Iterator[Member]:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                name, mode = _clean(member.filename), git_mode(member.external_attr >> 16)
                _within_limit(member.file_size)
                yield name, Blob(archive.read(member), mode) if mode == LINK or wanted(name) else None


def _tar(stream: BufferedReader, wanted: Wanted) -> Iterator[Member]:
    while header := tar.read_header(stream):
        path, left = _clean(header.name), _within_limit(header.size) + -header.size % tar.BLOCK
        is_kept = header.kind in tar.FILES and wanted(path)
        while left > _CHUNK and not is_kept:
            left -= len(tar.read_exactly(stream, _CHUNK))
        data = tar.read_exactly(stream, left)
        if header.kind == tar.SYMLINK:
            yield path, Blob(to_bytes(header.link), LINK)
        elif header.kind == tar.HARDLINK:
            yield path, _clean(header.link)
        elif header.kind in tar.FILES:
            yield path, Blob(data[: header.size], git_mode(header.mode)) if is_kept else None
    while stream.read(_CHUNK):  # the checksum comes last
        pass
