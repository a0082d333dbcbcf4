"""Narrows jobs to some of their packages, and the siblings that those need."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from feedwright.errors import InputError
from feedwright.resolved import ResolvedJob, ResolvedOutput
from feedwright.system.packages import spec_name

_NEEDS = ("requirements.build", "requirements.host", "requirements.run", "build.run_exports")


def matching(resolved: ResolvedJob, patterns: Sequence[str]) -> list[str]:
    """Returns the names of the job's outputs that match any of these globs."""
    names = dict.fromkeys(output.name for output in resolved.outputs)
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]


def with_packages(jobs: Sequence[ResolvedJob], patterns: Sequence[str]) -> list[ResolvedJob]:
    """A job that makes none of them is left out."""
    for pattern in patterns:
        if not any(matching(one, [pattern]) for one in jobs):
            names = dict.fromkeys(name for one in jobs for name in matching(one, ["*"]))
            raise InputError(f"no selected job makes a package {pattern!r}", hint=f"they make {', '.join(names)}")
    return [_with_needs(one, wanted) for one in jobs if (wanted := matching(one, patterns))]


def _with_needs(resolved: ResolvedJob, names: Sequence[str]) -> ResolvedJob:
    """What a package's tests need is built under --no-test too, so that they can be run later."""
    wanted: set[str] = set()
    more = set(names)
    while more:
        wanted |= more
        chosen = (output for output in resolved.outputs if output.name in more)
        more = {name for output in chosen for name in _needs(output, resolved)} - wanted
    return replace(resolved, outputs=tuple(output for output in resolved.outputs if output.name in wanted))


def _needs(output: ResolvedOutput, resolved: ResolvedJob) -> set[str]:
    lists = (facts for path, facts in output.lists.items() if path.startswith(_NEEDS) and "constr" not in path)
    facts = (*(fact for one in lists for fact in one), *output.lists.get("test.requires", ()))
    # An output that takes over the core's build tree needs it, whatever it declares.
    cores = {one.name for one in resolved.outputs if one.role == "core" and output.role == "python"}
    return {spec_name(fact.value) for fact in facts} | cores
