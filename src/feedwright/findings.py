"""What a rule reports, about a recipe or about a package."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from feedwright.errors import Place

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    place: Place | None = None
    fix: str = ""
    subjects: tuple[str, ...] = ()
    """The ids of the jobs, or the file names of the packages, that it affects."""


class Problem(NamedTuple):
    """A rule about a recipe yields these. With no job id in the text, the same problem in many jobs is one finding."""

    message: str
    place: Place | None
    fix: str
    severity: Severity = "error"
    jobs: tuple[str, ...] = ()


def error_if(certain: object) -> Severity:
    return "error" if certain else "warning"


def nearest(word: str, known: Iterable[str], likeness: float = 0.8) -> str:
    """The known word that this one looks like a slip for, or nothing."""
    words = sorted(known)
    shuffled = (other for other in words if sorted(other.lower()) == sorted(word.lower()))
    return next(shuffled, "") or "".join(difflib.get_close_matches(word, words, 1, likeness))
