"""One cause is one finding, however many jobs, outputs and lines show it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from feedwright.findings import SEVERITIES, Echo, Finding
from feedwright.project.job_words import describe
from feedwright.resolved import Job


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Joins findings that differ only in their jobs."""
    jobs: dict[Finding, set[str]] = {}
    for finding in findings:
        jobs.setdefault(replace(finding, subjects=()), set()).update(finding.subjects)
    return [replace(finding, subjects=tuple(sorted(ids))) for finding, ids in jobs.items()]


def by_cause(findings: Iterable[Finding], jobs: Sequence[Job]) -> list[Finding]:
    """Returns the gravest finding of each cause, errors first. The others become its `also`.

    A guess at a misspelt word is left out where another rule has a finding for the line.
    """
    groups: dict[object, list[Finding]] = {}
    ordered = sorted(findings, key=_order)
    explained = {one.place for one in ordered if one.rule != "word-misspelt" and one.severity != "style"}
    for one in (one for one in ordered if one.rule != "word-misspelt" or one.place not in explained):
        groups.setdefault((one.rule, _cause(one)), []).append(one)
    return [_joined(group, jobs) for group in groups.values()]


def _cause(one: Finding) -> object:
    if one.cause:
        return one.cause
    if one.place and Path(one.place.file).parent.name == ".ci_support":  # each job has a copy of the value
        return one.message, one.fix
    return one.place, one.fix, "" if one.place and one.place.line else one.message


def _order(one: Finding) -> tuple[object, ...]:
    file, line = one.place or ("", 0)
    return SEVERITIES.index(one.severity), file, line or 0, one.rule, one.message


def _joined(group: Sequence[Finding], jobs: Sequence[Job]) -> Finding:
    ids = sorted({id for one in group for id in one.subjects})
    known = ids and set(ids) <= {job.id for job in jobs}
    return replace(
        group[0],
        subjects=tuple(ids),
        where=describe(ids, jobs) if known else "",
        also=tuple(dict.fromkeys(Echo(one.message, one.place) for one in group))[1:],
        edits=tuple(dict.fromkeys(edit for one in group for edit in one.edits)),
    )
