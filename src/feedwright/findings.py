"""What a rule reports, about a recipe or about a package."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from feedwright.errors import Place

Severity = Literal["error", "warning", "style"]
"""An error breaks a build or a package, and a warning may. Style cannot, and is shown only when asked for."""
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "style")


class Edit(NamedTuple):
    """A safe mend of one line: `old`, which the line holds once, becomes `new`. With None, the line is removed."""

    place: Place
    old: str
    new: str | None


class Echo(NamedTuple):
    """Another effect of a finding's cause."""

    message: str
    place: Place | None


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    place: Place | None = None
    fix: str = ""
    subjects: tuple[str, ...] = ()
    """The ids of the jobs, or the file names of the packages, that it affects."""
    where: str = ""
    """The jobs in a few words, such as "Windows with CUDA only"."""
    also: tuple[Echo, ...] = ()
    edits: tuple[Edit, ...] = ()
    """What `check --fix` does about it."""
    cause: str = ""
    """Findings of one rule that name the same cause become one. Without a cause, those with one place and fix do."""


class Problem(NamedTuple):
    """A rule about a recipe yields these. With no job id in the text, the same problem in many jobs is one finding."""

    message: str
    place: Place | None
    fix: str
    severity: Severity = "error"
    jobs: tuple[str, ...] = ()
    edits: tuple[Edit, ...] = ()
    """Give these only where there is one mend, and it cannot change what the author meant."""
    cause: str = ""
    """Problems of one rule that name the same cause are shown as one finding, even if their places differ."""

    def as_finding(self, rule: str) -> Finding:
        return Finding(
            rule, self.severity, self.message, self.place, self.fix, self.jobs, edits=self.edits, cause=self.cause
        )


def error_if(certain: object) -> Severity:
    return "error" if certain else "warning"


def nearest(word: str, known: Iterable[str], likeness: float = 0.8) -> str:
    """The known word that this one looks like a slip for, or nothing."""
    words = sorted(known)
    shuffled = (other for other in words if sorted(other.lower()) == sorted(word.lower()))
    return next(shuffled, "") or "".join(difflib.get_close_matches(word, words, 1, likeness))
