"""A run as Markdown, for a CI provider's summary page."""

import re
from collections.abc import Iterator, Sequence

from feedwright.building.page import all_findings
from feedwright.building.report import Report
from feedwright.system.units import count, duration, size

SUMMARY_NAME = "summary.md"
_MOST_ROWS, _LONGEST_CELL, _LONGEST_ERROR = 200, 400, 4000
"""GitHub drops a summary of more than 1 MiB."""


def as_markdown(report: Report) -> str:
    return "\n\n".join(_blocks(report)) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    yield f"## feedwright: {report.status} in {duration(report.seconds)}"
    if report.narrowed:
        yield f"**A narrowed run: do not publish these packages.** {_text(' '.join(report.narrowed))}"
    yield " · ".join(f"{step.name}: **{step.status}**" for step in report.steps)
    errors = [*(job.error for job in report.jobs), *(step.detail for step in report.steps)]
    yield from (_fenced(error) for error in list(filter(None, errors))[:20])
    yield from _table(
        ("Job", "Status", "Time", "Compiled", "Cache hits", "Peak memory"),
        [(j.id, j.status, duration(j.seconds), j.cache_misses, j.cache_hits, size(j.peak_memory)) for j in report.jobs],
    )
    yield from _table(
        ("Package", "Size", "Core recompiled", "Tests"),
        [(one.file, size(one.size), one.core_objects_recompiled, one.tests) for one in report.outputs],
    )
    yield from _table(
        ("Finding", "Rule", "Where", "What"),
        [(one.severity, one.rule, one.place, one.message) for one in all_findings(report)],
    )
    if report.smoke:
        unusual = [(one.status, one.subject, one.name) for one in report.smoke if one.status != "passed"]
        yield f"{len(report.smoke) - len(unusual)} of {count(len(report.smoke), 'smoke check')} passed."
        yield from _table(("Smoke", "Of", "Check"), unusual)


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    if rows:
        cells = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows[:_MOST_ROWS])]
        yield "\n".join(f"| {' | '.join(row)} |" for row in cells)
    if rows[_MOST_ROWS:]:
        yield f"And {len(rows) - _MOST_ROWS} more, in report.html."


def _text(value: object) -> str:
    """One line, in which nothing is markup."""
    line = " ".join(str("-" if value is None else value).split())[:_LONGEST_CELL]
    return re.sub(r"[\\`*_\[\]<>&|~$@#:!]", r"\\\g<0>", line)


def _fenced(text: str) -> str:
    text = text[:_LONGEST_ERROR]
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
