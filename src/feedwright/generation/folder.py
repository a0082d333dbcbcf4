"""A complete recipe folder, apart from the project."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from feedwright.emit import RECIPE_FILES
from feedwright.errors import EditsError, InputError, Place
from feedwright.events import Reporter
from feedwright.generation.edits import refuse_edits
from feedwright.generation.feedstock import keeping_feedstock_facts, warn_of_ignored
from feedwright.generation.fingerprints import lock_for
from feedwright.model.recipe import Release
from feedwright.project import Project
from feedwright.project.generated import encoded, render
from feedwright.project.generation_record import LOCK_NAME, Lock, read_lock
from feedwright.project.inherited import is_feedstock
from feedwright.project.project import PATCH_FOLDERS
from feedwright.system import stored
from feedwright.system.files import read_text, remove, sha256_of, write_files


@dataclass(frozen=True)
class Generated:
    folder: Path
    files: tuple[str, ...]
    changed: tuple[str, ...]
    """The files that were written or removed; with `check`, those that would be."""


def generate_folder(
    project: Project, out: Path, format: str | None, check: bool, discard: bool, report: Reporter
) -> Generated:
    """Writes a folder that a stock tool builds as it is, and that is a project with a model in its own right."""
    if not discard:
        refuse_edits(project, render(project), report)
    project.fetch_inherited(report)
    texts = render(project, format, flat=replace(project.flat, release=_release_in(out, project)), complete=True)
    made = _repaired_patches(project) | {name: encoded(name, text) for name, text in texts.items()}
    return write_folder(project, out, made, lock_for(project, texts, report), check, discard, report)


def write_folder(
    project: Project, out: Path, made: Mapping[str, bytes], lock: Lock, check: bool, discard: bool, report: Reporter
) -> Generated:
    """Writes the files that were `made`, among copies of the project's others."""
    if project.root.is_relative_to(out):
        raise InputError("--out must not be the project's folder, or one above it", Place(str(out)))
    copied, before = _copied_files(project, out), read_lock(out)
    contents = {name: file.read_bytes() for name, file in copied.items()} | dict(made)
    known = before.exported or before.generated
    for path in project.variant_files[-1:]:
        if is_feedstock(out):  # its own variant file is laid over conda-forge's pinning, which ours need not fit
            known.pop(path.name, None)
        else:
            contents[path.name] = read_text(path).encode()
    lock.exported = {name: hashlib.sha256(content).hexdigest() for name, content in sorted(contents.items())}
    names = dict.fromkeys([*lock.exported, *known, *RECIPE_FILES.values()])
    present = {name: sha256_of(out / name) for name in names if (out / name).is_file()}
    changed = [name for name in names if present.get(name) != lock.exported.get(name)]
    if not check:
        for name in changed:
            if name in present and present[name] != known.get(name) and not discard:
                hint = "choose another folder, or overwrite it with --discard-edits"
                raise EditsError("this file was not generated, or was edited since", Place(str(out / name)), hint=hint)
        written = {out / name: contents[name] for name in changed if name in contents}
        write_files({out / LOCK_NAME: stored.encode(lock), **written})
        for name in changed:
            if name in copied and os.access(copied[name], os.X_OK):
                (out / name).chmod(0o755)
            elif name not in contents and (out / name).resolve().is_relative_to(out):
                remove(out / name)
        warn_of_ignored(out, contents, report)
    return Generated(out, tuple(lock.exported), tuple(changed))


def _release_in(out: Path, project: Project) -> Release:
    """Returns the project's release as that folder must state it."""
    release = project.release
    if release.path:
        release = replace(release, path=Path(os.path.relpath(project.recipe_dir / release.path, out)).as_posix())
    return keeping_feedstock_facts(release, out)


def _copied_files(project: Project, out: Path) -> dict[str, Path]:
    """Returns the model, the patches and the files beside them, by their names in the complete folder."""
    generated = (LOCK_NAME, *RECIPE_FILES.values(), *read_lock(project.recipe_dir).generated)
    left_out = {out, project.root / "output", *project.variant_files}
    left_out |= {project.recipe_dir / name for name in (*generated, "inherited")}
    tops = [path for path in project.recipe_dir.iterdir() if not path.name.startswith(".")]

    def files_in(path: Path) -> Iterator[Path]:
        if path not in left_out and path.name not in ("__pycache__", ".gitignore"):
            yield from (file for child in path.iterdir() for file in files_in(child)) if path.is_dir() else [path]

    tops += [project.recipe_dir / source.folder for source in project.inherits]
    found = [(project.recipe_dir, file) for top in tops for file in files_in(top)]
    found += [(project.patch_root, file) for name in PATCH_FOLDERS for file in files_in(project.patch_root / name)]
    return {file.relative_to(base).as_posix(): file for base, file in found if file.is_file()}


def _repaired_patches(project: Project) -> dict[str, bytes]:
    """Returns the project's own patches as conda-build takes them. It has taken the inherited ones before."""
    from feedwright.patchfiles.conda_build import for_conda_build

    own = (project.locate_patch(entry.value) for entry in project.flat.patches if not entry.value.inherited)
    return {name: for_conda_build(Path(file).read_bytes()) for name, file in own}
