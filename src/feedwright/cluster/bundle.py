"""The files that a worker needs, as one archive. The rest of the project's folder, which may hold secrets, stays."""

import os
import re
import tarfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import zstandard

from feedwright.building.environments.lock_file import lock_path
from feedwright.building.plan import Plan
from feedwright.building.recipe_files import code_in, neighbours, recipe_files
from feedwright.errors import InputError, Place
from feedwright.project import Project
from feedwright.project.generated import render
from feedwright.project.project import PATCH_FOLDERS
from feedwright.system.cache import cache_dir
from feedwright.system.files import read_text, sha256_of

_GIVEN_SOURCE = ".feedwright-source"


@dataclass(frozen=True)
class Bundle:
    file: Path
    sha256: str
    origin: Path
    """The folder that it stands for: the nearest one above the project and its local sources."""
    source: Path | None
    """Where `--source` is in it."""


def pack(project: Project, plan: Plan, source: Path | None, output: Path, file: Path) -> Bundle:
    local = [one for job in plan.jobs for one in job.sources if one.path and not source]
    for one in local:
        if not Path(one.path).is_dir():
            raise InputError(f"there is no source folder {one.path}", one.place)
    folders = sorted({Path(one.path) for one in local})
    patches = [Path(patch.file) for job in plan.jobs for one in job.sources for patch in one.patches]
    without = [output, project.root / "output", project.root / ".feedwright", cache_dir(), file.parent]
    files = {*_project_files(project, without), *filter(Path.is_file, patches)}
    origin = Path(os.path.commonpath([project.root, *folders, *files]))
    given = Path(_GIVEN_SOURCE, "source" if source.is_dir() else source.name) if source else None
    compressor = zstandard.ZstdCompressor(level=1, threads=-1)
    with zstandard.open(file, "wb", compressor) as stream, tarfile.open(fileobj=stream, mode="w|") as archive:
        for folder in folders:
            _add_tree(archive, folder.resolve(), folder.relative_to(origin), without)
        if source and given:
            _add_tree(archive, source.resolve(), given, without)
        for path in sorted(files):
            if not any(map(path.is_relative_to, folders)):
                archive.add(path.resolve(), path.relative_to(origin))
    return Bundle(file, sha256_of(file), origin, given)


def _project_files(project: Project, without: list[Path]) -> Iterator[Path]:
    """The recipe's folder, what feedwright reads beside it, and what the recipe names there as `../NAME`."""
    own = recipe_files(project.recipe_dir, without)
    text = "\n".join([read_text(project.meta_file), *code_in(own.values())])
    # A hidden file, such as .env, goes only if the recipe names it.
    words = set(re.findall(r"(?<![\w.])\.[\w.+-]+", text))
    yield from (path for name, path in own.items() if name[0] != "." or name.partition("/")[0] in words)
    beside = neighbours(project, render(project) if project.model_file else {}, without)
    if beside.any_other:
        message = "goes up from its folder, and a worker gets only what it names there"
        raise InputError(message, Place(str(project.meta_file)), hint="write each path as $RECIPE_DIR/../NAME")
    for path in (
        *project.variant_files,
        *project.ci_support_files,
        lock_path(project),
        *(project.root / name for name in (*PATCH_FOLDERS, "conda-forge.yml")),
        *beside.named,
    ):
        if path.is_file():
            yield path
        elif path not in without:
            yield from recipe_files(path, without).values()


def _add_tree(archive: tarfile.TarFile, path: Path, name: Path, without: Collection[Path]) -> None:
    left_out = {(name / one.relative_to(path)).as_posix() for one in without if path in one.parents}

    def chosen(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        inside = member.name.removeprefix("./")
        # A repository goes along for `git describe`, but CI providers keep their tokens in its settings.
        if inside in left_out or re.search(r"(^|/)\.git/(modules/.*/)?config$", inside) or member.isdev():
            return None
        member.mtime = int(member.mtime)  # a fraction would cost each file a second header
        return member

    archive.add(path, name, filter=chosen)


def unpack(file: Path, folder: Path) -> None:
    with zstandard.open(file, "rb") as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        archive.extractall(folder, filter="tar")
