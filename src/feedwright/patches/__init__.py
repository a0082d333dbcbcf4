"""This package tries, applies, edits, rebases and exports a project's patch series."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from feedwright.events import Event, Reporter, silent
from feedwright.resolved import ResolvedJob


def verify(
    jobs: Sequence[ResolvedJob],
    source: Path | None = None,
    report: Reporter = silent,
    *,
    submodules: Mapping[str, str] | None = None,
) -> dict[str, dict[str, bytes]]:
    """Tries every distinct series, and raises one PatchError with all failures.

    Returns, by job id and then by patch file, the bytes from which conda-build gets the tree that was tried.
    """
    staged: dict[str, dict[str, bytes]] = {job.job.id: {} for job in jobs}
    if not any(one.patches for job in jobs for one in job.sources):
        return staged
    from feedwright.patches.check import check, raise_failures
    from feedwright.patchfiles.parse import read_patch

    reachable = []
    for job in jobs:
        sources = list(job.sources)
        for position, one in enumerate(sources):
            if not (one.urls or one.path or (source and not position)):
                staged[job.job.id] |= {patch.file: read_patch(patch.file) for patch in one.patches}
                sources[position] = replace(one, patches=())
        reachable.append(replace(job, sources=tuple(sources)))
    if any(staged.values()):
        report(Event("note", "patches to a git source are not tried before the build; --source names a checkout"))
    results = check(reachable, source, report, submodules=submodules)
    raise_failures(results, hint="`feedwright patches rebase` carries the series to a new source")
    for result in results:
        if result.conda_build:
            report(Event("warning", f"repaired for this build only; {result.conda_build}", result.patch.name))
        if result.status == "fuzzy" or result.notes:
            report(Event("warning", "; ".join(result.explain()), result.patch.name))
        for job_id in result.jobs:
            staged[job_id][result.patch.file] = result.staged
    return staged
