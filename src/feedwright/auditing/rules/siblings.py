"""A package against the others of its build."""

import re
from posixpath import basename, dirname

from feedwright.auditing.rules.case import Case, Findings, finding, rule, some
from feedwright.errors import InputError
from feedwright.system.packages import Index, spec_name

_EXCLUDES = re.compile(r"\S+ +(?:<0|=*9999)")
"""A constraint that no version meets is how one package keeps another out."""


@rule("sibling-overlap")
def sibling_overlap(case: Case) -> Findings:
    """`shared-file` has those that depend on each other."""
    from feedwright.system.local_packages import wanted_among

    environment, own = case.environment, case.package
    for index, other in zip(environment.unrelated.values(), environment.unrelated_siblings, strict=True):
        if not (shared := own.listing.paths & other.paths) or _exclusive(own.index, index):
            continue
        if own.index.name not in (environment.given[path].name for path in wanted_among(index, environment.given)):
            message = f"{' and '.join(sorted((own.index.name, other.name)))} both own {some(shared)}"
            fix = "ship the files in one and let the other depend on it, or keep the two apart with run_constrained"
            yield finding("warning", message, min(shared), fix)


def _exclusive(one: Index, other: Index) -> bool:
    """Says whether either constrains the other, or they ask for different builds of a third, such as a mutex."""
    if other.name in map(spec_name, one.constrains) or one.name in map(spec_name, other.constrains):
        return True
    ours, theirs = (
        {spec_name(spec): spec.split()[2] for spec in (*index.depends, *index.constrains) if spec.split()[2:]}
        for index in (one, other)
    )
    return any(theirs.get(name, build) != build for name, build in ours.items())


@rule("second-copy")
def second_copy(case: Case) -> Findings:
    own = {basename(path).lower(): path for path, binary in case.binaries.items() if binary.is_library}
    for other in case.environment.dependencies:
        public = {name: paths for name, paths in other.libraries.items() if name in own and own[name] not in paths}
        if copies := [own[n] for n, paths in public.items() if {"lib", "Library/bin"} & set(map(dirname, paths))]:
            message = f"it holds a second copy of libraries of its dependency {other.name}: {some(copies)}"
            fix = "link to the dependency's files; a process that loads both has two sets of their state"
            yield finding("warning", message, min(copies), fix)


@rule("sibling-unmatched")
def sibling_unmatched(case: Case) -> Findings:
    """Only a package of the same version counts as a sibling, since others may be left over in a folder."""
    from feedwright.system.channels import parse_spec
    from feedwright.system.local_packages import record_of

    own = case.package.index
    for spec in (*own.depends, *own.constrains):
        given = case.environment.given.items()
        named = {path: one for path, one in given if (one.name, one.version) == (spec_name(spec), own.version)}
        if not named or spec_name(spec) == own.name or _EXCLUDES.match(spec):
            continue
        try:
            if any(parse_spec(spec).matches(record_of(path, one)) for path, one in named.items()):
                continue
        except InputError:
            continue  # solving reports it
        builds = some({f"{one.version} {one.build}" for one in named.values()})
        message = f"`{spec}` matches no given build of that package: {builds}"
        yield finding("warning", message, "info/index.json", "correct the pattern, or the sibling's build string")
