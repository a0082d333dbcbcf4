"""A run's packages as a set. The build has tested and audited each one, beside the siblings that it needs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from feedwright.building.report import Outcome, Package, Report
from feedwright.events import Reporter
from feedwright.findings import Finding
from feedwright.resolved import Job
from feedwright.system.machine import native_platform
from feedwright.system.packages import members
from feedwright.system.units import count

_MARK = b'"feedwright-'
"""Starts a key that only a narrowed or draft package has in its about.json."""


def audit_set(report: Report, folder: Path) -> list[Finding]:
    return [*_overwritten(report), *(_drafts(report, folder) if report.release else ()), *_recompiled(report)]


def _overwritten(report: Report) -> Iterator[Finding]:
    made: dict[str, Package] = {}
    for package in report.outputs:
        first = made.setdefault(package.file, package)
        if first.job != package.job and not package.file.startswith("noarch/"):
            message = f"two jobs made {package.file}, so the channel holds only one of them"
            fix = "put what tells the jobs apart into the build string"
            yield Finding("same-file-name", "error", message, None, fix, (first.job, package.job))


def _drafts(report: Report, folder: Path) -> Iterator[Finding]:
    own = {folder / package.file for package in report.outputs}
    others = sorted({*folder.glob("*/*.conda"), *folder.glob("*/*.tar.bz2")} - own)
    if marked := tuple(path.name for path in others if _is_marked(path)):
        message = f"beside this release lie {count(len(marked), 'package')} from a narrowed or draft build"
        yield Finding("draft-in-release", "error", message, None, "delete them, or name another --output", marked)


def _is_marked(package: Path) -> bool:
    return any(one.path == "info/about.json" and _MARK in one.read_whole() for one in members(package, ("info",)))


def _recompiled(report: Report) -> Iterator[Finding]:
    for job in report.jobs:
        if again := [
            package for package in report.outputs if package.job == job.id and package.core_objects_recompiled
        ]:
            objects = count(sum(package.core_objects_recompiled or 0 for package in again), "core object")
            message = f"{job.id} compiled {objects} again after its first output"
            fix = "`feedwright why-rebuild` on the build folder names the cause"
            yield Finding("core-recompiled", "warning", message, None, fix, tuple(Path(p.file).name for p in again))


def smoke_set(report: Report, folder: Path, jobs: Sequence[Job], reporter: Reporter) -> list[Outcome]:
    """Job by job, so that each package meets its own siblings and channels."""
    from feedwright.smoke_tests import smoke

    checks = []
    for job in jobs:
        if not (files := [folder / package.file for package in report.outputs if package.job == job.id]):
            continue
        if job.platform != native_platform():
            checks.append(Outcome("install", "skipped", detail=f"this machine is {native_platform()}", subject=job.id))
            continue
        for result in smoke(files, channels=job.channels, report=reporter):
            checks.append(Outcome(result.check, result.status, result.seconds, result.detail, result.subject))
    return checks
