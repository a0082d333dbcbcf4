"""Proves that two texts of one recipe mean the same, by all that the build tool makes of each in every job.

`diff` compares what matters to a build, and is lenient about the rest. This leaves nothing out.
"""

import difflib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from feedwright.comparison.changes import Action, Change
from feedwright.emit import RECIPE_FILES
from feedwright.errors import InputError, Place
from feedwright.events import Reporter
from feedwright.project import Project, v1_render
from feedwright.project.handwritten_render import Renderer
from feedwright.project.job_words import describe
from feedwright.resolved import Job
from feedwright.system.files import read_text, write_files

_Rendering = dict[tuple[str, int], dict[str, list[str]]]
"""For each build of each output, this has every value by its path."""


class Proof(NamedTuple):
    jobs: tuple[str, ...]
    """These are the jobs that the present recipe builds. Those that it skips must stay skipped."""
    differences: tuple[Change, ...]


@contextmanager
def with_files(project: Project, files: Mapping[str, str]) -> Iterator[Project]:
    """Yields a hand-written project that has these files, a recipe among them, and links to all the others."""
    with TemporaryDirectory() as scratch:
        root = Path(scratch).resolve() / project.root.name
        folder = root / project.recipe_dir.relative_to(project.root)
        folder.mkdir(parents=True)
        own = {project.recipe_dir / name for name in ("", "model.py", *RECIPE_FILES.values(), *files)}
        for entry in {*project.root.iterdir(), *project.recipe_dir.iterdir()} - own:
            (root / entry.relative_to(project.root)).symlink_to(entry)
        write_files({folder / name: text.encode() for name, text in files.items()})
        yield Project(root, folder, project.local)


def prove(project: Project, text: str, report: Reporter) -> Proof:
    """Compares the recipe file that is on disk with this text for it."""
    jobs = project.candidate_jobs(report)
    before = _renderings(project, jobs, report)
    built = tuple(job.id for job, rendering in zip(jobs, before, strict=True) if rendering)
    with with_files(project, {project.meta_file.name: text}) as other:
        try:
            after = _renderings(other, jobs, report)
        except InputError as error:
            line = text.split("\n")[error.place.line - 1] if error.place and error.place.line else ""
            place = _place_of(line, project.meta_file)
            return Proof(built, (Change("rendering", "changed", "", "works", error.message, where="all", place=place),))
    found: dict[tuple[str, str, Action, str], dict[str, None]] = {}
    for job, old, new in zip(jobs, before, after, strict=True):
        for difference in _differences(old, new):
            found.setdefault(difference, {})[job.id] = None
    changes = (
        Change(
            path,
            action,
            value,
            outputs=(output,) if output else (),
            jobs=tuple(ids),
            where=describe(tuple(ids), jobs),
            place=_place_of(value or output, project.meta_file),
        )
        for (output, path, action, value), ids in found.items()
    )
    return Proof(built, tuple(sorted(changes, key=lambda change: (-len(change.jobs), change.jobs))))


def _renderings(project: Project, jobs: Sequence[Job], report: Reporter) -> list[_Rendering]:
    if project.format == "v0":
        answers = [json.loads(one.whole) for one in Renderer(project.recipe_dir, report).render(jobs)]
    else:
        answers = [list(map(_v1_build, packages)) for packages in v1_render.render(project.meta_file, jobs, report)]
    return [_by_build(builds, project) for builds in answers]


def _v1_build(package: v1_render.Package) -> tuple[str, Any]:
    return package.recipe["package"]["name"], package.recipe | {"variant": package.variant}


def _by_build(builds: Sequence[tuple[str, Any]], project: Project) -> _Rendering:
    rendering = _Rendering()
    for name, content in sorted(builds, key=lambda one: (one[0], json.dumps(one[1]["variant"], sort_keys=True))):
        values = rendering[name, sum(name == other for other, _ in rendering)] = {}
        for path, value in _leaves(content, ""):
            values.setdefault(path, []).append(value.replace(str(project.root), "."))
    return rendering


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _leaves(inner, f"{path}.{key}".removeprefix("."))
    elif isinstance(value, list) and value:
        for index, inner in enumerate(value):
            yield from _leaves(inner, f"{path}.{index}" if isinstance(inner, dict | list) else f"{path}[]")
    else:
        yield path, json.dumps(value, ensure_ascii=False)


def _differences(old: _Rendering, new: _Rendering) -> Iterator[tuple[str, str, Action, str]]:
    if bool(old) != bool(new):
        yield "", "job", "removed" if old else "added", ""
        return
    for build in old | new:
        if build not in old or build not in new:
            yield build[0], "output", "removed" if build in old else "added", ""
            continue
        for path in old[build] | new[build]:
            before, after = old[build].get(path, []), new[build].get(path, [])
            for line in difflib.ndiff(before, after) if before != after else ():
                if line[0] in "+-":
                    yield build[0], path.removesuffix("[]"), "removed" if line[0] == "-" else "added", line[2:]


def _place_of(value: str, file: Path) -> Place:
    """Returns the line that is most like the value, since a rendering has no lines."""
    lines = [line.partition(" #")[0].strip(" -") for line in read_text(file).split("\n")]
    nearest = difflib.get_close_matches(value.strip(' -"'), lines, 1, 0.3) if value.strip() else []
    return Place(str(file), lines.index(nearest[0]) + 1 if nearest else None)
