"""Which findings a change brought in. A finding is known by the text of its line, so moving it is no change."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from feedwright.checks.rules import UNREADABLE
from feedwright.checks.subject import Subject
from feedwright.errors import InputError
from feedwright.findings import Finding
from feedwright.system.files import read_text

_NEVER_OLD = (UNREADABLE, "no-job", "generated-stale", "generated-edited")
"""While one of these stands, the rules have not seen what CI would build."""
_LINE_NUMBERS = re.compile(r"(?:\blines? |\.[a-z]+:)\d+(?:, \d+)*")


def brought_in(found: Sequence[Finding], now: Subject, earlier: Sequence[Finding], then: Subject) -> list[Finding]:
    """Returns those of `found` that are not among `earlier`, or that have spread to another platform."""
    old: dict[object, list[set[str]]] = {}
    for one in earlier:
        old.setdefault(_identity(one, then), []).append(_platforms(one, then))
    new = []
    for one in found:
        twins = old.get(_identity(one, now), [])
        twin = next((platforms for platforms in twins if _platforms(one, now) <= platforms), None)
        if twin is None or one.rule in _NEVER_OLD:
            new.append(one)
        else:
            twins.remove(twin)  # a second copy of a faulty line is new
    return new


def _platforms(finding: Finding, subject: Subject) -> set[str]:
    return {job.platform for job in subject.jobs if job.id in finding.subjects}


def _identity(finding: Finding, subject: Subject) -> tuple[str, ...]:
    file = text = ""
    if place := finding.place:
        file = os.path.relpath(place.file, subject.project.root)
        with suppress(InputError):
            lines = read_text(Path(place.file)).split("\n")[place.line - 1 : place.line] if place.line else []
            text = " ".join("".join(lines).split())
    return finding.rule, finding.severity, _LINE_NUMBERS.sub("", finding.message), file, text
