"""A source archive as a tree. It is read as a stream, and only the files that are wanted are kept."""

import bz2
import lzma
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path
from typing import Any

from feedwright.errors import InputError, Place
from feedwright.patchfiles.diffs import LINK, shown, to_text
from feedwright.patchfiles.trees import Blob, Tree, folders_of, git_mode

MAX_MEMBERS = 2_000_000
MAX_MEMBER_BYTES = 2**30
_BLOCK, _CHUNK = 512, 2**18
_PAX = re.compile(rb"\d+ (path|linkpath|size)=(.*)\n")

Wanted = Callable[[str], bool]
Member = tuple[str, Blob | str | None]
"""A file's name with its content, or the name that it is a hard link to, or None where it is not wanted."""


class Archive(Tree):
    """As conda-build unpacks it: a single top folder is dropped."""

    def __init__(self, file: Path, wanted: Wanted = lambda name: False) -> None:
        """`wanted` sees each name with its top folder. To read a file that it passed over takes another pass."""
        self.file = file
        self._members: dict[str, Blob | str | None] = {}
        for name, content in _members(file, wanted):
            self._members[name] = content
            if len(self._members) > MAX_MEMBERS:
                raise InputError(f"holds more than the limit of {MAX_MEMBERS:,} files", Place(str(file)))
        self._folders = folders_of(self._members)
        tops = {folder for folder in self._folders if "/" not in folder}
        self._top = f"{tops.pop()}/" if len(tops) == 1 and "" not in tops else ""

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

    def has_file(self, path: str) -> bool:
        return self._top + path in self._members

    def is_folder(self, path: str) -> bool:
        return self._top + path in self._folders

    def paths(self) -> Iterator[str]:
        return (name.removeprefix(self._top) for name in self._members)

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
    damage: Any = EOFError, OSError, ValueError, tarfile.TarError, zipfile.BadZipFile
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
    """tarfile takes several times as long as the decompression, so it sees only the headers of wanted files."""
    extended: dict[bytes, bytes] = {}
    while (header := stream.read(_BLOCK))[:1] != b"\0":
        if len(header) < _BLOCK:
            raise EOFError("it is cut short")
        kind = header[156:157]
        digits = extended.get(b"size") or header[124:136].strip(b"\0 ") or b"0"
        if not digits.isdigit():
            raise ValueError("a file's header is not valid")
        size = _within_limit(int(digits, 10 if b"size" in extended else 8))
        name = header[:100].partition(b"\0")[0]
        if header[345] and header[257:263] == b"ustar\0":
            name = header[345:500].partition(b"\0")[0] + b"/" + name
        path, left = _clean(to_text(extended.get(b"path", name))), size + -size % _BLOCK
        while left > _CHUNK and not wanted(path):
            left -= _CHUNK
            stream.read(_CHUNK)
        data = stream.read(left)
        if kind == b"x":
            extended.update(_PAX.findall(data))
            continue
        if kind in b"LK":
            extended[b"path" if kind == b"L" else b"linkpath"] = data.partition(b"\0")[0]
            continue
        if kind in b"12":
            target = extended.get(b"linkpath") or header[157:257].partition(b"\0")[0]
            yield path, Blob(target, LINK) if kind == b"2" else _clean(to_text(target))
        elif kind in b"07\0":
            keep = wanted(path) and tarfile.TarInfo.frombuf(header, "latin-1", "strict")
            yield path, Blob(data[:size], git_mode(keep.mode)) if keep else None
        extended = {}
    while stream.read(_CHUNK):  # the checksum comes last
        pass
