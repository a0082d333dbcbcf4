"""A job as everything that can change what it builds. Models and hand-written recipes give the same view."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from feedwright.comparison import normal
from feedwright.comparison.effects import Effects, effects_of
from feedwright.comparison.files import Files
from feedwright.events import Reporter, silent
from feedwright.model import conditions as c
from feedwright.project import Project
from feedwright.project.generated import render as render_files
from feedwright.project.handwritten import LIST_PATHS, resolve_handwritten, script_name, script_of
from feedwright.project.handwritten_render import render
from feedwright.resolve import first_variant, is_skipped
from feedwright.resolved import Fact, Job, ResolvedJob

_ALWAYS_READ = re.compile(r"[A-Z_]+$|channel_|docker_image|cdt_name|build_platform|\w+_(stdlib|compiler)_version")
"""Variant keys that reach a build through activation scripts or the CI, with no trace in the recipe."""
_ABOUT = ("home", "summary", "license", "license_family", "description", "dev_url", "doc_url")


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


class _Output(NamedTuple):
    """What a ResolvedOutput leaves out."""

    script: Path | None
    settings: dict[str, list[Fact]]


def views_of(project: Project, jobs: Sequence[Job] | None = None, report: Reporter = silent) -> list[View]:
    """The project's own jobs, or else these."""
    if project.model_file is None:
        return handwritten_views(project, jobs, report)
    project.fetch_inherited(report)
    wanted = project.jobs() if jobs is None else [job for job in jobs if not is_skipped(project.flat, job)]
    with TemporaryDirectory() as scratch:
        for path in project.script_files:
            shutil.copyfile(path, Path(scratch, path.name))
        texts = render_files(project, "v0")
        for name, text in texts.items():
            Path(scratch, name).write_text(text, encoding="utf-8")
        files = Files(project.recipe_dir, texts)
        return [
            _view(project, project.resolve_job(job), _modelled(project, job, Path(scratch)), files) for job in wanted
        ]


def handwritten_views(project: Project, jobs: Sequence[Job] | None, report: Reporter = silent) -> list[View]:
    """From meta.yaml and the scripts as they lie on disk, also where a model generated them."""
    if project.format == "v1":
        return _v1_views(project, jobs, report)
    resolved = project.resolve((), report) if jobs is None else resolve_handwritten(project.recipe_dir, jobs, report)
    files, views = Files(project.recipe_dir, {}), []
    for one, rendered in zip(resolved, render(project.recipe_dir, [one.job for one in resolved], report), strict=True):
        outputs = {}
        for output in sorted(rendered.outputs, key=lambda output: not output.top_level):
            script = script_of(project.recipe_dir, one.job, output)
            settings = {
                "build.script" if path == "script" else path: [
                    Fact(value) for value, _ in placed if not script or project.recipe_dir / value != script
                ]
                for path, placed in output.lists.items()
                if not path.startswith(LIST_PATHS)
            }
            outputs[output.name] = _Output(script, settings)
        views.append(_view(project, one, outputs, files))
    return views


def _v1_views(project: Project, jobs: Sequence[Job] | None, report: Reporter) -> list[View]:
    """Only lists are read from a recipe.yaml, so any change to it, or to a script beside it, counts for every job."""
    from feedwright.project.v1 import resolve_v1

    files, views = Files(project.recipe_dir, {}), []
    whole = [Fact(f"{path.name}\0{files.digest(path)}") for path in (project.meta_file, *project.script_files)]
    for one in project.resolve((), report) if jobs is None else resolve_v1(project.recipe_dir, jobs, report):
        outputs = {output.name: _Output(None, {}) for output in one.outputs}
        outputs[one.outputs[0].name] = _Output(project.recipe_dir / script_name(one.job), {})
        view = _view(project, one, outputs, files)
        views.append(replace(view, aspects={**view.aspects, Aspect("files"): [*view.aspects[Aspect("files")], *whole]}))
    return views


def _modelled(project: Project, job: Job, scripts: Path) -> dict[str, _Output]:
    flat = project.flat
    variant = first_variant(job)
    about = {f"about.{name}": [Fact(text)] for name in _ABOUT if (text := getattr(flat.recipe.about, name))}
    about["about.license_file"] = [Fact(e.value, e.place) for e in flat.license_files if c.holds(e.condition, variant)]
    script = scripts / script_name(job)
    outputs = {}
    for output in flat.outputs:
        options = {
            f"build.{key}": [Fact(str(value).lower() if isinstance(value, bool) else value, output.declared.place)]
            for key, value in output.declared.value.options.items()
        }
        for name in output.names:
            outputs[name.value] = _Output(script if output.has_script else None, about | options)
    return outputs


def _view(project: Project, resolved: ResolvedJob, more: Mapping[str, _Output], files: Files) -> View:
    job, first = resolved.job, resolved.outputs[0]
    top = next(name for name in more if any(name == output.name for output in resolved.outputs))
    aspects: dict[Aspect, Sequence[Fact]] = dict(_sources(project, resolved, files))
    effects: dict[str, Effects] = {}
    for name in dict.fromkeys([top, *(output.name for output in resolved.outputs)]):
        if (script := more[name].script) and script.is_file():
            effects[name] = effects_of(script, job, {"PKG_NAME": name})
            aspects[Aspect("script", name)] = effects[name].actions
            aspects |= _environment(resolved, effects[name], effects.get(top) if name != top else None, name)
        for path, facts in more[name].settings.items():
            if not path.startswith("about."):
                aspects[Aspect(path, name)] = facts
            elif name == top or facts != more[top].settings.get(path):
                aspects[Aspect(path, "" if name == top else name)] = list(map(normal.about, facts))
    for output in resolved.outputs:
        for path, listed in normal.lists(output, resolved, first):
            aspects[Aspect(path, output.name, output.label)] = listed
    variant = {**{key: ", ".join(values) for key, values in job.values.items()}, "build_platform": job.build_platform}
    variant = {key: value for key, value in variant.items() if _ALWAYS_READ.match(key)}
    variant |= {key: normal.setting(job.settings.get(key)) for key in ("pin_run_as_build", "ignore_version")}
    aspects[Aspect("variant")] = [Fact(f"{key}={value}") for key, value in variant.items() if value]
    aspects[Aspect("files")] = files.used(job, aspects, [path for one in effects.values() for path in one.trace.files])
    return View(job, first.version, first.build_number, aspects)


def _environment(resolved: ResolvedJob, own: Effects, core: Effects | None, name: str) -> dict[Aspect, list[Fact]]:
    """The first script's is the job's. Another output lists only where it departs from that."""
    facts = []
    for variable in {**(core.environment if core else {}), **own.environment}:
        fact = own.environment.get(variable, Fact("(not set)"))
        if not core or fact != core.environment.get(variable):
            place = resolved.environment.get(variable, fact).place
            facts.append(Fact(f"{variable}={normal.environment(fact.value)}", place))
    return {Aspect("environment", name if core else ""): facts}


def _sources(project: Project, resolved: ResolvedJob, files: Files) -> Iterator[tuple[Aspect, list[Fact]]]:
    stated, patches, version = [], [], resolved.outputs[0].version
    for source in resolved.sources:
        fields = {"url": " ".join(source.urls).replace(version, normal.VERSION), "sha256": source.sha256}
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
