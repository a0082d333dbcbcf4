"""The headers of a tar stream.

tarfile took a third of the time of an audit, and takes a damaged header for the end of the archive.
"""

import struct
from typing import IO, NamedTuple

BLOCK = 512
FILES, HARDLINK, SYMLINK, FOLDER = (b"0", b"\0", b"7"), b"1", b"2", b"5"
_LAYOUT = struct.Struct("100s8s16x12s12x8sc100s6s82x155s12x")
_PAX, _PAX_GLOBAL, _LONG_NAMES = b"x", b"g", {b"L": b"path", b"K": b"linkpath"}
_MOST_EXTENSIONS, _MOST_EXTENSION_BYTES = 4, 2**16


class Header(NamedTuple):
    name: str
    kind: bytes
    size: int
    mode: int
    link: str
    length: int
    """How many bytes the header itself took."""


def read_header(stream: IO[bytes]) -> Header | None:
    """None at the end of the archive. Raises ValueError or EOFError for anything else that is not a header."""
    extended: dict[bytes, bytes] = {}
    length = 0
    for _ in range(_MOST_EXTENSIONS + 1):
        block = read_exactly(stream, BLOCK)
        if not length and block == bytes(BLOCK):
            return None
        name, mode, stated_size, checksum, kind, link, magic, folder = _LAYOUT.unpack(block)
        if sum(block) - sum(checksum) + 8 * ord(" ") != _number(checksum):
            raise ValueError("a header has the wrong checksum")
        length, size = length + BLOCK, _number(stated_size)
        if kind not in (_PAX, _PAX_GLOBAL, *_LONG_NAMES):
            if magic == b"ustar\0" and folder[0]:
                name = b"%s/%s" % (folder.partition(b"\0")[0], name)
            if (size := int(extended.get(b"size", size))) < 0 or (size and kind in (HARDLINK, SYMLINK, FOLDER)):
                break
            name, link = (_text(extended.get(key, value)) for key, value in ((b"path", name), (b"linkpath", link)))
            sparse = any(key.startswith(b"GNU.sparse") for key in extended)
            return Header(name, b"S" if sparse else kind, size, _number(mode), link, length)
        if not 0 <= size <= _MOST_EXTENSION_BYTES:
            break
        content = read_exactly(stream, size + -size % BLOCK)[:size]
        length += size + -size % BLOCK
        if kind in _LONG_NAMES:
            extended[_LONG_NAMES[kind]] = content
        elif kind == _PAX:
            extended |= _pax_records(content)
    raise ValueError("a header gives an impossible size")


def read_exactly(stream: IO[bytes], size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError("it ends too early")
    return data


def _pax_records(content: bytes) -> dict[bytes, bytes]:
    """Each is `LENGTH key=value` and a line end."""
    records, start = {}, 0
    while start < len(content):
        space = content.index(b" ", start)
        if (end := start + int(content[start:space])) <= space:
            raise ValueError("an extended header is damaged")
        key, _, records[key] = content[space + 1 : end - 1].partition(b"=")
        start = end
    return records


def _number(field: bytes) -> int:
    return int.from_bytes(field[1:]) if field[0] == 0x80 else int(field.strip(b"\0 ") or b"0", 8)


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="surrogateescape")
