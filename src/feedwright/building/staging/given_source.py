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
from feedwright.project.recipe_editor import RecipeEditor
from feedwright.system.cache import cache_dir
from feedwright.system.files import sha256_of
from feedwright.system.seals import made_once

_ORIGINS = ("url", "path", "git_url", "git")
_ABOUT_THE_ORIGIN = re.compile(r"fn|file_name|md5|sha\d+|(git_)?(rev|tag|depth)|branch|lfs|expected_commit")
_IN_FLOW_STYLE = re.compile(
    r"""(?m)^(source:\s*(?:[-[]\s*)?\{(?:[^\n]*?,)??\s*)(?:path|url|git_url|git):\s*(?:"[^"\n]*"|'[^'\n]*'|[^,{}\n]*)(?=\s*[,}])"""
)


def with_source_path(text: str, path: str) -> str:
    """Returns the recipe's text with its only source replaced by this local path. Every line keeps its number."""
    recipe = RecipeEditor(text)
    for node in (node for node in recipe.nodes if node.path == ("source", node.key)):
        if node.key in _ORIGINS:
            recipe.set_value(node, scalar(path, str), "path")
            for mirror in (inner for child in node.children for inner in child.walk()):
                recipe.lines[mirror.index] = recipe.ending
        elif _ABOUT_THE_ORIGIN.fullmatch(node.key):
            recipe.blank(node)
    return _IN_FLOW_STYLE.sub(lambda found: f"{found[1]}path: {scalar(path, str)}", str(recipe))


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
