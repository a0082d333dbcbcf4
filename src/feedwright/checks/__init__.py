"""Every rule on every job, for a model or a hand-written recipe. No script is run."""

from collections.abc import Sequence

from feedwright.checks import (  # noqa: F401  (importing a module registers its rules)
    batch_files,
    conditions,
    cuda,
    environment,
    files,
    helper,
    names,
    outputs,
    scripts,
    selectors,
    shellcheck,
    skips,
    variant_keys,
)
from feedwright.checks.accepting import without_accepted
from feedwright.checks.grouping import by_cause, merged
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
    project: Project, globs: Sequence[str] = (), report: Reporter = silent, *, solve: bool = False, style: bool = False
) -> list[Finding]:
    """Returns findings that are not accepted, errors first, each once with all of the jobs that it affects.

    With `solve`, each job's environments are solved too, which needs the channel's index. With `style`, findings
    that cannot break a build or a package are returned as well.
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
    kept = without_accepted(merged(found), subject, idle if whole else None)
    return by_cause([one for one in kept if style or one.severity != "style"], subject.jobs)
