"""The files that a worker needs, as one archive. The rest of the project's folder, which may hold secrets, stays."""

import os
import re
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import zstandard

from feedwright.building.environments.lock_file import lock_path
from feedwright.building.plan import Plan
from feedwright.errors import InputError, Place
from feedwright.inputs.manifest import Inputs, local_sources
from feedwright.inputs.neighbours import code_in
from feedwright.project import Project
from feedwright.project.generated import generated_files
from feedwright.project.project import PATCH_FOLDERS
from feedwright.resolved import ResolvedSource
from feedwright.system.files import sha256_of

_GIVEN_SOURCE, _GIVEN_VARIANTS = ".given-source", ".given-variants"


@dataclass(frozen=True)
class Bundle:
    file: Path
    sha256: str
    origin: Path
    """The folder that it stands for: the nearest one above the project and its local sources."""
    source: Path | None
    """Where `--source` is in it."""
    variant_files: tuple[Path, ...]
    """Where each `--variant-file` is in it."""


def pack(project: Project, plan: Plan, source: Path | None, file: Path) -> Bundle:
    inputs = Inputs(project, generated_files(project))
    sources = [one for job in plan.jobs for one in job.sources]
    files = _project_files(inputs, sources)
    for one, folder in () if source else local_sources(sources):
        files |= {folder / name: Path(entry.path) for name, entry in inputs.source(folder, one).inside.items()}
    origin = Path(os.path.commonpath([project.root, *(path.parent for path in files if path != project.root)]))
    members = {path.relative_to(origin): content for path, content in files.items() if path != origin}
    given = Path(_GIVEN_SOURCE, "source" if source.is_dir() else source.name) if source else None
    if source and given:
        members |= {
            given / name: Path(one.path) for name, one in inputs.source(source, ResolvedSource()).inside.items()
        }
    variants = {Path(_GIVEN_VARIANTS, str(n), *one.parts[1:][-2:]): one for n, one in enumerate(project.local.files)}
    members |= {name: path.resolve() for name, path in variants.items()}
    compressor = zstandard.ZstdCompressor(level=1, threads=-1)
    with zstandard.open(file, "wb", compressor) as stream, tarfile.open(fileobj=stream, mode="w|") as archive:
        for name, content in members.items():
            archive.add(content, name, recursive=False, filter=_without_secrets)
    return Bundle(file, sha256_of(file), origin, given, tuple(variants))


def _project_files(inputs: Inputs, sources: Sequence[ResolvedSource]) -> dict[Path, Path]:
    """Returns what the worker reads of the project, each with the file that has its content."""
    project, beside = inputs.project, inputs.neighbours(sources)
    if beside.open_ended:
        message = "goes up from its folder, and a worker gets only what it names there"
        raise InputError(message, Place(str(project.meta_file)), hint="write each path as $RECIPE_DIR/../NAME")
    own = Inputs(project, {}).recipe  # with the model
    # A hidden file, such as .env, goes only if the recipe names it.
    words = set(re.findall(r"(?<![\w.])\.[\w.+-]+", "\n".join(code_in(own))))
    entries = {name: one for name, one in own.items() if name[0] != "." or name.partition("/")[0] in words}
    named = tuple(f"{name}/" for name in beside.named)
    entries |= {name: one for name, one in beside.files.items() if f"{name}/".startswith(named)}
    files = {Path(os.path.normpath(project.recipe_dir / name)): Path(one.path) for name, one in entries.items()}
    settings = [
        *project.variant_files,
        *project.root.glob(".ci_support/*.yaml"),
        lock_path(project),
        project.root / "conda-forge.yml",
    ]
    patches = [Path(patch.file) for one in sources for patch in one.patches]
    patches += [path for name in PATCH_FOLDERS for path in (project.root / name).rglob("*")]
    return files | {path: path.resolve() for path in (*settings, *patches) if path.is_file()}


def _without_secrets(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """A repository goes along for `git describe`, but CI providers keep their tokens in its settings."""
    member.mtime = int(member.mtime)  # a fraction would cost each file a second header
    return None if re.search(r"(^|/)\.git/(modules/.*/)?config$", member.name) or member.isdev() else member


def unpack(file: Path, folder: Path) -> None:
    with zstandard.open(file, "rb") as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        archive.extractall(folder, filter="tar")
