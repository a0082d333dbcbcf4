"""One pass over a package, which keeps what the rules ask about and drops the rest."""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import SpooledTemporaryFile

from feedwright.auditing.formats import MAGICS, UnreadableBinary, read_binary
from feedwright.auditing.formats.binary import Binary
from feedwright.auditing.listings import Listing
from feedwright.auditing.recipe import RECIPE_FILES, Recipe
from feedwright.errors import InputError, Place
from feedwright.system.cache import cache_dir
from feedwright.system.packages import MAX_METADATA_BYTES, Index, Member, Paths, decode_metadata, members

SETTINGS_HEADER = "include/caffe2/core/macros.h"
"""Where CMake records the compiler and flags of a PyTorch build."""
_KEPT = re.compile(
    r"(?!share/cmake-\d).*\.cmake|etc/conda/(?:de)?activate\.d/[^/]+"
    rf"|(?:.*/)?site-packages/[^/]+\.(?:dist-info/(?:METADATA|RECORD)|egg-info(?:/PKG-INFO)?)|(?:Library/)?{SETTINGS_HEADER}"
)
_KEPT_ENDINGS = (".cmake", ".sh", ".bat", "METADATA", "RECORD", "PKG-INFO", ".egg-info", "macros.h")
_FOLLOWED = re.compile(
    r"(?:Library/)?bin/[^/]+|etc/conda/.*|.*\.(?:cmake|pc|la|prl|pth|egg-link)"
    r"|(?!.*/(?:tests?/|[^/]*(?:config|build|version|info)[^/]*$)).*\.py"
)
"""Text files whose paths a tool goes on to open. Binaries, headers and build records only mention them."""
_TEMPLATE_NAME = re.compile(rb"@(?:[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|cf_\w+)@(?!@)")
_ANY_BUILD_FOLDER = re.compile(rb"_1\d{9,12}[/\\]+(?:work|_?build_env|_?h_env|host_env)")
_PREFIX_MAP = re.compile(rb"-prefix-map=[^\s=]+")
_IN_MEMORY_BYTES = 8 * 2**20
_OVERLAP = 1024


@dataclass
class Package:
    path: Path
    index: Index = field(init=False)
    modes: dict[str, int] = field(default_factory=dict)
    """The plain files."""
    links: dict[str, str] = field(default_factory=dict)
    binaries: dict[str, Binary] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    scripts: dict[str, str] = field(default_factory=dict)
    """Files that start with #!, each with the rest of that line."""
    texts: dict[str, str] = field(default_factory=dict)
    """CMake files, activation scripts, wheel metadata and the recipe."""
    declared: list[str] = field(default_factory=list)
    """The paths in info/paths.json."""
    placeholders: dict[str, str] = field(default_factory=dict)
    """The files in which the installer rewrites the prefix, with the text that it looks for."""
    build_folder: bytes = b""
    """Known only if some file has a placeholder."""
    with_build_paths: list[str] = field(default_factory=list)
    """Among the files whose paths get opened."""
    template_names: dict[str, list[tuple[str, int]]] = field(default_factory=dict)
    """Each @NAME@ in Python files and activation scripts, with its files and lines."""

    @cached_property
    def listing(self) -> Listing:
        return Listing(self.index.name, frozenset((*self.modes, *self.links)), frozenset(self.links))

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self.texts)

    def build_path_in(self, data: bytes, path: str) -> int | None:
        """Where the file first names the folder that it was built in, other than by a prefix that gets rewritten."""
        if placeholder := self.placeholders.get(path, "").encode():
            data = data.replace(placeholder, bytes(len(placeholder)))
        data = _PREFIX_MAP.sub(lambda flag: bytes(len(flag[0])), data)  # it renames the folder, and opens nothing
        if self.build_folder:
            return at if (at := data.find(self.build_folder)) >= 0 else None
        return found.start() if (found := _ANY_BUILD_FOLDER.search(data)) else None


def read_package(path: Path) -> Package:
    """A build asks about the same core package once for each Python, so recent ones are remembered."""
    status = path.stat()
    return _read(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=8)
def _read(path: Path, _identity: tuple[int, ...]) -> Package:
    package, room = Package(path), MAX_METADATA_BYTES
    for member in members(path):
        name = member.path
        if name in RECIPE_FILES or (name.endswith(_KEPT_ENDINGS) and _KEPT.fullmatch(name)):
            if (room := room - member.size) < 0:
                limit = f"{MAX_METADATA_BYTES // 2**20} MiB"
                raise InputError(f"has more than the limit of {limit} of CMake files and metadata", Place(str(path)))
            start = member.read_whole()
            if member.symlink is None:
                package.texts[name] = start.decode(errors="replace")
        else:
            start = b""
        if name.startswith("info/"):
            _read_info(package, member)
        elif member.symlink is not None:
            package.links[name] = member.symlink
        else:
            package.modes[name] = member.mode
            if member.hardlink is None:
                _read_file(package, member, start or member.read())
            elif member.hardlink in package.binaries:
                package.binaries[name] = package.binaries[member.hardlink]
    if not hasattr(package, "index"):
        raise InputError("is not a conda package: it has no info/index.json", Place(str(path)))
    return package


def _read_info(package: Package, member: Member) -> None:
    if member.path == "info/index.json":
        package.index = decode_metadata(member.read_whole(), Index, package.path, member.path)
    elif member.path == "info/paths.json":
        entries = decode_metadata(member.read_whole(), Paths, package.path, member.path).paths
        package.declared = [entry.path for entry in entries]
        package.placeholders = {entry.path: entry.prefix_placeholder for entry in entries if entry.prefix_placeholder}
        for placeholder in set(package.placeholders.values()):
            if root := re.fullmatch(r"(.{8,}[/\\])(?:_?h_env|host_env)\w*", placeholder):
                package.build_folder = root[1].encode()


def _read_file(package: Package, member: Member, start: bytes) -> None:
    name = member.path
    if start.startswith(b"#!"):
        package.scripts[name] = start[2:_OVERLAP].partition(b"\n")[0].decode(errors="replace").strip()
    if name.endswith(".py") or name.startswith("etc/conda/"):
        line, counted = 1, 0
        for found in _TEMPLATE_NAME.finditer(start):
            line, counted = line + start.count(b"\n", counted, found.start()), found.start()
            package.template_names.setdefault(found[0].decode(), []).append((name, line))
    if not start.startswith(MAGICS):
        if _FOLLOWED.fullmatch(name):
            _scan(package, member, start)
        return
    with SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(cache_dir("audit"))) as copy:
        copy.write(start)
        while chunk := member.read():
            copy.write(chunk)
        platform = package.index.subdir if hasattr(package, "index") else ""
        try:
            if binary := read_binary(copy, platform.partition("-")[2]):
                package.binaries[name] = binary
        except UnreadableBinary as error:
            package.unreadable[name] = str(error)


def _scan(package: Package, member: Member, chunk: bytes) -> None:
    found, carried = False, b""
    while chunk:
        following = member.read()
        if not found:
            # A placeholder may be cut at the end of a chunk, so its tail is judged with the next one.
            window = carried + chunk
            at = package.build_path_in(window, member.path)
            found = at is not None and not (following and at >= len(window) - _OVERLAP // 2)
            carried = window[-_OVERLAP:]
        chunk = following
    if found:
        package.with_build_paths.append(member.path)
