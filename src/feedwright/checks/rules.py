"""How a rule is written: one function, and one id that never changes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from feedwright.checks.subject import Subject
from feedwright.errors import InputError
from feedwright.findings import Finding, Problem
from feedwright.profiles import profile_of
from feedwright.project.followed import FollowedJob
from feedwright.project.matrix import RenderError

UNREADABLE = "recipe-invalid"
"""The rule of a fault that keeps other rules from running."""
T = TypeVar("T")
RULES: list[Callable[[Subject], Iterable[Finding]]] = []


Rule = Callable[[T], Iterable[Problem]]


def unreadable(error: InputError, *jobs: str) -> Finding:
    """Returns the finding for a file that cannot be read. An error that names no file is not the recipe's."""
    if error.place is None:
        raise error
    details = () if isinstance(error, RenderError) else error.details
    message = "; ".join([error.message, *details])
    return Finding(UNREADABLE, "error", message, error.place, error.hint, jobs, cause=message)


def recipe_rule(id: str) -> Callable[[Rule[Subject]], Rule[Subject]]:
    """Registers a rule that looks at the recipe as a whole."""

    def register(rule: Rule[Subject]) -> Rule[Subject]:
        RULES.append(lambda subject: (problem.as_finding(id) for problem in rule(subject)))
        return rule

    return register


def job_rule(id: str) -> Callable[[Rule[FollowedJob]], Rule[FollowedJob]]:
    """Registers a rule that looks at one job."""

    def register(rule: Rule[FollowedJob]) -> Rule[FollowedJob]:
        @recipe_rule(id)
        def in_each_job(subject: Subject) -> Iterator[Problem]:
            for build in subject.builds:
                try:
                    yield from (problem._replace(jobs=(build.job.id,)) for problem in rule(build))
                except InputError as error:
                    subject.unreadable.append(unreadable(error, build.job.id))

        return rule

    return register


def profile_rules(profile: str, rules: Mapping[str, Rule[FollowedJob]]) -> None:
    """Registers rules, by their ids, for the jobs that have this profile."""

    def if_asked(rule: Rule[FollowedJob]) -> Rule[FollowedJob]:
        return lambda build: rule(build) if profile_of(build.resolved) == profile else ()

    for id, rule in rules.items():
        job_rule(id)(if_asked(rule))
