"""A complete recipe folder, apart from the project."""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from feedwright.emit import RECIPE_FILES
from feedwright.errors import EditsError, InputError, Place
from feedwright.events import Reporter
from feedwright.generation.edits import refuse_edits
from feedwright.project import Project
from feedwright.project.generated import render
from feedwright.project.generation_record import LOCK_NAME, Lock, read_lock
from feedwright.system import stored
from feedwright.system.files import copy_folder, read_text, remove, sha256_of, write_files


@dataclass(frozen=True)
class Generated:
    folder: Path
    files: tuple[str, ...]
    changed: tuple[str, ...]
    """The files that were written or removed; with `check`, those that would be."""


def encoded(name: str, text: str) -> bytes:
    return (text.replace("\n", "\r\n") if name.endswith(".bat") else text).encode()


def write_recipe(project: Project, folder: Path, texts: Mapping[str, str]) -> None:
    """Makes `folder`: these generated files, and all else in the recipe folder that a build may need."""
    private = {"model.py", "steps", "conda_build_config.yaml", LOCK_NAME, "inherited", "__pycache__"}
    private |= {*RECIPE_FILES.values(), *read_lock(project.recipe_dir).generated}
    if any(re.search(r"RECIPE_DIR\W*steps\b", text) for text in texts.values()):
        private.remove("steps")

    def left_out(path: Path) -> bool:
        unwanted = path.parent == project.recipe_dir and (path.name in private or path.name.startswith("."))
        return unwanted or folder.is_relative_to(path)

    copy_folder(project.recipe_dir, folder, left_out)
    for source in project.inherits:
        shutil.copytree(project.recipe_dir / source.folder, folder / source.folder, ignore=shutil.ignore_patterns(".*"))
    for name, text in texts.items():
        (folder / name).write_bytes(encoded(name, text))


def generate_folder(
    project: Project, out: Path, format: str | None, check: bool, discard: bool, report: Reporter
) -> Generated:
    from feedwright.patchfiles.conda_build import for_conda_build

    if project.root.is_relative_to(out.resolve()):
        raise InputError("--out must not be the project's folder, or one above it", Place(str(out)))
    if not discard:
        refuse_edits(project, render(project), report)
    project.fetch_inherited(report)
    flat = project.flat
    if flat.release.path:
        moved = Path(os.path.relpath(project.recipe_dir / flat.release.path, out.resolve())).as_posix()
        flat = replace(flat, release=replace(flat.release, path=moved))
    texts = render(project, format, flat=flat, complete=True)
    with TemporaryDirectory() as scratch:
        draft = Path(scratch, "recipe")
        write_recipe(project, draft, texts)
        contents = {
            path.relative_to(draft).as_posix(): path.read_bytes() for path in draft.rglob("*") if path.is_file()
        }
        programs = [name for name in contents if os.access(draft / name, os.X_OK)]
    for name, file in (project.locate_patch(entry.value) for entry in flat.patches):
        contents[name] = for_conda_build(Path(file).read_bytes())
    for path in project.variant_files[-1:]:
        contents[path.name] = read_text(path).encode()
    known = read_lock(out).generated
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in sorted(contents.items())}
    present = {name: sha256_of(out / name) for name in {**known, **digests} if (out / name).is_file()}
    changed = [name for name in {**digests, **known} if present.get(name) != digests.get(name)]
    if not check:
        for name in changed:
            if name in present and present[name] != known.get(name) and not discard:
                hint = "choose another folder, or overwrite it with --discard-edits"
                raise EditsError("this file was not generated, or was edited since", Place(str(out / name)), hint=hint)
        written = {out / name: contents[name] for name in changed if name in contents}
        write_files({out / LOCK_NAME: stored.encode(Lock(digests)), **written})
        for name in changed:
            if name in programs:
                (out / name).chmod(0o755)
            elif name not in contents and (out / name).resolve().is_relative_to(out.resolve()):
                remove(out / name)
    return Generated(out, tuple(digests), tuple(changed))
