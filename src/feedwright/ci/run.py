"""All that one CI job does, from checking the recipe to the report."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from feedwright.building.options import BuildOptions
from feedwright.building.report import REPORT_NAME, Outcome
from feedwright.building.run import PAGE_NAME, Built, build, new_report, write_report
from feedwright.checks import UNREADABLE, check
from feedwright.ci.packages import audit_set, smoke_set
from feedwright.ci.summary import SUMMARY_NAME, as_markdown
from feedwright.errors import BuildError, FeedwrightError, InputError, Place, StaleError
from feedwright.events import Reporter, silent
from feedwright.findings import Finding
from feedwright.generation import generate
from feedwright.project import Project
from feedwright.rehearsing.run import rehearse
from feedwright.system.files import remove, write_files
from feedwright.system.own_files import mark_output
from feedwright.system.units import count

Section = Callable[[str], AbstractContextManager[object]]
_LONG_SECONDS = 30 * 60


class FindingsError(FeedwrightError):
    exit_status, label = 1, "findings"


def ci(
    project: Project,
    options: BuildOptions | None = None,
    report: Reporter = silent,
    section: Section = nullcontext,
    *,
    rehearses: bool | None = None,
) -> Built:
    """Takes the steps in turn, each inside `section(name)`, up to the first that fails. Its failure is returned.

    Unless `rehearses` says otherwise, only a long build is rehearsed.
    """
    run = _Run(project.for_building(), options or BuildOptions(), report)
    actions = {"generated files": run.confirm_generated} if project.model_file or project.document else {}
    actions |= {"check": run.check}
    if run.is_long if rehearses is None else rehearses:
        actions["rehearse"] = run.rehearse
    actions |= {"build": run.build, "audit": run.audit, "smoke": run.smoke}
    mark_output(run.folder)
    steps = [Outcome(name, "skipped") for name in actions]
    for name in (REPORT_NAME, PAGE_NAME, SUMMARY_NAME):  # an earlier run's must not pass for this one's
        remove(run.folder / name)
    try:
        for step in steps:
            start, step.status = run.elapsed, "failed"
            try:
                with section(step.name):
                    step.status = actions[step.name]()
            except FeedwrightError as error:
                step.detail = str(error)
                run.errors.append(error)
            except KeyboardInterrupt:
                step.status = "interrupted"
                raise
            if (step.name, step.status) == ("rehearse", "failed"):
                step.detail = "\n".join(map(str, run.errors))
            if step.status == "out of time":
                step.detail = f"out of time; to carry on, add --checkpoint {Place(run.summary.checkpoint)}"
            step.seconds = round(run.elapsed - start, 3)
            if step.status not in ("passed", "skipped"):
                break
    finally:
        # An interrupted build has written a report of its own, which knows more.
        if (step.name, step.status) != ("build", "interrupted"):
            summary = run.summary
            summary.steps, summary.findings, summary.seconds = steps, run.findings, round(run.elapsed, 3)
            if step.status in ("failed", "interrupted"):
                summary.status = "failed" if step.status == "failed" else "interrupted"
            write_report(run.folder, summary)
            write_files({run.folder / SUMMARY_NAME: as_markdown(summary).encode()})
    return Built(run.folder, run.summary, tuple(run.errors))


class _Run:
    """Each step returns its status."""

    def __init__(self, project: Project, options: BuildOptions, report: Reporter) -> None:
        options = options.settled(project)
        narrowed = options.narrowing(project)
        self._project, self._report, self._began = project, report, time.monotonic()
        self._options = replace(options, release=options.release or not narrowed)
        self.folder: Path = (options.output or project.root / "output").resolve()
        self.summary = new_report(options)
        self.findings: list[Finding] = []
        self.errors: list[FeedwrightError] = []

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def confirm_generated(self) -> str:
        if changed := generate(self._project, check=True, report=self._report).changed:
            raise StaleError(f"not current: {', '.join(changed)}", hint="run `feedwright generate`, and commit")
        return "passed"

    def check(self) -> str:
        return self._judged(check(self._project, self._options.globs, self._report), "the recipe")

    @property
    def is_long(self) -> bool:
        """A run that carries on from a checkpoint has been rehearsed before."""
        options = self._options
        if options.checkpoint and options.checkpoint.exists():
            return False
        if options.time_limit is not None:
            return options.time_limit >= _LONG_SECONDS
        with suppress(FeedwrightError):  # `check` reports it
            jobs = self._project.resolve(options.globs, self._report)
            return any(output.name in ("libtorch", "pytorch") for job in jobs for output in job.outputs)
        return False

    @property
    def _with_time_left(self) -> BuildOptions:
        limit = self._options.time_limit
        return replace(self._options, time_limit=max(limit - self.elapsed, 0.001)) if limit else self._options

    def rehearse(self) -> str:
        options = replace(self._with_time_left, engine=None, engine_version="")
        rehearsed = rehearse(self._project, options, self._report, compare=False)
        if rehearsed.errors:
            self.errors += rehearsed.errors
            return "failed"
        return "passed" if rehearsed.report.status == "passed" else "skipped"

    def build(self) -> str:
        built = build(self._project, self._with_time_left, self._report)
        self.summary = built.report
        self.errors += built.errors
        return "passed" if built.report.status == "succeeded" else built.report.status

    def audit(self) -> str:
        return self._judged(audit_set(self.summary, self.folder), "the set of packages")

    def smoke(self) -> str:
        if self._options.no_test:
            return "skipped"
        jobs = self._project.jobs(self._options.globs)
        self.summary.smoke = checks = smoke_set(self.summary, self.folder, jobs, self._report)
        if failed := [one for one in checks if one.status in ("failed", "timed out")]:
            first = failed[0]
            details = [f"{first.subject}: {first.name}", *first.detail.splitlines()]
            raise BuildError(f"{count(len(failed), 'smoke check')} failed", details=details)
        return "passed" if any(one.status != "skipped" for one in checks) else "skipped"

    def _judged(self, findings: list[Finding], what: str) -> str:
        self.findings += findings
        if errors := [finding.rule for finding in findings if finding.severity == "error"]:
            kind = InputError if UNREADABLE in errors else FindingsError
            raise kind(f"{what} has {count(len(errors), 'error')}")
        return "passed"
