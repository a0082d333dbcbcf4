"""How a rule is written: one function, and one id that never changes."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from feedwright.checks.build import Build
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Finding, Severity

T = TypeVar("T")
RULES: list[Callable[[Subject], Iterable[Finding]]] = []


class Problem(NamedTuple):
    """Keep job ids out of the text, so that the same problem in many jobs makes one finding."""

    message: str
    place: Place | None
    fix: str
    severity: Severity = "error"
    jobs: tuple[str, ...] = ()


Rule = Callable[[T], Iterable[Problem]]


def recipe_rule(id: str) -> Callable[[Rule[Subject]], Rule[Subject]]:
    """For a rule that looks at the recipe as a whole."""

    def register(rule: Rule[Subject]) -> Rule[Subject]:
        RULES.append(
            lambda subject: (Finding(id, p.severity, p.message, p.place, p.fix, p.jobs) for p in rule(subject))
        )
        return rule

    return register


def job_rule(id: str) -> Callable[[Rule[Build]], Rule[Build]]:
    """For a rule that looks at one job."""

    def register(rule: Rule[Build]) -> Rule[Build]:
        @recipe_rule(id)
        def in_each_job(subject: Subject) -> Iterator[Problem]:
            return (problem._replace(jobs=(build.job.id,)) for build in subject.builds for problem in rule(build))

        return rule

    return register


def error_if(certain: object) -> Severity:
    return "error" if certain else "warning"


def nearest(word: str, known: Iterable[str], likeness: float = 0.8) -> str:
    """The known word that this one looks like a slip for, or nothing."""
    words = sorted(known)
    shuffled = (other for other in words if sorted(other.lower()) == sorted(word.lower()))
    return next(shuffled, "") or "".join(difflib.get_close_matches(word, words, 1, likeness))
