"""Solves each job's environments for its own platform. Outputs that are not built yet stand in as records."""

import asyncio
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import rattler

from feedwright.checks.pieces import runs
from feedwright.checks.specs import agree
from feedwright.checks.subject import Subject
from feedwright.errors import InputError, SolveError
from feedwright.events import Event, Reporter
from feedwright.findings import Finding
from feedwright.project.followed import FollowedJob
from feedwright.resolve import with_wildcard
from feedwright.resolved import Fact, ResolvedOutput
from feedwright.system import mirrors
from feedwright.system.cache import cache_dir
from feedwright.system.channels import Channels, client
from feedwright.system.packages import spec_name

THIN = 1 / 8
"""A channel with fewer packages for a platform than this share of its linux-64 ones is a partial mirror there."""
_SHOWN_LINES = 14


class _Record(NamedTuple):
    name: str
    version: str
    build: str
    number: int
    depends: tuple[str, ...]
    constrains: tuple[str, ...]


class _Environment(NamedTuple):
    """Equal ones are solved once."""

    channels: tuple[str, ...]
    platform: str
    cuda: str
    specs: frozenset[str]
    siblings: frozenset[_Record]


def _specs(facts: Sequence[Fact]) -> tuple[str, ...]:
    return tuple(with_wildcard(fact.value.partition("#")[0].strip()) for fact in facts)


def _record(output: ResolvedOutput) -> _Record:
    run, constrained = (_specs(output.lists.get(f"requirements.{name}", ())) for name in ("run", "run_constrained"))
    python = [f"python {output.python.removesuffix('t')}.*"] if output.python and "python" in run else []
    return _Record(output.name, output.version, output.build_string, output.build_number, (*run, *python), constrained)


def _environments(build: FollowedJob) -> Iterator[tuple[str, Sequence[Fact], _Environment]]:
    job, records = build.job, {id(output): _record(output) for output in build.resolved.parts}
    cuda = job.cuda_version if build.cuda_version else ""
    for output in build.resolved.parts:
        lists, mine = output.lists, records[id(output)]
        near = [records[id(one)] for one in build.resolved.outputs if agree(one, output)]
        for kind, platform, facts in (
            ("build", job.build_platform, lists.get("requirements.build", ())),
            ("host", job.platform, lists.get("requirements.host", ())),
            ("test", job.platform, (*lists.get("requirements.run", ()), *lists.get("test.requires", ()))),
        ):
            specs = {
                *_specs(facts),
                *[f"{mine.name} =={mine.version} {mine.build}"] * (kind == "test" and bool(mine.build)),
            }
            names, before = set(map(spec_name, specs)), set[str]()
            while names != before:
                needed = (spec_name(spec) for one in near if one.name in names for spec in one.depends)
                before, names = names, {*names, *needed}
            siblings = frozenset(one for one in near if one.name in names and platform == job.platform)
            if specs:
                environment = _Environment(job.channels, platform, cuda, frozenset(specs), siblings)
                yield f"the {kind} environment of {output.name}", facts, environment


class _Solved(NamedTuple):
    conflict: Sequence[str] = ()
    """The solver's account, if there is no solution."""
    names: frozenset[str] = frozenset()


def _solve(channels: Channels, wanted: _Environment) -> _Solved:
    extra = []
    for one in wanted.siblings:
        record = rattler.PackageRecord(
            one.name, one.version, rattler.BuildString(one.build), one.number, wanted.platform
        )
        record.depends, record.constrains = list(one.depends), list(one.constrains)
        name = f"{one.name}-{one.version}-{one.build}.conda"
        extra.append(rattler.RepoDataRecord(record, name, f"file:///unbuilt/{name}", "file:///unbuilt/"))
    try:
        records = channels.solve(
            sorted(wanted.specs), wanted.platform, extra=extra, virtual={"__cuda": wanted.cuda} if wanted.cuda else {}
        )
    except (SolveError, InputError) as error:
        return _Solved(error.details or [error.message])
    return _Solved(names=frozenset(one.name.normalized for one in records))


@cache
def _package_count(channels: tuple[str, ...], platform: str) -> int:
    gateway = rattler.Gateway(cache_dir("index"), client=client())
    return len(asyncio.run(gateway.names([mirrors.locate(name) for name in channels], [rattler.Subdir(platform)])))


def _is_thin(channels: tuple[str, ...], platform: str) -> bool:
    return _package_count(channels, platform) < THIN * _package_count(channels, "linux-64")


def _solve_all(environments: Sequence[_Environment], report: Reporter) -> dict[_Environment, _Solved]:
    channels = {names: Channels(names) for names in {one.channels for one in environments}}
    solved: dict[_Environment, _Solved] = {}
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda one: _solve(channels[one.channels], one), environments)
        for environment, answer in zip(environments, answers, strict=True):
            solved[environment] = answer
            report(Event("progress", "solving", "environments", len(solved), len(environments)))
    report(Event("done", f"tried {len(environments)}", "environments"))
    return solved


def unsolvable(subject: Subject) -> Iterator[Finding]:
    wanted = [(build.job, *one) for build in subject.builds for one in _environments(build)]
    solved = _solve_all(list(dict.fromkeys(environment for *_, environment in wanted)), subject.report)
    tested = {(job.id, what): solved[environment].names for job, what, _, environment in wanted}
    yield from _without_python(subject, tested)
    first: dict[object, Finding] = {}
    for job, what, facts, environment in wanted:
        if not (conflict := solved[environment].conflict):
            continue
        # A mirror that lacks a platform lacks its cross compilers too.
        if thin := [one for one in (job.platform, environment.platform) if _is_thin(environment.channels, one)]:
            count = _package_count(environment.channels, thin[0])
            message = f"cannot tell whether {thin[0]} solves: the channel has only {count} packages for it"
            yield Finding("solve-unknown", "warning", message, None, "use a full mirror", (job.id,))
            continue
        # The outer lines of the solver's account name the requirements that it could not meet together.
        outer = " ".join([conflict[0], *(line for line in conflict if line.startswith(("├", "└")))]).split()
        blamed = [fact for fact in facts if spec_name(fact.value) in outer] or [*facts, Fact("the requirements")][:1]
        account = "\n    ".join(conflict[:_SHOWN_LINES]).removeprefix("Cannot solve the request because of: ")
        message = f"{what} does not solve for {environment.platform}:\n    {account}"
        fix = f"change {' or '.join(f'`{fact.value}`' for fact in blamed)}, or use a channel that has what is missing"
        # One account stands for each Python and job in which the same lines are to blame.
        same = (what, environment.platform, *(fact.place for fact in blamed), spec_name(blamed[-1].value))
        finding = first.setdefault(same, Finding("unsolvable", "error", message, blamed[-1].place, fix))
        yield replace(finding, subjects=(job.id,))


def _without_python(subject: Subject, solved: Mapping[tuple[str, str], frozenset[str]]) -> Iterator[Finding]:
    """The builders add Python to a test environment only for imports and for a test script in Python."""
    for build, output, trace, in_test in runs(subject):
        names = solved.get((build.job.id, f"the test environment of {output.name}"))
        # A host's Python comes back as a run export, which is not applied here.
        implied = "test.imports" in output.lists or output.python or any(build.project.recipe_dir.glob("run_test.py"))
        for command in trace.commands if in_test and names and "python" not in names and not implied else ():
            if command.vital and re.match(r"(python3?|pip|pytest) ", command.text):
                message = f"the tests of {output.name} run Python, which their environment does not have"
                fix = "add python to the test requirements"
                yield Finding("test-no-python", "error", message, command.place, fix, (build.job.id,))
