"""Patch series that a model inherits from published packages."""

import re
from pathlib import Path

from feedwright.errors import EditsError, InputError, Place
from feedwright.events import Reporter
from feedwright.model.recipe import Inherit
from feedwright.model.selectors import SELECTOR
from feedwright.project.generation_record import InheritedFile, InheritedSeries
from feedwright.system.files import read_text, sha256_of, write_files


def _published_recipe(source: Inherit, report: Reporter) -> Path:
    from feedwright.project.published import recipe_of
    from feedwright.system.downloads import published_package

    if not re.fullmatch(r"[0-9a-f]{64}", source.sha256):
        raise InputError(f"{source.sha256!r} is not a sha256", source.place)
    return recipe_of(published_package(source.platform, f"{source.stem}.conda", source.sha256, source.place, report))


def read_series(source: Inherit, report: Reporter) -> InheritedSeries:
    """Downloads the package, and reads the order and selectors of its patches."""
    recipe = _published_recipe(source, report)
    patches: list[InheritedFile] = []
    licenses: list[InheritedFile] = []
    key = ""
    for line in read_text(recipe / "meta.yaml").split("\n"):
        found = re.match(r"""\s*(?:(\w+):|-)\s*["']?([^\s"'#]*)""", line)
        key = (found[1] or key) if found else key
        if not found or not found[2] or key not in ("patches", "license_file"):
            continue
        file = (recipe / found[2]).resolve()
        if file.is_relative_to(recipe.resolve()) and file.is_file():
            selected = SELECTOR.match(line.rstrip())
            listed = InheritedFile(found[2], sha256_of(file), selected["selector"] if selected else "")
            (patches if key == "patches" else licenses).append(listed)
        elif key == "patches":
            raise InputError(f"{source.stem} lists {found[2]}, but does not hold it", source.place)
    return InheritedSeries(source.name, source.version, source.build, source.sha256, patches, licenses)


def unpack(source: Inherit, series: InheritedSeries, recipe_dir: Path, report: Reporter) -> None:
    """Puts the patches where the generated meta.yaml names them."""
    stamp = recipe_dir / source.folder / ".package-sha256"
    files = {recipe_dir / source.folder / patch.path: patch for patch in (*series.patches, *series.licenses)}
    if stamp.exists() and stamp.read_text() == source.sha256:
        for file, patch in files.items():
            if file.exists() and sha256_of(file) != patch.sha256:
                hint = "make the change in a patch of your own, then delete this file to get the original back"
                raise EditsError("an inherited patch was edited", Place(str(file)), hint=hint)
        if all(file.exists() for file in files):
            return
    recipe = _published_recipe(source, report)
    contents = {file: (recipe / patch.path).read_bytes() for file, patch in files.items()}
    write_files({stamp: source.sha256.encode(), stamp.with_name(".gitignore"): b"*\n", **contents})
