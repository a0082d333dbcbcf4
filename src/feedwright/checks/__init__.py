"""Every rule on every job, for a model or a hand-written recipe. No script is run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from feedwright.checks import (  # noqa: F401  (importing a module registers its rules)
    batch_files,
    conditions,
    cuda,
    environment,
    files,
    names,
    outputs,
    scripts,
    selectors,
    shellcheck,
    skips,
    variant_keys,
)
from feedwright.checks.accepting import without_accepted
from feedwright.checks.rules import RULES, profile_rules
from feedwright.checks.subject import Subject
from feedwright.errors import InputError
from feedwright.events import Reporter, silent
from feedwright.findings import Finding
from feedwright.profiles.pytorch import cuda as pytorch_cuda
from feedwright.profiles.pytorch import environment as pytorch_environment
from feedwright.project import Project

__all__ = ["UNREADABLE", "check"]

UNREADABLE = "recipe-invalid"
"""The rule of a fault that keeps other rules from running."""


profile_rules("pytorch", pytorch_cuda.RULES | pytorch_environment.RULES)


def check(
    project: Project, globs: Sequence[str] = (), report: Reporter = silent, *, solve: bool = False
) -> list[Finding]:
    """Returns findings that are not accepted, errors first, each once with all of the jobs that it affects.

    With `solve`, each job's environments are solved too, which needs the channel's index.
    """
    subject = Subject(project, globs, report)
    found: list[Finding] = []
    for rule in RULES:
        try:
            found += rule(subject)
        except InputError as error:
            if error.place is None:
                raise
            message = "; ".join([error.message, *error.details])
            found.append(Finding(UNREADABLE, "error", message, error.place, error.hint))
    whole = not globs and all(finding.rule != UNREADABLE for finding in found)
    if solve and all(finding.rule != UNREADABLE for finding in found):
        from feedwright.checks.solving import unsolvable

        found += unsolvable(subject)
    idle = {*subject.not_run, *([] if solve else ["unsolvable", "solve-unknown"])}
    kept = without_accepted(_merged(found), subject, idle if whole else None)
    return sorted(kept, key=lambda one: (one.severity, *_position(one), one.rule, one.message))


def _position(finding: Finding) -> tuple[str, int]:
    return (finding.place.file, finding.place.line or 0) if finding.place else ("", 0)


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    jobs: dict[Finding, set[str]] = {}
    for finding in findings:
        jobs.setdefault(replace(finding, subjects=()), set()).update(finding.subjects)
    return [replace(finding, subjects=tuple(sorted(ids))) for finding, ids in jobs.items()]
