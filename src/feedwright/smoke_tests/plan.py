"""Decides which environments to make: the oldest and newest NumPy, each BLAS, and one with a compiler."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rattler import RepoDataRecord

from feedwright.errors import SolveError
from feedwright.smoke_tests.subjects import Subject
from feedwright.system.channels import Channels
from feedwright.system.local_packages import solve_without_driver, wanted_among
from feedwright.system.machine import native_platform
from feedwright.system.package_tests import package_tests
from feedwright.system.packages import spec_name
from feedwright.system.v1_tests import PackageTest

_BLAS_INTERFACES = {"libblas", "libcblas", "liblapack"}
_BLAS_BUILDS = {
    "linux": ("openblas", "mkl", "blis", "nvpl", "netlib"),
    "osx": ("openblas", "accelerate", "newaccelerate", "mkl", "blis", "netlib"),
    "win": ("mkl", "openblas", "blis", "netlib"),
}
_COMPILERS = ("gxx", "clangxx", "vs20", "cxx-compiler")


@dataclass(frozen=True)
class Trial:
    """A trial is one environment, for the first of `subjects`. The others are the given packages that it depends on."""

    kind: Literal["first", "repeat", "consumer", "suite"]
    subjects: tuple[Subject, ...]
    records: tuple[RepoDataRecord, ...] = ()
    unsolved: str = ""
    test: PackageTest | None = None
    title: str = ""
    """This tells one of a package's several tests from the others."""
    tool_records: tuple[RepoDataRecord, ...] = ()

    def find(self, name: str) -> RepoDataRecord | None:
        return next((record for record in self.records if record.name.normalized == name), None)

    @property
    def blas(self) -> str:
        return str(record.build).rpartition("_")[2] if (record := self.find("libblas")) else ""

    @property
    def label(self) -> str:
        numpy = self.find("numpy")
        parts = [f"NumPy {numpy.version}" if numpy else "", f"BLAS {self.blas}" if self.blas else ""]
        return ", ".join(filter(None, [self.title, *parts])) or "default"


class Planner:
    def __init__(self, subjects: Sequence[Subject], channels: Channels) -> None:
        self._channels = channels
        by_path = {subject.path: subject for subject in subjects}
        given = {subject.path: subject.index for subject in subjects}
        self._groups = {
            subject: (subject, *(by_path[path] for path in wanted_among(subject.index, given))) for subject in subjects
        }

    def short_trials(self) -> Iterator[Trial]:
        """A package is tried inside the environments of what depends on it, and alone for any other BLAS."""
        tried: dict[Subject, set[str]] = {}
        for subject, group in sorted(self._groups.items(), key=lambda item: -len(item[1])):
            for trial in self._trials(subject, tried.get(subject)):
                yield trial
                for member in group if not trial.unsolved else ():
                    tried.setdefault(member, set()).add(trial.blas)
            if subject.cmake_packages and subject in tried:
                yield self._solve("consumer", subject, _consumer_specs(subject))

    def suite_trial(self, subject: Subject, test: PackageTest, title: str, more: Sequence[str]) -> Trial:
        trial = replace(self._solve("suite", subject, [*test.specs, *more]), test=test, title=title)
        if not test.tool_specs:
            return trial
        try:
            given = [other.record for other in self._groups]
            tools = solve_without_driver(self._channels, test.tool_specs, None, given, {})
        except SolveError as error:
            return replace(trial, unsolved=str(error))
        return replace(trial, tool_records=tuple(tools))

    def _trials(self, subject: Subject, blas_tried: set[str] | None) -> Iterator[Trial]:
        depends = {spec_name(spec) for member in self._groups[subject] for spec in member.index.depends}
        numpy = ["numpy"] if "numpy" in depends else []
        if blas_tried is None:
            yield (first := self._solve("first", subject, numpy))
            if first.unsolved:
                return
            blas_tried = {first.blas}
            if numpy and (oldest := self._solve("repeat", subject, numpy, "lowest-direct")).label != first.label:
                yield oldest
        for build in _BLAS_BUILDS[native_platform().partition("-")[0]] if depends & _BLAS_INTERFACES else ():
            # One that does not solve is one that a user cannot pick either.
            wanted = [*numpy, f"libblas * *_{build}"]
            if build not in blas_tried and not (trial := self._solve("repeat", subject, wanted)).unsolved:
                yield trial

    def _solve(
        self,
        kind: Literal["first", "repeat", "consumer", "suite"],
        subject: Subject,
        specs: Sequence[str],
        strategy: Literal["highest", "lowest-direct"] = "highest",
    ) -> Trial:
        group = self._groups[subject]
        # A suite may ask for a sibling that the package itself does not need.
        names = {member.index.name for member in group}
        asked = [other for other in self._groups if other.index.name in set(map(spec_name, specs)) - names]
        local = dict.fromkeys([*group, *(member for other in asked for member in self._groups[other])])
        try:
            wanted = [*(member.index.exact_spec for member in group), *specs]
            extra = [member.record for member in local]
            return Trial(kind, group, tuple(solve_without_driver(self._channels, wanted, None, extra, {}, strategy)))
        except SolveError as error:
            return Trial(kind, group, unsolved=str(error))


def _consumer_specs(subject: Subject) -> list[str]:
    """If its own tests use CMake, what they need is what a consumer needs, such as the CUDA toolkit."""
    own = ([*test.specs, *test.tool_specs] for test in package_tests(subject.info))
    specs = next((specs for specs in own if "cmake" in map(spec_name, specs)), [])
    if not any(spec_name(spec).startswith(_COMPILERS) for spec in specs):
        platform = native_platform()
        specs.append(f"gxx_{platform}" if platform.startswith("linux") else "cxx-compiler")
    return [*specs, "cmake >=3.24", "ninja"]
