"""Slips in the names and values that conditions use."""

import ast
import re
from collections.abc import Iterator
from functools import cache

from feedwright.checks.conditions import PLATFORMS, script_comparisons, value_meant, written_conditions
from feedwright.checks.rules import recipe_rule
from feedwright.checks.selectors import selectors
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Edit, Problem, error_if, nearest
from feedwright.model import conditions as c
from feedwright.model.flat import keys_in
from feedwright.scripts.shell import Comparison

_SELECTOR_WORDS = """
    arm linux32 win32 py py2k py3k py26 py27 py33 py34 py35 py36 np pl lua luajit nomkl debug opt
    os environ int float len str list dict tuple build_platform host_platform target_platform
    python numpy perl r_base undefined
"""
"""`undefined` is a custom: an unknown name is False, and so is a key that the job lacks."""
_BUILT_IN = {*c.PLATFORMS, *_SELECTOR_WORDS.split(), *(part for name in PLATFORMS for part in name.split("-"))}
_OPTIONAL_KEYS = """
    CI arm_variant_type blas_impl channel_targets cdt_name mpi microarch_level c_stdlib c_stdlib_version
    is_abi3 is_freethreading is_python_min python_impl python_min vc cuda_compiler cuda_compiler_version
    c_compiler c_compiler_version cxx_compiler cxx_compiler_version fortran_compiler fortran_compiler_version
"""
"""conda-forge sets these in some feedstocks and jobs only."""


def known_names(subject: Subject) -> set[str]:
    """Returns the platforms and variant keys that a condition may read."""
    return {*subject.values, *_OPTIONAL_KEYS.split(), *_BUILT_IN}


@recipe_rule("unknown-value")
def unknown_value(subject: Subject) -> Iterator[Problem]:
    def problems(compared: list[Comparison]) -> Iterator[Problem]:
        slip = cache(lambda key, value: value_meant(subject, key, value))
        for key, value, place in dict.fromkeys(compared):
            if meant := slip(key, value):
                edits = (Edit(place, f'"{value}"', f'"{meant}"'),) if meant.lower() == value.lower() else ()
                yield Problem(
                    f"{key} is never {value}", place, f"did you mean {meant}?", edits=edits, cause=f"{key} {value}"
                )

    atoms = ((atom, place) for condition, place in written_conditions(subject) for atom in c.atoms(condition))
    written = [Comparison(atom.key, atom.value, place) for atom, place in atoms if isinstance(atom, c.Equals)]
    yield from problems(written)
    yield from problems(script_comparisons(subject))


@recipe_rule("unknown-name")
def unknown_name(subject: Subject) -> Iterator[Problem]:
    """conda-build reads a name that it does not know as False, and bash reads it as empty."""
    project = subject.project
    keys = {*subject.values, *_OPTIONAL_KEYS.split()}

    @cache
    def meant(name: str, built_in: bool) -> str | None:
        known = keys | _BUILT_IN if built_in else keys | {"target_platform", "build_platform"}
        listed = any(re.search(rf"^{name}:", text, re.MULTILINE) for text in subject.project.written_files.values())
        return None if name in known or listed else nearest(name, known)

    def problem(name: str, place: Place | None, near: str) -> Problem:
        fix = f"did you mean {near}?" if near else "give it a value in the variant file, or remove it"
        if version := re.fullmatch(r"py(\d+)t?", name):
            near = fix = f"write py=={version[1]}; a free-threaded Python has the key is_freethreading"
        message = f"{name} is neither a platform nor a key of any job"
        return Problem(message, place, fix, error_if(subject.matrix_is_whole or near), cause=name)

    for tree, place in selectors(subject):
        for name in (node.id for node in ast.walk(tree) if isinstance(node, ast.Name)):
            # Selectors may read environment variables, which are in upper case.
            if (near := meant(name, True)) is not None and (near or not name.isupper()):
                yield problem(name, place, near)
    for name, place in project.condition_names():
        if near := meant(name, True):
            yield problem(name, place, near)
    for entry in subject.model.entries() if subject.model else ():
        for name in keys_in(entry):
            # compiler("go") has a default, and need not have a version.
            optional = re.search(r"_(compiler|stdlib)(_version)?$", name) and isinstance(entry.value, str)
            if (near := meant(name, True)) is not None and not optional:
                yield problem(name, entry.place, near)
    for trace in (trace for build in subject.builds for trace in build.all_traces):
        for name, place in trace.unset_reads.items():
            if near := meant(name, False):
                yield problem(name, place, near)
