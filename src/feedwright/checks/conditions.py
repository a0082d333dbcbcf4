"""Conditions that name what does not exist, or that no job can meet."""

import ast
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from fnmatch import filter as matching
from functools import cache
from itertools import product
from typing import NamedTuple

from feedwright.checks.rules import Problem, error_if, nearest, recipe_rule
from feedwright.checks.selectors import selectors
from feedwright.checks.subject import Subject
from feedwright.errors import InputError, Place
from feedwright.model import conditions as c
from feedwright.model.blas import FLAVOURS
from feedwright.model.flat import keys_in
from feedwright.model.items import When
from feedwright.model.selectors import parse_selector
from feedwright.scripts.shell import Comparison

PLATFORMS = (
    *(f"linux-{arch}" for arch in ("64", "32", "aarch64", "ppc64le", "ppc64", "s390x", "riscv64", "armv6l", "armv7l")),
    *(
        "osx-64",
        "osx-arm64",
        "win-64",
        "win-32",
        "win-arm64",
        "emscripten-wasm32",
        "wasi-wasm32",
        "zos-z",
        "freebsd-64",
    ),
    "noarch",
)
_SELECTOR_WORDS = """
    arm linux32 win32 py py2k py3k py26 py27 py33 py34 py35 py36 np pl lua luajit nomkl debug opt
    os environ int float len str list dict tuple build_platform target_platform python numpy perl r_base undefined
"""
"""`undefined` is a custom: an unknown name is False, and so is a key that the job lacks."""
_BUILT_IN = {*c.PLATFORMS, *_SELECTOR_WORDS.split(), *(part for name in PLATFORMS for part in name.split("-"))}
_OPTIONAL_KEYS = """
    CI arm_variant_type blas_impl channel_targets cdt_name mpi microarch_level c_stdlib c_stdlib_version
    is_abi3 is_freethreading is_python_min python_impl python_min cuda_compiler cuda_compiler_version
    c_compiler c_compiler_version cxx_compiler cxx_compiler_version fortran_compiler fortran_compiler_version
"""
"""conda-forge sets these in some feedstocks and jobs only."""
_CUSTOMARY = {
    "blas_impl": {word for one in FLAVOURS for word in (one.key, one.name)},
    "cuda_compiler_version": {"None"},
}
MAX_CASES = 4096


class Written(NamedTuple):
    condition: c.Condition
    place: Place


def _whens(item: object, around: c.Condition) -> Iterator[tuple[When, c.Condition]]:
    """Each `when` of a model, with the conditions around it. Flattening drops those that can never hold."""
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


def _written(subject: Subject) -> Iterator[Written]:
    project, parse = subject.project, cache(parse_selector)
    if project.model_file:
        yield from (
            Written(entry.condition, entry.place) for entry in project.flat.entries() if entry.path and entry.place
        )
    selected = {place.line for _, place in selectors(subject) if place.file == str(project.meta_file)}
    for line in subject.lines:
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
    """On any platform and Python, and with any value for the keys that `domains` does not limit."""
    free = c.substitute(condition, lambda a: c.Equals(f"since {a.version}", "True") if isinstance(a, c.Since) else a)
    options: dict[str, set[str]] = {"target_platform": set(PLATFORMS[:-1]), "build_platform": {"linux-64", "osx-arm64"}}
    for atom in c.atoms(free):
        if isinstance(atom, c.Python):
            options.setdefault("python", set()).update(
                f"{n // 100 or n // 10}.{str(n)[1:]}" for n in range(atom.digits - 1, atom.digits + 2)
            )
        elif isinstance(atom, c.Equals):
            allowed = dict(domains).get(atom.key, {atom.value})
            options.setdefault(atom.key, {""}).update({atom.value} & allowed)
    if math.prod(map(len, options.values())) > MAX_CASES:
        return True
    return any(c.holds(free, dict(zip(options, row, strict=True))) for row in product(*options.values()))


def _limits(subject: Subject) -> dict[str, frozenset[str]]:
    """The values of each key that the matrix varies."""
    varied = {key: values for key, values in subject.values.items() if len(values) > 1}
    spare = {"True", *subject.variant_words}
    return {key: frozenset(values | spare | _CUSTOMARY.get(key, set())) for key, values in varied.items()}


@recipe_rule("dead-condition")
def dead_condition(subject: Subject) -> Iterator[Problem]:
    never = "this condition cannot hold on any platform", "correct it; Arm is aarch64 on Linux, and arm64 elsewhere"
    limits, alive = _limits(subject), dict[Place, bool]()
    for when, around in _whens(subject.project.recipe, c.ALWAYS) if subject.project.model_file else ():
        if when.place and not _can_hold(when.condition):
            yield Problem(never[0], when.place, never[1])
        elif when.place and _can_hold(around):
            # A helper's line is alive if any use of it is.
            alive[when.place] = alive.get(when.place, False) or _can_hold(around & when.condition)
    yield from (Problem(never[0], place, never[1]) for place, lives in alive.items() if not lives)
    domains = tuple(limits.items())
    for condition, place in _written(subject):
        if not _can_hold(condition):
            yield from [] if subject.project.model_file else [Problem(never[0], place, never[1])]
        elif not _can_hold(condition, domains):
            atoms = (atom for atom in c.atoms(condition) if isinstance(atom, c.Equals) and atom.key in limits)
            stale = next(atom for atom in atoms if atom.value not in limits[atom.key])
            if not _slip(subject, stale.key, stale.value):
                yield _stale(subject, stale.key, stale.value, place)
    for key, pattern, place in _script_comparisons(subject):
        if key in limits and not matching(limits[key], pattern) and not _slip(subject, key, pattern):
            yield _stale(subject, key, pattern, place)


def _stale(subject: Subject, key: str, value: str, place: Place) -> Problem:
    fix = f"remove it, or use one of {', '.join(sorted(subject.values[key]))}"
    return Problem(f"no job has {key} {value}", place, fix, "warning")


def _script_comparisons(subject: Subject) -> list[Comparison]:
    return list({one: None for build in subject.builds for trace in build.all_traces for one in trace.comparisons})


def _slip(subject: Subject, key: str, pattern: str) -> str:
    """The value that was surely meant, if this one is wrong."""
    if key in ("target_platform", "build_platform"):
        return "" if not pattern or matching(PLATFORMS, pattern) else nearest(pattern, PLATFORMS, 0)
    known = subject.values.get(key, set()) | _CUSTOMARY.get(key, set())
    if key == "PKG_NAME":
        known = {output.name for build in subject.builds for output in build.resolved.outputs}
        known |= {word for line in subject.lines if "name:" in line.code for word in re.findall(r"[\w.-]+", line.code)}
    if matching(known | subject.variant_words, pattern) or re.search(r"\d", pattern) or pattern == "True":
        return ""
    return nearest(pattern, known, 0.85)


@recipe_rule("unknown-value")
def unknown_value(subject: Subject) -> Iterator[Problem]:
    def problems(compared: list[Comparison]) -> Iterator[Problem]:
        slip = cache(lambda key, value: _slip(subject, key, value))
        for key, value, place in dict.fromkeys(compared):
            if meant := slip(key, value):
                yield Problem(f"{key} is never {value}", place, f"did you mean {meant}?")

    atoms = ((atom, place) for condition, place in _written(subject) for atom in c.atoms(condition))
    written = [Comparison(atom.key, atom.value, place) for atom, place in atoms if isinstance(atom, c.Equals)]
    yield from problems(written)
    yield from problems(_script_comparisons(subject))


@recipe_rule("unknown-name")
def unknown_name(subject: Subject) -> Iterator[Problem]:
    """conda-build reads a name that it does not know as False, and bash reads it as empty."""
    project = subject.project
    keys = {*subject.values, *_OPTIONAL_KEYS.split()}

    @cache
    def meant(name: str, built_in: bool) -> str | None:
        known = keys | _BUILT_IN if built_in else keys | {"target_platform", "build_platform"}
        listed = any(re.search(rf"^{name}:", text, re.MULTILINE) for text in subject.written_files.values())
        return None if name in known or listed else nearest(name, known)

    def problem(name: str, place: Place | None, near: str) -> Problem:
        fix = f"did you mean {near}?" if near else "give it a value in the variant file, or remove it"
        if version := re.fullmatch(r"py(\d+)t?", name):
            near = fix = f"write py=={version[1]}; a free-threaded Python has the key is_freethreading"
        message = f"{name} is neither a platform nor a key of any job"
        return Problem(message, place, fix, error_if(subject.matrix_is_whole or near))

    for tree, place in selectors(subject):
        for name in (node.id for node in ast.walk(tree) if isinstance(node, ast.Name)):
            # Selectors may read environment variables, which are in upper case.
            if (near := meant(name, True)) is not None and (near or not name.isupper()):
                yield problem(name, place, near)
    for entry in project.flat.entries() if project.model_file else ():
        for name in keys_in(entry):
            # compiler("go") has a default, and need not have a version.
            optional = re.search(r"_(compiler|stdlib)(_version)?$", name) and isinstance(entry.value, str)
            if (near := meant(name, True)) is not None and not optional:
                yield problem(name, entry.place, near)
    for trace in (trace for build in subject.builds for trace in build.all_traces):
        for name, place in trace.unset_reads.items():
            if near := meant(name, False):
                yield problem(name, place, near)
