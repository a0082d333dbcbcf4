"""Conditions: written once, then read in Python, as selectors, in bash and in cmd."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import NoReturn

from feedwright.errors import ModelError

PLATFORMS: Mapping[str, tuple[str, ...]] = {
    "linux": ("linux-*",),
    "osx": ("osx-*",),
    "win": ("win-*",),
    "unix": ("linux-*", "osx-*"),
    "x86": ("*-64", "*-32"),
    "x86_64": ("*-64",),
    "aarch64": ("*-aarch64",),
    "arm64": ("*-arm64",),
    "ppc64le": ("*-ppc64le",),
    "s390x": ("*-s390x",),
    "riscv64": ("*-riscv64",),
    "linux64": ("linux-64",),
    "win64": ("win-64",),
}
"""conda-build's selector names, each with the target platforms for which it is true."""

SUBDIRS = frozenset(
    f"{system}-{machine}"
    for system, machines in {
        "linux": "32 64 aarch64 armv7l ppc64le riscv64 s390x",
        "osx": "64 arm64",
        "win": "32 64 arm64",
    }.items()
    for machine in machines.split()
)

COMPARISONS: Mapping[str, Callable[[int, int], bool]] = {"==": operator.eq, ">=": operator.ge}


class Condition:
    """Conditions are joined by `&` and `|`, and negated by `~`."""

    def __and__(self, other: "Condition") -> "Condition":
        return all_of(self, other)

    def __or__(self, other: "Condition") -> "Condition":
        return any_of(self, other)

    def __invert__(self) -> "Condition":
        match self:
            case Constant(value):
                return Constant(not value)
            case Not(term):
                return term
            case Platform("unix" | "win" as name):
                return Platform("win" if name == "unix" else "unix")
        return Not(self)

    def __bool__(self) -> NoReturn:
        raise ModelError(
            "a condition is true in some jobs and false in others, so Python cannot branch on it",
            hint="use &, | and ~ in place of and, or and not, and when(condition, ...) in place of if",
        )


@dataclass(frozen=True)
class Constant(Condition):
    value: bool


@dataclass(frozen=True)
class Platform(Condition):
    name: str


@dataclass(frozen=True)
class Equals(Condition):
    """A variant key has this value. A key that the job lacks equals nothing."""

    key: str
    value: str

    def __post_init__(self) -> None:
        if not (isinstance(self.value, str) and re.fullmatch(r"[\w.*+ -]+", self.value, re.ASCII)):
            raise ModelError(
                f"{self.key} cannot be compared with {self.value!r}",
                hint='give the value in quotes, such as "12.10", with letters, digits, spaces and ._*+- only',
            )


@dataclass(frozen=True)
class Cross(Condition):
    """The job is built on another platform than its own."""


@dataclass(frozen=True)
class Python(Condition):
    comparison: str
    digits: int


@dataclass(frozen=True)
class Since(Condition):
    """The release is this one or later. It is settled when the model is read, and never reaches a recipe."""

    version: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Not(Condition):
    term: Condition

    # By hand, so that `cuda`, a subclass, equals the same negation made any other way.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Not) and self.term == other.term

    def __hash__(self) -> int:
        return ~hash(self.term)


@dataclass(frozen=True)
class All(Condition):
    terms: tuple[Condition, ...]


@dataclass(frozen=True)
class AnyOf(Condition):
    terms: tuple[Condition, ...]


ALWAYS, NEVER = Constant(True), Constant(False)


def _joined(kind: type[All | AnyOf], conditions: tuple[Condition, ...], neutral: Constant) -> Condition:
    terms: dict[Condition, None] = {}
    for condition in conditions:
        if not isinstance(condition, Condition):
            raise ModelError(f"{condition!r} is not a condition")
        terms |= dict.fromkeys(condition.terms if isinstance(condition, kind) else [condition])
    terms.pop(neutral, None)
    if ~neutral in terms or any(~term in terms for term in terms):
        return ~neutral
    return kind(tuple(terms)) if len(terms) > 1 else next(iter(terms), neutral)


@cache
def _platforms_of(term: Condition) -> frozenset[str]:
    """Returns the platforms on which the term may hold."""
    match term:
        case Platform(name):
            return frozenset(platform for platform in SUBDIRS if on_platform(name, platform))
        case Not(Platform() as platform):
            return SUBDIRS - _platforms_of(platform)
    return SUBDIRS


def _without_idle_platforms(terms: tuple[Condition, ...]) -> tuple[Condition, ...]:
    """Drops the platform terms that others imply: `linux & unix` is `linux`, and `linux & win` is never true."""
    stated = [term for term in terms if _platforms_of(term) != SUBDIRS]
    possible = SUBDIRS.intersection(*map(_platforms_of, stated))
    idle = set()
    for term in reversed(stated):
        if SUBDIRS.intersection(*(_platforms_of(one) for one in stated if one != term and one not in idle)) == possible:
            idle.add(term)
    return tuple(term for term in terms if term not in idle) if possible else (NEVER,)


def all_of(*conditions: Condition) -> Condition:
    joined = _joined(All, conditions, ALWAYS)
    return _simplified(joined) if isinstance(joined, All) else joined


@lru_cache(maxsize=4096)
def _simplified(together: All) -> Condition:
    joined = _joined(All, _without_idle_platforms(together.terms), ALWAYS)
    if not isinstance(joined, All):
        return joined
    known = {term.key: term.value for term in joined.terms if isinstance(term, Equals)}

    def settle(atom: Condition) -> Condition:
        return Constant(known[atom.key] == atom.value) if isinstance(atom, Equals) and atom.key in known else atom

    if not known:
        return joined
    kept = (t if isinstance(t, Equals) and known[t.key] == t.value else substitute(t, settle) for t in joined.terms)
    return _joined(All, tuple(kept), ALWAYS)


def any_of(*conditions: Condition) -> Condition:
    return _joined(AnyOf, conditions, NEVER)


def substitute(condition: Condition, replace: Callable[[Condition], Condition]) -> Condition:
    """Replaces each atom of the condition, and simplifies the result."""
    match condition:
        case Not(term):
            return ~substitute(term, replace)
        case All(terms):
            return all_of(*(substitute(term, replace) for term in terms))
        case AnyOf(terms):
            return any_of(*(substitute(term, replace) for term in terms))
    return replace(condition)


def atoms(condition: Condition) -> Iterator[Condition]:
    match condition:
        case Not(term):
            yield from atoms(term)
        case All(terms) | AnyOf(terms):
            for term in terms:
                yield from atoms(term)
        case _:
            yield condition


@cache
def on_platform(name: str, platform: str) -> bool:
    return any(fnmatchcase(platform, pattern) for pattern in PLATFORMS[name])


@lru_cache(maxsize=1024)
def version_numbers(version: str) -> tuple[int, ...]:
    """Returns (2, 14, 0) for 2.14.0-rc1, and (3, 14) for `3.14.* *_cp314t`."""
    found = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, found[0].split("."))) if found else ()


@cache
def python_digits(version: str) -> str:
    return "".join(map(str, version_numbers(version)[:2]))


def holds(condition: Condition, variant: Mapping[str, str]) -> bool:
    """Evaluates the condition in one job. `variant` includes target_platform and build_platform."""
    match condition:
        case Constant(value):
            return value
        case Not(term):
            return not holds(term, variant)
        case All(terms):
            return all(holds(term, variant) for term in terms)
        case AnyOf(terms):
            return any(holds(term, variant) for term in terms)
        case Platform(name):
            return on_platform(name, variant["target_platform"])
        case Equals(key, "True"):
            return variant.get(key) in ("True", "true")
        case Equals(key, value):
            return variant.get(key) == value
        case Cross():
            return variant["build_platform"] != variant["target_platform"]
        case Python(comparison, digits):
            return COMPARISONS[comparison](int(python_digits(variant["python"])), digits)
    raise AssertionError(condition)


def spell(
    condition: Condition, atom: Callable[[Condition, bool], str], joiners: tuple[str, str, str] = ("and", "or", "not")
) -> str:
    """Writes the condition as infix text. `atom` spells an atom, negated if its second argument is true."""

    def bracketed(term: Condition) -> str:
        text = spell(term, atom, joiners)
        return f"({text})" if isinstance(term, All | AnyOf) else text

    match condition:
        case All(terms) | AnyOf(terms):
            return f" {joiners[isinstance(condition, AnyOf)]} ".join(map(bracketed, terms))
        case Not(All() | AnyOf() as term):
            return f"{joiners[2]} {bracketed(term)}"
        case Not(term):
            return atom(term, True)
    return atom(condition, False)


def on_windows(windows: bool) -> Callable[[Condition], Condition]:
    """Returns a function that settles the atoms known in a script that runs only on Windows, or only elsewhere."""

    def settle(atom: Condition) -> Condition:
        match atom:
            case Platform("win"):
                return Constant(windows)
            case Platform("unix"):
                return Constant(not windows)
            case Platform("linux" | "osx" | "linux64" | "aarch64" | "ppc64le") | Equals("arm_variant_type") if windows:
                return NEVER
            case Platform("win64") if not windows:
                return NEVER
            case Equals("target_platform", platform) if platform.startswith("win-") != windows:
                return NEVER
        return atom

    return settle
