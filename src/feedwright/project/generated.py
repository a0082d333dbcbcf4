"""The text of the files that a model generates."""

import importlib
import os
from dataclasses import replace
from pathlib import Path

from feedwright.emit import FORMATS
from feedwright.emit.common import HELPER, Inputs
from feedwright.errors import ModelError
from feedwright.model.flat import FlatPatch, FlatRecipe
from feedwright.model.items import Entry
from feedwright.model.script import Step
from feedwright.project.helper import helper_text
from feedwright.project.project import Project
from feedwright.resolved import Job, ResolvedJob, ResolvedOutput, Script
from feedwright.system.files import read_text


def encoded(name: str, text: str) -> bytes:
    return (text.replace("\n", "\r\n") if name.endswith(".bat") else text).encode()


def render(
    project: Project, format: str | None = None, *, flat: FlatRecipe | None = None, complete: bool = False
) -> dict[str, str]:
    """Returns the text of each generated file.

    With `complete`, patches are named as they lie in a folder that holds them.
    """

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
        texts[HELPER] = helper_text([flat.backend.name])
    return texts


def generated_files(project: Project) -> dict[str, str]:
    """Returns what `generate` would write, which is nothing for a hand-written recipe."""
    return render(project) if project.model_file else {}


def comparable(project: Project, jobs: list[ResolvedJob], other: Project) -> tuple[list[ResolvedJob], dict[str, str]]:
    """Returns the jobs in a form that can be compared with the other project's, and the generated files in it.

    Two models are compared by their statements. Beside a script on disk, which the same model may have generated, a
    model stands for the script that it generates.
    """
    if other.model_file or not project.model_file:
        return jobs, {}
    texts = render(project, "v0")

    def generated(output: ResolvedOutput, job: Job) -> ResolvedOutput:
        name = "bld.bat" if job.script_suffix == ".bat" else "build.sh"
        script = Script(str(project.recipe_dir / name), job.script_suffix, texts.get(name, ""))
        return replace(output, script=(script,)) if output.script else output

    return [replace(one, outputs=tuple(generated(output, one.job) for output in one.outputs)) for one in jobs], texts
