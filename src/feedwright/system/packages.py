"""Streaming reads of .conda and .tar.bz2 packages that nobody has vouched for."""

import bz2
import io
import posixpath
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Literal, TypeVar, cast

import msgspec
import zstandard

from feedwright.errors import InputError, Place
from feedwright.system.tar_headers import BLOCK, FILES, FOLDER, HARDLINK, SYMLINK, Header, read_exactly, read_header

MAX_MEMBERS = 500_000
MAX_EXPANDED_BYTES = 16 * 2**30
MAX_RATIO = 200
"""How many times its own size a package may expand to, beyond the first GiB."""
MAX_METADATA_BYTES = 256 * 2**20
_MAX_PADDING_BYTES = 2**20
_MAX_PATH = 1024
_CHUNK = 2**20
_NO_INDEX = "is not a conda package: it has no info/index.json"
_ESCAPES = re.compile(r"^[/\\]|^[A-Za-z]:|(?:^|[/\\])\.\.(?:[/\\]|$)")
_DAMAGE = (zipfile.BadZipFile, zstandard.ZstdError, zlib.error, EOFError, RuntimeError, ValueError)

Section = Literal["info", "pkg"]
T = TypeVar("T")


class Index(msgspec.Struct, frozen=True):
    """info/index.json"""

    name: str
    version: str
    build: str
    build_number: int = 0
    subdir: str = "noarch"
    depends: tuple[str, ...] = ()
    constrains: tuple[str, ...] = ()
    noarch: str | bool | None = None

    @property
    def exact_spec(self) -> str:
        return f"{self.name} =={self.version} {self.build}"


class PathEntry(msgspec.Struct, omit_defaults=True, gc=False):
    path: str = msgspec.field(name="_path")
    path_type: str = "hardlink"
    prefix_placeholder: str | None = None
    sha256: str | None = None


class Paths(msgspec.Struct):
    """info/paths.json"""

    paths: list[PathEntry]


@lru_cache(maxsize=4096)
def spec_name(spec: str) -> str:
    return re.split(r"[^\w.-]", spec.strip().rpartition("::")[2], maxsplit=1)[0].lower()


def decode_metadata(content: bytes, kind: type[T], package: Path, name: str) -> T:
    try:
        return msgspec.json.decode(content, type=kind, strict=False)
    except (ValueError, RecursionError) as error:
        raise _refusal(package, f"{name} is damaged: {error}") from None


def read_index(info: Path) -> Index:
    """The index of an unpacked info/ folder."""
    return decode_metadata((info / "index.json").read_bytes(), Index, info, "index.json")


def package_index(package: Path) -> Index:
    if (content := _info_file(package, "info/index.json")) is None:
        raise _refusal(package, _NO_INDEX)
    return decode_metadata(content, Index, package, "info/index.json")


def read_paths(package: Path) -> list[PathEntry]:
    """What a package installs."""
    if (content := _info_file(package, "info/paths.json")) is not None:
        return decode_metadata(content, Paths, package, "info/paths.json").paths
    return [PathEntry(file.path, "softlink" if file.symlink else "hardlink") for file in members(package, ("pkg",))]


def _info_file(package: Path, name: str) -> bytes | None:
    return next((member.read_whole() for member in members(package, ("info",)) if member.path == name), None)


class Member:
    """A file or link. Its content can be read only until the next member is asked for."""

    def __init__(self, package: Path, header: Header, stream: IO[bytes]) -> None:
        self.path, self.size, self.mode = posixpath.normpath(header.name), header.size, header.mode
        self.symlink = header.link if header.kind == SYMLINK else None
        self.hardlink = posixpath.normpath(header.link) if header.kind == HARDLINK else None
        self._package, self._stream, self._left = package, stream, header.size

    def read(self, size: int = _CHUNK) -> bytes:
        if not (size := min(size, self._left)):
            return b""
        self._left -= size
        with _refusing_damage(self._package):
            return read_exactly(self._stream, size)

    def read_whole(self) -> bytes:
        if self.size > MAX_METADATA_BYTES:
            raise _refusal(self._package, f"{self.path} is past the limit of {MAX_METADATA_BYTES // 2**20} MiB")
        return self.read(self.size)


def members(package: Path, sections: tuple[Section, ...] = ("info", "pkg")) -> Iterator[Member]:
    """The files and links of those sections. Raises InputError for a damaged, unsafe or oversized archive."""
    room = min(MAX_EXPANDED_BYTES, 2**30 + MAX_RATIO * package.stat().st_size)
    limit, count = f"{room / 2**30:.1f} GiB", 0
    links: set[str] = set()
    with _refusing_damage(package):
        for stream in _tar_streams(package, sections):
            while header := read_header(stream):
                count, room = count + 1, room - header.length - header.size
                if room < 0:
                    raise _refusal(package, f"expands past the limit of {limit} for a package of its size")
                if count > MAX_MEMBERS:
                    raise _refusal(package, f"has more than the limit of {MAX_MEMBERS:,} members")
                if max(len(header.name), len(header.link)) > _MAX_PATH:
                    raise _refusal(package, f"has a path longer than the limit of {_MAX_PATH} characters")
                if _ESCAPES.search(header.name) or (header.kind == HARDLINK and _ESCAPES.search(header.link)):
                    raise _refusal(package, f"the member {header.name!r} leaves the package's folder")
                if header.kind == FOLDER:
                    continue
                if header.kind not in (*FILES, HARDLINK, SYMLINK):
                    raise _refusal(package, f"the member {header.name!r} is not a plain file or a link")
                member = Member(package, header, stream)
                folder = member.path
                while links and (folder := folder.rpartition("/")[0]):
                    if folder in links:
                        raise _refusal(package, f"{member.path!r} leaves its folder through the link {folder!r}")
                if member.symlink is not None:
                    links.add(member.path)
                if ("info" if member.path.startswith("info/") else "pkg") in sections:
                    yield member
                while member.read():
                    pass
                read_exactly(stream, -header.size % BLOCK)
            # The checksum comes last, after the padding.
            if len(stream.read(_MAX_PADDING_BYTES)) == _MAX_PADDING_BYTES:
                raise _refusal(package, "is damaged: there is data after the last member")


def extract_info(package: Path, target: Path) -> None:
    """Unpacks only info/, as `target/info`. A link that leads out of that folder is left out."""
    links = {}
    for member in members(package, ("info",)):
        path = target / member.path
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.symlink is not None:
            links[path] = member.symlink
        elif member.hardlink is None:
            with path.open("wb") as file:
                shutil.copyfileobj(member, file, _CHUNK)
            path.chmod(0o755 if member.mode & 0o111 else 0o644)
        elif member.hardlink.startswith("info/"):
            shutil.copy(target / member.hardlink, path)
    for path, destination in links.items():
        path.symlink_to(destination)
    inside = (target / "info").resolve()
    for path in [path for path in links if not (path.exists() and path.resolve().is_relative_to(inside))]:
        path.unlink()
    if not (target / "info/index.json").is_file():
        raise _refusal(package, _NO_INDEX)


def _tar_streams(package: Path, sections: tuple[Section, ...]) -> Iterator[IO[bytes]]:
    if package.name.endswith(".tar.bz2"):
        with bz2.open(package) as stream:
            yield stream
    elif package.name.endswith(".conda"):
        with zipfile.ZipFile(package) as outer, ExitStack() as stack:
            for section in sections:
                names = [name for name in outer.namelist() if re.fullmatch(rf"{section}-.*\.tar\.zst", name)]
                if len(names) != 1:
                    raise _refusal(package, f"is not a conda package: it needs one {section}-*.tar.zst")
                packed = stack.enter_context(outer.open(names[0]))
                reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
                yield io.BufferedReader(cast(io.RawIOBase, reader), _CHUNK)
    else:
        raise _refusal(package, "is not a .conda or .tar.bz2 file")


def _refusal(package: Path, message: str) -> InputError:
    return InputError(message, Place(str(package)))


@contextmanager
def _refusing_damage(package: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # bz2 reports bad data as an OSError with no number
            raise
        message = f"is truncated or damaged: {error}"
        raise InputError(message, Place(str(package)), hint="download or build it again") from None
