"""Which script files each output runs, in each kind of recipe."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from feedwright.errors import Place
from feedwright.events import silent
from feedwright.model import conditions as c
from feedwright.model.items import Entry
from feedwright.model.script import Step
from feedwright.project import Project
from feedwright.resolve import fact, first_variant
from feedwright.resolved import Fact, Job, ResolvedJob

Scripts = dict[str, list[Fact]]
"""By output: each file's path, with the place that names it."""
_FILE = re.compile(r"[\w./-]+\.(sh|bat|py)")


def taken(entries: Sequence[Entry[Any]], job: Job) -> Iterator[Entry[Any]]:
    variant = first_variant(job)
    return (entry for entry in entries if c.holds(entry.condition, variant))


def of_model(project: Project, job: Job) -> Scripts:
    """The steps. What the model itself sets is in the resolved job."""
    scripts: Scripts = {}
    for output in project.flat.outputs:
        parts = (*(project.flat.setup if output.role == "core" else ()), *output.steps)
        steps = taken([entry for entry in parts if isinstance(entry.value, Step)], job)
        found = [fact(str(project.recipe_dir / "steps" / f"{e.value.name}{job.script_suffix}"), e) for e in steps]
        scripts |= {name.value: found for name in output.names}
    return scripts


def of_meta_yaml(project: Project, jobs: Sequence[ResolvedJob]) -> Iterator[Scripts]:
    from feedwright.project.handwritten import script_name
    from feedwright.project.handwritten_render import render

    folder = project.recipe_dir
    for resolved, rendered in zip(jobs, render(folder, [one.job for one in jobs], silent), strict=True):
        scripts = {
            output.name: [
                Fact(str(folder / name), Place(str(project.meta_file), line or None))
                for name, line in output.lists.get("script") or output.lists.get("build.script", [])
                if _FILE.fullmatch(name)
            ]
            for output in rendered.outputs
        }
        # The top-level script runs first, whether or not an output packages what it installs.
        if (default := folder / script_name(resolved.job)).exists():
            scripts[resolved.outputs[0].name].insert(0, Fact(str(default)))
        yield scripts


def of_recipe_yaml(project: Project, jobs: Sequence[ResolvedJob]) -> Iterator[Scripts]:
    """A staging output's script counts as the first package's."""
    from feedwright.project.v1_text import Names, RecipeText

    text = RecipeText(project.meta_file)
    for resolved in jobs:
        job, first = resolved.job, resolved.outputs[0].name
        names = Names.of(job.platform, job.build_platform, **job.variant)
        scripts: Scripts = {}
        for node in (text.root, *(node for node, _ in text.find(text.root, "outputs", names))):
            owner = next((names.render(name.value) for _, name in text.find(node, "package.name", names)), first)
            for _, named in (one for key in ("", ".file") for one in text.find(node, f"build.script{key}", names)):
                file = named.value if _FILE.fullmatch(named.value) else named.value + job.script_suffix
                if _FILE.fullmatch(file) and (file == named.value or (project.recipe_dir / file).exists()):
                    scripts.setdefault(owner, []).append(Fact(str(project.recipe_dir / file), named.place))
        default = project.recipe_dir / f"build{job.script_suffix}"
        yield scripts or {first: [Fact(str(default))] * default.exists()}
