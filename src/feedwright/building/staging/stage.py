"""The private copy of a job's inputs that an engine builds. Options change this copy, and never the project."""

import io
import os
import re
import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
from ruamel.yaml import YAML

from feedwright import generation
from feedwright.building.staging.given_source import with_source_path
from feedwright.errors import InputError, Place
from feedwright.inputs.folders import is_in_repository
from feedwright.inputs.manifest import (
    SOURCE_APART,
    VARIANT_FILES,
    Inputs,
    Manifest,
    is_staged_apart,
    local_repositories,
)
from feedwright.project import Project, matrix
from feedwright.resolved import ResolvedJob
from feedwright.system.files import read_text, remove, write_files
from feedwright.system.trees import Entry, Stamp, Tree, scan

_Copies = dict[bytes, tuple[bytes, Stamp, Stamp]]
"""For each staged file, this has the path and the stamp of its original, and the stamp of the copy."""


def generated_texts(project: Project, format: str, has_given_source: bool) -> dict[str, str]:
    """Returns a model's files, fresh, whether or not `generate` has run since it changed."""
    generation.refuse_edits(project, generation.render(project))
    flat = project.flat
    own_source = Path(os.path.normpath(project.recipe_dir / flat.release.path)) if flat.release.path else None
    if has_given_source or (own_source and is_staged_apart(project, own_source)):
        flat = replace(flat, release=replace(flat.release, path=SOURCE_APART))
    return generation.render(project, format, flat=flat, complete=True)


class Stage:
    """Lays the files out round the recipe's folder as they lie in the project, so that `../` leads to the same ones."""

    def __init__(self, folder: Path, inputs: Inputs, manifest: Manifest, resolved: ResolvedJob) -> None:
        self._folder, self._inputs, self._manifest, self._resolved = folder, inputs, manifest, resolved
        self._links = self._repository_links()
        patches = (patch.name for source in resolved.sources for patch in source.patches)
        names = (*manifest.beside, *manifest.sources, *self._links, *patches)
        depth = max([1, *(f"{name}/".count("../") for name in names if name.startswith(".."))])
        parts = ["up"] * depth + list(inputs.project.recipe_dir.parts[1:])
        # Scripts break on a path with a space or an accent.
        self.recipe = folder.joinpath(
            *(one if re.fullmatch(r"[\w.-]+", one, re.ASCII) else "_" for one in parts[-depth:])
        )

    def _repository_links(self) -> dict[str, Path]:
        """A local repository that is a git source is linked, since git clones it and does not write to it."""
        recipe, links = self._inputs.project.recipe_dir, {}
        for repository in local_repositories(recipe, self._resolved.sources):
            place = repository / ".git" if recipe.is_relative_to(repository) else repository
            links[self._inputs.name_of(place)] = place
        return links

    @property
    def _folders_given(self) -> list[Path]:
        return [Path(source.path) for source in self._resolved.sources if source.path]

    def path(self, name: str) -> Path:
        return Path(os.path.normpath(self.recipe / name))

    def make(self, patches: Mapping[str, bytes]) -> list[str]:
        """Returns the inputs that were written to since they were counted. `patches` has each one's repaired text."""
        manifest, edited = self._manifest, self._edited_files(patches)
        files = {name: one for name, one in (manifest.sources | manifest.beside | manifest.recipe).items() if one.path}
        moved_on = self._copy(files)
        self.recipe.mkdir(parents=True, exist_ok=True)
        for name in VARIANT_FILES:  # a source that holds the recipe's folder brings them along
            remove(self.path(name))
        if self._inputs.project.format == "v1" and any(map(_is_under_git, self._folders_given)):
            (self._folder / ".git").mkdir(exist_ok=True)  # rattler-build heeds .gitignore only beneath this name
        for name, target in self._links.items():
            remove(self.path(name))
            self.path(name).parent.mkdir(parents=True, exist_ok=True)
            self.path(name).symlink_to(target)
        for name, content in edited.items():
            if self.path(name).parent.resolve().is_relative_to(self._folder):  # or a link leads to the user's own file
                if self.path(name).is_symlink():
                    self.path(name).unlink()
                write_files({self.path(name): content})
        return moved_on

    def _edited_files(self, patches: Mapping[str, bytes]) -> dict[str, bytes]:
        project, recipe, edited = self._inputs.project, self._manifest.recipe, dict(self._inputs.generated)
        if not edited:
            text = staged = read_text(project.meta_file)
            if SOURCE_APART in self._manifest.sources and (staged := with_source_path(text, SOURCE_APART)) == text:
                hint = "write the source section with each key on a line of its own"
                raise InputError(
                    "cannot find the source's place in this text", Place(str(project.meta_file)), hint=hint
                )
            edited = {project.meta_file.name: staged.encode(), **_with_unix_line_ends(recipe, text)}
        listed = (patch for source in self._resolved.sources for patch in source.patches)
        return edited | {patch.name: patches[patch.file] for patch in listed if not os.path.isabs(patch.name)}

    def _copy(self, files: Tree) -> list[str]:
        """Copies only what differs from the last run's stage, which a script may have written to."""
        record, copies = self._folder.with_suffix(".copies"), _Copies()
        with suppress(OSError, msgspec.DecodeError):
            copies = msgspec.msgpack.decode(record.read_bytes(), type=_Copies)
        base = str(self.recipe)
        wanted = {os.path.normpath(f"{base}/{name}"): (name, entry) for name, entry in files.items()}
        self._folder.mkdir(exist_ok=True)
        kept, moved_on = _Copies(), []
        for present in reversed(list(scan(self._folder).values())[1:]):
            key, (_, entry) = os.fsencode(present.path), wanted.get(present.path, ("", None))
            if (
                entry
                and copies.get(key) == (os.fsencode(entry.path), entry.stamp, present.stamp)
                and not entry.is_folder
            ):
                kept[key] = copies[key]
            elif not present.is_folder or not os.listdir(present.path):
                os.chmod(os.path.dirname(present.path), 0o755)
                remove(Path(present.path))
        for target, (name, entry) in wanted.items():
            if os.fsencode(target) not in kept:
                with suppress(FileNotFoundError):  # `was_written` reports it
                    _copy_entry(entry, target)
                    stamp = Entry.of(target, os.lstat(target)).stamp
                    kept[os.fsencode(target)] = os.fsencode(entry.path), entry.stamp, stamp
                if entry.was_written() and not is_in_repository(name):
                    kept.pop(os.fsencode(target), None)
                    moved_on.append(name)
        write_files({record: msgspec.msgpack.encode(kept)})
        return moved_on


def _is_under_git(folder: Path) -> bool:
    return any((one / ".git").exists() for one in folder.parents)


def _copy_entry(entry: Entry, target: str) -> None:
    os.makedirs(target if entry.is_folder else os.path.dirname(target), exist_ok=True)
    if entry.is_folder:
        os.chmod(target, stat.S_IMODE(entry.mode) | stat.S_IRWXU)
    elif entry.is_link:
        os.symlink(os.readlink(entry.path), target)
    elif entry.is_file:
        shutil.copy2(entry.path, target)


def _with_unix_line_ends(recipe: Tree, recipe_text: str) -> dict[str, bytes]:
    """bash takes a carriage return for part of a word, so scripts are mended if one that the engine runs has them.

    Otherwise a script may be data that is to be installed, and keeps its bytes.
    """
    scripts = {
        name: Path(one.path).read_bytes() for name, one in recipe.items() if one.is_file and name.endswith(".sh")
    }
    mended = {name: text.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n") for name, text in scripts.items()}
    mended = {name: text for name, text in mended.items() if text != scripts[name]}
    run = {"build.sh", "run_test.sh", *re.findall(r"""(?:script|file):\s*["']?([\w./-]+)""", recipe_text)}
    return mended if run & mended.keys() else {}


def variant_text(resolved: ResolvedJob) -> str:
    """Block style and quoted, so that no line looks like a selector and 3.10 stays text."""
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.default_style, yaml.width = False, "'", 10_000  # type: ignore[assignment]
    yaml.dump(matrix.variant_file(resolved.job), stream)
    return stream.getvalue()
