"""Comments that accept a finding: `feedwright: accept RULE [everywhere] [in GLOB]: REASON`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from feedwright.checks.rules import UNREADABLE
from feedwright.checks.subject import Subject
from feedwright.errors import InputError, Place
from feedwright.findings import Edit, Finding

_REMARK = r"(?:#|\brem\b|::)"
_MARK = re.compile(rf"{_REMARK}\s*feedwright:\s*accept\b(?P<rest>.*)", re.IGNORECASE)
_ACCEPT = re.compile(r"\s+(?P<rule>[\w-]+)(?P<everywhere> everywhere)?(?: in (?P<glob>\S+))?:\s*\S.*")
_COMMENT_LINE = re.compile(rf"\s*@?{_REMARK}", re.IGNORECASE)


@dataclass(frozen=True)
class Accept:
    place: Place
    rule: str
    target: Place | None
    """None for everywhere."""
    glob: str
    removal: tuple[Edit, ...]


def _accepts(subject: Subject) -> Iterator[Accept | Finding]:
    for path, text in subject.project.written_files.items():
        lines = text.split("\n") if "feedwright:" in text else []
        for index, line in enumerate(lines):
            if not (mark := _MARK.search(line)):
                continue
            place = Place(str(path), index + 1)
            if not (found := _ACCEPT.fullmatch(mark["rest"])):
                fix = "write `feedwright: accept RULE: REASON`"
                yield Finding("accept-invalid", "error", "this accept needs a rule and a reason", place, fix)
                continue
            code = (number for number in range(index, len(lines)) if not _COMMENT_LINE.match(lines[number]))
            target = None if found["everywhere"] else Place(str(path), next(code, index) + 1)
            removal = (Edit(place, line, None),) if not line[: mark.start()].strip(" \t@") else ()
            yield Accept(place, found["rule"], target, found["glob"] or "*", removal)


def without_accepted(findings: Sequence[Finding], subject: Subject, idle: set[str] | None) -> list[Finding]:
    """`idle` are the rules that did not run. With None, only part was checked, so no accept counts as unused."""
    try:
        read = list(_accepts(subject))
    except InputError:
        return list(findings)  # a rule has reported that file
    accepts: dict[tuple[str, Place | None], list[Accept]] = {}
    for one in read:
        if isinstance(one, Accept):
            accepts.setdefault((one.rule, one.target), []).append(one)
    kept, used = [one for one in read if isinstance(one, Finding)], set()
    for finding in findings:
        jobs = finding.subjects or ("",)
        for accept in (*accepts.get((finding.rule, finding.place), ()), *accepts.get((finding.rule, None), ())):
            left = tuple(job for job in jobs if not fnmatchcase(job, accept.glob))
            used |= {accept} if left != jobs else set()
            jobs = left
        if finding.rule == UNREADABLE:
            kept.append(finding)
        elif jobs:
            kept.append(replace(finding, subjects=tuple(filter(None, jobs))))
    for one in read if idle is not None else ():
        if isinstance(one, Accept) and one not in used and one.rule not in (idle or ()):
            message = f"no finding of the rule {one.rule} is left to accept here"
            kept.append(Finding("accept-unused", "style", message, one.place, "remove the comment", edits=one.removal))
    return kept
