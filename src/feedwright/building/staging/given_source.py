"""Puts a local folder or archive in the place of a recipe's only source."""

import os
import re
import shutil
import stat
import tarfile
import zipfile
from functools import partial
from pathlib import Path

from feedwright.emit.scalars import scalar
from feedwright.errors import InputError, Place
from feedwright.system.cache import cache_dir
from feedwright.system.files import sha256_of
from feedwright.system.seals import made_once

_LOCATION = re.compile(
    r"(\s*(?:-\s+)?)(url|path|git_url|git|fn|file_name|md5|sha\d+|git_(?:rev|tag|depth)|rev|tag|branch):"
)


def with_source_path(text: str, path: str) -> str:
    """Returns the recipe's text with its only source replaced by this local path."""
    lines, section, placed = text.split("\n"), "", False
    for index, line in enumerate(lines):
        section = line.partition(":")[0] if line[:1].isalpha() else section
        if section == "source" and (found := _LOCATION.match(line)):
            # One `path` stands where each entry or branch had its first key; the others go, with their list items.
            new_entry = "-" in found[1] or found[2] in ("url", "path", "git_url", "git")
            selector = re.search(r"\s+#\s*\[.*\]\s*$", line)
            keep = new_entry and ("-" in found[1] or selector or not placed)
            lines[index] = f"{found[1]}path: {scalar(path, str)}{selector[0] if selector else ''}" if keep else ""
            placed, following = placed or bool(keep), index + 1
            while not line.partition(":")[2].strip() and re.match(r"\s*-\s+\S+://", "".join(lines[following:][:1])):
                lines[following], following = "", following + 1
        placed = placed and not re.match(r"\s*\{%-?\s*(if|el)", line)
    return "\n".join(lines)


def as_folder(source: Path) -> Path:
    """Returns the folder itself, or the archive unpacked into the cache, without its single top folder."""
    if not source.exists():
        raise InputError("no such folder or archive", Place(str(source)))
    if source.is_dir():
        return source.resolve()
    try:
        target = made_once(cache_dir("sources") / sha256_of(source), partial(_unpack, source))
    except (shutil.ReadError, tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise InputError(f"cannot unpack this archive: {error}", Place(str(source))) from None
    os.utime(target)
    inside = list(target.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else target


def _unpack(archive: Path, folder: Path) -> None:
    if archive.suffix != ".zip":
        shutil.unpack_archive(archive, folder, filter="data")
        return
    with zipfile.ZipFile(archive) as zipped:  # by itself, zipfile restores neither modes nor links
        modes = {Path(zipped.extract(member, folder)): member.external_attr >> 16 for member in zipped.infolist()}
    for path, mode in modes.items():
        if stat.S_ISLNK(mode):
            target = path.read_bytes()
            path.unlink()
            path.symlink_to(os.fsdecode(target))
        elif stat.S_ISREG(mode):
            path.chmod(mode & 0o755 | 0o600)
