"""Patch series that a model inherits from published packages."""

import re
from pathlib import Path

from feedwright.errors import EditsError, InputError, Place
from feedwright.events import Reporter
from feedwright.model.recipe import Inherit
from feedwright.project.generation_record import InheritedFile, InheritedSeries
from feedwright.project.recipe_editor import RecipeEditor
from feedwright.system.files import remove, sha256_of, write_files

_STAMP = ".package-sha256"
"""This file names the package that a folder came from, so that a new pin is not taken for an edit."""


def _published_recipe(source: Inherit, report: Reporter) -> Path:
    from feedwright.project.published import recipe_of
    from feedwright.system.downloads import published_package

    if not re.fullmatch(r"[0-9a-f]{64}", source.sha256):
        raise InputError(f"{source.sha256!r} is not a sha256", source.place)
    return recipe_of(published_package(source.platform, f"{source.stem}.conda", source.sha256, source.place, report))


def read_series(source: Inherit, report: Reporter) -> InheritedSeries:
    """Downloads the package, and reads the order and selectors of its patches."""
    recipe = _published_recipe(source, report)
    meta = recipe / "meta.yaml"
    editor = RecipeEditor.read(meta)
    patches: list[InheritedFile] = []
    licenses: list[InheritedFile] = []
    for key, files in (("patches", patches), ("license_file", licenses)):
        for node, name in editor.listed(key, meta):
            file = (recipe / name).resolve()
            if file.is_relative_to(recipe.resolve()) and file.is_file():
                files.append(InheritedFile(name, sha256_of(file), node.condition))
            elif files is patches:
                raise InputError(f"{source.stem} lists {name}, but does not hold it", source.place)
    return InheritedSeries(source.name, source.version, source.build, source.sha256, patches, licenses)


def is_feedstock(recipe_dir: Path) -> bool:
    """Says whether conda-forge's CI builds this folder, as git holds it and without feedwright."""
    marks = (recipe_dir.parent / name for name in ("conda-forge.yml", ".ci_support"))
    return recipe_dir.name == "recipe" and any(map(Path.exists, marks))


def outdated(source: Inherit, series: InheritedSeries, recipe_dir: Path) -> list[Path]:
    """Returns the files that `unpack` would write or remove. It raises if an unpacked patch was edited."""
    folder = recipe_dir / source.folder
    files = {folder / one.path: one.sha256 for one in (*series.patches, *series.licenses)}
    stamp = folder / _STAMP
    if not stamp.exists() or stamp.read_text().strip() != source.sha256:
        return [stamp, *files]
    for file, sha256 in files.items():
        if file.exists() and sha256_of(file) != sha256:
            hint = "make the change in a patch of your own, then delete this file to get the original back"
            raise EditsError("an inherited patch was edited", Place(str(file)), hint=hint)
    found = [file for file in (*files, folder / ".gitattributes") if not file.exists()]
    if is_feedstock(recipe_dir) and (folder / ".gitignore").exists():
        found.append(folder / ".gitignore")
    return found


def unpack(source: Inherit, series: InheritedSeries, recipe_dir: Path, report: Reporter) -> None:
    """Puts the patches where the generated recipe names them. A feedstock commits them; elsewhere git ignores them."""
    if not outdated(source, series, recipe_dir):
        return
    folder, published = recipe_dir / source.folder, _published_recipe(source, report)
    contents = {folder / one.path: (published / one.path).read_bytes() for one in (*series.patches, *series.licenses)}
    contents[folder / _STAMP] = source.sha256.encode()
    contents[folder / ".gitattributes"] = b"* -text\n"  # other line ends would look like an edit
    if is_feedstock(recipe_dir):
        remove(folder / ".gitignore")
    else:
        contents[folder / ".gitignore"] = b"*\n"
    write_files(contents)
