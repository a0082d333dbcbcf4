"""The text of the files that a model generates."""

import importlib
import os
from importlib.resources import files
from pathlib import Path

from feedwright.emit import FORMATS
from feedwright.emit.common import HELPER, Inputs
from feedwright.errors import ModelError
from feedwright.model.flat import FlatPatch, FlatRecipe
from feedwright.model.items import Entry
from feedwright.model.script import Step
from feedwright.project.project import Project
from feedwright.system.files import read_text


def render(
    project: Project, format: str | None = None, *, flat: FlatRecipe | None = None, complete: bool = False
) -> dict[str, str]:
    """The text of each generated file. With `complete`, patches are named as they lie in a folder that holds them."""

    def step_text(entry: Entry[Step], suffix: str) -> str:
        path = project.recipe_dir / "steps" / f"{entry.value.name}{suffix}"
        if not path.exists():
            hint = f"write it, or put the step under when({'unix' if suffix == '.bat' else 'win'}, ...)"
            raise ModelError(f"there is no steps/{path.name}", entry.place, hint=hint)
        return read_text(path)

    def patch_name(patch: FlatPatch) -> str:
        name, file = project.locate_patch(patch)
        return name if complete else Path(os.path.relpath(file, project.recipe_dir)).as_posix()

    flat = flat or project.flat
    for entry in flat.patches:
        if not entry.value.inherited and not Path(project.locate_patch(entry.value)[1]).is_file():
            raise ModelError(f"there is no {entry.value.path}", entry.place)
    texts: dict[str, str] = importlib.import_module(FORMATS[format or project.format]).render(
        flat, Inputs(step_text, patch_name)
    )
    if flat.backend:
        texts[HELPER] = (files("feedwright.runtime") / HELPER).read_text(encoding="utf-8")
    return texts
