"""Applies one series to a source folder, all or nothing."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from feedwright.errors import InputError, Place
from feedwright.events import Reporter, silent
from feedwright.patches.check import PatchResult, Trials, raise_failures
from feedwright.patches.recipe import Listed
from feedwright.patches.series import main_series
from feedwright.patches.sources import open_tree
from feedwright.patches.transaction import changing
from feedwright.patchfiles.trees import Overlay, parents_of
from feedwright.project import Project
from feedwright.resolved import ResolvedJob
from feedwright.system.machine import native_platform


def apply_patches(
    project: Project, source: Path, globs: Sequence[str] = (), report: Reporter = silent
) -> list[PatchResult]:
    """Applies the series of the jobs that `globs` match, or else of this machine's jobs."""
    jobs = Listed.read(project, report, globs).jobs
    native = [job for job in jobs if not globs and job.job.platform == native_platform()]
    return apply(native or jobs, source, report, submodules=project.submodules)


def apply(
    jobs: Sequence[ResolvedJob], source: Path, report: Reporter = silent, *, submodules: Mapping[str, str] | None = None
) -> list[PatchResult]:
    """Applies the one series that the jobs must share."""
    if not source.is_dir():
        raise InputError("not a folder", Place(str(source)), hint="unpack the source first")
    series = main_series(jobs)
    choices = {one.patches: one.jobs for one in series}
    patched = {job for one in series for job in one.jobs}
    if unpatched := tuple(job.job.id for job in jobs if job.job.id not in patched):
        choices[()] = unpatched
    if len(choices) > 1:
        raise InputError(
            f"these jobs have {len(choices)} different series",
            details=[f"{len(patches)} in {', '.join(ids)}" for patches, ids in choices.items()],
            hint=f"name a job, as in `feedwright patches apply {series[0].jobs[0]} --source ...`",
        )
    if not series:
        return []
    tree = Overlay(open_tree(source, (), report))
    results = Trials(tree.below, submodules or {}).series(series[0].patches, tree)
    raise_failures(results, hint=f"nothing in {source} was changed")
    with changing({source / path: blob for path, blob in tree.changed.items() if blob != tree.below.read(path)}):
        pass
    for path in (path for path, blob in tree.changed.items() if blob is None):
        with suppress(OSError):  # as GNU patch does, remove the folders that are now empty
            for folder in parents_of(path):
                (source / folder).rmdir()
    return results
