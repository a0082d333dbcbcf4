"""report.html: a picture of one run, in one file with no script."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from feedwright.building.monitoring import logs
from feedwright.building.report import Job, Phase, Report
from feedwright.findings import Finding
from feedwright.system import units
from feedwright.system.files import tail

_KINDS = {
    "plan": "solving",
    "environment": "environments",
    "compile": "compiling",
    "package": "packaging",
    "test": "testing",
    "wait": "waiting",
}
_TICK_STEPS = (0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)
_MOST_TICKS, _SLOWEST, _EXCERPT_LINES = 9, 10, 40


class _Slow(NamedTuple):
    seconds: float
    object: PurePosixPath
    job: str


def render_page(report: Report, folder: Path) -> str:
    """`folder` is the output folder, which holds the logs. The page's links lead from there."""
    import jinja2

    templates = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {"size": units.size, "duration": units.duration, "counted": units.count, "share": _share}
    phases = [phase for job in report.jobs for phase in job.phases]
    span = max([0.1, *(job.seconds for job in report.jobs), *(phase.end for phase in phases)])
    step = next((step for step in _TICK_STEPS if span / step < _MOST_TICKS), span / _MOST_TICKS)
    spent = {kind: sum(phase.end - phase.start for phase in phases if phase.kind == kind) for kind in _KINDS}
    own = files(__package__)
    return templates.from_string((own / "page.html.j2").read_text(encoding="utf-8")).render(
        style=(own / "page.css").read_text(encoding="utf-8"),
        report=report,
        span=span,
        ticks=[number * step for number in range(int(span / step) + 1)],
        legend=[(kind, label, spent[kind]) for kind, label in _KINDS.items() if spent[kind] >= 0.05],
        lanes={job.id: _lanes(job.phases, span) for job in report.jobs},
        excerpts={job.id: log_excerpt(job, folder) for job in report.jobs if job.status in ("failed", "stopped")},
        slowest=_slowest(report),
        findings=all_findings(report),
    )


def all_findings(report: Report) -> list[Finding]:
    """Those of the recipe and of each package, errors first. One that several packages share is given once."""
    merged: dict[tuple[str, str, str], Finding] = {}
    for finding in (*report.findings, *(one for package in report.outputs for one in package.findings)):
        first = merged.setdefault(key := (finding.severity, finding.rule, finding.message), finding)
        merged[key] = replace(first, subjects=tuple(dict.fromkeys((*first.subjects, *finding.subjects))))
    return [merged[key] for key in sorted(merged)]


def _share(part: float, whole: float) -> str:
    return f"{100 * part / whole if whole else 0:.2f}%"


def _lanes(phases: Sequence[Phase], span: float) -> list[list[Phase]]:
    """Rows in which no phases overlap. Tests run beside the next compile, so they come below the rest."""
    seen = sorted((phase for phase in phases if phase.end - phase.start >= span / 2000), key=lambda phase: phase.start)
    return [*_packed(p for p in seen if p.kind != "test"), *_packed(p for p in seen if p.kind == "test")]


def _packed(phases: Iterable[Phase]) -> list[list[Phase]]:
    lanes: list[list[Phase]] = []
    for phase in phases:
        if free := next((lane for lane in lanes if lane[-1].end <= phase.start), None):
            free.append(phase)
        else:
            lanes.append([phase])
    return lanes


def log_excerpt(job: Job, folder: Path) -> tuple[str, list[str]]:
    """Returns the name of the log that shows how the job ended, and its last lines."""
    if not (log := folder / (job.error_log or job.log)).is_file():
        return "", []
    return log.relative_to(folder).as_posix(), logs.tidy(tail(log).splitlines())[-_EXCERPT_LINES:]


def _slowest(report: Report) -> list[_Slow]:
    """Each object once, at its worst."""
    made = (package for package in report.outputs if not package.reused)
    timed = (_Slow(seconds, PurePosixPath(name), package.job) for package in made for name, seconds in package.slowest)
    return sorted({one.object: one for one in sorted(timed)}.values(), reverse=True)[:_SLOWEST]
