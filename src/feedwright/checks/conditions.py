"""Conditions that no job can meet."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from fnmatch import filter as matching
from functools import cache
from itertools import product
from typing import NamedTuple

from feedwright.checks.rules import recipe_rule
from feedwright.checks.selectors import selectors
from feedwright.checks.subject import Subject
from feedwright.errors import InputError, Place
from feedwright.findings import Problem, nearest
from feedwright.model import conditions as c
from feedwright.model.blas import FLAVOURS
from feedwright.model.items import When
from feedwright.model.selectors import parse_selector
from feedwright.scripts.shell import Comparison

_RARE = "linux-ppc64 linux-armv6l emscripten-wasm32 wasi-wasm32 zos-z freebsd-64"
PLATFORMS = (*sorted(c.SUBDIRS), *_RARE.split(), "noarch")
_CUSTOMARY = {
    "blas_impl": {word for one in FLAVOURS for word in (one.key, one.name)},
    "cuda_compiler_version": {"None"},
}
MAX_CASES = 20_000


class Written(NamedTuple):
    condition: c.Condition
    place: Place


def _whens(item: object, around: c.Condition) -> Iterator[tuple[When, c.Condition]]:
    """Yields each `when` of a model, with the conditions around it. Flattening drops those that can never hold."""
    if isinstance(item, When):
        if item.items:
            yield item, around
        yield from _whens(item.items, around & item.condition)
    elif isinstance(item, list | tuple):
        for child in item:
            if not isinstance(child, str):
                yield from _whens(child, around)
    elif is_dataclass(item) and not isinstance(item, c.Condition):
        yield from _whens([getattr(item, one.name) for one in fields(item) if one.name != "reuses"], around)


def written_conditions(subject: Subject) -> Iterator[Written]:
    project, parse = subject.project, cache(parse_selector)
    entries = subject.model.entries() if subject.model else ()
    yield from (Written(entry.condition, entry.place) for entry in entries if entry.path and entry.place)
    selected = {place.line for _, place in selectors(subject) if place.file == str(project.meta_file)}
    for line in subject.project.lines:
        # Jinja's tests read much like selectors. One that does not is taken to hold.
        opened = re.findall(r"\{%-?\s*(?:el)?if\s(.*?)-?%\}", line.code)
        if opened or (line.number in selected and "skip:" not in line.code):
            known = []
            for text in opened or line.conditions:
                with suppress(InputError):
                    known.append(parse(text))
            yield Written(c.all_of(*known), Place(str(project.meta_file), line.number))


@cache
def _can_hold(condition: c.Condition, domains: tuple[tuple[str, frozenset[str]], ...] = ()) -> bool:
    """Says whether it holds on some platform and Python, with any value for the keys that `domains` leaves free."""
    free = c.substitute(condition, lambda a: c.Equals(f"since {a.version}", "True") if isinstance(a, c.Since) else a)
    atoms = list(c.atoms(free))
    options = {"target_platform": set(PLATFORMS[:-1]), "build_platform": set(PLATFORMS if c.Cross() in atoms else [""])}
    for atom in atoms:
        if isinstance(atom, c.Python):
            near = (str(digits) for digits in range(atom.digits - 1, atom.digits + 2))
            options.setdefault("python", set()).update(f"{digits[0]}.{digits[1:]}" for digits in near)
        elif isinstance(atom, c.Equals):
            options.setdefault(atom.key, {""}).update({atom.value} & dict(domains).get(atom.key, {atom.value}))
    if math.prod(map(len, options.values())) > MAX_CASES:
        return True
    return any(c.holds(free, dict(zip(options, row, strict=True))) for row in product(*options.values()))


def _limits(subject: Subject) -> dict[str, frozenset[str]]:
    """Returns the values of each key that the matrix varies."""
    varied = {key: values for key, values in subject.values.items() if len(values) > 1}
    spare = {"True", *subject.variant_words}
    return {key: frozenset(values | spare | _CUSTOMARY.get(key, set())) for key, values in varied.items()}


@recipe_rule("dead-condition")
def dead_condition(subject: Subject) -> Iterator[Problem]:
    never = "this condition cannot hold on any platform", "correct it; Arm is aarch64 on Linux, and arm64 elsewhere"
    limits, alive = _limits(subject), dict[Place, bool]()
    for when, around in _whens(subject.model and subject.model.recipe, c.ALWAYS):
        if when.place and not _can_hold(when.condition):
            yield Problem(never[0], when.place, never[1])
        elif when.place and _can_hold(around):
            # A helper's line is alive if any use of it is.
            alive[when.place] = alive.get(when.place, False) or _can_hold(around & when.condition)
    yield from (Problem(never[0], place, never[1]) for place, lives in alive.items() if not lives)
    domains = tuple(limits.items())
    for condition, place in written_conditions(subject):
        if not _can_hold(condition):
            yield from [] if subject.model else [Problem(never[0], place, never[1])]
        elif not _can_hold(condition, domains):
            atoms = (atom for atom in c.atoms(condition) if isinstance(atom, c.Equals) and atom.key in limits)
            stale = next(atom for atom in atoms if atom.value not in limits[atom.key])
            if not value_meant(subject, stale.key, stale.value):
                yield _stale(subject, stale.key, stale.value, place)
    for key, pattern, place in script_comparisons(subject):
        if key in limits and not matching(limits[key], pattern) and not value_meant(subject, key, pattern):
            # A branch for a value that may come back does no harm. If one is missing, other rules tell.
            yield _stale(subject, key, pattern, place)._replace(severity="style", cause=f"{key} in scripts")


def _stale(subject: Subject, key: str, value: str, place: Place) -> Problem:
    fix = f"remove it, or use one of {', '.join(sorted(subject.values[key]))}"
    return Problem(f"no job has {key} {value}", place, fix, "warning", cause=f"{key} {value}")


def script_comparisons(subject: Subject) -> list[Comparison]:
    return list({one: None for build in subject.builds for trace in build.all_traces for one in trace.comparisons})


def value_meant(subject: Subject, key: str, pattern: str) -> str:
    """Returns the value that was surely meant, if this one is wrong."""
    if key in ("target_platform", "host_platform", "build_platform"):
        return "" if not pattern or matching(PLATFORMS, pattern) else nearest(pattern, PLATFORMS, 0)
    known = subject.values.get(key, set()) | _CUSTOMARY.get(key, set())
    if key == "PKG_NAME":
        known = {part.name for build in subject.builds for part in build.resolved.parts}
        known |= {
            word for line in subject.project.lines if "name:" in line.code for word in re.findall(r"[\w.-]+", line.code)
        }
    if matching(known | subject.variant_words, pattern) or re.search(r"\d", pattern) or pattern == "True":
        return ""
    return nearest(pattern, (one for one in known if abs(len(one) - len(pattern)) < 2))
