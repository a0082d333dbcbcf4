"""What differs between two runs: two reports, two lock files, or one of each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from feedwright.building.environments.lock_file import EnvironmentLock
from feedwright.building.report import REPORT_NAME, Job, Package, Pinned, Report
from feedwright.errors import InputError, Place
from feedwright.system import stored
from feedwright.system.units import size

Kind = Literal["run", "job", "input", "environment", "dependency", "package", "finding"]
_NOTABLE_GROWTH = 1.1
"""No two builds of a package have the same bytes, so only its size is compared."""


@dataclass(frozen=True)
class Difference:
    kind: Kind
    subject: str
    before: str
    """Empty where the first side lacks it, as is `after` for the second."""
    after: str
    jobs: tuple[str, ...] = ()
    environments: tuple[str, ...] = ()


class _Found(NamedTuple):
    kind: Kind
    subject: str
    before: str
    after: str
    job: str = ""
    environment: str = ""


_Environments = Mapping[str, Mapping[str, Sequence[Pinned]]]
"""By job, then by name."""


class _Either(stored.Stored):
    engine: str | None = None
    tools: dict[str, object] | None = None


def read_run(path: Path) -> Report | EnvironmentLock:
    """`path` is a report, the output folder that holds one, or a lock file."""
    path = path / REPORT_NAME if path.is_dir() else path
    either = stored.load(path, _Either)
    if either.engine is None and either.tools is None:
        raise InputError("is neither a report.json nor an environments.lock", Place(str(path)))
    return stored.load(path, EnvironmentLock) if either.engine is None else stored.load(path, Report)


def differences(old: Report | EnvironmentLock, new: Report | EnvironmentLock) -> list[Difference]:
    """Each once, with all the jobs and environments that have it."""
    before, after = _environments(old), _environments(new)
    found = list(_unequal("job", dict.fromkeys(before, "present"), dict.fromkeys(after, "present")))
    shared = [id for id in before if id in after]
    if isinstance(old, Report) and isinstance(new, Report):
        found += _between_reports(old, new, shared)
    for id in shared:
        found += _between_environments(id, before[id], after[id])
    places: dict[tuple[Kind, str, str, str], list[_Found]] = {}
    for one in found:
        places.setdefault((one.kind, one.subject, one.before, one.after), []).append(one)
    merged = (
        Difference(*key, _distinct(one.job for one in same), _distinct(one.environment for one in same))
        for key, same in places.items()
    )
    return sorted(merged, key=lambda one: (get_args(Kind).index(one.kind), one.subject if one.kind != "run" else ""))


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, dict.fromkeys(names)))


def _unequal(kind: Kind, old: Mapping[str, str], new: Mapping[str, str], *where: str) -> Iterator[_Found]:
    pairs = ((name, old.get(name, ""), new.get(name, "")) for name in {**old, **new})
    return (_Found(kind, name, before, after, *where) for name, before, after in pairs if before != after)


def _environments(run: Report | EnvironmentLock) -> _Environments:
    if isinstance(run, Report):
        return {job.id: job.environments for job in run.jobs}
    tools = {f"engine: {name}": pins for name, pins in run.tools.items()}
    # A report names a tool without its platform, which says nothing where there is only one.
    if len(short := {name.partition(" on ")[0]: pins for name, pins in tools.items()}) == len(tools):
        tools = short
    return {
        id: tools | {name: job.solves.get(key, []) for name, key in job.environments.items()}
        for id, job in run.jobs.items()
    }


def _between_environments(
    job: str, old: Mapping[str, Sequence[Pinned]], new: Mapping[str, Sequence[Pinned]]
) -> Iterator[_Found]:
    # Names are such as "pytorch for Python 3.13: host". A run that stopped early lacks whole outputs.
    had, has = ({name.partition(": ")[0]: "solved" for name in side} for side in (old, new))
    yield from _unequal("environment", had, has, job)
    for name in old:
        if name in new and old[name] != new[name]:
            before, after = ({pin.name: pin for pin in side[name]} for side in (old, new))
            for package in before | after:
                if (was := before.get(package)) != (now := after.get(package)):
                    yield _Found("dependency", package, _label(was, now), _label(now, was), job, name)


def _label(pin: Pinned | None, other: Pinned | None) -> str:
    if pin and other and (pin.version, pin.build) == (other.version, other.build):
        return f"{pin.version} {pin.build} sha256 {pin.sha256}"
    return f"{pin.version} {pin.build}" if pin else ""


def _between_reports(old: Report, new: Report, shared: Sequence[str]) -> Iterator[_Found]:
    yield from _unequal("run", _settings(old), _settings(new))
    for id in shared:
        was, now = (next(job for job in side.jobs if job.id == id) for side in (old, new))
        # `unchanged` is the same outcome as `built`.
        outcomes = [job.error.partition("\n")[0].removeprefix(f"{id}: ") or job.status for job in (was, now)]
        if outcomes[0] != outcomes[1] and {*outcomes} != {"built", "unchanged"}:
            yield _Found("job", id, outcomes[0], outcomes[1])
        yield from _unequal("input", _inputs(was), _inputs(now), id)
        before, after = ({_title(one): one for one in side.outputs if one.job == id} for side in (old, new))
        for title in before | after:
            yield from _between_packages(title, before.get(title), after.get(title), id)
    yield from _unequal("finding", _rules(old), _rules(new))


def _inputs(job: Job) -> dict[str, str]:
    """A patch in the recipe folder is listed as a file too."""
    twice = {name.replace("patch", "recipe", 1) for name in job.inputs if name.startswith("patch ")}
    return {name: value for name, value in job.inputs.items() if name not in twice}


def _settings(report: Report) -> dict[str, str]:
    stated = {"status": report.status, "engine": report.engine, "narrowed": " ".join(report.narrowed)}
    return stated | {"release": "yes" if report.release else "no"}


def _title(package: Package) -> str:
    return f"{package.name} for Python {package.python}" if package.python else package.name


def _between_packages(title: str, old: Package | None, new: Package | None, job: str) -> Iterator[_Found]:
    if not (old and new):
        yield _Found("package", title, "made" * bool(old), "made" * bool(new), job)
        return
    for field in ("version", "build", "tests", "core_objects", "core_objects_recompiled"):
        if (before := getattr(old, field)) != (after := getattr(new, field)) and None not in (before, after):
            yield _Found("package", f"{title}: {field.replace('_', ' ')}", str(before), str(after), job)
    if max(old.size, new.size) >= _NOTABLE_GROWTH * min(old.size, new.size) and old.size != new.size:
        yield _Found("package", f"{title}: size", size(old.size), size(new.size), job)


def _rules(report: Report) -> dict[str, str]:
    findings = (*report.findings, *(finding for package in report.outputs for finding in package.findings))
    return {finding.rule: finding.severity for finding in findings}
