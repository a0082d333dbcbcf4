"""A job as everything that can change what it builds. Models and hand-written recipes give the same view."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from feedwright.comparison import normal
from feedwright.comparison.effects import Effects, effects_of
from feedwright.comparison.files import Files
from feedwright.events import Reporter, silent
from feedwright.project import Project
from feedwright.project.generated import comparable
from feedwright.resolved import Fact, Job, ResolvedJob

_ALWAYS_READ = re.compile(r"[A-Z_]+$|channel_|docker_image|cdt_name|build_platform|\w+_(stdlib|compiler)_version")
"""Variant keys that reach a build through activation scripts or the CI, with no trace in the recipe."""


class Aspect(NamedTuple):
    """Such as the `requirements.host` of pytorch for Python 3.13, or the `patches` of the whole job."""

    name: str
    output: str = ""
    build: str = ""
    """The Python, and the values of other keys, that tell the builds of one output apart."""


@dataclass(frozen=True)
class View:
    job: Job
    version: str
    build_number: int
    aspects: Mapping[Aspect, Sequence[Fact]]
    """A file is its name, a NUL and its digest."""


def views_of(
    project: Project, jobs: Sequence[Job] | None = None, report: Reporter = silent, *, beside: Project | None = None
) -> list[View]:
    """Returns the views of the project's own jobs, or else of these. `beside` is what they will be compared with."""
    project.fetch_inherited(report)
    resolved = project.resolve((), report) if jobs is None else project.read(jobs, report)
    resolved, texts = comparable(project, resolved, beside or project)
    files = Files(project, texts)
    return [_view(project, one, files) for one in resolved]


def _view(project: Project, resolved: ResolvedJob, files: Files) -> View:
    # A mutex package, which has a version of its own, may come first.
    version = mode(one.version for one in resolved.outputs)
    job, first = resolved.job, next(one for one in resolved.outputs if one.version == version)
    aspects: dict[Aspect, Sequence[Fact]] = dict(_sources(project, resolved, files))
    aspects |= {Aspect(f"about.{key}"): list(map(normal.about, facts)) for key, facts in first.about.items()}
    followed: dict[object, Effects] = {}
    shared: Mapping[str, Fact] = {}
    for part in resolved.parts:
        # A top level may share its name with an output.
        staged = any(part is one for one in resolved.staging)
        title = f"{part.name} (staging)" if staged else part.name
        name = title if any(part.name == one.name for one in resolved.outputs) else part.name
        own: dict[str, Sequence[Fact]] = {**part.options, **dict(normal.lists(part, resolved, first))}
        own["output"] = [Fact(title)]
        for key in (key for key in {**first.about, **part.about} if part.about.get(key) != first.about.get(key)):
            own[f"about.{key}"] = [] if staged else list(map(normal.about, part.about.get(key, ())))
        if part.script:
            if (same := (name, part.script, part.variant_label)) not in followed:
                followed[same] = effects_of(part, job, project.recipe_dir)
            own["script"], environment = followed[same].actions, followed[same].environment
            if part is resolved.parts[0]:
                aspects[Aspect("environment")], shared = _departures(resolved, environment, {}), environment
            else:
                own["environment"] = _departures(resolved, environment, shared)
        aspects |= {Aspect(path, name, part.label): facts for path, facts in own.items()}
    variant = {**{key: ", ".join(values) for key, values in job.values.items()}, "build_platform": job.build_platform}
    variant = {key: value for key, value in variant.items() if _ALWAYS_READ.match(key)}
    variant |= {key: normal.setting(job.settings.get(key)) for key in ("pin_run_as_build", "ignore_version")}
    aspects[Aspect("variant")] = [Fact(f"{key}={value}") for key, value in variant.items() if value]
    scripts = [path for one in followed.values() for path in one.trace.files]
    aspects |= {Aspect(name): facts for name, facts in files.used(resolved, aspects, scripts).items()}
    return View(job, first.version, first.build_number, aspects)


def _departures(resolved: ResolvedJob, own: Mapping[str, Fact], core: Mapping[str, Fact]) -> list[Fact]:
    """The core's environment is the job's. Another output lists only where it departs from that."""
    stated = ((name, own.get(name, Fact("(not set)"))) for name in {**core, **own} if own.get(name) != core.get(name))
    return [
        Fact(f"{name}={normal.environment(fact.value)}", resolved.environment.get(name, fact).place)
        for name, fact in stated
    ]


def _sources(project: Project, resolved: ResolvedJob, files: Files) -> Iterator[tuple[Aspect, list[Fact]]]:
    stated, patches = [], []
    for source in resolved.sources:
        fields = {"url": " ".join(source.urls), "sha256": source.sha256, **dict(source.settings)}
        fields |= {"git_url": source.git_url, "git_rev": source.git_rev, "folder": source.folder}
        if source.path:
            path = Path(source.path)
            content = files.digest(path) if path.is_relative_to(project.root) else ""
            fields["path"] = f"{Path(os.path.relpath(path, project.root)).as_posix()}\0{content}"
        stated += [Fact(f"{key}={value}", source.place) for key, value in fields.items() if value]
        patches += [
            Fact(f"{Path(patch.name).name}\0{files.patch_digest(patch.file)}", patch.place) for patch in source.patches
        ]
    yield from ((Aspect("source"), stated), (Aspect("patches"), patches))
