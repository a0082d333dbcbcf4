"""One rehearsal, from its options to its report."""

from dataclasses import dataclass, replace
from pathlib import Path

from feedwright.building.engines.tuned.engine import Engine
from feedwright.building.options import BuildOptions
from feedwright.building.run import opened, prepare, run_jobs
from feedwright.errors import BuildError, FeedwrightError, InputError
from feedwright.events import Reporter, silent
from feedwright.project import Project
from feedwright.rehearsing.purpose import RULES_OF_CODE, Rehearsing
from feedwright.rehearsing.report import FOLDER_NAME, NEEDS_REAL, REPORT_NAME, Rehearsal, RehearsedJob, Step
from feedwright.resolved import Job
from feedwright.system import stored
from feedwright.system.files import remove, write_files
from feedwright.system.machine import native_platform
from feedwright.system.own_files import mark_output


@dataclass(frozen=True)
class Rehearsed:
    folder: Path
    """It holds the report and the logs, and never a package."""
    report: Rehearsal
    errors: tuple[FeedwrightError, ...]
    """There is one for each fault, however many outputs and jobs have it."""


class RehearsalError(BuildError):
    label = "rehearsal"


def can_rehearse(job: Job) -> bool:
    here = native_platform()
    return (
        here.startswith("linux-") and job.platform.startswith("linux-") and here in (job.platform, job.build_platform)
    )


def rehearse(
    project: Project, options: BuildOptions | None = None, report: Reporter = silent, *, compare: bool = True
) -> Rehearsed:
    """Raises for what is wrong before any job starts. With `compare`, the published builds are downloaded."""
    options = (options or BuildOptions()).settled(project)
    output = (options.output or project.root / "output").resolve()
    jobs = [one.job for one in project.for_building().resolve(options.globs, report)]
    summary = Rehearsal(status="not rehearsed", not_rehearsed=[job.id for job in jobs if not can_rehearse(job)])
    if not (chosen := tuple(job.id for job in jobs if can_rehearse(job))):
        return Rehearsed(output / FOLDER_NAME, summary, ())
    options = replace(options, globs=chosen, output=output / FOLDER_NAME, keep_going=True, release=False)
    options = replace(options, checkpoint=None, accept=(*options.accept, *RULES_OF_CODE))
    mark_output(output)
    remove(output / FOLDER_NAME / REPORT_NAME)
    with opened(project, options, report, is_rehearsal=True) as (engine, works):
        if not isinstance(engine, Engine):
            raise InputError(f"{options.engine} cannot rehearse, since it runs unchanged", hint="leave out --engine")
        purposes = {work: Rehearsing(work, compare) for work in works}
        engine.purpose = purposes.__getitem__
        prepare(engine, works)
        try:
            in_time = run_jobs(engine, works)
        finally:
            for purpose in purposes.values():
                purpose.finish()
        summary.jobs, summary.seconds = [purpose.result for purpose in purposes.values()], engine.run.elapsed
    of_the_machine = [work.error for work in works if work.error and not isinstance(work.error, BuildError)]
    errors = (*of_the_machine, *_faults(summary.jobs))
    if errors or not in_time:
        summary.status = "failed" if errors else "out of time"
    else:
        summary.status = "passed" if all(job.verdict == "passed" for job in summary.jobs) else NEEDS_REAL
    write_files({output / FOLDER_NAME / REPORT_NAME: stored.encode(summary)})
    return Rehearsed(output / FOLDER_NAME, summary, errors)


def _faults(jobs: list[RehearsedJob]) -> list[RehearsalError]:
    alike: dict[object, list[tuple[str, Step]]] = {}
    for job in jobs:
        for step in (step for step in job.steps if step.verdict == "failed"):
            key = step.kind, step.place, step.command or tuple(step.details[:2])
            alike.setdefault(key, []).append((job.id, step))
    return [_as_error(found) for found in alike.values()]


def _as_error(found: list[tuple[str, Step]]) -> RehearsalError:
    step, details = found[0][1], found[0][1].details
    outputs = ", ".join(dict.fromkeys(step.output for _, step in found))
    if step.kind == "job":
        message, details = details[0], details[1:]
    else:
        message = f"the {step.kind} of {outputs} fails" + (f" at `{step.command}`" if step.command else "")
    where = f"in {', '.join(dict.fromkeys(job for job, _ in found))}"
    return RehearsalError(message, step.place, details=details, hint=f"{where}; see {step.log}" if step.log else where)
