"""What can be compared: a project, a folder, a git revision, a package file, or a package on conda-forge."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from feedwright.comparison.changes import Comparison, compare
from feedwright.comparison.files import BESIDE
from feedwright.comparison.on_disk import with_generated_files
from feedwright.comparison.views import Aspect, View, views_of
from feedwright.errors import Place
from feedwright.events import Reporter, silent
from feedwright.project import Project
from feedwright.project.local_variants import LocalVariants
from feedwright.project.published import CHANNEL_PREFIX, package_file, recipe_of
from feedwright.project.revisions import checked_out
from feedwright.resolved import Fact, Job
from feedwright.system.files import read_text


class _Side(NamedTuple):
    project: Project
    published: bool = False
    label: str = ""
    """Stands for its folder in places, if that is not one of the user's."""


def diff(
    folder: Path,
    old: str = "HEAD",
    new: str | None = None,
    report: Reporter = silent,
    *,
    local: LocalVariants | None = None,
) -> Comparison:
    """From `old` to `new`, which is by default the project in `folder` as it is now.

    Each is a folder, a package file, `conda-forge::SPEC`, or a git revision of the project. Models are run.
    `local` is laid over the matrix of each side that is no package.
    """
    with ExitStack() as stack:
        sides = [stack.enter_context(_opened(name, folder, local, report)) for name in (old, new)]
        before, after = (_views(side, other, report) for side, other in (sides, sides[::-1]))
        if any(side.published for side in sides):  # a package holds only the recipe's folder
            before, after = (
                [replace(one, aspects={**one.aspects, Aspect(BESIDE): ()}) for one in views]
                for views in (before, after)
            )
        elif sides[0].label and new is None:
            after = _without_ignored(after, before, sides[1].project)
        found = compare(before, after)
        if not any(side.published for side in sides):
            found = with_generated_files(found, sides[0].project, sides[1].project, report)
    if unknown := {view.job.id for view in after for fact in view.aspects[Aspect("source")] if fact.value[-1] == "\0"}:
        found = found.with_changed(unknown, "the source lies outside the project, so its jobs count as changed")

    def shown(place: Place | None) -> Place | None:
        for side in sides if place else ():
            if place and Path(place.file).is_relative_to(side.project.root):
                inner = Path(place.file).relative_to(side.project.root).as_posix()
                return Place(f"{side.label}:{inner}", place.line) if side.label else place
        return None

    return replace(found, changes=tuple(replace(change, place=shown(change.place)) for change in found.changes))


def changed_jobs(
    folder: Path, since: str = "HEAD", report: Reporter = silent, *, local: LocalVariants | None = None
) -> tuple[str, ...]:
    """The ids of the project's jobs that are new or differ since a revision, or anything else that `diff` takes."""
    return diff(folder, since, report=report, local=local).changed


def _without_ignored(views: Sequence[View], revision: Sequence[View], project: Project) -> list[View]:
    """Leaves out the files that git ignores, which no revision holds."""
    from feedwright.system.git_and_patch import Git

    def name(fact: Fact) -> str:
        return fact.value.partition("\0")[0]

    kinds = (Aspect("files"), Aspect(BESIDE))
    now, then = ({name(f) for one in side for kind in kinds for f in one.aspects[kind]} for side in (views, revision))
    asked = b"\0".join(map(os.fsencode, now - then))
    git = Git(project.recipe_dir, search_upwards=True)
    said = git.attempt("check-ignore", "--stdin", "-z", data=asked, env={"GIT_LITERAL_PATHSPECS": "0"}).stdout
    ignored = set(map(os.fsdecode, said.split(b"\0")))
    return [
        replace(
            one, aspects={**one.aspects, **{k: [f for f in one.aspects[k] if name(f) not in ignored] for k in kinds}}
        )
        for one in views
    ]


def _views(side: _Side, other: _Side, report: Reporter) -> Sequence[View]:
    """A package holds the whole recipe but only its own variant, so it borrows the other side's jobs."""
    views = partial(views_of, side.project, report=report, beside=other.project)
    if not side.published:
        has_jobs = side.project.variant_stack or side.project.ci_support_files or other.published
        return views(None if has_jobs else other.project.jobs((), report))
    own = side.project.matrices[0]
    if other.published:
        return views([replace(own, id=min(own.id, other.project.matrices[0].id))])

    jobs, text = other.project.jobs((), report), re.sub(r"(?m)^\s*#.*", "", read_text(side.project.meta_file))
    stated = {key for job in jobs for key in job.variant}
    needed = {
        key: value for key, value in own.variant.items() if key not in stated and re.search(rf"[\s(\[]{key} ", text)
    }

    def borrowed(job: Job) -> Job:
        built_with = {key: value for key, value in own.variant.items() if job.id == own.id and key in job.variant}
        return replace(job, variant={**needed, **job.variant, **built_with})

    return views(list(map(borrowed, jobs)))


@contextmanager
def _opened(name: str | None, folder: Path, local: LocalVariants | None, report: Reporter) -> Iterator[_Side]:
    if name is None:
        yield _Side(Project.open(folder, local))
    elif name.startswith(CHANNEL_PREFIX) or name.endswith((".conda", ".tar.bz2")):
        package = package_file(name, report)
        yield _Side(Project.open(recipe_of(package)), True, package.name)
    elif Path(name).is_dir():
        yield _Side(Project.open(name, local))
    else:
        with checked_out(Project.open(folder, local), name) as project:
            yield _Side(project, label=name)
