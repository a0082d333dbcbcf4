"""Variables that reach the compile of a build tree that several outputs share."""

from collections.abc import Iterator
from pathlib import Path

from feedwright.checks.rules import job_rule, recipe_rule
from feedwright.checks.specs import agree
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem, error_if
from feedwright.profiles import profile_of
from feedwright.profiles.pytorch import REACHES_THE_COMPILE
from feedwright.project.followed import FollowedJob, is_plain


@job_rule("env-differs")
def env_differs(build: FollowedJob) -> Iterator[Problem]:
    for output, trace in build.traces:
        if not (output in build.reusers and trace.compiles):
            continue
        cores = (its for part, its in build.traces if part.role == "core" and agree(part, output))
        core = next(cores, build.core_trace)
        first = core.environment
        for variable in first | trace.environment if core.compiles else ():
            one, other = first.get(variable), trace.environment.get(variable)
            if one != other and REACHES_THE_COMPILE.fullmatch(variable) and (fact := other or one):
                yield Problem(
                    f"{variable} differs between {build.core.name} and {output.name}",
                    fact.place,
                    "the kept CMake cache either ignores the change or compiles everything again: export one value",
                    cause=variable,
                )


@recipe_rule("env-twice")
def env_twice(subject: Subject) -> Iterator[Problem]:
    """A default that some jobs then replace is fine. Anything else leaves it to the order of two lines."""
    clashes: dict[tuple[str, Place | None, Place | None], Problem] = {}
    for build in (build for build in subject.builds if profile_of(build.resolved) == "pytorch"):
        for name, earlier, later in (one for trace in build.all_traces for one in trace.overwritten):
            narrower = later.condition != earlier.condition and earlier.condition in later.condition
            if earlier != later and name in build.environment and not narrower:
                key = name, earlier.place, later.place
                clashes[key] = Problem(
                    f"{name} gets a second value here, and the one from {_short(earlier.place)} is lost",
                    later.place,
                    "keep one, or make their conditions exclude each other",
                    error_if(is_plain(earlier.value + later.value)),
                    (*(clashes[key].jobs if key in clashes else ()), build.job.id),
                    cause=name,
                )
    for (name, earlier_place, later_place), problem in clashes.items():
        kept = [b.job.id for b in subject.builds if b.place(name) == earlier_place]
        setting = [b.job.id for b in subject.builds if b.place(name) == later_place]
        if not (kept and set(setting) <= set(problem.jobs)):
            yield problem


def _short(place: Place | None) -> str:
    return f"{Path(place.file).name}:{place.line}" if place else "above"
